/* Typed shorthands for og_graph_add_op. Each adds one node, or nothing if it fails, and gives the
 * node's result. An optional input, `params`, `name` and the places for results may be NULL. A
 * parameter that is left zero, or a list that is left empty, leaves its attribute unset. */
#ifndef OPGRAPH_LAYERS_H
#define OPGRAPH_LAYERS_H

#include "opgraph/node.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct og_conv_params {
    size_t struct_size;
    const char *name;
    og_ints pads; /* before each spatial axis, and then after each */
    og_ints strides, dilations;
    int64_t groups;
} og_conv_params;

/* "Conv" of x [N, C, ...] and weights [M, C / groups, ...], with an optional bias [M]. */
OG_API OG_NODISCARD og_status og_graph_add_conv(og_graph *graph, og_value *x, og_value *weights,
                                                og_value *bias, const og_conv_params *params,
                                                og_value **out_y, og_error *err);

/* "MatMul", as in NumPy. */
OG_API OG_NODISCARD og_status og_graph_add_matmul(og_graph *graph, og_value *a, og_value *b,
                                                  const char *name, og_value **out_y,
                                                  og_error *err);

/* An op of up to three inputs at its default attributes, such as "Relu", "Add" or "Where". */
OG_API OG_NODISCARD og_status og_graph_add_pointwise(og_graph *graph, const char *kind, og_value *a,
                                                     og_value *b, og_value *c, const char *name,
                                                     og_value **out_y, og_error *err);

typedef struct og_norm_params {
    size_t struct_size;
    const char *name;
    double epsilon; /* the default is 1e-5 */
    int axis_count; /* of the last axes, over which a layer or an RMS norm runs; the default is 1 */
} og_norm_params;

/* "LayerNormalization". The bias is optional. */
OG_API OG_NODISCARD og_status og_graph_add_layer_norm(og_graph *graph, og_value *x, og_value *scale,
                                                      og_value *bias, const og_norm_params *params,
                                                      og_value **out_y, og_error *err);

/* "RMSNormalization". */
OG_API OG_NODISCARD og_status og_graph_add_rms_norm(og_graph *graph, og_value *x, og_value *scale,
                                                    const og_norm_params *params, og_value **out_y,
                                                    og_error *err);

/* "BatchNormalization" for inference, of x [N, C, ...] by four vectors [C]. */
OG_API OG_NODISCARD og_status og_graph_add_batch_norm(og_graph *graph, og_value *x, og_value *scale,
                                                      og_value *bias, og_value *mean,
                                                      og_value *variance,
                                                      const og_norm_params *params,
                                                      og_value **out_y, og_error *err);

typedef struct og_attention_params {
    size_t struct_size;
    const char *name;
    double scale;
    bool has_scale; /* the default is 1 / sqrt(D) */
    bool is_causal; /* query i sees only the keys up to i */
} og_attention_params;

/* "ScaledDotProductAttention", as in PyTorch: softmax(scale * q k^T + mask) v.
 *
 * q [..., H, L, D], k [..., Hk, S, D] and v [..., Hv, S, W] have one rank, of 2 or more, and give
 * [..., H, L, W]. The leading axes broadcast. Hk divides H, and head h uses head h / (H / Hk) of k;
 * likewise of v. The optional mask broadcasts to [..., H, L, S]. One of floats is added, and one of
 * bools is true where a key is seen. With a mask, a query whose weights are not numbers, such as
 * one that sees no key, gives zeros. */
OG_API OG_NODISCARD og_status og_graph_add_attention(og_graph *graph, og_value *q, og_value *k,
                                                     og_value *v, og_value *mask,
                                                     const og_attention_params *params,
                                                     og_value **out_y, og_error *err);

/* The attribute "resample_mode" holds the string beside each. */
typedef enum og_resample_mode {
    OG_RESAMPLE_UNSET = 0,
    OG_RESAMPLE_MAX = 1,                     /* "maxpool" */
    OG_RESAMPLE_AVERAGE_EXCLUDE_PADDING = 2, /* "avgpool_exclude_padding": 0 if that is all */
    OG_RESAMPLE_AVERAGE_INCLUDE_PADDING = 3  /* "avgpool_include_padding" */
} og_resample_mode;

/* What padding is to a maximum, and likewise the attribute "padding_mode". */
typedef enum og_padding_mode {
    OG_PADDING_UNSET = 0,
    /* "neg_inf_pad", the default: it is skipped, and alone gives the lowest finite number. */
    OG_PADDING_NEGATIVE_INFINITY = 1,
    OG_PADDING_ZERO = 2 /* "zero_pad": it competes as 0 */
} og_padding_mode;

typedef enum og_flag { OG_FLAG_UNSET = 0, OG_FLAG_FALSE = 1, OG_FLAG_TRUE = 2 } og_flag;

/* The lists have an entry for each spatial axis. `mode` and `window` must be given. */
typedef struct og_resample_params {
    size_t struct_size;
    const char *name;
    og_resample_mode mode;
    og_padding_mode padding_mode;
    og_ints window, stride, pre_padding, post_padding;
    og_flag generate_index; /* only a maximum can */
} og_resample_params;

/* "hipdnn.ResampleFwd", hipDNN's pooling of x [N, C, ...]. An axis of length n gives
 * (n + pre_padding + post_padding - window) / stride + 1.
 *
 * The index is NULL unless `generate_index` is true. It holds the row-major position of each first
 * maximum in its own channel, or -1 where padding wins. It is int32 unless it is declared as int8;
 * a type that is too narrow for the positions is refused when the graph is compiled. */
OG_API OG_NODISCARD og_status og_graph_add_resample(og_graph *graph, og_value *x,
                                                    const og_resample_params *params,
                                                    og_value **out_y, og_value **out_index,
                                                    og_error *err);

#ifdef __cplusplus
}
#endif

#endif
