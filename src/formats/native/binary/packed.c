#include "formats/native/binary/packed.h"

#include <string.h>

typedef struct header {
    og_packed_tag tag;
    uint64_t count;
} header;

typedef struct row {
    og_key key;
    uint64_t offset, size;
} row;

_Static_assert(sizeof(header) == 64 && sizeof(row) == 32, "neither has padding");

void og_put_packed(og_sink *sink, const og_packed *packed) {
    const og_packed_part *parts = packed->parts.items;
    const size_t count = packed->parts.count;
    og_put(sink, &(header){packed->tag, count}, sizeof(header));
    for (size_t i = 0, end = sizeof(header) + count * sizeof(row); i < count; i++) {
        const row listed = {parts[i].key, og_aligned_size(end), parts[i].bytes.size};
        og_put(sink, &listed, sizeof listed);
        end = listed.offset + listed.size;
    }
    for (size_t i = 0; i < count; i++) {
        og_put_padding(sink);
        og_put(sink, parts[i].bytes.data, parts[i].bytes.size);
    }
}

bool og_packed_has_tag(og_bytes section, const og_packed_tag *tag) {
    return section.size >= sizeof(header) && memcmp(section.data, tag, sizeof *tag) == 0;
}

og_status og_read_packed(og_bytes section, og_arena *arena, og_packed *packed, og_error *err) {
    const char *start = section.data;
    header head;
    memcpy(&head, start, sizeof head);
    if (head.count > (section.size - sizeof head) / sizeof(row))
        return og_fail(err, OG_INVALID_FILE, "section 'packed' has no room for its table");
    for (size_t i = 0; i < head.count; i++) {
        row listed;
        memcpy(&listed, start + sizeof head + i * sizeof listed, sizeof listed);
        if (listed.offset % OG_ALIGNMENT != 0 || listed.offset > section.size ||
            listed.size > section.size - listed.offset)
            return og_fail(err, OG_INVALID_FILE, "part %zu of section 'packed' lies outside it", i);
        if (!OG_PUSH(arena, &packed->parts,
                     (og_packed_part){listed.key, {start + listed.offset, listed.size}}))
            return og_fail_no_memory(err);
    }
    return OG_OK;
}
