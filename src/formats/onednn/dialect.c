#include "formats/onednn/dialect.h"

#include "formats/onednn/names.h"
#include "ops/params.h"
#include "passes/rules.h"

static bool is_float(const og_value *value) {
    return og_dtype_in(value->type->dtype, OG_DTYPES_FLOAT & ~OG_DTYPE_BIT(OG_F64));
}

static bool gives_floats(const og_node *node) {
    return is_float(node->outputs[0]);
}

static bool takes_floats(const og_node *node) {
    return is_float(og_input(node, 0));
}

static bool reshapes_floats(const og_node *node) {
    return (node->op->traits & OG_TRAIT_RESHAPE) && gives_floats(node);
}

static bool is_plain_batch_norm(const og_node *node) {
    return gives_floats(node) && !og_batch_norm_is_training(node) &&
           og_input_type(node, 0)->rank >= 2 && og_input_type(node, 0)->rank <= 5 &&
           og_input_type(node, 1)->rank == 1;
}

static const og_translation translations[] = {
    {"Abs", "Abs", og_say_same, gives_floats},
    {"Elu", "Elu", og_say_same, gives_floats},
    {"Exp", "Exp", og_say_same, gives_floats},
    {"HardSigmoid", "HardSigmoid", og_say_same, gives_floats},
    {"HardSwish", "HardSwish", og_say_same, gives_floats},
    {"LeakyRelu", "LeakyReLU", og_say_same, gives_floats},
    {"Log", "Log", og_say_same, gives_floats},
    {"Relu", "ReLU", og_say_same, gives_floats},
    {"Sigmoid", "Sigmoid", og_say_same, gives_floats},
    {"Softplus", "SoftPlus", og_say_same, gives_floats},
    {"Sqrt", "Sqrt", og_say_same, gives_floats},
    {"Tanh", "Tanh", og_say_same, gives_floats},
    {"Neg", "Multiply", og_say_negation, gives_floats},
    {"Reciprocal", "Divide", og_say_reciprocal, gives_floats},
    {"Pow", "Pow", og_say_power, gives_floats},
    {"Clip", "Clamp", og_say_clip, gives_floats},
    {"Gelu", "GELU", og_say_gelu, gives_floats},
    {"Swish", "Sigmoid", og_say_swish, gives_floats},
    {"PRelu", "PReLU", og_say_prelu, gives_floats},
    {"Cast", "TypeCast", og_say_cast, gives_floats},

    {"Add", "Add", og_say_chain, gives_floats},
    {"Sub", "Subtract", og_say_chain, gives_floats},
    {"Mul", "Multiply", og_say_chain, gives_floats},
    {"Div", "Divide", og_say_chain, gives_floats},
    {"Max", "Maximum", og_say_chain, gives_floats},
    {"Min", "Minimum", og_say_chain, gives_floats},
    {"MatMul", "MatMul", og_say_chain, gives_floats},

    {"Where", "Select", og_say_where, gives_floats},
    {"GreaterOrEqual", "GreaterEqual", og_say_logic, takes_floats},
    {"LessOrEqual", "GreaterEqual", og_say_logic, takes_floats},
    {"Greater", "GreaterEqual", og_say_logic, takes_floats},
    {"Less", "GreaterEqual", og_say_logic, takes_floats},
    {"Equal", "GreaterEqual", og_say_logic, takes_floats},
    {"IsNaN", "GreaterEqual", og_say_logic, takes_floats},
    {"And", "GreaterEqual", og_say_logic},
    {"Or", "GreaterEqual", og_say_logic},
    {"Not", "GreaterEqual", og_say_logic},

    {"Transpose", "StaticTranspose", og_say_transpose, gives_floats},
    {"Concat", "Concat", og_say_concat, gives_floats},
    {"Slice", "MaxPool", og_say_slice, gives_floats},
    {"Expand", "Multiply", og_say_expand, gives_floats},

    {"Softmax", "SoftMax", og_say_softmax, gives_floats},
    {"LogSoftmax", "LogSoftmax", og_say_softmax, gives_floats},
    {"ReduceMax", "ReduceMax", og_say_reduction, gives_floats},
    {"ReduceMean", "ReduceMean", og_say_reduction, gives_floats},
    {"ReduceMin", "ReduceMin", og_say_reduction, gives_floats},
    {"ReduceProd", "ReduceProd", og_say_reduction, gives_floats},
    {"ReduceSum", "ReduceSum", og_say_reduction, gives_floats},
    {"LayerNormalization", "LayerNorm", og_say_row_norm, gives_floats},
    {"RMSNormalization", "RMSNorm", og_say_row_norm, gives_floats},
    {"BatchNormalization", "BatchNormInference", og_say_channel_norm, is_plain_batch_norm},
    {"GroupNormalization", "GroupNorm", og_say_channel_norm, gives_floats},
    {"InstanceNormalization", "GroupNorm", og_say_channel_norm, gives_floats},

    {"Conv", "Convolution", og_say_convolution, gives_floats},
    {"ConvTranspose", "ConvTranspose", og_say_convolution, gives_floats},
    {"MaxPool", "MaxPool", og_say_pooling, gives_floats},
    {"AveragePool", "AvgPool", og_say_pooling, gives_floats},
    {"Resize", "Interpolate", og_say_resize, gives_floats},

    {OG_ANY_OP, "StaticReshape", og_say_reshape, reshapes_floats},
    {0},
};

/* oneDNN has GELU but no Erf, and runs no Pow. */
static const og_rule *const rules[] = {&og_rule_drop_identity, &og_rule_power_to_product,
                                       &og_rule_gelu, &og_rule_gather_to_slice, NULL};

static og_value *copy(og_translator *t, og_value *x) {
    return is_float(x) ? og_emit(t, "Reorder", OG_IN(x), OG_NO_ATTRS)
                       : og_refuse(t, "op that copies this type");
}

const og_dialect og_onednn_dialect = {"oneDNN", OG_ONEDNN_PREFIX, translations, rules, copy};
