/* Joining a run's stages, and the dynamic ops between them. */
#include "formats/view/splice.h"

#include "ir/dynamic.h"

#include <string.h>

/* A stage that is being drawn, and what stands for each of its plan's ports. */
typedef struct stage {
    const og_frame *frame;
    og_value **ports;
} stage;

static void draw_stages(og_splicer *s, const og_frame *frame, og_value *const *inputs,
                        og_value **results);

/* Its results have the shapes that the run gave them. `made` counts those of earlier ones. */
static void draw_dynamic_op(og_splicer *s, stage at, size_t index, size_t made) {
    const og_interlude *interlude = &at.frame->plan->interludes.items[index];
    const og_node *node = interlude->node;
    og_node *image = og_splice_node(s, node);
    if (image == NULL)
        return;
    const int *port = interlude->operands;
    for (int i = 0; i < node->input_count; i++) {
        const og_value *input = node->inputs[i].value;
        if (input != NULL && i >= og_own_input_count(node) && og_is_constant(input))
            og_use_set(&image->inputs[i], og_splice_constant(s, input));
        else if (*port++ != OG_NO_PORT)
            og_use_set(&image->inputs[i], at.ports[port[-1]]);
    }
    og_value **results = at.ports + at.frame->plan->graph->inputs.count + made;
    for (int i = 0; i < node->output_count; i++) {
        const og_type *type = og_output_type(node, i);
        type = og_is_container(type->dtype) ? type : &at.frame->handed_on[made + i].type;
        results[i] = og_splice_result(s, image, i, type, node->outputs[i]->name);
    }
    og_box box = og_op_box(s->picture, image);
    og_describe_body(&s->describer, &box, og_body_of(node) ? og_body_frame(at.frame, index) : NULL);
    og_add_box(s->picture, &s->picture->whole, &box);
}

/* A body that the compiler has cut out of a long graph runs once, and is drawn in its place. */
static void draw_segment(og_splicer *s, stage at, size_t index, size_t made) {
    const og_plan *plan = at.frame->plan;
    const og_interlude *segment = &plan->interludes.items[index];
    og_value **inputs = OG_NEW(s->arena, og_value *, segment->operand_count);
    if (!og_splice_needs(s, inputs != NULL))
        return;
    for (int i = 0; i < segment->operand_count; i++)
        inputs[i] = at.ports[segment->operands[i]];
    draw_stages(s, og_body_frame(at.frame, index), inputs,
                at.ports + plan->graph->inputs.count + made);
}

static void draw_stage(og_splicer *s, stage at, og_value **results) {
    const og_plan *plan = at.frame->plan;
    og_value **outputs = at.ports + plan->graph->inputs.count + plan->interlude_outputs;
    og_splice_plan(s, plan, at.ports, outputs);
    for (size_t i = 0; i < plan->graph->outputs.count; i++)
        if (plan->results[i] >= 0)
            results[plan->results[i]] = outputs[i];
    for (size_t i = 0, made = 0; i < plan->interludes.count; i++) {
        const og_node *node = plan->interludes.items[i].node;
        const bool is_segment = (node->op->traits & OG_TRAIT_INTERNAL) && og_body_of(node) != NULL;
        (is_segment ? draw_segment : draw_dynamic_op)(s, at, i, made);
        made += (size_t)node->output_count;
    }
}

/* A value that decides shapes is a constant to the next plan, so only a control edge leads on. */
static og_value *hand_on(og_splicer *s, stage from, size_t input) {
    const og_plan *plan = from.frame->plan;
    og_value *value = from.ports[plan->next_inputs[input]];
    if (value != NULL && value->producer != NULL && plan->next.decides[input])
        og_splice_needs(s, OG_PUSH(s->arena, &s->deciders, value->producer));
    return value;
}

static void draw_stages(og_splicer *s, const og_frame *frame, og_value *const *inputs,
                        og_value **results) {
    for (stage earlier = {0}; frame != NULL; frame = frame->plan->next.graph ? frame->next : NULL) {
        const og_graph *graph = frame->plan->graph;
        const size_t count =
            graph->inputs.count + frame->plan->interlude_outputs + graph->outputs.count;
        const stage at = {frame, OG_NEW(s->arena, og_value *, count)};
        if (!og_splice_needs(s, at.ports != NULL))
            return;
        for (size_t i = 0; i < graph->inputs.count; i++)
            at.ports[i] = earlier.frame != NULL ? hand_on(s, earlier, i) : inputs[i];
        draw_stage(s, earlier = at, results);
    }
}

static void name_constant(og_splicer *s, og_key key, const og_type *type, const char *name) {
    const og_key identity = og_key_add_type(key, type);
    if (name != NULL && og_map_get(&s->names, identity) == NULL)
        og_splice_needs(s, og_map_put(&s->names, identity, (void *)name));
}

/* One that is left at its default is a constant to the plan, and gets no image. */
static og_value *draw_input(og_splicer *s, size_t index) {
    const og_binding *binding = &s->run->bindings[index];
    const char *name = s->run->inputs[index].name;
    if (binding->fallback != NULL) {
        name_constant(s, og_literal_key(binding->fallback), &binding->fallback->type, name);
        return NULL;
    }
    og_value *input = og_ir_add_input(s->graph, &binding->type, name);
    if (og_splice_needs(s, input != NULL) && binding->is_constant) {
        const og_key key = og_constant_input_key(binding, index);
        og_splice_needs(
            s, og_map_put(&s->constant_inputs, og_key_add_type(key, &binding->type), input));
    }
    return input;
}

/* An input that is an output of the same name is that itself, and not its copy. */
static void draw_output(og_splicer *s, size_t index, og_value *result, og_value *const *inputs) {
    const og_value *own = s->model->outputs.items[index]->use.value;
    const char *name = s->run->outputs[index].name;
    og_value *input = og_is_graph_input(own) ? inputs[own->position] : NULL;
    const bool is_input = input != NULL && strcmp(input->name, name) == 0;
    og_splice_needs(s, og_ir_add_output(s->graph, is_input ? input : result, name) != NULL);
}

og_status og_picture_plans(og_picture *picture, const og_planned_run *run, og_error *err) {
    og_arena *arena = picture->scribe.arena;
    const og_graph *model = run->runner->program->source;
    og_splicer s = {picture,   run, model, arena, og_ir_create(arena), .describer = {picture, run},
                    .err = err};
    s.evaluator.kept = s.names = s.constants = s.constant_inputs = (og_map){arena};
    s.lasts = OG_NEW(arena, og_node *, model->node_slots);
    og_value **inputs = OG_NEW(arena, og_value *, model->inputs.count);
    og_value **results = OG_NEW(arena, og_value *, model->outputs.count);
    if (s.graph == NULL || s.lasts == NULL || inputs == NULL || results == NULL)
        return og_fail_no_memory(err);
    picture->graph = s.graph;
    picture->whole.kind = OG_BOX_GRAPH;
    for (size_t i = 0; i < model->constants.count; i++) {
        const og_value *constant = model->constants.items[i];
        if (constant != NULL)
            name_constant(&s, constant->key, constant->type, constant->name);
    }
    for (size_t i = 0; i < model->inputs.count; i++)
        inputs[i] = draw_input(&s, i);
    draw_stages(&s, &run->runner->first, inputs, results);
    for (size_t i = 0; i < model->outputs.count && og_splice_needs(&s, true); i++)
        draw_output(&s, i, results[i], inputs);
    og_describe_whole(&s.describer);
    return s.status == OG_OK && picture->scribe.failed ? og_fail_no_memory(err) : s.status;
}
