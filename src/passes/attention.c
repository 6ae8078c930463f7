/* The rule for attention. The operands' transposes and reshapes need no matching: they become
 * strides. */
#include "passes/rules.h"

#include "ops/attention.h"
#include "ops/params.h"
#include "passes/attention_views.h"
#include "passes/band.h"
#include "passes/region.h"

#include <math.h>

/* A multiple of MatMul(queries, keys). */
typedef struct product {
    og_value *queries, *keys, *factor;
    double scale;
    bool divides;
    bool is_folded; /* it has the heads side by side, and the scores have them one after another */
    og_dtype rounding; /* what it then goes through */
} product;

/* How the weights come into the second product. */
typedef enum arrangement {
    WEIGHTS_FIRST,      /* MatMul(weights, V) */
    WEIGHTS_TRANSPOSED, /* MatMul(Transpose(V), Transpose(weights)) */
    WEIGHTS_FOLDED      /* MatMul(V, weights with the heads side by side) */
} arrangement;

typedef struct match {
    arrangement arrangement;
    product product;
    og_region adjustments[OG_ADJUSTMENTS];
    og_value *mask, *fill;
    og_dtype rounding, weights_rounding; /* what the scores and the weights go through last */
    og_band_match band;
    const og_node *softmax;
    bool zeroes_nans;
} match;

static og_value *if_private(og_value *value) {
    return value != NULL && og_sole_reader(value) != NULL ? value : NULL;
}

/* Takes scalar factors off a value, for as long as nothing else needs the product. */
static og_value *strip_scales(og_value *value, double *scale) {
    double factor;
    for (og_value *x; (x = og_match_scaled(if_private(value), &factor)); value = x)
        *scale *= factor;
    return value;
}

/* Takes off a factor or divisor of one element that only a run knows. */
static og_value *strip_factor(og_value *value, product *found) {
    const og_node *quotient = og_match_private(value, &og_op_div);
    const og_node *node = quotient != NULL ? quotient : og_match_private(value, &og_op_mul);
    for (int side = 0; node != NULL && side < (quotient != NULL ? 1 : 2); side++) {
        og_value *factor = og_input(node, 1 - side);
        if (og_type_count(factor->type) == 1 && factor != og_input(node, side) &&
            og_same_type(og_input_type(node, side), value->type)) {
            found->factor = og_before_widening(factor);
            found->divides = quotient != NULL;
            return og_input(node, side);
        }
    }
    return value;
}

static bool is_product(og_value *value, void *state) {
    const double widest = 0x1p20; /* the kernel scales last, so the bare product must be in range */
    product *found = state;
    *found = (product){.scale = 1};
    og_value *bare = strip_scales(value, &found->scale);
    bare = strip_scales(strip_factor(bare, found), &found->scale);
    og_dtype rounding = OG_F32;
    og_value *whole = og_match_unfolded(bare, &rounding);
    found->is_folded = whole != NULL && (rounding == OG_F32 || bare == value);
    found->rounding = found->is_folded ? rounding : OG_F32;
    bare = found->is_folded ? whole : bare;
    const og_node *node = og_match(bare == value ? bare : if_private(bare), &og_op_matmul);
    if (node == NULL || !og_is_f32(node))
        return false;
    found->queries = strip_scales(og_input(node, 0), &found->scale);
    found->keys = strip_scales(og_input(node, 1), &found->scale);
    return found->queries->type->rank >= 2 && found->keys->type->rank >= 2 &&
           fabs(found->scale) >= 1 / widest && fabs(found->scale) <= widest;
}

static bool match_adjusted_product(og_value *value, match *found) {
    return og_match_region(value, is_product, &found->product,
                           &found->adjustments[OG_ADJUST_SCORES]);
}

static bool match_masked(og_value *scores, match *found) {
    const og_node *sum = og_match_private(scores, &og_op_add);
    for (int side = 0; sum != NULL && side < 2; side++) {
        found->mask = og_input(sum, 1 - side);
        if (og_same_type(og_input_type(sum, side), scores->type) &&
            found->mask != og_input(sum, side) &&
            match_adjusted_product(og_input(sum, side), found))
            return true;
    }
    found->mask = NULL;
    return match_adjusted_product(scores, found);
}

static bool is_exact_in(const og_value *fill, og_dtype dtype) {
    double constant;
    return dtype == OG_F32 || fill->type->dtype == dtype ||
           (og_match_scalar(fill, &constant) && isinf(constant));
}

/* A rounding after the band comes before it instead, if it leaves the fill as it is. */
static bool match_banded(og_value *scores, match *found) {
    const og_node *where =
        og_match_private(og_skip_roundings(scores, &found->rounding), &og_op_where);
    for (int side = 1; where != NULL && side <= 2; side++) {
        og_value *seen = og_input(where, side);
        found->fill = og_before_widening(og_input(where, 3 - side));
        if (og_type_count(found->fill->type) == 1 && is_exact_in(found->fill, found->rounding) &&
            og_input(where, 1) != og_input(where, 2) && og_same_type(seen->type, scores->type) &&
            og_match_band(og_input(where, 0), side == 1, scores->type, &found->band) &&
            (found->rounding == OG_F32 ? match_masked : match_adjusted_product)(seen, found))
            return true;
    }
    return false;
}

static bool match_scores(og_value *scores, match *found) {
    match banded = *found;
    if (!match_banded(scores, &banded))
        return match_masked(scores, found);
    *found = banded;
    return true;
}

/* For Where(IsNaN(p), 0, p), where nothing else reads p, gives p. */
static og_value *match_nans_to_zero(const og_value *value) {
    const og_node *where = og_match(value, &og_op_where);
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

static bool is_softmax(og_value *value, void *state) {
    match *found = state;
    const og_value *guarded = match_nans_to_zero(value);
    found->zeroes_nans = guarded != NULL;
    found->softmax = og_match(guarded != NULL ? guarded : value, &og_op_softmax);
    if (found->softmax == NULL && guarded == NULL)
        found->softmax = og_match(value, &og_op_full_softmax);
    return found->softmax != NULL && og_is_f32(found->softmax) &&
           og_input(found->softmax, 1) == NULL &&
           og_axis_of(found->softmax) == value->type->rank - 1;
}

/* The fused node takes the root's place, so nothing before that may need the statistics. */
static bool statistics_can_wait(const og_node *softmax, const og_node *root) {
    for (const og_node *node = softmax; softmax->output_count > 1 && node != root;) {
        node = node->next;
        for (int i = 0; i < node->input_count; i++) {
            const og_value *input = node->inputs[i].value;
            if (input != NULL && input->producer == softmax && input->position > 0)
                return false;
        }
    }
    return true;
}

static og_value *or_zero(og_builder *b, og_value *length) {
    return length != NULL ? length : og_build_scalar(b, OG_I32, 0);
}

static void round_through(og_builder *b, og_attention *a, og_adjustment which, const og_type *type,
                          og_dtype dtype) {
    const og_dtype trip[] = {dtype, OG_F32};
    for (size_t i = 0; i < OG_COUNT_OF(trip) && dtype != OG_F32; i++)
        og_build_adjusting(b, a, which, &og_op_cast, OG_IN(og_adjusted_so_far(b, a, which, type)),
                           OG_ATTRS(OG_INT_ATTR("to", trip[i])));
}

static void build_adjustments(og_builder *b, const match *found, og_attention *a) {
    const og_type *scores = og_input_type(found->softmax, 0);
    round_through(b, a, OG_ADJUST_SCORES, scores, found->product.rounding);
    for (int i = OG_ADJUST_SCORES; i < OG_ADJUSTMENTS; i++)
        og_build_region(b, &found->adjustments[i], a, (og_adjustment)i);
    round_through(b, a, OG_ADJUST_SCORES, scores, found->rounding);
    round_through(b, a, OG_ADJUST_WEIGHTS, scores, found->weights_rounding);
}

static og_attention describe(og_builder *b, const match *found) {
    const product *p = &found->product;
    const og_type *scores = og_input_type(found->softmax, 0);
    og_attention a = og_plain_attention();
    a.inputs[OG_ATTENTION_QUERIES] =
        p->is_folded ? og_build_unfolded(b, p->queries, 1) : p->queries;
    a.inputs[OG_ATTENTION_KEYS] =
        p->is_folded ? og_build_unfolded(b, p->keys, scores->dims[scores->rank - 3]) : p->keys;
    a.inputs[OG_ATTENTION_MASK] = found->mask;
    a.inputs[OG_ATTENTION_FACTOR] = p->factor;
    a.inputs[OG_ATTENTION_FILL] = found->fill;
    a.scale = p->scale;
    a.divides = p->divides;
    a.band = found->band.band;
    if (a.band.aligns_lengths) {
        a.inputs[OG_ATTENTION_QUERY_LENGTH] = or_zero(b, found->band.query_length);
        a.inputs[OG_ATTENTION_KEY_LENGTH] = or_zero(b, found->band.key_length);
    }
    if (found->softmax->op == &og_op_full_softmax)
        a.softmax = og_softmax_options_of(found->softmax);
    if (found->zeroes_nans)
        a.softmax.empty_rows = OG_EMPTY_AND_NAN_ROWS_ZERO;
    build_adjustments(b, found, &a);
    return a;
}

static bool match_attention(const og_node *root, arrangement how, match *found) {
    *found = (match){how, .rounding = OG_F32, .weights_rounding = OG_F32,
                     .band = {og_plain_attention().band}};
    og_value *weights = og_input(root, how != WEIGHTS_FIRST);
    if (how != WEIGHTS_FIRST)
        weights = (how == WEIGHTS_FOLDED ? og_match_folded
                                         : og_match_transposed)(weights, &found->weights_rounding);
    return og_input_type(root, how == WEIGHTS_FIRST)->rank >= 2 &&
           og_match_region(weights, is_softmax, found, &found->adjustments[OG_ADJUST_WEIGHTS]) &&
           statistics_can_wait(found->softmax, root) &&
           match_scores(og_input(found->softmax, 0), found);
}

static og_value *build_fused(og_builder *b, const og_node *root, const match *found) {
    const arrangement how = found->arrangement;
    og_attention a = describe(b, found);
    og_value *values = og_input(root, how == WEIGHTS_FIRST);
    a.sums_queries = how == WEIGHTS_FOLDED;
    if (how != WEIGHTS_FIRST)
        values = a.sums_queries ? og_build_unfolded(b, values, 1)
                                : og_build_swapped_last_axes(b, values);
    a.inputs[OG_ATTENTION_VALUES] = values;
    og_value **outputs = og_build_attention(b, &a);
    if (outputs == NULL)
        return NULL;
    for (int i = OG_SOFTMAX_LOG_SUM; i < found->softmax->output_count; i++)
        og_ir_replace_uses(found->softmax->outputs[i], outputs[i]);
    if (how == WEIGHTS_FIRST)
        return outputs[0];
    return a.sums_queries ? og_build_folded(b, outputs[0], og_output_type(root, 0))
                          : og_build_swapped_last_axes(b, outputs[0]);
}

/*   MatMul(Q * a, Kt * b) * c -> elementwise ops -> + mask -> Where(band, ., fill)
 *       -> Softmax -> NaNs to 0 -> elementwise ops -> MatMul(., V)
 *
 * becomes FusedAttention, as it does without any of the steps but the products and the softmax. */
static og_value *fuse_attention(og_builder *b, const og_node *root) {
    if (root->op != &og_op_matmul || !og_is_f32(root) || og_input(root, 0) == og_input(root, 1) ||
        og_output_type(root, 0)->rank == OG_MAX_RANK)
        return NULL;
    match found;
    for (arrangement how = WEIGHTS_FIRST; how <= WEIGHTS_FOLDED; how++)
        if (match_attention(root, how, &found))
            return build_fused(b, root, &found);
    return NULL;
}

/* FullSoftmax is listed only so that it is still whole when the rule looks for it. */
const og_rule og_rule_attention = {.name = "attention",
                                   .is_retried = true,
                                   .numerics = OG_ROUNDS_DIFFERENTLY,
                                   .roots = {&og_op_matmul, &og_op_full_softmax},
                                   .rewrite = fuse_attention};
