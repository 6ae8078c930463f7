/* Tensors whose elements lie in other files. */
#include "formats/onnx/importer.h"

#include "base/limits.h"

#include <stdlib.h>
#include <string.h>

static og_status map_new_file(og_importer *im, const char *real_path, og_bytes **out_file) {
    og_bytes *file = *out_file = OG_NEW(&im->scratch, og_bytes, 1);
    if (file == NULL || !og_map_put(&im->files, og_key_of_text(real_path), file))
        return og_fail_no_memory(im->err);
    OG_TRY(og_storage_map(im->storage, real_path, file, im->err));
    im->mapped_size += file->size;
    return OG_OK;
}

static og_status find_file(og_importer *im, const char *location, og_bytes **out_file) {
    const og_key key = og_key_add_key(og_key_of_text("location"), og_key_of_text(location));
    *out_file = og_map_get(&im->files, key);
    if (*out_file != NULL)
        return OG_OK;
    char real_path[PATH_MAX];
    OG_TRY(og_file_locate(im->path, location, real_path, im->err));
    *out_file = og_map_get(&im->files, og_key_of_text(real_path));
    if (*out_file == NULL)
        OG_TRY(map_new_file(im, real_path, out_file));
    return og_map_put(&im->files, key, *out_file) ? OG_OK : og_fail_no_memory(im->err);
}

/* NULL if the key is absent. */
static const char *find_entry(const og_onnx_tensor *source, const char *key) {
    for (size_t i = 0; i < source->external_data.count; i++)
        if (strcmp(source->external_data.items[i].key, key) == 0)
            return source->external_data.items[i].value;
    return NULL;
}

/* Leaves `*number` as it is if the key is absent. */
static og_status read_number(og_importer *im, const og_onnx_tensor *source, const char *key,
                             uint64_t *number) {
    const char *text = find_entry(source, key);
    if (text == NULL)
        return OG_OK;
    if (text[0] == '\0' || text[strspn(text, "0123456789")] != '\0')
        return og_fail(im->err, OG_INVALID_FILE, "the %s cannot be '%.50s'", key, text);
    *number = strtoull(text, NULL, 10); /* saturates, beyond any file's size */
    return OG_OK;
}

static og_status find_bytes(og_importer *im, const og_onnx_tensor *source, const char *location,
                            size_t size, const void **out_data) {
    uint64_t offset = 0, length = size;
    og_bytes *file;
    OG_TRY(read_number(im, source, "offset", &offset));
    OG_TRY(read_number(im, source, "length", &length));
    if (length != size)
        return og_fail(im->err, OG_INVALID_FILE,
                       "the length is %" PRIu64 ", but the tensor needs %zu bytes", length, size);
    OG_TRY(find_file(im, location, &file));
    if (offset > file->size || size > file->size - offset)
        return og_fail(
            im->err, OG_INVALID_FILE,
            "the file is truncated: it has %zu bytes, but %zu are needed from byte %" PRIu64,
            file->size, size, offset);
    /* Bytes that tensors share may be read for each. */
    im->claimed_size += size;
    if (im->claimed_size > im->mapped_size)
        OG_TRY_LIMIT(&im->scratch, folding_work, im->claimed_size - im->mapped_size,
                     "the tensors that share weights would take over %s steps", im->err);
    *out_data = (const char *)file->data + offset;
    return OG_OK;
}

og_status og_onnx_map_external(og_importer *im, const og_onnx_tensor *source, size_t size,
                               const void **out_data) {
    const char *location = find_entry(source, "location");
    if (location == NULL)
        return og_fail(im->err, OG_INVALID_FILE, "its external data has no location");
    const og_status status = find_bytes(im, source, location, size, out_data);
    return status == OG_OK ? OG_OK
                           : og_error_wrap(im->err, status, "external data '%.500s'", location);
}
