/* Softmax, its logarithm, and its limit Hardmax. */
#include "ops/family.h"
#include "ops/scalar.h"
#include "ops/walk.h"

static og_status run_softmax(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_type *type = og_input_type(args->node, 0);
    const unsigned axis = 1U << og_axis_of(args->node);
    const void *x = args->inputs[0];
    og_walk rows = og_walk_axes(type, ~axis), row = og_walk_axes(type, axis);
    OG_FOR_STEPS_OF (args, &rows) {
        double largest = -INFINITY, sum = 0;
        row.at[0] = rows.at[0];
        OG_FOR_STEPS (&row) {
            largest = fmax(largest, og_real_at(x, type->dtype, row.at[0]));
        }
        OG_FOR_STEPS (&row) {
            sum += exp(og_real_at(x, type->dtype, row.at[0]) - largest);
        }
        OG_FOR_STEPS (&row) {
            const double weight = exp(og_real_at(x, type->dtype, row.at[0]) - largest);
            og_store_double(args->outputs[0], type->dtype, row.at[0], weight / sum);
        }
    }
    return OG_OK;
}

/* A maximum adds 1 to the sum. That is kept apart, or it would swallow terms that are far smaller,
 * and a confident prediction's loss with them. */
static void expand_log_softmax(og_builder *b, const og_node *node, og_value **outputs) {
    const og_dtype dtype = og_working_dtype(og_input_type(node, 0)->dtype);
    const unsigned axis = 1U << og_axis_of(node);
    og_value *x = og_build_working(b, node, 0);
    x = og_build_binary(b, &og_op_sub, x, og_build_reduce(b, &og_op_reduce_max, x, axis));
    og_value *ones = og_build_cast(b, og_build_with_scalar(b, &og_op_equal, x, 0), dtype);
    og_value *rest = og_build_binary(b, &og_op_sub, og_build_unary(b, &og_op_exp, x), ones);
    og_value *ties =
        og_build_with_scalar(b, &og_op_sub, og_build_reduce(b, &og_op_reduce_sum, ones, axis), 1);
    rest = og_build_binary(b, &og_op_add, og_build_reduce(b, &og_op_reduce_sum, rest, axis), ties);
    outputs[0] =
        og_build_result(b, node, og_build_binary(b, &og_op_sub, x, og_build_log1p(b, rest)));
}

static void expand_hardmax(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *x = outputs[0] = og_input(node, 0);
    const og_type *type = og_input_type(node, 0);
    const int axis = og_axis_of(node);
    if (type->dims[axis] == 0)
        return;
    og_value *winner = og_build(b, &og_op_arg_max, OG_IN(x), OG_ATTRS(OG_INT_ATTR("axis", axis)));
    og_value *positions = og_build_positions(b, type->dims[axis], type->rank - 1 - axis);
    outputs[0] = og_build_result(b, node, og_build_binary(b, &og_op_equal, positions, winner));
}

/* Before opset 13, all later axes join the one that is named. The row's detail is the new op. */
static void expand_joined(og_builder *b, const og_node *node, og_value **outputs) {
    const og_type *type = og_input_type(node, 0);
    const int axis = og_axis_of(node);
    og_type joined = *type;
    joined.dims[axis] = og_product(type->dims + axis, type->rank - axis);
    og_value *x = og_input(node, 0);
    if (og_product(type->dims + axis + 1, type->rank - axis - 1) == 1) {
        outputs[0] = og_build(b, node->op->detail, OG_IN(x), OG_ATTRS(OG_INT_ATTR("axis", axis)));
    } else if (og_product(type->dims + axis, type->rank - axis - 1) == 1) {
        outputs[0] = og_build_unary(b, node->op->detail, x);
    } else {
        x = og_build_unary(b, node->op->detail, og_build_reshape(b, x, axis + 1, joined.dims));
        outputs[0] = og_build_reshape(b, x, type->rank, type->dims);
    }
}

#define ALONG_AXIS(name, default_axis)                                                             \
    OG_ROW(name, 1, 1), .dtypes = {OG_DTYPES_FLOAT},                                               \
                        .attrs = {{"axis", OG_KIND_INT, {.i = (default_axis)}}},                   \
                        .infer = og_infer_along_axis

const og_op_def og_op_softmax = {ALONG_AXIS("Softmax", -1), .reference = run_softmax};
const og_op_def og_op_log_softmax = {ALONG_AXIS("LogSoftmax", -1), .expand = expand_log_softmax};
static const og_op_def softmax_1 = {ALONG_AXIS("Softmax-1", 1), .detail = &og_op_softmax,
                                    .expand = expand_joined};
static const og_op_def log_softmax_1 = {ALONG_AXIS("LogSoftmax-1", 1), .detail = &og_op_log_softmax,
                                        .expand = expand_joined};
static const og_op_def hardmax = {ALONG_AXIS("Hardmax", -1), .expand = expand_hardmax};
static const og_op_def hardmax_1 = {ALONG_AXIS("Hardmax-1", 1), .detail = &hardmax,
                                    .expand = expand_joined};

const og_op_entry og_softmax_ops[] = {
    {&softmax_1, 1},
    {&og_op_softmax, 13},
    {&log_softmax_1, 1},
    {&og_op_log_softmax, 13},
    {&hardmax_1, 1},
    {&hardmax, 13},
    {0},
};
