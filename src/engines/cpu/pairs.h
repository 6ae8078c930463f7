/* Paired inner products (Winograd, 1968), for processors with adders beside their multipliers:
 *
 *   a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1
 *
 * The last two terms are summed once for each row of A and each column of B, so two multiply-adds
 * become one, and two additions. Every other pair has a1 and b1 negated, so that those terms cancel
 * as the sum goes along, even where all elements have one sign.
 *
 * The rounding error goes by the squares of a and b. So both are first balanced: each row and each
 * column is divided by a power of two near the root of its mean square. The plain product is taken
 * - for a panel with a sparse or a spiky column, whose results may be far smaller than others;
 * - for a row that is not finite, or is very faint or strong;
 * - for a row whose sums in one tile all turn out much smaller than the error's bound allows. */
#ifndef OG_ENGINES_CPU_PAIRS_H
#define OG_ENGINES_CPU_PAIRS_H

#include "engines/cpu/panels.h"

/* Whether a product with these weights should use them. That does not depend on A's rows, so that
 * all plans share one packed copy. */
bool og_pairs_pay(const og_compiler *compiler, const og_group *group, int64_t depth,
                  int64_t columns);

/* Rows of A, balanced, in a thread's scratch. */
typedef struct og_paired_rows {
    size_t offset;
    int64_t capacity, stride;
    float least;
} og_paired_rows;

typedef struct og_row_store {
    int64_t identity; /* of the rows that it holds */
    og_balanced_row rows[];
} og_row_store;

void og_paired_rows_plan(og_paired_rows *paired, int64_t rows, int64_t depth, og_call *call);

/* Empties all threads' stores. Not for use inside a task. */
void og_paired_rows_forget(const og_paired_rows *paired, const og_call_args *args);

static inline og_row_store *og_row_store_of(const og_paired_rows *paired, const og_call_args *args,
                                            int thread) {
    return (og_row_store *)((char *)og_thread_scratch(args, thread) + paired->offset);
}

static inline size_t og_row_store_bytes(const og_paired_rows *paired) {
    return og_aligned_size(sizeof(og_row_store) +
                           (size_t)paired->capacity * sizeof(og_balanced_row));
}

static inline float *og_stored_row(const og_paired_rows *paired, og_row_store *store, int64_t row) {
    return (float *)((char *)store + og_row_store_bytes(paired)) + row * paired->stride;
}

/* Balances the row that consists of these blocks of `source`. */
void og_store_row(const og_kernels *kernels, const og_paired_rows *paired, og_row_store *store,
                  int64_t row, const float *source, const og_depth_block *blocks, int64_t count);

#endif
