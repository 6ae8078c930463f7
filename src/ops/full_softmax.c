/* A softmax with a sink, a rule for empty rows, and its statistics. */
#include "ops/family.h"
#include "ops/fused_attention.h"

#include <math.h>

enum { SCORES, SINK };

og_softmax_options og_softmax_options_of(const og_node *node) {
    return (og_softmax_options){(og_empty_rows)og_attr_int(node, "empty_rows"),
                                og_attr_float(node, "empty_log_sum"), node->output_count};
}

og_value **og_build_full_softmax(og_builder *b, og_value *x, og_value *sink, int axis,
                                 og_softmax_options options) {
    return og_build_outputs(b, &og_op_full_softmax, OG_IN(x, sink),
                            OG_ATTRS(OG_INT_ATTR("axis", axis),
                                     OG_INT_ATTR("empty_rows", options.empty_rows),
                                     OG_FLOAT_ATTR("empty_log_sum", options.empty_log_sum)),
                            0, options.output_count);
}

static og_status infer_softmax(const og_node *node, og_type *outputs, og_error *err) {
    int axis;
    OG_TRY(og_node_axis(node, &axis, err));
    og_type statistic = outputs[OG_SOFTMAX_RESULT] = *og_input_type(node, SCORES);
    statistic.dims[axis] = 1;
    for (int i = OG_SOFTMAX_LOG_SUM; i < node->output_count; i++)
        outputs[i] = statistic;
    return og_check_broadcasts(node, SINK, "the sink", &statistic, err);
}

static og_value *replace_where(og_builder *b, og_value *test, double replacement, og_value *x) {
    og_value *scalar = x != NULL ? og_build_scalar(b, x->type->dtype, replacement) : NULL;
    return og_build_where(b, test, scalar, x);
}

static og_value *exp_less(og_builder *b, og_value *x, og_value *shift) {
    return og_build_unary(b, &og_op_exp, og_build_binary(b, &og_op_sub, x, shift));
}

static void spell_out(og_builder *b, const og_node *node, og_value **outputs) {
    const og_softmax_options options = og_softmax_options_of(node);
    og_value *x = og_input(node, SCORES), *sink = og_input(node, SINK);
    const unsigned axis = 1U << og_axis_of(node);
    og_value *largest = og_build_reduce(b, &og_op_reduce_max, x, axis);
    if (sink != NULL)
        largest = og_build_binary(b, &og_op_max, largest, sink);
    og_value *shift =
        replace_where(b, og_build_with_scalar(b, &og_op_equal, largest, -INFINITY), 0, largest);
    og_value *powers = exp_less(b, x, shift);
    og_value *sum = og_build_reduce(b, &og_op_reduce_sum, powers, axis);
    if (sink != NULL)
        sum = og_build_binary(b, &og_op_add, sum, exp_less(b, sink, shift));
    og_value *log_sum = og_build_binary(b, &og_op_add, og_build_unary(b, &og_op_log, sum), shift);
    og_value *divisor = sum;
    if (options.empty_rows != OG_EMPTY_ROWS_NAN) {
        og_value *is_empty = og_build_with_scalar(b, &og_op_equal, sum, 0);
        divisor = replace_where(b, is_empty, 1, sum);
        log_sum = replace_where(b, is_empty, options.empty_log_sum, log_sum);
    }
    og_value *const all[] = {og_build_binary(b, &og_op_div, powers, divisor), log_sum, largest,
                             sum};
    for (int i = 0; i < node->output_count; i++)
        outputs[i] = all[i];
}

static og_value *build_weights(og_builder *b, const og_node *node, og_empty_rows empty_rows) {
    og_value *x = og_input(node, SCORES);
    const int axis = og_axis_of(node);
    og_value *weights = og_build(b, &og_op_softmax, OG_IN(x), OG_ATTRS(OG_INT_ATTR("axis", axis)));
    if (empty_rows != OG_EMPTY_ROWS_ZERO)
        return weights;
    og_value *largest = og_build_reduce(b, &og_op_reduce_max, x, 1U << axis);
    return replace_where(b, og_build_with_scalar(b, &og_op_equal, largest, -INFINITY), 0, weights);
}

static void expand_softmax(og_builder *b, const og_node *node, og_value **outputs) {
    const og_empty_rows empty_rows = og_softmax_options_of(node).empty_rows;
    if (node->output_count > 1 || og_input(node, SINK) != NULL)
        spell_out(b, node, outputs);
    else
        outputs[0] = build_weights(b, node, empty_rows);
    if (empty_rows == OG_EMPTY_AND_NAN_ROWS_ZERO)
        outputs[0] = replace_where(b, og_build_unary(b, &og_op_is_nan, outputs[0]), 0, outputs[0]);
}

const og_op_def og_op_full_softmax = {
    .name = "FullSoftmax",
    .inputs = {1, 2},
    .outputs = {1, OG_SOFTMAX_OUTPUTS},
    .dtypes = {OG_DTYPES_FLOAT},
    .attrs = {{"axis", OG_KIND_INT}, {"empty_rows", OG_KIND_INT}, {"empty_log_sum", OG_KIND_FLOAT}},
    .traits = OG_TRAIT_INTERNAL,
    .infer = infer_softmax,
    .expand = expand_softmax};
