/* The pointwise modes that take more than one primitive. */
#ifndef OG_OPS_HIPDNN_ACTIVATIONS_H
#define OG_OPS_HIPDNN_ACTIVATIONS_H

#include "ir/build.h"

/* Gives a function of `x`, which is not NULL, with the parameters of a Pointwise node. */
typedef og_value *og_hipdnn_function(og_builder *b, const og_node *node, og_value *x);

og_hipdnn_function og_hipdnn_relu, og_hipdnn_elu, og_hipdnn_softplus, og_hipdnn_swish;
og_hipdnn_function og_hipdnn_gelu_tanh, og_hipdnn_rsqrt, og_hipdnn_tan;

/* The derivatives at `x`. */
og_hipdnn_function og_hipdnn_relu_slope, og_hipdnn_elu_slope, og_hipdnn_softplus_slope;
og_hipdnn_function og_hipdnn_swish_slope, og_hipdnn_gelu_slope, og_hipdnn_gelu_tanh_slope;
og_hipdnn_function og_hipdnn_sigmoid_slope, og_hipdnn_tanh_slope;

#endif
