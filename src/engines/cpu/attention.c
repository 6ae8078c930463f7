/* Attention in one pass. A task takes a few queries through the keys, a stretch at a time: their
 * scores, a step of a running softmax, and the weighted values. No matrix of all scores exists. */
#include "engines/cpu/panels.h"

#include "graph/change.h"
#include "ops/fused_attention.h"

#include <math.h>

enum { QUERIES, KEYS, VALUES, MASK, OUTPUT, TENSOR_COUNT };
enum { TASK_QUERIES = 4 * OG_TILE_ROWS, STRETCH_KEYS = 256 };

typedef struct attention {
    const og_kernels *kernels;
    float scale;
    bool has_mask, zero_nans;
    int ports[TENSOR_COUNT];
    int batch_rank;
    int64_t batch_dims[OG_MAX_RANK];
    int64_t strides[TENSOR_COUNT][OG_MAX_RANK]; /* over the batch, and then the matrix */
    int64_t queries, query_parts, task_count;
    og_panels keys, values;
    int64_t stretch_count, score_stride;
    size_t keys_offset, values_offset, scores_offset;
} attention;

/* At the start of each thread's scratch: which keys and values it has packed there. */
typedef struct packed_from {
    const float *keys, *values;
} packed_from;

/* One task's queries, and how far they have come. */
typedef struct progress {
    const attention *a;
    float *tensors[TENSOR_COUNT];
    int64_t rows;
    float *keys, *values, *scores;
    float largest[TASK_QUERIES], sums[TASK_QUERIES];
} progress;

static int64_t row_stride(const attention *a, int tensor) {
    return a->strides[tensor][a->batch_rank];
}

static int64_t column_stride(const attention *a, int tensor) {
    return a->strides[tensor][a->batch_rank + 1];
}

static void pack(const attention *a, int tensor, const og_panels *panels, const float *source,
                 const float **packed_source, float *packed) {
    if (*packed_source == source)
        return;
    for (int64_t i = 0; i < panels->count; i++)
        og_pack_panel(a->kernels, og_panel_at(panels, i), 0, panels->depth, source,
                      row_stride(a, tensor), column_stride(a, tensor), packed);
    *packed_source = source;
}

/* `tile` is set but for its rows, and starts at the first. */
static void multiply_rows(const progress *p, og_gemm_tile tile, const float *a, int64_t a_stride) {
    for (int64_t row = 0; row < p->rows; row += tile.rows) {
        const int64_t left = p->rows - row;
        tile.rows =
            (int)(left > OG_TILE_ROWS && left < 2 * OG_TILE_ROWS ? (left + 1) / 2
                                                                 : og_min(left, OG_TILE_ROWS));
        for (int r = 0; r < tile.rows; r++)
            tile.a[r] = a + (row + r) * a_stride;
        p->a->kernels->gemm(&tile);
        tile.c += row + tile.rows < p->rows ? tile.rows * tile.c_stride : 0;
    }
}

/* Returns the keys that the panels cover. */
static og_range compute_scores(const progress *p, og_range panels) {
    const attention *a = p->a;
    const og_depth_block block = {0, a->keys.depth};
    og_range keys = {og_panel_at(&a->keys, panels.first).first_column, 0};
    for (int64_t i = panels.first; i < panels.end; i++) {
        const og_panel panel = og_panel_at(&a->keys, i);
        const float *b = p->keys + panel.offset;
        multiply_rows(p,
                      (og_gemm_tile){.columns = panel.width,
                                     .blocks = &block,
                                     .block_count = 1,
                                     .b = b,
                                     .c = p->scores + panel.first_column - keys.first,
                                     .c_stride = a->score_stride,
                                     .prefetch = (uintptr_t)b},
                      p->tensors[QUERIES], row_stride(a, QUERIES));
        keys.end = panel.first_column + panel.columns;
    }
    return keys;
}

/* Turns scores into weights, and shrinks what is summed so far if a larger score turns up. */
static void weigh_scores(progress *p, og_range keys) {
    const attention *a = p->a;
    const int mask_stride = column_stride(a, MASK) != 0;
    for (int64_t row = 0; row < p->rows; row++) {
        float *scores = p->scores + row * a->score_stride;
        const float *mask =
            a->has_mask ? p->tensors[MASK] + row * row_stride(a, MASK) + keys.first * mask_stride
                        : NULL;
        const float earlier = p->largest[row];
        const float sum = a->kernels->softmax(keys.end - keys.first, scores, a->scale, mask,
                                              mask_stride, true, &p->largest[row], scores);
        if (keys.first > 0 && p->largest[row] != earlier) {
            const float factor = expf(earlier - p->largest[row]);
            a->kernels->scale(a->values.columns, factor,
                              p->tensors[OUTPUT] + row * row_stride(a, OUTPUT));
            p->sums[row] *= factor;
        }
        p->sums[row] += sum;
    }
}

static void add_values(const progress *p, og_range keys) {
    const attention *a = p->a;
    const og_depth_block block = {0, keys.end - keys.first};
    for (int64_t i = 0; i < a->values.count; i++) {
        const og_panel panel = og_panel_at(&a->values, i);
        const float *b = p->values + panel.offset + keys.first * panel.width;
        multiply_rows(p,
                      (og_gemm_tile){.columns = panel.columns,
                                     .blocks = &block,
                                     .block_count = 1,
                                     .b = b,
                                     .c = p->tensors[OUTPUT] + panel.first_column,
                                     .c_stride = row_stride(a, OUTPUT),
                                     .accumulates = keys.first > 0,
                                     .prefetch = (uintptr_t)b},
                      p->scores, a->score_stride);
    }
}

/* Weights of 0 still make NaN of a value that is not finite. */
static void weigh_by_zeros(const progress *p, float *output) {
    const attention *a = p->a;
    for (int64_t column = 0; column < a->values.columns; column++) {
        output[column] = 0;
        for (int64_t key = 0; key < a->values.depth; key++)
            output[column] +=
                0 *
                p->tensors[VALUES][key * row_stride(a, VALUES) + column * column_stride(a, VALUES)];
    }
}

static void finish_rows(const progress *p) {
    const attention *a = p->a;
    for (int64_t row = 0; row < p->rows; row++) {
        float *output = p->tensors[OUTPUT] + row * row_stride(a, OUTPUT);
        if (a->zero_nans && !(p->sums[row] > 0))
            weigh_by_zeros(p, output);
        else
            a->kernels->scale(a->values.columns, 1 / p->sums[row], output);
    }
}

static void run_task(const void *context, int64_t index, int thread) {
    const og_job *job = context;
    const attention *a = job->params;
    const int64_t tiles = og_ceil_div(a->queries, OG_TILE_ROWS);
    const og_range part = og_part(tiles, a->query_parts, index % a->query_parts);
    const int64_t first = og_part(a->queries, tiles, part.first).first;
    char *scratch = og_thread_scratch(job->args, thread);
    progress p = {.a = a,
                  .rows = og_part(a->queries, tiles, part.end - 1).end - first,
                  .keys = (float *)(scratch + a->keys_offset),
                  .values = (float *)(scratch + a->values_offset),
                  .scores = (float *)(scratch + a->scores_offset)};
    for (int t = 0; t < TENSOR_COUNT; t++)
        if (t != MASK || a->has_mask)
            p.tensors[t] =
                (float *)job->args->operands[a->ports[t]] +
                og_offset_at(a->batch_rank, a->batch_dims, a->strides[t], index / a->query_parts) +
                (t == KEYS || t == VALUES ? 0 : first * row_stride(a, t));
    packed_from *packed = (packed_from *)scratch;
    pack(a, KEYS, &a->keys, p.tensors[KEYS], &packed->keys, p.keys);
    pack(a, VALUES, &a->values, p.tensors[VALUES], &packed->values, p.values);

    for (int64_t row = 0; row < p.rows; row++)
        p.largest[row] = -INFINITY;
    for (int64_t stretch = 0; stretch < a->stretch_count; stretch++) {
        const og_range keys = compute_scores(&p, og_part(a->keys.count, a->stretch_count, stretch));
        weigh_scores(&p, keys);
        add_values(&p, keys);
    }
    finish_rows(&p);
}

static og_status run(const void *params, const og_call_args *args, og_error *err) {
    (void)err;
    for (int thread = 0; thread < og_pool_threads(args->pool); thread++)
        *(packed_from *)og_thread_scratch(args, thread) = (packed_from){NULL, NULL};
    og_run_tasks(params, args, NULL, ((const attention *)params)->task_count, run_task);
    return OG_OK;
}

static int last_axis(const og_operand *operand) {
    return og_operand_type(operand)->rank - 1;
}

static void choose_layouts(og_group *group) {
    og_require_innermost(&group->inputs[QUERIES], last_axis(&group->inputs[QUERIES]));
    og_require_innermost(group->outputs, last_axis(group->outputs));
    og_operand *mask = og_input(group->nodes[0], MASK) != NULL ? &group->inputs[MASK] : NULL;
    if (mask != NULL && last_axis(mask) >= 0 && mask->strides[last_axis(mask)] != 0)
        og_require_innermost(mask, last_axis(mask));
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *call,
                         og_error *err) {
    attention *a = OG_NEW(compiler->arena, attention, 1);
    if (a == NULL)
        return og_fail_no_memory(err);
    const og_node *node = group->nodes[0];
    const og_type *output = og_output_type(node, 0), *keys = og_input_type(node, KEYS);
    const int rank = output->rank;
    const og_kernels *kernels = og_kernels_for(compiler->isa);
    const int64_t key_count = keys->dims[keys->rank - 1];
    *a = (attention){.kernels = kernels,
                     .scale = (float)og_attr_float(node, "scale"),
                     .has_mask = og_input(node, MASK) != NULL,
                     .zero_nans = og_attr_int(node, "empty_rows") != OG_EMPTY_ROWS_NAN,
                     .ports = {QUERIES, KEYS, VALUES, MASK, group->input_count},
                     .batch_rank = rank - 2,
                     .queries = output->dims[rank - 2],
                     .query_parts = og_ceil_div(output->dims[rank - 2], TASK_QUERIES),
                     .keys = og_panels_for(kernels, keys->dims[keys->rank - 2], key_count),
                     .values = og_panels_for(kernels, key_count, output->dims[rank - 1]),
                     .score_stride = STRETCH_KEYS + kernels->lanes};
    for (int axis = 0; axis < a->batch_rank; axis++)
        a->batch_dims[axis] = output->dims[axis];
    for (int t = 0; t < TENSOR_COUNT; t++) {
        if (t == MASK && !a->has_mask)
            continue;
        const og_operand *operand = &group->inputs[a->ports[t]];
        const og_type *type = og_operand_type(operand);
        og_broadcast_strides(type->rank, type->dims, operand->strides, rank, a->strides[t]);
    }
    a->task_count = og_product(a->batch_dims, a->batch_rank) * a->query_parts;
    a->stretch_count =
        og_ceil_div(a->keys.count, STRETCH_KEYS / (kernels->lanes * kernels->tile_vectors));

    *call = (og_call){run, a, "attention", .thread_scratch_bytes = OG_ALIGNMENT};
    a->keys_offset = og_reserve_scratch(&call->thread_scratch_bytes, a->keys.floats);
    a->values_offset = og_reserve_scratch(&call->thread_scratch_bytes, a->values.floats);
    a->scores_offset =
        og_reserve_scratch(&call->thread_scratch_bytes, TASK_QUERIES * a->score_stride);
    return OG_OK;
}

static bool accepts(const og_node *node) {
    const og_attention a = og_attention_of(node);
    for (int i = OG_ATTENTION_FACTOR; i < OG_ATTENTION_INPUTS; i++)
        if (a.inputs[i] != NULL)
            return false;
    return !og_band_hides_keys(&a.band) && !og_has_subgraphs(node) &&
           a.softmax.empty_rows != OG_EMPTY_ROWS_ZERO;
}

const og_lowering og_lower_attention = {
    .accepts = accepts, .choose_layouts = choose_layouts, .compile = compile};
