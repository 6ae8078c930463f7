/* Ops that spread elements over blocks of an image, or gather them from there. */
#include "ops/scalar.h"
#include "ops/vision/vision.h"
#include "ops/window.h"

static og_dim divided(og_dim length, int64_t divisor) {
    return og_dim_is_known(length) ? length / divisor : OG_DIM_UNKNOWN;
}

/* The row's detail is set for DepthToSpace. */
static og_status infer_shuffle(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    const int64_t side = og_attr_int(node, "blocksize");
    OG_TRY(og_check_rank(node, 0, "the input", 4, 4, err));
    if (side < 1 || side > INT32_MAX)
        return og_fail(err, OG_INVALID_GRAPH, "blocksize cannot be %" PRId64, side);
    outputs[0] = (og_type){x->dtype, 4, {og_dim_at(x, 0)}};
    for (int axis = 1; axis < 4; axis++) {
        const int64_t factor = axis == 1 ? side * side : side, length = og_dim_at(x, axis);
        const bool shrinks = (axis == 1) == (node->op->detail != NULL);
        if (shrinks && og_dim_is_known(length) && length % factor != 0)
            return og_fail(err, OG_INVALID_GRAPH, "axis %d of %s is no multiple of %" PRId64, axis,
                           og_shape_text(x).text, factor);
        outputs[0].dims[axis] = shrinks ? divided(length, factor) : og_dim_mul(length, factor);
    }
    return OG_OK;
}

static const char *const shuffle_modes[] = {"DCR", "CRD", NULL};

static void expand_shuffle(og_builder *b, const og_node *node, og_value **outputs) {
    /* By mode: where each axis of [batch, channels, rows, side, columns, side] is in the depth. */
    static const int64_t places[][6] = {{0, 3, 4, 1, 5, 2}, {0, 1, 4, 2, 5, 3}};
    const int64_t *place = places[og_attr_choice(node, "mode")],
                  side = og_attr_int(node, "blocksize");
    const bool spreads = node->op->detail != NULL;
    const int64_t *wide = (spreads ? og_output_type(node, 0) : og_input_type(node, 0))->dims;
    const int64_t space[] = {wide[0], wide[1], wide[2] / side, side, wide[3] / side, side};
    int64_t depth[6], back[6];
    for (int axis = 0; axis < 6; axis++) {
        depth[place[axis]] = space[axis];
        back[place[axis]] = axis;
    }
    og_value *x = og_build_reshape(b, og_input(node, 0), 6, spreads ? depth : space);
    outputs[0] = og_build_result(b, node, og_build_transpose(b, x, 6, spreads ? place : back));
}

#define SHUFFLE(name, spreads)                                                                     \
    (&(const og_op_def){OG_ROW(name, 1, 1), .dtypes = {OG_DTYPES_ALL},                             \
                        .attrs = {{"blocksize", OG_KIND_INT, .required = true},                    \
                                  {"mode", OG_KIND_STRING, .choices = shuffle_modes}},             \
                        .fusion = OG_FUSION_INJECTIVE, .detail = (spreads),                        \
                        .infer = infer_shuffle, .expand = expand_shuffle})

/* A window of this rank with the node's strides, dilations and pads, and no lengths yet. */
static og_status read_steps(const og_node *node, int rank, og_window *window, og_error *err) {
    int64_t strides[OG_MAX_RANK], dilations[OG_MAX_RANK], pads[2 * OG_MAX_RANK];
    OG_TRY(og_read_sizes(node, "strides", rank, 1, strides, err));
    OG_TRY(og_read_sizes(node, "dilations", rank, 1, dilations, err));
    OG_TRY(og_read_sizes(node, "pads", 2 * rank, 0, pads, err));
    window->rank = rank;
    for (int i = 0; i < rank; i++)
        window->axes[i] = (og_window_axis){.stride = strides[i],
                                           .dilation = dilations[i],
                                           .pad_before = pads[i],
                                           .pad_after = pads[rank + i]};
    return OG_OK;
}

static og_status infer_unpool(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    og_list shape;
    OG_TRY(og_check_rank(node, 0, "the input", 3, OG_MAX_RANK, err));
    OG_TRY(og_check_shape(node, 1, "the index tensor", x, err));
    OG_TRY(og_check_vector(node, 2, "output_shape", x->rank, err));
    OG_TRY(og_list_read(node, 2, "output_shape", &shape, err));
    if (shape.given)
        return og_list_as_shape(&shape, x->dtype, outputs, err);
    outputs[0] = *x;
    if (!og_has_rank(x))
        return OG_OK;
    og_window window;
    int64_t kernel[OG_MAX_RANK];
    OG_TRY(read_steps(node, x->rank - 2, &window, err));
    OG_TRY(og_read_sizes(node, "kernel_shape", window.rank, 1, kernel, err));
    for (int i = 0; i < window.rank; i++) {
        const og_window_axis *axis = &window.axes[i];
        const og_dim full = og_dim_add(og_dim_mul(x->dims[2 + i], axis->stride), kernel[i]);
        const int64_t trimmed = axis->stride + axis->pad_before + axis->pad_after;
        if (og_dim_is_known(full) && full < trimmed)
            return og_fail(err, OG_INVALID_GRAPH, "the pads leave nothing of axis %d", 2 + i);
        outputs[0].dims[2 + i] = og_dim_is_known(full) ? full - trimmed : OG_DIM_UNKNOWN;
    }
    return OG_OK;
}

static void expand_unpool(og_builder *b, const og_node *node, og_value **outputs) {
    const og_type *out = og_output_type(node, 0),
                  *flat = OG_SHAPE(og_type_count(og_input_type(node, 0)));
    og_value *zeros = og_build_filled(b, out->dtype, OG_SHAPE(og_type_count(out)), 0);
    og_value *indices = og_build_shaped(b, og_input(node, 1), flat);
    og_value *values = og_build_shaped(b, og_input(node, 0), flat);
    outputs[0] = og_build_result(
        b, node, og_build(b, &og_op_scatter_elements, OG_IN(zeros, indices, values), OG_NO_ATTRS));
}

static const og_op_def max_unpool = {OG_ROW("MaxUnpool", 2, 3),
                                     .dtypes = {OG_DTYPES_FLOAT, OG_DTYPES_I64, OG_DTYPES_I64},
                                     .attrs = {{"kernel_shape", OG_KIND_INTS, .required = true},
                                               {"strides", OG_KIND_INTS},
                                               {"pads", OG_KIND_INTS}},
                                     .shape_inputs = OG_INPUT_BIT(2),
                                     .infer = infer_unpool,
                                     .expand = expand_unpool};

enum { IMAGE_SHAPE = 1, BLOCK_SHAPE };

/* The window of a ConvTranspose from the blocks to the image. Takes known shape inputs. */
static og_status resolve_columns(const og_node *node, og_window *window, og_error *err) {
    og_list image, block;
    OG_TRY(og_list_read(node, IMAGE_SHAPE, "image_shape", &image, err));
    OG_TRY(og_list_read(node, BLOCK_SHAPE, "block_shape", &block, err));
    OG_TRY(og_check_rank_limit(2 + image.count, err));
    OG_TRY(og_check_vector(node, BLOCK_SHAPE, "block_shape", image.count, err));
    OG_TRY(read_steps(node, (int)image.count, window, err));
    for (int i = 0; i < window->rank; i++) {
        og_window_axis *axis = &window->axes[i];
        axis->output = og_list_int(&image, i);
        axis->kernel = og_list_int(&block, i);
        const bool is_sane = axis->output >= 0 && axis->output <= OG_MAX_ELEMENTS &&
                             axis->kernel > 0 && axis->kernel <= INT32_MAX;
        const int64_t room = !is_sane ? -1
                                      : axis->pad_before + axis->output + axis->pad_after -
                                            (axis->kernel - 1) * axis->dilation - 1;
        if (room < 0)
            return og_fail(err, OG_INVALID_GRAPH,
                           "a block of %" PRId64 " does not fit an image of %" PRId64, axis->kernel,
                           axis->output);
        axis->input = room / axis->stride + 1;
    }
    return OG_OK;
}

static og_status infer_col2im(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    OG_TRY(og_check_rank(node, 0, "the input", 3, 3, err));
    outputs[0] = og_type_unknown(x->dtype, OG_RANK_UNKNOWN);
    if (!og_shape_inputs_known(node))
        return OG_OK;
    og_window window;
    OG_TRY(resolve_columns(node, &window, err));
    int64_t blocks = 1, cells = 1;
    for (int i = 0; i < window.rank; i++) {
        outputs[0].dims[2 + i] = window.axes[i].output;
        blocks = og_dim_mul(blocks, window.axes[i].input);
        cells = og_dim_mul(cells, window.axes[i].kernel);
    }
    if (og_dims_conflict(og_dim_at(x, 2), blocks) || og_max(og_dim_at(x, 1), 0) % cells != 0)
        return og_fail(err, OG_INVALID_GRAPH,
                       "shape %s does not hold %" PRId64 " blocks of %" PRId64 " elements",
                       og_shape_text(x).text, blocks, cells);
    outputs[0].rank = 2 + window.rank;
    outputs[0].dims[0] = og_dim_at(x, 0);
    outputs[0].dims[1] = divided(og_dim_at(x, 1), cells);
    return OG_OK;
}

static og_status run_col2im(const og_kernel_args *args, og_error *err) {
    const og_type *out = og_output_type(args->node, 0);
    og_window window;
    OG_TRY(resolve_columns(args->node, &window, err));
    const og_planes planes = og_window_planes(&window);
    for (int64_t position = 0; position < planes.output && !og_is_cancelled(args); position++) {
        int64_t index[OG_MAX_RANK];
        og_window_index(&window, position, index);
        og_walk taps = og_window_taps(&window, true, index);
        for (int64_t channel = 0; channel < out->dims[0] * out->dims[1]; channel++) {
            og_scalar sum = {0};
            OG_FOR_STEPS (&taps) {
                const int64_t at =
                    (channel * planes.kernel + taps.at[1]) * planes.input + taps.at[0];
                sum =
                    og_scalar_add(out->dtype, sum, og_scalar_load(args->inputs[0], out->dtype, at));
            }
            og_scalar_store(args->outputs[0], out->dtype, channel * planes.output + position, sum);
        }
    }
    return OG_OK;
}

static double col2im_steps(const og_node *node) {
    og_window window = {0};
    resolve_columns(node, &window, NULL);
    return og_window_steps(node, &window);
}

static const og_op_def col2im = {
    OG_ROW("Col2Im", 3, 3),
    .dtypes = {OG_DTYPES_ALL, OG_DTYPES_I64, OG_DTYPES_I64},
    .attrs = {{"strides", OG_KIND_INTS}, {"dilations", OG_KIND_INTS}, {"pads", OG_KIND_INTS}},
    .shape_inputs = OG_INPUT_BIT(IMAGE_SHAPE) | OG_INPUT_BIT(BLOCK_SHAPE),
    .infer = infer_col2im,
    .reference = run_col2im,
    .steps = col2im_steps};

const og_op_entry og_block_ops[] = {
    {SHUFFLE("DepthToSpace", "spreads"), 1, {{"mode", 11}}},
    {SHUFFLE("SpaceToDepth", NULL), 1, {{"mode", 28}}},
    {&max_unpool, 9},
    {&col2im, 18},
    {0},
};
