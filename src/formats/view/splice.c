/* One plan's nodes, among which a copy between buffers becomes an Identity. Compiling has lost the
 * constants' names and the control edges, so they come from the model again. */
#include "formats/view/splice.h"

#include "formats/native/sink.h"
#include "ops/ops.h"

/* `where` is a buffer or, since a Concat may hold a value twice, a use by one. */
static og_key copy_key(const og_value *value, const void *where) {
    return og_key_add(og_key_add((og_key){0}, (uintptr_t)value), (uintptr_t)where);
}

static og_value *add_constant(og_splicer *s, const og_value *value, og_key identity) {
    const char *name = og_map_get(&s->names, identity);
    og_literal literal = {*value->type, value->data};
    const size_t bytes = og_type_bytes(value->type);
    const bool is_needed = s->run->needs_weights || bytes <= OG_MAX_INLINE_BYTES;
    if (is_needed && bytes > 0 && og_splice_needs(s, true))
        s->status = og_evaluate_constant(&s->evaluator, value, s->arena, &literal.data, s->err);
    if (!og_splice_needs(s, true))
        return NULL;
    og_value *image = og_ir_add_constant(s->graph, &literal, name != NULL ? name : value->name);
    if (!og_splice_needs(s, image != NULL && og_map_put(&s->constants, identity, image)))
        return NULL;
    if (image != NULL && bytes > 0) {
        image->key = value->key;
        image->data = literal.data;
    }
    return image;
}

og_value *og_splice_constant(og_splicer *s, const og_value *value) {
    const og_key identity = og_key_add_type(value->key, value->type);
    og_value *image = og_map_get(&s->constants, identity);
    return image != NULL ? image : add_constant(s, value, identity);
}

/* What stands for the value as it is read from `buffer`, which may be NULL. */
static og_value *image_in(og_splicer *s, const og_value *value, const og_buffer *buffer) {
    if (value == NULL)
        return NULL;
    og_value *image = og_map_get(&s->copies, copy_key(value, buffer));
    image = image != NULL ? image : s->images[value->index];
    return image != NULL ? image : og_splice_constant(s, value);
}

/* An input whose elements were compiled in is still drawn as that, unless they decide shapes. */
static og_value *image_at(og_splicer *s, const og_use *use, const og_buffer *buffer) {
    const og_value *value = use->value;
    og_value *input = og_map_get(&s->copies, copy_key(value, use));
    if (input == NULL && value != NULL &&
        !og_is_shape_input(use->node, (int)(use - use->node->inputs)))
        input = og_map_get(&s->constant_inputs, og_key_add_type(value->key, value->type));
    return input != NULL ? input : image_in(s, value, buffer);
}

static og_node *add_node(og_splicer *s, const og_op_def *op, og_attrs attrs, int input_count,
                         int output_count) {
    og_node *node = og_ir_add_node(s->graph, op, attrs, input_count, output_count, NULL);
    if (!og_splice_needs(s, node != NULL) || node == NULL)
        return NULL;
    node->order = (uint64_t)node->index;
    while (s->deciders.count > 0)
        og_splice_needs(s,
                        og_ir_add_control(s->graph, s->deciders.items[--s->deciders.count], node));
    return node;
}

og_value *og_splice_result(og_splicer *s, og_node *node, int index, const og_type *type,
                           const char *name) {
    og_value *result = og_ir_add_value(s->graph, type, name);
    if (og_splice_needs(s, result != NULL))
        og_ir_set_output(node, index, result);
    return result;
}

/* Control edges lead from the last image of one of the model's nodes to the first of another. */
static void stand_for(og_splicer *s, og_node *image, const og_node *source) {
    if (source->graph != s->model)
        return;
    for (const og_control *edge = s->lasts[source->index] == NULL ? source->controls : NULL;
         edge != NULL; edge = edge->next) {
        og_node *earlier = edge->runs_first ? s->lasts[edge->node->index] : NULL;
        if (earlier != NULL && earlier != image)
            og_splice_needs(s, og_ir_add_control(s->graph, earlier, image));
    }
    s->lasts[source->index] = image;
}

/* A node without a step reads from where its results are. `step` is NULL for such a one. */
static const og_buffer *buffer_read_by(const og_splicer *s, const og_use *use, const og_step *step,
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

og_node *og_splice_node(og_splicer *s, const og_node *node) {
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

static void draw_node(og_splicer *s, og_box *parent, const og_node *node, const og_step *step,
                      int *next_operand) {
    og_node *image = og_splice_node(s, node);
    if (image == NULL)
        return;
    for (int i = 0; i < node->input_count; i++) {
        const og_use *use = &node->inputs[i];
        og_use_set(&image->inputs[i], image_at(s, use, buffer_read_by(s, use, step, next_operand)));
    }
    for (int i = 0; i < node->output_count; i++) {
        const og_value *result = node->outputs[i];
        if (result != NULL)
            s->images[result->index] = og_splice_result(s, image, i, result->type, result->name);
    }
    og_add_op_box(s->picture, parent, image);
}

static og_key key_of_new_copy(const og_splicer *s, const og_operand *copy) {
    const og_value *whole = copy->place->buffer->owner;
    OG_FOR_USES (use, copy->value) {
        const og_key key = copy_key(copy->value, use);
        if (use->node != NULL && use->node == whole->producer &&
            og_map_get(&s->copies, key) == NULL)
            return key;
    }
    return copy_key(copy->value, copy->place->buffer);
}

static void draw_copy(og_splicer *s, og_box *parent, const og_group *copy) {
    const og_value *value = copy->inputs->value;
    og_value *original = image_in(s, value, copy->inputs->place->buffer);
    og_node *node = add_node(s, &og_op_identity, OG_NO_ATTRS, 1, 1);
    if (node == NULL)
        return;
    og_use_set(node->inputs, original);
    og_value *result = og_splice_result(s, node, 0, value->type, NULL);
    if (og_splice_needs(s, true))
        og_splice_needs(s, og_map_put(&s->copies, key_of_new_copy(s, copy->outputs), result));
    og_add_op_box(s->picture, parent, node);
}

static void draw_prelude(og_splicer *s, og_box *parent, size_t position) {
    for (const og_node *node = s->schedule.preludes[position]; node != NULL;
         node = s->schedule.followers[node->index])
        draw_node(s, parent, node, NULL, NULL);
}

static void draw_group(og_splicer *s, og_fused_group fused) {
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
    if (s->run->shows_groups && og_splice_needs(s, true)) {
        og_describe_group(&s->describer, &group, fused);
        og_add_box(s->picture, whole, &group);
    }
}

void og_splice_plan(og_splicer *s, const og_plan *plan, og_value *const *inputs,
                    og_value **outputs) {
    const og_graph *graph = plan->graph;
    s->plan = plan;
    s->copies = (og_map){s->arena};
    s->images = OG_NEW(s->arena, og_value *, graph->value_count);
    if (!og_splice_needs(s, s->images != NULL && og_schedule_plan(s->arena, plan, &s->schedule)))
        return;
    for (size_t i = 0; i < graph->inputs.count; i++)
        s->images[graph->inputs.items[i].value->index] = inputs[i];
    for (size_t i = 0; i < plan->steps.count;) {
        const og_fused_group fused = og_fused_group_at(plan, &plan->steps.items[i]);
        draw_group(s, fused);
        i += (size_t)(fused.end - fused.first);
    }
    draw_prelude(s, &s->picture->whole, plan->steps.count);
    for (size_t i = 0; i < graph->outputs.count; i++)
        outputs[i] = image_in(s, graph->outputs.items[i]->use.value, s->schedule.deliveries[i]);
    s->describer.stage++;
}
