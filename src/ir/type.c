#include "ir/type.h"

#include <stdio.h>

og_dim og_dim_add(og_dim a, og_dim b) {
    og_dim sum;
    if (a == 0 || b == 0)
        return a + b;
    if (!og_dim_is_known(a) || !og_dim_is_known(b))
        return OG_DIM_UNKNOWN;
    return og_checked_add(a, b, &sum) ? sum : INT64_MAX;
}

og_dim og_dim_mul(og_dim a, og_dim b) {
    og_dim product;
    if (a == 0 || a == 1 || b == 0 || b == 1)
        return a * b;
    if (!og_dim_is_known(a) || !og_dim_is_known(b))
        return OG_DIM_UNKNOWN;
    return og_checked_mul(a, b, &product) ? product : INT64_MAX;
}

og_dim og_dim_product(const og_dim *dims, int count) {
    og_dim product = 1;
    for (int i = 0; i < count; i++)
        product = og_dim_mul(product, dims[i]);
    return product;
}

og_type og_type_unknown(og_dtype dtype, int rank) {
    og_type type = {.dtype = dtype, .rank = rank};
    for (int axis = 0; axis < rank; axis++)
        type.dims[axis] = OG_DIM_UNKNOWN;
    return type;
}

bool og_type_is_static(const og_type *type) {
    for (int axis = 0; axis < type->rank; axis++)
        if (!og_dim_is_known(type->dims[axis]))
            return false;
    return type->rank != OG_RANK_UNKNOWN;
}

void og_copy_tensor(const og_type *type, void *to, const int64_t *to_strides, const void *from,
                    const int64_t *from_strides) {
    const int rank = type->rank;
    if (!og_dtype_is_packed(type->dtype)) {
        og_copy_strided(rank, type->dims, og_dtype_size(type->dtype), to, to_strides, from,
                        from_strides);
        return;
    }
    int64_t index[OG_MAX_RANK] = {0};
    for (bool more = og_type_count(type) > 0; more; more = og_next_index(rank, type->dims, index))
        og_store_bits(to, type->dtype, og_offset_of(rank, index, to_strides),
                      og_load_bits(from, type->dtype, og_offset_of(rank, index, from_strides)));
}

bool og_shapes_conflict(const og_type *a, const og_type *b) {
    for (int axis = 0; axis < og_min(a->rank, b->rank); axis++)
        if (og_dims_conflict(a->dims[axis], b->dims[axis]))
            return true;
    return og_dims_conflict(a->rank, b->rank);
}

bool og_same_shape(const og_type *a, const og_type *b) {
    if (a->rank != b->rank)
        return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->dims[axis] != b->dims[axis])
            return false;
    return true;
}

bool og_same_type(const og_type *a, const og_type *b) {
    return a->dtype == b->dtype && og_same_shape(a, b);
}

og_key og_key_add_type(og_key key, const og_type *type) {
    key = og_key_add(key, (uint64_t)type->dtype << 32 | (uint32_t)type->rank);
    for (int axis = 0; axis < type->rank; axis++)
        key = og_key_add(key, (uint64_t)type->dims[axis]);
    return key;
}

og_status og_type_check(const og_type *type, og_error *err) {
    og_dim count = 1;
    for (int axis = 0; axis < type->rank; axis++)
        count = og_dim_mul(count, og_max(type->dims[axis], 1));
    if (count > OG_MAX_ELEMENTS)
        return og_fail(err, OG_UNSUPPORTED, "shape %s is over the limit of 2^48 elements",
                       og_shape_text(type).text);
    return OG_OK;
}

static og_dim dim_from_end(const og_type *type, int distance) {
    return distance <= type->rank ? type->dims[type->rank - distance] : 1;
}

og_status og_broadcast(og_type *type, const og_type *other, og_error *err) {
    if (type->rank == OG_RANK_UNKNOWN || other->rank == OG_RANK_UNKNOWN) {
        type->rank = OG_RANK_UNKNOWN;
        return OG_OK;
    }
    og_type result = {.dtype = type->dtype, .rank = (int)og_max(type->rank, other->rank)};
    for (int distance = 1; distance <= result.rank; distance++) {
        const og_dim a = dim_from_end(type, distance), b = dim_from_end(other, distance);
        og_dim *dim = &result.dims[result.rank - distance];
        if (a == b || a == 1 || b == 1)
            *dim = a == 1 ? b : a;
        else if (og_dims_conflict(a, b))
            return og_fail(err, OG_INVALID_GRAPH, "shapes %s and %s do not broadcast",
                           og_shape_text(type).text, og_shape_text(other).text);
        else
            *dim = og_max(og_max(a, b), OG_DIM_UNKNOWN);
    }
    *type = result;
    return OG_OK;
}

bool og_broadcasts_to(const og_type *from, const og_type *to) {
    if (to->rank == OG_RANK_UNKNOWN)
        return true;
    for (int distance = 1; distance <= from->rank; distance++) {
        const og_dim dim = dim_from_end(from, distance);
        if (dim != 1 && og_dims_conflict(dim, dim_from_end(to, distance)))
            return false;
    }
    return from->rank <= to->rank;
}

og_status og_resolve_axis(int64_t axis, int rank, int *out_axis, og_error *err) {
    if (axis < -rank || axis >= rank)
        return og_fail(err, OG_INVALID_GRAPH, "axis %" PRId64 " is outside rank %d", axis, rank);
    *out_axis = (int)(axis < 0 ? axis + rank : axis);
    return OG_OK;
}

og_text og_shape_text(const og_type *type) {
    if (type->rank == OG_RANK_UNKNOWN)
        return (og_text){"[...]"};
    og_text shape = {"["};
    _Static_assert(sizeof shape.text > OG_MAX_RANK * 20 + 2, "the longest shape must fit");
    char *end = shape.text + 1;
    for (int axis = 0; axis < type->rank; axis++) {
        if (axis > 0)
            *end++ = ',';
        if (og_dim_is_known(type->dims[axis]))
            end += snprintf(end, 20, "%" PRId64, type->dims[axis]);
        else
            *end++ = '?';
    }
    *end = ']';
    return shape;
}
