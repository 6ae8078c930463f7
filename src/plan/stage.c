/* Ending a stage. A node waits for the next one if one of its shape inputs is not constant, or if
 * it follows a dynamic op or a node that waits, as a write follows all before it. Dynamic ops that
 * need not wait run in between. What those and the next stage read, the plan hands on. */
#include "plan/compile.h"

#include "ir/dynamic.h"
#include "ops/flow/flow.h"

typedef enum turn { NOW, BETWEEN, LATER } turn;

typedef struct split {
    og_compilation *c;
    og_graph *graph, *rest;
    turn *turns;       /* by node index */
    og_value **images; /* by value index: what stands for it in the rest */
    int *ports;        /* by value index: where it is handed on, plus one; 0 if nowhere yet */
    OG_ARRAY(og_value *) crossing;
    OG_ARRAY(int) results; /* the plan's */
} split;

static turn turn_of(const split *s, const og_value *value) {
    return value != NULL && value->producer != NULL ? s->turns[value->producer->index] : NOW;
}

static turn last_input_turn(const split *s, const og_node *node) {
    turn last = NOW;
    for (int i = 0; i < node->input_count; i++)
        last = (turn)og_max(last, turn_of(s, node->inputs[i].value));
    return last;
}

static og_status assign_turns(split *s, turn *out_last) {
    s->turns = OG_NEW(&s->c->scratch, turn, s->graph->node_slots);
    if (s->turns == NULL)
        return og_fail_no_memory(s->c->err);
    turn last = NOW, last_pinned = NOW;
    OG_FOR_NODES (node, s->graph) {
        const turn earlier = og_is_write(node) ? last : node->pinned ? last_pinned : NOW;
        turn own = (turn)og_max(earlier, last_input_turn(s, node));
        if (node->op->run != NULL)
            own = (turn)og_max(own, BETWEEN);
        else if (own != NOW || !og_shape_inputs_known(node))
            own = LATER;
        s->turns[node->index] = own;
        last = (turn)og_max(last, own);
        last_pinned = node->pinned ? own : last_pinned;
    }
    *out_last = last;
    return OG_OK;
}

/* A window that moves, as with a loop's counter, would need a plan for each position. */
static og_status key_slices_by_shape(split *s) {
    const og_program_options *options = &s->c->program->options;
    og_builder b = {.graph = s->graph, .evaluator = &s->c->evaluator, .err = s->c->err};
    OG_ARRAY(og_node *) moving = {0};
    OG_FOR_NODES (node, s->graph) {
        if (node->op == &og_op_slice && options->optimize && !options->needs_favourite &&
            og_is_rewritable(node) && last_input_turn(s, node) == NOW &&
            !og_is_constant(og_input(node, 1)) && !OG_PUSH(&s->c->scratch, &moving, node))
            return og_fail_no_memory(s->c->err);
    }
    for (size_t i = 0; i < moving.count; i++) {
        og_node *slice = moving.items[i];
        b.origin = b.before = slice;
        og_value *window = og_build_moving_slice(&b, slice);
        OG_TRY(b.status);
        og_ir_replace_uses(slice->outputs[0], window);
        og_ir_remove_node(s->graph, slice);
    }
    return moving.count > 0 ? assign_turns(s, &(turn){0}) : OG_OK;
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
        if (s->turns[node->index] != LATER && !og_node_is_constant(node))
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
    og_builder b = {.graph = s->rest, .err = s->c->err};
    const size_t count = s->graph->outputs.count;
    int *later = OG_NEW(&plan->arena, int, count);
    if (later == NULL)
        return og_fail_no_memory(s->c->err);
    plan->next = (og_stage){s->rest, .results = later, .is_in_body = stage->is_in_body};
    s->graph->outputs.count = 0;
    for (size_t i = 0; i < count; i++) {
        og_graph_output *output = s->graph->outputs.items[i];
        if (turn_of(s, output->use.value) == NOW) {
            s->graph->outputs.items[s->graph->outputs.count++] = output;
            if (!OG_PUSH(&plan->arena, &s->results, stage->results[i]))
                return og_fail_no_memory(s->c->err);
            continue;
        }
        *later++ = stage->results[i];
        OG_TRY(pass_across(s, output->use.value));
        og_value *image = og_image_of(&b, s->images, output->use.value);
        OG_TRY(b.status);
        if (!og_ir_add_output(s->rest, image, output->name))
            return og_fail_no_memory(s->c->err);
        og_use_set(&output->use, NULL);
    }
    return OG_OK;
}

/* An input is handed on as it is if that will do, and any other value becomes an output. */
static og_status find_port(split *s, og_value *value, bool must_be_dense, int *out_port) {
    og_plan *plan = s->c->plan;
    if (og_is_graph_input(value) && !(must_be_dense && value->strides != NULL)) {
        *out_port = value->position;
        return OG_OK;
    }
    if (s->ports[value->index] == 0) {
        if (og_ir_add_output(s->graph, value, value->name) == NULL ||
            !OG_PUSH(&plan->arena, &s->results, -1))
            return og_fail_no_memory(s->c->err);
        s->ports[value->index] =
            (int)(s->graph->inputs.count + plan->interlude_outputs + s->graph->outputs.count);
    }
    *out_port = s->ports[value->index] - 1;
    return OG_OK;
}

/* Captured constants are part of the body's stage, and so are no operands. */
static og_status connect_interlude(split *s, og_interlude *interlude) {
    const og_node *node = interlude->node;
    int *operands = OG_NEW(&s->c->plan->arena, int, node->input_count);
    if (operands == NULL)
        return og_fail_no_memory(s->c->err);
    interlude->operands = operands;
    for (int i = 0; i < node->input_count; i++) {
        og_value *input = node->inputs[i].value;
        if (input == NULL)
            operands[interlude->operand_count++] = OG_NO_PORT;
        else if (i < og_own_input_count(node) || !og_is_constant(input))
            OG_TRY(find_port(s, input, true, &operands[interlude->operand_count++]));
    }
    return og_body_of(node) != NULL ? og_stage_body(s->c, node, &interlude->body) : OG_OK;
}

static og_status connect_interludes(split *s) {
    og_plan *plan = s->c->plan;
    OG_FOR_NODES (node, s->graph) {
        if (s->turns[node->index] != BETWEEN)
            continue;
        if (!OG_PUSH(&plan->arena, &plan->interludes, (og_interlude){node}))
            return og_fail_no_memory(s->c->err);
        for (int i = 0; i < node->output_count; i++)
            s->ports[node->outputs[i]->index] =
                (int)(s->graph->inputs.count + ++plan->interlude_outputs);
    }
    for (size_t i = 0; i < plan->interludes.count; i++)
        OG_TRY(connect_interlude(s, &plan->interludes.items[i]));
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
    plan->next.decides = decides;
    plan->next_inputs = OG_NEW(&plan->arena, int, s->crossing.count);
    if (decides == NULL || plan->next_inputs == NULL)
        return og_fail_no_memory(s->c->err);
    for (size_t i = 0; i < s->crossing.count; i++) {
        og_value *value = s->crossing.items[i];
        decides[i] = decides_shapes(s->images[value->index]);
        OG_TRY(find_port(s, value, decides[i], &plan->next_inputs[i]));
    }
    plan->results = s->results.items;
    return OG_OK;
}

og_status og_split_stage(og_compilation *c, const og_stage *stage) {
    og_graph *graph = c->plan->graph;
    split s = {.c = c, .graph = graph};
    turn last = NOW;
    OG_TRY(assign_turns(&s, &last));
    c->plan->results = stage->results;
    if (last == NOW)
        return OG_OK;
    OG_TRY(key_slices_by_shape(&s));

    s.rest = og_ir_create(&c->plan->arena);
    s.images = OG_NEW(&c->scratch, og_value *, graph->value_count);
    s.ports = OG_NEW(&c->scratch, int, graph->value_count);
    if (s.rest == NULL || s.images == NULL || s.ports == NULL)
        return og_fail_no_memory(c->err);
    OG_TRY(copy_rest(&s));
    OG_TRY(divide_outputs(&s, stage));
    OG_TRY(connect_interludes(&s));
    OG_TRY(connect_stages(&s));
    OG_FOR_NODES (node, graph) {
        if (s.turns[node->index] != NOW)
            og_ir_remove_node(graph, node);
    }
    og_ir_remove_dead_nodes(graph);
    og_ir_remove_dead_nodes(s.rest);
    return og_key_stage(c, &c->plan->next);
}
