/* Elementwise ops in oneDNN's terms. */
#include "formats/onednn/dialect.h"

#include "ops/ops.h"
#include "ops/params.h"

#include <math.h>

static og_value *binary(og_translator *t, const char *kind, og_value *x, og_value *y) {
    return og_emit(t, kind, OG_IN(x, y), OG_NO_ATTRS);
}

static og_value *scalar(og_translator *t, og_dtype dtype, double value) {
    return og_emit_filled(t, &(og_type){dtype}, value);
}

static og_value *scaled(og_translator *t, og_value *x, double factor) {
    return x == NULL || factor == 1 ? x
                                    : binary(t, "Multiply", x, scalar(t, x->type->dtype, factor));
}

/* False unless the input is a constant of one element. */
static bool read_scalar(og_translator *t, const og_node *node, int input, double *out_value) {
    const og_type *type = og_input_type(node, input);
    const void *element = og_type_count(type) == 1 ? og_elements(t, og_input(node, input)) : NULL;
    if (element != NULL)
        *out_value = og_load_double(element, type->dtype, 0);
    return element != NULL;
}

/* The attributes have the same names, but oneDNN has no defaults for them. */
og_value *og_say_same(og_translator *t, const og_node *node, const char *kind) {
    og_attr attrs[OG_MAX_OP_ATTRS];
    int count = 0;
    for (const og_attr_spec *spec; (spec = og_attr_spec_at(node->op, (size_t)count)) != NULL;
         count++)
        attrs[count] = (og_attr){spec->name, spec->kind, og_attr_get(node, spec->name)};
    return og_emit(t, kind, OG_IN(og_translated(t, node, 0)), (og_attrs){attrs, count});
}

og_value *og_say_chain(og_translator *t, const og_node *node, const char *kind) {
    og_value *result = og_translated(t, node, 0);
    for (int i = 1; i < node->input_count; i++)
        result = binary(t, kind, result, og_translated(t, node, i));
    return result;
}

og_value *og_say_negation(og_translator *t, const og_node *node, const char *kind) {
    (void)kind;
    return scaled(t, og_translated(t, node, 0), -1);
}

/* oneDNN has the op itself, but cannot run it alone. */
og_value *og_say_reciprocal(og_translator *t, const og_node *node, const char *kind) {
    og_value *one = scalar(t, og_output_type(node, 0)->dtype, 1);
    return binary(t, kind, one, og_translated(t, node, 0));
}

og_value *og_say_power(og_translator *t, const og_node *node, const char *kind) {
    double exponent;
    if (!read_scalar(t, node, 1, &exponent))
        return og_refuse(t, "power with other than one constant exponent");
    og_value *x = og_translated(t, node, 0);
    x = exponent == 2 || exponent == 0.5
            ? og_emit(t, exponent == 2 ? "Square" : "Sqrt", OG_IN(x), OG_NO_ATTRS)
            : og_emit(t, kind, OG_IN(x), OG_ATTRS(OG_FLOAT_ATTR("beta", exponent)));
    return og_onednn_reshaped(t, x, og_output_type(node, 0));
}

og_value *og_say_clip(og_translator *t, const og_node *node, const char *kind) {
    double low = -INFINITY, high = INFINITY;
    og_value *x = og_translated(t, node, 0);
    if ((!og_input(node, 1) || read_scalar(t, node, 1, &low)) &&
        (!og_input(node, 2) || read_scalar(t, node, 2, &high)))
        x = og_emit(t, kind, OG_IN(x),
                    OG_ATTRS(OG_FLOAT_ATTR("min", fmin(low, high)), OG_FLOAT_ATTR("max", high)));
    else
        for (int i = 1; i <= 2; i++)
            x = og_input(node, i)
                    ? binary(t, i == 1 ? "Maximum" : "Minimum", x, og_translated(t, node, i))
                    : x;
    return og_onednn_reshaped(t, x, og_output_type(node, 0));
}

og_value *og_say_gelu(og_translator *t, const og_node *node, const char *kind) {
    const og_attrs tanh = OG_ATTRS(OG_STRING_ATTR("mode", "gelu_tanh"));
    return og_emit(t, kind, OG_IN(og_translated(t, node, 0)),
                   og_gelu_is_approximate(node) ? tanh : OG_NO_ATTRS);
}

og_value *og_say_swish(og_translator *t, const og_node *node, const char *kind) {
    og_value *x = og_translated(t, node, 0);
    og_value *gate =
        og_emit(t, kind, OG_IN(scaled(t, x, og_attr_float(node, "alpha"))), OG_NO_ATTRS);
    return binary(t, "Multiply", x, gate);
}

/* A slope of the input's rank means the same in both. */
og_value *og_say_prelu(og_translator *t, const og_node *node, const char *kind) {
    const og_type *slope = og_input_type(node, 1);
    og_type widened = *og_input_type(node, 0);
    for (int axis = 0, missing = widened.rank - slope->rank; axis < widened.rank; axis++)
        widened.dims[axis] = axis < missing ? 1 : slope->dims[axis - missing];
    og_value *x = og_translated(t, node, 0);
    return og_emit(t, kind, OG_IN(x, og_onednn_reshaped(t, og_translated(t, node, 1), &widened)),
                   OG_ATTRS(OG_STRING_ATTR("data_format", "NCX")));
}

/* A condition is not broadcast beyond the choices, so one of them has its shape. */
static og_value *as_number(og_translator *t, og_value *condition) {
    if (condition == NULL)
        return NULL;
    og_type type = *condition->type;
    type.dtype = OG_F32;
    og_value *ones = og_emit_filled(t, &type, 1);
    return og_emit(t, "Select", OG_IN(condition, ones, scalar(t, OG_F32, 0)), OG_NO_ATTRS);
}

/* Every conversion goes through float32. */
og_value *og_onednn_converted(og_translator *t, og_value *x, og_dtype dtype) {
    if (x == NULL || x->type->dtype == dtype)
        return x;
    const og_dtype from = x->type->dtype;
    const og_type result = og_type_unknown(from == OG_F32 ? dtype : OG_F32, OG_RANK_UNKNOWN);
    if (from == OG_BOOL)
        x = as_number(t, x);
    else if (from == OG_U8 || from == OG_I8 || from == OG_F8_E4M3 || from == OG_F8_E5M2)
        x = og_emit_as(t, "Dequantize", OG_IN(x),
                       OG_ATTRS(OG_FLOATS_ATTR("scales", &(double){1}, 1)), &result);
    else if (from == OG_F32 || from == OG_BF16 || from == OG_F16)
        x = og_emit_as(t, "TypeCast", OG_IN(x), OG_NO_ATTRS, &result);
    else
        return og_refuse(t, "conversion from this type");
    return og_onednn_converted(t, x, dtype);
}

og_value *og_say_cast(og_translator *t, const og_node *node, const char *kind) {
    (void)kind;
    return og_onednn_converted(t, og_translated(t, node, 0), og_output_type(node, 0)->dtype);
}

static og_value *expanded(og_translator *t, og_value *x, const og_type *type) {
    if (x == NULL || og_type_count(x->type) == og_type_count(type))
        return og_onednn_reshaped(t, x, type);
    return binary(t, "Multiply", og_emit_filled(t, type, 1), x);
}

og_value *og_say_expand(og_translator *t, const og_node *node, const char *kind) {
    (void)kind;
    return expanded(t, og_translated(t, node, 0), og_output_type(node, 0));
}

static og_value *at_least(og_translator *t, og_value *x, og_value *y) {
    return binary(t, "GreaterEqual", x, y);
}

/* oneDNN has only x >= y. The rest is arithmetic on ones and zeros, which keeps NaNs unordered. */
og_value *og_say_logic(og_translator *t, const og_node *node, const char *kind) {
    (void)kind;
    const og_op_def *op = node->op;
    const bool is_swapped = op == &og_op_less || op == &og_op_less_or_equal;
    og_value *x = og_translated(t, node, is_swapped), *y = og_translated(t, node, !is_swapped);
    if (op == &og_op_greater_or_equal || op == &og_op_less_or_equal)
        return at_least(t, x, y);
    if (op == &og_op_not || op == &og_op_is_nan) {
        og_value *truth = as_number(t, op == &og_op_not ? x : at_least(t, x, x));
        return at_least(t, scaled(t, truth, -1), scalar(t, OG_F32, 0));
    }
    const bool compares = op != &og_op_and && op != &og_op_or,
               is_strict = compares && op != &og_op_equal;
    og_value *first = as_number(t, compares ? at_least(t, x, y) : x);
    og_value *second = as_number(t, compares ? at_least(t, y, x) : y);
    og_value *score = binary(t, is_strict ? "Subtract" : "Add", first, second);
    return at_least(t, score, scalar(t, OG_F32, is_strict || op == &og_op_or ? 1 : 2));
}

/* A condition that is a negation just swaps the choices. */
og_value *og_say_where(og_translator *t, const og_node *node, const char *kind) {
    const og_node *source = og_is_constant(og_input(node, 0)) ? NULL : og_input(node, 0)->producer;
    const bool is_swapped =
        source != NULL && (source->op == &og_op_not || source->op == &og_op_is_nan);
    og_value *condition = og_translated(t, is_swapped ? source : node, 0);
    if (is_swapped && source->op == &og_op_is_nan)
        condition = at_least(t, condition, condition);
    og_value *yes = og_translated(t, node, 1 + is_swapped),
             *no = og_translated(t, node, 2 - is_swapped);
    og_type joint = *og_input_type(node, 1);
    if (og_broadcast(&joint, og_input_type(node, 2), NULL) != OG_OK ||
        !og_same_shape(&joint, og_output_type(node, 0)))
        yes = expanded(t, yes, og_output_type(node, 0));
    return og_emit(t, kind, OG_IN(condition, yes, no), OG_NO_ATTRS);
}
