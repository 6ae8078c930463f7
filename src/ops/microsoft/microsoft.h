/* The ops of the com.microsoft domain. */
#ifndef OG_OPS_MICROSOFT_MICROSOFT_H
#define OG_OPS_MICROSOFT_MICROSOFT_H

#include "ops/ops.h"

#define OG_MICROSOFT_DOMAIN "com.microsoft"
#define OG_MICROSOFT(op_type) OG_MICROSOFT_DOMAIN "." op_type

extern const og_op_entry og_microsoft_attention_ops[], og_microsoft_group_query_ops[];
extern const og_op_entry og_microsoft_fused_ops[], og_microsoft_norm_ops[];
extern const og_op_entry og_microsoft_quantized_ops[], og_microsoft_block_ops[];

#define OG_MICROSOFT_FAMILIES                                                                      \
    og_microsoft_attention_ops, og_microsoft_group_query_ops, og_microsoft_fused_ops,              \
        og_microsoft_norm_ops, og_microsoft_quantized_ops, og_microsoft_block_ops

#endif
