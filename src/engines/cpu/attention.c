/* Lowering FusedAttention. */
#include "engines/cpu/attention.h"

enum { STRETCH_KEYS = 512 };

static bool accepts(const og_node *node) {
    const og_attention a = og_attention_of(node);
    const og_type scores = og_attention_scores_type(node), *result = og_output_type(node, 0);
    for (int i = 0; i < OG_ADJUSTMENTS; i++)
        if (a.adjustments[i] != NULL && !og_adjuster_accepts(a.adjustments[i]))
            return false;
    /* Values that widen the batch would have several tasks write each statistic. */
    const bool writes_once =
        og_product(scores.dims, scores.rank - 2) == og_product(result->dims, result->rank - 2);
    return scores.dtype == OG_F32 && result->rank < OG_MAX_RANK &&
           (node->output_count == 1 || writes_once);
}

static void require_rows(og_operand *operand) {
    og_require_innermost(operand, og_operand_type(operand)->rank - 1);
}

static void choose_layouts(og_group *group) {
    const og_attention a = og_attention_of(group->nodes[0]);
    require_rows(&group->inputs[OG_ATTENTION_QUERIES]);
    require_rows(group->outputs);
    if (a.sums_queries)
        require_rows(&group->inputs[OG_ATTENTION_VALUES]);
    og_operand *mask = &group->inputs[OG_ATTENTION_MASK];
    if (mask->value != NULL && og_operand_type(mask)->rank > 0 &&
        mask->strides[og_operand_type(mask)->rank - 1] != 0)
        require_rows(mask);
    for (int i = 0; i < OG_ADJUSTMENTS; i++)
        if (a.adjustments[i] != NULL)
            og_adjuster_choose_layouts(group, (og_adjustment)i);
    og_tail_choose_layouts(group, og_operand_type(group->outputs)->rank - 1);
}

static og_attention_tensor describe_tensor(const og_attention_call *a, const og_group *group,
                                           int port) {
    const og_operand *operand = &group->inputs[port];
    if (operand->value == NULL)
        return (og_attention_tensor){-1};
    const og_type *type = og_operand_type(operand);
    og_attention_tensor tensor = {port, type->dtype, .extent = og_extent_of(operand)};
    og_broadcast_strides(type->rank, type->dims, operand->strides, a->batch_rank + 2,
                         tensor.batch_strides);
    tensor.row_stride = tensor.batch_strides[a->batch_rank];
    tensor.column_stride = tensor.batch_strides[a->batch_rank + 1];
    return tensor;
}

/* An operand that is adjusted is read from where its adjuster leaves it. */
static void describe_widened(og_attention_call *a, int operand, int64_t rows, int64_t columns) {
    const bool transposes = a->adjusters[operand].transposes;
    a->inputs[operand] = (og_attention_tensor){-1, OG_F32, .row_stride = transposes ? 1 : columns,
                                               .column_stride = transposes ? rows : 1};
}

static bool gives_bfloats(const og_graph *adjustment) {
    const og_node *last = adjustment != NULL ? adjustment->last : NULL;
    return last != NULL && last->op == &og_op_cast && og_input_type(last, 0)->dtype == OG_BF16;
}

/* For the product with the keys or the values, whose other factor has the adjustment `left`. Takes
 * from `what` the adjustments of the operands that are then read as they are stored. */
static void choose_arithmetic(const og_compiler *compiler, const og_node *node, og_attention *what,
                              og_attention_call *a, int operand, og_adjustment left) {
    const bool are_keys = operand == OG_ATTENTION_KEYS;
    og_attention_packing *packing = are_keys ? &a->keys : &a->values;
    const og_graph *right = what->adjustments[operand];
    const bool is_exact = gives_bfloats(right) && gives_bfloats(what->adjustments[left]);
    packing->arithmetic = og_float_arithmetic(a->kernels);
    if (a->sums_queries || a->queries <= OG_TILE_ROWS)
        return;
    if (!a->band.ends_at_lengths && og_match_byte_product(compiler, node, left, operand,
                                                          &packing->arithmetic, &packing->bytes)) {
        what->adjustments[operand] = NULL;
        if (are_keys)
            what->adjustments[left] = NULL;
    } else if (og_uses_bfloat_dots(compiler) && (is_exact || compiler->precision == OG_BF16)) {
        packing->arithmetic = og_bfloat_arithmetic(a->kernels);
        if (gives_bfloats(right) && right->node_count == 1 &&
            what->splits[operand] == OG_SPLIT_NONE && (are_keys || !a->hides_keys)) {
            packing->arithmetic.b_dtype = OG_BF16;
            what->adjustments[operand] = NULL;
        }
    }
}

static og_status describe_ports(const og_compiler *compiler, const og_group *group,
                                og_attention_call *a, og_error *err) {
    const og_node *node = group->nodes[0];
    og_attention what = og_attention_of(node);
    choose_arithmetic(compiler, node, &what, a, OG_ATTENTION_KEYS, OG_ADJUST_QUERIES);
    choose_arithmetic(compiler, node, &what, a, OG_ATTENTION_VALUES, OG_ADJUST_WEIGHTS);
    for (int i = 0; i < OG_ADJUSTMENTS; i++)
        if (what.adjustments[i] != NULL)
            OG_TRY(og_adjuster_compile(compiler, group, (og_adjustment)i,
                                       i == OG_ADJUST_WEIGHTS ? a->values.bytes.left : NULL,
                                       &a->adjusters[i], err));
    for (int i = 0; i < OG_ATTENTION_INPUTS; i++) {
        a->inputs[i] = describe_tensor(a, group, i);
        if (i < OG_ATTENTION_MASK && what.adjustments[i] != NULL) {
            const og_type type = og_attention_operand_type(node, i);
            describe_widened(a, i, type.dims[type.rank - 2], type.dims[type.rank - 1]);
        }
    }
    a->key_extent = og_extent_of(&group->inputs[OG_ATTENTION_KEYS]).number;
    for (int i = OG_SOFTMAX_LOG_SUM; i < a->softmax.output_count; i++)
        a->outputs[i] = describe_tensor(a, group, group->input_count + i);
    int order[OG_MAX_RANK];
    for (int axis = 0; axis < OG_MAX_RANK; axis++)
        order[axis] = axis;
    const og_loops loops = og_loops_over(og_operand_type(group->outputs), order);
    return og_tail_compile(compiler, group, &loops, (og_tail_options){0}, &a->tail, err);
}

static void plan_packing(const og_attention_call *a, int operand, int64_t floats, og_call *call,
                         og_attention_packing *packing) {
    const og_adjuster *adjuster = &a->adjusters[operand];
    packing->offset =
        og_reserve_scratch(&call->thread_scratch_bytes, packing->is_in_place ? 0 : floats);
    og_dense_strides(a->batch_rank, a->batch_dims, packing->identity_strides);
    for (int axis = 0; axis < a->batch_rank; axis++) {
        bool varies = a->inputs[operand].batch_strides[axis] != 0 ||
                      a->inputs[OG_ATTENTION_KEY_LENGTH].batch_strides[axis] != 0;
        for (int i = 0; i < adjuster->operand_count; i++)
            varies |= adjuster->operands[i].batch_strides[axis] != 0;
        packing->identity_strides[axis] *= varies;
    }
}

static void count_keys(og_attention_call *a, int64_t keys) {
    const int64_t summed = a->sums_queries ? og_min(a->queries, OG_TASK_QUERIES) : keys;
    const int64_t panels = STRETCH_KEYS / (a->kernels->lanes * a->kernels->tile_vectors);
    a->keys.panels = og_panels_of_runs(&a->keys.arithmetic, 1, a->depth, keys);
    a->values.panels = og_panels_of_runs(&a->values.arithmetic, 1, summed, a->tail.columns);
    a->stretch_count = a->normalises_first ? 1 : og_ceil_div(a->keys.panels.count, panels);
}

/* Runs as if it had been compiled for as many keys as there are. */
static og_status run_growing(const void *params, const og_call_args *args, og_error *err) {
    og_attention_call a = *(const og_attention_call *)params;
    const int64_t keys = args->extents[a.key_extent - 1];
    count_keys(&a, keys);
    for (int i = OG_ATTENTION_KEYS; i <= OG_ATTENTION_MASK; i++) {
        og_attention_tensor *tensor = &a.inputs[i];
        og_shrink_strides(&tensor->extent, args, a.batch_rank, tensor->batch_strides);
        og_shrink_strides(&tensor->extent, args, 1, &tensor->row_stride);
        og_shrink_strides(&tensor->extent, args, 1, &tensor->column_stride);
        if (i == OG_ATTENTION_MASK || a.adjusters[i].length == 0)
            continue;
        const bool are_keys = i == OG_ATTENTION_KEYS;
        a.adjusters[i].dims[1 + (are_keys != a.adjusters[i].transposes)] = keys;
        describe_widened(&a, i, are_keys ? a.depth : keys, are_keys ? keys : a.tail.columns);
    }
    return og_attention_run(&a, args, err);
}

static void plan_scratch(og_attention_call *a, int64_t keys, og_call *call) {
    const og_kernels *kernels = a->kernels;
    const int64_t rows = og_min(a->queries, OG_TASK_QUERIES), width = a->tail.columns,
                  depth = a->depth;
    /* In place, one tile takes all the columns, which it counts in an int. */
    const bool may_stay = a->queries <= OG_TILE_ROWS / 2 && !a->sums_queries &&
                          og_max(a->normalises_first ? keys : 0, width) <= INT_MAX;
    a->keys.is_in_place = may_stay && a->adjusters[OG_ATTENTION_KEYS].length == 0 &&
                          a->inputs[OG_ATTENTION_KEYS].row_stride == 1;
    a->values.is_in_place = may_stay && a->adjusters[OG_ATTENTION_VALUES].length == 0 &&
                            a->inputs[OG_ATTENTION_VALUES].column_stride == 1;
    count_keys(a, keys);
    plan_packing(a, OG_ATTENTION_KEYS, a->keys.panels.floats, call, &a->keys);
    plan_packing(a, OG_ATTENTION_VALUES,
                 og_packs_bytes(&a->values)
                     ? a->values.panels.floats
                     : og_panels_for(kernels, a->sums_queries ? rows : keys, width).floats,
                 call, &a->values);
    const int64_t weight_words = og_packs_bytes(&a->values) ? a->values.panels.depth : 0;
    a->narrowed_offset = og_reserve_scratch(&call->thread_scratch_bytes,
                                            rows * og_max(a->keys.panels.depth, weight_words));
    const int64_t stretch = a->normalises_first ? keys : og_min(keys, STRETCH_KEYS);
    a->score_stride = og_round_up(stretch, kernels->lanes) + kernels->lanes;
    a->scores_offset = og_reserve_scratch(&call->thread_scratch_bytes, rows * a->score_stride);
    const int64_t sizes[] = {rows * depth, depth * keys, keys * width};
    int64_t widened = 0;
    for (int i = 0; i < OG_ATTENTION_MASK; i++)
        widened = og_max(widened, a->adjusters[i].length > 0 ? sizes[i] : 0);
    a->widened_offset = og_reserve_scratch(&call->thread_scratch_bytes, widened);
    og_tail_reserve_stage(&a->tail, call, a->sums_queries ? a->result_rows : rows, width);
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *call,
                         og_error *err) {
    og_attention_call *a = OG_NEW(compiler->arena, og_attention_call, 1);
    if (a == NULL)
        return og_fail_no_memory(err);
    const og_node *node = group->nodes[0];
    const og_attention what = og_attention_of(node);
    const og_type *result = og_output_type(node, 0), scores = og_attention_scores_type(node);
    const og_type queries = og_attention_operand_type(node, OG_ATTENTION_QUERIES);
    *a = (og_attention_call){og_kernels_for(compiler->isa),
                             .scale = (float)what.scale,
                             .divides = what.divides,
                             .sums_queries = what.sums_queries,
                             .hides_keys = og_band_hides_keys(&what.band),
                             .band = what.band,
                             .depth = queries.dims[queries.rank - 1],
                             .softmax = what.softmax,
                             .batch_rank = result->rank - 2,
                             .queries = scores.dims[scores.rank - 2],
                             .result_rows = result->dims[result->rank - 2],
                             .normalises_first =
                                 what.sums_queries || what.adjustments[OG_ADJUST_WEIGHTS] != NULL};
    for (int axis = 0; axis < a->batch_rank; axis++)
        a->batch_dims[axis] = result->dims[axis];
    a->query_parts = og_ceil_div(a->queries, OG_TASK_QUERIES);
    a->task_count =
        og_product(a->batch_dims, a->batch_rank) * (a->sums_queries ? 1 : a->query_parts);
    OG_TRY(describe_ports(compiler, group, a, err));
    const bool has_bytes = og_packs_bytes(&a->keys) || og_packs_bytes(&a->values);
    *call = (og_call){a->key_extent != 0 ? run_growing : og_attention_run, a,
                      has_bytes ? "int8-attention" : "attention",
                      .thread_scratch_bytes = OG_ATTENTION_HEADER};
    call->task_count = a->task_count;
    plan_scratch(a, scores.dims[scores.rank - 1], call);
    return OG_OK;
}

const og_lowering og_lower_attention = {.takes_any_type = true,
                                        .takes_tail = true,
                                        .takes_several_outputs = true,
                                        .flushes = true,
                                        .accepts = accepts,
                                        .choose_layouts = choose_layouts,
                                        .compile = compile};
