#include "ops/given.h"

#include "ir/binding.h"

#include <string.h>

og_status og_read_given_name(og_arena *arena, const char *name, const char **out_copy,
                             og_error *err) {
    static const char allowed[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                  "0123456789_.:-";
    if (name == NULL || name[0] == '\0')
        return og_fail(err, OG_INVALID_ARGUMENT, "has no name");
    const size_t length = strspn(name, allowed);
    if (name[length] != '\0')
        return og_fail(err, OG_INVALID_ARGUMENT, "a name has only letters, digits and \"_.:-\"");
    *out_copy = og_arena_string(arena, name, length);
    return *out_copy != NULL ? OG_OK : og_fail_no_memory(err);
}

og_status og_read_given_tensor(og_arena *arena, const og_tensor *tensor, og_literal *out_literal,
                               og_error *err) {
    og_binding from;
    OG_TRY(og_binding_read_unaligned(tensor, &from, err));
    void *elements = og_arena_alloc(arena, og_type_bytes(&from.type), 1);
    if (elements == NULL)
        return og_fail_no_memory(err);
    og_binding_copy_dense(&from, elements);
    *out_literal = (og_literal){from.type, elements, .is_transient = true};
    return OG_OK;
}

og_status og_read_given_value(og_arena *arena, og_attr *attr, og_error *err) {
    OG_TRY(og_attr_check_value(attr, err));
    if (attr->kind != OG_KIND_TENSOR)
        return og_attr_copy_value(arena, attr) ? OG_OK : og_fail_no_memory(err);
    og_literal literal;
    OG_TRY(og_read_given_tensor(arena, attr->value.tensor, &literal, err));
    attr->value.tensor = og_tensor_of(arena, &literal);
    return attr->value.tensor != NULL ? OG_OK : og_fail_no_memory(err);
}

og_status og_callback_result(const char *callback, og_status status, const og_error *reported,
                             og_error *err) {
    if (status == OG_OK)
        return OG_OK;
    if ((unsigned)status > OG_BACKEND_ERROR)
        return og_fail(err, OG_INVALID_ARGUMENT, "%s returned %d, which is not a status", callback,
                       (int)status);
    if (reported->message[0] == '\0')
        return og_fail(err, status, "%s failed, and gave no cause", callback);
    return og_fail(err, status, "%.*s", (int)sizeof reported->message - 1, reported->message);
}
