/* Ending a stage. A node waits if one of its shape inputs is not constant, or if it follows a node
 * that waits, as a write follows all before it. Those move to the next stage, and what they read
 * from the others becomes its inputs.
 */
#include "plan/compile.h"

typedef struct split {
    og_compilation *c;
    og_graph *graph, *rest;
    bool *waits;       /* by node index */
    og_value **images; /* by value index: what stands for it in the rest */
    OG_ARRAY(og_value *) crossing;
    int *results; /* the plan's */
} split;

static bool comes_later(const split *s, const og_value *value) {
    return value != NULL && value->producer != NULL && s->waits[value->producer->index];
}

static bool mark_waiting_nodes(split *s) {
    bool any = false, any_pinned = false;
    OG_FOR_NODES (node, s->graph) {
        bool waits = !og_shape_inputs_known(node) || (node->pinned && any_pinned) ||
                     (og_is_write(node) && any);
        for (int i = 0; i < node->input_count && !waits; i++)
            waits = comes_later(s, node->inputs[i].value);
        s->waits[node->index] = waits;
        any |= waits;
        any_pinned |= waits && node->pinned;
    }
    return any;
}

static og_status pass_across(split *s, og_value *value) {
    if (value == NULL || og_is_constant(value) || s->images[value->index] != NULL)
        return OG_OK;
    s->images[value->index] = og_ir_add_input(s->rest, value->type, value->name);
    if (s->images[value->index] == NULL || !OG_PUSH(&s->c->scratch, &s->crossing, value))
        return og_fail_no_memory(s->c->err);
    return OG_OK;
}

/* Deferred constants are copied too, so that the next stage can still pack them. */
static og_status copy_rest(split *s) {
    og_builder b = {.graph = s->rest, .evaluator = &s->c->evaluator, .err = s->c->err};
    OG_FOR_NODES (node, s->graph) {
        if (!s->waits[node->index] && !og_node_is_constant(node))
            continue;
        for (int i = 0; i < node->input_count; i++)
            OG_TRY(pass_across(s, node->inputs[i].value));
        og_build_image(&b, node, s->images);
        OG_TRY(b.status);
    }
    return OG_OK;
}

/* Leaves the plan the outputs that it finishes, and gives the next stage the others. */
static og_status divide_outputs(split *s, const og_stage *stage) {
    og_plan *plan = s->c->plan;
    const size_t count = s->graph->outputs.count;
    int *later = OG_NEW(&plan->arena, int, count);
    plan->results = s->results = OG_NEW(&plan->arena, int, count + s->crossing.count);
    if (later == NULL || plan->results == NULL)
        return og_fail_no_memory(s->c->err);
    plan->next.results = later;
    s->graph->outputs.count = 0;
    for (size_t i = 0; i < count; i++) {
        og_graph_output *output = s->graph->outputs.items[i];
        if (!comes_later(s, output->use.value)) {
            s->results[s->graph->outputs.count] = stage->results[i];
            s->graph->outputs.items[s->graph->outputs.count++] = output;
            continue;
        }
        *later++ = stage->results[i];
        if (!og_ir_add_output(s->rest, s->images[output->use.value->index], output->name))
            return og_fail_no_memory(s->c->err);
        og_use_set(&output->use, NULL);
    }
    return OG_OK;
}

static bool decides_shapes(const og_value *value) {
    OG_FOR_USES (use, value) {
        if (use->node != NULL && og_is_shape_input(use->node, (int)(use - use->node->inputs)))
            return true;
    }
    return false;
}

static og_status connect_stages(split *s) {
    og_plan *plan = s->c->plan;
    bool *decides = OG_NEW(&plan->arena, bool, s->crossing.count);
    plan->next_inputs = OG_NEW(&plan->arena, int, s->crossing.count);
    if (decides == NULL || plan->next_inputs == NULL)
        return og_fail_no_memory(s->c->err);
    for (size_t i = 0; i < s->crossing.count; i++) {
        og_value *value = s->crossing.items[i];
        decides[i] = decides_shapes(s->images[value->index]);
        /* An input is handed on as it is, unless its elements must be dense to join a key. */
        if (og_is_graph_input(value) && !(decides[i] && value->strides != NULL)) {
            plan->next_inputs[i] = value->position;
            continue;
        }
        plan->next_inputs[i] = (int)(s->graph->inputs.count + s->graph->outputs.count);
        s->results[s->graph->outputs.count] = -1;
        if (og_ir_add_output(s->graph, value, value->name) == NULL)
            return og_fail_no_memory(s->c->err);
    }
    plan->next.graph = s->rest;
    plan->next.decides = decides;
    plan->next.serial = ++s->c->program->stage_count;
    return OG_OK;
}

og_status og_split_stage(og_compilation *c, const og_stage *stage) {
    og_graph *graph = c->plan->graph;
    split s = {.c = c, .graph = graph, .waits = OG_NEW(&c->scratch, bool, graph->node_slots)};
    if (s.waits == NULL)
        return og_fail_no_memory(c->err);
    if (!mark_waiting_nodes(&s)) {
        c->plan->results = stage->results;
        return OG_OK;
    }

    s.rest = og_ir_create(&c->plan->arena);
    s.images = OG_NEW(&c->scratch, og_value *, graph->value_count);
    if (s.rest == NULL || s.images == NULL)
        return og_fail_no_memory(c->err);
    OG_TRY(copy_rest(&s));
    OG_TRY(divide_outputs(&s, stage));
    OG_TRY(connect_stages(&s));
    OG_FOR_NODES (node, graph) {
        if (s.waits[node->index])
            og_ir_remove_node(graph, node);
    }
    og_ir_remove_dead_nodes(graph);
    og_ir_remove_dead_nodes(s.rest);
    return OG_OK;
}
