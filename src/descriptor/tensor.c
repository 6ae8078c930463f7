/* Reading and checking tensor descriptors. */
#include "descriptor/kinds.h"

static og_status read_shape(og_field dims, og_type *type, og_error *err) {
    if (dims.count > OG_MAX_RANK)
        return og_fail(err, OG_UNSUPPORTED, "the rank is %zu, not 0 to %d", dims.count,
                       OG_MAX_RANK);
    type->rank = dims.items != NULL ? (int)dims.count : OG_RANK_UNKNOWN;
    for (int axis = 0; axis < type->rank; axis++)
        type->dims[axis] = ((const int64_t *)dims.items)[axis];
    return og_type_check(type, err);
}

static og_status check_per_axis(const char *what, og_field list, og_field dims, og_error *err) {
    if (list.items != NULL && (dims.items == NULL || list.count != dims.count))
        return og_fail(err, OG_INVALID_ARGUMENT, "the tensor has %zu %s, but %zu dims", list.count,
                       what, dims.count);
    return OG_OK;
}

/* The elements from the first to the last; -1 if a stride is negative or they are too many. */
static int64_t count_reached(const og_type *type, const int64_t *strides) {
    if (strides == NULL || og_type_count(type) == 0)
        return og_type_count(type);
    int64_t count = 1;
    for (int axis = 0; axis < type->rank; axis++) {
        int64_t reach;
        if (!og_checked_mul(type->dims[axis] - 1, strides[axis], &reach) || reach < 0 ||
            reach > OG_MAX_ELEMENTS)
            return -1;
        count += reach;
    }
    return count;
}

static og_status read_data(const og_fields *fields, const og_type *type, og_tensor_form *form,
                           og_error *err) {
    const og_field data = OG_FIELD(fields, OG_TENSOR_DATA);
    const og_field dims = OG_FIELD(fields, OG_TENSOR_DATA_DIMS);
    og_type data_type = *type, *given = &data_type;
    form->desc.data = data.items;
    form->desc.data_rank = (int)dims.count;
    form->desc.data_dims = dims.items;
    if (dims.items != NULL && (data.items == NULL || form->desc.role != OG_ROLE_INPUT))
        return og_fail(err, OG_INVALID_ARGUMENT, "only an input's default can have its own dims");
    if (data.items == NULL)
        return OG_OK;
    if (dims.items != NULL)
        OG_TRY(read_shape(dims, given, err));
    if (given->dtype == OG_DTYPE_UNSET || !og_type_is_static(given))
        return og_fail(err, OG_INVALID_ARGUMENT, "data needs a type and a fixed shape");
    if (og_shapes_conflict(type, given))
        return og_fail(err, OG_INVALID_ARGUMENT, "the tensor has shape %s, but its data %s",
                       og_shape_text(type).text, og_shape_text(given).text);
    if (!form->has_role)
        form->desc.role = OG_ROLE_CONSTANT;
    const int64_t count =
        count_reached(given, form->desc.role == OG_ROLE_CONSTANT ? form->desc.strides : NULL);
    if (count < 0)
        return og_fail(err, OG_INVALID_ARGUMENT, "the strides reach outside the data");
    /* Packed elements may come in a buffer with a byte for each. */
    if (data.count != og_dtype_bytes(given->dtype, count) &&
        data.count != (size_t)count * og_dtype_size(given->dtype))
        return og_fail(err, OG_INVALID_ARGUMENT, "the data has %zu bytes, but needs %zu",
                       data.count, og_dtype_bytes(given->dtype, count));
    return OG_OK;
}

/* `first` is the type's attribute, which the dims, their names and the strides follow. */
static og_status read_layout(const og_fields *fields, int first, og_type *out_type,
                             og_value_desc *desc, og_error *err) {
    const og_field dims = OG_FIELD(fields, first + 1), names = OG_FIELD(fields, first + 2);
    const og_field strides = OG_FIELD(fields, first + 3);
    *out_type = (og_type){(og_dtype)og_field_int(OG_FIELD(fields, first))};
    OG_TRY(read_shape(dims, out_type, err));
    OG_TRY(check_per_axis("dim names", names, dims, err));
    OG_TRY(check_per_axis("strides", strides, dims, err));
    desc->dtype = out_type->dtype;
    desc->rank = out_type->rank;
    desc->dims = dims.items;
    desc->dim_names = names.items;
    desc->strides = strides.items;
    return OG_OK;
}

og_status og_read_tensor_form(const og_getter *getter, const og_descriptor *tensor,
                              og_tensor_form *out_form, og_error *err) {
    og_fields f;
    OG_TRY(og_get_fields(getter, tensor, OG_TENSOR_UID, OG_TENSOR_DECLARED_STRIDES, &f, err));
    *out_form = (og_tensor_form){
        .desc = {.struct_size = sizeof(og_value_desc),
                 .role = (og_role)og_field_int(OG_FIELD(&f, OG_TENSOR_ROLE)),
                 .name = og_field_string(OG_FIELD(&f, OG_TENSOR_NAME), 0),
                 .borrows_data = tensor->keeper != NULL,
                 .is_by_value = og_field_bool(OG_FIELD(&f, OG_TENSOR_IS_BY_VALUE))},
        .has_role = OG_FIELD(&f, OG_TENSOR_ROLE).count > 0,
        .is_virtual = og_field_bool(OG_FIELD(&f, OG_TENSOR_IS_VIRTUAL))};
    og_type type;
    OG_TRY(read_layout(&f, OG_TENSOR_DTYPE, &type, &out_form->desc, err));
    if (og_field_bool(OG_FIELD(&f, OG_TENSOR_IS_RESOLVED)))
        OG_TRY(read_layout(&f, OG_TENSOR_DECLARED_DTYPE, &type, &out_form->desc, err));
    OG_TRY(read_data(&f, &type, out_form, err));
    if (out_form->is_virtual && out_form->desc.role != OG_ROLE_RESULT)
        return og_fail(err, OG_INVALID_ARGUMENT, "only a result can be virtual");
    return OG_OK;
}

og_status og_finalize_tensor(og_descriptor *tensor, og_error *err) {
    og_tensor_form form;
    return og_read_tensor_form(&og_plain_getter, tensor, &form, err);
}
