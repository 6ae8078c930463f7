/* Rules that keep weights as narrow as they are stored. */
#include "passes/rules.h"

#include "ops/params.h"
#include "ops/quantized/dequantized.h"
#include "ops/quantized/narrow.h"

static bool match_halves(og_value *value, og_dtypes dtypes, og_dequantized *x) {
    return og_match_dequantized(value, dtypes, x) && x->parts.scale == NULL &&
           x->parts.zero_point == NULL && !x->is_rounded;
}

/* MatMul or Conv of weights that were widened from 16 bits -> one that takes them as they are, and
 * its first operand too if both are bfloat16. */
static og_value *half_product(og_builder *b, const og_node *root) {
    og_dequantized x, w;
    if (!og_is_f32(root) || !match_halves(og_input(root, 1), OG_DTYPES_16BIT_FLOAT, &w))
        return NULL;
    const bool are_bfloats = w.parts.tensor->type->dtype == OG_BF16 &&
                             match_halves(og_input(root, 0), OG_DTYPE_BIT(OG_BF16), &x);
    og_value *left = are_bfloats ? og_build_viewed(b, &x) : og_input(root, 0);
    return og_build_narrow_product(b, root->op == &og_op_conv ? root : NULL, (og_quantized){left},
                                   (og_quantized){og_build_viewed(b, &w)}, og_input(root, 2),
                                   false);
}

const og_rule og_rule_half_product = {.name = "half-product",
                                      .phase = OG_PHASE_NARROW,
                                      .numerics = OG_ROUNDS_DIFFERENTLY,
                                      .roots = {&og_op_matmul, &og_op_conv},
                                      .rewrite = half_product};

/* Axes of length 1 may come first. */
static bool is_matrix(const og_type *type) {
    return type->rank >= 2 && og_product(type->dims, type->rank - 2) == 1;
}

static const og_dim *sides_of(const og_type *matrix) {
    return matrix->dims + matrix->rank - 2;
}

/* A scale or a zero point, with how many it has along the sum and across it. */
typedef struct grid {
    og_value *value; /* NULL if there is none */
    int64_t groups, columns;
} grid;

/* `summed` is that side of the codes. The frame may split it into groups and their members. */
static bool match_grid(const og_dequantized *w, og_value *parameter, int summed, grid *out) {
    *out = (grid){parameter, 1, 1};
    if (parameter == NULL)
        return true;
    const og_type *frame = w->frame;
    const og_node *reshape = og_made_by(parameter, &og_op_reshape);
    const og_node *expand = reshape ? og_made_by(og_input(reshape, 0), &og_op_expand) : NULL;
    if (expand != NULL && og_type_count(parameter->type) == og_type_count(frame)) {
        out->value = og_input(expand, 0);
        frame = og_output_type(expand, 0);
    }
    const og_type *own = out->value->type;
    const og_dim *sides = sides_of(w->parts.tensor->type);
    int64_t passed = 1, members = 1;
    for (int axis = 0; axis < frame->rank; axis++) {
        const int64_t length =
            axis < frame->rank - own->rank ? 1 : own->dims[axis - (frame->rank - own->rank)];
        const int side = passed >= sides[0];
        passed *= frame->dims[axis];
        if ((side == 0 && passed > sides[0]) || (side == summed && members > 1 && length > 1))
            return false;
        *(side == summed ? &out->groups : &out->columns) *= length;
        members *= side == summed ? frame->dims[axis] / length : 1;
    }
    return og_is_constant(out->value) && (out->columns == 1 || out->columns == sides[!summed]);
}

static og_value *build_grid(og_builder *b, const grid *g, int summed, const int64_t *dims) {
    og_value *x = og_build_shaped(b, g->value,
                                  summed == 0 ? OG_SHAPE(g->groups, g->columns)
                                              : OG_SHAPE(g->columns, g->groups));
    return og_build_expand(b, summed == 0 ? x : og_build_swapped_last_axes(b, x), 2, dims);
}

/* The side of the codes that is summed; -1 if the views do more than transpose them. */
static int summed_side(const og_dequantized *w, const og_type *weights) {
    const og_dim *sides = sides_of(w->parts.tensor->type);
    int summed = 0;
    for (int i = w->view_count - 1; i >= 0; i--) {
        if (w->views[i]->op != &og_op_transpose)
            continue;
        const og_type *from = og_input_type(w->views[i], 0);
        int64_t perm[OG_MAX_RANK];
        og_transpose_perm(w->views[i], perm);
        if (!is_matrix(from) || sides_of(from)[0] != sides[summed] ||
            !is_matrix(og_output_type(w->views[i], 0)))
            return -1;
        summed ^= perm[from->rank - 1] == from->rank - 2;
    }
    return sides_of(weights)[0] == sides[summed] ? summed : -1;
}

/* MatMul of constant weights that are dequantized by columns or by groups -> CodedMatMul. Twice a
 * 4-bit float is a whole number, so those become bytes. */
static og_value *coded_weights(og_builder *b, const og_node *root) {
    const og_type *type = og_input_type(root, 1);
    og_dequantized w;
    grid scales, zeros;
    if (!og_is_f32(root) || !is_matrix(type) || og_type_count(type) == 0 ||
        !og_is_constant(og_input(root, 1)) ||
        !og_match_dequantized(og_input(root, 1), OG_DTYPES_BYTE | OG_DTYPES_4BIT, &w) ||
        !is_matrix(w.parts.tensor->type) || w.parts.scale == NULL)
        return NULL;
    const int summed = summed_side(&w, type);
    if (summed < 0 || !match_grid(&w, w.parts.scale, summed, &scales) ||
        !match_grid(&w, w.parts.zero_point, summed, &zeros))
        return NULL;
    const og_dim *sides = sides_of(w.parts.tensor->type);
    const int64_t dims[] = {og_max(scales.groups, zeros.groups), sides[!summed]};
    const bool is_float = og_dtype_is_float(w.parts.tensor->type->dtype);
    if (sides[summed] / dims[0] % OG_CODED_GROUP_STEP != 0 || (is_float && zeros.value != NULL) ||
        (og_min(scales.groups, zeros.groups) > 1 && scales.groups != zeros.groups))
        return NULL;
    og_coded_weights coded = {og_build_shaped(b, w.parts.tensor, OG_SHAPE(sides[0], sides[1])),
                              .is_transposed = summed == 1};
    if (is_float) {
        og_value *doubled = og_build_scaled(b, og_build_cast(b, coded.codes, OG_F32), 2);
        coded.codes = og_build_cast(b, doubled, OG_I8);
        scales.value = og_build_scaled(b, scales.value, 0.5);
    }
    coded.scales = build_grid(b, &scales, summed, dims);
    if (zeros.value != NULL && !og_match_scalar(zeros.value, &coded.zero))
        coded.zeros = build_grid(b, &zeros, summed, dims);
    return og_build_shaped(b, og_build_coded_matmul(b, og_input(root, 0), &coded),
                           og_output_type(root, 0));
}

const og_rule og_rule_coded_weights = {.name = "coded-weights",
                                       .phase = OG_PHASE_NARROW,
                                       .numerics = OG_ROUNDS_DIFFERENTLY,
                                       .roots = {&og_op_matmul},
                                       .rewrite = coded_weights};

/* A table's scale or zero point, for the entries that the Gather takes. */
static og_value *gather_parameter(og_builder *b, const og_node *gather, og_value *parameter) {
    if (og_is_single(parameter))
        return og_build_shaped(b, parameter, &(og_type){0});
    og_type shape = *og_input_type(gather, 0);
    const int missing = shape.rank - parameter->type->rank, axis = og_axis_of(gather);
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = i < missing ? 1 : parameter->type->dims[i - missing];
    parameter = og_build_shaped(b, parameter, &shape);
    shape.dims[axis] = og_input_type(gather, 0)->dims[axis];
    parameter = og_build_expand(b, parameter, shape.rank, shape.dims);
    return og_build(b, gather->op, OG_IN(parameter, og_input(gather, 1)), gather->attrs);
}

static bool is_smaller(const og_value *parameter, const og_type *table) {
    return parameter == NULL || og_type_count(parameter->type) < og_type_count(table);
}

/* Gather(a constant table that is dequantized or widened) -> the same of just what is gathered. */
static og_value *gather_narrow(og_builder *b, const og_node *root) {
    og_dequantized x;
    if (!og_is_f32(root) || !og_is_constant(og_input(root, 0)) ||
        !og_match_dequantized(og_input(root, 0), OG_DTYPES_BYTE | OG_DTYPES_16BIT_FLOAT, &x) ||
        x.is_rounded || x.view_count > 0 || !is_smaller(x.parts.scale, x.frame) ||
        !is_smaller(x.parts.zero_point, x.frame))
        return NULL;
    og_value *entries =
        og_build(b, root->op, OG_IN(og_build_viewed(b, &x), og_input(root, 1)), root->attrs);
    entries = og_build_centred(b, entries, gather_parameter(b, root, x.parts.zero_point));
    return x.parts.scale != NULL ? og_times(b, entries, gather_parameter(b, root, x.parts.scale))
                                 : entries;
}

const og_rule og_rule_gather_narrow = {.name = "gather-narrow",
                                       .phase = OG_PHASE_NARROW,
                                       .roots = {&og_op_gather},
                                       .rewrite = gather_narrow};
