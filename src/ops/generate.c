/* Ops that make a tensor from attributes, shapes or a few numbers. */
#include "ops/family.h"
#include "ops/scalar.h"

static og_status infer_constant(const og_node *node, og_type *outputs, og_error *err) {
    if (node->attrs.count != 1)
        return og_fail(err, OG_INVALID_GRAPH, "needs exactly one value attribute, but has %d",
                       node->attrs.count);
    const og_attr *attr = &node->attrs.items[0];
    if (attr->kind == OG_KIND_TENSOR)
        outputs[0] = og_literal_of(attr->value.tensor).type;
    else if (attr->kind == OG_KIND_INTS)
        outputs[0] = (og_type){OG_I64, 1, {attr->value.ints.count}};
    else if (attr->kind == OG_KIND_FLOATS)
        outputs[0] = (og_type){OG_F32, 1, {attr->value.floats.count}};
    else
        outputs[0] = (og_type){attr->kind == OG_KIND_INT ? OG_I64 : OG_F32};
    return OG_OK;
}

static void expand_constant(og_builder *b, const og_node *node, og_value **outputs) {
    const og_attr *attr = &node->attrs.items[0];
    const og_attr_value *value = &attr->value;
    og_type type = *og_output_type(node, 0);
    if (attr->kind == OG_KIND_TENSOR) {
        const og_literal literal = og_literal_of(value->tensor);
        outputs[0] = og_build_literal(b, &literal);
    } else if (type.dtype == OG_I64) {
        outputs[0] = og_build_constant(b, &type, type.rank == 0 ? &value->i : value->ints.data);
    } else {
        type.dtype = OG_F64;
        const double *numbers = type.rank == 0 ? &value->f : value->floats.data;
        outputs[0] = og_build_cast(b, og_build_constant(b, &type, numbers), OG_F32);
    }
}

/* "sparse_value" holds the dense tensor. */
const og_op_def og_op_constant = {OG_ROW("Constant", 0, 0),
                                  .attrs = {{"value", OG_KIND_TENSOR},
                                            {"sparse_value", OG_KIND_TENSOR},
                                            {"value_int", OG_KIND_INT},
                                            {"value_ints", OG_KIND_INTS},
                                            {"value_float", OG_KIND_FLOAT},
                                            {"value_floats", OG_KIND_FLOATS}},
                                  .traits = OG_TRAIT_INLINE | OG_TRAIT_OWN_TYPES,
                                  .infer = infer_constant, .expand = expand_constant};

static og_status infer_constant_of_shape(const og_node *node, og_type *outputs, og_error *err) {
    const og_type type = og_literal_of(og_attr_get(node, "value").tensor).type;
    if (og_type_count(&type) != 1)
        return og_fail(err, OG_INVALID_GRAPH, "value has shape %s, but must be a single element",
                       og_shape_text(&type).text);
    og_list shape;
    OG_TRY(og_list_read(node, 0, "the shape", &shape, err));
    return og_list_as_shape(&shape, type.dtype, outputs, err);
}

static void expand_constant_of_shape(og_builder *b, const og_node *node, og_value **outputs) {
    const og_tensor *value = og_attr_get(node, "value").tensor;
    og_value *scalar = og_build_constant(b, &(og_type){value->dtype}, value->data);
    outputs[0] = og_build_binary(b, &og_op_expand, scalar, og_input(node, 0));
}

static const og_tensor float_zero = {sizeof float_zero, OG_F32, .data = (void *)&(const float){0}};

static const og_op_def constant_of_shape = {
    OG_ROW("ConstantOfShape", 1, 1),
    .dtypes = {OG_DTYPES_I64},
    .attrs = {{"value", OG_KIND_TENSOR, {.tensor = &float_zero}}},
    .shape_inputs = OG_INPUT_BIT(0),
    .traits = OG_TRAIT_INLINE | OG_TRAIT_OWN_TYPES,
    .infer = infer_constant_of_shape,
    .expand = expand_constant_of_shape};

/* Saturates at INT64_MAX, and is negative if there is no answer. */
static int64_t range_length(og_dtype dtype, og_scalar start, og_scalar limit, og_scalar delta) {
    if (og_dtype_is_float(dtype)) {
        const double count = ceil((limit.real - start.real) / delta.real);
        if (delta.real == 0 || isnan(count))
            return -1;
        return count >= 0x1p63 ? INT64_MAX : (int64_t)fmax(count, 0);
    }
    if (delta.integer == 0)
        return -1;
    const bool rises = delta.integer > 0;
    if (rises ? limit.integer <= start.integer : limit.integer >= start.integer)
        return 0;
    const uint64_t distance = rises ? limit.natural - start.natural : start.natural - limit.natural;
    const uint64_t count = (distance - 1) / (rises ? delta.natural : -delta.natural) + 1;
    return count > INT64_MAX ? INT64_MAX : (int64_t)count;
}

static og_status infer_range(const og_node *node, og_type *outputs, og_error *err) {
    static const char *const roles[] = {"start", "limit", "delta"};
    const og_dtype dtype = og_input_type(node, 0)->dtype;
    for (int i = 0; i < 3; i++)
        OG_TRY(og_check_single(node, i, roles[i], err));
    outputs[0] = og_type_unknown(dtype, 1);
    if (!og_shape_inputs_known(node))
        return OG_OK;
    outputs[0].dims[0] = range_length(dtype, og_scalar_load(og_input(node, 0)->data, dtype, 0),
                                      og_scalar_load(og_input(node, 1)->data, dtype, 0),
                                      og_scalar_load(og_input(node, 2)->data, dtype, 0));
    if (outputs[0].dims[0] < 0)
        return og_fail(err, OG_INVALID_GRAPH, "delta is 0, or the number of steps is NaN");
    return OG_OK;
}

static og_status run_range(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_type *out = og_output_type(args->node, 0);
    const og_dtype dtype = out->dtype;
    const og_scalar start = og_scalar_load(args->inputs[0], dtype, 0);
    const og_scalar delta = og_scalar_load(args->inputs[2], dtype, 0);
    for (int64_t i = 0; i < out->dims[0]; i++) {
        const og_scalar distance = og_scalar_mul(dtype, og_scalar_of(dtype, i), delta);
        og_scalar_store(args->outputs[0], dtype, i, og_scalar_add(dtype, start, distance));
    }
    return OG_OK;
}

const og_op_def og_op_range = {OG_ROW("Range", 3, 3),
                               .dtypes = {OG_DTYPES_FLOAT | OG_DTYPES_SIGNED},
                               .attrs = {{"stash_type", OG_KIND_INT, {.i = OG_F32}}},
                               .shape_inputs = OG_INPUT_BIT(0) | OG_INPUT_BIT(1) | OG_INPUT_BIT(2),
                               .infer = infer_range,
                               .reference = run_range};

static int64_t clamped_axis(const og_node *node, const char *name) {
    const int64_t axis = og_attr_int(node, name), rank = og_input_type(node, 0)->rank;
    return og_clamp(axis < 0 ? axis + rank : axis, 0, rank);
}

static og_status infer_shape(const og_node *node, og_type *outputs, og_error *err) {
    (void)err;
    outputs[0] = og_type_unknown(OG_I64, 1);
    if (og_has_rank(og_input_type(node, 0)))
        outputs[0].dims[0] = og_max(clamped_axis(node, "end") - clamped_axis(node, "start"), 0);
    return OG_OK;
}

static og_status run_shape(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_node *node = args->node;
    memcpy(args->outputs[0], og_input_type(node, 0)->dims + clamped_axis(node, "start"),
           og_type_bytes(og_output_type(node, 0)));
    return OG_OK;
}

const og_op_def og_op_shape = {
    OG_ROW("Shape", 1, 1),
    .dtypes = {OG_DTYPES_ANY},
    .attrs = {{"start", OG_KIND_INT}, {"end", OG_KIND_INT, {.i = INT64_MAX}}},
    .traits = OG_TRAIT_READS_ONLY_TYPES,
    .infer = infer_shape,
    .reference = run_shape};

static og_status infer_size(const og_node *node, og_type *outputs, og_error *err) {
    (void)node, (void)err;
    outputs[0] = (og_type){OG_I64};
    return OG_OK;
}

static og_status run_size(const og_kernel_args *args, og_error *err) {
    (void)err;
    og_store_int(args->outputs[0], OG_I64, 0, og_type_count(og_input_type(args->node, 0)));
    return OG_OK;
}

static const og_op_def size = {OG_ROW("Size", 1, 1), .dtypes = {OG_DTYPES_ANY},
                               .traits = OG_TRAIT_READS_ONLY_TYPES, .infer = infer_size,
                               .reference = run_size};

const og_op_entry og_generating_ops[] = {
    {&og_op_constant,
     1,
     {{"sparse_value", 11},
      {"value_int", 12},
      {"value_ints", 12},
      {"value_float", 12},
      {"value_floats", 12}}},
    {&constant_of_shape, 9},
    {&og_op_range, 11, {{"stash_type", 27}}},
    {&og_op_shape, 1, {{"start", 15}, {"end", 15}}},
    {&size, 1},
    {0},
};
