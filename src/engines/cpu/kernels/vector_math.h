/* Functions of vectors, over any of the vector headers. The coefficients are minimax fits or
 * Taylor series, and the relative error stays under 5e-7. NaN always comes through. */
#ifndef OG_ENGINES_CPU_KERNELS_VECTOR_MATH_H
#define OG_ENGINES_CPU_KERNELS_VECTOR_MATH_H

#include "engines/cpu/kernels/isa.h"

#include <math.h>
#include <string.h>

/* Lanes whose arithmetic wraps, and whose shifts bring in zeros. */
typedef uint32_t og_vu __attribute__((vector_size(sizeof(og_vi))));

OG_INLINE og_vi og_vi_splat(int32_t x) {
    return (og_vi){0} + x;
}

/* Any four bytes, at any alignment. */
OG_INLINE og_vf og_vf_splat_word(const float *from) {
    float word;
    memcpy(&word, (const char *)from, sizeof word);
    return og_vf_splat(word);
}

/* The first `count` lanes, where `count` is positive and may be over OG_LANES. */
OG_INLINE og_vf og_vf_load_up_to(const float *from, int64_t count) {
    return count >= OG_LANES ? og_vf_load(from) : og_vf_load_n(from, count);
}

OG_INLINE void og_vf_store_up_to(float *to, og_vf x, int64_t count) {
    if (count >= OG_LANES)
        og_vf_store(to, x);
    else
        og_vf_store_n(to, x, count);
}

/* Likewise for unsigned elements of `size` bytes, which is 1 or 2. */
OG_INLINE og_vi og_vi_load_narrow_up_to(const uint8_t *from, int size, int64_t count) {
    if (count >= OG_LANES)
        return og_vi_load_narrow(from, size);
    uint8_t bytes[2 * OG_LANES] = {0};
    memcpy(bytes, from, (size_t)(count * size));
    return og_vi_load_narrow(bytes, size);
}

OG_INLINE void og_vi_store_narrow_up_to(uint8_t *to, og_vi x, int size, int64_t count) {
    uint8_t bytes[2 * OG_LANES];
    og_vi_store_narrow(count >= OG_LANES ? to : bytes, x, size);
    if (count < OG_LANES)
        memcpy(to, bytes, (size_t)(count * size));
}

/* `x` in the first `count` lanes, and `rest` in the others. */
OG_INLINE og_vf og_vf_fill_past(og_vf x, int64_t count, float rest) {
    return count >= OG_LANES ? x : og_vf_select(og_first_lanes(count), x, og_vf_splat(rest));
}

OG_INLINE og_vf og_vf_clamp(og_vf x, float low, float high) {
    return og_vf_min(og_vf_splat(high), og_vf_max(og_vf_splat(low), x));
}

#ifndef OG_MASKS_BYTES
OG_INLINE og_vi og_vi_load_bytes(const uint8_t *from, int64_t count) {
    return og_vi_load_narrow_up_to(from, 1, count);
}

/* Stores each lane's lowest byte. */
OG_INLINE void og_vi_store_bytes(uint8_t *to, og_vi x, int64_t count) {
    og_vi_store_narrow_up_to(to, x & 0xFF, 1, count);
}

/* The next two take a row of `count` bytes, which ends in the last of up to OG_TILE_VECTORS
 * vectors. Each word gets a byte from each line, with `flip` inverted; its highest is left open. */
OG_INLINE void og_vi_zip_lines(int vectors, const uint8_t *const lines[3], int64_t count,
                               uint8_t flip, og_vi *words) {
    OG_UNROLL
    for (int v = 0; v < vectors; v++) {
        const int64_t left = v + 1 < vectors ? OG_LANES : count - v * OG_LANES;
        words[v] = og_vi_splat(flip * 0x010101);
        OG_UNROLL
        for (int i = 0; i < 3; i++)
            words[v] ^= og_vi_load_bytes(lines[i] + v * OG_LANES, left) << 8 * i;
    }
}

OG_INLINE void og_vf_store_quantized(int vectors, uint8_t *to, const og_vf *x, int64_t count,
                                     og_byte_range range) {
    const float rounder = 0x1.8p23F; /* which leaves a whole number in the lowest bits */
    OG_UNROLL
    for (int v = 0; v < vectors; v++) {
        const og_vf clamped =
            og_vf_clamp(x[v], (float)(range.low - range.shift), (float)(range.high - range.shift));
        og_vi_store_bytes(to + v * OG_LANES, (og_vi)(clamped + rounder) + range.shift + range.flip,
                          v + 1 < vectors ? OG_LANES : count - v * OG_LANES);
    }
}
#endif

OG_INLINE og_vf og_vf_min_or_nan(og_vf a, og_vf b) {
    return og_vf_select(og_vf_equal(a, a), og_vf_min(a, b), a);
}

OG_INLINE og_vf og_vf_max_or_nan(og_vf a, og_vf b) {
    return og_vf_select(og_vf_equal(a, a), og_vf_max(a, b), a);
}

/* The highest power's coefficient comes first. */
OG_INLINE og_vf og_vf_polynomial(og_vf x, const float *coefficients, int count) {
    og_vf sum = og_vf_splat(coefficients[0]);
    OG_UNROLL
    for (int i = 1; i < count; i++)
        sum = og_vf_fma(sum, x, og_vf_splat(coefficients[i]));
    return sum;
}

/* `magnitude` must have no sign of its own. */
OG_INLINE og_vf og_vf_with_sign(og_vf magnitude, og_vf model) {
    return (og_vf)((og_vi)magnitude | ((og_vi)model & INT32_MIN));
}

/* To the nearest whole number, and in a tie the even one. */
OG_INLINE og_vf og_vf_round(og_vf x) {
    const og_vf size = og_vf_abs(x), whole = og_vf_splat(0x1p23F); /* as all larger floats are */
    return og_vf_select(og_vf_less(size, whole), og_vf_with_sign(size + whole - whole, x), x);
}

/* The same, faster, for magnitudes under 2^22. */
OG_INLINE og_vf og_vf_round_small(og_vf x) {
    return x + 0x1.8p23F - 0x1.8p23F;
}

/* exp is a normal number from the first of these on, and infinite at the second. */
#define OG_LEAST_POWER (-86.9F)
#define OG_MOST_POWER 89.0F

/* For arguments between those. */
OG_INLINE og_vf og_vf_bounded_exp(og_vf x) {
    static const float series[] = {0.00829031505F, 0.0418979302F, 0.166676357F,
                                   0.499991506F,   0.999999702F,  1};
    const float rounder = 0x1.8p23F;
    const float ln2_head = 0x1.63p-1F, ln2_rest = (float)(M_LN2 - 0x1.63p-1);
    const og_vf power = og_vf_fma(x, og_vf_splat((float)M_LOG2E), og_vf_splat(rounder)) - rounder;
    og_vf rest = og_vf_fma(power, og_vf_splat(-ln2_head), x);
    rest = og_vf_fma(power, og_vf_splat(-ln2_rest), rest);
    return og_vf_scale(og_vf_polynomial(rest, series, 6), power);
}

/* Results under 2e-38 are 0, so that no slow denormal comes of a masked softmax. */
OG_INLINE og_vf og_vf_exp(og_vf x) {
    return og_vf_select(og_vf_less(x, og_vf_splat(OG_LEAST_POWER)), og_vf_splat(0),
                        og_vf_bounded_exp(og_vf_clamp(x, OG_LEAST_POWER, OG_MOST_POWER)));
}

/* Reaches the denormal results too, as exp(x + 32) * exp(-32). */
OG_INLINE og_vf og_vf_full_exp(og_vf x) {
    const og_vmask is_tiny = og_vf_less(x, og_vf_splat(-80));
    const og_vf raised = og_vf_exp(og_vf_select(is_tiny, x + 32.0F, x));
    return raised * og_vf_select(is_tiny, og_vf_splat(1.26641655e-14F), og_vf_splat(1));
}

/* With x = m * 2^e and m near 1, that is 2 * atanh((m - 1) / (m + 1)) + e * log(2). */
OG_INLINE og_vf og_vf_log(og_vf x) {
    static const float series[] = {2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2};
    const int32_t root_of_half = 0x3F3504F3, fraction = (1 << 23) - 1;
    const og_vf zero = og_vf_splat(0), infinity = og_vf_splat(INFINITY);
    const og_vmask is_tiny = og_vf_less(x, og_vf_splat(0x1p-126F));
    const og_vi bits = (og_vi)og_vf_abs(og_vf_select(is_tiny, x * 0x1p23F, x)) - root_of_half;
    const og_vf m = (og_vf)((bits & fraction) + root_of_half);
    const og_vf e =
        __builtin_convertvector(bits >> 23, og_vf) - og_vf_select(is_tiny, og_vf_splat(23), zero);
    const og_vf ratio = (m - 1.0F) / (m + 1.0F);
    const og_vf result =
        og_vf_fma(e, og_vf_splat((float)M_LN2), ratio * og_vf_polynomial(ratio * ratio, series, 5));
    const og_vf not_positive = og_vf_select(og_vf_equal(x, zero), -infinity, og_vf_splat(NAN));
    return og_vf_select(og_vf_less(zero, x), og_vf_select(og_vf_less(x, infinity), result, x),
                        not_positive);
}

/* sin(x + shift * pi), for a shift of 0 or 0.5 and magnitudes under OG_WIDEST_ANGLE. Multiples of
 * pi are taken off in parts so short that the products are exact. */
enum { OG_WIDEST_ANGLE = 12000 };
OG_INLINE og_vf og_vf_sine(og_vf x, float shift) {
    static const float pi[] = {0x1.92p1F, 0x1.fb4p-11F, 0x1.444p-23F, 0x1.68c234p-38F};
    static const float series[] = {-1.0F / 39916800, 1.0F / 362880, -1.0F / 5040,
                                   1.0F / 120,       -1.0F / 6,     1};
    const og_vf turns = og_vf_round_small(x * (float)M_1_PI + shift);
    OG_UNROLL
    for (int i = 0; i < 4; i++)
        x = og_vf_fma(turns - shift, og_vf_splat(-pi[i]), x);
    const og_vf sine = x * og_vf_polynomial(x * x, series, 6);
    const og_vf half = turns * 0.5F;
    return og_vf_select(og_vf_equal(og_vf_round_small(half), half), sine, -sine);
}

/* The angle is counted from the nearest of 0, pi / 4 and pi / 2, so that Gregory's series is short.
 */
OG_INLINE og_vf og_vf_atan(og_vf x) {
    static const float series[] = {-1.0F / 15, 1.0F / 13, -1.0F / 11, 1.0F / 9,
                                   -1.0F / 7,  1.0F / 5,  -1.0F / 3,  1};
    const og_vf size = og_vf_abs(x), one = og_vf_splat(1);
    const og_vmask is_flat = og_vf_less(size, og_vf_splat((float)(M_SQRT2 - 1)));
    const og_vmask is_steep = og_vf_less(og_vf_splat((float)(M_SQRT2 + 1)), size);
    const og_vf base = og_vf_select(is_steep, one * (float)M_PI_2, one * (float)M_PI_4);
    const og_vf rest =
        og_vf_select(is_steep, -one, size - one) / og_vf_select(is_steep, size, size + one);
    const og_vf slope = og_vf_select(is_flat, size, rest);
    const og_vf angle = slope * og_vf_polynomial(slope * slope, series, 8);
    return og_vf_with_sign(og_vf_select(is_flat, angle, base + angle), x);
}

/* x * top(x^2) / bottom(x^2), and from `limit` on, which is over 1, exactly 1 or -1. */
OG_INLINE og_vf og_vf_saturating(og_vf x, float limit, const float *top, const float *bottom,
                                 int count) {
    const og_vf square = x * x;
    const og_vf ratio =
        x * og_vf_polynomial(square, top, count) / og_vf_polynomial(square, bottom, count);
    return og_vf_clamp(og_vf_select(og_vf_less(square, og_vf_splat(limit * limit)), ratio, x), -1,
                       1);
}

OG_INLINE og_vf og_vf_erf(og_vf x) {
    static const float top[] = {2.10825465e-06F, 0.000285676622F, 0.00367403543F,
                                0.0524800308F,   0.187900215F,    1.12837911F};
    static const float bottom[] = {3.87317486e-05F, 0.00114552537F, 0.0147851035F,
                                   0.113129996F,    0.499855101F,   1};
    return og_vf_saturating(x, 3.85F, top, bottom, 6);
}

OG_INLINE og_vf og_vf_tanh(og_vf x) {
    static const float top[] = {1.38976421e-08F, 2.09938389e-05F, 0.00351874414F, 0.134004667F, 1};
    static const float bottom[] = {7.99653151e-07F, 0.000332364842F, 0.0259648953F, 0.467337877F,
                                   1};
    return og_vf_saturating(x, 8.7F, top, bottom, 5);
}

#endif
