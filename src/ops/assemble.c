/* Ops that put a tensor together from pieces. */
#include "ops/family.h"
#include "ops/scalar.h"

/* Joins `piece` to `whole` along `axis`, which may count from the end. */
static og_status append_shape(og_type *whole, const og_type *piece, int64_t axis, og_error *err) {
    if (!og_has_rank(whole))
        *whole = og_type_unknown(whole->dtype, piece->rank);
    if (!og_has_rank(whole))
        return OG_OK;
    int along;
    OG_TRY(og_resolve_axis(axis, whole->rank, &along, err));
    bool fits = !og_dims_conflict(piece->rank, whole->rank);
    for (int i = 0; fits && i < whole->rank; i++)
        fits = i == along || !og_dims_conflict(og_dim_at(piece, i), whole->dims[i]);
    if (!fits)
        return og_fail(err, OG_INVALID_GRAPH, "shapes %s and %s cannot be joined along axis %d",
                       og_shape_text(whole).text, og_shape_text(piece).text, along);
    for (int i = 0; i < whole->rank; i++)
        whole->dims[i] =
            (i == along ? og_dim_add : og_dim_merge)(whole->dims[i], og_dim_at(piece, i));
    return OG_OK;
}

static og_status infer_concat(const og_node *node, og_type *outputs, og_error *err) {
    int checked;
    OG_TRY(og_node_axis(node, &checked, err));
    const int64_t axis = og_attr_int(node, "axis");
    outputs[0] = *og_input_type(node, 0);
    for (int i = 1; i < node->input_count; i++)
        OG_TRY(append_shape(outputs, og_input_type(node, i), axis, err));
    return OG_OK;
}

static og_status run_concat(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_node *node = args->node;
    const og_type *out = og_output_type(node, 0);
    const int64_t rows = og_product(out->dims, og_axis_of(node));
    const int64_t row_length = og_type_count(out) / rows;
    const size_t size = og_dtype_size(out->dtype);
    int64_t start = 0;
    for (int i = 0; i < node->input_count; i++) {
        const int64_t length = og_type_count(og_input_type(node, i)) / rows;
        for (int64_t row = 0; row < rows && length > 0; row++)
            og_copy_elements(args->outputs[0], row * row_length + start, args->inputs[i],
                             row * length, length, size);
        start += length;
    }
    return OG_OK;
}

const og_op_def og_op_concat = {OG_ROW("Concat", 1, OG_VARIADIC),
                                .dtypes = {OG_DTYPES_ADDRESSED},
                                .attrs = {{"axis", OG_KIND_INT, .required = true}},
                                .fusion = OG_FUSION_INJECTIVE,
                                .infer = infer_concat,
                                .reference = run_concat};

const og_op_def og_op_append = {
    OG_ROW("Append", 2, 2),
    .dtypes = {OG_DTYPES_ADDRESSED},
    .attrs = {{"axis", OG_KIND_INT, .required = true}, {"in_place", OG_KIND_INT}},
    .traits = OG_TRAIT_INTERNAL,
    .fusion = OG_FUSION_INJECTIVE,
    .infer = infer_concat,
    .reference = run_concat};

static void expand_concat_1(og_builder *b, const og_node *node, og_value **outputs) {
    og_value **pieces = og_build_alloc(b, (size_t)node->input_count, sizeof(og_value *));
    for (int i = 0; pieces != NULL && i < node->input_count; i++)
        pieces[i] = og_input(node, i);
    outputs[0] =
        og_build_concat(b, (og_values){pieces, node->input_count}, og_attr_int(node, "axis"));
}

static const og_op_def concat_1 = {OG_ROW("Concat-1", 1, OG_VARIADIC),
                                   .dtypes = {OG_DTYPES_ALL},
                                   .attrs = {{"axis", OG_KIND_INT, {.i = 1}}},
                                   .traits = OG_TRAIT_INLINE,
                                   .fusion = OG_FUSION_INJECTIVE,
                                   .infer = infer_concat,
                                   .expand = expand_concat_1};

typedef enum pad_mode { CONSTANT, REFLECT, EDGE, WRAP } pad_mode;
static const char *const pad_modes[] = {"constant", "reflect", "edge", "wrap", NULL};

/* What is added to each axis, or if negative taken from it. */
typedef struct margins {
    bool known;
    int64_t before[OG_MAX_RANK], after[OG_MAX_RANK];
} margins;

/* A Pad row's detail is what it calls the list of pads. */
static og_status resolve_margins(const og_node *node, margins *out, og_error *err) {
    const int rank = og_input_type(node, 0)->rank;
    og_list pads, list;
    og_axes axes;
    OG_TRY(og_list_read(node, 1, node->op->detail, &pads, err));
    OG_TRY(og_list_read(node, 3, "axes", &list, err));
    *out = (margins){.known = rank != OG_RANK_UNKNOWN && pads.known && list.known};
    if (!out->known)
        return OG_OK;
    OG_TRY(og_axes_resolve(&list, rank, rank, &axes, err));
    if (pads.count != 2 * (int64_t)axes.count)
        return og_fail(err, OG_INVALID_GRAPH, "there are %" PRId64 " pads for %d axes", pads.count,
                       axes.count);
    for (int i = 0; i < 2 * axes.count; i++) {
        const int64_t amount = og_list_int(&pads, i);
        if (amount < -OG_MAX_ELEMENTS || amount > OG_MAX_ELEMENTS)
            return og_fail(err, OG_INVALID_GRAPH, "a pad of %" PRId64 " is too large", amount);
        (i < axes.count ? out->before : out->after)[axes.items[i % axes.count]] = amount;
    }
    return OG_OK;
}

static og_status infer_pad(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    margins pads;
    OG_TRY(og_check_single(node, 2, "constant_value", err));
    OG_TRY(resolve_margins(node, &pads, err));
    outputs[0] = og_type_unknown(x->dtype, x->rank);
    for (int axis = 0; pads.known && axis < x->rank; axis++) {
        const int64_t before = pads.before[axis], after = pads.after[axis], length = x->dims[axis];
        if (!og_dim_is_known(length)) {
            outputs[0].dims[axis] = before == 0 && after == 0 ? length : OG_DIM_UNKNOWN;
            continue;
        }
        const int64_t kept = length + og_min(before, 0) + og_min(after, 0);
        const int64_t padded = outputs[0].dims[axis] = length + before + after;
        if (padded < 0 || (kept <= 0 && padded > 0 && og_attr_choice(node, "mode") != CONSTANT))
            return og_fail(err, OG_INVALID_GRAPH,
                           "axis %d of %s is too short for the pads %" PRId64 " and %" PRId64, axis,
                           og_shape_text(x).text, before, after);
    }
    return OG_OK;
}

/* The element that stands at a position outside [0, length). */
static int64_t source_position(pad_mode mode, int64_t position, int64_t length) {
    if (mode == EDGE || length == 1)
        return og_clamp(position, 0, length - 1);
    const int64_t period = mode == WRAP ? length : 2 * (length - 1);
    const int64_t phase = (position % period + period) % period;
    return phase < length ? phase : period - phase;
}

/* The padding for `count` positions from `first` on. `filler` is NULL unless the mode is constant.
 */
static og_value *build_margin(og_builder *b, pad_mode mode, og_value *x, og_value *filler, int axis,
                              int64_t first, int64_t count) {
    og_type shape = *x->type;
    shape.dims[axis] = count;
    if (mode == CONSTANT)
        return og_build_expand(b, filler, shape.rank, shape.dims);
    int64_t *positions = og_build_table(b, count, sizeof *positions);
    for (int64_t i = 0; positions != NULL && i < count; i++)
        positions[i] = source_position(mode, first + i, x->type->dims[axis]);
    return og_build_gather(b, x, og_build_ints(b, positions, count), axis);
}

static og_value *pad_axis(og_builder *b, pad_mode mode, og_value *x, og_value *filler, int axis,
                          int64_t before, int64_t after) {
    const int64_t length = x->type->dims[axis], padded = length + before + after;
    if (before < 0 || after < 0)
        x = og_build_slice(b, x, axis, og_max(-before, 0), og_max(length + og_min(after, 0), 0));
    if (x == NULL)
        return NULL;
    const int64_t kept = x->type->dims[axis];
    const int64_t leading = og_clamp(before, 0, padded), trailing = padded - kept - leading;
    og_value *pieces[3];
    int count = 0;
    if (leading > 0)
        pieces[count++] = build_margin(b, mode, x, filler, axis, -leading, leading);
    pieces[count++] = x;
    if (trailing > 0)
        pieces[count++] = build_margin(b, mode, x, filler, axis, kept, trailing);
    return count == 1 ? x : og_build_concat(b, (og_values){pieces, count}, axis);
}

static og_value *build_filler(og_builder *b, const og_node *node) {
    og_value *given = og_input(node, 2);
    if (given != NULL)
        return given->type->rank == 0 ? given : og_build_reshape(b, given, 0, NULL);
    const og_attr *value = og_attr_find(node, "value");
    return og_build_scalar(b, og_input_type(node, 0)->dtype, value != NULL ? value->value.f : 0);
}

static void expand_pad(og_builder *b, const og_node *node, og_value **outputs) {
    const pad_mode mode = (pad_mode)og_attr_choice(node, "mode");
    og_value *x = og_input(node, 0), *filler = mode == CONSTANT ? build_filler(b, node) : NULL;
    const og_dtype dtype = x->type->dtype, moved = og_dtype_is_packed(dtype) ? OG_F32 : dtype;
    x = og_build_cast(b, x, moved);
    filler = og_build_cast(b, filler, moved);
    margins pads = {0};
    resolve_margins(node, &pads, NULL);
    for (int axis = x->type->rank - 1; x != NULL && axis >= 0; axis--)
        x = pad_axis(b, mode, x, filler, axis, pads.before[axis], pads.after[axis]);
    outputs[0] = og_build_cast(b, x, dtype);
}

static const og_op_def pad = {OG_ROW("Pad", 2, 4),
                              .dtypes = {OG_DTYPES_ANY, OG_DTYPES_I64, 0, OG_DTYPES_INDEX},
                              .attrs = {{"mode", OG_KIND_STRING, .choices = pad_modes}},
                              .shape_inputs = OG_INPUT_BIT(1) | OG_INPUT_BIT(3),
                              .detail = "pads",
                              .fusion = OG_FUSION_INJECTIVE,
                              .infer = infer_pad,
                              .expand = expand_pad};

#define OLD_PAD(name, list)                                                                        \
    (&(const og_op_def){OG_ROW(name, 1, 1), .dtypes = {OG_DTYPES_FLOAT},                           \
                        .attrs = {{list, OG_KIND_INTS, .required = true},                          \
                                  {"mode", OG_KIND_STRING, .choices = pad_modes},                  \
                                  {"value", OG_KIND_FLOAT}},                                       \
                        .detail = (list), .fusion = OG_FUSION_INJECTIVE, .infer = infer_pad,       \
                        .expand = expand_pad})

static og_status infer_center_crop_pad(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    og_list lengths, list;
    og_axes axes;
    og_type wanted;
    OG_TRY(og_list_read(node, 1, "the shape", &lengths, err));
    OG_TRY(og_list_read(node, OG_NO_INPUT, "axes", &list, err));
    OG_TRY(og_list_as_shape(&lengths, x->dtype, &wanted, err));
    outputs[0] = *x;
    if (!og_has_rank(x))
        return OG_OK;
    OG_TRY(og_axes_resolve(&list, x->rank, x->rank, &axes, err));
    OG_TRY(og_check_vector(node, 1, "the shape", axes.count, err));
    for (int i = 0; i < axes.count; i++)
        outputs[0].dims[axes.items[i]] = og_dim_at(&wanted, i);
    return OG_OK;
}

static void expand_center_crop_pad(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *x = og_input(node, 0), *zero = og_build_scalar(b, x->type->dtype, 0);
    for (int axis = x->type->rank - 1; x != NULL && axis >= 0; axis--) {
        const int64_t growth = og_output_type(node, 0)->dims[axis] - x->type->dims[axis];
        x = pad_axis(b, CONSTANT, x, zero, axis, growth / 2, growth - growth / 2);
    }
    outputs[0] = x;
}

static const og_op_def center_crop_pad = {
    OG_ROW("CenterCropPad", 2, 2),     .dtypes = {OG_DTYPES_ALL, OG_DTYPES_INDEX},
    .attrs = {{"axes", OG_KIND_INTS}}, .shape_inputs = OG_INPUT_BIT(1),
    .fusion = OG_FUSION_INJECTIVE,     .infer = infer_center_crop_pad,
    .expand = expand_center_crop_pad};

static og_status infer_tile(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    og_list repeats;
    OG_TRY(og_check_vector(node, 1, "repeats", x->rank, err));
    OG_TRY(og_list_read(node, 1, "repeats", &repeats, err));
    OG_TRY(og_list_as_shape(&repeats, x->dtype, outputs, err));
    if (!og_has_rank(outputs))
        outputs[0] = og_type_unknown(x->dtype, x->rank);
    for (int axis = 0; axis < outputs[0].rank; axis++)
        outputs[0].dims[axis] = og_dim_mul(outputs[0].dims[axis], og_dim_at(x, axis));
    return OG_OK;
}

/* In opset 1, a Tile takes a number of copies and one axis. */
static og_status infer_tile_1(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    const og_value *copies = og_input(node, 1), *along = og_input(node, 2);
    OG_TRY(og_check_single(node, 1, "tiles", err));
    OG_TRY(og_check_single(node, 2, "axis", err));
    outputs[0] = og_type_unknown(x->dtype, x->rank);
    if (!og_has_rank(x) || !og_shape_inputs_known(node))
        return OG_OK;
    int axis;
    OG_TRY(og_resolve_axis(og_load_int(along->data, along->type->dtype, 0), x->rank, &axis, err));
    const int64_t count = og_load_int(copies->data, copies->type->dtype, 0);
    if (count < 0)
        return og_fail(err, OG_INVALID_GRAPH, "cannot make %" PRId64 " tiles", count);
    outputs[0] = *x;
    outputs[0].dims[axis] = og_dim_mul(x->dims[axis], count);
    return OG_OK;
}

static void expand_tile(og_builder *b, const og_node *node, og_value **outputs) {
    const og_type *out = og_output_type(node, 0);
    og_value *x = og_input(node, 0);
    og_type shape = *x->type;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        if (shape.dims[axis] == out->dims[axis])
            continue;
        const int64_t outer = og_product(shape.dims, axis);
        const int64_t inner = og_product(shape.dims + axis, shape.rank - axis);
        const int64_t copies = out->dims[axis] / shape.dims[axis];
        x = og_build_reshape(b, x, 3, (const int64_t[]){outer, 1, inner});
        x = og_build_expand(b, x, 3, (const int64_t[]){outer, copies, inner});
        shape.dims[axis] = out->dims[axis];
    }
    outputs[0] = og_build_reshape(b, x, out->rank, out->dims);
}

static const og_op_def tile = {OG_ROW("Tile", 2, 2),
                               .dtypes = {OG_DTYPES_ALL, OG_DTYPES_I64},
                               .shape_inputs = OG_INPUT_BIT(1),
                               .fusion = OG_FUSION_INJECTIVE,
                               .infer = infer_tile,
                               .expand = expand_tile};

static const og_op_def tile_1 = {OG_ROW("Tile-1", 3, 3),
                                 .dtypes = {OG_DTYPES_FLOAT, OG_DTYPES_NUMBER, OG_DTYPES_NUMBER},
                                 .shape_inputs = OG_INPUT_BIT(1) | OG_INPUT_BIT(2),
                                 .fusion = OG_FUSION_INJECTIVE,
                                 .infer = infer_tile_1,
                                 .expand = expand_tile};

const og_op_entry og_assembling_ops[] = {
    {&concat_1, 1},
    {&og_op_concat, 4},
    {OLD_PAD("Pad-1", "paddings"), 1},
    {OLD_PAD("Pad-2", "pads"), 2},
    {&pad, 11},
    {&tile_1, 1},
    {&tile, 6},
    {&center_crop_pad, 18},
    {0},
};
