/* Equality and hashes, both by 128-bit keys of the contents.
 *
 * A node's key takes in all that comes before it, and then all that comes after, which tells
 * shared results from equal ones. A graph's key is the sum of those, so order does not count. */
#include "graph/change.h"

#include <string.h>

typedef struct hasher {
    bool counts_all;
    og_arena scratch;
    bool lacks_memory;
} hasher;

static const og_key no_key = {0};

static og_key sum(og_key a, og_key b) {
    return (og_key){a.low + b.low, a.high + b.high};
}

static og_key numbered(og_key key, int64_t number) {
    return og_key_add(og_key_add_key(no_key, key), (uint64_t)number);
}

static og_key add_name(og_key key, const char *name) {
    return og_key_add_text(key, name != NULL ? name : "");
}

static og_key add_type(const hasher *h, og_key key, const og_type *type) {
    const og_interned_type *form = og_interned(type);
    key = og_key_add(og_key_add(key, type->dtype), (uint64_t)type->rank);
    for (int axis = 0; axis < type->rank; axis++) {
        key = og_key_add(key, (uint64_t)form->dims[axis]);
        if (h->counts_all)
            key = add_name(key, form->dim_names != NULL ? form->dim_names[axis] : NULL);
    }
    return key;
}

static og_key add_literal(og_key key, const og_literal *literal) {
    return og_key_add_bytes(og_key_add_type(key, &literal->type), literal->data,
                            og_type_bytes(&literal->type));
}

/* What shows of a value at a port. */
static og_key port_key(const hasher *h, const og_value *value) {
    og_key key = add_type(h, no_key, value->type);
    const int64_t *strides = og_strides_of(value);
    if (strides != NULL)
        key = og_key_add_bytes(key, strides, (size_t)value->type->rank * sizeof *strides);
    if (!h->counts_all)
        return key;
    key = add_type(h, add_name(og_key_add(key, value->uid.number), value->name), value->declared);
    return og_key_add(key, value->has_declared_strides);
}

static og_key graph_key(hasher *h, const og_graph *graph);

static bool is_among(const char *name, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (names[i] != NULL && strcmp(names[i], name) == 0)
            return true;
    return false;
}

static og_key attrs_key(hasher *h, const og_node *node, const char *const *exceptions,
                        size_t exception_count) {
    og_key total = no_key;
    for (int i = 0; i < node->attrs.count; i++) {
        const og_attr *attr = &node->attrs.items[i];
        if (is_among(attr->name, exceptions, exception_count))
            continue;
        og_key key = og_key_add_text(og_key_add(no_key, attr->kind), attr->name);
        if (attr->kind == OG_KIND_TENSOR) {
            const og_literal literal = og_literal_of(attr->value.tensor);
            key = add_literal(key, &literal);
        } else if (attr->kind == OG_KIND_GRAPH) {
            key = og_key_add_key(key, graph_key(h, attr->value.graph));
        } else {
            key = og_key_add_attr(key, attr);
        }
        total = sum(total, key);
    }
    return total;
}

/* The node by itself. Absent ports at the end make no difference. */
static og_key node_key(hasher *h, const og_node *node) {
    og_key inputs = no_key, outputs = no_key;
    for (int i = 0; i < node->input_count; i++) {
        const og_value *input = node->inputs[i].value;
        if (input != NULL)
            inputs = sum(inputs, og_key_add(numbered(port_key(h, input), i),
                                            og_converted_dtype(node, i, input->type->dtype)));
    }
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            outputs = sum(outputs, numbered(port_key(h, node->outputs[i]), i));
    og_key key = og_key_add_key(og_key_of_text(node->op->name), attrs_key(h, node, NULL, 0));
    key = numbered(og_key_add_key(og_key_add_key(key, inputs), outputs), node->capture_count);
    if (!h->counts_all)
        return key;
    key = og_key_add(add_name(key, node->name), node->compute_dtype);
    return node->has_id ? og_key_add(key, node->id.number) : key;
}

static og_key source_key(const hasher *h, const og_value *value) {
    og_key key = og_key_add(og_key_add(port_key(h, value), value->role), value->is_by_value);
    if (og_is_constant(value))
        return add_literal(key, &(og_literal){*value->type, value->data});
    if (og_fallback_of(value) != NULL)
        key = add_literal(key, og_fallback_of(value));
    return og_is_graph_input(value) ? numbered(key, value->position) : key;
}

/* By the index of a node or a value. */
typedef struct keys {
    og_key *nodes, *values, *futures;
} keys;

static og_key controls_key(const og_node *node, const keys *known, bool earlier) {
    og_key total = no_key;
    for (const og_control *end = node->controls; end != NULL; end = end->next)
        if (end->runs_first == earlier)
            total = sum(total, numbered(known->nodes[end->node->index], earlier));
    return total;
}

static void take_in_past(hasher *h, const og_node *node, const keys *known) {
    og_key past = controls_key(node, known, true);
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i].value != NULL)
            past = sum(past, numbered(known->values[node->inputs[i].value->index], i));
    const og_key key = known->nodes[node->index] = og_key_add_key(node_key(h, node), past);
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            known->values[node->outputs[i]->index] = numbered(key, i);
}

static void add_future(const keys *known, const og_value *value, og_key reader) {
    known->futures[value->index] = sum(known->futures[value->index], reader);
}

static og_key take_in_future(const og_node *node, const keys *known) {
    og_key future = controls_key(node, known, false), *key = &known->nodes[node->index];
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            future = sum(future, numbered(known->futures[node->outputs[i]->index], i));
    *key = og_key_add_key(*key, future);
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i].value != NULL)
            add_future(known, node->inputs[i].value, numbered(*key, i));
    return *key;
}

static og_key options_key(const og_graph_options *options) {
    const int64_t numbers[] = {
        options->compute_dtype,        options->intermediate_dtype, options->io_dtype,
        options->has_preferred_engine, options->preferred_engine,   options->override_shapes,
        options->ports_by_uid,         options->fpmath_mode,        options->fpmath_applies_to_int};
    return add_name(og_key_add_bytes(no_key, numbers, sizeof numbers), options->name);
}

static og_key graph_key(hasher *h, const og_graph *graph) {
    const keys known = {OG_NEW(&h->scratch, og_key, graph->node_slots),
                        OG_NEW(&h->scratch, og_key, graph->value_count),
                        OG_NEW(&h->scratch, og_key, graph->value_count)};
    if (known.nodes == NULL || known.values == NULL || known.futures == NULL) {
        h->lacks_memory = true;
        return no_key;
    }
    for (const og_entry *at = NULL; (at = og_index_next(&graph->uids, at)) != NULL;)
        if (((const og_value *)at)->producer == NULL)
            known.values[((const og_value *)at)->index] = source_key(h, (const og_value *)at);
    OG_FOR_NODES (node, graph) {
        take_in_past(h, node, &known);
    }
    og_key ordered = h->counts_all ? options_key(&graph->options) : no_key, unordered = no_key;
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const og_graph_output *output = graph->outputs.items[i];
        add_future(&known, output->use.value, numbered(no_key, (int64_t)i));
        if (h->counts_all)
            ordered = add_type(h, add_name(ordered, output->name), output->hint);
    }
    for (const og_node *node = graph->last; node != NULL; node = node->previous) {
        const og_key key = take_in_future(node, &known);
        unordered = sum(unordered, key);
        if (h->counts_all)
            ordered = og_key_add_key(ordered, key);
    }
    for (const og_entry *at = NULL; (at = og_index_next(&graph->uids, at)) != NULL;) {
        const int index = ((const og_value *)at)->index;
        unordered = sum(unordered, og_key_add_key(known.values[index], known.futures[index]));
    }
    return og_key_add_key(ordered, unordered);
}

/* What to take the key of: a graph, a node, or a node's attributes. */
typedef struct subject {
    const og_graph *graph;
    const og_node *node;
    bool is_attrs;
    const char *const *exceptions;
    size_t exception_count;
} subject;

static og_status find_key(subject s, og_comparison comparison, og_key *out_key, og_error *err) {
    if ((s.graph == NULL && s.node == NULL) || (s.exceptions == NULL && s.exception_count > 0))
        return og_fail(err, OG_INVALID_ARGUMENT, "what is to be compared is NULL");
    if (comparison != OG_COMPARE_STRUCTURE && comparison != OG_COMPARE_ALL)
        return og_fail(err, OG_INVALID_ARGUMENT, "%d is not a comparison", (int)comparison);
    const og_graph *home = s.node != NULL ? s.node->graph : s.graph;
    if (s.node == NULL || og_has_subgraphs(s.node))
        OG_TRY(og_check_storages(home, err));
    hasher h = {comparison == OG_COMPARE_ALL, {.allocator = home->arena->allocator}};
    *out_key = s.node == NULL ? graph_key(&h, s.graph)
               : s.is_attrs   ? attrs_key(&h, s.node, s.exceptions, s.exception_count)
                              : node_key(&h, s.node);
    og_arena_release(&h.scratch);
    return h.lacks_memory ? og_fail_no_memory(err) : OG_OK;
}

static og_status compare(subject a, subject b, og_comparison comparison, bool *out_equal,
                         og_error *err) {
    og_key of_a, of_b;
    if (out_equal == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "out_equal is NULL");
    OG_TRY(find_key(a, comparison, &of_a, err));
    OG_TRY(find_key(b, comparison, &of_b, err));
    *out_equal = og_key_equal(of_a, of_b);
    return OG_OK;
}

static og_status hash(subject s, og_comparison comparison, uint64_t *out_hash, og_error *err) {
    og_key key;
    if (out_hash == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "out_hash is NULL");
    OG_TRY(find_key(s, comparison, &key, err));
    *out_hash = key.high;
    return OG_OK;
}

og_status og_graph_equal(const og_graph *a, const og_graph *b, og_comparison comparison,
                         bool *out_equal, og_error *err) {
    return compare((subject){a}, (subject){b}, comparison, out_equal, err);
}

og_status og_graph_hash(const og_graph *graph, og_comparison comparison, uint64_t *out_hash,
                        og_error *err) {
    return hash((subject){graph}, comparison, out_hash, err);
}

og_status og_node_equal(const og_node *a, const og_node *b, og_comparison comparison,
                        bool *out_equal, og_error *err) {
    return compare((subject){.node = a}, (subject){.node = b}, comparison, out_equal, err);
}

og_status og_node_hash(const og_node *node, og_comparison comparison, uint64_t *out_hash,
                       og_error *err) {
    return hash((subject){.node = node}, comparison, out_hash, err);
}

og_status og_node_attrs_equal(const og_node *a, const og_node *b, const char *const *exceptions,
                              size_t exception_count, bool *out_equal, og_error *err) {
    return compare((subject){NULL, a, true, exceptions, exception_count},
                   (subject){NULL, b, true, exceptions, exception_count}, OG_COMPARE_STRUCTURE,
                   out_equal, err);
}
