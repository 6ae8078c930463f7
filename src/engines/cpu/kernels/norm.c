/* Normalisations and softmax. Squares are taken of deviations from a first estimate of the mean, so
 * a mean that dwarfs the spread does no harm. */
#include "engines/cpu/kernels/vector_math.h"

enum { SUM_BLOCK = 256 * OG_LANES };

typedef struct deviations {
    double sum, squares;
} deviations;

static deviations deviations_from(float centre, int64_t count, const float *x) {
    deviations total = {0, 0};
    for (int64_t first = 0; first < count; first += SUM_BLOCK) {
        og_vf sum = og_vf_splat(0), squares = sum;
        for (int64_t i = first; i < og_min(first + SUM_BLOCK, count); i += OG_LANES) {
            const og_vf d =
                og_vf_fill_past(og_vf_load_up_to(x + i, count - i) - centre, count - i, 0);
            sum += d;
            squares = og_vf_fma(d, d, squares);
        }
        total.sum += og_vf_sum(sum);
        total.squares += og_vf_sum(squares);
    }
    return total;
}

void OG_ISA_NAME(og_norm)(int64_t count, const float *x, bool centres, float epsilon,
                          const float *gain, const float *bias, float *y) {
    const double share = 1 / (double)count;
    const float centre =
        centres ? (float)(OG_ISA_NAME(og_reduce_row)(OG_REDUCE_SUM, count, x) * share) : 0;
    const deviations spread = deviations_from(centre, count, x);
    const double rest = centres ? spread.sum * share : 0; /* of the mean, beyond the centre */
    const double variance = spread.squares * share - rest * rest;
    const float factor = 1 / sqrtf((float)(variance < 0 ? 0 : variance) + epsilon);
    const og_vf offset = og_vf_splat(centres ? (float)-rest * factor : 0);
    for (int64_t i = 0; i < count; i += OG_LANES) {
        const int64_t left = count - i;
        const og_vf unit =
            og_vf_fma(og_vf_load_up_to(x + i, left) - centre, og_vf_splat(factor), offset);
        const og_vf shift = bias != NULL ? og_vf_load_up_to(bias + i, left) : og_vf_splat(0);
        og_vf_store_up_to(y + i, og_vf_fma(unit, og_vf_load_up_to(gain + i, left), shift), left);
    }
}

/* These two are 0 past the row's end. */
OG_INLINE og_vf normalised_at(const og_norm_row *row, int64_t i, int64_t left) {
    return og_vf_fill_past(
        (og_vf_load_up_to(row->x + i, left) - row->mean) * row->inverse_deviation, left, 0);
}

OG_INLINE og_vf gradient_at(const og_norm_row *row, int64_t i, int64_t left) {
    const og_vf dy = og_vf_load_up_to(row->dy + i, left);
    return row->gain != NULL ? dy * og_vf_load_up_to(row->gain + i, left) : dy;
}

void OG_ISA_NAME(og_norm_backward)(int64_t count, const og_norm_row *shared, float *dx) {
    const og_norm_row row = *shared; /* stores could otherwise change it */
    double total = 0, total_products = 0;
    for (int64_t first = 0; first < count; first += SUM_BLOCK) {
        og_vf sum = og_vf_splat(0), products = sum;
        for (int64_t i = first; i < og_min(first + SUM_BLOCK, count); i += OG_LANES) {
            const og_vf g = gradient_at(&row, i, count - i);
            sum += g;
            products = og_vf_fma(g, normalised_at(&row, i, count - i), products);
        }
        total += og_vf_sum(sum);
        total_products += og_vf_sum(products);
    }
    const float level = row.centres ? (float)(total / (double)count) : 0;
    const og_vf slope = og_vf_splat((float)(total_products / (double)count));
    for (int64_t i = 0; i < count; i += OG_LANES) {
        const og_vf rest = og_vf_fma(-slope, normalised_at(&row, i, count - i),
                                     gradient_at(&row, i, count - i) - level);
        og_vf_store_up_to(dx + i, rest * row.inverse_deviation, count - i);
    }
}

void OG_ISA_NAME(og_moments)(int64_t rows, int64_t columns, const float *x, int64_t stride,
                             float *moments) {
    const og_box box = {{1, 1, rows}, {0, 0, stride}};
    OG_ISA_NAME(og_reduce_box)(OG_REDUCE_SUM, &box, columns, x, 1 / (float)rows, moments);
    for (int64_t i = 0; i < columns; i += OG_LANES) {
        const int64_t left = columns - i;
        const og_vf centre = og_vf_load_up_to(moments + i, left);
        og_vf sum = og_vf_splat(0), squares = sum;
        for (int64_t row = 0; row < rows; row++) {
            const og_vf d = og_vf_load_up_to(x + row * stride + i, left) - centre;
            sum += d;
            squares = og_vf_fma(d, d, squares);
        }
        og_vf_store_up_to(moments + columns + i, sum, left);
        og_vf_store_up_to(moments + 2 * columns + i, squares, left);
    }
}

void OG_ISA_NAME(og_standardise)(int64_t rows, int64_t columns, const float *x, int64_t x_stride,
                                 const float *terms, float *y, int64_t y_stride) {
    for (int64_t row = 0; row < rows; row++, x += x_stride, y += y_stride) {
        for (int64_t i = 0; i < columns; i += OG_LANES) {
            const int64_t left = columns - i;
            const og_vf d = og_vf_load_up_to(x + i, left) - og_vf_load_up_to(terms + i, left);
            og_vf_store_up_to(y + i,
                              og_vf_fma(d, og_vf_load_up_to(terms + columns + i, left),
                                        og_vf_load_up_to(terms + 2 * columns + i, left)),
                              left);
        }
    }
}

enum { SOFTMAX_STEP = 2 * OG_LANES };

/* These two take up to `count` lanes of so many vectors. */
OG_INLINE void add_mask(int vectors, int64_t count, const float *x, float scale, const float *mask,
                        og_vf even_mask, float *y, og_vf top[2]) {
    OG_UNROLL
    for (int i = 0; i < vectors; i++) {
        const int at = i * OG_LANES;
        const og_vf s = og_vf_fma(og_vf_load_up_to(x + at, count), og_vf_splat(scale),
                                  mask != NULL ? og_vf_load_up_to(mask + at, count) : even_mask);
        og_vf_store_up_to(y + at, s, count);
        top[i] = og_vf_max(og_vf_fill_past(s, count, -INFINITY), top[i]);
    }
}

OG_INLINE og_vf weigh(int vectors, int64_t count, bool flushes, float shift, float *y, og_vf sum) {
    const og_vf least = og_vf_splat(OG_LEAST_POWER), zero = og_vf_splat(0);
    OG_UNROLL
    for (int i = 0; i < vectors; i++, y += OG_LANES) {
        const og_vf s = og_vf_load_up_to(y, count) - shift;
        const og_vf weight = flushes ? og_vf_select(og_vf_less(s, least), zero,
                                                    og_vf_bounded_exp(og_vf_max(least, s)))
                                     : og_vf_full_exp(s);
        og_vf_store_up_to(y, weight, count);
        sum += og_vf_fill_past(weight, count, 0);
    }
    return sum;
}

OG_INLINE float weigh_block(int64_t count, bool flushes, float shift, float *y) {
    og_vf sum = og_vf_splat(0);
    int64_t i = 0;
    for (; count - i >= SOFTMAX_STEP; i += SOFTMAX_STEP)
        sum = weigh(2, OG_LANES, flushes, shift, y + i, sum);
    for (; i < count; i += OG_LANES)
        sum = weigh(1, count - i, flushes, shift, y + i, sum);
    return og_vf_sum(sum);
}

float OG_ISA_NAME(og_softmax)(int64_t count, const float *x, float scale, const float *mask,
                              int mask_stride, bool flushes, float *largest, float *y) {
    const og_vf even_mask = og_vf_splat(mask != NULL ? *mask : 0);
    const bool mask_varies = mask != NULL && mask_stride != 0;
    og_vf top[2] = {og_vf_splat(*largest), og_vf_splat(*largest)};
    int64_t i = 0;
    for (; count - i >= SOFTMAX_STEP; i += SOFTMAX_STEP)
        add_mask(2, OG_LANES, x + i, scale, mask_varies ? mask + i : NULL, even_mask, y + i, top);
    for (; i < count; i += OG_LANES)
        add_mask(1, count - i, x + i, scale, mask_varies ? mask + i : NULL, even_mask, y + i, top);
    *largest = og_vf_largest(og_vf_max(top[0], top[1]));
    /* While all is masked, the weights are 0, not NaN: a later piece may be unmasked. */
    const float shift = *largest == -INFINITY ? 0 : *largest;
    double total = 0;
    for (int64_t first = 0; first < count; first += SUM_BLOCK) {
        const int64_t length = og_min(count - first, SUM_BLOCK);
        total += flushes ? weigh_block(length, true, shift, y + first)
                         : weigh_block(length, false, shift, y + first);
    }
    return (float)total;
}

void OG_ISA_NAME(og_scale)(int64_t count, float factor, float *x) {
    for (int64_t i = 0; i < count; i += OG_LANES)
        og_vf_store_up_to(x + i, og_vf_load_up_to(x + i, count - i) * factor, count - i);
}
