/* The rule that has attention widen and dequantize its operands itself, a matrix at a time.
 *
 * Such a conversion has views before, between and after its elementwise nodes. They all move to
 * its sources, which then broadcast to one frame: the operand's shape, with its rows or its columns
 * split in two if groups of those share their scales. */
#include "passes/rules.h"

#include "ops/fused_attention.h"
#include "ops/params.h"
#include "passes/placement.h"

enum { MOST_TERMS = 24, DEEPEST = 16, FAILED = -1 };

#define STORED_DTYPES                                                                              \
    (OG_DTYPES_16BIT_FLOAT | OG_DTYPES_F8 | OG_DTYPES_4BIT | OG_DTYPE_BIT(OG_I8) |                 \
     OG_DTYPE_BIT(OG_U8))

/* An elementwise node on earlier terms, or else a source. */
typedef struct term {
    const og_node *node;
    int inputs[2];
    og_value *source;
    og_placement place;
} term;

typedef struct conversion {
    og_frame_walk walk;
    og_split split;
    term terms[MOST_TERMS];
    int count;
} conversion;

static bool is_view(const og_node *node) {
    return node->op == &og_op_transpose || node->op == &og_op_reshape;
}

static bool is_arithmetic(const og_node *node) {
    const og_op_def *op = node->op;
    return (op == &og_op_add || op == &og_op_sub || op == &og_op_mul || op == &og_op_div) &&
           og_is_f32(node);
}

/* Whether the value comes, element for element, from one of a narrow type. */
static bool is_converted(const og_value *value, int depth) {
    const og_node *node = value->producer;
    if (node == NULL || !og_is_rewritable(node) || og_is_constant(value) || depth == DEEPEST)
        return false;
    if (is_view(node))
        return is_converted(og_input(node, 0), depth + 1);
    if (node->op == &og_op_cast)
        return og_dtype_in(value->type->dtype, OG_DTYPE_BIT(OG_F32) | OG_DTYPES_16BIT_FLOAT) &&
               (og_dtype_in(og_input_type(node, 0)->dtype, STORED_DTYPES) ||
                is_converted(og_input(node, 0), depth + 1));
    return is_arithmetic(node) && og_same_shape(og_input_type(node, 0), value->type) &&
           is_converted(og_input(node, 0), depth + 1);
}

/* Gives the position of the term for the value. */
static int add_terms(conversion *c, og_value *value, og_placement place, int depth) {
    term added = {.source = value, .place = place};
    if (is_converted(value, depth)) {
        const og_node *node = added.node = value->producer;
        for (int port = 0; port < (is_arithmetic(node) ? 2 : 1); port++) {
            og_placement inner = place;
            if (c->count == MOST_TERMS || !og_follow_input(&c->walk, node, port, &inner))
                return FAILED;
            added.inputs[port] = add_terms(c, og_input(node, port), inner, depth + 1);
            if (added.inputs[port] == FAILED || is_view(node))
                return added.inputs[port];
        }
    }
    if (c->count == MOST_TERMS)
        return FAILED;
    c->terms[c->count] = added;
    return c->count++;
}

static bool match_in_frame(conversion *c, og_value *operand) {
    c->count = 0;
    return add_terms(c, operand, og_whole_frame(&c->walk.frame), 0) != FAILED;
}

static bool match_conversion(og_value *operand, bool may_split, conversion *c) {
    const og_type *type = operand->type;
    *c = (conversion){{*type, .spanning_axis = FAILED}};
    if (type->dtype != OG_F32 || og_type_count(type) == 0 || !is_converted(operand, 0))
        return false;
    if (match_in_frame(c, operand))
        return true;
    const int axis = c->walk.spanning_axis;
    if (!may_split || axis < type->rank - 2 || type->rank == OG_MAX_RANK ||
        type->dims[axis] % c->walk.inner_length != 0)
        return false;
    c->split = axis == type->rank - 2 ? OG_SPLIT_ROWS : OG_SPLIT_COLUMNS;
    c->walk.frame.dims[c->walk.frame.rank++] = type->dims[type->rank - 1];
    c->walk.frame.dims[axis] /= c->walk.inner_length;
    c->walk.frame.dims[axis + 1] = c->walk.inner_length;
    return match_in_frame(c, operand);
}

static og_value *build_source(og_builder *b, const conversion *c, const term *t) {
    return og_build_placed(b, &c->walk.frame, t->source, &t->place);
}

/* The first term is the source that the whole frame comes from. */
static void build_conversion(og_builder *b, const conversion *c, og_attention *a, int operand) {
    const og_adjustment which = (og_adjustment)operand;
    og_value *values[MOST_TERMS];
    og_value *stored = a->inputs[operand] = build_source(b, c, &c->terms[0]);
    if (stored == NULL)
        return;
    a->splits[operand] = c->split;
    values[0] = og_adjusted_so_far(b, a, which, stored->type);
    for (int i = 1; i < c->count; i++) {
        const term *t = &c->terms[i];
        if (t->node == NULL) {
            values[i] = build_source(b, c, t);
            continue;
        }
        og_value *const inputs[] = {values[t->inputs[0]], values[t->inputs[1]]};
        values[i] = og_build_adjusting(b, a, which, t->node->op,
                                       (og_values){inputs, t->node->input_count}, t->node->attrs);
    }
}

/* A mask is added as an adjustment instead, which reads it in its own type. */
static void build_narrow_mask(og_builder *b, const conversion *c, og_attention *a,
                              const og_type *scores) {
    og_value *stored = build_source(b, c, &c->terms[0]);
    og_value *so_far = og_adjusted_so_far(b, a, OG_ADJUST_SCORES, scores);
    og_value *mask = og_build_adjusting(b, a, OG_ADJUST_SCORES, &og_op_cast, OG_IN(stored),
                                        OG_ATTRS(OG_INT_ATTR("to", OG_F32)));
    og_build_adjusting(b, a, OG_ADJUST_SCORES, &og_op_add, OG_IN(so_far, mask), OG_NO_ATTRS);
    a->inputs[OG_ATTENTION_MASK] = NULL;
}

/* Whether all that the terms do is to give the source's own values another type. */
static bool only_widens(const conversion *c) {
    const og_dtype stored = c->terms[0].source->type->dtype;
    for (int i = 1; i < c->count; i++) {
        const og_node *node = c->terms[i].node;
        if (node == NULL || node->op != &og_op_cast ||
            !(og_is_f32(node) || og_output_type(node, 0)->dtype == stored))
            return false;
    }
    return true;
}

static bool match_input(const og_attention *a, int input, conversion *c) {
    if (input == OG_ATTENTION_MASK)
        return a->inputs[input] != NULL && match_conversion(a->inputs[input], false, c) &&
               only_widens(c);
    return a->adjustments[input] == NULL && !(input == OG_ATTENTION_VALUES && a->sums_queries) &&
           match_conversion(a->inputs[input], input != OG_ATTENTION_QUERIES, c);
}

/* FusedAttention(View(Convert(x))) -> a FusedAttention of View(x) that converts it. */
static og_value *absorb_conversions(og_builder *b, const og_node *root) {
    og_attention a = og_attention_of(root);
    const og_type scores = og_attention_scores_type(root);
    bool has_changed = false;
    for (int i = 0; i <= OG_ATTENTION_MASK; i++) {
        conversion c;
        if (!match_input(&a, i, &c))
            continue;
        if (!has_changed)
            og_take_captures(b, root, &a);
        has_changed = true;
        if (i == OG_ATTENTION_MASK)
            build_narrow_mask(b, &c, &a, &scores);
        else
            build_conversion(b, &c, &a, i);
    }
    og_value **outputs = has_changed ? og_build_attention(b, &a) : NULL;
    return outputs != NULL ? outputs[0] : NULL;
}

const og_rule og_rule_conversion_into_attention = {.name = "conversion-into-attention",
                                                   .phase = OG_PHASE_ARRANGE,
                                                   .roots = {&og_op_attention},
                                                   .replaces_all_outputs = true,
                                                   .rewrite = absorb_conversions};
