/* Uses of ops, built through the C API. An op or an attribute needs one only if tests/ops/cases
 * lacks it. */
#ifndef OG_TESTS_API_OP_EXAMPLES_H
#define OG_TESTS_API_OP_EXAMPLES_H

#include "attention_examples.h"
#include "flow_examples.h"
#include "hipdnn_examples.h"
#include "microsoft_examples.h"
#include "onednn_examples.h"
#include "quantized_examples.h"
#include "recurrent_examples.h"

#include <stdbool.h>
#include <stddef.h>

/* Kinds, inputs and attributes are lists with spaces between. An input is a type (f, i, n, u or b
 * for float32, int64, int32, uint8 or bool; v for a float32 variable) and a shape, then its
 * elements if it is a constant; or "-" if it is absent. An attribute's text is read by the kind
 * that its schema gives: a tensor as a constant is, and a graph as the one op that it applies to
 * the last input. "Neg,3,1" also has three inputs of its own, and first passes on those from
 * number 1. The type s is the sequence of a float32 input's rows. */
typedef struct op_example {
    const char *kinds, *inputs, *attrs;
    size_t output_count;
    bool never_runs;
    const char *declared; /* the results, written as inputs are, if the op needs them described */
} op_example;

#define WINDOW "pads=1,0,0,1 strides=2,1 dilations=1,2 kernel_shape=2,2 auto_pad=NOTSET "
#define ROI_ALIGN                                                                                  \
    "f[1,1,4,4] f[1,4] i[1]=0",                                                                    \
        "mode=max output_height=2 output_width=3 sampling_ratio=2 spatial_scale=2"
#define REDUCTIONS                                                                                 \
    "ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 "                       \
    "ReduceSumSquare ReduceLogSum ReduceLogSumExp"

// clang-format off
static const op_example op_examples[] = {
    {"Neg Abs Relu Sqrt Reciprocal Exp Log Tanh Sigmoid Floor Ceil Sin Cos Erf IsNaN HardSwish "
     "Softplus Identity Size", "f[2,3]"},
    {"Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Expm1 Log1p Round Sign Mish Softsign", "f[2,3]"},
    {"IsInf", "f[3]", "detect_negative=0 detect_positive=1"},
    {"Not", "b[2,3]"},
    {"BitwiseNot", "u[3]"},
    {"BitwiseAnd BitwiseOr BitwiseXor", "u[2,3] u[3]=1,2,3"},
    {"BitShift", "u[2,3] u[3]=1,2,3", "direction=LEFT"},
    {"Selu-1 Selu", "f[5]", "alpha=0.1 gamma=2"},
    {"Shrink", "f[5]", "bias=0.1 lambd=0.3"},
    {"GeGLU", "f[5] f[5]", "approximate=tanh"},
    {"SwiGLU", "f[5] f[5]", "alpha=2"},
    {"Clip-1 Clip-6", "f[5]", "min=0.3 max=0.6"},
    {"Clip", "f[5] - f[]=0.5"},
    {"Gelu", "f[5]", "approximate=tanh"},
    {"Swish LeakyRelu Elu Celu ThresholdedRelu", "f[5]", "alpha=0.1"},
    {"HardSigmoid", "f[5]", "alpha=0.1 beta=-0.0"},
    {"Cast-1", "f[5]", "to=INT32"},
    {"Cast", "f[5]", "to=10 saturate=0 round_mode=down"},
    {"CastLike", "f[5] i[1]", "saturate=0 round_mode=down"},

    {"Add Sub Mul Div Pow Equal Less LessOrEqual Greater GreaterOrEqual PRelu PRelu-1", "f[2,3] f[3]"},
    {"Add-1 Sub-1 Mul-1 Div-1 Pow-1 Equal-1 Less-1 Greater-1", "f[2,3] f[2]", "broadcast=1 axis=0"},
    {"And Or Xor", "b[2,3] b[3]=1,0,1"},
    {"And-1 Or-1 Xor-1", "b[2,3] b[2]", "broadcast=1 axis=0"},
    {"Mod", "f[3] f[3]", "fmod=1"},
    {"Min Max Sum Mean", "f[3] f[2,3] f[]"},
    {"Where", "b[3] f[2,3] f[]"},

    {"Concat Concat-1", "f[2,3] f[1,3] f[0,3]", "axis=0"},
    {"Pad-1", "f[3]", "paddings=1,2 mode=reflect value=1"},
    {"Pad-2", "f[3]", "pads=1,2 mode=constant value=1"},
    {"Pad", "f[2,3] i[2]=1,2 - i[1]=-1", "mode=edge"},
    {"Tile-1", "f[2,3] f[]=2 f[]=1"},
    {"Tile", "f[2,3] i[2]=1,2"},
    {"Trilu", "f[3,3] i[]=1", "upper=0"},
    {"Reshape-1", "f[2,3]", "shape=3,2"},
    {"Reshape", "f[2,3] i[2]=3,-1", "allowzero=1"},
    {"Flatten Softmax Softmax-1 LogSoftmax LogSoftmax-1 Hardmax Hardmax-1 LogCumSumExp", "f[2,3,2]", "axis=-2"},
    {"Squeeze Unsqueeze", "f[2,1]", "axes=1"},
    {"Transpose", "f[2,3,2]", "perm=1,0,2"},
    {"Slice-1", "f[2,5]", "starts=1 ends=9223372036854775807 axes=1"},
    {"Slice", "f[5] i[1]=4 i[1]=0 - i[1]=-2"},
    {"Split", "f[2,5]", "axis=1 split=2,3"},
    {"Split", "f[7]", "num_outputs=3"},
    {"Expand", "f[3] i[2]=2,1"},
    {"Gather GatherElements", "f[2,3] i[2,1]=2,0", "axis=1"},
    {"GatherND", "f[2,3] i[2,1]=2,0", "batch_dims=1"},
    {"ScatterND ScatterND-29", "f[3] i[2,1]=2,0 f[2]", "reduction=add"},
    {"ScatterElements ScatterElements-29", "f[2,3] i[2,1]=2,0 f[2,1]", "axis=1 reduction=add"},
    {"Scatter", "f[2,3] i[2,1]=2,0 f[2,1]", "axis=1"},
    {"CenterCropPad", "f[2,3] i[1]=5", "axes=1"},
    {"EyeLike", "f[2,3]", "dtype=6 k=1"},
    {"OneHot-9 OneHot", "i[2]=1,-1 i[]=3 f[2]", "axis=0"},
    {"ReverseSequence", "f[2,3] i[2]=2,3", "batch_axis=0 time_axis=1"},

    {"RandomUniform", "", "shape=2,3 dtype=10 seed=1 low=2 high=3"},
    {"RandomNormal", "", "shape=2,3 dtype=10 seed=1 mean=2 scale=3"},
    {"RandomUniformLike", "f[3]", "dtype=10 seed=1 low=2 high=3"},
    {"RandomNormalLike", "f[3]", "dtype=10 seed=1 mean=2 scale=3"},
    {"Bernoulli", "f[3]", "dtype=9 seed=1"},
    {"Multinomial", "f[2,3]", "dtype=7 seed=1 sample_size=4"},
    {"Dropout-1", "f[3]", "ratio=0.2 is_test=1", 2},
    {"Dropout", "f[3]", "ratio=0.2 seed=-7", 2},

    {"Constant", "", "value=f[2,1]=0.1,3"},
    {"Constant", "", "sparse_value=i[3]=0,7,0"},
    {"Constant", "", "value_int=-9223372036854775808"},
    {"Constant", "", "value_ints="},
    {"Constant", "", "value_float=-inf"},
    {"Constant", "", "value_floats=0.1,1e-40,nan"},
    {"ConstantOfShape", "i[2]=2,3", "value=b[1]=1"},
    {"Range", "f[]=1 f[]=3 f[]=0.5", "stash_type=1"},
    {"Shape", "f[2,3,4]", "start=1 end=-1"},
    {"If", "b[] f[3]", "then_branch=Neg else_branch=Sqrt"},
    {"Assign", "v[3] f[3]"},

    {"MatMul", "f[2,3] f[3,2]"},
    {"Gemm", "f[3,2] f[4,3] f[4]", "alpha=2 beta=0.5 transA=1 transB=1 broadcast=1"},
    {"Conv", "f[1,2,4,4] f[2,1,2,2] f[2]", WINDOW "group=2"},
    {"ConvTranspose", "f[1,2,4,4] f[2,1,2,2]", WINDOW "group=2 output_padding=1,0"},
    {"ConvTranspose", "f[1,1,3] f[1,1,2]", "output_shape=4"},
    {"ScaledDotProductAttention", "f[1,4,3,2] f[1,2,3,2] f[1,2,3,2]", "scale=0.5 is_causal=1"},
    {"MaxPool", "f[1,2,4,4]", WINDOW "ceil_mode=1 storage_order=1", 2},
    {"AveragePool", "f[1,2,4,4]", WINDOW "ceil_mode=1 count_include_pad=1"},
    {"GlobalAveragePool GlobalMaxPool", "f[1,2,3]"},
    {"hipdnn.ResampleFwd", "f[1,2,5]", "window=3 stride=2 pre_padding=1 post_padding=0 "
     "resample_mode=maxpool padding_mode=zero_pad generate_index=1"},
    {"Resize-10", "f[1,1,3] f[3]=1,1,2", "mode=linear"},
    {"Resize", "f[1,4] - - i[1]=3", "mode=cubic coordinate_transformation_mode=asymmetric axes=1 "
     "nearest_mode=floor keep_aspect_ratio_policy=not_larger cubic_coeff_a=-0.5 antialias=1 "
     "extrapolation_value=2 exclude_outside=1"},

    {"LayerNormalization", "f[2,3] f[2,3]", "axis=0 epsilon=0.1 stash_type=1", 3},
    {"RMSNormalization", "f[2,3] f[2,3]", "axis=0 epsilon=0.1 stash_type=1"},
    {"InstanceNormalization", "f[1,2,3] f[2] f[2]", "epsilon=0.1"},
    {"GroupNormalization-18", "f[1,4,3] f[2] f[2]", "num_groups=2 epsilon=0.1"},
    {"GroupNormalization", "f[1,4,3] f[4] f[4]", "num_groups=2 epsilon=0.1 stash_type=1"},
    {"BatchNormalization", "f[3,2] f[2] f[2] f[2] f[2]", "epsilon=0.1 momentum=0.5 training_mode=1", 3},
    {"BatchNormalization", "f[3,2] f[2] f[2] f[2] f[2]", "spatial=1 is_test=1"},
    {REDUCTIONS, "f[2,3]", "axes=1 keepdims=0 noop_with_empty_axes=1"},
    {REDUCTIONS, "f[2,3] i[1]=0"},
    {"ArgMax ArgMin", "f[2,3]", "axis=1 keepdims=0 select_last_index=1"},
    {"CumSum CumProd", "f[2,3] i[]=1", "exclusive=1 reverse=1"},
    {"LpPool-1 LpPool", "f[1,2,4,4]", WINDOW "ceil_mode=1 p=3"},
    {"GlobalLpPool-1 GlobalLpPool", "f[1,2,3]", "p=3"},
    {"LpNormalization", "f[2,3]", "axis=0 p=1"},
    {"LRN", "f[1,4,2]", "size=3 alpha=0.5 beta=0.6 bias=2"},
    {"MeanVarianceNormalization", "f[2,3]", "axes=1 epsilon=0.1"},
    {"NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", "f[2,3] i[2]=1,2 f[3]", "reduction=sum ignore_index=2"},
    {"GroupedMatMul", "f[2,3] f[2,4,3] i[2,1]=1,0", "transB=1"},
    {"TfIdfVectorizer", "i[2,3]", "mode=TFIDF min_gram_length=1 max_gram_length=2 max_skip_count=1 "
     "ngram_counts=0,1 ngram_indexes=1,0 pool_int64s=1,0,1 weights=2,3"},

    {"DFT-17", "f[2,4,1]", "axis=0 inverse=1 onesided=0"},
    {"DFT", "f[2,4,1] i[]=6", "inverse=0 onesided=1"},
    {"STFT", "f[1,8,1] i[]=2 f[4]", "onesided=0"},
    {"HannWindow BlackmanWindow HammingWindow-17", "i[]=5", "periodic=0 output_datatype=11"},
    {"HammingWindow", "i[]=5", "periodic=0 output_datatype=11 alpha=0.6 beta=0.4"},
    {"MelWeightMatrix", "i[]=2 i[]=16 i[]=8000 f[]=0 f[]=4000", "output_datatype=11"},

    {"DepthToSpace SpaceToDepth", "f[1,4,2,2]", "blocksize=2 mode=CRD"},
    {"MaxUnpool", "f[1,1,2] i[1,1,2]=0,2", "kernel_shape=2 strides=2 pads=1,0"},
    {"Col2Im", "f[1,2,2] i[1]=4 i[1]=2", "strides=2 dilations=2 pads=1,0"},
    {"Upsample-1", "f[1,1,2,2]", "mode=bilinear height_scale=2 width_scale=1.5"},
    {"Upsample-7", "f[1,3]", "mode=linear scales=1,2"},
    {"Upsample", "f[1,3] f[2]=1,2", "mode=linear"},
    {"GridSample-16 GridSample", "f[1,1,3,3] f[1,2,2,2]", "mode=nearest padding_mode=border align_corners=1"},
    {"AffineGrid", "f[1,2,3] i[4]=1,1,2,2", "align_corners=1"},
    {"DeformConv", "f[1,2,4] f[2,1,2] f[1,4,2]", "kernel_shape=2 strides=2 dilations=2 pads=1,0 group=2 offset_group=2"},
    {"MaxRoiPool", "f[1,1,4,4] f[1,5]=0,0,0,6,6", "pooled_shape=2,2 spatial_scale=0.5"},
    {"RoiAlign-10", ROI_ALIGN},
    {"RoiAlign", ROI_ALIGN " coordinate_transformation_mode=output_half_pixel"},

    FLOW_EXAMPLES,
    RECURRENT_EXAMPLES,
    QUANTIZED_EXAMPLES,
    MICROSOFT_EXAMPLES,
    ONEDNN_EXAMPLES,
    ATTENTION_EXAMPLES,
    HIPDNN_EXAMPLES,
};
// clang-format on

#endif
