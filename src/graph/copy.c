/* Copying all or part of a graph. Only what was declared is copied, and the copy is inferred anew.
 * It is new, so nothing in it needs keeping for an undo. */
#include "graph/change.h"

typedef struct copier {
    og_change *c;
    const og_graph *from;
    og_graph *to;
    og_value **values; /* the copies, by the originals' index */
    og_node **nodes;
    int depth;
    uint64_t next_uid;
} copier;

static og_status start_copy(og_change *c, const og_graph *from, og_graph *to, int depth,
                            copier *out) {
    if (depth > OG_MAX_NESTING)
        return og_fail(c->err, OG_UNSUPPORTED, "subgraphs nest over %d deep", OG_MAX_NESTING);
    *out = (copier){c,
                    from,
                    to,
                    OG_NEW(&c->scratch, og_value *, from->value_count),
                    OG_NEW(&c->scratch, og_node *, from->node_slots),
                    depth,
                    from->editor->next_uid};
    OG_NEED(c, out->values != NULL && out->nodes != NULL && og_share_storages(to, from));
    to->options = from->options;
    return og_copy_option_texts(c, &to->options);
}

static og_status copy_type(const copier *k, const og_type *type, const og_type **out_type) {
    const og_interned_type *form = og_interned(type);
    return og_read_type(k->c, type->dtype, type->rank, form->dims, form->dim_names, true, out_type);
}

/* They describe a caller's buffer, and a subgraph has none. */
static og_status copy_strides(const copier *k, const og_value *value, og_value *copy) {
    copy->has_declared_strides = value->strides != NULL && k->depth == 0;
    if (copy->has_declared_strides)
        OG_NEED(k->c, copy->strides = og_intern_bytes(
                          k->to, value->strides, (size_t)copy->declared->rank * sizeof(int64_t)));
    return OG_OK;
}

/* A copy that is a result without a producer. A second copy of a value gets another uid. */
static og_status copy_value(copier *k, const og_value *value, og_value **out_copy) {
    og_value *copy = *out_copy = og_ir_add_value(k->to, og_untyped, NULL);
    OG_NEED(k->c, copy);
    const bool is_first = k->values[value->index] == NULL;
    if (is_first)
        k->values[value->index] = copy;
    copy->uid.number = is_first ? value->uid.number : og_take_uid(k->from, &k->next_uid);
    copy->is_described = value->is_described;
    OG_NEED(k->c, og_index_add(&k->to->uids, &copy->uid, k->to->arena, NULL));
    OG_TRY(og_copy_name(k->c, is_first ? value->name : NULL, &copy->name));
    OG_TRY(copy_type(k, value->declared, &copy->declared));
    copy->type = copy->declared;
    return value->has_declared_strides ? copy_strides(k, value, copy) : OG_OK;
}

/* Any value can become an input. One that `is_cut` from what gave it its type declares that. */
static og_status copy_input(copier *k, const og_value *value, bool is_cut) {
    og_value *copy = NULL;
    OG_TRY(copy_value(k, value, &copy));
    if (is_cut && value->type->dtype != OG_DTYPE_UNSET) {
        OG_TRY(copy_type(k, value->type, &copy->declared));
        OG_TRY(copy_strides(k, value, copy));
    }
    const og_literal *fallback = og_fallback_of(value);
    og_graph_input input = {copy};
    if (fallback != NULL)
        OG_NEED(k->c, input.fallback = og_arena_copy(k->to->arena, fallback, 1, sizeof *fallback));
    copy->role = og_is_graph_input(value) ? value->role
                 : value->version >= 0    ? OG_ROLE_VARIABLE
                                          : OG_ROLE_INPUT;
    copy->is_by_value = value->is_by_value;
    copy->position = (int)k->to->inputs.count;
    OG_NEED(k->c, OG_PUSH(k->to->arena, &k->to->inputs, input));
    return OG_OK;
}

static og_status copy_constant(copier *k, const og_value *value) {
    og_value *copy = NULL;
    OG_TRY(copy_value(k, value, &copy));
    copy->role = OG_ROLE_CONSTANT;
    copy->never_varies = true;
    copy->is_by_value = value->is_by_value;
    copy->key = value->key;
    copy->data = value->data;
    copy->position = (int)k->to->constants.count;
    OG_NEED(k->c, OG_PUSH(k->to->arena, &k->to->constants, copy));
    return OG_OK;
}

/* The copy of a value that is read. One that has none yet awaits a producer. */
static og_status find_copy(copier *k, const og_value *value, og_value **out_copy) {
    *out_copy = value != NULL ? k->values[value->index] : NULL;
    return value != NULL && *out_copy == NULL ? copy_value(k, value, out_copy) : OG_OK;
}

static og_status copy_whole(og_change *c, const og_graph *from, og_graph *to, int depth,
                            bool cuts_inputs);

static og_status copy_attr(copier *k, const og_op_def *op, og_attr *attr) {
    og_arena *arena = k->to->arena;
    if (attr->is_internal)
        OG_TRY(og_copy_name(k->c, attr->name, &attr->name));
    else
        attr->name = og_attr_spec_of(op, attr->name)->name;
    if (attr->kind == OG_KIND_TENSOR) {
        const og_literal literal = og_literal_of(attr->value.tensor);
        OG_NEED(k->c, attr->value.tensor = og_tensor_of(arena, &literal));
    } else if (attr->kind == OG_KIND_GRAPH) {
        og_graph *subgraph = og_ir_create_subgraph(k->to);
        OG_NEED(k->c, subgraph);
        OG_TRY(copy_whole(k->c, attr->value.graph, subgraph, k->depth + 1, false));
        attr->value.graph = subgraph;
    }
    OG_NEED(k->c, og_attr_copy_value(arena, attr));
    return OG_OK;
}

static og_status copy_attrs(copier *k, const og_node *node, og_attrs *out_attrs) {
    size_t count;
    const og_attr *originals = og_node_attrs(node, &count);
    og_attr *items = og_arena_copy(k->to->arena, originals, count, sizeof *items);
    OG_NEED(k->c, items);
    for (size_t i = 0; i < count; i++)
        OG_TRY(copy_attr(k, node->op, &items[i]));
    *out_attrs = (og_attrs){items, node->attrs.count, node->attrs.internal_count};
    return OG_OK;
}

static og_status copy_controls(copier *k, const og_node *node, og_node *copy) {
    const size_t count = og_node_controls(node, NULL, 0);
    og_node **earlier = count > 0 ? OG_NEW(&k->c->scratch, og_node *, count) : NULL;
    OG_NEED(k->c, count == 0 || earlier != NULL);
    og_node_controls(node, earlier, count);
    for (size_t i = 0; i < count; i++)
        if (k->nodes[earlier[i]->index] != NULL)
            OG_NEED(k->c, og_ir_add_control(k->to, k->nodes[earlier[i]->index], copy));
    return OG_OK;
}

static og_status copy_node(copier *k, const og_node *node) {
    if (k->depth > 0 && og_is_write(node))
        return og_fail(k->c->err, OG_UNSUPPORTED,
                       "%s writes a variable, which a subgraph cannot have",
                       og_node_text(node).text);
    og_node *copy = k->nodes[node->index] =
        og_ir_add_node(k->to, node->op, OG_NO_ATTRS, node->input_count, node->output_count, NULL);
    OG_NEED(k->c, copy);
    copy->id.number = node->id.number;
    copy->has_id = node->has_id;
    copy->compute_dtype = node->compute_dtype;
    copy->capture_count = node->capture_count;
    OG_NEED(k->c, !node->has_id || og_index_add(&k->to->ids, &copy->id, k->to->arena, NULL));
    OG_TRY(og_copy_name(k->c, node->name, &copy->name));
    OG_TRY(copy_attrs(k, node, &copy->attrs));
    for (int i = 0; i < node->input_count; i++) {
        og_value *input = NULL;
        OG_TRY(find_copy(k, node->inputs[i].value, &input));
        og_use_set(&copy->inputs[i], input);
    }
    for (int i = 0; i < node->output_count; i++) {
        og_value *output = NULL;
        if (node->outputs[i] != NULL)
            OG_TRY(copy_value(k, node->outputs[i], &output));
        og_ir_set_output(copy, i, output);
    }
    return copy_controls(k, node, copy);
}

static og_status copy_output(copier *k, const og_value *value, const char *name,
                             const og_type *hint) {
    og_value *copy = NULL;
    OG_TRY(find_copy(k, value, &copy));
    og_graph_output *output = og_ir_add_output(k->to, copy, NULL);
    OG_NEED(k->c, output);
    OG_TRY(og_copy_name(k->c, name, &output->name));
    return copy_type(k, hint, &output->hint);
}

/* Only the caller's own graph may be incomplete, or have variables. */
static og_status check_part(const copier *k, const og_value *value) {
    if (k->depth > 0 && value->role == OG_ROLE_VARIABLE)
        return og_fail(k->c->err, OG_UNSUPPORTED, "%s is a variable, which a subgraph cannot have",
                       og_value_text(value).text);
    if (k->depth > 0 && value->role == OG_ROLE_RESULT && value->producer == NULL)
        return og_fail(k->c->err, OG_INVALID_GRAPH, "%s is not an input, and no op produces it",
                       og_value_text(value).text);
    return OG_OK;
}

static og_status copy_whole(og_change *c, const og_graph *from, og_graph *to, int depth,
                            bool cuts_inputs) {
    copier k;
    OG_TRY(start_copy(c, from, to, depth, &k));
    for (size_t i = 0; i < from->inputs.count; i++)
        OG_TRY(copy_input(&k, from->inputs.items[i].value, cuts_inputs));
    for (size_t i = 0; i < from->constants.count; i++)
        if (from->constants.items[i] != NULL)
            OG_TRY(copy_constant(&k, from->constants.items[i]));
    OG_FOR_NODES (node, from) {
        OG_TRY(copy_node(&k, node));
    }
    for (const og_entry *at = NULL; (at = og_index_next(&from->uids, at)) != NULL;) {
        OG_TRY(check_part(&k, (const og_value *)at));
        OG_TRY(find_copy(&k, (const og_value *)at, &(og_value *){NULL}));
    }
    for (size_t i = 0; i < from->outputs.count; i++) {
        const og_graph_output *output = from->outputs.items[i];
        OG_TRY(copy_output(&k, output->use.value, output->name, output->hint));
    }
    og_number_nodes(to);
    return OG_OK;
}

og_status og_copy_as_subgraph(og_change *c, const og_graph *source, const og_graph **out_subgraph) {
    if (source->editor == NULL || source->editor->context != c->graph->editor->context)
        return og_fail(c->err, OG_INVALID_ARGUMENT, "the subgraph belongs to another context");
    if (source == c->graph)
        return og_fail(c->err, OG_INVALID_ARGUMENT, "a graph cannot be its own subgraph");
    og_graph *subgraph = og_ir_create_subgraph(c->graph);
    OG_NEED(c, subgraph);
    *out_subgraph = subgraph;
    return copy_whole(c, source, subgraph, 1, false);
}

static og_status check_boundary(const copier *k, const char *what, size_t index,
                                const og_value *value) {
    const og_status status = og_check_own_value(k->from, value, k->c->err);
    return status == OG_OK ? OG_OK : og_error_wrap(k->c->err, status, "%s %zu", what, index);
}

static og_status need(const copier *k, const og_value *value, bool *is_needed) {
    if (value == NULL || k->values[value->index] != NULL)
        return OG_OK;
    if (value->producer == NULL && !og_is_constant(value))
        return og_fail(k->c->err, OG_INVALID_ARGUMENT, "%s is needed, but is not among the inputs",
                       og_value_text(value).text);
    is_needed[value->index] = true;
    return OG_OK;
}

static bool gives_needed(const og_node *node, const bool *is_needed) {
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL && is_needed[node->outputs[i]->index])
            return true;
    return false;
}

/* `is_taken` goes by node index. */
static og_status find_needed(const copier *k, const og_cut *part, bool *is_needed, bool *is_taken) {
    for (size_t i = 0; i < part->output_count; i++) {
        OG_TRY(check_boundary(k, "output", i, part->outputs[i]));
        OG_TRY(need(k, part->outputs[i], is_needed));
    }
    for (size_t i = 0; i < part->node_count; i++) {
        OG_TRY(og_check_own_node(k->from, part->nodes[i], k->c->err));
        is_taken[part->nodes[i]->index] = true;
    }
    for (const og_node *node = k->from->last; node != NULL; node = node->previous) {
        is_taken[node->index] |= gives_needed(node, is_needed);
        for (int i = is_taken[node->index] ? node->input_count : 0; i-- > 0;)
            OG_TRY(need(k, node->inputs[i].value, is_needed));
    }
    return OG_OK;
}

/* A result that becomes an output, or ceases to be one, would get another default type. */
static og_status keep_dtypes(const copier *k) {
    const og_graph_options *options = &k->from->options;
    for (const og_entry *at = NULL; options->io_dtype != options->intermediate_dtype &&
                                    (at = og_index_next(&k->from->uids, at)) != NULL;) {
        const og_value *value = (const og_value *)at;
        og_value *copy = k->values[value->index];
        if (copy == NULL || copy->producer == NULL || !copy->output_uses == !value->output_uses)
            continue;
        og_type declared = *copy->declared;
        declared.dtype = value->type->dtype;
        OG_NEED(k->c, copy->declared = og_intern_type(k->to, &declared));
    }
    return OG_OK;
}

static og_status copy_part(og_change *c, const og_graph *from, const og_cut *part) {
    copier k;
    OG_TRY(start_copy(c, from, c->graph, 0, &k));
    for (size_t i = 0; i < part->input_count; i++) {
        const og_value *input = part->inputs[i];
        OG_TRY(check_boundary(&k, "input", i, input));
        if (k.values[input->index] != NULL)
            return og_fail(c->err, OG_INVALID_ARGUMENT, "%s is given twice",
                           og_value_text(input).text);
        OG_TRY(copy_input(&k, input, !og_is_graph_input(input) || from->root != from));
    }
    bool *is_needed = OG_NEW(&c->scratch, bool, from->value_count);
    bool *is_taken = OG_NEW(&c->scratch, bool, from->node_slots);
    OG_NEED(c, is_needed != NULL && is_taken != NULL);
    OG_TRY(find_needed(&k, part, is_needed, is_taken));
    for (size_t i = 0; i < from->constants.count; i++)
        if (from->constants.items[i] != NULL && is_needed[from->constants.items[i]->index])
            OG_TRY(copy_constant(&k, from->constants.items[i]));
    OG_FOR_NODES (node, from) {
        if (is_taken[node->index])
            OG_TRY(copy_node(&k, node));
    }
    for (size_t i = 0; i < part->output_count; i++)
        OG_TRY(copy_output(&k, part->outputs[i], NULL, og_untyped));
    og_number_nodes(c->graph);
    return keep_dtypes(&k);
}

static og_status fill_copy(og_graph *copy, const og_graph *from, const og_cut *part,
                           og_error *err) {
    og_change c;
    og_begin_loading(copy);
    OG_TRY(og_change_graph(copy, &c, err));
    copy->editor->next_uid = from->editor->next_uid;
    OG_TRY(og_finish_change(&c, part != NULL ? copy_part(&c, from, part)
                                             : copy_whole(&c, from, copy, 0, from->root != from)));
    return og_graph_commit(copy, err);
}

og_status og_extract_cut(const og_graph *from, const og_cut *part, og_graph **out_graph,
                         og_error *err) {
    if (from == NULL || out_graph == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "the graph, or the place for its copy, is NULL");
    og_graph *copy = NULL;
    OG_TRY(og_graph_create(from->editor->context, NULL, &copy, err));
    const og_status status = fill_copy(copy, from, part, err);
    if (status == OG_OK)
        *out_graph = copy;
    else
        og_graph_destroy(copy);
    return status;
}

og_status og_graph_clone(const og_graph *graph, og_graph **out_clone, og_error *err) {
    return og_extract_cut(graph, NULL, out_clone, err);
}

og_status og_graph_extract(const og_graph *graph, og_value *const *inputs, size_t input_count,
                           og_value *const *outputs, size_t output_count, og_graph **out_graph,
                           og_error *err) {
    if ((inputs == NULL && input_count > 0) || (outputs == NULL && output_count > 0))
        return og_fail(err, OG_INVALID_ARGUMENT, "the inputs or the outputs are NULL");
    return og_extract_cut(graph, &(og_cut){inputs, outputs, input_count, output_count}, out_graph,
                          err);
}
