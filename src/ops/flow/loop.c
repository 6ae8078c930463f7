/* Loop. The node's inputs and the body's start alike, with a count and a condition. The body's
 * outputs start with the next condition, and the rest are the node's. */
#include "ops/flow/trips.h"

enum { COUNT, CONDITION, FIRST_CARRIED };

static int count_carried(const og_node *node) {
    return (int)og_max(og_own_input_count(node) - FIRST_CARRIED, 0);
}

/* A carried value may change its shape, whatever the body declares. The other two are scalars,
 * unless it declares them as lists of one. */
static void type_body_input(const og_node *node, int index, og_type *type) {
    if (index < FIRST_CARRIED)
        *type = (og_type){index == COUNT ? OG_I64 : OG_BOOL, type->rank == 1, {1}};
    else if (og_input(node, index) != NULL)
        *type = og_type_unknown(og_input_type(node, index)->dtype | (type->dtype & OG_OPTIONAL),
                                OG_RANK_UNKNOWN);
}

static og_status infer_loop(const og_node *node, og_type *outputs, og_error *err) {
    static const char *const roles[] = {"the trip count", "the condition"};
    const int carried = count_carried(node);
    for (int i = 0; i < FIRST_CARRIED; i++) {
        OG_TRY(
            og_check_tensor(node, i, roles[i], i == COUNT ? OG_DTYPES_I64 : OG_DTYPES_BOOL, err));
        OG_TRY(og_check_single(node, i, roles[i], err));
    }
    if (node->output_count < carried)
        return og_fail(err, OG_INVALID_GRAPH, "carries %d values, but has %d outputs", carried,
                       node->output_count);
    OG_TRY(og_check_body(node, FIRST_CARRIED + carried, 1 + node->output_count, err));
    if (og_body_output_type(node, 0)->dtype != OG_BOOL)
        return og_fail(err, OG_INVALID_GRAPH, "the body's condition is %s, not bool",
                       og_dtype_name(og_body_output_type(node, 0)->dtype));
    for (int i = 0; i < carried; i++) {
        OG_TRY(og_check_carried(node, FIRST_CARRIED + i, 1 + i, err));
        outputs[i] = og_type_unknown(og_body_output_type(node, 1 + i)->dtype, OG_RANK_UNKNOWN);
    }
    for (int i = carried; i < node->output_count; i++)
        OG_TRY(og_infer_stack(node, 1 + i, 0, OG_DIM_UNKNOWN, &outputs[i], err));
    return OG_OK;
}

static og_status run_loop(og_dynamic_args *args, og_error *err) {
    const og_node *node = args->node;
    int64_t most = INT64_MAX, goes_on = true;
    if (og_input(node, COUNT) != NULL)
        OG_TRY(og_read_single(&args->inputs[COUNT], "the trip count", &most, err));
    if (og_input(node, CONDITION) != NULL)
        OG_TRY(og_read_single(&args->inputs[CONDITION], "the condition", &goes_on, err));

    og_trips trips = og_begin_trips(args, count_carried(node), FIRST_CARRIED, 1);
    const og_graph_input *declared = og_body_of(node)->inputs.items;
    args->body_inputs[COUNT] = og_dense_binding(declared[COUNT].value->type, &trips.count);
    args->body_inputs[CONDITION] = og_dense_binding(declared[CONDITION].value->type, &(bool){true});
    for (int i = 0; i < trips.carried; i++)
        trips.states[i] = args->inputs[FIRST_CARRIED + i];
    while (goes_on && trips.count < most) {
        OG_TRY(og_make_trip(&trips, err));
        OG_TRY(
            og_read_single(&args->body_results[0].tensor, "the body's condition", &goes_on, err));
        for (int i = trips.carried; i < node->output_count; i++)
            OG_TRY(og_stack(args, i, trips.count - 1, &trips.results[i].tensor, err));
    }
    for (int i = 0; i < trips.carried; i++)
        args->outputs[i] = trips.states[i];
    return og_finish_stacks(&trips, trips.count, err);
}

static int count_outputs(const og_node *node) {
    return (int)og_max(og_count_body_outputs(node) - 1, 0);
}

static const og_op_def loop = {OG_DYNAMIC_ROW("Loop", 0, OG_VARIADIC, OG_VARIADIC),
                               .attrs = {{"body", OG_KIND_GRAPH, .required = true}},
                               .optional_inputs = OG_INPUT_BIT(COUNT) | OG_INPUT_BIT(CONDITION),
                               .output_count = count_outputs,
                               .subgraph_input = type_body_input,
                               .infer = infer_loop,
                               .run = run_loop};

const og_op_entry og_loop_ops[] = {{&loop, 1}, {0}};
