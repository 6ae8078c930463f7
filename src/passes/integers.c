/* Rules that keep quantised arithmetic in float32. */
#include "ops/quantized/quantized.h"
#include "passes/rules.h"

/* Cast(WholeSum(high, low)) to float32 -> high + low, which rounds the same number once. A WholeSum
 * is a root only so that it waits for this. */
static og_value *integer_product_to_float(og_builder *b, const og_node *root) {
    const og_node *sum = og_input(root, 0)->producer;
    if (sum == NULL || sum->op != &og_op_whole_sum || !og_is_rewritable(sum) || !og_is_f32(root))
        return NULL;
    og_value *high = og_input(sum, 0), *low = og_input(sum, 1);
    return low != NULL ? og_build_binary(b, &og_op_add, high, low) : high;
}

const og_rule og_rule_integer_product_to_float = {.name = "integer-product-to-float",
                                                  .roots = {&og_op_cast, &og_op_whole_sum},
                                                  .rewrite = integer_product_to_float};
