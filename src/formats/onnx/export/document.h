/* An ONNX model that is about to be written, and its two encodings. Fields have the names of
 * onnx.proto. All of it lives in one arena, but for texts and elements, which are borrowed. Any
 * text may be NULL, and its bytes that are no UTF-8 are written as %XX. */
#ifndef OG_FORMATS_ONNX_EXPORT_DOCUMENT_H
#define OG_FORMATS_ONNX_EXPORT_DOCUMENT_H

#include "formats/native/native.h"
#include "formats/onnx/proto.h"
#include "ir/graph.h"

/* The most that protobuf's readers take. */
enum { OG_DOC_MOST_BYTES = INT32_MAX - 16 };

typedef struct og_doc_body og_doc_body;

/* What a viewer shows beside a model, a graph, a node or a value. */
typedef struct og_doc_notes {
    const char *doc_string;
    OG_ARRAY(og_onnx_entry) metadata_props;
} og_doc_notes;

typedef struct og_doc_value {
    const char *name;
    const og_type *type;
    og_doc_notes notes;
} og_doc_value;

typedef OG_ARRAY(og_doc_value *) og_doc_values;

typedef struct og_doc_initializer {
    const char *name;
    og_literal literal; /* without data, it shows just its type */
} og_doc_initializer;

/* Bools are written as ints, and floats as float32. */
typedef struct og_doc_attribute {
    og_attr attr;
    const og_doc_body *graph;        /* in the place of the attribute's own */
    bool is_dtype;                   /* an int that is written as the type that it stands for */
    OG_ARRAY(const og_type *) types; /* its value, if it has no kind */
} og_doc_attribute;

typedef struct og_doc_node {
    const char *name, *op_type, *domain, *overload;
    og_onnx_names inputs, outputs; /* "" for an absent one */
    OG_ARRAY(og_doc_attribute) attributes;
    og_doc_notes notes;
} og_doc_node;

/* A graph or a function. */
struct og_doc_body {
    const char *name;
    OG_ARRAY(og_doc_node *) nodes;
    og_doc_values inputs, outputs;
    og_doc_values results; /* of its nodes: the value_info */
    og_doc_notes notes;
    OG_ARRAY(og_doc_initializer) initializers; /* only of a graph */
    /* Only of a function: a node that calls it, whose domain, overload and attributes it has. */
    og_doc_node *call;
    /* Where it gets the values that it reads but lacks; NULL if nowhere. No part of the file. */
    og_doc_body *outer;
};

typedef struct og_document {
    og_arena *arena;
    int64_t ir_version, model_version;
    const char *producer_name, *producer_version, *domain;
    og_onnx_opsets opset_imports; /* also of each function */
    og_strings symbols;           /* the names of dimensions */
    og_doc_body graph;
    OG_ARRAY(og_doc_body *) functions;
    og_doc_notes notes;
    size_t most_bytes; /* beyond which the weights go to a side file */
} og_document;

/* Writes it as OG_FORMAT_ONNX or OG_FORMAT_ONNX_JSON. */
OG_NODISCARD og_status og_document_write(const og_document *document, og_format format,
                                         og_target *target, og_error *err);

#endif
