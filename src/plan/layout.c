/* Giving every value a place. Shapes stay as the model has them, and a layout is only strides.
 *
 * Going forwards, each engine sees the layouts that its inputs have and chooses its outputs', so
 * that channels-last, say, carries on through whatever can work in it. Views change strides and
 * nothing else. A value that a Concat reads is offered its slice of the result. A copy is made only
 * where an engine or a view cannot do with the strides at hand, or where a value crosses between
 * the host and a device. */
#include "plan/compile.h"

#include "ir/evaluate.h"
#include "ops/ops.h"
#include "ops/params.h"
#include "plan/device.h"

#include <string.h>

typedef struct og_tenant {
    const og_value *value;
    struct og_tenant *next;
} og_tenant;

typedef struct layout {
    og_compilation *c;
    og_arena *arena;
    og_place **places; /* by value index */
    bool *is_past;     /* by node index: whether it has been laid out */
    og_place **homes;  /* by input: where the caller has it */
    bool *is_free;     /* by value index: whether it is an output with any order of axes */
    int64_t **starts;  /* by a Concat's node index: where each part starts, once that is asked */
    bool failed;       /* for lack of memory; all later work is skipped */
} layout;

static void *allocate(layout *l, size_t count, size_t item_size) {
    void *items = l->failed ? NULL : og_arena_alloc(l->arena, count, item_size);
    l->failed = items == NULL;
    return items;
}

static og_place *place_in(layout *l, og_buffer *buffer, const og_view *view) {
    og_place *place = allocate(l, 1, sizeof *place);
    if (place != NULL)
        *place = (og_place){.buffer = buffer, .view = *view};
    return place;
}

/* A place that fills a buffer of its own. `strides` may be NULL, for row-major. */
static og_place *new_place(layout *l, og_buffer_kind kind, const og_value *value,
                           const int64_t *strides) {
    const og_type *type = value->type;
    og_buffer *buffer = allocate(l, 1, sizeof *buffer);
    if (buffer == NULL)
        return NULL;
    *buffer = (og_buffer){.kind = kind, .owner = value, .bytes = og_type_bytes(type)};
    og_view view = {0};
    if (strides == NULL)
        og_dense_strides(type->rank, type->dims, view.strides);
    else
        memcpy(view.strides, strides, (size_t)type->rank * sizeof *strides);
    return place_in(l, buffer, &view);
}

static og_place *new_workspace_place(layout *l, og_memory_space memory, const og_value *value,
                                     const int64_t *strides) {
    og_place *place = new_place(l, OG_BUFFER_WORKSPACE, value, strides);
    if (place != NULL)
        place->buffer->memory = memory;
    return place;
}

/* A constant is wherever it is wanted. */
static bool is_in(const og_place *place, og_memory_space memory) {
    return place->buffer->kind == OG_BUFFER_CONSTANT || place->buffer->memory == memory;
}

static void settle(layout *l, const og_value *value, og_place *place) {
    l->places[value->index] = place;
    if (place == NULL || place->buffer->kind != OG_BUFFER_INPUT)
        return;
    og_tenant *tenant = allocate(l, 1, sizeof *tenant);
    if (tenant == NULL)
        return;
    *tenant = (og_tenant){value, place->buffer->tenants};
    place->buffer->tenants = tenant;
}

/* Only constants can be without a place when they are first read. */
static og_place *place_of(layout *l, const og_value *value) {
    if (l->places[value->index] == NULL)
        l->places[value->index] = new_place(l, OG_BUFFER_CONSTANT, value, NULL);
    return l->places[value->index];
}

static bool has_strides(const og_value *value, const og_place *place, const int64_t *strides) {
    return og_same_strides(value->type->rank, value->type->dims, place->view.strides, strides);
}

static void set_place(og_operand *operand, const og_place *place) {
    operand->place = place;
    operand->offset = 0;
    if (place == NULL)
        return;
    memcpy(operand->strides, place->view.strides, sizeof operand->strides);
    operand->offset = place->view.offset;
}

static void add_step(layout *l, const og_engine *engine, og_group *group, const og_node *origin) {
    if (!l->failed && !OG_PUSH(l->arena, &l->c->plan->steps,
                               (og_step){.engine = engine, .group = group, .origin = origin}))
        l->failed = true;
}

/* Between memories, both places must have the same strides, and `to` a buffer of its own. */
static void add_move(layout *l, const og_value *value, const og_place *from, const og_place *to) {
    if (og_type_bytes(value->type) == 0 || l->failed)
        return;
    og_group *group = allocate(l, 1, sizeof *group);
    og_operand *operands = allocate(l, 2, sizeof *operands);
    if (operands == NULL)
        return;
    operands[0].value = operands[1].value = value;
    set_place(&operands[0], from);
    set_place(&operands[1], to);
    *group = (og_group){
        .inputs = operands, .outputs = operands + 1, .input_count = 1, .output_count = 1};
    operands[1].memory = to->buffer->memory;
    operands[0].memory =
        is_in(from, to->buffer->memory) ? to->buffer->memory : from->buffer->memory;
    const og_program_options *options = &l->c->program->options;
    const bool is_on_host = (operands[0].memory | operands[1].memory) == OG_HOST_MEMORY;
    add_step(l, is_on_host ? options->engines[0] : options->favourite, group, value->producer);
}

/* The place, or else a copy in the other memory of all that it spans. */
static og_place *brought_to(layout *l, og_memory_space memory, const og_value *value,
                            og_place *from) {
    if (from == NULL || is_in(from, memory))
        return from;
    for (og_place *place = from->copy; place != NULL; place = place->copy)
        if (is_in(place, memory) && has_strides(value, place, from->view.strides))
            return place;
    og_place *to = new_workspace_place(l, memory, value, from->view.strides);
    if (to == NULL)
        return NULL;
    const og_span span = og_span_of(value->type, from->view.strides);
    to->buffer->bytes = span.bytes;
    to->view.offset = (int64_t)(span.before / og_dtype_size(value->type->dtype));
    add_move(l, value, from, to);
    to->copy = from->copy;
    return from->copy = to;
}

static void add_copy(layout *l, const og_value *value, og_place *from, const og_place *to) {
    if (!l->failed)
        add_move(l, value, brought_to(l, to->buffer->memory, value, from), to);
}

/* The value under these strides, copied if it does not have them yet. A constant is left for the
 * store to rearrange, once. */
static og_place *place_with_strides(layout *l, og_memory_space memory, const og_value *value,
                                    const int64_t *strides) {
    og_place *own = place_of(l, value);
    if (own != NULL && has_strides(value, own, strides))
        return brought_to(l, memory, value, own);
    for (og_place *place = own; place != NULL; place = place->copy)
        if (is_in(place, memory) && has_strides(value, place, strides))
            return place;
    const bool is_constant = og_is_constant(value);
    og_place *copy = is_constant ? new_place(l, OG_BUFFER_CONSTANT, value, strides)
                                 : new_workspace_place(l, memory, value, strides);
    if (own == NULL || copy == NULL)
        return NULL;
    if (is_constant) {
        copy->buffer->rearranged_from = own;
        copy->buffer->strides = copy->view.strides;
    } else {
        add_copy(l, value, own, copy);
    }
    copy->copy = own->copy;
    own->copy = copy;
    return copy;
}

static void lay_out_view(layout *l, const og_node *node) {
    const og_value *input = og_input(node, 0);
    for (int i = 0; i < node->output_count; i++) {
        const og_value *output = node->outputs[i];
        const og_place *from = place_of(l, input);
        og_view view = {0};
        if (output == NULL || from == NULL || output->data != NULL)
            continue;
        if (og_type_count(output->type) == 0) {
            if (!og_is_constant(output))
                l->places[output->index] = new_place(l, OG_BUFFER_WORKSPACE, output, NULL);
            continue;
        }
        if (!node->op->view(node, i, from->view.strides, &view)) {
            if (og_is_constant(output))
                continue;
            int64_t dense[OG_MAX_RANK];
            og_dense_strides(input->type->rank, input->type->dims, dense);
            from = place_with_strides(l, from->buffer->memory, input, dense);
            if (from == NULL)
                return;
            node->op->view(node, i, dense, &view);
        }
        view.offset += from->view.offset;
        settle(l, output, place_in(l, from->buffer, &view));
    }
}

/* A Concat's result has its axes in the order of `model`, the first part to need it. */
static og_place *concat_place(layout *l, const og_node *concat, og_memory_space memory,
                              const og_type *model, const int64_t *model_strides) {
    const og_value *result = concat->outputs[0];
    if (l->places[result->index] == NULL) {
        int order[OG_MAX_RANK];
        int64_t strides[OG_MAX_RANK];
        og_stride_order(model->rank, model->dims, model_strides, order);
        og_ordered_strides(result->type->rank, result->type->dims, order, strides);
        l->places[result->index] =
            new_workspace_place(l, memory, result, result->output_uses > 0 ? NULL : strides);
    }
    return l->places[result->index];
}

static og_place *concat_slice(layout *l, const og_place *whole, const og_use *part) {
    const og_node *concat = part->node;
    const int axis = og_axis_of(concat);
    int64_t *starts = l->starts[concat->index];
    if (starts == NULL) {
        starts = l->starts[concat->index] =
            allocate(l, (size_t)concat->input_count, sizeof *starts);
        for (int i = 1; starts != NULL && i < concat->input_count; i++)
            starts[i] = starts[i - 1] + og_input_type(concat, i - 1)->dims[axis];
    }
    if (whole == NULL || starts == NULL)
        return NULL;
    og_view view = whole->view;
    view.offset += starts[part - concat->inputs] * view.strides[axis];
    return place_in(l, whole->buffer, &view);
}

static void lay_out_concat(layout *l, const og_node *concat) {
    const og_value *largest = og_input(concat, 0);
    for (int i = 1; i < concat->input_count; i++)
        if (og_type_count(og_input_type(concat, i)) > og_type_count(largest->type))
            largest = og_input(concat, i);
    const og_place *model = place_of(l, largest);
    if (model == NULL)
        return;
    og_memory_space memory = OG_HOST_MEMORY; /* unless a part is on the device */
    for (int i = 0; i < concat->input_count; i++)
        if (l->places[og_input(concat, i)->index] != NULL)
            memory |= l->places[og_input(concat, i)->index]->buffer->memory;
    const og_place *whole = concat_place(l, concat, memory, largest->type, model->view.strides);
    for (int i = 0; i < concat->input_count; i++) {
        const og_value *part = og_input(concat, i);
        og_place *from = place_of(l, part), *to = concat_slice(l, whole, &concat->inputs[i]);
        if (from == NULL || to == NULL)
            return;
        if (from->buffer != to->buffer || from->view.offset != to->view.offset ||
            !has_strides(part, from, to->view.strides))
            add_copy(l, part, from, to);
    }
}

/* The output's slice of a Concat that reads it; NULL if there is none. */
static og_place *slice_for(layout *l, const og_operand *output) {
    OG_FOR_USES (use, output->value) {
        const og_node *concat = use->node;
        if (concat == NULL || concat->op != &og_op_concat ||
            !og_needs_no_kernel(l->c->program, concat) || concat->pinned)
            continue;
        const og_place *whole =
            concat_place(l, concat, output->memory, og_operand_type(output), output->strides);
        if (whole == NULL || is_in(whole, output->memory))
            return concat_slice(l, whole, use);
    }
    return NULL;
}

/* Row-major, or whatever makes the Transpose that follows row-major. */
static void propose_strides(og_operand *output) {
    og_operand_make_dense(output);
    output->is_placed = output->value->output_uses > 0;
    const og_node *reader = og_sole_reader(output->value);
    if (reader == NULL || reader->op != &og_op_transpose)
        return;
    const og_type *type = og_operand_type(output);
    int64_t perm[OG_MAX_RANK];
    int order[OG_MAX_RANK];
    og_transpose_perm(reader, perm);
    for (int axis = 0; axis < type->rank; axis++)
        order[axis] = (int)perm[axis];
    og_ordered_strides(type->rank, type->dims, order, output->strides);
}

static bool has_free_layout(const layout *l, size_t port) {
    const int result = l->c->plan->results[port];
    return result >= 0 && l->c->has_free_layout != NULL && l->c->has_free_layout[result];
}

static bool is_made_inside(const og_group *group, const og_value *value) {
    for (int i = 0; i < group->node_count; i++)
        if (value->producer == group->nodes[i])
            return true;
    return false;
}

static void gather_operands(layout *l, og_group *group) {
    const og_node *first = group->nodes[0], *last = group->nodes[group->node_count - 1];
    size_t most = (size_t)first->output_count;
    for (int i = 0; i < group->node_count; i++)
        most += (size_t)group->nodes[i]->input_count;
    group->inputs = allocate(l, most, sizeof(og_operand));
    if (group->inputs == NULL)
        return;
    for (int i = 0; i < group->node_count; i++) {
        for (int port = 0; port < group->nodes[i]->input_count; port++) {
            const og_use *use = &group->nodes[i]->inputs[port];
            if (i == 0 || (use->value != NULL && !is_made_inside(group, use->value)))
                group->inputs[group->input_count++] = (og_operand){.value = use->value, .use = use};
        }
    }
    group->outputs = group->inputs + group->input_count;
    group->output_count = first->output_count;
    for (int i = 0; i < first->output_count; i++) {
        group->outputs[i].value = (i == 0 ? last : first)->outputs[i];
        if (group->outputs[i].value == NULL)
            continue;
        propose_strides(&group->outputs[i]);
        group->outputs[i].is_placed &= !l->is_free[group->outputs[i].value->index];
    }
}

static void ask_for_layouts(layout *l, const og_engine *engine, og_group *group) {
    for (int i = 0; i < group->input_count; i++)
        if (group->inputs[i].value != NULL)
            set_place(&group->inputs[i], place_of(l, group->inputs[i].value));
    if (!l->failed)
        engine->choose_layouts(group);
}

/* Asks again, now that the engine has shown which order of axes it likes. */
static void offer_slice(layout *l, const og_engine *engine, og_group *group) {
    og_operand *output = &group->outputs[0];
    const og_place *slice =
        output->is_placed || output->value == NULL ? NULL : slice_for(l, output);
    if (slice == NULL)
        return;
    set_place(output, slice);
    output->is_placed = true;
    ask_for_layouts(l, engine, group);
    if (!has_strides(output->value, slice, output->strides))
        set_place(output, NULL);
}

static void lay_out_group(layout *l, og_group *group) {
    const og_engine *engine = og_engine_for(l->c->program, group->nodes[0]);
    const bool has_work = og_node_has_work(group->nodes[group->node_count - 1]);
    gather_operands(l, group);
    for (int i = 0; i < group->input_count + group->output_count; i++)
        group->inputs[i].memory = engine->memory;
    if (has_work && !l->failed) {
        ask_for_layouts(l, engine, group);
        offer_slice(l, engine, group);
        for (og_operand *input = group->inputs; input < group->outputs; input++)
            if (input->value != NULL)
                set_place(input,
                          place_with_strides(l, engine->memory, input->value, input->strides));
        add_step(l, engine, group, group->nodes[0]);
    }
    for (int i = 0; i < group->output_count; i++) {
        og_operand *output = &group->outputs[i];
        if (output->value == NULL)
            continue;
        if (output->place == NULL)
            output->place = new_workspace_place(l, engine->memory, output->value, output->strides);
        l->places[output->value->index] = (og_place *)output->place;
    }
}

static bool is_dense_in_some_order(const og_type *type, const int64_t *strides) {
    int order[OG_MAX_RANK];
    int64_t dense[OG_MAX_RANK];
    og_stride_order(type->rank, type->dims, strides, order);
    og_ordered_strides(type->rank, type->dims, order, dense);
    return og_same_strides(type->rank, type->dims, strides, dense);
}

/* A result that is dense and fills a buffer is computed straight into the caller's memory. */
static void lay_out_output(layout *l, const og_value *value, int port) {
    const og_type *type = value->type;
    const og_place *from = place_of(l, value);
    if (from != NULL && !is_in(from, OG_HOST_MEMORY)) {
        int64_t dense[OG_MAX_RANK];
        og_dense_strides(type->rank, type->dims, dense);
        from = place_with_strides(l, from->buffer->memory, value, dense);
    }
    if (from == NULL)
        return;
    og_buffer *buffer = from->buffer;
    const int64_t *strides = from->view.strides;
    const bool suits = has_free_layout(l, (size_t)port)
                           ? is_dense_in_some_order(type, strides)
                           : og_is_dense(type->rank, type->dims, strides);
    const bool is_cache = value->producer != NULL && value->producer->op == &og_op_append;
    if (buffer->kind != OG_BUFFER_WORKSPACE || buffer->bytes != og_type_bytes(type) ||
        !is_in(from, OG_HOST_MEMORY) || from->view.offset != 0 || !(suits || is_cache)) {
        const og_place *to = new_place(l, OG_BUFFER_OUTPUT, value, NULL);
        if (to == NULL)
            return;
        add_move(l, value, from, to);
        buffer = to->buffer;
        strides = to->view.strides;
    }
    l->c->plan->output_strides[port] = strides;
    buffer->kind = OG_BUFFER_OUTPUT;
    buffer->port = port;
}

static bool is_still_needed(const layout *l, const og_value *value) {
    OG_FOR_USES (use, value) {
        if (use->node == NULL || (!l->is_past[use->node->index] && !og_is_write_target(use)))
            return true;
    }
    return false;
}

/* What lies in the variable's buffer and is still to be read, as a view may be, moves out first. */
static void lay_out_write(layout *l, const og_node *node) {
    const og_place *home = l->homes[og_input(node, 0)->position];
    for (const og_tenant *tenant = home->buffer->tenants; tenant != NULL; tenant = tenant->next) {
        const og_value *value = tenant->value;
        if (!is_still_needed(l, value))
            continue;
        og_place *refuge = new_place(l, OG_BUFFER_WORKSPACE, value, NULL);
        add_copy(l, value, l->places[value->index], refuge);
        l->places[value->index] = refuge;
    }
    home->buffer->tenants = NULL;
    const og_value *value = og_input(node, 1);
    add_copy(l, value, place_of(l, value), home);
    if (l->failed || og_type_count(value->type) == 0)
        return;
    og_step *step = &l->c->plan->steps.items[l->c->plan->steps.count - 1];
    step->origin = node;
    step->writes_variable = true;
}

static void lay_out_node(layout *l, const og_node *node, og_group *group) {
    if (group != NULL)
        lay_out_group(l, group);
    else if (!og_needs_no_kernel(l->c->program, node))
        return; /* a constant, or inside a group that ends later */
    else if (og_is_write(node))
        lay_out_write(l, node);
    else if (node->op->view != NULL)
        lay_out_view(l, node);
    else if (!og_node_is_constant(node))
        lay_out_concat(l, node);
}

og_status og_lay_out(og_compilation *c, og_group *const *groups) {
    const og_graph *graph = c->plan->graph;
    layout l = {.c = c,
                .arena = &c->plan->arena,
                .places = OG_NEW(&c->scratch, og_place *, graph->value_count),
                .is_past = OG_NEW(&c->scratch, bool, graph->node_slots),
                .homes = OG_NEW(&c->scratch, og_place *, graph->inputs.count),
                .is_free = OG_NEW(&c->scratch, bool, graph->value_count),
                .starts = OG_NEW(&c->scratch, int64_t *, graph->node_slots)};
    c->plan->output_strides = OG_NEW(l.arena, const int64_t *, graph->outputs.count);
    if (c->plan->output_strides == NULL || l.places == NULL || l.is_past == NULL ||
        l.homes == NULL || l.is_free == NULL || l.starts == NULL)
        return og_fail_no_memory(c->err);
    for (size_t i = graph->outputs.count; i-- > 0;) /* a value's first port decides */
        l.is_free[graph->outputs.items[i]->use.value->index] = has_free_layout(&l, i);
    for (size_t i = 0; i < graph->inputs.count && !l.failed; i++) {
        const og_value *input = graph->inputs.items[i].value;
        og_place *place = new_place(&l, OG_BUFFER_INPUT, input, input->strides);
        if (place != NULL)
            place->buffer->port = (int)i;
        settle(&l, input, l.homes[i] = place);
    }
    for (const og_node *node = graph->first; node != NULL && !l.failed; node = node->next) {
        lay_out_node(&l, node, groups[node->index]);
        l.is_past[node->index] = true;
    }
    for (size_t i = 0; i < graph->outputs.count && !l.failed; i++)
        lay_out_output(&l, graph->outputs.items[i]->use.value, (int)i);
    return l.failed ? og_fail_no_memory(c->err) : OG_OK;
}
