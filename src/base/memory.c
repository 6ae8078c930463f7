#include "base/memory.h"

#include "base/arith.h"
#include "base/limits.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20 };

/* AddressSanitizer watches only what comes from malloc. */
#ifdef __SANITIZE_ADDRESS__
static const size_t smallest_mapped = SIZE_MAX;
#else
static const size_t smallest_mapped = HUGE_PAGE;
#endif

static size_t align_up(size_t size, size_t alignment) {
    return (size + alignment - 1) & ~(alignment - 1);
}

/* Maps more than is needed and trims it, since huge pages need an aligned address. */
static void *map_huge(size_t size) {
    size = align_up(size, (size_t)getpagesize());
    char *mapped =
        mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    const size_t head = align_up((uintptr_t)mapped, HUGE_PAGE) - (uintptr_t)mapped;
    if (head > 0)
        munmap(mapped, head);
    munmap(mapped + head + size, HUGE_PAGE - head);
    madvise(mapped + head, size, MADV_HUGEPAGE);
    return mapped + head;
}

static void *system_allocate(void *state, size_t size) {
    (void)state;
    if (size >= smallest_mapped)
        return map_huge(size);
    void *memory = NULL;
    return posix_memalign(&memory, OG_ALIGNMENT, size) == 0 ? memory : NULL;
}

static void system_release(void *state, void *memory, size_t size) {
    (void)state;
    if (size >= smallest_mapped)
        munmap(memory, size);
    else
        free(memory);
}

const og_allocator og_system_allocator = {system_allocate, system_release, NULL,
                                          &og_default_limits};

void *og_allocate(const og_allocator *allocator, size_t size) {
    og_note_memory_limit(0);
    return size > PTRDIFF_MAX ? NULL : allocator->allocate(allocator->state, size ? size : 1);
}

void og_release(const og_allocator *allocator, void *memory, size_t size) {
    if (memory != NULL)
        allocator->release(allocator->state, memory, size ? size : 1);
}

og_status og_block_reserve(og_block *block, const og_allocator *allocator, size_t size,
                           og_error *err) {
    if (block->data != NULL && size <= block->size)
        return OG_OK;
    void *data = og_allocate(allocator, size);
    if (data == NULL)
        return og_fail(err, OG_NO_MEMORY, "out of memory for a block of %zu bytes", size);
    og_block_release(block, allocator);
    *block = (og_block){data, size};
    return OG_OK;
}

void og_block_release(og_block *block, const og_allocator *allocator) {
    og_release(allocator, block->data, block->size);
    *block = (og_block){0};
}

typedef struct og_arena_chunk {
    struct og_arena_chunk *previous;
    size_t size;
} chunk;

/* Chunks double up to a size that malloc reuses. A large graph goes on to huge pages, without which
 * faults and misses of the TLB make each of its nodes dearer than a small graph's. */
static size_t next_chunk_size(const og_arena *arena) {
#ifdef OG_SEPARATE_ALLOCATIONS /* so that the fuzzers' sanitizer sees where each item ends */
    (void)arena;
    return 0;
#else
    enum { FIRST_CHUNK = 4 << 10, USUAL_CHUNK = 64 << 10 };
    return arena->shared_bytes >= 2 * (size_t)HUGE_PAGE
               ? HUGE_PAGE
               : (size_t)og_min(FIRST_CHUNK + (int64_t)arena->shared_bytes, USUAL_CHUNK);
#endif
}

static char *add_chunk(og_arena *arena, size_t size) {
    chunk *added = og_allocate(arena->allocator, size);
    if (added == NULL)
        return NULL;
    *added = (chunk){arena->chunks, size};
    arena->chunks = added;
    return (char *)(added + 1);
}

void *og_arena_take(og_arena *arena, size_t size) {
    if (size > PTRDIFF_MAX / 4)
        return NULL;
    size = align_up(size, 8);
    if (arena->next == NULL || size > arena->room) {
        const size_t chunk_size = next_chunk_size(arena);
        if (size >= chunk_size / 2) /* it gets a chunk of its own, and the room stays */
            return add_chunk(arena, sizeof(chunk) + size);
        char *start = add_chunk(arena, chunk_size);
        if (start == NULL)
            return NULL;
        arena->next = start;
        arena->room = chunk_size - sizeof(chunk);
        arena->shared_bytes += chunk_size;
    }
    arena->next += size;
    arena->room -= size;
    return arena->next - size;
}

void *og_arena_alloc(og_arena *arena, size_t count, size_t item_size) {
    size_t size;
    void *items =
        __builtin_mul_overflow(count, item_size, &size) ? NULL : og_arena_take(arena, size);
    return items != NULL ? memset(items, 0, align_up(size, 8)) : NULL;
}

void *og_arena_copy(og_arena *arena, const void *items, size_t count, size_t item_size) {
    void *copy = og_arena_alloc(arena, count, item_size);
    if (copy != NULL && count > 0)
        memcpy(copy, items, count * item_size);
    return copy;
}

char *og_arena_string(og_arena *arena, const char *text, size_t length) {
    char *copy = og_arena_alloc(arena, length + 1, 1);
    if (copy != NULL && length > 0)
        memcpy(copy, text, length);
    return copy;
}

bool og_arena_owns(const og_arena *arena, const void *address) {
    for (const chunk *each = arena->chunks; each != NULL; each = each->previous)
        if ((uintptr_t)address - (uintptr_t)each < each->size)
            return true;
    return false;
}

void og_arena_release(og_arena *arena) {
    chunk *next = arena->chunks;
    const og_allocator *allocator = arena->allocator;
    *arena = (og_arena){.allocator = allocator}; /* first: the arena may live in its own chunk */
    while (next != NULL) {
        chunk *done = next;
        next = next->previous;
        og_release(allocator, done, done->size);
    }
}

bool og_array_make_room(og_arena *arena, void *items_address, size_t count, size_t *capacity,
                        size_t item_size) {
    if (count < *capacity)
        return true;
    const size_t grown = count == 0 ? 4 : 2 * count;
    void *items = og_arena_alloc(arena, grown, item_size);
    if (items == NULL)
        return false;
    if (count > 0) {
        void *old;
        memcpy(&old, items_address, sizeof old);
        memcpy(items, old, count * item_size);
    }
    memcpy(items_address, &items, sizeof items);
    *capacity = grown;
    return true;
}
