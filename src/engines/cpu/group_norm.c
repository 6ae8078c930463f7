/* Group norm and instance norm, channels-last, in three steps: the moments of each channel over
 * slabs of pixels, the terms that they make for each group, and applying those with the tail. */
#include "engines/cpu/conv.h"

#include <math.h>

typedef struct group_norm {
    og_tail tail;
    int64_t images, pixels, channels, groups, slabs;
    int64_t image_stride, pixel_stride;
    double epsilon;
    size_t moments_offset, terms_offset;
} group_norm;

static void choose_layouts(og_group *group) {
    og_require_channels_last(group->inputs);
    og_operand_make_dense(&group->inputs[1]);
    og_conv_choose_layouts(group);
}

/* Three rows of a float for each channel. */
static float *table_at(const group_norm *g, const og_call_args *args, size_t offset,
                       int64_t number) {
    return (float *)(args->scratch + offset) + number * 3 * g->channels;
}

static const float *pixel_at(const group_norm *g, const og_call_args *args, int64_t image,
                             int64_t pixel) {
    return (const float *)args->operands[0] + image * g->image_stride + pixel * g->pixel_stride;
}

static void moments_task(const void *context, int64_t index, int thread) {
    (void)thread;
    const og_job *job = context;
    const group_norm *g = job->params;
    const og_range slab = og_part(g->pixels, g->slabs, index % g->slabs);
    g->tail.kernels->moments(slab.end - slab.first, g->channels,
                             pixel_at(g, job->args, index / g->slabs, slab.first), g->pixel_stride,
                             table_at(g, job->args, g->moments_offset, index));
}

typedef struct statistics {
    double mean, variance;
} statistics;

/* Sums are moved to the first centre, and not to 0, so that they stay small. */
static statistics combine_moments(const group_norm *g, const float *moments, og_range channels) {
    const double origin = moments[channels.first];
    double sum = 0, squares = 0;
    for (int64_t i = 0; i < g->slabs; i++, moments += 3 * g->channels) {
        const og_range slab = og_part(g->pixels, g->slabs, i);
        const double count = (double)(slab.end - slab.first);
        for (int64_t c = channels.first; c < channels.end; c++) {
            const double shift = moments[c] - origin, deviations = moments[g->channels + c];
            sum += deviations + count * shift;
            squares += moments[2 * g->channels + c] + shift * (2 * deviations + count * shift);
        }
    }
    const double count = (double)(g->pixels * (channels.end - channels.first));
    const double variance = squares / count - sum / count * (sum / count);
    return (statistics){origin + sum / count, variance < 0 ? 0 : variance};
}

static void terms_task(const void *context, int64_t index, int thread) {
    (void)thread;
    const og_job *job = context;
    const group_norm *g = job->params;
    const int64_t image = index / g->groups;
    const og_range channels = og_part(g->channels, g->groups, index % g->groups);
    const statistics found =
        combine_moments(g, table_at(g, job->args, g->moments_offset, image * g->slabs), channels);
    const float *gain = job->args->operands[1], *bias = job->args->operands[2];
    float *terms = table_at(g, job->args, g->terms_offset, image);
    const float centre = (float)found.mean;
    for (int64_t c = channels.first; c < channels.end; c++) {
        const double factor = gain[c] / sqrt(found.variance + g->epsilon);
        terms[c] = centre;
        terms[g->channels + c] = (float)factor;
        terms[2 * g->channels + c] = (float)(bias[c] - (found.mean - centre) * factor);
    }
}

static void standardise(const og_job *job, og_range rows, float *y, int64_t y_stride) {
    const group_norm *g = job->params;
    const int64_t image = rows.first / g->pixels;
    g->tail.kernels->standardise(
        rows.end - rows.first, g->channels, pixel_at(g, job->args, image, rows.first % g->pixels),
        g->pixel_stride, table_at(g, job->args, g->terms_offset, image), y, y_stride);
}

static void apply_task(const void *context, int64_t index, int thread) {
    const og_job *job = context;
    const group_norm *g = job->params;
    const int64_t start = index / g->slabs * g->pixels;
    const og_range slab = og_part(g->pixels, g->slabs, index % g->slabs);
    og_tail_run_rows(&g->tail, job, thread, (og_range){start + slab.first, start + slab.end},
                     standardise);
}

static og_status run(const void *params, const og_call_args *args, og_error *err) {
    (void)err;
    const group_norm *g = params;
    og_run_tasks(g, args, NULL, g->images * g->slabs, moments_task);
    og_run_tasks(g, args, NULL, g->images * g->groups, terms_task);
    og_run_tasks(g, args, NULL, g->images * g->slabs, apply_task);
    return OG_OK;
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *call,
                         og_error *err) {
    enum { FEWEST_SLAB_PIXELS = 32, MOST_SLAB_PIXELS = 1024 };
    group_norm *g = OG_NEW(compiler->arena, group_norm, 1);
    if (g == NULL)
        return og_fail_no_memory(err);
    const og_node *node = group->nodes[0];
    const og_type *type = og_input_type(node, 0);
    const int64_t channels = type->dims[1], pixels = og_product(type->dims + 2, type->rank - 2);
    *g = (group_norm){.images = type->dims[0],
                      .pixels = pixels,
                      .channels = channels,
                      .groups = node->op == &og_op_group_norm ? og_attr_int(node, "num_groups")
                                                              : channels,
                      .slabs = og_ceil_div(pixels, og_clamp(og_items_per_task(channels),
                                                            FEWEST_SLAB_PIXELS, MOST_SLAB_PIXELS)),
                      .image_stride = group->inputs->strides[0],
                      .epsilon = og_attr_float(node, "epsilon")};
    og_merge_axes(type->rank - 2, type->dims + 2, group->inputs->strides + 2, &g->pixel_stride);
    *call = (og_call){run, g, "group-norm", .task_count = g->images * g->slabs};
    g->moments_offset =
        og_reserve_scratch(&call->scratch_bytes, g->images * g->slabs * 3 * channels);
    g->terms_offset = og_reserve_scratch(&call->scratch_bytes, g->images * 3 * channels);
    const og_loops loops = og_conv_loops(group);
    OG_TRY(og_tail_compile(compiler, group, &loops, (og_tail_options){0}, &g->tail, err));
    og_tail_reserve_stage(&g->tail, call, og_ceil_div(pixels, g->slabs), channels);
    return OG_OK;
}

const og_lowering og_lower_group_norm = {
    .takes_tail = true, .choose_layouts = choose_layouts, .compile = compile};
