/* ONNX's ops on quantised tensors. */
#ifndef OG_OPS_QUANTIZED_QUANTIZED_H
#define OG_OPS_QUANTIZED_QUANTIZED_H

#include "ops/ops.h"

extern const og_op_entry og_quantizing_ops[];

#define OG_QUANTIZED_FAMILIES og_quantizing_ops

#endif
