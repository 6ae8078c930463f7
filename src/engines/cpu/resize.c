/* Resize, a row at a time: a blend of a few of the input's rows, which is then resampled unless its
 * axis is kept. The rows lie along the channels, or else along the last axis. */
#include "engines/cpu/tail.h"

enum { MOST_TAPS = 64, SHORTEST_BLENDED_ROW = 8 };

typedef struct resize {
    og_rows_call rows;
    int rank, row_axis;
    int64_t dims[OG_MAX_RANK]; /* the output's, but for the rows' axis */
    const int64_t *x_strides;
    int64_t row_length; /* in the input */
    size_t row_offset;
    og_resize_tap *taps[OG_MAX_RANK]; /* NULL for an axis that is kept */
    int64_t tap_counts[OG_MAX_RANK];
} resize;

/* The channels of an image in either order, if there are enough. */
static int row_axis_of(const og_node *node) {
    const og_type *x = og_input_type(node, 0);
    const bool has_channels_first = x->rank > 2 && og_resize_keeps_axis(node, 1) &&
                                    !og_resize_keeps_axis(node, x->rank - 1) &&
                                    x->dims[1] >= SHORTEST_BLENDED_ROW;
    return has_channels_first ? 1 : x->rank - 1;
}

static bool accepts(const og_node *node) {
    const int rank = og_input_type(node, 0)->rank;
    if (rank == 0 || og_resize_extrapolates(node))
        return false;
    int64_t taps = 1;
    for (int axis = 0; axis < rank && taps <= MOST_TAPS; axis++)
        if (axis != row_axis_of(node) && !og_resize_keeps_axis(node, axis))
            taps *= og_min(og_resize_tap_count(node, axis), MOST_TAPS + 1);
    return taps <= MOST_TAPS;
}

static void choose_layouts(og_group *group) {
    const int axis = row_axis_of(group->nodes[0]);
    og_require_innermost(group->inputs, axis);
    if (axis < og_operand_type(group->outputs)->rank - 1)
        og_require_channels_last(group->outputs);
    og_require_innermost(group->outputs, axis);
    og_tail_choose_layouts(group, axis);
}

typedef struct blend {
    int count;
    const float *rows[MOST_TAPS];
    float weights[MOST_TAPS];
} blend;

/* Each of the taps so far, with each of the axis's. */
static void spread(const resize *r, int axis, int64_t position, const blend *from, blend *to) {
    to->count = 0;
    for (int64_t t = 0; t < r->tap_counts[axis]; t++) {
        const og_resize_tap tap = r->taps[axis] != NULL
                                      ? r->taps[axis][position * r->tap_counts[axis] + t]
                                      : (og_resize_tap){position, 1};
        for (int i = 0; i < from->count && tap.weight != 0; i++, to->count++) {
            to->rows[to->count] = from->rows[i] + tap.position * r->x_strides[axis];
            to->weights[to->count] = from->weights[i] * (float)tap.weight;
        }
    }
}

static inline void resample_with(int64_t count, const resize *r, const float *x, float *y) {
    const og_resize_tap *taps = r->taps[r->row_axis];
    for (int64_t column = 0; column < r->rows.tail.columns; column++, taps += count) {
        float sum = -0.0F; /* the one start that keeps the sign of any zero */
        for (int64_t t = 0; t < count; t++)
            sum += taps[t].weight != 0 ? (float)taps[t].weight * x[taps[t].position] : -0.0F;
        y[column] = sum;
    }
}

/* The usual counts of taps get loops of their own. */
static void resample(const resize *r, const float *x, float *y) {
    const int64_t count = r->tap_counts[r->row_axis];
    if (count == 1)
        resample_with(1, r, x, y);
    else if (count == 2)
        resample_with(2, r, x, y);
    else
        resample_with(count, r, x, y);
}

/* What the job shares is the thread's own room for a row of the input. */
static void compute_rows(const og_job *job, og_range rows, float *y, int64_t y_stride) {
    const resize *r = job->params;
    const int count = r->rank - 1;
    int64_t index[OG_MAX_RANK];
    og_index_at(count, r->dims, rows.first, index);
    blend over[OG_MAX_RANK]; /* over the first i of the other axes */
    over[0] = (blend){1, {job->args->operands[0]}, {1}};
    for (int64_t row = rows.first; row < rows.end && !og_must_stop(job->args);
         row++, y += y_stride) {
        const bool is_fresh = row == rows.first || index[count - 1] == 0;
        for (int i = is_fresh ? 0 : count - 1; i < count; i++)
            spread(r, i + (i >= r->row_axis), index[i], &over[i], &over[i + 1]);
        const blend *all = &over[count];
        float *blended = r->taps[r->row_axis] != NULL ? (float *)job->shared : y;
        r->rows.tail.kernels->blend(all->count, all->rows, all->weights, r->row_length, blended);
        if (blended != y)
            resample(r, blended, y);
        og_next_index(count, r->dims, index);
    }
}

static void run_task(const void *context, int64_t index, int thread) {
    og_job job = *(const og_job *)context;
    const resize *r = job.params;
    job.shared = (char *)og_thread_scratch(job.args, thread) + r->row_offset;
    og_tail_run_rows(&r->rows.tail, &job, thread,
                     og_part(r->rows.count, r->rows.batch.count, index), compute_rows);
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *call,
                         og_error *err) {
    resize *r = OG_NEW(compiler->arena, resize, 1);
    if (r == NULL)
        return og_fail_no_memory(err);
    const og_node *node = group->nodes[0];
    const og_type *type = og_output_type(node, 0);
    *r = (resize){
        .rank = type->rank, .row_axis = row_axis_of(node), .x_strides = group->inputs->strides};
    og_loops loops = {0};
    for (int axis = 0; axis < type->rank; axis++) {
        if (axis != r->row_axis) {
            r->dims[loops.count] = type->dims[axis];
            og_add_loop(&loops, axis, type->dims[axis]);
        }
        r->tap_counts[axis] = 1;
        if (og_resize_keeps_axis(node, axis))
            continue;
        r->tap_counts[axis] = og_resize_tap_count(node, axis);
        r->taps[axis] =
            OG_NEW(compiler->arena, og_resize_tap, type->dims[axis] * r->tap_counts[axis]);
        if (r->taps[axis] == NULL)
            return og_fail_no_memory(err);
        og_resize_taps(node, axis, r->taps[axis]);
    }
    call->kernel = "resize";
    og_add_loop(&loops, r->row_axis, type->dims[r->row_axis]);
    OG_TRY(og_rows_compile(compiler, group, &loops, compute_rows, type->dims[r->row_axis] + 32,
                           &r->rows, call, err));
    r->rows.batch.task = run_task;
    r->row_length = og_input_type(node, 0)->dims[r->row_axis];
    r->row_offset = og_reserve_scratch(&call->thread_scratch_bytes, r->row_length);
    return OG_OK;
}

const og_lowering og_lower_resize = {
    .takes_tail = true, .accepts = accepts, .choose_layouts = choose_layouts, .compile = compile};
