/* What the op families share: the lists that the registry gathers, and the parts that rows,
 * inference functions and expansions are made of. */
#ifndef OG_OPS_FAMILY_H
#define OG_OPS_FAMILY_H

#include "ops/ops.h"
#include "ops/params.h"

/* Each list ends in an entry without a row. */
extern const og_op_entry og_activation_ops[], og_arithmetic_ops[], og_assembling_ops[];
extern const og_op_entry og_bitwise_ops[], og_control_ops[], og_convolution_ops[];
extern const og_op_entry og_cumulative_ops[], og_determinant_ops[], og_einsum_ops[];
extern const og_op_entry og_generating_ops[], og_gradient_ops[], og_hipdnn_ops[];
extern const og_op_entry og_indexing_ops[], og_loss_ops[], og_matrix_ops[];
extern const og_op_entry og_normalisation_ops[], og_pooling_ops[], og_position_ops[];
extern const og_op_entry og_random_ops[], og_reduction_ops[], og_reshaping_ops[];
extern const og_op_entry og_resizing_ops[], og_softmax_ops[], og_strided_ops[];
extern const og_op_entry og_unary_ops[], og_vector_norm_ops[], og_ngram_ops[];

// clang-format off
/* The start of a row with one output. */
#define OG_ROW(op_name, min_inputs, max_inputs) \
    .name = (op_name), .inputs = {min_inputs, max_inputs}, .outputs = {1, 1}

/* The span of the first opsets' hint about reusing buffers. */
#define OG_CONSUMED_INPUTS {"consumed_inputs", 1, 6}
// clang-format on

#define OG_DTYPES_I64 OG_DTYPE_BIT(OG_I64)

/* Inference. Unless they take an og_error, these cannot fail. */

/* The output is like the first input. */
og_status og_infer_same(const og_node *node, og_type *outputs, og_error *err);

/* The same, for an op whose attribute "axis" is one of that input's. */
og_status og_infer_along_axis(const og_node *node, og_type *outputs, og_error *err);

/* The output has the first input's element type, and the broadcast shape of all inputs. */
og_status og_infer_broadcast(const og_node *node, og_type *outputs, og_error *err);

static inline bool og_has_rank(const og_type *type) {
    return type->rank != OG_RANK_UNKNOWN;
}

/* The dimension along `axis`, which may count from the end; unknown if the rank is. */
static inline og_dim og_dim_at(const og_type *type, int axis) {
    return og_has_rank(type) ? type->dims[axis < 0 ? axis + type->rank : axis] : OG_DIM_UNKNOWN;
}

/* How many elements a type has, as far as that is known. */
og_dim og_element_count(const og_type *type);

/* Checks on an input that may be absent or not fully known, and is called `role` in messages. */
og_status og_check_rank(const og_node *node, int input, const char *role, int min, int max,
                        og_error *err);
og_status og_check_single(const og_node *node, int input, const char *role, og_error *err);
og_status og_check_vector(const og_node *node, int input, const char *role, og_dim length,
                          og_error *err);
og_status og_check_broadcasts(const og_node *node, int input, const char *role, const og_type *to,
                              og_error *err);

/* Checks that an input, which may be absent or not fully known, has the shape of `wanted`. */
og_status og_check_shape(const og_node *node, int input, const char *role, const og_type *wanted,
                         og_error *err);

/* Reads an input that is one number, `least` or more, and decides a shape. Gives `fallback` if it
 * is absent, and OG_DIM_UNKNOWN while its value is. */
og_status og_read_length(const og_node *node, int input, const char *role, int64_t least,
                         og_dim fallback, og_dim *out_length, og_error *err);

/* Reads an attribute that names one of the `allowed` types. If it is unset and its default is 0,
 * that is the first input's. */
og_status og_read_dtype(const og_node *node, const char *name, og_dtypes allowed,
                        og_dtype *out_dtype, og_error *err);

/* Resolves the attribute "axis" against the first input; 0 while its rank is unknown. */
og_status og_node_axis(const og_node *node, int *out_axis, og_error *err);

/* A list of numbers that an op takes as a shape input or, in old opsets, as an attribute. */
typedef struct og_list {
    bool given; /* if not, it is empty */
    bool known; /* whether the elements can be read yet */
    og_dtype dtype;
    og_dim count;
    const void *data;
} og_list;

/* Reads an input, or else the attribute `name`, by which messages go. `input` may be OG_NO_INPUT.
 */
enum { OG_NO_INPUT = INT_MAX };
og_status og_list_read(const og_node *node, int input, const char *name, og_list *out_list,
                       og_error *err);

static inline int64_t og_list_int(const og_list *list, int64_t index) {
    return og_load_int(list->data, list->dtype, index);
}

/* Distinct axes, counted from the front, in the order given and as a bit for each. */
typedef struct og_axes {
    int count;
    int items[OG_MAX_RANK];
    unsigned bits;
} og_axes;

/* Resolves a known list. One that was not given stands for the first `default_count` axes. */
og_status og_axes_resolve(const og_list *list, int rank, int64_t default_count, og_axes *out_axes,
                          og_error *err);

/* Reads a list as a shape, which is as far unknown as the list is. */
og_status og_list_as_shape(const og_list *list, og_dtype dtype, og_type *out_type, og_error *err);

/* Multiplies a length by a Resize's scale. */
og_status og_scale_length(og_dim *length, double scale, og_error *err);

/* Expansions. */

/* What a chain of ops on this float type computes in, so that 16 bits are rounded to only once. */
static inline og_dtype og_working_dtype(og_dtype dtype) {
    return dtype == OG_F64 ? OG_F64 : OG_F32;
}

/* An input in its working type, or if it is no float, as it is. NULL if it is absent. */
og_value *og_build_working(og_builder *b, const og_node *node, int input);

/* The same, but integers become float64. */
og_value *og_build_real(og_builder *b, const og_node *node, int input);

/* `x` with the shape and the element type of the node's first output. */
og_value *og_build_result(og_builder *b, const og_node *node, og_value *x);

/* Reshapes `x`, unless it has the shape of `type` already. */
og_value *og_build_shaped(og_builder *b, og_value *x, const og_type *type);

/* A shape in place: OG_SHAPE(rows, 1). */
#define OG_SHAPE(...)                                                                              \
    (&(og_type){.rank = (int)OG_COUNT_OF(((og_dim[]){__VA_ARGS__})), .dims = {__VA_ARGS__}})

og_value *og_build_where(og_builder *b, og_value *condition, og_value *yes, og_value *no);
og_value *og_build_gather(og_builder *b, og_value *x, og_value *indices, int64_t axis);
og_value *og_build_concat(og_builder *b, og_values pieces, int64_t axis);

/* Log(1 + x) for finite x over -1, without losing a tiny x, in ops that every engine fuses. */
og_value *og_build_log1p(og_builder *b, og_value *x);

/* Room for a constant that an expansion computes itself, if the limit folded_bytes allows it. */
void *og_build_table(og_builder *b, int64_t count, size_t item_size);

/* One number, in the shape of `type`. */
og_value *og_build_filled(og_builder *b, og_dtype dtype, const og_type *type, double value);

/* The int64s from 0 up to but without `count`, followed by some axes of length 1. */
og_value *og_build_positions(og_builder *b, int64_t count, int trailing_axes);

og_value *og_build_swapped_last_axes(og_builder *b, og_value *x);

/* Replaces the last two axes, which are equally long, with their diagonal. */
og_value *og_build_diagonal(og_builder *b, og_value *x);

/* The node's list attribute as a constant; NULL if it is unset. */
og_value *og_build_attr_ints(og_builder *b, const og_node *node, const char *name);

/* Reduces the axes whose bits are set, and keeps them with length 1. */
og_value *og_build_reduce(og_builder *b, const og_op_def *op, og_value *x, unsigned axes);

/* Appends axes of length 1 to a value of static shape, so that it broadcasts from further left. */
og_value *og_build_trailing_axes(og_builder *b, og_value *x, int count);

/* The bits for the axes from `first` up to but without `end`. */
static inline unsigned og_axis_range(int first, int end) {
    return (1U << end) - (1U << first);
}

#endif
