/* 3x3 convolutions by Winograd's method, with up to four times fewer multiplications.
 *
 * The output is cut into square patches. The inputs of each become values at a grid of points, and
 * at each point the channels mix in an ordinary matrix product. A task takes a block of patches
 * through one panel of output channels, within the cache. A ConvTranspose is a convolution with its
 * taps reversed.
 *
 * A patch mixes all its inputs, so an outlier's rounding errors spread to outputs that never meet
 * it. A pixel that is too faint for them is redone as a patch of its own, with zeros for all other
 * inputs. If there are many such, or an infinity or a NaN, the convolution is redone directly. */
#include "engines/cpu/conv.h"
#include "engines/cpu/panels.h"
#include "engines/cpu/weights.h"

enum { TAPS = 9, BLOCK_PATCHES = 4 * OG_TILE_ROWS, PACKED_CHANNELS = 8, WIDEST_PANEL = 64 };

typedef struct winograd {
    og_tail tail;
    og_weights weights;
    og_call direct;
    int size, points;
    bool is_transposed;
    og_window_axis height, width;
    const int64_t *x_strides;
    og_panels panels; /* each holds its channels for one point after another */
    int64_t channels, patch_rows, patch_columns, patches, blocks;
    /* In each thread's scratch: the number of the block that it has transformed, that block's
     * inputs as [point][patch][channel], and their products as [point][patch][panel column]. */
    size_t inputs_offset, products_offset;
    int64_t input_stride, input_point_stride, product_point_stride;
} winograd;

/* In multiply-adds. Fetching a weight from memory adds about 6, and transforming a
 * value 10. Each panel's thread may have to transform the inputs for itself. Weights that change
 * are packed on each run. */
static double cost_with(int size, const og_node *node) {
    const og_dim *y = og_output_type(node, 0)->dims;
    const double inputs = (double)og_input_type(node, 0)->dims[1], outputs = (double)y[1];
    const double patches = (double)(y[0] * og_ceil_div(y[2], size) * og_ceil_div(y[3], size));
    const double weight = og_is_constant(og_input(node, 1)) ? 6 : 24;
    if (size == 1)
        return TAPS * inputs * outputs * (patches + weight);
    return (size + 2) * (size + 2) *
           (inputs * outputs * (patches + weight) + 10 * patches * (2 * inputs + outputs));
}

double og_winograd_share(const og_node *node, int size) {
    return cost_with(size, node) / cost_with(1, node);
}

/* A Conv whose weights change is likely being trained. Coarser rounding there would tip more inputs
 * of the next ReLU over zero, and each of those changes the gradients by far more. */
int og_winograd_size(const og_node *node) {
    if (og_input_type(node, 0)->rank != 4 || og_attr_int(node, "group") != 1 ||
        node->sums_exactly ||
        (node->op != &og_op_conv_transpose && !og_is_constant(og_input(node, 1))))
        return 0;
    const og_window window = og_window_of(node);
    for (const og_window_axis *axis = window.axes; axis < window.axes + 2; axis++)
        if (axis->kernel != 3 || axis->stride != 1 || axis->dilation != 1)
            return 0;
    /* With few channels, most lanes of the transforms would idle. */
    if (og_min(og_input_type(node, 0)->dims[1], og_output_type(node, 0)->dims[1]) < 16)
        return 0;
    const int best = cost_with(4, node) < cost_with(2, node) ? 4 : 2;
    return og_winograd_share(node, best) < 0.8 ? best : 0;
}

/* Gives each of `count` input channels a row of the panel's width for each tap. */
static void gather_taps(const winograd *w, og_panel panel, const float *source, int64_t first,
                        int64_t count, float *taps) {
    const og_kernels *kernels = w->tail.kernels;
    panel.offset = 0;
    if (!w->is_transposed) {
        og_pack_panel(kernels, panel, 0, count * TAPS, source + first * TAPS, 1, w->channels * TAPS,
                      taps);
        return;
    }
    float reversed[TAPS * WIDEST_PANEL];
    const int64_t width = panel.width;
    for (int64_t i = 0; i < count; i++) {
        og_pack_panel(kernels, panel, 0, TAPS, source + (first + i) * w->panels.columns * TAPS, 1,
                      TAPS, reversed);
        kernels->copy(TAPS, width, reversed + (TAPS - 1) * width, -width, 1,
                      taps + i * TAPS * width, width);
    }
}

static void pack(const void *params, int64_t index, const float *source, float *packed) {
    const winograd *w = params;
    const og_panel panel = og_panel_at(&w->panels, index);
    float taps[PACKED_CHANNELS * TAPS * WIDEST_PANEL];
    for (int64_t first = 0; first < w->channels; first += PACKED_CHANNELS) {
        const int64_t count = og_min(w->channels - first, PACKED_CHANNELS);
        gather_taps(w, panel, source, first, count, taps);
        for (int64_t i = 0; i < count; i++)
            w->tail.kernels->winograd_weights(w->size, panel.width, taps + i * TAPS * panel.width,
                                              packed + panel.offset + (first + i) * panel.width,
                                              w->channels * panel.width);
    }
}

/* Where a patch's outputs begin, and how many of them count along each axis. */
typedef struct patch {
    int64_t image, row, column, side;
} patch;

static patch patch_at(const winograd *w, int64_t number) {
    const int64_t line = number / w->patch_columns;
    return (patch){line / w->patch_rows, line % w->patch_rows * w->size,
                   number % w->patch_columns * w->size, w->size};
}

static void transform_inputs(const winograd *w, const float *x, const patch *patches, int64_t count,
                             float *inputs) {
    for (const patch *at = patches; at < patches + count; at++, inputs += w->input_stride) {
        const int64_t top = at->row - w->height.pad_before, left = at->column - w->width.pad_before;
        const og_winograd_input input = {.image = x + at->image * w->x_strides[0],
                                         .height = og_clamp(top + at->side + 2, 0, w->height.input),
                                         .width = og_clamp(left + at->side + 2, 0, w->width.input),
                                         .channels = w->channels,
                                         .row_stride = w->x_strides[2],
                                         .pixel_stride = w->x_strides[3],
                                         .top = top,
                                         .left = left,
                                         .points = inputs,
                                         .point_stride = w->input_point_stride};
        w->tail.kernels->winograd_input(w->size, &input);
    }
}

static void multiply(const winograd *w, int64_t patches, const float *inputs, og_panel panel,
                     const float *weights, float *products) {
    const og_depth_block block = {0, w->channels};
    const int64_t tiles = og_ceil_div(patches, OG_TILE_ROWS),
                  point_floats = w->channels * panel.width;
    og_gemm_tile tile = {.columns = panel.width,
                         .blocks = &block,
                         .block_count = 1,
                         .c_stride = panel.width,
                         .prefetch_step = og_prefetch_step(panel.width, tiles)};
    for (int64_t point = 0; point < w->points; point++) {
        tile.b = weights + panel.offset + point * point_floats;
        tile.prefetch = (uintptr_t)(tile.b + point_floats);
        for (int64_t i = 0, first = 0; i < tiles; i++, first += tile.rows) {
            tile.rows = (int)og_ceil_div(patches - first, tiles - i);
            for (int r = 0; r < tile.rows; r++)
                tile.a[r] = inputs + point * w->input_point_stride + (first + r) * w->input_stride;
            tile.c = products + point * w->product_point_stride + first * panel.width;
            w->tail.kernels->gemm(&tile);
            tile.prefetch += (uintptr_t)(w->channels * tile.prefetch_step);
        }
    }
}

/* Returns what og_winograd_output_kernel does. */
static unsigned finish_patch(const winograd *w, const og_call_args *args, int thread, patch at,
                             og_panel panel, const float *products) {
    og_tail_tile lines[OG_WINOGRAD_MAX_SIZE];
    og_winograd_output output = {.points = products,
                                 .point_stride = w->product_point_stride,
                                 .channels = panel.columns,
                                 .rows = (int)og_min(w->height.output - at.row, at.side),
                                 .columns = (int)og_min(w->width.output - at.column, at.side)};
    for (int i = 0; i < output.rows; i++) {
        const int64_t pixel =
            (at.image * w->height.output + at.row + i) * w->width.output + at.column;
        og_tail_locate(&w->tail, args, pixel, panel.first_column, &lines[i]);
        og_tail_stage(&w->tail, args, thread, (int64_t)i * w->size, &lines[i]);
        output.lines[i] = lines[i].operands[0].data;
        output.pixel_stride = lines[i].operands[0].row_stride;
        output.finishes[i] = &lines[i].finish;
    }
    const unsigned faint = w->tail.kernels->winograd_output(w->size, &output);
    for (int i = 0; i < output.rows; i++)
        og_tail_apply(&w->tail, &lines[i], output.columns, panel.columns);
    return faint;
}

/* What the tasks of one run share. */
typedef struct shared {
    const float *weights;
    /* Of pixels to redo in a panel. More would take longer than the direct form. */
    _Atomic int64_t allowance;
} shared;

typedef struct task {
    const winograd *w;
    const float *weights;
    const og_call_args *args;
    int thread;
    og_panel panel;
    int64_t *transformed_block;
    float *inputs, *products;
} task;

/* Takes patches whose inputs have been transformed through the task's panel. */
static void compute_patches(const task *t, const patch *patches, int64_t count, unsigned *faint) {
    multiply(t->w, count, t->inputs, t->panel, t->weights, t->products);
    for (int64_t i = 0; i < count; i++)
        faint[i] = finish_patch(t->w, t->args, t->thread, patches[i], t->panel,
                                t->products + i * t->panel.width);
}

/* As many at a time as there were patches, for which the scratch has room. */
static void redo_pixels(const task *t, const patch *patches, int64_t count, const unsigned *faint,
                        int64_t total) {
    patch pixels[BLOCK_PATCHES];
    unsigned ignored[BLOCK_PATCHES];
    *t->transformed_block = -1;
    for (int64_t i = 0, listed = 0; i < count; i++) {
        for (unsigned bits = faint[i]; bits != 0; bits &= bits - 1) {
            const int bit = __builtin_ctz(bits);
            pixels[listed++] =
                (patch){patches[i].image, patches[i].row + bit / OG_WINOGRAD_MAX_SIZE,
                        patches[i].column + bit % OG_WINOGRAD_MAX_SIZE, 1};
            if (--total > 0 && listed < count)
                continue;
            transform_inputs(t->w, t->args->operands[0], pixels, listed, t->inputs);
            compute_patches(t, pixels, listed, ignored);
            listed = 0;
        }
    }
}

static void run_task(const void *context, int64_t index, int thread) {
    const og_job *job = context;
    const winograd *w = job->params;
    shared *all = (shared *)job->shared;
    const int64_t block = index / w->panels.count;
    const og_range numbers = og_part(w->patches, w->blocks, block);
    const int64_t count = numbers.end - numbers.first;
    char *scratch = og_thread_scratch(job->args, thread);
    const task t = {w,
                    all->weights,
                    job->args,
                    thread,
                    og_panel_at(&w->panels, index % w->panels.count),
                    (int64_t *)scratch,
                    (float *)(scratch + w->inputs_offset),
                    (float *)(scratch + w->products_offset)};
    patch patches[BLOCK_PATCHES] = {0};
    for (int64_t i = 0; i < count; i++)
        patches[i] = patch_at(w, numbers.first + i);
    if (*t.transformed_block != block)
        transform_inputs(w, job->args->operands[0], patches, count, t.inputs);
    *t.transformed_block = block;
    unsigned faint[BLOCK_PATCHES];
    compute_patches(&t, patches, count, faint);
    int64_t total = 0;
    for (int64_t i = 0; i < count; i++) {
        if (faint[i] == OG_WINOGRAD_NOT_FINITE) {
            atomic_store(&all->allowance, -1);
            return;
        }
        total += faint[i] != 0 ? __builtin_popcount(faint[i]) : 0;
    }
    if (total > 0 && atomic_fetch_sub(&all->allowance, total) >= total)
        redo_pixels(&t, patches, count, faint, total);
}

static og_status run(const void *params, const og_call_args *args, og_error *err) {
    const winograd *w = params;
    for (int thread = 0; thread < og_pool_threads(args->pool); thread++)
        *(int64_t *)og_thread_scratch(args, thread) = -1;
    shared all = {og_weights_get(&w->weights, args), w->size * w->patches * w->panels.count};
    og_run_tasks(w, args, &all, w->blocks * w->panels.count, run_task);
    return all.allowance < 0 ? w->direct.run(w->direct.params, args, err) : OG_OK;
}

static void plan_blocks(winograd *w, int64_t tasks_wanted, og_call *call) {
    w->blocks = og_ceil_div(w->patches, BLOCK_PATCHES);
    if (w->patches > 2 * OG_TILE_ROWS) /* so that the tasks divide evenly */
        w->blocks = og_round_up(w->blocks, w->panels.count % 2 + 1);
    const int64_t most_blocks = og_ceil_div(w->patches, OG_TILE_ROWS);
    w->blocks = og_max(w->blocks, og_min(og_ceil_div(tasks_wanted, w->panels.count), most_blocks));
    call->task_count = w->blocks * w->panels.count;
    /* An odd number of cache lines keeps the points of one patch from all falling into one set of
     * the cache. */
    const int64_t patches = og_ceil_div(w->patches, w->blocks), lanes = w->panels.lanes;
    w->input_stride = og_round_up(w->channels, lanes);
    w->input_point_stride = og_round_up(patches * w->input_stride, 32) + 16;
    w->product_point_stride = og_round_up(patches * og_panel_at(&w->panels, 0).width, 32) + 16;
    call->thread_scratch_bytes = OG_ALIGNMENT;
    w->inputs_offset =
        og_reserve_scratch(&call->thread_scratch_bytes, w->points * w->input_point_stride);
    w->products_offset =
        og_reserve_scratch(&call->thread_scratch_bytes, w->points * w->product_point_stride);
    og_tail_reserve_stage(&w->tail, call, (int64_t)w->size * w->size, WIDEST_PANEL);
    og_share_thread_scratch(call, &w->direct);
}

og_status og_winograd_compile(const og_compiler *compiler, og_group *group, int size, og_call *call,
                              og_error *err) {
    winograd *w = OG_NEW(compiler->arena, winograd, 1);
    if (w == NULL)
        return og_fail_no_memory(err);
    const og_window window = og_window_of(group->nodes[0]);
    const og_dim *x = og_operand_type(group->inputs)->dims;
    *w = (winograd){.size = size,
                    .points = (size + 2) * (size + 2),
                    .is_transposed = group->nodes[0]->op == &og_op_conv_transpose,
                    .height = window.axes[0],
                    .width = window.axes[1],
                    .x_strides = group->inputs->strides,
                    .channels = x[1],
                    .patch_rows = og_ceil_div(window.axes[0].output, size),
                    .patch_columns = og_ceil_div(window.axes[1].output, size)};
    if (w->is_transposed) {
        w->height.pad_before = 2 - w->height.pad_before;
        w->width.pad_before = 2 - w->width.pad_before;
    }
    w->patches = x[0] * w->patch_rows * w->patch_columns;
    const og_loops loops = og_conv_loops(group);
    OG_TRY(og_tail_compile(compiler, group, &loops, og_conv_tail_options(group), &w->tail, err));
    w->panels = og_panels_for(w->tail.kernels, w->points * w->channels, w->tail.columns);
    OG_TRY(og_conv_compile_fallback(compiler, group, &w->direct, err));
    *call = (og_call){run, w, size == 2 ? "winograd-2x2" : "winograd-4x4", w->direct.scratch_bytes};
    plan_blocks(w, og_tasks_wanted(compiler), call);

    const char *form = w->is_transposed ? "transposed winograd points 1" : "winograd points 1";
    const og_packing packing = {og_key_add(og_key_of_text(form), (uint64_t)size), w->panels.floats,
                                w->panels.count, pack, w};
    OG_TRY(og_weights_compile(compiler, group, 1, &packing, call, &w->weights, err));
    group->inputs[1].access = OG_ACCESS_ANY_ALIGNMENT; /* for the fallback */
    return OG_OK;
}
