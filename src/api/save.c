/* Saving a graph. */
#include "api/prepack.h"

#include "formats/native/native.h"
#include "formats/native/sink.h"
#include "formats/onnx/export/export.h"
#include "formats/vendor/vendor.h"

static og_status save_onnx(const og_graph *graph, og_format format, const og_save_options *options,
                           og_target *target, og_error *err) {
    const og_export_options how = {.warn = options->warn, .warn_state = options->warn_state};
    return options->optimize ? og_onnx_export_optimized(graph, &how, format, target, err)
                             : og_onnx_export(graph, &how, format, target, err);
}

static og_status save(const og_graph *graph, og_format format, const og_save_options *given,
                      og_target *target, og_error *err) {
    og_save_options options;
    OG_TRY(og_read_struct("og_save_options", given, &options, sizeof options, err));
    OG_TRY(og_graph_validate(graph, err));
    OG_TRY(og_check_storages(graph, err));
    if (options.warn == NULL) {
        options.warn = og_log_warning;
        options.warn_state = graph->editor->context;
    }
    if (options.prepack && format != OG_FORMAT_OG)
        return og_fail(err, OG_INVALID_ARGUMENT, "only .og can be saved prepacked");
    if (format == OG_FORMAT_ONNX || format == OG_FORMAT_ONNX_JSON)
        return save_onnx(graph, format, &options, target, err);
    if (options.optimize)
        return og_fail(err, OG_INVALID_ARGUMENT, "only ONNX can be saved optimized");
    if (options.prepack)
        return og_save_prepacked(graph, target, err);
    return og_is_vendor_format(format) ? og_vendor_write(graph, format, target, err)
                                       : og_native_write(graph, format, target, err);
}

og_status og_graph_save_with(const og_graph *graph, const char *path, og_format format,
                             const og_save_options *options, og_error *err) {
    if (path == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "path is NULL");
    const og_status status = save(graph, format, options, &(og_target){path}, err);
    return status == OG_OK ? OG_OK : og_error_wrap(err, status, "%s", path);
}

og_status og_graph_save_memory_with(const og_graph *graph, og_format format,
                                    const og_save_options *options, void **out_bytes,
                                    size_t *out_size, og_error *err) {
    if (out_bytes == NULL || out_size == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "out_bytes or out_size is NULL");
    og_target target = {0};
    OG_TRY(save(graph, format, options, &target, err));
    *out_bytes = target.bytes;
    *out_size = target.size;
    return OG_OK;
}

og_status og_graph_save(const og_graph *graph, const char *path, og_format format, og_error *err) {
    return og_graph_save_with(graph, path, format, NULL, err);
}

og_status og_graph_save_memory(const og_graph *graph, og_format format, void **out_bytes,
                               size_t *out_size, og_error *err) {
    return og_graph_save_memory_with(graph, format, NULL, out_bytes, out_size, err);
}

void og_bytes_free(void *bytes) {
    og_release_delivered(bytes);
}
