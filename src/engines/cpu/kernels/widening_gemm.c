/* Products of floats with weights that are stored narrow. For a few rows they are unpacked in
 * registers; for more, a stretch at a time into the first cache. Both sum in the same order. */
#include "engines/cpu/kernels/strip.h"

#include <stdalign.h>

enum { FEW_ROWS = 3, STRETCH = 64 };

/* A row of words in the panel, and the scales that hold there. */
typedef struct cursor {
    const float *b;
    int64_t group_start, left_in_group;
    og_vf scales[OG_TILE_VECTORS], offsets[OG_TILE_VECTORS];
} cursor;

OG_INLINE void enter_row(int vectors, og_form form, const og_strip *s, cursor *at) {
    if (form < OG_FORM_BYTE_CODES || (at->left_in_group -= og_per_word(form)) >= 0)
        return;
    stream(vectors, s->scales + at->group_start);
    OG_UNROLL
    for (int v = 0; v < vectors; v++, at->group_start += OG_LANES) {
        const og_vf zeros = s->zeros ? og_vf_load(s->zeros + at->group_start) : og_vf_splat(0);
        at->scales[v] = og_vf_load(s->scales + at->group_start);
        at->offsets[v] = -(zeros + s->zero) * at->scales[v];
    }
    at->left_in_group += s->group;
}

/* Element `index` of the words of vector `v`. */
OG_INLINE og_vf unpack(int vectors, og_form form, const cursor *at, int v, int index) {
    if (form == OG_FORM_HALVES)
        return og_vf_load_halves(at->b + (index * vectors + v) * (OG_LANES / 2));
    const og_vu words = (og_vu)og_vf_load(at->b + v * OG_LANES);
    if (form == OG_FORM_BFLOATS)
        return (og_vf)(index == 0 ? words << 16 : words & 0xFFFF0000);
    const og_vf codes =
        form == OG_FORM_NIBBLE_CODES
            ? og_vf_from_nibbles((og_vi)(words >> 4 * index))
            : __builtin_convertvector((og_vi)(words << (24 - 8 * index)) >> 24, og_vf);
    return og_vf_fma(codes, at->scales[v], at->offsets[v]);
}

OG_INLINE void multiply_few(int vectors, int rows, og_form form, const strip_tile *t) {
    const og_strip *s = t->strip;
    const float *a[FEW_ROWS];
    find_rows(rows, t, a);
    og_vf c[FEW_ROWS][OG_TILE_VECTORS] = {0};
    cursor at = {s->b};
    for (const og_depth_block *block = s->blocks; block < s->blocks + s->block_count; block++) {
        const int64_t end = block->offset + block->depth;
        for (int64_t k = block->offset; k < end; k += og_per_word(form)) {
            enter_row(vectors, form, s, &at);
            stream(vectors, at.b);
            OG_UNROLL
            for (int i = 0; i < og_per_word(form); i++) {
                OG_UNROLL
                for (int v = 0; v < vectors; v++) {
                    const og_vf weights = unpack(vectors, form, &at, v, i);
                    OG_UNROLL
                    for (int r = 0; r < rows; r++)
                        c[r][v] = og_vf_fma(og_vf_splat(a[r][k + i]), weights, c[r][v]);
                }
            }
            at.b += vectors * OG_LANES;
        }
    }
    OG_UNROLL
    for (int r = 0; r < rows; r++) {
        OG_UNROLL
        for (int v = 0; v < vectors; v++)
            og_vf_store(t->sums + r * OG_STRIP_WIDTH + v * OG_LANES, c[r][v]);
    }
}

OG_INLINE void widen(int vectors, og_form form, const og_strip *s, cursor *shared, int64_t depth,
                     float *to) {
    cursor at = *shared;
    for (int64_t k = 0; k < depth; k += og_per_word(form), at.b += vectors * OG_LANES) {
        enter_row(vectors, form, s, &at);
        OG_UNROLL
        for (int i = 0; i < og_per_word(form); i++) {
            OG_UNROLL
            for (int v = 0; v < vectors; v++, to += OG_LANES)
                og_vf_store(to, unpack(vectors, form, &at, v, i));
        }
    }
    *shared = at;
}

static void add_stretch(const og_strip *s, og_gemm_tile *tile, float *sums) {
    for (strip_tile t = {s, .sums = sums}; next_tile(&t, OG_TILE_ROWS);) {
        tile->rows = t.rows;
        tile->c = t.sums;
        find_rows(OG_TILE_ROWS, &t, tile->a);
        OG_ISA_NAME(og_gemm)(tile);
        tile->prefetch += (uintptr_t)(tile->blocks->depth * tile->prefetch_step);
    }
    tile->accumulates = true;
}

OG_INLINE void multiply(og_form form, const og_strip *s, float *sums) {
    if (s->rows <= FEW_ROWS) {
        const strip_tile t = {s, 0, s->rows, .sums = sums};
        s->rows == 1 ? OG_BY_VECTORS(s->columns, multiply_few, 1, form, &t)
                     : OG_BY_VECTORS(s->columns, multiply_few, FEW_ROWS, form, &t);
        return;
    }
    alignas(OG_CACHE_LINE) float widened[STRETCH * OG_TILE_VECTORS * OG_LANES];
    const int width = (int)og_round_up(s->columns, OG_LANES);
    og_depth_block stretch;
    og_gemm_tile tile = {.columns = width,
                         .blocks = &stretch,
                         .block_count = 1,
                         .b = widened,
                         .c_stride = OG_STRIP_WIDTH,
                         .prefetch_step = width * (int)sizeof(float) / og_per_word(form) /
                                          og_ceil_div(s->rows, OG_TILE_ROWS)};
    cursor at = {s->b};
    for (const og_depth_block *block = s->blocks; block < s->blocks + s->block_count; block++) {
        for (int64_t k = 0; k < block->depth; k += STRETCH) {
            stretch = (og_depth_block){block->offset + k, og_min(block->depth - k, STRETCH)};
            OG_BY_VECTORS(s->columns, widen, form, s, &at, stretch.depth, widened);
            tile.prefetch = (uintptr_t)at.b;
            add_stretch(s, &tile, sums);
        }
    }
}

void OG_ISA_NAME(og_widening_strip)(const og_strip *strip, float *sums) {
    if (strip->form == OG_FORM_BFLOATS)
        multiply(OG_FORM_BFLOATS, strip, sums);
    else if (strip->form == OG_FORM_HALVES)
        multiply(OG_FORM_HALVES, strip, sums);
    else if (strip->form == OG_FORM_BYTE_CODES)
        multiply(OG_FORM_BYTE_CODES, strip, sums);
    else
        multiply(OG_FORM_NIBBLE_CODES, strip, sums);
}
