/* ConvBackwardWeights, of any rank, as a matrix product: a row for each input channel and tap, a
 * column for each output channel, and a step of the sum for each output pixel.
 *
 * dy is packed as B. The microkernel wants consecutive steps side by side in A, so x is copied
 * between borders of zeros as
 *
 *     [channel][tap along the last axis][image][the other axes...][output along the last axis].
 *
 * Then a tap along another axis is an offset, and each line of the output is a block of the sum. */
#include "engines/cpu/gemm.h"
#include "engines/cpu/weights.h"
#include "ops/gradients.h"

#include <string.h>

enum { X, DY };

/* The axes of the copy. */
enum { CHANNEL, LAST_TAP, IMAGE, FIRST_SPATIAL, MOST_AXES = OG_MAX_RANK + 1 };

typedef struct conv_weights {
    og_gemm gemm;
    og_weights dy;
    og_window window;
    const og_operand *inputs;
    int64_t images, pixels, pixel_stride;
    int rank;
    int64_t dims[MOST_AXES], strides[MOST_AXES];
    int64_t lines, copy_tasks; /* the lines of one channel and tap */
    size_t copy_offset;
} conv_weights;

/* From the first cell that a window meets to the last. */
static double span_of(const og_window_axis *axis) {
    return (double)(axis->output - 1) * (double)axis->stride +
           (double)(axis->kernel - 1) * (double)axis->dilation + 1;
}

/* Refuses windows so odd that the copy would dwarf the tensors. */
static bool accepts(const og_node *node) {
    const og_window window = og_gradient_window(node);
    double padded = 1, real = 1;
    for (int i = 0; i + 1 < window.rank; i++) {
        padded *= span_of(&window.axes[i]);
        real *= (double)og_max(window.axes[i].input, window.axes[i].output);
    }
    const og_window_axis *last = &window.axes[window.rank - 1];
    const double floats = (double)og_product(og_input_type(node, X)->dims, 2) * padded *
                          (double)last->kernel * (double)last->output;
    return padded <= 64 * real + 65536 && floats <= (double)OG_MAX_ELEMENTS;
}

static void choose_layouts(og_group *group) {
    og_operand *dy = &group->inputs[DY];
    const og_type *type = og_operand_type(dy);
    int64_t pixel_stride;
    if (!og_merge_axes(type->rank - 2, type->dims + 2, dy->strides + 2, &pixel_stride))
        og_require_channels_last(dy);
    og_require_innermost(group->outputs, 0);
    og_tail_choose_layouts(group, 0);
}

/* Where a line of the copy lies in a channel of x; false if it is all border. */
static bool find_line(const conv_weights *c, const int64_t *index, int64_t *offset) {
    const int64_t *strides = c->inputs[X].strides;
    *offset = index[IMAGE] * strides[0];
    for (int i = 0; i + 1 < c->window.rank; i++) {
        const int64_t position = index[FIRST_SPATIAL + i] - c->window.axes[i].pad_before;
        if (position < 0 || position >= c->window.axes[i].input)
            return false;
        *offset += position * strides[2 + i];
    }
    return true;
}

/* Copies one line for one tap of some channels. */
static void copy_line(const conv_weights *c, const float *x, const int64_t *index, int64_t channels,
                      float *to) {
    const og_window_axis *axis = &c->window.axes[c->window.rank - 1];
    const int64_t *strides = c->inputs[X].strides, step = strides[1 + c->window.rank];
    const int64_t origin = index[LAST_TAP] * axis->dilation - axis->pad_before;
    const og_window_axis outputs = {axis->input, .kernel = axis->output, .dilation = axis->stride};
    int64_t offset;
    const og_range inside =
        find_line(c, index, &offset) ? og_taps_inside(&outputs, origin) : (og_range){0, 0};
    for (int64_t i = 0; i < channels && inside.end - inside.first < axis->output; i++)
        memset(to + i * c->strides[CHANNEL], 0, (size_t)axis->output * sizeof(float));
    if (inside.first < inside.end)
        c->gemm.tail.kernels->copy(channels, inside.end - inside.first,
                                   x + offset + (origin + inside.first * axis->stride) * step,
                                   strides[1], axis->stride * step, to + inside.first,
                                   c->strides[CHANNEL]);
}

static void copy_task(const void *context, int64_t task, int thread) {
    (void)thread;
    const og_job *job = context;
    const conv_weights *c = job->params;
    const og_range lines = og_part(c->lines, c->copy_tasks, task);
    float *copy = (float *)(job->args->scratch + c->copy_offset);
    int64_t index[MOST_AXES] = {0};
    for (int64_t line = lines.first; line < lines.end; line++) {
        og_index_at(c->rank - 1 - IMAGE, c->dims + IMAGE, line, index + IMAGE);
        for (index[LAST_TAP] = 0; index[LAST_TAP] < c->dims[LAST_TAP]; index[LAST_TAP]++)
            copy_line(c, job->args->operands[X], index, c->dims[CHANNEL],
                      copy + og_offset_of(c->rank, index, c->strides));
    }
}

static void pack(const void *params, int64_t task, const float *source, float *packed) {
    const conv_weights *c = params;
    const og_panels *panels = &c->gemm.panels;
    const int64_t *strides = c->inputs[DY].strides;
    const int64_t image = task % c->images, panel = task / c->images % panels->count;
    const int64_t group = task / c->images / panels->count;
    og_pack_panel(c->gemm.tail.kernels, og_panel_at(panels, panel), image * c->pixels, c->pixels,
                  source + image * strides[0] + group * panels->columns * strides[1],
                  c->pixel_stride, strides[1], packed + group * panels->floats);
}

static og_status run(const void *params, const og_call_args *args, og_error *err) {
    (void)err;
    const conv_weights *c = params;
    og_run_tasks(c, args, NULL, c->copy_tasks, copy_task);
    og_gemm_run(&c->gemm, args, (const float *)(args->scratch + c->copy_offset),
                og_weights_get(&c->dy, args));
    return OG_OK;
}

static void plan_copy(conv_weights *c, og_call *call) {
    const og_window_axis *last = &c->window.axes[c->window.rank - 1];
    c->rank = FIRST_SPATIAL + c->window.rank;
    c->dims[CHANNEL] = og_operand_type(&c->inputs[X])->dims[1];
    c->dims[LAST_TAP] = last->kernel;
    c->dims[IMAGE] = c->images;
    for (int i = 0; i + 1 < c->window.rank; i++)
        c->dims[FIRST_SPATIAL + i] = (int64_t)span_of(&c->window.axes[i]);
    c->dims[c->rank - 1] = last->output;
    og_dense_strides(c->rank, c->dims, c->strides);
    const int64_t floats = og_product(c->dims, c->rank);
    c->lines = og_product(c->dims + IMAGE, c->rank - 1 - IMAGE);
    c->copy_tasks = og_ceil_div(c->lines, og_items_per_task(floats / c->lines));
    c->copy_offset = og_reserve_scratch(&call->scratch_bytes, floats);
}

/* The rows go in the order that the output has in memory. */
static og_loops describe_rows(conv_weights *c, const og_operand *output) {
    const og_type *type = og_operand_type(output);
    int order[OG_MAX_RANK];
    og_stride_order(type->rank, type->dims, output->strides, order);
    og_loops loops = {0};
    og_offsets *a = &c->gemm.a;
    for (int i = 0; i < type->rank; i++) {
        const int axis = order[i];
        if (axis == 0)
            continue;
        a->dims[a->rank] = type->dims[axis];
        a->strides[a->rank++] = axis == 1                ? c->strides[CHANNEL]
                                : axis == type->rank - 1 ? c->strides[LAST_TAP]
                                                         : c->window.axes[axis - 2].dilation *
                                                               c->strides[FIRST_SPATIAL + axis - 2];
        og_add_loop(&loops, axis, type->dims[axis]);
    }
    og_add_loop(&loops, 0, type->dims[0]);
    return loops;
}

/* Lines that follow each other in the copy make one block. */
static og_status list_blocks(conv_weights *c, og_arena *arena, og_error *err) {
    og_offsets lines = {c->window.rank, {c->images}, {c->strides[IMAGE]}};
    for (int i = 0; i + 1 < c->window.rank; i++) {
        lines.dims[1 + i] = c->window.axes[i].output;
        lines.strides[1 + i] = c->window.axes[i].stride * c->strides[FIRST_SPATIAL + i];
    }
    lines.dims[lines.rank] = c->dims[c->rank - 1];
    lines.strides[lines.rank] = 1;
    lines.rank = og_coalesce(lines.rank + 1, lines.dims, 1, &lines.strides);
    const int64_t depth = lines.strides[lines.rank - 1] == 1 ? lines.dims[--lines.rank] : 1;
    og_gemm *gemm = &c->gemm;
    gemm->block_count = og_product(lines.dims, lines.rank);
    gemm->blocks = OG_NEW(arena, og_depth_block, gemm->block_count);
    if (gemm->blocks == NULL)
        return og_fail_no_memory(err);
    for (int64_t i = 0; i < gemm->block_count; i++)
        gemm->blocks[i] =
            (og_depth_block){og_offset_at(lines.rank, lines.dims, lines.strides, i), depth};
    return OG_OK;
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *call,
                         og_error *err) {
    conv_weights *c = OG_NEW(compiler->arena, conv_weights, 1);
    if (c == NULL)
        return og_fail_no_memory(err);
    *call = (og_call){run, c, "conv-backward-weights"};
    const og_node *node = group->nodes[0];
    const og_type *dy = og_input_type(node, DY), *dw = og_output_type(node, 0);
    c->window = og_gradient_window(node);
    c->inputs = group->inputs;
    c->images = dy->dims[0];
    c->pixels = og_product(dy->dims + 2, dy->rank - 2);
    og_merge_axes(dy->rank - 2, dy->dims + 2, c->inputs[DY].strides + 2, &c->pixel_stride);
    plan_copy(c, call);

    og_gemm *gemm = &c->gemm;
    const og_loops loops = describe_rows(c, group->outputs);
    OG_TRY(og_tail_compile(compiler, group, &loops, (og_tail_options){.has_finish = true},
                           &gemm->tail, err));
    gemm->arithmetic = og_float_arithmetic(gemm->tail.kernels);
    gemm->groups = og_attr_int(node, "group");
    gemm->a_group_stride = dw->dims[1] * c->strides[CHANNEL];
    gemm->sums_by_chunks = true;
    gemm->batch_rows = og_product(gemm->a.dims, gemm->a.rank);
    gemm->panels =
        og_panels_for(gemm->tail.kernels, c->images * c->pixels, dw->dims[0] / gemm->groups);
    OG_TRY(list_blocks(c, compiler->arena, err));
    OG_TRY(og_gemm_plan(compiler, gemm, call, err));
    const og_packing packing = {
        og_key_add(og_key_of_text("gradient panels 1"), (uint64_t)gemm->groups),
        gemm->groups * gemm->panels.floats, gemm->groups * gemm->panels.count * c->images, pack, c};
    return og_weights_compile(compiler, group, DY, &packing, call, &c->dy, err);
}

const og_lowering og_lower_conv_weights = {
    .takes_tail = true, .accepts = accepts, .choose_layouts = choose_layouts, .compile = compile};
