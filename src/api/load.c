/* Loading a graph, from whichever format its content shows. */
#include "api/handles.h"

#include "formats/native/native.h"
#include "formats/onnx/import.h"
#include "formats/vendor/vendor.h"

static og_status read_options(const og_load_options *given, og_load_options *out, og_error *err) {
    OG_TRY(og_read_struct("og_load_options", given, out, sizeof *out, err));
    if ((unsigned)out->attention_scale > OG_ATTENTION_SCALE_ONE)
        return og_fail(err, OG_INVALID_ARGUMENT, "%d is not an og_attention_scale",
                       (int)out->attention_scale);
    if ((unsigned)out->left_bound > OG_LEFT_BOUND_INCLUSIVE)
        return og_fail(err, OG_INVALID_ARGUMENT, "%d is not an og_left_bound",
                       (int)out->left_bound);
    return OG_OK;
}

static og_status fill(og_graph *graph, const og_model_source *source, og_error *err) {
    og_load_options options;
    OG_TRY(read_options(source->options, &options, err));
    if (options.warn == NULL) {
        options.warn = og_log_warning;
        options.warn_state = graph->editor->context;
    }
    og_storage *storage = og_own_storage(graph);
    if (storage == NULL)
        return og_fail_no_memory(err);
    og_bytes bytes = source->bytes;
    if (source->path != NULL)
        OG_TRY(og_storage_map(storage, source->path, &bytes, err));
    else if (source->is_copied)
        bytes.data = og_arena_copy(&storage->arena, bytes.data, bytes.size, 1);
    if (bytes.data == NULL)
        return og_fail_no_memory(err);
    og_format format = source->format;
    if (format == 0 && !og_native_recognise(bytes, &format))
        return og_onnx_import(graph, bytes, source->path, err);
    if (source->format == 0 && format == OG_FORMAT_JSON)
        format = og_vendor_recognise(bytes);
    return og_is_vendor_format(format)
               ? og_vendor_read(graph, format, bytes, source->path, &options, err)
               : og_native_read(graph, format, bytes, source->path, err);
}

static og_status check_ranks(const og_graph *graph, og_error *err) {
    for (og_entry *at = NULL; (at = og_index_next(&graph->uids, at)) != NULL;) {
        const og_value *value = (const og_value *)at;
        if (!value->removed && value->type->rank > (int)graph->arena->allocator->limits->rank) {
            og_describe_excess("rank", graph->arena->allocator->limits->rank, "has over %s axes",
                               err);
            return og_error_wrap(err, OG_UNSUPPORTED, "%s", og_value_text(value).text);
        }
    }
    return OG_OK;
}

/* Whatever the format. Its reader has checked only what it must to stay quick and small. */
static og_status check_limits(const og_graph *graph, size_t depth, size_t *nodes, og_error *err) {
    *nodes += (size_t)graph->node_count;
    OG_TRY(og_check_node_count(graph->arena, *nodes, err));
    OG_TRY_LIMIT(graph->arena, nesting, depth, "subgraphs nest over %s deep", err);
    OG_TRY(check_ranks(graph, err));
    OG_FOR_NODES (node, graph) {
        for (int i = 0; i < node->attrs.count; i++)
            if (node->attrs.items[i].kind == OG_KIND_GRAPH)
                OG_TRY(check_limits(node->attrs.items[i].value.graph, depth + 1, nodes, err));
    }
    return OG_OK;
}

og_status og_load_model(og_context *context, const og_model_source *source, og_graph **out_graph,
                        og_error *err) {
    if (out_graph == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "out_graph is NULL");
    og_graph *graph = NULL;
    OG_TRY(og_graph_create(context, NULL, &graph, err));
    og_status status = fill(graph, source, err);
    if (status == OG_OK)
        status = check_limits(graph, 0, &(size_t){0}, err);
    if (status != OG_OK) {
        og_graph_destroy(graph);
        return source->path != NULL ? og_error_wrap(err, status, "%s", source->path) : status;
    }
    *out_graph = graph;
    return OG_OK;
}

og_status og_graph_load_with(og_context *context, const char *path, const og_load_options *options,
                             og_graph **out_graph, og_error *err) {
    if (path == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "path is NULL");
    return og_load_model(context, &(og_model_source){path, .options = options}, out_graph, err);
}

og_status og_graph_load_memory_with(og_context *context, const void *bytes, size_t size,
                                    const og_load_options *options, og_graph **out_graph,
                                    og_error *err) {
    if (bytes == NULL && size > 0)
        return og_fail(err, OG_INVALID_ARGUMENT, "bytes is NULL");
    const og_model_source source = {NULL, {size ? bytes : "", size}, true, .options = options};
    return og_load_model(context, &source, out_graph, err);
}

og_status og_graph_load(og_context *context, const char *path, og_graph **out_graph,
                        og_error *err) {
    return og_graph_load_with(context, path, NULL, out_graph, err);
}

og_status og_graph_load_memory(og_context *context, const void *bytes, size_t size,
                               og_graph **out_graph, og_error *err) {
    return og_graph_load_memory_with(context, bytes, size, NULL, out_graph, err);
}
