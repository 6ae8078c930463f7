#include "ops/hipdnn/common.h"

bool og_hipdnn_is_wide(og_dtype dtype) {
    return dtype != OG_F32 && og_dtype_bits(dtype) >= 32;
}

og_dtype og_hipdnn_working_dtype(const og_node *node) {
    return og_hipdnn_is_wide(og_input_type(node, 0)->dtype) ||
                   og_hipdnn_is_wide(og_output_type(node, 0)->dtype)
               ? OG_F64
               : OG_F32;
}

const og_type *og_hipdnn_declared(const og_node *node, int output) {
    return og_output(node, output) != NULL ? node->outputs[output]->declared : og_untyped;
}

void og_hipdnn_set_result(const og_node *node, og_type *outputs, int output, const og_type *like) {
    if (output >= node->output_count)
        return;
    const og_dtype declared = og_hipdnn_declared(node, output)->dtype;
    const og_dtype usual = og_dtype_in(like->dtype, OG_DTYPES_ALL) ? like->dtype : OG_F32;
    outputs[output] = *like;
    outputs[output].dtype = declared != OG_DTYPE_UNSET ? declared : usual;
}

og_status og_hipdnn_check_pair(const og_node *node, int first, const char *roles, og_error *err) {
    if ((og_input(node, first) == NULL) != (og_input(node, first + 1) == NULL))
        return og_fail(err, OG_INVALID_GRAPH, "%s come both or not at all", roles);
    return OG_OK;
}

og_value *og_hipdnn_operand(og_builder *b, const og_node *node, int input) {
    return og_build_cast(b, og_input(node, input), og_hipdnn_working_dtype(node));
}

og_value *og_hipdnn_scalar(og_builder *b, const og_node *node, int input) {
    return og_build_shaped(b, og_hipdnn_operand(b, node, input), &(og_type){0});
}

void og_hipdnn_give(og_builder *b, const og_node *node, og_value **outputs, int output,
                    og_value *x) {
    if (og_output(node, output) == NULL)
        return;
    const og_type *type = og_output_type(node, output);
    outputs[output] = og_build_shaped(b, og_build_cast(b, x, type->dtype), type);
}

og_value *og_hipdnn_inverse_deviation(og_builder *b, og_value *variance, og_value *epsilon) {
    og_value *sum = og_build_binary(b, &og_op_add, variance, epsilon);
    return og_build_unary(b, &og_op_reciprocal, og_build_unary(b, &og_op_sqrt, sum));
}

og_moments og_hipdnn_moments(og_builder *b, og_value *x, unsigned axes, bool centres,
                             og_value *epsilon) {
    og_moments moments = {centres ? og_build_reduce(b, &og_op_reduce_mean, x, axes) : NULL};
    og_value *centred = centres ? og_build_binary(b, &og_op_sub, x, moments.mean) : x;
    og_value *squares = og_build_binary(b, &og_op_mul, centred, centred);
    moments.variance = og_build_reduce(b, &og_op_reduce_mean, squares, axes);
    moments.inverse_deviation = og_hipdnn_inverse_deviation(b, moments.variance, epsilon);
    return moments;
}

void og_hipdnn_give_gradients(og_builder *b, const og_node *node, og_value **outputs,
                              og_norm_forward forward, og_value *epsilon) {
    if (forward.inverse_deviation == NULL) {
        if (epsilon == NULL)
            epsilon = og_build_scalar(b, og_hipdnn_working_dtype(node), 1e-5);
        const og_moments moments = og_hipdnn_moments(b, forward.x, forward.axes, true, epsilon);
        forward.mean = moments.mean;
        forward.inverse_deviation = moments.inverse_deviation;
    }
    const og_norm_gradients gradients =
        og_build_norm_backward(b, &forward, og_hipdnn_operand(b, node, 0));
    og_hipdnn_give(b, node, outputs, 0, gradients.dx);
    og_hipdnn_give(b, node, outputs, 1, gradients.dscale);
    og_hipdnn_give(b, node, outputs, 2, gradients.dbias);
}

const og_op_entry og_hipdnn_ops[] = {
    {&og_op_hipdnn_conv_fwd},
    {&og_op_hipdnn_conv_bwd},
    {&og_op_hipdnn_conv_wrw},
    {&og_op_hipdnn_batchnorm},
    {&og_op_hipdnn_batchnorm_inference},
    {&og_op_hipdnn_batchnorm_variance},
    {&og_op_hipdnn_batchnorm_backward},
    {&og_op_hipdnn_layernorm},
    {&og_op_hipdnn_layernorm_backward},
    {&og_op_hipdnn_rmsnorm},
    {&og_op_hipdnn_rmsnorm_backward},
    {&og_op_hipdnn_matmul},
    {&og_op_hipdnn_pointwise},
    {&og_op_hipdnn_reduction},
    {&og_op_hipdnn_resample_bwd},
    {&og_op_hipdnn_sdpa},
    {&og_op_hipdnn_sdpa_backward},
    {&og_op_hipdnn_dequantize},
    {&og_op_hipdnn_quantize},
    {&og_op_hipdnn_custom},
    {0},
};
