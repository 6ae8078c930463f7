/* ONNX's ops for attention, its relatives, and their caches. */
#ifndef OG_OPS_TRANSFORMER_TRANSFORMER_H
#define OG_OPS_TRANSFORMER_TRANSFORMER_H

#include "ops/ops.h"

#define OG_PREVIEW_DOMAIN "ai.onnx.preview"

extern const og_op_entry og_attention_ops[], og_rotary_ops[], og_cache_ops[];
extern const og_op_entry og_linear_attention_ops[], og_flex_attention_ops[];

#define OG_TRANSFORMER_FAMILIES                                                                    \
    og_attention_ops, og_rotary_ops, og_cache_ops, og_linear_attention_ops, og_flex_attention_ops

#endif
