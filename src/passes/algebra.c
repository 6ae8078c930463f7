/* Rules that leave the others fewer spellings to know. */
#include "passes/rules.h"

/* x * 1, x / 1, and a Cast or a reshape that changes nothing -> x. Adding 0 stays: it turns -0 into
 * +0. */
static og_value *drop_identity(og_builder *b, const og_node *root) {
    (void)b;
    const og_value *result = root->outputs[0];
    if (root->op == &og_op_mul || root->op == &og_op_div) {
        double factor;
        og_value *x = og_match_with_scalar(result, root->op, &factor);
        return x != NULL && factor == 1 ? x : NULL;
    }
    return og_same_type(og_input_type(root, 0), result->type) ? og_input(root, 0) : NULL;
}

const og_rule og_rule_drop_identity = {.name = "drop-identity",
                                       .roots = {&og_op_mul, &og_op_div, &og_op_cast},
                                       .root_traits = OG_TRAIT_RESHAPE,
                                       .rewrite = drop_identity};

/* Pow(x, 2) -> x * x, and Pow(x, 3) -> x * x * x. */
static og_value *power_to_product(og_builder *b, const og_node *root) {
    double exponent;
    og_value *x = og_match_with_scalar(root->outputs[0], &og_op_pow, &exponent);
    if (x == NULL || !og_is_f32(root) || (exponent != 2 && exponent != 3))
        return NULL;
    og_value *square = og_build_binary(b, &og_op_mul, x, x);
    return exponent == 2 ? square : og_build_binary(b, &og_op_mul, square, x);
}

const og_rule og_rule_power_to_product = {.name = "power-to-product",
                                          .numerics = OG_ROUNDS_DIFFERENTLY,
                                          .roots = {&og_op_pow},
                                          .rewrite = power_to_product};
