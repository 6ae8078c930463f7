/* What the kernels of strips share. */
#ifndef OG_ENGINES_CPU_KERNELS_STRIP_H
#define OG_ENGINES_CPU_KERNELS_STRIP_H

#include "engines/cpu/kernels/vector_math.h"

/* Calls body(vectors, ...) with a constant count of vectors. */
#define OG_BY_VECTORS(columns, body, ...)                                                          \
    (OG_TILE_VECTORS > 2 && (columns) > 3 * OG_LANES   ? body(OG_TILE_VECTORS, __VA_ARGS__)        \
     : OG_TILE_VECTORS > 2 && (columns) > 2 * OG_LANES ? body(OG_TILE_VECTORS - 1, __VA_ARGS__)    \
     : (columns) > OG_LANES                            ? body(2, __VA_ARGS__)                      \
                                                       : body(1, __VA_ARGS__))

/* One tile of a strip. A kernel for more rows than it has repeats the last. */
typedef struct strip_tile {
    const og_strip *strip;
    int first, rows;
    uintptr_t prefetch;
    float *sums;
} strip_tile;

OG_INLINE void find_rows(int rows, const strip_tile *t, const float **a) {
    OG_UNROLL
    for (int r = 0; r < rows; r++)
        a[r] = t->strip->a[t->first + (r < t->rows ? r : t->rows - 1)];
}

/* Goes on to the next tile of at most that height; false if there is none. Heights are even. */
OG_INLINE bool next_tile(strip_tile *t, int tallest) {
    t->first += t->rows;
    t->sums += (int64_t)t->rows * OG_STRIP_WIDTH;
    const int left = t->strip->rows - t->first, tiles = (left + tallest - 1) / tallest;
    t->rows = tallest;
    while (t->rows > 0 && (t->rows - 1) * tiles >= left)
        t->rows--;
    return left > 0;
}

/* A single row takes B as fast as memory gives it, so it fetches its own way ahead. */
OG_INLINE void stream(int vectors, const float *b) {
    enum { AHEAD = 2048 };
    OG_UNROLL
    for (int i = 0; i < vectors * OG_LANES; i += OG_CACHE_LINE / (int)sizeof(float))
        og_prefetch((uintptr_t)(b + i) + AHEAD);
}

#endif
