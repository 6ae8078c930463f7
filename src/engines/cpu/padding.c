#include "engines/cpu/padding.h"

#include <string.h>

void og_padding_compile(const og_arithmetic *arithmetic, bool converts, const og_operand *source,
                        const int64_t *before, const int64_t *after, og_call *call,
                        og_padding *padding) {
    const og_type *type = og_operand_type(source);
    *padding =
        (og_padding){.arithmetic = *arithmetic,
                     .source = source,
                     .is_needed = converts || (type->dims[1] > 1 && source->strides[1] != 1)};
    for (int axis = 0; axis < type->rank; axis++) {
        padding->before[axis] = axis < 2 ? 0 : before[axis - 2];
        padding->dims[axis] =
            type->dims[axis] + (axis < 2 ? 0 : before[axis - 2] + after[axis - 2]);
        padding->strides[axis] = source->strides[axis];
        padding->is_needed |= padding->dims[axis] != type->dims[axis];
    }
    if (!padding->is_needed)
        return;
    int order[OG_MAX_RANK];
    og_channels_last_order(type->rank, order);
    padding->dims[1] = og_padded_run(arithmetic, type->dims[1]);
    og_ordered_strides(type->rank, padding->dims, order, padding->strides);
    const int64_t pixels = og_product(padding->dims, type->rank) / padding->dims[1];
    const int64_t words = og_words_of_run(arithmetic, type->dims[1]);
    padding->rows = pixels / padding->dims[type->rank - 1];
    padding->task_count = og_ceil_div(pixels, og_items_per_task(words));
    padding->scratch_offset = og_reserve_scratch(&call->scratch_bytes, pixels * words);
}

/* The source of a row along the last axis; NULL if it is all border. */
static const char *source_row(const og_padding *padding, const char *source, int64_t row) {
    const og_type *type = og_operand_type(padding->source);
    int64_t offset = 0;
    for (int axis = type->rank - 2; axis >= 2; axis--) {
        const int64_t position = row % padding->dims[axis] - padding->before[axis];
        if (position < 0 || position >= type->dims[axis])
            return NULL;
        offset += position * padding->source->strides[axis];
        row /= padding->dims[axis];
    }
    return source + (offset + row * padding->source->strides[0]) * og_tile_step(type->dtype);
}

typedef struct pixels {
    const char *from;
    int64_t count, channels, pixel_stride, channel_stride;
    float *to;
    uint8_t border;
} pixels;

/* Channels that lie in planes become words first, and are then transposed as floats are. */
static void interleave_planes(const og_arithmetic *arithmetic, pixels p) {
    enum { CHANNELS = 32, PIXELS = 128 };
    const int64_t size = og_tile_step(arithmetic->given), per_word = og_per_word(arithmetic->form);
    const int64_t words = og_words_of_run(arithmetic, p.channels);
    float block[CHANNELS / 2 * PIXELS];
    for (int64_t pixel = 0; pixel < p.count; pixel += PIXELS) {
        for (int64_t channel = 0; channel < p.channels; channel += CHANNELS) {
            const og_interleaving planes = {arithmetic->given,
                                            og_min(p.channels - channel, CHANNELS),
                                            og_min(p.count - pixel, PIXELS),
                                            p.from + (channel * p.channel_stride + pixel) * size,
                                            p.channel_stride,
                                            .fill = p.border,
                                            .width = PIXELS};
            arithmetic->kernels->narrow->interleave(&planes, block);
            const int64_t count = og_ceil_div(planes.rows, per_word);
            if (words == 1)
                memcpy(p.to + pixel, block, (size_t)planes.columns * sizeof *block);
            else
                arithmetic->kernels->copy(planes.columns, count, block, 1, PIXELS,
                                          p.to + pixel * words + channel / per_word, words);
        }
    }
}

static void gather_pixel(const og_arithmetic *arithmetic, const pixels *p, const char *from,
                         float *to) {
    enum { CHANNELS = 256 };
    const int64_t size = og_tile_step(arithmetic->given);
    float run[CHANNELS];
    for (int64_t channel = 0; channel < p->channels; channel += CHANNELS) {
        const int64_t count = og_min(p->channels - channel, CHANNELS);
        og_copy_strided(1, &count, (size_t)size, run, &(int64_t){1},
                        from + channel * p->channel_stride * size, &p->channel_stride);
        og_convert_run(arithmetic, count, run, p->border,
                       to + og_words_of_run(arithmetic, channel));
    }
}

static void copy_pixels(const og_arithmetic *arithmetic, pixels p) {
    const int64_t size = og_tile_step(arithmetic->given);
    const int64_t words = og_words_of_run(arithmetic, p.channels);
    const bool is_by_pixels = p.channel_stride == 1 || p.channels == 1;
    const bool is_padded = og_padded_run(arithmetic, p.channels) != p.channels;
    if (arithmetic->given == OG_F32 && arithmetic->taken == OG_F32) {
        if (is_padded)
            memset(p.to, 0, (size_t)(p.count * words) * sizeof *p.to);
        arithmetic->kernels->copy(p.count, p.channels, (const float *)p.from, p.pixel_stride,
                                  p.channel_stride, p.to, words);
    } else if (p.pixel_stride == 1 && arithmetic->taken != OG_F32) {
        interleave_planes(arithmetic, p);
    } else if (is_by_pixels && p.pixel_stride == p.channels && !is_padded) {
        og_convert_run(arithmetic, p.count * p.channels, p.from, p.border, p.to);
    } else {
        for (int64_t i = 0; i < p.count; i++) {
            const char *from = p.from + i * p.pixel_stride * size;
            if (is_by_pixels)
                og_convert_run(arithmetic, p.channels, from, p.border, p.to + i * words);
            else
                gather_pixel(arithmetic, &p, from, p.to + i * words);
        }
    }
}

/* Fills some pixels of one row. */
static void fill_row(const og_padding *padding, const og_call_args *args, int64_t row,
                     og_range part) {
    const og_arithmetic *arithmetic = &padding->arithmetic;
    const og_type *type = og_operand_type(padding->source);
    const int last = type->rank - 1;
    const int64_t words = og_words_of_run(arithmetic, type->dims[1]),
                  before = padding->before[last];
    const int64_t *strides = padding->source->strides;
    const char *from = source_row(padding, args->operands[0], row);
    float *to =
        (float *)(args->scratch + padding->scratch_offset) + row * padding->dims[last] * words;
    const int64_t first = from ? og_clamp(before, part.first, part.end) : part.end;
    const int64_t end = og_clamp(before + type->dims[last], first, part.end);
    const uint8_t border = og_padding_byte(arithmetic, args);
    memset(to + part.first * words, border, (size_t)((first - part.first) * words) * sizeof *to);
    if (first < end)
        copy_pixels(arithmetic,
                    (pixels){from + (first - before) * strides[last] * og_tile_step(type->dtype),
                             end - first, type->dims[1], strides[last], strides[1],
                             to + first * words, border});
    memset(to + end * words, border, (size_t)((part.end - end) * words) * sizeof *to);
}

static void fill_task(const void *context, int64_t index, int thread) {
    (void)thread;
    const og_job *job = context;
    const og_padding *padding = job->params;
    const int64_t width = padding->dims[og_operand_type(padding->source)->rank - 1];
    const og_range own = og_part(padding->rows * width, padding->task_count, index);
    for (int64_t row = own.first / width; row * width < own.end; row++)
        fill_row(
            padding, job->args, row,
            (og_range){og_max(own.first - row * width, 0), og_min(own.end - row * width, width)});
}

const void *og_padding_get(const og_padding *padding, const og_call_args *args) {
    if (!padding->is_needed)
        return args->operands[0];
    og_run_tasks(padding, args, NULL, padding->task_count, fill_task);
    return args->scratch + padding->scratch_offset;
}
