/* The JSON format. This folder is built only where json-c is found. */
#ifndef OG_FORMATS_NATIVE_JSON_JSON_H
#define OG_FORMATS_NATIVE_JSON_JSON_H

#include "formats/native/native.h"
#include "opgraph/attr.h"
#include "opgraph/value.h"

/* As og_native_read and og_native_write. */
OG_NODISCARD og_status og_json_read(og_graph *graph, og_bytes bytes, const char *path,
                                    og_error *err);
OG_NODISCARD og_status og_json_write(const og_graph *graph, og_target *target, og_error *err);

static inline const char *og_json_role_name(og_role role) {
    static const char *const names[] = {[OG_ROLE_RESULT] = "result",
                                        [OG_ROLE_INPUT] = "input",
                                        [OG_ROLE_CONSTANT] = "constant",
                                        [OG_ROLE_VARIABLE] = "variable"};
    return names[role];
}

/* For an attribute that is a bool, an int or a float, or a list of them. */
static inline og_dtype og_json_element_type(og_attr_kind kind) {
    if (kind == OG_KIND_BOOL || kind == OG_KIND_BOOLS)
        return OG_BOOL;
    return kind == OG_KIND_INT || kind == OG_KIND_INTS ? OG_I64 : OG_F64;
}

#endif
