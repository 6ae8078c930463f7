/* Ops that draw random numbers, and Dropout, which may.
 *
 * Each call of a kernel has a stream of its own, picked by the node's seed and by how many such
 * calls the session has made before. So a seeded session repeats another's runs, but never its own.
 */
#include "ops/family.h"
#include "ops/scalar.h"

#include <time.h>

/* SplitMix64. */
typedef struct stream {
    uint64_t state;
} stream;

static uint64_t next_bits(stream *s) {
    uint64_t bits = s->state += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
}

/* In [0, 1). */
static double next_uniform(stream *s) {
    return (double)(int64_t)(next_bits(s) >> 11) * 0x1p-53;
}

static uint64_t seed_of(const og_node *node) {
    if (og_attr_find(node, "seed") != NULL)
        return (og_scalar){.real = og_attr_float(node, "seed")}.natural;
    struct timespec now = {0};
    timespec_get(&now, TIME_UTC);
    return ((uint64_t)now.tv_sec << 30 | (uint64_t)now.tv_nsec) ^ (uintptr_t)node << 16;
}

static stream open_stream(const og_kernel_args *args) {
    const uint64_t call = atomic_fetch_add_explicit(args->draws, 1, memory_order_relaxed);
    return (stream){next_bits(&(stream){next_bits(&(stream){seed_of(args->node)}) + call})};
}

/* What rounding carries up to `high` wraps around to `low`. */
static og_status run_uniform(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_type *out = og_output_type(args->node, 0);
    const double low = og_attr_float(args->node, "low"), high = og_attr_float(args->node, "high");
    stream s = open_stream(args);
    for (int64_t i = 0, count = og_type_count(out); i < count; i++) {
        og_store_double(args->outputs[0], out->dtype, i, low + (high - low) * next_uniform(&s));
        if (low < high && og_real_at(args->outputs[0], out->dtype, i) >= high)
            og_store_double(args->outputs[0], out->dtype, i, low);
    }
    return OG_OK;
}

/* Marsaglia's polar method, which makes two values of a point in the unit circle. */
static og_status run_normal(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_type *out = og_output_type(args->node, 0);
    const double mean = og_attr_float(args->node, "mean"),
                 scale = og_attr_float(args->node, "scale");
    stream s = open_stream(args);
    for (int64_t i = 0, count = og_type_count(out); i < count;) {
        const double x = 2 * next_uniform(&s) - 1, y = 2 * next_uniform(&s) - 1;
        const double square = x * x + y * y;
        if (square >= 1 || square == 0)
            continue;
        const double stretch = scale * sqrt(-2 * log(square) / square);
        og_store_double(args->outputs[0], out->dtype, i++, mean + stretch * x);
        if (i < count)
            og_store_double(args->outputs[0], out->dtype, i++, mean + stretch * y);
    }
    return OG_OK;
}

static og_status infer_noise(const og_node *node, og_type *outputs, og_error *err) {
    og_list shape;
    OG_TRY(og_list_read(node, OG_NO_INPUT, "shape", &shape, err));
    OG_TRY(og_list_as_shape(&shape, OG_F32, outputs, err));
    if (og_input(node, 0) != NULL)
        outputs[0] = *og_input_type(node, 0);
    return og_read_dtype(node, "dtype", OG_DTYPES_FLOAT, &outputs[0].dtype, err);
}

// clang-format off
#define RANDOM(name, input_count, types, inference, kernel, ...) \
    {OG_ROW(name, input_count, input_count), .dtypes = {types}, \
     .attrs = {{"seed", OG_KIND_FLOAT}, __VA_ARGS__}, \
     .traits = OG_TRAIT_EFFECT | OG_TRAIT_OWN_TYPES, .infer = (inference), .reference = (kernel)}
#define NOISE(name, ...) \
    RANDOM(name, 0, 0, infer_noise, __VA_ARGS__, {"dtype", OG_KIND_INT, {.i = OG_F32}}, \
           {"shape", OG_KIND_INTS, .required = true})
#define NOISE_LIKE(name, ...) \
    RANDOM(name, 1, OG_DTYPES_ALL, infer_noise, __VA_ARGS__, {"dtype", OG_KIND_INT})
#define UNIFORM run_uniform, {"low", OG_KIND_FLOAT}, {"high", OG_KIND_FLOAT, {.f = 1}}
#define NORMAL run_normal, {"mean", OG_KIND_FLOAT}, {"scale", OG_KIND_FLOAT, {.f = 1}}
// clang-format on

static const og_op_def uniform = NOISE("RandomUniform", UNIFORM);
static const og_op_def uniform_like = NOISE_LIKE("RandomUniformLike", UNIFORM);
static const og_op_def normal = NOISE("RandomNormal", NORMAL);
static const og_op_def normal_like = NOISE_LIKE("RandomNormalLike", NORMAL);

static og_status infer_bernoulli(const og_node *node, og_type *outputs, og_error *err) {
    outputs[0] = *og_input_type(node, 0);
    return og_read_dtype(node, "dtype", OG_DTYPES_ALL, &outputs[0].dtype, err);
}

static og_status run_bernoulli(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_type *x = og_input_type(args->node, 0);
    stream s = open_stream(args);
    for (int64_t i = 0, count = og_type_count(x); i < count; i++)
        og_store_int(args->outputs[0], og_output_type(args->node, 0)->dtype, i,
                     next_uniform(&s) < og_real_at(args->inputs[0], x->dtype, i));
    return OG_OK;
}

static const og_op_def bernoulli =
    RANDOM("Bernoulli", 1, OG_DTYPES_FLOAT, infer_bernoulli, run_bernoulli, {"dtype", OG_KIND_INT});

static og_status infer_multinomial(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    const int64_t samples = og_attr_int(node, "sample_size");
    OG_TRY(og_check_rank(node, 0, "the input", 2, 2, err));
    if (samples < 0 || og_dim_at(x, 1) == 0)
        return og_fail(err, OG_INVALID_GRAPH, "cannot draw %" PRId64 " samples from each row of %s",
                       samples, og_shape_text(x).text);
    outputs[0] = (og_type){.rank = 2, .dims = {og_dim_at(x, 0), samples}};
    return og_read_dtype(node, "dtype", OG_DTYPES_INDEX, &outputs[0].dtype, err);
}

/* Takes each row's running sum of chances, and looks for where a draw falls in it. */
static og_status run_choice(const og_kernel_args *args, og_error *err) {
    const og_type *out = og_output_type(args->node, 0);
    const int64_t classes = og_input_type(args->node, 0)->dims[1];
    stream s = open_stream(args);
    for (int64_t i = 0, count = og_type_count(out); i < count; i++) {
        const int64_t start = i / out->dims[1] * classes;
        const double draw =
            next_uniform(&s) * og_real_at(args->inputs[0], OG_F64, start + classes - 1);
        if (isnan(draw))
            return og_fail(err, OG_INVALID_ARGUMENT,
                           "row %" PRId64 " has a NaN, or no finite maximum", i / out->dims[1]);
        int64_t low = 0, high = classes - 1;
        while (low < high) {
            const int64_t middle = (low + high) / 2;
            if (og_real_at(args->inputs[0], OG_F64, start + middle) > draw)
                high = middle;
            else
                low = middle + 1;
        }
        og_store_int(args->outputs[0], out->dtype, i, low);
    }
    return OG_OK;
}

#define MULTINOMIAL(name, more_traits)                                                             \
    OG_ROW(name, 1, 1), .dtypes = {OG_DTYPES_FLOAT},                                               \
                        .attrs = {{"seed", OG_KIND_FLOAT},                                         \
                                  {"dtype", OG_KIND_INT, {.i = OG_I32}},                           \
                                  {"sample_size", OG_KIND_INT, {.i = 1}}},                         \
                        .traits = OG_TRAIT_EFFECT | (more_traits), .infer = infer_multinomial

static const og_op_def choice = {MULTINOMIAL("RandomChoice", OG_TRAIT_INTERNAL),
                                 .reference = run_choice};

static void expand_multinomial(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *chances =
        og_build_unary(b, &og_op_softmax, og_build_cast(b, og_input(node, 0), OG_F64));
    og_value *sums = og_build_binary(b, &og_op_cum_sum, chances, og_build_scalar(b, OG_I64, 1));
    outputs[0] = og_build(b, &choice, OG_IN(sums), node->attrs);
}

static const og_op_def multinomial = {MULTINOMIAL("Multinomial", 0), .expand = expand_multinomial};

enum { RATIO = 1, TRAINING_MODE };

static bool is_training(const og_node *node) {
    const og_value *mode = og_input(node, TRAINING_MODE);
    const og_attr *is_test = og_attr_find(node, "is_test");
    return (mode != NULL && mode->data != NULL && og_load_int(mode->data, OG_BOOL, 0)) ||
           (is_test != NULL && is_test->value.i == 0);
}

static double ratio_of(const og_node *node) {
    const og_value *given = og_input(node, RATIO);
    return given != NULL && given->data != NULL ? og_load_double(given->data, given->type->dtype, 0)
                                                : og_attr_float(node, "ratio");
}

/* A Dropout row's detail is set where the mask has the input's type, as before opset 10. */
static og_status infer_dropout(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_single(node, RATIO, "ratio", err));
    OG_TRY(og_check_single(node, TRAINING_MODE, "training_mode", err));
    const double ratio = ratio_of(node);
    if (is_training(node) && !(ratio >= 0 && ratio < 1))
        return og_fail(err, OG_INVALID_GRAPH, "the ratio is %g, but must be in [0, 1)", ratio);
    for (int i = 0; i < node->output_count; i++)
        outputs[i] = *og_input_type(node, 0);
    if (node->output_count > 1 && node->op->detail == NULL)
        outputs[1].dtype = OG_BOOL;
    return OG_OK;
}

/* Gives the result, and sets which elements it keeps. */
static og_value *drop_out(og_builder *b, const og_node *node, og_value **out_kept) {
    const og_dtype dtype = og_input_type(node, 0)->dtype;
    og_value *x = og_build_working(b, node, 0);
    const og_attr *given = og_attr_find(node, "seed");
    const og_attr seed = OG_FLOAT_ATTR("seed", given != NULL ? (double)given->value.i : 0);
    og_value *draws = og_build(b, &uniform_like, OG_IN(x), (og_attrs){&seed, given != NULL});
    *out_kept = og_build_with_scalar(b, &og_op_greater_or_equal, draws, ratio_of(node));
    x = og_build_scaled(b, x, 1 / (1 - ratio_of(node)));
    og_value *zero = og_build_scalar(b, og_working_dtype(dtype), 0);
    return og_build_cast(b, og_build_where(b, *out_kept, x, zero), dtype);
}

static void expand_dropout(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *kept = NULL;
    outputs[0] = is_training(node) ? drop_out(b, node, &kept) : og_input(node, 0);
    if (og_output(node, 1) == NULL)
        return;
    const og_dtype dtype = og_output_type(node, 1)->dtype;
    if (kept == NULL) {
        og_value *shape = og_build_unary(b, &og_op_shape, outputs[0]);
        kept = og_build_binary(b, &og_op_expand, og_build_scalar(b, dtype, 1), shape);
    }
    outputs[1] = og_build_cast(b, kept, dtype);
}

static const og_op_def dropout = {
    .name = "Dropout",
    .inputs = {1, 3},
    .outputs = {1, 2},
    .dtypes = {OG_DTYPES_FLOAT | OG_DTYPES_F8, OG_DTYPES_FLOAT | OG_DTYPES_F8, OG_DTYPES_BOOL},
    .attrs = {{"ratio", OG_KIND_FLOAT, {.f = 0.5}}, {"seed", OG_KIND_INT}},
    .shape_inputs = OG_INPUT_BIT(RATIO) | OG_INPUT_BIT(TRAINING_MODE),
    .traits = OG_TRAIT_INLINE | OG_TRAIT_MAY_DRAW,
    .infer = infer_dropout,
    .expand = expand_dropout};

static const og_op_def dropout_1 = {
    .name = "Dropout-1",
    .inputs = {1, 1},
    .outputs = {1, 2},
    .dtypes = {OG_DTYPES_FLOAT},
    .attrs = {{"ratio", OG_KIND_FLOAT, {.f = 0.5}}, {"is_test", OG_KIND_INT}},
    .traits = OG_TRAIT_INLINE | OG_TRAIT_MAY_DRAW,
    .detail = "float mask",
    .infer = infer_dropout,
    .expand = expand_dropout};

const og_op_entry og_random_ops[] = {
    {&uniform, 1},
    {&uniform_like, 1},
    {&normal, 1},
    {&normal_like, 1},
    {&bernoulli, 15},
    {&multinomial, 7},
    {&choice},
    {&dropout_1, 1, {OG_CONSUMED_INPUTS, {"is_test", 1, 7}}},
    {&dropout, 10, {{"ratio", 10, 12}, {"seed", 12}}},
    {0},
};
