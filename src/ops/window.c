#include "ops/window.h"

#include "ops/family.h"

typedef enum auto_pad { NOTSET, SAME_UPPER, SAME_LOWER, VALID } auto_pad;
const char *const og_auto_pad_choices[] = {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", NULL};

og_status og_take_sizes(og_ints given, const char *name, int count, int64_t least, int64_t *sizes,
                        og_error *err) {
    for (int i = 0; i < count; i++) {
        sizes[i] = given.count != 0 ? given.data[i] : least;
        if (sizes[i] < least || sizes[i] > INT32_MAX)
            return og_fail(err, OG_INVALID_GRAPH, "%s[%d] cannot be %" PRId64, name, i, sizes[i]);
    }
    return OG_OK;
}

og_status og_read_sizes(const og_node *node, const char *name, int count, int64_t least,
                        int64_t *sizes, og_error *err) {
    const og_attr *attr = og_attr_find(node, name);
    const og_ints given = attr != NULL ? attr->value.ints : (og_ints){0};
    if (given.count != 0 && given.count != count)
        return og_fail(err, OG_INVALID_GRAPH, "%s has %" PRId64 " entries, but input %s needs %d",
                       name, given.count, og_shape_text(og_input_type(node, 0)).text, count);
    return og_take_sizes(given, name, count, least, sizes, err);
}

static og_status read_kernel(const og_node *node, int rank, int64_t *kernel, og_error *err) {
    OG_TRY(og_read_sizes(node, "kernel_shape", rank, 1, kernel, err));
    const bool listed = og_attr_ints(node, "kernel_shape").count != 0;
    if (og_input(node, 1) == NULL)
        return listed ? OG_OK : og_fail(err, OG_INVALID_GRAPH, "kernel_shape is empty");
    const og_type *weights = og_input_type(node, 1);
    for (int i = 0; i < rank; i++) {
        const og_dim length = og_dim_at(weights, 2 + i);
        if (length == 0 || (listed && og_dims_conflict(length, kernel[i])))
            return og_fail(err, OG_INVALID_GRAPH, "the weights have shape %s, which %s",
                           og_shape_text(weights).text,
                           length == 0 ? "leaves no kernel" : "differs from kernel_shape");
        if (!listed)
            kernel[i] = length;
    }
    return OG_OK;
}

/* From the first tap to the last. */
static int64_t reach_of(const og_window_axis *axis) {
    return (axis->kernel - 1) * axis->dilation + 1;
}

static void share_padding(og_window_axis *axis, int64_t total, auto_pad mode) {
    axis->pad_before = og_max(mode == SAME_UPPER ? total / 2 : total - total / 2, 0);
    axis->pad_after = total - axis->pad_before;
}

/* Sets the output length, and any automatic padding. False if the window does not fit. */
static bool slide(og_window_axis *axis, auto_pad mode, bool rounds_up) {
    if (mode == SAME_UPPER || mode == SAME_LOWER) {
        axis->output = og_ceil_div(axis->input, axis->stride);
        const int64_t covered = (axis->output - 1) * axis->stride + reach_of(axis);
        share_padding(axis, og_max(covered - axis->input, 0), mode);
        return true;
    }
    rounds_up &= mode == NOTSET;
    const int64_t room = axis->pad_before + axis->input + axis->pad_after - reach_of(axis) +
                         (rounds_up ? axis->stride - 1 : 0);
    axis->output = room / axis->stride + 1;
    if (rounds_up && (axis->output - 1) * axis->stride >= axis->pad_before + axis->input)
        axis->output--; /* that window would start in the end padding */
    return room >= 0;
}

/* The same for a ConvTranspose. `wanted` is negative unless output_shape is set. */
static bool spread(og_window_axis *axis, auto_pad mode, int64_t output_padding, int64_t wanted) {
    const int64_t stretched = og_dim_mul(axis->input, axis->stride);
    if (stretched > OG_MAX_ELEMENTS)
        return false;
    const int64_t full = stretched - axis->stride + reach_of(axis);
    if (wanted < 0 && (mode == SAME_UPPER || mode == SAME_LOWER))
        wanted = stretched;
    if (wanted >= 0)
        share_padding(axis, full + output_padding - wanted, mode);
    axis->pad_after -= output_padding;
    axis->output = full - axis->pad_before - axis->pad_after;
    return axis->output >= 0;
}

/* Some exporters put the batch and channel lengths first. */
static og_status read_output_shape(const og_node *node, int rank, int64_t *wanted, og_error *err) {
    const og_attr *attr = og_attr_find(node, "output_shape");
    const int64_t count = attr != NULL ? attr->value.ints.count : 0;
    const int skipped = count == rank + 2 ? 2 : 0;
    int64_t listed[OG_MAX_RANK] = {0};
    OG_TRY(og_read_sizes(node, "output_shape", skipped + rank, 0, listed, err));
    for (int i = 0; i < rank; i++)
        wanted[i] = count == 0 ? -1 : listed[skipped + i];
    return OG_OK;
}

/* Takes an input of known rank. Where lengths are unknown, so are the output's. */
static og_status resolve_window(const og_node *node, og_window *window, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    const int rank = window->rank = x->rank - 2;
    int64_t kernel[OG_MAX_RANK], strides[OG_MAX_RANK], dilations[OG_MAX_RANK];
    int64_t pads[2 * OG_MAX_RANK], output_padding[OG_MAX_RANK], wanted[OG_MAX_RANK];
    OG_TRY(read_kernel(node, rank, kernel, err));
    OG_TRY(og_read_sizes(node, "strides", rank, 1, strides, err));
    OG_TRY(og_read_sizes(node, "dilations", rank, 1, dilations, err));
    OG_TRY(og_read_sizes(node, "pads", 2 * rank, 0, pads, err));
    OG_TRY(og_read_sizes(node, "output_padding", rank, 0, output_padding, err));
    OG_TRY(read_output_shape(node, rank, wanted, err));
    const auto_pad mode =
        og_attr_find(node, "auto_pad") ? (auto_pad)og_attr_choice(node, "auto_pad") : NOTSET;
    const og_attr *ceil_mode = og_attr_find(node, "ceil_mode");
    for (int i = 0; i < rank; i++) {
        og_window_axis *axis = &window->axes[i];
        *axis = (og_window_axis){x->dims[2 + i], OG_DIM_UNKNOWN, kernel[i],     strides[i],
                                 dilations[i],   pads[i],        pads[rank + i]};
        if (mode != NOTSET && (axis->pad_before != 0 || axis->pad_after != 0))
            return og_fail(err, OG_INVALID_GRAPH, "has both pads and auto_pad");
        if (!og_dim_is_known(axis->input) || !og_dim_is_known(axis->kernel))
            continue;
        const bool fits = og_dim_mul(axis->kernel, axis->dilation) <= OG_MAX_ELEMENTS &&
                          (node->op == &og_op_conv_transpose
                               ? spread(axis, mode, output_padding[i], wanted[i])
                               : slide(axis, mode, ceil_mode != NULL && ceil_mode->value.i));
        if (!fits)
            return og_fail(err, OG_INVALID_GRAPH,
                           "a kernel of %" PRId64 " with dilation %" PRId64 " and pads %" PRId64
                           " and %" PRId64 " does not fit axis %d of %s",
                           axis->kernel, axis->dilation, pads[i], pads[rank + i], 2 + i,
                           og_shape_text(x).text);
    }
    return OG_OK;
}

og_status og_window_infer(const og_node *node, og_dim channels, og_type *out_type, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    OG_TRY(og_check_rank(node, 0, "the input", 3, OG_MAX_RANK, err));
    *out_type = *x;
    if (!og_has_rank(x))
        return OG_OK;
    og_window window;
    OG_TRY(resolve_window(node, &window, err));
    out_type->dims[1] = channels;
    for (int i = 0; i < window.rank; i++)
        out_type->dims[2 + i] = window.axes[i].output;
    return OG_OK;
}

og_window og_window_of(const og_node *node) {
    og_window window = {0};
    resolve_window(node, &window, NULL);
    return window;
}

og_planes og_window_planes(const og_window *window) {
    og_planes planes = {1, 1, 1};
    for (int i = 0; i < window->rank; i++) {
        planes.input *= window->axes[i].input;
        planes.output *= window->axes[i].output;
        planes.kernel = og_dim_mul(planes.kernel, window->axes[i].kernel);
    }
    return planes;
}

double og_window_steps(const og_node *node, const og_window *window) {
    double steps = (double)og_type_count(og_output_type(node, 0));
    for (int i = 0; i < window->rank; i++)
        steps *= (double)og_min(window->axes[i].kernel, window->axes[i].input);
    return steps;
}

void og_window_index(const og_window *window, int64_t position, int64_t *index) {
    for (int i = window->rank - 1; i >= 0; i--) {
        index[i] = position % window->axes[i].output;
        position /= window->axes[i].output;
    }
}

/* Along one axis, the taps that meet the input are evenly spaced, and so is where they meet it. */
typedef struct tap_run {
    int64_t count, first_input, input_step, first_tap, tap_step;
} tap_run;

static tap_run sliding_taps(const og_window_axis *axis, int64_t output) {
    const int64_t origin = output * axis->stride - axis->pad_before;
    const int64_t first = og_ceil_div(og_max(-origin, 0), axis->dilation);
    const int64_t end =
        og_min(og_ceil_div(og_max(axis->input - origin, 0), axis->dilation), axis->kernel);
    return (tap_run){og_max(end - first, 0), origin + first * axis->dilation, axis->dilation, first,
                     1};
}

/* It tries the taps or the inputs, whichever are fewer. */
static tap_run spreading_taps(const og_window_axis *axis, int64_t output) {
    const int64_t place = output + axis->pad_before;
    tap_run run = {0};
    for (int64_t i = 0; i < og_min(axis->kernel, axis->input); i++) {
        const int64_t tap = axis->kernel <= axis->input
                                ? i
                                : (place - (axis->input - 1 - i) * axis->stride) / axis->dilation;
        const int64_t input = axis->kernel <= axis->input
                                  ? (place - i * axis->dilation) / axis->stride
                                  : axis->input - 1 - i;
        if (tap < 0 || tap >= axis->kernel || input < 0 || input >= axis->input ||
            input * axis->stride + tap * axis->dilation != place)
            continue;
        if (run.count == 0)
            run = (tap_run){.first_input = input, .first_tap = tap};
        if (++run.count == 2) {
            run.input_step = input - run.first_input;
            run.tap_step = tap - run.first_tap;
        }
    }
    return run;
}

og_walk og_window_taps(const og_window *window, bool transposed, const int64_t *index) {
    og_walk walk = OG_WALK_START;
    og_planes strides = og_window_planes(window);
    for (int i = 0; i < window->rank; i++) {
        const og_window_axis *axis = &window->axes[i];
        const tap_run run = (transposed ? spreading_taps : sliding_taps)(axis, index[i]);
        if (run.count == 0)
            return (og_walk){0};
        strides.input /= axis->input;
        /* A pooling has no kernel to follow, and its size may be beyond counting. */
        strides.kernel = strides.kernel > OG_MAX_ELEMENTS ? 0 : strides.kernel / axis->kernel;
        walk.at[0] += run.first_input * strides.input;
        walk.at[1] += run.first_tap * strides.kernel;
        if (run.count > 1)
            og_walk_add_axis(&walk,
                             (og_walk_axis){run.count, .strides = {run.input_step * strides.input,
                                                                   run.tap_step * strides.kernel}});
    }
    return walk;
}

og_window_lists og_window_lists_of(const og_window *window) {
    og_window_lists lists = {.rank = window->rank};
    for (int i = 0; i < window->rank; i++) {
        const og_window_axis *axis = &window->axes[i];
        const int64_t end = (axis->output - 1) * axis->stride +
                            (axis->kernel - 1) * axis->dilation + 1 - axis->pad_before;
        lists.inputs[i] = axis->input;
        lists.kernel[i] = axis->kernel;
        lists.strides[i] = axis->stride;
        lists.dilations[i] = axis->dilation;
        lists.pads[i] = axis->pad_before;
        lists.pads[window->rank + i] = og_max(end - axis->input, 0);
        lists.unmet[i] = og_max(axis->input - end, 0);
    }
    return lists;
}

og_value *og_build_sliding(og_builder *b, const og_op_def *op, og_values inputs,
                           const og_window *window, og_attrs more) {
    enum { OWN_ATTRS = 4 };
    const int rank = window->rank;
    int64_t kernel[OG_MAX_RANK], strides[OG_MAX_RANK], dilations[OG_MAX_RANK];
    int64_t pads[2 * OG_MAX_RANK];
    for (int i = 0; i < rank; i++) {
        kernel[i] = window->axes[i].kernel;
        strides[i] = window->axes[i].stride;
        dilations[i] = window->axes[i].dilation;
        pads[i] = window->axes[i].pad_before;
        pads[rank + i] = window->axes[i].pad_after;
    }
    og_attr attrs[OWN_ATTRS + 2] = {
        OG_INTS_ATTR("kernel_shape", kernel, rank), OG_INTS_ATTR("strides", strides, rank),
        OG_INTS_ATTR("dilations", dilations, rank), OG_INTS_ATTR("pads", pads, 2 * (int64_t)rank)};
    for (int i = 0; i < more.count; i++)
        attrs[OWN_ATTRS + i] = more.items[i];
    return og_build(b, op, inputs, (og_attrs){attrs, OWN_ATTRS + more.count});
}
