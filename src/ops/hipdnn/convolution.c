/* The three convolutions. Each is given two of x, w and y, and gives the third. */
#include "ops/hipdnn/common.h"
#include "ops/resample.h"
#include "ops/window.h"

enum { CROSS_CORRELATION, CONVOLUTION };
static const char *const modes[] = {"CROSS_CORRELATION", "CONVOLUTION", NULL};

typedef enum part { X, W, Y } part;

/* A row's detail: which part each of its ports is. */
typedef struct direction {
    part inputs[2], output;
    const char *roles[2];
} direction;

typedef struct convolution {
    og_type parts[3];
    og_window window;
    int64_t groups;
} convolution;

static og_status read_window(const og_node *node, og_window *window, og_error *err) {
    int64_t strides[OG_MAX_RANK], dilations[OG_MAX_RANK], before[OG_MAX_RANK], after[OG_MAX_RANK];
    OG_TRY(og_read_spatial_attr(node, "stride", 1, strides, err));
    OG_TRY(og_read_spatial_attr(node, "dilation", 1, dilations, err));
    OG_TRY(og_read_spatial_attr(node, "pre_padding", 0, before, err));
    OG_TRY(og_read_spatial_attr(node, "post_padding", 0, after, err));
    window->rank = og_input_type(node, 0)->rank - 2;
    for (int i = 0; i < window->rank; i++)
        window->axes[i] = (og_window_axis){.stride = strides[i],
                                           .dilation = dilations[i],
                                           .pad_before = before[i],
                                           .pad_after = after[i]};
    return OG_OK;
}

/* From the first of `count` evenly spaced cells to the last. It saturates far below overflow. */
static int64_t span_of(int64_t count, int64_t spacing) {
    return og_min(og_dim_mul(count - 1, spacing), 4 * OG_MAX_ELEMENTS) + 1;
}

/* Works out whichever length is missing: the smallest input or the largest kernel that fits. False
 * if the three then disagree. */
static bool fit_axis(og_window_axis *axis, part wanted) {
    const int64_t padding = axis->pad_before + axis->pad_after;
    int64_t *lengths[] = {[X] = &axis->input, [W] = &axis->kernel, [Y] = &axis->output};
    for (part given = X; given <= Y; given++)
        if (given != wanted && !og_dim_is_known(*lengths[given]))
            return true;
    if (!og_dim_is_known(axis->input))
        axis->input = span_of(axis->output, axis->stride) - 1 +
                      span_of(axis->kernel, axis->dilation) - padding;
    else if (!og_dim_is_known(axis->kernel))
        axis->kernel =
            (axis->input + padding - span_of(axis->output, axis->stride)) / axis->dilation + 1;
    if (axis->input < 1 || axis->kernel < 1)
        return false;
    const int64_t room = axis->input + padding - span_of(axis->kernel, axis->dilation);
    if (wanted == Y)
        axis->output = room / axis->stride + 1;
    return room >= 0 && axis->output == room / axis->stride + 1;
}

static og_status fit_window(convolution *c, part wanted, og_error *err) {
    for (int i = 0; i < c->window.rank; i++) {
        og_window_axis *axis = &c->window.axes[i];
        og_dim *x = &c->parts[X].dims[2 + i], *w = &c->parts[W].dims[2 + i];
        og_dim *y = &c->parts[Y].dims[2 + i];
        axis->input = *x;
        axis->kernel = *w;
        axis->output = *y;
        if (!fit_axis(axis, wanted))
            return og_fail(err, OG_INVALID_GRAPH,
                           "x %s, w %s and y %s do not fit along axis %d, with stride %" PRId64
                           ", dilation %" PRId64 " and paddings %" PRId64 " and %" PRId64,
                           og_shape_text(&c->parts[X]).text, og_shape_text(&c->parts[W]).text,
                           og_shape_text(&c->parts[Y]).text, 2 + i, axis->stride, axis->dilation,
                           axis->pad_before, axis->pad_after);
        *x = axis->input;
        *w = axis->kernel;
        *y = axis->output;
    }
    return OG_OK;
}

/* There is one group unless the shapes say otherwise. */
static og_status fit_channels(convolution *c, part wanted, og_error *err) {
    og_dim *x = c->parts[X].dims, *w = c->parts[W].dims, *y = c->parts[Y].dims;
    if (wanted == Y) {
        y[0] = x[0];
        y[1] = w[0];
    } else if (wanted == X) {
        x[0] = y[0];
        x[1] = og_dim_is_known(x[1]) ? x[1] : w[1];
    } else {
        w[0] = y[1];
        w[1] = og_dim_is_known(w[1]) ? w[1] : x[1];
    }
    const bool is_known = og_dim_is_known(x[1]) && og_dim_is_known(w[1]);
    c->groups = is_known ? x[1] / w[1] : 1;
    if (og_dims_conflict(x[0], y[0]) || og_dims_conflict(w[0], y[1]) ||
        (is_known && (x[1] % w[1] != 0 || og_max(w[0], 0) % c->groups != 0)))
        return og_fail(err, OG_INVALID_GRAPH,
                       "the batches or channels of x %s, w %s and y %s fit no count of groups",
                       og_shape_text(&c->parts[X]).text, og_shape_text(&c->parts[W]).text,
                       og_shape_text(&c->parts[Y]).text);
    return OG_OK;
}

/* Takes inputs of one known rank. */
static og_status resolve(const og_node *node, convolution *c, og_error *err) {
    const direction *d = node->op->detail;
    const og_type *first = og_input_type(node, 0), *declared = og_hipdnn_declared(node, 0);
    c->parts[d->inputs[0]] = *first;
    c->parts[d->inputs[1]] = *og_input_type(node, 1);
    c->parts[d->output] = d->output != Y && declared->rank == first->rank
                              ? *declared
                              : og_type_unknown(first->dtype, first->rank);
    c->parts[d->output].dtype = first->dtype;
    for (part each = X; each <= Y; each++)
        if (og_dim_product(c->parts[each].dims, first->rank) == 0)
            return og_fail(err, OG_INVALID_GRAPH, "shape %s is empty",
                           og_shape_text(&c->parts[each]).text);
    OG_TRY(read_window(node, &c->window, err));
    OG_TRY(fit_channels(c, d->output, err));
    return fit_window(c, d->output, err);
}

static og_status infer(const og_node *node, og_type *outputs, og_error *err) {
    const direction *d = node->op->detail;
    const og_type *first = og_input_type(node, 0);
    OG_TRY(og_check_rank(node, 0, d->roles[0], 3, OG_MAX_RANK, err));
    convolution c;
    c.parts[d->output] = og_type_unknown(first->dtype, OG_RANK_UNKNOWN);
    if (og_has_rank(first) && og_has_rank(og_input_type(node, 1))) {
        OG_TRY(og_check_rank(node, 1, d->roles[1], first->rank, first->rank, err));
        OG_TRY(resolve(node, &c, err));
    }
    og_hipdnn_set_result(node, outputs, 0, &c.parts[d->output]);
    return OG_OK;
}

/* Turns weights between the node's mode and cross-correlation, either way. */
static og_value *mirrored(og_builder *b, const og_node *node, og_value *w) {
    if (og_attr_choice(node, "conv_mode") == CROSS_CORRELATION)
        return w;
    const int count = og_input_type(node, 0)->rank - 2;
    int64_t backwards[OG_MAX_RANK], ends[OG_MAX_RANK], axes[OG_MAX_RANK];
    for (int i = 0; i < count; i++) {
        backwards[i] = -1;
        ends[i] = INT64_MIN;
        axes[i] = 2 + i;
    }
    og_value *steps = og_build_ints(b, backwards, count), *stops = og_build_ints(b, ends, count);
    return og_build(b, &og_op_slice, OG_IN(w, steps, stops, og_build_ints(b, axes, count), steps),
                    OG_NO_ATTRS);
}

static og_value *build(og_builder *b, const og_node *node, const convolution *c) {
    const part wanted = ((const direction *)node->op->detail)->output;
    if (wanted == W) {
        og_value *x = og_build_cast(b, og_input(node, 0), OG_F32);
        og_value *dy = og_build_cast(b, og_input(node, 1), OG_F32);
        return mirrored(b, node, og_build_conv_backward_weights(b, x, dy, &c->window, c->groups));
    }
    og_value *given = og_hipdnn_operand(b, node, 0);
    og_value *w = mirrored(b, node, og_hipdnn_operand(b, node, 1));
    return wanted == X ? og_build_conv_backward_data(b, given, w, &c->window, c->groups)
                       : og_build_sliding(b, &og_op_conv, OG_IN(given, w), &c->window,
                                          OG_ATTRS(OG_INT_ATTR("group", c->groups)));
}

static void expand(og_builder *b, const og_node *node, og_value **outputs) {
    convolution c;
    if (og_build_check(b, resolve(node, &c, b->err)))
        og_hipdnn_give(b, node, outputs, 0, build(b, node, &c));
}

#define ROW(type, more_traits, ...)                                                                \
    {                                                                                              \
        OG_HIPDNN_ROW(type, 2, 2, 1, 1, OG_TRAIT_KEEPS_LAYOUT | (more_traits)),                    \
            .dtypes = {OG_HIPDNN_NUMBERS},                                                         \
            .attrs = {{"pre_padding", OG_KIND_INTS},                                               \
                      {"post_padding", OG_KIND_INTS},                                              \
                      {"stride", OG_KIND_INTS},                                                    \
                      {"dilation", OG_KIND_INTS},                                                  \
                      {"conv_mode", OG_KIND_STRING, .choices = modes}},                            \
            .fusion = OG_FUSION_OUT_FUSIBLE, .detail = &(const direction){__VA_ARGS__},            \
            .infer = infer, .expand = expand                                                       \
    }

const og_op_def og_op_hipdnn_conv_fwd = ROW("ConvolutionFwd", 0, {X, W}, Y, {"x", "w"});
const og_op_def og_op_hipdnn_conv_bwd =
    ROW("ConvolutionBwd", OG_TRAIT_SHAPED_BY_RESULTS, {Y, W}, X, {"dy", "w"});
const og_op_def og_op_hipdnn_conv_wrw =
    ROW("ConvolutionWrw", OG_TRAIT_SHAPED_BY_RESULTS, {X, Y}, W, {"x", "dy"});
