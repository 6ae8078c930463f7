#include "formats/native/binary/sections.h"

#include "base/crc.h"
#include "formats/native/binary/binary.h"

#include <string.h>

#define SIGNATURE "\x89OGF\r\n\x1A\n"

typedef struct header {
    char signature[8];
    uint16_t major, minor;
    uint32_t section_count;
    uint64_t file_size;
    uint32_t table_crc;
    uint32_t crc; /* of the members before it */
} header;

typedef struct table_row {
    char name[8];
    uint64_t offset, size;
    uint32_t flags;
    uint32_t crc;
} table_row;

enum { IS_REQUIRED = 1 };

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are stored as they lie");
_Static_assert(sizeof(header) == 32 && sizeof(table_row) == 32, "neither has padding");

static const char section_names[OG_SECTION_COUNT][8] = {"names", "graph", "weights", "packed"};

static size_t table_end(size_t section_count) {
    return sizeof(header) + section_count * sizeof(table_row);
}

static int count_written(const og_sink sections[OG_SECTION_COUNT]) {
    return OG_SECTION_COUNT - (sections[OG_PACKED_SECTION].size == 0);
}

size_t og_framed_size(const og_sink sections[OG_SECTION_COUNT]) {
    const int count = count_written(sections);
    size_t end = table_end((size_t)count);
    for (int i = 0; i < count; i++)
        end = og_aligned_size(end) + sections[i].size;
    return end;
}

void og_put_frame(og_sink *sink, const og_sink sections[OG_SECTION_COUNT]) {
    table_row table[OG_SECTION_COUNT];
    const size_t count = (size_t)count_written(sections);
    size_t end = table_end(count);
    for (size_t i = 0; i < count; i++) {
        table[i] = (table_row){"", og_aligned_size(end), sections[i].size,
                               i == OG_PACKED_SECTION ? 0 : IS_REQUIRED, sections[i].crc};
        memcpy(table[i].name, section_names[i], sizeof table[i].name);
        end = table[i].offset + table[i].size;
    }
    header head = {SIGNATURE,
                   OG_FORMAT_MAJOR,
                   OG_FORMAT_MINOR,
                   (uint32_t)count,
                   end,
                   og_crc32c(0, table, count * sizeof *table)};
    head.crc = og_crc32c(0, &head, offsetof(header, crc));
    og_put(sink, &head, sizeof head);
    og_put(sink, table, count * sizeof *table);
}

bool og_looks_binary(og_bytes bytes) {
    const size_t compared = (size_t)og_min((int64_t)bytes.size, sizeof SIGNATURE - 1);
    return compared > 0 && memcmp(bytes.data, SIGNATURE, compared) == 0;
}

static og_bytes part_of(og_bytes file, size_t start, size_t end) {
    return (og_bytes){(const char *)file.data + start, end - start};
}

static og_status read_header(og_loader *loader, og_bytes file, header *out_head) {
    og_error *err = loader->err;
    if (!og_looks_binary(file))
        return og_fail(err, OG_INVALID_FILE, "is not an .og file: it lacks the signature");
    if (file.size < sizeof *out_head)
        return og_fail(err, OG_INVALID_FILE, "is truncated: it ends inside its header");
    memcpy(out_head, file.data, sizeof *out_head);
    /* Another major version may have another header. */
    if (out_head->major == OG_FORMAT_MAJOR)
        OG_TRY(og_check_now(part_of(file, 0, offsetof(header, crc)), out_head->crc, "the header",
                            err));
    OG_TRY(og_accept_version(loader, out_head->major, out_head->minor));
    if (out_head->file_size != file.size)
        return og_fail(err, OG_INVALID_FILE, "is %s: it has %zu bytes, not %" PRIu64,
                       file.size < out_head->file_size ? "truncated" : "too long", file.size,
                       out_head->file_size);
    if (table_end(out_head->section_count) > file.size)
        return og_fail(err, OG_INVALID_FILE, "has no room for a table of %" PRIu32 " sections",
                       out_head->section_count);
    return og_check_now(part_of(file, sizeof *out_head, table_end(out_head->section_count)),
                        out_head->table_crc, "the table of sections", err);
}

static og_status check_padding(og_bytes file, size_t start, size_t end, og_error *err) {
    for (size_t at = start; at < end; at++)
        if (((const char *)file.data)[at] != 0)
            return og_fail(err, OG_INVALID_FILE, "the padding is damaged: byte %zu is not 0", at);
    return OG_OK;
}

static og_status take_section(og_loader *loader, const table_row *row, og_bytes bytes,
                              og_bytes sections[OG_SECTION_COUNT]) {
    char what[32];
    snprintf(what, sizeof what, "section '%.8s'", row->name);
    for (int i = 0; i < OG_SECTION_COUNT; i++) {
        if (memcmp(row->name, section_names[i], sizeof row->name) != 0)
            continue;
        if (sections[i].data != NULL)
            return og_fail(loader->err, OG_INVALID_FILE, "has %s twice", what);
        sections[i] = bytes;
        if (i == OG_PACKED_SECTION) {
            loader->storage->packed = bytes;
            loader->storage->packed_crc = row->crc;
            return OG_OK;
        }
        return i == OG_WEIGHTS_SECTION ? og_check_later(loader, bytes, row->crc, what)
                                       : og_check_now(bytes, row->crc, what, loader->err);
    }
    if (row->flags & IS_REQUIRED)
        return og_fail(loader->err, OG_UNSUPPORTED, "%s is required, and needs a newer opgraph",
                       what);
    return OG_OK;
}

og_status og_read_sections(og_loader *loader, og_bytes file,
                           og_bytes out_sections[OG_SECTION_COUNT]) {
    header head;
    OG_TRY(read_header(loader, file, &head));
    memset(out_sections, 0, OG_SECTION_COUNT * sizeof *out_sections);
    size_t end = table_end(head.section_count);
    for (size_t i = 0; i < head.section_count; i++) {
        table_row row;
        memcpy(&row, (const char *)file.data + table_end(i), sizeof row);
        if (row.offset < end || row.offset % OG_ALIGNMENT != 0 || row.offset > file.size ||
            row.size > file.size - row.offset)
            return og_fail(loader->err, OG_INVALID_FILE,
                           "section '%.8s' cannot have %" PRIu64 " bytes from byte %" PRIu64,
                           row.name, row.size, row.offset);
        OG_TRY(check_padding(file, end, row.offset, loader->err));
        end = row.offset + row.size;
        OG_TRY(take_section(loader, &row, part_of(file, row.offset, end), out_sections));
    }
    for (int i = 0; i < OG_PACKED_SECTION; i++)
        if (out_sections[i].data == NULL)
            return og_fail(loader->err, OG_INVALID_FILE, "lacks section '%s'", section_names[i]);
    return check_padding(file, end, file.size, loader->err);
}
