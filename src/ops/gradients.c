#include "ops/gradients.h"

#include "ops/family.h"
#include "ops/resample.h"
#include "ops/scalar.h"
#include "ops/window.h"

#include <string.h>

// clang-format off
#define GRADIENT_WINDOW_OF(lists) \
    OG_WINDOW_OF(lists), OG_INTS_ATTR("input_shape", (lists).inputs, (lists).rank)
#define GRADIENT_WINDOW_ATTRS \
    {"kernel_shape", OG_KIND_INTS}, {"strides", OG_KIND_INTS}, {"dilations", OG_KIND_INTS}, \
    {"pads", OG_KIND_INTS}, {"input_shape", OG_KIND_INTS}
// clang-format on

static const og_type *dy_type(const og_node *node) {
    return og_input_type(node, node->input_count - 1);
}

og_window og_gradient_window(const og_node *node) {
    og_window window = {.rank = dy_type(node)->rank - 2};
    const int64_t *pads = og_attr_ints(node, "pads").data;
    for (int i = 0; i < window.rank; i++)
        window.axes[i] = (og_window_axis){.input = og_attr_ints(node, "input_shape").data[i],
                                          .output = dy_type(node)->dims[2 + i],
                                          .kernel = og_attr_ints(node, "kernel_shape").data[i],
                                          .stride = og_attr_ints(node, "strides").data[i],
                                          .dilation = og_attr_ints(node, "dilations").data[i],
                                          .pad_before = pads[i],
                                          .pad_after = pads[window.rank + i]};
    return window;
}

/* dy's type, with the spatial lengths that the attribute lists. */
static og_type with_lengths(const og_node *node, const char *name) {
    og_type type = *dy_type(node);
    for (int axis = 2; axis < type.rank; axis++)
        type.dims[axis] = og_attr_ints(node, name).data[axis - 2];
    return type;
}

static og_status infer_weights(const og_node *node, og_type *outputs, og_error *err) {
    (void)err;
    outputs[0] = with_lengths(node, "kernel_shape");
    outputs[0].dims[0] = dy_type(node)->dims[1];
    outputs[0].dims[1] = og_input_type(node, 0)->dims[1] / og_attr_int(node, "group");
    return OG_OK;
}

/* Walks the outputs that meet the input at one kernel position, through all images. It follows x,
 * and then dy. */
static og_walk walk_of_tap(const og_node *node, const og_window *window, int64_t tap) {
    const og_planes planes = og_window_planes(window);
    og_planes strides = planes;
    og_walk walk = OG_WALK_START;
    og_walk_add_axis(&walk,
                     (og_walk_axis){dy_type(node)->dims[0],
                                    .strides = {og_input_type(node, 0)->dims[1] * planes.input,
                                                dy_type(node)->dims[1] * planes.output}});
    for (int i = 0; i < window->rank; i++) {
        const og_window_axis *axis = &window->axes[i];
        strides.kernel /= axis->kernel;
        const int64_t origin =
            tap / strides.kernel % axis->kernel * axis->dilation - axis->pad_before;
        const int64_t first = og_ceil_div(og_max(-origin, 0), axis->stride);
        const int64_t end =
            og_min(og_ceil_div(og_max(axis->input - origin, 0), axis->stride), axis->output);
        if (first >= end)
            return (og_walk){0};
        strides.input /= axis->input;
        strides.output /= axis->output;
        walk.at[0] += (origin + first * axis->stride) * strides.input;
        walk.at[1] += first * strides.output;
        og_walk_add_axis(
            &walk,
            (og_walk_axis){end - first, .strides = {axis->stride * strides.input, strides.output}});
    }
    return walk;
}

static og_status run_weights(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_window window = og_gradient_window(args->node);
    const og_planes planes = og_window_planes(&window);
    const int64_t *dims = og_output_type(args->node, 0)->dims;
    const int64_t group_outputs = dims[0] / og_attr_int(args->node, "group");
    for (int64_t tap = 0; tap < planes.kernel; tap++) {
        og_walk walk = walk_of_tap(args->node, &window, tap);
        for (int64_t pair = 0; pair < dims[0] * dims[1] && !og_is_cancelled(args); pair++) {
            const int64_t output = pair / dims[1];
            const int64_t input = output / group_outputs * dims[1] + pair % dims[1];
            double sum = 0;
            OG_FOR_STEPS (&walk) {
                sum += og_real_at(args->inputs[0], OG_F32, input * planes.input + walk.at[0]) *
                       og_real_at(args->inputs[1], OG_F32, output * planes.output + walk.at[1]);
            }
            og_store_double(args->outputs[0], OG_F32, pair * planes.kernel + tap, sum);
        }
    }
    return OG_OK;
}

static double weights_flops(const og_node *node) {
    const og_type *dw = og_output_type(node, 0);
    return 2 * (double)og_type_count(dy_type(node)) *
           (double)og_product(dw->dims + 1, dw->rank - 1);
}

const og_op_def og_op_conv_backward_weights = {
    OG_ROW("ConvBackwardWeights", 2, 2),
    .dtypes = {OG_DTYPE_BIT(OG_F32)},
    .attrs = {GRADIENT_WINDOW_ATTRS, {"group", OG_KIND_INT}},
    .traits = OG_TRAIT_INTERNAL,
    .fusion = OG_FUSION_OUT_FUSIBLE,
    .infer = infer_weights,
    .reference = run_weights,
    .flops = weights_flops};

static og_status infer_pool_backward(const og_node *node, og_type *outputs, og_error *err) {
    (void)err;
    outputs[0] = with_lengths(node, "input_shape");
    return OG_OK;
}

/* The window that spreads dy over dx. */
static og_window spreading_window(const og_node *node) {
    og_window window = og_gradient_window(node);
    for (og_window_axis *axis = window.axes; axis < window.axes + window.rank; axis++)
        *axis = (og_window_axis){axis->output, axis->input,    axis->kernel,
                                 axis->stride, axis->dilation, axis->pad_before};
    return window;
}

static double sum_pool_steps(const og_node *node) {
    const og_window window = spreading_window(node);
    return og_window_steps(node, &window);
}

static og_status run_sum_pool_backward(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_window window = spreading_window(args->node);
    const og_planes planes = og_window_planes(&window);
    const int64_t channels = og_product(dy_type(args->node)->dims, 2);
    for (int64_t position = 0; position < planes.output && !og_is_cancelled(args); position++) {
        int64_t index[OG_MAX_RANK];
        og_window_index(&window, position, index);
        og_walk taps = og_window_taps(&window, true, index);
        for (int64_t channel = 0; channel < channels; channel++) {
            double sum = 0;
            OG_FOR_STEPS (&taps) {
                sum += og_real_at(args->inputs[0], OG_F32, channel * planes.input + taps.at[0]);
            }
            og_store_double(args->outputs[0], OG_F32, channel * planes.output + position, sum);
        }
    }
    return OG_OK;
}

const og_op_def og_op_sum_pool_backward = {
    OG_ROW("SumPoolBackward", 1, 1),  .dtypes = {OG_DTYPE_BIT(OG_F32)},
    .attrs = {GRADIENT_WINDOW_ATTRS}, .traits = OG_TRAIT_INTERNAL,
    .infer = infer_pool_backward,     .reference = run_sum_pool_backward,
    .steps = sum_pool_steps};

og_status og_fail_winner(int64_t winner, int64_t cells, og_error *err) {
    return og_fail(err, OG_INVALID_ARGUMENT,
                   "index %" PRId64 " is neither -1 nor one of a channel's %" PRId64 " cells",
                   winner, cells);
}

static og_status run_max_pool_backward(const og_kernel_args *args, og_error *err) {
    const og_type *winners = og_input_type(args->node, 0);
    const og_window window = og_gradient_window(args->node);
    const og_planes planes = og_window_planes(&window);
    void *dx = args->outputs[0];
    memset(dx, 0, og_type_bytes(og_output_type(args->node, 0)));
    for (int64_t i = 0, count = og_type_count(winners); i < count; i++) {
        const int64_t winner = og_load_int(args->inputs[0], winners->dtype, i);
        if (winner < -1 || winner >= planes.input)
            return og_fail_winner(winner, planes.input, err);
        const int64_t to = i / planes.output * planes.input + winner;
        if (winner >= 0)
            og_store_double(dx, OG_F32, to,
                            og_real_at(dx, OG_F32, to) + og_real_at(args->inputs[1], OG_F32, i));
    }
    return OG_OK;
}

const og_op_def og_op_max_pool_backward = {
    OG_ROW("MaxPoolBackward", 2, 2),
    .dtypes = {OG_DTYPE_BIT(OG_I32) | OG_DTYPES_I64, OG_DTYPE_BIT(OG_F32)},
    .attrs = {GRADIENT_WINDOW_ATTRS},
    .traits = OG_TRAIT_INTERNAL,
    .infer = infer_pool_backward,
    .reference = run_max_pool_backward};

og_value *og_build_conv_backward_data(og_builder *b, og_value *dy, og_value *w,
                                      const og_window *window, int64_t groups) {
    const og_window_lists lists = og_window_lists_of(window);
    return og_build(b, &og_op_conv_transpose, OG_IN(dy, w),
                    OG_ATTRS(OG_WINDOW_OF(lists), OG_INT_ATTR("group", groups),
                             OG_INTS_ATTR("output_padding", lists.unmet, lists.rank)));
}

og_value *og_build_conv_backward_weights(og_builder *b, og_value *x, og_value *dy,
                                         const og_window *window, int64_t groups) {
    const og_window_lists lists = og_window_lists_of(window);
    return og_build(b, &og_op_conv_backward_weights, OG_IN(x, dy),
                    OG_ATTRS(GRADIENT_WINDOW_OF(lists), OG_INT_ATTR("group", groups)));
}

static og_value *times(og_builder *b, og_value *x, og_value *y) {
    return y == NULL ? x : og_build_binary(b, &og_op_mul, x, y);
}

static og_value *less(og_builder *b, og_value *x, og_value *y) {
    return y == NULL ? x : og_build_binary(b, &og_op_sub, x, y);
}

static og_value *normalised(og_builder *b, const og_norm_forward *forward) {
    return times(b, less(b, forward->x, forward->mean), forward->inverse_deviation);
}

/* With h the normalised x and g = dy * scale, dx = (g - avg(g) - h * avg(g * h)) / deviation.
 * Without a mean there is no avg(g). */
static void expand_norm_backward(og_builder *b, const og_node *node, og_value **outputs) {
    const og_norm_forward forward = {og_input(node, OG_NORM_X), og_input(node, OG_NORM_MEAN),
                                     og_input(node, OG_NORM_INVERSE_DEVIATION)};
    const unsigned axes = (unsigned)og_attr_int(node, "axis_bits");
    og_value *h = normalised(b, &forward);
    og_value *g = times(b, og_input(node, OG_NORM_DY), og_input(node, OG_NORM_SCALE));
    og_value *slope = og_build_reduce(b, &og_op_reduce_mean, times(b, g, h), axes);
    if (forward.mean != NULL)
        g = less(b, g, og_build_reduce(b, &og_op_reduce_mean, g, axes));
    outputs[0] = times(b, less(b, g, times(b, h, slope)), forward.inverse_deviation);
}

const og_op_def og_op_norm_backward = {OG_ROW("NormBackward", 3, 5),
                                       .dtypes = {OG_DTYPES_FLOAT},
                                       .attrs = {{"axis_bits", OG_KIND_INT}},
                                       .traits = OG_TRAIT_INTERNAL,
                                       .infer = og_infer_same,
                                       .expand = expand_norm_backward};

og_norm_gradients og_build_norm_backward(og_builder *b, const og_norm_forward *forward,
                                         og_value *dy) {
    if (b->status != OG_OK)
        return (og_norm_gradients){0};
    og_value *h = normalised(b, forward);
    og_norm_gradients out = {
        .dscale = og_build_reduce(b, &og_op_reduce_sum, times(b, dy, h), forward->shared_axes),
        .dbias = og_build_reduce(b, &og_op_reduce_sum, dy, forward->shared_axes)};
    if (forward->axes != forward->shared_axes) {
        out.dx = og_build(
            b, &og_op_norm_backward,
            OG_IN(forward->x, dy, forward->inverse_deviation, forward->mean, forward->scale),
            OG_ATTRS(OG_INT_ATTR("axis_bits", forward->axes)));
        return out;
    }
    /* In a batch norm the scale is the same throughout an average, which so follows from a sum. An
     * h of its own joins the last pass, and is never stored. */
    const double count = (double)og_walk_axes(forward->x->type, forward->axes).count;
    og_value *slope = og_build_with_scalar(b, &og_op_div, out.dscale, count);
    if (forward->mean != NULL)
        dy = less(b, dy, og_build_with_scalar(b, &og_op_div, out.dbias, count));
    out.dx = times(b, less(b, dy, times(b, normalised(b, forward), slope)),
                   times(b, forward->inverse_deviation, forward->scale));
    return out;
}

/* How many real cells each window has, or 1 where it has none. */
static og_value *build_cell_counts(og_builder *b, const og_window *window) {
    og_type type = {.dtype = OG_F32, .rank = window->rank};
    for (int i = 0; i < window->rank; i++)
        type.dims[i] = window->axes[i].output;
    float *counts = og_build_table(b, og_type_count(&type), sizeof *counts);
    if (counts == NULL)
        return NULL;
    for (int64_t position = 0; position < og_type_count(&type); position++) {
        int64_t index[OG_MAX_RANK];
        og_window_index(window, position, index);
        counts[position] = (float)og_max(og_window_taps(window, false, index).count, 1);
    }
    return og_build_constant(b, &type, counts);
}

og_value *og_build_average_pool_backward(og_builder *b, og_value *dy, const og_window *window,
                                         bool counts_padding) {
    const og_window_lists lists = og_window_lists_of(window);
    og_value *counts = counts_padding
                           ? og_build_scalar(b, OG_F32, (double)og_window_planes(window).kernel)
                           : build_cell_counts(b, window);
    return og_build(b, &og_op_sum_pool_backward, OG_IN(og_build_binary(b, &og_op_div, dy, counts)),
                    OG_ATTRS(GRADIENT_WINDOW_OF(lists)));
}

og_value *og_build_max_pool_backward(og_builder *b, og_value *x, og_value *dy,
                                     const og_window *window) {
    const og_window_lists lists = og_window_lists_of(window);
    const og_dtype dtype = og_window_planes(window).input <= INT32_MAX ? OG_I32 : OG_I64;
    og_value *winners = og_build(b, &og_op_max_pool_winners, OG_IN(x),
                                 OG_ATTRS(OG_WINDOW_OF(lists), OG_INT_ATTR("to", dtype)));
    return og_build_max_pool_backward_at(b, winners, dy, window);
}

og_value *og_build_max_pool_backward_at(og_builder *b, og_value *winners, og_value *dy,
                                        const og_window *window) {
    const og_window_lists lists = og_window_lists_of(window);
    if (winners != NULL && winners->type->dtype != OG_I64)
        winners = og_build_cast(b, winners, OG_I32);
    return og_build(b, &og_op_max_pool_backward, OG_IN(winners, dy),
                    OG_ATTRS(GRADIENT_WINDOW_OF(lists)));
}

const og_op_entry og_gradient_ops[] = {{&og_op_conv_backward_weights},
                                       {&og_op_sum_pool_backward},
                                       {&og_op_max_pool_backward},
                                       {&og_op_norm_backward},
                                       {0}};
