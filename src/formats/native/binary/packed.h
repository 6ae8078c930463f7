/* The optional section of an .og file that holds weights as one library's kernels want them. */
#ifndef OG_FORMATS_NATIVE_BINARY_PACKED_H
#define OG_FORMATS_NATIVE_BINARY_PACKED_H

#include "base/key.h"
#include "formats/native/sink.h"

typedef struct og_packed_tag {
    char text[56]; /* who can use them; padded with zeros */
} og_packed_tag;

typedef struct og_packed_part {
    og_key key;
    og_bytes bytes;
} og_packed_part;

typedef struct og_packed {
    og_packed_tag tag;
    OG_ARRAY(og_packed_part) parts;
} og_packed;

void og_put_packed(og_sink *sink, const og_packed *packed);

/* False for a section that is absent. */
bool og_packed_has_tag(og_bytes section, const og_packed_tag *tag);

/* For a section that has `packed`'s tag. Its parts stay where they lie. */
OG_NODISCARD og_status og_read_packed(og_bytes section, og_arena *arena, og_packed *packed,
                                      og_error *err);

#endif
