/* MaxPool, AveragePool and SumPoolBackward in up to three dimensions, channels-last. In each, an
 * output pixel comes from a box of input pixels. With too few channels to fill a vector, they are
 * taken one at a time, and the vectors lie along the last axis. */
#include "engines/cpu/tail.h"

#include "ops/gradients.h"
#include "ops/quantized/quantize.h"

enum { AXES = 3, FEWEST_CHANNELS = 4, LONGEST_STRETCH = 512 };

typedef struct pool {
    og_rows_call rows;
    og_window_axis axes[AXES];
    bool is_backward, averages, counts_padding;
    og_reduction reduction;
    og_dtype dtype;
    int64_t dims[1 + AXES], x_strides[1 + AXES]; /* the image, then the axes */
    int64_t channels, channel_stride;
} pool;

static og_window window_of(const og_node *node) {
    return node->op == &og_op_sum_pool_backward ? og_gradient_window(node) : og_window_of(node);
}

static bool accepts(const og_node *node) {
    const og_window window = window_of(node);
    for (int i = 0; i < window.rank; i++)
        if (node->op == &og_op_sum_pool_backward && window.axes[i].dilation != 1)
            return false;
    return window.rank <= AXES && og_window_planes(&window).kernel <= OG_MAX_ELEMENTS;
}

static int column_axis(const og_node *node) {
    const og_type *type = og_output_type(node, 0);
    const bool goes_by_lines =
        node->op != &og_op_sum_pool_backward && !og_dtype_in(type->dtype, OG_DTYPES_BYTE) &&
        type->dims[1] < FEWEST_CHANNELS && type->dims[type->rank - 1] > FEWEST_CHANNELS;
    return goes_by_lines ? type->rank - 1 : 1;
}

static void choose_layouts(og_group *group) {
    const int axis = column_axis(group->nodes[0]);
    og_require_innermost(group->inputs, axis);
    if (axis == 1)
        og_require_channels_last(group->outputs);
    og_require_innermost(group->outputs, axis);
    og_tail_choose_layouts(group, axis);
}

/* The overhang that ceil_mode adds is not padding, and never counts. */
static int64_t padded_taps(const og_window_axis *axis, int64_t start) {
    const int64_t within = og_max(axis->input + axis->pad_after - start, 0);
    return og_min(og_ceil_div(within, axis->dilation), axis->kernel);
}

/* The positions of the windows that hold a cell. */
static og_range windows_over(const og_window_axis *axis, int64_t cell) {
    const int64_t last = cell + axis->pad_before;
    const int64_t end = og_min(last / axis->stride + 1, axis->output);
    return (og_range){og_min(og_ceil_div(og_max(last - axis->kernel + 1, 0), axis->stride), end),
                      end};
}

/* The pixel's box, and those that start at the next `columns` - 1 floats. */
static void pool_box(const pool *p, const int64_t *index, const void *x, int64_t columns, void *y) {
    og_box box;
    int64_t offset = index[0] * p->x_strides[0], count = 1;
    for (int i = 0; i < AXES; i++) {
        const og_window_axis *axis = &p->axes[i];
        const int64_t start = p->is_backward ? 0 : index[1 + i] * axis->stride - axis->pad_before;
        const og_range taps =
            p->is_backward ? windows_over(axis, index[1 + i]) : og_taps_inside(axis, start);
        box.counts[i] = taps.end - taps.first;
        box.strides[i] = box.counts[i] > 1 ? axis->dilation * p->x_strides[1 + i] : 0;
        offset +=
            box.counts[i] > 0 ? (start + taps.first * axis->dilation) * p->x_strides[1 + i] : 0;
        count *= p->counts_padding ? padded_taps(axis, start) : box.counts[i];
    }
    if (p->dtype != OG_F32)
        p->rows.tail.kernels->narrow->byte_box(&box, p->dtype == OG_I8, columns,
                                               (const uint8_t *)x + offset, (uint8_t *)y);
    else
        p->rows.tail.kernels->reduce_box(p->reduction, &box, columns, (const float *)x + offset,
                                         p->averages ? 1 / (float)og_max(count, 1) : 1, y);
}

static void pool_pixels(const og_job *job, og_range pixels, float *y, int64_t y_stride) {
    const pool *p = job->params;
    int64_t index[1 + AXES];
    og_index_at(1 + AXES, p->dims, pixels.first, index);
    for (int64_t i = 0; i < pixels.end - pixels.first; i++) {
        pool_box(p, index, job->args->operands[0], p->channels,
                 (char *)y + i * y_stride * og_tile_step(p->dtype));
        og_next_index(1 + AXES, p->dims, index);
    }
}

/* How many windows from `first` on lie wholly inside a line, and within a stretch. */
static int64_t whole_windows(const og_window_axis *axis, int64_t first) {
    const int64_t start = first * axis->stride - axis->pad_before;
    const int64_t room = axis->input - 1 - (start + (axis->kernel - 1) * axis->dilation);
    return start < 0 || room < 0 ? 0 : og_min(room, LONGEST_STRETCH - 1) / axis->stride + 1;
}

static void pool_lines(const og_job *job, og_range lines, float *y, int64_t y_stride) {
    const pool *p = job->params;
    const og_window_axis *axis = &p->axes[AXES - 1];
    float stretch[LONGEST_STRETCH];
    for (int64_t line = lines.first; line < lines.end; line++, y += y_stride) {
        const float *x =
            (const float *)job->args->operands[0] + line % p->channels * p->channel_stride;
        int64_t index[1 + AXES] = {0};
        og_index_at(AXES, p->dims, line / p->channels, index);
        while (index[AXES] < axis->output && !og_must_stop(job->args)) {
            const int64_t count =
                og_clamp(whole_windows(axis, index[AXES]), 1, axis->output - index[AXES]);
            pool_box(p, index, x, (count - 1) * axis->stride + 1, stretch);
            for (int64_t i = 0; i < count; i++)
                y[index[AXES]++] = stretch[i * axis->stride];
        }
    }
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *call,
                         og_error *err) {
    pool *p = OG_NEW(compiler->arena, pool, 1);
    if (p == NULL)
        return og_fail_no_memory(err);
    const og_node *node = group->nodes[0];
    const og_window window = window_of(node);
    const og_type *type = og_output_type(node, 0);
    const bool averages = node->op == &og_op_average_pool;
    *p = (pool){.is_backward = node->op == &og_op_sum_pool_backward,
                .averages = averages,
                .counts_padding = averages && og_attr_int(node, "count_include_pad") != 0,
                .reduction = node->op == &og_op_max_pool ? OG_REDUCE_MAX : OG_REDUCE_SUM,
                .dtype = type->dtype,
                .dims = {type->dims[0]},
                .x_strides = {group->inputs->strides[0]},
                .channels = type->dims[1],
                .channel_stride = group->inputs->strides[1]};
    int64_t cost = type->dims[column_axis(node)];
    for (int i = 0; i < AXES; i++) {
        const int axis = i - (AXES - window.rank);
        p->axes[i] = axis < 0 ? OG_POINT_WINDOW : window.axes[axis];
        p->dims[1 + i] = axis < 0 ? 1 : type->dims[2 + axis];
        p->x_strides[1 + i] = axis < 0 ? 0 : group->inputs->strides[2 + axis];
        cost = og_dim_mul(
            cost, og_min(p->axes[i].kernel, axis < 0 ? 1 : og_input_type(node, 0)->dims[2 + axis]));
    }
    call->kernel = "pool";
    const bool goes_by_lines = column_axis(node) != 1;
    int order[OG_MAX_RANK];
    og_channels_last_order(type->rank, order);
    if (goes_by_lines) {
        order[type->rank - 2] = 1;
        order[type->rank - 1] = type->rank - 1;
    }
    const og_loops loops = og_loops_over(type, order);
    return og_rows_compile(compiler, group, &loops, goes_by_lines ? pool_lines : pool_pixels,
                           cost / 2, &p->rows, call, err);
}

const og_lowering og_lower_pool = {
    .takes_tail = true, .accepts = accepts, .choose_layouts = choose_layouts, .compile = compile};

static bool accepts_bytes(const og_node *node) {
    return og_dtype_in(og_input_type(node, 0)->dtype, OG_DTYPES_BYTE) && accepts(node);
}

const og_lowering og_lower_byte_pool = {.takes_any_type = true,
                                        .accepts = accepts_bytes,
                                        .choose_layouts = choose_layouts,
                                        .compile = compile};
