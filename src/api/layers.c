/* Typed shorthands for adding ops. */
#include "opgraph/layers.h"

#include "base/abi.h"
#include "base/arith.h"

enum { MOST_INPUTS = 5, MOST_ATTRS = 7 };

typedef struct layer {
    const char *kind, *name;
    og_value *inputs[MOST_INPUTS];
    og_attr attrs[MOST_ATTRS];
    size_t attr_count;
} layer;

static void set_if(layer *l, bool is_given, og_attr attr) {
    if (is_given)
        l->attrs[l->attr_count++] = attr;
}

static void set_list(layer *l, const char *name, og_ints list) {
    set_if(l, list.count != 0, (og_attr)OG_INTS_ATTR(name, list.data, list.count));
}

static og_status add_layer(og_graph *graph, const layer *l, og_value **out_first,
                           og_value **out_second, og_error *err) {
    og_op_desc desc = {
        sizeof desc,       l->kind,        MOST_INPUTS, l->inputs, .attr_count = l->attr_count,
        .attrs = l->attrs, .name = l->name};
    while (desc.input_count > 0 && l->inputs[desc.input_count - 1] == NULL)
        desc.input_count--;
    og_node *node = NULL;
    OG_TRY(og_graph_add_op(graph, &desc, &node, err));
    if (out_first != NULL)
        *out_first = og_node_output(node, 0);
    if (out_second != NULL)
        *out_second = og_node_output(node, 1);
    return OG_OK;
}

og_status og_graph_add_conv(og_graph *graph, og_value *x, og_value *weights, og_value *bias,
                            const og_conv_params *params, og_value **out_y, og_error *err) {
    og_conv_params p;
    OG_TRY(og_read_struct("og_conv_params", params, &p, sizeof p, err));
    layer l = {"Conv", p.name, {x, weights, bias}};
    set_list(&l, "pads", p.pads);
    set_list(&l, "strides", p.strides);
    set_list(&l, "dilations", p.dilations);
    set_if(&l, p.groups != 0, (og_attr)OG_INT_ATTR("group", p.groups));
    return add_layer(graph, &l, out_y, NULL, err);
}

og_status og_graph_add_matmul(og_graph *graph, og_value *a, og_value *b, const char *name,
                              og_value **out_y, og_error *err) {
    return add_layer(graph, &(layer){"MatMul", name, {a, b}}, out_y, NULL, err);
}

og_status og_graph_add_pointwise(og_graph *graph, const char *kind, og_value *a, og_value *b,
                                 og_value *c, const char *name, og_value **out_y, og_error *err) {
    return add_layer(graph, &(layer){kind, name, {a, b, c}}, out_y, NULL, err);
}

static og_status add_norm(og_graph *graph, layer *l, const og_norm_params *params, og_value **out_y,
                          og_error *err) {
    og_norm_params p;
    OG_TRY(og_read_struct("og_norm_params", params, &p, sizeof p, err));
    if (p.axis_count < 0)
        return og_fail(err, OG_INVALID_ARGUMENT, "axis_count cannot be %d", p.axis_count);
    l->name = p.name;
    set_if(l, p.epsilon != 0, (og_attr)OG_FLOAT_ATTR("epsilon", p.epsilon));
    set_if(l, p.axis_count != 0, (og_attr)OG_INT_ATTR("axis", -p.axis_count));
    return add_layer(graph, l, out_y, NULL, err);
}

og_status og_graph_add_layer_norm(og_graph *graph, og_value *x, og_value *scale, og_value *bias,
                                  const og_norm_params *params, og_value **out_y, og_error *err) {
    layer l = {"LayerNormalization", .inputs = {x, scale, bias}};
    return add_norm(graph, &l, params, out_y, err);
}

og_status og_graph_add_rms_norm(og_graph *graph, og_value *x, og_value *scale,
                                const og_norm_params *params, og_value **out_y, og_error *err) {
    layer l = {"RMSNormalization", .inputs = {x, scale}};
    return add_norm(graph, &l, params, out_y, err);
}

og_status og_graph_add_batch_norm(og_graph *graph, og_value *x, og_value *scale, og_value *bias,
                                  og_value *mean, og_value *variance, const og_norm_params *params,
                                  og_value **out_y, og_error *err) {
    layer l = {"BatchNormalization", .inputs = {x, scale, bias, mean, variance}};
    return add_norm(graph, &l, params, out_y, err);
}

og_status og_graph_add_attention(og_graph *graph, og_value *q, og_value *k, og_value *v,
                                 og_value *mask, const og_attention_params *params,
                                 og_value **out_y, og_error *err) {
    og_attention_params p;
    OG_TRY(og_read_struct("og_attention_params", params, &p, sizeof p, err));
    layer l = {"ScaledDotProductAttention", p.name, {q, k, v, mask}};
    set_if(&l, p.has_scale, (og_attr)OG_FLOAT_ATTR("scale", p.scale));
    set_if(&l, p.is_causal, (og_attr)OG_BOOL_ATTR("is_causal", true));
    return add_layer(graph, &l, out_y, NULL, err);
}

static og_status check_enum(const char *what, int value, int last, og_error *err) {
    if (value < 0 || value > last)
        return og_fail(err, OG_INVALID_ARGUMENT, "%s cannot be %d", what, value);
    return OG_OK;
}

og_status og_graph_add_resample(og_graph *graph, og_value *x, const og_resample_params *params,
                                og_value **out_y, og_value **out_index, og_error *err) {
    static const char *const modes[] = {NULL, "maxpool", "avgpool_exclude_padding",
                                        "avgpool_include_padding"};
    static const char *const paddings[] = {NULL, "neg_inf_pad", "zero_pad"};
    og_resample_params p;
    OG_TRY(og_read_struct("og_resample_params", params, &p, sizeof p, err));
    OG_TRY(check_enum("mode", (int)p.mode, OG_COUNT_OF(modes) - 1, err));
    OG_TRY(check_enum("padding_mode", (int)p.padding_mode, OG_COUNT_OF(paddings) - 1, err));
    OG_TRY(check_enum("generate_index", (int)p.generate_index, OG_FLAG_TRUE, err));
    layer l = {"hipdnn.ResampleFwd", p.name, {x}};
    set_list(&l, "pre_padding", p.pre_padding);
    set_list(&l, "post_padding", p.post_padding);
    set_list(&l, "stride", p.stride);
    set_list(&l, "window", p.window);
    set_if(&l, p.mode != OG_RESAMPLE_UNSET,
           (og_attr)OG_STRING_ATTR("resample_mode", modes[p.mode]));
    set_if(&l, p.padding_mode != OG_PADDING_UNSET,
           (og_attr)OG_STRING_ATTR("padding_mode", paddings[p.padding_mode]));
    set_if(&l, p.generate_index != OG_FLAG_UNSET,
           (og_attr)OG_BOOL_ATTR("generate_index", p.generate_index == OG_FLAG_TRUE));
    return add_layer(graph, &l, out_y, out_index, err);
}
