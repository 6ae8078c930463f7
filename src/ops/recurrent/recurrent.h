/* RNN, GRU and LSTM. */
#ifndef OG_OPS_RECURRENT_RECURRENT_H
#define OG_OPS_RECURRENT_RECURRENT_H

#include "ops/ops.h"

extern const og_op_entry og_recurrent_ops[];

#define OG_RECURRENT_FAMILIES og_recurrent_ops

#endif
