/* Convolutions in one or two dimensions that keep their channels apart. */
#include "engines/cpu/depthwise.h"

#include "engines/cpu/conv.h"
#include "engines/cpu/panels.h"

/* Over wider ones, a padded copy and the loops in conv.c are faster. */
enum { WIDEST_KERNEL = 7 };

/* A row cannot be interrupted, and under a taller one it could take hours. */
enum { TALLEST_KERNEL = 256 };

typedef struct depthwise {
    og_depthwise filter;
    og_tail tail;
    int64_t rows, task_count;
} depthwise;

static bool accepts(const og_node *node) {
    const og_type *x = og_input_type(node, 0);
    if (x->rank > 4 || x->dims[1] >= INT_MAX / 2 || !og_conv_is_depthwise(node))
        return false;
    const og_window window = og_window_of(node);
    return window.axes[window.rank - 1].kernel <= WIDEST_KERNEL &&
           window.axes[0].kernel <= TALLEST_KERNEL;
}

static void choose_layouts(og_group *group) {
    og_require_innermost(&group->inputs[0], 1);
    og_conv_choose_layouts(group);
}

static void pack(const void *params, int64_t kernel_row, const float *source, float *packed) {
    const og_depthwise *d = params;
    const og_depthwise_row *row = &d->row;
    const og_panel all = {.columns = (int)row->channels, .width = (int)row->weight_stride};
    og_pack_panel(d->kernels, all, kernel_row * row->kernel_width, row->kernel_width,
                  source + kernel_row * d->kernel_strides[1], d->kernel_strides[2],
                  d->kernel_strides[0], packed);
}

og_status og_depthwise_compile(const og_compiler *compiler, og_group *group, og_call *call,
                               og_depthwise *d, og_error *err) {
    const og_window window = og_window_of(group->nodes[0]);
    const og_window_axis *width = &window.axes[window.rank - 1];
    const int64_t *x = group->inputs[0].strides, *kernel = group->inputs[1].strides;
    const int64_t channels = og_operand_type(&group->inputs[1])->dims[0];
    *d = (og_depthwise){og_kernels_for(compiler->isa),
                        .height = window.rank == 2 ? window.axes[0] : OG_POINT_WINDOW,
                        .image_stride = x[0], .line_stride = x[2],
                        .kernel_strides = {kernel[0], kernel[2], kernel[1 + window.rank]}};
    int64_t *offsets = OG_NEW(compiler->arena, int64_t, d->height.kernel);
    if (offsets == NULL)
        return og_fail_no_memory(err);
    for (int64_t k = 0; k < d->height.kernel && k * d->height.dilation < d->height.input; k++)
        offsets[k] = k * d->height.dilation * x[2];
    d->row = (og_depthwise_row){.channels = channels,
                                .input_width = width->input,
                                .output_width = width->output,
                                .kernel_width = width->kernel,
                                .stride = width->stride,
                                .dilation = width->dilation,
                                .pad = width->pad_before,
                                .line_offsets = offsets,
                                .x_stride = x[1 + window.rank],
                                .weight_stride = og_round_up(channels, d->kernels->lanes)};
    const og_packing packing = {og_key_of_text("depthwise taps 1"),
                                d->height.kernel * width->kernel * d->row.weight_stride,
                                d->height.kernel, pack, d};
    return og_weights_compile(compiler, group, 1, &packing, call, &d->weights, err);
}

og_range og_depthwise_aim(const og_depthwise *d, const float *x, const float *weights,
                          int64_t number, og_depthwise_row *row) {
    const og_window_axis *height = &d->height;
    const int64_t top = number % height->output * height->stride - height->pad_before;
    const og_range taps = og_taps_inside(height, top);
    row->kernel_rows = taps.end - taps.first;
    const int64_t first = row->kernel_rows > 0 ? top + taps.first * height->dilation : 0;
    row->x = x + number / height->output * d->image_stride + first * d->line_stride;
    row->weights = weights + taps.first * row->kernel_width * row->weight_stride;
    return (og_range){first, first + row->kernel_rows * height->dilation};
}

static void run_task(const void *context, int64_t index, int thread) {
    const og_job *job = context;
    const depthwise *d = job->params;
    const og_range rows = og_part(d->rows, d->task_count, index);
    og_depthwise_row row = d->filter.row;
    og_tail_tile at;
    for (int64_t number = rows.first; number < rows.end; number++) {
        og_tail_locate(&d->tail, job->args, number * row.output_width, 0, &at);
        og_tail_stage(&d->tail, job->args, thread, 0, &at);
        og_depthwise_aim(&d->filter, job->args->operands[0], job->shared, number, &row);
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
    og_run_tasks(d, args, og_weights_get(&d->filter.weights, args), d->task_count, run_task);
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
    OG_TRY(og_depthwise_compile(compiler, group, call, &d->filter, err));
    const og_depthwise_row *row = &d->filter.row;
    og_tail_reserve_stage(&d->tail, call, row->output_width, row->channels);
    d->rows = loops.dims[0] * d->filter.height.output;
    call->task_count = d->task_count = og_ceil_div(
        d->rows, og_items_per_task(row->channels * row->output_width * d->filter.height.kernel));
    return OG_OK;
}

const og_lowering og_lower_depthwise = {.takes_tail = true,
                                        .flushes = true,
                                        .accepts = accepts,
                                        .choose_layouts = choose_layouts,
                                        .compile = compile};
