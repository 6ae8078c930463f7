/* Rules that recognise spelled-out activations. */
#include "passes/rules.h"

#include "ops/params.h"

#include <math.h>

/* Whether `value` is scalar * x^power. */
static bool is_monomial(og_value *value, const og_value *x, int power, double scalar) {
    og_factors factors;
    if (!og_match_product(value, x, &factors) || factors.count != power)
        return false;
    for (int i = 0; i < power; i++)
        if (factors.values[i] != x)
            return false;
    return og_is_about(factors.scalar, scalar);
}

/* Whether `value` is sqrt(2 / pi) * (x + 0.044715 * x^3), with or without x taken out. */
static bool is_gelu_cubic(og_value *value, const og_value *x) {
    const double cubic = 0.044715;
    og_factors factors;
    if (!og_match_product(value, x, &factors) || !og_is_about(factors.scalar, sqrt(M_2_PI)))
        return false;
    const og_node *sum = factors.count == 1 ? og_match(factors.values[0], &og_op_add) : NULL;
    for (int side = 0; side < 2; side++) {
        if (sum != NULL && og_input(sum, side) == x)
            return is_monomial(og_input(sum, 1 - side), x, 3, cubic);
        double one;
        if (factors.count == 2 && factors.values[side] == x) {
            og_value *square = og_match_with_scalar(factors.values[1 - side], &og_op_add, &one);
            return square != NULL && one == 1 && is_monomial(square, x, 2, cubic);
        }
    }
    return false;
}

/* 0.5 * x * (1 + Erf(x / sqrt(2))) -> Gelu(x), and the same for its approximation by Tanh. */
static og_value *gelu(og_builder *b, const og_node *root) {
    og_factors factors;
    if (!og_is_f32(root) || !og_match_product(root->outputs[0], NULL, &factors) ||
        factors.count != 2 || factors.scalar != 0.5)
        return NULL;
    for (int side = 0; side < 2; side++) {
        og_value *x = factors.values[side];
        double one;
        const og_value *curve = og_match_with_scalar(factors.values[1 - side], &og_op_add, &one);
        if (curve == NULL || one != 1)
            continue;
        if (is_monomial(og_match_input(curve, &og_op_erf), x, 1, M_SQRT1_2))
            return og_build_unary(b, &og_op_gelu, x);
        if (is_gelu_cubic(og_match_input(curve, &og_op_tanh), x))
            return og_build(b, &og_op_gelu, OG_IN(x),
                            OG_ATTRS(OG_STRING_ATTR("approximate", "tanh")));
    }
    return NULL;
}

const og_rule og_rule_gelu = {.name = "gelu",
                              .numerics = OG_ROUNDS_DIFFERENTLY,
                              .roots = {&og_op_mul, &og_op_div},
                              .rewrite = gelu};

/* x * Sigmoid(alpha * x) -> Swish(x), where alpha may be left out. */
static og_value *silu(og_builder *b, const og_node *root) {
    for (int side = 0; side < 2 && og_is_f32(root); side++) {
        og_value *x = og_input(root, side);
        const og_node *sigmoid = og_match_private(og_input(root, 1 - side), &og_op_sigmoid);
        double alpha = 1;
        if (sigmoid != NULL &&
            (og_input(sigmoid, 0) == x || og_match_scaled(og_input(sigmoid, 0), &alpha) == x))
            return og_build(b, &og_op_swish, OG_IN(x), OG_ATTRS(OG_FLOAT_ATTR("alpha", alpha)));
    }
    return NULL;
}

const og_rule og_rule_silu = {
    .name = "silu", .numerics = OG_ROUNDS_DIFFERENTLY, .roots = {&og_op_mul}, .rewrite = silu};

/* For a reduction over one axis that keeps its dimensions, gives its input and that axis. */
static og_value *match_reduction(const og_value *value, const og_op_def *op, unsigned *out_axis) {
    const og_node *node = og_match(value, op);
    if (node == NULL || og_input_type(node, 0)->rank != value->type->rank)
        return NULL;
    *out_axis = og_reduced_axes(node);
    return __builtin_popcount(*out_axis) == 1 ? og_input(node, 0) : NULL;
}

/* d - Log(ReduceSum(Exp(d))), where d = x - ReduceMax(x) -> LogSoftmax(x). In any type, that keeps
 * the digits of a result near 0, which the sum as it is written loses. */
static og_value *log_softmax(og_builder *b, const og_node *root) {
    const og_value *shifted = og_input(root, 0);
    const og_node *shift = og_match(shifted, &og_op_sub);
    const og_value *sum = og_match_input(og_input(root, 1), &og_op_log);
    unsigned of_sum = 0, of_max = 0;
    if (shift == NULL ||
        og_match_input(match_reduction(sum, &og_op_reduce_sum, &of_sum), &og_op_exp) != shifted)
        return NULL;
    og_value *x = og_input(shift, 0);
    if (match_reduction(og_input(shift, 1), &og_op_reduce_max, &of_max) != x || of_max != of_sum)
        return NULL;
    return og_build(b, &og_op_log_softmax, OG_IN(x),
                    OG_ATTRS(OG_INT_ATTR("axis", __builtin_ctz(of_sum))));
}

const og_rule og_rule_log_softmax = {.name = "log-softmax",
                                     .numerics = OG_ROUNDS_DIFFERENTLY,
                                     .roots = {&og_op_sub},
                                     .rewrite = log_softmax};
