/* Products of bytes, which sum exactly in int32. With zero points p and q,
 *
 *   sum (a - p) (b - q) = sum a b - p sum b - q sum (a - p) */
#include "engines/cpu/kernels/strip.h"

enum { EACH_BYTE = 0x01010101 };

OG_INLINE og_vi flips_of(const og_byte_input *input) {
    return (og_vi)((og_vu)og_vi_splat(input->flip) * EACH_BYTE);
}

OG_INLINE void multiply_tile(int vectors, int rows, bool has_dots, bool flips, const og_strip *s,
                             const og_vi *start, const float *const *a, uintptr_t *prefetch,
                             float *sums) {
    og_vi c[OG_TILE_ROWS][OG_TILE_VECTORS];
    OG_UNROLL
    for (int i = 0; i < rows * vectors; i++)
        c[i / vectors][i % vectors] = start[i % vectors];
    const og_vi flip = flips_of(&s->input);
    const float *b = s->b;
    const og_depth_block *block = s->blocks;
    do { /* without a way round the loops, the compiler keeps the sums in their registers */
        int64_t k = block->offset;
        const int64_t end = k + block->depth;
        do {
            og_vi column[OG_TILE_VECTORS];
            OG_UNROLL
            for (int v = 0; v < vectors; v++)
                column[v] = (og_vi)og_vf_load(b + v * OG_LANES);
            if (rows == 1)
                stream(vectors, b);
            else
                og_prefetch(*prefetch += (uintptr_t)s->prefetch_step);
            OG_UNROLL
            for (int r = 0; r < rows; r++) {
                const og_vi word = (og_vi)og_vf_splat_word(a[r] + k);
                OG_UNROLL
                for (int v = 0; v < vectors; v++)
                    c[r][v] = og_vi_dot(has_dots, c[r][v], flips ? word ^ flip : word, column[v]);
            }
            b += vectors * OG_LANES;
        } while (++k < end);
    } while (++block < s->blocks + s->block_count);
    OG_UNROLL
    for (int r = 0; r < rows; r++) {
        OG_UNROLL
        for (int v = 0; v < vectors; v++)
            og_vf_store(sums + r * OG_STRIP_WIDTH + v * OG_LANES, (og_vf)c[r][v]);
    }
}

/* Takes the tiles that follow too, while they are as high, since a shallow one is soon done. */
OG_INLINE void multiply(int vectors, int rows, bool has_dots, bool flips, strip_tile *t) {
    const og_strip s = *t->strip; /* stores could otherwise change it */
    og_vi start[OG_TILE_VECTORS];
    OG_UNROLL
    for (int v = 0; v < vectors; v++)
        start[v] =
            (og_vi)((og_vu)og_vf_load(s.b + (v - vectors) * OG_LANES) * (uint32_t)-s.input.zero);
    strip_tile at = *t;
    for (;; at.first += rows, at.sums += rows * OG_STRIP_WIDTH) {
        const float *a[OG_TILE_ROWS];
        at.rows = has_dots && rows > 3 ? rows : at.rows;
        find_rows(rows, &at, a);
        multiply_tile(vectors, rows, has_dots, flips, &s, start, a, &at.prefetch, at.sums);
        const int left = s.rows - at.first - rows;
        if (at.rows < rows || left == 0 || left % rows != 0)
            break;
    }
    *t = at;
}

#define OG_TILE_KERNEL(name, ...)                                                                  \
    static void name(strip_tile *t) {                                                              \
        OG_BY_VECTORS(t->strip->columns, multiply, __VA_ARGS__, t);                                \
    }

/* Without the instruction, the halves of the bytes need registers too. */
enum { PLAIN_ROWS = 4 };
OG_TILE_KERNEL(plain_row, 1, false, true)
OG_TILE_KERNEL(plain_rows, PLAIN_ROWS, false, true)
OG_TILE_KERNEL(dot_row, 1, true, true)
OG_TILE_KERNEL(three_dot_rows, 3, true, true)
OG_TILE_KERNEL(four_dot_rows, 4, true, true)
OG_TILE_KERNEL(five_dot_rows, 5, true, true)
OG_TILE_KERNEL(six_dot_rows, 6, true, true)
OG_TILE_KERNEL(five_unflipped_rows, 5, true, false)
OG_TILE_KERNEL(six_unflipped_rows, 6, true, false)

static void multiply_with_dots(strip_tile *t) {
    const bool flips = t->strip->input.flip != 0;
    if (t->rows < 5)
        (t->rows == 1 ? dot_row : t->rows < 4 ? three_dot_rows : four_dot_rows)(t);
    else if (t->rows == 5)
        (flips ? five_dot_rows : five_unflipped_rows)(t);
    else
        (flips ? six_dot_rows : six_unflipped_rows)(t);
}

static uint32_t sum_centred_row(const og_strip *s, const float *a) {
    og_vi sums = {0};
    uint32_t total = 0;
    for (const og_depth_block *block = s->blocks; block < s->blocks + s->block_count; block++) {
        for (int64_t k = 0; k < block->depth; k += OG_LANES) {
            const og_vi words = (og_vi)og_vf_load_up_to(a + block->offset + k, block->depth - k);
            const og_vf ones = og_vf_fill_past((og_vf)og_vi_splat(EACH_BYTE), block->depth - k, 0);
            sums = og_vi_dot(false, sums, words ^ flips_of(&s->input), (og_vi)ones);
        }
        total -= (uint32_t)(4 * block->depth * s->input.zero);
    }
    for (int i = 0; i < OG_LANES; i++)
        total += (uint32_t)sums[i];
    return total;
}

void OG_ISA_NAME(og_byte_strip)(const og_strip *strip, float *sums) {
    const bool has_dots = OG_MAY_HAVE_DOTS && strip->input.has_dots;
    strip_tile t = {strip, .prefetch = strip->prefetch, .sums = sums};
    while (next_tile(&t, has_dots ? OG_TILE_ROWS : PLAIN_ROWS))
        (has_dots ? multiply_with_dots : t.rows == 1 ? plain_row : plain_rows)(&t);
    for (int r = 0; r < strip->rows && strip->column_zeros != NULL; r++, sums += OG_STRIP_WIDTH) {
        const uint32_t row_sum = sum_centred_row(strip, strip->a[r]);
        for (int i = 0; i < strip->columns; i += OG_LANES) {
            const og_vu zeros = (og_vu)og_vf_load((const float *)strip->column_zeros + i);
            og_vf_store(sums + i, (og_vf)((og_vu)og_vf_load(sums + i) - zeros * row_sum));
        }
    }
}

void OG_ISA_NAME(og_sum_columns)(int64_t height, int width, float *b) {
    for (int i = 0; i < width; i += OG_LANES) {
        og_vi sums = {0};
        for (int64_t k = 0; k < height; k++)
            sums = og_vi_dot(false, sums, og_vi_splat(EACH_BYTE),
                             (og_vi)og_vf_load(b + k * width + i));
        og_vf_store(b - width + i, (og_vf)sums);
    }
}
