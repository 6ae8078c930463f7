/* Running FusedAttention. */
#include "engines/cpu/attention.h"

#include <math.h>
#include <string.h>

enum { QUERIES = OG_ATTENTION_QUERIES, KEYS, VALUES, MASK };

/* At the start of each thread's scratch: which keys and values it has packed there. */
typedef struct header {
    int64_t keys, values;
    bool values_are_finite; /* only looked into where a band could make use of it */
} header;
_Static_assert(sizeof(header) <= OG_ATTENTION_HEADER, "the header must fit");
_Static_assert((int)OG_TASK_QUERIES <= OG_STRIP_ROWS, "a task's queries must fit a strip");

typedef struct task {
    const og_attention_call *a;
    const og_call_args *args;
    char *scratch;
    og_matrix_index matrix;
    float scale, fill;
    int64_t live_queries, live_keys, band_offset;
    float *result;
    int64_t result_stride;
    bool has_result; /* whether anything has been summed there */

    /* The queries in hand, and how far they have come. */
    og_range rows;
    const float *queries, *mask;
    int64_t query_stride;
    float *scores;
    float largest[OG_TASK_QUERIES], sums[OG_TASK_QUERIES];
} task;

static int64_t length_of(og_range range) {
    return range.end - range.first;
}

/* If there is no such part, it is empty but still lies within `outer`. */
static og_range part_within(og_range outer, og_range range) {
    const int64_t first = og_min(og_max(range.first, outer.first), outer.end);
    return (og_range){first, og_max(og_min(range.end, outer.end), first)};
}

static int64_t matrix_offset(const task *t, const int64_t *strides) {
    return og_offset_of(t->matrix.rank, t->matrix.index, strides);
}

static float *row_of(const task *t, const og_attention_tensor *tensor, int64_t row) {
    return (float *)t->args->operands[tensor->port] + matrix_offset(t, tensor->batch_strides) +
           row * tensor->row_stride;
}

static double read_scalar(const task *t, int input, double fallback) {
    const og_attention_tensor *tensor = &t->a->inputs[input];
    return tensor->port < 0 ? fallback
                            : og_load_double(t->args->operands[tensor->port], tensor->dtype,
                                             matrix_offset(t, tensor->batch_strides));
}

static void read_scalars(task *t) {
    const og_attention_call *a = t->a;
    const float factor = (float)read_scalar(t, OG_ATTENTION_FACTOR, 1);
    t->scale = a->divides ? a->scale / factor : a->scale * factor;
    t->fill = (float)read_scalar(t, OG_ATTENTION_FILL, -INFINITY);
    const int64_t queries = (int64_t)read_scalar(t, OG_ATTENTION_QUERY_LENGTH, 0);
    const int64_t keys = (int64_t)read_scalar(t, OG_ATTENTION_KEY_LENGTH, 0);
    t->band_offset = a->band.aligns_lengths ? keys - queries : 0;
    t->live_queries = a->band.ends_at_lengths ? queries : a->queries;
    t->live_keys = a->keys.panels.columns;
    if (a->band.ends_at_lengths)
        t->live_keys = og_min(og_max(keys, 0), t->live_keys);
}

/* The keys that any of these queries sees. */
static og_range seen_by(const task *t, og_range rows) {
    const og_band *band = &t->a->band;
    const int64_t end = og_min(rows.end, t->live_queries);
    const og_range seen = {rows.first + t->band_offset - band->before,
                           end + t->band_offset + band->after};
    return part_within((og_range){0, rows.first < end ? t->live_keys : 0}, seen);
}

static float *floats_at(const task *t, size_t offset) {
    return (float *)(t->scratch + offset);
}

static void adjust(const task *t, og_adjustment which, og_range rows, og_range columns, float *tile,
                   int64_t stride) {
    og_adjuster_run(&t->a->adjusters[which], t->args, &t->matrix, rows, columns, tile, stride,
                    NULL);
}

/* The keys or the values. The next operand that is converted takes their place. */
static og_matrix fetch_matrix(const task *t, int operand) {
    const og_adjuster *adjuster = &t->a->adjusters[operand];
    const og_attention_tensor *tensor = &t->a->inputs[operand];
    if (adjuster->length == 0)
        return (og_matrix){t->args->operands[operand], matrix_offset(t, tensor->batch_strides),
                           tensor->row_stride, tensor->column_stride};
    float *widened = floats_at(t, t->a->widened_offset);
    adjust(t, (og_adjustment)operand, (og_range){0, adjuster->dims[1]},
           (og_range){0, adjuster->dims[2]}, widened, adjuster->dims[2]);
    return (og_matrix){widened, 0, tensor->row_stride, tensor->column_stride};
}

static bool is_rounded(const og_attention_packing *packing) {
    return packing->arithmetic.form == OG_FORM_BFLOAT_DOTS;
}

/* Its first `rows` rows, of its panels that start before that column. */
static void pack_matrix(const task *t, int operand, const og_attention_packing *packing,
                        int64_t rows, int64_t columns) {
    const og_matrix source = fetch_matrix(t, operand);
    const og_panels *panels = &packing->panels;
    float *to = floats_at(t, packing->offset);
    for (int64_t i = 0; i < panels->count && og_panel_at(panels, i).first_column < columns; i++) {
        og_pack_run(&packing->arithmetic, og_panel_at(panels, i), 0, rows, source, to);
        og_complete_panel(t->a->kernels, panels, og_panel_at(panels, i), to);
    }
}

static void pack_keys(const task *t, header *packed) {
    const og_attention_call *a = t->a;
    const int64_t identity = matrix_offset(t, a->keys.identity_strides);
    if (packed->keys == identity || a->keys.is_in_place)
        return;
    packed->keys = identity;
    pack_matrix(t, KEYS, &a->keys, a->depth, t->live_keys);
}

/* Values that are to be rounded are looked into as floats, in the same place. */
static void pack_values(const task *t, header *packed) {
    const og_attention_call *a = t->a;
    const int64_t identity = matrix_offset(t, a->values.identity_strides);
    if (packed->values == identity || a->values.is_in_place)
        return;
    packed->values = identity;
    if (og_packs_bytes(&a->values)) {
        pack_matrix(t, VALUES, &a->values, t->live_keys, a->tail.columns);
        return;
    }
    packed->values_are_finite = a->hides_keys;
    const og_matrix source = fetch_matrix(t, VALUES);
    const og_arithmetic floats = og_float_arithmetic(a->kernels);
    float *to = floats_at(t, a->values.offset);
    for (int64_t i = 0; i < a->values.panels.count && t->live_keys > 0; i++) {
        const og_panel panel = og_panel_at(&a->values.panels, i);
        if (!is_rounded(&a->values) || packed->values_are_finite)
            og_pack_run(&floats, panel, 0, t->live_keys, source, to);
        if (packed->values_are_finite)
            packed->values_are_finite = isfinite(a->kernels->reduce_row(
                OG_REDUCE_SUM, t->live_keys * panel.width, to + panel.offset));
        if (is_rounded(&a->values))
            og_pack_run(&a->values.arithmetic, panel, 0, t->live_keys, source, to);
    }
}

/* `tile` is set but for its rows, and starts at the first. */
static void multiply_rows(og_gemm_kernel *kernel, og_gemm_tile tile, int64_t rows, const float *a,
                          int64_t a_stride) {
    tile.block_count = 1;
    tile.prefetch = (uintptr_t)tile.b;
    for (int64_t row = 0; row < rows; row += tile.rows) {
        const int64_t left = rows - row;
        tile.rows =
            (int)(left > OG_TILE_ROWS && left < 2 * OG_TILE_ROWS ? (left + 1) / 2
                                                                 : og_min(left, OG_TILE_ROWS));
        for (int r = 0; r < tile.rows; r++)
            tile.a[r] = a + (row + r) * a_stride;
        kernel(&tile);
        tile.c += row + tile.rows < rows ? tile.rows * tile.c_stride : 0;
    }
}

/* The task's rows of the narrowed factor, by a panel of the keys or the values. */
static void multiply_bytes(const task *t, const og_attention_packing *packing, og_panel panel,
                           float *result, int64_t stride) {
    og_multiply_byte_rows(
        &packing->arithmetic, &packing->bytes, &packing->panels, panel,
        floats_at(t, packing->offset),
        (og_byte_rows){length_of(t->rows), floats_at(t, t->a->narrowed_offset), result, stride});
}

static og_range columns_of(og_panel panel) {
    return (og_range){panel.first_column, panel.first_column + panel.columns};
}

/* Computes the scores of a stretch's panels that have needed keys, and returns those keys. */
static og_range compute_scores(task *t, int64_t stretch, og_range needed) {
    const og_attention_call *a = t->a;
    const og_range panels = og_part(a->keys.panels.count, a->stretch_count, stretch);
    const og_range all = {og_panel_at(&a->keys.panels, panels.first).first_column,
                          columns_of(og_panel_at(&a->keys.panels, panels.end - 1)).end};
    const og_range keys = part_within(all, needed);
    const og_depth_block block = {0, a->keys.panels.depth};
    float *scores = floats_at(t, a->scores_offset);
    t->scores = scores + keys.first - all.first;
    if (a->keys.is_in_place) {
        const int64_t stride = a->inputs[KEYS].column_stride;
        multiply_rows(a->kernels->dot_gemm,
                      (og_gemm_tile){.columns = (int)length_of(keys),
                                     .blocks = &block,
                                     .b = row_of(t, &a->inputs[KEYS], 0) + keys.first * stride,
                                     .b_stride = stride,
                                     .c = t->scores,
                                     .c_stride = a->score_stride},
                      length_of(t->rows), t->queries, t->query_stride);
        return keys;
    }
    for (int64_t i = panels.first; i < panels.end; i++) {
        const og_panel panel = og_panel_at(&a->keys.panels, i);
        if (length_of(part_within(columns_of(panel), keys)) == 0)
            continue;
        float *result = scores + panel.first_column - all.first;
        if (og_packs_bytes(&a->keys))
            multiply_bytes(t, &a->keys, panel, result, a->score_stride);
        else
            multiply_rows(og_tile_kernel(&a->keys.arithmetic),
                          (og_gemm_tile){.columns = panel.width,
                                         .blocks = &block,
                                         .b = floats_at(t, a->keys.offset) + panel.offset,
                                         .c = result,
                                         .c_stride = a->score_stride},
                          length_of(t->rows), t->queries, t->query_stride);
    }
    return keys;
}

static void fill_floats(float *x, int64_t count, float value) {
    for (int64_t i = 0; i < count; i++)
        x[i] = value;
}

/* Turns one row's scores into weights, and returns their sum. */
static float weigh_row(task *t, int64_t row, og_range keys, float scale) {
    const og_attention_tensor *mask = &t->a->inputs[MASK];
    const int64_t query = t->rows.first + row;
    const og_range seen =
        t->a->hides_keys ? part_within(keys, seen_by(t, (og_range){query, query + 1})) : keys;
    const int64_t hidden = length_of(keys) - length_of(seen);
    const int mask_stride = mask->column_stride != 0;
    float *scores = t->scores + row * t->a->score_stride, *x = scores + seen.first - keys.first;
    float *largest = &t->largest[row], sum = 0;
    if (hidden > 0 && t->fill > *largest)
        *largest = t->fill;
    if (length_of(seen) > 0)
        sum = t->a->kernels->softmax(
            length_of(seen), x, scale,
            t->mask != NULL ? t->mask + row * mask->row_stride + seen.first * mask_stride : NULL,
            mask_stride, true, largest, x);
    if (hidden == 0)
        return sum;
    const float weight = t->fill == -INFINITY ? 0 : expf(t->fill - *largest);
    fill_floats(scores, seen.first - keys.first, weight);
    fill_floats(x + length_of(seen), keys.end - seen.end, weight);
    return sum + (float)hidden * weight;
}

/* Shrinks what is summed so far if a larger score turns up. */
static void weigh_scores(task *t, og_range keys) {
    const og_attention_call *a = t->a;
    const bool adjusts = a->adjusters[OG_ADJUST_SCORES].length > 0;
    for (int64_t row = 0; adjusts && t->scale != 1 && row < length_of(t->rows); row++)
        a->kernels->scale(length_of(keys), t->scale, t->scores + row * a->score_stride);
    if (adjusts)
        adjust(t, OG_ADJUST_SCORES, t->rows, keys, t->scores, a->score_stride);
    for (int64_t row = 0; row < length_of(t->rows); row++) {
        const float earlier = t->largest[row];
        const float sum = weigh_row(t, row, keys, adjusts ? 1 : t->scale);
        if (t->largest[row] != earlier && t->sums[row] != 0) {
            const float factor = expf(earlier - t->largest[row]);
            if (t->has_result && !a->normalises_first)
                a->kernels->scale(a->tail.columns, factor, t->result + row * t->result_stride);
            t->sums[row] *= factor;
        }
        t->sums[row] += sum;
    }
}

static bool has_no_weights(const task *t, int64_t row) {
    const og_empty_rows empty_rows = t->a->softmax.empty_rows;
    return (t->sums[row] == 0 && empty_rows != OG_EMPTY_ROWS_NAN) ||
           (isnan(t->sums[row]) && empty_rows == OG_EMPTY_AND_NAN_ROWS_ZERO);
}

static void complete_weights(const task *t, og_range keys) {
    const og_attention_call *a = t->a;
    for (int64_t row = 0; row < length_of(t->rows); row++) {
        float *weights = t->scores + row * a->score_stride;
        if (has_no_weights(t, row))
            fill_floats(weights, length_of(keys), 0);
        else
            a->kernels->scale(length_of(keys), 1 / t->sums[row], weights);
    }
    if (a->adjusters[OG_ADJUST_WEIGHTS].length > 0 && !og_packs_bytes(&a->values))
        adjust(t, OG_ADJUST_WEIGHTS, t->rows, keys, t->scores, a->score_stride);
}

/* Adds the rows of A times those rows of the values to the result. */
static void add_product(task *t, int64_t rows, const float *left, int64_t stride, og_range summed) {
    const og_attention_call *a = t->a;
    const og_attention_packing *values = &a->values;
    const int per_word = og_per_word(values->arithmetic.form);
    const og_depth_block block = {0, og_ceil_div(length_of(summed), per_word)};
    og_gemm_tile tile = {.columns = (int)a->tail.columns,
                         .blocks = &block,
                         .c = t->result,
                         .c_stride = t->result_stride,
                         .accumulates = t->has_result,
                         .b_stride = a->inputs[VALUES].row_stride};
    t->has_result = true;
    if (values->is_in_place) {
        tile.b = row_of(t, &a->inputs[VALUES], summed.first);
        multiply_rows(a->kernels->wide_gemm, tile, rows, left, stride);
        return;
    }
    for (int64_t i = 0; i < values->panels.count; i++) {
        const og_panel panel = og_panel_at(&values->panels, i);
        tile.columns = panel.columns;
        tile.b =
            floats_at(t, values->offset) + panel.offset + summed.first / per_word * panel.width;
        tile.c = t->result + panel.first_column;
        multiply_rows(og_tile_kernel(&values->arithmetic), tile, rows, left, stride);
    }
}

static void sum_over_keys(task *t, og_range keys) {
    const og_attention_call *a = t->a;
    for (int64_t row = 0; row < length_of(t->rows) && is_rounded(&a->values); row++) {
        float *weights = t->scores + row * a->score_stride;
        a->kernels->narrow->round_row(length_of(keys), weights, weights);
    }
    add_product(t, length_of(t->rows), t->scores, a->score_stride, keys);
}

/* The weights are adjusted here, as far as their bytes. They are those of all the keys. */
static void sum_bytes_over_keys(task *t, og_range keys) {
    const og_attention_call *a = t->a;
    const og_attention_packing *values = &a->values;
    const int64_t stride = og_padded_run(&values->arithmetic, keys.end);
    uint8_t *bytes = (uint8_t *)floats_at(t, a->narrowed_offset);
    og_adjuster_run(&a->adjusters[OG_ADJUST_WEIGHTS], t->args, &t->matrix, t->rows, keys, t->scores,
                    a->score_stride,
                    &(og_tile_operand){bytes, stride, 1, values->arithmetic.given});
    for (int64_t row = 0; row < length_of(t->rows) && stride > keys.end; row++)
        memset(bytes + row * stride + keys.end, values->bytes.left_zero,
               (size_t)(stride - keys.end));
    for (int64_t i = 0; i < values->panels.count; i++) {
        const og_panel panel = og_panel_at(&values->panels, i);
        multiply_bytes(t, values, panel, t->result + panel.first_column, t->result_stride);
    }
    t->has_result = true;
}

static void sum_over_queries(task *t) {
    const og_attention_call *a = t->a;
    for (int64_t i = 0; i < a->values.panels.count; i++)
        og_pack_panel(a->kernels, og_panel_at(&a->values.panels, i), 0, length_of(t->rows),
                      t->scores, a->score_stride, 1, floats_at(t, a->values.offset));
    add_product(t, a->result_rows, row_of(t, &a->inputs[VALUES], 0) + t->rows.first,
                a->inputs[VALUES].row_stride, (og_range){0, length_of(t->rows)});
}

/* Weights of 0 still make NaN of a value that is not finite. */
static void weigh_by_zeros(const task *t, float *result) {
    const og_matrix values = fetch_matrix(t, VALUES);
    fill_floats(result, t->a->tail.columns, 0);
    for (int64_t key = 0; key < t->live_keys && !og_must_stop(t->args); key++)
        for (int64_t column = 0; column < t->a->tail.columns; column++)
            result[column] += 0 * (float)og_load_double(values.data, t->a->inputs[VALUES].dtype,
                                                        values.offset + key * values.row_stride +
                                                            column * values.column_stride);
}

static void finish_result(const task *t, int64_t row) {
    const og_attention_call *a = t->a;
    float *result = t->result + row * t->result_stride;
    if (!t->has_result)
        fill_floats(result, a->tail.columns, 0);
    else if (a->normalises_first)
        return;
    if (!has_no_weights(t, row))
        a->kernels->scale(a->tail.columns, 1 / t->sums[row], result);
    else if (isnan(t->sums[row]))
        weigh_by_zeros(t, result);
}

static void write_statistics(const task *t, int64_t row) {
    const og_softmax_options *options = &t->a->softmax;
    const float sum = t->sums[row], largest = t->largest[row];
    const bool is_empty = sum == 0 && options->empty_rows != OG_EMPTY_ROWS_NAN;
    const float statistics[OG_SOFTMAX_OUTPUTS] = {
        [OG_SOFTMAX_LOG_SUM] = is_empty ? (float)options->empty_log_sum : largest + logf(sum),
        [OG_SOFTMAX_LARGEST] = largest,
        [OG_SOFTMAX_SUM] = sum};
    for (int i = OG_SOFTMAX_LOG_SUM; i < options->output_count; i++)
        *row_of(t, &t->a->outputs[i], t->rows.first + row) = statistics[i];
}

static void fetch_query_bytes(const task *t) {
    const og_attention_call *a = t->a;
    const og_attention_tensor *queries = &a->inputs[QUERIES];
    const uint8_t *bytes =
        (const uint8_t *)t->args->operands[QUERIES] + matrix_offset(t, queries->batch_strides);
    for (int64_t row = 0; row < length_of(t->rows); row++)
        og_convert_run(&a->keys.arithmetic, a->depth,
                       bytes + (t->rows.first + row) * queries->row_stride, a->keys.bytes.left_zero,
                       floats_at(t, a->narrowed_offset) + row * a->keys.panels.depth);
}

static void fetch_queries(task *t) {
    const og_attention_call *a = t->a;
    float *widened = floats_at(t, a->widened_offset);
    const bool converts = a->adjusters[QUERIES].length > 0;
    if (converts)
        adjust(t, OG_ADJUST_QUERIES, t->rows, (og_range){0, a->depth}, widened, a->depth);
    t->queries = converts ? widened : row_of(t, &a->inputs[QUERIES], t->rows.first);
    t->query_stride = a->inputs[QUERIES].row_stride;
    if (!is_rounded(&a->keys))
        return;
    float *rounded = floats_at(t, a->narrowed_offset);
    for (int64_t row = 0; row < length_of(t->rows); row++)
        a->kernels->narrow->round_row(a->depth, t->queries + row * t->query_stride,
                                      rounded + row * a->keys.panels.depth);
    t->queries = rounded;
    t->query_stride = a->keys.panels.depth;
}

static void start_rows(task *t, og_range rows) {
    const og_attention_call *a = t->a;
    t->rows = rows;
    t->mask = a->inputs[MASK].port >= 0 ? row_of(t, &a->inputs[MASK], rows.first) : NULL;
    if (og_packs_bytes(&a->keys))
        fetch_query_bytes(t);
    else
        fetch_queries(t);
    const float sink = (float)read_scalar(t, OG_ATTENTION_SINK, -INFINITY);
    for (int64_t row = 0; row < length_of(rows); row++) {
        const bool sees_sink = sink != -INFINITY && rows.first + row < t->live_queries;
        t->largest[row] = sees_sink ? sink : -INFINITY;
        t->sums[row] = sees_sink ? expf(0 * sink) : 0; /* NaN unless it is finite */
    }
}

static void attend(task *t, og_range rows) {
    const og_attention_call *a = t->a;
    start_rows(t, rows);
    /* Hidden keys are skipped only where they would add exactly 0. */
    const bool skips = t->fill == -INFINITY && a->adjusters[OG_ADJUST_WEIGHTS].length == 0 &&
                       ((const header *)t->scratch)->values_are_finite;
    og_range needed = skips ? seen_by(t, rows) : (og_range){0, t->live_keys};
    needed.first -= needed.first % og_per_word(a->values.arithmetic.form);
    for (int64_t stretch = 0; stretch < a->stretch_count && !og_must_stop(t->args); stretch++) {
        const og_range keys = compute_scores(t, stretch, needed);
        if (length_of(keys) == 0)
            continue;
        weigh_scores(t, keys);
        if (a->normalises_first)
            complete_weights(t, keys);
        if (a->sums_queries)
            sum_over_queries(t);
        else if (og_packs_bytes(&a->values))
            sum_bytes_over_keys(t, keys);
        else
            sum_over_keys(t, keys);
    }
    for (int64_t row = 0; row < length_of(rows); row++) {
        if (!a->sums_queries)
            finish_result(t, row);
        if (a->softmax.output_count > 1)
            write_statistics(t, row);
    }
}

static og_range queries_of_part(const og_attention_call *a, int64_t part) {
    const int64_t tiles = og_ceil_div(a->queries, OG_TILE_ROWS);
    const og_range own = og_part(tiles, a->query_parts, part);
    return (og_range){og_part(a->queries, tiles, own.first).first,
                      og_part(a->queries, tiles, own.end - 1).end};
}

/* A sum over the queries has all their parts in one task. */
static void run_task(const void *context, int64_t index, int thread) {
    const og_job *job = context;
    const og_attention_call *a = job->params;
    const int64_t matrix = a->sums_queries ? index : index / a->query_parts;
    const og_range rows = a->sums_queries ? (og_range){0, a->result_rows}
                                          : queries_of_part(a, index % a->query_parts);
    task t = {a, job->args, og_thread_scratch(job->args, thread), {a->batch_rank}};
    og_index_at(a->batch_rank, a->batch_dims, matrix, t.matrix.index);
    read_scalars(&t);
    og_tail_tile tile;
    og_tail_locate(&a->tail, t.args, matrix * a->result_rows + rows.first, 0, &tile);
    og_tail_stage(&a->tail, t.args, thread, 0, &tile);
    t.result = tile.operands[0].data;
    t.result_stride = tile.operands[0].row_stride;
    pack_keys(&t, (header *)t.scratch);
    if (a->sums_queries) {
        for (int64_t part = 0; part < a->query_parts && !og_must_stop(t.args); part++)
            attend(&t, queries_of_part(a, part));
    } else {
        pack_values(&t, (header *)t.scratch);
        attend(&t, rows);
    }
    og_tail_apply(&a->tail, &tile, length_of(rows), a->tail.columns);
}

og_status og_attention_run(const void *params, const og_call_args *args, og_error *err) {
    (void)err;
    for (int thread = 0; thread < og_pool_threads(args->pool); thread++)
        *(header *)og_thread_scratch(args, thread) = (header){-1, -1};
    og_run_tasks(params, args, NULL, ((const og_attention_call *)params)->task_count, run_task);
    return OG_OK;
}
