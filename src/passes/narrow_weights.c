/* Rules that keep weights as narrow as they are stored. */
#include "passes/rules.h"

#include "ops/quantized/narrow.h"
#include "passes/dequantized.h"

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

/* A scale or a zero point with three axes. Two of them are for the summed axis of the codes: its
 * groups, and their members, of which it has one. */
typedef struct grid {
    og_value *value; /* NULL if there is none */
    int64_t groups, columns;
} grid;

/* `summed` is that axis of the codes, which are a matrix. */
static bool match_grid(const og_dequantized *w, og_value *parameter, int summed, grid *out) {
    *out = (grid){parameter, 1, 1};
    if (parameter == NULL)
        return true;
    const og_type *codes = w->parts.tensor->type, *frame = w->frame;
    const og_node *reshape = og_made_by(parameter, &og_op_reshape);
    const og_node *expand = reshape ? og_made_by(og_input(reshape, 0), &og_op_expand) : NULL;
    if (expand != NULL && og_same_shape(frame, codes) && og_same_shape(parameter->type, codes)) {
        out->value = og_input(expand, 0);
        frame = og_output_type(expand, 0);
    }
    if (frame->rank < 2 || frame->rank > 3 || !og_is_constant(out->value) ||
        frame->dims[summed == 0 ? frame->rank - 1 : 0] != codes->dims[!summed])
        return false;
    int64_t dims[3] = {1, 1, 1};
    const og_type *own = out->value->type;
    for (int axis = 0; axis < own->rank; axis++)
        dims[frame->rank - own->rank + axis] = own->dims[axis];
    out->columns = dims[summed == 0 ? frame->rank - 1 : 0];
    out->groups = frame->rank == 3 ? dims[summed] : 1;
    return dims[summed + frame->rank - 2] == 1;
}

static og_value *build_grid(og_builder *b, const grid *g, int summed, const int64_t *dims) {
    og_value *x = og_build_shaped(b, g->value,
                                  summed == 0 ? OG_SHAPE(g->groups, g->columns)
                                              : OG_SHAPE(g->columns, g->groups));
    return og_build_expand(b, summed == 0 ? x : og_build_swapped_last_axes(b, x), 2, dims);
}

/* The axis of the codes that is summed; -1 if the views do more than transpose them. */
static int summed_axis(const og_dequantized *w) {
    const og_type *codes = w->parts.tensor->type;
    int summed = 0;
    for (int i = 0; i < w->view_count; i++) {
        const og_node *view = w->views[i];
        if (view->op == &og_op_transpose && og_output_type(view, 0)->rank == 2) {
            int64_t perm[OG_MAX_RANK];
            og_transpose_perm(view, perm);
            summed ^= perm[0] == 1;
        } else if (view->op == &og_op_transpose || i + 1 < w->view_count ||
                   !og_same_shape(og_output_type(view, 0), codes)) {
            return -1;
        }
    }
    return summed;
}

/* MatMul of constant weights that are dequantized by columns or by groups -> CodedMatMul. Twice a
 * 4-bit float is a whole number, so those become bytes. */
static og_value *coded_weights(og_builder *b, const og_node *root) {
    const og_type *type = og_input_type(root, 1);
    og_dequantized w;
    grid scales, zeros;
    if (!og_is_f32(root) || type->rank != 2 || og_type_count(type) == 0 ||
        !og_is_constant(og_input(root, 1)) ||
        !og_match_dequantized(og_input(root, 1), OG_DTYPES_BYTE | OG_DTYPES_4BIT, &w) ||
        w.parts.tensor->type->rank != 2 || w.parts.scale == NULL)
        return NULL;
    const int summed = summed_axis(&w);
    if (summed < 0 || w.parts.tensor->type->dims[summed] != type->dims[0] ||
        !match_grid(&w, w.parts.scale, summed, &scales) ||
        !match_grid(&w, w.parts.zero_point, summed, &zeros))
        return NULL;
    const int64_t dims[] = {og_max(scales.groups, zeros.groups), type->dims[1]};
    const bool is_float = og_dtype_is_float(w.parts.tensor->type->dtype);
    if (type->dims[0] / dims[0] % OG_CODED_GROUP_STEP != 0 || (is_float && zeros.value != NULL) ||
        (og_min(scales.groups, zeros.groups) > 1 && scales.groups != zeros.groups))
        return NULL;
    og_coded_weights coded = {w.parts.tensor, .is_transposed = summed == 1};
    if (is_float) {
        og_value *doubled = og_build_scaled(b, og_build_cast(b, coded.codes, OG_F32), 2);
        coded.codes = og_build_cast(b, doubled, OG_I8);
        scales.value = og_build_scaled(b, scales.value, 0.5);
    }
    coded.scales = build_grid(b, &scales, summed, dims);
    if (zeros.value != NULL && !og_match_scalar(zeros.value, &coded.zero))
        coded.zeros = build_grid(b, &zeros, summed, dims);
    return og_build_coded_matmul(b, og_input(root, 0), &coded);
}

const og_rule og_rule_coded_weights = {.name = "coded-weights",
                                       .phase = OG_PHASE_NARROW,
                                       .numerics = OG_ROUNDS_DIFFERENTLY,
                                       .roots = {&og_op_matmul},
                                       .rewrite = coded_weights};
