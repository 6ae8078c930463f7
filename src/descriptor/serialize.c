/* Graph descriptors as bytes, which are those of the saved graph. */
#include "api/handles.h"
#include "descriptor/kinds.h"

og_status og_descriptor_serialize(const og_descriptor *descriptor, og_format format,
                                  void **out_bytes, size_t *out_size, og_error *err) {
    OG_TRY(og_check_descriptor(descriptor, OG_DESCRIPTOR_GRAPH, false, err));
    og_graph *lifted = NULL;
    if (descriptor->graph == NULL)
        OG_TRY(og_lift_through(&og_plain_getter, descriptor, false, &lifted, err));
    const og_status status = og_graph_save_memory(lifted != NULL ? lifted : descriptor->graph,
                                                  format, out_bytes, out_size, err);
    og_graph_destroy(lifted);
    return status;
}

static og_status check_format(og_format format, og_error *err) {
    if (format != OG_FORMAT_OG && format != OG_FORMAT_JSON)
        return og_fail(err, OG_INVALID_ARGUMENT, "%d is not a format", (int)format);
    return OG_OK;
}

og_status og_descriptor_deserialize(og_context *context, og_format format, const void *bytes,
                                    size_t size, og_descriptor **out_descriptor, og_error *err) {
    OG_TRY(check_format(format, err));
    if (bytes == NULL || size == 0)
        return og_fail(err, OG_INVALID_ARGUMENT, "the data is %s", size > 0 ? "NULL" : "empty");
    const og_model_source source = {.bytes = {bytes, size}, .is_copied = true, .format = format};
    og_graph *graph = NULL;
    og_status status = og_load_model(context, &source, &graph, err);
    if (status == OG_OK)
        status = og_graph_lower(graph, false, out_descriptor, err);
    og_graph_destroy(graph);
    const bool is_malformed = status == OG_INVALID_FILE || status == OG_INVALID_GRAPH;
    return is_malformed ? og_restate(err, OG_INVALID_ARGUMENT) : status;
}

og_status og_graph_lift_memory(og_context *context, og_format format, const void *bytes,
                               size_t size, bool with_handle, og_graph **target,
                               og_descriptor **out_descriptor, og_error *err) {
    OG_TRY(check_format(format, err));
    og_descriptor *descriptor = NULL;
    og_status status = og_descriptor_deserialize(context, format, bytes, size, &descriptor, err);
    if (status != OG_OK) {
        og_error_prefix(err, "no descriptor can be made from the %s data",
                        format == OG_FORMAT_JSON ? "JSON" : "binary");
        return status == OG_NO_MEMORY ? status : og_restate(err, OG_BACKEND_ERROR);
    }
    if (with_handle)
        status = og_finalize_in(descriptor, context, err);
    if (status == OG_OK)
        status = og_graph_lift(descriptor, target, err);
    if (status == OG_OK && out_descriptor != NULL)
        *out_descriptor = descriptor;
    else
        og_descriptor_destroy(descriptor);
    return status;
}
