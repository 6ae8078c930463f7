/* hipDNN's nodes. docs/hipdnn.md lists their ports. */
#ifndef OG_OPS_HIPDNN_HIPDNN_H
#define OG_OPS_HIPDNN_HIPDNN_H

#include "ir/op.h"

/* A kind is this, and then the node's type without "Attributes". */
#define OG_HIPDNN_PREFIX "hipdnn."

extern const og_op_def og_op_hipdnn_conv_fwd, og_op_hipdnn_conv_bwd, og_op_hipdnn_conv_wrw;
extern const og_op_def og_op_hipdnn_batchnorm, og_op_hipdnn_batchnorm_backward;
extern const og_op_def og_op_hipdnn_batchnorm_inference, og_op_hipdnn_batchnorm_variance;
extern const og_op_def og_op_hipdnn_layernorm, og_op_hipdnn_layernorm_backward;
extern const og_op_def og_op_hipdnn_rmsnorm, og_op_hipdnn_rmsnorm_backward;
extern const og_op_def og_op_hipdnn_matmul, og_op_hipdnn_pointwise, og_op_hipdnn_reduction;
extern const og_op_def og_op_hipdnn_resample_bwd, og_op_hipdnn_custom;
extern const og_op_def og_op_hipdnn_sdpa, og_op_hipdnn_sdpa_backward;
extern const og_op_def og_op_hipdnn_dequantize, og_op_hipdnn_quantize;

#endif
