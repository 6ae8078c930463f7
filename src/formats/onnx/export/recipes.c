/* Standard ops for the primitives that ONNX lacks, or that its runtimes take only in part. Their
 * nodes have static types. */
#include "formats/onnx/export/exporter.h"

#include "ops/family.h"
#include "ops/gradients.h"
#include "ops/resample.h"
#include "ops/window.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define SHAPED(b, x, ...)                                                                          \
    og_build_reshape(b, x, (int)OG_COUNT_OF(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__})

static og_value *shaped_as(og_builder *b, og_value *x, const og_type *type) {
    return og_build_reshape(b, x, type->rank, type->dims);
}

static og_value *filled(og_builder *b, double value, const og_type *type) {
    return og_build_expand(b, og_build_scalar(b, type->dtype, value), type->rank, type->dims);
}

static og_value *swap_first_axes(og_builder *b, og_value *x, int rank) {
    int64_t perm[OG_MAX_RANK] = {1, 0};
    for (int axis = 2; axis < rank; axis++)
        perm[axis] = axis;
    return og_build_transpose(b, x, rank, perm);
}

/* With images for channels and channels for images, dw is x convolved with dy, where strides and
 * dilations change places too. Cells of x that no window met give too many taps. */
static void build_conv_backward_weights(og_builder *b, const og_node *node, og_value **outputs) {
    const og_type *dw = og_output_type(node, 0);
    const og_window window = og_gradient_window(node);
    const int64_t groups = og_attr_int(node, "group");
    og_type turned = *og_input_type(node, 0);
    og_value *x = SHAPED(b, og_input(node, 0), turned.dims[0], groups, dw->dims[1],
                         og_window_planes(&window).input);
    turned.dims[1] = groups * turned.dims[0];
    turned.dims[0] = dw->dims[1];
    x = shaped_as(b, og_build_transpose(b, x, 4, (int64_t[]){2, 1, 0, 3}), &turned);
    og_value *taps =
        og_build(b, &og_op_conv, OG_IN(x, swap_first_axes(b, og_input(node, 1), dw->rank)),
                 OG_ATTRS({"strides", OG_KIND_INTS, og_attr_get(node, "dilations")},
                          {"dilations", OG_KIND_INTS, og_attr_get(node, "strides")},
                          *og_attr_find(node, "pads"), OG_INT_ATTR("group", groups)));
    for (int axis = 2; axis < dw->rank && taps != NULL; axis++)
        if (taps->type->dims[axis] != dw->dims[axis])
            taps = og_build_slice(b, taps, axis, 0, dw->dims[axis]);
    outputs[0] = swap_first_axes(b, taps, dw->rank);
}

/* Each channel is an image of its own, which a kernel of ones spreads. */
static void build_sum_pool_backward(og_builder *b, const og_node *node, og_value **outputs) {
    const og_window window = og_gradient_window(node);
    og_type images = *og_input_type(node, 0), kernel = {OG_F32, images.rank, {1, 1}};
    images.dims[0] *= images.dims[1];
    images.dims[1] = 1;
    for (int i = 0; i < window.rank; i++)
        kernel.dims[2 + i] = window.axes[i].kernel;
    og_value *dx = og_build_conv_backward_data(b, shaped_as(b, og_input(node, 0), &images),
                                               filled(b, 1, &kernel), &window, 1);
    outputs[0] = shaped_as(b, dx, og_output_type(node, 0));
}

/* Each channel has a spare cell at its end, which the winner -1 picks. */
static void build_max_pool_backward(og_builder *b, const og_node *node, og_value **outputs) {
    const og_window window = og_gradient_window(node);
    const og_planes planes = og_window_planes(&window);
    const int64_t channels = og_product(og_output_type(node, 0)->dims, 2);
    og_value *zeros = filled(b, 0, &(og_type){OG_F32, 2, {channels, planes.input + 1}});
    og_value *winners = SHAPED(b, og_input(node, 0), channels, planes.output);
    og_value *dy = SHAPED(b, og_input(node, 1), channels, planes.output);
    og_value *dx = og_build(b, &og_op_scatter_elements, OG_IN(zeros, winners, dy),
                            OG_ATTRS(OG_INT_ATTR("axis", 1), OG_STRING_ATTR("reduction", "add")));
    outputs[0] = shaped_as(b, og_build_slice(b, dx, 1, 0, planes.input), og_output_type(node, 0));
}

/* Pads the last axes just as far as the windows reach. */
static og_value *padded(og_builder *b, og_value *x, const og_window *window, double value) {
    if (x == NULL)
        return NULL;
    const int rank = x->type->rank, first = rank - window->rank;
    int64_t pads[2 * OG_MAX_RANK] = {0};
    for (int i = 0; i < window->rank; i++) {
        const og_window_axis *axis = &window->axes[i];
        const int64_t reach =
            (axis->output - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1;
        pads[first + i] = axis->pad_before;
        pads[rank + first + i] = og_max(reach - axis->pad_before - axis->input, 0);
    }
    og_value *amounts = og_build_ints(b, pads, 2 * (int64_t)rank);
    return og_build(b, og_op_find(NULL, "Pad"),
                    OG_IN(x, amounts, og_build_scalar(b, x->type->dtype, value)), OG_NO_ATTRS);
}

/* Slides the node's window over an input that has been padded already. */
static og_value **pool_padded(og_builder *b, const og_op_def *op, const og_node *node, og_value *x,
                              int output_count) {
    const og_window window = og_window_of(node);
    int64_t strides[OG_MAX_RANK], dilations[OG_MAX_RANK];
    for (int i = 0; i < window.rank; i++) {
        strides[i] = window.axes[i].stride;
        dilations[i] = window.axes[i].dilation;
    }
    return og_build_outputs(b, op, OG_IN(x),
                            OG_ATTRS(*og_attr_find(node, "kernel_shape"),
                                     OG_INTS_ATTR("strides", strides, window.rank),
                                     OG_INTS_ATTR("dilations", dilations, window.rank)),
                            0, output_count);
}

static void build_max_pool(og_builder *b, const og_node *node, og_value **outputs) {
    const og_window window = og_window_of(node);
    og_value **pooled =
        pool_padded(b, node->op, node, padded(b, og_input(node, 0), &window, -INFINITY), 1);
    outputs[0] = pooled != NULL ? pooled[0] : NULL;
}

/* The average of a whole window, over the share of it that counts. */
static void build_average_pool(og_builder *b, const og_node *node, og_value **outputs) {
    const og_window window = og_window_of(node);
    og_window of_counted = window;
    og_type counted = {og_input_type(node, 0)->dtype, 2 + window.rank, {1, 1}};
    for (int i = 0; i < window.rank; i++) {
        og_window_axis *axis = &of_counted.axes[i];
        if (og_attr_int(node, "count_include_pad")) {
            axis->input += axis->pad_before + axis->pad_after;
            axis->pad_before = 0;
        }
        counted.dims[2 + i] = axis->input;
    }
    og_value **whole = pool_padded(b, node->op, node, padded(b, og_input(node, 0), &window, 0), 1);
    og_value **share =
        pool_padded(b, node->op, node, padded(b, filled(b, 1, &counted), &of_counted, 0), 1);
    if (share == NULL)
        return;
    const double one_cell = 1 / (double)og_window_planes(&window).kernel;
    outputs[0] = og_build_binary(b, &og_op_div, whole[0],
                                 og_build_with_scalar(b, &og_op_max, share[0], one_cell));
}

/* MaxPool's indices into the padded input are looked up among the positions, padded with -1. */
static void build_max_pool_winners(og_builder *b, const og_node *node, og_value **outputs) {
    const og_window window = og_window_of(node);
    const og_type *x = og_input_type(node, 0);
    const double padding = og_attr_get(node, "pads_with_zeros").b ? 0 : -INFINITY;
    og_value **pooled =
        pool_padded(b, &og_op_max_pool, node, padded(b, og_input(node, 0), &window, padding), 2);
    og_value *first = og_build_scalar(b, OG_I64, 0), *step = og_build_scalar(b, OG_I64, 1);
    og_value *end = og_build_scalar(b, OG_I64, (double)og_window_planes(&window).input);
    og_value *positions = og_build(b, &og_op_range, OG_IN(first, end, step), OG_NO_ATTRS);
    positions = padded(b, og_build_reshape(b, positions, window.rank, x->dims + 2), &window, -1);
    if (b->status != OG_OK)
        return;
    og_value *cells =
        og_build_with_scalar(b, &og_op_mod, pooled[1], (double)og_type_count(positions->type));
    outputs[0] =
        og_build_cast(b, og_build_binary(b, &og_op_gather, SHAPED(b, positions, -1), cells),
                      og_output_type(node, 0)->dtype);
}

/* Rounds to the nearest, and goes on to the next number where that was down. Five eighths of the
 * step that the fraction's bits give are always nearest to that one. */
static void build_block_scale(og_builder *b, const og_node *node, og_value **outputs) {
    const og_dtype to = og_output_type(node, 0)->dtype;
    og_value *x = og_build_with_scalar(b, &og_op_div, og_build_cast(b, og_input(node, 0), OG_F64),
                                       og_attr_float(node, "largest"));
    outputs[0] = x;
    if (to == OG_F64)
        return;
    const og_narrow_format format = to == OG_F32
                                        ? (og_narrow_format){FLT_MANT_DIG - 1, FLT_MAX_EXP - 1}
                                        : og_narrow_format_of(to);
    x = og_build_with_scalar(b, &og_op_min, x, to == OG_F32 ? FLT_MAX : og_narrow_float_max(to));
    if (to == OG_F8_E8M0) { /* to which Cast rounds up */
        outputs[0] = og_build_cast(b, og_build_with_scalar(b, &og_op_max, x, 0x1p-127), to);
        return;
    }
    og_value *nearest = og_build_cast(b, og_build_cast(b, x, to), OG_F64);
    og_value *step = og_build_scaled(b, nearest, ldexp(0.625, -format.fraction_bits));
    step = og_build_with_scalar(b, &og_op_max, step, ldexp(2, -format.bias - format.fraction_bits));
    og_value *is_short = og_build_binary(b, &og_op_less, nearest, x);
    og_value *next = og_build_binary(b, &og_op_add, nearest, step);
    outputs[0] = og_build_cast(
        b, og_build(b, &og_op_where, OG_IN(is_short, next, nearest), OG_NO_ATTRS), to);
}

static void build_reshape(og_builder *b, const og_node *node, og_value **outputs) {
    const og_ints shape = og_attr_ints(node, "shape");
    outputs[0] = og_build_binary(b, &og_op_reshape, og_input(node, 0),
                                 og_build_ints(b, shape.data, shape.count));
}

/* What the node computes in where ONNX's op lacks its first input's type; else OG_DTYPE_UNSET. */
static og_dtype widened_dtype(const og_node *node) {
    enum { SHORT = OG_DTYPE_BIT(OG_I16) | OG_DTYPE_BIT(OG_U16) };
    static const struct {
        const char *kinds; /* each between spaces */
        og_dtypes lacked;
        og_dtype wider;
    } gaps[] = {
        {" CumProd CumSum MatMul PRelu ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMean "
         "ReduceProd ReduceSum ReduceSumSquare ",
         SHORT | OG_DTYPE_BIT(OG_I8) | OG_DTYPE_BIT(OG_U8), OG_I64},
        {" ReduceMax ReduceMin ", SHORT, OG_I32},
        {" Erf ", OG_DTYPES_INTEGER, OG_F32},
        {" Celu ", OG_DTYPES_16BIT_FLOAT, OG_F32},
        {" Compress Einsum OneHot ReverseSequence Shrink TopK Unique ", OG_DTYPE_BIT(OG_BF16),
         OG_F32},
        {" Concat Expand Gather Slice Split ", OG_DTYPES_STORAGE, OG_F32}};
    const og_dtype dtype = og_input(node, 0) ? og_input_type(node, 0)->dtype : OG_DTYPE_UNSET;
    for (size_t i = 0; i < OG_COUNT_OF(gaps); i++) {
        char word[32];
        if (og_dtype_in(dtype, gaps[i].lacked) &&
            snprintf(word, sizeof word, " %s ", node->op->name) < (int)sizeof word &&
            strstr(gaps[i].kinds, word) != NULL)
            return gaps[i].wider;
    }
    return OG_DTYPE_UNSET;
}

static void build_widened(og_builder *b, const og_node *node, og_value **outputs) {
    const og_dtype narrow = og_input_type(node, 0)->dtype;
    og_value **inputs = og_build_alloc(b, (size_t)node->input_count, sizeof(og_value *));
    for (int i = 0; inputs != NULL && i < node->input_count; i++) {
        inputs[i] = og_input(node, i);
        if (inputs[i] != NULL && inputs[i]->type->dtype == narrow)
            inputs[i] = og_build_cast(b, inputs[i], widened_dtype(node));
    }
    og_value **results = og_build_outputs(b, node->op, (og_values){inputs, node->input_count},
                                          node->attrs, 0, node->output_count);
    for (int i = 0; results != NULL && i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            outputs[i] = og_build_cast(b, results[i], og_output_type(node, i)->dtype);
}

/* ONNX Runtime refuses padding that is as long as the kernel, which only a user may insist on. */
static bool is_widely_padded_pool(const og_node *node) {
    if ((node->op != &og_op_max_pool && node->op != &og_op_average_pool) || !node->is_internal ||
        node->output_count > 1 || !og_type_is_static(og_input_type(node, 0)))
        return false;
    const og_window window = og_window_of(node);
    bool is_wide = false;
    for (const og_window_axis *axis = window.axes; axis < window.axes + window.rank; axis++)
        is_wide |= og_max(axis->pad_before, axis->pad_after) >= axis->kernel;
    return is_wide && og_dtype_is_float(og_input_type(node, 0)->dtype);
}

bool og_export_needs_recipe(const og_node *node) {
    return is_widely_padded_pool(node) || widened_dtype(node) != OG_DTYPE_UNSET;
}

og_expander *og_export_expander(const og_node *node) {
    static const og_recipe recipes[] = {{"ConvBackwardWeights", build_conv_backward_weights},
                                        {"SumPoolBackward", build_sum_pool_backward},
                                        {"MaxPoolBackward", build_max_pool_backward},
                                        {"MaxPoolWinners", build_max_pool_winners},
                                        {"BlockScale", build_block_scale},
                                        {"Reshape-1", build_reshape}};
    for (size_t i = 0; i < OG_COUNT_OF(recipes); i++)
        if (strcmp(node->op->name, recipes[i].kind) == 0)
            return recipes[i].build;
    for (const og_recipe *recipe = og_plan_recipes; recipe->kind != NULL; recipe++)
        if (strcmp(node->op->name, recipe->kind) == 0)
            return recipe->build;
    if (is_widely_padded_pool(node))
        return node->op == &og_op_max_pool ? build_max_pool : build_average_pool;
    return widened_dtype(node) != OG_DTYPE_UNSET ? build_widened : node->op->expand;
}
