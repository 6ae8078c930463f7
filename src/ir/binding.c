#include "ir/binding.h"

#include "base/abi.h"

/* The bytes from a tensor's lowest element to the end of its highest, counted from its first. */
typedef struct span {
    int64_t low, high;
} span;

/* False if the strides reach beyond any memory. */
static bool find_span(const og_binding *tensor, span *out) {
    const og_type *type = &tensor->type;
    *out = (span){0, 0};
    if (og_type_count(type) == 0)
        return true;
    for (int axis = 0; axis < type->rank; axis++) {
        int64_t reach;
        if (!og_checked_mul(tensor->strides[axis], type->dims[axis] - 1, &reach) ||
            reach > OG_MAX_ELEMENTS || reach < -OG_MAX_ELEMENTS)
            return false;
        *(reach < 0 ? &out->low : &out->high) += reach;
    }
    *out = (span){-(int64_t)og_dtype_bytes(type->dtype, -out->low),
                  (int64_t)og_dtype_bytes(type->dtype, out->high + 1)};
    return true;
}

og_reach og_binding_reach(const og_binding *tensor) {
    span around;
    find_span(tensor, &around);
    const uintptr_t first = (uintptr_t)tensor->data;
    return (og_reach){first + (uintptr_t)around.low, first + (uintptr_t)around.high};
}

static og_status read_layout(const og_tensor *tensor, og_binding *out, og_error *err) {
    if (tensor->rank < 0 || tensor->rank > OG_MAX_RANK)
        return og_fail(err, OG_INVALID_ARGUMENT, "the rank is %d, not 0 to %d", tensor->rank,
                       OG_MAX_RANK);
    if (tensor->rank > 0 && tensor->dims == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "dims is NULL");
    *out = (og_binding){.type = {.dtype = tensor->dtype, .rank = tensor->rank}};
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (tensor->dims[axis] < 0)
            return og_fail(err, OG_INVALID_ARGUMENT, "axis %d has the length %" PRId64, axis,
                           tensor->dims[axis]);
        out->type.dims[axis] = tensor->dims[axis];
    }
    if (og_type_check(&out->type, NULL) != OG_OK)
        return og_fail(err, OG_INVALID_ARGUMENT, "shape %s has over 2^48 elements",
                       og_shape_text(&out->type).text);
    og_dense_strides(tensor->rank, tensor->dims, out->strides);
    for (int axis = 0; axis < tensor->rank && tensor->strides != NULL; axis++)
        if (tensor->dims[axis] > 1 && og_type_count(&out->type) > 0)
            out->strides[axis] = tensor->strides[axis];
    if (!find_span(out, &(span){0}))
        return og_fail(err, OG_INVALID_ARGUMENT, "the strides reach over 2^48 elements");
    return OG_OK;
}

og_status og_binding_read_unaligned(const og_tensor *given, og_binding *out, og_error *err) {
    og_tensor tensor;
    OG_TRY(og_read_struct("og_tensor", given, &tensor, sizeof tensor, err));
    if (og_dtype_size(tensor.dtype) == 0)
        return og_fail(err, OG_INVALID_ARGUMENT, "%d is not an element type", (int)tensor.dtype);
    OG_TRY(read_layout(&tensor, out, err));
    static int64_t no_elements;
    out->data = og_type_count(&out->type) == 0 ? &no_elements : tensor.data;
    if (out->data == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "data is NULL");
    return OG_OK;
}

og_status og_binding_read(const og_tensor *given, og_binding *out, og_error *err) {
    OG_TRY(og_binding_read_unaligned(given, out, err));
    if (((uintptr_t)out->data & (og_dtype_size(out->type.dtype) - 1)) != 0)
        return og_fail(err, OG_INVALID_ARGUMENT, "data is not aligned for %s",
                       og_dtype_name(out->type.dtype));
    return OG_OK;
}

void og_binding_copy_dense(const og_binding *from, void *to) {
    const og_type *type = &from->type;
    int64_t strides[OG_MAX_RANK];
    og_dense_strides(type->rank, type->dims, strides);
    if (og_type_count(type) > 0) /* the last byte may be half unused */
        ((uint8_t *)to)[og_type_bytes(type) - 1] = 0;
    og_copy_tensor(type, to, strides, from->data, from->strides);
    uint8_t *bools = to;
    for (int64_t i = type->dtype == OG_BOOL ? og_type_count(type) : 0; i-- > 0;)
        bools[i] = bools[i] != 0;
}
