/* The ops of the com.microsoft domain. */
#ifndef OG_OPS_MICROSOFT_MICROSOFT_H
#define OG_OPS_MICROSOFT_MICROSOFT_H

#include "ops/ops.h"

extern const og_op_entry og_microsoft_attention_ops[];

#define OG_MICROSOFT_FAMILIES og_microsoft_attention_ops

#endif
