/* Every value is held as a float. A node of a narrower type is computed in float32 and then rounded
 * to its type, so fusing drops no rounding. Only nodes on integers read and write their own types.
 */
#include "engines/cpu/translate.h"

#include "ops/custom.h"

/* A node has up to three sources to widen, two instructions, and a result to round. */
enum { MOST_SOURCES = 3, MOST_INSTRUCTIONS = (MOST_SOURCES + 3) * OG_MAX_GROUP_NODES + 1 };

/* All nodes but the last feed another, and besides there are an output, a stage and a bias. */
_Static_assert(OG_MAX_TILE_OPERANDS >= (MOST_SOURCES - 1) * OG_MAX_GROUP_NODES + 1 + 3 &&
                   OG_MAX_TEMPORARIES >= OG_MAX_GROUP_NODES + MOST_SOURCES &&
                   OG_MAX_TILE_OPERANDS + OG_MAX_TEMPORARIES <= UINT8_MAX,
               "no group may run out of slots");

#define F32 OG_DTYPE_BIT(OG_F32)
#define REAL (F32 | OG_DTYPES_16BIT_FLOAT)

/* Ops that are one instruction, and the types that it can read. */
static const struct translation {
    const og_op_def *op;
    og_opcode opcode;
    og_dtypes dtypes;
} translations[] = {
    {&og_op_add, OG_OPCODE_ADD, REAL},
    {&og_op_mul, OG_OPCODE_MUL, REAL},
    {&og_op_relu, OG_OPCODE_RELU, REAL},
    {&og_op_gelu, OG_OPCODE_GELU, REAL},
    {&og_op_swish, OG_OPCODE_SWISH, REAL},
    {&og_op_clip, OG_OPCODE_COPY, REAL},
    {&og_op_sub, OG_OPCODE_SUB, REAL},
    {&og_op_div, OG_OPCODE_DIV, REAL},
    {&og_op_pow, OG_OPCODE_POW, REAL},
    {&og_op_min, OG_OPCODE_MIN, REAL},
    {&og_op_max, OG_OPCODE_MAX, REAL},
    {&og_op_neg, OG_OPCODE_NEG, REAL},
    {&og_op_abs, OG_OPCODE_ABS, REAL},
    {&og_op_sqrt, OG_OPCODE_SQRT, REAL},
    {&og_op_reciprocal, OG_OPCODE_RECIPROCAL, REAL},
    {&og_op_exp, OG_OPCODE_EXP, REAL},
    {&og_op_log, OG_OPCODE_LOG, REAL},
    {&og_op_sin, OG_OPCODE_SIN, REAL},
    {&og_op_cos, OG_OPCODE_COS, REAL},
    {&og_op_atan, OG_OPCODE_ATAN, REAL},
    {&og_op_erf, OG_OPCODE_ERF, REAL},
    {&og_op_tanh, OG_OPCODE_TANH, REAL},
    {&og_op_floor, OG_OPCODE_FLOOR, REAL},
    {&og_op_ceil, OG_OPCODE_CEIL, REAL},
    {&og_op_round, OG_OPCODE_ROUND, REAL},
    {&og_op_sign, OG_OPCODE_SIGN, REAL},
    {&og_op_sigmoid, OG_OPCODE_SIGMOID, REAL},
    {&og_op_equal, OG_OPCODE_EQUAL, REAL | OG_DTYPES_BOOL},
    {&og_op_less, OG_OPCODE_LESS, REAL},
    {&og_op_less_or_equal, OG_OPCODE_LESS_EQUAL, REAL},
    {&og_op_greater, OG_OPCODE_GREATER, REAL},
    {&og_op_greater_or_equal, OG_OPCODE_GREATER_EQUAL, REAL},
    {&og_op_is_nan, OG_OPCODE_IS_NAN, REAL},
    {&og_op_and, OG_OPCODE_MUL, OG_DTYPES_BOOL},
    {&og_op_or, OG_OPCODE_MAX, OG_DTYPES_BOOL},
    {&og_op_xor, OG_OPCODE_NOT_EQUAL, OG_DTYPES_BOOL},
    {&og_op_not, OG_OPCODE_IS_ZERO, OG_DTYPES_BOOL},
    {&og_op_where, OG_OPCODE_WHERE, REAL | OG_DTYPES_BOOL},
    {&og_op_cast, OG_OPCODE_COPY, F32 | OG_DTYPES_WIDENED},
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

static bool computes_in_floats(const og_node *node) {
    const struct translation *found = find_translation(node->op);
    if (found == NULL || node->input_count > MOST_SOURCES)
        return false;
    og_dtypes results = found->opcode == OG_OPCODE_CALL ? F32 : F32 | OG_DTYPES_NARROWED;
    for (int i = 0; i < node->input_count; i++) {
        if (og_input(node, i) == NULL)
            continue;
        if (!og_dtype_in(og_input_type(node, i)->dtype, found->dtypes))
            return false;
        if (og_dtype_in(og_input_type(node, i)->dtype, OG_DTYPES_INDEX))
            results = F32 | OG_DTYPES_BOOL; /* by way of a float, others would round twice */
    }
    return og_dtype_in(og_output_type(node, 0)->dtype, results);
}

/* All that int64 can hold. */
#define WHOLE ((OG_DTYPES_INTEGER & ~OG_DTYPE_BIT(OG_U64)) | OG_DTYPES_BOOL)

static const struct integer_translation {
    const og_op_def *op;
    og_integer_op integer_op;
    bool swaps; /* the two inputs */
} integer_translations[] = {
    {&og_op_cast, OG_INTEGER_COPY},
    {&og_op_neg, OG_INTEGER_NEG},
    {&og_op_abs, OG_INTEGER_ABS},
    {&og_op_add, OG_INTEGER_ADD},
    {&og_op_sub, OG_INTEGER_SUB},
    {&og_op_mul, OG_INTEGER_MUL},
    {&og_op_div, OG_INTEGER_DIV},
    {&og_op_mod, OG_INTEGER_MODULO},
    {&og_op_min, OG_INTEGER_MIN},
    {&og_op_max, OG_INTEGER_MAX},
    {&og_op_equal, OG_INTEGER_EQUAL},
    {&og_op_less, OG_INTEGER_LESS},
    {&og_op_less_or_equal, OG_INTEGER_LESS_EQUAL},
    {&og_op_greater, OG_INTEGER_LESS, true},
    {&og_op_greater_or_equal, OG_INTEGER_LESS_EQUAL, true},
    {&og_op_where, OG_INTEGER_WHERE},
    {&og_op_clip, OG_INTEGER_CLIP},
};

/* NULL unless the node is computed in integers. */
static const struct integer_translation *find_integer_translation(const og_node *node) {
    const struct integer_translation *found = NULL;
    for (size_t i = 0; i < OG_COUNT_OF(integer_translations); i++)
        if (integer_translations[i].op == node->op)
            found = &integer_translations[i];
    if (found == NULL || computes_in_floats(node) ||
        (node->op->inputs.max == OG_VARIADIC && node->input_count > 2))
        return NULL;
    const og_dtypes ends = node->op == &og_op_cast ? WHOLE | F32 : WHOLE;
    const bool fits = og_dtype_in(og_input_type(node, 0)->dtype, ends) &&
                      og_dtype_in(og_output_type(node, 0)->dtype, ends);
    return fits ? found : NULL;
}

bool og_can_translate(const og_node *node) {
    return computes_in_floats(node) || find_integer_translation(node) != NULL;
}

static bool stores_integers(const og_node *node) {
    return find_integer_translation(node) != NULL &&
           og_dtype_in(og_output_type(node, 0)->dtype, OG_DTYPES_INTEGER);
}

bool og_can_feed(const og_node *producer, const og_node *reader) {
    return !stores_integers(producer) && find_integer_translation(reader) == NULL;
}

/* Until temporaries are handed out, a value is an operand's slot, or FIRST_RESULT plus the position
 * of the instruction that makes it. */
enum { FIRST_RESULT = OG_MAX_TILE_OPERANDS };

typedef struct translator {
    const og_program_source *source;
    og_instruction code[MOST_INSTRUCTIONS];
    int sources[MOST_INSTRUCTIONS][MOST_SOURCES];
    int length;
    int results[OG_MAX_GROUP_NODES];
    og_callout *callouts; /* for the custom nodes still to come */
} translator;

static int emit(translator *t, og_instruction instruction, int a, int b, int c) {
    t->code[t->length] = instruction;
    t->sources[t->length][0] = a;
    t->sources[t->length][1] = b;
    t->sources[t->length][2] = c;
    return FIRST_RESULT + t->length++;
}

static int emit_binary(translator *t, og_opcode opcode, int a, int b) {
    return emit(t, (og_instruction){opcode}, a, b, b);
}

static int slot_of(const translator *t, const og_value *value) {
    const og_program_input *input = t->source->inputs;
    while (input->value != value)
        input++;
    return input->slot;
}

static int read_value(translator *t, const og_value *value) {
    const og_program_source *source = t->source;
    for (int i = 0; i < source->node_count; i++)
        if (source->nodes[i] == value->producer)
            return t->results[i];
    const int slot = slot_of(t, value);
    return value->type->dtype == OG_F32 ? slot : emit_binary(t, OG_OPCODE_WIDEN, slot, slot);
}

static void call_map(const void *params, int64_t count, const float *const *sources,
                     float *result) {
    const og_node *node = params;
    const og_custom_op *op = og_callbacks_of(node->op);
    const void *const inputs[OG_MAX_MAP_INPUTS] = {sources[0], sources[1], sources[2]};
    op->map(op->state, node, (size_t)count, inputs, result);
}

static og_instruction instruction_for(translator *t, const og_node *node) {
    og_instruction instruction = {find_translation(node->op)->opcode};
    if (node->op == &og_op_gelu && og_gelu_is_approximate(node))
        instruction.opcode = OG_OPCODE_GELU_TANH;
    if (node->op == &og_op_swish)
        instruction.parameter = (float)og_attr_float(node, "alpha");
    if (instruction.opcode == OG_OPCODE_CALL) {
        *t->callouts = (og_callout){
            call_map, node, {true, og_input(node, 1) != NULL, og_input(node, 2) != NULL}};
        instruction.callout = t->callouts++;
    }
    return instruction;
}

static int emit_on_integers(translator *t, const og_node *node,
                            const struct integer_translation *how) {
    int in[MOST_SOURCES];
    for (int port = 0; port < MOST_SOURCES; port++)
        in[port] = slot_of(t, og_input(node, og_input(node, port) != NULL ? port : 0));
    og_instruction instruction = {OG_OPCODE_ON_INTEGERS, .integer_op = how->integer_op};
    if (node->op == &og_op_mod && og_attr_int(node, "fmod"))
        instruction.integer_op = OG_INTEGER_REMAINDER;
    if (node->op == &og_op_clip && og_input(node, 2) == NULL)
        instruction.integer_op = OG_INTEGER_MAX;
    return emit(t, instruction, in[how->swaps], in[!how->swaps], in[2]);
}

/* Has the last instruction do the node's work too, if nothing else reads its result. */
static bool merge_with_last(translator *t, const og_node *node, og_opcode opcode, const int *in) {
    static const og_opcode merges[][3] = {
        {OG_OPCODE_SUB, OG_OPCODE_MUL, OG_OPCODE_SUB_MUL},
        {OG_OPCODE_MUL, OG_OPCODE_ADD, OG_OPCODE_MUL_ADD},
        {OG_OPCODE_DIV, OG_OPCODE_ROUND, OG_OPCODE_DIV_ROUND},
        {OG_OPCODE_DIV_ROUND, OG_OPCODE_ADD, OG_OPCODE_DIV_ROUND_ADD}};
    const int last = t->length - 1, side = in[0] != FIRST_RESULT + last;
    if (last < 0 || in[side] != FIRST_RESULT + last || node->input_count > 2)
        return false;
    const og_value *between = og_input(node, side);
    if (between->producer == NULL || between->uses->next != NULL ||
        between->producer->op == &og_op_cast || between->producer->op == &og_op_clip)
        return false;
    for (size_t i = 0; i < OG_COUNT_OF(merges); i++) {
        if (t->code[last].opcode != merges[i][0] || opcode != merges[i][1])
            continue;
        t->code[last].opcode = merges[i][2];
        t->sources[last][2] = node->input_count == 2 ? in[!side] : t->sources[last][0];
        return true;
    }
    return false;
}

/* The node's result, before it is rounded to its type. */
static int emit_node(translator *t, const og_node *node) {
    const struct integer_translation *on_integers = find_integer_translation(node);
    if (on_integers != NULL)
        return emit_on_integers(t, node, on_integers);
    int in[MOST_SOURCES] = {0};
    for (int port = 0; port < MOST_SOURCES; port++)
        in[port] = og_input(node, port) != NULL ? read_value(t, og_input(node, port)) : in[0];
    if (node->op == &og_op_cast)
        return in[0];
    if (node->op == &og_op_clip && og_input(node, 1) != NULL && og_input(node, 2) != NULL)
        return emit(t, (og_instruction){OG_OPCODE_CLIP}, in[0], in[1], in[2]);
    if (node->op == &og_op_clip) {
        const int raised = og_input(node, 1) ? emit_binary(t, OG_OPCODE_MAX, in[0], in[1]) : in[0];
        return og_input(node, 2) ? emit_binary(t, OG_OPCODE_MIN, raised, in[2]) : raised;
    }
    const og_instruction instruction = instruction_for(t, node);
    if (merge_with_last(t, node, instruction.opcode, in))
        return FIRST_RESULT + t->length - 1;
    const int result = emit(t, instruction, in[0], in[1], in[2]);
    const bool has_third = node->op->inputs.max == OG_VARIADIC && node->input_count == 3;
    return has_third ? emit_binary(t, instruction.opcode, result, in[2]) : result;
}

/* Other ops than Cast give bools that are 0 or 1 already. */
static bool needs_rounding(const og_node *node) {
    const og_dtype dtype = og_output_type(node, 0)->dtype;
    return dtype != OG_F32 && (dtype != OG_BOOL || node->op == &og_op_cast);
}

static int emit_narrowing(translator *t, og_opcode opcode, const og_node *node, int value) {
    const og_dtype dtype = og_output_type(node, 0)->dtype;
    const bool saturates = og_dtype_in(dtype, OG_DTYPES_F8) &&
                           og_input_type(node, 0)->dtype != dtype && og_attr_int(node, "saturate");
    return emit(t, (og_instruction){opcode, .dtype = dtype, .saturates = saturates}, value, value,
                value);
}

static void emit_nodes(translator *t) {
    const int last = t->source->node_count - 1;
    for (int i = 0; i <= last; i++) {
        const og_node *node = t->source->nodes[i];
        const int value = t->results[i] = emit_node(t, node);
        if (i < last && needs_rounding(node))
            t->results[i] = emit_narrowing(t, OG_OPCODE_NARROW_AS, node, value);
        else if (i == last && og_output_type(node, 0)->dtype != OG_F32 && !stores_integers(node))
            emit_narrowing(t, OG_OPCODE_NARROW, node, value);
        else if (i == last && (t->length == 0 || value != FIRST_RESULT + t->length - 1))
            emit_binary(t, OG_OPCODE_COPY, value, value);
    }
}

/* Each result takes the first temporary that nothing reads any more, so that few are in use. */
static void assign_slots(translator *t) {
    int last_reads[MOST_INSTRUCTIONS] = {0}, busy_until[OG_MAX_TEMPORARIES] = {0};
    for (int i = 0; i < t->length; i++)
        for (int k = 0; k < MOST_SOURCES; k++)
            if (t->sources[i][k] >= FIRST_RESULT)
                last_reads[t->sources[i][k] - FIRST_RESULT] = i;
    for (int i = 0; i < t->length; i++) {
        for (int k = 0; k < MOST_SOURCES; k++) {
            const int value = t->sources[i][k];
            t->code[i].sources[k] =
                value < FIRST_RESULT ? (uint8_t)value : t->code[value - FIRST_RESULT].result;
        }
        int temporary = 0;
        while (busy_until[temporary] > i)
            temporary++;
        busy_until[temporary] = last_reads[i];
        t->code[i].result =
            (uint8_t)(i + 1 < t->length ? FIRST_RESULT + temporary : t->source->output_slot);
    }
}

og_status og_translate_nodes(const og_program_source *source, og_arena *arena,
                             const og_instruction **out_code, int *out_length, og_error *err) {
    int custom_count = 0;
    for (int i = 0; i < source->node_count; i++)
        custom_count += og_callbacks_of(source->nodes[i]->op) != NULL;
    translator t = {source, .callouts = OG_NEW(arena, og_callout, custom_count)};
    if (t.callouts == NULL)
        return og_fail_no_memory(err);
    emit_nodes(&t);
    assign_slots(&t);
    *out_length = t.length;
    *out_code = og_arena_copy(arena, t.code, (size_t)t.length, sizeof t.code[0]);
    return *out_code != NULL ? OG_OK : og_fail_no_memory(err);
}

og_program_kernel *og_interpreter_for(const og_kernels *kernels, const og_instruction *code,
                                      int length) {
    for (int i = 0; i < length; i++)
        if (og_is_called(code[i].opcode))
            return kernels->run_calling_program;
    return kernels->run_program;
}
