/* Local functions. Each call of one that is no op of ours is replaced by a copy of its nodes,
 * before anything else looks at the graph. */
#include "formats/onnx/importer.h"

#include <stdio.h>
#include <string.h>

enum { MAX_CALL_DEPTH = 64, MAX_PREFIX = 200 };

/* A few functions that each call the next one twice stand for any number of nodes. So calls have a
 * budget, of about the bytes that their nodes take once they are imported. */
enum { ITEM_COST = 128, CALL_COST = 2048 };

typedef struct inliner {
    og_importer *im;
    og_map functions; /* by og_onnx_op_key */
    og_map names;     /* that any value has */
    size_t spent, serial;
} inliner;

/* One call. The model's own graph is copied without any. */
typedef struct frame {
    const og_onnx_function *function;
    const char *prefix; /* of its nodes' and values' names */
    og_map names;       /* the model's for the function's */
    og_map attributes;  /* the call's by their names, or else the defaults */
    const struct frame *caller;
    int depth;
} frame;

static og_status remember(inliner *in, og_map *map, const char *name, const void *item) {
    return og_map_put(map, og_key_of_text(name), (void *)item) ? OG_OK
                                                               : og_fail_no_memory(in->im->err);
}

static og_status spend(inliner *in, size_t cost) {
    in->spent += cost;
    OG_TRY_LIMIT(&in->im->scratch, function_bytes, in->spent,
                 "the model's functions would take over %s once expanded", in->im->err);
    return OG_OK;
}

/* Texts count too, since each copy of one is hashed. */
static size_t names_cost(const og_onnx_names *names) {
    size_t cost = 0;
    for (size_t i = 0; i < names->count; i++)
        cost += ITEM_COST + strlen(names->items[i]);
    return cost;
}

static size_t type_cost(const og_onnx_type *type) {
    while (type != NULL && (type->optional_type != NULL || type->sequence_type != NULL))
        type = (type->optional_type != NULL ? type->optional_type : type->sequence_type)->elem_type;
    const og_onnx_shape *shape =
        type != NULL && type->tensor_type != NULL ? type->tensor_type->shape : NULL;
    size_t cost = 0;
    for (size_t axis = 0; shape != NULL && axis < shape->dims.count; axis++)
        cost += 1 + strlen(shape->dims.items[axis].dim_param);
    return cost;
}

/* A run may be empty. */
static size_t runs_cost(const og_wire_runs *runs) {
    return runs->count + og_wire_runs_size(runs);
}

static size_t varints_cost(const og_wire_runs *runs) {
    return sizeof(int64_t) * runs_cost(runs);
}

/* Raw elements stay in the file, unless they are bools. */
static size_t tensor_cost(const og_onnx_tensor *tensor) {
    if (tensor == NULL)
        return 0;
    size_t cost = ITEM_COST + strlen(tensor->name) +
                  (tensor->data_type == OG_BOOL ? tensor->raw_data.size : 0);
    for (size_t i = 0; i < tensor->external_data.count; i++)
        cost += 1 + strlen(tensor->external_data.items[i].value);
    return cost + varints_cost(&tensor->dims) + varints_cost(&tensor->int32_data) +
           varints_cost(&tensor->int64_data) + varints_cost(&tensor->uint64_data) +
           runs_cost(&tensor->float_data) + runs_cost(&tensor->double_data);
}

/* Here the raw elements are read. */
static size_t sparse_cost(const og_onnx_sparse_tensor *sparse) {
    if (sparse == NULL)
        return 0;
    const og_onnx_tensor *const parts[] = {sparse->values, sparse->indices};
    size_t cost = ITEM_COST + varints_cost(&sparse->dims);
    for (size_t i = 0; i < OG_COUNT_OF(parts); i++)
        cost += parts[i] != NULL ? tensor_cost(parts[i]) + parts[i]->raw_data.size : 0;
    return cost;
}

static og_status pay_for_graph(inliner *in, const og_onnx_graph *graph, int nesting);

static og_status pay_for_node(inliner *in, const og_onnx_node *node, int nesting) {
    OG_TRY(spend(in, ITEM_COST + strlen(node->name) + strlen(node->op_type) + strlen(node->domain) +
                         strlen(node->overload) + names_cost(&node->inputs) +
                         names_cost(&node->outputs)));
    for (size_t i = 0; i < node->attributes.count; i++) {
        const og_onnx_attribute *given = &node->attributes.items[i];
        for (size_t k = 0; k < given->type_protos.count; k++)
            OG_TRY(spend(in, ITEM_COST + type_cost(&given->type_protos.items[k])));
        OG_TRY(spend(in, ITEM_COST + strlen(given->name) + given->s.size +
                             names_cost(&given->strings) + varints_cost(&given->ints) +
                             varints_cost(&given->floats) + type_cost(given->tp) +
                             tensor_cost(given->t) + sparse_cost(given->sparse_tensor)));
        if (given->g != NULL)
            OG_TRY(pay_for_graph(in, given->g, nesting + 1));
    }
    return OG_OK;
}

static og_status check_nesting(const inliner *in, int nesting) {
    OG_TRY_LIMIT(&in->im->scratch, nesting, (size_t)nesting, "subgraphs nest over %s deep",
                 in->im->err);
    return OG_OK;
}

/* A graph that was passed to a function is shared by the nodes that refer to it, but will be
 * imported for each. */
static og_status pay_for_graph(inliner *in, const og_onnx_graph *graph, int nesting) {
    OG_TRY(check_nesting(in, nesting));
    OG_TRY(spend(in, ITEM_COST + strlen(graph->name)));
    for (size_t i = 0; i < graph->inputs.count + graph->outputs.count; i++) {
        const og_onnx_value_info *port = i < graph->inputs.count
                                             ? &graph->inputs.items[i]
                                             : &graph->outputs.items[i - graph->inputs.count];
        OG_TRY(spend(in, ITEM_COST + strlen(port->name) + type_cost(port->type)));
    }
    for (size_t i = 0; i < graph->sparse_initializers.count; i++)
        OG_TRY(spend(in, sparse_cost(&graph->sparse_initializers.items[i])));
    for (size_t i = 0; i < graph->initializers.count; i++)
        OG_TRY(spend(in, tensor_cost(&graph->initializers.items[i])));
    for (size_t i = 0; i < graph->nodes.count; i++)
        OG_TRY(pay_for_node(in, &graph->nodes.items[i], nesting));
    return OG_OK;
}

/* "prefix/name", with a number after it if `is_numbered`. */
static og_status join(inliner *in, const char *prefix, const char *name, bool is_numbered,
                      const char **out_name) {
    const size_t size = strlen(prefix) + strlen(name) + sizeof "/_18446744073709551615";
    OG_TRY(spend(in, size));
    char *joined = og_arena_alloc(&in->im->scratch, size, 1);
    if (joined == NULL)
        return og_fail_no_memory(in->im->err);
    const int length = sprintf(joined, "%s/%s", prefix, name);
    if (is_numbered)
        sprintf(joined + length, "_%zu", ++in->serial);
    *out_name = joined;
    return OG_OK;
}

/* Turns a name in the function into the model's. */
static og_status translate(inliner *in, frame *f, const char **name) {
    const char *given = *name;
    if (f == NULL || given[0] == '\0')
        return OG_OK;
    OG_TRY(spend(in, strlen(given)));
    if ((*name = og_map_get(&f->names, og_key_of_text(given))) != NULL)
        return OG_OK;
    do
        OG_TRY(join(in, f->prefix, given, *name != NULL, name));
    while (og_map_get(&in->names, og_key_of_text(*name)) != NULL);
    OG_TRY(remember(in, &in->names, *name, *name));
    return remember(in, &f->names, given, *name);
}

/* Gives an OG_ARRAY items of its own. */
#define UNSHARE(in, array)                                                                         \
    do {                                                                                           \
        (array).items = og_arena_copy(&(in)->im->scratch, (array).items, (array).count,            \
                                      sizeof *(array).items);                                      \
        if ((array).items == NULL)                                                                 \
            return og_fail_no_memory((in)->im->err);                                               \
    } while (0)

static og_status translate_ports(inliner *in, frame *f, og_onnx_names *names) {
    UNSHARE(in, *names);
    for (size_t i = 0; i < names->count; i++)
        OG_TRY(translate(in, f, &names->items[i]));
    return OG_OK;
}

static og_status translate_borders(inliner *in, frame *f, og_onnx_graph *graph) {
    UNSHARE(in, graph->inputs);
    UNSHARE(in, graph->outputs);
    UNSHARE(in, graph->initializers);
    UNSHARE(in, graph->sparse_initializers);
    for (size_t i = 0; i < graph->inputs.count; i++)
        OG_TRY(translate(in, f, &graph->inputs.items[i].name));
    for (size_t i = 0; i < graph->outputs.count; i++)
        OG_TRY(translate(in, f, &graph->outputs.items[i].name));
    for (size_t i = 0; i < graph->initializers.count; i++)
        OG_TRY(translate(in, f, &graph->initializers.items[i].name));
    for (size_t i = 0; i < graph->sparse_initializers.count; i++) {
        const og_onnx_tensor **values = &graph->sparse_initializers.items[i].values;
        if (*values == NULL)
            continue;
        og_onnx_tensor *copy = og_arena_copy(&in->im->scratch, *values, 1, sizeof *copy);
        OG_TRY(copy != NULL ? translate(in, f, &copy->name) : og_fail_no_memory(in->im->err));
        *values = copy;
    }
    return OG_OK;
}

static og_status add_node(inliner *in, frame *f, og_onnx_node node, og_onnx_graph *to, int nesting);

/* Points `*graph` to a copy that has the model's names and no calls. */
static og_status flatten(inliner *in, frame *f, const og_onnx_graph **graph, int nesting) {
    const og_onnx_graph *source = *graph;
    OG_TRY(check_nesting(in, nesting));
    og_onnx_graph *copy = og_arena_copy(&in->im->scratch, source, 1, sizeof *source);
    if (copy == NULL)
        return og_fail_no_memory(in->im->err);
    copy->nodes.count = copy->nodes.capacity = 0;
    OG_TRY(translate_borders(in, f, copy));
    for (size_t i = 0; i < source->nodes.count; i++)
        OG_TRY(add_node(in, f, source->nodes.items[i], copy, nesting));
    *graph = copy;
    return OG_OK;
}

/* A reference to an attribute that the call lacks, and that has no default, leaves it unset. */
static og_status bind_attributes(inliner *in, frame *f, og_onnx_node *node, int nesting) {
    size_t kept = 0;
    UNSHARE(in, node->attributes);
    for (size_t i = 0; i < node->attributes.count; i++) {
        og_onnx_attribute own = node->attributes.items[i];
        const og_onnx_attribute *bound = &own;
        if (f != NULL)
            OG_TRY(spend(in, 1 + strlen(own.name) + strlen(own.ref_attr_name)));
        if (f != NULL && own.ref_attr_name[0] != '\0')
            bound = og_map_get(&f->attributes, og_key_of_text(own.ref_attr_name));
        else if (own.g != NULL)
            OG_TRY(flatten(in, f, &own.g, nesting + 1));
        if (bound == NULL)
            continue;
        node->attributes.items[kept] = *bound;
        node->attributes.items[kept++].name = own.name;
    }
    node->attributes.count = kept;
    return OG_OK;
}

static og_status check_call(const inliner *in, const frame *f, const og_onnx_node *call) {
    const og_onnx_function *function = f->function;
    for (const frame *outer = f->caller; outer != NULL; outer = outer->caller)
        if (outer->function == function)
            return og_fail(in->im->err, OG_INVALID_GRAPH, "it calls itself");
    if (f->depth > MAX_CALL_DEPTH)
        return og_fail(in->im->err, OG_UNSUPPORTED, "calls nest over %d deep", MAX_CALL_DEPTH);
    if (call->inputs.count > function->inputs.count ||
        call->outputs.count > function->outputs.count)
        return og_fail(in->im->err, OG_INVALID_GRAPH,
                       "it has %zu inputs and %zu outputs, but is called with %zu and %zu",
                       function->inputs.count, function->outputs.count, call->inputs.count,
                       call->outputs.count);
    return OG_OK;
}

static og_status pass_attributes(inliner *in, frame *f, const og_onnx_node *call, int nesting) {
    og_onnx_node defaults = {
        .attributes = {f->function->attribute_protos.items, f->function->attribute_protos.count}};
    OG_TRY(spend(in, ITEM_COST * defaults.attributes.count));
    OG_TRY(bind_attributes(in, f, &defaults, nesting));
    const og_onnx_node *const givers[] = {&defaults, call};
    for (size_t k = 0; k < OG_COUNT_OF(givers); k++)
        for (size_t i = 0; i < givers[k]->attributes.count; i++) {
            const og_onnx_attribute *given = &givers[k]->attributes.items[i];
            OG_TRY(remember(in, &f->attributes, given->name, given));
        }
    return OG_OK;
}

static og_status pass_ports(inliner *in, frame *f, const og_onnx_node *call) {
    const og_onnx_function *function = f->function;
    OG_TRY(spend(in, CALL_COST + names_cost(&function->inputs) + names_cost(&function->outputs)));
    for (size_t i = 0; i < function->inputs.count; i++)
        OG_TRY(remember(in, &f->names, function->inputs.items[i],
                        i < call->inputs.count ? call->inputs.items[i] : ""));
    for (size_t i = 0; i < call->outputs.count; i++) {
        const char *formal = function->outputs.items[i], *actual = call->outputs.items[i];
        if (actual[0] != '\0' && og_map_get(&f->names, og_key_of_text(formal)) == NULL)
            OG_TRY(remember(in, &f->names, formal, actual));
    }
    return OG_OK;
}

/* An output that is also an input, or an earlier output, takes an Identity. */
static og_status copy_outputs(inliner *in, frame *f, const og_onnx_node *call, og_onnx_graph *to) {
    for (size_t i = 0; i < call->outputs.count; i++) {
        const char **actual = &call->outputs.items[i];
        const char *result = og_map_get(&f->names, og_key_of_text(f->function->outputs.items[i]));
        if ((*actual)[0] == '\0' || result == *actual)
            continue;
        const char **input = og_arena_copy(&in->im->scratch, &result, 1, sizeof result);
        const og_onnx_node copy = {"", "Identity", "", "", {input, 1}, {actual, 1}};
        if (input == NULL || !OG_PUSH(&in->im->scratch, &to->nodes, copy))
            return og_fail_no_memory(in->im->err);
    }
    return OG_OK;
}

static og_status expand_call(inliner *in, frame *f, const og_onnx_node *call, og_onnx_graph *to,
                             int nesting) {
    const char *label = call->name[0] != '\0' ? call->name : call->op_type;
    f->prefix = strlen(label) <= MAX_PREFIX ? label : "call";
    f->names.arena = f->attributes.arena = &in->im->scratch;
    OG_TRY(check_call(in, f, call));
    OG_TRY(pass_ports(in, f, call));
    OG_TRY(pass_attributes(in, f, call, nesting));
    for (size_t i = 0; i < f->function->nodes.count; i++)
        OG_TRY(add_node(in, f, f->function->nodes.items[i], to, nesting));
    return copy_outputs(in, f, call, to);
}

static og_status add_node(inliner *in, frame *f, og_onnx_node node, og_onnx_graph *to,
                          int nesting) {
    OG_TRY(translate_ports(in, f, &node.inputs));
    OG_TRY(translate_ports(in, f, &node.outputs));
    OG_TRY(bind_attributes(in, f, &node, nesting));
    if (f != NULL && node.name[0] != '\0')
        OG_TRY(join(in, f->prefix, node.name, false, &node.name));
    if (f != NULL)
        OG_TRY(pay_for_node(in, &node, nesting));
    frame callee = {og_map_get(&in->functions, og_onnx_op_key(&node)), .caller = f,
                    .depth = f != NULL ? f->depth + 1 : 1};
    if (callee.function == NULL)
        return OG_PUSH(&in->im->scratch, &to->nodes, node) ? OG_OK : og_fail_no_memory(in->im->err);
    const og_status status = expand_call(in, &callee, &node, to, nesting);
    return status == OG_OK || status == OG_UNSUPPORTED
               ? status
               : og_error_wrap(in->im->err, status, "function '%.100s'", node.op_type);
}

static og_status reserve_names(inliner *in, const og_onnx_graph *graph) {
    for (size_t i = 0; i < graph->inputs.count; i++)
        OG_TRY(remember(in, &in->names, graph->inputs.items[i].name, graph));
    for (size_t i = 0; i < graph->initializers.count; i++)
        OG_TRY(remember(in, &in->names, graph->initializers.items[i].name, graph));
    for (size_t i = 0; i < graph->sparse_initializers.count; i++)
        if (graph->sparse_initializers.items[i].values != NULL)
            OG_TRY(
                remember(in, &in->names, graph->sparse_initializers.items[i].values->name, graph));
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const og_onnx_node *node = &graph->nodes.items[i];
        for (size_t k = 0; k < node->outputs.count; k++)
            OG_TRY(remember(in, &in->names, node->outputs.items[k], graph));
        for (size_t k = 0; k < node->attributes.count; k++)
            if (node->attributes.items[k].g != NULL)
                OG_TRY(reserve_names(in, node->attributes.items[k].g));
    }
    return OG_OK;
}

static og_status define(inliner *in, const og_onnx_function *function) {
    const og_onnx_node call = {"", function->name, function->domain, function->overload};
    if (og_map_get(&in->functions, og_onnx_op_key(&call)) != NULL)
        return og_fail(in->im->err, OG_INVALID_GRAPH, "function '%.100s' is defined twice",
                       function->name);
    const og_op_entry *native = NULL;
    OG_TRY(og_onnx_find_entry(in->im, &call, &native));
    if (native == NULL && !og_map_put(&in->functions, og_onnx_op_key(&call), (void *)function))
        return og_fail_no_memory(in->im->err);
    return OG_OK;
}

og_status og_onnx_inline_functions(og_importer *im, og_onnx_model *model) {
    inliner in = {im, {.arena = &im->scratch}, {.arena = &im->scratch}};
    for (size_t i = 0; i < model->functions.count; i++)
        OG_TRY(define(&in, &model->functions.items[i]));
    if (in.functions.count == 0)
        return OG_OK;
    OG_TRY(reserve_names(&in, model->graph));
    return flatten(&in, NULL, &model->graph, 0);
}
