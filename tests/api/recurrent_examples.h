/* Rows of op_examples.h. */
#ifndef OG_TESTS_API_RECURRENT_EXAMPLES_H
#define OG_TESTS_API_RECURRENT_EXAMPLES_H

// clang-format off
#define ANY_CELL "direction=reverse hidden_size=2 layout=1 clip=3 activation_alpha=0.5 activation_beta=2 "
#define RECURRENT_EXAMPLES \
    {"RNN", "f[2,3,4] f[1,2,4] f[1,2,2]", ANY_CELL "activations=ScaledTanh", 2}, \
    {"GRU", "f[2,3,4] f[1,6,4] f[1,6,2] f[1,12] - f[2,1,2]", \
     ANY_CELL "activations=Sigmoid,Affine linear_before_reset=1", 2}, \
    {"LSTM", "f[2,3,4] f[1,8,4] f[1,8,2] - - - f[2,1,2] f[1,6]", \
     ANY_CELL "activations=HardSigmoid,Tanh,Softsign input_forget=1", 3}
// clang-format on

#endif
