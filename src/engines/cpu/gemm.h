/* The loops around the microkernel, for matrix products and convolutions alike.
 *
 * C's rows are those of the tail. Each has a row of A somewhere, and the sum runs over blocks at
 * fixed offsets from there: a convolution's taps. So A is never gathered into a buffer. */
#ifndef OG_ENGINES_CPU_GEMM_H
#define OG_ENGINES_CPU_GEMM_H

#include "engines/cpu/arithmetic.h"
#include "engines/cpu/pairs.h"
#include "engines/cpu/tail.h"

/* Offsets by row, or by batch. */
typedef struct og_offsets {
    int rank;
    int64_t dims[OG_MAX_RANK], strides[OG_MAX_RANK];
} og_offsets;

typedef struct og_gemm {
    /* Set by the caller. */
    og_arithmetic arithmetic;
    og_tail tail;
    og_panels panels; /* of one B; the output has `groups` times its columns */
    og_offsets a;     /* over all rows, in its elements */
    og_offsets b;     /* over batches of `batch_rows` rows, in packed floats */
    int64_t batch_rows;
    int64_t groups, a_group_stride; /* a group's B follows the one before */
    og_depth_block *blocks;
    int64_t block_count;
    int64_t run_length;     /* the elements of A in each block, before any were merged */
    bool converts_rows;     /* A is of the given type, and there is one block, at its start */
    bool sums_by_chunks;    /* each from zero, which keeps the error of a very long sum small */
    bool is_plain;          /* whether to do without paired inner products */
    bool keeps_lanes_apart; /* as og_kernels.lane_gemm does */

    /* Set by og_gemm_plan. */
    og_gemm_kernel *kernel;
    og_depth_block *pieces;             /* the blocks, cut where chunks end */
    int64_t *chunk_starts, chunk_count; /* ranges of pieces, whose part of a panel fits the cache */
    int64_t segment_rows, segment_count; /* rows that share a B and a run of the tail */
    int64_t segment_tiles, row_parts, panel_parts;
    bool panels_outermost;
    int64_t a_size;
    og_paired_rows paired; /* if the panels are balanced, or the rows converted */
} og_gemm;

/* The cheaper form of B, once the arithmetic, the tail, the blocks and batch_rows are set.
 * `can_skip_packing` says that B changes from run to run, and already lies by columns. */
og_panels og_gemm_choose_panels(const og_compiler *compiler, const og_group *group,
                                const og_gemm *gemm, int64_t columns, bool can_skip_packing);

OG_NODISCARD og_status og_gemm_plan(const og_compiler *compiler, og_gemm *gemm, og_call *call,
                                    og_error *err);

void og_gemm_run(const og_gemm *gemm, const og_call_args *args, const void *a,
                 const float *packed_b);

#endif
