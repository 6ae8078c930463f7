/* Ops on the bits of elements. */
#include "ops/family.h"
#include "ops/scalar.h"

static og_scalar both(og_dtype dtype, og_scalar x, og_scalar y) {
    (void)dtype;
    return (og_scalar){.natural = x.natural & y.natural};
}

static og_scalar either(og_dtype dtype, og_scalar x, og_scalar y) {
    (void)dtype;
    return (og_scalar){.natural = x.natural | y.natural};
}

static og_scalar just_one(og_dtype dtype, og_scalar x, og_scalar y) {
    (void)dtype;
    return (og_scalar){.natural = x.natural ^ y.natural};
}

/* A negative distance counts as a huge one, which shifts all bits out. */
static og_scalar shift_left(og_dtype dtype, og_scalar x, og_scalar y) {
    (void)dtype;
    return (og_scalar){.natural = y.natural < 64 ? x.natural << y.natural : 0};
}

static og_scalar shift_right(og_dtype dtype, og_scalar x, og_scalar y) {
    const uint64_t fill = og_scalar_less(dtype, x, (og_scalar){0}) ? UINT64_MAX : 0;
    return (og_scalar){.natural = fill ^ (y.natural < 64 ? (x.natural ^ fill) >> y.natural : 0)};
}

/* A row's detail lists its combiners: one, or one for each direction. */
static og_status run_bitwise(const og_kernel_args *args, og_error *err) {
    (void)err;
    og_combiner *const *combiners = args->node->op->detail;
    const bool has_direction = og_attr_find(args->node, "direction") != NULL;
    og_combine_inputs(args, combiners[has_direction ? og_attr_choice(args->node, "direction") : 0]);
    return OG_OK;
}

#define BITWISE(name, ...)                                                                         \
    OG_ROW(name, 2, 2), .dtypes = {OG_DTYPES_INTEGER}, .traits = OG_TRAIT_ELEMENTWISE,             \
                        .detail = (og_combiner *const[]){__VA_ARGS__},                             \
                        .infer = og_infer_broadcast, .reference = run_bitwise

static const char *const directions[] = {"LEFT", "RIGHT", NULL};

static const og_op_def bitwise_and = {BITWISE("BitwiseAnd", both)};
static const og_op_def bitwise_or = {BITWISE("BitwiseOr", either)};
static const og_op_def bitwise_xor = {BITWISE("BitwiseXor", just_one)};
static const og_op_def bit_shift = {
    BITWISE("BitShift", shift_left, shift_right),
    .attrs = {{"direction", OG_KIND_STRING, .required = true, .choices = directions}}};

static void expand_bitwise_not(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *x = og_input(node, 0);
    og_value *ones = og_build_cast(b, og_build_scalar(b, OG_I64, -1), x->type->dtype);
    outputs[0] = og_build_binary(b, &bitwise_xor, x, ones);
}

static const og_op_def bitwise_not = {OG_ROW("BitwiseNot", 1, 1), .dtypes = {OG_DTYPES_INTEGER},
                                      .traits = OG_TRAIT_ELEMENTWISE, .infer = og_infer_same,
                                      .expand = expand_bitwise_not};

const og_op_entry og_bitwise_ops[] = {
    {&bitwise_and, 18}, {&bitwise_or, 18}, {&bitwise_xor, 18},
    {&bitwise_not, 18}, {&bit_shift, 11},  {0},
};
