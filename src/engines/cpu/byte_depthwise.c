/* A depthwise NarrowConv of bytes, in one or two dimensions. */
#include "engines/cpu/arithmetic.h"
#include "engines/cpu/conv.h"
#include "engines/cpu/weights.h"
#include "ops/quantized/narrow.h"

#include <stdalign.h>
#include <string.h>

enum { WORD_TAPS = 4, MOST_TAPS = 1024, LONGEST_STRIDE = 16 };

typedef struct depthwise {
    og_arithmetic arithmetic;
    og_tail tail;
    og_weights weights;
    og_window_axis height, width;
    og_byte_filter filter;                   /* but for what differs from call to call */
    int64_t image_stride, kernel_strides[3]; /* channel, row, column */
    int64_t row_words, rows, task_count;
} depthwise;

static bool accepts(const og_node *node) {
    if (og_input_type(node, 0)->rank > 4 || !og_conv_is_depthwise(node) ||
        og_input_type(node, 1)->dtype != OG_I8 || og_input(node, OG_NARROW_B_ZERO) != NULL ||
        og_output_type(node, 0)->dtype != OG_F32)
        return false;
    const og_window window = og_window_of(node);
    const og_window_axis *width = &window.axes[window.rank - 1];
    const og_type *weights = og_input_type(node, 1);
    return width->dilation == 1 && width->stride <= LONGEST_STRIDE &&
           og_type_count(weights) / weights->dims[0] <= MOST_TAPS;
}

static void choose_layouts(og_group *group) {
    og_require_innermost(&group->inputs[0], 1);
    og_conv_choose_layouts(group);
}

static void pack(const void *params, int64_t row, const float *source, float *packed) {
    const depthwise *d = params;
    const int64_t *strides = d->kernel_strides;
    uint8_t *words = (uint8_t *)(packed + row * d->row_words);
    memset(words, 0, (size_t)d->row_words * sizeof *packed);
    for (int64_t tap = 0; tap < d->width.kernel; tap++) {
        const int64_t word = tap / WORD_TAPS;
        const int64_t byte = og_min(d->width.kernel, (word + 1) * WORD_TAPS) - 1 - tap;
        for (int64_t channel = 0; channel < d->tail.columns; channel++)
            words[(word * d->filter.weight_stride + channel) * WORD_TAPS + byte] = ((
                const uint8_t *)source)[channel * strides[0] + row * strides[1] + tap * strides[2]];
    }
}

static void compute_row(const depthwise *d, const og_job *job, int thread, int64_t number) {
    const og_window_axis *height = &d->height, *width = &d->width;
    const int64_t top = number % height->output * height->stride - height->pad_before;
    const og_range taps = og_taps_inside(height, top);
    const int64_t first_line = taps.end > taps.first ? top + taps.first * height->dilation : 0;
    og_byte_filter f = d->filter;
    const uint8_t *x = (const uint8_t *)job->args->operands[0] +
                       number / height->output * d->image_stride + first_line * f.line_stride;
    f.line_stride *= taps.end - taps.first > 1 ? height->dilation : 0;
    f.kernel_rows = taps.end - taps.first;
    f.input = og_byte_input_of(&d->arithmetic, job->args);
    alignas(OG_CACHE_LINE) float sums[OG_STRIP_WORDS];
    og_tail_tile at;
    const int64_t strips = og_ceil_div(width->output, OG_STRIP_ROWS);
    for (int64_t strip = 0; strip < strips; strip++) {
        const og_range pixels = og_part(width->output, strips, strip);
        f.pixels = (int)(pixels.end - pixels.first);
        f.first_input = pixels.first * width->stride - width->pad_before;
        og_tail_locate(&d->tail, job->args, number * width->output + pixels.first, 0, &at);
        for (int64_t channel = 0; channel < d->tail.columns; channel += OG_STRIP_WIDTH) {
            og_tail_move(&d->tail, &at, 0, og_min(channel, OG_STRIP_WIDTH));
            og_tail_stage(&d->tail, job->args, thread, 0, &at);
            f.channels = (int)og_min(d->tail.columns - channel, OG_STRIP_WIDTH);
            f.x = x + channel;
            f.weights = (const float *)job->shared + taps.first * d->row_words + channel;
            d->tail.kernels->narrow->byte_filter(&f, sums);
            og_tail_take_sums(&d->tail, &at, true, sums, f.pixels, f.channels);
        }
    }
}

static void run_task(const void *context, int64_t index, int thread) {
    const og_job *job = context;
    const depthwise *d = job->params;
    const og_range rows = og_part(d->rows, d->task_count, index);
    for (int64_t number = rows.first; number < rows.end; number++)
        compute_row(d, job, thread, number);
}

static og_status run(const void *params, const og_call_args *args, og_error *err) {
    (void)err;
    const depthwise *d = params;
    og_run_tasks(d, args, og_weights_get(&d->weights, args), d->task_count, run_task);
    return OG_OK;
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *call,
                         og_error *err) {
    depthwise *d = OG_NEW(compiler->arena, depthwise, 1);
    if (d == NULL)
        return og_fail_no_memory(err);
    *call = (og_call){run, d, "int8-depthwise-conv"};
    const og_window window = og_window_of(group->nodes[0]);
    const int64_t *x = group->inputs[0].strides, *kernel = group->inputs[1].strides;
    *d = (depthwise){og_choose_arithmetic(compiler, group, false),
                     .height = window.rank == 2 ? window.axes[0] : OG_POINT_WINDOW,
                     .width = window.axes[window.rank - 1], .image_stride = x[0],
                     .kernel_strides = {kernel[0], kernel[2], kernel[1 + window.rank]}};
    const og_loops loops = og_conv_loops(group);
    OG_TRY(og_tail_compile(compiler, group, &loops, (og_tail_options){.takes_sums = true}, &d->tail,
                           err));
    og_tail_reserve_stage(&d->tail, call, OG_STRIP_ROWS, OG_STRIP_WIDTH);
    d->filter =
        (og_byte_filter){.kernel_width = d->width.kernel,
                         .stride = d->width.stride,
                         .input_width = d->width.input,
                         .line_stride = x[2],
                         .pixel_stride = x[1 + window.rank],
                         .weight_stride = og_round_up(d->tail.columns, d->tail.kernels->lanes)};
    d->row_words = og_ceil_div(d->width.kernel, WORD_TAPS) * d->filter.weight_stride;
    d->rows = loops.dims[0] * d->height.output;
    call->task_count = d->task_count =
        og_ceil_div(d->rows, og_items_per_task(d->tail.columns * d->width.output));
    const og_packing packing = {og_key_of_text("depthwise words 1"),
                                d->height.kernel * d->row_words, d->height.kernel, pack, d};
    return og_weights_compile(compiler, group, 1, &packing, call, &d->weights, err);
}

const og_lowering og_lower_byte_depthwise = {.takes_any_type = true,
                                             .takes_tail = true,
                                             .flushes = true,
                                             .accepts = accepts,
                                             .choose_layouts = choose_layouts,
                                             .compile = compile};
