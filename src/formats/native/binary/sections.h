/* The frame of an .og file: its header, and its table of sections. */
#ifndef OG_FORMATS_NATIVE_BINARY_SECTIONS_H
#define OG_FORMATS_NATIVE_BINARY_SECTIONS_H

#include "formats/native/loader.h"
#include "formats/native/sink.h"

/* In the order in which they are written. The last is optional, and left out if it is empty. */
enum {
    OG_NAMES_SECTION,
    OG_GRAPH_SECTION,
    OG_WEIGHTS_SECTION,
    OG_PACKED_SECTION,
    OG_SECTION_COUNT
};

/* Checks the file, but leaves the weights' checksum for when they are needed. */
OG_NODISCARD og_status og_read_sections(og_loader *loader, og_bytes file,
                                        og_bytes out_sections[OG_SECTION_COUNT]);

/* Both take the sinks that measured the sections. Each section follows the frame after padding. */
size_t og_framed_size(const og_sink sections[OG_SECTION_COUNT]);
void og_put_frame(og_sink *sink, const og_sink sections[OG_SECTION_COUNT]);

#endif
