/* Ops whose work or shapes depend on values: loops, sequences, optionals and selections. */
#ifndef OG_OPS_FLOW_FLOW_H
#define OG_OPS_FLOW_FLOW_H

#include "ops/ops.h"

extern const og_op_entry og_loop_ops[], og_selecting_ops[], og_suppressing_ops[], og_top_k_ops[];
extern const og_op_entry og_optional_ops[], og_scanning_ops[], og_sequence_ops[],
    og_sequence_part_ops[];

extern const og_op_def og_op_top_k;

/* As many as `count`, a list of one, says. */
og_value *og_build_first_rows(og_builder *b, og_value *x, og_value *count);

/* What a Slice of static inputs gives, by ops of which only its shape decides shapes. */
og_value *og_build_moving_slice(og_builder *b, const og_node *slice);

/* Identity's shortcut, since no plan can take a view of a sequence or an optional. */
bool og_pass_container(og_builder *b, const og_node *node, og_value **outputs);

#define OG_FLOW_FAMILIES                                                                           \
    og_loop_ops, og_selecting_ops, og_suppressing_ops, og_top_k_ops, og_optional_ops,              \
        og_scanning_ops, og_sequence_ops, og_sequence_part_ops

#endif
