/* Ops that move or combine elements, in oneDNN's terms. */
#include "formats/onednn/dialect.h"

#include "formats/onednn/names.h"
#include "ops/ops.h"
#include "ops/params.h"

#include <math.h>
#include <string.h>

enum { MOST_SPATIAL_AXES = 3, MOST_RANK = MOST_SPATIAL_AXES + 2 };

#define CHANNELS_FIRST OG_STRING_ATTR("data_format", "NCX")

/* The input of the op that makes `x`, if that is of this kind; else NULL. */
static og_value *source_of(const og_value *x, const char *kind) {
    const og_node *producer = x != NULL ? x->producer : NULL;
    return producer != NULL && strcmp(producer->op->name + strlen(OG_ONEDNN_PREFIX), kind) == 0
               ? og_input(producer, 0)
               : NULL;
}

/* Two reshapes in a row become one. Two around a transposition are parted by a factor of 1, since
 * oneDNN takes any such three for a channel shuffle, and then fails to compile them. */
og_value *og_onednn_reshaped(og_translator *t, og_value *x, const og_type *shape) {
    if (source_of(x, "StaticReshape") != NULL && !og_same_shape(x->type, shape))
        x = source_of(x, "StaticReshape");
    if (x == NULL || og_same_shape(x->type, shape))
        return x;
    og_type type = *shape;
    type.dtype = x->type->dtype;
    if (og_is_constant(x))
        return og_emit_constant(t, &type, x->data);
    if (source_of(source_of(x, "StaticTranspose"), "StaticReshape") != NULL)
        x = og_emit(t, "Multiply", OG_IN(x, og_emit_filled(t, &(og_type){type.dtype}, 1)),
                    OG_NO_ATTRS);
    return og_emit(t, "StaticReshape", OG_IN(x),
                   OG_ATTRS(OG_INTS_ATTR("shape", shape->dims, shape->rank),
                            OG_BOOL_ATTR("special_zero", false)));
}

og_value *og_say_reshape(og_translator *t, const og_node *node, const char *kind) {
    (void)kind;
    return og_onednn_reshaped(t, og_translated(t, node, 0), og_output_type(node, 0));
}

og_value *og_say_transpose(og_translator *t, const og_node *node, const char *kind) {
    const int rank = og_output_type(node, 0)->rank;
    int64_t order[OG_MAX_RANK];
    og_transpose_perm(node, order);
    og_value *x = og_translated(t, node, 0);
    return rank < 2 ? x : og_emit(t, kind, OG_IN(x), OG_ATTRS(OG_INTS_ATTR("order", order, rank)));
}

/* Once it has all the parts that it can take, they become the first part of another. */
og_value *og_say_concat(og_translator *t, const og_node *node, const char *kind) {
    enum { MOST_PARTS = 64 };
    const og_attrs attrs = OG_ATTRS(OG_INT_ATTR("axis", og_axis_of(node)));
    og_value *parts[MOST_PARTS];
    int count = 0;
    for (int i = 0; i < node->input_count; i++) {
        parts[count++] = og_translated(t, node, i);
        if (count == MOST_PARTS || (count > 1 && i == node->input_count - 1)) {
            parts[0] = og_emit(t, kind, (og_values){parts, count}, attrs);
            count = 1;
        }
    }
    return count > 0 ? parts[0] : NULL;
}

/* oneDNN has no slice, but a MaxPool is one if its three taps are a whole axis apart: the middle
 * one meets the wanted element, and the others only padding. */
static og_value *pick(og_translator *t, og_value *x, int axis, int64_t start, int64_t step,
                      int64_t count) {
    if (x == NULL)
        return NULL;
    og_type type = *x->type;
    const int64_t length = type.dims[axis], taps = 3, before = length - start,
                  after = start + (count - 1) * step + 1;
    const og_type line = {.rank = 3,
                          .dims = {og_product(type.dims, axis), length,
                                   og_product(type.dims + axis + 1, type.rank - axis - 1)}};
    x = og_emit(t, "MaxPool", OG_IN(og_onednn_reshaped(t, x, &line)),
                OG_ATTRS(OG_INTS_ATTR("kernel", &taps, 1), OG_INTS_ATTR("dilations", &length, 1),
                         OG_INTS_ATTR("strides", &step, 1), OG_INTS_ATTR("pads_begin", &before, 1),
                         OG_INTS_ATTR("pads_end", &after, 1)));
    type.dims[axis] = count;
    return og_onednn_reshaped(t, x, &type);
}

og_value *og_say_slice(og_translator *t, const og_node *node, const char *kind) {
    (void)kind;
    const og_type *from = og_input_type(node, 0), *to = og_output_type(node, 0);
    if (og_type_count(to) == 0)
        return og_emit_filled(t, to, 0);
    int64_t dense[OG_MAX_RANK], starts[OG_MAX_RANK];
    og_view view = {0};
    og_dense_strides(from->rank, from->dims, dense);
    node->op->view(node, 0, dense, &view);
    og_index_at(from->rank, from->dims, view.offset, starts);
    og_value *x = og_translated(t, node, 0);
    for (int axis = 0; axis < from->rank; axis++) {
        const int64_t step = to->dims[axis] > 1 ? view.strides[axis] / dense[axis] : 1;
        if (step < 0)
            return og_refuse(t, "way to reverse an axis");
        if (to->dims[axis] < from->dims[axis])
            x = pick(t, x, axis, starts[axis], step, to->dims[axis]);
    }
    return x;
}

og_value *og_say_softmax(og_translator *t, const og_node *node, const char *kind) {
    return og_emit(t, kind, OG_IN(og_translated(t, node, 0)),
                   OG_ATTRS(OG_INT_ATTR("axis", og_axis_of(node))));
}

/* oneDNN cannot run a reduction that has nothing to do. */
og_value *og_say_reduction(og_translator *t, const og_node *node, const char *kind) {
    const og_type *from = og_input_type(node, 0), *to = og_output_type(node, 0);
    if (og_type_count(from) == og_type_count(to))
        return og_say_reshape(t, node, kind);
    int64_t axes[OG_MAX_RANK], count = 0;
    for (int axis = 0; axis < from->rank; axis++)
        if (og_reduced_axes(node) >> axis & 1)
            axes[count++] = axis;
    return og_emit(t, kind, OG_IN(og_translated(t, node, 0)),
                   OG_ATTRS(OG_INTS_ATTR("axes", axes, count),
                            OG_BOOL_ATTR("keep_dims", to->rank == from->rank)));
}

/* A norm's parameter, as a vector of float32. */
static og_value *parameter(og_translator *t, const og_node *node, int input) {
    if (og_input(node, input) == NULL)
        return NULL;
    const og_type vector = {.rank = 1, .dims = {og_type_count(og_input_type(node, input))}};
    return og_onednn_converted(t, og_onednn_reshaped(t, og_translated(t, node, input), &vector),
                               OG_F32);
}

static bool covers_row(const og_node *node, int input, int axis) {
    const og_type *x = og_input_type(node, 0);
    return og_input(node, input) != NULL && og_input_type(node, input)->rank <= x->rank - axis &&
           og_type_count(og_input_type(node, input)) == og_product(x->dims + axis, x->rank - axis);
}

/* oneDNN runs these only over the last axis, at ranks 2 to 5, and with all parameters or none. */
og_value *og_say_row_norm(og_translator *t, const og_node *node, const char *kind) {
    const og_type *type = og_input_type(node, 0);
    const int axis = og_axis_of(node);
    const bool is_centred = node->op == &og_op_layer_norm;
    const bool is_affine = covers_row(node, 1, axis) && (!is_centred || covers_row(node, 2, axis));
    const og_type rows = {
        .rank = 2,
        .dims = {og_product(type->dims, axis), og_product(type->dims + axis, type->rank - axis)}};
    const og_attr attrs[] = {OG_FLOAT_ATTR("epsilon", og_attr_float(node, "epsilon")),
                             OG_BOOL_ATTR("keep_stats", false),
                             OG_BOOL_ATTR("use_affine", is_affine)};
    og_value *x = og_translated(t, node, 0);
    if (axis != type->rank - 1 || type->rank < 2 || type->rank > MOST_RANK)
        x = og_onednn_reshaped(t, x, &rows);
    og_value *gain = is_affine ? parameter(t, node, 1) : NULL,
             *bias = is_affine ? parameter(t, node, 2) : NULL;
    x = og_emit(t, kind, OG_IN(x, gain, bias), (og_attrs){attrs, is_centred ? 3 : 1});
    x = og_onednn_reshaped(t, x, type);
    for (int i = 1; !is_affine && og_input(node, i) != NULL; i++)
        x = og_emit(t, i == 1 ? "Multiply" : "Add", OG_IN(x, og_translated(t, node, i)),
                    OG_NO_ATTRS);
    return og_onednn_converted(t, x, og_output_type(node, 0)->dtype);
}

og_value *og_say_channel_norm(og_translator *t, const og_node *node, const char *kind) {
    const int64_t groups = node->op == &og_op_group_norm ? og_attr_int(node, "num_groups")
                                                         : og_input_type(node, 0)->dims[1];
    const og_attr attrs[] = {OG_FLOAT_ATTR("epsilon", og_attr_float(node, "epsilon")),
                             CHANNELS_FIRST, OG_INT_ATTR("groups", groups),
                             OG_BOOL_ATTR("keep_stats", false)};
    og_value *inputs[5] = {og_translated(t, node, 0)};
    for (int i = 1; i < node->input_count; i++)
        inputs[i] = parameter(t, node, i);
    return og_emit(t, kind, (og_values){inputs, node->input_count},
                   (og_attrs){attrs, node->op == &og_op_batch_norm ? 2 : 4});
}

/* A window with its padding spelled out, so that the output's length follows by rounding down. */
typedef struct window_lists {
    int count;
    int64_t kernel[OG_MAX_RANK], strides[OG_MAX_RANK], dilations[OG_MAX_RANK];
    int64_t before[OG_MAX_RANK], after[OG_MAX_RANK], extra[OG_MAX_RANK];
    bool is_dilated, is_padded, hangs_over;
} window_lists;

#define WINDOW_ATTRS(w)                                                                            \
    CHANNELS_FIRST, OG_INTS_ATTR("strides", (w).strides, (w).count),                               \
        OG_INTS_ATTR("pads_begin", (w).before, (w).count),                                         \
        OG_INTS_ATTR("pads_end", (w).after, (w).count)

static window_lists list_window(og_translator *t, const og_node *node) {
    const og_window window = og_window_of(node);
    window_lists w = {window.rank};
    for (int i = 0; i < window.rank; i++) {
        const og_window_axis *a = &window.axes[i];
        const int64_t extent = (a->kernel - 1) * a->dilation + 1;
        w.kernel[i] = a->kernel;
        w.strides[i] = a->stride;
        w.dilations[i] = a->dilation;
        w.before[i] = a->pad_before;
        if (node->op == &og_op_conv_transpose) {
            const int64_t cut = (a->input - 1) * a->stride + extent - a->pad_before - a->output;
            w.after[i] = og_max(cut, 0);
            w.extra[i] = og_max(-cut, 0);
        } else {
            const int64_t needed = (a->output - 1) * a->stride + extent - a->pad_before - a->input;
            w.after[i] = og_min(og_max(a->pad_after, needed), needed + a->stride - 1);
            w.hangs_over |= needed > a->pad_after;
        }
        w.is_dilated |= a->dilation > 1;
        w.is_padded |= a->pad_before > 0 || a->pad_after > 0;
        if (w.before[i] < 0 || w.after[i] < 0)
            og_refuse(t, "negative padding");
    }
    if (window.rank < 1 || window.rank > MOST_SPATIAL_AXES)
        og_refuse(t, "window over other than 1 to 3 axes");
    return w;
}

og_value *og_say_convolution(og_translator *t, const og_node *node, const char *kind) {
    const window_lists w = list_window(t, node);
    const bool is_transposed = node->op == &og_op_conv_transpose;
    const og_attr attrs[] = {WINDOW_ATTRS(w), OG_INTS_ATTR("dilations", w.dilations, w.count),
                             OG_INT_ATTR("groups", og_attr_int(node, "group")),
                             OG_STRING_ATTR("weights_format", is_transposed ? "IOX" : "OIX"),
                             OG_INTS_ATTR("output_padding", w.extra, w.count)};
    og_value *x = og_translated(t, node, 0), *weights = og_translated(t, node, 1);
    return og_emit(t, kind, OG_IN(x, weights, og_translated(t, node, 2)),
                   (og_attrs){attrs, (int)OG_COUNT_OF(attrs) - !is_transposed});
}

og_value *og_say_pooling(og_translator *t, const og_node *node, const char *kind) {
    const window_lists w = list_window(t, node);
    og_attr last = OG_INTS_ATTR("dilations", w.dilations, w.count);
    if (node->op == &og_op_average_pool) {
        const bool counts_padding = w.is_padded && og_attr_int(node, "count_include_pad");
        if (w.is_dilated || (counts_padding && w.hangs_over))
            return og_refuse(t, w.is_dilated ? "dilated average"
                                             : "average that counts only some padding");
        last = (og_attr)OG_BOOL_ATTR("exclude_pad", !counts_padding);
    }
    return og_emit(t, kind, OG_IN(og_translated(t, node, 0)),
                   OG_ATTRS(WINDOW_ATTRS(w), OG_INTS_ATTR("kernel", w.kernel, w.count), last));
}

typedef struct sampling {
    bool is_nearest, aligns_corners;
} sampling;

static double source_position(sampling how, double position, double from, double to) {
    const double exact = how.aligns_corners ? position * (from - 1) / fmax(to - 1, 1)
                                            : (position + 0.5) * from / to - 0.5;
    return fmin(fmax(how.is_nearest ? floor(exact + 0.5) : exact, 0), from - 1);
}

/* Many settings come to the same taps, so it is those that are compared. */
static bool samples_so(og_translator *t, const og_node *node, int axis, sampling how) {
    const int64_t from = og_input_type(node, 0)->dims[axis],
                  to = og_output_type(node, 0)->dims[axis];
    if (og_resize_keeps_axis(node, axis))
        return true;
    const int64_t count = og_resize_tap_count(node, axis);
    og_resize_tap *taps = axis >= 2 && count == 2 - how.is_nearest
                              ? og_translator_alloc(t, (size_t)(to * count), sizeof *taps)
                              : NULL;
    if (taps == NULL)
        return false;
    og_resize_taps(node, axis, taps);
    for (int64_t i = 0; i < to; i++) {
        double centre = 0;
        for (const og_resize_tap *tap = taps + i * count; tap < taps + (i + 1) * count; tap++)
            centre += tap->weight * (double)tap->position;
        if (fabs(centre - source_position(how, (double)i, (double)from, (double)to)) > 1e-5)
            return false;
    }
    return true;
}

og_value *og_say_resize(og_translator *t, const og_node *node, const char *kind) {
    static const sampling ways[] = {{true, false}, {false, false}, {true, true}, {false, true}};
    const og_type *type = og_output_type(node, 0);
    for (const sampling *how = ways; how < ways + OG_COUNT_OF(ways); how++) {
        bool fits = type->rank > 2 && type->rank <= MOST_RANK && !og_resize_extrapolates(node);
        for (int axis = 0; fits && axis < type->rank; axis++)
            fits = samples_so(t, node, axis, *how);
        if (fits)
            return og_emit(
                t, kind, OG_IN(og_translated(t, node, 0)),
                OG_ATTRS(CHANNELS_FIRST, OG_INTS_ATTR("sizes", type->dims + 2, type->rank - 2),
                         OG_STRING_ATTR("mode", how->is_nearest ? "nearest" : "linear"),
                         OG_STRING_ATTR("coordinate_transformation_mode",
                                        how->aligns_corners ? "align_corners" : "half_pixel")));
    }
    return og_refuse(t, "interpolation that samples in this way");
}
