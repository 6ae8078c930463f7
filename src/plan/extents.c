/* Following the growing axis from a plan's inputs to its calls. Only views that keep it whole,
 * Append and attention may meet it. */
#include "plan/growth.h"

#include "ops/fused_attention.h"
#include "ops/params.h"

typedef struct mark {
    int axis;
    uint8_t extent; /* as in og_operand */
    bool shrinks;
} mark;

static mark mark_of(const mark *marks, const og_value *value) {
    return value != NULL ? marks[value->index] : (mark){0};
}

static mark start_mark(const og_prologue *prologue, const og_value *value, int axis, bool shrinks) {
    const int64_t excess = value->type->dims[axis] - prologue->lengths[OG_LONGEST];
    const int extent = excess == prologue->new_tokens ? OG_PRESENT_LENGTH : OG_PAST_LENGTH;
    return (mark){axis, (uint8_t)(1 + extent), shrinks};
}

static bool follow_view(const og_node *view, mark *m) {
    for (int axis = 0; axis < og_output_type(view, 0)->rank; axis++) {
        if (og_axis_before_view(view, axis) == m->axis) {
            m->axis = axis;
            return true;
        }
    }
    return false;
}

/* All that differs from key to key must grow along the keys, and nothing else may. */
static bool suits_attention(const mark *marks, const og_node *node) {
    const og_attention a = og_attention_of(node);
    for (int port = 0; port < node->input_count; port++) {
        const og_value *input = node->inputs[port].value;
        if (input == NULL)
            continue;
        const int axis = input->type->rank - (port == OG_ATTENTION_VALUES ? 2 : 1);
        const bool has_keys =
            port != OG_ATTENTION_QUERIES && axis >= 0 && input->type->dims[axis] > 1;
        const mark m = marks[input->index];
        if (has_keys ? m.axis != axis || m.extent != 1 + OG_PRESENT_LENGTH : m.extent != 0)
            return false;
    }
    return !a.sums_queries && !og_band_hides_keys(&a.band) &&
           a.splits[OG_ATTENTION_KEYS] == OG_SPLIT_NONE &&
           a.splits[OG_ATTENTION_VALUES] == OG_SPLIT_NONE;
}

static bool mark_node(const og_prologue *prologue, mark *marks, const og_node *node) {
    int growing = 0;
    for (int port = 0; port < node->input_count; port++)
        growing += mark_of(marks, node->inputs[port].value).extent != 0;
    if (growing == 0)
        return true;
    if (node->op == &og_op_attention)
        return suits_attention(marks, node);
    mark m = mark_of(marks, og_input(node, 0));
    if (growing > 1 || m.extent == 0 || node->output_count != 1)
        return false;
    if (node->op == &og_op_append) {
        m = start_mark(prologue, node->outputs[0], m.axis, !og_attr_int(node, "in_place"));
        if (m.extent != 1 + OG_PRESENT_LENGTH)
            return false;
    } else if (!follow_view(node, &m)) {
        return false;
    }
    marks[node->outputs[0]->index] = m;
    return true;
}

static og_status mark_inputs(const og_compilation *c, const og_growth *growth, mark *marks) {
    const og_prologue *prologue = c->plan->prologue;
    for (size_t i = 0; i < c->program->caches.count; i++) {
        const int port = c->program->caches.items[i].past;
        const og_value *past = c->plan->graph->inputs.items[port].value;
        marks[past->index] =
            start_mark(prologue, past, growth->inputs[port].axis, past->strides == NULL);
    }
    for (size_t i = 0; i < prologue->results.count; i++) {
        const og_forecast *result = &prologue->results.items[i];
        const og_value *value = result->ends[OG_LONGEST];
        if (og_same_type(result->ends[OG_SHORTEST]->type, value->type))
            continue;
        const int axis = og_growing_axis(prologue, result->ends[OG_SHORTEST]->type, value->type);
        if (axis == OG_NO_AXIS ||
            value->type->dims[axis] != prologue->lengths[OG_LONGEST] + prologue->new_tokens)
            return og_fail(c->err, OG_UNSUPPORTED, "a mask does not grow as the caches do");
        marks[value->index] = start_mark(prologue, value, axis, true);
    }
    return OG_OK;
}

og_status og_mark_extents(og_compilation *c, const og_growth *growth) {
    const og_plan *plan = c->plan;
    mark *marks = OG_NEW(&c->scratch, mark, plan->graph->value_count);
    if (marks == NULL)
        return og_fail_no_memory(c->err);
    OG_TRY(mark_inputs(c, growth, marks));
    OG_FOR_NODES (node, plan->graph) {
        if (!mark_node(plan->prologue, marks, node))
            return og_fail(c->err, OG_UNSUPPORTED, "%s needs the length of a cache",
                           og_node_text(node).text);
    }
    for (const og_step *step = plan->steps.items; step < plan->steps.items + plan->steps.count;
         step++) {
        og_group *group = step->group;
        for (og_operand *each = group->inputs; each < group->outputs + group->output_count;
             each++) {
            const mark m = mark_of(marks, each->value);
            if (m.extent != 0 && (group->node_count == 0 || !step->engine->takes_extents))
                return og_fail(c->err, OG_UNSUPPORTED, "%s would be copied",
                               og_value_text(each->value).text);
            each->extents[m.axis] = m.extent;
            each->shrinks = m.shrinks;
        }
    }
    return OG_OK;
}
