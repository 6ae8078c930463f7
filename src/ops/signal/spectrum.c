/* DFT and STFT. Their tensors end in an axis that holds a real number, or a complex one's parts. */
#include "ops/signal/signal.h"

static og_status check_parts(const og_node *node, int least_rank, int most_rank, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    OG_TRY(og_check_rank(node, 0, "the signal", least_rank, most_rank, err));
    if (og_dim_at(x, -1) == 0 || og_dim_at(x, -1) > 2)
        return og_fail(err, OG_INVALID_GRAPH,
                       "the signal has shape %s, but its last axis must have length 1 or 2",
                       og_shape_text(x).text);
    return OG_OK;
}

/* The parts of `x`, each in this shape. */
static og_complex take_apart(og_builder *b, og_value *x, const og_type *shape) {
    if (x == NULL || og_dim_at(x->type, -1) == 1)
        return (og_complex){og_build_shaped(b, x, shape)};
    const int last = x->type->rank - 1;
    return (og_complex){og_build_shaped(b, og_build_slice(b, x, last, 0, 1), shape),
                        og_build_shaped(b, og_build_slice(b, x, last, 1, 2), shape)};
}

static og_value *put_together(og_builder *b, og_complex x) {
    og_value *real = og_build_trailing_axes(b, x.real, 1);
    return og_build_concat(b, OG_IN(real, og_build_trailing_axes(b, x.imaginary, 1)), -1);
}

static og_complex weighted(og_builder *b, og_complex x, og_value *weights) {
    x.real = og_build_binary(b, &og_op_mul, x.real, weights);
    if (x.imaginary != NULL)
        x.imaginary = og_build_binary(b, &og_op_mul, x.imaginary, weights);
    return x;
}

static og_dim bin_count(const og_node *node, og_dim length) {
    if (!og_dim_is_known(length))
        return OG_DIM_UNKNOWN;
    return og_attr_int(node, "onesided") ? length / 2 + 1 : length;
}

enum { DFT_LENGTH = 1, DFT_AXIS };

/* Whether it makes a real signal of half a spectrum. */
static bool gives_real_signal(const og_node *node) {
    return og_attr_int(node, "inverse") && og_attr_int(node, "onesided");
}

/* Takes an input of known rank, and known shape inputs. Before opset 20 the axis is an attribute.
 */
static og_status resolve_dft(const og_node *node, int *out_axis, og_dim *out_length,
                             og_error *err) {
    const og_type *x = og_input_type(node, 0);
    const og_value *given = og_input(node, DFT_AXIS);
    int64_t axis = og_attr_spec_of(node->op, "axis") != NULL ? og_attr_int(node, "axis") : -2;
    if (given != NULL)
        axis = og_load_int(given->data, OG_I64, 0);
    OG_TRY(og_resolve_axis(axis, x->rank, out_axis, err));
    if (*out_axis == x->rank - 1)
        return og_fail(err, OG_INVALID_GRAPH, "axis %" PRId64 " holds the parts of numbers", axis);
    og_dim length = x->dims[*out_axis];
    if (gives_real_signal(node))
        length = og_dim_is_known(length) ? 2 * og_max(length - 1, 0) : OG_DIM_UNKNOWN;
    OG_TRY(og_read_length(node, DFT_LENGTH, "dft_length", 1, length, out_length, err));
    if (*out_length == 0)
        return og_fail(err, OG_INVALID_GRAPH, "axis %d of %s is too short", *out_axis,
                       og_shape_text(x).text);
    return OG_OK;
}

static og_status infer_dft(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    OG_TRY(check_parts(node, 2, OG_MAX_RANK, err));
    OG_TRY(og_check_single(node, DFT_AXIS, "axis", err));
    outputs[0] = og_type_unknown(x->dtype, x->rank);
    if (!og_has_rank(x) || !og_shape_inputs_known(node))
        return OG_OK;
    int axis;
    og_dim length;
    OG_TRY(resolve_dft(node, &axis, &length, err));
    outputs[0] = *x;
    outputs[0].dims[axis] = gives_real_signal(node) ? length : bin_count(node, length);
    outputs[0].dims[x->rank - 1] = gives_real_signal(node) ? 1 : 2;
    return OG_OK;
}

/* Each term of half a spectrum stands for its mirror image too, unless it is that image. */
static og_value *build_mirror_counts(og_builder *b, og_dtype dtype, int64_t length) {
    og_value *doubled = og_build_scaled(b, og_build_positions(b, length / 2 + 1, 0), 2);
    og_value *has_image =
        og_build_cast(b, og_build_with_scalar(b, &og_op_mod, doubled, (double)length), OG_BOOL);
    return og_build_with_scalar(b, &og_op_add, og_build_cast(b, has_image, dtype), 1);
}

/* Swaps the middle axes of `x` in the shape [outer, first, second, parts]. */
static og_value *swap_middle(og_builder *b, og_value *x, const og_type *shape) {
    return og_build_transpose(b, og_build_shaped(b, x, shape), 4, (int64_t[]){0, 2, 1, 3});
}

static void expand_dft(og_builder *b, const og_node *node, og_value **outputs) {
    const og_type *in = og_input_type(node, 0), *out = og_output_type(node, 0);
    const bool is_inverse = og_attr_int(node, "inverse");
    int axis = 0;
    og_dim length = 0;
    resolve_dft(node, &axis, &length, NULL);
    const int64_t outer = og_product(in->dims, axis), given = in->dims[axis],
                  bins = out->dims[axis];
    const int64_t inner = og_product(in->dims + axis + 1, in->rank - axis - 2);
    og_value *x = swap_middle(b, og_build_working(b, node, 0),
                              OG_SHAPE(outer, given, inner, og_dim_at(in, -1)));
    og_complex rows = take_apart(b, x, OG_SHAPE(outer * inner, given));
    if (gives_real_signal(node)) {
        og_value *counts = build_mirror_counts(b, og_working_dtype(in->dtype), length);
        rows = weighted(b, og_build_fitted(b, rows, length / 2 + 1), counts);
    }
    rows = og_build_fourier(b, og_build_fitted(b, rows, length), bins, is_inverse);
    if (is_inverse)
        rows =
            weighted(b, rows, og_build_scalar(b, og_working_dtype(in->dtype), 1 / (double)length));
    x = gives_real_signal(node) ? rows.real : put_together(b, rows);
    outputs[0] = og_build_result(
        b, node, swap_middle(b, x, OG_SHAPE(outer, inner, bins, og_dim_at(out, -1))));
}

#define DFT(name, max_inputs, ...)                                                                 \
    (&(const og_op_def){                                                                           \
        OG_ROW(name, 1, max_inputs), .dtypes = {OG_DTYPES_FLOAT, OG_DTYPES_INDEX, OG_DTYPES_I64},  \
        .attrs = {{"inverse", OG_KIND_INT}, {"onesided", OG_KIND_INT}, __VA_ARGS__},               \
        .shape_inputs = OG_INPUT_BIT(DFT_LENGTH) | OG_INPUT_BIT(DFT_AXIS), .infer = infer_dft,     \
        .expand = expand_dft})

static og_dim frame_count(og_dim samples, og_dim length, og_dim step) {
    const bool known = og_dim_is_known(samples) && og_dim_is_known(length) && og_dim_is_known(step);
    return known ? (samples - length) / step + 1 : OG_DIM_UNKNOWN;
}

static og_status infer_frames(const og_node *node, og_type *outputs, og_error *err) {
    (void)err;
    const og_type *x = og_input_type(node, 0);
    const int64_t length = og_attr_int(node, "length");
    const og_dim count = frame_count(x->dims[1], length, og_attr_int(node, "step"));
    outputs[0] = (og_type){x->dtype, 4, {x->dims[0], count, length, x->dims[2]}};
    return OG_OK;
}

static bool view_frames(const og_node *node, int output, const int64_t *strides,
                        og_view *out_view) {
    (void)output;
    *out_view =
        (og_view){0, {strides[0], og_attr_int(node, "step") * strides[1], strides[1], strides[2]}};
    return true;
}

/* Sees [batch, samples, parts] as [batch, frames, length, parts]. The frames may overlap. */
static const og_op_def frames = {OG_ROW("Frames", 1, 1),
                                 .dtypes = {OG_DTYPES_FLOAT},
                                 .attrs = {{"length", OG_KIND_INT}, {"step", OG_KIND_INT}},
                                 .traits = OG_TRAIT_INTERNAL,
                                 .infer = infer_frames,
                                 .view = view_frames};

enum { FRAME_STEP = 1, WINDOW, FRAME_LENGTH };

static og_status resolve_frames(const og_node *node, og_dim *out_length, og_dim *out_step,
                                og_error *err) {
    const og_dim samples = og_dim_at(og_input_type(node, 0), 1);
    const og_value *window = og_input(node, WINDOW);
    OG_TRY(og_check_rank(node, WINDOW, "the window", 1, 1, err));
    OG_TRY(og_read_length(node, FRAME_STEP, "frame_step", 1, 1, out_step, err));
    OG_TRY(og_read_length(node, FRAME_LENGTH, "frame_length", 1,
                          window != NULL ? og_dim_at(window->type, 0) : samples, out_length, err));
    if (*out_length == 0 || (og_dim_is_known(samples) && *out_length > samples))
        return og_fail(err, OG_INVALID_GRAPH,
                       "frames of %" PRId64 " samples do not fit a signal of shape %s", *out_length,
                       og_shape_text(og_input_type(node, 0)).text);
    return og_check_vector(node, WINDOW, "the window", *out_length, err);
}

static og_status infer_stft(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    og_dim length, step;
    if (x->rank != 2) /* exporters leave out a real signal's last axis */
        OG_TRY(check_parts(node, 3, 3, err));
    OG_TRY(resolve_frames(node, &length, &step, err));
    const og_dim count = frame_count(og_dim_at(x, 1), length, step);
    outputs[0] = (og_type){x->dtype, 4, {og_dim_at(x, 0), count, bin_count(node, length), 2}};
    return OG_OK;
}

static void expand_stft(og_builder *b, const og_node *node, og_value **outputs) {
    const og_type *in = og_input_type(node, 0), *out = og_output_type(node, 0);
    og_dim length = 0, step = 0;
    resolve_frames(node, &length, &step, NULL);
    og_value *x = og_build_trailing_axes(b, og_build_working(b, node, 0), 3 - in->rank);
    x = og_build(
        b, &frames, OG_IN(x),
        OG_ATTRS(OG_INT_ATTR("length", length), OG_INT_ATTR("step", og_min(step, in->dims[1]))));
    og_complex rows = take_apart(b, x, OG_SHAPE(out->dims[0] * out->dims[1], length));
    if (og_input(node, WINDOW) != NULL)
        rows = weighted(b, rows, og_build_working(b, node, WINDOW));
    outputs[0] =
        og_build_result(b, node, put_together(b, og_build_fourier(b, rows, out->dims[2], false)));
}

static const og_op_def stft = {OG_ROW("STFT", 2, 4),
                               .dtypes = {OG_DTYPES_FLOAT, OG_DTYPES_INDEX, 0, OG_DTYPES_INDEX},
                               .attrs = {{"onesided", OG_KIND_INT, {.i = 1}}},
                               .shape_inputs =
                                   OG_INPUT_BIT(FRAME_STEP) | OG_INPUT_BIT(FRAME_LENGTH),
                               .infer = infer_stft,
                               .expand = expand_stft};

const og_op_entry og_spectrum_ops[] = {
    {DFT("DFT-17", 2, {"axis", OG_KIND_INT, {.i = 1}}), 17},
    {DFT("DFT", 3, {0}), 20},
    {&stft, 17},
    {&frames},
    {0},
};
