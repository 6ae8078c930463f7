/* MaxPoolWinners in up to three dimensions, and MaxPoolBackward. A task takes whole channels, each
 * dense, so no two add to the same cell. */
#include "engines/cpu/lowering.h"

#include "ops/gradients.h"

#include <math.h>
#include <string.h>

enum { AXES = 3 };

typedef struct planes {
    og_batch batch;
    og_window_axis axes[AXES];
    bool pads_with_zeros;
    og_dtype winner_dtype;
    int64_t count, cells, windows; /* the channels of all images, and what each has */
} planes;

static void choose_layouts(og_group *group) {
    for (int i = 0; i < group->input_count + group->output_count; i++)
        og_operand_make_dense(&group->inputs[i]);
}

/* NULL if there is no memory. */
static planes *describe_planes(og_arena *arena, const og_type *x, const og_type *winners,
                               og_task *task) {
    planes *p = OG_NEW(arena, planes, 1);
    if (p == NULL)
        return NULL;
    *p = (planes){.winner_dtype = winners->dtype,
                  .count = og_product(x->dims, 2),
                  .cells = og_product(x->dims + 2, x->rank - 2),
                  .windows = og_product(winners->dims + 2, x->rank - 2)};
    p->batch = (og_batch){task, og_ceil_div(p->count, og_items_per_task(p->cells + p->windows))};
    return p;
}

static bool accepts_window(const og_node *node) {
    return og_input_type(node, 0)->rank <= 2 + AXES;
}

/* The first maximum wins, and NaN beats any number. */
static int64_t find_winner(const planes *p, const float *x, const int64_t *index) {
    int64_t first = 0, counts[AXES], steps[AXES];
    bool meets_padding = false, starts_in_padding = false;
    for (int64_t i = AXES - 1, stride = 1; i >= 0; stride *= p->axes[i--].input) {
        const og_window_axis *axis = &p->axes[i];
        const int64_t start = index[i] * axis->stride - axis->pad_before;
        const og_range taps = og_taps_inside(axis, start);
        if (taps.first == taps.end)
            return -1;
        first += (start + taps.first * axis->dilation) * stride;
        counts[i] = taps.end - taps.first;
        steps[i] = counts[i] > 1 ? axis->dilation * stride : 0;
        meets_padding |= counts[i] < axis->kernel;
        starts_in_padding |= taps.first > 0;
    }
    int64_t winner = first;
    bool follows_padding = starts_in_padding;
    for (int64_t i = 0; i < counts[0]; i++)
        for (int64_t j = 0; j < counts[1]; j++)
            for (int64_t k = 0, at = first + i * steps[0] + j * steps[1]; k < counts[2];
                 k++, at += steps[2])
                if (!(x[at] <= x[winner]) && !isnan(x[winner])) {
                    winner = at;
                    follows_padding |= (i + j > 0 && counts[2] < p->axes[2].kernel) ||
                                       (i > 0 && counts[1] < p->axes[1].kernel);
                }
    const bool zero_wins = x[winner] < 0 || (x[winner] == 0 && follows_padding);
    return p->pads_with_zeros && meets_padding && zero_wins ? -1 : winner;
}

static void winners_task(const void *context, int64_t task, int thread) {
    (void)thread;
    const og_job *job = context;
    const planes *p = job->params;
    const og_range range = og_part(p->count, p->batch.count, task);
    const int64_t dims[AXES] = {p->axes[0].output, p->axes[1].output, p->axes[2].output};
    int64_t index[AXES] = {0};
    for (int64_t plane = range.first; plane < range.end; plane++) {
        const float *x = (const float *)job->args->operands[0] + plane * p->cells;
        for (int64_t i = 0; i < p->windows; i++, og_next_index(AXES, dims, index))
            og_store_int(job->args->operands[1], p->winner_dtype, plane * p->windows + i,
                         find_winner(p, x, index));
    }
}

static og_status compile_winners(const og_compiler *compiler, og_group *group, og_call *call,
                                 og_error *err) {
    const og_node *node = group->nodes[0];
    planes *p = describe_planes(compiler->arena, og_input_type(node, 0), og_output_type(node, 0),
                                winners_task);
    if (p == NULL)
        return og_fail_no_memory(err);
    const og_window window = og_window_of(node);
    for (int i = 0, axis = window.rank - AXES; i < AXES; i++, axis++)
        p->axes[i] = axis < 0 ? OG_POINT_WINDOW : window.axes[axis];
    p->pads_with_zeros = og_attr_get(node, "pads_with_zeros").b;
    *call = (og_call){og_run_batch, p, "pool-winners"};
    return OG_OK;
}

const og_lowering og_lower_winners = {
    .accepts = accepts_window, .choose_layouts = choose_layouts, .compile = compile_winners};

static int64_t winner_at(const planes *p, const void *winners, int64_t index) {
    return p->winner_dtype == OG_I32 ? ((const int32_t *)winners)[index]
                                     : ((const int64_t *)winners)[index];
}

static bool is_winner(const planes *p, int64_t winner) {
    return winner >= -1 && winner < p->cells;
}

static void scatter_task(const void *context, int64_t task, int thread) {
    (void)thread;
    const og_job *job = context;
    const planes *p = job->params;
    const og_range range = og_part(p->count, p->batch.count, task);
    const float *dy = job->args->operands[1];
    for (int64_t plane = range.first; plane < range.end; plane++) {
        float *dx = (float *)job->args->operands[2] + plane * p->cells;
        memset(dx, 0, (size_t)p->cells * sizeof *dx);
        for (int64_t i = plane * p->windows; i < (plane + 1) * p->windows; i++) {
            const int64_t winner = winner_at(p, job->args->operands[0], i);
            if (!is_winner(p, winner))
                atomic_store((atomic_bool *)job->shared, true);
            else if (winner >= 0)
                dx[winner] += dy[i];
        }
    }
}

static og_status run_scatter(const void *params, const og_call_args *args, og_error *err) {
    const planes *p = params;
    atomic_bool is_damaged = false;
    og_run_tasks(p, args, &is_damaged, p->batch.count, p->batch.task);
    for (int64_t i = 0; is_damaged && i < p->count * p->windows; i++)
        if (!is_winner(p, winner_at(p, args->operands[0], i)))
            return og_fail_winner(winner_at(p, args->operands[0], i), p->cells, err);
    return OG_OK;
}

static og_status compile_scatter(const og_compiler *compiler, og_group *group, og_call *call,
                                 og_error *err) {
    const og_node *node = group->nodes[0];
    planes *p = describe_planes(compiler->arena, og_output_type(node, 0), og_input_type(node, 0),
                                scatter_task);
    if (p == NULL)
        return og_fail_no_memory(err);
    *call = (og_call){run_scatter, p, "max-pool-backward"};
    return OG_OK;
}

/* Its row leaves no choice of dy's type. */
const og_lowering og_lower_max_pool_backward = {
    .takes_any_type = true, .choose_layouts = choose_layouts, .compile = compile_scatter};
