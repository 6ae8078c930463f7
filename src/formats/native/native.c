#include "formats/native/native.h"

#include "formats/native/binary/binary.h"
#include "formats/native/json/json.h"

#include <string.h>

/* In any Unicode encoding, so that the reader can tell what is wrong with another than UTF-8. No
 * ONNX model starts with a bracket, a comment, or with white space and then one of those. */
static bool looks_like_json(og_bytes bytes) {
    static const char skipped[] = " \t\r\n\xEF\xBB\xBF\xFE\xFF"; /* and zeros */
    const char *at = bytes.data, *end = at + bytes.size;
    while (at < end && memchr(skipped, *at, sizeof skipped) != NULL)
        at++;
    return at < end && (*at == '{' || *at == '[' || *at == '/');
}

bool og_native_recognise(og_bytes bytes, og_format *out_format) {
    *out_format = og_looks_binary(bytes) ? OG_FORMAT_OG : OG_FORMAT_JSON;
    return *out_format == OG_FORMAT_OG || looks_like_json(bytes);
}

static og_status refuse_format(og_format format, og_error *err) {
    if (format == OG_FORMAT_JSON)
        return og_fail(err, OG_UNSUPPORTED,
                       "JSON needs json-c, which this build lacks: install it (on Debian, "
                       "libjson-c-dev) and build again");
    return og_fail(err, OG_INVALID_ARGUMENT, "%d is not a format", (int)format);
}

og_status og_native_read(og_graph *graph, og_format format, og_bytes bytes, const char *path,
                         og_error *err) {
#ifdef OG_HAS_JSON
    if (format == OG_FORMAT_JSON)
        return og_json_read(graph, bytes, path, err);
#endif
    (void)path;
    return format == OG_FORMAT_OG ? og_binary_read(graph, bytes, err) : refuse_format(format, err);
}

og_status og_native_write(const og_graph *graph, og_format format, og_target *target,
                          og_error *err) {
#ifdef OG_HAS_JSON
    if (format == OG_FORMAT_JSON)
        return og_json_write(graph, target, err);
#endif
    return format == OG_FORMAT_OG ? og_binary_write(graph, NULL, target, err)
                                  : refuse_format(format, err);
}
