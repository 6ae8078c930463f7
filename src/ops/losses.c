/* Losses of classification. */
#include "ops/family.h"

enum { SCORES, LABELS, WEIGHTS };

enum { MEAN, SUM, NONE };
static const char *const reductions[] = {"mean", "sum", "none", NULL};

static og_status infer_loss(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *scores = og_input_type(node, SCORES);
    OG_TRY(og_check_rank(node, SCORES, "the input", 2, OG_MAX_RANK, err));
    OG_TRY(og_check_vector(node, WEIGHTS, "the weight vector", og_dim_at(scores, 1), err));
    og_type losses = *scores;
    for (int axis = 2; axis < scores->rank; axis++)
        losses.dims[axis - 1] = scores->dims[axis];
    losses.rank -= og_has_rank(scores);
    outputs[0] = og_attr_choice(node, "reduction") == NONE ? losses : (og_type){scores->dtype};
    if (node->output_count > 1)
        outputs[1] = *scores;
    return og_check_shape(node, LABELS, "the target", &losses, err);
}

/* `x`, or 0 where `ignored`, unless that is NULL, is set. */
static og_value *unless_ignored(og_builder *b, og_value *ignored, og_value *x) {
    if (ignored == NULL || x == NULL)
        return x;
    return og_build_where(b, ignored, og_build_scalar(b, x->type->dtype, 0), x);
}

static og_value *build_loss(og_builder *b, const og_node *node, og_value *log_chances) {
    og_type shape = *og_input_type(node, SCORES);
    shape.dims[1] = 1;
    og_value *labels = og_build_shaped(b, og_build_cast(b, og_input(node, LABELS), OG_I64), &shape);
    const og_attr *index = og_attr_find(node, "ignore_index");
    og_value *ignored = NULL;
    if (index != NULL)
        ignored = og_build_binary(b, &og_op_equal, labels, og_build_ints(b, &index->value.i, 1));
    labels = unless_ignored(b, ignored, labels);
    og_value *weights =
        og_input(node, WEIGHTS) != NULL
            ? og_build_binary(b, &og_op_gather, og_build_working(b, node, WEIGHTS), labels)
            : og_build_filled(b, og_working_dtype(shape.dtype), &shape, 1);
    og_value *losses = og_build(b, &og_op_gather_elements, OG_IN(log_chances, labels),
                                OG_ATTRS(OG_INT_ATTR("axis", 1)));
    losses = og_build_binary(b, &og_op_mul, og_build_unary(b, &og_op_neg, losses), weights);
    losses = unless_ignored(b, ignored, losses);
    const int reduction = og_attr_choice(node, "reduction");
    if (reduction != NONE)
        losses = og_build_unary(b, &og_op_reduce_sum, losses);
    if (reduction == MEAN)
        losses = og_build_binary(
            b, &og_op_div, losses,
            og_build_unary(b, &og_op_reduce_sum, unless_ignored(b, ignored, weights)));
    return og_build_result(b, node, losses);
}

static void expand_likelihood(og_builder *b, const og_node *node, og_value **outputs) {
    outputs[0] = build_loss(b, node, og_build_working(b, node, SCORES));
}

static void expand_cross_entropy(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *log_chances =
        og_build(b, &og_op_log_softmax, OG_IN(og_build_working(b, node, SCORES)),
                 OG_ATTRS(OG_INT_ATTR("axis", 1)));
    outputs[0] = build_loss(b, node, log_chances);
    if (og_output(node, 1) != NULL)
        outputs[1] = og_build_cast(b, log_chances, og_output_type(node, 1)->dtype);
}

#define LOSS(op_name, max_outputs, expansion)                                                      \
    (&(const og_op_def){.name = (op_name),                                                         \
                        .inputs = {2, 3},                                                          \
                        .outputs = {1, max_outputs},                                               \
                        .dtypes = {OG_DTYPES_FLOAT, OG_DTYPES_INDEX},                              \
                        .attrs = {{"reduction", OG_KIND_STRING, .choices = reductions},            \
                                  {"ignore_index", OG_KIND_INT}},                                  \
                        .infer = infer_loss,                                                       \
                        .expand = (expansion)})

const og_op_entry og_loss_ops[] = {
    {LOSS("NegativeLogLikelihoodLoss", 1, expand_likelihood), 12},
    {LOSS("SoftmaxCrossEntropyLoss", 2, expand_cross_entropy), 12},
    {0},
};
