/* Recurrent cells: from their gates' sums to the next state. */
#include "engines/cpu/kernels/vector_math.h"

static og_vf activate_rarely(const og_activation *f, og_vf x) {
    const og_vf zero = og_vf_splat(0);
    const og_vmask is_negative = og_vf_less(x, zero);
    switch (f->kind) {
    case OG_ACTIVATION_AFFINE:
        return x * f->alpha + f->beta;
    case OG_ACTIVATION_LEAKY_RELU:
        return og_vf_select(is_negative, x * f->alpha, x);
    case OG_ACTIVATION_THRESHOLDED_RELU:
        return og_vf_select(og_vf_less(x, og_vf_splat(f->alpha)), zero, x);
    case OG_ACTIVATION_SCALED_TANH:
        return og_vf_tanh(x * f->beta) * f->alpha;
    case OG_ACTIVATION_HARD_SIGMOID:
        return og_vf_clamp(x * f->alpha + f->beta, 0, 1);
    case OG_ACTIVATION_ELU:
        return og_vf_select(is_negative, (og_vf_exp(x) - 1.0F) * f->alpha, x);
    case OG_ACTIVATION_SOFTSIGN:
        return x / (1.0F + og_vf_abs(x));
    case OG_ACTIVATION_SOFTPLUS:
        return og_vf_max(zero, x) + og_vf_log(1.0F + og_vf_exp(-og_vf_abs(x)));
    default:
        return og_vf_max(zero, x);
    }
}

OG_INLINE og_vf activate(const og_activation *f, og_vf x) {
    if (f->kind == OG_ACTIVATION_SIGMOID)
        return 1.0F / (1.0F + og_vf_exp(-x));
    return f->kind == OG_ACTIVATION_TANH ? og_vf_tanh(x) : activate_rarely(f, x);
}

/* The units of a row that fit one vector. */
typedef struct units {
    const og_cell_row *row;
    int64_t first, count;
} units;

OG_INLINE og_vf load(units at, const float *from) {
    return og_vf_load_up_to(from + at.first, at.count);
}

OG_INLINE og_vf product(units at, int gate) {
    return load(at, at.row->products + gate * at.row->product_stride);
}

/* The gate's value, given what is added to its projected input. */
OG_INLINE og_vf gate_value(units at, int role, int gate, og_vf recurrent) {
    const og_cell *cell = at.row->cell;
    const og_vf sum = load(at, at.row->projected + gate * at.row->hidden) + recurrent;
    return activate(&cell->activations[role], og_vf_clamp(sum, -cell->clip, cell->clip));
}

OG_INLINE og_vf plain_gate(units at, int role, int gate) {
    return gate_value(at, role, gate, product(at, gate));
}

OG_INLINE og_vf gru_state(units at) {
    og_vf recurrent = product(at, OG_GRU_CANDIDATE);
    if (at.row->extra != NULL)
        recurrent += load(at, at.row->extra);
    if (!at.row->cell->resets_first)
        recurrent *= plain_gate(at, OG_FOR_GATES, OG_GRU_RESET);
    const og_vf candidate = gate_value(at, OG_FOR_CANDIDATE, OG_GRU_CANDIDATE, recurrent);
    const og_vf update = plain_gate(at, OG_FOR_GATES, OG_GRU_UPDATE);
    return og_vf_fma(update, load(at, at.row->state), (1.0F - update) * candidate);
}

OG_INLINE og_vf peeping_gate(units at, int gate, og_vf memory) {
    og_vf recurrent = product(at, gate);
    if (at.row->extra != NULL)
        recurrent += load(at, at.row->extra + gate * at.row->hidden) * memory;
    return gate_value(at, OG_FOR_GATES, gate, recurrent);
}

OG_INLINE og_vf lstm_state(units at) {
    const og_cell *cell = at.row->cell;
    const og_vf old = load(at, at.row->memory), input = peeping_gate(at, OG_LSTM_INPUT, old);
    const og_vf kept = cell->couples_gates ? 1.0F - input : peeping_gate(at, OG_LSTM_FORGET, old);
    const og_vf memory =
        og_vf_fma(kept, old, input * plain_gate(at, OG_FOR_CANDIDATE, OG_LSTM_CANDIDATE));
    og_vf_store_up_to(at.row->memory + at.first, memory, at.count);
    return peeping_gate(at, OG_LSTM_OUTPUT, memory) *
           activate(&cell->activations[OG_FOR_MEMORY], memory);
}

void OG_ISA_NAME(og_cell_step)(const og_cell_row *row) {
    for (int64_t first = 0; first < row->count; first += OG_LANES) {
        const units at = {row, first, row->count - first};
        const og_vf state = row->cell->kind == OG_CELL_LSTM  ? lstm_state(at)
                            : row->cell->kind == OG_CELL_GRU ? gru_state(at)
                                                             : plain_gate(at, OG_FOR_GATES, 0);
        og_vf_store_up_to(row->next_state + first, state, at.count);
    }
}

void OG_ISA_NAME(og_cell_reset)(const og_cell_row *row) {
    for (int64_t first = 0; first < row->count; first += OG_LANES) {
        const units at = {row, first, row->count - first};
        const og_vf reset = plain_gate(at, OG_FOR_GATES, OG_GRU_RESET);
        og_vf_store_up_to(row->memory + first, reset * load(at, row->state), at.count);
    }
}
