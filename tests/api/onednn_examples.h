/* The rows of op_examples.h for oneDNN's kinds. */
#ifndef OG_TESTS_API_ONEDNN_EXAMPLES_H
#define OG_TESTS_API_ONEDNN_EXAMPLES_H

// clang-format off
#define ONEDNN_WINDOW "strides=2 pads_begin=1 pads_end=0 auto_pad=None data_format=NCX "
#define ONEDNN_CONV ONEDNN_WINDOW "dilations=1 groups=2 weights_format=OIX "
#define ONEDNN_DECONV ONEDNN_WINDOW "dilations=1 groups=2 weights_format=IOX "
#define ONEDNN_RESIZE "mode=linear coordinate_transformation_mode=align_corners data_format=NCX "
#define ONEDNN_CHANNELS "qtype=per_channel axis=0 "

#define ONEDNN_EXAMPLES \
    {"onednn.Abs onednn.Exp onednn.HardSwish onednn.Log onednn.Mish onednn.Reciprocal " \
     "onednn.ReLU onednn.Round onednn.Sigmoid onednn.Sqrt onednn.Square onednn.Tanh " \
     "onednn.Reorder onednn.TypeCast onednn.End", "f[2,3]"}, \
    {"onednn.Wildcard", "f[2,3] b[1]", .never_runs = true}, \
    {"onednn.Clamp", "f[5]", "min=0.3 max=0.6"}, \
    {"onednn.Elu onednn.LeakyReLU", "f[5]", "alpha=0.1"}, \
    {"onednn.GELU", "f[5]", "mode=gelu_tanh"}, \
    {"onednn.HardSigmoid", "f[5]", "alpha=0.1 beta=0.5"}, \
    {"onednn.Pow onednn.SoftPlus", "f[5]", "beta=2"}, \
    {"onednn.AbsBackward onednn.HardSwishBackward onednn.MishBackward", "f[5] f[5]"}, \
    {"onednn.ReLUBackward onednn.SigmoidBackward onednn.SqrtBackward onednn.TanhBackward", \
     "f[5] f[5]", "use_dst=0"}, \
    {"onednn.ClampBackward", "f[5] f[5]", "min=0.3 max=0.6 use_dst=0"}, \
    {"onednn.EluBackward", "f[5] f[5]", "alpha=0.1 use_dst=0"}, \
    {"onednn.GELUBackward", "f[5] f[5]", "mode=gelu_tanh"}, \
    {"onednn.HardSigmoidBackward", "f[5] f[5]", "alpha=0.1 beta=0.5"}, \
    {"onednn.SoftPlusBackward", "f[5] f[5]", "beta=2"}, \
    \
    {"onednn.Add onednn.Subtract onednn.Multiply onednn.Divide onednn.Maximum onednn.Minimum " \
     "onednn.SquaredDifference onednn.GreaterEqual", "f[2,3] f[2,3]", "auto_broadcast=none"}, \
    {"onednn.Select", "b[3] f[2,3] f[]", "auto_broadcast=numpy"}, \
    {"onednn.BiasAdd", "f[2,3,4] f[3]", "data_format=NCX"}, \
    {"onednn.BiasAddBackward", "f[2,3,4]", "data_format=NCX"}, \
    {"onednn.PReLU", "f[2,3,4] f[4]", "data_format=NCX per_channel_broadcast=0"}, \
    {"onednn.PReLUBackward", "f[2,3,4] f[3] f[2,3,4]", "data_format=NCX", 2}, \
    {"onednn.MatMul", "f[3,2] f[4,3] f[4]", "transpose_a=1 transpose_b=1 accumulation_mode=f32"}, \
    \
    {"onednn.Convolution", "f[1,2,5] f[4,1,2] f[4]", ONEDNN_CONV}, \
    {"onednn.ConvolutionBackwardData", "f[1,4,3] f[4,1,2]", \
     ONEDNN_CONV "dst_shape=1,2,6 output_padding=1"}, \
    {"onednn.ConvolutionBackwardWeights", "f[1,2,5] f[1,4,3]", ONEDNN_CONV "weights_shape=4,1,2"}, \
    {"onednn.ConvTranspose", "f[1,4,3] f[4,1,2]", ONEDNN_DECONV "output_padding=1"}, \
    {"onednn.ConvTransposeBackwardData", "f[1,2,5] f[4,1,2]", ONEDNN_DECONV}, \
    {"onednn.ConvTransposeBackwardWeights", "f[1,4,3] f[1,2,5]", \
     ONEDNN_DECONV "weights_shape=4,1,2"}, \
    {"onednn.MaxPool", "f[1,2,5]", ONEDNN_WINDOW "kernel=2 dilations=2 rounding_type=ceil"}, \
    {"onednn.AvgPool", "f[1,2,5]", ONEDNN_WINDOW "kernel=3 exclude_pad=1 rounding_type=ceil"}, \
    {"onednn.MaxPoolBackward", "f[1,2,5] f[1,2,2]", ONEDNN_WINDOW "kernel=2 dilations=2"}, \
    {"onednn.AvgPoolBackward", "f[1,2,2]", ONEDNN_WINDOW "kernel=3 exclude_pad=1 src_shape=1,2,5"}, \
    {"onednn.Interpolate", "f[1,2,3]", ONEDNN_RESIZE "sizes=6"}, \
    {"onednn.Interpolate", "f[1,2,3]", ONEDNN_RESIZE "scales=2"}, \
    {"onednn.InterpolateBackward", "f[1,2,3] f[1,2,6]", ONEDNN_RESIZE "sizes=6"}, \
    {"onednn.InterpolateBackward", "f[1,2,3] f[1,2,6]", ONEDNN_RESIZE "scales=2"}, \
    \
    {"onednn.BatchNormInference", "f[3,2] f[2] f[2] f[2] f[2]", "epsilon=0.1 data_format=NCX"}, \
    {"onednn.BatchNormForwardTraining", "f[3,2] f[2] f[2] f[2] f[2]", \
     "epsilon=0.1 momentum=0.9 data_format=NCX", 5}, \
    {"onednn.BatchNormTrainingBackward", "f[3,2] f[3,2] f[2] f[2] f[2]", \
     "epsilon=0.1 data_format=NCX", 3}, \
    {"onednn.LayerNorm", "f[2,3] f[3] f[3]", \
     "begin_norm_axis=1 use_affine=1 keep_stats=1 epsilon=0.1", 3}, \
    {"onednn.LayerNormBackward", "f[2,3] f[2,3] f[2] f[2] f[3]", \
     "begin_norm_axis=1 use_affine=1 epsilon=0.1", 3}, \
    {"onednn.GroupNorm", "f[1,4,3]", \
     "groups=2 use_affine=0 keep_stats=0 epsilon=0.1 data_format=NCX"}, \
    {"onednn.RMSNorm", "f[2,3] f[3]", "begin_norm_axis=1 epsilon=0.1"}, \
    {"onednn.SoftMax", "f[2,3]", "axis=0 mode=inf_as_zero", 2}, \
    {"onednn.LogSoftmax onednn.GenIndex", "f[2,3]", "axis=0"}, \
    {"onednn.SoftMaxBackward onednn.LogSoftmaxBackward onednn.Concat", "f[2,3] f[2,3]", "axis=0"}, \
    {"onednn.ReduceL1 onednn.ReduceL2 onednn.ReduceMax onednn.ReduceMean onednn.ReduceMin " \
     "onednn.ReduceProd onednn.ReduceSum", "f[2,3]", "axes=1 keep_dims=1"}, \
    \
    {"onednn.Quantize", "f[2,3]", ONEDNN_CHANNELS "scales=0.1,0.01 zps=3,0"}, \
    {"onednn.Dequantize", "u[2,3]", ONEDNN_CHANNELS "scales=0.1,0.01 zps=3,0"}, \
    {"onednn.DynamicQuantize", "f[2,3] f[2]", ONEDNN_CHANNELS}, \
    {"onednn.DynamicDequantize", "u[2,4] f[2,2]", "qtype=per_group group_shape=1,2 axis=1"}, \
    {"onednn.StaticReshape", "f[2,3,2]", "shape=0,-1 special_zero=1"}, \
    {"onednn.StaticTranspose", "f[2,3,2]", "order=1,0,2"}, \
    {"onednn.Dropout", "f[2,3] i[]=7 i[]=1 f[]=0.25", "", 2}
// clang-format on

#endif
