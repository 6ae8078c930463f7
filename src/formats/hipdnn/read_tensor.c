/* Reading a tensor, and the plain members that nodes have too. */
#include "formats/hipdnn/reader.h"

#include <string.h>
#include <strings.h>

og_status og_hipdnn_blame(og_hipdnn_reader *r, const char *key, og_status status) {
    return status == OG_OK ? OG_OK : og_error_wrap(r->err, status, "%s", key);
}

og_status og_hipdnn_get_element(og_hipdnn_reader *r, json_object *object, const char *key,
                                og_dtype dtype, void *out) {
    json_object *value = json_object_object_get(object, key);
    return value == NULL ? OG_OK
                         : og_hipdnn_blame(r, key, og_json_get_element(value, dtype, out, r->err));
}

og_status og_hipdnn_get_text(og_hipdnn_reader *r, json_object *object, const char *key,
                             const char **out) {
    json_object *value = json_object_object_get(object, key);
    if (value != NULL && !json_object_is_type(value, json_type_string))
        return og_hipdnn_blame(r, key, og_json_mismatch(value, "a string", r->err));
    if (value != NULL)
        *out = json_object_get_string(value);
    return OG_OK;
}

og_status og_hipdnn_get_dtype(og_hipdnn_reader *r, json_object *object, const char *key,
                              og_dtype *out) {
    const char *name = NULL;
    OG_TRY(og_hipdnn_get_text(r, object, key, &name));
    if (name == NULL)
        return OG_OK;
    for (const og_hipdnn_dtype *each = og_hipdnn_dtypes; each->name != NULL; each++) {
        if (strcasecmp(name, each->name) == 0) {
            *out = each->dtype;
            return OG_OK;
        }
    }
    return og_fail(r->err, OG_UNSUPPORTED, "%s: the type '%.200s' is not supported", key, name);
}

og_status og_hipdnn_require(og_hipdnn_reader *r, json_object *object, const char *key) {
    if (!json_object_is_type(object, json_type_object))
        return og_json_mismatch(object, "an object", r->err);
    if (json_object_object_get(object, key) == NULL)
        return og_fail(r->err, OG_INVALID_FILE, "'%s' is missing", key);
    return OG_OK;
}

og_status og_hipdnn_get_ints(og_hipdnn_reader *r, json_object *list, og_ints *out) {
    if (!json_object_is_type(list, json_type_array))
        return og_json_mismatch(list, "a list of integers", r->err);
    const size_t count = json_object_array_length(list);
    int64_t *items = OG_NEW(&r->scratch, int64_t, count);
    if (items == NULL)
        return og_fail_no_memory(r->err);
    for (size_t i = 0; i < count; i++)
        OG_TRY(og_json_get_element(json_object_array_get_idx(list, i), OG_I64, &items[i], r->err));
    *out = (og_ints){items, (int64_t)count};
    return OG_OK;
}

static og_key uid_key(int64_t uid) {
    return og_key_add((og_key){0}, (uint64_t)uid);
}

og_hipdnn_tensor *og_hipdnn_find_tensor(const og_hipdnn_reader *r, int64_t uid) {
    return og_map_get(&r->by_uid, uid_key(uid));
}

/* A number for each axis, `least` or more. An absent list is empty. */
static og_status read_axes(og_hipdnn_reader *r, json_object *object, const char *key, int64_t least,
                           int64_t *numbers, int *out_count) {
    json_object *list = json_object_object_get(object, key);
    og_ints ints = {0};
    if (list != NULL)
        OG_TRY(og_hipdnn_blame(r, key, og_hipdnn_get_ints(r, list, &ints)));
    if (ints.count > OG_MAX_RANK)
        return og_fail(r->err, OG_UNSUPPORTED, "%s has %" PRId64 " entries, over the limit of %d",
                       key, ints.count, OG_MAX_RANK);
    for (int i = 0; i < ints.count; i++)
        if ((numbers[i] = ints.data[i]) < least)
            return og_fail(r->err, OG_INVALID_FILE, "%s[%d] cannot be %" PRId64, key, i,
                           numbers[i]);
    *out_count = (int)ints.count;
    return OG_OK;
}

static og_status read_shape(og_hipdnn_reader *r, json_object *object, og_hipdnn_tensor *tensor) {
    og_value_desc *desc = &tensor->desc;
    int stride_count = 0;
    OG_TRY(read_axes(r, object, "dims", 1, tensor->dims, &desc->rank));
    OG_TRY(read_axes(r, object, "strides", 0, tensor->strides, &stride_count));
    if (stride_count != 0 && stride_count != desc->rank)
        return og_fail(r->err, OG_INVALID_FILE, "has %d dims, but %d strides", desc->rank,
                       stride_count);
    desc->dims = desc->rank > 0 ? tensor->dims : NULL;
    desc->strides = stride_count > 0 ? tensor->strides : NULL;
    return OG_OK;
}

static og_status find_value_type(og_hipdnn_reader *r, const char *name, og_dtype *out_dtype) {
    for (const og_hipdnn_dtype *each = og_hipdnn_dtypes; each->name != NULL; each++) {
        if (each->value_type != NULL && strcasecmp(name, each->value_type) == 0) {
            *out_dtype = each->dtype;
            return OG_OK;
        }
    }
    return og_fail(r->err, OG_INVALID_FILE, "value_type cannot be '%.200s'", name);
}

/* The value is spelled in its own type, and then converted to the tensor's. */
static og_status read_scalar(og_hipdnn_reader *r, json_object *object, og_hipdnn_tensor *tensor) {
    og_value_desc *desc = &tensor->desc;
    const char *value_type = NULL;
    OG_TRY(og_hipdnn_get_text(r, object, "value_type", &value_type));
    if (value_type == NULL && json_object_object_get(object, "value") == NULL)
        return OG_OK;
    og_dtype spelled = og_hipdnn_is_raw(desc->dtype) ? OG_U8 : desc->dtype;
    if (value_type != NULL)
        OG_TRY(find_value_type(r, value_type, &spelled));
    else if (spelled == OG_DTYPE_UNSET)
        return og_fail(r->err, OG_INVALID_FILE, "has a value, but no type");
    uint64_t element = 0;
    OG_TRY(og_hipdnn_require(r, object, "value"));
    OG_TRY(og_hipdnn_get_element(r, object, "value", spelled, &element));
    desc->dtype = desc->dtype != OG_DTYPE_UNSET ? desc->dtype : spelled;
    desc->data = &tensor->scalar;
    if (spelled == desc->dtype || (spelled == OG_U8 && og_dtype_bits(desc->dtype) == 8))
        tensor->scalar = desc->dtype == OG_BOOL ? element != 0 : element;
    else
        og_store_double(&tensor->scalar, desc->dtype, 0, og_load_double(&element, spelled, 0));
    return OG_OK;
}

static og_status read_fields(og_hipdnn_reader *r, json_object *object, og_hipdnn_tensor *tensor) {
    og_value_desc *desc = &tensor->desc;
    if (json_object_object_get(object, "ragged_offset_tensor_uid") != NULL)
        return og_fail(r->err, OG_UNSUPPORTED,
                       "ragged tensors (ragged_offset_tensor_uid) are not supported");
    OG_TRY(og_hipdnn_get_text(r, object, "name", &desc->name));
    OG_TRY(og_hipdnn_get_dtype(r, object, "data_type", &desc->dtype));
    OG_TRY(og_hipdnn_get_element(r, object, "virtual", OG_BOOL, &tensor->is_virtual));
    OG_TRY(og_hipdnn_get_element(r, object, "is_runtime_pass_by_value", OG_BOOL,
                                 &tensor->is_runtime_scalar));
    OG_TRY(read_shape(r, object, tensor));
    OG_TRY(read_scalar(r, object, tensor));
    desc->is_by_value = desc->data != NULL || tensor->is_runtime_scalar;
    if (desc->is_by_value && og_dim_product(tensor->dims, desc->rank) != 1)
        return og_fail(r->err, OG_INVALID_FILE, "is passed by value, but has several elements");
    if (desc->dtype == OG_DTYPE_UNSET)
        desc->dtype =
            tensor->is_virtual ? r->graph->options.intermediate_dtype : r->graph->options.io_dtype;
    return OG_OK;
}

og_status og_hipdnn_read_tensor(og_hipdnn_reader *r, json_object *object) {
    int64_t uid = 0;
    OG_TRY(og_hipdnn_require(r, object, "uid"));
    OG_TRY(og_hipdnn_get_element(r, object, "uid", OG_I64, &uid));
    if (og_hipdnn_find_tensor(r, uid) != NULL)
        return og_fail(r->err, OG_INVALID_FILE, "uid %" PRId64 " is listed twice", uid);
    og_hipdnn_tensor *tensor = OG_NEW(&r->scratch, og_hipdnn_tensor, 1);
    if (tensor == NULL || !og_map_put(&r->by_uid, uid_key(uid), tensor) ||
        !OG_PUSH(&r->scratch, &r->tensors, tensor))
        return og_fail_no_memory(r->err);
    tensor->desc = (og_value_desc){sizeof tensor->desc, .has_uid = true, .uid = (uint64_t)uid};
    const og_status status = read_fields(r, object, tensor);
    return status == OG_OK ? OG_OK : og_error_wrap(r->err, status, "uid %" PRId64, uid);
}
