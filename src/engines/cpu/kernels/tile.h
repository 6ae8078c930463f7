/* The start and the end of a register tile, for the microkernels. */
#ifndef OG_ENGINES_CPU_KERNELS_TILE_H
#define OG_ENGINES_CPU_KERNELS_TILE_H

#include "engines/cpu/kernels/vector_math.h"

typedef og_vf sums[OG_TILE_ROWS][OG_TILE_VECTORS];

/* Only a tile's last vector can be partial. */
OG_INLINE int64_t lanes_of(int vector, int vectors, int columns) {
    return vector < vectors - 1 ? OG_LANES : columns - vector * OG_LANES;
}

OG_INLINE void add_rows(int rows, int vectors, int columns, const float *from, int64_t stride,
                        sums c) {
    OG_UNROLL
    for (int r = 0; r < rows; r++, from += stride) {
        OG_UNROLL
        for (int v = 0; v < vectors; v++)
            c[r][v] += og_vf_load_up_to(from + v * OG_LANES, lanes_of(v, vectors, columns));
    }
}

OG_INLINE void prefetch_rows(int rows, int vectors, const float *from, int64_t stride) {
    OG_UNROLL
    for (int r = 0; r < rows; r++) {
        OG_UNROLL
        for (int i = 0; i < vectors * OG_LANES; i += OG_CACHE_LINE / (int)sizeof(float))
            __builtin_prefetch(from + r * stride + i);
    }
}

OG_INLINE void start_tile(int rows, int vectors, const og_gemm_tile *tile, sums c) {
    OG_UNROLL
    for (int r = 0; r < OG_TILE_ROWS; r++) {
        OG_UNROLL
        for (int v = 0; v < OG_TILE_VECTORS; v++)
            c[r][v] = og_vf_splat(0);
    }
    if (tile->accumulates)
        add_rows(rows, vectors, tile->columns, tile->c, tile->c_stride, c);
    /* What the end of the tile touches has the whole sum's time to arrive. */
    const og_finish *finish = tile->finish;
    if (finish != NULL)
        prefetch_rows(rows, vectors, tile->c, tile->c_stride);
    for (int i = 0; finish != NULL && i < finish->addend_count; i++)
        if (finish->addend_strides[i] != 0)
            prefetch_rows(rows, vectors, finish->addends[i], finish->addend_strides[i]);
}

OG_INLINE void fetch_ahead(uintptr_t *address, int64_t step) {
    og_prefetch(*address);
    *address += (uintptr_t)step;
}

OG_INLINE void finish_tile(int rows, int vectors, const og_gemm_tile *tile, sums c) {
    const int columns = tile->columns;
    const og_finish *finish = tile->finish;
    for (int i = 0; finish != NULL && i < finish->addend_count; i++)
        add_rows(rows, vectors, columns, finish->addends[i], finish->addend_strides[i], c);
    if (finish != NULL && finish->clamps) {
        OG_UNROLL
        for (int r = 0; r < rows; r++) {
            OG_UNROLL
            for (int v = 0; v < vectors; v++)
                c[r][v] = og_vf_clamp(c[r][v], finish->low, finish->high);
        }
    }
    float *to = tile->c;
    const int64_t stride = tile->c_stride;
    OG_UNROLL
    for (int r = 0; r < rows; r++, to += stride) {
        OG_UNROLL
        for (int v = 0; v < vectors; v++)
            og_vf_store_up_to(to + v * OG_LANES, c[r][v], lanes_of(v, vectors, columns));
    }
}

#endif
