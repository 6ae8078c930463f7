/* The rule for attention. The operands' transposes and reshapes need no matching: they become
 * strides. */
#include "passes/rules.h"

#include "ops/params.h"
#include "passes/band.h"
#include "passes/region.h"

#include <math.h>

/* A multiple of MatMul(queries, keys). */
typedef struct product {
    og_value *queries, *keys, *factor;
    double scale;
    bool divides;
    bool is_folded; /* it has the heads side by side, and the scores have them one after another */
} product;

typedef struct match {
    product product;
    og_region adjustments[OG_ADJUSTMENTS];
    og_value *mask, *fill;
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

/* What a float was before it was converted, if it was a float. */
static og_value *before_widening(og_value *value) {
    og_value *narrow = og_match_input(value, &og_op_cast);
    return narrow != NULL && og_dtype_in(narrow->type->dtype, OG_DTYPES_FLOAT) ? narrow : value;
}

/* Takes off a factor or divisor of one element that only a run knows. */
static og_value *strip_factor(og_value *value, product *found) {
    const og_node *quotient = og_match_private(value, &og_op_div);
    const og_node *node = quotient != NULL ? quotient : og_match_private(value, &og_op_mul);
    for (int side = 0; node != NULL && side < (quotient != NULL ? 1 : 2); side++) {
        og_value *factor = og_input(node, 1 - side);
        if (og_type_count(factor->type) == 1 && factor != og_input(node, side) &&
            og_same_type(og_input_type(node, side), value->type)) {
            found->factor = before_widening(factor);
            found->divides = quotient != NULL;
            return og_input(node, side);
        }
    }
    return value;
}

/* The order that exchanges the two axes before the last. */
static void head_swap(int rank, int64_t *perm) {
    for (int axis = 0; axis < rank; axis++)
        perm[axis] = axis + (axis == rank - 3) - (axis == rank - 2);
}

static og_value *match_head_swap(const og_value *value) {
    const og_node *transpose = og_match_private(value, &og_op_transpose);
    if (transpose == NULL || value->type->rank < 3)
        return NULL;
    int64_t perm[OG_MAX_RANK], wanted[OG_MAX_RANK];
    og_transpose_perm(transpose, perm);
    head_swap(value->type->rank, wanted);
    for (int axis = 0; axis < value->type->rank; axis++)
        if (perm[axis] != wanted[axis])
            return NULL;
    return og_input(transpose, 0);
}

/* For two types of as many elements: whether the second has the first's last axis split in two. */
static bool splits_last_axis(const og_type *whole, const og_type *split) {
    for (int axis = 0; axis < whole->rank - 1 && axis < split->rank; axis++)
        if (whole->dims[axis] != split->dims[axis])
            return false;
    return split->rank == whole->rank + 1 && og_type_count(whole) > 0;
}

/* For [..., heads, rows, columns], gives the [..., rows, heads * columns] that it is a view of. */
static og_value *match_unfolded(const og_value *value) {
    og_value *split = if_private(match_head_swap(value));
    og_value *whole = og_match_input(split, &og_op_reshape);
    return whole != NULL && splits_last_axis(whole->type, split->type) ? whole : NULL;
}

/* The reverse. */
static og_value *match_folded(og_value *value) {
    og_value *split = og_match_input(if_private(value), &og_op_reshape);
    return split != NULL && splits_last_axis(value->type, split->type) ? match_head_swap(split)
                                                                       : NULL;
}

static bool is_product(og_value *value, void *state) {
    const double widest = 0x1p20; /* the kernel scales last, so the bare product must be in range */
    product *found = state;
    *found = (product){.scale = 1};
    og_value *bare = strip_scales(value, &found->scale);
    bare = strip_scales(strip_factor(bare, found), &found->scale);
    found->is_folded = match_unfolded(bare) != NULL;
    bare = found->is_folded ? match_unfolded(bare) : bare;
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

/* The Where that gives `scores`, perhaps by way of a type in which both its choices are exact. */
static const og_node *match_choice(og_value *scores) {
    og_value *narrow = if_private(og_match_input(if_private(scores), &og_op_cast));
    if (narrow == NULL)
        return og_match_private(scores, &og_op_where);
    const og_node *where = og_match_private(og_match_input(narrow, &og_op_cast), &og_op_where);
    for (int i = 1; where != NULL && i <= 2; i++)
        if (!og_is_f32(where) ||
            before_widening(og_input(where, i))->type->dtype != narrow->type->dtype)
            return NULL;
    return where;
}

static bool match_scores(og_value *scores, match *found) {
    const og_node *where = match_choice(scores);
    for (int side = 1; where != NULL && side <= 2; side++) {
        found->fill = before_widening(og_input(where, 3 - side));
        if (og_type_count(found->fill->type) == 1 && og_input(where, 1) != og_input(where, 2) &&
            og_same_type(og_input_type(where, side), scores->type) &&
            og_match_band(og_input(where, 0), side == 1, scores->type, &found->band) &&
            match_masked(og_input(where, side), found))
            return true;
    }
    found->fill = NULL;
    found->band = (og_band_match){.band = og_plain_attention().band};
    return match_masked(scores, found);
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

static og_value *build_head_swap(og_builder *b, og_value *x) {
    if (x == NULL)
        return NULL;
    int64_t perm[OG_MAX_RANK];
    head_swap(x->type->rank, perm);
    return og_build_transpose(b, x, x->type->rank, perm);
}

/* [..., rows, heads * columns] as [..., heads, rows, columns]. */
static og_value *build_unfolded(og_builder *b, og_value *x, int64_t heads) {
    og_type split = *x->type;
    split.dims[split.rank] = split.dims[split.rank - 1] / heads;
    split.dims[split.rank++ - 1] = heads;
    return build_head_swap(b, og_build_reshape(b, x, split.rank, split.dims));
}

static og_value *or_zero(og_builder *b, og_value *length) {
    return length != NULL ? length : og_build_scalar(b, OG_I32, 0);
}

static og_attention describe(og_builder *b, const match *found) {
    const product *p = &found->product;
    const og_type *scores = og_input_type(found->softmax, 0);
    og_attention a = og_plain_attention();
    a.inputs[OG_ATTENTION_QUERIES] = p->is_folded ? build_unfolded(b, p->queries, 1) : p->queries;
    a.inputs[OG_ATTENTION_KEYS] =
        p->is_folded ? build_unfolded(b, p->keys, scores->dims[scores->rank - 3]) : p->keys;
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
    for (int i = OG_ADJUST_SCORES; i < OG_ADJUSTMENTS; i++)
        og_build_region(b, &found->adjustments[i], &a, (og_adjustment)i);
    return a;
}

/*   MatMul(Q * a, Kt * b) * c -> elementwise ops -> + mask -> Where(band, ., fill)
 *       -> Softmax -> NaNs to 0 -> elementwise ops -> MatMul(., V)
 *
 * becomes FusedAttention, as it does without any of the steps but the products and the softmax.
 * Either product may have the heads side by side in its columns; the second is then MatMul(V, .).
 */
static og_value *fuse_attention(og_builder *b, const og_node *root) {
    if (root->op != &og_op_matmul || !og_is_f32(root) || og_input(root, 0) == og_input(root, 1))
        return NULL;
    og_value *folded = match_folded(og_input(root, 1));
    og_value *weights = folded != NULL ? folded : og_input(root, 0);
    og_value *values = og_input(root, folded == NULL);
    match found;
    if (values->type->rank < 2 || og_output_type(root, 0)->rank == OG_MAX_RANK ||
        !og_match_region(weights, is_softmax, &found, &found.adjustments[OG_ADJUST_WEIGHTS]) ||
        !statistics_can_wait(found.softmax, root) ||
        !match_scores(og_input(found.softmax, 0), &found))
        return NULL;
    og_attention a = describe(b, &found);
    a.sums_queries = folded != NULL;
    a.inputs[OG_ATTENTION_VALUES] = a.sums_queries ? build_unfolded(b, values, 1) : values;
    og_value **outputs = og_build_attention(b, &a);
    if (outputs == NULL)
        return NULL;
    for (int i = OG_SOFTMAX_LOG_SUM; i < found.softmax->output_count; i++)
        og_ir_replace_uses(found.softmax->outputs[i], outputs[i]);
    const og_type *type = og_output_type(root, 0);
    return a.sums_queries
               ? og_build_reshape(b, build_head_swap(b, outputs[0]), type->rank, type->dims)
               : outputs[0];
}

/* FullSoftmax is listed only so that it is still whole when the rule looks for it. */
const og_rule og_rule_attention = {.name = "attention",
                                   .numerics = OG_ROUNDS_DIFFERENTLY,
                                   .roots = {&og_op_matmul, &og_op_full_softmax},
                                   .rewrite = fuse_attention};
