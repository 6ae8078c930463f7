/* The backward pass of hipDNN's pooling. */
#include "ops/hipdnn/common.h"
#include "ops/resample.h"

/* Takes a dy of known rank. A length of dx that is not declared is the smallest that fits. */
static og_status read_window(const og_node *node, og_window *window, og_error *err) {
    const og_type *dy = og_input_type(node, 0), *dx = og_hipdnn_declared(node, 0);
    int64_t sizes[OG_MAX_RANK], strides[OG_MAX_RANK], before[OG_MAX_RANK], after[OG_MAX_RANK];
    OG_TRY(og_read_spatial_attr(node, "window", 1, sizes, err));
    OG_TRY(og_read_spatial_attr(node, "stride", 1, strides, err));
    OG_TRY(og_read_spatial_attr(node, "pre_padding", 0, before, err));
    OG_TRY(og_read_spatial_attr(node, "post_padding", 0, after, err));
    window->rank = dy->rank - 2;
    if (og_dim_product(sizes, window->rank) > OG_MAX_ELEMENTS)
        return og_fail(err, OG_INVALID_GRAPH, "the window has over 2^48 cells");
    for (int i = 0; i < window->rank; i++) {
        og_window_axis *axis = &window->axes[i];
        *axis = (og_window_axis){dx->rank == dy->rank ? dx->dims[2 + i] : OG_DIM_UNKNOWN,
                                 dy->dims[2 + i],
                                 sizes[i],
                                 strides[i],
                                 1,
                                 before[i],
                                 after[i]};
        if (!og_dim_is_known(axis->output))
            continue;
        const int64_t spare = before[i] + after[i] - sizes[i];
        if (!og_dim_is_known(axis->input) && axis->output > 0)
            axis->input = og_min(og_dim_mul(axis->output - 1, strides[i]), OG_MAX_ELEMENTS) - spare;
        if (axis->input < 1 || axis->output < 1 ||
            (axis->input + spare) / strides[i] + 1 != axis->output)
            return og_fail(err, OG_INVALID_GRAPH,
                           "dy %s and dx %s do not fit along axis %d, with a window of %" PRId64
                           ", stride %" PRId64 " and paddings %" PRId64 " and %" PRId64,
                           og_shape_text(dy).text, og_shape_text(dx).text, 2 + i, sizes[i],
                           strides[i], before[i], after[i]);
    }
    return OG_OK;
}

static og_status infer(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_rank(node, 0, "dy", 3, OG_MAX_RANK, err));
    og_type dx = *og_input_type(node, 0);
    OG_TRY(og_check_shape(node, 1, "the index", &dx, err));
    if (og_attr_choice(node, "resample_mode") == OG_RESAMPLE_MAXIMUM && og_input(node, 1) == NULL)
        return og_fail(err, OG_INVALID_GRAPH, "maxpool needs the index of the forward pass");
    if (og_input(node, 1) != NULL && !og_dtype_in(og_input_type(node, 1)->dtype, OG_DTYPES_SIGNED))
        return og_fail(err, OG_INVALID_GRAPH, "the index cannot be %s",
                       og_dtype_name(og_input_type(node, 1)->dtype));
    og_window window = {0};
    if (og_has_rank(&dx))
        OG_TRY(read_window(node, &window, err));
    for (int i = 0; i < window.rank; i++)
        dx.dims[2 + i] = window.axes[i].input;
    og_hipdnn_set_result(node, outputs, 0, &dx);
    return OG_OK;
}

static void expand(og_builder *b, const og_node *node, og_value **outputs) {
    og_window window;
    if (!og_build_check(b, read_window(node, &window, b->err)))
        return;
    const int mode = og_attr_choice(node, "resample_mode");
    og_value *dy = og_build_cast(b, og_input(node, 0), OG_F32);
    og_hipdnn_give(
        b, node, outputs, 0,
        mode == OG_RESAMPLE_MAXIMUM
            ? og_build_max_pool_backward_at(b, og_input(node, 1), dy, &window)
            : og_build_average_pool_backward(b, dy, &window, mode == OG_RESAMPLE_WITH_PADDING));
}

const og_op_def og_op_hipdnn_resample_bwd = {
    OG_HIPDNN_ROW("ResampleBwd", 1, 2, 1, 1, OG_TRAIT_KEEPS_LAYOUT | OG_TRAIT_SHAPED_BY_RESULTS),
    .dtypes = {OG_HIPDNN_NUMBERS}, .attrs = {OG_RESAMPLE_ATTRS}, .infer = infer, .expand = expand};
