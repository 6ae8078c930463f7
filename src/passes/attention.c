/* Rules for attention. Transposes and reshapes need no matching: they become strides. */
#include "passes/rules.h"

#include "ops/fused_attention.h"
#include "ops/params.h"

#include <math.h>

typedef struct attention {
    og_value *queries, *keys, *mask;
    double scale;
    bool zero_nans;
} attention;

/* Takes scalar factors off a value, for as long as nothing else needs the product. */
static og_value *strip_scales(og_value *value, double *scale) {
    double factor;
    for (og_value *x; og_sole_reader(value) != NULL && (x = og_match_scaled(value, &factor));
         value = x)
        *scale *= factor;
    return value;
}

/* Matches a multiple of MatMul(queries, keys). */
static bool match_product(og_value *value, attention *found) {
    const double widest = 0x1p20; /* the kernel scales last, so the bare product must be in range */
    found->scale = 1;
    const og_node *product = og_match_private(strip_scales(value, &found->scale), &og_op_matmul);
    if (product == NULL)
        return false;
    found->queries = strip_scales(og_input(product, 0), &found->scale);
    found->keys = strip_scales(og_input(product, 1), &found->scale);
    return found->queries->type->rank >= 2 && found->keys->type->rank >= 2 &&
           fabs(found->scale) >= 1 / widest && fabs(found->scale) <= widest;
}

static bool match_scores(og_value *scores, attention *found) {
    const og_node *sum = og_match_private(scores, &og_op_add);
    for (int side = 0; sum != NULL && side < 2; side++) {
        found->mask = og_input(sum, 1 - side);
        if (og_same_type(og_input_type(sum, side), scores->type) &&
            found->mask != og_input(sum, side) && match_product(og_input(sum, side), found))
            return true;
    }
    found->mask = NULL;
    return match_product(scores, found);
}

/* For Where(IsNaN(p), 0, p), where nothing else reads p, gives p. */
static og_value *match_nans_to_zero(const og_value *value) {
    const og_node *where = og_match_private(value, &og_op_where);
    const og_node *test = where ? og_match_private(og_input(where, 0), &og_op_is_nan) : NULL;
    double replacement;
    if (test == NULL || !og_match_scalar(og_input(where, 1), &replacement) || replacement != 0)
        return NULL;
    og_value *p = og_input(where, 2);
    OG_FOR_USES (use, p) {
        if (use->node != where && use->node != test)
            return NULL;
    }
    return og_input(test, 0) == p && og_same_type(p->type, value->type) ? p : NULL;
}

/*   MatMul(Q * a, Kt * b) * c + mask -> Softmax -> NaNs to 0 -> MatMul(., V)
 *
 * becomes FusedAttention. The factors, the mask and the step for NaNs may each be left out. */
static og_value *fuse_attention(og_builder *b, const og_node *root) {
    og_value *weights = og_input(root, 0), *values = og_input(root, 1);
    const og_value *guarded = match_nans_to_zero(weights);
    const og_node *softmax = guarded != NULL ? og_match(guarded, &og_op_softmax)
                                             : og_match_private(weights, &og_op_softmax);
    attention found = {.zero_nans = guarded != NULL};
    if (softmax == NULL || !og_is_f32(root) || values == weights || values->type->rank < 2 ||
        og_axis_of(softmax) != weights->type->rank - 1 ||
        !match_scores(og_input(softmax, 0), &found))
        return NULL;
    og_attention a = og_plain_attention();
    a.inputs[OG_ATTENTION_QUERIES] = found.queries;
    a.inputs[OG_ATTENTION_KEYS] = found.keys;
    a.inputs[OG_ATTENTION_VALUES] = values;
    a.inputs[OG_ATTENTION_MASK] = found.mask;
    a.scale = found.scale;
    a.softmax.empty_rows = found.zero_nans ? OG_EMPTY_AND_NAN_ROWS_ZERO : OG_EMPTY_ROWS_NAN;
    og_value **outputs = og_build_attention(b, &a);
    return outputs != NULL ? outputs[0] : NULL;
}

const og_rule og_rule_attention = {.name = "attention",
                                   .numerics = OG_ROUNDS_DIFFERENTLY,
                                   .roots = {&og_op_matmul},
                                   .rewrite = fuse_attention};
