#include "formats/onnx/proto.h"

#include "base/arith.h"
#include "base/limits.h"

#include <string.h>

// clang-format off
#define SCHEMA(type, ...) {sizeof(type), (const og_wire_field[]){__VA_ARGS__, {0}}}
#define NAMED(label, type) label, offsetof(type, name)

static const og_wire_schema graph_schema;

static const og_wire_schema entry_schema = SCHEMA(og_onnx_entry,
    {1, OG_WIRE_STRING, offsetof(og_onnx_entry, key)},
    {2, OG_WIRE_STRING, offsetof(og_onnx_entry, value)});

static const og_wire_schema property_schema = SCHEMA(og_onnx_property,
    {1, OG_WIRE_BYTES, offsetof(og_onnx_property, key)},
    {2, OG_WIRE_BYTES, offsetof(og_onnx_property, value)});

static const og_wire_schema tensor_schema = SCHEMA(og_onnx_tensor,
    {1, OG_WIRE_VARINTS, offsetof(og_onnx_tensor, dims)},
    {2, OG_WIRE_INT, offsetof(og_onnx_tensor, data_type)},
    {3, OG_WIRE_BYTES, offsetof(og_onnx_tensor, segment)},
    {4, OG_WIRE_FIXED32S, offsetof(og_onnx_tensor, float_data)},
    {5, OG_WIRE_VARINTS, offsetof(og_onnx_tensor, int32_data)},
    {7, OG_WIRE_VARINTS, offsetof(og_onnx_tensor, int64_data)},
    {8, OG_WIRE_STRING, offsetof(og_onnx_tensor, name)},
    {9, OG_WIRE_BYTES, offsetof(og_onnx_tensor, raw_data)},
    {10, OG_WIRE_FIXED64S, offsetof(og_onnx_tensor, double_data)},
    {11, OG_WIRE_VARINTS, offsetof(og_onnx_tensor, uint64_data)},
    {13, OG_WIRE_MESSAGES, offsetof(og_onnx_tensor, external_data), &entry_schema},
    {14, OG_WIRE_INT, offsetof(og_onnx_tensor, data_location)});

static const og_wire_schema sparse_tensor_schema = SCHEMA(og_onnx_sparse_tensor,
    {1, OG_WIRE_MESSAGE, offsetof(og_onnx_sparse_tensor, values), &tensor_schema},
    {2, OG_WIRE_MESSAGE, offsetof(og_onnx_sparse_tensor, indices), &tensor_schema},
    {3, OG_WIRE_VARINTS, offsetof(og_onnx_sparse_tensor, dims)});

static const og_wire_schema dim_schema = SCHEMA(og_onnx_dim,
    {1, OG_WIRE_OPTION, offsetof(og_onnx_dim, dim_value)},
    {2, OG_WIRE_STRING, offsetof(og_onnx_dim, dim_param)});

static const og_wire_schema shape_schema = SCHEMA(og_onnx_shape,
    {1, OG_WIRE_MESSAGES, offsetof(og_onnx_shape, dims), &dim_schema});

static const og_wire_schema tensor_type_schema = SCHEMA(og_onnx_tensor_type,
    {1, OG_WIRE_INT, offsetof(og_onnx_tensor_type, elem_type)},
    {2, OG_WIRE_MESSAGE, offsetof(og_onnx_tensor_type, shape), &shape_schema});

static const og_wire_schema type_schema;

static const og_wire_schema wrapped_type_schema = SCHEMA(og_onnx_wrapped_type,
    {1, OG_WIRE_MESSAGE, offsetof(og_onnx_wrapped_type, elem_type), &type_schema});

static const og_wire_schema type_schema = SCHEMA(og_onnx_type,
    {1, OG_WIRE_MESSAGE, offsetof(og_onnx_type, tensor_type), &tensor_type_schema},
    {4, OG_WIRE_MESSAGE, offsetof(og_onnx_type, sequence_type), &wrapped_type_schema},
    {5, OG_WIRE_BYTES, offsetof(og_onnx_type, map_type)},
    {7, OG_WIRE_BYTES, offsetof(og_onnx_type, opaque_type)},
    {8, OG_WIRE_BYTES, offsetof(og_onnx_type, sparse_tensor_type)},
    {9, OG_WIRE_MESSAGE, offsetof(og_onnx_type, optional_type), &wrapped_type_schema});

static const og_wire_schema value_info_schema = SCHEMA(og_onnx_value_info,
    {1, OG_WIRE_STRING, offsetof(og_onnx_value_info, name)},
    {2, OG_WIRE_MESSAGE, offsetof(og_onnx_value_info, type), &type_schema});

static const og_wire_schema attribute_schema = SCHEMA(og_onnx_attribute,
    {1, OG_WIRE_STRING, offsetof(og_onnx_attribute, name)},
    {2, OG_WIRE_FLOAT, offsetof(og_onnx_attribute, f)},
    {3, OG_WIRE_INT, offsetof(og_onnx_attribute, i)},
    {4, OG_WIRE_BYTES, offsetof(og_onnx_attribute, s)},
    {5, OG_WIRE_MESSAGE, offsetof(og_onnx_attribute, t), &tensor_schema},
    {6, OG_WIRE_MESSAGE, offsetof(og_onnx_attribute, g), &graph_schema},
    {7, OG_WIRE_FIXED32S, offsetof(og_onnx_attribute, floats)},
    {8, OG_WIRE_VARINTS, offsetof(og_onnx_attribute, ints)},
    {9, OG_WIRE_STRINGS, offsetof(og_onnx_attribute, strings)},
    {14, OG_WIRE_MESSAGE, offsetof(og_onnx_attribute, tp), &type_schema},
    {15, OG_WIRE_MESSAGES, offsetof(og_onnx_attribute, type_protos), &type_schema},
    {20, OG_WIRE_INT, offsetof(og_onnx_attribute, type)},
    {21, OG_WIRE_STRING, offsetof(og_onnx_attribute, ref_attr_name)},
    {22, OG_WIRE_MESSAGE, offsetof(og_onnx_attribute, sparse_tensor), &sparse_tensor_schema});

static const og_wire_schema node_schema = SCHEMA(og_onnx_node,
    {1, OG_WIRE_STRINGS, offsetof(og_onnx_node, inputs)},
    {2, OG_WIRE_STRINGS, offsetof(og_onnx_node, outputs)},
    {3, OG_WIRE_STRING, offsetof(og_onnx_node, name)},
    {4, OG_WIRE_STRING, offsetof(og_onnx_node, op_type)},
    {5, OG_WIRE_MESSAGES, offsetof(og_onnx_node, attributes), &attribute_schema},
    {7, OG_WIRE_STRING, offsetof(og_onnx_node, domain)},
    {8, OG_WIRE_STRING, offsetof(og_onnx_node, overload)});

static const og_wire_schema graph_schema = SCHEMA(og_onnx_graph,
    {1, OG_WIRE_MESSAGES, offsetof(og_onnx_graph, nodes), &node_schema,
     NAMED("node", og_onnx_node)},
    {2, OG_WIRE_STRING, offsetof(og_onnx_graph, name)},
    {5, OG_WIRE_MESSAGES, offsetof(og_onnx_graph, initializers), &tensor_schema,
     NAMED("initializer", og_onnx_tensor)},
    {10, OG_WIRE_BYTES, offsetof(og_onnx_graph, doc_string)},
    {11, OG_WIRE_MESSAGES, offsetof(og_onnx_graph, inputs), &value_info_schema,
     NAMED("input", og_onnx_value_info)},
    {12, OG_WIRE_MESSAGES, offsetof(og_onnx_graph, outputs), &value_info_schema,
     NAMED("output", og_onnx_value_info)},
    {15, OG_WIRE_MESSAGES, offsetof(og_onnx_graph, sparse_initializers), &sparse_tensor_schema});

static const og_wire_schema opset_schema = SCHEMA(og_onnx_opset,
    {1, OG_WIRE_STRING, offsetof(og_onnx_opset, domain)},
    {2, OG_WIRE_INT, offsetof(og_onnx_opset, version)});

static const og_wire_schema function_schema = SCHEMA(og_onnx_function,
    {1, OG_WIRE_STRING, offsetof(og_onnx_function, name)},
    {4, OG_WIRE_STRINGS, offsetof(og_onnx_function, inputs)},
    {5, OG_WIRE_STRINGS, offsetof(og_onnx_function, outputs)},
    {7, OG_WIRE_MESSAGES, offsetof(og_onnx_function, nodes), &node_schema,
     NAMED("node", og_onnx_node)},
    {9, OG_WIRE_MESSAGES, offsetof(og_onnx_function, opset_imports), &opset_schema},
    {10, OG_WIRE_STRING, offsetof(og_onnx_function, domain)},
    {11, OG_WIRE_MESSAGES, offsetof(og_onnx_function, attribute_protos), &attribute_schema},
    {13, OG_WIRE_STRING, offsetof(og_onnx_function, overload)});

static const og_wire_schema model_schema = SCHEMA(og_onnx_model,
    {1, OG_WIRE_INT, offsetof(og_onnx_model, ir_version)},
    {2, OG_WIRE_BYTES, offsetof(og_onnx_model, producer_name)},
    {4, OG_WIRE_BYTES, offsetof(og_onnx_model, domain)},
    {5, OG_WIRE_OPTION, offsetof(og_onnx_model, model_version)},
    {6, OG_WIRE_BYTES, offsetof(og_onnx_model, doc_string)},
    {14, OG_WIRE_MESSAGES, offsetof(og_onnx_model, metadata_props), &property_schema},
    {7, OG_WIRE_MESSAGE, offsetof(og_onnx_model, graph), &graph_schema},
    {8, OG_WIRE_MESSAGES, offsetof(og_onnx_model, opset_imports), &opset_schema},
    {25, OG_WIRE_MESSAGES, offsetof(og_onnx_model, functions), &function_schema,
     NAMED("function", og_onnx_function)});
// clang-format on

/* What people most often have in the place of a model. */
static const char *guess_contents(og_bytes file) {
    static const struct {
        const char *start, *guess;
    } signatures[] = {
        {"version https://git-lfs",
         ": it is a Git LFS pointer, and `git lfs pull` fetches the model"},
        {"PK\3\4", ": it is a zip archive, such as a PyTorch checkpoint"},
        {"<", ": it looks like a web page"},
    };
    for (size_t i = 0; i < OG_COUNT_OF(signatures); i++) {
        const size_t length = strlen(signatures[i].start);
        if (file.size >= length && memcmp(file.data, signatures[i].start, length) == 0)
            return signatures[i].guess;
    }
    return "";
}

og_status og_onnx_decode(og_arena *arena, og_bytes file, og_onnx_model *out_model, og_error *err) {
    *out_model = (og_onnx_model){0};
    if (file.size == 0)
        return og_fail(err, OG_INVALID_FILE, "the file is empty");
    OG_TRY(og_check_node_count(arena, og_wire_count(file, &model_schema, &node_schema), err));
    const og_status status = og_wire_decode(arena, file, &model_schema, out_model, err);
    if (status != OG_NO_MEMORY && out_model->ir_version == 0 && out_model->graph == NULL)
        return og_fail(err, OG_INVALID_FILE, "the file is not an ONNX model, nor .og or JSON%s",
                       guess_contents(file));
    if (status == OG_OK && out_model->graph == NULL)
        return og_fail(
            err, OG_INVALID_FILE,
            "the file is truncated, or no ONNX model: it ends after %zu bytes, without a graph",
            file.size);
    return status;
}
