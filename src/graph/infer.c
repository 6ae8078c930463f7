/* Inference in a user's graph. Stale nodes are taken in their order, and make their readers stale
 * only if something about a result changes.
 *
 * Beyond what an op's row infers, a result takes on what was declared of it, the graph's default
 * types, a layout, constness and its version. Small constant results are computed, so that the
 * shapes which they decide are known. */
#include "graph/change.h"

#include "ops/ops.h"

#include <stdlib.h>

/* All that inference finds out about a value. */
typedef struct facts {
    const og_type *type;
    const int64_t *strides;
    const void *data;
    int version;
    bool never_varies;
} facts;

static facts facts_of(const og_value *value) {
    return (facts){value->type, value->strides, value->data, value->version, value->never_varies};
}

/* What holds before anything is inferred. */
static facts declared_facts(const og_value *value) {
    return (facts){.type = value->declared,
                   .strides = value->has_declared_strides ? value->strides : NULL,
                   .data = og_is_constant(value) ? value->data : NULL,
                   .version = value->role == OG_ROLE_VARIABLE ? 0 : -1,
                   .never_varies = value->role == OG_ROLE_CONSTANT};
}

/* The stale nodes are a list while a change is made, and a heap by order while they are inferred.
 * A node may be there several times, or needlessly. */
static void sift_up(og_node **heap, size_t at) {
    og_node *node = heap[at];
    for (; at > 0 && heap[(at - 1) / 2]->order > node->order; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = node;
}

static og_node *take_earliest(og_editor *editor) {
    og_node **heap = editor->stale.items, *earliest = heap[0];
    const size_t count = --editor->stale.count;
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1]->order < heap[child]->order;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
    sift_up(heap, at);
    return earliest;
}

og_status og_mark_stale(og_change *c, og_node *node) {
    og_editor *editor = c->graph->editor;
    const size_t count = editor->stale.count;
    if (editor->is_all_stale || node->graph != c->graph ||
        (count > 0 && editor->stale.items[count - 1] == node))
        return OG_OK;
    OG_NEED(c, OG_PUSH(&editor->arena, &editor->stale, node));
    return OG_OK;
}

og_status og_mark_all_stale(og_change *c) {
    OG_WILL_CHANGE(c, c->graph->editor->is_all_stale);
    c->graph->editor->is_all_stale = true;
    return OG_OK;
}

static og_status mark_readers(og_change *c, const og_value *value) {
    if (c->graph->editor->is_all_stale)
        return OG_OK;
    OG_FOR_USES (use, value) {
        if (use->node != NULL)
            OG_TRY(og_mark_stale(c, use->node));
    }
    return OG_OK;
}

static og_status learn(og_change *c, og_value *value, facts found) {
    const bool keeps_the_rest = found.strides == value->strides && found.data == value->data &&
                                found.version == value->version &&
                                found.never_varies == value->never_varies;
    if (keeps_the_rest && found.type == value->type)
        return OG_OK;
    /* One edit can change the types of all values, so as little as possible is kept. */
    OG_NEED(c, keeps_the_rest ? OG_KEEP(c->journal, value->type) : OG_KEEP(c->journal, *value));
    value->type = found.type;
    value->strides = found.strides;
    value->data = found.data;
    value->version = found.version;
    value->never_varies = found.never_varies;
    return mark_readers(c, value);
}

static og_status with_dtype(og_change *c, const og_type **type, og_dtype dtype) {
    og_type changed = **type;
    changed.dtype = dtype;
    const og_type *interned = og_intern_type(c->graph, &changed);
    OG_NEED(c, interned);
    *type = interned;
    return OG_OK;
}

static og_status infer_source(og_change *c, og_value *value) {
    facts found = declared_facts(value);
    if (value->role != OG_ROLE_RESULT && found.type->dtype == OG_DTYPE_UNSET)
        OG_TRY(with_dtype(c, &found.type, value->graph->options.io_dtype));
    return learn(c, value, found);
}

og_status og_refresh_value(og_change *c, og_value *value) {
    OG_TRY(mark_readers(c, value));
    return value->producer != NULL ? og_mark_stale(c, value->producer) : infer_source(c, value);
}

static og_status leave_waiting(og_change *c, const og_node *node) {
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            OG_TRY(learn(c, node->outputs[i], declared_facts(node->outputs[i])));
    return OG_OK;
}

static og_status infer_node(og_change *c, const og_node *node);

/* After a failure, the rest of the subgraph is left waiting. */
static og_status infer_subgraph(og_change *c, const og_node *node, const og_graph *subgraph) {
    const size_t own_count = subgraph->inputs.count - (size_t)node->capture_count;
    const og_use *captures = node->inputs + node->input_count - node->capture_count;
    for (size_t i = 0; i < subgraph->inputs.count; i++) {
        og_value *input = subgraph->inputs.items[i].value;
        facts found = declared_facts(input);
        if (i >= own_count) {
            found.type = captures[i - own_count].value->type;
            found.never_varies = captures[i - own_count].value->never_varies;
        } else if (node->op->subgraph_input != NULL) {
            og_type type = *found.type;
            node->op->subgraph_input(node, (int)i, &type);
            OG_NEED(c, found.type = og_intern_type(c->graph, &type));
        }
        OG_TRY(i < own_count && node->op->subgraph_input == NULL ? infer_source(c, input)
                                                                 : learn(c, input, found));
    }
    og_status status = OG_OK;
    OG_FOR_NODES (inner, subgraph) {
        if (status == OG_OK)
            status = infer_node(c, inner);
        if (status != OG_OK)
            OG_TRY(leave_waiting(c, inner));
    }
    return status;
}

/* Exporters guard a branch by the very condition under which its shapes fit, so one that is broken
 * may be dead. It is left partly inferred, and fails when it is taken. One must be sound. */
static og_status infer_subgraphs(og_change *c, const og_node *node) {
    og_status failure = OG_OK;
    bool any_sound = false;
    for (int i = 0; i < node->attrs.count; i++) {
        const og_attr *attr = &node->attrs.items[i];
        if (attr->kind != OG_KIND_GRAPH)
            continue;
        if (attr->value.graph->inputs.count < (size_t)node->capture_count)
            return og_fail(c->err, OG_INVALID_GRAPH, "%s has %zu inputs, but the node passes it %d",
                           attr->name, attr->value.graph->inputs.count, node->capture_count);
        const og_status status = infer_subgraph(c, node, attr->value.graph);
        if (status == OG_OK) {
            any_sound = true;
            continue;
        }
        failure = og_error_wrap(c->err, status, "%s", attr->name);
        if (failure != OG_INVALID_GRAPH)
            return failure;
    }
    return any_sound ? OG_OK : failure;
}

/* The node as its op sees it: itself, or a stand-in whose inputs have been converted. */
static og_status convert_inputs(og_change *c, const og_node *node, og_arena *scratch,
                                const og_node **out_seen) {
    og_node *stand_in = NULL;
    for (int i = 0; i < node->input_count; i++) {
        const og_value *input = og_input(node, i);
        const og_dtype dtype = input ? og_converted_dtype(node, i, input->type->dtype) : 0;
        if (input == NULL || dtype == input->type->dtype)
            continue;
        if (stand_in == NULL) {
            OG_NEED(c, stand_in = og_arena_copy(scratch, node, 1, sizeof *node));
            OG_NEED(c, stand_in->inputs = og_arena_copy(scratch, node->inputs,
                                                        (size_t)node->input_count, sizeof(og_use)));
        }
        og_value *converted = og_arena_copy(scratch, input, 1, sizeof *input);
        OG_NEED(c, converted);
        converted->data = NULL;
        OG_TRY(with_dtype(c, &converted->type, dtype));
        stand_in->inputs[i].value = converted;
    }
    *out_seen = stand_in != NULL ? stand_in : node;
    return OG_OK;
}

static og_dtype result_dtype(const og_value *result, og_dtype inferred) {
    const og_graph_options *options = &result->graph->options;
    if (result->declared->dtype != OG_DTYPE_UNSET)
        return result->declared->dtype;
    const og_dtype usual =
        result->output_uses > 0 ? options->io_dtype : options->intermediate_dtype;
    return og_dtype_is_float(inferred) && og_dtype_is_float(usual) &&
                   !(result->producer->op->traits & OG_TRAIT_OWN_TYPES)
               ? usual
               : inferred;
}

static og_status find_type(og_change *c, const og_value *result, og_type inferred,
                           const og_type **out_type) {
    const og_type *declared = result->declared;
    const og_dtype dtype = result_dtype(result, inferred.dtype);
    if (og_shapes_conflict(declared, &inferred))
        return og_fail(c->err, OG_INVALID_GRAPH, "%s is declared with shape %s, but gets %s",
                       og_value_text(result).text, og_shape_text(declared).text,
                       og_shape_text(&inferred).text);
    if (og_is_write(result->producer) && dtype != inferred.dtype)
        return og_fail(c->err, OG_INVALID_GRAPH, "%s is declared as %s, but its variable is %s",
                       og_value_text(result).text, og_dtype_name(dtype),
                       og_dtype_name(inferred.dtype));
    if (dtype != inferred.dtype && og_is_container(dtype | inferred.dtype))
        return og_fail(c->err, OG_INVALID_GRAPH, "%s is declared as %s, but gets %s",
                       og_value_text(result).text, og_dtype_name(dtype),
                       og_dtype_name(inferred.dtype));
    if (inferred.rank == OG_RANK_UNKNOWN && !og_is_container(dtype))
        inferred = *declared;
    inferred.dtype = dtype;
    for (int axis = 0; axis < og_min(declared->rank, inferred.rank); axis++)
        inferred.dims[axis] = og_dim_merge(declared->dims[axis], inferred.dims[axis]);
    OG_TRY(og_type_check(&inferred, c->err));
    OG_NEED(c, *out_type = og_intern_type(c->graph, &inferred));
    return OG_OK;
}

static void move_innermost(int rank, int axis, int *order) {
    int kept = 0;
    for (int i = 0; i < rank; i++)
        if (order[i] != axis)
            order[kept++] = order[i];
    order[kept] = axis;
}

/* The axes by falling stride, ties in their own order. A single channel ties with the last axis
 * when the channels come last, and is told apart by the larger strides between. */
static void find_axis_order(int rank, const int64_t *strides, int *order) {
    for (int axis = 0; axis < rank; axis++) {
        int at = axis;
        for (; at > 0 && llabs(strides[order[at - 1]]) < llabs(strides[axis]); at--)
            order[at] = order[at - 1];
        order[at] = axis;
    }
    if (rank < 3 || order[0] != 0 || order[1] == 1 || strides[1] != strides[order[rank - 1]])
        return;
    move_innermost(rank, 1, order);
}

static bool is_broadcast(const og_value *value) {
    for (int axis = 0; value->strides != NULL && axis < value->type->rank; axis++)
        if (value->strides[axis] == 0 && value->type->dims[axis] != 1)
            return true;
    return false;
}

/* The input whose layout the result takes; NULL if there is none. */
static const og_value *layout_model(const og_node *node, const og_type *type) {
    if (node->op->traits & OG_TRAIT_KEEPS_LAYOUT)
        return og_input(node, 0) && og_input_type(node, 0)->rank == type->rank ? og_input(node, 0)
                                                                               : NULL;
    for (int i = 0; i < node->input_count && og_fusion_of(node->op) == OG_FUSION_ELEMENTWISE; i++)
        if (og_input(node, i) != NULL && og_same_shape(og_input_type(node, i), type) &&
            !is_broadcast(og_input(node, i)))
            return og_input(node, i);
    return NULL;
}

static og_status find_strides(og_change *c, const og_node *node, facts *found) {
    const og_type *type = found->type;
    const og_value *model = layout_model(node, type);
    if (found->strides != NULL || !og_type_is_static(type))
        return OG_OK;
    const bool has_model = model != NULL && model->strides != NULL && !is_broadcast(model);
    const int innermost =
        node->op->innermost_axis != NULL ? node->op->innermost_axis(node, type->rank) : -1;
    if (!has_model && innermost < 0)
        return OG_OK;
    int order[OG_MAX_RANK];
    int64_t strides[OG_MAX_RANK] = {0};
    find_axis_order(type->rank, has_model ? model->strides : strides, order);
    if (innermost >= 0)
        move_innermost(type->rank, innermost, order);
    og_ordered_strides(type->rank, type->dims, order, strides);
    OG_NEED(c, found->strides =
                   og_intern_bytes(c->graph, strides, (size_t)type->rank * sizeof *strides));
    return OG_OK;
}

static bool reads_only_constants(const og_node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i].value != NULL && !node->inputs[i].value->never_varies)
            return false;
    return !og_has_effects(node);
}

static bool is_small(const og_type *type) {
    return og_type_is_static(type) && og_type_count(type) <= OG_SMALL_CONSTANT;
}

static bool can_compute(const og_node *node) {
    const bool by_types = node->op->traits & OG_TRAIT_READS_ONLY_TYPES;
    for (int i = 0; i < node->input_count; i++) {
        const og_value *input = node->inputs[i].value;
        if (input != NULL && !(by_types ? og_type_is_static(input->type)
                                        : input->data != NULL && is_small(input->type)))
            return false;
    }
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL && !is_small(og_output_type(node, i)))
            return false;
    return !node->pinned && !og_has_subgraphs(node);
}

/* Has the builder fold the node in a graph of its own. Bad data is left for compiling to report. */
static og_status fold(og_change *c, const og_node *node, og_arena *scratch,
                      og_value ***out_folded) {
    og_evaluator evaluator = {.kept = {.arena = scratch}};
    og_builder b = {.graph = og_ir_create(scratch), .evaluator = &evaluator};
    og_value **inputs = OG_NEW(scratch, og_value *, (size_t)node->input_count + node->output_count);
    OG_NEED(c, b.graph != NULL && inputs != NULL);
    for (int i = 0; i < node->input_count; i++) {
        const og_value *input = node->inputs[i].value;
        if (input != NULL)
            OG_NEED(c,
                    inputs[i] = input->data != NULL
                                    ? og_build_literal(&b, &(og_literal){*input->type, input->data})
                                    : og_ir_add_input(b.graph, input->type, NULL));
    }
    *out_folded = inputs + node->input_count;
    og_build_converted(&b, node, inputs, *out_folded);
    OG_NEED(c, b.status != OG_NO_MEMORY);
    return OG_OK;
}

static og_status find_elements(og_change *c, const og_node *node, og_arena *scratch) {
    og_value **folded = NULL;
    if (can_compute(node))
        OG_TRY(fold(c, node, scratch, &folded));
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i] == NULL)
            continue;
        facts found = facts_of(node->outputs[i]);
        found.data = NULL;
        if (folded != NULL && folded[i] != NULL && folded[i]->data != NULL &&
            og_same_type(folded[i]->type, found.type))
            OG_NEED(c, found.data =
                           og_intern_bytes(c->graph, folded[i]->data, og_type_bytes(found.type)));
        OG_TRY(learn(c, node->outputs[i], found));
    }
    return OG_OK;
}

static og_status infer_results(og_change *c, const og_node *node, og_arena *scratch) {
    const og_value *target = og_is_write(node) ? og_input(node, 0) : NULL;
    if (target != NULL && target->version < 0)
        return og_fail(c->err, OG_INVALID_GRAPH, "%s is not a variable",
                       og_value_text(target).text);
    OG_TRY(infer_subgraphs(c, node));
    og_type usual[OG_USUAL_OUTPUTS], *types = usual;
    if (node->output_count > OG_USUAL_OUTPUTS)
        OG_NEED(c, types = OG_NEW(scratch, og_type, node->output_count));
    const og_node *seen = NULL;
    OG_TRY(convert_inputs(c, node, scratch, &seen));
    OG_TRY(og_node_infer_types(seen, types, c->err));
    const bool never_varies = reads_only_constants(node);
    for (int i = 0; i < node->output_count; i++) {
        og_value *result = node->outputs[i];
        if (result == NULL)
            continue;
        facts found = declared_facts(result);
        found.data = result->data;
        found.version = target != NULL ? target->version + 1 : -1;
        found.never_varies = never_varies;
        OG_TRY(find_type(c, result, types[i], &found.type));
        OG_TRY(find_strides(c, node, &found));
        OG_TRY(learn(c, result, found));
    }
    return find_elements(c, node, scratch);
}

/* A write also waits while its target may yet turn out to be a version of a variable. */
static bool must_wait(const og_node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i].value != NULL && og_input_type(node, i)->dtype == OG_DTYPE_UNSET)
            return true;
    const og_value *target = og_is_write(node) ? og_input(node, 0) : NULL;
    return target != NULL && target->version < 0 && target->role == OG_ROLE_RESULT &&
           (target->producer == NULL || og_is_write(target->producer));
}

static og_status infer_node(og_change *c, const og_node *node) {
    og_arena scratch = {.allocator = c->scratch.allocator};
    og_status status = og_node_check(node, c->err);
    if (status == OG_OK && node->capture_count > 0 && !og_has_subgraphs(node))
        status = og_fail(c->err, OG_INVALID_GRAPH, "has captures, but no subgraphs");
    if (status == OG_OK)
        status = must_wait(node) ? leave_waiting(c, node) : infer_results(c, node, &scratch);
    og_arena_release(&scratch);
    return og_blame(c, node, status);
}

static og_status infer_all(og_change *c) {
    og_graph *graph = c->graph;
    for (size_t i = 0; i < graph->inputs.count; i++)
        OG_TRY(infer_source(c, graph->inputs.items[i].value));
    OG_FOR_NODES (node, graph) {
        OG_TRY(infer_node(c, node));
    }
    graph->editor->is_all_stale = false;
    return OG_OK;
}

og_status og_infer_stale(og_change *c) {
    og_editor *editor = c->graph->editor;
    if (editor->is_all_stale)
        return infer_all(c);
    const og_node *last = NULL;
    for (size_t in_heap = 0; editor->stale.count > 0;) {
        for (; in_heap < editor->stale.count; in_heap++)
            sift_up(editor->stale.items, in_heap);
        og_node *node = take_earliest(editor);
        in_heap--;
        if (!node->removed && node != last)
            OG_TRY(infer_node(c, last = node));
    }
    return OG_OK;
}
