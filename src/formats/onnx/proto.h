/* The messages of an ONNX file, as far as they bear on results. Fields have the names of
 * onnx.proto, in the plural where they repeat. */
#ifndef OG_FORMATS_ONNX_PROTO_H
#define OG_FORMATS_ONNX_PROTO_H

#include "formats/onnx/wire.h"

/* The domain of the ops that ONNX lacks. Their op types are their kinds. */
#define OG_ONNX_OWN_DOMAIN "opgraph"

/* An attribute of such a node: the types of its outputs, where the op does not infer them. */
#define OG_ONNX_RESULT_TYPES "result_types"

typedef struct og_onnx_graph og_onnx_graph;

typedef struct og_onnx_entry {
    const char *key, *value;
} og_onnx_entry;

/* Its texts may hold any bytes. */
typedef struct og_onnx_property {
    og_bytes key, value;
} og_onnx_property;

typedef struct og_onnx_tensor {
    const char *name;
    og_wire_runs dims;
    int64_t data_type, data_location;
    og_bytes segment, raw_data;
    og_wire_runs float_data, double_data, int32_data, int64_data, uint64_data;
    OG_ARRAY(og_onnx_entry) external_data;
} og_onnx_tensor;

typedef struct og_onnx_sparse_tensor {
    const og_onnx_tensor *values, *indices;
    og_wire_runs dims;
} og_onnx_sparse_tensor;

typedef struct og_onnx_dim {
    og_wire_option dim_value;
    const char *dim_param;
} og_onnx_dim;

typedef struct og_onnx_shape {
    OG_ARRAY(og_onnx_dim) dims;
} og_onnx_shape;

typedef struct og_onnx_tensor_type {
    int64_t elem_type;
    const og_onnx_shape *shape;
} og_onnx_tensor_type;

typedef struct og_onnx_type {
    const og_onnx_tensor_type *tensor_type;
    const struct og_onnx_wrapped_type *sequence_type, *optional_type;
    og_bytes map_type, opaque_type, sparse_tensor_type;
} og_onnx_type;

typedef struct og_onnx_wrapped_type {
    const og_onnx_type *elem_type;
} og_onnx_wrapped_type;

typedef struct og_onnx_value_info {
    const char *name;
    const og_onnx_type *type;
} og_onnx_value_info;

typedef enum og_onnx_attribute_type {
    OG_ONNX_UNDEFINED = 0,
    OG_ONNX_FLOAT = 1,
    OG_ONNX_INT = 2,
    OG_ONNX_STRING = 3,
    OG_ONNX_TENSOR = 4,
    OG_ONNX_GRAPH = 5,
    OG_ONNX_FLOATS = 6,
    OG_ONNX_INTS = 7,
    OG_ONNX_STRINGS = 8,
    OG_ONNX_SPARSE_TENSOR = 11,
    OG_ONNX_TYPE_PROTO = 13,
    OG_ONNX_TYPE_PROTOS = 14
} og_onnx_attribute_type;

typedef OG_ARRAY(const char *) og_onnx_names;

typedef struct og_onnx_attribute {
    const char *name, *ref_attr_name;
    int64_t type, i;
    float f;
    og_bytes s;
    const og_onnx_tensor *t;
    const og_onnx_sparse_tensor *sparse_tensor;
    const og_onnx_graph *g;
    const og_onnx_type *tp;
    OG_ARRAY(og_onnx_type) type_protos;
    og_wire_runs floats, ints;
    og_onnx_names strings;
} og_onnx_attribute;

typedef struct og_onnx_node {
    const char *name, *op_type, *domain, *overload;
    og_onnx_names inputs, outputs;
    OG_ARRAY(og_onnx_attribute) attributes;
} og_onnx_node;

struct og_onnx_graph {
    const char *name;
    og_bytes doc_string;
    OG_ARRAY(og_onnx_node) nodes;
    OG_ARRAY(og_onnx_tensor) initializers;
    OG_ARRAY(og_onnx_sparse_tensor) sparse_initializers;
    OG_ARRAY(og_onnx_value_info) inputs, outputs;
};

typedef struct og_onnx_opset {
    const char *domain;
    int64_t version;
} og_onnx_opset;

typedef OG_ARRAY(og_onnx_opset) og_onnx_opsets;

typedef struct og_onnx_function {
    const char *name, *domain, *overload;
    og_onnx_names inputs, outputs;
    OG_ARRAY(og_onnx_attribute) attribute_protos; /* the defaults */
    OG_ARRAY(og_onnx_node) nodes;
    og_onnx_opsets opset_imports;
} og_onnx_function;

typedef struct og_onnx_model {
    int64_t ir_version;
    og_bytes producer_name, domain, doc_string;
    og_wire_option model_version;
    OG_ARRAY(og_onnx_property) metadata_props;
    const og_onnx_graph *graph;
    og_onnx_opsets opset_imports;
    OG_ARRAY(og_onnx_function) functions;
} og_onnx_model;

/* Decodes a model that has a graph. It points into `file` and `arena`. */
OG_NODISCARD og_status og_onnx_decode(og_arena *arena, og_bytes file, og_onnx_model *out_model,
                                      og_error *err);

#endif
