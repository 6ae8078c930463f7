#include "opgraph/npy.h"

#include "base/context.h"
#include "formats/npy/header.h"
#include "ir/binding.h"

/* A tensor with its shape and elements, in one allocation. */
typedef struct owned_tensor {
    og_tensor tensor; /* first, so that og_npy_free finds the rest */
    og_type type;
    const og_allocator *allocator;
    _Alignas(OG_ALIGNMENT) unsigned char elements[];
} owned_tensor;

/* The elements are uninitialised. NULL if there is no memory. */
static owned_tensor *new_tensor(const og_allocator *allocator, const og_type *type) {
    owned_tensor *owned = og_allocate(allocator, sizeof *owned + og_type_bytes(type));
    if (owned == NULL)
        return NULL;
    if (og_type_count(type) > 0) /* the last byte may stay half unused */
        owned->elements[og_type_bytes(type) - 1] = 0;
    owned->type = *type;
    owned->allocator = allocator;
    owned->tensor = (og_tensor){.struct_size = sizeof(og_tensor),
                                .dtype = type->dtype,
                                .rank = type->rank,
                                .dims = owned->type.dims,
                                .data = owned->elements};
    return owned;
}

static void free_tensor(owned_tensor *owned) {
    if (owned != NULL)
        og_release(owned->allocator, owned, sizeof *owned + og_type_bytes(&owned->type));
}

/* A row-major copy. NULL `strides` mean that `data` is row-major too. NULL if there is no memory.
 */
static owned_tensor *copy_dense(const og_allocator *allocator, const og_type *type,
                                const void *data, const int64_t *strides) {
    owned_tensor *copy = new_tensor(allocator, type);
    int64_t dense[OG_MAX_RANK];
    og_dense_strides(type->rank, type->dims, dense);
    if (copy != NULL)
        og_copy_tensor(type, copy->elements, dense, data, strides != NULL ? strides : dense);
    return copy;
}

/* The type in which NumPy holds the values of `dtype`. */
static og_dtype carrier_of(og_dtype dtype) {
    if (og_dtype_in(dtype, OG_DTYPES_PACKED_INTEGER))
        return og_dtype_is_signed(dtype) ? OG_I8 : OG_U8;
    return og_dtype_in(dtype, OG_DTYPES_STORAGE | OG_DTYPE_BIT(OG_BF16)) ? OG_F32 : dtype;
}

static og_status check_fits(const og_type *type, const void *elements, int bits, og_error *err) {
    const int lowest = type->dtype == OG_I8 ? -(1 << (bits - 1)) : 0;
    const int highest = lowest + (1 << bits) - 1;
    const int64_t count = og_type_count(type);
    for (int64_t i = 0; i < count; i++) {
        const int64_t value = og_load_int(elements, type->dtype, i);
        if (value < lowest || value > highest)
            return og_fail(err, OG_INVALID_FILE,
                           "it holds %" PRId64 ", but %d bits hold only %d to %d", value, bits,
                           lowest, highest);
    }
    return OG_OK;
}

/* Consumes `from`, and gives its values in another type. NULL if there is no memory. */
static owned_tensor *convert(owned_tensor *from, og_dtype dtype) {
    og_type type = from->type;
    type.dtype = dtype;
    owned_tensor *to = new_tensor(from->allocator, &type);
    const int64_t count = og_type_count(&type);
    for (int64_t i = 0; to != NULL && i < count; i++)
        og_store_double(to->elements, dtype, i,
                        og_load_double(from->elements, from->type.dtype, i));
    free_tensor(from);
    return to;
}

static void swap_byte_order(owned_tensor *owned) {
    const size_t item_size = og_dtype_size(owned->type.dtype), size = og_type_bytes(&owned->type);
    for (size_t start = 0; start < size; start += item_size)
        for (size_t low = start, high = start + item_size - 1; low < high; low++, high--) {
            const unsigned char byte = owned->elements[low];
            owned->elements[low] = owned->elements[high];
            owned->elements[high] = byte;
        }
}

/* NumPy takes any byte but 0 for true. */
static void normalise_bools(owned_tensor *owned) {
    const int64_t count = og_type_count(&owned->type);
    for (int64_t i = 0; i < count; i++)
        owned->elements[i] = owned->elements[i] != 0;
}

static og_status decode(const og_allocator *allocator, og_bytes file, og_dtype wanted,
                        og_tensor **out_tensor, og_error *err) {
    og_npy_header header;
    OG_TRY(og_npy_header_parse(file, &header, err));
    const og_type *type = &header.type;
    if (file.size - header.size < og_type_bytes(type))
        return og_fail(err, OG_INVALID_FILE, "truncated: %s %s needs %zu bytes, but %zu follow",
                       og_dtype_name(type->dtype), og_shape_text(type).text, og_type_bytes(type),
                       file.size - header.size);

    const bool converts =
        wanted != type->dtype && type->dtype == (wanted == OG_F16 ? OG_F32 : carrier_of(wanted));
    if (converts && !og_dtype_is_float(wanted))
        OG_TRY(check_fits(type, (const char *)file.data + header.size, og_dtype_bits(wanted), err));

    int64_t column_major[OG_MAX_RANK];
    for (int axis = 0; axis < type->rank; axis++)
        column_major[axis] = og_product(type->dims, axis);
    owned_tensor *owned = copy_dense(allocator, type, (const char *)file.data + header.size,
                                     header.column_major ? column_major : NULL);
    if (owned == NULL)
        return og_fail_no_memory(err);
    if (header.swapped)
        swap_byte_order(owned);
    if (type->dtype == OG_BOOL)
        normalise_bools(owned);
    if (converts)
        owned = convert(owned, wanted);
    if (owned == NULL)
        return og_fail_no_memory(err);
    *out_tensor = &owned->tensor;
    return OG_OK;
}

og_status og_npy_load(og_context *context, const char *path, og_dtype wanted,
                      og_tensor **out_tensor, og_error *err) {
    if (path == NULL || out_tensor == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "og_npy_load: path or out_tensor is NULL");
    og_bytes file;
    og_status status = og_file_map(path, &file, err);
    if (status == OG_OK) {
        status = decode(og_context_allocator(context), file, wanted, out_tensor, err);
        og_file_unmap(file);
    }
    return status == OG_OK ? OG_OK : og_error_wrap(err, status, "%s", path);
}

void og_npy_free(og_tensor *tensor) {
    free_tensor((owned_tensor *)tensor);
}

static og_status write_dense(const char *path, const og_type *type, const void *elements,
                             og_error *err) {
    char header[OG_NPY_HEADER_CAPACITY];
    const og_bytes parts[] = {{header, og_npy_header_format(type, header)},
                              {elements, og_type_bytes(type)}};
    return og_file_replace(path, parts, OG_COUNT_OF(parts), err);
}

static og_status save(const og_allocator *allocator, const char *path, const og_tensor *tensor,
                      og_error *err) {
    og_binding given;
    OG_TRY(og_binding_read(tensor, &given, err));
    const og_dtype carrier = carrier_of(given.type.dtype);
    if (given.type.dtype == carrier && og_binding_is_dense(&given))
        return write_dense(path, &given.type, given.data, err);

    owned_tensor *copy = copy_dense(allocator, &given.type, given.data, given.strides);
    if (copy != NULL && given.type.dtype != carrier)
        copy = convert(copy, carrier);
    if (copy == NULL)
        return og_fail_no_memory(err);
    const og_status status = write_dense(path, &copy->type, copy->elements, err);
    free_tensor(copy);
    return status;
}

og_status og_npy_save(og_context *context, const char *path, const og_tensor *tensor,
                      og_error *err) {
    if (path == NULL || tensor == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "og_npy_save: path or tensor is NULL");
    const og_status status = save(og_context_allocator(context), path, tensor, err);
    return status == OG_OK ? OG_OK : og_error_wrap(err, status, "%s", path);
}
