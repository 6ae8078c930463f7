/* Ops whose work or shapes depend on values: loops, sequences, optionals and selections. */
#ifndef OG_OPS_FLOW_FLOW_H
#define OG_OPS_FLOW_FLOW_H

#include "ops/ops.h"

extern const og_op_entry og_loop_ops[], og_selecting_ops[], og_suppressing_ops[], og_top_k_ops[];

extern const og_op_def og_op_top_k;

/* As many as `count`, a list of one, says. */
og_value *og_build_first_rows(og_builder *b, og_value *x, og_value *count);

#define OG_FLOW_FAMILIES og_loop_ops, og_selecting_ops, og_suppressing_ops, og_top_k_ops

#endif
