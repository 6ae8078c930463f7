/* Elementwise ops of several inputs: arithmetic, comparison, logic and selection. */
#include "ops/family.h"
#include "ops/scalar.h"
#include "ops/walk.h"

static og_scalar subtract(og_dtype dtype, og_scalar x, og_scalar y) {
    return og_dtype_is_float(dtype) ? (og_scalar){.real = x.real - y.real}
                                    : (og_scalar){.natural = x.natural - y.natural};
}

/* Has the sign of x. An integer divisor of 0 gives 0. */
static og_scalar truncated_remainder(og_dtype dtype, og_scalar x, og_scalar y) {
    if (og_dtype_is_float(dtype))
        return (og_scalar){.real = fmod(x.real, y.real)};
    const og_scalar multiple = og_scalar_mul(dtype, og_scalar_div(dtype, x, y), y);
    return y.natural == 0 ? y : subtract(dtype, x, multiple);
}

/* Has the sign of y. */
static og_scalar floored_remainder(og_dtype dtype, og_scalar x, og_scalar y) {
    const og_scalar rest = truncated_remainder(dtype, x, y), zero = og_scalar_of(dtype, 0);
    if (og_dtype_is_float(dtype) ? rest.real == 0 : rest.integer == 0)
        return og_dtype_is_float(dtype) ? (og_scalar){.real = copysign(0, y.real)} : zero;
    const bool signs_differ = og_scalar_less(dtype, rest, zero) != og_scalar_less(dtype, y, zero);
    return signs_differ ? og_scalar_add(dtype, rest, y) : rest;
}

static og_scalar equal(og_dtype dtype, og_scalar x, og_scalar y) {
    return (og_scalar){.integer =
                           og_dtype_is_float(dtype) ? x.real == y.real : x.integer == y.integer};
}

static og_scalar unequal(og_dtype dtype, og_scalar x, og_scalar y) {
    return (og_scalar){.integer = !equal(dtype, x, y).integer};
}

static og_scalar less(og_dtype dtype, og_scalar x, og_scalar y) {
    return (og_scalar){.integer = og_scalar_less(dtype, x, y)};
}

static og_scalar less_or_equal(og_dtype dtype, og_scalar x, og_scalar y) {
    return (og_scalar){.integer = og_scalar_less(dtype, x, y) || equal(dtype, x, y).integer};
}

static og_scalar greater(og_dtype dtype, og_scalar x, og_scalar y) {
    return less(dtype, y, x);
}

static og_scalar greater_or_equal(og_dtype dtype, og_scalar x, og_scalar y) {
    return less_or_equal(dtype, y, x);
}

/* From the third input on, the output is the left operand. */
void og_combine_inputs(const og_kernel_args *args, og_combiner *combine) {
    const og_node *node = args->node;
    const og_type *left_type = og_input_type(node, 0), *out = og_output_type(node, 0);
    const og_dtype dtype = left_type->dtype;
    const void *left = args->inputs[0];
    if (node->input_count == 1)
        memcpy(args->outputs[0], left, og_type_bytes(out));
    for (int i = 1; i < node->input_count; i++) {
        og_walk walk = og_walk_broadcast(out, left_type, og_input_type(node, i), NULL);
        OG_FOR_STEPS_OF (args, &walk) {
            const og_scalar x = og_scalar_load(left, dtype, walk.at[0]);
            const og_scalar y = og_scalar_load(args->inputs[i], dtype, walk.at[1]);
            og_scalar_store(args->outputs[0], out->dtype, walk.position, combine(dtype, x, y));
        }
        left = args->outputs[0];
        left_type = out;
    }
}

typedef struct formula {
    og_combiner *combine;
} formula;

static og_status run_formula(const og_kernel_args *args, og_error *err) {
    (void)err;
    og_combine_inputs(args, ((const formula *)args->node->op->detail)->combine);
    return OG_OK;
}

static double formula_steps(const og_node *node) {
    return (double)og_type_count(og_output_type(node, 0)) *
           (double)og_max(node->input_count - 2, 0);
}

static og_status infer_comparison(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_infer_broadcast(node, outputs, err));
    outputs[0].dtype = OG_BOOL;
    return OG_OK;
}

#define FORMULA(name, min_inputs, max_inputs, types, inference, combiner)                          \
    {                                                                                              \
        OG_ROW(name, min_inputs, max_inputs), .dtypes = {types}, .traits = OG_TRAIT_ELEMENTWISE,   \
                                              .detail = &(const formula){combiner},                \
                                              .infer = (inference), .reference = run_formula,      \
                                              .steps = formula_steps                               \
    }
#define ARITHMETIC(name, combiner)                                                                 \
    FORMULA(name, 2, 2, OG_DTYPES_NUMBER, og_infer_broadcast, combiner)
#define EXTREME(name, combiner)                                                                    \
    FORMULA(name, 1, OG_VARIADIC, OG_DTYPES_NUMBER, og_infer_broadcast, combiner)
#define COMPARISON(name, types, combiner) FORMULA(name, 2, 2, types, infer_comparison, combiner)

const og_op_def og_op_add = ARITHMETIC("Add", og_scalar_add);
const og_op_def og_op_sub = ARITHMETIC("Sub", subtract);
const og_op_def og_op_mul = ARITHMETIC("Mul", og_scalar_mul);
const og_op_def og_op_div = ARITHMETIC("Div", og_scalar_div);
const og_op_def og_op_min = EXTREME("Min", og_scalar_min);
const og_op_def og_op_max = EXTREME("Max", og_scalar_max);
const og_op_def og_op_equal = COMPARISON("Equal", OG_DTYPES_ALL, equal);
const og_op_def og_op_less = COMPARISON("Less", OG_DTYPES_NUMBER, less);
const og_op_def og_op_less_or_equal = COMPARISON("LessOrEqual", OG_DTYPES_NUMBER, less_or_equal);
const og_op_def og_op_greater = COMPARISON("Greater", OG_DTYPES_NUMBER, greater);
const og_op_def og_op_greater_or_equal =
    COMPARISON("GreaterOrEqual", OG_DTYPES_NUMBER, greater_or_equal);
const og_op_def og_op_and = COMPARISON("And", OG_DTYPES_BOOL, og_scalar_min);
const og_op_def og_op_or = COMPARISON("Or", OG_DTYPES_BOOL, og_scalar_max);
const og_op_def og_op_xor = COMPARISON("Xor", OG_DTYPES_BOOL, unequal);

static og_status infer_mod(const og_node *node, og_type *outputs, og_error *err) {
    const int64_t truncates = og_attr_int(node, "fmod");
    if (truncates != 0 && truncates != 1)
        return og_fail(err, OG_INVALID_GRAPH, "fmod is %" PRId64 ", but must be 0 or 1", truncates);
    return og_infer_broadcast(node, outputs, err);
}

static og_status run_mod(const og_kernel_args *args, og_error *err) {
    (void)err;
    og_combine_inputs(args,
                      og_attr_int(args->node, "fmod") ? truncated_remainder : floored_remainder);
    return OG_OK;
}

const og_op_def og_op_mod = {OG_ROW("Mod", 2, 2),
                             .dtypes = {OG_DTYPES_NUMBER},
                             .attrs = {{"fmod", OG_KIND_INT}},
                             .traits = OG_TRAIT_ELEMENTWISE,
                             .infer = infer_mod,
                             .reference = run_mod};

/* Exact, modulo 2^64. A negative exponent gives the fraction cut toward zero. */
static int64_t integer_power(int64_t base, og_dtype exponent_dtype, og_scalar exponent) {
    if (og_scalar_less(exponent_dtype, exponent, (og_scalar){0}) && base != 1 && base != -1)
        return 0;
    uint64_t power = 1, square = (uint64_t)base;
    for (uint64_t bits = exponent.natural; bits != 0; bits >>= 1, square *= square)
        if (bits & 1)
            power *= square;
    return (int64_t)power;
}

static og_status run_pow(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_dtype dtype = og_input_type(args->node, 0)->dtype;
    const og_dtype exponent_dtype = og_input_type(args->node, 1)->dtype;
    const void *bases = args->inputs[0], *exponents = args->inputs[1];
    og_walk walk = og_walk_elementwise(args->node);
    OG_FOR_STEPS_OF (args, &walk) {
        if (og_dtype_is_float(dtype) || og_dtype_is_float(exponent_dtype)) {
            const double base = og_real_at(bases, dtype, walk.at[0]);
            const double exponent = og_real_at(exponents, exponent_dtype, walk.at[1]);
            og_store_double(args->outputs[0], dtype, walk.position, pow(base, exponent));
        } else {
            const int64_t base = og_load_int(bases, dtype, walk.at[0]);
            const og_scalar exponent = og_scalar_load(exponents, exponent_dtype, walk.at[1]);
            og_store_int(args->outputs[0], dtype, walk.position,
                         integer_power(base, exponent_dtype, exponent));
        }
    }
    return OG_OK;
}

const og_op_def og_op_pow = {
    OG_ROW("Pow", 2, 2), .dtypes = {OG_DTYPES_FLOAT | OG_DTYPES_INDEX, OG_DTYPES_NUMBER},
    .traits = OG_TRAIT_ELEMENTWISE, .infer = og_infer_broadcast, .reference = run_pow};

static og_status infer_where(const og_node *node, og_type *outputs, og_error *err) {
    const og_dtype dtype = og_input_type(node, 1)->dtype, other = og_input_type(node, 2)->dtype;
    if (dtype != other)
        return og_fail(err, OG_INVALID_GRAPH, "input 2 is %s, but input 1 is %s",
                       og_dtype_name(other), og_dtype_name(dtype));
    OG_TRY(og_infer_broadcast(node, outputs, err));
    outputs[0].dtype = dtype;
    return OG_OK;
}

static og_status run_where(const og_kernel_args *args, og_error *err) {
    (void)err;
    const size_t size = og_dtype_size(og_output_type(args->node, 0)->dtype);
    const uint8_t *conditions = args->inputs[0];
    og_walk walk = og_walk_elementwise(args->node);
    OG_FOR_STEPS_OF (args, &walk) {
        const int chosen = conditions[walk.at[0]] ? 1 : 2;
        og_copy_elements(args->outputs[0], walk.position, args->inputs[chosen], walk.at[chosen], 1,
                         size);
    }
    return OG_OK;
}

const og_op_def og_op_where = {
    OG_ROW("Where", 3, 3), .dtypes = {OG_DTYPES_BOOL, OG_DTYPES_ALL, OG_DTYPES_ALL},
    .traits = OG_TRAIT_ELEMENTWISE, .infer = infer_where, .reference = run_where};

static og_value *build_sum(og_builder *b, const og_node *node, og_dtype dtype) {
    og_value *total = og_build_cast(b, og_input(node, 0), dtype);
    for (int i = 1; i < node->input_count; i++)
        total = og_build_binary(b, &og_op_add, total, og_build_cast(b, og_input(node, i), dtype));
    return total;
}

static void expand_sum(og_builder *b, const og_node *node, og_value **outputs) {
    const og_dtype dtype = og_output_type(node, 0)->dtype;
    outputs[0] = og_build_cast(b, build_sum(b, node, og_working_dtype(dtype)), dtype);
}

static void expand_mean(og_builder *b, const og_node *node, og_value **outputs) {
    const og_dtype dtype = og_output_type(node, 0)->dtype;
    og_value *total = build_sum(b, node, og_working_dtype(dtype));
    outputs[0] =
        og_build_cast(b, og_build_with_scalar(b, &og_op_div, total, node->input_count), dtype);
}

static const og_op_def sum = {OG_ROW("Sum", 1, OG_VARIADIC), .dtypes = {OG_DTYPES_FLOAT},
                              .traits = OG_TRAIT_INLINE, .infer = og_infer_broadcast,
                              .expand = expand_sum};

static const og_op_def mean = {OG_ROW("Mean", 1, OG_VARIADIC), .dtypes = {OG_DTYPES_FLOAT},
                               .traits = OG_TRAIT_INLINE, .infer = og_infer_broadcast,
                               .expand = expand_mean};

/* Before opset 7 only the second input is broadcast, on request, and "axis" says where its axes
 * start among the first's. Such a row's detail is the row that replaced it. */

static og_status infer_aligned(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0), *y = og_input_type(node, 1);
    const og_op_def *modern = node->op->detail;
    outputs[0] = *x;
    if (modern->infer == infer_comparison)
        outputs[0].dtype = OG_BOOL;
    if (!og_has_rank(x) || !og_has_rank(y))
        return OG_OK;
    const bool broadcasts = og_attr_int(node, "broadcast");
    int first = x->rank - y->rank;
    if (broadcasts && og_attr_find(node, "axis") != NULL && y->rank > 0)
        OG_TRY(og_node_axis(node, &first, err));
    bool fits = broadcasts ? first >= 0 && first + y->rank <= x->rank : first == 0;
    for (int axis = 0; fits && axis < y->rank; axis++)
        fits = (broadcasts && y->dims[axis] == 1) ||
               !og_dims_conflict(y->dims[axis], x->dims[first + axis]);
    if (!fits)
        return og_fail(err, OG_INVALID_GRAPH, "shapes %s and %s do not match %s broadcasting",
                       og_shape_text(x).text, og_shape_text(y).text,
                       broadcasts ? "even with" : "without");
    return OG_OK;
}

static void expand_aligned(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *x = og_input(node, 0), *y = og_input(node, 1);
    if (og_attr_int(node, "broadcast") && og_attr_find(node, "axis") != NULL && y->type->rank > 0)
        y = og_build_trailing_axes(b, y, x->type->rank - y->type->rank - og_axis_of(node));
    outputs[0] = og_build_binary(b, node->op->detail, x, y);
}

#define ALIGNED(name, types, modern)                                                               \
    (&(const og_op_def){OG_ROW(name, 2, 2), .dtypes = {types},                                     \
                        .attrs = {{"broadcast", OG_KIND_INT}, {"axis", OG_KIND_INT}},              \
                        .detail = &(modern), .infer = infer_aligned, .expand = expand_aligned})

const og_op_entry og_arithmetic_ops[] = {
    {ALIGNED("Add-1", OG_DTYPES_NUMBER, og_op_add), 1, {OG_CONSUMED_INPUTS}},
    {ALIGNED("Sub-1", OG_DTYPES_NUMBER, og_op_sub), 1, {OG_CONSUMED_INPUTS}},
    {ALIGNED("Mul-1", OG_DTYPES_NUMBER, og_op_mul), 1, {OG_CONSUMED_INPUTS}},
    {ALIGNED("Div-1", OG_DTYPES_NUMBER, og_op_div), 1, {OG_CONSUMED_INPUTS}},
    {ALIGNED("Pow-1", OG_DTYPES_FLOAT, og_op_pow), 1},
    {ALIGNED("Equal-1", OG_DTYPES_ALL, og_op_equal), 1},
    {ALIGNED("Less-1", OG_DTYPES_NUMBER, og_op_less), 1},
    {ALIGNED("Greater-1", OG_DTYPES_NUMBER, og_op_greater), 1},
    {ALIGNED("And-1", OG_DTYPES_BOOL, og_op_and), 1},
    {ALIGNED("Or-1", OG_DTYPES_BOOL, og_op_or), 1},
    {ALIGNED("Xor-1", OG_DTYPES_BOOL, og_op_xor), 1},
    {&og_op_add, 7},
    {&og_op_sub, 7},
    {&og_op_mul, 7},
    {&og_op_div, 7},
    {&og_op_pow, 7},
    {&og_op_mod, 10},
    {&og_op_min, 1, {OG_CONSUMED_INPUTS}},
    {&og_op_max, 1, {OG_CONSUMED_INPUTS}},
    {&sum, 1, {OG_CONSUMED_INPUTS}},
    {&mean, 1, {OG_CONSUMED_INPUTS}},
    {&og_op_equal, 7},
    {&og_op_less, 7},
    {&og_op_less_or_equal, 12},
    {&og_op_greater, 7},
    {&og_op_greater_or_equal, 12},
    {&og_op_and, 7},
    {&og_op_or, 7},
    {&og_op_xor, 7},
    {&og_op_where, 9},
    {0},
};
