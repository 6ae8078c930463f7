#include "engines/cpu/tail.h"

#include "ops/custom.h"

#include <math.h>
#include <string.h>

#define F32 OG_DTYPE_BIT(OG_F32)

/* Ops that are one instruction, and the types that it can read. */
static const struct translation {
    const og_op_def *op;
    og_opcode opcode;
    og_dtypes dtypes;
} translations[] = {
    {&og_op_add, OG_OPCODE_ADD, F32},
    {&og_op_mul, OG_OPCODE_MUL, F32},
    {&og_op_relu, OG_OPCODE_RELU, F32},
    {&og_op_gelu, OG_OPCODE_GELU, F32},
    {&og_op_swish, OG_OPCODE_SWISH, F32},
    {&og_op_clip, OG_OPCODE_COPY, F32},
    {&og_op_sub, OG_OPCODE_SUB, F32},
    {&og_op_div, OG_OPCODE_DIV, F32},
    {&og_op_pow, OG_OPCODE_POW, F32},
    {&og_op_min, OG_OPCODE_MIN, F32},
    {&og_op_max, OG_OPCODE_MAX, F32},
    {&og_op_neg, OG_OPCODE_NEG, F32},
    {&og_op_abs, OG_OPCODE_ABS, F32},
    {&og_op_sqrt, OG_OPCODE_SQRT, F32},
    {&og_op_reciprocal, OG_OPCODE_RECIPROCAL, F32},
    {&og_op_exp, OG_OPCODE_EXP, F32},
    {&og_op_log, OG_OPCODE_LOG, F32},
    {&og_op_sin, OG_OPCODE_SIN, F32},
    {&og_op_cos, OG_OPCODE_COS, F32},
    {&og_op_erf, OG_OPCODE_ERF, F32},
    {&og_op_tanh, OG_OPCODE_TANH, F32},
    {&og_op_floor, OG_OPCODE_FLOOR, F32},
    {&og_op_ceil, OG_OPCODE_CEIL, F32},
    {&og_op_sigmoid, OG_OPCODE_SIGMOID, F32},
    {&og_op_equal, OG_OPCODE_EQUAL, F32 | OG_DTYPES_BOOL},
    {&og_op_less, OG_OPCODE_LESS, F32},
    {&og_op_less_or_equal, OG_OPCODE_LESS_EQUAL, F32},
    {&og_op_greater, OG_OPCODE_GREATER, F32},
    {&og_op_greater_or_equal, OG_OPCODE_GREATER_EQUAL, F32},
    {&og_op_is_nan, OG_OPCODE_IS_NAN, F32},
    {&og_op_and, OG_OPCODE_MUL, OG_DTYPES_BOOL},
    {&og_op_or, OG_OPCODE_MAX, OG_DTYPES_BOOL},
    {&og_op_xor, OG_OPCODE_NOT_EQUAL, OG_DTYPES_BOOL},
    {&og_op_not, OG_OPCODE_IS_ZERO, OG_DTYPES_BOOL},
    {&og_op_where, OG_OPCODE_WHERE, F32 | OG_DTYPES_BOOL},
    {&og_op_cast, OG_OPCODE_COPY, F32 | OG_DTYPES_BOOL | OG_DTYPES_INDEX | OG_DTYPE_BIT(OG_U8)},
};

static const struct translation *find_translation(const og_op_def *op) {
    static const struct translation custom = {NULL, OG_OPCODE_CALL, F32};
    if (og_callbacks_of(op) != NULL)
        return og_callbacks_of(op)->map != NULL ? &custom : NULL;
    for (size_t i = 0; i < OG_COUNT_OF(translations); i++)
        if (translations[i].op == op)
            return &translations[i];
    return NULL;
}

bool og_tail_supports(const og_node *node) {
    const struct translation *found = find_translation(node->op);
    if (found == NULL || node->input_count > 3)
        return false;
    const og_dtypes results = found->opcode == OG_OPCODE_CALL ? F32 : F32 | OG_DTYPES_BOOL;
    if (!og_dtype_in(og_output_type(node, 0)->dtype, results))
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (og_input(node, i) != NULL && !og_dtype_in(og_input_type(node, i)->dtype, found->dtypes))
            return false;
    return true;
}

og_loops og_loops_over(const og_type *type, const int *order) {
    og_loops loops = {.count = (int)og_max(type->rank, 1), .axes = {-1}, .dims = {1}};
    for (int i = 0; i < type->rank; i++) {
        loops.axes[i] = order[i];
        loops.dims[i] = type->dims[order[i]];
        loops.steps[i] = 1;
    }
    return loops;
}

void og_tail_choose_layouts(og_group *group, int column_axis) {
    const int rank = og_operand_type(group->outputs)->rank;
    for (og_operand *input = group->inputs; input < group->outputs; input++) {
        if (input->value == NULL || !og_is_elementwise(input->use->node))
            continue;
        const int axis = column_axis - (rank - og_operand_type(input)->rank);
        if (axis >= 0 && input->strides[axis] != 0)
            og_require_innermost(input, axis);
    }
}

/* A tail being compiled. */
typedef struct draft {
    const og_group *group;
    const og_loops *loops;
    og_tail *tail;
    og_tail_operand operands[OG_MAX_TILE_OPERANDS];
    int64_t strides[OG_MAX_TILE_OPERANDS][OG_MAX_RANK];
    og_instruction code[OG_MAX_INSTRUCTIONS];
    /* By position in the group: whether the node needs no code, and the slot that has its value. */
    bool is_done[OG_MAX_GROUP_NODES];
    int slots[OG_MAX_GROUP_NODES];
    og_callout *callouts; /* for the custom nodes still to come */
} draft;

/* The strides of an operand along the loops, and the offset at which they start. */
static int64_t strides_along(const draft *d, const og_operand *operand, int64_t *strides) {
    const og_type *type = og_operand_type(operand);
    int64_t by_axis[OG_MAX_RANK], start = 0;
    og_broadcast_strides(type->rank, type->dims, operand->strides,
                         og_operand_type(d->group->outputs)->rank, by_axis);
    for (int i = 0; i < d->loops->count; i++) {
        const int64_t stride = d->loops->axes[i] < 0 ? 0 : by_axis[d->loops->axes[i]];
        strides[i] = stride * d->loops->steps[i];
        start += stride * d->loops->starts[i];
    }
    return start;
}

static int add_operand(draft *d, const og_operand *operand) {
    const int slot = d->tail->operand_count++;
    const og_dtype dtype = og_operand_type(operand)->dtype;
    d->operands[slot] = (og_tail_operand){.port = (int)(operand - d->group->inputs),
                                          .dtype = dtype,
                                          .size = (int64_t)og_dtype_size(dtype),
                                          .start = strides_along(d, operand, d->strides[slot])};
    return slot;
}

static void add_bias(draft *d, int port) {
    const int slot = d->tail->operand_count++, column = d->loops->count - 1;
    d->operands[slot] = (og_tail_operand){
        .port = port, .dtype = OG_F32, .size = sizeof(float), .start = d->loops->starts[column]};
    memset(d->strides[slot], 0, sizeof d->strides[slot]);
    d->strides[slot][column] = 1;
    d->tail->finish.addend_count++;
}

/* NULL if the port is fed from inside the group. */
static const og_operand *outer_input(const og_group *group, const og_node *node, int port) {
    for (const og_operand *input = group->inputs; input < group->outputs; input++)
        if (input->use == &node->inputs[port])
            return input;
    return NULL;
}

static int position_of(const og_group *group, const og_node *node) {
    int position = group->node_count - 1;
    while (position >= 0 && group->nodes[position] != node)
        position--;
    return position;
}

static bool finish_add(draft *d, const og_node *add, const og_value *result) {
    const og_operand *addend = outer_input(d->group, add, og_input(add, 0) == result);
    const int column = d->loops->count - 1;
    int64_t strides[OG_MAX_RANK];
    if (addend == NULL || d->tail->finish.addend_count == OG_MAX_ADDENDS || d->tail->finish.clamps)
        return false;
    strides_along(d, addend, strides);
    if (strides[column] == 0 && d->loops->dims[column] > 1)
        return false;
    add_operand(d, addend);
    d->tail->finish.addend_count++;
    return true;
}

static bool read_bound(const og_node *clip, int port, float *bound) {
    const og_value *value = og_input(clip, port);
    if (value == NULL)
        return true;
    if (value->data == NULL || og_type_count(value->type) != 1)
        return false;
    *bound = (float)og_load_double(value->data, OG_F32, 0);
    return !isnan(*bound);
}

static bool finish_clamp(og_finish *finish, const og_node *node) {
    float low = node->op == &og_op_relu ? 0 : -INFINITY, high = INFINITY;
    if (finish->clamps || !read_bound(node, 1, &low) || !read_bound(node, 2, &high))
        return false;
    finish->clamps = true;
    finish->low = low;
    finish->high = high;
    return true;
}

/* Takes as many nodes into the kernel's registers as follow one another there. */
static void fill_finish(draft *d) {
    for (const og_value *result = d->group->nodes[0]->outputs[0];;) {
        const og_node *next = og_sole_reader(result);
        const int position = position_of(d->group, next);
        if (next == NULL || position < 0)
            return;
        const bool is_clamp = next->op == &og_op_relu || next->op == &og_op_clip;
        if (!(next->op == &og_op_add && finish_add(d, next, result)) &&
            !(is_clamp && finish_clamp(&d->tail->finish, next)))
            return;
        d->is_done[position] = true;
        result = next->outputs[0];
    }
}

static void emit(draft *d, og_opcode opcode, int result, int a, int b, int c) {
    d->code[d->tail->length++] =
        (og_instruction){(uint8_t)opcode, (uint8_t)result, {(uint8_t)a, (uint8_t)b, (uint8_t)c}};
}

/* Each node has a temporary of its own. After those come the ones that inputs are widened into. */
static int source_slot(draft *d, const og_node *node, int port) {
    const og_operand *input = outer_input(d->group, node, port);
    if (input == NULL)
        return d->slots[position_of(d->group, og_input(node, port)->producer)];
    const int slot = add_operand(d, input),
              widened = OG_MAX_TILE_OPERANDS + OG_MAX_TAIL_NODES + port;
    if (og_operand_type(input)->dtype == OG_F32)
        return slot;
    emit(d, OG_OPCODE_WIDEN, widened, slot, slot, slot);
    return widened;
}

static og_opcode opcode_of(const og_node *node) {
    if (node->op == &og_op_gelu && og_gelu_is_approximate(node))
        return OG_OPCODE_GELU_TANH;
    if (node->op == &og_op_cast && og_output_type(node, 0)->dtype == OG_BOOL)
        return OG_OPCODE_IS_NONZERO;
    return find_translation(node->op)->opcode;
}

static void call_map(const void *params, int64_t count, const float *const *sources,
                     float *result) {
    const og_node *node = params;
    const og_custom_op *op = og_callbacks_of(node->op);
    const void *const inputs[OG_MAX_MAP_INPUTS] = {sources[0], sources[1], sources[2]};
    op->map(op->state, node, (size_t)count, inputs, result);
}

/* Completes the last instruction, a call. */
static void add_callout(draft *d, const og_node *node) {
    *d->callouts =
        (og_callout){call_map, node, {true, og_input(node, 1) != NULL, og_input(node, 2) != NULL}};
    d->code[d->tail->length - 1].callout = d->callouts++;
    d->tail->run_program = d->tail->kernels->run_calling_program;
}

static int count_custom_nodes(const og_group *group) {
    int count = 0;
    for (int i = 0; i < group->node_count; i++)
        count += og_callbacks_of(group->nodes[i]->op) != NULL;
    return count;
}

static void emit_node(draft *d, const og_node *node, int result) {
    int sources[3] = {0};
    for (int port = 0; port < 3; port++)
        sources[port] = og_input(node, port) != NULL ? source_slot(d, node, port) : sources[0];
    const og_opcode opcode = opcode_of(node);
    if (node->op == &og_op_clip) { /* an absent bound is the value so far */
        emit(d, OG_OPCODE_MAX, result, sources[0], sources[1], result);
        emit(d, OG_OPCODE_MIN, result, result, og_input(node, 2) ? sources[2] : result, result);
        return;
    }
    emit(d, opcode, result, sources[0], sources[1], sources[2]);
    if (opcode == OG_OPCODE_CALL)
        add_callout(d, node);
    if (node->op == &og_op_swish)
        d->code[d->tail->length - 1].parameter = (float)og_attr_float(node, "alpha");
    if (node->op->inputs.max == OG_VARIADIC && node->input_count == 3)
        emit(d, opcode, result, result, sources[2], result);
}

static void emit_program(draft *d) {
    int result = 0;
    for (int i = 0; i < d->group->node_count; i++) {
        if (d->is_done[i])
            continue;
        result = d->slots[i] = OG_MAX_TILE_OPERANDS + i;
        emit_node(d, d->group->nodes[i], result);
    }
    /* Only the last instruction writes the output, which the others may still have to read. */
    if (d->operands[0].dtype == OG_BOOL)
        emit(d, OG_OPCODE_NARROW, 0, result, result, result);
    else if (d->tail->length > 0)
        d->code[d->tail->length - 1].result = 0;
}

static void arrange_rows(draft *d, bool merges_columns) {
    og_tail *tail = d->tail;
    int count = d->loops->count;
    memcpy(tail->dims, d->loops->dims, sizeof tail->dims);
    if (merges_columns && tail->dims[count - 1] > 1)
        count = og_coalesce(count, tail->dims, tail->operand_count, d->strides);
    tail->columns = tail->dims[count - 1];
    for (int i = 0; i < tail->operand_count; i++)
        d->operands[i].column_stride = d->strides[i][count - 1] != 0;
    tail->rank = og_coalesce(count - 1, tail->dims, tail->operand_count, d->strides);
    for (int i = 0; i < tail->finish.addend_count; i++)
        tail->finish.addend_strides[i] = d->strides[1 + i][tail->rank - 1];
}

og_status og_tail_compile(const og_compiler *compiler, const og_group *group, const og_loops *loops,
                          og_tail_options options, og_tail *tail, og_error *err) {
    *tail = (og_tail){.kernels = og_kernels_for(compiler->isa),
                      .finish = {.low = -INFINITY, .high = INFINITY}};
    tail->run_program = tail->kernels->run_program;
    draft d = {.group = group, .loops = loops, .tail = tail};
    d.callouts = OG_NEW(compiler->arena, og_callout, count_custom_nodes(group));
    if (d.callouts == NULL)
        return og_fail_no_memory(err);
    d.is_done[0] = !og_is_elementwise(group->nodes[0]);
    add_operand(&d, group->outputs);
    if (options.bias_port != 0)
        add_bias(&d, options.bias_port);
    if (options.has_finish)
        fill_finish(&d);
    emit_program(&d);
    arrange_rows(&d, options.merges_columns);

    const size_t count = (size_t)tail->operand_count;
    tail->operands = og_arena_copy(compiler->arena, d.operands, count, sizeof d.operands[0]);
    tail->strides = og_arena_copy(compiler->arena, d.strides, count, sizeof d.strides[0]);
    tail->code = og_arena_copy(compiler->arena, d.code, (size_t)tail->length, sizeof d.code[0]);
    return tail->operands && tail->strides && tail->code ? OG_OK : og_fail_no_memory(err);
}

void og_tail_locate(const og_tail *tail, const og_call_args *args, int64_t row, int64_t column,
                    og_tail_tile *tile) {
    for (int i = 0; i < tail->operand_count; i++) {
        const og_tail_operand *operand = &tail->operands[i];
        const int64_t offset =
            operand->start + og_offset_at(tail->rank, tail->dims, tail->strides[i], row);
        tile->operands[i] = (og_tile_operand){
            (char *)args->operands[operand->port] + offset * operand->size,
            tail->strides[i][tail->rank - 1], operand->column_stride, operand->dtype};
    }
    tile->finish = tail->finish;
    og_tail_move(tail, tile, 0, column);
}
