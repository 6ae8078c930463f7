/* ONNX's ops on quantised tensors. */
#ifndef OG_OPS_QUANTIZED_QUANTIZED_H
#define OG_OPS_QUANTIZED_QUANTIZED_H

#include "ops/ops.h"

extern const og_op_entry og_quantizing_ops[], og_quantized_product_ops[], og_packing_ops[];
extern const og_op_entry og_gguf_ops[];

#define OG_QUANTIZED_FAMILIES                                                                      \
    og_quantizing_ops, og_quantized_product_ops, og_packing_ops, og_gguf_ops

/* "WholeSum", an internal composite: the int32 sum of one or two float32 tensors of one shape that
 * hold whole numbers. */
extern const og_op_def og_op_whole_sum;

#endif
