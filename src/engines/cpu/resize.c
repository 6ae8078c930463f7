/* Resize of any axes but the channels, channels-last: each output pixel blends a few input ones. */
#include "engines/cpu/conv.h"

enum { MOST_TAPS = 64, CHANNEL_AXIS = 1 };

typedef struct resize {
    og_rows_call rows;
    int rank;
    int64_t dims[OG_MAX_RANK]; /* the output's, with 1 for the channels */
    const int64_t *x_strides;
    og_resize_tap *taps[OG_MAX_RANK]; /* NULL for an axis that is kept */
    int64_t tap_counts[OG_MAX_RANK];
} resize;

static bool accepts(const og_node *node) {
    const int rank = og_input_type(node, 0)->rank;
    if (rank <= CHANNEL_AXIS || !og_resize_keeps_axis(node, CHANNEL_AXIS) ||
        og_resize_extrapolates(node))
        return false;
    int64_t taps = 1;
    for (int axis = 0; axis < rank && taps <= MOST_TAPS; axis++)
        if (!og_resize_keeps_axis(node, axis))
            taps *= og_min(og_resize_tap_count(node, axis), MOST_TAPS + 1);
    return taps <= MOST_TAPS;
}

static void choose_layouts(og_group *group) {
    og_require_innermost(group->inputs, CHANNEL_AXIS);
    og_require_channels_last(group->outputs);
    og_tail_choose_layouts(group, CHANNEL_AXIS);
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

static void blend_pixels(const og_job *job, og_range pixels, float *y, int64_t y_stride) {
    const resize *r = job->params;
    int64_t index[OG_MAX_RANK];
    og_index_at(r->rank, r->dims, pixels.first, index);
    blend over[OG_MAX_RANK + 1]; /* over the first i axes */
    over[0] = (blend){1, {job->args->operands[0]}, {1}};
    for (int64_t pixel = pixels.first; pixel < pixels.end; pixel++) {
        const bool starts_row = pixel == pixels.first || index[r->rank - 1] == 0;
        for (int axis = starts_row ? 0 : r->rank - 1; axis < r->rank; axis++)
            spread(r, axis, index[axis], &over[axis], &over[axis + 1]);
        const blend *all = &over[r->rank];
        r->rows.tail.kernels->blend(all->count, all->rows, all->weights, r->rows.tail.columns,
                                    y + (pixel - pixels.first) * y_stride);
        og_next_index(r->rank, r->dims, index);
    }
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *call,
                         og_error *err) {
    resize *r = OG_NEW(compiler->arena, resize, 1);
    if (r == NULL)
        return og_fail_no_memory(err);
    const og_node *node = group->nodes[0];
    const og_type *type = og_output_type(node, 0);
    *r = (resize){.rank = type->rank, .x_strides = group->inputs->strides};
    for (int axis = 0; axis < type->rank; axis++) {
        r->dims[axis] = axis == CHANNEL_AXIS ? 1 : type->dims[axis];
        r->tap_counts[axis] = 1;
        if (og_resize_keeps_axis(node, axis))
            continue;
        r->tap_counts[axis] = og_resize_tap_count(node, axis);
        r->taps[axis] = OG_NEW(compiler->arena, og_resize_tap, r->dims[axis] * r->tap_counts[axis]);
        if (r->taps[axis] == NULL)
            return og_fail_no_memory(err);
        og_resize_taps(node, axis, r->taps[axis]);
    }
    call->kernel = "resize";
    const og_loops loops = og_conv_loops(group);
    return og_rows_compile(compiler, group, &loops, blend_pixels, type->dims[CHANNEL_AXIS] + 32,
                           &r->rows, call, err);
}

const og_lowering og_lower_resize = {
    .takes_tail = true, .accepts = accepts, .choose_layouts = choose_layouts, .compile = compile};
