/* Writing a graph, with every key that hipDNN's own reader needs. */
#include "formats/hipdnn/hipdnn.h"

#include "formats/hipdnn/dialect.h"
#include "formats/hipdnn/meanings.h"
#include "formats/hipdnn/schema.h"
#include "formats/native/json/scalars.h"
#include "formats/vendor/inputs.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Failure is sticky. An object that could not be made is NULL, and takes no members. */
typedef struct writer {
    const og_graph *graph;
    og_arena scratch;
    json_object *tensors, *nodes;
    bool *is_written; /* by the values' index */
    bool has_runtime_scalars;
    OG_ARRAY(const og_value *) weights;
    og_status status;
    og_error *err;
} writer;

#define REFUSE(w, ...)                                                                             \
    ((w)->status =                                                                                 \
         (w)->status != OG_OK ? (w)->status : og_fail((w)->err, OG_UNSUPPORTED, __VA_ARGS__))

static bool allocated(writer *w, bool succeeded) {
    if (!succeeded && w->status == OG_OK)
        w->status = og_fail_no_memory(w->err);
    return succeeded;
}

/* Hands a new `value` to an object or, without a key, to a list. Gives it, unless that fails. */
static json_object *put(writer *w, json_object *to, const char *key, json_object *value) {
    if (allocated(w, to != NULL && value != NULL &&
                         (key != NULL ? json_object_object_add(to, key, value)
                                      : json_object_array_add(to, value)) == 0))
        return value;
    json_object_put(value);
    return NULL;
}

static void put_null(writer *w, json_object *to, const char *key) {
    allocated(w, to != NULL && json_object_object_add(to, key, NULL) == 0);
}

static void put_int(writer *w, json_object *to, const char *key, int64_t number) {
    put(w, to, key, json_object_new_int64(number));
}

static void put_bool(writer *w, json_object *to, const char *key, bool truth) {
    put(w, to, key, json_object_new_boolean(truth));
}

static void put_text(writer *w, json_object *to, const char *key, const char *text) {
    if (text != NULL && !og_is_utf8(text))
        REFUSE(w, "its %s is not UTF-8", key);
    put(w, to, key, json_object_new_string(text != NULL ? text : ""));
}

static void put_ints(writer *w, json_object *to, const char *key, og_ints ints) {
    json_object *list = put(w, to, key, json_object_new_array());
    for (int64_t i = 0; i < ints.count; i++)
        put_int(w, list, NULL, ints.data[i]);
}

static const og_hipdnn_dtype *put_dtype(writer *w, json_object *to, const char *key,
                                        og_dtype dtype) {
    const og_hipdnn_dtype *found = og_hipdnn_dtypes;
    while (found->name != NULL && found->dtype != dtype)
        found++;
    if (found->name == NULL)
        REFUSE(w, "hipDNN has no type %s", og_dtype_name(dtype));
    put_text(w, to, key, found->name);
    return found;
}

/* False if the element has no spelling, and so has to be a weight. */
static bool put_scalar(writer *w, json_object *tensor, const og_hipdnn_dtype *type,
                       const void *element) {
    const og_dtype dtype = og_hipdnn_is_raw(type->dtype) ? OG_U8 : type->dtype;
    if (type->value_type == NULL || !isfinite(og_load_double(element, dtype, 0)))
        return false;
    put_text(w, tensor, "value_type", type->value_type);
    if (dtype == OG_BOOL)
        put_bool(w, tensor, "value", og_load_int(element, dtype, 0) != 0);
    else if (og_dtype_is_float(dtype))
        put(w, tensor, "value", json_object_new_double(og_load_double(element, dtype, 0)));
    else
        put_int(w, tensor, "value", og_load_int(element, dtype, 0));
    return true;
}

static void put_elements(writer *w, json_object *tensor, const og_value *value,
                         const og_hipdnn_dtype *type, const og_type *shape) {
    const og_literal *fallback = og_fallback_of(value);
    const bool is_constant = og_is_constant(value);
    const void *data = is_constant ? value->data : fallback != NULL ? fallback->data : NULL;
    const bool is_scalar =
        value->is_by_value || (is_constant && shape->rank == 1 && shape->dims[0] == 1);
    const bool is_baked = data != NULL && is_scalar && put_scalar(w, tensor, type, data);
    const bool is_runtime = value->is_by_value && !(is_constant && is_baked);
    put_bool(w, tensor, "is_runtime_pass_by_value", is_runtime);
    w->has_runtime_scalars |= is_runtime;
    if (data != NULL && !is_baked)
        allocated(w, OG_PUSH(&w->scratch, &w->weights, value));
}

/* hipDNN has no rank 0. */
static void put_tensor(writer *w, const og_value *value) {
    static const int64_t one = 1;
    const bool has_axes = value->type->rank != 0;
    const og_type shape = has_axes ? *value->type : (og_type){value->type->dtype, 1, {1}};
    if (!og_type_is_static(&shape) || og_type_count(&shape) == 0) {
        REFUSE(w, "hipDNN needs a fixed shape that is not empty, not %s",
               og_shape_text(&shape).text);
        return;
    }
    const int64_t *strides = has_axes ? og_strides_of(value) : &one;
    for (int axis = 0; axis < shape.rank; axis++)
        if (strides[axis] < 0)
            REFUSE(w, "hipDNN has no negative strides");
    json_object *tensor = put(w, w->tensors, NULL, json_object_new_object());
    put_int(w, tensor, "uid", (int64_t)value->uid.number);
    put_text(w, tensor, "name", value->name);
    const og_hipdnn_dtype *type = put_dtype(w, tensor, "data_type", shape.dtype);
    put_ints(w, tensor, "dims", (og_ints){shape.dims, shape.rank});
    put_ints(w, tensor, "strides", (og_ints){strides, shape.rank});
    put_bool(w, tensor, "virtual", value->producer != NULL && value->output_uses == 0);
    put_elements(w, tensor, value, type, &shape);
}

static void list_tensor(writer *w, const og_value *value) {
    if (w->status != OG_OK || w->is_written[value->index])
        return;
    w->is_written[value->index] = true;
    put_tensor(w, value);
    if (w->status != OG_OK)
        og_error_prefix(w->err, "%s", og_value_text(value).text);
}

static void put_port(writer *w, json_object *to, const char *key, const og_value *value) {
    put_int(w, to, key, (int64_t)value->uid.number);
    list_tensor(w, value);
}

static void put_ports(writer *w, json_object *to, const char *list, const og_node *node,
                      og_value *(*port_at)(const og_node *node, int index)) {
    int index = 0;
    for (og_hipdnn_key key; og_hipdnn_next_port(&list, &key);) {
        if (key.mark == OG_HIPDNN_NO_PORTS || key.mark == OG_HIPDNN_ALL_PORTS) {
            json_object *uids = put(w, to, key.text, json_object_new_array());
            while (key.mark == OG_HIPDNN_ALL_PORTS && port_at(node, index) != NULL)
                put_port(w, uids, NULL, port_at(node, index++));
            continue;
        }
        const og_value *value = port_at(node, index++);
        if (value != NULL)
            put_port(w, to, key.text, value);
        else if (key.mark == OG_HIPDNN_NULLABLE)
            put_null(w, to, key.text);
    }
}

/* An unset list of a window has an entry for each spatial axis. */
static void put_default_list(writer *w, json_object *to, const og_node *node, const char *name) {
    const bool is_padding = strstr(name, "_padding") != NULL;
    const bool is_step = strcmp(name, "stride") == 0 || strcmp(name, "dilation") == 0;
    json_object *list = put(w, to, name, json_object_new_array());
    for (int axis = 2; (is_padding || is_step) && axis < og_input_type(node, 0)->rank; axis++)
        put_int(w, list, NULL, is_step);
}

/* hipDNN keeps these as finite float32. */
static void put_float(writer *w, json_object *to, const char *name, double number) {
    if (isnan(number))
        REFUSE(w, "JSON cannot say that %s is NaN", name);
    put(w, to, name, json_object_new_double(fmax(-FLT_MAX, fmin(number, FLT_MAX))));
}

static void put_attr(writer *w, json_object *to, const og_node *node, const og_hipdnn_key *key) {
    const og_attr_spec *spec = og_attr_spec_of(node->op, key->text);
    og_attr_value value;
    const bool is_set = og_hipdnn_plain_attr(node, key->text, &value);
    if (!is_set && key->mark != '\0') {
        if (key->mark == OG_HIPDNN_NULLABLE)
            put_null(w, to, key->text);
        if (key->mark == OG_HIPDNN_UNSETTABLE)
            put_text(w, to, key->text, OG_HIPDNN_NO_PADDING_MODE);
    } else if (key->mark == OG_HIPDNN_NUMBERED) {
        put_int(w, to, key->text, og_attr_choice(node, key->text) + 1);
    } else if (spec->kind == OG_KIND_STRING) {
        put_text(w, to, key->text, is_set ? value.string : spec->choices[0]);
    } else if (spec->kind == OG_KIND_INTS && !is_set) {
        put_default_list(w, to, node, key->text);
    } else if (spec->kind == OG_KIND_INTS) {
        put_ints(w, to, key->text, value.ints);
    } else if (spec->kind == OG_KIND_FLOAT) {
        put_float(w, to, key->text, value.f);
    } else if (spec->kind == OG_KIND_BOOL) {
        put_bool(w, to, key->text, value.b);
    } else {
        put_int(w, to, key->text, value.i);
    }
}

/* hipDNN needs the node or the graph to have one, so failing both this is what the node works in.
 */
static og_dtype compute_dtype_of(const og_node *node) {
    if (node->compute_dtype != OG_DTYPE_UNSET || node->graph->options.compute_dtype)
        return node->compute_dtype;
    const og_dtype first = og_input(node, 0) != NULL ? og_input_type(node, 0)->dtype : OG_F32;
    const og_dtype result = og_output_type(node, 0)->dtype;
    if (first == OG_F64 || result == OG_F64)
        return OG_F64;
    return og_dtype_in(first, OG_DTYPES_INDEX) && !og_dtype_is_float(result) ? first : OG_F32;
}

static json_object *inner_object(writer *w, json_object *node, const char *key) {
    json_object *found = key != NULL ? json_object_object_get(node, key) : node;
    return found != NULL || key == NULL ? found : put(w, node, key, json_object_new_object());
}

static void put_node(writer *w, const og_node *node) {
    const og_hipdnn_node *schema = og_hipdnn_node_of_kind(node->op->name);
    json_object *object = put(w, w->nodes, NULL, json_object_new_object());
    put_text(w, object, "type", schema->type);
    put_text(w, object, "name", node->name);
    put_dtype(w, object, "compute_data_type", compute_dtype_of(node));
    put_ports(w, inner_object(w, object, schema->has_flat_ports ? NULL : "inputs"), schema->inputs,
              node, og_input);
    put_ports(w, inner_object(w, object, schema->has_flat_ports ? NULL : "outputs"),
              schema->outputs, node, og_output);
    const char *list = schema->attrs;
    for (og_hipdnn_key key; w->status == OG_OK && og_hipdnn_next_attr(&list, &key);)
        put_attr(w, inner_object(w, object, schema->attr_object), node, &key);
}

static void put_options(writer *w, json_object *root) {
    const og_graph_options *options = &w->graph->options;
    put_text(w, root, "name", options->name);
    put_dtype(w, root, "compute_data_type", options->compute_dtype);
    put_dtype(w, root, "intermediate_data_type", options->intermediate_dtype);
    put_dtype(w, root, "io_data_type", options->io_dtype);
    if (options->has_preferred_engine)
        put_int(w, root, "preferred_engine_id", options->preferred_engine);
    put_bool(w, root, "is_override_shape_enabled", options->override_shapes);
}

static void put_version(writer *w, json_object *root) {
    json_object *version = inner_object(w, root, "min_required_engine_api_version");
    put_int(w, version, "major", OG_HIPDNN_MAJOR);
    put_int(w, version, "minor",
            w->has_runtime_scalars              ? OG_HIPDNN_MINOR_FOR_SCALARS
            : w->graph->options.override_shapes ? OG_HIPDNN_MINOR_FOR_OVERRIDES
                                                : 0);
    put_int(w, version, "patch", 0);
}

/* Inputs and outputs come first, so that they are read back in their order. */
static og_status put_graph(writer *w, json_object *root) {
    const og_graph *graph = w->graph;
    put_options(w, root);
    w->nodes = put(w, root, "nodes", json_object_new_array());
    w->tensors = put(w, root, "tensors", json_object_new_array());
    allocated(w, (w->is_written = OG_NEW(&w->scratch, bool, graph->value_count)) != NULL);
    for (size_t i = 0; i < graph->inputs.count; i++)
        list_tensor(w, graph->inputs.items[i].value);
    for (size_t i = 0; i < graph->outputs.count; i++)
        list_tensor(w, graph->outputs.items[i]->use.value);
    OG_TRY(w->status);
    OG_FOR_NODES (node, graph) {
        put_node(w, node);
        if (w->status != OG_OK)
            return og_error_wrap(w->err, w->status, "%s", og_node_text(node).text);
    }
    put_version(w, root);
    if (graph->first == NULL)
        REFUSE(w, "hipDNN has no graph without nodes");
    return w->status;
}

static og_status put_document(void *root, og_sink *sink, og_error *err) {
    const int style =
        JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
    size_t length = 0;
    const char *text = json_object_to_json_string_length(root, style, &length);
    if (text == NULL)
        return og_fail_no_memory(err);
    og_put(sink, text, length);
    og_put(sink, "\n", 1);
    return OG_OK;
}

static og_status write_nodes(const og_graph *graph, og_target *target, og_error *err) {
    writer w = {graph, {graph->arena->allocator}, .err = err};
    json_object *root = json_object_new_object();
    og_status status = put_graph(&w, root);
    const og_export job = {graph->editor->context, put_document,    root,
                           w.weights.items,        w.weights.count, .has_signed_uids = true};
    if (status == OG_OK)
        status = og_deliver_with_weights(&job, target, err);
    json_object_put(root);
    og_arena_release(&w.scratch);
    return status;
}

/* Compute types and conversions need no translating: hipDNN leaves them implicit too. */
static bool needs_translating(const og_graph *graph) {
    OG_FOR_NODES (node, graph) {
        if (og_hipdnn_node_of_kind(node->op->name) == NULL)
            return true;
    }
    for (size_t i = 0; i < graph->outputs.count; i++)
        if (graph->outputs.items[i]->use.value->producer == NULL)
            return true;
    return false;
}

og_status og_hipdnn_write(const og_graph *graph, og_target *target, og_error *err) {
    if (!needs_translating(graph))
        return write_nodes(graph, target, err);
    og_graph *translated = NULL;
    OG_TRY(og_translate(graph, &og_hipdnn_dialect, &translated, err));
    const og_status status = write_nodes(translated, target, err);
    og_graph_destroy(translated);
    return status;
}
