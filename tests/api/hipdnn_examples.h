/* The rows of op_examples.h for hipDNN's nodes, apart from attention and forward resampling. */
#ifndef OG_TESTS_API_HIPDNN_EXAMPLES_H
#define OG_TESTS_API_HIPDNN_EXAMPLES_H

// clang-format off
#define HIPDNN_WINDOW "pre_padding=1 post_padding=0 stride=2 "
#define HIPDNN_CONV HIPDNN_WINDOW "dilation=1 conv_mode=CONVOLUTION"
#define HIPDNN_CHANNELS " f[1,2] f[1,2] f[1,2] f[1,2] "

#define HIPDNN_EXAMPLES \
    {"hipdnn.ConvolutionFwd", "f[1,4,5] f[2,2,3]", HIPDNN_CONV}, \
    {"hipdnn.ConvolutionBwd", "f[1,2,2] f[2,2,3]", HIPDNN_CONV, .declared = "f[1,4,5]"}, \
    {"hipdnn.ConvolutionWrw", "f[1,4,5] f[1,2,2]", HIPDNN_CONV, .declared = "f[2,2,3]"}, \
    {"hipdnn.Batchnorm", "f[3,2] f[1,2] f[1,2] f[1]=0.1 f[1,2] f[1,2] f[1]", NULL, 5}, \
    {"hipdnn.BatchnormInference", "f[3,2]" HIPDNN_CHANNELS}, \
    {"hipdnn.BatchnormInferenceVarianceExt", "f[3,2]" HIPDNN_CHANNELS "f[1]=0.1"}, \
    {"hipdnn.BatchnormBackward", "f[3,2] f[3,2] - - f[1,2]"}, \
    {"hipdnn.Layernorm", "f[2,3] f[3] f[3] f[1]", "normalized_dim_count=1 forward_phase=TRAINING", 3}, \
    {"hipdnn.LayernormBackward", "f[2,3] f[2,3] f[3] f[2,1] f[2,1]", "normalized_dim_count=1"}, \
    {"hipdnn.RMSNorm", "f[2,3] f[1,3] f[1]=0.1 f[1,3]", "forward_phase=TRAINING", 2}, \
    {"hipdnn.RMSNormBackward", "f[2,3] f[2,3] f[1,3] f[2,1]", NULL, 3}, \
    {"hipdnn.Matmul", "f[4,2,3] f[2,3,2]"}, \
    {"hipdnn.Pointwise", "f[2,3] f[3]", "operation=relu_bwd relu_lower_clip=0.2 " \
     "relu_upper_clip=0.9 relu_lower_clip_slope=0.1 swish_beta=2 elu_alpha=2 softplus_beta=2"}, \
    {"hipdnn.Pointwise", "f[2,3]", "operation=gen_index axis_tensor_uid=1"}, \
    {"hipdnn.Reduction", "f[2,3]", "mode=norm2 is_deterministic=1", .declared = "f[2,1]"}, \
    {"hipdnn.ResampleBwd", "f[1,1,2] i[1,1,2]=1,-1", \
     HIPDNN_WINDOW "window=3 resample_mode=maxpool padding_mode=zero_pad"}, \
    {"hipdnn.BlockScaleDequantize", "u[2,3] f[2,2]", "block_size=2 is_negative_scale=1"}, \
    {"hipdnn.BlockScaleQuantize", "f[4,1]", "block_size=2 axis=0 transpose=1", \
     .declared = "f[4,1] f[2,1]"}, \
    {"hipdnn.CustomOp", "f[2] i[1]", "custom_op_id=example data=0,255", .never_runs = true, \
     .declared = "b[3] f[]"}
// clang-format on

#endif
