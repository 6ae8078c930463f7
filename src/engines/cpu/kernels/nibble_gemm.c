/* Products of 4-bit weights with rows that are quantised to bytes, each by groups. A group's sum is
 * exact, and is then scaled in float32. */
#include "engines/cpu/kernels/strip.h"

enum { TALLEST = 3, LOW_NIBBLES = 0x0F0F0F0F };

typedef og_vi whole_sums[TALLEST][OG_TILE_VECTORS];

/* A word of codes meets two of A: the even elements, and the odd ones. */
OG_INLINE void add_words(int vectors, int rows, const float *const *a, int64_t k, const float *b,
                         whole_sums c) {
    OG_UNROLL
    for (int v = 0; v < vectors; v++) {
        const og_vu codes = (og_vu)og_vf_load(b + v * OG_LANES);
        OG_UNROLL
        for (int half = 0; half < 2; half++) {
            OG_UNROLL
            for (int r = 0; r < rows; r++)
                c[r][v] = og_vi_dot(true, c[r][v], (og_vi)(codes >> 4 * half) & LOW_NIBBLES,
                                    (og_vi)og_vf_splat_word(a[r] + k + half));
        }
    }
}

OG_INLINE void multiply(int vectors, int rows, const strip_tile *t) {
    const og_strip *s = t->strip;
    const float *a[TALLEST], *b = s->b;
    find_rows(rows, t, a);
    og_vf c[TALLEST][OG_TILE_VECTORS] = {0};
    for (int64_t k = 0, at = 0; k < s->blocks->depth; k += OG_GROUP_TRAILER) {
        whole_sums whole = {0};
        const int64_t end = k + s->group / 4;
        do {
            stream(vectors, b);
            add_words(vectors, rows, a, k, b, whole);
            b += vectors * OG_LANES;
        } while ((k += 2) < end);
        stream(vectors, s->scales + at);
        OG_UNROLL
        for (int v = 0; v < vectors; v++, at += OG_LANES) {
            const og_vf zeros =
                s->zeros != NULL ? og_vf_load(s->zeros + at) + s->zero : og_vf_splat(s->zero);
            OG_UNROLL
            for (int r = 0; r < rows; r++) {
                const og_vf centred = og_vf_fma(-zeros, og_vf_splat(a[r][k + 1]),
                                                __builtin_convertvector(whole[r][v], og_vf));
                c[r][v] = og_vf_fma(centred, og_vf_load(s->scales + at) * a[r][k], c[r][v]);
            }
        }
    }
    OG_UNROLL
    for (int r = 0; r < rows; r++) {
        OG_UNROLL
        for (int v = 0; v < vectors; v++)
            og_vf_store(t->sums + r * OG_STRIP_WIDTH + v * OG_LANES, c[r][v]);
    }
}

void OG_ISA_NAME(og_nibble_strip)(const og_strip *strip, float *sums) {
    for (strip_tile t = {strip, .sums = sums}; OG_MAY_HAVE_DOTS && next_tile(&t, TALLEST);)
        t.rows == 1 ? OG_BY_VECTORS(strip->columns, multiply, 1, &t)
                    : OG_BY_VECTORS(strip->columns, multiply, TALLEST, &t);
}

static uint64_t swap_bits(uint64_t x, uint64_t lower, int distance) {
    const uint64_t differences = (x ^ x >> distance) & lower;
    return x ^ differences ^ differences << distance;
}

/* A NaN or an infinity spoils the group's sum, and so the row's results. */
void OG_ISA_NAME(og_quantize_row)(int64_t count, int64_t group, const float *from, float *words) {
    const float rounder = 0x1.8p23F; /* which leaves a whole number in the lowest bits */
    for (const float *end = from + count; from < end; from += group) {
        og_vf sizes = og_vf_splat(0x1p-100F), sums = og_vf_splat(0);
        for (int64_t i = 0; i < group; i += OG_LANES)
            sizes = og_vf_max(og_vf_abs(og_vf_load(from + i)), sizes);
        const float largest = og_vf_largest(sizes);
        uint8_t *bytes = (uint8_t *)words;
        for (int64_t i = 0; i < group; i += OG_LANES) {
            const og_vf raised = og_vf_load(from + i) * (INT8_MAX / largest) + rounder;
            og_vi_store_bytes(bytes + i, (og_vi)raised, OG_LANES);
            sums += raised - rounder;
        }
        for (uint64_t eight; bytes < (uint8_t *)words + group; bytes += sizeof eight) {
            memcpy(&eight, bytes, sizeof eight);
            eight = swap_bits(swap_bits(eight, 0x0000FF000000FF00, 8), 0x00000000FFFF0000, 16);
            memcpy(bytes, &eight, sizeof eight);
        }
        words += group / 4 + OG_GROUP_TRAILER;
        words[-2] = largest / INT8_MAX;
        words[-1] = og_vf_sum(sums);
    }
}
