/* Reading cells from attributes. */
#include "ops/recurrent/recurrence.h"

#include <math.h>
#include <strings.h>

const char *const og_directions[] = {"forward", "reverse", "bidirectional", NULL};

/* The defaults are those of the ops of the same names. NAN marks what a function does not take. */
static const struct {
    const char *name;
    float alpha, beta;
} functions[] = {
    [OG_ACTIVATION_SIGMOID] = {"Sigmoid", NAN, NAN},
    [OG_ACTIVATION_TANH] = {"Tanh", NAN, NAN},
    [OG_ACTIVATION_RELU] = {"Relu", NAN, NAN},
    [OG_ACTIVATION_AFFINE] = {"Affine", 1, 0},
    [OG_ACTIVATION_LEAKY_RELU] = {"LeakyRelu", 0.01F, NAN},
    [OG_ACTIVATION_THRESHOLDED_RELU] = {"ThresholdedRelu", 1, NAN},
    [OG_ACTIVATION_SCALED_TANH] = {"ScaledTanh", 1, 1},
    [OG_ACTIVATION_HARD_SIGMOID] = {"HardSigmoid", 0.2F, 0.5F},
    [OG_ACTIVATION_ELU] = {"Elu", 1, NAN},
    [OG_ACTIVATION_SOFTSIGN] = {"Softsign", NAN, NAN},
    [OG_ACTIVATION_SOFTPLUS] = {"Softplus", NAN, NAN},
};

/* Only a function that takes the parameter uses up one of the list. */
static float take_parameter(og_floats *list, float fallback) {
    if (isnan(fallback) || list->count == 0)
        return fallback;
    list->count--;
    return (float)*list->data++;
}

static og_status read_activation(const char *name, og_floats *alphas, og_floats *betas,
                                 og_activation *out_activation, og_error *err) {
    for (size_t i = 0; i < OG_COUNT_OF(functions); i++) {
        if (strcasecmp(name, functions[i].name) != 0)
            continue;
        *out_activation =
            (og_activation){(og_activation_kind)i, take_parameter(alphas, functions[i].alpha),
                            take_parameter(betas, functions[i].beta)};
        return OG_OK;
    }
    return og_fail(err, OG_UNSUPPORTED, "the activation '%.100s' is unknown", name);
}

og_status og_read_cells(const og_node *node, og_cell_kind kind, og_cell *out_cells, og_error *err) {
    const og_strings names = og_attr_get(node, "activations").strings;
    og_floats alphas = og_attr_get(node, "activation_alpha").floats;
    og_floats betas = og_attr_get(node, "activation_beta").floats;
    const int each = kind == OG_CELL_LSTM ? 3 : kind == OG_CELL_GRU ? 2 : 1;
    const int needed = each * og_direction_count(node);
    /* An RNN's default has two, whatever the direction, and exporters spell it out. */
    if (names.count != 0 && names.count != needed && (kind != OG_CELL_RNN || names.count != 2))
        return og_fail(err, OG_INVALID_GRAPH, "has %" PRId64 " activations, but needs %d",
                       names.count, needed);
    const double clip = og_attr_float(node, "clip");
    if (!(clip > 0))
        return og_fail(err, OG_INVALID_GRAPH, "clip cannot be %g", clip);
    for (int direction = 0; direction < og_direction_count(node); direction++)
        out_cells[direction] = (og_cell){
            .kind = kind,
            .clip = (float)clip,
            .couples_gates = kind == OG_CELL_LSTM && og_attr_int(node, "input_forget") != 0,
            .resets_first = kind == OG_CELL_GRU && og_attr_int(node, "linear_before_reset") == 0};
    for (int i = 0; i < needed; i++) {
        const char *usual = kind != OG_CELL_RNN && i % each == OG_FOR_GATES ? "Sigmoid" : "Tanh";
        OG_TRY(read_activation(names.count != 0 ? names.data[i] : usual, &alphas, &betas,
                               &out_cells[i / each].activations[i % each], err));
    }
    return OG_OK;
}
