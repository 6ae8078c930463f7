/* Windows that slide over bytes, with the channels innermost: depthwise convolution, and maximum.
 */
#include "engines/cpu/kernels/vector_math.h"

enum { LINES = 3, TAPS = 4 };

/* Three rows and four columns of the kernel, for one vector of channels. */
typedef struct part {
    og_vi weights[LINES];
    const uint8_t *lines[LINES];
    int64_t first_input, taps;
    bool is_first;
} part;

/* A lane's word holds its channel's latest four inputs, so one dot product meets a row of taps. */
OG_INLINE void take_input(const og_byte_filter *f, const part *p, int64_t position, int64_t count,
                          og_vi *words) {
    const bool is_inside = (uint64_t)position < (uint64_t)f->input_width;
    OG_UNROLL
    for (int i = 0; i < LINES; i++) {
        const og_vi input =
            __builtin_expect(is_inside, 1)
                ? og_vi_load_bytes(p->lines[i] + position * f->pixel_stride, count) ^ f->input.flip
                : og_vi_splat(f->input.zero & 0xFF);
        words[i] = (og_vi)((og_vu)words[i] << 8) | input;
    }
}

OG_INLINE void slide(bool has_dots, int64_t stride, int64_t count, const og_byte_filter *f,
                     const part *p, float *sums) {
    const og_vi zeros = (og_vi)((og_vu)og_vi_splat(f->input.zero & 0xFF) * 0x01010101);
    og_vi words[LINES] = {0}, excess = {0};
    OG_UNROLL
    for (int i = 0; i < LINES; i++)
        excess = og_vi_dot(has_dots, excess, zeros, p->weights[i]);
    int64_t position = p->first_input + og_min(p->taps - stride, 0);
    while (position < p->first_input + p->taps - stride)
        take_input(f, p, position++, count, words);
    for (int pixel = 0; pixel < f->pixels; pixel++, sums += OG_STRIP_WIDTH) {
        for (int64_t i = 0; i < stride; i++)
            take_input(f, p, position++, count, words);
        og_vi sum = p->is_first ? -excess : (og_vi)og_vf_load(sums) - excess;
        OG_UNROLL
        for (int i = 0; i < LINES; i++)
            sum = og_vi_dot(has_dots, sum, words[i], p->weights[i]);
        og_vf_store(sums, (og_vf)sum);
    }
}

OG_INLINE void add_part(bool has_dots, int64_t count, const og_byte_filter *f, const part *p,
                        float *sums) {
    if (count >= OG_LANES && f->stride == 1)
        slide(has_dots, 1, OG_LANES, f, p, sums);
    else if (count >= OG_LANES && f->stride == 2)
        slide(has_dots, 2, OG_LANES, f, p, sums);
    else
        slide(has_dots, f->stride, count, f, p, sums);
}

/* A line that the kernel lacks repeats the first, with zeros for weights. */
OG_INLINE void filter_channels(bool has_dots, const og_byte_filter *f, int channel, float *sums) {
    const int64_t words = (f->kernel_width + TAPS - 1) / TAPS;
    for (int64_t row = 0; row < f->kernel_rows || row == 0; row += LINES) {
        for (int64_t word = 0; word < words; word++) {
            part p = {.first_input = f->first_input + word * TAPS,
                      .taps = og_min(f->kernel_width - word * TAPS, TAPS),
                      .is_first = row == 0 && word == 0};
            OG_UNROLL
            for (int i = 0; i < LINES; i++) {
                const bool is_met = row + i < f->kernel_rows;
                const int64_t line = is_met ? row + i : 0;
                p.lines[i] = f->x + line * f->line_stride + channel;
                if (is_met)
                    p.weights[i] = (og_vi)og_vf_load(
                        f->weights + (line * words + word) * f->weight_stride + channel);
            }
            add_part(has_dots, f->channels - channel, f, &p, sums + channel);
        }
    }
}

void OG_ISA_NAME(og_byte_filter)(const og_byte_filter *filter, float *sums) {
    const og_byte_filter f = *filter; /* stores could otherwise change it */
    for (int channel = 0; channel < f.channels; channel += OG_LANES) {
        if (OG_MAY_HAVE_DOTS && f.input.has_dots)
            filter_channels(true, &f, channel, sums);
        else
            filter_channels(false, &f, channel, sums);
    }
}

void OG_ISA_NAME(og_byte_box)(const og_box *box, bool is_signed, int64_t columns, const uint8_t *x,
                              uint8_t *largest) {
    typedef uint8_t bytes __attribute__((vector_size(sizeof(og_vi))));
    const uint8_t flip = is_signed ? 0x80 : 0;
    for (int64_t column = 0; column < columns; column += (int64_t)sizeof(bytes)) {
        const size_t count = (size_t)og_min(columns - column, sizeof(bytes));
        bytes most = {0}, next = {0};
        for (int64_t i = 0; i < box->counts[0]; i++) {
            for (int64_t j = 0; j < box->counts[1]; j++) {
                const uint8_t *from = x + i * box->strides[0] + j * box->strides[1] + column;
                for (int64_t k = 0; k < box->counts[2]; k++) {
                    if (count == sizeof next)
                        next = (bytes)og_vf_load((const float *)(from + k * box->strides[2]));
                    else
                        memcpy(&next, from + k * box->strides[2], count);
                    const bytes is_more = (bytes)((next ^ flip) > most);
                    most = (is_more & (next ^ flip)) | (~is_more & most);
                }
            }
        }
        most ^= flip;
        if (count == sizeof most)
            og_vf_store((float *)(largest + column), (og_vf)most);
        else
            memcpy(largest + column, &most, count);
    }
}
