/* Running the dynamic ops between two stages, and their bodies. A body is stages like a model's,
 * with frames of its own. It borrows the workspace, which holds nothing between stages. */
#include "plan/frames.h"

#include "ir/dynamic.h"

typedef struct performance {
    og_dynamic_args args; /* first, so that the one leads to the other */
    og_runner *runner;
    og_station *station;
    og_plan *plan;
    const og_stage *body;
} performance;

static og_status run_body(og_dynamic_args *args, og_error *err) {
    const performance *p = (const performance *)args;
    p->station->has_run_body = true;
    return og_run_stages(p->runner, &p->station->body, p->plan, p->body, args->body_inputs,
                         args->body_results, err);
}

static void read_types(const og_graph *graph, const int *numbers, og_result *results) {
    for (size_t i = 0; graph != NULL && i < graph->outputs.count; i++)
        if (numbers[i] >= 0)
            results[numbers[i]].tensor.type = *graph->outputs.items[i]->use.value->type;
}

static og_status foresee_body(og_dynamic_args *args, og_error *err) {
    const performance *p = (const performance *)args;
    og_frame *frame = &p->station->body;
    read_types(p->body->graph, p->body->results, args->body_results);
    const og_status status =
        og_enter_stage(p->runner, frame, p->plan, p->body, args->body_inputs, NULL);
    if (status != OG_OK)
        return status == OG_NO_MEMORY ? og_fail_no_memory(err) : OG_OK;
    read_types(frame->plan->graph, frame->plan->results, args->body_results);
    read_types(frame->plan->next.graph, frame->plan->next.results, args->body_results);
    return OG_OK;
}

/* Gives the arguments their memory, and returns the place for the inputs. */
static og_status furnish(performance *p, og_binding **out_inputs, og_error *err) {
    og_arena *arena = &p->runner->arena;
    og_station *station = p->station;
    const og_node *node = p->args.node;
    while (station->blocks.count < (size_t)node->output_count * OG_BLOCKS_PER_OUTPUT)
        if (!OG_PUSH(arena, &station->blocks, (og_block){0}))
            return og_fail_no_memory(err);
    const og_graph *body = p->body->graph;
    const size_t bindings = og_own_input_count(node) + (body != NULL ? body->inputs.count : 0);
    const size_t results = body != NULL ? body->outputs.count : 0;
    OG_TRY(og_block_reserve(&station->tables, arena->allocator,
                            bindings * sizeof(og_binding) + results * sizeof(og_result), err));
    *out_inputs = station->tables.data;
    p->args.inputs = *out_inputs;
    p->args.blocks = (og_block(*)[OG_BLOCKS_PER_OUTPUT])station->blocks.items;
    p->args.body_inputs = *out_inputs + og_own_input_count(node);
    p->args.body_results = (og_result *)(*out_inputs + bindings);
    for (size_t i = 0; i < results; i++)
        p->args.body_results[i] = (og_result){0};
    return OG_OK;
}

/* A Loop may be given an optional, and promise what it holds. */
static og_status check_outputs(const og_dynamic_args *args, og_error *err) {
    for (int i = 0; i < args->node->output_count; i++)
        if (args->outputs[i].type.dtype & ~og_output_type(args->node, i)->dtype & OG_OPTIONAL)
            return og_fail(err, OG_INVALID_ARGUMENT, "output %d is an empty optional", i);
    return OG_OK;
}

static og_status perform(performance *p, const og_interlude *interlude, const og_frame *frame,
                         const og_binding *stage_inputs, og_error *err) {
    og_binding *inputs = NULL;
    OG_TRY(furnish(p, &inputs, err));
    const int own = og_own_input_count(interlude->node);
    const og_graph *body = p->body->graph;
    const int skipped =
        body != NULL ? (int)body->inputs.count - (interlude->operand_count - own) : 0;
    for (int i = 0; i < interlude->operand_count; i++) {
        const int port = interlude->operands[i];
        inputs[i < own ? i : i + skipped] =
            port != OG_NO_PORT ? *og_binding_at(frame, stage_inputs, port) : (og_binding){0};
    }
    p->station->has_run_body = false;
    OG_TRY(interlude->node->op->run(&p->args, err));
    return check_outputs(&p->args, err);
}

og_status og_run_interludes(og_runner *runner, og_frame *frame, const og_binding *inputs,
                            og_error *err) {
    og_station **station = &frame->stations;
    og_binding *outputs = frame->handed_on;
    for (size_t i = 0; i < frame->plan->interludes.count; i++, station = &(*station)->next) {
        const og_interlude *interlude = &frame->plan->interludes.items[i];
        if (*station == NULL && (*station = OG_NEW(&runner->arena, og_station, 1)) == NULL)
            return og_fail_no_memory(err);
        performance p = {{.node = interlude->node,
                          .outputs = outputs,
                          .arena = &runner->sequences,
                          .cancel = &runner->cancel,
                          .run_body = run_body,
                          .foresee_body = foresee_body},
                         runner,
                         *station,
                         frame->plan,
                         &interlude->body};
        const og_status status = perform(&p, interlude, frame, inputs, err);
        if (status != OG_OK && !(interlude->node->op->traits & OG_TRAIT_INTERNAL))
            og_error_prefix(err, "%s", og_node_text(interlude->node).text);
        OG_TRY(status);
        outputs += interlude->node->output_count;
    }
    return OG_OK;
}
