/* Elementwise functions of one input, and casts. */
#include "ops/family.h"
#include "ops/scalar.h"

static double negate(double x) {
    return -x;
}

static double reciprocal(double x) {
    return 1 / x;
}

static double is_nan(double x) {
    return isnan(x);
}

static double is_zero(double x) {
    return x == 0;
}

static double rectify(double x) {
    return x < 0 ? 0 : x;
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double sign(double x) {
    return x > 0 ? 1 : x < 0 ? -1 : x;
}

static int64_t negate_integer(int64_t x) {
    return (int64_t)(0 - (uint64_t)x);
}

static int64_t integer_magnitude(int64_t x) {
    return x < 0 ? negate_integer(x) : x;
}

static int64_t rectify_integer(int64_t x) {
    return og_max(x, 0);
}

typedef struct function {
    double (*real)(double);
    int64_t (*integer)(int64_t); /* for results that must be exact; else NULL */
} function;

static og_status run_function(const og_kernel_args *args, og_error *err) {
    (void)err;
    const function *f = args->node->op->detail;
    const og_dtype from = og_input_type(args->node, 0)->dtype;
    const og_type *out = og_output_type(args->node, 0);
    const int64_t count = og_type_count(out);
    const void *x = args->inputs[0];
    void *y = args->outputs[0];
    if (f->integer == NULL || og_dtype_is_float(from))
        for (int64_t i = 0; i < count && !og_is_cancelled(args); i++)
            og_store_double(y, out->dtype, i, f->real(og_real_at(x, from, i)));
    else if (og_dtype_in(from, OG_DTYPES_SIGNED))
        for (int64_t i = 0; i < count && !og_is_cancelled(args); i++)
            og_store_int(y, out->dtype, i, f->integer(og_load_int(x, from, i)));
    else /* Abs, of unsigned integers */
        memcpy(y, x, og_type_bytes(out));
    return OG_OK;
}

/* An output of the first input's shape. */
static og_status retype(const og_node *node, og_dtype dtype, og_type *outputs) {
    outputs[0] = *og_input_type(node, 0);
    outputs[0].dtype = dtype;
    return OG_OK;
}

static og_status infer_predicate(const og_node *node, og_type *outputs, og_error *err) {
    (void)err;
    return retype(node, OG_BOOL, outputs);
}

#define FUNCTION(name, types, inference, ...)                                                      \
    {                                                                                              \
        OG_ROW(name, 1, 1), .dtypes = {types}, .traits = OG_TRAIT_ELEMENTWISE,                     \
                            .detail = &(const function){__VA_ARGS__}, .infer = (inference),        \
                            .reference = run_function                                              \
    }
#define REAL_FUNCTION(name, real) FUNCTION(name, OG_DTYPES_FLOAT, og_infer_same, real)
#define WITH_SIGN (OG_DTYPES_FLOAT | OG_DTYPES_SIGNED)

const og_op_def og_op_neg = FUNCTION("Neg", WITH_SIGN, og_infer_same, negate, negate_integer);
const og_op_def og_op_relu = FUNCTION("Relu", WITH_SIGN, og_infer_same, rectify, rectify_integer);
const og_op_def og_op_abs =
    FUNCTION("Abs", OG_DTYPES_NUMBER, og_infer_same, fabs, integer_magnitude);
const og_op_def og_op_erf = FUNCTION("Erf", OG_DTYPES_NUMBER, og_infer_same, erf);
const og_op_def og_op_not = FUNCTION("Not", OG_DTYPES_BOOL, infer_predicate, is_zero);
const og_op_def og_op_is_nan =
    FUNCTION("IsNaN", OG_DTYPES_FLOAT | OG_DTYPES_F8, infer_predicate, is_nan);
const og_op_def og_op_sqrt = REAL_FUNCTION("Sqrt", sqrt);
const og_op_def og_op_reciprocal = REAL_FUNCTION("Reciprocal", reciprocal);
const og_op_def og_op_exp = REAL_FUNCTION("Exp", exp);
const og_op_def og_op_log = REAL_FUNCTION("Log", log);
const og_op_def og_op_sin = REAL_FUNCTION("Sin", sin);
const og_op_def og_op_cos = REAL_FUNCTION("Cos", cos);
const og_op_def og_op_tanh = REAL_FUNCTION("Tanh", tanh);
const og_op_def og_op_sigmoid = REAL_FUNCTION("Sigmoid", sigmoid);
const og_op_def og_op_floor = REAL_FUNCTION("Floor", floor);
const og_op_def og_op_ceil = REAL_FUNCTION("Ceil", ceil);
const og_op_def og_op_round = REAL_FUNCTION("Round", rint);
const og_op_def og_op_atan = REAL_FUNCTION("Atan", atan);
const og_op_def og_op_sign = FUNCTION("Sign", OG_DTYPES_NUMBER, og_infer_same, sign);

#define LIBM_FUNCTION(name, real) (&(const og_op_def)REAL_FUNCTION(name, real))

static void expand_is_inf(og_builder *b, const og_node *node, og_value **outputs) {
    const bool positive = og_attr_int(node, "detect_positive");
    const bool negative = og_attr_int(node, "detect_negative");
    og_value *x = og_build_working(b, node, 0);
    if (negative)
        x = og_build_unary(b, positive ? &og_op_abs : &og_op_neg, x);
    outputs[0] = og_build_with_scalar(b, &og_op_equal, x, positive || negative ? INFINITY : NAN);
}

static const og_op_def is_inf = {OG_ROW("IsInf", 1, 1),
                                 .dtypes = {OG_DTYPES_FLOAT | OG_DTYPES_F8},
                                 .attrs = {{"detect_negative", OG_KIND_INT, {.i = 1}},
                                           {"detect_positive", OG_KIND_INT, {.i = 1}}},
                                 .traits = OG_TRAIT_ELEMENTWISE,
                                 .infer = infer_predicate,
                                 .expand = expand_is_inf};

static og_status cast_to(const og_node *node, int64_t code, og_type *outputs, og_error *err) {
    OG_TRY(og_check_dtype_code(code, err));
    return retype(node, (og_dtype)code, outputs);
}

static og_status infer_cast(const og_node *node, og_type *outputs, og_error *err) {
    return cast_to(node, og_attr_int(node, "to"), outputs, err);
}

/* In the order of round_modes. */
enum { ROUND_UP, ROUND_DOWN, ROUND_NEAREST };

static double round_to_power(double x, int mode, bool saturates) {
    const double largest = og_narrow_float_max(OG_F8_E8M0), smallest = 1 / largest;
    if (isnan(x) || x < smallest || x > largest)
        return isnan(x) || !saturates ? NAN : x < smallest ? smallest : largest;
    const double below = ldexp(1, ilogb(x));
    const bool goes_up = mode == ROUND_UP ? x > below : mode == ROUND_NEAREST && x >= 1.5 * below;
    return goes_up ? 2 * below : below;
}

static void cast_to_f8(const og_kernel_args *args, og_dtype from, og_dtype to, int64_t count) {
    const bool saturates = og_attr_int(args->node, "saturate") != 0;
    const int mode = og_attr_choice(args->node, "round_mode");
    const double largest = og_narrow_float_max(to);
    for (int64_t i = 0; i < count && !og_is_cancelled(args); i++) {
        double x = og_real_at(args->inputs[0], from, i);
        if (to == OG_F8_E8M0)
            x = round_to_power(x, mode, saturates);
        else if (saturates && fabs(x) > largest)
            x = copysign(largest, x);
        og_store_double(args->outputs[0], to, i, x);
    }
}

static og_status run_cast(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_dtype from = og_input_type(args->node, 0)->dtype;
    const og_dtype to = og_output_type(args->node, 0)->dtype;
    const int64_t count = og_type_count(og_output_type(args->node, 0));
    if (og_dtype_in(to, OG_DTYPES_F8) && from != to) {
        cast_to_f8(args, from, to, count);
        return OG_OK;
    }
    for (int64_t i = 0; i < count && !og_is_cancelled(args); i++) {
        const og_scalar x = og_scalar_load(args->inputs[0], from, i);
        if (og_dtype_is_float(from))
            og_store_double(args->outputs[0], to, i, x.real);
        else if (from == OG_U64 && og_dtype_is_float(to))
            og_store_double(args->outputs[0], to, i,
                            to == OG_F32 ? (float)x.natural : (double)x.natural);
        else
            og_store_int(args->outputs[0], to, i, x.integer);
    }
    return OG_OK;
}

/* Both attributes apply only to 8-bit floats. */
static const char *const round_modes[] = {"up", "down", "nearest", NULL};
// clang-format off
#define CAST_ATTRS \
    {"saturate", OG_KIND_INT, {.i = 1}}, {"round_mode", OG_KIND_STRING, .choices = round_modes}
// clang-format on

const og_op_def og_op_cast = {OG_ROW("Cast", 1, 1),
                              .dtypes = {OG_DTYPES_ANY},
                              .attrs = {{"to", OG_KIND_INT, .required = true}, CAST_ATTRS},
                              .traits = OG_TRAIT_ELEMENTWISE | OG_TRAIT_OWN_TYPES,
                              .infer = infer_cast,
                              .reference = run_cast};

static void expand_to_cast(og_builder *b, const og_node *node, og_value **outputs) {
    outputs[0] = og_build_cast(b, og_input(node, 0), og_output_type(node, 0)->dtype);
}

/* In the order of their codes. */
static const char *const type_names[] = {"UNDEFINED", "FLOAT",  "UINT8",  "INT8",   "UINT16",
                                         "INT16",     "INT32",  "INT64",  "STRING", "BOOL",
                                         "FLOAT16",   "DOUBLE", "UINT32", "UINT64", NULL};

static og_status infer_cast_by_name(const og_node *node, og_type *outputs, og_error *err) {
    return cast_to(node, og_attr_choice(node, "to"), outputs, err);
}

static const og_op_def cast_1 = {
    OG_ROW("Cast-1", 1, 1),
    .dtypes = {OG_DTYPES_ALL},
    .attrs = {{"to", OG_KIND_STRING, .required = true, .choices = type_names}},
    .traits = OG_TRAIT_INLINE | OG_TRAIT_OWN_TYPES,
    .infer = infer_cast_by_name,
    .expand = expand_to_cast};

static og_status infer_cast_like(const og_node *node, og_type *outputs, og_error *err) {
    return cast_to(node, og_input_type(node, 1)->dtype, outputs, err);
}

static void expand_cast_like(og_builder *b, const og_node *node, og_value **outputs) {
    const og_dtype to = og_output_type(node, 0)->dtype;
    if (!og_dtype_in(to, OG_DTYPES_F8)) {
        expand_to_cast(b, node, outputs);
        return;
    }
    const og_attr mode = {
        "round_mode", OG_KIND_STRING, {.string = round_modes[og_attr_choice(node, "round_mode")]}};
    outputs[0] = og_build(b, &og_op_cast, OG_IN(og_input(node, 0)),
                          OG_ATTRS(OG_INT_ATTR("to", to),
                                   OG_INT_ATTR("saturate", og_attr_int(node, "saturate")), mode));
}

static const og_op_def cast_like = {
    OG_ROW("CastLike", 2, 2), .dtypes = {OG_DTYPES_ANY, OG_DTYPES_ANY},
    .attrs = {CAST_ATTRS},    .traits = OG_TRAIT_INLINE | OG_TRAIT_OWN_TYPES,
    .infer = infer_cast_like, .expand = expand_cast_like};

const og_op_entry og_unary_ops[] = {
    {&og_op_neg, 1, {OG_CONSUMED_INPUTS}},
    {&og_op_abs, 1, {OG_CONSUMED_INPUTS}},
    {&og_op_relu, 1, {OG_CONSUMED_INPUTS}},
    {&og_op_sqrt, 1, {OG_CONSUMED_INPUTS}},
    {&og_op_reciprocal, 1, {OG_CONSUMED_INPUTS}},
    {&og_op_exp, 1, {OG_CONSUMED_INPUTS}},
    {&og_op_log, 1, {OG_CONSUMED_INPUTS}},
    {&og_op_tanh, 1, {OG_CONSUMED_INPUTS}},
    {&og_op_sigmoid, 1, {OG_CONSUMED_INPUTS}},
    {&og_op_floor, 1, {OG_CONSUMED_INPUTS}},
    {&og_op_ceil, 1, {OG_CONSUMED_INPUTS}},
    {&og_op_sin, 7},
    {&og_op_cos, 7},
    {LIBM_FUNCTION("Tan", tan), 7},
    {LIBM_FUNCTION("Asin", asin), 7},
    {LIBM_FUNCTION("Acos", acos), 7},
    {&og_op_atan, 7},
    {LIBM_FUNCTION("Sinh", sinh), 9},
    {LIBM_FUNCTION("Cosh", cosh), 9},
    {LIBM_FUNCTION("Asinh", asinh), 9},
    {LIBM_FUNCTION("Acosh", acosh), 9},
    {LIBM_FUNCTION("Atanh", atanh), 9},
    {LIBM_FUNCTION("Expm1", expm1), 29},
    {LIBM_FUNCTION("Log1p", log1p), 29},
    {&og_op_round, 11},
    {&og_op_sign, 9},
    {&is_inf, 10},
    {&og_op_erf, 9},
    {&og_op_not, 1},
    {&og_op_is_nan, 9},
    {&cast_1, 1},
    {&og_op_cast, 6, {{"saturate", 19}, {"round_mode", 24}}},
    {&cast_like, 15, {{"saturate", 19}, {"round_mode", 24}}},
    {0},
};
