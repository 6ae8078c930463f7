/* What a view says of a plan and its fused groups. */
#include "formats/view/plans.h"

static void add_number(og_picture *picture, og_box *box, const char *key, size_t number) {
    og_scribe_add(&picture->scribe, "%zu", number);
    og_add_fact(picture, box, key);
}

static void add_name(og_picture *picture, og_box *box, const char *key, const char *name) {
    og_scribe_add_name(&picture->scribe, name);
    og_add_fact(picture, box, key);
}

void og_describe_whole(const og_describer *d) {
    og_picture *picture = d->picture;
    const og_plan_report *report = d->run->report;
    og_box *whole = &picture->whole;
    add_number(picture, whole, "stages", report->stage_count);
    for (size_t i = 0; i < report->rule_count; i++) {
        og_scribe_add(&picture->scribe, "%s", i > 0 ? ", " : "");
        og_scribe_add_name(&picture->scribe, report->rules[i].name);
        og_scribe_add(&picture->scribe, " (%zu)", report->rules[i].count);
    }
    if (report->rule_count > 0)
        og_add_fact(picture, whole, "rules");
    if (!d->run->shows_groups)
        return;
    add_number(picture, whole, "partitions", report->partition_count);
    add_number(picture, whole, "groups", report->group_count);
    add_name(picture, whole, "isa", report->isa);
    add_number(picture, whole, "threads", (size_t)report->threads);
    add_number(picture, whole, "workspace_bytes", report->workspace_bytes);
    og_add_cost_facts(picture, whole);
}

static bool is_channels_last(const og_type *type, const int64_t *strides) {
    int order[OG_MAX_RANK] = {0};
    int64_t dense[OG_MAX_RANK];
    for (int i = 1; i < type->rank; i++)
        order[i] = i + 1 < type->rank ? i + 1 : 1;
    og_ordered_strides(type->rank, type->dims, order, dense);
    return og_same_strides(type->rank, type->dims, strides, dense);
}

typedef void operand_text(og_scribe *s, const og_operand *operand);

static void add_layout(og_scribe *s, const og_operand *operand) {
    const og_type *type = og_operand_type(operand);
    if (og_is_dense(type->rank, type->dims, operand->strides)) {
        og_scribe_add(s, "row-major");
    } else if (type->rank > 3 && is_channels_last(type, operand->strides)) {
        og_scribe_add(s, "channels-last");
    } else {
        for (int axis = 0; axis < type->rank; axis++)
            og_scribe_add(s, "%s%" PRId64, axis > 0 ? "," : "strides [", operand->strides[axis]);
        og_scribe_add(s, "]");
    }
}

static void add_address(og_scribe *s, const og_operand *operand) {
    const og_buffer *buffer = operand->place->buffer;
    const og_dtype dtype = og_operand_type(operand)->dtype;
    if (buffer->kind == OG_BUFFER_WORKSPACE)
        og_scribe_add(s, "%zu",
                      buffer->offset + og_dtype_bytes(dtype, operand->place->view.offset));
    else
        og_scribe_add(s, buffer->kind == OG_BUFFER_INPUT ? "input" : "output");
}

static void add_operands(og_scribe *s, const og_operand *operands, int count,
                         operand_text *add_text) {
    int listed = 0;
    for (const og_operand *operand = operands; operand < operands + count; operand++) {
        if (operand->value == NULL || operand->place->buffer->kind == OG_BUFFER_CONSTANT)
            continue;
        og_scribe_add(s, "%s", listed++ > 0 ? ", " : "");
        add_text(s, operand);
    }
    og_scribe_add(s, "%s", listed == 0 ? "constant" : "");
}

/* Such as "a, b -> c" for each call. Constants are left out. */
static void add_calls(og_scribe *s, og_fused_group fused, operand_text *add_text) {
    for (const og_step *step = fused.first; step < fused.end; step++) {
        og_scribe_add(s, "%s", step > fused.first ? " | " : "");
        add_operands(s, step->group->inputs, step->group->input_count, add_text);
        og_scribe_add(s, " -> ");
        add_operands(s, step->group->outputs, step->group->output_count, add_text);
    }
}

void og_describe_group(og_describer *d, og_box *box, og_fused_group fused) {
    const og_group_report *report = d->run->report->groups[d->group];
    og_picture *picture = d->picture;
    og_scribe *s = &picture->scribe;
    box->title = report->ops;
    box->flops = report->flops;
    box->milliseconds = report->milliseconds;
    og_scribe_add(s, "Group %zu", d->group++);
    box->name = og_scribe_take(s);
    if (d->run->report->stage_count > 1)
        add_number(picture, box, "stage", d->stage);
    if (fused.host->origin != NULL)
        add_number(picture, box, "partition", (size_t)fused.host->origin->partition);
    add_name(picture, box, "engine", report->engine);
    add_name(picture, box, "kernel", report->calls);
    add_calls(s, fused, add_layout);
    og_add_fact(picture, box, "layout");
    add_calls(s, fused, add_address);
    og_add_fact(picture, box, "workspace");
    og_add_cost_facts(picture, box);
    for (size_t i = 0; i < report->source_count; i++) {
        og_scribe_add(s, "%s", i > 0 ? ", " : "");
        og_add_source(picture, report->sources[i]);
    }
    if (report->source_count > 0)
        og_add_fact(picture, box, "sources");
    og_scribe_add(s, "%s", report->refusal);
    og_add_fact(picture, box, "ends_because");
}

typedef struct body_tour {
    og_describer *describer;
    og_box *holder;
} body_tour;

static og_status list_groups(void *state, const og_plan *plan, og_error *err) {
    (void)err;
    const body_tour *tour = state;
    og_picture *picture = tour->describer->picture;
    for (size_t i = 0; i < plan->steps.count && tour->describer->run->shows_groups;) {
        const og_fused_group fused = og_fused_group_at(plan, &plan->steps.items[i]);
        og_box group = {OG_BOX_GROUP};
        og_describe_group(tour->describer, &group, fused);
        og_scribe_add_name(&picture->scribe, group.title);
        og_add_facts_in_line(&picture->scribe, &group, "; ");
        og_add_fact(picture, tour->holder, group.name);
        tour->holder->flops += group.flops;
        tour->holder->milliseconds += group.milliseconds;
        i += (size_t)(fused.end - fused.first);
    }
    tour->describer->stage++;
    return OG_OK;
}

void og_describe_body(og_describer *d, og_box *box, const og_frame *body) {
    if (og_visit_frames(body, list_groups, &(body_tour){d, box}, NULL) == OG_OK)
        og_add_cost_facts(d->picture, box);
}
