#include "ops/onednn/sliding.h"

typedef enum auto_pad { AS_GIVEN, SAME_UPPER, SAME_LOWER, VALID } auto_pad;
const char *const og_onednn_auto_pads[] = {"None", "SAME_UPPER", "SAME_LOWER", "VALID", NULL};

/* oneDNN dumps an optional list that was never set with twelve entries, whatever the rank. */
og_status og_read_spatial(const og_node *node, const char *name, int count, int64_t least,
                          int64_t *sizes, og_error *err) {
    const og_attr *attr = og_attr_find(node, name);
    const og_ints given = attr != NULL ? attr->value.ints : (og_ints){0};
    const bool is_optional = attr == NULL || !og_attr_spec_of(node->op, name)->required;
    if (given.count != count && !(is_optional && (given.count == 0 || given.count == OG_MAX_RANK)))
        return og_fail(err, OG_INVALID_GRAPH, "%s has %" PRId64 " entries, but needs %d", name,
                       given.count, count);
    return og_take_sizes(given, name, count, least, sizes, err);
}

static og_status read_axes(const og_node *node, const og_type *x, const og_type *weights,
                           og_window *window, og_error *err) {
    const int rank = window->rank = x->rank - 2;
    int64_t kernel[OG_MAX_RANK], strides[OG_MAX_RANK], dilations[OG_MAX_RANK];
    int64_t before[OG_MAX_RANK] = {0}, after[OG_MAX_RANK] = {0};
    OG_TRY(og_read_spatial(node, "kernel", rank, 1, kernel, err));
    OG_TRY(og_read_spatial(node, "strides", rank, 1, strides, err));
    OG_TRY(og_read_spatial(node, "dilations", rank, 1, dilations, err));
    if (og_attr_choice(node, "auto_pad") == AS_GIVEN) {
        OG_TRY(og_read_spatial(node, "pads_begin", rank, 0, before, err));
        OG_TRY(og_read_spatial(node, "pads_end", rank, 0, after, err));
    }
    for (int i = 0; i < rank; i++)
        window->axes[i] =
            (og_window_axis){.input = x->dims[2 + i],
                             .output = OG_DIM_UNKNOWN,
                             .kernel = weights != NULL ? og_dim_at(weights, 2 + i) : kernel[i],
                             .stride = strides[i],
                             .dilation = dilations[i],
                             .pad_before = before[i],
                             .pad_after = after[i]};
    return OG_OK;
}

/* Sets the output length, and any automatic padding. False if the window does not fit. */
static bool fit_axis(og_window_axis *axis, auto_pad mode, og_motion motion, bool rounds_up) {
    const bool spreads = motion == OG_SPREADS;
    if (axis->kernel == 0 || og_dim_mul(axis->kernel, axis->dilation) > INT32_MAX ||
        og_dim_mul(axis->input, spreads ? axis->stride : 1) > OG_MAX_ELEMENTS)
        return false;
    const int64_t reach = (axis->kernel - 1) * axis->dilation + 1, stride = axis->stride;
    if (mode == SAME_UPPER || mode == SAME_LOWER) {
        const int64_t spare =
            motion != OG_SLIDES ? 0 : og_ceil_div(axis->input, stride) * stride - axis->input;
        const int64_t total = og_max(spare + reach - stride, 0);
        axis->pad_before = mode == SAME_UPPER ? total / 2 : total - total / 2;
        axis->pad_after = total - axis->pad_before;
    }
    const int64_t padding = axis->pad_before + axis->pad_after;
    if (spreads) {
        axis->output = (axis->input - 1) * stride + reach - padding;
        return axis->output >= 0;
    }
    const int64_t room = axis->input + padding - reach;
    const int64_t reachable = room + (rounds_up ? stride - 1 : 0);
    axis->output = reachable / stride + 1;
    axis->pad_after += og_max((axis->output - 1) * stride - room, 0);
    return reachable >= 0;
}

og_status og_slide(const og_node *node, const og_type *x, const og_type *weights, og_motion motion,
                   og_window *out_window, og_type *out_type, og_error *err) {
    *out_window = (og_window){0};
    *out_type = *x;
    if (!og_has_rank(x))
        return OG_OK;
    if (x->rank < 3)
        return og_fail(err, OG_INVALID_GRAPH, "shape %s has no spatial axes",
                       og_shape_text(x).text);
    if (weights != NULL && og_dims_conflict(weights->rank, x->rank))
        return og_fail(err, OG_INVALID_GRAPH, "weights of shape %s need the rank of %s",
                       og_shape_text(weights).text, og_shape_text(x).text);
    OG_TRY(read_axes(node, x, weights, out_window, err));
    const auto_pad mode = (auto_pad)og_attr_choice(node, "auto_pad");
    const bool rounds_up =
        og_attr_find(node, "rounding_type") != NULL && og_attr_choice(node, "rounding_type") == 1;
    for (int i = 0; i < out_window->rank; i++) {
        og_window_axis *axis = &out_window->axes[i];
        if (og_dim_is_known(axis->input) && og_dim_is_known(axis->kernel) &&
            !fit_axis(axis, mode, motion, rounds_up))
            return og_fail(err, OG_INVALID_GRAPH,
                           "a kernel of %" PRId64 " with dilation %" PRId64
                           " and these pads does not fit axis %d of %s",
                           axis->kernel, axis->dilation, 2 + i, og_shape_text(x).text);
        out_type->dims[2 + i] = axis->output;
    }
    return OG_OK;
}
