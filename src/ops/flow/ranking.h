/* Sorting elements of any type, by keys that compare as unsigned integers. */
#ifndef OG_OPS_FLOW_RANKING_H
#define OG_OPS_FLOW_RANKING_H

#include "base/number.h"

typedef struct og_ranked {
    uint64_t key;
    int64_t index;
} og_ranked;

/* A key that rises with the element. The two zeros are equal, and so are all NaNs, which come
 * last. */
uint64_t og_rank_key(const void *data, og_dtype dtype, int64_t index);

/* The same for a float, given its bits and those of infinity, with the sign in the highest bit. */
static inline uint64_t og_float_rank_key(uint64_t bits, uint64_t infinity) {
    const uint64_t sign = (uint64_t)1 << 63, magnitude = bits & ~sign;
    return magnitude > infinity ? UINT64_MAX : bits & sign ? sign - magnitude : sign + magnitude;
}

/* Writes the first `count` entries of two sorted runs together. `a` comes first among equals. */
void og_merge_ranked(const og_ranked *a, int64_t a_count, const og_ranked *b, int64_t b_count,
                     og_ranked *out, int64_t count);

/* Sorts by rising key, and keeps equals in their order. `spare` has room for as many. */
void og_sort_ranked(og_ranked *entries, og_ranked *spare, int64_t count);

#endif
