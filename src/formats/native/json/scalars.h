/* How texts, bytes and numbers are spelled in JSON, in both directions. */
#ifndef OG_FORMATS_NATIVE_JSON_SCALARS_H
#define OG_FORMATS_NATIVE_JSON_SCALARS_H

#include "base/text.h"
#include "formats/native/json/parse.h"
#include "formats/native/sink.h"

void og_json_print(og_sink *sink, const char *format, ...) OG_PRINTF(2);

/* A string or, unless the text is UTF-8, its bytes. */
void og_json_put_text(og_sink *sink, const char *text);

/* {"hex": "..."} */
void og_json_put_bytes(og_sink *sink, og_bytes bytes);

/* Needs the "C" locale. */
void og_json_put_element(og_sink *sink, og_dtype dtype, const void *element);

/* "expected <what>, not <what the value is>" */
OG_NODISCARD og_status og_json_mismatch(json_object *value, const char *what, og_error *err);

/* A zero byte follows the bytes. */
OG_NODISCARD og_status og_json_get_bytes(json_object *value, og_arena *arena, og_bytes *out_bytes,
                                         og_error *err);

/* The text lives as long as both the value and the arena. */
OG_NODISCARD og_status og_json_get_text(json_object *value, og_arena *arena, const char **out_text,
                                        og_error *err);

OG_NODISCARD og_status og_json_get_element(json_object *value, og_dtype dtype, void *out_element,
                                           og_error *err);

#endif
