/* The checks and readers that inference functions are made of. */
#include "ops/family.h"

og_status og_infer_same(const og_node *node, og_type *outputs, og_error *err) {
    (void)err;
    outputs[0] = *og_input_type(node, 0);
    return OG_OK;
}

og_status og_infer_along_axis(const og_node *node, og_type *outputs, og_error *err) {
    int axis;
    OG_TRY(og_node_axis(node, &axis, err));
    return og_infer_same(node, outputs, err);
}

og_status og_infer_broadcast(const og_node *node, og_type *outputs, og_error *err) {
    outputs[0] = *og_input_type(node, 0);
    for (int i = 1; i < node->input_count; i++)
        if (og_input(node, i) != NULL)
            OG_TRY(og_broadcast(outputs, og_input_type(node, i), err));
    return OG_OK;
}

og_dim og_element_count(const og_type *type) {
    return og_has_rank(type) ? og_dim_product(type->dims, type->rank) : OG_DIM_UNKNOWN;
}

og_status og_check_rank_limit(int64_t rank, og_error *err) {
    if (rank > OG_MAX_RANK)
        return og_fail(err, OG_UNSUPPORTED, "rank %" PRId64 " is over the limit of %d", rank,
                       OG_MAX_RANK);
    return OG_OK;
}

/* NULL if the input is absent or its rank unknown, so that there is nothing to check. */
static const og_type *ranked_input(const og_node *node, int input) {
    const og_value *value = og_input(node, input);
    return value != NULL && og_has_rank(value->type) ? value->type : NULL;
}

og_status og_check_rank(const og_node *node, int input, const char *role, int min, int max,
                        og_error *err) {
    const og_type *type = ranked_input(node, input);
    if (type == NULL || (type->rank >= min && type->rank <= max))
        return OG_OK;
    const bool too_low = type->rank < min;
    const char *latitude = too_low ? " or more" : " or less";
    return og_fail(err, OG_INVALID_GRAPH, "%s has shape %s, but needs rank %d%s", role,
                   og_shape_text(type).text, too_low ? min : max, min == max ? "" : latitude);
}

og_status og_check_single(const og_node *node, int input, const char *role, og_error *err) {
    const og_type *type = ranked_input(node, input);
    if (type != NULL && og_dims_conflict(og_element_count(type), 1))
        return og_fail(err, OG_INVALID_GRAPH, "%s has shape %s, but must be a single element", role,
                       og_shape_text(type).text);
    return OG_OK;
}

og_status og_check_vector(const og_node *node, int input, const char *role, og_dim length,
                          og_error *err) {
    const og_type *type = ranked_input(node, input);
    if (type != NULL && (type->rank != 1 || og_dims_conflict(type->dims[0], length)))
        return og_fail(err, OG_INVALID_GRAPH, "%s has shape %s, but needs %s", role,
                       og_shape_text(type).text,
                       og_shape_text(&(og_type){.rank = 1, .dims = {length}}).text);
    return OG_OK;
}

og_status og_check_broadcasts(const og_node *node, int input, const char *role, const og_type *to,
                              og_error *err) {
    const og_type *type = ranked_input(node, input);
    if (type != NULL && !og_broadcasts_to(type, to))
        return og_fail(err, OG_INVALID_GRAPH, "%s has shape %s, which does not broadcast to %s",
                       role, og_shape_text(type).text, og_shape_text(to).text);
    return OG_OK;
}

og_status og_check_shape(const og_node *node, int input, const char *role, const og_type *wanted,
                         og_error *err) {
    const og_value *value = og_input(node, input);
    if (value != NULL && og_shapes_conflict(value->type, wanted))
        return og_fail(err, OG_INVALID_GRAPH, "%s has shape %s, but needs %s", role,
                       og_shape_text(value->type).text, og_shape_text(wanted).text);
    return OG_OK;
}

og_status og_read_length(const og_node *node, int input, const char *role, int64_t least,
                         og_dim fallback, og_dim *out_length, og_error *err) {
    const og_value *value = og_input(node, input);
    *out_length = value != NULL ? OG_DIM_UNKNOWN : fallback;
    OG_TRY(og_check_single(node, input, role, err));
    if (value == NULL || value->data == NULL)
        return OG_OK;
    *out_length = og_load_int(value->data, value->type->dtype, 0);
    if (*out_length < least)
        return og_fail(err, OG_INVALID_GRAPH, "%s cannot be %" PRId64, role, *out_length);
    return OG_OK;
}

og_status og_read_dtype(const og_node *node, const char *name, og_dtypes allowed,
                        og_dtype *out_dtype, og_error *err) {
    int64_t code = og_attr_int(node, name);
    if (code == 0 && og_attr_find(node, name) == NULL)
        code = og_input_type(node, 0)->dtype;
    OG_TRY(og_check_dtype_code(code, err));
    *out_dtype = (og_dtype)code;
    if (!og_dtype_in(*out_dtype, allowed))
        return og_fail(err, OG_INVALID_GRAPH, "the output cannot be %s", og_dtype_name(*out_dtype));
    return OG_OK;
}

og_status og_node_axis(const og_node *node, int *out_axis, og_error *err) {
    const og_type *x = ranked_input(node, 0);
    *out_axis = 0;
    return x == NULL ? OG_OK : og_resolve_axis(og_attr_int(node, "axis"), x->rank, out_axis, err);
}

int og_axis_of(const og_node *node) {
    const int axis = (int)og_attr_int(node, "axis");
    return axis < 0 ? axis + og_input_type(node, 0)->rank : axis;
}

og_status og_list_read(const og_node *node, int input, const char *name, og_list *out_list,
                       og_error *err) {
    const og_value *value = og_input(node, input);
    const og_attr *attr = og_attr_find(node, name);
    *out_list = (og_list){.given = value != NULL || attr != NULL, .known = true, .dtype = OG_I64};
    if (value != NULL && attr != NULL)
        return og_fail(err, OG_INVALID_GRAPH, "'%s' is both an input and an attribute", name);
    if (attr != NULL) {
        out_list->data = attr->value.ints.data;
        out_list->count = attr->value.ints.count;
    } else if (value != NULL) {
        const og_type *type = value->type;
        OG_TRY(og_check_rank(node, input, name, 0, 1, err));
        out_list->data = value->data;
        out_list->dtype = type->dtype;
        out_list->count = type->rank == 0 ? 1 : og_max(og_dim_at(type, 0), OG_DIM_UNKNOWN);
        out_list->known = value->data != NULL || out_list->count == 0;
    }
    return OG_OK;
}

og_status og_axes_resolve(const og_list *list, int rank, int64_t default_count, og_axes *out_axes,
                          og_error *err) {
    *out_axes = (og_axes){0};
    const int64_t count = list->given ? list->count : default_count;
    for (int64_t i = 0; i < count; i++) {
        int axis;
        OG_TRY(og_resolve_axis(list->given ? og_list_int(list, i) : i, rank, &axis, err));
        if (out_axes->bits >> axis & 1)
            return og_fail(err, OG_INVALID_GRAPH, "axis %d is listed twice", axis);
        out_axes->bits |= 1U << axis;
        out_axes->items[out_axes->count++] = axis;
    }
    return OG_OK;
}

og_status og_list_as_shape(const og_list *list, og_dtype dtype, og_type *out_type, og_error *err) {
    OG_TRY(og_check_rank_limit(list->count, err));
    *out_type = og_type_unknown(dtype, (int)list->count);
    for (int axis = 0; list->known && axis < out_type->rank; axis++) {
        out_type->dims[axis] = og_list_int(list, axis);
        if (out_type->dims[axis] < 0)
            return og_fail(err, OG_INVALID_GRAPH, "axis %d cannot have length %" PRId64, axis,
                           out_type->dims[axis]);
    }
    return OG_OK;
}

og_status og_check_dtype_code(int64_t code, og_error *err) {
    static const char *const unsupported[] = {
        [0] = "undefined", [8] = "string", [14] = "complex64", [15] = "complex128"};
    if ((uint64_t)code < OG_COUNT_OF(unsupported) && unsupported[code] != NULL)
        return og_fail(err, OG_UNSUPPORTED, "element type %s is not supported", unsupported[code]);
    if ((uint64_t)code > INT_MAX || og_dtype_bits((og_dtype)code) == 0)
        return og_fail(err, OG_UNSUPPORTED, "element type %" PRId64 " is unknown", code);
    return OG_OK;
}
