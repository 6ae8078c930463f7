/* Convolutions in one or two dimensions that keep their channels apart. */
#include "engines/cpu/conv.h"
#include "engines/cpu/panels.h"
#include "engines/cpu/weights.h"

/* Over wider ones, a padded copy and the loops in conv.c are faster. */
enum { WIDEST_KERNEL = 7 };

typedef struct depthwise {
    og_tail tail;
    og_weights weights;
    og_window_axis height;
    og_depthwise_row row; /* but for the addresses */
    int64_t image_stride, line_stride;
    int64_t kernel_strides[3]; /* channel, row, column */
    int64_t rows, task_count;
} depthwise;

static bool accepts(const og_node *node) {
    const og_type *x = og_input_type(node, 0);
    if (x->rank > 4 || x->dims[1] >= INT_MAX / 2 || !og_conv_is_depthwise(node))
        return false;
    const og_window window = og_window_of(node);
    const og_window_axis *width = &window.axes[window.rank - 1];
    return width->kernel <= WIDEST_KERNEL;
}

static void choose_layouts(og_group *group) {
    og_require_innermost(&group->inputs[0], 1);
    og_conv_choose_layouts(group);
}

static void pack(const void *params, int64_t kernel_row, const float *source, float *packed) {
    const depthwise *d = params;
    const og_depthwise_row *row = &d->row;
    const og_panel all = {.columns = (int)row->channels, .width = (int)row->weight_stride};
    og_pack_panel(d->tail.kernels, all, kernel_row * row->kernel_width, row->kernel_width,
                  source + kernel_row * d->kernel_strides[1], d->kernel_strides[2],
                  d->kernel_strides[0], packed);
}

static void run_task(const void *context, int64_t index, int thread) {
    const og_job *job = context;
    const depthwise *d = job->params;
    const og_window_axis *height = &d->height;
    const og_range rows = og_part(d->rows, d->task_count, index);
    og_depthwise_row row = d->row;
    og_tail_tile at;
    for (int64_t number = rows.first; number < rows.end; number++) {
        const int64_t top = number % height->output * height->stride - height->pad_before;
        const og_range taps = og_taps_inside(height, top);
        og_tail_locate(&d->tail, job->args, number * row.output_width, 0, &at);
        og_tail_stage(&d->tail, job->args, thread, 0, &at);
        row.kernel_rows = taps.end - taps.first;
        row.x = (const float *)job->args->operands[0] + number / height->output * d->image_stride +
                (row.kernel_rows > 0 ? top + taps.first * height->dilation : 0) * d->line_stride;
        row.weights =
            (const float *)job->shared + taps.first * row.kernel_width * row.weight_stride;
        row.y = at.operands[0].data;
        row.y_stride = at.operands[0].row_stride;
        row.finish = at.finish;
        d->tail.kernels->depthwise(&row);
        og_tail_apply(&d->tail, &at, row.output_width, row.channels);
    }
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
    *call = (og_call){run, d, "depthwise-conv"};
    const og_loops loops = og_conv_loops(group);
    OG_TRY(og_tail_compile(compiler, group, &loops, og_conv_tail_options(group), &d->tail, err));

    const og_window window = og_window_of(group->nodes[0]);
    const og_window_axis *width = &window.axes[window.rank - 1];
    const int64_t *x = group->inputs[0].strides, *kernel = group->inputs[1].strides;
    const int64_t channels = d->tail.columns;
    d->height = window.rank == 2 ? window.axes[0] : OG_POINT_WINDOW;
    d->image_stride = x[0];
    d->line_stride = x[2];
    d->kernel_strides[0] = kernel[0];
    d->kernel_strides[1] = kernel[2];
    d->kernel_strides[2] = kernel[1 + window.rank];
    d->row = (og_depthwise_row){.channels = channels,
                                .input_width = width->input,
                                .output_width = width->output,
                                .kernel_width = width->kernel,
                                .stride = width->stride,
                                .dilation = width->dilation,
                                .pad = width->pad_before,
                                .x_row_stride = x[2] * d->height.dilation,
                                .x_stride = x[1 + window.rank],
                                .weight_stride = og_round_up(channels, d->tail.kernels->lanes)};
    og_tail_reserve_stage(&d->tail, call, width->output, channels);
    d->rows = loops.dims[0] * d->height.output;
    d->task_count =
        og_ceil_div(d->rows, og_items_per_task(channels * width->output * d->height.kernel));
    call->task_count = d->task_count;
    const og_packing packing = {og_key_of_text("depthwise taps 1"),
                                d->height.kernel * width->kernel * d->row.weight_stride,
                                d->height.kernel, pack, d};
    return og_weights_compile(compiler, group, 1, &packing, call, &d->weights, err);
}

const og_lowering og_lower_depthwise = {.takes_tail = true,
                                        .flushes = true,
                                        .accepts = accepts,
                                        .choose_layouts = choose_layouts,
                                        .compile = compile};
