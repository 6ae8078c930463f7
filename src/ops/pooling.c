/* Poolings, over any number of spatial axes. */
#include "ops/family.h"
#include "ops/resample.h"
#include "ops/scalar.h"
#include "ops/window.h"

static og_status infer_pool(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_window_infer(node, og_dim_at(og_input_type(node, 0), 1), outputs, err));
    if (node->output_count > 1) {
        outputs[1] = outputs[0];
        outputs[1].dtype = OG_I64;
    }
    return OG_OK;
}

/* One place of the window, which is the same in every channel. */
typedef struct patch {
    og_window window;
    og_planes planes;
    int64_t channels; /* of all images together */
    int64_t position, index[OG_MAX_RANK];
    og_walk taps;
} patch;

static void pool_each_patch(const og_kernel_args *args,
                            void (*pool)(const og_kernel_args *, patch *)) {
    patch p = {.window = og_window_of(args->node),
               .channels = og_product(og_input_type(args->node, 0)->dims, 2)};
    p.planes = og_window_planes(&p.window);
    for (; p.position < p.planes.output && !og_is_cancelled(args); p.position++) {
        og_window_index(&p.window, p.position, p.index);
        p.taps = og_window_taps(&p.window, false, p.index);
        pool(args, &p);
    }
}

static int64_t to_column_major(const og_window *window, int64_t offset) {
    int64_t reversed = 0;
    for (int i = window->rank - 1; i >= 0; i--) {
        reversed = reversed * window->axes[i].input + offset % window->axes[i].input;
        offset /= window->axes[i].input;
    }
    return reversed;
}

/* The first maximum wins. A window that holds only padding gives the lowest value, and index -1. */
static void pool_maximum(const og_kernel_args *args, patch *p) {
    const og_dtype dtype = og_input_type(args->node, 0)->dtype;
    const bool column_major = og_attr_int(args->node, "storage_order");
    for (int64_t channel = 0; channel < p->channels; channel++) {
        const int64_t start = channel * p->planes.input;
        og_scalar best = og_scalar_lowest(dtype);
        int64_t found = -1;
        OG_FOR_STEPS (&p->taps) {
            const og_scalar x = og_scalar_load(args->inputs[0], dtype, start + p->taps.at[0]);
            if (found < 0 || og_scalar_beats(dtype, x, best, true)) {
                best = x;
                found = p->taps.at[0];
            }
        }
        const int64_t to = channel * p->planes.output + p->position;
        og_scalar_store(args->outputs[0], dtype, to, best);
        if (found >= 0)
            found = start + (column_major ? to_column_major(&p->window, found) : found);
        if (og_output(args->node, 1) != NULL)
            og_store_int(args->outputs[1], OG_I64, to, found);
    }
}

/* Counts the taps on the input and its padding, but not those that ceil_mode lets hang over. */
static double padded_tap_count(const patch *p) {
    double count = 1;
    for (int i = 0; i < p->window.rank; i++) {
        const og_window_axis *axis = &p->window.axes[i];
        const int64_t room =
            axis->pad_before + axis->input + axis->pad_after - p->index[i] * axis->stride;
        count *= (double)og_min(axis->kernel, og_ceil_div(room, axis->dilation));
    }
    return count;
}

static void pool_average(const og_kernel_args *args, patch *p) {
    const og_dtype dtype = og_input_type(args->node, 0)->dtype;
    const double count = og_attr_int(args->node, "count_include_pad")
                             ? padded_tap_count(p)
                             : (double)og_max(p->taps.count, 1);
    for (int64_t channel = 0; channel < p->channels; channel++) {
        double sum = 0;
        OG_FOR_STEPS (&p->taps) {
            sum += og_real_at(args->inputs[0], dtype, channel * p->planes.input + p->taps.at[0]);
        }
        og_store_double(args->outputs[0], dtype, channel * p->planes.output + p->position,
                        sum / count);
    }
}

static og_status run_pool(const og_kernel_args *args, og_error *err) {
    (void)err;
    pool_each_patch(args, args->node->op == &og_op_max_pool ? pool_maximum : pool_average);
    return OG_OK;
}

static double pool_steps(const og_node *node) {
    const og_window window = og_window_of(node);
    return og_window_steps(node, &window);
}

const og_op_def og_op_max_pool = {
    .name = "MaxPool",
    .inputs = {1, 1},
    .outputs = {1, 2},
    .dtypes = {OG_DTYPES_FLOAT | OG_DTYPE_BIT(OG_I8) | OG_DTYPE_BIT(OG_U8)},
    .attrs = {OG_POOL_ATTRS, {"storage_order", OG_KIND_INT}},
    .traits = OG_TRAIT_KEEPS_LAYOUT,
    .fusion = OG_FUSION_REDUCTION,
    .infer = infer_pool,
    .reference = run_pool,
    .steps = pool_steps};

const og_op_def og_op_average_pool = {OG_ROW("AveragePool", 1, 1),
                                      .dtypes = {OG_DTYPES_FLOAT},
                                      .attrs = {OG_POOL_ATTRS, {"count_include_pad", OG_KIND_INT}},
                                      .traits = OG_TRAIT_KEEPS_LAYOUT,
                                      .fusion = OG_FUSION_REDUCTION,
                                      .infer = infer_pool,
                                      .reference = run_pool,
                                      .steps = pool_steps};

static og_status infer_winners(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(infer_pool(node, outputs, err));
    outputs[0].dtype = (og_dtype)og_attr_int(node, "to");
    return OG_OK;
}

static void pool_winner(const og_kernel_args *args, patch *p) {
    const og_dtype dtype = og_input_type(args->node, 0)->dtype;
    const bool has_zeros =
        og_attr_get(args->node, "pads_with_zeros").b && p->taps.count < p->planes.kernel;
    for (int64_t channel = 0; channel < p->channels; channel++) {
        og_scalar best = {0};
        int64_t found = -1;
        bool follows_padding = false;
        OG_FOR_STEPS (&p->taps) {
            const og_scalar x =
                og_scalar_load(args->inputs[0], dtype, channel * p->planes.input + p->taps.at[0]);
            if (found < 0 || og_scalar_beats(dtype, x, best, true)) {
                best = x;
                found = p->taps.at[0];
                follows_padding = p->taps.at[1] != p->taps.position;
            }
        }
        if (has_zeros && (best.real < 0 || (best.real == 0 && follows_padding)))
            found = -1;
        og_store_int(args->outputs[0], og_output_type(args->node, 0)->dtype,
                     channel * p->planes.output + p->position, found);
    }
}

static og_status run_winners(const og_kernel_args *args, og_error *err) {
    (void)err;
    pool_each_patch(args, pool_winner);
    return OG_OK;
}

const og_op_def og_op_max_pool_winners = {OG_ROW("MaxPoolWinners", 1, 1),
                                          .dtypes = {OG_DTYPES_FLOAT},
                                          .attrs = {OG_POOL_ATTRS,
                                                    {"pads_with_zeros", OG_KIND_BOOL},
                                                    {"to", OG_KIND_INT, .required = true}},
                                          .traits = OG_TRAIT_INTERNAL,
                                          .infer = infer_winners,
                                          .reference = run_winners,
                                          .steps = pool_steps};

og_status og_infer_global_pool(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_rank(node, 0, "the input", 2, OG_MAX_RANK, err));
    outputs[0] = *og_input_type(node, 0);
    for (int axis = 2; axis < outputs[0].rank; axis++)
        outputs[0].dims[axis] = 1;
    return OG_OK;
}

/* The row's detail is the reduction. */
static void expand_global_pool(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *x = og_input(node, 0);
    outputs[0] = og_build_reduce(b, node->op->detail, x, og_axis_range(2, x->type->rank));
}

#define GLOBAL_POOL(name, reduction)                                                               \
    (&(const og_op_def){OG_ROW(name, 1, 1), .dtypes = {OG_DTYPES_FLOAT}, .detail = &(reduction),   \
                        .traits = OG_TRAIT_KEEPS_LAYOUT, .fusion = OG_FUSION_REDUCTION,            \
                        .infer = og_infer_global_pool, .expand = expand_global_pool})

const og_op_entry og_pooling_ops[] = {
    {&og_op_max_pool, 1, {{"storage_order", 8}, {"ceil_mode", 10}, {"dilations", 10}}},
    {&og_op_average_pool, 1, {{"count_include_pad", 7}, {"ceil_mode", 10}, {"dilations", 19}}},
    {GLOBAL_POOL("GlobalAveragePool", og_op_reduce_mean), 1},
    {GLOBAL_POOL("GlobalMaxPool", og_op_reduce_max), 1},
    {&og_op_resample_fwd},
    {&og_op_max_pool_winners},
    {0},
};
