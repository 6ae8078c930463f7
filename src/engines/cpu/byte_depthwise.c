/* A depthwise NarrowConv of bytes, in one or two dimensions. */
#include "engines/cpu/arithmetic.h"
#include "engines/cpu/conv.h"
#include "engines/cpu/weights.h"
#include "ops/quantized/narrow.h"

#include <stdalign.h>
#include <string.h>

enum { SIDE = OG_FILTER_PART, MOST_TAPS = 1024 };

typedef struct depthwise {
    og_arithmetic arithmetic;
    og_tail tail;
    og_weights weights;
    og_byte_filter filter;                   /* but for what differs from call to call */
    int64_t image_stride, kernel_strides[3]; /* channel, row, column */
    int64_t band_words;                      /* of the weights, for a row of parts */
    /* A segment's pixels share an image and a run of the tail. A block is a strip's channels. */
    int64_t segment_pixels, segment_strips, strip_blocks, block_count, task_count;
} depthwise;

static bool accepts(const og_node *node) {
    if (og_input_type(node, 0)->rank > 4 || !og_conv_is_depthwise(node) ||
        og_input_type(node, 1)->dtype != OG_I8 || og_input(node, OG_NARROW_B_ZERO) != NULL ||
        og_output_type(node, 0)->dtype != OG_F32)
        return false;
    const og_type *weights = og_input_type(node, 1);
    return og_type_count(weights) / weights->dims[0] <= MOST_TAPS;
}

static void choose_layouts(og_group *group) {
    og_require_innermost(&group->inputs[0], 1);
    og_conv_choose_layouts(group);
}

static void pack(const void *params, int64_t band, const float *source, float *packed) {
    const depthwise *d = params;
    const og_byte_filter *f = &d->filter;
    const int64_t *strides = d->kernel_strides;
    uint8_t(*words)[sizeof *packed] = (void *)(packed + band * d->band_words);
    memset(words, 0, (size_t)d->band_words * sizeof *words);
    for (int64_t row = band * SIDE; row < og_min((band + 1) * SIDE, f->height.kernel); row++) {
        for (int64_t tap = 0; tap < f->width.kernel; tap++) {
            const uint8_t *from = (const uint8_t *)source + row * strides[1] + tap * strides[2];
            for (int64_t channel = 0; channel < d->tail.columns; channel++)
                words[tap * f->weight_stride + channel][row % SIDE] = from[channel * strides[0]];
        }
    }
}

static void compute_strip(const depthwise *d, const og_job *job, int thread, int64_t strip,
                          og_range channels) {
    og_byte_filter f = d->filter;
    const og_range pixels =
        og_part(d->segment_pixels, d->segment_strips, strip % d->segment_strips);
    const int64_t first = strip / d->segment_strips * d->segment_pixels + pixels.first;
    const int64_t row = first / f.width.output;
    const uint8_t *image =
        (const uint8_t *)job->args->operands[0] + row / f.height.output * d->image_stride;
    f.input = og_byte_input_of(&d->arithmetic, og_padding_byte(&d->arithmetic, job->args));
    f.row = row % f.height.output;
    f.column = first % f.width.output;
    f.pixels = (int)(pixels.end - pixels.first);
    alignas(OG_CACHE_LINE) float sums[OG_STRIP_WORDS];
    og_tail_tile at;
    og_tail_locate(&d->tail, job->args, first, channels.first, &at);
    for (int64_t channel = channels.first; channel < channels.end; channel += OG_STRIP_WIDTH) {
        og_tail_move(&d->tail, &at, 0, channel > channels.first ? OG_STRIP_WIDTH : 0);
        og_tail_stage(&d->tail, job->args, thread, 0, &at);
        f.channels = (int)og_min(d->tail.columns - channel, OG_STRIP_WIDTH);
        f.x = image + channel;
        f.weights = (const float *)job->shared + channel;
        d->tail.kernels->narrow->byte_filter(&f, sums);
        og_tail_take_sums(&d->tail, &at, true, sums, f.pixels, f.channels);
    }
}

static void run_task(const void *context, int64_t index, int thread) {
    const og_job *job = context;
    const depthwise *d = job->params;
    const og_range blocks = og_part(d->block_count, d->task_count, index);
    for (int64_t strip = blocks.first / d->strip_blocks; strip * d->strip_blocks < blocks.end;
         strip++) {
        const int64_t start = strip * d->strip_blocks;
        compute_strip(d, job, thread, strip,
                      (og_range){og_max(blocks.first - start, 0) * OG_STRIP_WIDTH,
                                 og_min(blocks.end - start, d->strip_blocks) * OG_STRIP_WIDTH});
    }
}

static og_status run(const void *params, const og_call_args *args, og_error *err) {
    (void)err;
    const depthwise *d = params;
    og_run_tasks(d, args, og_weights_get(&d->weights, args), d->task_count, run_task);
    return OG_OK;
}

static void plan_tasks(depthwise *d, int64_t images) {
    const int64_t image_pixels = d->filter.height.output * d->filter.width.output;
    d->segment_pixels = og_min(image_pixels, og_tail_run_length(&d->tail));
    d->segment_strips = og_ceil_div(d->segment_pixels, OG_STRIP_ROWS);
    d->strip_blocks = og_ceil_div(d->tail.columns, OG_STRIP_WIDTH);
    d->block_count =
        images * image_pixels / d->segment_pixels * d->segment_strips * d->strip_blocks;
    d->task_count = og_min(og_ceil_div(images * image_pixels, og_items_per_task(d->tail.columns)),
                           d->block_count);
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *call,
                         og_error *err) {
    depthwise *d = OG_NEW(compiler->arena, depthwise, 1);
    if (d == NULL)
        return og_fail_no_memory(err);
    *call = (og_call){run, d, "int8-depthwise-conv"};
    const og_window window = og_window_of(group->nodes[0]);
    const int64_t *x = group->inputs[0].strides, *kernel = group->inputs[1].strides;
    *d = (depthwise){og_choose_arithmetic(compiler, group, false), .image_stride = x[0],
                     .kernel_strides = {kernel[0], kernel[2], kernel[1 + window.rank]}};
    const og_loops loops = og_conv_loops(group);
    OG_TRY(og_tail_compile(compiler, group, &loops, (og_tail_options){.takes_sums = true}, &d->tail,
                           err));
    og_tail_reserve_stage(&d->tail, call, OG_STRIP_ROWS, OG_STRIP_WIDTH);
    d->filter =
        (og_byte_filter){.height = window.rank == 2 ? window.axes[0] : OG_POINT_WINDOW,
                         .width = window.axes[window.rank - 1],
                         .line_stride = x[2],
                         .pixel_stride = x[1 + window.rank],
                         .weight_stride = og_round_up(d->tail.columns, d->tail.kernels->lanes)};
    plan_tasks(d, loops.dims[0]);
    call->task_count = d->task_count;
    d->band_words = og_round_up(d->filter.width.kernel, SIDE) * d->filter.weight_stride;
    const int64_t bands = og_ceil_div(d->filter.height.kernel, SIDE);
    const og_packing packing = {og_key_of_text("depthwise words 2"), bands * d->band_words, bands,
                                pack, d};
    return og_weights_compile(compiler, group, 1, &packing, call, &d->weights, err);
}

const og_lowering og_lower_byte_depthwise = {.takes_any_type = true,
                                             .takes_tail = true,
                                             .flushes = true,
                                             .accepts = accepts,
                                             .choose_layouts = choose_layouts,
                                             .compile = compile};
