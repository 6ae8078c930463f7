#include "ops/flow/dynamic.h"

static og_status refuse_input(const og_node *node, int input, const char *role, og_error *err) {
    return og_fail(err, OG_INVALID_GRAPH, "input %d is %s, which cannot be %s", input,
                   og_dtype_name(og_input_type(node, input)->dtype), role);
}

og_status og_check_tensor(const og_node *node, int input, const char *role, og_dtypes dtypes,
                          og_error *err) {
    if (og_input(node, input) != NULL && !og_dtype_in(og_input_type(node, input)->dtype, dtypes))
        return refuse_input(node, input, role, err);
    return OG_OK;
}

og_status og_check_sequence(const og_node *node, int input, og_error *err) {
    const og_dtype dtype = og_input_type(node, input)->dtype;
    if (dtype != (og_element_dtype(dtype) | OG_SEQUENCE))
        return refuse_input(node, input, "the sequence", err);
    return OG_OK;
}

og_status og_check_body(const og_node *node, int inputs, int outputs, og_error *err) {
    const og_graph *body = og_body_of(node);
    const int64_t own = (int64_t)body->inputs.count - node->capture_count;
    if (own != inputs || body->outputs.count != (size_t)outputs)
        return og_fail(err, OG_INVALID_GRAPH,
                       "the body has %" PRId64 " inputs and %zu outputs, but needs %d and %d", own,
                       body->outputs.count, inputs, outputs);
    return OG_OK;
}

og_status og_check_collected(const og_node *node, int index, og_error *err) {
    const og_dtype dtype = og_body_output_type(node, index)->dtype;
    if (!og_dtype_in(dtype, OG_DTYPES_ADDRESSED))
        return og_fail(err, OG_INVALID_GRAPH,
                       "the body's output %d is %s, which cannot be collected", index,
                       og_dtype_name(dtype));
    return OG_OK;
}

int og_count_body_outputs(const og_node *node) {
    return (int)og_body_of(node)->outputs.count;
}

og_type og_with_axis(const og_type *type, int axis, og_dim length) {
    og_type result = {type->dtype, type->rank + og_has_rank(type)};
    for (int i = 0; i < result.rank; i++)
        result.dims[i] = i == axis ? length : type->dims[i - (i > axis)];
    return result;
}

og_type og_without_axis(const og_type *type, int axis) {
    og_type result = {type->dtype, type->rank - og_has_rank(type)};
    for (int i = 0; i < result.rank; i++)
        result.dims[i] = type->dims[i + (i >= axis)];
    return result;
}

og_binding og_binding_slice(const og_binding *x, int axis, int64_t index) {
    const int64_t offset = og_type_count(&x->type) > 0 ? index * x->strides[axis] : 0;
    og_binding slice = {.type = og_without_axis(&x->type, axis),
                        .data = (char *)x->data + offset * (int64_t)og_dtype_size(x->type.dtype)};
    for (int i = 0; i < slice.type.rank; i++)
        slice.strides[i] = x->strides[i + (i >= axis)];
    return slice;
}

og_status og_make_output(og_dynamic_args *args, int output, const og_type *type, og_error *err) {
    og_block *block = &args->blocks[output][0];
    OG_TRY(og_type_check(type, err));
    OG_TRY(og_block_reserve(block, args->arena->allocator, og_type_bytes(type), err));
    args->outputs[output] = og_dense_binding(type, block->data);
    return OG_OK;
}

og_status og_read_single(const og_binding *tensor, const char *role, int64_t *out_value,
                         og_error *err) {
    if (og_type_count(&tensor->type) != 1)
        return og_fail(err, OG_INVALID_ARGUMENT, "%s has shape %s, but must be a single element",
                       role, og_shape_text(&tensor->type).text);
    *out_value = og_load_int(tensor->data, tensor->type.dtype, 0);
    return OG_OK;
}
