/* The pointwise node and its modes. */
#include "ops/hipdnn/activations.h"
#include "ops/hipdnn/common.h"

#include <math.h>

/* What a mode computes in. */
typedef enum domain { REALS, NUMBERS /* integers stay so */, TRUTHS } domain;

typedef struct mode mode;
typedef og_value *recipe(og_builder *b, const og_node *node, const mode *m, og_value *const *in);

struct mode {
    int arity;
    domain domain;
    recipe *build;
    const og_op_def *op;
    og_hipdnn_function *function;
};

static og_value *primitive(og_builder *b, const og_node *node, const mode *m, og_value *const *in) {
    (void)node;
    return og_build(b, m->op, (og_values){in, m->arity}, OG_NO_ATTRS);
}

static og_value *negated(og_builder *b, const og_node *node, const mode *m, og_value *const *in) {
    return og_build_unary(b, &og_op_not, primitive(b, node, m, in));
}

static og_value *forward(og_builder *b, const og_node *node, const mode *m, og_value *const *in) {
    return m->function != NULL ? m->function(b, node, in[0]) : in[0];
}

/* The inputs are dy and the forward pass's input. */
static og_value *backward(og_builder *b, const og_node *node, const mode *m, og_value *const *in) {
    return og_build_binary(b, &og_op_mul, in[0], m->function(b, node, in[1]));
}

static og_value *add_square(og_builder *b, const og_node *node, const mode *m,
                            og_value *const *in) {
    og_value *square = og_build_binary(b, &og_op_mul, in[1], in[1]);
    return primitive(b, node, m, (og_value *const[]){in[0], square});
}

static og_value *mask_last(og_builder *b, const og_node *node, const mode *m, og_value *const *in) {
    return primitive(b, node, m, (og_value *const[]){in[2], in[0], in[1]});
}

static og_status resolve_axis(const og_node *node, int rank, int *out_axis, og_error *err) {
    const og_attr *axis = og_attr_find(node, "axis_tensor_uid");
    if (axis == NULL)
        return og_fail(err, OG_INVALID_GRAPH, "gen_index needs an axis in axis_tensor_uid");
    return rank == OG_RANK_UNKNOWN ? OG_OK : og_resolve_axis(axis->value.i, rank, out_axis, err);
}

static og_value *coordinates(og_builder *b, const og_node *node, const mode *m,
                             og_value *const *in) {
    (void)m, (void)in;
    const og_type *type = og_output_type(node, 0);
    int axis = 0;
    og_build_check(b, resolve_axis(node, type->rank, &axis, b->err));
    return og_build_positions(b, type->dims[axis], type->rank - 1 - axis);
}

// clang-format off
#define MODES(X) \
    X("abs",                  1, NUMBERS, primitive, &og_op_abs) \
    X("add",                  2, NUMBERS, primitive, &og_op_add) \
    X("add_square",           2, NUMBERS, add_square, &og_op_add) \
    X("binary_select",        3, NUMBERS, mask_last, &og_op_where) \
    X("ceil",                 1, REALS,   primitive, &og_op_ceil) \
    X("cmp_eq",               2, NUMBERS, primitive, &og_op_equal) \
    X("cmp_ge",               2, NUMBERS, primitive, &og_op_greater_or_equal) \
    X("cmp_gt",               2, NUMBERS, primitive, &og_op_greater) \
    X("cmp_le",               2, NUMBERS, primitive, &og_op_less_or_equal) \
    X("cmp_lt",               2, NUMBERS, primitive, &og_op_less) \
    X("cmp_neq",              2, NUMBERS, negated, &og_op_equal) \
    X("div",                  2, NUMBERS, primitive, &og_op_div) \
    X("elu_bwd",              2, REALS,   backward, NULL, og_hipdnn_elu_slope) \
    X("elu_fwd",              1, REALS,   forward, NULL, og_hipdnn_elu) \
    X("erf",                  1, REALS,   primitive, &og_op_erf) \
    X("exp",                  1, REALS,   primitive, &og_op_exp) \
    X("floor",                1, REALS,   primitive, &og_op_floor) \
    X("gelu_approx_tanh_bwd", 2, REALS,   backward, NULL, og_hipdnn_gelu_tanh_slope) \
    X("gelu_approx_tanh_fwd", 1, REALS,   forward, NULL, og_hipdnn_gelu_tanh) \
    X("gelu_bwd",             2, REALS,   backward, NULL, og_hipdnn_gelu_slope) \
    X("gelu_fwd",             1, REALS,   primitive, &og_op_gelu) \
    X("gen_index",            1, NUMBERS, coordinates) \
    X("identity",             1, NUMBERS, forward) \
    X("log",                  1, REALS,   primitive, &og_op_log) \
    X("logical_and",          2, TRUTHS,  primitive, &og_op_and) \
    X("logical_not",          1, TRUTHS,  primitive, &og_op_not) \
    X("logical_or",           2, TRUTHS,  primitive, &og_op_or) \
    X("max_op",               2, NUMBERS, primitive, &og_op_max) \
    X("min_op",               2, NUMBERS, primitive, &og_op_min) \
    X("mul",                  2, NUMBERS, primitive, &og_op_mul) \
    X("neg",                  1, NUMBERS, primitive, &og_op_neg) \
    X("reciprocal",           1, REALS,   primitive, &og_op_reciprocal) \
    X("relu_bwd",             2, REALS,   backward, NULL, og_hipdnn_relu_slope) \
    X("relu_fwd",             1, REALS,   forward, NULL, og_hipdnn_relu) \
    X("rsqrt",                1, REALS,   forward, NULL, og_hipdnn_rsqrt) \
    X("sigmoid_bwd",          2, REALS,   backward, NULL, og_hipdnn_sigmoid_slope) \
    X("sigmoid_fwd",          1, REALS,   primitive, &og_op_sigmoid) \
    X("sin",                  1, REALS,   primitive, &og_op_sin) \
    X("softplus_bwd",         2, REALS,   backward, NULL, og_hipdnn_softplus_slope) \
    X("softplus_fwd",         1, REALS,   forward, NULL, og_hipdnn_softplus) \
    X("sqrt",                 1, REALS,   primitive, &og_op_sqrt) \
    X("sub",                  2, NUMBERS, primitive, &og_op_sub) \
    X("swish_bwd",            2, REALS,   backward, NULL, og_hipdnn_swish_slope) \
    X("swish_fwd",            1, REALS,   forward, NULL, og_hipdnn_swish) \
    X("tan",                  1, REALS,   forward, NULL, og_hipdnn_tan) \
    X("tanh_bwd",             2, REALS,   backward, NULL, og_hipdnn_tanh_slope) \
    X("tanh_fwd",             1, REALS,   primitive, &og_op_tanh)
#define NAME(name, ...) name,
#define MODE(name, ...) {__VA_ARGS__},
// clang-format on

static const char *const names[] = {MODES(NAME) NULL};
static const mode modes[] = {MODES(MODE)};

/* Any input after these is a mask. */
enum { MOST_OPERANDS = 2 };

static og_status check_arity(const og_node *node, int chosen, og_error *err) {
    for (int i = 0; i < node->op->inputs.max; i++)
        if ((og_input(node, i) != NULL) != (i < modes[chosen].arity))
            return og_fail(err, OG_INVALID_GRAPH, "%s takes %d inputs, but in_%d is %s",
                           names[chosen], modes[chosen].arity, i,
                           og_input(node, i) != NULL ? "given" : "missing");
    return OG_OK;
}

/* The inputs broadcast to the result, which may be declared wider than all of them. */
static og_status infer(const og_node *node, og_type *outputs, og_error *err) {
    const int chosen = og_attr_choice(node, "operation");
    OG_TRY(check_arity(node, chosen, err));
    og_type type;
    OG_TRY(og_infer_broadcast(node, &type, err));
    const og_type *declared = og_hipdnn_declared(node, 0);
    if (og_type_is_static(&type) && og_type_is_static(declared) &&
        og_broadcasts_to(&type, declared)) {
        type = *declared;
        type.dtype = og_input_type(node, 0)->dtype;
    }
    og_hipdnn_set_result(node, outputs, 0, &type);
    int axis;
    return modes[chosen].build == coordinates ? resolve_axis(node, type.rank, &axis, err) : OG_OK;
}

static og_dtype working_dtype(const og_node *node, const mode *m) {
    const og_dtype result = og_output_type(node, 0)->dtype;
    const og_dtype first = og_input_type(node, 0)->dtype;
    const og_dtype last = og_input_type(node, m->arity > 1)->dtype;
    if (m->domain == TRUTHS)
        return OG_BOOL;
    if (m->domain == NUMBERS && !og_dtype_is_float(first) && !og_dtype_is_float(last) &&
        !og_dtype_is_float(result))
        return OG_I64;
    return og_hipdnn_is_wide(last) ? OG_F64 : og_hipdnn_working_dtype(node);
}

static void expand(og_builder *b, const og_node *node, og_value **outputs) {
    const mode *m = &modes[og_attr_choice(node, "operation")];
    og_value *in[MOST_OPERANDS + 1] = {NULL};
    for (int i = 0; i < m->arity; i++)
        in[i] = og_build_cast(b, og_input(node, i),
                              i < MOST_OPERANDS ? working_dtype(node, m) : OG_BOOL);
    if (b->status != OG_OK)
        return;
    const og_type *type = og_output_type(node, 0);
    og_value *y = og_build_cast(b, m->build(b, node, m, in), type->dtype);
    outputs[0] = y == NULL || og_same_shape(y->type, type)
                     ? y
                     : og_build_expand(b, y, type->rank, type->dims);
}

const og_op_def og_op_hipdnn_pointwise = {
    OG_HIPDNN_ROW("Pointwise", 1, 3, 1, 1, 0),
    .dtypes = {OG_DTYPES_ANY},
    .attrs = {{"operation", OG_KIND_STRING, .required = true, .choices = names},
              {"relu_lower_clip", OG_KIND_FLOAT},
              {"relu_upper_clip", OG_KIND_FLOAT, {.f = INFINITY}},
              {"relu_lower_clip_slope", OG_KIND_FLOAT},
              {"swish_beta", OG_KIND_FLOAT, {.f = 1}},
              {"elu_alpha", OG_KIND_FLOAT, {.f = 1}},
              {"softplus_beta", OG_KIND_FLOAT, {.f = 1}},
              {"axis_tensor_uid", OG_KIND_INT}},
    .fusion = OG_FUSION_ELEMENTWISE,
    .infer = infer,
    .expand = expand};
