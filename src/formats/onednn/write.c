/* Export. A graph that has other ops than oneDNN's is translated first. */
#include "formats/onednn/onednn.h"

#include "formats/native/json/scalars.h"
#include "formats/native/listing.h"
#include "formats/onednn/dialect.h"
#include "formats/onednn/names.h"
#include "formats/vendor/inputs.h"
#include "ops/onednn/onednn.h"

#include <math.h>
#include <string.h>

typedef struct writer {
    const og_graph *graph;
    og_arena arena;
    OG_ARRAY(const og_value *) inputs, weights, outputs; /* the weights are among the inputs */
    uint64_t next_id;                                    /* for an op without one */
    og_sink *sink;
} writer;

static void put(const writer *w, const char *text) {
    og_put(w->sink, text, strlen(text));
}

/* Unless all are known, oneDNN has one number for the whole list. */
static void put_sizes(const writer *w, const int64_t *sizes, int64_t count, bool are_known) {
    put(w, "[");
    for (int64_t i = 0; i < (are_known ? count : 1); i++)
        og_json_print(w->sink, "%s%" PRId64, i > 0 ? ", " : "", are_known ? sizes[i] : INT64_MIN);
    put(w, "]");
}

static bool is_weight(const og_value *value) {
    return value->producer == NULL && og_saved_elements(value, &(og_literal){0});
}

static const char *property_of(const og_value *value) {
    if (value->is_by_value && value->type->rank == 0 && !og_is_constant(value))
        return "host_scalar";
    return value->role == OG_ROLE_CONSTANT || is_weight(value) ? "constant" : "undef";
}

static og_status put_tensor(const writer *w, const og_value *value, og_error *err) {
    const og_type *type = value->type;
    const bool is_static = og_type_is_static(type),
               is_inner = value->producer != NULL && value->output_uses == 0;
    const bool is_strided =
        is_static && (!is_inner || value->has_declared_strides || type->rank == 0);
    const int64_t *strides = og_strides_of(value);
    if (og_onednn_dtypes[type->dtype] == NULL)
        return og_fail(err, OG_UNSUPPORTED, "%s is %s, which oneDNN lacks",
                       og_value_text(value).text, og_dtype_name(type->dtype));
    for (int axis = 0; is_strided && axis < type->rank; axis++)
        if (strides[axis] < 0)
            return og_fail(err, OG_UNSUPPORTED, "%s has a negative stride, which oneDNN lacks",
                           og_value_text(value).text);
    og_json_print(w->sink,
                  "{\"id\": %" PRIu64 ", \"dtype\": \"%s\", \"shape\": ", value->uid.number,
                  og_onednn_dtypes[type->dtype]);
    put_sizes(w, type->dims, type->rank, is_static);
    put(w, ", \"stride\": ");
    put_sizes(w, strides, type->rank, is_strided);
    og_json_print(w->sink, ", \"layout_type\": \"%s\", \"property_type\": \"%s\"}",
                  is_strided || !is_inner ? "strided" : "undef", property_of(value));
    return OG_OK;
}

/* Ports go by position, so only the last ones can be absent. */
static og_status put_ports(const writer *w, const og_node *node, bool are_outputs, og_error *err) {
    og_value *(*port)(const og_node *, int) = are_outputs ? og_output : og_input;
    const char *noun = are_outputs ? "output" : "input";
    int count = are_outputs ? node->output_count : node->input_count;
    while (count > 0 && port(node, count - 1) == NULL)
        count--;
    og_json_print(w->sink, ",\n      \"%ss\": [", noun);
    for (int i = 0; i < count; i++) {
        if (port(node, i) == NULL)
            return og_fail(err, OG_UNSUPPORTED, "%s %d is absent, but a later one is not", noun, i);
        put(w, i > 0 ? ",\n        " : "\n        ");
        OG_TRY(put_tensor(w, port(node, i), err));
    }
    put(w, count > 0 ? "\n      ]" : "]");
    return OG_OK;
}

/* JSON has no infinity, but 1e39 rounds to float32's. For a NaN there is only oneDNN's spelling. */
static void put_float(const writer *w, double value) {
    if (isfinite(value))
        og_json_put_element(w->sink, OG_F64, &value);
    else
        put(w, isnan(value) ? "nan" : value > 0 ? "1e39" : "-1e39");
}

static void put_attr(const writer *w, const og_attr *attr) {
    static const char *const types[] = {
        [OG_KIND_BOOL] = "bool", [OG_KIND_INT] = "s64",      [OG_KIND_INTS] = "s64[]",
        [OG_KIND_FLOAT] = "f32", [OG_KIND_FLOATS] = "f32[]", [OG_KIND_STRING] = "string"};
    const og_attr_value *value = &attr->value;
    og_json_print(w->sink, "\"%s\": {\"type\": \"%s\", \"value\": ", attr->name, types[attr->kind]);
    if (attr->kind == OG_KIND_BOOL || attr->kind == OG_KIND_INT) {
        og_json_print(w->sink, "%" PRId64, attr->kind == OG_KIND_BOOL ? value->b : value->i);
    } else if (attr->kind == OG_KIND_FLOAT) {
        put_float(w, value->f);
    } else if (attr->kind == OG_KIND_STRING) {
        og_json_put_text(w->sink, value->string);
    } else if (attr->kind == OG_KIND_INTS) {
        put_sizes(w, value->ints.data, value->ints.count, true);
    } else {
        put(w, "[");
        for (int64_t i = 0; i < value->floats.count; i++) {
            put(w, i > 0 ? ", " : "");
            put_float(w, value->floats.data[i]);
        }
        put(w, "]");
    }
    put(w, "}");
}

static uint64_t id_for(writer *w, const og_node *node) {
    if (node->has_id)
        return node->id.number;
    while (og_graph_find_node(w->graph, w->next_id) != NULL)
        w->next_id++;
    return w->next_id++;
}

static og_status put_op(writer *w, const og_node *node, bool is_first, og_error *err) {
    if (node->name != NULL && !og_is_utf8(node->name))
        return og_fail(err, OG_UNSUPPORTED, "its name is not in UTF-8");
    og_json_print(w->sink,
                  "%s\n    {\n      \"id\": %" PRIu64 ",\n      \"name\": ", is_first ? "" : ",",
                  id_for(w, node));
    og_json_put_text(w->sink, node->name != NULL ? node->name : "");
    og_json_print(w->sink, ",\n      \"kind\": \"%s\",\n      \"attrs\": {",
                  node->op->name + strlen(OG_ONEDNN_PREFIX));
    const char *separator = "";
    for (const og_attr *attr = NULL; (attr = og_next_attr(node, attr)) != NULL; separator = ",") {
        og_json_print(w->sink, "%s\n        ", separator);
        put_attr(w, attr);
    }
    put(w, node->attrs.count > 0 ? "\n      }" : "}");
    OG_TRY(put_ports(w, node, false, err));
    OG_TRY(put_ports(w, node, true, err));
    put(w, "\n    }");
    return OG_OK;
}

/* A result that nothing reads is an output by itself. */
static bool lacks_end(const og_value *output) {
    bool is_read = false;
    OG_FOR_USES (use, output) {
        if (use->node != NULL && use->node->op == &og_op_onednn_end)
            return false;
        is_read |= use->node != NULL;
    }
    return is_read || output->producer == NULL;
}

static og_status put_ops(writer *w, og_error *err) {
    size_t count = 0;
    w->next_id = 0;
    OG_FOR_NODES (node, w->graph) {
        const og_status status = put_op(w, node, count++ == 0, err);
        if (status != OG_OK)
            return og_error_wrap(err, status, "%s", og_node_text(node).text);
    }
    for (size_t i = 0; i < w->outputs.count; i++) {
        og_use use = {(og_value *)w->outputs.items[i]};
        if (lacks_end(use.value))
            OG_TRY(put_op(w, &(og_node){.op = &og_op_onednn_end, .inputs = &use, .input_count = 1},
                          count++ == 0, err));
    }
    return OG_OK;
}

static void put_ids(const writer *w, const char *key, const og_value *const *values, size_t count) {
    og_json_print(w->sink, "  \"%s\": [", key);
    for (size_t i = 0; i < count; i++)
        og_json_print(w->sink, "%s%" PRIu64, i > 0 ? ", " : "", values[i]->uid.number);
    put(w, "],\n");
}

static const char *engine_kind(const og_graph_options *options) {
    for (size_t i = 0; options->has_preferred_engine && i < OG_COUNT_OF(og_onednn_engines); i++)
        if (og_name_id(og_onednn_engines[i]) == options->preferred_engine)
            return og_onednn_engines[i];
    return og_onednn_engines[0];
}

static og_status put_document(void *state, og_sink *sink, og_error *err) {
    writer *w = state;
    const og_graph_options *options = &w->graph->options;
    w->sink = sink;
    og_json_print(
        sink,
        "{\n  \"version\": \"3.13.0\",\n  \"engine_kind\": \"%s\",\n  \"fpmath_mode\": \"%s\",\n"
        "  \"fpmath_mode_apply_to_int\": \"%s\",\n",
        engine_kind(options), og_fpmath_modes[options->fpmath_mode],
        options->fpmath_applies_to_int ? "true" : "false");
    put_ids(w, "input_ports", w->inputs.items, w->inputs.count);
    put_ids(w, "output_ports", w->outputs.items, w->outputs.count);
    put(w, "  \"graph\": [");
    OG_TRY(put_ops(w, err));
    put(w, "\n  ]\n}\n");
    return OG_OK;
}

/* The format has no place for an input that nothing reads. False if there is no memory. */
static bool list_input(writer *w, const og_value *value) {
    return value == NULL || value->uses == NULL ||
           (OG_PUSH(&w->arena, &w->inputs, value) &&
            (!is_weight(value) || OG_PUSH(&w->arena, &w->weights, value)));
}

static bool list_ports(writer *w) {
    const og_graph *graph = w->graph;
    bool *is_listed = OG_NEW(&w->arena, bool, graph->value_count), is_whole = is_listed != NULL;
    for (size_t i = 0; is_whole && i < graph->inputs.count; i++)
        is_whole = list_input(w, graph->inputs.items[i].value);
    for (size_t i = 0; is_whole && i < graph->constants.count; i++)
        is_whole = list_input(w, graph->constants.items[i]);
    for (size_t i = 0; is_whole && i < graph->outputs.count; i++) {
        const og_value *output = graph->outputs.items[i]->use.value;
        is_whole = is_listed[output->index] || OG_PUSH(&w->arena, &w->outputs, output);
        is_listed[output->index] = true;
    }
    return is_whole;
}

static og_status write_graph(const og_graph *graph, og_target *target, og_error *err) {
    writer w = {graph, {graph->arena->allocator}};
    const og_status status =
        list_ports(&w) ? og_deliver_with_weights(&(og_export){graph->editor->context, put_document,
                                                              &w, w.weights.items, w.weights.count},
                                                 target, err)
                       : og_fail_no_memory(err);
    og_arena_release(&w.arena);
    return status;
}

og_status og_onednn_write(const og_graph *graph, og_target *target, og_error *err) {
    if (og_is_in_dialect(graph, &og_onednn_dialect))
        return write_graph(graph, target, err);
    og_graph *translated = NULL;
    OG_TRY(og_translate(graph, &og_onednn_dialect, &translated, err));
    const og_status status = write_graph(translated, target, err);
    og_graph_destroy(translated);
    return status;
}
