#include "base/abi.h"

#include <string.h>

og_status og_read_struct(const char *type_name, const void *given, void *out, size_t size,
                         og_error *err) {
    memset(out, 0, size);
    if (given == NULL)
        return OG_OK;
    const size_t given_size = *(const size_t *)given;
    if (given_size < sizeof(size_t))
        return og_fail(err, OG_INVALID_ARGUMENT, "%s.struct_size is not set", type_name);
    for (size_t i = size; i < given_size; i++)
        if (((const char *)given)[i] != 0)
            return og_fail(err, OG_UNSUPPORTED, "%s sets fields that version %s does not have",
                           type_name, OG_VERSION);
    memcpy(out, given, given_size < size ? given_size : size);
    return OG_OK;
}

void og_write_struct(void *out, const void *known, size_t size) {
    const size_t room = *(const size_t *)out, head = sizeof room;
    if (room <= head)
        return;
    memset((char *)out + head, 0, room - head);
    memcpy((char *)out + head, (const char *)known + head, (room < size ? room : size) - head);
}

const char *og_version(void) {
    return OG_VERSION;
}

int64_t og_name_id(const char *name) {
    uint64_t hash = 0xCBF29CE484222325U;
    for (; name != NULL && *name != '\0'; name++)
        hash = (hash ^ (unsigned char)*name) * 0x100000001B3U;
    return (int64_t)hash;
}
