/* The op registry, and the rows that expansions, rules and engines refer to. Unless a comment says
 * otherwise, a row's ports and attributes are those of the ONNX op of the same name. */
#ifndef OG_OPS_OPS_H
#define OG_OPS_OPS_H

#include "ir/build.h"

/* The newest ONNX opset whose changes the rows cover. */
enum { OG_NEWEST_OPSET = 29, OG_MAX_ATTR_SPANS = 5 };

/* The opsets that have an attribute: `since` and later ones, up to but without `until`, if that is
 * set. An attribute that has a span but is not in the row has no effect on results. */
typedef struct og_attr_span {
    const char *name;
    int since, until;
} og_attr_span;

/* A row, and the ONNX opsets in which it is the op of its name. A form that the common row
 * can't hold has a row of its own, named after its first opset, such as "Clip-6". */
typedef struct og_op_entry {
    const og_op_def *op;
    int since;                             /* until a later row takes over; 0 if ONNX lacks it */
    og_attr_span attrs[OG_MAX_ATTR_SPANS]; /* those that only some of these opsets have */
} og_op_entry;

/* NULL if all of the entry's opsets have the attribute, or none. */
const og_attr_span *og_op_entry_span(const og_op_entry *entry, const char *name);

/* What the ONNX op of that name is in `opset`; NULL if nothing. */
const og_op_entry *og_op_find_in_opset(const char *name, int64_t opset);

/* The ONNX domain that a kind starts with, as "com.microsoft.Gelu" does; NULL if none. */
const char *og_op_onnx_domain(const char *kind);

/* That of the built-in row of that name; NULL if there is none. */
const og_op_entry *og_op_find_entry(const char *kind);

/* The row of that name among the built-in ones and the context's; NULL if there is none. */
const og_op_def *og_op_find(const og_context *context, const char *name);

/* The same for a kind that a caller asks for, which may be NULL. Internal ones are refused. */
OG_NODISCARD og_status og_op_find_listed(const og_context *context, const char *kind,
                                         const og_op_def **out_op, og_error *err);

/* Refuses, by its name, an ONNX element type that is no og_dtype. */
OG_NODISCARD og_status og_check_dtype_code(int64_t code, og_error *err);

/* Refuses a rank above OG_MAX_RANK. */
OG_NODISCARD og_status og_check_rank_limit(int64_t rank, og_error *err);

/* Elementwise primitives. Min and Max are variadic. */
extern const og_op_def og_op_add, og_op_sub, og_op_mul, og_op_div, og_op_pow, og_op_min, og_op_max;
extern const og_op_def og_op_neg, og_op_abs, og_op_sqrt, og_op_reciprocal, og_op_exp, og_op_log;
extern const og_op_def og_op_sin, og_op_cos, og_op_erf, og_op_tanh, og_op_floor, og_op_ceil;
extern const og_op_def og_op_round, og_op_sign, og_op_atan;
extern const og_op_def og_op_equal, og_op_less, og_op_less_or_equal, og_op_greater;
extern const og_op_def og_op_greater_or_equal, og_op_and, og_op_or, og_op_xor, og_op_not;
extern const og_op_def og_op_mod, og_op_is_nan, og_op_where, og_op_cast;
extern const og_op_def og_op_relu, og_op_clip, og_op_sigmoid, og_op_gelu;
/* x * Sigmoid(alpha * x): SiLU at the default alpha of 1. */
extern const og_op_def og_op_swish;

/* Views. */
extern const og_op_def og_op_identity, og_op_reshape, og_op_transpose, og_op_slice, og_op_expand;

/* Primitives that move elements. */
extern const og_op_def og_op_concat, og_op_gather, og_op_gather_nd, og_op_resize;
extern const og_op_def og_op_gather_elements, og_op_scatter_elements, og_op_scatter_nd;
/* A Concat that lengthens a cache. With "in_place", its result has the cache's memory and strides.
 */
extern const og_op_def og_op_append;

/* Primitives that combine elements. */
extern const og_op_def og_op_matmul, og_op_conv, og_op_conv_transpose;
extern const og_op_def og_op_max_pool, og_op_average_pool;
extern const og_op_def og_op_reduce_mean, og_op_reduce_sum, og_op_reduce_max, og_op_reduce_min;
extern const og_op_def og_op_reduce_prod, og_op_arg_max, og_op_arg_min, og_op_cum_sum;
extern const og_op_def og_op_softmax;     /* over one axis, as from opset 13 */
extern const og_op_def og_op_log_softmax; /* the same, but a composite */

/* Normalisations. GroupNormalization has a scale and a bias per channel, as from opset 21.
 * BatchNormalization is a composite, and includes the training and the non-spatial forms. */
extern const og_op_def og_op_batch_norm, og_op_instance_norm, og_op_group_norm;
extern const og_op_def og_op_layer_norm, og_op_rms_norm;

extern const og_op_def og_op_constant, og_op_shape, og_op_range;

/* "FusedAttention", which ops/fused_attention.h describes. */
extern const og_op_def og_op_attention;

/* Adds what a node stands for, which may be a user's: with conversions to its compute type, and
 * from there to its results' types. Changes `inputs`. */
void og_build_converted(og_builder *b, const og_node *node, og_value **inputs, og_value **outputs);

/* Adds all the nodes of `source`, which is sorted, with `inputs` standing for its inputs, and gives
 * the values that stand for its outputs. `source` must outlive the builder's graph. */
void og_build_graph(og_builder *b, const og_graph *source, og_value *const *inputs,
                    og_value **outputs);

/* The same as the whole of the builder's graph, which gets the outputs and loses its dead nodes. */
OG_NODISCARD og_status og_build_whole_graph(og_builder *b, const og_graph *source,
                                            og_value *const *inputs);

/* Shorthands for the builder. */
og_value *og_build_unary(og_builder *b, const og_op_def *op, og_value *x);
og_value *og_build_binary(og_builder *b, const og_op_def *op, og_value *x, og_value *y);
/* These two give `x` itself where they would change nothing. */
og_value *og_build_cast(og_builder *b, og_value *x, og_dtype dtype);
og_value *og_build_scaled(og_builder *b, og_value *x, double factor);
/* A binary op whose second input is a scalar of x's type. */
og_value *og_build_with_scalar(og_builder *b, const og_op_def *op, og_value *x, double y);
og_value *og_build_reshape(og_builder *b, og_value *x, int rank, const int64_t *dims);
og_value *og_build_expand(og_builder *b, og_value *x, int rank, const int64_t *dims);
og_value *og_build_transpose(og_builder *b, og_value *x, int rank, const int64_t *perm);
og_value *og_build_slice(og_builder *b, og_value *x, int axis, int64_t start, int64_t end);

#endif
