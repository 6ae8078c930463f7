/* The loops of a microkernel, for a file that defines OG_MULTIPLY_ADD(sum, a, b). Each element of C
 * is one chain of those in the order of the sum, however the work is tiled. */
#ifndef OG_ENGINES_CPU_KERNELS_MICROKERNEL_H
#define OG_ENGINES_CPU_KERNELS_MICROKERNEL_H

#include "engines/cpu/kernels/tile.h"

OG_INLINE void multiply(int rows, int vectors, const og_gemm_tile *tile, sums c) {
    const float *b = tile->b;
    uintptr_t prefetch = tile->prefetch;
    const int64_t prefetch_step = tile->prefetch_step;
    for (const og_depth_block *block = tile->blocks; block < tile->blocks + tile->block_count;
         block++) {
        const int64_t end = block->offset + block->depth;
        for (int64_t k = block->offset; k < end; k++, b += vectors * OG_LANES) {
            og_vf column[OG_TILE_VECTORS];
            OG_UNROLL
            for (int v = 0; v < vectors; v++)
                column[v] = og_vf_load(b + v * OG_LANES);
            fetch_ahead(&prefetch, prefetch_step);
            OG_UNROLL
            for (int r = 0; r < rows; r++) {
                const og_vf a = og_vf_splat_word(tile->a[r] + k);
                OG_UNROLL
                for (int v = 0; v < vectors; v++)
                    c[r][v] = OG_MULTIPLY_ADD(c[r][v], a, column[v]);
            }
        }
    }
}

OG_INLINE void compute_tile(int rows, int vectors, const og_gemm_tile *tile) {
    sums c;
    start_tile(rows, vectors, tile, c);
    multiply(rows, vectors, tile, c);
    finish_tile(rows, vectors, tile, c);
}

/* A copy of the body for each size of tile. */
OG_INLINE void compute_rows(int rows, const og_gemm_tile *tile) {
    _Static_assert(OG_TILE_VECTORS >= 2 && OG_TILE_VECTORS <= 4, "each width needs a branch");
    if (OG_TILE_VECTORS > 3 && tile->columns > 3 * OG_LANES)
        compute_tile(rows, 4, tile);
    else if (OG_TILE_VECTORS > 2 && tile->columns > 2 * OG_LANES)
        compute_tile(rows, 3, tile);
    else if (tile->columns > OG_LANES)
        compute_tile(rows, 2, tile);
    else
        compute_tile(rows, 1, tile);
}

static void one_row(const og_gemm_tile *tile) {
    compute_rows(1, tile);
}

static void two_rows(const og_gemm_tile *tile) {
    compute_rows(2, tile);
}

static void three_rows(const og_gemm_tile *tile) {
    compute_rows(3, tile);
}

static void four_rows(const og_gemm_tile *tile) {
    compute_rows(4, tile);
}

static void five_rows(const og_gemm_tile *tile) {
    compute_rows(5, tile);
}

static void six_rows(const og_gemm_tile *tile) {
    compute_rows(6, tile);
}

static og_gemm_kernel *const by_rows[OG_TILE_ROWS] = {one_row,   two_rows,  three_rows,
                                                      four_rows, five_rows, six_rows};

#endif
