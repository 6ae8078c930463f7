#include "formats/native/native.h"

#include "formats/native/binary/binary.h"

bool og_native_recognise(og_bytes bytes, og_format *out_format) {
    *out_format = OG_FORMAT_OG;
    return og_looks_binary(bytes);
}

static og_status refuse_format(og_format format, og_error *err) {
    if (format == OG_FORMAT_JSON)
        return og_fail(err, OG_UNSUPPORTED, "JSON is not supported yet");
    return og_fail(err, OG_INVALID_ARGUMENT, "%d is not a format", (int)format);
}

og_status og_native_read(og_graph *graph, og_format format, og_bytes bytes, const char *path,
                         og_error *err) {
    (void)path;
    return format == OG_FORMAT_OG ? og_binary_read(graph, bytes, err) : refuse_format(format, err);
}

og_status og_native_write(const og_graph *graph, og_format format, og_target *target,
                          og_error *err) {
    return format == OG_FORMAT_OG ? og_binary_write(graph, target, err)
                                  : refuse_format(format, err);
}
