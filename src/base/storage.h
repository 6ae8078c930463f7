/* Weights, in memory or in mapped files. A graph shares them with its clones and its sessions, and
 * the last of those to go frees them. */
#ifndef OG_BASE_STORAGE_H
#define OG_BASE_STORAGE_H

#include "base/file.h"
#include "base/memory.h"

#include <stdatomic.h>

typedef struct og_storage {
    atomic_size_t holders;
    og_arena arena; /* only the graph that made the storage allocates from it */
    OG_ARRAY(og_bytes) mappings;
    /* Optional: checks the weights against their checksums, when they are first needed. Several
     * threads may call it at once. */
    og_status (*check)(const void *state, og_error *err);
    const void *check_state;
    atomic_bool is_checked;
    /* Of an .og file: those two sections. `check` leaves the packed one to whoever uses it. */
    og_bytes weights, packed;
    uint32_t packed_crc;
} og_storage;

/* The caller holds it. NULL if there is no memory. */
og_storage *og_storage_create(const og_allocator *allocator);

/* Any thread may call these three. */
void og_storage_hold(og_storage *storage);
void og_storage_drop(og_storage *storage);
OG_NODISCARD og_status og_storage_check(og_storage *storage, og_error *err);

/* Maps a file for as long as the storage lives. Errors leave out the path. */
OG_NODISCARD og_status og_storage_map(og_storage *storage, const char *path, og_bytes *out_mapping,
                                      og_error *err);

/* Gives back the memory behind `part`, if it lies in one of the files. It stays readable. */
void og_storage_evict(const og_storage *storage, og_bytes part);

#endif
