/* Reading json-c's tree by tables, with errors that name the place. */
#ifndef OG_FORMATS_NATIVE_JSON_MEMBERS_H
#define OG_FORMATS_NATIVE_JSON_MEMBERS_H

#include "formats/native/json/scalars.h"
#include "formats/native/loader.h"

typedef struct og_json_reader {
    og_loader loader;
    og_arena scratch;
    og_error *err;
    const char *path;      /* may be NULL */
    const char *side_name; /* NULL without a side file */
    og_bytes side_file;
    size_t copied_size; /* of all that attributes have taken from it */
} og_json_reader;

typedef og_status og_json_taker(og_json_reader *r, json_object *value, void *out);

enum {
    OG_JSON_REQUIRED = 1,
    OG_JSON_LIST = 2,      /* each item is taken in turn */
    OG_JSON_AND_OTHERS = 4 /* on the end of a table: keys that it lacks are ignored */
};

typedef struct og_json_member {
    const char *key;
    og_json_taker *take; /* NULL for one that the caller looks at */
    void *out;
    unsigned flags;
} og_json_member;

#define OG_JSON_MEMBERS(...) ((const og_json_member[]){__VA_ARGS__, {NULL}})

/* Takes the members in the order of the table, which ends at a NULL key. A key that is listed
 * twice in a row is taken twice. A null counts as absent. Any other key is refused, unless it
 * starts with an underscore. */
OG_NODISCARD og_status og_json_take_object(og_json_reader *r, json_object *object,
                                           const og_json_member *members);

OG_NODISCARD og_status og_json_take_list(og_json_reader *r, json_object *list, og_json_taker *take,
                                         void *out);

/* Into a bool, int64_t, uint64_t, const char *, og_dtype, og_fpmath_mode and og_read_shape. */
og_json_taker og_json_take_bool, og_json_take_signed, og_json_take_unsigned, og_json_take_text,
    og_json_take_dtype, og_json_take_fpmath_mode, og_json_take_shape;

#endif
