/* Which lowering takes which op. */
#include "engines/cpu/engine.h"

#include "engines/cpu/translate.h"
#include "ops/flow/flow.h"
#include "ops/gradients.h"
#include "ops/quantized/narrow.h"
#include "ops/recurrent/recurrence.h"
#include "ops/resample.h"
#include "ops/striped.h"
#include "ops/vision/sampling.h"

#include <math.h>

/* The first row that accepts a node takes it. */
static const struct {
    const og_op_def *op;
    const og_lowering *lowering;
} rows[] = {
    {&og_op_matmul, &og_lower_matmul},
    {&og_op_conv, &og_lower_depthwise},
    {&og_op_conv, &og_lower_conv},
    {&og_op_narrow_matmul, &og_lower_narrow_matmul},
    {&og_op_coded_matmul, &og_lower_coded_matmul},
    {&og_op_narrow_conv, &og_lower_byte_depthwise},
    {&og_op_narrow_conv, &og_lower_narrow_conv},
    {&og_op_striped_conv, &og_lower_stripes},
    {&og_op_conv_transpose, &og_lower_conv},
    {&og_op_conv_backward_weights, &og_lower_conv_weights},
    {&og_op_attention, &og_lower_attention},
    {&og_op_append, &og_lower_append},
    {&og_op_layer_norm, &og_lower_row_norm},
    {&og_op_rms_norm, &og_lower_row_norm},
    {&og_op_norm_backward, &og_lower_norm_backward},
    {&og_op_group_norm, &og_lower_group_norm},
    {&og_op_instance_norm, &og_lower_group_norm},
    {&og_op_softmax, &og_lower_softmax},
    {&og_op_max_pool, &og_lower_pool},
    {&og_op_max_pool, &og_lower_byte_pool},
    {&og_op_average_pool, &og_lower_pool},
    {&og_op_sum_pool_backward, &og_lower_pool},
    {&og_op_max_pool_winners, &og_lower_winners},
    {&og_op_max_pool_backward, &og_lower_max_pool_backward},
    {&og_op_reduce_mean, &og_lower_reduce},
    {&og_op_reduce_sum, &og_lower_reduce},
    {&og_op_reduce_max, &og_lower_reduce},
    {&og_op_reduce_min, &og_lower_reduce},
    {&og_op_top_k, &og_lower_top_k},
    {&og_op_reduce_sum, &og_lower_lines},
    {&og_op_reduce_max, &og_lower_lines},
    {&og_op_reduce_min, &og_lower_lines},
    {&og_op_cum_sum, &og_lower_lines},
    {&og_op_arg_max, &og_lower_lines},
    {&og_op_arg_min, &og_lower_lines},
    {&og_op_gather, &og_lower_gather},
    {&og_op_gather_nd, &og_lower_gather},
    {&og_op_scatter_nd, &og_lower_scatter},
    {&og_op_gather_elements, &og_lower_gather_elements},
    {&og_op_scatter_elements, &og_lower_scatter_elements},
    {&og_op_resize, &og_lower_resize},
    {&og_op_grid_sample, &og_lower_sampling},
    {&og_op_grid_sample_16, &og_lower_sampling},
    {&og_op_roi_align, &og_lower_sampling},
    {&og_op_roi_align_10, &og_lower_sampling},
    {&og_op_recurrence, &og_lower_recurrence},
};

/* Exporters name outputs that nothing reads, such as a norm's statistics. Those are left unwritten,
 * which a custom kernel would not expect. */
static bool gives_all_outputs(const og_lowering *lowering, const og_node *node) {
    for (int i = 1; i < node->output_count && !lowering->takes_several_outputs; i++)
        if (node->outputs[i] && (node->outputs[i]->uses != NULL || lowering == &og_lower_custom))
            return false;
    return true;
}

static bool has_right_types(const og_lowering *lowering, const og_node *node, og_dtypes dtypes) {
    if (!gives_all_outputs(lowering, node))
        return false;
    for (int i = 0; i < node->input_count && !lowering->takes_any_type; i++)
        if (og_input(node, i) && !og_is_shape_input(node, i) &&
            !og_dtype_in(og_input_type(node, i)->dtype, dtypes))
            return false;
    return true;
}

static bool has_empty_input(const og_node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (og_input(node, i) && !og_is_shape_input(node, i) &&
            og_type_count(og_input_type(node, i)) == 0)
            return true;
    return false;
}

/* Without static types, only the op and the element types count. 16-bit floats are claimed then,
 * and refused later, so that the planner widens them. */
static bool takes(const og_lowering *lowering, const og_node *node, bool is_static) {
    if (!is_static)
        return has_right_types(lowering, node, OG_DTYPE_BIT(OG_F32) | OG_DTYPES_16BIT_FLOAT);
    return has_right_types(lowering, node, OG_DTYPE_BIT(OG_F32)) && !has_empty_input(node) &&
           (!lowering->accepts || lowering->accepts(node));
}

static const og_lowering *find_lowering(const og_node *node, bool is_static) {
    if (og_is_elementwise(node))
        return og_can_translate(node) ? &og_lower_elementwise : NULL;
    const og_op_def *op = node->op;
    if ((op->traits & OG_TRAIT_CUSTOM) && op->reference != NULL && op->fusion != OG_FUSION_OPAQUE)
        return takes(&og_lower_custom, node, is_static) ? &og_lower_custom : NULL;
    for (size_t i = 0; i < OG_COUNT_OF(rows); i++)
        if (rows[i].op == op && takes(rows[i].lowering, node, is_static))
            return rows[i].lowering;
    return NULL;
}

/* Views and Concat cost at most a copy. A composite may expand into ops that have lowerings. */
static double cost(const og_engine *self, const og_node *node) {
    (void)self;
    const bool is_supported = node->op->reference == NULL || node->op == &og_op_concat ||
                              find_lowering(node, false) != NULL;
    return is_supported ? 0.01 : INFINITY;
}

static bool accepts(const og_engine *self, const og_node *node) {
    (void)self;
    return find_lowering(node, true) != NULL;
}

static bool fuses(const og_engine *self, const og_group *group, const og_node *producer) {
    (void)self;
    OG_FOR_USES (use, producer->outputs[0])
        if (!og_can_feed(producer, use->node))
            return false;
    if (og_is_elementwise(producer))
        return true;
    const og_lowering *lowering = find_lowering(producer, true);
    /* A custom kernel writes its whole result at once, so it has no use for a stage. */
    const og_dtype stored = og_output_type(group->nodes[group->node_count - 1], 0)->dtype;
    return (producer->output_count == 1 || lowering != &og_lower_custom) && lowering->takes_tail &&
           (!lowering->accepts_tail || lowering->accepts_tail(producer)) &&
           og_output_type(producer, 0)->dtype == OG_F32 &&
           (stored == OG_F32 || lowering != &og_lower_custom);
}

static void choose_layouts(og_group *group) {
    find_lowering(group->nodes[0], true)->choose_layouts(group);
}

og_status og_run_batch(const void *params, const og_call_args *args, og_error *err) {
    (void)err;
    const og_batch *batch = params;
    og_run_tasks(params, args, NULL, batch->count, batch->task);
    return OG_OK;
}

/* Many processors take a hundred times as long to multiply a denormal number. */
static og_status run_flushing(const void *params, const og_call_args *args, og_error *err) {
    const og_call *call = params;
    const og_float_mode callers = og_get_float_mode();
    og_set_float_mode(callers | OG_FLUSHES_DENORMALS);
    const og_status status = call->run(call->params, args, err);
    og_set_float_mode(callers);
    return status;
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *out_call,
                         og_error *err) {
    const og_lowering *lowering =
        group->node_count == 0 ? &og_lower_copy : find_lowering(group->nodes[0], true);
    *out_call = (og_call){0};
    OG_TRY(lowering->compile(compiler, group, out_call, err));
    if (out_call->run == og_run_batch)
        out_call->task_count = ((const og_batch *)out_call->params)->count;
    if (!lowering->flushes || !compiler->knobs[OG_CPU_FLUSH].b)
        return OG_OK;
    out_call->params = og_arena_copy(compiler->arena, out_call, 1, sizeof *out_call);
    out_call->run = run_flushing;
    return out_call->params != NULL ? OG_OK : og_fail_no_memory(err);
}

static const og_knob winograd = {
    sizeof winograd,
    "winograd",
    "fewer multiplications in 3x3 convolutions, which round differently",
    OG_KIND_BOOL,
    {.b = true}};
static const og_knob pairs = {
    sizeof pairs,
    "pairs",
    "fewer multiplications in products with weights, which round differently",
    OG_KIND_BOOL,
    {.b = true}};
static const og_knob force_pairs = {sizeof force_pairs, "force_pairs",
                                    "the same on a processor that is not known to gain from it",
                                    OG_KIND_BOOL};
static const og_knob flush = {
    sizeof flush,
    "flush",
    "denormal numbers count as zeros in products, convolutions and attention",
    OG_KIND_BOOL,
    {.b = true}};
static const og_knob dots = {
    sizeof dots,
    "dots",
    "the processor's instructions for dot products of bytes and of bfloat16s",
    OG_KIND_BOOL,
    {.b = true}};
static const og_knob *const knobs[] = {[OG_CPU_WINOGRAD] = &winograd,
                                       [OG_CPU_PAIRS] = &pairs,
                                       [OG_CPU_FORCE_PAIRS] = &force_pairs,
                                       [OG_CPU_FLUSH] = &flush,
                                       [OG_CPU_DOTS] = &dots};

const og_engine og_cpu_engine = {.struct_size = sizeof(og_engine),
                                 .version = OG_ENGINE_VERSION,
                                 .name = "cpu",
                                 .description = "tuned, fused kernels for this processor",
                                 .takes_extents = true,
                                 .knobs = knobs,
                                 .knob_count = OG_COUNT_OF(knobs),
                                 .cost = cost,
                                 .accepts = accepts,
                                 .fuses = fuses,
                                 .choose_layouts = choose_layouts,
                                 .compile = compile};
