/* PyTorch's attention. */
#ifndef OG_OPS_ATTENTION_H
#define OG_OPS_ATTENTION_H

#include "ir/op.h"

/* "ScaledDotProductAttention", as opgraph/layers.h describes it. */
extern const og_op_def og_op_scaled_attention;

#endif
