/* What the rows of dynamic ops are made of. */
#ifndef OG_OPS_FLOW_DYNAMIC_H
#define OG_OPS_FLOW_DYNAMIC_H

#include "ir/dynamic.h"
#include "ops/family.h"
#include "ops/flow/flow.h"

/* Any input may have any type, until inference has had its say. */
#define OG_DYNAMIC_ROW(op_name, min_inputs, max_inputs, max_outputs)                               \
    .name = (op_name), .inputs = {min_inputs, max_inputs}, .outputs = {1, max_outputs},            \
    .dtypes = {OG_DTYPES_ANY},                                                                     \
    .traits = OG_TRAIT_MIXED_TYPES | OG_TRAIT_CONTAINERS | OG_TRAIT_OWN_TYPES

/* Checks on an input that may be absent, and is called `role` in messages. */
og_status og_check_tensor(const og_node *node, int input, const char *role, og_dtypes dtypes,
                          og_error *err);
og_status og_check_sequence(const og_node *node, int input, og_error *err);

/* Checks how many inputs of its own the body has, and how many outputs. */
og_status og_check_body(const og_node *node, int inputs, int outputs, og_error *err);

static inline const og_type *og_body_output_type(const og_node *node, int index) {
    return og_body_of(node)->outputs.items[index]->use.value->type;
}

/* Checks that an output of the body can be collected, trip by trip. */
og_status og_check_collected(const og_node *node, int index, og_error *err);

/* An output_count: as many as the body has. */
int og_count_body_outputs(const og_node *node);

/* These two leave an unknown rank alone. The axis is in range, and so is the new rank. */
og_type og_with_axis(const og_type *type, int axis, og_dim length);
og_type og_without_axis(const og_type *type, int axis);

/* The view of what lies at `index` along the axis, which it lacks. */
og_binding og_binding_slice(const og_binding *x, int axis, int64_t index);

/* Makes an output a tensor of this type, in the first of its blocks, and leaves it unwritten. */
OG_NODISCARD og_status og_make_output(og_dynamic_args *args, int output, const og_type *type,
                                      og_error *err);

/* Reads a tensor of integers or bools that must have one element. */
OG_NODISCARD og_status og_read_single(const og_binding *tensor, const char *role,
                                      int64_t *out_value, og_error *err);

#endif
