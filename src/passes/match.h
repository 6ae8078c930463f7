/* Looking backwards from a value, for rules. Every function accepts a NULL value and then finds
 * nothing, so that matches can be chained. */
#ifndef OG_PASSES_MATCH_H
#define OG_PASSES_MATCH_H

#include "ops/ops.h"
#include "passes/rule.h"

/* The value's producer, if it is an `op` that rules may rewrite. */
const og_node *og_match(const og_value *value, const og_op_def *op);

/* The same, if a single node reads the value, so that a rewrite does away with the producer. */
const og_node *og_match_private(const og_value *value, const og_op_def *op);

/* The first input of og_match's node. */
og_value *og_match_input(const og_value *value, const og_op_def *op);

/* Whether the value is a constant of one element, of any rank. */
bool og_match_scalar(const og_value *value, double *out_scalar);

/* For `x op scalar`, and for Add and Mul `scalar op x`, gives x, unless the scalar widens it. */
og_value *og_match_with_scalar(const og_value *value, const og_op_def *op, double *out_scalar);

/* For x times or over a scalar, gives x and the factor. */
og_value *og_match_scaled(const og_value *value, double *out_factor);

/* For an Add or a Mul of a constant and a value that it does not widen, gives both. */
og_value *og_match_with_constant(const og_node *node, og_value **out_constant);

/* A product of values of one type, and of scalars, however it is bracketed. */
enum { OG_MAX_FACTORS = 4 };
typedef struct og_factors {
    og_value *values[OG_MAX_FACTORS];
    int count;
    double scalar;
} og_factors;

/* Takes a product apart, but not the factors that equal `whole`, which may be NULL, or that others
 * read too. False if there are too many. */
bool og_match_product(og_value *value, const og_value *whole, og_factors *out_factors);

/* Whether a constant from a model is `wanted`, as exporters write it. */
bool og_is_about(double scalar, double wanted);

static inline bool og_is_reversible_view(const og_node *node) {
    return node->op == &og_op_transpose || (node->op->traits & OG_TRAIT_RESHAPE);
}

static inline bool og_is_f32(const og_node *node) {
    return og_output_type(node, 0)->dtype == OG_F32;
}

#endif
