/* What the rows that are written in terms of other ops share. */
#ifndef OG_OPS_COMPOSING_H
#define OG_OPS_COMPOSING_H

#include "ops/family.h"

/* Checks on an input that may be absent or not fully known, and is called `role` in messages. */
og_status og_check_present(const og_node *node, int input, const char *role, og_error *err);
og_status og_check_same_dtype(const og_node *node, int input, int model, og_error *err);

/* For what an op's specification has, and opgraph lacks. The attribute is an int or a float, and
 * may be given with its default value. */
og_status og_refuse_input(const og_node *node, int input, const char *role, og_error *err);
og_status og_refuse_attr(const og_node *node, const char *name, og_error *err);

/* Infers the node's inputs as if they were those of another op. */
og_status og_infer_as(const og_node *node, const og_op_def *op, og_attrs attrs, og_type *outputs,
                      og_error *err);

/* Infers `op`, with one output, on two inputs of these types and with the node's attributes.
 * `second` may be NULL. Element types are not checked. */
og_status og_infer_through(const og_node *node, const og_op_def *op, const og_type *first,
                           const og_type *second, og_type *out_type, og_error *err);

/* Adds `op`, with those of the node's attributes that it has too. */
og_value *og_build_through(og_builder *b, const og_node *node, const og_op_def *op,
                           og_values inputs);

/* Shorthands, which take NULL values as the builder does. */

static inline og_value *og_plus(og_builder *b, og_value *x, og_value *y) {
    return og_build_binary(b, &og_op_add, x, y);
}

static inline og_value *og_minus(og_builder *b, og_value *x, og_value *y) {
    return og_build_binary(b, &og_op_sub, x, y);
}

static inline og_value *og_times(og_builder *b, og_value *x, og_value *y) {
    return og_build_binary(b, &og_op_mul, x, y);
}

static inline og_value *og_real(og_builder *b, double x) {
    return og_build_scalar(b, OG_F32, x);
}

/* x + bias in x's type, or x itself if there is no bias. */
og_value *og_biased(og_builder *b, og_value *x, og_value *bias);

og_value *og_clipped(og_builder *b, og_value *x, double low, double high);

/* Sets an output, in its own type, if it is present. */
void og_build_output(og_builder *b, const og_node *node, og_value **outputs, int index,
                     og_value *x);

#endif
