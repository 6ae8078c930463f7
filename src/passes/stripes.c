/* Joining a depthwise convolution with the pointwise ones around it, where what passes between them
 * is too large for a core's cache. */
#include "ops/striped.h"
#include "ops/window.h"
#include "passes/rules.h"

#include <math.h>

/* In elements. A row must be long enough to fill a product's tiles, and its weights stay cached. */
enum { LARGEST_CACHED = 1 << 18, NARROWEST = 12, MOST_WEIGHTS = 1 << 16, WIDEST_KERNEL = 7 };

static bool is_plain_conv(const og_node *node) {
    return node != NULL && og_is_f32(node) && !node->sums_exactly &&
           og_input_type(node, 0)->rank == 4 && og_type_count(og_input_type(node, 0)) > 0 &&
           og_type_count(og_output_type(node, 0)) > 0 && og_is_constant(og_input(node, 1));
}

static bool is_pointwise(const og_node *conv) {
    if (!is_plain_conv(conv) || og_attr_int(conv, "group") != 1)
        return false;
    const og_window window = og_window_of(conv);
    for (const og_window_axis *axis = window.axes; axis < window.axes + 2; axis++)
        if (axis->kernel != 1 || axis->stride != 1 || axis->output != axis->input)
            return false;
    return og_type_count(og_input_type(conv, 1)) <= MOST_WEIGHTS;
}

static bool is_depthwise(const og_node *conv) {
    if (!is_plain_conv(conv))
        return false;
    const og_window window = og_window_of(conv);
    for (const og_window_axis *axis = window.axes; axis < window.axes + 2; axis++)
        if (axis->kernel > WIDEST_KERNEL || axis->dilation != 1)
            return false;
    const int64_t groups = og_attr_int(conv, "group");
    return groups > 1 && og_input_type(conv, 0)->dims[1] == groups &&
           og_output_type(conv, 0)->dims[1] == groups && window.axes[1].output >= NARROWEST;
}

static bool read_bound(const og_value *bound, double *out_value) {
    return bound == NULL || (og_match_scalar(bound, out_value) && !isnan(*out_value));
}

/* Gives what goes into an activation that a link can stand for, or else the value itself. */
static const og_value *match_link(const og_value *value, og_link *out_link) {
    const og_link none = *out_link = (og_link){-INFINITY, INFINITY};
    const og_node *node;
    if ((node = og_match_private(value, &og_op_relu)) != NULL) {
        out_link->low = 0;
        return og_input(node, 0);
    }
    if ((node = og_match_private(value, &og_op_swish)) != NULL &&
        og_attr_float(node, "alpha") == 1) {
        out_link->is_swish = true;
        return og_input(node, 0);
    }
    if ((node = og_match_private(value, &og_op_clip)) != NULL &&
        read_bound(og_input(node, 1), &out_link->low) &&
        read_bound(og_input(node, 2), &out_link->high))
        return og_input(node, 0);
    *out_link = none;
    return value;
}

static void take_inputs(const og_node *node, og_value **inputs) {
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = og_input(node, i);
}

static og_value *join_expansion(og_builder *b, const og_node *depthwise) {
    og_link link;
    const og_value *wide = match_link(og_input(depthwise, 0), &link);
    const og_node *expansion = og_match_private(wide, &og_op_conv);
    if (!is_pointwise(expansion) || og_type_count(wide->type) <= LARGEST_CACHED)
        return NULL;
    og_value *inputs[OG_STRIPED_INPUTS] = {0};
    take_inputs(depthwise, inputs);
    inputs[0] = og_input(expansion, 0);
    inputs[OG_STRIPED_EXPANSION] = og_input(expansion, 1);
    inputs[OG_STRIPED_EXPANSION + 1] = og_input(expansion, 2);
    return og_build_striped(b, depthwise, inputs, link, (og_link){0});
}

static og_value *join_projection(og_builder *b, const og_node *projection) {
    og_link link, expanded = {0};
    const og_value *wide = match_link(og_input(projection, 0), &link);
    const og_node *start = og_match_private(wide, &og_op_striped_conv);
    if (start != NULL && og_input(start, OG_STRIPED_PROJECTION) == NULL)
        expanded = og_link_of(start, OG_STRIPED_EXPANSION);
    else if (!is_depthwise(start = og_match_private(wide, &og_op_conv)) ||
             og_type_count(wide->type) <= LARGEST_CACHED)
        return NULL;
    og_value *inputs[OG_STRIPED_INPUTS] = {0};
    take_inputs(start, inputs);
    inputs[OG_STRIPED_PROJECTION] = og_input(projection, 1);
    inputs[OG_STRIPED_PROJECTION + 1] = og_input(projection, 2);
    return og_build_striped(b, start, inputs, expanded, link);
}

/* A batch norm that follows is folded first, which builds a new root. */
static og_value *stripe_convolutions(og_builder *b, const og_node *root) {
    const og_node *reader = og_sole_reader(root->outputs[0]);
    if (reader != NULL && reader->op == &og_op_batch_norm)
        return NULL;
    return is_depthwise(root)   ? join_expansion(b, root)
           : is_pointwise(root) ? join_projection(b, root)
                                : NULL;
}

const og_rule og_rule_stripe_convolutions = {.name = "stripe-convolutions",
                                             .numerics = OG_ROUNDS_DIFFERENTLY,
                                             .roots = {&og_op_conv},
                                             .rewrite = stripe_convolutions};
