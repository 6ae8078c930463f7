/* LinearAttention: for each head, a matrix that every token decays, corrects, adds to and reads. */
#include "ops/scalar.h"
#include "ops/transformer/heads.h"
#include "ops/transformer/transformer.h"

enum { QUERIES, KEYS, VALUES, PAST, DECAY, RATE, INPUTS };
enum { RESULT, PRESENT, HISTORY, OUTPUTS };

enum { GATED_DELTA, GATED, DELTA, LINEAR };
static const char *const rules[] = {"gated_delta", "gated", "delta", "linear", NULL};

static const char *state_heads_name(const og_node *node) {
    return og_attr_int(node, "v_num_heads") != 0 ? "v_num_heads" : "kv_num_heads";
}

/* A gate has one of two lengths along its last axis, and is there just if the rule uses it. */
static og_status check_gate(const og_node *node, int input, const char *role, bool is_used,
                            og_dim usual, og_dim other, og_error *err) {
    if (!is_used && og_input(node, input) != NULL)
        return og_fail(err, OG_INVALID_GRAPH, "this update_rule takes no %s", role);
    if (!is_used)
        return OG_OK;
    OG_TRY(og_check_present(node, input, role, err));
    og_type wanted = *OG_SHAPE(og_dim_at(og_input_type(node, QUERIES), 0),
                               og_dim_at(og_input_type(node, QUERIES), 1), other);
    if (og_shapes_conflict(og_input_type(node, input), &wanted))
        wanted.dims[2] = usual;
    return og_check_shape(node, input, role, &wanted, err);
}

static og_status infer_operands(const og_node *node, og_heads_types *t, og_error *err) {
    static const char *const roles[] = {"the query", "the key", "the value"};
    const char *const counts[] = {"q_num_heads", "kv_num_heads", state_heads_name(node)};
    og_type *const types[] = {&t->q, &t->k, &t->v};
    for (int i = QUERIES; i <= VALUES; i++) {
        OG_TRY(og_check_rank(node, i, roles[i], 3, 3, err));
        const og_type *given = og_input_type(node, i), any = og_type_unknown(given->dtype, 3);
        OG_TRY(og_infer_split_heads(node, og_has_rank(given) ? given : &any, counts[i], types[i],
                                    err));
    }
    const og_dim *q = t->q.dims, *k = t->k.dims, *v = t->v.dims;
    const bool heads_fit = og_attr_int(node, "v_num_heads") != 0
                               ? q[OG_HEADS] == k[OG_HEADS] && v[OG_HEADS] % k[OG_HEADS] == 0
                               : q[OG_HEADS] % k[OG_HEADS] == 0;
    if (!heads_fit || q[OG_WIDTH] == 0 || v[OG_WIDTH] == 0 ||
        og_shapes_conflict(&t->k, OG_SHAPE(q[OG_BATCH], k[OG_HEADS], q[OG_TOKENS], q[OG_WIDTH])) ||
        og_shapes_conflict(&t->v, OG_SHAPE(q[OG_BATCH], v[OG_HEADS], q[OG_TOKENS], v[OG_WIDTH])))
        return og_fail(
            err, OG_INVALID_GRAPH, "split into heads, queries %s, keys %s and values %s do not fit",
            og_shape_text(&t->q).text, og_shape_text(&t->k).text, og_shape_text(&t->v).text);
    return OG_OK;
}

static og_status infer_linear_attention(const og_node *node, og_type *outputs, og_error *err) {
    og_heads_types t;
    OG_TRY(infer_operands(node, &t, err));
    const og_dim batch = t.q.dims[OG_BATCH], tokens = t.q.dims[OG_TOKENS];
    const og_dim heads = t.v.dims[OG_HEADS], depth = t.q.dims[OG_WIDTH], width = t.v.dims[OG_WIDTH];
    const int rule = og_attr_choice(node, "update_rule");
    OG_TRY(check_gate(node, DECAY, "decay", rule == GATED || rule == GATED_DELTA, heads,
                      og_dim_mul(heads, depth), err));
    OG_TRY(check_gate(node, RATE, "beta", rule == DELTA || rule == GATED_DELTA, heads, 1, err));
    const og_dtype kept = og_input_type(node, og_input(node, PAST) ? PAST : QUERIES)->dtype;
    const og_dim joined = og_dim_mul(og_max(heads, t.q.dims[OG_HEADS]), width);
    outputs[RESULT] = (og_type){t.q.dtype, 3, {batch, tokens, joined}};
    outputs[PRESENT] = (og_type){kept, 4, {batch, heads, depth, width}};
    if (node->output_count > HISTORY)
        outputs[HISTORY] = (og_type){kept, 5, {batch, tokens, heads, depth, width}};
    return og_check_shape(node, PAST, "past_state", &outputs[PRESENT], err);
}

/* The columns of a state do not meet, so it is taken through all tokens a block at a time. */
enum { BLOCK = 128 };

typedef struct block {
    const og_kernel_args *args;
    int64_t heads, depth, width; /* of the states */
    int64_t head, first, count;  /* its columns */
    int64_t state;               /* where its first row is in the output */
    int64_t token;               /* counted over all samples */
} block;

/* An element of the token's vector for one of `heads` heads, which may be more than an input has.
 */
static float element(const block *s, int input, int64_t head, int64_t heads, int64_t width,
                     int64_t index) {
    const int64_t joined = og_input_type(s->args->node, input)->dims[2];
    const int64_t own = head / (heads / (joined / width));
    return (float)og_real_at(s->args->inputs[input], OG_F32,
                             s->token * joined + own * width + index);
}

static void load_row(const block *s, int64_t row, float *to) {
    og_copy_elements(to, 0, s->args->outputs[PRESENT], s->state + row * s->width, s->count,
                     sizeof *to);
}

static float decay_of(const block *s, int64_t row) {
    const og_value *decay = og_input(s->args->node, DECAY);
    if (decay == NULL)
        return 1;
    const bool is_shared = decay->type->dims[2] == s->heads;
    return element(s, DECAY, s->head, s->heads, is_shared ? 1 : s->depth, is_shared ? 0 : row);
}

/* The sum of the state's rows, each times an element of a key or a query. */
static void weigh_rows(const block *s, int input, int64_t head, int64_t heads, float *sums) {
    memset(sums, 0, BLOCK * sizeof *sums);
    float row[BLOCK] = {0};
    for (int64_t i = 0; i < s->depth; i++) {
        const float weight =
            element(s, input, head, heads, s->depth, i) * (input == KEYS ? decay_of(s, i) : 1);
        load_row(s, i, row);
        for (int j = 0; j < BLOCK; j++)
            sums[j] += weight * row[j];
    }
}

static void update_state(const block *s) {
    const og_node *node = s->args->node;
    float news[BLOCK] = {0}, row[BLOCK] = {0};
    og_copy_elements(news, 0, s->args->inputs[VALUES],
                     (s->token * s->heads + s->head) * s->width + s->first, s->count, sizeof *news);
    if (og_input(node, RATE) != NULL) {
        const float rate = element(s, RATE, s->head, s->heads, 1, 0);
        weigh_rows(s, KEYS, s->head, s->heads, row);
        for (int j = 0; j < BLOCK; j++)
            news[j] = rate * (news[j] - row[j]);
    }
    for (int64_t i = 0; i < s->depth; i++) {
        const float key = element(s, KEYS, s->head, s->heads, s->depth, i), decay = decay_of(s, i);
        load_row(s, i, row);
        for (int j = 0; j < BLOCK; j++)
            row[j] = decay * row[j] + key * news[j];
        og_copy_elements(s->args->outputs[PRESENT], s->state + i * s->width, row, 0, s->count,
                         sizeof *row);
        if (og_output(node, HISTORY) != NULL)
            og_copy_elements(s->args->outputs[HISTORY],
                             ((s->token * s->heads + s->head) * s->depth + i) * s->width + s->first,
                             row, 0, s->count, sizeof *row);
    }
}

static void read_state(const block *s) {
    const int64_t heads = og_output_type(s->args->node, RESULT)->dims[2] / s->width;
    const int64_t readers = heads / s->heads;
    for (int64_t head = s->head * readers; head < (s->head + 1) * readers; head++) {
        float sums[BLOCK];
        weigh_rows(s, QUERIES, head, heads, sums);
        og_copy_elements(s->args->outputs[RESULT], (s->token * heads + head) * s->width + s->first,
                         sums, 0, s->count, sizeof *sums);
    }
}

static og_status run_recurrence(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_type *state = og_output_type(args->node, PRESENT);
    const int64_t tokens = og_input_type(args->node, QUERIES)->dims[1];
    block s = {args, state->dims[1], state->dims[2], state->dims[3]};
    memcpy(args->outputs[PRESENT], args->inputs[PAST], og_type_bytes(state));
    for (int64_t matrix = 0; matrix < state->dims[0] * s.heads; matrix++) {
        for (s.first = 0; s.first < s.width && !og_is_cancelled(args); s.first += BLOCK) {
            s.head = matrix % s.heads;
            s.count = og_min(s.width - s.first, BLOCK);
            s.state = matrix * s.depth * s.width + s.first;
            for (int64_t token = 0; token < tokens && !og_is_cancelled(args); token++) {
                s.token = matrix / s.heads * tokens + token;
                update_state(&s);
                read_state(&s);
            }
        }
    }
    return OG_OK;
}

static double recurrence_steps(const og_node *node) {
    return (double)og_type_count(og_output_type(node, RESULT)) *
           (double)og_output_type(node, PRESENT)->dims[2];
}

// clang-format off
#define PORTS_AND_ATTRS \
    .inputs = {3, INPUTS}, .outputs = {2, OUTPUTS}, \
    .attrs = {{"q_num_heads", OG_KIND_INT, .required = true}, \
              {"kv_num_heads", OG_KIND_INT, .required = true}, {"v_num_heads", OG_KIND_INT}, \
              {"update_rule", OG_KIND_STRING, .choices = rules}, {"scale", OG_KIND_FLOAT}, \
              {"chunk_size", OG_KIND_INT, {.i = 64}}}
// clang-format on

/* The same in float32, as the op is defined: with a state, decays as factors, and no scale. */
static const og_op_def recurrence = {"LinearRecurrence",
                                     PORTS_AND_ATTRS,
                                     .dtypes = {OG_DTYPE_BIT(OG_F32)},
                                     .traits = OG_TRAIT_INTERNAL,
                                     .infer = infer_linear_attention,
                                     .reference = run_recurrence,
                                     .steps = recurrence_steps};

static void expand_linear_attention(og_builder *b, const og_node *node, og_value **outputs) {
    const og_type *state = og_output_type(node, PRESENT);
    og_value *inputs[INPUTS];
    for (int i = 0; i < INPUTS; i++)
        inputs[i] = og_build_cast(b, og_input(node, i), OG_F32);
    if (inputs[PAST] == NULL)
        inputs[PAST] = og_build_filled(b, OG_F32, state, 0);
    if (inputs[DECAY] != NULL)
        inputs[DECAY] = og_build_unary(b, &og_op_exp, inputs[DECAY]);
    const int count = og_output(node, HISTORY) != NULL ? OUTPUTS : HISTORY;
    og_value **results =
        og_build_outputs(b, &recurrence, (og_values){inputs, INPUTS},
                         (og_attrs){node->attrs.items, node->attrs.count}, 0, count);
    const double given = og_attr_float(node, "scale");
    const double scale = given != 0 ? given : 1 / sqrt((double)state->dims[2]);
    for (int i = 0; results != NULL && i < count; i++)
        og_build_output(b, node, outputs, i,
                        og_build_scaled(b, results[i], i == RESULT ? scale : 1));
}

#define NARROW_FLOATS (OG_DTYPES_16BIT_FLOAT | OG_DTYPE_BIT(OG_F32))

static const og_op_def linear_attention = {
    "LinearAttention", PORTS_AND_ATTRS, .dtypes = {NARROW_FLOATS, [PAST] = NARROW_FLOATS},
    .infer = infer_linear_attention, .expand = expand_linear_attention};

const og_op_entry og_linear_attention_ops[] = {
    {&linear_attention, 27, {{"v_num_heads", 29}}}, {&recurrence}, {0}};
