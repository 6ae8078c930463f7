/* Convolution and its transpose, over any number of spatial axes. */
#include "ops/family.h"
#include "ops/scalar.h"
#include "ops/window.h"

static bool is_transposed(const og_node *node) {
    return node->op == &og_op_conv_transpose;
}

/* The weights start with [output channels, input channels of a group], or if transposed with
 * [input channels, output channels of a group]. */
og_status og_infer_convolution(const og_node *node, int bias, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0), *w = og_input_type(node, 1);
    const int64_t groups = og_attr_int(node, "group");
    if (groups < 1)
        return og_fail(err, OG_INVALID_GRAPH, "group cannot be %" PRId64, groups);
    OG_TRY(og_check_rank(node, 0, "the input", 3, OG_MAX_RANK, err));
    OG_TRY(og_check_rank(node, 1, "the weight tensor", 3, OG_MAX_RANK, err));
    const og_dim whole = og_dim_at(w, 0), grouped = og_dim_mul(og_dim_at(w, 1), groups);
    if (og_dims_conflict(x->rank, w->rank) || (og_dim_is_known(whole) && whole % groups != 0) ||
        og_dims_conflict(og_dim_at(x, 1), is_transposed(node) ? whole : grouped))
        return og_fail(err, OG_INVALID_GRAPH,
                       "weights of shape %s do not fit an input of shape %s with group = %" PRId64,
                       og_shape_text(w).text, og_shape_text(x).text, groups);
    const og_dim channels = is_transposed(node) ? grouped : whole;
    OG_TRY(og_check_vector(node, bias, "the bias", channels, err));
    return og_window_infer(node, channels, outputs, err);
}

static og_status infer_convolution(const og_node *node, og_type *outputs, og_error *err) {
    return og_infer_convolution(node, 2, outputs, err);
}

typedef struct convolution {
    const og_kernel_args *args;
    og_dtype dtype;
    og_planes planes;
    int64_t groups, group_inputs, group_outputs;
    int64_t weight_input_stride, weight_output_stride; /* between channels of one group */
} convolution;

/* The sum for one output element, given where its group's input and its weights start. */
static double sum_taps(const convolution *conv, og_walk *taps, int64_t x_start, int64_t w_start) {
    const void *x = conv->args->inputs[0], *w = conv->args->inputs[1];
    double sum = 0;
    OG_FOR_STEPS (taps) {
        for (int64_t i = 0; i < conv->group_inputs; i++)
            sum +=
                og_real_at(x, conv->dtype, x_start + taps->at[0] + i * conv->planes.input) *
                og_real_at(w, conv->dtype, w_start + taps->at[1] + i * conv->weight_input_stride);
    }
    return sum;
}

/* Computes all the channels of one image at one position. */
static void convolve_at(const convolution *conv, og_walk *taps, int64_t image, int64_t position) {
    const og_kernel_args *args = conv->args;
    const void *bias = og_input(args->node, 2) != NULL ? args->inputs[2] : NULL;
    const int64_t channels = conv->groups * conv->group_outputs;
    for (int64_t channel = 0; channel < channels; channel++) {
        const int64_t group = channel / conv->group_outputs;
        const int64_t x_start =
            (image * conv->groups + group) * conv->group_inputs * conv->planes.input;
        const int64_t w_start =
            group * conv->group_inputs * conv->group_outputs * conv->planes.kernel +
            channel % conv->group_outputs * conv->weight_output_stride;
        const double offset = bias != NULL ? og_real_at(bias, conv->dtype, channel) : 0;
        og_store_double(args->outputs[0], conv->dtype,
                        (image * channels + channel) * conv->planes.output + position,
                        sum_taps(conv, taps, x_start, w_start) + offset);
    }
}

static og_status run_convolution(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_node *node = args->node;
    const og_type *x = og_input_type(node, 0);
    const og_window window = og_window_of(node);
    const bool transposed = is_transposed(node);
    convolution conv = {args, x->dtype, og_window_planes(&window), og_attr_int(node, "group")};
    conv.group_inputs = x->dims[1] / conv.groups;
    conv.group_outputs = og_output_type(node, 0)->dims[1] / conv.groups;
    conv.weight_input_stride = conv.planes.kernel * (transposed ? conv.group_outputs : 1);
    conv.weight_output_stride = conv.planes.kernel * (transposed ? 1 : conv.group_inputs);
    for (int64_t position = 0; position < conv.planes.output && !og_is_cancelled(args);
         position++) {
        int64_t index[OG_MAX_RANK];
        og_window_index(&window, position, index);
        /* Empty weights may have any number of taps. */
        og_walk taps =
            conv.group_inputs > 0 ? og_window_taps(&window, transposed, index) : (og_walk){0};
        for (int64_t image = 0; image < x->dims[0] && !og_is_cancelled(args); image++)
            convolve_at(&conv, &taps, image, position);
    }
    return OG_OK;
}

/* Each element of the output, or if transposed of the input, meets one row of the weights. */
static double convolution_flops(const og_node *node) {
    const og_type *w = og_input_type(node, 1);
    const og_type *met = is_transposed(node) ? og_input_type(node, 0) : og_output_type(node, 0);
    return 2 * (double)og_type_count(met) * (double)og_product(w->dims + 1, w->rank - 1);
}

const og_op_def og_op_conv = {OG_ROW("Conv", 2, 3),
                              .dtypes = {OG_DTYPES_FLOAT},
                              .attrs = {OG_CONVOLUTION_ATTRS},
                              .traits = OG_TRAIT_KEEPS_LAYOUT,
                              .fusion = OG_FUSION_OUT_FUSIBLE,
                              .infer = infer_convolution,
                              .reference = run_convolution,
                              .flops = convolution_flops};

const og_op_def og_op_conv_transpose = {OG_ROW("ConvTranspose", 2, 3),
                                        .dtypes = {OG_DTYPES_FLOAT},
                                        .attrs = {OG_CONVOLUTION_ATTRS,
                                                  {"output_padding", OG_KIND_INTS},
                                                  {"output_shape", OG_KIND_INTS}},
                                        .traits = OG_TRAIT_KEEPS_LAYOUT,
                                        .fusion = OG_FUSION_OUT_FUSIBLE,
                                        .infer = infer_convolution,
                                        .reference = run_convolution,
                                        .flops = convolution_flops};

const og_op_entry og_convolution_ops[] = {{&og_op_conv, 1}, {&og_op_conv_transpose, 1}, {0}};
