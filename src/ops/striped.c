#include "ops/striped.h"

#include "ops/family.h"
#include "ops/window.h"

#include <math.h>

og_link og_link_of(const og_node *node, int port) {
    const bool is_second = port == OG_STRIPED_PROJECTION;
    return (og_link){og_attr_float(node, is_second ? "filtered_low" : "expanded_low"),
                     og_attr_float(node, is_second ? "filtered_high" : "expanded_high"),
                     og_attr_ints(node, "swishes").data[is_second] != 0};
}

og_value *og_build_striped(og_builder *b, const og_node *window,
                           og_value *const inputs[OG_STRIPED_INPUTS], og_link expanded,
                           og_link filtered) {
    const og_window own = og_window_of(window);
    const og_window_lists lists = og_window_lists_of(&own);
    const int64_t swishes[] = {expanded.is_swish, filtered.is_swish};
    return og_build(b, &og_op_striped_conv, (og_values){inputs, OG_STRIPED_INPUTS},
                    OG_ATTRS(OG_WINDOW_OF(lists), OG_INTS_ATTR("swishes", swishes, 2),
                             OG_FLOAT_ATTR("expanded_low", expanded.low),
                             OG_FLOAT_ATTR("expanded_high", expanded.high),
                             OG_FLOAT_ATTR("filtered_low", filtered.low),
                             OG_FLOAT_ATTR("filtered_high", filtered.high)));
}

static og_status infer_striped(const og_node *node, og_type *outputs, og_error *err) {
    const bool projects = og_input(node, OG_STRIPED_PROJECTION) != NULL;
    const og_type *last =
        og_input_type(node, projects ? OG_STRIPED_PROJECTION : OG_STRIPED_WEIGHTS);
    return og_window_infer(node, last->dims[0], outputs, err);
}

static og_value *build_link(og_builder *b, og_value *x, og_link link) {
    if (link.is_swish)
        return og_build_unary(b, &og_op_swish, x);
    og_value *low = link.low > -INFINITY ? og_build_scalar(b, OG_F32, link.low) : NULL;
    og_value *high = link.high < INFINITY ? og_build_scalar(b, OG_F32, link.high) : NULL;
    return low != NULL || high != NULL ? og_build(b, &og_op_clip, OG_IN(x, low, high), OG_NO_ATTRS)
                                       : x;
}

static og_value *build_conv(og_builder *b, const og_node *node, int port, og_value *x,
                            og_attrs attrs) {
    return og_build(b, &og_op_conv, OG_IN(x, og_input(node, port), og_input(node, port + 1)),
                    attrs);
}

static void expand_striped(og_builder *b, const og_node *node, og_value **outputs) {
    const og_window window = og_window_of(node);
    const og_window_lists lists = og_window_lists_of(&window);
    const int64_t channels = og_input_type(node, OG_STRIPED_WEIGHTS)->dims[0];
    og_value *x = og_input(node, 0);
    if (og_input(node, OG_STRIPED_EXPANSION) != NULL)
        x = build_link(b, build_conv(b, node, OG_STRIPED_EXPANSION, x, OG_NO_ATTRS),
                       og_link_of(node, OG_STRIPED_EXPANSION));
    x = build_conv(b, node, OG_STRIPED_WEIGHTS, x,
                   OG_ATTRS(OG_WINDOW_OF(lists), OG_INT_ATTR("group", channels)));
    if (og_input(node, OG_STRIPED_PROJECTION) != NULL)
        x = build_conv(b, node, OG_STRIPED_PROJECTION,
                       build_link(b, x, og_link_of(node, OG_STRIPED_PROJECTION)), OG_NO_ATTRS);
    outputs[0] = x;
}

/* Each pixel meets each weight once. */
static double striped_flops(const og_node *node) {
    double sum = 0;
    for (int port = OG_STRIPED_WEIGHTS; port < OG_STRIPED_INPUTS; port += 2) {
        const og_dim *met =
            (port == OG_STRIPED_EXPANSION ? og_input_type(node, 0) : og_output_type(node, 0))->dims;
        if (og_input(node, port) != NULL)
            sum += (double)(met[0] * met[2] * met[3]) *
                   (double)og_type_count(og_input_type(node, port));
    }
    return 2 * sum;
}

const og_op_def og_op_striped_conv = {OG_ROW("StripedConv", 2, OG_STRIPED_INPUTS),
                                      .dtypes = {OG_DTYPE_BIT(OG_F32)},
                                      .attrs = {OG_WINDOW_ATTRS,
                                                {"kernel_shape", OG_KIND_INTS},
                                                {"swishes", OG_KIND_INTS},
                                                {"expanded_low", OG_KIND_FLOAT},
                                                {"expanded_high", OG_KIND_FLOAT},
                                                {"filtered_low", OG_KIND_FLOAT},
                                                {"filtered_high", OG_KIND_FLOAT}},
                                      .traits = OG_TRAIT_INTERNAL | OG_TRAIT_KEEPS_LAYOUT,
                                      .fusion = OG_FUSION_OUT_FUSIBLE,
                                      .infer = infer_striped,
                                      .expand = expand_striped,
                                      .flops = striped_flops};
