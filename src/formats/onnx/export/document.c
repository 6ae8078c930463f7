/* A document's fields, by their numbers in onnx.proto and their keys in JSON. Netron recognises a
 * model by the first ones, so they are in the order of their numbers. */
#include "formats/onnx/export/document.h"

#include "formats/native/side_file.h"
#include "formats/onnx/export/encoder.h"

#include <string.h>

#define ONE(number, key) ((og_field){number, key, false})
#define MANY(number, key) ((og_field){number, key, true})

typedef struct writer {
    og_encoder encoder;
    const og_document *document;
    bool has_side_file;
    og_weights weights; /* that are in it */
    char side_name[NAME_MAX + 1];
} writer;

static void put_entry(og_encoder *e, og_field field, og_onnx_entry entry) {
    const og_open_message message = og_encode_open(e, field);
    og_encode_text(e, ONE(1, "key"), entry.key);
    og_encode_text(e, ONE(2, "value"), entry.value);
    og_encode_close(e, message);
}

static void put_doc_string(og_encoder *e, uint32_t number, const og_doc_notes *notes) {
    og_encode_text(e, ONE(number, "docString"), notes->doc_string);
}

static void put_metadata(og_encoder *e, uint32_t number, const og_doc_notes *notes) {
    for (size_t i = 0; i < notes->metadata_props.count; i++)
        put_entry(e, MANY(number, "metadataProps"), notes->metadata_props.items[i]);
}

static void put_shape(writer *w, const og_type *type) {
    og_encoder *e = &w->encoder;
    const og_open_message shape = og_encode_open(e, ONE(2, "shape"));
    for (int axis = 0; axis < type->rank; axis++) {
        const og_open_message dim = og_encode_open(e, MANY(1, "dim"));
        const int64_t symbol = OG_DIM_FIRST_SYMBOL - type->dims[axis];
        if (og_dim_is_known(type->dims[axis]))
            og_encode_int64(e, ONE(1, "dimValue"), type->dims[axis]);
        else if (symbol >= 0 && symbol < w->document->symbols.count)
            og_encode_text(e, ONE(2, "dimParam"), w->document->symbols.data[symbol]);
        og_encode_close(e, dim);
    }
    og_encode_close(e, shape);
}

static void put_type(writer *w, og_field field, const og_type *type) {
    og_encoder *e = &w->encoder;
    const int flag = type->dtype & OG_OPTIONAL ? OG_OPTIONAL : type->dtype & OG_SEQUENCE;
    const og_open_message any = og_encode_open(e, field);
    const og_open_message kind = og_encode_open(e, flag == OG_OPTIONAL   ? ONE(9, "optionalType")
                                                   : flag == OG_SEQUENCE ? ONE(4, "sequenceType")
                                                                         : ONE(1, "tensorType"));
    if (flag != 0) {
        put_type(w, ONE(1, "elemType"), &(og_type){type->dtype & ~flag, OG_RANK_UNKNOWN});
    } else {
        og_encode_enum(e, ONE(1, "elemType"), (int)type->dtype);
        if (type->rank != OG_RANK_UNKNOWN)
            put_shape(w, type);
    }
    og_encode_close(e, kind);
    og_encode_close(e, any);
}

static void put_values(writer *w, og_field field, const og_doc_values *values) {
    og_encoder *e = &w->encoder;
    for (size_t i = 0; i < values->count; i++) {
        const og_doc_value *value = values->items[i];
        const og_open_message message = og_encode_open(e, field);
        og_encode_text(e, ONE(1, "name"), value->name);
        if (value->type->dtype != OG_DTYPE_UNSET)
            put_type(w, ONE(2, "type"), value->type);
        put_doc_string(e, 3, &value->notes);
        put_metadata(e, 4, &value->notes);
        og_encode_close(e, message);
    }
}

static void put_size(og_encoder *e, og_field field, const char *key, size_t size) {
    char digits[24];
    snprintf(digits, sizeof digits, "%zu", size);
    put_entry(e, field, (og_onnx_entry){key, digits});
}

static void put_elements(writer *w, og_bytes elements) {
    enum { EXTERNAL = 1 };
    og_encoder *e = &w->encoder;
    const og_field where = MANY(13, "externalData");
    size_t offset;
    if (!w->has_side_file || elements.size <= OG_MAX_INLINE_BYTES) {
        og_encode_bytes(e, ONE(9, "rawData"), elements);
        return;
    }
    e->ran_out_of_memory |= !og_place_weights(&w->weights, elements, &offset);
    put_entry(e, where, (og_onnx_entry){"location", w->side_name});
    put_size(e, where, "offset", offset);
    put_size(e, where, "length", elements.size);
    og_encode_enum(e, ONE(14, "dataLocation"), EXTERNAL);
}

static void put_tensor(writer *w, og_field field, const char *name, const og_literal *literal) {
    og_encoder *e = &w->encoder;
    const og_open_message message = og_encode_open(e, field);
    for (int axis = 0; axis < literal->type.rank; axis++)
        og_encode_int64(e, MANY(1, "dims"), literal->type.dims[axis]);
    og_encode_enum(e, ONE(2, "dataType"), (int)literal->type.dtype);
    og_encode_text(e, ONE(8, "name"), name);
    if (literal->data != NULL)
        put_elements(w, (og_bytes){literal->data, og_type_bytes(&literal->type)});
    og_encode_close(e, message);
}

static void put_graph(writer *w, og_field field, const og_doc_body *graph);

static void put_string(og_encoder *e, og_field field, const char *string) {
    og_encode_bytes(e, field, (og_bytes){string, strlen(string)});
}

static og_onnx_attribute_type put_attribute_value(writer *w, const og_doc_attribute *attribute) {
    og_encoder *e = &w->encoder;
    const og_attr_value *value = &attribute->attr.value;
    if (attribute->is_dtype) {
        put_type(w, ONE(14, "tp"), &(og_type){(og_dtype)value->i, OG_RANK_UNKNOWN});
        return OG_ONNX_TYPE_PROTO;
    }
    switch (attribute->attr.kind) {
    case OG_KIND_FLOAT:
        og_encode_float(e, ONE(2, "f"), (float)value->f);
        return OG_ONNX_FLOAT;
    case OG_KIND_INT:
    case OG_KIND_BOOL:
        og_encode_int64(e, ONE(3, "i"), attribute->attr.kind == OG_KIND_INT ? value->i : value->b);
        return OG_ONNX_INT;
    case OG_KIND_STRING:
        put_string(e, ONE(4, "s"), value->string);
        return OG_ONNX_STRING;
    case OG_KIND_TENSOR: {
        const og_literal literal = og_literal_of(value->tensor);
        put_tensor(w, ONE(5, "t"), NULL, &literal);
        return OG_ONNX_TENSOR;
    }
    case OG_KIND_GRAPH:
        put_graph(w, ONE(6, "g"), attribute->graph);
        return OG_ONNX_GRAPH;
    case OG_KIND_FLOATS:
        for (int64_t i = 0; i < value->floats.count; i++)
            og_encode_float(e, MANY(7, "floats"), (float)value->floats.data[i]);
        return OG_ONNX_FLOATS;
    case OG_KIND_INTS:
        for (int64_t i = 0; i < value->ints.count; i++)
            og_encode_int64(e, MANY(8, "ints"), value->ints.data[i]);
        return OG_ONNX_INTS;
    case OG_KIND_BOOLS:
        for (int64_t i = 0; i < value->bools.count; i++)
            og_encode_int64(e, MANY(8, "ints"), value->bools.data[i]);
        return OG_ONNX_INTS;
    case OG_KIND_STRINGS:
        for (int64_t i = 0; i < value->strings.count; i++)
            put_string(e, MANY(9, "strings"), value->strings.data[i]);
        return OG_ONNX_STRINGS;
    }
    for (size_t i = 0; i < attribute->types.count; i++)
        put_type(w, MANY(15, "typeProtos"), attribute->types.items[i]);
    return OG_ONNX_TYPE_PROTOS;
}

static void put_attribute(writer *w, const og_doc_attribute *attribute) {
    og_encoder *e = &w->encoder;
    const og_open_message message = og_encode_open(e, MANY(5, "attribute"));
    og_encode_text(e, ONE(1, "name"), attribute->attr.name);
    og_encode_enum(e, ONE(20, "type"), (int)put_attribute_value(w, attribute));
    og_encode_close(e, message);
}

static void put_node(writer *w, og_field field, const og_doc_node *node) {
    og_encoder *e = &w->encoder;
    const og_open_message message = og_encode_open(e, field);
    for (size_t i = 0; i < node->inputs.count; i++)
        og_encode_text(e, MANY(1, "input"), node->inputs.items[i]);
    for (size_t i = 0; i < node->outputs.count; i++)
        og_encode_text(e, MANY(2, "output"), node->outputs.items[i]);
    og_encode_text(e, ONE(3, "name"), node->name);
    og_encode_text(e, ONE(4, "opType"), node->op_type);
    for (size_t i = 0; i < node->attributes.count; i++)
        put_attribute(w, &node->attributes.items[i]);
    put_doc_string(e, 6, &node->notes);
    og_encode_text(e, ONE(7, "domain"), node->domain);
    og_encode_text(e, ONE(8, "overload"), node->overload);
    put_metadata(e, 9, &node->notes);
    og_encode_close(e, message);
}

static void put_graph(writer *w, og_field field, const og_doc_body *graph) {
    og_encoder *e = &w->encoder;
    const og_open_message message = og_encode_open(e, field);
    for (size_t i = 0; i < graph->nodes.count; i++)
        put_node(w, MANY(1, "node"), graph->nodes.items[i]);
    og_encode_text(e, ONE(2, "name"), graph->name);
    for (size_t i = 0; i < graph->initializers.count; i++)
        put_tensor(w, MANY(5, "initializer"), graph->initializers.items[i].name,
                   &graph->initializers.items[i].literal);
    put_doc_string(e, 10, &graph->notes);
    put_values(w, MANY(11, "input"), &graph->inputs);
    put_values(w, MANY(12, "output"), &graph->outputs);
    put_values(w, MANY(13, "valueInfo"), &graph->results);
    put_metadata(e, 16, &graph->notes);
    og_encode_close(e, message);
}

static void put_opsets(writer *w, uint32_t number) {
    og_encoder *e = &w->encoder;
    for (size_t i = 0; i < w->document->opset_imports.count; i++) {
        const og_onnx_opset *opset = &w->document->opset_imports.items[i];
        const og_open_message message = og_encode_open(e, MANY(number, "opsetImport"));
        og_encode_text(e, ONE(1, "domain"), opset->domain);
        og_encode_int64(e, ONE(2, "version"), opset->version);
        og_encode_close(e, message);
    }
}

static void put_function(writer *w, const og_doc_body *function) {
    og_encoder *e = &w->encoder;
    const og_doc_node *call = function->call;
    const og_open_message message = og_encode_open(e, MANY(25, "functions"));
    og_encode_text(e, ONE(1, "name"), function->name);
    for (size_t i = 0; i < function->inputs.count; i++)
        og_encode_text(e, MANY(4, "input"), function->inputs.items[i]->name);
    for (size_t i = 0; i < function->outputs.count; i++)
        og_encode_text(e, MANY(5, "output"), function->outputs.items[i]->name);
    for (size_t i = 0; i < call->attributes.count; i++)
        og_encode_text(e, MANY(6, "attribute"), call->attributes.items[i].attr.name);
    for (size_t i = 0; i < function->nodes.count; i++)
        put_node(w, MANY(7, "node"), function->nodes.items[i]);
    put_doc_string(e, 8, &function->notes);
    put_opsets(w, 9);
    og_encode_text(e, ONE(10, "domain"), call->domain);
    put_values(w, MANY(12, "valueInfo"), &function->inputs);
    put_values(w, MANY(12, "valueInfo"), &function->results);
    og_encode_text(e, ONE(13, "overload"), call->overload);
    put_metadata(e, 14, &function->notes);
    og_encode_close(e, message);
}

/* Measures it if `sink` is NULL. */
static og_status put_model(void *state, og_sink *sink, og_error *err) {
    writer *w = state;
    og_encoder *e = &w->encoder;
    const og_document *model = w->document;
    og_rewind_weights(&w->weights);
    og_encode_start(e, sink);
    og_encode_int64(e, ONE(1, "irVersion"), model->ir_version);
    og_encode_text(e, ONE(2, "producerName"), model->producer_name);
    og_encode_text(e, ONE(3, "producerVersion"), model->producer_version);
    og_encode_text(e, ONE(4, "domain"), model->domain);
    if (model->model_version != 0)
        og_encode_int64(e, ONE(5, "modelVersion"), model->model_version);
    put_doc_string(e, 6, &model->notes);
    put_graph(w, ONE(7, "graph"), &model->graph);
    put_opsets(w, 8);
    put_metadata(e, 14, &model->notes);
    for (size_t i = 0; i < model->functions.count; i++)
        put_function(w, model->functions.items[i]);
    og_encode_finish(e);
    return e->ran_out_of_memory ? og_fail_no_memory(err) : OG_OK;
}

static void read_side_name(og_arena *scratch, og_bytes file, char out_name[NAME_MAX + 1]) {
    og_onnx_model model;
    if (og_onnx_decode(scratch, file, &model, NULL) != OG_OK)
        return;
    for (size_t i = 0; i < model.graph->initializers.count; i++) {
        const og_onnx_tensor *tensor = &model.graph->initializers.items[i];
        if (tensor->external_data.count > 0)
            snprintf(out_name, NAME_MAX + 1, "%s", tensor->external_data.items[0].value);
    }
}

/* The side file's name follows from the weights, and is part of the model. */
static og_status move_weights_aside(writer *w, const char *path, og_error *err) {
    w->has_side_file = true;
    OG_TRY(put_model(w, NULL, err));
    og_name_side_file(path, &w->weights, w->side_name);
    return put_model(w, NULL, err);
}

og_status og_document_write(const og_document *document, og_format format, og_target *target,
                            og_error *err) {
    og_arena *arena = document->arena;
    writer w = {{arena, format == OG_FORMAT_ONNX_JSON}, document, .weights = {arena}};
    OG_TRY(put_model(&w, NULL, err));
    if (w.encoder.size > document->most_bytes && target->path != NULL)
        OG_TRY(move_weights_aside(&w, target->path, err));
    if (w.encoder.size > OG_DOC_MOST_BYTES && !w.encoder.is_json)
        return og_fail(err, OG_UNSUPPORTED, "protobuf cannot hold over 2 GB, and %s",
                       target->path != NULL ? "the model has that much without its weights"
                                            : "only a file can have its weights beside it");
    if (target->path == NULL)
        return og_deliver(target, arena->allocator, w.encoder.size, put_model, &w, err);
    const og_side_file side = {w.side_name, &w.weights, read_side_name};
    return og_replace_with_side_file(target->path, &side, put_model, &w, err);
}
