/* The translations of convolutions, poolings, products and norms. */
#include "formats/hipdnn/dialect.h"

#include "ops/family.h"

#include <string.h>

static og_value *own_image(og_translator *t, const og_node *node, int input) {
    return og_hipdnn_image(t, node, input, og_input_type(node, input));
}

/* [1, C, 1, ...] */
static og_type per_channel(const og_type *x) {
    og_type shape = *x;
    for (int axis = 0; axis < x->rank; axis++)
        shape.dims[axis] = axis == 1 ? x->dims[1] : 1;
    return shape;
}

typedef struct window_lists {
    int rank;
    int64_t before[OG_MAX_RANK], after[OG_MAX_RANK], strides[OG_MAX_RANK];
    int64_t dilations[OG_MAX_RANK], sizes[OG_MAX_RANK];
} window_lists;

static window_lists lists_of(const og_window *window) {
    window_lists lists = {window->rank};
    for (int i = 0; i < window->rank; i++) {
        const og_window_axis *axis = &window->axes[i];
        lists.before[i] = axis->pad_before;
        lists.after[i] = og_max(axis->pad_after, 0);
        lists.strides[i] = axis->stride;
        lists.dilations[i] = axis->dilation;
        lists.sizes[i] = axis->kernel;
    }
    return lists;
}

// clang-format off
#define WINDOW_ATTRS(lists) \
    OG_INTS_ATTR("pre_padding", (lists).before, (lists).rank), \
    OG_INTS_ATTR("post_padding", (lists).after, (lists).rank), \
    OG_INTS_ATTR("stride", (lists).strides, (lists).rank)
// clang-format on

og_value *og_hipdnn_say_conv(og_translator *t, const og_node *node, const char *kind) {
    const og_window window = og_window_of(node);
    const window_lists lists = lists_of(&window);
    const og_type *type = og_output_type(node, 0), bias = per_channel(type);
    og_value *x = own_image(t, node, 0);
    og_value *y = og_emit_as(
        t, kind, OG_IN(x, own_image(t, node, 1)),
        OG_ATTRS(WINDOW_ATTRS(lists), OG_INTS_ATTR("dilation", lists.dilations, lists.rank)), type);
    return og_input(node, 2) == NULL
               ? y
               : og_hipdnn_emit_pointwise(t, "add", OG_IN(y, og_hipdnn_image(t, node, 2, &bias)),
                                          OG_NO_ATTRS, type);
}

/* How far the last window reaches beyond the input; ceil_mode can take it beyond the padding. */
static int64_t overhang(const og_window_axis *axis) {
    return (axis->output - 1) * axis->stride + axis->kernel - axis->pad_before - axis->input;
}

static bool counts_padding(const og_node *node) {
    return node->op == &og_op_average_pool && og_attr_int(node, "count_include_pad") != 0;
}

bool og_hipdnn_fits_pool(const og_node *node) {
    const og_window window = og_window_of(node);
    for (const og_window_axis *axis = window.axes; axis < window.axes + window.rank; axis++)
        if (axis->dilation != 1 || (counts_padding(node) && overhang(axis) > axis->pad_after))
            return false;
    return true;
}

og_value *og_hipdnn_say_pool(og_translator *t, const og_node *node, const char *kind) {
    const og_window window = og_window_of(node);
    window_lists lists = lists_of(&window);
    for (int i = 0; i < window.rank; i++)
        lists.after[i] = og_max(lists.after[i], overhang(&window.axes[i]));
    const bool is_maximum = node->op == &og_op_max_pool;
    const char *mode = is_maximum             ? "maxpool"
                       : counts_padding(node) ? "avgpool_include_padding"
                                              : "avgpool_exclude_padding";
    return og_emit_as(
        t, kind, OG_IN(own_image(t, node, 0)),
        OG_ATTRS(WINDOW_ATTRS(lists), OG_INTS_ATTR("window", lists.sizes, lists.rank),
                 OG_STRING_ATTR("resample_mode", mode),
                 OG_STRING_ATTR("padding_mode", is_maximum ? "neg_inf_pad" : "zero_pad")),
        og_output_type(node, 0));
}

bool og_hipdnn_is_dense_layer(const og_use *use) {
    const og_node *node = use->node;
    return node != NULL && node->op == &og_op_matmul && use == node->inputs &&
           og_input_type(node, 0)->rank == 2 && og_input_type(node, 1)->rank == 2 &&
           og_is_constant(og_input(node, 1));
}

/* A convolution whose kernel covers each row whole, so [N, C, H, W] gives [N, M, 1, 1]. */
static og_value *say_dense_layer(og_translator *t, const og_node *node, og_value *rows) {
    const og_type *matrix = og_input_type(node, 1);
    const int64_t depth = matrix->dims[0], width = matrix->dims[1];
    const void *elements = og_elements(t, og_input(node, 1));
    void *transposed = og_translator_alloc(t, og_type_bytes(matrix), 1);
    if (transposed == NULL)
        return NULL;
    og_copy_strided(2, matrix->dims, og_dtype_size(matrix->dtype), transposed,
                    (const int64_t[]){1, depth}, elements, (const int64_t[]){width, 1});
    og_type kernel = *rows->type;
    kernel.dims[0] = width;
    return og_emit(t, "ConvolutionFwd", OG_IN(rows, og_emit_constant(t, &kernel, transposed)),
                   OG_NO_ATTRS);
}

/* `type` with leading axes of length 1, up to `rank`. */
static og_type raised(const og_type *type, int rank) {
    og_type shape = {type->dtype, rank};
    for (int axis = 0; axis < rank; axis++)
        shape.dims[axis] = rank - axis <= type->rank ? og_dim_at(type, axis - rank) : 1;
    return shape;
}

bool og_hipdnn_fits_matmul(const og_node *node) {
    return og_input_type(node, 0)->rank > 1 && og_input_type(node, 1)->rank > 1;
}

og_value *og_hipdnn_say_matmul(og_translator *t, const og_node *node, const char *kind) {
    const og_type *type = og_output_type(node, 0);
    og_value *rows = og_hipdnn_is_dense_layer(node->inputs) ? og_translated(t, node, 0) : NULL;
    if (rows != NULL && rows->type->rank > 2 && rows->type->dims[0] == type->dims[0])
        return say_dense_layer(t, node, rows);
    og_value *operands[2];
    for (int i = 0; i < 2; i++) {
        const og_type shape = raised(og_input_type(node, i), type->rank);
        operands[i] = og_hipdnn_image(t, node, i, &shape);
    }
    return og_emit_as(t, kind, (og_values){operands, 2}, OG_NO_ATTRS, type);
}

static og_value *epsilon_of(og_translator *t, const og_node *node) {
    return og_emit_filled(t, &(og_type){OG_F64}, og_attr_float(node, "epsilon"));
}

bool og_hipdnn_fits_batch_norm(const og_node *node) {
    return !og_batch_norm_is_training(node) && og_attr_int(node, "spatial") &&
           og_input_type(node, 0)->rank > 1;
}

og_value *og_hipdnn_say_batch_norm(og_translator *t, const og_node *node, const char *kind) {
    const og_type *type = og_input_type(node, 0);
    og_value *x = og_translated(t, node, 0);
    if (x != NULL &&
        (x->type->rank < 2 || memcmp(x->type->dims, type->dims, 2 * sizeof(og_dim)) != 0))
        x = own_image(t, node, 0);
    if (x == NULL)
        return NULL;
    const og_type shape = per_channel(x->type);
    og_value *in[5];
    for (int i = 1; i < 5; i++)
        in[i] = og_hipdnn_image(t, node, i, &shape);
    return og_emit(t, kind, OG_IN(x, in[3], in[4], in[1], in[2], epsilon_of(t, node)), OG_NO_ATTRS);
}

/* A scale or a bias for each of the normalised elements. An absent one is zeros. */
static og_value *affine_part(og_translator *t, const og_node *node, int input, og_type shape) {
    if (og_input(node, input) == NULL)
        return og_emit_filled(t, &shape, 0);
    const og_type *type = og_input_type(node, input);
    if (!og_broadcasts_to(type, &shape))
        return og_refuse(t, "norm whose scale or bias differs between rows");
    shape.dtype = type->dtype;
    if (og_type_count(type) == og_type_count(&shape))
        return og_hipdnn_image(t, node, input, &shape);
    return og_hipdnn_emit_pointwise(t, "identity", OG_IN(own_image(t, node, input)), OG_NO_ATTRS,
                                    &shape);
}

og_value *og_hipdnn_say_layer_norm(og_translator *t, const og_node *node, const char *kind) {
    const int first = og_axis_of(node);
    og_type shape = *og_input_type(node, 0);
    for (int axis = 0; axis < first; axis++)
        shape.dims[axis] = 1;
    const og_attr phase = OG_STRING_ATTR("forward_phase", "INFERENCE");
    og_value *x = own_image(t, node, 0), *scale = affine_part(t, node, 1, shape);
    og_value *epsilon = epsilon_of(t, node);
    if (node->op == &og_op_rms_norm)
        return og_emit_as(t, kind, OG_IN(x, scale, epsilon), OG_ATTRS(phase),
                          og_output_type(node, 0));
    return og_emit_as(t, kind, OG_IN(x, scale, affine_part(t, node, 2, shape), epsilon),
                      OG_ATTRS(OG_INT_ATTR("normalized_dim_count", shape.rank - first), phase),
                      og_output_type(node, 0));
}
