#include "engines/cpu/pairs.h"

#include <math.h>

/* A row takes a pass to balance and a test in each tile, which a short or a narrow product does
 * not repay. */
enum { SHALLOWEST = 128, NARROWEST = 96 };

bool og_pairs_pay(const og_compiler *compiler, const og_group *group, int64_t depth,
                  int64_t columns) {
    const bool gains = og_cpu_has_spare_adders(compiler->isa);
    return compiler->knobs[OG_CPU_PAIRS].b && (gains || compiler->knobs[OG_CPU_FORCE_PAIRS].b) &&
           og_is_constant(group->inputs[1].value) && !group->nodes[0]->sums_exactly &&
           depth >= SHALLOWEST && columns >= NARROWEST;
}

void og_paired_rows_plan(og_paired_rows *paired, int64_t rows, int64_t depth, og_call *call) {
    enum { LINE = OG_CACHE_LINE / sizeof(float) };
    /* Balanced sums are about the root of the depth, and their errors about 1e-8 of the depth. An
     * odd number of lines keeps the rows from all falling into one set of the cache. */
    *paired =
        (og_paired_rows){call->thread_scratch_bytes, rows, (og_ceil_div(depth, LINE) | 1) * LINE,
                         fmaxf(sqrtf((float)depth) / 4, (float)depth / 128)};
    call->thread_scratch_bytes += og_row_store_bytes(paired);
    og_reserve_scratch(&call->thread_scratch_bytes, rows * paired->stride);
}

void og_paired_rows_forget(const og_paired_rows *paired, const og_call_args *args) {
    for (int thread = 0; thread < og_pool_threads(args->pool); thread++)
        og_row_store_of(paired, args, thread)->identity = -1;
}

void og_store_row(const og_kernels *kernels, const og_paired_rows *paired, og_row_store *store,
                  int64_t row, const float *source, const og_depth_block *blocks, int64_t count) {
    float *to = og_stored_row(paired, store, row);
    int64_t depth = 0;
    for (const og_depth_block *block = blocks; block < blocks + count; depth += block++->depth)
        if (count > 1)
            kernels->copy(1, block->depth, source + block->offset, 0, 1, to + depth, 0);
    store->rows[row] =
        kernels->balance_row(depth, count > 1 ? to : source + blocks->offset, paired->least, to);
}
