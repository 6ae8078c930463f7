/* Weights that rise and fall: the windows, and the triangles of the mel scale. */
#include "ops/scalar.h"
#include "ops/signal/signal.h"

static og_status read_output_dtype(const og_node *node, og_type *output, og_error *err) {
    return og_read_dtype(node, "output_datatype", OG_DTYPES_NUMBER, &output->dtype, err);
}

static og_status infer_window(const og_node *node, og_type *outputs, og_error *err) {
    outputs[0].rank = 1;
    OG_TRY(og_read_length(node, 0, "size", 0, 0, outputs[0].dims, err));
    return read_output_dtype(node, outputs, err);
}

/* alpha - beta * cos(t) + gamma * cos(2t) */
typedef struct cosine_sum {
    double alpha, beta, gamma;
} cosine_sum;

/* The row's detail is the sum, unless the attributes give it. */
static og_status run_window(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_node *node = args->node;
    const og_type *out = og_output_type(node, 0);
    const cosine_sum sum = node->op->detail != NULL ? *(const cosine_sum *)node->op->detail
                                                    : (cosine_sum){og_attr_float(node, "alpha"),
                                                                   og_attr_float(node, "beta")};
    const int64_t period = out->dims[0] - !og_attr_int(node, "periodic");
    for (int64_t i = 0; i < out->dims[0]; i++) {
        const double t = period > 0 ? 2 * M_PI * (double)i / (double)period : M_PI;
        og_store_double(args->outputs[0], out->dtype, i,
                        sum.alpha - sum.beta * cos(t) + sum.gamma * cos(2 * t));
    }
    return OG_OK;
}

// clang-format off
#define OUTPUT_DATATYPE {"output_datatype", OG_KIND_INT, {.i = OG_F32}}
#define WINDOW(name, sum, ...) \
    (&(const og_op_def){OG_ROW(name, 1, 1), .dtypes = {OG_DTYPES_INDEX}, \
                        .attrs = {OUTPUT_DATATYPE, {"periodic", OG_KIND_INT, {.i = 1}}, \
                                  __VA_ARGS__}, \
                        .shape_inputs = OG_INPUT_BIT(0), .traits = OG_TRAIT_OWN_TYPES, \
                        .detail = (sum), .infer = infer_window, .reference = run_window})
#define FIXED_WINDOW(name, ...) WINDOW(name, (&(const cosine_sum){__VA_ARGS__}), {0})
// clang-format on

enum { BANDS, DFT_LENGTH, SAMPLE_RATE, LOWER_EDGE, UPPER_EDGE };

static og_status infer_mel(const og_node *node, og_type *outputs, og_error *err) {
    og_dim bands, length, rate;
    OG_TRY(og_read_length(node, BANDS, "num_mel_bins", 0, 0, &bands, err));
    OG_TRY(og_read_length(node, DFT_LENGTH, "dft_length", 0, 0, &length, err));
    OG_TRY(og_read_length(node, SAMPLE_RATE, "sample_rate", 1, 1, &rate, err));
    OG_TRY(og_check_single(node, LOWER_EDGE, "lower_edge_hertz", err));
    OG_TRY(og_check_single(node, UPPER_EDGE, "upper_edge_hertz", err));
    outputs[0] =
        (og_type){.rank = 2, .dims = {og_dim_is_known(length) ? length / 2 + 1 : length, bands}};
    return read_output_dtype(node, outputs, err);
}

static double number_at(const og_kernel_args *args, int input) {
    return og_load_double(args->inputs[input], og_input_type(args->node, input)->dtype, 0);
}

/* The bin of one of the triangles' corners, which are evenly spaced in log(1 + hertz / 700). */
static double corner_bin(const og_kernel_args *args, int64_t corner) {
    const double low = log1p(number_at(args, LOWER_EDGE) / 700);
    const double step =
        (log1p(number_at(args, UPPER_EDGE) / 700) - low) / (number_at(args, BANDS) + 2);
    const double hertz =
        corner == 0 ? number_at(args, LOWER_EDGE) : 700 * expm1(low + (double)corner * step);
    return floor((number_at(args, DFT_LENGTH) + 1) * hertz / number_at(args, SAMPLE_RATE));
}

static double triangle(double x, double left, double peak, double right) {
    if (x == peak)
        return 1;
    return fmax(x < peak ? (x - left) / (peak - left) : (right - x) / (right - peak), 0);
}

static og_status run_mel(const og_kernel_args *args, og_error *err) {
    const og_type *out = og_output_type(args->node, 0);
    const double lower = number_at(args, LOWER_EDGE), upper = number_at(args, UPPER_EDGE);
    if (!(lower >= 0 && lower <= upper && isfinite(upper)))
        return og_fail(err, OG_INVALID_ARGUMENT, "the bands cannot go from %g to %g hertz", lower,
                       upper);
    for (int64_t band = 0; band < out->dims[1]; band++) {
        const double left = corner_bin(args, band), peak = corner_bin(args, band + 1);
        const double right = corner_bin(args, band + 2);
        for (int64_t bin = 0; bin < out->dims[0]; bin++)
            og_store_double(args->outputs[0], out->dtype, bin * out->dims[1] + band,
                            triangle((double)bin, left, peak, right));
    }
    return OG_OK;
}

static const og_op_def mel_weight_matrix = {
    OG_ROW("MelWeightMatrix", 5, 5),
    .dtypes = {OG_DTYPES_INDEX, 0, 0, OG_DTYPES_FLOAT, OG_DTYPES_FLOAT},
    .attrs = {OUTPUT_DATATYPE},
    .shape_inputs = OG_INPUT_BIT(BANDS) | OG_INPUT_BIT(DFT_LENGTH) | OG_INPUT_BIT(SAMPLE_RATE),
    .traits = OG_TRAIT_OWN_TYPES,
    .infer = infer_mel,
    .reference = run_mel};

const og_op_entry og_taper_ops[] = {
    {FIXED_WINDOW("HannWindow", 0.5, 0.5), 17},
    {FIXED_WINDOW("BlackmanWindow", 0.42, 0.5, 0.08), 17},
    {FIXED_WINDOW("HammingWindow-17", 25.0 / 46, 21.0 / 46), 17},
    {WINDOW("HammingWindow", NULL, {"alpha", OG_KIND_FLOAT, {.f = 0.54F}},
            {"beta", OG_KIND_FLOAT, {.f = 0.46F}}),
     29},
    {&mel_weight_matrix, 17},
    {0},
};
