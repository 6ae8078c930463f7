#include "base/key.h"

#include <pthread.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

og_key og_key_add_bytes(og_key key, const void *bytes, size_t size) {
    const char *at = bytes;
    key = og_key_add(key, size);
    uint64_t word;
    for (; size >= sizeof word; size -= sizeof word, at += sizeof word) {
        memcpy(&word, at, sizeof word);
        key = og_key_add(key, word);
    }
    if (size == 0)
        return key;
    word = 0;
    memcpy(&word, at, size);
    return og_key_add(key, word);
}

og_key og_key_add_text(og_key key, const char *text) {
    return og_key_add_bytes(key, text, strlen(text));
}

og_key og_key_of_text(const char *text) {
    return og_key_add_text((og_key){0}, text);
}

static og_key process;

static void identify_process(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    process = og_key_add(og_key_add(process, (uint64_t)getpid()), (uint64_t)now.tv_sec);
    process = og_key_add(process, (uint64_t)now.tv_nsec);
}

og_key og_key_of_address(const void *address) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, identify_process);
    return og_key_add(process, (uintptr_t)address);
}

typedef struct og_map_slot {
    og_key key;
    void *value; /* NULL in a free slot */
} slot;

/* The key's slot, or the free one where it would go. */
static slot *find(const og_map *map, og_key key) {
    const size_t mask = map->capacity - 1;
    size_t i = key.high & mask;
    while (map->slots[i].value != NULL && !og_key_equal(map->slots[i].key, key))
        i = (i + 1) & mask;
    return &map->slots[i];
}

static bool grow(og_map *map) {
    og_map grown = *map;
    grown.capacity = map->capacity == 0 ? 64 : 2 * map->capacity;
    grown.slots = OG_NEW(map->arena, slot, grown.capacity);
    if (grown.slots == NULL)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value != NULL)
            *find(&grown, map->slots[i].key) = map->slots[i];
    *map = grown;
    return true;
}

void *og_map_get(const og_map *map, og_key key) {
    return map->count == 0 ? NULL : find(map, key)->value;
}

bool og_map_put(og_map *map, og_key key, void *value) {
    if (3 * map->count >= 2 * map->capacity && !grow(map))
        return false;
    slot *found = find(map, key);
    map->count += found->value == NULL;
    *found = (slot){key, value};
    return true;
}

void og_map_remove(og_map *map, og_key key) {
    if (og_map_get(map, key) == NULL)
        return;
    slot *gap = find(map, key);
    gap->value = NULL;
    map->count--;
    /* Entries that were pushed past the gap must be found again from their own start. */
    const size_t mask = map->capacity - 1;
    for (size_t i = (size_t)(gap - map->slots + 1) & mask; map->slots[i].value != NULL;
         i = (i + 1) & mask) {
        const slot moved = map->slots[i];
        map->slots[i].value = NULL;
        *find(map, moved.key) = moved;
    }
}
