/* Sequences whose tensors are known while compiling. Those are made by one SequenceConstruct or
 * SequenceEmpty, and the ops that read them turn into plain ones. */
#ifndef OG_OPS_FLOW_SEQUENCE_H
#define OG_OPS_FLOW_SEQUENCE_H

#include "ops/flow/dynamic.h"

/* A longer sequence is left to the run, which is cheaper than compiling for it. */
enum { OG_MOST_SPELLED_OUT = 256 };

extern const og_op_def og_op_sequence_construct;

/* The node whose inputs are the sequence's tensors; NULL if there is none. */
const og_node *og_spelled_out(const og_value *sequence);

static inline og_type og_sequence_type(og_dtype element) {
    return og_type_unknown(element | OG_SEQUENCE, OG_RANK_UNKNOWN);
}

/* An inference: a tensor of any shape, of the type in the first input. */
og_status og_infer_sequence_element(const og_node *node, og_type *outputs, og_error *err);

/* Adds a copy of the tensor to the end of an output. */
OG_NODISCARD og_status og_append(og_dynamic_args *args, int output, const og_binding *tensor,
                                 og_error *err);

#endif
