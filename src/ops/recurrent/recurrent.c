#include "ops/recurrent/recurrent.h"

#include "ops/family.h"
#include "ops/recurrent/recurrence.h"

#include <math.h>

enum { X, W, R, BIAS, LENGTHS, STATE, MEMORY, PEEPHOLES, MOST_INPUTS };

/* A row's detail is its kind of cell. */
static og_cell_kind kind_of(const og_node *node) {
    return *(const og_cell_kind *)node->op->detail;
}

static bool is_batch_major(const og_node *node) {
    return og_attr_int(node, "layout") != 0;
}

static og_status check_weights(const og_node *node, og_dim hidden, og_error *err) {
    const og_dim directions = og_direction_count(node);
    const og_dim rows = og_dim_mul(og_gate_count(kind_of(node)), hidden);
    const og_type w = {.rank = 3, .dims = {directions, rows, og_dim_at(og_input_type(node, X), 2)}};
    const og_type r = {.rank = 3, .dims = {directions, rows, hidden}};
    const og_type bias = {.rank = 2, .dims = {directions, og_dim_mul(2, rows)}};
    const og_type peepholes = {.rank = 2, .dims = {directions, og_dim_mul(3, hidden)}};
    OG_TRY(og_check_shape(node, W, "W", &w, err));
    OG_TRY(og_check_shape(node, R, "R", &r, err));
    OG_TRY(og_check_shape(node, BIAS, "B", &bias, err));
    return og_check_shape(node, PEEPHOLES, "P", &peepholes, err);
}

static og_status infer_recurrent(const og_node *node, og_type *outputs, og_error *err) {
    const int64_t layout = og_attr_int(node, "layout");
    const og_attr *size = og_attr_find(node, "hidden_size");
    if (layout != 0 && layout != 1)
        return og_fail(err, OG_INVALID_GRAPH, "layout cannot be %" PRId64, layout);
    if (size != NULL && size->value.i < 0)
        return og_fail(err, OG_INVALID_GRAPH, "hidden_size cannot be %" PRId64, size->value.i);
    OG_TRY(og_read_cells(node, kind_of(node), (og_cell[2]){0}, err));
    OG_TRY(og_check_rank(node, X, "X", 3, 3, err));
    OG_TRY(og_check_rank(node, R, "R", 3, 3, err));
    const og_type *x = og_input_type(node, X);
    const og_dim steps = og_dim_at(x, (int)layout), batch = og_dim_at(x, !layout);
    const og_dim hidden = size != NULL ? size->value.i : og_dim_at(og_input_type(node, R), 2);
    const og_dim directions = og_direction_count(node);
    const og_type state = layout ? (og_type){x->dtype, 3, {batch, directions, hidden}}
                                 : (og_type){x->dtype, 3, {directions, batch, hidden}};
    const og_type states = layout ? (og_type){x->dtype, 4, {batch, steps, directions, hidden}}
                                  : (og_type){x->dtype, 4, {steps, directions, batch, hidden}};
    OG_TRY(check_weights(node, hidden, err));
    OG_TRY(og_check_vector(node, LENGTHS, "sequence_lens", batch, err));
    OG_TRY(og_check_shape(node, STATE, "initial_h", &state, err));
    OG_TRY(og_check_shape(node, MEMORY, "initial_c", &state, err));
    for (int i = 0; i < node->output_count; i++)
        outputs[i] = i == OG_ALL_STATES ? states : state;
    return OG_OK;
}

/* A layer that is being expanded. */
typedef struct layer {
    og_builder *b;
    const og_node *node;
    og_dtype dtype; /* in which it computes */
    int64_t steps, batch, directions, rows, hidden;
} layer;

/* NULL if it is absent. */
static og_value *input_of(const layer *l, int port) {
    return og_build_cast(l->b, og_input(l->node, port), l->dtype);
}

/* To or from the layout in which the batch is the second of three axes. */
static og_value *swap_if_batch_major(const layer *l, og_value *x) {
    return is_batch_major(l->node) ? og_build_transpose(l->b, x, 3, (const int64_t[]){1, 0, 2}) : x;
}

static og_value *build_initial(const layer *l, int port) {
    if (og_input(l->node, port) != NULL)
        return swap_if_batch_major(l, input_of(l, port));
    return og_build_expand(l->b, og_build_scalar(l->b, l->dtype, 0), 3,
                           (const int64_t[]){l->directions, l->batch, l->hidden});
}

/* The two halves of B add up, but for the last `apart` entries of the recurrent half. */
static og_value *build_bias(const layer *l, int64_t apart) {
    og_builder *b = l->b;
    og_value *both = input_of(l, BIAS);
    const int64_t joint = l->rows - apart;
    og_value *first = og_build_slice(b, both, 1, 0, joint);
    og_value *sum =
        og_build_binary(b, &og_op_add, first, og_build_slice(b, both, 1, l->rows, l->rows + joint));
    if (apart > 0)
        sum = og_build_concat(b, OG_IN(sum, og_build_slice(b, both, 1, joint, l->rows)), 1);
    return og_build_reshape(b, sum, 1, (const int64_t[]){l->directions * l->rows});
}

static og_value *build_projected(const layer *l, int64_t bias_apart) {
    og_builder *b = l->b;
    const int64_t w_dims[] = {l->directions * l->rows, og_input_type(l->node, X)->dims[2]};
    og_value *x = swap_if_batch_major(l, input_of(l, X));
    og_value *w = og_build_reshape(b, input_of(l, W), 2, w_dims);
    og_value *sum =
        og_build_binary(b, &og_op_matmul, x, og_build_transpose(b, w, 2, (const int64_t[]){1, 0}));
    if (og_input(l->node, BIAS) != NULL)
        sum = og_build_binary(b, &og_op_add, sum, build_bias(l, bias_apart));
    return og_build_reshape(b, sum, 4,
                            (const int64_t[]){l->steps, l->batch, l->directions, l->rows});
}

static og_value **build_recurrence(const layer *l) {
    const og_node *node = l->node;
    const og_cell_kind kind = kind_of(node);
    const bool resets_bias = kind == OG_CELL_GRU && og_input(node, BIAS) != NULL &&
                             og_attr_int(node, "linear_before_reset") != 0;
    og_value *in[OG_RECURRENCE_INPUTS];
    in[OG_RECURRENCE_PROJECTED] = build_projected(l, resets_bias ? l->hidden : 0);
    in[OG_RECURRENCE_WEIGHTS] = input_of(l, R);
    in[OG_RECURRENCE_LENGTHS] = og_input(node, LENGTHS);
    in[OG_RECURRENCE_STATE] = build_initial(l, STATE);
    in[OG_RECURRENCE_MEMORY] = kind == OG_CELL_LSTM ? build_initial(l, MEMORY) : NULL;
    in[OG_RECURRENCE_EXTRA] = resets_bias ? og_build_slice(l->b, input_of(l, BIAS), 1,
                                                           2 * l->rows - l->hidden, 2 * l->rows)
                                          : input_of(l, PEEPHOLES);
    og_attr attrs[OG_MAX_OP_ATTRS] = {OG_INT_ATTR("cell", kind)};
    for (int i = 0; i < node->attrs.count; i++)
        attrs[1 + i] = node->attrs.items[i];
    return og_build_outputs(l->b, &og_op_recurrence, (og_values){in, OG_RECURRENCE_INPUTS},
                            (og_attrs){attrs, 1 + node->attrs.count}, 0, OG_RECURRENCE_OUTPUTS);
}

static void expand_recurrent(og_builder *b, const og_node *node, og_value **outputs) {
    static const int64_t orders[2][4] = {{0, 2, 1, 3}, {1, 0, 2, 3}};
    const og_type *x = og_input_type(node, X), *r = og_input_type(node, R);
    const bool layout = is_batch_major(node);
    const layer l = {.b = b,
                     .node = node,
                     .dtype = og_working_dtype(x->dtype),
                     .steps = x->dims[layout],
                     .batch = x->dims[!layout],
                     .directions = r->dims[0],
                     .rows = r->dims[1],
                     .hidden = r->dims[2]};
    og_value **results = build_recurrence(&l);
    for (int i = 0; results != NULL && i < node->output_count; i++) {
        if (node->outputs[i] == NULL)
            continue;
        og_value *result = i == OG_ALL_STATES ? og_build_transpose(b, results[i], 4, orders[layout])
                                              : swap_if_batch_major(&l, results[i]);
        outputs[i] = og_build_cast(b, result, x->dtype);
    }
}

#define RECURRENT(op_name, kind, input_count, output_count, ...)                                   \
    (&(const og_op_def){.name = (op_name),                                                         \
                        .inputs = {3, input_count},                                                \
                        .outputs = {0, output_count},                                              \
                        .dtypes = {OG_DTYPES_FLOAT, [LENGTHS] = OG_DTYPE_BIT(OG_I32)},             \
                        .attrs = {OG_RECURRENT_ATTRS, __VA_ARGS__},                                \
                        .detail = &(const og_cell_kind){kind},                                     \
                        .infer = infer_recurrent,                                                  \
                        .expand = expand_recurrent})

// clang-format off
#define SPANS {"output_sequence", 1, 7}, {"layout", 14}

const og_op_entry og_recurrent_ops[] = {
    {RECURRENT("RNN", OG_CELL_RNN, MEMORY, 2, {0}), 1, {SPANS}},
    {RECURRENT("GRU", OG_CELL_GRU, MEMORY, 2, {"linear_before_reset", OG_KIND_INT}), 1,
     {SPANS, {"linear_before_reset", 3}}},
    {RECURRENT("LSTM", OG_CELL_LSTM, MOST_INPUTS, 3, {"input_forget", OG_KIND_INT}), 1, {SPANS}},
    {&og_op_recurrence},
    {0},
};
// clang-format on
