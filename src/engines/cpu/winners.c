/* MaxPoolWinners in up to three dimensions, and MaxPoolBackward. They work on dense planes: single
 * channels, or whole images if those are channels-last. A task of the backward pass takes whole
 * planes, so no two add to the same cell. */
#include "engines/cpu/lowering.h"

#include "ops/gradients.h"

#include <math.h>
#include <string.h>

enum { AXES = 3 };

typedef struct planes {
    og_batch batch;
    const og_kernels *kernels;
    og_window_axis axes[AXES];
    bool pads_with_zeros;
    og_dtype winner_dtype;
    int64_t count, cells, windows; /* the planes, and what each has */
    int64_t channels;              /* of each cell and window */
} planes;

static bool pads_with_zeros(const og_node *node) {
    return node->op != &og_op_max_pool_backward && og_attr_get(node, "pads_with_zeros").b;
}

static const og_type *winners_type(const og_node *node) {
    return node->op == &og_op_max_pool_backward ? og_input_type(node, 0) : og_output_type(node, 0);
}

/* It follows the first input. */
static bool is_channels_last(const og_group *group) {
    const og_node *node = group->nodes[0];
    return og_input_type(node, 0)->dims[1] > 1 && group->inputs->strides[1] == 1 &&
           winners_type(node)->dtype == OG_I32 && !pads_with_zeros(node);
}

static void choose_layouts(og_group *group) {
    if (!is_channels_last(group)) {
        og_choose_dense_layouts(group);
        return;
    }
    int order[OG_MAX_RANK];
    og_channels_last_order(og_operand_type(group->inputs)->rank, order);
    for (int i = 0; i < group->input_count + group->output_count; i++)
        og_require_order(&group->inputs[i], order);
}

static bool lies_by_channels(const og_operand *operand) {
    const og_type *type = og_operand_type(operand);
    return og_is_dense(type->rank, type->dims, operand->strides);
}

/* NULL if there is no memory. */
static planes *describe_planes(const og_compiler *compiler, const og_group *group,
                               const og_operand *x) {
    planes *p = OG_NEW(compiler->arena, planes, 1);
    if (p == NULL)
        return NULL;
    const og_type *type = og_operand_type(x), *winners = winners_type(group->nodes[0]);
    bool is_planar = true;
    for (int i = 0; i < group->input_count + group->output_count; i++)
        is_planar &= lies_by_channels(&group->inputs[i]);
    *p = (planes){.kernels = og_kernels_for(compiler->isa),
                  .pads_with_zeros = pads_with_zeros(group->nodes[0]),
                  .winner_dtype = winners->dtype,
                  .count = og_product(type->dims, is_planar ? 2 : 1),
                  .cells = og_product(type->dims + 2, type->rank - 2),
                  .windows = og_product(winners->dims + 2, type->rank - 2),
                  .channels = is_planar ? 1 : type->dims[1]};
    return p;
}

static bool accepts_window(const og_node *node) {
    return og_input_type(node, 0)->rank <= 2 + AXES;
}

/* The cells that a window meets. */
typedef struct cells {
    og_box box;
    int64_t first; /* -1 if there are none */
    bool meets_padding, starts_in_padding;
} cells;

static cells cells_of(const planes *p, const int64_t *index) {
    cells found = {0};
    for (int64_t i = AXES - 1, stride = 1; i >= 0; stride *= p->axes[i--].input) {
        const og_window_axis *axis = &p->axes[i];
        const int64_t start = index[i] * axis->stride - axis->pad_before;
        const og_range taps = og_taps_inside(axis, start);
        if (taps.first == taps.end)
            return (cells){.first = -1};
        found.first += (start + taps.first * axis->dilation) * stride;
        found.box.counts[i] = taps.end - taps.first;
        found.box.strides[i] = found.box.counts[i] > 1 ? axis->dilation * stride : 0;
        found.meets_padding |= found.box.counts[i] < axis->kernel;
        found.starts_in_padding |= taps.first > 0;
    }
    return found;
}

/* The first maximum wins, and NaN beats any number. */
static int64_t find_winner(const planes *p, const float *x, const cells *in) {
    const int64_t *counts = in->box.counts, *steps = in->box.strides;
    int64_t winner = in->first;
    bool follows_padding = in->starts_in_padding;
    for (int64_t i = 0; i < counts[0]; i++)
        for (int64_t j = 0; j < counts[1]; j++)
            for (int64_t k = 0, at = in->first + i * steps[0] + j * steps[1]; k < counts[2];
                 k++, at += steps[2])
                if (!(x[at] <= x[winner]) && !isnan(x[winner])) {
                    winner = at;
                    follows_padding |= (i + j > 0 && counts[2] < p->axes[2].kernel) ||
                                       (i > 0 && counts[1] < p->axes[1].kernel);
                }
    const bool may_be_zero = p->pads_with_zeros && in->meets_padding;
    return may_be_zero && (x[winner] < 0 || (x[winner] == 0 && follows_padding)) ? -1 : winner;
}

static void winners_task(const void *context, int64_t task, int thread) {
    (void)thread;
    const og_job *job = context;
    const planes *p = job->params;
    const og_range range = og_part(p->count * p->windows, p->batch.count, task);
    const int64_t dims[1 + AXES] = {p->count, p->axes[0].output, p->axes[1].output,
                                    p->axes[2].output};
    int64_t index[1 + AXES];
    og_index_at(1 + AXES, dims, range.first, index);
    void *winners = job->args->operands[1];
    for (int64_t i = range.first; i < range.end && !og_must_stop(job->args);
         i++, og_next_index(1 + AXES, dims, index)) {
        const float *x = (const float *)job->args->operands[0] + index[0] * p->cells * p->channels;
        const cells in = cells_of(p, index + 1);
        if (p->channels > 1)
            p->kernels->winners(&in.box, in.first, p->channels, x,
                                (int32_t *)winners + i * p->channels);
        else
            og_store_int(winners, p->winner_dtype, i, find_winner(p, x, &in));
    }
}

static og_status compile_winners(const og_compiler *compiler, og_group *group, og_call *call,
                                 og_error *err) {
    const og_node *node = group->nodes[0];
    planes *p = describe_planes(compiler, group, group->inputs);
    if (p == NULL)
        return og_fail_no_memory(err);
    const og_window window = og_window_of(node);
    for (int i = 0, axis = window.rank - AXES; i < AXES; i++, axis++)
        p->axes[i] = axis < 0 ? OG_POINT_WINDOW : window.axes[axis];
    p->batch = (og_batch){winners_task,
                          og_ceil_div(p->count * p->windows, og_items_per_task(8 + p->channels))};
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
    const int64_t channels = p->channels, size = p->windows * channels;
    for (int64_t plane = range.first; plane < range.end; plane++) {
        float *dx = (float *)job->args->operands[2] + plane * p->cells * channels;
        memset(dx, 0, (size_t)(p->cells * channels) * sizeof *dx);
        for (int64_t i = plane * size; i < (plane + 1) * size; i += channels) {
            for (int64_t c = 0; c < channels; c++) {
                const int64_t winner = winner_at(p, job->args->operands[0], i + c);
                if (!is_winner(p, winner))
                    atomic_store((atomic_bool *)job->shared, true);
                else if (winner >= 0)
                    dx[winner * channels + c] += dy[i + c];
            }
        }
    }
}

static og_status run_scatter(const void *params, const og_call_args *args, og_error *err) {
    const planes *p = params;
    atomic_bool is_damaged = false;
    og_run_tasks(p, args, &is_damaged, p->batch.count, p->batch.task);
    for (int64_t i = 0; is_damaged && i < p->count * p->windows * p->channels; i++)
        if (!is_winner(p, winner_at(p, args->operands[0], i)))
            return og_fail_winner(winner_at(p, args->operands[0], i), p->cells, err);
    return OG_OK;
}

static og_status compile_scatter(const og_compiler *compiler, og_group *group, og_call *call,
                                 og_error *err) {
    planes *p = describe_planes(compiler, group, group->outputs);
    if (p == NULL)
        return og_fail_no_memory(err);
    const int64_t cost = (p->cells + p->windows) * p->channels;
    p->batch = (og_batch){scatter_task, og_ceil_div(p->count, og_items_per_task(cost))};
    *call = (og_call){run_scatter, p, "max-pool-backward"};
    return OG_OK;
}

/* Its row leaves no choice of dy's type. */
const og_lowering og_lower_max_pool_backward = {
    .takes_any_type = true, .choose_layouts = choose_layouts, .compile = compile_scatter};
