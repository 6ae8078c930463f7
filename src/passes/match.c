#include "passes/match.h"

#include <math.h>

const og_node *og_match(const og_value *value, const og_op_def *op) {
    const og_node *node = value != NULL ? value->producer : NULL;
    if (node == NULL || node->op != op || !og_is_rewritable(node) || value->position != 0)
        return NULL;
    return og_is_constant(value) ? NULL : node;
}

const og_node *og_match_private(const og_value *value, const og_op_def *op) {
    const og_node *node = og_match(value, op);
    return node != NULL && og_sole_reader(value) != NULL ? node : NULL;
}

og_value *og_match_input(const og_value *value, const og_op_def *op) {
    const og_node *node = og_match(value, op);
    return node != NULL ? og_input(node, 0) : NULL;
}

bool og_match_scalar(const og_value *value, double *out_scalar) {
    if (value == NULL || value->data == NULL || og_type_count(value->type) != 1)
        return false;
    *out_scalar = og_load_double(value->data, value->type->dtype, 0);
    return true;
}

og_value *og_match_with_scalar(const og_value *value, const og_op_def *op, double *out_scalar) {
    const og_node *node = og_match(value, op);
    const int sides = op == &og_op_add || op == &og_op_mul ? 2 : 1;
    for (int side = 0; node != NULL && side < sides; side++) {
        og_value *x = og_input(node, side);
        if (og_same_type(x->type, value->type) &&
            og_match_scalar(og_input(node, 1 - side), out_scalar))
            return x;
    }
    return NULL;
}

og_value *og_match_scaled(const og_value *value, double *out_factor) {
    og_value *x = og_match_with_scalar(value, &og_op_div, out_factor);
    if (x == NULL)
        return og_match_with_scalar(value, &og_op_mul, out_factor);
    *out_factor = 1 / *out_factor;
    return x;
}

og_value *og_match_with_constant(const og_node *node, og_value **out_constant) {
    for (int side = 0; side < 2; side++) {
        og_value *x = og_input(node, side);
        *out_constant = og_input(node, 1 - side);
        if (og_is_constant(*out_constant) && og_same_type(x->type, og_output_type(node, 0)))
            return x;
    }
    return NULL;
}

typedef struct product_walk {
    const og_value *root, *whole;
    og_factors *factors;
    int steps_left;
} product_walk;

static bool collect_factors(product_walk *walk, og_value *value) {
    if (walk->steps_left-- == 0 || !og_same_type(value->type, walk->root->type))
        return false;
    if (value != walk->whole && (value == walk->root || og_sole_reader(value) != NULL)) {
        double factor;
        og_value *scaled = og_match_scaled(value, &factor);
        const og_node *mul = og_match(value, &og_op_mul);
        if (scaled != NULL) {
            walk->factors->scalar *= factor;
            return collect_factors(walk, scaled);
        }
        if (mul != NULL)
            return collect_factors(walk, og_input(mul, 0)) &&
                   collect_factors(walk, og_input(mul, 1));
    }
    if (walk->factors->count == OG_MAX_FACTORS)
        return false;
    walk->factors->values[walk->factors->count++] = value;
    return true;
}

bool og_match_product(og_value *value, const og_value *whole, og_factors *out_factors) {
    *out_factors = (og_factors){.scalar = 1};
    product_walk walk = {value, whole, out_factors, 4 * OG_MAX_FACTORS};
    return value != NULL && collect_factors(&walk, value);
}

bool og_is_about(double scalar, double wanted) {
    return fabs(scalar - wanted) <= 2e-6 * fabs(wanted);
}
