/* 128-bit keys that stand for contents, and a hash map from them. Keys are wide enough that equal
 * keys are taken for equal contents; they are not cryptographic. */
#ifndef OG_BASE_KEY_H
#define OG_BASE_KEY_H

#include "base/memory.h"

#include <stdint.h>

/* All zeros is "no key", and the start of a new one. */
typedef struct og_key {
    uint64_t low, high;
} og_key;

static inline bool og_key_is_set(og_key key) {
    return (key.low | key.high) != 0;
}

static inline bool og_key_equal(og_key a, og_key b) {
    return a.low == b.low && a.high == b.high;
}

/* Each returns the key of `key` followed by more content. */
static inline og_key og_key_add(og_key key, uint64_t word) {
    uint64_t low = (key.low ^ word ^ 0x243F6A8885A308D3U) * 0x9E3779B97F4A7C15U;
    low ^= low >> 32;
    uint64_t high = (key.high + low) * 0xD6E8FEB86659FD93U;
    high ^= high >> 29;
    return (og_key){low + high, high};
}

static inline og_key og_key_add_key(og_key key, og_key more) {
    return og_key_add(og_key_add(key, more.low), more.high);
}

og_key og_key_add_bytes(og_key key, const void *bytes, size_t size);
og_key og_key_add_text(og_key key, const char *text);
og_key og_key_of_text(const char *text);

/* Stands for what lies there, and so equals no key that another process has saved. */
og_key og_key_of_address(const void *address);

/* Maps keys to pointers other than NULL. Start one as (og_map){.arena = arena}. */
typedef struct og_map {
    og_arena *arena;
    struct og_map_slot *slots;
    size_t count, capacity;
} og_map;

/* NULL if the key is absent. */
void *og_map_get(const og_map *map, og_key key);

/* Adds or replaces an entry; false if there is no memory. */
OG_NODISCARD bool og_map_put(og_map *map, og_key key, void *value);
void og_map_remove(og_map *map, og_key key);

#endif
