/* Ops that carry tokens from one run to the next: TensorScatter and CausalConvWithState. */
#include "ops/scalar.h"
#include "ops/transformer/heads.h"
#include "ops/transformer/transformer.h"

enum { CACHE, UPDATE, STARTS };
enum { LINEAR, CIRCULAR };
static const char *const modes[] = {"linear", "circular", NULL};

static og_status infer_scatter(const og_node *node, og_type *outputs, og_error *err) {
    const og_attr *length = og_attr_find(node, "length");
    int axis;
    outputs[0] = *og_input_type(node, CACHE);
    OG_TRY(og_node_axis(node, &axis, err));
    if (!og_has_rank(outputs))
        return OG_OK;
    if (axis == 0)
        return og_fail(err, OG_INVALID_GRAPH, "axis cannot be that of the batch");
    if (length != NULL)
        outputs->dims[axis] = length->value.i;
    og_type update = outputs[0];
    update.dims[axis] = OG_DIM_UNKNOWN;
    OG_TRY(og_check_shape(node, UPDATE, "the update", &update, err));
    const og_dim room = outputs->dims[axis], count = og_dim_at(og_input_type(node, UPDATE), axis);
    if (og_dim_is_known(room) && count > room)
        return og_fail(err, OG_INVALID_GRAPH, "a cache of %" PRId64 " cannot take %" PRId64, room,
                       count);
    return og_check_vector(node, STARTS, "write_indices", outputs->dims[0], err);
}

static void copy_run(const og_kernel_args *args, int64_t to, int input, int64_t from,
                     int64_t count) {
    const og_dtype dtype = og_input_type(args->node, input)->dtype;
    if (!og_dtype_is_packed(dtype)) {
        og_copy_elements(args->outputs[0], to, args->inputs[input], from, count,
                         og_dtype_size(dtype));
        return;
    }
    for (int64_t i = 0; i < count; i++)
        og_store_bits(args->outputs[0], dtype, to + i,
                      og_load_bits(args->inputs[input], dtype, from + i));
}

static og_status run_scatter(const og_kernel_args *args, og_error *err) {
    const og_node *node = args->node;
    const og_type *type = og_output_type(node, 0);
    const og_value *starts = og_input(node, STARTS);
    const int axis = og_axis_of(node);
    const bool wraps = og_attr_choice(node, "mode") == CIRCULAR;
    const int64_t room = type->dims[axis], held = og_input_type(node, CACHE)->dims[axis];
    const int64_t count = og_input_type(node, UPDATE)->dims[axis];
    const int64_t lines = og_product(type->dims, axis), step = og_type_count(type) / lines / room;
    for (int64_t line = 0; line < lines; line++) {
        const int64_t sample = line / (lines / type->dims[0]), first = line * room * step;
        int64_t start = starts ? og_load_int(args->inputs[STARTS], starts->type->dtype, sample) : 0;
        if (wraps)
            start = (start % room + room) % room;
        else if (start < 0 || start > room - count)
            return og_fail(err, OG_INVALID_ARGUMENT,
                           "a cache of %" PRId64 " cannot take %" PRId64 " at position %" PRId64,
                           room, count, start);
        copy_run(args, first, CACHE, line * held * step, held * step);
        if (room > held)
            memset((char *)args->outputs[0] + og_dtype_bytes(type->dtype, first + held * step), 0,
                   og_dtype_bytes(type->dtype, (room - held) * step));
        const int64_t straight = og_min(count, room - start);
        copy_run(args, first + start * step, UPDATE, line * count * step, straight * step);
        copy_run(args, first, UPDATE, (line * count + straight) * step, (count - straight) * step);
    }
    return OG_OK;
}

// clang-format off
#define SCATTER_ATTRS {"axis", OG_KIND_INT, {.i = -2}}, {"mode", OG_KIND_STRING, .choices = modes}
// clang-format on

static const og_op_def tensor_scatter = {
    OG_ROW("TensorScatter", 2, 3), .dtypes = {OG_DTYPES_ANY, 0, OG_DTYPES_I64},
    .attrs = {SCATTER_ATTRS}, .infer = infer_scatter, .reference = run_scatter};

/* The same into a cache that is first lengthened, which saves a copy. */
static const og_op_def cache_update = {OG_ROW("CacheUpdate", 3, 3),
                                       .dtypes = {OG_DTYPES_FLOAT, 0, OG_DTYPES_INDEX},
                                       .attrs = {SCATTER_ATTRS, {"length", OG_KIND_INT}},
                                       .traits = OG_TRAIT_INTERNAL,
                                       .infer = infer_scatter,
                                       .reference = run_scatter};

og_value *og_build_cache_update(og_builder *b, og_value *cache, og_value *x, og_value *starts,
                                int64_t length) {
    return og_build(b, &cache_update, OG_IN(cache, x, starts),
                    OG_ATTRS(OG_INT_ATTR("length", length)));
}

enum { SIGNAL, WEIGHTS, BIAS, PAST };
enum { SAMPLES = 2 };
static const char *const activations[] = {"none", "silu", "swish", NULL};

static og_status infer_causal_conv(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, SIGNAL);
    const int64_t dilation = og_attr_int(node, "dilation");
    OG_TRY(og_check_rank(node, SIGNAL, "the input", 3, 3, err));
    const og_dim channels = og_dim_at(x, 1);
    OG_TRY(og_check_shape(node, WEIGHTS, "the weight tensor", OG_SHAPE(channels, 1, OG_DIM_UNKNOWN),
                          err));
    const og_dim taps = og_dim_at(og_input_type(node, WEIGHTS), SAMPLES);
    if (dilation < 1 || taps == 0)
        return og_fail(err, OG_INVALID_GRAPH, "the dilation and the kernel need to be at least 1");
    const og_dim history = og_dim_is_known(taps) ? og_dim_mul(taps - 1, dilation) : OG_DIM_UNKNOWN;
    outputs[0] = *x;
    outputs[1] = (og_type){x->dtype, 3, {og_dim_at(x, 0), channels, history}};
    OG_TRY(og_check_vector(node, BIAS, "the bias", channels, err));
    return og_check_shape(node, PAST, "past_state", &outputs[1], err);
}

static void expand_causal_conv(og_builder *b, const og_node *node, og_value **outputs) {
    const og_type *type = og_input_type(node, SIGNAL), *state = og_output_type(node, 1);
    og_value *past = og_input(node, PAST);
    past = past != NULL ? past : og_build_filled(b, type->dtype, state, 0);
    og_value *y = og_input(node, SIGNAL), *all = og_build_concat(b, OG_IN(past, y), SAMPLES);
    outputs[1] = og_build_slice(b, all, SAMPLES, type->dims[SAMPLES], INT64_MAX);
    if (og_type_count(type) > 0) {
        const int64_t dilation = state->dims[SAMPLES] > 0 ? og_attr_int(node, "dilation") : 1;
        all = og_build_cast(b, all, og_working_dtype(type->dtype));
        og_value *weights = og_build_working(b, node, WEIGHTS);
        y = og_build(
            b, &og_op_conv, OG_IN(all, weights, og_build_working(b, node, BIAS)),
            OG_ATTRS(OG_INT_ATTR("group", type->dims[1]), OG_INTS_ATTR("dilations", &dilation, 1)));
        if (og_attr_choice(node, "activation") != 0)
            y = og_build_unary(b, &og_op_swish, y);
    }
    og_build_output(b, node, outputs, 0, y);
}

static const og_op_def causal_conv = {
    .name = "CausalConvWithState",
    .inputs = {2, 4},
    .outputs = {2, 2},
    .dtypes = {OG_DTYPES_FLOAT},
    .attrs = {{"activation", OG_KIND_STRING, .choices = activations},
              {"dilation", OG_KIND_INT, {.i = 1}}},
    .infer = infer_causal_conv,
    .expand = expand_causal_conv};

const og_op_entry og_cache_ops[] = {
    {&tensor_scatter, 24}, {&cache_update}, {&causal_conv, 27, {{"dilation", 29}}}, {0}};
