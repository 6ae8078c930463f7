/* What a recurrent cell computes from its gates' sums. It is plain data, for kernels to read. */
#ifndef OG_OPS_RECURRENT_CELL_H
#define OG_OPS_RECURRENT_CELL_H

#include <stdbool.h>

typedef enum og_cell_kind { OG_CELL_RNN, OG_CELL_GRU, OG_CELL_LSTM } og_cell_kind;

/* The order of the gates in the weights. An LSTM's peepholes follow it too. */
enum { OG_GRU_UPDATE, OG_GRU_RESET, OG_GRU_CANDIDATE, OG_GRU_GATES };
enum { OG_LSTM_INPUT, OG_LSTM_OUTPUT, OG_LSTM_FORGET, OG_LSTM_CANDIDATE, OG_LSTM_GATES };

typedef enum og_activation_kind {
    OG_ACTIVATION_SIGMOID,
    OG_ACTIVATION_TANH,
    OG_ACTIVATION_RELU,
    OG_ACTIVATION_AFFINE,
    OG_ACTIVATION_LEAKY_RELU,
    OG_ACTIVATION_THRESHOLDED_RELU,
    OG_ACTIVATION_SCALED_TANH,
    OG_ACTIVATION_HARD_SIGMOID,
    OG_ACTIVATION_ELU,
    OG_ACTIVATION_SOFTSIGN,
    OG_ACTIVATION_SOFTPLUS,
} og_activation_kind;

typedef struct og_activation {
    og_activation_kind kind;
    float alpha, beta;
} og_activation;

/* ONNX calls these f, g and h. An RNN has only the first, and a GRU the first two. */
enum { OG_FOR_GATES, OG_FOR_CANDIDATE, OG_FOR_MEMORY, OG_MAX_ACTIVATIONS };

typedef struct og_cell {
    og_cell_kind kind;
    og_activation activations[OG_MAX_ACTIVATIONS];
    float clip;         /* bounds the gates' sums; infinite if nothing does */
    bool couples_gates; /* of an LSTM: it forgets just as much as it takes in */
    bool resets_first;  /* of a GRU: the state is reset before it meets the candidate's weights */
} og_cell;

static inline int og_gate_count(og_cell_kind kind) {
    return kind == OG_CELL_LSTM ? OG_LSTM_GATES : kind == OG_CELL_GRU ? OG_GRU_GATES : 1;
}

#endif
