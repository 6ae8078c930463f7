/* Each plan's nodes are copied into the picture's graph, where a copy between buffers becomes an
 * Identity. Compiling has lost the constants' names and the control edges, so they come from the
 * model again. */
#include "formats/view/plans.h"

#include "formats/native/sink.h"
#include "formats/view/schedule.h"
#include "ir/dynamic.h"
#include "ops/ops.h"

typedef struct splicer {
    og_picture *picture;
    const og_planned_run *run;
    const og_graph *model;
    og_arena *arena;
    og_graph *graph;
    og_evaluator evaluator;
    /* By a constant's identity: the model's name for it, its image, and the input that it is. */
    og_map names, constants, constant_inputs;
    og_node **lasts;    /* by index of the model's node: the last image that stands for it */
    og_value **results; /* by output of the model */
    OG_ARRAY(og_node *) deciders; /* of the shapes of a stage that has no node yet */
    og_describer describer;
    og_status status; /* of a failure other than the picture's lack of memory */
    og_error *err;

    /* For the stage at hand. */
    const og_plan *plan;
    og_schedule schedule;
    og_value **images; /* by value index */
    og_map copies;     /* by copy_key */
} splicer;

static bool succeeds(splicer *s, bool has_memory) {
    s->picture->scribe.failed |= !has_memory;
    return !s->picture->scribe.failed && s->status == OG_OK;
}

/* `where` is a buffer or, since a Concat may hold a value twice, a use by one. */
static og_key copy_key(const og_value *value, const void *where) {
    return og_key_add(og_key_add((og_key){0}, (uintptr_t)value), (uintptr_t)where);
}

static og_value *add_constant(splicer *s, const og_value *value, og_key identity) {
    const char *name = og_map_get(&s->names, identity);
    og_literal literal = {*value->type, value->data};
    const size_t bytes = og_type_bytes(value->type);
    const bool is_needed = s->run->needs_weights || bytes <= OG_MAX_INLINE_BYTES;
    if (is_needed && bytes > 0 && succeeds(s, true))
        s->status = og_evaluate_constant(&s->evaluator, value, s->arena, &literal.data, s->err);
    if (!succeeds(s, true))
        return NULL;
    og_value *image = og_ir_add_constant(s->graph, &literal, name != NULL ? name : value->name);
    if (!succeeds(s, image != NULL && og_map_put(&s->constants, identity, image)))
        return NULL;
    if (image != NULL && bytes > 0) {
        image->key = value->key;
        image->data = literal.data;
    }
    return image;
}

/* What stands for the value as it is read from `buffer`, which may be NULL. A value that has no
 * image yet is a constant, or has no elements. */
static og_value *image_in(splicer *s, const og_value *value, const og_buffer *buffer) {
    if (value == NULL)
        return NULL;
    const og_key identity = og_key_add_type(value->key, value->type);
    og_value *image = og_map_get(&s->copies, copy_key(value, buffer));
    image = image != NULL ? image : s->images[value->index];
    image = image != NULL ? image : og_map_get(&s->constants, identity);
    return image != NULL ? image : add_constant(s, value, identity);
}

/* An input whose elements were compiled in is still drawn as that, unless they decide shapes. */
static og_value *image_at(splicer *s, const og_use *use, const og_buffer *buffer) {
    const og_value *value = use->value;
    og_value *input = og_map_get(&s->copies, copy_key(value, use));
    if (input == NULL && value != NULL &&
        !og_is_shape_input(use->node, (int)(use - use->node->inputs)))
        input = og_map_get(&s->constant_inputs, og_key_add_type(value->key, value->type));
    return input != NULL ? input : image_in(s, value, buffer);
}

static og_node *add_node(splicer *s, const og_op_def *op, og_attrs attrs, int input_count,
                         int output_count) {
    og_node *node = og_ir_add_node(s->graph, op, attrs, input_count, output_count, NULL);
    if (!succeeds(s, node != NULL))
        return NULL;
    node->order = (uint64_t)node->index;
    while (s->deciders.count > 0)
        succeeds(s, og_ir_add_control(s->graph, s->deciders.items[--s->deciders.count], node));
    return node;
}

static og_value *add_result(splicer *s, og_node *node, int index, const og_type *type,
                            const char *name) {
    og_value *result = og_ir_add_value(s->graph, type, name);
    if (succeeds(s, result != NULL))
        og_ir_set_output(node, index, result);
    return result;
}

/* Control edges lead from the last image of one of the model's nodes to the first of another. */
static void stand_for(splicer *s, og_node *image, const og_node *source) {
    if (source->graph != s->model)
        return;
    for (const og_control *edge = s->lasts[source->index] == NULL ? source->controls : NULL;
         edge != NULL; edge = edge->next) {
        og_node *earlier = edge->runs_first ? s->lasts[edge->node->index] : NULL;
        if (earlier != NULL && earlier != image)
            succeeds(s, og_ir_add_control(s->graph, earlier, image));
    }
    s->lasts[source->index] = image;
}

/* A node without a step reads from where its results are. `step` is NULL for such a one. */
static const og_buffer *buffer_read_by(const splicer *s, const og_use *use, const og_step *step,
                                       int *next_operand) {
    if (step == NULL) {
        const og_value *result = og_output(use->node, 0);
        return result != NULL ? s->schedule.homes[result->index] : NULL;
    }
    const og_operand *operand = &step->group->inputs[*next_operand];
    if (*next_operand == step->group->input_count || operand->use != use)
        return NULL;
    ++*next_operand;
    return operand->value != NULL ? operand->place->buffer : NULL;
}

/* Its ports are still absent. */
static og_node *add_image(splicer *s, const og_node *node) {
    og_node *image = add_node(s, node->op, node->attrs, node->input_count, node->output_count);
    if (image == NULL)
        return NULL;
    image->capture_count = node->capture_count;
    image->sources = node->sources;
    image->name = node->sources != NULL ? node->sources->node->name : NULL;
    for (const og_source *source = node->sources; source != NULL; source = source->next)
        stand_for(s, image, source->node);
    return image;
}

static void draw_node(splicer *s, og_box *parent, const og_node *node, const og_step *step,
                      int *next_operand) {
    og_node *image = add_image(s, node);
    if (image == NULL)
        return;
    for (int i = 0; i < node->input_count; i++) {
        const og_use *use = &node->inputs[i];
        og_use_set(&image->inputs[i], image_at(s, use, buffer_read_by(s, use, step, next_operand)));
    }
    for (int i = 0; i < node->output_count; i++) {
        const og_value *result = node->outputs[i];
        if (result != NULL)
            s->images[result->index] = add_result(s, image, i, result->type, result->name);
    }
    og_add_op_box(s->picture, parent, image);
}

static og_key key_of_new_copy(const splicer *s, const og_operand *copy) {
    const og_value *whole = copy->place->buffer->owner;
    OG_FOR_USES (use, copy->value) {
        const og_key key = copy_key(copy->value, use);
        if (use->node != NULL && use->node == whole->producer &&
            og_map_get(&s->copies, key) == NULL)
            return key;
    }
    return copy_key(copy->value, copy->place->buffer);
}

static void draw_copy(splicer *s, og_box *parent, const og_group *copy) {
    const og_value *value = copy->inputs->value;
    og_value *original = image_in(s, value, copy->inputs->place->buffer);
    og_node *node = add_node(s, &og_op_identity, OG_NO_ATTRS, 1, 1);
    if (node == NULL)
        return;
    og_use_set(node->inputs, original);
    og_value *result = add_result(s, node, 0, value->type, NULL);
    if (succeeds(s, true))
        succeeds(s, og_map_put(&s->copies, key_of_new_copy(s, copy->outputs), result));
    og_add_op_box(s->picture, parent, node);
}

static void draw_prelude(splicer *s, og_box *parent, size_t position) {
    for (const og_node *node = s->schedule.preludes[position]; node != NULL;
         node = s->schedule.followers[node->index])
        draw_node(s, parent, node, NULL, NULL);
}

static void draw_group(splicer *s, og_fused_group fused) {
    og_box *whole = &s->picture->whole, group = {OG_BOX_GROUP};
    og_box *parent = s->run->shows_groups ? &group : whole;
    for (const og_step *step = fused.first; step < fused.end; step++) {
        draw_prelude(s, step == fused.first ? whole : parent,
                     (size_t)(step - s->plan->steps.items));
        for (int i = 0, next_operand = 0; i < og_step_node_count(step); i++)
            draw_node(s, parent, og_step_node(step, i), step, &next_operand);
        if (og_step_node_count(step) == 0 && s->run->shows_groups)
            draw_copy(s, parent, step->group);
    }
    if (s->run->shows_groups && succeeds(s, true)) {
        og_describe_group(&s->describer, &group, fused);
        og_add_box(s->picture, whole, &group);
    }
}

/* Its results have the shapes that the run gave them. `made` counts those of earlier ones. */
static void draw_interlude(splicer *s, const og_frame *frame, size_t index, og_value **ports,
                           size_t made) {
    const og_interlude *interlude = &s->plan->interludes.items[index];
    const og_node *node = interlude->node;
    og_node *image = add_image(s, node);
    if (image == NULL)
        return;
    const int *port = interlude->operands;
    for (int i = 0; i < node->input_count; i++) {
        const og_value *input = node->inputs[i].value;
        if (input != NULL && i >= og_own_input_count(node) && og_is_constant(input))
            og_use_set(&image->inputs[i], image_in(s, input, NULL));
        else if (*port++ != OG_NO_PORT)
            og_use_set(&image->inputs[i], ports[port[-1]]);
    }
    for (int i = 0; i < node->output_count; i++) {
        const og_value *result = node->outputs[i];
        const og_type *type =
            og_is_container(result->type->dtype) ? result->type : &frame->handed_on[made + i].type;
        ports[s->plan->graph->inputs.count + made + i] =
            add_result(s, image, i, type, result->name);
    }
    og_box box = og_op_box(s->picture, image);
    if (interlude->body.graph != NULL)
        og_describe_body(&s->describer, &box, frame, index);
    og_add_box(s->picture, &s->picture->whole, &box);
}

/* `ports` holds what stands for the plan's inputs, and gets what stands for its other ports. */
static void draw_stage(splicer *s, const og_frame *frame, og_value **ports) {
    const og_plan *plan = s->plan = frame->plan;
    const og_graph *graph = plan->graph;
    s->copies = (og_map){s->arena};
    s->images = OG_NEW(s->arena, og_value *, graph->value_count);
    if (!succeeds(s, s->images != NULL && og_schedule_plan(s->arena, plan, &s->schedule)))
        return;
    for (size_t i = 0; i < graph->inputs.count; i++)
        s->images[graph->inputs.items[i].value->index] = ports[i];
    for (size_t i = 0; i < plan->steps.count;) {
        const og_fused_group fused = og_fused_group_at(plan, &plan->steps.items[i]);
        draw_group(s, fused);
        i += (size_t)(fused.end - fused.first);
    }
    draw_prelude(s, &s->picture->whole, plan->steps.count);
    for (size_t i = 0; i < graph->outputs.count; i++) {
        og_value *result =
            image_in(s, graph->outputs.items[i]->use.value, s->schedule.deliveries[i]);
        ports[graph->inputs.count + plan->interlude_outputs + i] = result;
        if (plan->results[i] >= 0)
            s->results[plan->results[i]] = result;
    }
    s->describer.stage++;
    for (size_t i = 0, made = 0; i < plan->interludes.count; i++) {
        draw_interlude(s, frame, i, ports, made);
        made += (size_t)plan->interludes.items[i].node->output_count;
    }
}

static void name_constant(splicer *s, og_key key, const og_type *type, const char *name) {
    const og_key identity = og_key_add_type(key, type);
    if (name != NULL && og_map_get(&s->names, identity) == NULL)
        succeeds(s, og_map_put(&s->names, identity, (void *)name));
}

/* One that is left at its default is a constant to the plan, and gets no image. */
static og_value *draw_input(splicer *s, size_t index) {
    const og_binding *binding = &s->run->bindings[index];
    const char *name = s->run->inputs[index].name;
    if (binding->fallback != NULL) {
        name_constant(s, og_literal_key(binding->fallback), &binding->fallback->type, name);
        return NULL;
    }
    og_value *input = og_ir_add_input(s->graph, &binding->type, name);
    if (succeeds(s, input != NULL) && binding->is_constant) {
        const og_key key = og_constant_input_key(binding, index);
        succeeds(s, og_map_put(&s->constant_inputs, og_key_add_type(key, &binding->type), input));
    }
    return input;
}

/* A value that decides shapes is a constant to the next plan, so only a control edge leads on. */
static og_value *hand_on(splicer *s, og_value *const *ports, size_t input) {
    og_value *value = ports[s->plan->next_inputs[input]];
    if (value != NULL && value->producer != NULL && s->plan->next.decides[input])
        succeeds(s, OG_PUSH(s->arena, &s->deciders, value->producer));
    return value;
}

static void draw_stages(splicer *s) {
    og_value **earlier = NULL;
    for (const og_frame *frame = &s->run->runner->first; frame != NULL;) {
        const og_graph *graph = frame->plan->graph;
        og_value **ports =
            OG_NEW(s->arena, og_value *,
                   graph->inputs.count + frame->plan->interlude_outputs + graph->outputs.count);
        if (!succeeds(s, ports != NULL))
            return;
        for (size_t i = 0; i < graph->inputs.count; i++)
            ports[i] = earlier != NULL ? hand_on(s, earlier, i) : draw_input(s, i);
        draw_stage(s, frame, earlier = ports);
        frame = s->plan->next.graph != NULL ? frame->next : NULL;
    }
}

og_status og_picture_plans(og_picture *picture, const og_planned_run *run, og_error *err) {
    og_arena *arena = picture->scribe.arena;
    const og_graph *model = run->runner->program->source;
    splicer s = {picture,   run, model, arena, og_ir_create(arena), .describer = {picture, run},
                 .err = err};
    s.evaluator.kept = s.names = s.constants = s.constant_inputs = (og_map){arena};
    s.lasts = OG_NEW(arena, og_node *, model->node_slots);
    s.results = OG_NEW(arena, og_value *, model->outputs.count);
    if (s.graph == NULL || s.lasts == NULL || s.results == NULL)
        return og_fail_no_memory(err);
    picture->graph = s.graph;
    picture->whole.kind = OG_BOX_GRAPH;
    for (size_t i = 0; i < model->constants.count; i++) {
        const og_value *constant = model->constants.items[i];
        if (constant != NULL)
            name_constant(&s, constant->key, constant->type, constant->name);
    }
    draw_stages(&s);
    for (size_t i = 0; i < model->outputs.count && succeeds(&s, true); i++)
        succeeds(&s, og_ir_add_output(s.graph, s.results[i], run->outputs[i].name) != NULL);
    og_describe_whole(&s.describer);
    return s.status == OG_OK && picture->scribe.failed ? og_fail_no_memory(err) : s.status;
}
