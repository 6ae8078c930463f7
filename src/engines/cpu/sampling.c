/* GridSample and RoiAlign, channels-last: the op finds the taps, and each one is a row to blend. */
#include "ops/vision/sampling.h"

#include "engines/cpu/conv.h"

#include <string.h>

typedef struct sampling {
    og_rows_call rows;
    const og_node *node;
    int64_t image_stride, pixel_stride;
} sampling;

static bool pools_regions(const og_node *node) {
    return node->op == &og_op_roi_align || node->op == &og_op_roi_align_10;
}

static bool accepts(const og_node *node) {
    const bool takes_maximum = pools_regions(node) && og_attr_choice(node, "mode") != 0;
    return og_input_type(node, 0)->dtype == OG_F32 && !takes_maximum;
}

static void choose_layouts(og_group *group) {
    og_require_channels_last(group->inputs);
    og_operand_make_dense(&group->inputs[1]);
    og_conv_choose_layouts(group);
}

static og_kernel_args kernel_args(const sampling *s, const og_call_args *args) {
    return (og_kernel_args){s->node, (const void *const *)args->operands, .cancel = args->cancel};
}

typedef struct canvas {
    const sampling *s;
    const float *x;
    float *y;
    int64_t first_pixel, y_stride;
    int64_t blank; /* the first pixel that has not been written */
} canvas;

static float *pixel_of(const canvas *c, int64_t pixel) {
    return c->y + (pixel - c->first_pixel) * c->y_stride;
}

/* A pixel without any taps is 0. */
static void clear_up_to(canvas *c, int64_t end) {
    for (; c->blank < end; c->blank++)
        memset(pixel_of(c, c->blank), 0, (size_t)c->s->rows.tail.columns * sizeof(float));
}

static void add_taps(void *state, const og_pixel_taps *found) {
    enum { AT_ONCE = 16 };
    canvas *c = state;
    const sampling *s = c->s;
    float *y = pixel_of(c, found->pixel);
    const float *rows[AT_ONCE];
    float weights[AT_ONCE];
    clear_up_to(c, found->pixel);
    for (int next = 0; next < found->count; c->blank = found->pixel + 1) {
        rows[0] = y;
        weights[0] = 1;
        int count = c->blank > found->pixel; /* whether it goes on from what is there */
        for (; count < AT_ONCE && next < found->count; count++, next++) {
            const og_resize_tap tap = found->taps[next];
            rows[count] = c->x + found->image * s->image_stride + tap.position * s->pixel_stride;
            weights[count] = (float)tap.weight;
        }
        s->rows.tail.kernels->blend(count, rows, weights, s->rows.tail.columns, y);
    }
}

static void sample_pixels(const og_job *job, og_range pixels, float *y, int64_t y_stride) {
    const sampling *s = job->params;
    const og_kernel_args args = kernel_args(s, job->args);
    og_tap_finder *find = pools_regions(s->node) ? og_find_region_taps : og_find_grid_taps;
    canvas c = {s, args.inputs[0], y, pixels.first, y_stride, pixels.first};
    find(&args, pixels.first, pixels.end, add_taps, &c);
    clear_up_to(&c, pixels.end);
}

static og_status run(const void *params, const og_call_args *args, og_error *err) {
    const sampling *s = params;
    const og_kernel_args tensors = kernel_args(s, args);
    if (pools_regions(s->node))
        OG_TRY(og_check_regions(&tensors, err));
    return og_run_batch(params, args, err);
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *call,
                         og_error *err) {
    sampling *s = OG_NEW(compiler->arena, sampling, 1);
    if (s == NULL)
        return og_fail_no_memory(err);
    const og_type *x = og_operand_type(group->inputs);
    *s = (sampling){.node = group->nodes[0], .image_stride = group->inputs->strides[0]};
    og_merge_axes(x->rank - 2, x->dims + 2, group->inputs->strides + 2, &s->pixel_stride);
    const og_loops loops = og_conv_loops(group);
    OG_TRY(og_rows_compile(compiler, group, &loops, sample_pixels, x->dims[1] + 64, &s->rows, call,
                           err));
    call->run = run;
    call->kernel = "sampling";
    return OG_OK;
}

const og_lowering og_lower_sampling = {.takes_any_type = true,
                                       .takes_tail = true,
                                       .accepts = accepts,
                                       .choose_layouts = choose_layouts,
                                       .compile = compile};
