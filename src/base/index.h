/* Finding objects by 64-bit numbers. Each object holds its own entry, so the index takes only a few
 * bytes more for each. Start one zeroed. */
#ifndef OG_BASE_INDEX_H
#define OG_BASE_INDEX_H

#include "base/journal.h"

#include <stdint.h>

typedef struct og_entry {
    uint64_t number;
    struct og_entry *next;
} og_entry;

typedef struct og_index {
    og_entry **buckets;
    size_t count, bucket_count;
    int bits;
} og_index;

/* NULL if the number is absent. */
og_entry *og_index_find(const og_index *index, uint64_t number);

/* Both return false if there is no memory, and then need `journal` to be undone. The entry's number
 * must be absent from the index for the one, and the entry present for the other. */
OG_NODISCARD bool og_index_add(og_index *index, og_entry *entry, og_arena *arena,
                               og_journal *journal);
OG_NODISCARD bool og_index_remove(og_index *index, og_entry *entry, og_journal *journal);

/* The entry after `entry`, or the first if that is NULL, in no useful order. */
og_entry *og_index_next(const og_index *index, const og_entry *entry);

#endif
