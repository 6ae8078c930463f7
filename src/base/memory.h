/* The allocator that every allocation goes through, and arenas on top of it. */
#ifndef OG_BASE_MEMORY_H
#define OG_BASE_MEMORY_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

enum { OG_ALIGNMENT = 64 };

static inline size_t og_aligned_size(size_t size) {
    return (size + OG_ALIGNMENT - 1) / OG_ALIGNMENT * OG_ALIGNMENT;
}

typedef struct og_allocator {
    void *(*allocate)(void *state, size_t size);
    void (*release)(void *state, void *memory, size_t size);
    void *state;
    const struct og_limits *limits; /* its context's, for whatever has an arena; never NULL */
} og_allocator;

/* malloc for small blocks; large ones are mapped, in huge pages where the system grants them. */
extern const og_allocator og_system_allocator;

/* Uninitialised and aligned to OG_ALIGNMENT; NULL only on failure, even for a size of 0. */
void *og_allocate(const og_allocator *allocator, size_t size);

/* `size` is what was asked for. `memory` may be NULL. */
void og_release(const og_allocator *allocator, void *memory, size_t size);

/* A block that is reused, and only ever grows. Start it zeroed. */
typedef struct og_block {
    void *data;
    size_t size;
} og_block;

/* Growing drops the contents. On failure the block is as it was. */
OG_NODISCARD og_status og_block_reserve(og_block *block, const og_allocator *allocator, size_t size,
                                        og_error *err);
void og_block_release(og_block *block, const og_allocator *allocator);

/* Memory that is freed all at once. Start one as (og_arena){.allocator = allocator}. */
typedef struct og_arena {
    const og_allocator *allocator;
    struct og_arena_chunk *chunks;
    char *next;
    size_t room;
    size_t shared_bytes; /* in the chunks that small items share */
} og_arena;

/* Uninitialised, and otherwise as the next. */
void *og_arena_take(og_arena *arena, size_t size);

/* `count` zeroed items, aligned to 8 bytes. NULL only on failure or overflow. */
void *og_arena_alloc(og_arena *arena, size_t count, size_t item_size);
void *og_arena_copy(og_arena *arena, const void *items, size_t count, size_t item_size);
char *og_arena_string(og_arena *arena, const char *text, size_t length);
bool og_arena_owns(const og_arena *arena, const void *address);
void og_arena_release(og_arena *arena);

#define OG_NEW(arena, type, count) ((type *)og_arena_alloc(arena, (size_t)(count), sizeof(type)))

/* A growable array in an arena. Start it zeroed. */
#define OG_ARRAY(type)                                                                             \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Appends an item; false if there is no memory. Evaluates `array` several times. */
#define OG_PUSH(arena, array, ...)                                                                 \
    (og_array_make_room(arena, &(array)->items, (array)->count, &(array)->capacity,                \
                        sizeof(__typeof__(*(array)->items))) &&                                    \
     ((array)->items[(array)->count++] = (__VA_ARGS__), true))

bool og_array_make_room(og_arena *arena, void *items_address, size_t count, size_t *capacity,
                        size_t item_size);

#endif
