/* Joining consecutive rows of a narrow type into one row of words. */
#include "engines/cpu/kernels/vector_math.h"

/* To the nearest even. A NaN keeps a bit of its fraction. */
OG_INLINE og_vu round_to_bfloat(og_vf x) {
    const og_vu bits = (og_vu)x, rounded = bits + 0x7FFF + (bits >> 16 & 1);
    return (og_vu)og_vf_select(og_vf_equal(x, x), (og_vf)rounded, (og_vf)(bits | 1 << 22)) >> 16;
}

OG_INLINE og_vu load_elements(int size, const uint8_t *from, int64_t count) {
    if (size == 4)
        return round_to_bfloat(og_vf_load_up_to((const float *)from, count));
    if (size == 1)
        return (og_vu)og_vi_load_bytes(from, count);
    return (og_vu)og_vi_load_narrow_up_to(from, size, count);
}

OG_INLINE void interleave(int size, og_interleaving s, float *words) {
    const int per_word = size == 1 ? 4 : 2;
    for (int64_t row = 0; row < s.rows; row += per_word, words += s.width) {
        for (int64_t column = 0; column < s.columns; column += OG_LANES) {
            const uint8_t *from = (const uint8_t *)s.from + (row * s.stride + column) * size;
            og_vu word = {0};
            OG_UNROLL
            for (int i = 0; i < per_word; i++) {
                const og_vu elements =
                    row + i < s.rows
                        ? load_elements(size, from + i * s.stride * size, s.columns - column) ^
                              s.flip
                        : (og_vu)og_vi_splat(s.fill);
                word |= elements << (i * 32 / per_word);
            }
            og_vf_store(words + column, (og_vf)word);
        }
    }
}

void OG_ISA_NAME(og_interleave)(const og_interleaving *source, float *words) {
    if (source->dtype == OG_F32)
        interleave(4, *source, words);
    else if (source->dtype == OG_BF16)
        interleave(2, *source, words);
    else
        interleave(1, *source, words);
}
