/* Ops whose work or shapes depend on values: loops, sequences, optionals and selections. */
#ifndef OG_OPS_FLOW_FLOW_H
#define OG_OPS_FLOW_FLOW_H

#include "ops/ops.h"

extern const og_op_entry og_loop_ops[];

#define OG_FLOW_FAMILIES og_loop_ops

#endif
