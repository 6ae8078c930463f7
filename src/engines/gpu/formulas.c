#include "engines/gpu/formulas.h"

#include <string.h>

/* $0 to $2 are the inputs, $U is the unsigned type in which integers wrap, and $A the attribute
 * alpha. A row with a variant applies only where variant_of gives that. */
typedef struct formula {
    const char *op;
    const char *real, *integer; /* by the first input's type; NULL if there is none */
    int variant;
} formula;

// clang-format off
#define ANY(text) text, text
static const formula formulas[] = {
    {"Add", "$0 + $1", "($U)$0 + ($U)$1"},
    {"Sub", "$0 - $1", "($U)$0 - ($U)$1"},
    {"Mul", "$0 * $1", "($U)$0 * ($U)$1"},
    {"Div", "$0 / $1", "$1 == 0 ? 0 : $1 == -1 ? 0 - ($U)$0 : ($U)($0 / $1)"},
    {"Mod", "floored_remainder($0, $1)", "$1 == 0 || $1 == -1 ? 0 : FLOORED($0 % $1, $1)"},
    {"Mod", "fmod($0, $1)", "$1 == 0 || $1 == -1 ? 0 : $0 % $1", 1},
    {"Pow", "pow($0, $1)"},
    {"Pow", "copysign(pow(fabs($0), (float)$1), $1 & 1 ? $0 : 1.0f)", NULL, 1},
    {"Min", ANY("SMALLER($0, $1)")},
    {"Max", ANY("LARGER($0, $1)")},
    {"Equal", ANY("$0 == $1")},
    {"Less", ANY("$0 < $1")},
    {"LessOrEqual", ANY("$0 <= $1")},
    {"Greater", ANY("$0 > $1")},
    {"GreaterOrEqual", ANY("$0 >= $1")},
    {"And", NULL, "$0 & $1"},
    {"Or", NULL, "$0 | $1"},
    {"Xor", NULL, "$0 ^ $1"},
    {"Not", NULL, "!$0"},
    {"BitwiseAnd", NULL, "$0 & $1"},
    {"BitwiseOr", NULL, "$0 | $1"},
    {"BitwiseXor", NULL, "$0 ^ $1"},
    {"Where", NULL, "$0 ? $1 : $2"},
    {"Cast", "(float)$0", "(float)$0"},
    {"Cast", "whole($0)", "$0", 1},
    {"Cast", ANY("$0 != 0"), 2},
    {"Clip", ANY("$0")},
    {"Clip", ANY("LARGER($0, $1)"), 1},
    {"Clip", ANY("SMALLER($0, $2)"), 2},
    {"Clip", ANY("SMALLER(LARGER($0, $1), $2)"), 3},
    {"Neg", "-$0", "0 - ($U)$0"},
    {"Abs", "fabs($0)", "$0 < 0 ? 0 - ($U)$0 : ($U)$0"},
    {"Sign", ANY("$0 > 0 ? 1 : $0 < 0 ? -1 : $0")},
    {"Relu", ANY("$0 < 0 ? 0 : $0")},
    {"IsNaN", "$0 != $0"},
    {"Reciprocal", "1.0f / $0"},
    {"Sigmoid", "logistic($0)"},
    {"Swish", "$0 * logistic($A * $0)"},
    {"Gelu", "$0 * (0.5f * erfc($0 * -0.70710678f))"},
    {"Gelu", "$0 * logistic(1.59576912f * ($0 + 0.044715f * $0 * $0 * $0))", NULL, 1},
    {"Sqrt", "sqrt($0)"}, {"Exp", "exp($0)"}, {"Expm1", "expm1($0)"}, {"Log", "log($0)"},
    {"Log1p", "log1p($0)"}, {"Erf", "erf($0)"}, {"Floor", "floor($0)"}, {"Ceil", "ceil($0)"},
    {"Round", "rint($0)"}, {"Sin", "sin($0)"}, {"Cos", "cos($0)"}, {"Tan", "tan($0)"},
    {"Asin", "asin($0)"}, {"Acos", "acos($0)"}, {"Atan", "atan($0)"}, {"Sinh", "sinh($0)"},
    {"Cosh", "cosh($0)"}, {"Tanh", "tanh($0)"}, {"Asinh", "asinh($0)"}, {"Acosh", "acosh($0)"},
    {"Atanh", "atanh($0)"},
};
// clang-format on

static int variant_of(const og_node *node) {
    const og_dtype result = og_output_type(node, 0)->dtype;
    if (og_is_op(node, "Cast"))
        return og_dtype_is_float(result) ? 0 : result == OG_BOOL ? 2 : 1;
    if (og_is_op(node, "Clip"))
        return (og_input(node, 1) != NULL) + 2 * (og_input(node, 2) != NULL);
    if (og_is_op(node, "Pow"))
        return !og_dtype_is_float(og_input_type(node, 1)->dtype);
    if (og_is_op(node, "Mod"))
        return og_host->attr_get(node, "fmod").i != 0;
    return og_is_op(node, "Gelu") && og_host->gelu_is_approximate(node);
}

static const char *text_of(const og_node *node) {
    for (const formula *row = formulas; row < formulas + OG_COUNT_OF(formulas); row++)
        if (og_is_op(node, row->op) && row->variant == variant_of(node))
            return og_dtype_is_float(og_input_type(node, 0)->dtype) ? row->real : row->integer;
    return NULL;
}

bool og_has_formula(const og_node *node) {
    return text_of(node) != NULL;
}

static void write_step(og_writer *w, const og_node *node, const og_term *own, const char *text,
                       const og_term *inputs) {
    const og_dtype dtype = og_output_type(node, 0)->dtype;
    og_write(w, " %s = %s_cut(", own->text, og_stored_name(dtype));
    for (; *text != '\0'; text++) {
        if (*text != '$')
            og_write(w, "%c", *text);
        else if (*++text == 'U')
            og_write(w, dtype == OG_I64 ? "ulong" : "uint");
        else if (*text == 'A')
            og_write(w, "REAL(%d)", og_add_real(w, og_host->attr_get(node, "alpha").f));
        else
            og_write(w, "%s", inputs[*text - '0'].text);
    }
    og_write(w, ");");
}

void og_write_formula(og_writer *w, const og_node *node, int number, const og_term *inputs) {
    og_term own;
    snprintf(own.text, sizeof own.text, "v%d", number);
    og_write(w, " \\\n        %s", og_computed_name(og_output_type(node, 0)->dtype));
    if (node->op->inputs.max != OG_VARIADIC) {
        write_step(w, node, &own, text_of(node), inputs);
        return;
    }
    write_step(w, node, &own, "$0", inputs);
    for (int i = 1; i < node->input_count; i++)
        write_step(w, node, &own, text_of(node), (og_term[]){own, inputs[i]});
}
