/* Depthwise convolution: one vector of channels, for several neighbouring pixels at once. */
#include "engines/cpu/kernels/vector_math.h"

enum { PIXELS = 7, WIDEST_KERNEL = 7, ANY = -1 };

typedef struct strip {
    const og_depthwise_row *row;
    int64_t pixel, channel, lanes;
} strip;

/* For the usual kernels: each input is loaded once, and meets all the weights that it has to. So
 * many of the strip's first and last inputs are padding; if `before` is ANY, any may be. */
OG_INLINE void add_unrolled(int width, int stride, int before, int after, const strip *at,
                            const float *x, const float *weights, og_vf *sums) {
    const og_depthwise_row *row = at->row;
    og_vf kernel[WIDEST_KERNEL];
    OG_UNROLL
    for (int k = 0; k < width; k++)
        kernel[k] = og_vf_held(og_vf_load(weights + k * row->weight_stride));
    const int64_t first = at->pixel * stride - row->pad;
    const int count = (PIXELS - 1) * stride + width;
    OG_UNROLL
    for (int i = 0; i < count; i++) {
        if (before == ANY ? (uint64_t)(first + i) >= (uint64_t)row->input_width
                          : i < before || i >= count - after)
            continue;
        const og_vf input = og_vf_held(og_vf_load(x + (first + i) * row->x_stride));
        OG_UNROLL
        for (int p = 0; p < PIXELS; p++)
            if (i - p * stride >= 0 && i - p * stride < width)
                sums[p] = og_vf_fma(input, kernel[i - p * stride], sums[p]);
    }
}

OG_INLINE void add_any(const strip *at, const float *x, const float *weights, og_vf *sums) {
    const og_depthwise_row *row = at->row;
    for (int64_t k = 0; k < row->kernel_width; k++) {
        const og_vf weight = og_vf_load(weights + k * row->weight_stride);
        OG_UNROLL
        for (int p = 0; p < PIXELS; p++) {
            const int64_t i = (at->pixel + p) * row->stride + k * row->dilation - row->pad;
            if ((uint64_t)i < (uint64_t)row->input_width)
                sums[p] =
                    og_vf_fma(og_vf_load_up_to(x + i * row->x_stride, at->lanes), weight, sums[p]);
        }
    }
}

OG_INLINE void finish_strip(int64_t pixels, const strip *at, og_vf *sums) {
    const og_depthwise_row *row = at->row;
    const og_finish *finish = &row->finish;
    OG_UNROLL
    for (int i = 0; i < OG_MAX_ADDENDS; i++) {
        if (i >= finish->addend_count)
            break;
        const int64_t stride = finish->addend_strides[i];
        const float *addend = finish->addends[i] + at->pixel * stride + at->channel;
        OG_UNROLL
        for (int p = 0; p < PIXELS; p++, addend += stride)
            if (p < pixels)
                sums[p] += og_vf_load_up_to(addend, at->lanes);
    }
    float *y = row->y + at->pixel * row->y_stride + at->channel;
    OG_UNROLL
    for (int p = 0; p < PIXELS; p++, y += row->y_stride)
        if (p < pixels)
            og_vf_store_up_to(y, og_vf_clamp(sums[p], finish->low, finish->high), at->lanes);
}

/* A width of 0 stands for any kernel, stride and dilation. */
OG_INLINE void compute_strip(int width, int stride, int before, int after, const strip *at) {
    const og_depthwise_row *row = at->row;
    og_vf sums[PIXELS];
    OG_UNROLL
    for (int p = 0; p < PIXELS; p++)
        sums[p] = og_vf_splat(0);
    for (int64_t k = 0; k < row->kernel_rows; k++) {
        const float *x = row->x + row->line_offsets[k] + at->channel;
        const float *weights =
            row->weights + k * row->kernel_width * row->weight_stride + at->channel;
        if (width == 0)
            add_any(at, x, weights, sums);
        else
            add_unrolled(width, stride, before, after, at, x, weights, sums);
    }
    finish_strip(before != ANY ? PIXELS : row->output_width - at->pixel, at, sums);
}

static void compute_any(const og_depthwise_row *row, int64_t pixel, int64_t first_channel) {
    for (int64_t channel = first_channel; channel < row->channels; channel += OG_LANES)
        compute_strip(0, 0, ANY, ANY, &(strip){row, pixel, channel, row->channels - channel});
}

OG_INLINE void compute_channels(int width, int stride, int before, int after,
                                const og_depthwise_row *row, int64_t pixel) {
    for (int64_t channel = 0; row->channels - channel >= OG_LANES; channel += OG_LANES)
        compute_strip(width, stride, before, after, &(strip){row, pixel, channel, OG_LANES});
}

/* The last strip overlaps the one before, so that it is whole too. A strip with the usual padding,
 * of half the kernel, needs no tests. */
OG_INLINE void compute_unrolled(int width, int stride, const og_depthwise_row *shared) {
    const og_depthwise_row row = *shared; /* stores could otherwise change it */
    const int half = width / 2;
    for (int64_t next = 0; next < row.output_width; next += PIXELS) {
        const int64_t pixel = og_max(og_min(next, row.output_width - PIXELS), 0);
        const int64_t first = pixel * stride - row.pad;
        const int64_t before = row.output_width >= PIXELS ? og_max(-first, 0) : ANY;
        const int64_t after = og_max(first + (PIXELS - 1) * stride + width - row.input_width, 0);
        if (before == 0 && after == 0)
            compute_channels(width, stride, 0, 0, &row, pixel);
        else if (before == half && after == 0)
            compute_channels(width, stride, half, 0, &row, pixel);
        else if (stride == 1 && before == 0 && after == half)
            compute_channels(width, stride, 0, half, &row, pixel);
        else if (stride == 1 && before == half && after == half)
            compute_channels(width, stride, half, half, &row, pixel);
        else
            compute_channels(width, stride, ANY, ANY, &row, pixel);
        if (row.channels % OG_LANES != 0)
            compute_any(shared, pixel, row.channels / OG_LANES * OG_LANES);
    }
}

void OG_ISA_NAME(og_depthwise)(const og_depthwise_row *row) {
    const int64_t width = row->dilation == 1 ? row->kernel_width : 0;
    if (width == 3 && row->stride == 1)
        compute_unrolled(3, 1, row);
    else if (width == 3 && row->stride == 2)
        compute_unrolled(3, 2, row);
    else if (width == 5 && row->stride == 1)
        compute_unrolled(5, 1, row);
    else if (width == 5 && row->stride == 2)
        compute_unrolled(5, 2, row);
    else if (width == 7 && row->stride == 1)
        compute_unrolled(7, 1, row);
    else
        for (int64_t pixel = 0; pixel < row->output_width; pixel += PIXELS)
            compute_any(row, pixel, 0);
}
