/* The GELUs, and products with transposes or an activation. */
#include "ops/composing.h"
#include "ops/microsoft/microsoft.h"
#include "ops/window.h"

#include <stdio.h>

static og_status infer_gelu(const og_node *node, og_type *outputs, og_error *err) {
    outputs[0] = *og_input_type(node, 0);
    if (og_input(node, 1) == NULL)
        return OG_OK;
    OG_TRY(og_check_rank(node, 0, "the input", 1, OG_MAX_RANK, err));
    return og_check_vector(node, 1, "the bias", og_dim_at(outputs, -1), err);
}

/* A row's detail is Gelu's "approximate". */
static void expand_gelu(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *x = og_biased(b, og_build_working(b, node, 0), og_input(node, 1));
    og_build_output(b, node, outputs, 0,
                    og_build(b, &og_op_gelu, OG_IN(x),
                             OG_ATTRS(OG_STRING_ATTR("approximate", node->op->detail))));
}

#define GELU(op_type, min_inputs, max_inputs, approximation)                                       \
    (&(const og_op_def){OG_ROW(OG_MICROSOFT(op_type), min_inputs, max_inputs),                     \
                        .dtypes = {OG_DTYPES_FLOAT}, .detail = (approximation),                    \
                        .fusion = OG_FUSION_ELEMENTWISE, .infer = infer_gelu,                      \
                        .expand = expand_gelu})

static void expand_quick_gelu(og_builder *b, const og_node *node, og_value **outputs) {
    outputs[0] = og_build(b, &og_op_swish, OG_IN(og_input(node, 0)),
                          OG_ATTRS(OG_FLOAT_ATTR("alpha", og_attr_float(node, "alpha"))));
}

static const og_op_def quick_gelu = {OG_ROW(OG_MICROSOFT("QuickGelu"), 1, 1),
                                     .dtypes = {OG_DTYPES_FLOAT},
                                     .attrs = {{"alpha", OG_KIND_FLOAT, {.f = 1.702F}}},
                                     .fusion = OG_FUSION_ELEMENTWISE,
                                     .infer = og_infer_same,
                                     .expand = expand_quick_gelu};

/* transBatch moves the first axis to just before the last, and trans then swaps those two. */
static og_type transposed_operand(const og_node *node, int input, int64_t *perm) {
    const og_type *given = og_input_type(node, input);
    const int rank = given->rank;
    const bool rotates = og_attr_int(node, input ? "transBatchB" : "transBatchA") != 0;
    const bool swaps = og_attr_int(node, input ? "transB" : "transA") != 0 && rank > 1;
    og_type type = *given;
    for (int axis = 0; axis < rank; axis++) {
        const int from = swaps && axis >= rank - 2 ? 2 * rank - 3 - axis : axis;
        perm[axis] = rotates && from < rank - 1 ? (from + 1) % (rank - 1) : from;
        type.dims[axis] = given->dims[perm[axis]];
    }
    return type;
}

static og_status infer_matmul(const og_node *node, og_type *outputs, og_error *err) {
    int64_t perm[OG_MAX_RANK];
    const og_type a = transposed_operand(node, 0, perm), b = transposed_operand(node, 1, perm);
    return og_infer_through(node, &og_op_matmul, &a, &b, outputs, err);
}

static void expand_matmul(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *operands[2];
    for (int i = 0; i < 2; i++) {
        int64_t perm[OG_MAX_RANK] = {0};
        const int rank = transposed_operand(node, i, perm).rank;
        operands[i] = og_build_working(b, node, i);
        if (rank > 1 && (perm[0] != 0 || perm[rank - 1] != rank - 1))
            operands[i] = og_build_transpose(b, operands[i], rank, perm);
    }
    og_value *product = og_build(b, &og_op_matmul, (og_values){operands, 2}, OG_NO_ATTRS);
    og_build_output(b, node, outputs, 0, og_build_scaled(b, product, og_attr_float(node, "alpha")));
}

static const og_op_def fused_matmul = {OG_ROW(OG_MICROSOFT("FusedMatMul"), 2, 2),
                                       .dtypes = {OG_DTYPES_FLOAT},
                                       .attrs = {{"alpha", OG_KIND_FLOAT, {.f = 1}},
                                                 {"transA", OG_KIND_INT},
                                                 {"transB", OG_KIND_INT},
                                                 {"transBatchA", OG_KIND_INT},
                                                 {"transBatchB", OG_KIND_INT}},
                                       .fusion = OG_FUSION_OUT_FUSIBLE,
                                       .infer = infer_matmul,
                                       .expand = expand_matmul};

/* These are the names of rows whose attributes are all floats; but Clip's row is "Clip-6". */
static const char *const activations[] = {
    "",    "Clip", "Relu",     "LeakyRelu", "Sigmoid",  "HardSigmoid",     "HardSwish",
    "Elu", "Selu", "Softplus", "Tanh",      "Softsign", "ThresholdedRelu", NULL};
enum { NO_ACTIVATION, CLIP, MOST_PARAMETERS = 2 };

static const og_op_def *activation_of(const og_node *node) {
    const int choice = og_attr_choice(node, "activation");
    if (choice == NO_ACTIVATION)
        return &og_op_identity;
    return og_op_find(NULL, choice == CLIP ? "Clip-6" : activations[choice]);
}

/* A convolution lists the parameters in their order, and a Gemm has an attribute for each. */
static og_value *build_activation(og_builder *b, const og_node *node, og_value *x) {
    const og_op_def *op = activation_of(node);
    const og_attr *list = og_attr_find(node, "activation_params");
    og_attr attrs[MOST_PARAMETERS];
    int count = 0;
    for (int i = 0; i < MOST_PARAMETERS && op->attrs[i].name != NULL; i++) {
        char name[32];
        snprintf(name, sizeof name, "activation_%s", op->attrs[i].name);
        const og_attr *own = og_attr_find(node, name);
        if (own != NULL || (list != NULL && i < list->value.floats.count))
            attrs[count++] = (og_attr)OG_FLOAT_ATTR(
                op->attrs[i].name, own != NULL ? own->value.f : list->value.floats.data[i]);
    }
    return op == &og_op_identity ? x : og_build(b, op, OG_IN(x), (og_attrs){attrs, count});
}

enum { X, WEIGHTS, BIAS, RESIDUAL };

static og_status infer_conv(const og_node *node, og_type *outputs, og_error *err) {
    const int64_t count = og_attr_get(node, "activation_params").floats.count;
    if (count > MOST_PARAMETERS || (count > 0 && !activation_of(node)->attrs[count - 1].name))
        return og_fail(err, OG_INVALID_GRAPH, "there are too many activation_params");
    OG_TRY(og_infer_through(node, &og_op_conv, og_input_type(node, X), og_input_type(node, WEIGHTS),
                            outputs, err));
    OG_TRY(og_check_vector(node, BIAS, "the bias", og_dim_at(outputs, 1), err));
    return og_check_shape(node, RESIDUAL, "Z", outputs, err);
}

static og_status infer_gemm(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_infer_through(node, og_op_find(NULL, "Gemm"), og_input_type(node, X),
                            og_input_type(node, WEIGHTS), outputs, err));
    return og_check_broadcasts(node, BIAS, "C", outputs, err);
}

/* A row's detail is the name of its product. */
static void expand_activated(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *inputs[RESIDUAL];
    for (int i = X; i < RESIDUAL; i++)
        inputs[i] = og_build_working(b, node, i);
    og_value *y = og_build_through(b, node, og_op_find(NULL, node->op->detail),
                                   (og_values){inputs, RESIDUAL});
    y = og_biased(b, y, og_input(node, RESIDUAL));
    og_build_output(b, node, outputs, 0, build_activation(b, node, y));
}

static const og_op_def fused_conv = {
    OG_ROW(OG_MICROSOFT("FusedConv"), 2, 4),
    .dtypes = {OG_DTYPES_FLOAT},
    .attrs = {OG_CONVOLUTION_ATTRS,
              {"activation", OG_KIND_STRING, .choices = activations},
              {"activation_params", OG_KIND_FLOATS}},
    .detail = "Conv",
    .fusion = OG_FUSION_OUT_FUSIBLE,
    .infer = infer_conv,
    .expand = expand_activated};

static const og_op_def fused_gemm = {
    OG_ROW(OG_MICROSOFT("FusedGemm"), 2, 3),
    .dtypes = {OG_DTYPES_FLOAT},
    .attrs = {{"alpha", OG_KIND_FLOAT, {.f = 1}},
              {"beta", OG_KIND_FLOAT, {.f = 1}},
              {"transA", OG_KIND_INT},
              {"transB", OG_KIND_INT},
              {"activation", OG_KIND_STRING, .choices = activations},
              {"activation_alpha", OG_KIND_FLOAT},
              {"activation_beta", OG_KIND_FLOAT},
              {"activation_gamma", OG_KIND_FLOAT}},
    .detail = "Gemm",
    .fusion = OG_FUSION_OUT_FUSIBLE,
    .infer = infer_gemm,
    .expand = expand_activated};

const og_op_entry og_microsoft_fused_ops[] = {
    {GELU("Gelu", 1, 1, "none")},
    {GELU("BiasGelu", 2, 2, "none")},
    {GELU("FastGelu", 1, 2, "tanh")},
    {&quick_gelu},
    {&fused_matmul},
    {&fused_conv},
    {&fused_gemm},
    {0},
};
