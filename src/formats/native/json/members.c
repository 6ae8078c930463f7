#include "formats/native/json/members.h"

#include <string.h>

static bool is_listed(const og_json_member *members, const char *key) {
    while (members->key != NULL && strcmp(members->key, key) != 0)
        members++;
    return members->key != NULL || (members->flags & OG_JSON_AND_OTHERS);
}

static og_status refuse_key(const og_json_member *members, const char *key, og_error *err) {
    char known[256] = "";
    for (const og_json_member *each = members; each->key != NULL; each++)
        if (each == members || strcmp(each->key, each[-1].key) != 0)
            snprintf(known + strlen(known), sizeof known - strlen(known), "%s%s",
                     each == members ? "" : ", ", each->key);
    return og_fail(err, OG_INVALID_FILE, "unknown key '%.200s'; the keys here are %s", key, known);
}

static og_status check_keys(json_object *object, const og_json_member *members, og_error *err) {
    struct json_object_iter each;
    json_object_object_foreachC(object, each) {
        if (each.key[0] != '_' && !is_listed(members, each.key))
            return refuse_key(members, each.key, err);
    }
    return OG_OK;
}

/* A failure's place is `name` and the item's index. */
static og_status take_items(og_json_reader *r, json_object *list, const char *name,
                            og_json_taker *take, void *out) {
    for (size_t i = 0; i < json_object_array_length(list); i++) {
        const og_status status = take(r, json_object_array_get_idx(list, i), out);
        if (status != OG_OK)
            return og_error_wrap(r->err, status, "%s[%zu]", name, i);
    }
    return OG_OK;
}

og_status og_json_take_list(og_json_reader *r, json_object *list, og_json_taker *take, void *out) {
    return json_object_is_type(list, json_type_array) ? take_items(r, list, "item", take, out)
                                                      : og_json_mismatch(list, "a list", r->err);
}

static og_status take_member(og_json_reader *r, json_object *value, const og_json_member *member) {
    if (value == NULL && (member->flags & OG_JSON_REQUIRED))
        return og_fail(r->err, OG_INVALID_FILE, "'%s' is missing", member->key);
    if (value == NULL || member->take == NULL)
        return OG_OK;
    if ((member->flags & OG_JSON_LIST) && json_object_is_type(value, json_type_array))
        return take_items(r, value, member->key, member->take, member->out);
    const og_status status = member->flags & OG_JSON_LIST
                                 ? og_json_mismatch(value, "a list", r->err)
                                 : member->take(r, value, member->out);
    return status == OG_OK ? OG_OK : og_error_wrap(r->err, status, "%s", member->key);
}

og_status og_json_take_object(og_json_reader *r, json_object *object,
                              const og_json_member *members) {
    if (!json_object_is_type(object, json_type_object))
        return og_json_mismatch(object, "an object", r->err);
    OG_TRY(check_keys(object, members, r->err));
    for (; members->key != NULL; members++)
        OG_TRY(take_member(r, json_object_object_get(object, members->key), members));
    return OG_OK;
}

og_status og_json_take_bool(og_json_reader *r, json_object *value, void *out) {
    return og_json_get_element(value, OG_BOOL, out, r->err);
}

og_status og_json_take_signed(og_json_reader *r, json_object *value, void *out) {
    return og_json_get_element(value, OG_I64, out, r->err);
}

og_status og_json_take_unsigned(og_json_reader *r, json_object *value, void *out) {
    return og_json_get_element(value, OG_U64, out, r->err);
}

og_status og_json_take_text(og_json_reader *r, json_object *value, void *out) {
    return og_json_get_text(value, &r->scratch, out, r->err);
}

og_status og_json_take_dtype(og_json_reader *r, json_object *value, void *out) {
    return og_dtype_from_name(json_object_get_string(value), out)
               ? OG_OK
               : og_json_mismatch(value, "an element type, such as \"float32\"", r->err);
}

og_status og_json_take_fpmath_mode(og_json_reader *r, json_object *value, void *out) {
    for (size_t i = 0; i < OG_COUNT_OF(og_fpmath_modes); i++) {
        if (strcmp(og_fpmath_modes[i], json_object_get_string(value)) == 0) {
            *(og_fpmath_mode *)out = (og_fpmath_mode)i;
            return OG_OK;
        }
    }
    return og_json_mismatch(value, "strict, bf16, f16, tf32 or any", r->err);
}

static og_status take_dim(og_json_reader *r, json_object *value, void *shape) {
    int64_t length = OG_UNKNOWN;
    const char *name = NULL;
    const json_type type = json_object_get_type(value);
    if (type == json_type_string || type == json_type_object)
        OG_TRY(og_json_take_text(r, value, &name));
    else if (type == json_type_int && json_object_get_int64(value) >= 0)
        OG_TRY(og_json_take_signed(r, value, &length));
    else if (type != json_type_null)
        return og_json_mismatch(value, "a length, a name or null", r->err);
    return og_add_dim(shape, length, name, r->err);
}

og_status og_json_take_shape(og_json_reader *r, json_object *value, void *out) {
    ((og_read_shape *)out)->has_rank = true;
    return og_json_take_list(r, value, take_dim, out);
}
