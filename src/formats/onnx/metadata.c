/* What a model says about itself becomes its graph's metadata. */
#include "formats/onnx/importer.h"

#include <stdio.h>
#include <string.h>

static og_bytes bytes_of(const char *text) {
    return (og_bytes){text, strlen(text)};
}

/* It ends at the first zero byte, as all of a graph's texts do. NULL if there is no memory. */
static const char *text_of(og_arena *arena, og_bytes bytes) {
    return og_arena_string(arena, bytes.size > 0 ? bytes.data : "", bytes.size);
}

og_status og_onnx_read_metadata(og_importer *im, const og_onnx_model *model) {
    char version[24] = "", opset[24];
    snprintf(opset, sizeof opset, "%" PRId64, im->opset);
    if (model->model_version.present)
        snprintf(version, sizeof version, "%" PRId64, model->model_version.value);
    const og_onnx_property fields[] = {
        {bytes_of("onnx.producer_name"), model->producer_name},
        {bytes_of("onnx.domain"), model->domain},
        {bytes_of("onnx.model_version"), bytes_of(version)},
        {bytes_of("onnx.opset"), bytes_of(opset)},
        {bytes_of("onnx.doc_string"), model->doc_string},
        {bytes_of("onnx.graph.doc_string"), model->graph->doc_string}};
    og_arena *arena = im->root->arena;
    OG_ARRAY(og_metadata) all = {0};
    for (size_t i = 0; i < OG_COUNT_OF(fields) + model->metadata_props.count; i++) {
        const bool is_field = i < OG_COUNT_OF(fields);
        const og_onnx_property *given =
            is_field ? &fields[i] : &model->metadata_props.items[i - OG_COUNT_OF(fields)];
        if (is_field && given->value.size == 0)
            continue;
        const og_metadata entry = {text_of(arena, given->key), text_of(arena, given->value)};
        if (entry.key == NULL || entry.value == NULL || !OG_PUSH(arena, &all, entry))
            return og_fail_no_memory(im->err);
    }
    im->root->options.metadata = all.items;
    im->root->options.metadata_count = all.count;
    return OG_OK;
}
