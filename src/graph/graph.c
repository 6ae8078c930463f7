/* A graph as a whole: its life, its options, its lists and its outputs. */
#include "graph/change.h"

#include <string.h>

const char *const og_fpmath_modes[] = {"strict", "bf16", "f16", "any", "tf32"};

static og_status check_default(const char *what, og_dtype dtype, og_error *err) {
    if (dtype != OG_DTYPE_UNSET && og_dtype_bits(dtype) == 0)
        return og_fail(err, OG_INVALID_ARGUMENT, "the %s type %d is not an element type", what,
                       (int)dtype);
    return OG_OK;
}

static og_status copy_metadata(og_change *c, const og_metadata *given, og_metadata *copy) {
    if (given->key == NULL || given->value == NULL)
        return og_fail(c->err, OG_INVALID_ARGUMENT, "a key or a value of the metadata is NULL");
    *copy = (og_metadata){og_arena_string(c->graph->arena, given->key, strlen(given->key)),
                          og_arena_string(c->graph->arena, given->value, strlen(given->value))};
    OG_NEED(c, copy->key != NULL && copy->value != NULL);
    return OG_OK;
}

og_status og_copy_option_texts(og_change *c, og_graph_options *options) {
    og_metadata *copies = NULL;
    if (options->metadata_count > 0 && options->metadata == NULL)
        return og_fail(c->err, OG_INVALID_ARGUMENT, "the metadata is NULL");
    if (options->metadata_count > 0)
        OG_NEED(c, copies = OG_NEW(c->graph->arena, og_metadata, options->metadata_count));
    for (size_t i = 0; i < options->metadata_count; i++)
        OG_TRY(copy_metadata(c, &options->metadata[i], &copies[i]));
    options->metadata = copies;
    return og_copy_name(c, options->name, &options->name);
}

static og_status set_options(og_change *c, const og_graph_options *given) {
    og_graph_options options, *own = &c->graph->options;
    OG_TRY(og_read_struct("og_graph_options", given, &options, sizeof options, c->err));
    OG_TRY(check_default("compute", options.compute_dtype, c->err));
    OG_TRY(check_default("intermediate", options.intermediate_dtype, c->err));
    OG_TRY(check_default("io", options.io_dtype, c->err));
    if ((unsigned)options.fpmath_mode >= OG_COUNT_OF(og_fpmath_modes))
        return og_fail(c->err, OG_INVALID_ARGUMENT, "%d is not an og_fpmath_mode",
                       (int)options.fpmath_mode);
    OG_TRY(og_copy_option_texts(c, &options));
    if (!options.has_preferred_engine)
        options.preferred_engine = 0;
    if (options.compute_dtype != own->compute_dtype || options.io_dtype != own->io_dtype ||
        options.intermediate_dtype != own->intermediate_dtype)
        OG_TRY(og_mark_all_stale(c));
    OG_WILL_CHANGE(c, *own);
    *own = options;
    return OG_OK;
}

og_status og_graph_set_options(og_graph *graph, const og_graph_options *options, og_error *err) {
    og_change c;
    OG_TRY(og_change_graph(graph, &c, err));
    return og_finish_change(&c, set_options(&c, options));
}

void og_graph_get_options(const og_graph *graph, og_graph_options *out_options) {
    og_graph_options options = graph->options;
    options.name = options.name != NULL ? options.name : "";
    og_write_struct(out_options, &options, sizeof options);
}

static void destroy_editor(og_editor *editor) {
    og_journal_release(&editor->journal);
    og_arena_release(&editor->arena);
    og_release(editor->arena.allocator, editor, sizeof *editor);
}

og_status og_graph_create(og_context *context, const og_graph_options *options,
                          og_graph **out_graph, og_error *err) {
    if (out_graph == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "out_graph is NULL");
    OG_TRY(og_context_resolve(&context, err));
    og_editor *editor = og_allocate(&context->allocator, sizeof *editor);
    if (editor == NULL)
        return og_fail_no_memory(err);
    *editor = (og_editor){.arena = {.allocator = &context->allocator},
                          .context = context,
                          .held = {.arena = &editor->arena},
                          .next_uid = OG_FIRST_ASSIGNED_UID,
                          .journal = {.allocator = &context->allocator}};
    og_graph *graph = og_ir_create(&editor->arena);
    if (graph == NULL) {
        destroy_editor(editor);
        return og_fail_no_memory(err);
    }
    graph->editor = editor;
    graph->context = context;
    const og_status status = options != NULL ? og_graph_set_options(graph, options, err) : OG_OK;
    if (status == OG_OK)
        *out_graph = graph;
    else
        destroy_editor(editor);
    return status;
}

void og_graph_destroy(og_graph *graph) {
    if (graph == NULL || graph->root != graph || graph->editor == NULL)
        return;
    for (size_t i = 0; i < graph->storages.count; i++)
        og_storage_drop(graph->storages.items[i]);
    destroy_editor(graph->editor);
}

static bool hold(og_graph *root, og_storage *storage) {
    const og_key key = og_key_add((og_key){0}, (uintptr_t)storage);
    if (og_map_get(&root->editor->held, key) != NULL)
        return true;
    if (!OG_PUSH(root->arena, &root->storages, storage))
        return false;
    og_storage_hold(storage);
    return og_map_put(&root->editor->held, key, storage);
}

og_storage *og_own_storage(og_graph *graph) {
    og_editor *editor = graph->editor;
    og_storage *made = editor->storage == NULL ? og_storage_create(editor->arena.allocator) : NULL;
    if (made != NULL) {
        editor->storage = hold(graph->root, made) ? made : NULL;
        og_storage_drop(made);
    }
    return editor->storage;
}

bool og_share_storages(og_graph *graph, const og_graph *source) {
    for (size_t i = 0; i < source->root->storages.count; i++)
        if (!hold(graph->root, source->root->storages.items[i]))
            return false;
    return true;
}

og_status og_check_storages(const og_graph *graph, og_error *err) {
    for (size_t i = 0; i < graph->root->storages.count; i++)
        OG_TRY(og_storage_check(graph->root->storages.items[i], err));
    return OG_OK;
}

static bool awaits_producer(const og_value *value) {
    return value->role == OG_ROLE_RESULT && value->producer == NULL;
}

static og_status report_unproduced(const og_value *value, og_error *err) {
    const og_node *reader = value->uses != NULL ? value->uses->node : NULL;
    return og_fail(err, OG_INVALID_GRAPH, "%s is not an input, and no op produces it%s%s",
                   og_value_text(value).text, reader != NULL ? "; it is read by " : "",
                   reader != NULL ? og_node_text(reader).text : "");
}

og_status og_graph_validate(const og_graph *graph, og_error *err) {
    if (graph == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "the graph is NULL");
    if (graph->editor->is_in_batch)
        return og_fail(err, OG_INVALID_ARGUMENT, "a batch is still open");
    for (const og_entry *at = NULL; (at = og_index_next(&graph->uids, at)) != NULL;)
        if (awaits_producer((const og_value *)at))
            return report_unproduced((const og_value *)at, err);
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (graph->inputs.items[i].value->type->dtype == OG_DTYPE_UNSET)
            return og_fail(err, OG_INVALID_GRAPH, "%s has no type, and the graph has no io type",
                           og_value_text(graph->inputs.items[i].value).text);
    return OG_OK;
}

size_t og_graph_nodes(const og_graph *graph, og_node **out_nodes, size_t capacity) {
    og_node *node = graph->first;
    for (size_t i = 0; i < capacity && node != NULL; node = node->next)
        out_nodes[i++] = node;
    return (size_t)graph->node_count;
}

/* Calls `take` with each value in the listed order, until it returns false, and returns that one.
 */
static og_value *walk_values(const og_graph *graph, bool (*take)(void *, og_value *), void *state) {
    size_t seen = 0;
    for (size_t i = 0; i < graph->inputs.count + graph->constants.count; i++) {
        og_value *value = i < graph->inputs.count ? graph->inputs.items[i].value
                                                  : graph->constants.items[i - graph->inputs.count];
        seen += value != NULL;
        if (value != NULL && !take(state, value))
            return value;
    }
    OG_FOR_NODES (node, graph) {
        for (int i = 0; i < node->output_count; i++) {
            seen += node->outputs[i] != NULL;
            if (node->outputs[i] != NULL && !take(state, node->outputs[i]))
                return node->outputs[i];
        }
    }
    for (og_entry *at = NULL; seen < graph->uids.count && (at = og_index_next(&graph->uids, at));)
        if (awaits_producer((og_value *)at) && !take(state, (og_value *)at))
            return (og_value *)at;
    return NULL;
}

typedef struct room {
    og_value **next, **end;
} room;

static bool store_value(void *state, og_value *value) {
    room *left = state;
    *left->next++ = value;
    return left->next < left->end;
}

size_t og_graph_values(const og_graph *graph, og_value **out_values, size_t capacity) {
    if (capacity > 0)
        walk_values(graph, store_value, &(room){out_values, out_values + capacity});
    return graph->uids.count;
}

static bool has_other_name(void *name, og_value *value) {
    return value->name == NULL || strcmp(value->name, name) != 0;
}

og_value *og_graph_find_named_value(const og_graph *graph, const char *name) {
    return name != NULL ? walk_values(graph, has_other_name, (void *)name) : NULL;
}

og_value *og_graph_find_value(const og_graph *graph, uint64_t uid) {
    return (og_value *)og_index_find(&graph->uids, uid);
}

og_node *og_graph_find_node(const og_graph *graph, uint64_t id) {
    return (og_node *)og_index_find(&graph->ids, id);
}

size_t og_graph_inputs(const og_graph *graph, og_value **out_values, size_t capacity) {
    for (size_t i = 0; i < capacity && i < graph->inputs.count; i++)
        out_values[i] = graph->inputs.items[i].value;
    return graph->inputs.count;
}

size_t og_graph_outputs(const og_graph *graph, og_value **out_values, size_t capacity) {
    for (size_t i = 0; i < capacity && i < graph->outputs.count; i++)
        out_values[i] = graph->outputs.items[i]->use.value;
    return graph->outputs.count;
}

static og_status remove_output(og_change *c, size_t index) {
    og_graph *graph = c->graph;
    og_graph_output **from = graph->outputs.items + index;
    const size_t count = graph->outputs.count - index;
    OG_TRY(og_connect(c, &from[0]->use, NULL));
    OG_NEED(c, og_journal_keep(c->journal, from, count * sizeof(og_graph_output *)));
    OG_WILL_CHANGE(c, graph->outputs.count);
    memmove(from, from + 1, (count - 1) * sizeof(og_graph_output *));
    graph->outputs.count--;
    return OG_OK;
}

static og_status set_output(og_change *c, size_t index, const og_output_desc *given) {
    og_graph *graph = c->graph;
    if (index >= graph->outputs.count + (given != NULL))
        return og_fail(c->err, OG_INVALID_ARGUMENT, "the graph has %zu outputs",
                       graph->outputs.count);
    if (given == NULL)
        return remove_output(c, index);
    og_output_desc desc;
    OG_TRY(og_read_struct("og_output_desc", given, &desc, sizeof desc, c->err));
    OG_TRY(og_check_own_value(graph, desc.value, c->err));
    if (index == graph->outputs.count) {
        OG_WILL_CHANGE(c, graph->outputs);
        OG_NEED(c, og_ir_add_output(graph, NULL, NULL));
    }
    og_graph_output *output = graph->outputs.items[index];
    OG_WILL_CHANGE(c, *output);
    OG_TRY(og_copy_name(c, desc.name, &output->name));
    OG_TRY(og_read_type(c, OG_DTYPE_UNSET, desc.rank, desc.dims, desc.dim_names, false,
                        &output->hint));
    return og_connect(c, &output->use, desc.value);
}

og_status og_graph_set_output(og_graph *graph, size_t index, const og_output_desc *desc,
                              og_error *err) {
    og_change c;
    OG_TRY(og_change_graph(graph, &c, err));
    const og_status status = set_output(&c, index, desc);
    if (status != OG_OK)
        og_error_prefix(err, "output %zu", index);
    return og_finish_change(&c, status);
}

og_status og_graph_add_output(og_graph *graph, og_value *value, og_error *err) {
    return og_graph_set_output(graph, graph != NULL ? graph->outputs.count : 0,
                               &(og_output_desc){sizeof(og_output_desc), value}, err);
}

bool og_graph_get_output(const og_graph *graph, size_t index, og_output_desc *out_desc) {
    if (index >= graph->outputs.count)
        return false;
    const og_graph_output *output = graph->outputs.items[index];
    const og_interned_type *hint = og_interned(output->hint);
    const og_output_desc desc = {sizeof desc,     output->use.value, output->name,
                                 hint->type.rank, hint->dims,        hint->dim_names};
    og_write_struct(out_desc, &desc, sizeof desc);
    return true;
}
