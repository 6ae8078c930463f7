#include "ops/flow/ranking.h"

#include "base/arith.h"

#include <string.h>

uint64_t og_rank_key(const void *data, og_dtype dtype, int64_t index) {
    if (og_dtype_is_float(dtype)) {
        const double value = og_load_double(data, dtype, index);
        uint64_t bits;
        memcpy(&bits, &value, sizeof bits);
        return og_float_rank_key(bits, (uint64_t)0x7FF << 52);
    }
    return (uint64_t)og_load_int(data, dtype, index) ^ (uint64_t)(dtype != OG_U64) << 63;
}

/* Without a branch on the keys, which would be a guess. */
void og_merge_ranked(const og_ranked *a, int64_t a_count, const og_ranked *b, int64_t b_count,
                     og_ranked *out, int64_t count) {
    const og_ranked *a_end = a + a_count, *b_end = b + b_count, *out_end = out + count;
    while (a < a_end && b < b_end && out < out_end) {
        const bool takes_b = b->key < a->key;
        *out++ = *(takes_b ? b : a);
        a += !takes_b;
        b += takes_b;
    }
    for (const og_ranked *rest = a < a_end ? a : b; out < out_end;)
        *out++ = *rest++;
}

void og_sort_ranked(og_ranked *entries, og_ranked *spare, int64_t count) {
    og_ranked *from = entries, *to = spare;
    for (int64_t run = 1; run < count; run *= 2) {
        for (int64_t first = 0; first < count; first += 2 * run) {
            const int64_t both = og_min(2 * run, count - first), left = og_min(run, both);
            og_merge_ranked(from + first, left, from + first + left, both - left, to + first, both);
        }
        og_ranked *merged = to;
        to = from;
        from = merged;
    }
    if (from != entries)
        memcpy(entries, from, (size_t)count * sizeof *entries);
}
