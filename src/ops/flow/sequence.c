/* Making, changing, reading and mapping sequences. */
#include "ops/flow/sequence.h"

static og_dtype input_element(const og_node *node, int input) {
    return og_element_dtype(og_input_type(node, input)->dtype);
}

og_status og_append(og_dynamic_args *args, int output, const og_binding *tensor, og_error *err) {
    og_binding *sequence = &args->outputs[output];
    return og_sequence_insert(args->arena, sequence, og_tensors_in(sequence)->count, tensor, err);
}

static og_status check_member(const og_node *node, int input, og_error *err) {
    return og_check_tensor(node, input, "in this sequence", OG_DTYPE_BIT(input_element(node, 0)),
                           err);
}

static og_status infer_construct(const og_node *node, og_type *outputs, og_error *err) {
    for (int i = 0; i < node->input_count; i++)
        OG_TRY(check_member(node, i, err));
    outputs[0] = og_sequence_type(input_element(node, 0));
    return OG_OK;
}

static og_status run_construct(og_dynamic_args *args, og_error *err) {
    args->outputs[0] = og_empty_container(og_output_type(args->node, 0)->dtype);
    for (int i = 0; i < args->node->input_count; i++)
        OG_TRY(og_append(args, 0, &args->inputs[i], err));
    return OG_OK;
}

const og_op_def og_op_sequence_construct = {OG_DYNAMIC_ROW("SequenceConstruct", 1, OG_VARIADIC, 1),
                                            .infer = infer_construct, .run = run_construct};

static og_status infer_empty(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_dtype_code(og_attr_int(node, "dtype"), err));
    outputs[0] = og_sequence_type((og_dtype)og_attr_int(node, "dtype"));
    return OG_OK;
}

static const og_op_def empty = {OG_DYNAMIC_ROW("SequenceEmpty", 0, 0, 1),
                                .attrs = {{"dtype", OG_KIND_INT, {.i = OG_F32}}},
                                .infer = infer_empty, .run = run_construct};

const og_node *og_spelled_out(const og_value *sequence) {
    const og_node *node = sequence->producer;
    return node != NULL && (node->op == &og_op_sequence_construct || node->op == &empty) ? node
                                                                                         : NULL;
}

static og_status infer_length(const og_node *node, og_type *outputs, og_error *err) {
    outputs[0] = (og_type){OG_I64};
    return og_check_sequence(node, 0, err);
}

static bool count_at_once(og_builder *b, const og_node *node, og_value **outputs) {
    const og_node *list = og_spelled_out(og_input(node, 0));
    if (list != NULL)
        outputs[0] = og_build_scalar(b, OG_I64, list->input_count);
    return list != NULL;
}

static og_status run_length(og_dynamic_args *args, og_error *err) {
    OG_TRY(og_make_output(args, 0, &(og_type){OG_I64}, err));
    *(int64_t *)args->outputs[0].data = og_tensors_in(&args->inputs[0])->count;
    return OG_OK;
}

static const og_op_def length = {OG_DYNAMIC_ROW("SequenceLength", 1, 1, 1), .infer = infer_length,
                                 .shortcut = count_at_once, .run = run_length};

/* SequenceAt, SequenceErase and SequenceInsert have a position as their last input. */

static int position_input(const og_node *node) {
    return node->op->inputs.max - 1;
}

static bool inserts(const og_node *node) {
    return position_input(node) == 2;
}

/* `given` is NULL for the last position. */
static og_status resolve_position(const og_node *node, const og_binding *given, int64_t count,
                                  int64_t *out_position, og_error *err) {
    int64_t position = inserts(node) ? count : -1;
    if (given != NULL)
        OG_TRY(og_read_single(given, "the position", &position, err));
    if (position < -count || position >= count + inserts(node))
        return og_fail(err, OG_INVALID_ARGUMENT,
                       "position %" PRId64 " is outside a sequence of length %" PRId64, position,
                       count);
    *out_position = position < 0 ? position + count : position;
    return OG_OK;
}

static og_status read_position(const og_dynamic_args *args, int64_t *out_position, og_error *err) {
    const int input = position_input(args->node);
    return resolve_position(args->node, og_input(args->node, input) ? &args->inputs[input] : NULL,
                            og_tensors_in(&args->inputs[0])->count, out_position, err);
}

/* The node that spells the sequence out, if the position is known too, and in range. */
static const og_node *foresee_position(const og_node *node, int64_t *out_position) {
    const og_node *list = og_spelled_out(og_input(node, 0));
    const og_value *value = og_input(node, position_input(node));
    if (list == NULL || (value != NULL && value->data == NULL))
        return NULL;
    const og_binding *given =
        value != NULL ? &(og_binding){*value->type, .data = (void *)value->data} : NULL;
    return resolve_position(node, given, list->input_count, out_position, NULL) == OG_OK ? list
                                                                                         : NULL;
}

static og_status check_position(const og_node *node, og_error *err) {
    OG_TRY(og_check_tensor(node, position_input(node), "the position", OG_DTYPES_INDEX, err));
    return og_check_single(node, position_input(node), "the position", err);
}

og_status og_infer_sequence_element(const og_node *node, og_type *outputs, og_error *err) {
    outputs[0] = og_type_unknown(input_element(node, 0), OG_RANK_UNKNOWN);
    return og_check_sequence(node, 0, err);
}

static og_status infer_at(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(check_position(node, err));
    return og_infer_sequence_element(node, outputs, err);
}

static bool pick_at_once(og_builder *b, const og_node *node, og_value **outputs) {
    (void)b;
    int64_t position = 0;
    const og_node *list = foresee_position(node, &position);
    if (list != NULL)
        outputs[0] = og_input(list, (int)position);
    return list != NULL;
}

static og_status run_at(og_dynamic_args *args, og_error *err) {
    int64_t position = 0;
    OG_TRY(read_position(args, &position, err));
    args->outputs[0] = *og_tensors_in(&args->inputs[0])->slots->items[position];
    return OG_OK;
}

static const og_op_def at = {OG_DYNAMIC_ROW("SequenceAt", 2, 2, 1), .infer = infer_at,
                             .shortcut = pick_at_once, .run = run_at};

static og_status infer_edit(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_sequence(node, 0, err));
    OG_TRY(check_position(node, err));
    outputs[0] = og_sequence_type(input_element(node, 0));
    return inserts(node) ? check_member(node, 1, err) : OG_OK;
}

static bool edit_at_once(og_builder *b, const og_node *node, og_value **outputs) {
    int64_t position = 0;
    const og_node *list = foresee_position(node, &position);
    const int change = inserts(node) ? 1 : -1,
              count = list != NULL ? list->input_count + change : 0;
    if (count == 0 || count > OG_MOST_SPELLED_OUT)
        return false;
    og_value *tensors[OG_MOST_SPELLED_OUT];
    for (int i = 0; i < count; i++)
        tensors[i] = inserts(node) && i == position ? og_input(node, 1)
                                                    : og_input(list, i < position ? i : i - change);
    outputs[0] = og_build(b, &og_op_sequence_construct, (og_values){tensors, count}, OG_NO_ATTRS);
    return true;
}

static og_status run_edit(og_dynamic_args *args, og_error *err) {
    int64_t position = 0;
    OG_TRY(read_position(args, &position, err));
    args->outputs[0] = args->inputs[0];
    return inserts(args->node)
               ? og_sequence_insert(args->arena, args->outputs, position, &args->inputs[1], err)
               : og_sequence_erase(args->arena, args->outputs, position, err);
}

static const og_op_def erase = {OG_DYNAMIC_ROW("SequenceErase", 1, 2, 1), .infer = infer_edit,
                                .shortcut = edit_at_once, .run = run_edit};
static const og_op_def insert = {OG_DYNAMIC_ROW("SequenceInsert", 2, 3, 1), .infer = infer_edit,
                                 .shortcut = edit_at_once, .run = run_edit};

static void type_mapped_input(const og_node *node, int index, og_type *type) {
    if (og_input(node, index) == NULL)
        return;
    *type = *og_input_type(node, index);
    if (og_is_container(type->dtype))
        *type = og_type_unknown(og_element_dtype(type->dtype), OG_RANK_UNKNOWN);
}

static og_status infer_map(const og_node *node, og_type *outputs, og_error *err) {
    for (int i = 0; i < og_own_input_count(node); i++)
        if (i == 0 || og_is_container(og_input_type(node, i)->dtype))
            OG_TRY(og_check_sequence(node, i, err));
    OG_TRY(og_check_body(node, og_own_input_count(node), node->output_count, err));
    for (int i = 0; i < node->output_count; i++) {
        OG_TRY(og_check_collected(node, i, err));
        outputs[i] = og_sequence_type(og_body_output_type(node, i)->dtype);
    }
    return OG_OK;
}

static og_status map_one(og_dynamic_args *args, int64_t position, og_error *err) {
    for (int i = 0; i < og_own_input_count(args->node); i++) {
        const og_binding *input = &args->inputs[i];
        args->body_inputs[i] = og_is_container(input->type.dtype)
                                   ? *og_tensors_in(input)->slots->items[position]
                                   : *input;
    }
    const og_status status = args->run_body(args, err);
    if (status != OG_OK)
        return og_error_wrap(err, status, "tensor %" PRId64, position);
    for (int i = 0; i < args->node->output_count; i++)
        OG_TRY(og_append(args, i, &args->body_results[i].tensor, err));
    return OG_OK;
}

static og_status run_map(og_dynamic_args *args, og_error *err) {
    const int64_t count = og_tensors_in(&args->inputs[0])->count;
    for (int i = 1; i < og_own_input_count(args->node); i++)
        if (og_is_container(args->inputs[i].type.dtype) &&
            og_tensors_in(&args->inputs[i])->count != count)
            return og_fail(err, OG_INVALID_ARGUMENT,
                           "input %d has %" PRId64 " tensors, but input 0 has %" PRId64, i,
                           og_tensors_in(&args->inputs[i])->count, count);
    for (int i = 0; i < args->node->output_count; i++)
        args->outputs[i] = og_empty_container(og_output_type(args->node, i)->dtype);
    for (int64_t position = 0; position < count; position++)
        OG_TRY(map_one(args, position, err));
    return OG_OK;
}

static const og_op_def map = {OG_DYNAMIC_ROW("SequenceMap", 1, OG_VARIADIC, OG_VARIADIC),
                              .attrs = {{"body", OG_KIND_GRAPH, .required = true}},
                              .output_count = og_count_body_outputs,
                              .subgraph_input = type_mapped_input,
                              .infer = infer_map,
                              .run = run_map};

const og_op_entry og_sequence_ops[] = {{&og_op_sequence_construct, 11},
                                       {&empty, 11},
                                       {&length, 11},
                                       {&at, 11},
                                       {&erase, 11},
                                       {&insert, 11},
                                       {&map, 17},
                                       {0}};
