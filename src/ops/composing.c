#include "ops/composing.h"

og_status og_check_present(const og_node *node, int input, const char *role, og_error *err) {
    if (og_input(node, input) == NULL)
        return og_fail(err, OG_INVALID_GRAPH, "%s (input %d) is missing", role, input);
    return OG_OK;
}

og_status og_check_same_dtype(const og_node *node, int input, int model, og_error *err) {
    const og_value *value = og_input(node, input), *other = og_input(node, model);
    if (value != NULL && other != NULL && value->type->dtype != other->type->dtype)
        return og_fail(err, OG_INVALID_GRAPH, "input %d is %s, but input %d is %s", input,
                       og_dtype_name(value->type->dtype), model, og_dtype_name(other->type->dtype));
    return OG_OK;
}

og_status og_refuse_input(const og_node *node, int input, const char *role, og_error *err) {
    if (og_input(node, input) != NULL)
        return og_fail(err, OG_UNSUPPORTED, "%s (input %d) is not supported", role, input);
    return OG_OK;
}

og_status og_refuse_attr(const og_node *node, const char *name, og_error *err) {
    const og_attr_spec *spec = og_attr_spec_of(node->op, name);
    const og_attr_value value = og_attr_get(node, name);
    const bool is_int = spec->kind == OG_KIND_INT;
    if (is_int ? value.i != spec->fallback.i : value.f != spec->fallback.f)
        return og_fail(err, OG_UNSUPPORTED, "%s = %g is not supported", name,
                       is_int ? (double)value.i : value.f);
    return OG_OK;
}

og_status og_infer_as(const og_node *node, const og_op_def *op, og_attrs attrs, og_type *outputs,
                      og_error *err) {
    og_node like = *node;
    like.op = op;
    like.attrs = attrs;
    return op->infer(&like, outputs, err);
}

og_status og_infer_through(const og_node *node, const og_op_def *op, const og_type *first,
                           const og_type *second, og_type *out_type, og_error *err) {
    og_value values[] = {{.type = first}, {.type = second}};
    og_use inputs[] = {{&values[0]}, {&values[1]}};
    og_node like = *node;
    like.op = op;
    like.inputs = inputs;
    like.input_count = second != NULL ? 2 : 1;
    like.output_count = 1;
    return op->infer(&like, out_type, err);
}

og_value *og_build_through(og_builder *b, const og_node *node, const og_op_def *op,
                           og_values inputs) {
    og_attr *attrs = og_build_alloc(b, (size_t)node->attrs.count, sizeof *attrs);
    int count = 0;
    for (int i = 0; attrs != NULL && i < node->attrs.count; i++)
        if (og_attr_spec_of(op, node->attrs.items[i].name) != NULL)
            attrs[count++] = node->attrs.items[i];
    return og_build(b, op, inputs, (og_attrs){attrs, count});
}

og_value *og_biased(og_builder *b, og_value *x, og_value *bias) {
    return x == NULL || bias == NULL ? x : og_plus(b, x, og_build_cast(b, bias, x->type->dtype));
}

og_value *og_clipped(og_builder *b, og_value *x, double low, double high) {
    og_value *min = og_real(b, low), *max = og_real(b, high);
    return og_build(b, &og_op_clip, OG_IN(x, min, max), OG_NO_ATTRS);
}

void og_build_output(og_builder *b, const og_node *node, og_value **outputs, int index,
                     og_value *x) {
    if (og_output(node, index) != NULL)
        outputs[index] = og_build_cast(b, x, og_output_type(node, index)->dtype);
}
