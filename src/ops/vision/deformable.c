/* DeformConv: a GridSample fetches what each tap meets, and a MatMul weighs that. */
#include "ops/vision/vision.h"
#include "ops/window.h"

enum { WEIGHTS = 1, OFFSETS, BIAS, MASK };

static og_status infer_deformable(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0), *w = og_input_type(node, WEIGHTS);
    const int64_t groups = og_attr_int(node, "offset_group");
    if (groups < 1 || og_max(og_dim_at(x, 1), 0) % groups != 0)
        return og_fail(err, OG_INVALID_GRAPH,
                       "an input of shape %s cannot have %" PRId64 " offset groups",
                       og_shape_text(x).text, groups);
    OG_TRY(og_infer_convolution(node, BIAS, outputs, err));
    if (!og_has_rank(x) || !og_has_rank(w))
        return OG_OK;
    og_type wanted = outputs[0];
    wanted.dims[1] = og_dim_mul(groups, og_dim_product(w->dims + 2, w->rank - 2));
    OG_TRY(og_check_shape(node, MASK, "the mask", &wanted, err));
    wanted.dims[1] = og_dim_mul(wanted.dims[1], w->rank - 2);
    return og_check_shape(node, OFFSETS, "the offset tensor", &wanted, err);
}

/* For each of `count` places in row-major order, `step` times its index along an axis that has
 * this length and stride. */
static og_value *build_steps(og_builder *b, int64_t count, int64_t length, int64_t stride,
                             int64_t step) {
    og_value *index =
        og_build_with_scalar(b, &og_op_div, og_build_positions(b, count, 0), (double)stride);
    return og_build_scaled(b, og_build_with_scalar(b, &og_op_mod, index, (double)length),
                           (double)step);
}

/* The points of [images, taps, outputs], as GridSample takes them. In float32, scaling them for it
 * and back would move a whole coordinate off its element. */
static og_value *build_grid(og_builder *b, const og_node *node, const og_window *window,
                            int64_t images) {
    const og_planes planes = og_window_planes(window);
    og_value *offsets =
        og_build_shaped(b, og_build_cast(b, og_input(node, OFFSETS), OG_F64),
                        OG_SHAPE(images, planes.kernel, window->rank, planes.output));
    og_value *coordinates[OG_MAX_RANK];
    og_planes strides = {1, 1, 1};
    og_type shape = {.rank = window->rank + 2, .dims = {images, planes.kernel * planes.output}};
    for (int axis = 2; axis < shape.rank; axis++)
        shape.dims[axis] = 1;
    for (int i = window->rank - 1; i >= 0; i--) {
        const og_window_axis *axis = &window->axes[i];
        og_value *taps =
            build_steps(b, planes.kernel, axis->kernel, strides.kernel, axis->dilation);
        og_value *origins =
            build_steps(b, planes.output, axis->output, strides.output, axis->stride);
        og_value *x = og_build_binary(b, &og_op_add, og_build_trailing_axes(b, taps, 2), origins);
        x = og_build_with_scalar(b, &og_op_add, og_build_cast(b, x, OG_F64),
                                 0.5 - (double)axis->pad_before);
        x = og_build_binary(b, &og_op_add, og_build_slice(b, offsets, 2, i, i + 1), x);
        x = og_build_with_scalar(b, &og_op_sub, og_build_scaled(b, x, 2 / (double)axis->input), 1);
        coordinates[window->rank - 1 - i] = og_build_shaped(b, x, &shape);
        strides.kernel *= axis->kernel;
        strides.output *= axis->output;
    }
    return og_build_concat(b, (og_values){coordinates, window->rank}, -1);
}

static void expand_deformable(og_builder *b, const og_node *node, og_value **outputs) {
    const og_window window = og_window_of(node);
    const og_planes planes = og_window_planes(&window);
    const og_type *in = og_input_type(node, 0), *w = og_input_type(node, WEIGHTS);
    const int64_t groups = og_attr_int(node, "group"), depth = w->dims[1] * planes.kernel;
    og_type apart = *in;
    apart.dims[0] *= og_attr_int(node, "offset_group");
    apart.dims[1] /= og_attr_int(node, "offset_group");
    og_value *x = og_build_shaped(b, og_build_working(b, node, 0), &apart);
    x = og_build_binary(b, &og_op_grid_sample, x, build_grid(b, node, &window, apart.dims[0]));
    if (og_input(node, MASK) != NULL) {
        og_value *mask = og_build_shaped(b, og_build_working(b, node, MASK),
                                         OG_SHAPE(apart.dims[0], 1, planes.kernel * planes.output));
        x = og_build_binary(b, &og_op_mul, x, og_build_trailing_axes(b, mask, window.rank - 1));
    }
    x = og_build_shaped(b, x, OG_SHAPE(in->dims[0], groups, depth, planes.output));
    og_value *weights = og_build_shaped(b, og_build_working(b, node, WEIGHTS),
                                        OG_SHAPE(groups, w->dims[0] / groups, depth));
    x = og_build_binary(b, &og_op_matmul, weights, x);
    if (og_input(node, BIAS) != NULL)
        x = og_build_binary(b, &og_op_add, x,
                            og_build_shaped(b, og_build_working(b, node, BIAS),
                                            OG_SHAPE(groups, w->dims[0] / groups, 1)));
    outputs[0] = og_build_result(b, node, x);
}

static const og_op_def deform_conv = {OG_ROW("DeformConv", 3, 5), .dtypes = {OG_DTYPES_FLOAT},
                                      .attrs = {{"kernel_shape", OG_KIND_INTS},
                                                {"strides", OG_KIND_INTS},
                                                {"dilations", OG_KIND_INTS},
                                                {"pads", OG_KIND_INTS},
                                                {"group", OG_KIND_INT, {.i = 1}},
                                                {"offset_group", OG_KIND_INT, {.i = 1}}},
                                      .infer = infer_deformable, .expand = expand_deformable};

const og_op_entry og_deformable_ops[] = {{&deform_conv, 19}, {0}};
