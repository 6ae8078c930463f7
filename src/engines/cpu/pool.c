/* MaxPool, AveragePool and SumPoolBackward in up to three dimensions, channels-last. In each, an
 * output pixel comes from a box of input pixels. */
#include "engines/cpu/conv.h"

#include "ops/gradients.h"

enum { AXES = 3 };

typedef struct pool {
    og_rows_call rows;
    og_window_axis axes[AXES];
    bool is_backward, averages, counts_padding;
    og_reduction reduction;
    int64_t dims[1 + AXES], x_strides[1 + AXES]; /* the image, then the axes */
} pool;

static og_window window_of(const og_node *node) {
    return node->op == &og_op_sum_pool_backward ? og_gradient_window(node) : og_window_of(node);
}

static bool accepts(const og_node *node) {
    const og_window window = window_of(node);
    for (int i = 0; i < window.rank; i++)
        if (node->op == &og_op_sum_pool_backward && window.axes[i].dilation != 1)
            return false;
    return window.rank <= AXES;
}

static void choose_layouts(og_group *group) {
    og_require_innermost(group->inputs, 1);
    og_require_channels_last(group->outputs);
    og_tail_choose_layouts(group, 1);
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

static void pool_pixel(const pool *p, const int64_t *index, const float *x, float *y) {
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
    p->rows.tail.kernels->reduce_box(p->reduction, &box, p->rows.tail.columns, x + offset,
                                     p->averages ? 1 / (float)og_max(count, 1) : 1, y);
}

static void pool_pixels(const og_job *job, og_range pixels, float *y, int64_t y_stride) {
    const pool *p = job->params;
    int64_t index[1 + AXES];
    og_index_at(1 + AXES, p->dims, pixels.first, index);
    for (int64_t i = 0; i < pixels.end - pixels.first; i++) {
        pool_pixel(p, index, job->args->operands[0], y + i * y_stride);
        og_next_index(1 + AXES, p->dims, index);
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
                .dims = {type->dims[0]},
                .x_strides = {group->inputs->strides[0]}};
    int64_t cost = type->dims[1];
    for (int i = 0; i < AXES; i++) {
        const int axis = i - (AXES - window.rank);
        p->axes[i] = axis < 0 ? OG_POINT_WINDOW : window.axes[axis];
        p->dims[1 + i] = axis < 0 ? 1 : type->dims[2 + axis];
        p->x_strides[1 + i] = axis < 0 ? 0 : group->inputs->strides[2 + axis];
        cost *= og_min(p->axes[i].kernel, axis < 0 ? 1 : og_input_type(node, 0)->dims[2 + axis]);
    }
    call->kernel = "pool";
    const og_loops loops = og_conv_loops(group);
    return og_rows_compile(compiler, group, &loops, pool_pixels, cost / 2, &p->rows, call, err);
}

const og_lowering og_lower_pool = {
    .takes_tail = true, .accepts = accepts, .choose_layouts = choose_layouts, .compile = compile};
