#include "descriptor/schema.h"

const char *og_descriptor_kind_name(og_descriptor_kind kind) {
    static const char *const names[] = {
        [OG_DESCRIPTOR_TENSOR] = "tensor",    [OG_DESCRIPTOR_OPERATION] = "operation",
        [OG_DESCRIPTOR_GRAPH] = "graph",      [OG_DESCRIPTOR_ENGINE_CHOICE] = "engine choice",
        [OG_DESCRIPTOR_PLAN] = "plan",        [OG_DESCRIPTOR_VARIANT_PACK] = "variant pack",
        [OG_DESCRIPTOR_SUBGRAPH] = "subgraph"};
    return (unsigned)kind < OG_COUNT_OF(names) ? names[kind] : NULL;
}

static bool is_dtype(int64_t item) {
    return item == OG_DTYPE_UNSET || og_is_dtype(item);
}

static bool is_role(int64_t item) {
    return item >= OG_ROLE_RESULT && item <= OG_ROLE_VARIABLE;
}

static bool is_fpmath_mode(int64_t item) {
    return item >= OG_FPMATH_STRICT && item <= OG_FPMATH_TF32;
}

static bool is_count(int64_t item) {
    return item >= 0;
}

static bool is_dim(int64_t item) {
    return item >= OG_UNKNOWN;
}

// clang-format off
#define ROW(id, ...) [id] = {#id, __VA_ARGS__}
#define DTYPE OG_TAG_INT, .accepts = is_dtype
#define DIMS OG_TAG_INT, OG_IS_LIST, .accepts = is_dim
#define NAMES OG_TAG_STRING, OG_IS_LIST | OG_TAKES_NULLS
#define TENSORS(traits) OG_TAG_DESCRIPTOR, OG_IS_LIST | (traits), OG_DESCRIPTOR_TENSOR
#define OPERATIONS(traits) OG_TAG_DESCRIPTOR, OG_IS_LIST | (traits), OG_DESCRIPTOR_OPERATION
// clang-format on

static const og_attribute attributes[] = {
    ROW(OG_TENSOR_UID, OG_TAG_UID),
    ROW(OG_TENSOR_NAME, OG_TAG_STRING),
    ROW(OG_TENSOR_DTYPE, DTYPE),
    ROW(OG_TENSOR_DIMS, DIMS),
    ROW(OG_TENSOR_DIM_NAMES, NAMES),
    ROW(OG_TENSOR_STRIDES, OG_TAG_INT, OG_IS_LIST),
    ROW(OG_TENSOR_IS_VIRTUAL, OG_TAG_BOOL),
    ROW(OG_TENSOR_ROLE, OG_TAG_INT, .accepts = is_role),
    ROW(OG_TENSOR_IS_BY_VALUE, OG_TAG_BOOL),
    ROW(OG_TENSOR_DATA, OG_TAG_BYTE, OG_IS_LIST),
    ROW(OG_TENSOR_DATA_DIMS, DIMS),
    ROW(OG_TENSOR_IS_RESOLVED, OG_TAG_BOOL),
    ROW(OG_TENSOR_DECLARED_DTYPE, DTYPE),
    ROW(OG_TENSOR_DECLARED_DIMS, DIMS),
    ROW(OG_TENSOR_DECLARED_DIM_NAMES, NAMES),
    ROW(OG_TENSOR_DECLARED_STRIDES, OG_TAG_INT, OG_IS_LIST),

    ROW(OG_OPERATION_KIND, OG_TAG_STRING),
    ROW(OG_OPERATION_NAME, OG_TAG_STRING),
    ROW(OG_OPERATION_ID, OG_TAG_UID),
    ROW(OG_OPERATION_COMPUTE_DTYPE, DTYPE),
    ROW(OG_OPERATION_INPUTS, TENSORS(OG_NEEDS_UIDS | OG_TAKES_NULLS)),
    ROW(OG_OPERATION_OUTPUTS, TENSORS(OG_NEEDS_UIDS | OG_TAKES_NULLS)),
    ROW(OG_OPERATION_CAPTURE_COUNT, OG_TAG_INT, .accepts = is_count),
    ROW(OG_OPERATION_CONTROLS, OPERATIONS(0)),

    ROW(OG_GRAPH_OPERATIONS, OPERATIONS(OG_APPENDS)),
    ROW(OG_GRAPH_COMPUTE_DTYPE, DTYPE),
    ROW(OG_GRAPH_INTERMEDIATE_DTYPE, DTYPE),
    ROW(OG_GRAPH_IO_DTYPE, DTYPE),
    ROW(OG_GRAPH_PREFERRED_ENGINE, OG_TAG_INT),
    ROW(OG_GRAPH_OVERRIDE_SHAPES, OG_TAG_BOOL),
    ROW(OG_GRAPH_PORTS_BY_UID, OG_TAG_BOOL),
    ROW(OG_GRAPH_FPMATH_MODE, OG_TAG_INT, .accepts = is_fpmath_mode),
    ROW(OG_GRAPH_FPMATH_APPLIES_TO_INT, OG_TAG_BOOL),
    ROW(OG_GRAPH_METADATA, OG_TAG_STRING, OG_IS_LIST),
    ROW(OG_GRAPH_NAME, OG_TAG_STRING),
    ROW(OG_GRAPH_INPUTS, TENSORS(OG_NEEDS_UIDS)),
    ROW(OG_GRAPH_CONSTANTS, TENSORS(OG_NEEDS_UIDS)),
    ROW(OG_GRAPH_OUTPUTS, TENSORS(OG_NEEDS_UIDS)),
    ROW(OG_GRAPH_OUTPUT_NAMES, NAMES),
    ROW(OG_GRAPH_OUTPUT_HINTS, TENSORS(OG_TAKES_NULLS)),
    ROW(OG_GRAPH_HANDLE, OG_TAG_HANDLE),

    ROW(OG_CHOICE_GRAPH, OG_TAG_DESCRIPTOR, .item_kind = OG_DESCRIPTOR_GRAPH),
    ROW(OG_CHOICE_ENGINE, OG_TAG_INT),
    ROW(OG_CHOICE_ENGINES, OG_TAG_INT, OG_IS_LIST | OG_IS_READ_ONLY),

    ROW(OG_PLAN_CHOICE, OG_TAG_DESCRIPTOR, .item_kind = OG_DESCRIPTOR_ENGINE_CHOICE),
    ROW(OG_PLAN_ENGINE, OG_TAG_INT, OG_IS_READ_ONLY),

    ROW(OG_PACK_UIDS, OG_TAG_UID, OG_IS_LIST),
    ROW(OG_PACK_POINTERS, OG_TAG_POINTER, OG_IS_LIST),
    ROW(OG_PACK_OVERRIDES, TENSORS(OG_NEEDS_UIDS)),
};

og_attribute og_attribute_for(const og_attr_spec *spec) {
    static const og_attribute forms[] = {
        [OG_KIND_BOOL] = {.tag = OG_TAG_BOOL},
        [OG_KIND_INT] = {.tag = OG_TAG_INT},
        [OG_KIND_FLOAT] = {.tag = OG_TAG_FLOAT},
        [OG_KIND_STRING] = {.tag = OG_TAG_STRING},
        [OG_KIND_BOOLS] = {.tag = OG_TAG_BOOL, OG_IS_LIST},
        [OG_KIND_INTS] = {.tag = OG_TAG_INT, OG_IS_LIST},
        [OG_KIND_FLOATS] = {.tag = OG_TAG_FLOAT, OG_IS_LIST},
        [OG_KIND_STRINGS] = {.tag = OG_TAG_STRING, OG_IS_LIST},
        [OG_KIND_TENSOR] = {.tag = OG_TAG_DESCRIPTOR, .item_kind = OG_DESCRIPTOR_TENSOR},
        [OG_KIND_GRAPH] = {.tag = OG_TAG_DESCRIPTOR, .item_kind = OG_DESCRIPTOR_SUBGRAPH}};
    og_attribute attribute = forms[spec->kind];
    attribute.name = spec->name;
    return attribute;
}

og_status og_find_own_attribute(const og_op_def *op, int64_t id, const og_attr_spec **out_spec,
                                og_error *err) {
    const og_attr_spec *found = NULL, *spec;
    for (size_t i = 0; (spec = og_attr_spec_at(op, i)) != NULL; i++) {
        if (og_name_id(spec->name) != id)
            continue;
        if (found != NULL)
            return og_fail(err, OG_UNSUPPORTED, "%s's attributes '%s' and '%s' have the same id",
                           op->name, found->name, spec->name);
        found = spec;
    }
    if (found == NULL)
        return og_fail(err, OG_UNSUPPORTED, "%s has no attribute %" PRId64, op->name, id);
    *out_spec = found;
    return OG_OK;
}

static bool has_attribute(og_descriptor_kind kind, int64_t id) {
    if (kind == OG_DESCRIPTOR_SUBGRAPH)
        return id != OG_GRAPH_HANDLE && has_attribute(OG_DESCRIPTOR_GRAPH, id);
    return id / OG_IDS_PER_KIND == kind && (size_t)id < OG_COUNT_OF(attributes) &&
           attributes[id].name != NULL;
}

og_status og_find_attribute(const og_descriptor *d, int64_t id, og_attribute *out_attribute,
                            og_error *err) {
    if (has_attribute(d->kind, id)) {
        *out_attribute = attributes[id];
        return OG_OK;
    }
    if (d->kind != OG_DESCRIPTOR_OPERATION || (uint64_t)id < OG_RESERVED_IDS)
        return og_fail(err, OG_UNSUPPORTED, "the %s descriptor has no attribute %" PRId64,
                       og_descriptor_kind_name(d->kind), id);
    if (d->op == NULL)
        return og_fail(err, OG_WRONG_STATE,
                       "an operation has no attributes of its own until OG_OPERATION_KIND is set");
    const og_attr_spec *spec = NULL;
    OG_TRY(og_find_own_attribute(d->op, id, &spec, err));
    *out_attribute = og_attribute_for(spec);
    return OG_OK;
}

og_status og_check_descriptor(const og_descriptor *d, og_descriptor_kind kind, bool must_be_final,
                              og_error *err) {
    const char *name = og_descriptor_kind_name(kind);
    if (d == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "the %s descriptor is NULL", name);
    if (d->kind != kind)
        return og_fail(err, OG_INVALID_ARGUMENT, "the descriptor's kind is %s, not %s",
                       og_descriptor_kind_name(d->kind), name);
    if (must_be_final && !d->is_finalized)
        return og_fail(err, OG_WRONG_STATE, "the %s descriptor is not finalized", name);
    return OG_OK;
}

static og_status check_held(const og_attribute *attribute, const og_descriptor *item,
                            og_error *err) {
    if (item == NULL && (attribute->traits & OG_TAKES_NULLS))
        return OG_OK;
    OG_TRY(og_check_descriptor(item, attribute->item_kind, true, err));
    if ((attribute->traits & OG_NEEDS_UIDS) && og_find_slot(item, OG_TENSOR_UID) == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "the tensor has no uid");
    return OG_OK;
}

static og_status check_item(const og_attribute *attribute, og_field given, size_t index,
                            og_error *err) {
    if (attribute->tag == OG_TAG_DESCRIPTOR)
        return check_held(attribute, og_field_descriptor(given, index), err);
    if (attribute->tag == OG_TAG_STRING && !(attribute->traits & OG_TAKES_NULLS) &&
        og_field_string(given, index) == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "the string is NULL");
    const int64_t *ints = given.items;
    if (attribute->accepts != NULL && !attribute->accepts(ints[index]))
        return og_fail(err, OG_INVALID_ARGUMENT, "cannot be %" PRId64, ints[index]);
    return OG_OK;
}

og_status og_check_items(const og_attribute *attribute, og_field given, og_error *err) {
    if (!(attribute->traits & OG_IS_LIST) && given.count != 1)
        return og_fail(err, OG_INVALID_ARGUMENT, "takes one item, not %zu", given.count);
    if (given.count > (attribute->tag == OG_TAG_BYTE ? (size_t)PTRDIFF_MAX : (size_t)INT_MAX))
        return og_fail(err, OG_INVALID_ARGUMENT, "%zu items are too many", given.count);
    if (given.count > 0 && given.items == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "the items are NULL");
    for (size_t i = 0; attribute->tag != OG_TAG_BYTE && i < given.count; i++) {
        const og_status status = check_item(attribute, given, i, err);
        if (status != OG_OK)
            return og_error_wrap(err, status, "item %zu", i);
    }
    return OG_OK;
}
