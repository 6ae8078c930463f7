/* Reading tensors and their types. */
#include "formats/onnx/importer.h"

enum { EXTERNAL_LOCATION = 1 };

static const char *other_kind(const og_onnx_type *type) {
    if (type->sequence_type != NULL || type->optional_type != NULL)
        return "nested sequence or optional";
    if (type->map_type.data != NULL)
        return "map";
    if (type->sparse_tensor_type.data != NULL)
        return "sparse tensor";
    return type->opaque_type.data != NULL ? "opaque" : NULL;
}

static og_status read_dim(og_importer *im, const og_onnx_dim *source, og_dim *out_dim) {
    *out_dim = source->dim_value.present ? og_max(source->dim_value.value, OG_DIM_UNKNOWN)
                                         : OG_DIM_UNKNOWN;
    if (source->dim_value.present || source->dim_param[0] == '\0')
        return OG_OK;
    return og_intern_symbol(im->root, source->dim_param, out_dim) ? OG_OK
                                                                  : og_fail_no_memory(im->err);
}

og_status og_onnx_read_type(og_importer *im, const og_onnx_type *source, og_type *out_type) {
    *out_type = og_type_unknown(OG_DTYPE_UNSET, OG_RANK_UNKNOWN);
    int flags = 0;
    if (source != NULL && source->optional_type != NULL) {
        source = source->optional_type->elem_type;
        flags |= OG_OPTIONAL;
    }
    if (source != NULL && source->sequence_type != NULL) {
        source = source->sequence_type->elem_type;
        flags |= OG_SEQUENCE;
    }
    if (source != NULL && other_kind(source) != NULL)
        return og_fail(im->err, OG_UNSUPPORTED, "%s types are not supported", other_kind(source));
    const og_onnx_tensor_type *tensor = source != NULL ? source->tensor_type : NULL;
    if (tensor == NULL)
        return OG_OK;
    if (tensor->elem_type != OG_DTYPE_UNSET)
        OG_TRY(og_check_dtype_code(tensor->elem_type, im->err));
    out_type->dtype =
        (og_dtype)(tensor->elem_type != OG_DTYPE_UNSET ? tensor->elem_type | flags : 0);
    if (tensor->shape == NULL || flags != 0)
        return OG_OK;
    OG_TRY(og_check_rank_limit((int64_t)tensor->shape->dims.count, im->err));
    out_type->rank = (int)tensor->shape->dims.count;
    for (int axis = 0; axis < out_type->rank; axis++)
        OG_TRY(read_dim(im, &tensor->shape->dims.items[axis], &out_type->dims[axis]));
    return og_type_check(out_type, im->err);
}

/* A literal that has its type, but no elements yet. */
static og_status start_literal(og_importer *im, int64_t dtype, const og_wire_runs *dims,
                               og_literal **out_literal) {
    OG_TRY(og_check_dtype_code(dtype, im->err));
    OG_TRY(og_check_rank_limit(og_varints_count(dims), im->err));
    *out_literal = OG_NEW(im->root->arena, og_literal, 1);
    if (*out_literal == NULL)
        return og_fail_no_memory(im->err);
    og_type *type = &(*out_literal)->type;
    type->dtype = (og_dtype)dtype;
    int64_t length;
    for (og_varints varints = {dims}; og_varints_next(&varints, &length);) {
        if (length < 0)
            return og_fail(im->err, OG_INVALID_FILE, "axis %d has length %" PRId64, type->rank,
                           length);
        type->dims[type->rank++] = length;
    }
    return og_type_check(type, im->err);
}

static og_status check_amount(og_importer *im, const og_type *type, size_t given, size_t needed,
                              const char *unit) {
    if (given != needed)
        return og_fail(im->err, OG_INVALID_FILE, "has %zu %s, but %s %s needs %zu", given, unit,
                       og_dtype_name(type->dtype), og_shape_text(type).text, needed);
    return OG_OK;
}

static og_status allocate_elements(og_importer *im, og_literal *literal, void **out_elements) {
    literal->data = *out_elements =
        og_arena_alloc(&im->storage->arena, og_type_bytes(&literal->type), 1);
    return *out_elements != NULL ? OG_OK : og_fail_no_memory(im->err);
}

/* Packed floats are laid out as raw data is. */
static og_status read_fixed(og_importer *im, const og_wire_runs *runs, og_literal *literal) {
    OG_TRY(check_amount(im, &literal->type, og_wire_runs_size(runs), og_type_bytes(&literal->type),
                        "bytes of data"));
    if (runs->count == 1) {
        literal->data = runs->items[0].data;
        return OG_OK;
    }
    void *elements;
    OG_TRY(allocate_elements(im, literal, &elements));
    og_wire_runs_join(runs, elements);
    return OG_OK;
}

/* An entry is a narrow float's bits, or a whole byte of 2-bit or 4-bit elements. */
static og_status read_varints(og_importer *im, const og_wire_runs *runs, og_literal *literal) {
    const og_type *type = &literal->type;
    const bool in_bytes = 8 % og_dtype_bits(type->dtype) == 0 && og_dtype_is_packed(type->dtype);
    OG_TRY(check_amount(im, type, (size_t)og_varints_count(runs),
                        in_bytes ? og_type_bytes(type) : (size_t)og_type_count(type),
                        in_bytes ? "bytes of data" : "elements"));
    void *elements;
    OG_TRY(allocate_elements(im, literal, &elements));
    int64_t value, index = 0;
    for (og_varints varints = {runs}; og_varints_next(&varints, &value);)
        og_store_bits(elements, in_bytes ? OG_U8 : type->dtype, index++,
                      type->dtype == OG_BOOL ? value != 0 : (uint64_t)value);
    return OG_OK;
}

static og_status read_elements(og_importer *im, const og_onnx_tensor *source, og_literal *literal) {
    if (source->data_location == EXTERNAL_LOCATION)
        return og_onnx_map_external(im, source, og_type_bytes(&literal->type), &literal->data);
    og_bytes raw = source->raw_data;
    if (raw.size > 0)
        return read_fixed(im, &(og_wire_runs){&raw, 1}, literal);
    switch (literal->type.dtype) {
    case OG_F32:
        return read_fixed(im, &source->float_data, literal);
    case OG_F64:
        return read_fixed(im, &source->double_data, literal);
    case OG_I64:
        return read_varints(im, &source->int64_data, literal);
    case OG_U32:
    case OG_U64:
        return read_varints(im, &source->uint64_data, literal);
    default:
        return read_varints(im, &source->int32_data, literal);
    }
}

/* Kernels rely on bools being 0 or 1, while a file may hold any byte for true. */
static og_status normalise_bools(og_importer *im, og_literal *literal) {
    const uint8_t *given = literal->data;
    const int64_t count = og_type_count(&literal->type);
    int64_t plain = 0;
    while (plain < count && given[plain] <= 1)
        plain++;
    if (plain == count)
        return OG_OK;
    void *elements;
    OG_TRY(allocate_elements(im, literal, &elements));
    for (int64_t i = 0; i < count; i++)
        og_store_int(elements, OG_BOOL, i, given[i]);
    return OG_OK;
}

og_status og_onnx_read_tensor(og_importer *im, const og_onnx_tensor *source,
                              const og_literal **out_literal) {
    if (source->segment.data != NULL)
        return og_fail(im->err, OG_UNSUPPORTED, "tensors in segments are not supported");
    og_literal *literal;
    OG_TRY(start_literal(im, source->data_type, &source->dims, &literal));
    OG_TRY(read_elements(im, source, literal));
    *out_literal = literal;
    return literal->type.dtype == OG_BOOL ? normalise_bools(im, literal) : OG_OK;
}

/* Where a sparse tensor's entry goes, or -1 if that is outside it. Indices are either offsets, or
 * rows of positions along each axis. */
static int64_t entry_offset(const og_literal *indices, int64_t entry, const og_type *dense) {
    const og_type flat = {.rank = 1, .dims = {og_type_count(dense)}};
    const og_type *indexed = indices->type.rank == 1 ? &flat : dense;
    int64_t offset = 0;
    for (int axis = 0; axis < indexed->rank; axis++) {
        const int64_t position =
            og_load_int(indices->data, indices->type.dtype, entry * indexed->rank + axis);
        if (position < 0 || position >= indexed->dims[axis])
            return -1;
        offset = offset * indexed->dims[axis] + position;
    }
    return offset;
}

static og_status scatter_entries(og_importer *im, const og_literal *values,
                                 const og_literal *indices, og_literal *dense) {
    const int64_t count = og_type_count(&values->type);
    const og_type expected = {.rank = indices->type.rank == 1 ? 1 : 2,
                              .dims = {count, dense->type.rank}};
    if (!og_same_shape(&indices->type, &expected) ||
        !og_dtype_in(indices->type.dtype, OG_DTYPES_SIGNED))
        return og_fail(im->err, OG_INVALID_FILE,
                       "its sparse indices are %s %s, but need to be integers %s",
                       og_dtype_name(indices->type.dtype), og_shape_text(&indices->type).text,
                       og_shape_text(&expected).text);
    void *elements;
    OG_TRY(allocate_elements(im, dense, &elements));
    const og_dtype dtype = dense->type.dtype;
    for (int64_t entry = 0; entry < count; entry++) {
        const int64_t offset = entry_offset(indices, entry, &dense->type);
        if (offset < 0)
            return og_fail(im->err, OG_INVALID_FILE, "sparse index %" PRId64 " is outside %s",
                           entry, og_shape_text(&dense->type).text);
        og_store_bits(elements, dtype, offset, og_load_bits(values->data, dtype, entry));
    }
    return OG_OK;
}

og_status og_onnx_read_sparse_tensor(og_importer *im, const og_onnx_sparse_tensor *source,
                                     const og_literal **out_literal) {
    static const og_literal no_indices = {{OG_I64, 1}};
    if (source->values == NULL)
        return og_fail(im->err, OG_INVALID_FILE, "a sparse tensor has no values");
    const og_literal *values, *indices = &no_indices;
    og_literal *dense;
    OG_TRY(og_onnx_read_tensor(im, source->values, &values));
    if (source->indices != NULL)
        OG_TRY(og_onnx_read_tensor(im, source->indices, &indices));
    OG_TRY(start_literal(im, values->type.dtype, &source->dims, &dense));
    im->densified_size += og_type_bytes(&dense->type);
    OG_TRY_LIMIT(&im->scratch, sparse_bytes, im->densified_size,
                 "the sparse tensors would take over %s when dense", im->err);
    *out_literal = dense;
    return scatter_entries(im, values, indices, dense);
}
