#include "engines/cpu/gemm.h"

#include "engines/cpu/strips.h"

#include <math.h>
#include <string.h>

enum {
    FEWEST_DIVIDED_TILES = 16,
    MOST_TASK_TILES = 64,
    LONE_TILE_COST = 8,
    TASK_WORK = 1 << 19, /* multiply-adds: about ten microseconds */
};

/* For a single row the threads divide the panels, so a few are made to halve evenly. */
static og_panels narrow_panels(const og_gemm *gemm, int64_t depth, int64_t columns) {
    enum { FEW = 16, VECTORS = 3 };
    const og_arithmetic *arithmetic = &gemm->arithmetic;
    og_panels panels =
        og_panels_of_runs(arithmetic, depth / og_words_of_run(arithmetic, gemm->run_length),
                          gemm->run_length, columns);
    const int64_t width = VECTORS * panels.lanes;
    if (panels.count % 2 != 0 && panels.count < FEW && panels.width > width &&
        columns % (2 * width) == 0) {
        panels.count = columns / width;
        panels.width = width;
        panels.wide_count = 0;
    }
    return panels;
}

/* The costs are in cycles for one tile's rows. */
og_panels og_gemm_choose_panels(const og_compiler *compiler, const og_group *group,
                                const og_gemm *gemm, int64_t columns, bool can_skip_packing) {
    enum { LATENCY = 4, VECTOR = 3, DOT_VECTOR = 5, SUM_OF_LANES = 8, PACKED_VECTOR = 8 };
    const og_kernels *kernels = gemm->tail.kernels;
    int64_t depth = 0, depth_vectors = 0;
    for (int64_t i = 0; i < gemm->block_count; i++) {
        depth += gemm->blocks[i].depth;
        depth_vectors += og_ceil_div(gemm->blocks[i].depth, kernels->lanes);
    }
    const og_arithmetic *arithmetic = &gemm->arithmetic;
    if (arithmetic->form != OG_FORM_FLOATS)
        return narrow_panels(gemm, depth, columns);
    if (!gemm->is_plain && og_pairs_pay(compiler, group, depth, columns))
        return og_balanced_panels(kernels, depth, columns);
    const int64_t tiles = og_ceil_div(gemm->batch_rows, OG_TILE_ROWS);
    const int64_t vector = VECTOR + (can_skip_packing ? PACKED_VECTOR / tiles : 0);
    const double usual =
        (double)depth * (double)og_max(vector * og_ceil_div(columns, kernels->lanes), LATENCY);
    const int64_t sums = SUM_OF_LANES * og_min(gemm->batch_rows, OG_TILE_ROWS);
    const double dots = (double)columns * (double)(depth_vectors * DOT_VECTOR + sums);
    return dots < 0.75 * usual && !gemm->keeps_lanes_apart ? og_panels_by_columns(depth, columns)
                                                           : og_panels_for(kernels, depth, columns);
}

static bool stores_rows(const og_gemm *gemm) {
    return gemm->panels.is_balanced || gemm->converts_rows;
}

/* Cuts the blocks so that none is deeper than a chunk, and gathers them into chunks. */
static og_status plan_chunks(og_gemm *gemm, int64_t deepest, og_arena *arena, og_error *err) {
    const int64_t chunks = og_max(og_ceil_div(gemm->panels.depth, deepest), 1);
    const int64_t depth = og_round_up(og_ceil_div(gemm->panels.depth, chunks), OG_PAIRED_STEP);
    og_depth_block *blocks = OG_NEW(arena, og_depth_block, gemm->block_count + chunks);
    gemm->chunk_starts = OG_NEW(arena, int64_t, chunks + 1);
    if (blocks == NULL || gemm->chunk_starts == NULL)
        return og_fail_no_memory(err);
    int64_t count = 0, room = depth;
    gemm->chunk_count = 1;
    for (int64_t i = 0; i < gemm->block_count; i++) {
        for (og_depth_block rest = gemm->blocks[i]; rest.depth > 0;) {
            if (room == 0) {
                gemm->chunk_starts[gemm->chunk_count++] = count;
                room = depth;
            }
            const int64_t taken = og_min(rest.depth, room);
            blocks[count++] = (og_depth_block){rest.offset, taken};
            rest = (og_depth_block){rest.offset + taken, rest.depth - taken};
            room -= taken;
        }
    }
    gemm->chunk_starts[gemm->chunk_count] = count;
    gemm->pieces = blocks;
    return OG_OK;
}

/* A task is some tiles' rows by some panels. Threads divide the rows where they can, so that each
 * reads what it wrote in the op before. With few rows they divide the panels, since a weight must
 * serve several tiles to be worth its trip from memory. */
static void plan_tasks(og_gemm *gemm, int64_t cache_floats) {
    const og_panels *panels = &gemm->panels;
    const int64_t depth = og_max(panels->depth, 1), tiles = gemm->segment_tiles;
    const int64_t tile_work = OG_TILE_ROWS * depth * panels->width;
    const bool b_stays_cached = panels->floats <= cache_floats / 4;
    gemm->panels_outermost = tiles < FEWEST_DIVIDED_TILES && gemm->segment_count == 1;

    int64_t task_tiles = og_ceil_div(TASK_WORK, tile_work), task_panels = 1;
    if (gemm->panels_outermost && gemm->chunk_count == 1) {
        /* A lone tile waits for memory, which takes it much longer. */
        task_panels = og_max(task_tiles / (tiles > 1 ? tiles : LONE_TILE_COST), 1);
        if (stores_rows(gemm)) /* a thread keeps them */
            task_tiles = tiles;
    } else if (b_stays_cached) {
        task_panels = panels->count;
        task_tiles = og_max(task_tiles / panels->count, 2);
    } else { /* enough rows to pay for fetching a panel, but few enough to stay in the cache */
        task_tiles = og_max(cache_floats / 4 / (OG_TILE_ROWS * depth), 24);
    }
    gemm->row_parts = og_ceil_div(tiles, og_min(task_tiles, MOST_TASK_TILES));
    if (!gemm->panels_outermost && gemm->segment_count == 1)
        gemm->row_parts = og_round_up(gemm->row_parts, 2);
    gemm->panel_parts = og_ceil_div(panels->count, task_panels);
}

static int64_t count_tasks(const og_gemm *gemm) {
    return gemm->segment_count * gemm->groups * gemm->row_parts * gemm->panel_parts;
}

/* For many threads, tasks take fewer panels and then fewer rows, as long as they are worth it. */
static void refine_tasks(og_gemm *gemm, int64_t wanted) {
    const int64_t batches = gemm->segment_count * gemm->groups;
    const double work =
        (double)gemm->segment_tiles * OG_TILE_ROWS * (double)gemm->panels.floats * 8 / TASK_WORK;
    const int64_t parts = (int64_t)fmin((double)og_ceil_div(wanted, batches), work);
    if (gemm->row_parts * gemm->panel_parts >= parts)
        return;
    gemm->panel_parts = og_min(og_ceil_div(parts, gemm->row_parts), gemm->panels.count);
    gemm->row_parts =
        og_max(gemm->row_parts, og_min(og_ceil_div(parts, gemm->panel_parts), gemm->segment_tiles));
}

og_status og_gemm_plan(const og_compiler *compiler, og_gemm *gemm, og_call *call, og_error *err) {
    const og_kernels *kernels = gemm->tail.kernels;
    gemm->kernel = gemm->keeps_lanes_apart           ? kernels->lane_gemm
                   : gemm->panels.column_stride != 0 ? kernels->dot_gemm
                   : gemm->panels.row_stride != 0    ? kernels->wide_gemm
                                                     : og_tile_kernel(&gemm->arithmetic);
    gemm->a_size =
        og_tile_step(gemm->converts_rows ? gemm->arithmetic.given : gemm->arithmetic.taken);
    gemm->a.rank = og_coalesce(gemm->a.rank, gemm->a.dims, 1, &gemm->a.strides);
    gemm->segment_rows = og_min(gemm->batch_rows, og_tail_run_length(&gemm->tail));
    gemm->segment_count = og_product(gemm->a.dims, gemm->a.rank) / gemm->segment_rows;
    gemm->segment_tiles = og_ceil_div(gemm->segment_rows, OG_TILE_ROWS);

    /* A chunk shares the cache with the next one, which is being fetched, and with rows of A. */
    const int64_t cache_floats = (int64_t)(og_cpu_cache_bytes() / sizeof(float));
    const int64_t deepest = cache_floats / 4 / og_panel_at(&gemm->panels, 0).width;
    const bool is_uncut = gemm->panels.row_stride != 0 || og_is_in_strips(gemm->panels.form);
    OG_TRY(plan_chunks(gemm, is_uncut ? gemm->panels.depth : deepest, compiler->arena, err));
    plan_tasks(gemm, cache_floats);
    refine_tasks(gemm, og_tasks_wanted(compiler));
    call->task_count = count_tasks(gemm);
    const int64_t rows = og_ceil_div(gemm->segment_tiles, gemm->row_parts) * OG_TILE_ROWS;
    og_tail_reserve_stage(&gemm->tail, call, rows, og_panel_at(&gemm->panels, 0).width);
    if (stores_rows(gemm))
        og_paired_rows_plan(&gemm->paired, rows, gemm->panels.depth, call);
    return OG_OK;
}

typedef struct matrices {
    const char *a;
    const float *b;
} matrices;

/* A task's rows: where each starts in A, and how they are cut into tiles. */
typedef struct task_rows {
    const float *starts[MOST_TASK_TILES * OG_TILE_ROWS];
    int64_t first_tile, tile_count, count;
    int height, taller;  /* the first `taller` tiles have one row more than `height` */
    og_row_store *store; /* the same rows, balanced */
} task_rows;

static void find_rows(const og_gemm *gemm, const char *a, int64_t first, task_rows *rows) {
    const og_offsets *walk = &gemm->a;
    const int64_t length = walk->dims[walk->rank - 1], stride = walk->strides[walk->rank - 1];
    for (int64_t i = 0; i < rows->count;) {
        const int64_t start = og_offset_at(walk->rank, walk->dims, walk->strides, first + i);
        const int64_t count = og_min(rows->count - i, length - (first + i) % length);
        for (int64_t k = 0; k < count; k++)
            rows->starts[i++] = (const float *)(a + (start + k * stride) * gemm->a_size);
    }
}

/* Has the tiles that read one chunk fetch the next between them, which follows it in memory. */
static void plan_prefetch(const og_gemm *gemm, const task_rows *rows, int64_t depth, int width,
                          og_gemm_tile *tile) {
    const bool spans_tasks = gemm->panels_outermost && gemm->chunk_count == 1;
    const int64_t sharers = spans_tasks ? gemm->segment_tiles : rows->tile_count;
    const int64_t row_bytes = width * (int64_t)sizeof(float);
    const bool keeps_up = sharers * OG_CACHE_LINE >= row_bytes; /* else the hardware does better */
    tile->prefetch_step = keeps_up ? og_prefetch_step(width, sharers) : 0;
    const int64_t fetched = spans_tasks ? rows->first_tile * depth * tile->prefetch_step : 0;
    tile->prefetch = (uintptr_t)tile->b + (uintptr_t)(keeps_up ? depth * row_bytes + fetched : 0);
}

/* One chunk of one panel. `head` is NULL unless it is summed in pairs. */
typedef struct chunk {
    og_gemm_tile tile;
    og_depth_block span; /* within a balanced row */
    const float *head;
    bool is_last;
} chunk;

static void redo_rows(const og_gemm *gemm, const chunk *c, const float *const *starts,
                      unsigned doubtful) {
    const int64_t width = og_round_up(c->tile.columns, gemm->panels.lanes);
    og_finish finish = *c->tile.finish;
    og_gemm_tile row = {.rows = 1,
                        .columns = c->tile.columns,
                        .blocks = gemm->blocks,
                        .block_count = gemm->block_count,
                        .b = c->head + OG_PAIRED_HEAD * width,
                        .finish = &finish};
    for (; doubtful != 0; doubtful &= doubtful - 1) {
        const int r = __builtin_ctz(doubtful);
        row.a[0] = starts[r];
        row.c = c->tile.c + r * c->tile.c_stride;
        for (int i = 0; i < finish.addend_count; i++)
            finish.addends[i] = c->tile.finish->addends[i] + r * finish.addend_strides[i];
        gemm->tail.kernels->redo_row(&row);
    }
}

static void run_tile(const og_gemm *gemm, const task_rows *rows, int64_t first, chunk *c) {
    if (c->head == NULL) {
        memcpy(c->tile.a, rows->starts + first,
               sizeof c->tile.a); /* a short tile ignores the rest */
        gemm->kernel(&c->tile);
        return;
    }
    for (int r = 0; r < c->tile.rows; r++)
        c->tile.a[r] = og_stored_row(&gemm->paired, rows->store, first + r);
    const unsigned doubtful =
        gemm->tail.kernels->paired_gemm(&c->tile, rows->store->rows + first, c->head);
    if (doubtful != 0)
        redo_rows(gemm, c, rows->starts + first, doubtful);
}

/* Runs the chunk over the task's rows. `at` ends where it began. */
static void run_chunk(const og_gemm *gemm, const task_rows *rows, chunk *c, og_tail_tile *at) {
    const og_tail *tail = &gemm->tail;
    og_gemm_tile *tile = &c->tile;
    og_finish carry = {.addend_count = 1, .addend_strides = {tile->c_stride}};
    const bool carries = gemm->sums_by_chunks && tile->accumulates && !c->is_last;
    tile->accumulates &= !carries;
    tile->finish = c->is_last ? &at->finish : carries ? &carry : NULL;
    for (int64_t i = 0, first = 0; i < rows->tile_count; i++, first += tile->rows) {
        tile->rows = rows->height + (i < rows->taller);
        carry.addends[0] = tile->c = at->operands[0].data;
        run_tile(gemm, rows, first, c);
        if (c->is_last)
            og_tail_apply(tail, at, tile->rows, tile->columns);
        tile->prefetch += (uintptr_t)(c->span.depth * tile->prefetch_step);
        og_tail_move(tail, at, i + 1 < rows->tile_count ? tile->rows : tile->rows - rows->count, 0);
    }
    tile->finish = NULL;
}

static void run_panel(const og_gemm *gemm, const og_call_args *args, const task_rows *rows,
                      og_panel panel, const float *b, og_tail_tile *at) {
    const bool is_by_columns = panel.column_stride != 0;
    const int64_t row_stride = gemm->panels.row_stride != 0 ? gemm->panels.row_stride : panel.width;
    chunk c = {{.columns = panel.columns,
                .b = b + panel.offset,
                .c_stride = at->operands[0].row_stride,
                .b_stride = is_by_columns ? panel.column_stride : row_stride,
                .first_column = panel.first_column}};
    if (og_is_pairable(&gemm->panels, panel) && !isnan(c.tile.b[-OG_PAIRED_HEAD * panel.width]))
        c.head = c.tile.b - OG_PAIRED_HEAD * panel.width;
    for (int64_t number = 0; number < gemm->chunk_count && !og_must_stop(args); number++) {
        const int64_t first = gemm->chunk_starts[number], end = gemm->chunk_starts[number + 1];
        c.span = (og_depth_block){c.span.offset + c.span.depth, 0};
        for (int64_t i = first; i < end; i++)
            c.span.depth += gemm->pieces[i].depth;
        c.tile.blocks = c.head != NULL ? &c.span : gemm->pieces + first;
        c.tile.block_count = end - first;
        c.tile.accumulates = number > 0;
        c.is_last = number + 1 == gemm->chunk_count;
        plan_prefetch(gemm, rows, c.span.depth, panel.width, &c.tile);
        run_chunk(gemm, rows, &c, at);
        c.tile.b += is_by_columns ? c.span.depth : c.span.depth * row_stride;
    }
}

/* Unless the thread still has them from its last task. */
static void balance_rows(const og_gemm *gemm, const task_rows *rows, int64_t identity) {
    if (rows->store->identity == identity)
        return;
    rows->store->identity = identity;
    for (int64_t row = 0; row < rows->count; row++)
        og_store_row(gemm->tail.kernels, &gemm->paired, rows->store, row, rows->starts[row],
                     gemm->blocks, gemm->block_count);
}

/* Likewise. The rows then start in the store. */
static void convert_rows(const og_gemm *gemm, const og_call_args *args, task_rows *rows,
                         int64_t identity) {
    const uint8_t padding = og_padding_byte(&gemm->arithmetic, args);
    for (int64_t row = 0; row < rows->count; row++) {
        float *stored = og_stored_row(&gemm->paired, rows->store, row);
        if (rows->store->identity != identity)
            og_convert_run(&gemm->arithmetic, gemm->run_length, rows->starts[row], padding, stored);
        rows->starts[row] = stored;
    }
    rows->store->identity = identity;
}

static void run_task(const void *context, int64_t index, int thread) {
    const og_job *job = context;
    const og_gemm *gemm = job->params;
    const matrices *in = job->shared;
    const int64_t parts = gemm->row_parts * gemm->panel_parts, part = index % parts;
    const int64_t group = index / parts % gemm->groups, segment = index / parts / gemm->groups;
    const bool by_panel = gemm->panels_outermost;
    const og_range tiles = og_part(gemm->segment_tiles, gemm->row_parts,
                                   by_panel ? part % gemm->row_parts : part / gemm->panel_parts);
    const og_range panels = og_part(gemm->panels.count, gemm->panel_parts,
                                    by_panel ? part / gemm->row_parts : part % gemm->panel_parts);

    task_rows rows;
    const int64_t taller = gemm->segment_rows % gemm->segment_tiles;
    rows.first_tile = tiles.first;
    rows.tile_count = tiles.end - tiles.first;
    rows.height = (int)(gemm->segment_rows / gemm->segment_tiles);
    rows.taller = (int)og_clamp(taller - tiles.first, 0, rows.tile_count);
    rows.count = rows.tile_count * rows.height + rows.taller;
    const int64_t row =
        segment * gemm->segment_rows + tiles.first * rows.height + og_min(tiles.first, taller);
    find_rows(gemm, in->a + group * gemm->a_group_stride * gemm->a_size, row, &rows);
    rows.store = og_row_store_of(&gemm->paired, job->args, thread);
    if (gemm->panels.is_balanced)
        balance_rows(gemm, &rows, row * gemm->groups + group);
    else if (gemm->converts_rows)
        convert_rows(gemm, job->args, &rows, row * gemm->groups + group);

    const float *b =
        in->b + group * gemm->panels.floats +
        og_offset_at(gemm->b.rank, gemm->b.dims, gemm->b.strides, row / gemm->batch_rows);
    og_tail_tile at;
    int64_t column = 0;
    og_tail_locate(&gemm->tail, job->args, row, group * gemm->panels.columns, &at);
    for (int64_t i = panels.first; i < panels.end; i++) {
        const og_panel panel = og_panel_at(&gemm->panels, i);
        og_tail_move(&gemm->tail, &at, 0, panel.first_column - column);
        column = panel.first_column;
        og_tail_stage(&gemm->tail, job->args, thread, 0, &at);
        if (og_is_in_strips(gemm->panels.form))
            og_run_strips(&(og_strip_task){gemm, job->args, rows.starts, rows.count, group}, panel,
                          b, &at);
        else
            run_panel(gemm, job->args, &rows, panel, b, &at);
    }
}

void og_gemm_run(const og_gemm *gemm, const og_call_args *args, const void *a,
                 const float *packed_b) {
    if (stores_rows(gemm))
        og_paired_rows_forget(&gemm->paired, args);
    og_run_tasks(gemm, args, &(matrices){a, packed_b}, count_tasks(gemm), run_task);
}
