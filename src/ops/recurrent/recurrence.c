#include "ops/recurrent/recurrence.h"

#include "ops/scalar.h"

static og_status infer_recurrence(const og_node *node, og_type *outputs, og_error *err) {
    (void)err;
    const og_type *state = og_input_type(node, OG_RECURRENCE_STATE);
    outputs[OG_ALL_STATES] = *og_input_type(node, OG_RECURRENCE_PROJECTED);
    outputs[OG_ALL_STATES].dims[3] = state->dims[2];
    outputs[OG_LAST_STATE] = outputs[OG_LAST_MEMORY] = *state;
    return OG_OK;
}

og_recurrence og_recurrence_of(const og_node *node) {
    const og_cell_kind kind = (og_cell_kind)og_attr_int(node, "cell");
    const og_dim *dims = og_output_type(node, OG_ALL_STATES)->dims;
    og_recurrence r = {.steps = dims[0],
                       .batch = dims[1],
                       .directions = dims[2],
                       .gates = og_gate_count(kind),
                       .hidden = dims[3],
                       .starts_reversed = og_attr_choice(node, "direction") == OG_REVERSE};
    og_read_cells(node, kind, r.cells, NULL);
    return r;
}

og_status og_recurrence_check_lengths(const og_recurrence *r, const void *lengths, og_error *err) {
    for (int64_t n = 0; n < r->batch; n++) {
        const int64_t length = og_sequence_length(r, lengths, n);
        if (length < 0 || length > r->steps)
            return og_fail(err, OG_INVALID_ARGUMENT,
                           "sequence_lens[%" PRId64 "] is %" PRId64 ", but there are %" PRId64
                           " steps",
                           n, length, r->steps);
    }
    return OG_OK;
}

void og_recurrence_finish(const og_recurrence *r, size_t size, int64_t direction, int64_t n,
                          int64_t length, void *const *outputs) {
    const size_t row_bytes = (size_t)r->hidden * size;
    const int64_t last = direction * r->batch + n;
    for (int64_t time = length; time < r->steps; time++)
        memset((char *)outputs[OG_ALL_STATES] + og_row_at_time(r, direction, n, time) * row_bytes,
               0, row_bytes);
    for (int i = OG_LAST_STATE; length == 0 && i <= OG_LAST_MEMORY; i++)
        memset((char *)outputs[i] + last * row_bytes, 0, row_bytes);
    og_copy_elements(outputs[OG_LAST_STATE], last, outputs[OG_ALL_STATES],
                     og_row_of_step(r, direction, n, length, length - 1), length > 0, row_bytes);
}

static double activate(const og_activation *f, double x) {
    // clang-format off
    switch (f->kind) {
    case OG_ACTIVATION_SIGMOID:          return 1 / (1 + exp(-x));
    case OG_ACTIVATION_TANH:             return tanh(x);
    case OG_ACTIVATION_RELU:             return x < 0 ? 0 : x;
    case OG_ACTIVATION_AFFINE:           return f->alpha * x + f->beta;
    case OG_ACTIVATION_LEAKY_RELU:       return x < 0 ? f->alpha * x : x;
    case OG_ACTIVATION_THRESHOLDED_RELU: return x < f->alpha ? 0 : x;
    case OG_ACTIVATION_SCALED_TANH:      return f->alpha * tanh(f->beta * x);
    case OG_ACTIVATION_ELU:              return x < 0 ? f->alpha * expm1(x) : x;
    case OG_ACTIVATION_SOFTSIGN:         return x / (1 + fabs(x));
    case OG_ACTIVATION_SOFTPLUS:         return fmax(x, 0) + log1p(exp(-fabs(x)));
    case OG_ACTIVATION_HARD_SIGMOID:     break;
    }
    // clang-format on
    const double line = f->alpha * x + f->beta;
    return line < 0 ? 0 : line > 1 ? 1 : line;
}

typedef struct vector {
    const void *data;
    int64_t start;
} vector;

/* One step of one sequence. */
typedef struct step {
    const og_kernel_args *args;
    og_dtype dtype;
    const og_cell *cell;
    int64_t hidden;
    vector projected, weights, extra, state, memory;
} step;

static double element(const step *s, vector v, int64_t index) {
    return og_real_at(v.data, s->dtype, v.start + index);
}

static double product(const step *s, int gate, int64_t unit, vector state) {
    double sum = 0;
    for (int64_t i = 0; i < s->hidden; i++)
        sum += element(s, s->weights, (gate * s->hidden + unit) * s->hidden + i) *
               element(s, state, i);
    return sum;
}

/* The gate's value, given what is added to its projected input. */
static double gate_value(const step *s, int role, int gate, int64_t unit, double recurrent) {
    const double sum = element(s, s->projected, gate * s->hidden + unit) + recurrent;
    return activate(&s->cell->activations[role],
                    fabs(sum) > s->cell->clip ? copysign(s->cell->clip, sum) : sum);
}

static double plain_gate(const step *s, int role, int gate, int64_t unit) {
    return gate_value(s, role, gate, unit, product(s, gate, unit, s->state));
}

static void remember(const step *s, int64_t unit, double value) {
    og_store_double(s->args->outputs[OG_LAST_MEMORY], s->dtype, s->memory.start + unit, value);
}

static double gru_unit(const step *s, int64_t unit) {
    double recurrent =
        product(s, OG_GRU_CANDIDATE, unit, s->cell->resets_first ? s->memory : s->state);
    if (s->extra.data != NULL)
        recurrent += element(s, s->extra, unit);
    if (!s->cell->resets_first)
        recurrent *= plain_gate(s, OG_FOR_GATES, OG_GRU_RESET, unit);
    const double candidate = gate_value(s, OG_FOR_CANDIDATE, OG_GRU_CANDIDATE, unit, recurrent);
    const double update = plain_gate(s, OG_FOR_GATES, OG_GRU_UPDATE, unit);
    return (1 - update) * candidate + update * element(s, s->state, unit);
}

static double peeping_gate(const step *s, int gate, int64_t unit, double memory) {
    const double peep = s->extra.data ? element(s, s->extra, gate * s->hidden + unit) * memory : 0;
    return gate_value(s, OG_FOR_GATES, gate, unit, product(s, gate, unit, s->state) + peep);
}

static double lstm_unit(const step *s, int64_t unit) {
    const double old = element(s, s->memory, unit);
    const double input = peeping_gate(s, OG_LSTM_INPUT, unit, old);
    const double kept =
        s->cell->couples_gates ? 1 - input : peeping_gate(s, OG_LSTM_FORGET, unit, old);
    const double memory =
        kept * old + input * plain_gate(s, OG_FOR_CANDIDATE, OG_LSTM_CANDIDATE, unit);
    remember(s, unit, memory);
    return peeping_gate(s, OG_LSTM_OUTPUT, unit, memory) *
           activate(&s->cell->activations[OG_FOR_MEMORY], memory);
}

static void take_step(const step *s, int64_t start) {
    for (int64_t unit = 0; s->cell->resets_first && unit < s->hidden; unit++)
        remember(s, unit,
                 plain_gate(s, OG_FOR_GATES, OG_GRU_RESET, unit) * element(s, s->state, unit));
    for (int64_t unit = 0; unit < s->hidden; unit++) {
        const double state = s->cell->kind == OG_CELL_LSTM  ? lstm_unit(s, unit)
                             : s->cell->kind == OG_CELL_GRU ? gru_unit(s, unit)
                                                            : plain_gate(s, OG_FOR_GATES, 0, unit);
        og_store_double(s->args->outputs[OG_ALL_STATES], s->dtype, start + unit, state);
    }
}

static void run_sequence(const og_kernel_args *args, const og_recurrence *r, int64_t direction,
                         int64_t n) {
    const void *const *in = args->inputs;
    const og_dtype dtype = og_input_type(args->node, 0)->dtype;
    const int64_t hidden = r->hidden, first = (direction * r->batch + n) * hidden;
    const og_value *extra = og_input(args->node, OG_RECURRENCE_EXTRA);
    step s = {.args = args,
              .dtype = dtype,
              .cell = &r->cells[direction],
              .hidden = hidden,
              .weights = {in[OG_RECURRENCE_WEIGHTS], direction * r->gates * hidden * hidden},
              .extra = {in[OG_RECURRENCE_EXTRA], extra ? direction * extra->type->dims[1] : 0},
              .state = {in[OG_RECURRENCE_STATE], first},
              .memory = {args->outputs[OG_LAST_MEMORY], first}};
    if (s.cell->kind == OG_CELL_LSTM)
        og_copy_elements(args->outputs[OG_LAST_MEMORY], first, in[OG_RECURRENCE_MEMORY], first,
                         hidden, og_dtype_size(dtype));
    const int64_t length = og_sequence_length(r, in[OG_RECURRENCE_LENGTHS], n);
    for (int64_t i = 0; i < length && !og_is_cancelled(args); i++) {
        const int64_t row = og_row_of_step(r, direction, n, length, i);
        s.projected = (vector){in[OG_RECURRENCE_PROJECTED], row * r->gates * hidden};
        take_step(&s, row * hidden);
        s.state = (vector){args->outputs[OG_ALL_STATES], row * hidden};
    }
    og_recurrence_finish(r, og_dtype_size(dtype), direction, n, length, args->outputs);
}

static og_status run_recurrence(const og_kernel_args *args, og_error *err) {
    const og_recurrence r = og_recurrence_of(args->node);
    OG_TRY(og_recurrence_check_lengths(&r, args->inputs[OG_RECURRENCE_LENGTHS], err));
    for (int64_t direction = 0; direction < r.directions; direction++)
        for (int64_t n = 0; n < r.batch; n++)
            run_sequence(args, &r, direction, n);
    return OG_OK;
}

static double recurrence_flops(const og_node *node) {
    return 2 * (double)og_type_count(og_input_type(node, OG_RECURRENCE_PROJECTED)) *
           (double)og_output_type(node, OG_ALL_STATES)->dims[3];
}

const og_op_def og_op_recurrence = {
    .name = "Recurrence",
    .inputs = {2, OG_RECURRENCE_INPUTS},
    .outputs = {OG_RECURRENCE_OUTPUTS, OG_RECURRENCE_OUTPUTS},
    .dtypes = {OG_DTYPES_FLOAT, [OG_RECURRENCE_LENGTHS] = OG_DTYPE_BIT(OG_I32)},
    .attrs = {OG_RECURRENT_ATTRS,
              {"input_forget", OG_KIND_INT},
              {"linear_before_reset", OG_KIND_INT},
              {"cell", OG_KIND_INT}},
    .traits = OG_TRAIT_INTERNAL,
    .infer = infer_recurrence,
    .reference = run_recurrence,
    .flops = recurrence_flops};
