/* Microkernels for products that would leave most of the usual one idle. They take the same tiles,
 * and may repeat the first row in one that is short. */
#include "engines/cpu/kernels/vector_math.h"

#include <string.h>

enum { WIDE_DEPTH = 4 };

typedef struct tile_rows {
    const float *starts[OG_TILE_ROWS];
} tile_rows;

OG_INLINE tile_rows rows_of(const og_gemm_tile *tile) {
    tile_rows rows;
    OG_UNROLL
    for (int r = 0; r < OG_TILE_ROWS; r++)
        rows.starts[r] = tile->a[r < tile->rows ? r : 0];
    return rows;
}

/* Stores a vector of one row's sums, from `column` on. */
OG_INLINE void finish(const og_gemm_tile *tile, int64_t row, int64_t column, og_vf sums) {
    const og_finish *last = tile->finish;
    const int64_t count = tile->columns - column;
    float *c = tile->c + row * tile->c_stride + column;
    if (tile->accumulates)
        sums += og_vf_load_up_to(c, count);
    for (int i = 0; last != NULL && i < last->addend_count; i++)
        sums += og_vf_load_up_to(last->addends[i] + row * last->addend_strides[i] + column, count);
    if (last != NULL && last->clamps)
        sums = og_vf_clamp(sums, last->low, last->high);
    og_vf_store_up_to(c, sums, count);
}

OG_INLINE void add_products(int height, const tile_rows *rows, int64_t offset, og_vf b,
                            int64_t count, og_vf *sums) {
    OG_UNROLL
    for (int r = 0; r < height; r++)
        sums[r] = og_vf_fma(og_vf_load_up_to(rows->starts[r] + offset, count), b, sums[r]);
}

OG_INLINE void dot_column(int height, const og_gemm_tile *tile, const float *b, float *results) {
    const tile_rows rows = rows_of(tile);
    og_vf sums[OG_TILE_ROWS] = {0};
    for (const og_depth_block *block = tile->blocks; block < tile->blocks + tile->block_count;
         b += block++->depth) {
        int64_t k = 0;
        for (; block->depth - k >= OG_LANES; k += OG_LANES)
            add_products(height, &rows, block->offset + k, og_vf_load(b + k), OG_LANES, sums);
        if (k < block->depth)
            add_products(height, &rows, block->offset + k, og_vf_load_n(b + k, block->depth - k),
                         block->depth - k, sums);
    }
    OG_UNROLL
    for (int64_t r = 0; r < height; r++)
        results[r * OG_LANES] = og_vf_sum(sums[r]);
}

void OG_ISA_NAME(og_dot_gemm)(const og_gemm_tile *tile) {
    float results[OG_TILE_ROWS * OG_LANES] = {0};
    for (int64_t first = 0; first < tile->columns; first += OG_LANES) {
        for (int64_t i = 0; i < OG_LANES && first + i < tile->columns; i++) {
            const float *b = tile->b + (first + i) * tile->b_stride;
            if (tile->rows == 1)
                dot_column(1, tile, b, results + i);
            else
                dot_column(OG_TILE_ROWS, tile, b, results + i);
        }
        for (int64_t r = 0; r < tile->rows; r++)
            finish(tile, r, first, og_vf_load(results + r * OG_LANES));
    }
}

OG_INLINE void multiply_lanes(const og_gemm_tile *tile, int64_t column, int64_t count) {
    const tile_rows rows = rows_of(tile);
    const float *b = tile->b + column;
    og_vf sums[OG_TILE_ROWS] = {0};
    for (int64_t i = 0; i < tile->block_count; i++, b += tile->b_stride)
        add_products(OG_TILE_ROWS, &rows, tile->blocks[i].offset + tile->first_column + column,
                     og_vf_load(b), count, sums);
    OG_UNROLL
    for (int r = 0; r < OG_TILE_ROWS; r++)
        if (r < tile->rows)
            finish(tile, r, column, sums[r]);
}

static void multiply_groups(const og_gemm_tile *tile, int64_t column, int64_t count) {
    const tile_rows rows = rows_of(tile);
    const int size = (int)tile->blocks->depth;
    og_vi firsts;
    for (int i = 0; i < OG_LANES; i++)
        firsts[i] = i & -size;
    const float *b = tile->b + column;
    og_vf sums[OG_TILE_ROWS] = {0}, a[OG_TILE_ROWS];
    for (int64_t i = 0; i < tile->block_count; i++) {
        const int64_t offset = tile->blocks[i].offset + tile->first_column + column;
        OG_UNROLL
        for (int r = 0; r < OG_TILE_ROWS; r++)
            a[r] = og_vf_load_up_to(rows.starts[r] + offset, count);
        for (int k = 0; k < size; k++, b += tile->b_stride) {
            OG_UNROLL
            for (int r = 0; r < OG_TILE_ROWS; r++)
                sums[r] = og_vf_fma(og_vf_permute(a[r], firsts + k), og_vf_load(b), sums[r]);
        }
    }
    OG_UNROLL
    for (int r = 0; r < OG_TILE_ROWS; r++)
        if (r < tile->rows)
            finish(tile, r, column, sums[r]);
}

void OG_ISA_NAME(og_lane_gemm)(const og_gemm_tile *tile) {
    int64_t column = 0;
    if (tile->block_count > 0 && tile->blocks->depth > 1)
        for (; column < tile->columns; column += OG_LANES)
            multiply_groups(tile, column, tile->columns - column);
    for (; tile->columns - column >= OG_LANES; column += OG_LANES)
        multiply_lanes(tile, column, OG_LANES);
    if (column < tile->columns)
        multiply_lanes(tile, column, tile->columns - column);
}

/* Adds so many rows of B, from `b` on, and fetches as many more. */
OG_INLINE void add_rows(int depth, const og_gemm_tile *tile, int64_t k, const float *b) {
    const int64_t stride = tile->b_stride, columns = tile->columns;
    const uintptr_t ahead = (uintptr_t)(depth * stride) * sizeof(float);
    for (int64_t r = 0; r < tile->rows; r++) {
        float *c = tile->c + r * tile->c_stride;
        og_vf a[WIDE_DEPTH];
        OG_UNROLL
        for (int i = 0; i < depth; i++)
            a[i] = og_vf_splat(tile->a[r][k + i]);
        for (int64_t column = 0; column < columns; column += OG_LANES) {
            og_vf sum = og_vf_load_up_to(c + column, columns - column);
            OG_UNROLL
            for (int i = 0; i < depth; i++) {
                const float *row = b + i * stride + column;
                og_prefetch((uintptr_t)row + ahead);
                sum = og_vf_fma(a[i], og_vf_load_up_to(row, columns - column), sum);
            }
            og_vf_store_up_to(c + column, sum, columns - column);
        }
    }
}

void OG_ISA_NAME(og_wide_gemm)(const og_gemm_tile *tile) {
    for (int64_t r = 0; r < tile->rows && !tile->accumulates; r++)
        memset(tile->c + r * tile->c_stride, 0, (size_t)tile->columns * sizeof(float));
    const float *b = tile->b;
    int64_t k = tile->blocks->offset;
    const int64_t end = k + tile->blocks->depth;
    for (; end - k >= WIDE_DEPTH; k += WIDE_DEPTH, b += WIDE_DEPTH * tile->b_stride)
        add_rows(WIDE_DEPTH, tile, k, b);
    for (; k < end; k++, b += tile->b_stride)
        add_rows(1, tile, k, b);
    og_gemm_tile summed = *tile;
    summed.accumulates = true;
    for (int64_t r = 0; r < tile->rows && tile->finish != NULL; r++)
        for (int64_t column = 0; column < tile->columns; column += OG_LANES)
            finish(&summed, r, column, og_vf_splat(0));
}
