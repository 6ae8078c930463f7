/* The steps of an RNN, a GRU or an LSTM. The hidden units are cut into panels, and a panel's gates
 * lie together in the packed weights, so that its products go straight into the cell.
 *
 * A stream is some sequences in one direction. Threads take whole streams where there are enough,
 * and otherwise divide each step's panels, keeping their part of the weights in their own cache. */
#include "ops/recurrent/recurrence.h"

#include "engines/cpu/panels.h"
#include "engines/cpu/weights.h"

#include <stdalign.h>
#include <string.h>

enum {
    WIDEST_PANEL = 64,
    LEAST_DIVIDED_WORK = 1 << 17, /* multiply-adds of a step; less is not worth meeting for */
};

typedef struct recurrence {
    const og_kernels *kernels;
    og_recurrence sizes;
    og_panels panels; /* of one gate */
    og_weights weights;
    const int64_t *weight_strides;
    int64_t extra_stride, stream_rows, batch_parts;
} recurrence;

/* One step of a stream, or the half of it in which a GRU resets its state. */
typedef struct stream {
    const recurrence *r;
    const og_call_args *args;
    const float *weights;
    int64_t direction, step;
    og_range sequences;
    bool is_resetting;
} stream;

/* A GRU that resets first multiplies by its reset gate's weights in the first half of a step, and
 * by its candidate's the state that was reset. */
static void multiply(const stream *s, og_panel panel, const og_cell_row *rows, int count,
                     float *products) {
    const recurrence *r = s->r;
    const bool resets_first = rows->cell->resets_first;
    const og_depth_block whole = {0, r->sizes.hidden};
    og_gemm_tile tile = {.rows = count,
                         .columns = panel.columns,
                         .blocks = &whole,
                         .block_count = 1,
                         .c_stride = WIDEST_PANEL};
    for (int gate = 0; gate < r->sizes.gates; gate++) {
        if (resets_first && s->is_resetting != (gate == OG_GRU_RESET))
            continue;
        for (int i = 0; i < count; i++)
            tile.a[i] =
                (resets_first && gate == OG_GRU_CANDIDATE ? rows[i].memory : rows[i].state) -
                panel.first_column;
        tile.b = s->weights + panel.offset * r->sizes.gates + gate * whole.depth * panel.width;
        tile.prefetch = (uintptr_t)tile.b;
        tile.c = products + gate * rows->product_stride;
        r->kernels->gemm(&tile);
    }
}

/* All but the products. False if the sequence has ended. */
static bool locate_row(const stream *s, og_panel panel, int64_t n, og_cell_row *row) {
    const og_recurrence *sizes = &s->r->sizes;
    void *const *in = s->args->operands, *const *out = in + OG_RECURRENCE_INPUTS;
    const int64_t length = og_sequence_length(sizes, in[OG_RECURRENCE_LENGTHS], n);
    if (s->step >= length)
        return false;
    const int64_t hidden = sizes->hidden, unit = panel.first_column, direction = s->direction;
    const int64_t own = (direction * sizes->batch + n) * hidden + unit;
    const int64_t now = og_row_of_step(sizes, direction, n, length, s->step);
    const int64_t before = og_row_of_step(sizes, direction, n, length, s->step - 1);
    const float *extra = in[OG_RECURRENCE_EXTRA];
    float *states = (float *)out[OG_ALL_STATES] + unit;
    *row = (og_cell_row){
        .cell = &sizes->cells[direction],
        .count = panel.columns,
        .hidden = hidden,
        .projected = (float *)in[OG_RECURRENCE_PROJECTED] + now * sizes->gates * hidden + unit,
        .extra = extra != NULL ? extra + direction * s->r->extra_stride + unit : NULL,
        .product_stride = (int64_t)OG_TILE_ROWS * WIDEST_PANEL,
        .state = s->step > 0 ? states + before * hidden : (float *)in[OG_RECURRENCE_STATE] + own,
        .memory = (float *)out[OG_LAST_MEMORY] + own,
        .next_state = states + now * hidden};
    return true;
}

static void run_panel(const void *context, int64_t index, int thread) {
    (void)thread;
    const stream *s = context;
    const og_panel panel = og_panel_at(&s->r->panels, index);
    alignas(OG_ALIGNMENT) float products[OG_LSTM_GATES * OG_TILE_ROWS * WIDEST_PANEL];
    og_cell_row rows[OG_TILE_ROWS];
    for (int64_t n = s->sequences.first; n < s->sequences.end;) {
        int count = 0;
        while (count < OG_TILE_ROWS && n < s->sequences.end)
            count += locate_row(s, panel, n++, &rows[count]);
        if (count > 0)
            multiply(s, panel, rows, count, products);
        for (int64_t i = 0; i < count; i++) {
            rows[i].products = products + i * WIDEST_PANEL;
            (s->is_resetting ? s->r->kernels->cell_reset : s->r->kernels->cell_step)(&rows[i]);
        }
    }
}

/* Alone, it goes to and fro, and so starts with the weights that are still in the cache. */
static void run_panels(const stream *s, bool divides) {
    const int64_t count = s->r->panels.count;
    if (divides)
        og_pool_run(s->args->pool, count, run_panel, s, s->args->cancel);
    for (int64_t i = 0; i < count && !divides; i++)
        run_panel(s, s->step % 2 == 0 ? i : count - 1 - i, 0);
}

static void run_stream(const og_job *job, int64_t index, bool divides) {
    const recurrence *r = job->params;
    const og_recurrence *sizes = &r->sizes;
    void *const *operands = job->args->operands;
    stream s = {.r = r,
                .args = job->args,
                .direction = index / r->batch_parts,
                .sequences = og_part(sizes->batch, r->batch_parts, index % r->batch_parts)};
    s.weights = (const float *)job->shared + s.direction * sizes->gates * r->panels.floats;
    for (; s.step < sizes->steps && !og_must_stop(job->args); s.step++) {
        s.is_resetting = sizes->cells[0].resets_first;
        if (s.is_resetting)
            run_panels(&s, divides);
        s.is_resetting = false;
        run_panels(&s, divides);
    }
    for (int64_t n = s.sequences.first; n < s.sequences.end; n++)
        og_recurrence_finish(sizes, sizeof(float), s.direction, n,
                             og_sequence_length(sizes, operands[OG_RECURRENCE_LENGTHS], n),
                             operands + OG_RECURRENCE_INPUTS);
}

static void run_whole_stream(const void *job, int64_t index, int thread) {
    (void)thread;
    run_stream(job, index, false);
}

static og_status run(const void *params, const og_call_args *args, og_error *err) {
    const recurrence *r = params;
    const og_recurrence *sizes = &r->sizes;
    void *const *in = args->operands, *const *out = in + OG_RECURRENCE_INPUTS;
    OG_TRY(og_recurrence_check_lengths(sizes, in[OG_RECURRENCE_LENGTHS], err));
    if (sizes->cells[0].kind == OG_CELL_LSTM)
        memcpy(out[OG_LAST_MEMORY], in[OG_RECURRENCE_MEMORY],
               (size_t)(sizes->directions * sizes->batch * sizes->hidden) * sizeof(float));
    const og_job job = {r, args, og_weights_get(&r->weights, args)};
    const int64_t streams = sizes->directions * r->batch_parts;
    const bool divides = streams < og_min(og_pool_threads(args->pool), r->panels.count) &&
                         r->stream_rows * sizes->gates * r->panels.floats >= LEAST_DIVIDED_WORK;
    if (!divides)
        og_pool_run(args->pool, streams, run_whole_stream, &job, args->cancel);
    for (int64_t i = 0; i < streams && divides; i++)
        run_stream(&job, i, true);
    return OG_OK;
}

static void pack(const void *params, int64_t task, const float *source, float *packed) {
    const recurrence *r = params;
    const int64_t direction = task / r->panels.count, *strides = r->weight_strides;
    const int64_t gates = r->sizes.gates, hidden = r->sizes.hidden;
    og_panel panel = og_panel_at(&r->panels, task % r->panels.count);
    panel.offset *= gates;
    for (int64_t gate = 0; gate < gates; gate++)
        og_pack_panel(r->kernels, panel, gate * hidden, hidden,
                      source + direction * strides[0] + gate * hidden * strides[1], strides[2],
                      strides[1], packed + direction * gates * r->panels.floats);
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *call,
                         og_error *err) {
    enum { TILES_PER_FETCH = 8 };
    recurrence *r = OG_NEW(compiler->arena, recurrence, 1);
    if (r == NULL)
        return og_fail_no_memory(err);
    *call = (og_call){run, r, "recurrence"};
    const og_recurrence sizes = og_recurrence_of(group->nodes[0]);
    *r = (recurrence){.kernels = og_kernels_for(compiler->isa),
                      .sizes = sizes,
                      .weight_strides = group->inputs[OG_RECURRENCE_WEIGHTS].strides,
                      .extra_stride = group->inputs[OG_RECURRENCE_EXTRA].strides[0]};
    r->panels = og_panels_for(r->kernels, sizes.hidden, sizes.hidden);
    const int64_t floats = sizes.gates * r->panels.floats;
    const bool stays_cached = (size_t)floats * sizeof(float) <= og_cpu_cache_bytes() / 2;
    r->batch_parts =
        og_ceil_div(sizes.batch, (int64_t)OG_TILE_ROWS * (stays_cached ? 1 : TILES_PER_FETCH));
    r->stream_rows = og_ceil_div(sizes.batch, r->batch_parts);
    const og_packing packing = {og_key_of_text("recurrent panels 1"), sizes.directions * floats,
                                sizes.directions * r->panels.count, pack, r};
    return og_weights_compile(compiler, group, OG_RECURRENCE_WEIGHTS, &packing, call, &r->weights,
                              err);
}

static bool accepts(const og_node *node) {
    return og_input_type(node, 0)->dtype == OG_F32;
}

const og_lowering og_lower_recurrence = {.takes_any_type = true,
                                         .takes_several_outputs = true,
                                         .accepts = accepts,
                                         .choose_layouts = og_choose_dense_layouts,
                                         .compile = compile};
