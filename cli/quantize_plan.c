/* Chooses the layers to quantise, and the activations that they read as bytes.
 *
 * A product rounds its own input. The ops between products read bytes only on the way from a
 * convolution to a product, so a transformer's residuals, norms and attention stay in float32. */
#include "quantize_plan.h"

#include "text.h"

#include <fnmatch.h>
#include <stdlib.h>

/* A smaller table, such as one of positions, saves little, and its error is in every token. */
enum { FEWEST_TABLE_ROWS = 1024, FEWEST_TABLE_COLUMNS = 16 };

static int by_value(const void *left, const void *right) {
    const uintptr_t a = (uintptr_t)((const activation *)left)->value,
                    b = (uintptr_t)((const activation *)right)->value;
    return (a > b) - (a < b);
}

activation *activation_of(const plan *todo, const og_value *value) {
    return bsearch(&(activation){(og_value *)value}, todo->activations, todo->activation_count,
                   sizeof(activation), by_value);
}

static activation *result_of(const plan *todo, const layer *each) {
    return activation_of(todo, og_node_output(each->node, 0));
}

static bool is_read_as_weight(const og_value *value) {
    og_consumer first;
    return og_value_consumers(value, &first, 1) > 0 &&
           is_among(first.node, first.input_index > 0 ? "Conv Gemm MatMul" : "Gather Transpose");
}

/* Some exporters list every weight as an input with a default. */
static bool freeze_if_weight(og_value *value, size_t *frozen_count, og_error *err) {
    const og_value_info info = value_info(value);
    og_value_desc desc = {sizeof desc};
    if (info.role != OG_ROLE_INPUT || info.dtype != OG_F32 || !is_read_as_weight(value))
        return true;
    if (og_value_get_desc(value, &desc, err) != OG_OK)
        return false;
    if (desc.data == NULL)
        return true;
    if (desc.data_dims != NULL) {
        desc.rank = desc.data_rank;
        desc.dims = desc.data_dims;
    }
    desc.role = OG_ROLE_CONSTANT;
    desc.dim_names = NULL;
    desc.data_dims = NULL;
    desc.data_rank = 0;
    ++*frozen_count;
    return og_value_set_desc(value, &desc, err) == OG_OK;
}

static bool list_activations(plan *todo, og_error *err) {
    const size_t count = og_graph_values(todo->graph, NULL, 0);
    og_value **values = heap_take(&todo->memory, count, sizeof(og_value *), err);
    todo->activations = heap_take(&todo->memory, count, sizeof(activation), err);
    if (values == NULL || todo->activations == NULL)
        return false;
    todo->activation_count = og_graph_values(todo->graph, values, count);
    size_t frozen_count = 0;
    for (size_t i = 0; i < count; i++) {
        todo->activations[i].value = values[i];
        if (!freeze_if_weight(values[i], &frozen_count, err))
            return false;
    }
    qsort(todo->activations, count, sizeof(activation), by_value);
    if (frozen_count > 0)
        tell("note: %zu weights that were inputs with defaults become constants", frozen_count);
    return true;
}

static bool follows_convolution(const plan *todo, const og_node *node, size_t input_count) {
    for (size_t i = 0; i < input_count; i++)
        if (!activation_of(todo, og_node_input(node, i))->follows_convolution)
            return false;
    return true;
}

static layer_kind weighted_kind(const plan *todo, const og_node *node) {
    const bool gathers = is_among(node, "Gather");
    const og_value *constant = og_node_input(node, !gathers);
    if (!is_plain_constant(todo->graph, constant))
        return LAYER_NONE;
    const og_value_info info = value_info(constant);
    if (is_among(node, "Conv"))
        return todo->mode == STATIC_INT8 ? LAYER_CONVOLUTION : LAYER_NONE;
    if (info.rank != 2)
        return LAYER_NONE;
    if (!gathers)
        return LAYER_MATRIX;
    return int_attribute(node, "axis") % 2 == 0 && info.dims[0] >= FEWEST_TABLE_ROWS &&
                   info.dims[1] >= FEWEST_TABLE_COLUMNS
               ? LAYER_TABLE
               : LAYER_NONE;
}

static size_t data_inputs(const og_node *node) {
    return is_among(node, "Add Concat") ? node_info(node).input_count : 1;
}

static layer_kind kind_of(const plan *todo, const og_node *node) {
    const og_value *result = og_node_output(node, 0);
    if (result == NULL || og_node_output(node, 1) != NULL || og_node_input(node, 0) == NULL ||
        value_info(result).dtype != OG_F32 || value_info(result).is_constant)
        return LAYER_NONE;
    if (is_among(node, "Conv Gemm MatMul Gather"))
        return weighted_kind(todo, node);
    if (!follows_convolution(todo, node, 1))
        return LAYER_NONE;
    if (is_among(node, "Relu Clip BatchNormalization") ||
        (is_among(node, "Add") && value_info(og_node_input(node, 1)).is_constant))
        return LAYER_TAIL;
    if (is_among(node,
                 "MaxPool GlobalMaxPool Flatten Reshape Squeeze Unsqueeze Transpose Identity"))
        return LAYER_CARRY;
    return is_among(node, "Add Concat AveragePool GlobalAveragePool ReduceMean") &&
                   follows_convolution(todo, node, data_inputs(node))
               ? LAYER_JOIN
               : LAYER_NONE;
}

static const char *name_of(const og_node *node) {
    const char *name = node_info(node).name;
    return name[0] != '\0' ? name : value_info(og_node_output(node, 0)).name;
}

static bool has_subgraphs(const og_node *node) {
    size_t count;
    const og_attr *attrs = og_node_attrs(node, &count);
    while (count > 0 && attrs[count - 1].kind != OG_KIND_GRAPH)
        count--;
    return count > 0;
}

/* Why a node's weights stay as they are; NULL if it has none. */
static const char *reason_to_keep(const plan *todo, const og_node *node) {
    if (has_subgraphs(node))
        return "what is inside If, Loop and Scan is not quantised";
    if (is_among(node, "QuantizeLinear DequantizeLinear MatMulInteger QLinearConv QLinearMatMul") ||
        strstr(node_info(node).kind, "MatMulNBits") != NULL)
        return "the model is quantised already";
    if (is_among(node, "ConvTranspose LSTM GRU RNN"))
        return "ConvTranspose and recurrent ops are not quantised";
    if (!is_among(node, "Conv Gemm MatMul"))
        return NULL;
    const og_value_info left = value_info(og_node_input(node, 0)),
                        right = value_info(og_node_input(node, 1));
    if (left.is_constant == right.is_constant)
        return NULL;
    if (right.dtype != OG_F32)
        return "only float32 layers are quantised";
    if (is_among(node, "Conv") && todo->mode != STATIC_INT8)
        return "convolutions are quantised only by --mode static, with --inputs";
    return left.is_constant || (right.rank != 2 && !is_among(node, "Conv"))
               ? "a product is quantised only if its second operand is a constant matrix"
               : NULL;
}

static bool list_layers(plan *todo, phrase *reasons, og_error *err) {
    const size_t count = todo->node_count = og_graph_nodes(todo->graph, NULL, 0);
    og_node **nodes = heap_take(&todo->memory, count, sizeof(og_node *), err);
    todo->layers = heap_take(&todo->memory, count, sizeof(layer), err);
    if (nodes == NULL || todo->layers == NULL)
        return false;
    og_graph_nodes(todo->graph, nodes, count);
    for (size_t at = 0; at < count; at++) {
        const layer_kind kind = kind_of(todo, nodes[at]);
        const char *reason = kind == LAYER_NONE ? reason_to_keep(todo, nodes[at]) : NULL;
        if (reason != NULL && strstr(reasons->text, reason) == NULL)
            append(reasons->text, sizeof reasons->text, "%s%s", reasons->text[0] ? "; " : "",
                   reason);
        if (kind == LAYER_NONE)
            continue;
        layer *added = &todo->layers[todo->layer_count++];
        *added = (layer){kind, nodes[at], at, name_of(nodes[at])};
        result_of(todo, added)->follows_convolution = kind != LAYER_MATRIX && kind != LAYER_TABLE;
    }
    return true;
}

/* A layer's own name may look like a pattern, so that is tried first. */
static bool exclude(plan *todo, const char *pattern, og_error *err) {
    size_t matches = 0;
    phrase names = {0};
    for (int is_pattern = 0; is_pattern < 2 && matches == 0; is_pattern++)
        for (layer *each = todo->layers; each < todo->layers + todo->layer_count; each++) {
            if (each->kind == LAYER_TAIL)
                continue;
            if (is_pattern)
                append_item(&names, each->name);
            if ((is_pattern ? fnmatch(pattern, each->name, 0) : strcmp(pattern, each->name)) != 0)
                continue;
            matches++;
            todo->excluded_count += !each->is_excluded;
            each->is_excluded = true;
        }
    return matches > 0 ||
           fail(err, "--exclude: '%s' names no layer that would be quantised; those are: %s",
                pattern, names.text);
}

/* Goes from the last layer back, so that it knows whether anything wants a result as bytes. */
static void choose_inputs(plan *todo, layer *each) {
    activation *result = result_of(todo, each);
    const bool is_product = each->kind == LAYER_CONVOLUTION || each->kind == LAYER_MATRIX;
    if (each->is_excluded || todo->mode == WEIGHTS_INT4 || each->kind == LAYER_TABLE ||
        (!is_product && !result->is_wanted))
        return;
    if (each->kind == LAYER_TAIL) {
        layer_input(todo, each, 0)->is_wanted = true;
        return;
    }
    if (each->kind == LAYER_CARRY)
        result->grid_source = layer_input(todo, each, 0);
    each->rounded_inputs = data_inputs(each->node);
    for (size_t i = 0; i < each->rounded_inputs; i++) {
        activation *input = layer_input(todo, each, i);
        input->is_wanted = input->is_rounded = true;
        input->must_keep_channels |= each->kind != LAYER_MATRIX || input->follows_convolution ||
                                     int_attribute(each->node, "transA") != 0;
    }
}

static bool read_parameters(plan *todo, layer *each, og_error *err) {
    const og_node *node = each->node;
    const bool is_by_columns = each->kind == LAYER_MATRIX && int_attribute(node, "transB") == 0;
    if (!read_weights(todo->graph, og_node_input(node, each->kind != LAYER_TABLE), is_by_columns,
                      &todo->memory, &each->weights, err))
        return false;
    if (each->rounded_inputs > 0 && !layer_input(todo, each, 0)->must_keep_channels)
        layer_input(todo, each, 0)->channel_count = each->weights.depth;
    og_value *bias = og_node_input(node, 2);
    if (todo->mode != STATIC_INT8 || !is_plain_constant(todo->graph, bias) ||
        value_info(bias).rank != 1 || value_info(bias).dims[0] != each->weights.channels ||
        float_attribute(node, "alpha") != 1 || float_attribute(node, "beta") != 1)
        return true;
    return read_constant(todo->graph, bias, &todo->memory, &each->bias, err);
}

static bool is_weighted(layer_kind kind) {
    return kind == LAYER_CONVOLUTION || kind == LAYER_MATRIX || kind == LAYER_TABLE;
}

static bool settle_layers(plan *todo, og_error *err) {
    for (size_t i = todo->layer_count; i-- > 0;)
        choose_inputs(todo, &todo->layers[i]);
    size_t kept = 0;
    for (layer *each = todo->layers; each < todo->layers + todo->layer_count; each++) {
        if (is_weighted(each->kind) ? each->is_excluded : each->rounded_inputs == 0)
            continue;
        if (is_weighted(each->kind) && !read_parameters(todo, each, err))
            return false;
        todo->layers[kept++] = *each;
    }
    todo->layer_count = kept;
    return kept > 0 || fail(err, "--exclude leaves nothing to quantise");
}

bool plan_open(plan *out_plan, const workload *work, quantize_mode mode, og_error *err) {
    enum { USUAL_GROUP_SIZE = 32 };
    const options *opts = work->opts;
    *out_plan = (plan){work, mode, opts->group_size > 0 ? opts->group_size : USUAL_GROUP_SIZE};
    og_load_options quietly = opts->load;
    quietly.warn = NULL;
    phrase reasons = {0};
    if (og_graph_load_with(work->context, opts->model, &quietly, &out_plan->graph, err) != OG_OK ||
        og_graph_remove_dead(out_plan->graph, err) != OG_OK || !list_activations(out_plan, err) ||
        !list_layers(out_plan, &reasons, err))
        return false;
    if (out_plan->layer_count == 0)
        return fail(err, "%s: nothing to quantise: %s", opts->model,
                    reasons.text[0] != '\0' ? reasons.text
                                            : "no Conv, MatMul or Gemm has constant weights");
    for (size_t i = 0; i < opts->exclusion_count; i++)
        if (!exclude(out_plan, opts->exclusions[i], err))
            return false;
    if (reasons.text[0] != '\0')
        tell("note: some layers stay as they are: %s", reasons.text);
    return settle_layers(out_plan, err);
}

void plan_close(plan *done) {
    og_graph_destroy(done->graph);
    heap_release(&done->memory);
}
