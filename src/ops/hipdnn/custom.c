/* hipDNN's opaque node. Any graph may hold one, but it runs only as the custom op of its id. */
#include "ops/hipdnn/common.h"

#include "ops/custom.h"

static og_status infer(const og_node *node, og_type *outputs, og_error *err) {
    if (og_attr_get(node, "custom_op_id").string[0] == '\0')
        return og_fail(err, OG_INVALID_GRAPH, "custom_op_id is empty");
    const og_ints data = og_attr_ints(node, "data");
    for (int64_t i = 0; i < data.count; i++)
        if (data.data[i] < 0 || data.data[i] > UINT8_MAX)
            return og_fail(err, OG_INVALID_GRAPH, "data[%" PRId64 "] = %" PRId64 " is not a byte",
                           i, data.data[i]);
    for (int i = 0; i < node->output_count; i++) {
        outputs[i] = *og_hipdnn_declared(node, i);
        if (outputs[i].dtype == OG_DTYPE_UNSET || !og_type_is_static(&outputs[i]))
            return og_fail(err, OG_INVALID_GRAPH, "output %d needs a declared type and shape", i);
    }
    return OG_OK;
}

static og_status find_op(const og_node *node, const og_op_def **out_op, og_error *err) {
    const char *id = og_attr_get(node, "custom_op_id").string;
    const og_node *source = node->sources != NULL ? node->sources->node : node;
    const og_op_def *op = og_op_find(source->graph->root->context, id);
    if (op == NULL || og_callbacks_of(op) == NULL)
        return og_fail(err, OG_UNSUPPORTED, "no custom op '%s' is registered", id);
    if (og_attr_ints(node, "data").count > 0 && og_attr_spec_of(op, "data") == NULL)
        return og_fail(err, OG_UNSUPPORTED, "has data, but '%s' has no attribute 'data'", id);
    *out_op = op;
    return OG_OK;
}

static og_status check_results(const og_node *node, og_value *const *results, og_error *err) {
    for (int i = 0; i < node->output_count; i++) {
        const og_type *given = results[i]->type, *wanted = og_output_type(node, i);
        if (given->dtype != wanted->dtype || og_shapes_conflict(given, wanted))
            return og_fail(err, OG_INVALID_GRAPH, "output %d is %s %s, but '%s' gives %s %s", i,
                           og_dtype_name(wanted->dtype), og_shape_text(wanted).text,
                           og_attr_get(node, "custom_op_id").string, og_dtype_name(given->dtype),
                           og_shape_text(given).text);
    }
    return OG_OK;
}

/* Fails the builder, naming the node, unless `status` is OG_OK. */
static bool holds(og_builder *b, const og_node *node, og_status status) {
    if (status != OG_OK)
        og_error_prefix(b->err, "%s", og_node_text(node).text);
    return og_build_check(b, status);
}

static void expand(og_builder *b, const og_node *node, og_value **outputs) {
    const og_op_def *op = NULL;
    og_value **inputs = og_build_alloc(b, (size_t)node->input_count, sizeof(og_value *));
    if (inputs == NULL || !holds(b, node, find_op(node, &op, b->err)))
        return;
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = og_input(node, i);
    const og_attr *data = og_attr_find(node, "data");
    const og_outline outline = {.op = op,
                                .inputs = {inputs, node->input_count},
                                .attrs = {data, data != NULL && data->value.ints.count > 0},
                                .output_count = node->output_count};
    og_value **results = og_build_outline(b, &outline);
    if (results == NULL || !holds(b, node, check_results(node, results, b->err)))
        return;
    for (int i = 0; i < node->output_count; i++)
        outputs[i] = results[i];
}

/* Being inline, it is looked up when a session opens. */
const og_op_def og_op_hipdnn_custom = {
    OG_HIPDNN_ROW("CustomOp", 0, OG_VARIADIC, 1, OG_VARIADIC,
                  OG_TRAIT_INLINE | OG_TRAIT_OWN_TYPES | OG_TRAIT_SHAPED_BY_RESULTS),
    .dtypes = {OG_DTYPES_ANY},
    .attrs = {{"custom_op_id", OG_KIND_STRING, .required = true}, {"data", OG_KIND_INTS}},
    .infer = infer, .expand = expand};
