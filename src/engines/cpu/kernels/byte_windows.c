/* Windows that slide over bytes, with the channels innermost: depthwise convolution, and maximum.
 */
#include "engines/cpu/kernels/strip.h"

enum { SIDE = OG_FILTER_PART, WIDEST = OG_TILE_VECTORS * OG_LANES };

/* One part of the kernel on some pixels of one row, for a tile's channels. A lane's word holds a
 * column of its channel's inputs, so one dot product meets a column of taps. */
typedef struct pass {
    const og_byte_filter *filter;
    const uint8_t *padding; /* one pixel of it */
    const uint8_t *lines[SIDE];
    int64_t steps[SIDE]; /* 0 along a line of padding */
    int64_t first_input, pixels, channels;
    bool is_first;
    float *sums;
    og_vi weights[SIDE][OG_TILE_VECTORS], start[OG_TILE_VECTORS];
} pass;

OG_INLINE void take_column(int vectors, const pass *p, int64_t width, og_byte_input input,
                           int64_t position, og_vi *words) {
    const uint8_t *lines[SIDE];
    const bool is_inside = __builtin_expect((uint64_t)position < (uint64_t)width, 1);
    OG_UNROLL
    for (int i = 0; i < SIDE; i++)
        lines[i] = is_inside ? p->lines[i] + position * p->steps[i] : p->padding;
    og_vi_zip_lines(vectors, lines, p->channels, input.flip, words);
}

/* `fresh` counts the columns that a pixel does not share with the one before. */
OG_INLINE void slide(int vectors, bool has_dots, int fresh, const pass *shared) {
    const pass p = *shared; /* stores could otherwise change these */
    const og_window_axis width = p.filter->width;
    const og_byte_input input = p.filter->input;
    og_vi columns[SIDE][OG_TILE_VECTORS];
    int64_t position = p.first_input;
    OG_UNROLL
    for (int i = fresh; i < SIDE; i++)
        take_column(vectors, &p, width.input, input, position + i - fresh, columns[i]);
    for (float *sums = p.sums; sums < p.sums + p.pixels * OG_STRIP_WIDTH; sums += OG_STRIP_WIDTH) {
        OG_UNROLL
        for (int i = 0; i < SIDE; i++) {
            if (i + fresh >= SIDE) {
                take_column(vectors, &p, width.input, input,
                            position + i * (fresh < SIDE ? 1 : width.dilation), columns[i]);
                continue;
            }
            OG_UNROLL
            for (int v = 0; v < vectors; v++)
                columns[i][v] = columns[i + fresh][v];
        }
        position += fresh < SIDE ? fresh : width.stride;
        OG_UNROLL
        for (int v = 0; v < vectors; v++) {
            og_vi sum = p.start[v];
            if (__builtin_expect(!p.is_first, 0))
                sum += (og_vi)og_vf_load(sums + v * OG_LANES);
            OG_UNROLL
            for (int i = 0; i < SIDE; i++)
                sum = og_vi_dot(has_dots, sum, columns[i][v], p.weights[i][v]);
            og_vf_store(sums + v * OG_LANES, (og_vf)sum);
        }
    }
}

#define OG_PASS_KERNEL(name, ...)                                                                  \
    static void name(const pass *p) {                                                              \
        OG_BY_VECTORS(p->channels, slide, __VA_ARGS__, p);                                         \
    }

OG_PASS_KERNEL(slide_by_one, OG_MAY_HAVE_DOTS, 1)
OG_PASS_KERNEL(slide_by_two, OG_MAY_HAVE_DOTS, 2)
OG_PASS_KERNEL(leap, OG_MAY_HAVE_DOTS, SIDE)

static void leap_without_dots(const pass *p) {
    OG_BY_VECTORS(p->channels, slide, false, SIDE, p);
}

/* The sums start from what makes up for the input's zero point. */
static void take_weights(const float *weights, bool has_dots, pass *p) {
    const og_byte_filter *f = p->filter;
    const og_vi zeros = (og_vi)((og_vu)og_vi_splat(f->input.zero & 0xFF) * 0x01010101);
    for (int v = 0; v * OG_LANES < p->channels; v++) {
        og_vi excess = {0};
        OG_UNROLL
        for (int i = 0; i < SIDE; i++) {
            p->weights[i][v] = (og_vi)og_vf_load(weights + i * f->weight_stride + v * OG_LANES);
            excess = og_vi_dot(has_dots, excess, zeros, p->weights[i][v]);
        }
        p->start[v] = -excess;
    }
}

/* The part starts at that row and column of the kernel. */
static void add_part(pass *p, const uint8_t *x, int64_t top, int64_t left, float *sums) {
    const og_byte_filter *f = p->filter;
    const og_window_axis *height = &f->height, *width = &f->width;
    const int64_t fresh = width->dilation == 1 ? width->stride : SIDE;
    void (*const kernel)(const pass *) = OG_MAY_HAVE_DOTS && !f->input.has_dots ? leap_without_dots
                                         : fresh == 1                           ? slide_by_one
                                         : fresh == 2                           ? slide_by_two
                                                                                : leap;
    p->is_first = top == 0 && left == 0;
    for (int64_t done = 0, row = f->row, column = f->column; done < f->pixels; row++, column = 0) {
        for (int i = 0; i < SIDE; i++) {
            const int64_t line =
                row * height->stride - height->pad_before + (top + i) * height->dilation;
            const bool is_inside = (uint64_t)line < (uint64_t)height->input;
            p->lines[i] = is_inside ? x + line * f->line_stride : p->padding;
            p->steps[i] = is_inside ? f->pixel_stride : 0;
        }
        p->first_input = column * width->stride - width->pad_before + left * width->dilation;
        p->pixels = og_min(f->pixels - done, width->output - column);
        p->sums = sums + done * OG_STRIP_WIDTH;
        kernel(p);
        done += p->pixels;
    }
}

void OG_ISA_NAME(og_byte_filter)(const og_byte_filter *filter, float *sums) {
    uint8_t padding[WIDEST];
    memset(padding, (filter->input.zero ^ filter->input.flip) & 0xFF, sizeof padding);
    pass p;
    p.filter = filter;
    p.padding = padding;
    for (int channel = 0; channel < filter->channels; channel += WIDEST) {
        p.channels = og_min(filter->channels - channel, WIDEST);
        const float *weights = filter->weights + channel;
        for (int64_t top = 0; top < filter->height.kernel; top += SIDE) {
            for (int64_t left = 0; left < filter->width.kernel; left += SIDE) {
                take_weights(weights, OG_MAY_HAVE_DOTS && filter->input.has_dots, &p);
                add_part(&p, filter->x + channel, top, left, sums + channel);
                weights += SIDE * filter->weight_stride;
            }
        }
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
