/* hipDNN's pooling, in terms of ONNX's. */
#include "ops/resample.h"

#include "ops/family.h"
#include "ops/scalar.h"
#include "ops/window.h"

#include <math.h>

const char *const og_resample_modes[] = {"maxpool", "avgpool_exclude_padding",
                                         "avgpool_include_padding", NULL};

enum { NEGATIVE_INFINITY, ZERO };
const char *const og_padding_modes[] = {"neg_inf_pad", "zero_pad", NULL};

og_status og_read_spatial_attr(const og_node *node, const char *name, int64_t least, int64_t *sizes,
                               og_error *err) {
    const og_type *x = og_input_type(node, 0);
    const og_attr *attr = og_attr_find(node, name);
    if (attr != NULL && attr->value.ints.count == 0)
        return og_fail(err, OG_INVALID_GRAPH, "%s has 0 entries, but input %s needs %d", name,
                       og_shape_text(x).text, x->rank - 2);
    return og_read_sizes(node, name, x->rank - 2, least, sizes, err);
}

/* The window, in the lists that ONNX's poolings take. */
typedef struct window {
    int rank;
    int64_t sizes[OG_MAX_RANK], strides[OG_MAX_RANK], pads[2 * OG_MAX_RANK];
    og_dim outputs[OG_MAX_RANK];
} window;

/* hipDNN's division truncates, so a single window may hang over the end by less than a stride.
 * What hangs over is padding. */
static og_status fit_axis(const og_type *x, int i, window *w, og_error *err) {
    w->outputs[i] = OG_DIM_UNKNOWN;
    if (!og_dim_is_known(x->dims[2 + i]))
        return OG_OK;
    int64_t *after = &w->pads[w->rank + i];
    const int64_t room = w->pads[i] + x->dims[2 + i] + *after - w->sizes[i];
    w->outputs[i] = room / w->strides[i] + 1;
    if (w->outputs[i] < 1)
        return og_fail(err, OG_INVALID_GRAPH,
                       "a window of %" PRId64 " with paddings %" PRId64 " and %" PRId64
                       " does not fit axis %d of %s",
                       w->sizes[i], w->pads[i], *after, 2 + i, og_shape_text(x).text);
    *after += og_max(-room, 0);
    return OG_OK;
}

/* Takes an input of known rank. */
static og_status read_window(const og_node *node, window *w, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    *w = (window){.rank = x->rank - 2};
    OG_TRY(og_read_spatial_attr(node, "window", 1, w->sizes, err));
    OG_TRY(og_read_spatial_attr(node, "stride", 1, w->strides, err));
    OG_TRY(og_read_spatial_attr(node, "pre_padding", 0, w->pads, err));
    OG_TRY(og_read_spatial_attr(node, "post_padding", 0, w->pads + w->rank, err));
    if (og_dim_product(w->sizes, w->rank) > OG_MAX_ELEMENTS)
        return og_fail(err, OG_INVALID_GRAPH, "the window has over 2^48 cells");
    for (int i = 0; i < w->rank; i++)
        OG_TRY(fit_axis(x, i, w, err));
    return OG_OK;
}

static int count_outputs(const og_node *node) {
    return og_attr_get(node, "generate_index").b ? 2 : 1;
}

static og_status infer_index(const og_node *node, og_type *outputs, og_error *err) {
    const og_value *index = og_output(node, 1);
    if ((index != NULL) != (count_outputs(node) == 2))
        return og_fail(err, OG_INVALID_GRAPH, "has %s index, but generate_index is %s",
                       index != NULL ? "an" : "no", index != NULL ? "not true" : "true");
    if (index == NULL)
        return OG_OK;
    if (og_attr_choice(node, "resample_mode") != OG_RESAMPLE_MAXIMUM)
        return og_fail(err, OG_INVALID_GRAPH, "only maxpool can generate an index");
    const og_dtype declared = index->declared->dtype;
    if (declared != OG_DTYPE_UNSET && declared != OG_I8 && declared != OG_I32)
        return og_fail(err, OG_INVALID_GRAPH, "the index must be int8 or int32, not %s",
                       og_dtype_name(declared));
    outputs[1] = outputs[0];
    outputs[1].dtype = declared == OG_I8 ? OG_I8 : OG_I32;
    return OG_OK;
}

static og_status infer_resample(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_rank(node, 0, "the input", 3, OG_MAX_RANK, err));
    outputs[0] = *og_input_type(node, 0);
    if (og_has_rank(outputs)) {
        window w;
        OG_TRY(read_window(node, &w, err));
        for (int i = 0; i < w.rank; i++)
            outputs[0].dims[2 + i] = w.outputs[i];
    }
    return infer_index(node, outputs, err);
}

// clang-format off
#define WINDOW_ATTRS(w) \
    OG_INTS_ATTR("kernel_shape", (w)->sizes, (w)->rank), \
    OG_INTS_ATTR("strides", (w)->strides, (w)->rank), \
    OG_INTS_ATTR("pads", (w)->pads, 2 * (w)->rank)
// clang-format on

/* MaxPool skips padding, and gives -infinity where there is nothing else. This raises the maxima
 * of the windows that, along one axis, meet padding of zeros or meet nothing but padding. */
static og_value *raise_maxima(og_builder *b, const og_node *node, const window *w, int i,
                              og_value *y) {
    const og_type *x = og_input_type(node, 0);
    const bool has_zeros = og_attr_choice(node, "padding_mode") == ZERO;
    void *floors = og_build_table(b, w->outputs[i], og_dtype_size(x->dtype));
    bool raises_any = false;
    for (int64_t at = 0; floors != NULL && at < w->outputs[i]; at++) {
        const int64_t start = at * w->strides[i] - w->pads[i];
        const int64_t cells = og_min(start + w->sizes[i], x->dims[2 + i]) - og_max(start, 0);
        const bool raises = has_zeros ? cells < w->sizes[i] : cells <= 0;
        const double least = has_zeros ? 0 : -og_largest_finite(x->dtype);
        og_store_double(floors, x->dtype, at, raises ? least : -INFINITY);
        raises_any |= raises;
    }
    if (!raises_any)
        return y;
    og_value *column = og_build_constant(b, &(og_type){x->dtype, 1, {w->outputs[i]}}, floors);
    return og_build_binary(b, &og_op_max, y, og_build_trailing_axes(b, column, w->rank - 1 - i));
}

static og_value *build_index(og_builder *b, const og_node *node, const window *w) {
    const og_dtype dtype = og_output_type(node, 1)->dtype;
    const int64_t last = og_product(og_input_type(node, 0)->dims + 2, w->rank) - 1;
    if (b->status == OG_OK && last > (dtype == OG_I8 ? INT8_MAX : INT32_MAX))
        b->status = og_fail(b->err, OG_UNSUPPORTED,
                            "%s: an index of type %s cannot hold positions up to %" PRId64,
                            og_node_text(node).text, og_dtype_name(dtype), last);
    const bool has_zeros = og_attr_choice(node, "padding_mode") == ZERO;
    return og_build(b, &og_op_max_pool_winners, OG_IN(og_input(node, 0)),
                    OG_ATTRS(WINDOW_ATTRS(w), OG_BOOL_ATTR("pads_with_zeros", has_zeros),
                             OG_INT_ATTR("to", dtype)));
}

static void expand_resample(og_builder *b, const og_node *node, og_value **outputs) {
    window w;
    if (!og_build_check(b, read_window(node, &w, NULL)))
        return;
    const int mode = og_attr_choice(node, "resample_mode");
    og_value *x = og_input(node, 0);
    if (mode != OG_RESAMPLE_MAXIMUM) {
        outputs[0] =
            og_build(b, &og_op_average_pool, OG_IN(x),
                     OG_ATTRS(WINDOW_ATTRS(&w),
                              OG_INT_ATTR("count_include_pad", mode == OG_RESAMPLE_WITH_PADDING)));
        return;
    }
    outputs[0] = og_build(b, &og_op_max_pool, OG_IN(x), OG_ATTRS(WINDOW_ATTRS(&w)));
    for (int i = 0; i < w.rank; i++)
        outputs[0] = raise_maxima(b, node, &w, i, outputs[0]);
    if (og_output(node, 1) != NULL)
        outputs[1] = build_index(b, node, &w);
}

const og_op_def og_op_resample_fwd = {
    .name = "hipdnn.ResampleFwd",
    .inputs = {1, 1},
    .outputs = {1, 2},
    .dtypes = {OG_DTYPES_FLOAT},
    .attrs = {OG_RESAMPLE_ATTRS, {"generate_index", OG_KIND_BOOL}},
    .traits = OG_TRAIT_KEEPS_LAYOUT,
    .output_count = count_outputs,
    .fusion = OG_FUSION_REDUCTION,
    .infer = infer_resample,
    .expand = expand_resample};
