/* Scan, whose inputs are states and then sources, of which each trip gets a slice where it lies.
 * Scan-8 has each one's length before those, and goes through a batch along every first axis. */
#include "ops/flow/trips.h"

typedef struct form {
    const og_node *node;
    bool is_batched;
    int first; /* the input of the first state */
    int states, sources;
} form;

/* Until inference has checked it, the counts are only kept in range. */
static form form_of(const og_node *node) {
    const bool is_batched = node->op->optional_inputs != 0;
    const int count = og_own_input_count(node) - is_batched;
    const int sources = (int)og_clamp(og_attr_int(node, "num_scan_inputs"), 0, count);
    return (form){node, is_batched, is_batched, count - sources, sources};
}

/* 0 for a list that is unset, as all but one are in Scan-8. */
static int64_t listed(const form *f, const char *name, int index) {
    const og_attr *attr = og_attr_find(f->node, name);
    return attr != NULL && index < attr->value.ints.count ? attr->value.ints.data[index] : 0;
}

static const char *source_directions(const form *f) {
    return f->is_batched ? "directions" : "scan_input_directions";
}

static og_status find_source_axis(const form *f, int source, const og_type *type, int *out_axis,
                                  og_error *err) {
    *out_axis = 0;
    const int64_t axis = f->is_batched ? 1 : listed(f, "scan_input_axes", source);
    return og_has_rank(type) ? og_resolve_axis(axis, type->rank, out_axis, err) : OG_OK;
}

static void type_body_input(const og_node *node, int index, og_type *type) {
    const form f = form_of(node);
    if (index >= f.states + f.sources)
        return;
    int axis = 0;
    *type = *og_input_type(node, f.first + index);
    if (index >= f.states && find_source_axis(&f, index - f.states, type, &axis, NULL) == OG_OK)
        *type = og_without_axis(type, axis);
    else if (index >= f.states)
        type->rank = OG_RANK_UNKNOWN;
    if (f.is_batched && type->rank > 0)
        *type = og_without_axis(type, 0);
}

static og_status check_list(const form *f, const char *name, int count, bool holds_directions,
                            og_error *err) {
    const og_attr *attr = og_attr_find(f->node, name);
    if (attr != NULL && attr->value.ints.count != count)
        return og_fail(err, OG_INVALID_GRAPH, "%s has %" PRId64 " entries, but needs %d", name,
                       attr->value.ints.count, count);
    for (int i = 0; holds_directions && i < count; i++)
        if ((uint64_t)listed(f, name, i) > 1)
            return og_fail(err, OG_INVALID_GRAPH, "%s[%d] is %" PRId64 ", not 0 or 1", name, i,
                           listed(f, name, i));
    return OG_OK;
}

static og_status check_form(const form *f, og_error *err) {
    const og_node *node = f->node;
    const int stacks = node->output_count - f->states;
    if (f->sources == 0 || f->sources != og_attr_int(node, "num_scan_inputs") || stacks < 0)
        return og_fail(
            err, OG_INVALID_GRAPH,
            "num_scan_inputs is %" PRId64 ", which does not fit %d inputs and %d outputs",
            og_attr_int(node, "num_scan_inputs"), f->states + f->sources, node->output_count);
    OG_TRY(check_list(f, source_directions(f), f->sources, true, err));
    OG_TRY(check_list(f, "scan_input_axes", f->sources, false, err));
    OG_TRY(check_list(f, "scan_output_directions", stacks, true, err));
    OG_TRY(check_list(f, "scan_output_axes", stacks, false, err));
    for (int i = 0; i < og_own_input_count(node); i++)
        OG_TRY(i < f->first ? og_check_tensor(node, i, "the lengths", OG_DTYPES_I64, err)
                            : og_check_tensor(node, i, "scanned", OG_DTYPES_ADDRESSED, err));
    return og_check_body(node, f->states + f->sources, node->output_count, err);
}

typedef struct extents {
    og_dim batch, length;
} extents;

static og_status merge_extent(og_dim *extent, const og_type *type, int axis, int input,
                              og_error *err) {
    if (og_has_rank(type) && (axis >= type->rank || og_dims_conflict(*extent, type->dims[axis])))
        return og_fail(err, OG_INVALID_GRAPH,
                       "input %d has shape %s, which does not match the others' along axis %d",
                       input, og_shape_text(type).text, axis);
    *extent = og_dim_merge(*extent, og_dim_at(type, axis));
    return OG_OK;
}

/* Goes by the bindings' types if there are any, and else by the node's. */
static og_status find_extents(const form *f, const og_binding *inputs, extents *out,
                              og_error *err) {
    *out = (extents){f->is_batched ? OG_DIM_UNKNOWN : 1, OG_DIM_UNKNOWN};
    for (int i = 0; i < og_own_input_count(f->node); i++) {
        if (og_input(f->node, i) == NULL)
            continue;
        const og_type *type = inputs != NULL ? &inputs[i].type : og_input_type(f->node, i);
        const int source = i - f->first - f->states;
        int axis;
        if (f->is_batched)
            OG_TRY(merge_extent(&out->batch, type, 0, i, err));
        if (source < 0)
            continue;
        OG_TRY(find_source_axis(f, source, type, &axis, err));
        OG_TRY(merge_extent(&out->length, type, axis, i, err));
    }
    return OG_OK;
}

static og_status add_batch_axis(const form *f, og_type *type, og_dim batch, og_error *err) {
    if (!f->is_batched)
        return OG_OK;
    OG_TRY(og_check_rank_limit(type->rank + 1, err));
    *type = og_with_axis(type, 0, batch);
    return OG_OK;
}

static og_status infer_scan(const og_node *node, og_type *outputs, og_error *err) {
    const form f = form_of(node);
    extents e;
    OG_TRY(check_form(&f, err));
    OG_TRY(find_extents(&f, NULL, &e, err));
    for (int i = 0; i < f.states; i++) {
        OG_TRY(og_check_collected(node, i, err));
        OG_TRY(og_check_carried(node, f.first + i, i, err));
        outputs[i] = *og_input_type(node, f.first + i);
    }
    for (int i = f.states; i < node->output_count; i++) {
        OG_TRY(og_infer_stack(node, i, listed(&f, "scan_output_axes", i - f.states), e.length,
                              &outputs[i], err));
        OG_TRY(add_batch_axis(&f, &outputs[i], e.batch, err));
    }
    return OG_OK;
}

/* One pass along the sources, for one member of the batch. */
typedef struct pass {
    form form;
    og_trips trips;
    extents extents;
    int64_t member, length;
} pass;

static og_binding member_of(const pass *p, const og_binding *tensor) {
    return p->form.is_batched ? og_binding_slice(tensor, 0, p->member) : *tensor;
}

static void load_states(pass *p) {
    for (int i = 0; i < p->form.states; i++)
        p->trips.states[i] = member_of(p, &p->trips.args->inputs[p->form.first + i]);
}

static void load_slices(pass *p, int64_t step) {
    const form *f = &p->form;
    for (int i = 0; i < f->sources; i++) {
        const og_binding *source = &p->trips.args->inputs[f->first + f->states + i];
        const bool is_reversed = p->length > 0 && listed(f, source_directions(f), i);
        int axis;
        (void)find_source_axis(f, i, &source->type, &axis, NULL);
        const og_binding slice =
            og_binding_slice(source, axis, is_reversed ? p->length - 1 - step : step);
        p->trips.states[f->states + i] = member_of(p, &slice);
    }
}

static og_status check_states(const pass *p, og_error *err) {
    for (int i = 0; i < p->form.states; i++) {
        const og_type *given = &p->trips.args->inputs[p->form.first + i].type;
        const og_type first = p->form.is_batched ? og_without_axis(given, 0) : *given;
        if (!og_same_type(&first, &p->trips.states[i].type))
            return og_fail(err, OG_INVALID_ARGUMENT, "state %d changes its shape from %s to %s", i,
                           og_shape_text(&first).text,
                           og_shape_text(&p->trips.states[i].type).text);
    }
    return OG_OK;
}

static og_status make_pass(pass *p, og_error *err) {
    const form *f = &p->form;
    og_dynamic_args *args = p->trips.args;
    load_states(p);
    for (int64_t step = 0; step < p->length; step++) {
        load_slices(p, step);
        OG_TRY(og_make_trip(&p->trips, err));
        OG_TRY(check_states(p, err));
        for (int i = f->states; i < f->node->output_count; i++) {
            const bool is_reversed = listed(f, "scan_output_directions", i - f->states);
            const int64_t position = is_reversed ? p->length - 1 - step : step;
            OG_TRY(og_stack(args, i, p->member * p->extents.length + position,
                            &p->trips.results[i].tensor, err));
        }
    }
    for (int i = 0; i < f->states; i++) {
        if (f->is_batched)
            OG_TRY(og_stack(args, i, p->member, &p->trips.states[i], err));
        else
            args->outputs[i] = p->trips.states[i];
    }
    return OG_OK;
}

static og_status read_length(pass *p, og_error *err) {
    p->length = p->extents.length;
    if (!p->form.is_batched || og_input(p->form.node, 0) == NULL)
        return OG_OK;
    const og_binding length = member_of(p, &p->trips.args->inputs[0]);
    OG_TRY(og_read_single(&length, "a length", &p->length, err));
    if (p->length < 0 || p->length > p->extents.length)
        return og_fail(err, OG_INVALID_ARGUMENT, "length %" PRId64 " is not 0 to %" PRId64,
                       p->length, p->extents.length);
    return OG_OK;
}

/* Splits the stack's first axis into the batch and the steps, or moves it to where it belongs. */
static og_status arrange_stack(const pass *p, int output, og_error *err) {
    og_dynamic_args *args = p->trips.args;
    const og_binding stack = args->outputs[output];
    const og_type item = og_without_axis(&stack.type, 0);
    int axis;
    OG_TRY(og_resolve_axis(listed(&p->form, "scan_output_axes", output - p->form.states),
                           stack.type.rank, &axis, err));
    og_type type = og_with_axis(&item, axis, p->extents.length);
    if (axis == 0) {
        OG_TRY(add_batch_axis(&p->form, &type, p->extents.batch, err));
        args->outputs[output] = og_dense_binding(&type, stack.data);
        return OG_OK;
    }
    int64_t strides[OG_MAX_RANK];
    for (int i = 0; i < type.rank; i++)
        strides[i] = stack.strides[i == axis ? 0 : i + (i < axis)];
    OG_TRY(og_make_output(args, output, &type, err));
    og_copy_tensor(&type, args->outputs[output].data, args->outputs[output].strides, stack.data,
                   strides);
    return OG_OK;
}

static og_status run_scan(og_dynamic_args *args, og_error *err) {
    const form f = form_of(args->node);
    pass p = {f, og_begin_trips(args, f.states, 0, 0)};
    OG_TRY(find_extents(&f, args->inputs, &p.extents, err));
    load_states(&p); /* for their types, in case there is no trip */
    load_slices(&p, 0);
    for (; p.member < p.extents.batch; p.member++) {
        OG_TRY(og_check_cancel(args->cancel, err));
        OG_TRY(read_length(&p, err));
        OG_TRY(make_pass(&p, err));
    }
    for (int i = 0; i < f.states && p.extents.batch == 0; i++)
        args->outputs[i] = args->inputs[f.first + i];
    OG_TRY(og_finish_stacks(&p.trips, p.extents.batch * p.extents.length, err));
    for (int i = f.states; i < f.node->output_count; i++)
        OG_TRY(arrange_stack(&p, i, err));
    return OG_OK;
}

#define SCAN_ROW(op_name, min_inputs, ...)                                                         \
    OG_DYNAMIC_ROW(op_name, min_inputs, OG_VARIADIC, OG_VARIADIC),                                 \
        .attrs = {{"body", OG_KIND_GRAPH, .required = true},                                       \
                  {"num_scan_inputs", OG_KIND_INT, .required = true},                              \
                  __VA_ARGS__},                                                                    \
        .output_count = og_count_body_outputs, .subgraph_input = type_body_input,                  \
        .infer = infer_scan, .run = run_scan

static const og_op_def scan_8 = {SCAN_ROW("Scan-8", 2, {"directions", OG_KIND_INTS}),
                                 .optional_inputs = OG_INPUT_BIT(0)};

static const og_op_def scan = {
    SCAN_ROW("Scan", 1, {"scan_input_axes", OG_KIND_INTS}, {"scan_input_directions", OG_KIND_INTS},
             {"scan_output_axes", OG_KIND_INTS}, {"scan_output_directions", OG_KIND_INTS})};

const og_op_entry og_scanning_ops[] = {{&scan_8, 8}, {&scan, 9}, {0}};
