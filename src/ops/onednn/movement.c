/* Ops that compute nothing: they move, convert or number elements, or only stand in a graph. */
#include "ops/onednn/recipe.h"

static og_status infer_concat(const og_node *node, og_type *outputs, og_error *err) {
    for (int i = 0; i < node->input_count; i++)
        if (og_input(node, i) == NULL)
            return og_fail(err, OG_INVALID_GRAPH, "input %d is missing", i);
    return og_infer_as(node, &og_op_concat, node->attrs, outputs, err);
}

enum { MOST_PIECES = 64 };

static void expand_concat(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *pieces[MOST_PIECES];
    for (int i = 0; i < node->input_count; i++)
        pieces[i] = og_input(node, i);
    outputs[0] = og_build(b, &og_op_concat, (og_values){pieces, node->input_count}, node->attrs);
}

static og_status infer_reshape(const og_node *node, og_type *outputs, og_error *err) {
    const og_attrs attrs = OG_ATTRS(*og_attr_find(node, "shape"),
                                    OG_INT_ATTR("allowzero", !og_attr_bool(node, "special_zero")));
    return og_infer_as(node, &og_op_reshape, attrs, outputs, err);
}

static void expand_reshape(og_builder *b, const og_node *node, og_value **outputs) {
    outputs[0] = og_build_shaped(b, og_input(node, 0), og_output_type(node, 0));
}

/* An empty order reverses the axes, as ONNX's absent one does. */
static og_attrs perm_of(const og_node *node, og_attr *perm) {
    *perm = *og_attr_find(node, "order");
    perm->name = "perm";
    return (og_attrs){perm, perm->value.ints.count > 0};
}

static og_status infer_transpose(const og_node *node, og_type *outputs, og_error *err) {
    const og_status status =
        og_infer_as(node, &og_op_transpose, perm_of(node, &(og_attr){0}), outputs, err);
    return status == OG_OK ? OG_OK : og_error_wrap(err, status, "order");
}

static void expand_transpose(og_builder *b, const og_node *node, og_value **outputs) {
    outputs[0] =
        og_build(b, &og_op_transpose, OG_IN(og_input(node, 0)), perm_of(node, &(og_attr){0}));
}

/* Where nothing is declared, float32 becomes bfloat16. */
static og_status infer_type_cast(const og_node *node, og_type *outputs, og_error *err) {
    const og_dtype from = og_input_type(node, 0)->dtype;
    og_dtype to = og_declared(node, 0)->dtype;
    if (to == OG_DTYPE_UNSET)
        to = from == OG_F32 ? OG_BF16 : OG_F32;
    if (!og_dtype_in(to, OG_ONEDNN_FLOATS) || (from == OG_F32) == (to == OG_F32))
        return og_fail(err, OG_INVALID_GRAPH,
                       "casts only between float32 and a 16-bit float, not from %s to %s",
                       og_dtype_name(from), og_dtype_name(to));
    outputs[0] = *og_input_type(node, 0);
    outputs[0].dtype = to;
    return OG_OK;
}

/* A Reorder thus comes to nothing: strides are the planner's business. */
static void expand_cast(og_builder *b, const og_node *node, og_value **outputs) {
    outputs[0] = og_build_cast(b, og_unrounded_input(node, 0), og_output_type(node, 0)->dtype);
}

static og_status infer_gen_index(const og_node *node, og_type *outputs, og_error *err) {
    int axis;
    OG_TRY(og_node_axis(node, &axis, err));
    outputs[0] = *og_input_type(node, 0);
    outputs[0].dtype = OG_I32;
    if (og_dim_at(outputs, axis) > INT32_MAX)
        return og_fail(err, OG_INVALID_GRAPH, "axis %d of %s is too long for int32 indices", axis,
                       og_shape_text(outputs).text);
    return OG_OK;
}

static void expand_gen_index(og_builder *b, const og_node *node, og_value **outputs) {
    const og_type *type = og_output_type(node, 0);
    const int axis = og_axis_of(node);
    og_value *start = og_build_scalar(b, OG_I32, 0), *step = og_build_scalar(b, OG_I32, 1);
    og_value *limit = og_build_scalar(b, OG_I32, (double)type->dims[axis]);
    og_value *range = og_build(b, &og_op_range, OG_IN(start, limit, step), OG_NO_ATTRS);
    outputs[0] = og_build_expand(b, og_build_trailing_axes(b, range, type->rank - 1 - axis),
                                 type->rank, type->dims);
}

static og_status infer_declared(const og_node *node, og_type *outputs, og_error *err) {
    (void)err;
    for (int i = 0; i < node->output_count; i++)
        outputs[i] = *og_declared(node, i);
    return OG_OK;
}

static void expand_end(og_builder *b, const og_node *node, og_value **outputs) {
    (void)b, (void)node, (void)outputs;
}

static void refuse_wildcard(og_builder *b, const og_node *node, og_value **outputs) {
    (void)outputs;
    og_build_check(b, og_fail(b->err, OG_UNSUPPORTED,
                              "%s: stands for an op that only its framework can run",
                              og_node_text(node).text));
}

#define STANDS_IN_GRAPH                                                                            \
    .dtypes = {OG_DTYPES_ANY}, .infer = infer_declared,                                            \
    .traits = OG_TRAIT_EFFECT | OG_TRAIT_INLINE | OG_TRAIT_OWN_TYPES | OG_TRAIT_MIXED_TYPES |      \
              OG_TRAIT_SHAPED_BY_RESULTS

const og_op_def og_op_onednn_end = {
    .name = "onednn.End", .inputs = {1, 1}, STANDS_IN_GRAPH, .expand = expand_end};

const og_op_def og_op_onednn_wildcard = {.name = "onednn.Wildcard",
                                         .inputs = {0, OG_VARIADIC},
                                         .outputs = {0, OG_VARIADIC},
                                         STANDS_IN_GRAPH,
                                         .expand = refuse_wildcard};

// clang-format off
#define AXIS {"axis", OG_KIND_INT, .required = true}
#define MOVES(kind, max_inputs, inference, expansion, ...) \
    OG_ONEDNN(kind, 1, max_inputs, 1, 1, .dtypes = {OG_DTYPES_ALL}, .attrs = {__VA_ARGS__}, \
              .fusion = OG_FUSION_INJECTIVE, .infer = (inference), .expand = (expansion))

const og_op_entry og_onednn_movements[] = {
    MOVES("Concat", MOST_PIECES, infer_concat, expand_concat, AXIS),
    MOVES("StaticReshape", 1, infer_reshape, expand_reshape,
          {"shape", OG_KIND_INTS, .required = true},
          {"special_zero", OG_KIND_BOOL, .required = true}),
    MOVES("StaticTranspose", 1, infer_transpose, expand_transpose,
          {"order", OG_KIND_INTS, .required = true}),
    MOVES("Reorder", 1, og_infer_same, expand_cast, {0}),
    OG_ONEDNN("TypeCast", 1, 1, 1, 1, .dtypes = {OG_ONEDNN_FLOATS}, .traits = OG_TRAIT_OWN_TYPES,
              .fusion = OG_FUSION_ELEMENTWISE, .infer = infer_type_cast, .expand = expand_cast),
    OG_ONEDNN("GenIndex", 1, 1, 1, 1, .dtypes = {OG_ONEDNN_FLOATS}, .attrs = {AXIS},
              .traits = OG_TRAIT_READS_ONLY_TYPES, .fusion = OG_FUSION_INJECTIVE,
              .infer = infer_gen_index, .expand = expand_gen_index),
    {&og_op_onednn_end},
    {&og_op_onednn_wildcard},
    {0},
};
// clang-format on
