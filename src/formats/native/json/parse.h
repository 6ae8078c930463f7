/* From text to json-c's tree, whose memory does not come from our allocator. */
#ifndef OG_FORMATS_NATIVE_JSON_PARSE_H
#define OG_FORMATS_NATIVE_JSON_PARSE_H

#include "base/file.h"
#include "base/memory.h"

#include <json-c/json.h>

/* json-c takes no more. */
enum { OG_MAX_JSON_BYTES = INT_MAX - 1 };

/* Refuses too many objects in the lists under this key, before a tree takes the memory for them. */
OG_NODISCARD og_status og_json_check_node_count(og_bytes text, const char *quoted_key,
                                                const og_arena *arena, og_error *err);

/* The root, which is NULL for a null, needs json_object_put. Errors give the line and column. A
 * text is refused if its tree alone would take more than the arena's limit memory_bytes. */
OG_NODISCARD og_status og_json_parse(og_bytes text, const og_arena *arena, json_object **out_root,
                                     og_error *err);

/* For text that gave an object: refuses what json-c would take for something else without a word.
 * That is an integer of over 64 bits, a repeated key, and an escape that stands for no character.
 */
OG_NODISCARD og_status og_json_check_exact(og_bytes text, og_arena *scratch, og_error *err);

#endif
