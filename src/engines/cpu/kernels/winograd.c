/* The transforms of Winograd's F(2x2, 3x3) and F(4x4, 3x3), a vector of channels at a time. Each is
 * a transform of one line, applied down the columns and then along the rows.
 *
 * The polynomials are evaluated at 0, +-1 and infinity for F(2), and at 0, +-NEAR, +-FAR and
 * infinity for F(4): points whose product is about 1 round far less than the usual +-1 and +-2. */
#include "engines/cpu/kernels/vector_math.h"

enum { SIDE = OG_WINOGRAD_MAX_SIZE + 2 };

#define NEAR 0.625F
#define FAR 1.5F
#define NEAR2 (NEAR * NEAR)
#define FAR2 (FAR * FAR)

OG_INLINE og_vf times_plus(og_vf x, float factor, og_vf y) {
    return og_vf_fma(x, og_vf_splat(factor), y);
}

OG_INLINE void weigh_line(int size, const og_vf g[3], og_vf *u) {
    const float near = size == 2 ? 1 : NEAR;
    const float near_scale = size == 2 ? 0.5F : 1 / (2 * NEAR2 * (NEAR2 - FAR2));
    const og_vf near_even = times_plus(g[2], near * near, g[0]),
                far_even = times_plus(g[2], FAR2, g[0]);
    u[0] = g[0] * (size == 2 ? -1 : 1 / (NEAR2 * FAR2));
    u[1] = times_plus(g[1], near, near_even) * near_scale;
    u[2] = times_plus(g[1], -near, near_even) * near_scale;
    u[3] = times_plus(g[1], FAR, far_even) * (1 / (2 * FAR2 * (FAR2 - NEAR2)));
    u[4] = times_plus(g[1], -FAR, far_even) * (1 / (2 * FAR2 * (FAR2 - NEAR2)));
    u[size + 1] = g[2];
}

OG_INLINE void spread_line(int size, const og_vf *d, og_vf *v) {
    if (size == 2) {
        v[0] = d[2] - d[0];
        v[1] = d[2] + d[1];
        v[2] = d[2] - d[1];
        v[3] = d[3] - d[1];
        return;
    }
    const og_vf near_even = times_plus(d[2], -FAR2, d[4]), near_odd = times_plus(d[1], -FAR2, d[3]);
    const og_vf far_even = times_plus(d[2], -NEAR2, d[4]), far_odd = times_plus(d[1], -NEAR2, d[3]);
    v[0] = times_plus(d[0], NEAR2 * FAR2, times_plus(d[2], -(NEAR2 + FAR2), d[4]));
    v[1] = times_plus(near_odd, NEAR, near_even);
    v[2] = times_plus(near_odd, -NEAR, near_even);
    v[3] = times_plus(far_odd, FAR, far_even);
    v[4] = times_plus(far_odd, -FAR, far_even);
    v[5] = times_plus(d[1], NEAR2 * FAR2, times_plus(d[3], -(NEAR2 + FAR2), d[5]));
}

OG_INLINE void gather_line(int size, const og_vf *m, og_vf *y) {
    const og_vf near_even = m[1] + m[2], near_odd = m[1] - m[2];
    if (size == 2) {
        y[0] = m[0] + near_even;
        y[1] = m[3] + near_odd;
        return;
    }
    const og_vf far_even = m[3] + m[4], far_odd = m[3] - m[4];
    y[0] = m[0] + near_even + far_even;
    y[1] = times_plus(near_odd, NEAR, far_odd * FAR);
    y[2] = times_plus(near_even, NEAR2, far_even * FAR2);
    y[3] = times_plus(near_odd, NEAR * NEAR2, times_plus(far_odd, FAR * FAR2, m[5]));
}

void OG_ISA_NAME(og_winograd_weights)(int size, int64_t width, const float *taps, float *points,
                                      int64_t point_stride) {
    for (int64_t column = 0; column < width; column += OG_LANES) {
        og_vf half[3][SIDE], line[SIDE];
        for (int j = 0; j < 3; j++) {
            const float *top = taps + j * width + column;
            weigh_line(size,
                       (og_vf[]){og_vf_load(top), og_vf_load(top + 3 * width),
                                 og_vf_load(top + 6 * width)},
                       half[j]);
        }
        for (int i = 0; i < size + 2; i++) {
            weigh_line(size, (og_vf[]){half[0][i], half[1][i], half[2][i]}, line);
            for (int j = 0; j < size + 2; j++)
                og_vf_store(points + (i * (size + 2) + j) * point_stride + column, line[j]);
        }
    }
}

OG_INLINE void transform_input(int size, bool is_inside, const og_winograd_input *in,
                               int64_t channel, int64_t lanes) {
    og_vf half[SIDE][SIDE], line[SIDE];
    OG_UNROLL
    for (int i = 0; i < size + 2; i++) {
        const int64_t row = in->top + i;
        OG_UNROLL
        for (int j = 0; j < size + 2; j++) {
            const int64_t column = in->left + j;
            if (is_inside ||
                ((uint64_t)row < (uint64_t)in->height && (uint64_t)column < (uint64_t)in->width))
                line[j] = og_vf_load_up_to(
                    in->image + row * in->row_stride + column * in->pixel_stride + channel, lanes);
            else
                line[j] = og_vf_splat(0);
        }
        spread_line(size, line, half[i]);
    }
    OG_UNROLL
    for (int j = 0; j < size + 2; j++) {
        og_vf column[SIDE];
        OG_UNROLL
        for (int i = 0; i < size + 2; i++)
            column[i] = half[i][j];
        spread_line(size, column, line);
        OG_UNROLL
        for (int i = 0; i < size + 2; i++)
            og_vf_store(in->points + (i * (size + 2) + j) * in->point_stride + channel, line[i]);
    }
}

OG_INLINE void transform_inputs(int size, const og_winograd_input *shared) {
    const og_winograd_input in = *shared; /* stores could otherwise change it */
    int64_t channel = 0;
    if (in.top >= 0 && in.left >= 0 && in.top + size + 2 <= in.height &&
        in.left + size + 2 <= in.width)
        for (; in.channels - channel >= OG_LANES; channel += OG_LANES)
            transform_input(size, true, &in, channel, OG_LANES);
    for (; channel < in.channels; channel += OG_LANES)
        transform_input(size, false, &in, channel, in.channels - channel);
}

void OG_ISA_NAME(og_winograd_input)(int size, const og_winograd_input *in) {
    if (size == 2)
        transform_inputs(2, in);
    else
        transform_inputs(4, in);
}

/* Returns the result as it was before the clamp. */
OG_INLINE og_vf finish_pixel(const og_finish *finish, int pixel, int64_t channel, int64_t lanes,
                             og_vf result, float *to) {
    for (int i = 0; i < finish->addend_count; i++)
        result += og_vf_load_up_to(finish->addends[i] + pixel * finish->addend_strides[i] + channel,
                                   lanes);
    og_vf_store_up_to(to, og_vf_clamp(result, finish->low, finish->high), lanes);
    return result;
}

/* The error in all of a patch is up to about 2e-6 of its largest sum for F(4), and 3e-7 for F(2).
 */
OG_INLINE unsigned find_faint(int size, const og_winograd_output *out, og_vf largest,
                              og_vf (*peaks)[OG_WINOGRAD_MAX_SIZE]) {
    const og_vf least = og_vf_splat(og_vf_largest(largest) / (size == 2 ? 128 : 32));
    unsigned faint = 0;
    for (int i = 0; i < out->rows; i++)
        for (int j = 0; j < out->columns; j++)
            if (!og_any(og_vf_less_equal(least, peaks[i][j])))
                faint |= 1U << (i * OG_WINOGRAD_MAX_SIZE + j);
    return faint;
}

OG_INLINE unsigned transform_outputs(int size, const og_winograd_output *out) {
    og_vf zero_or_nan = og_vf_splat(0), largest = zero_or_nan;
    og_vf peaks[OG_WINOGRAD_MAX_SIZE][OG_WINOGRAD_MAX_SIZE];
    OG_UNROLL
    for (int i = 0; i < size * size; i++)
        peaks[i / size][i % size] = zero_or_nan;
    for (int64_t channel = 0; channel < out->channels; channel += OG_LANES) {
        og_vf half[SIDE][SIDE], line[SIDE], results[SIDE];
        OG_UNROLL
        for (int j = 0; j < size + 2; j++) {
            OG_UNROLL
            for (int i = 0; i < size + 2; i++)
                line[i] =
                    og_vf_load(out->points + (i * (size + 2) + j) * out->point_stride + channel);
            gather_line(size, line, half[j]);
        }
        OG_UNROLL
        for (int i = 0; i < size; i++) {
            if (i >= out->rows)
                continue;
            OG_UNROLL
            for (int j = 0; j < size + 2; j++)
                line[j] = half[j][i];
            gather_line(size, line, results);
            og_vf zeros = og_vf_splat(0), top = zeros;
            OG_UNROLL
            for (int j = 0; j < size; j++) {
                zeros = times_plus(results[j], 0, zeros);
                top = og_vf_max(og_vf_abs(results[j]), top);
                if (j >= out->columns)
                    continue;
                const og_vf sum =
                    finish_pixel(out->finishes[i], j, channel, out->channels - channel, results[j],
                                 out->lines[i] + j * out->pixel_stride + channel);
                peaks[i][j] = og_vf_max(og_vf_abs(sum), peaks[i][j]);
            }
            zero_or_nan += zeros;
            largest = og_vf_max(top, largest);
        }
    }
    return og_vf_sum(zero_or_nan) == 0 ? find_faint(size, out, largest, peaks)
                                       : OG_WINOGRAD_NOT_FINITE;
}

unsigned OG_ISA_NAME(og_winograd_output)(int size, const og_winograd_output *out) {
    return size == 2 ? transform_outputs(2, out) : transform_outputs(4, out);
}
