#include "formats/hipdnn/meanings.h"

#include "formats/hipdnn/schema.h"
#include "opgraph/node.h"
#include "ops/family.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static bool is_attention(const og_node *node) {
    return og_attr_spec_of(node->op, "attn_scale_value") != NULL;
}

static bool has_scale(const og_node *node) {
    const char *list = og_hipdnn_node_of_kind(node->op->name)->inputs;
    og_hipdnn_key key;
    int port = 0;
    while (og_hipdnn_next_port(&list, &key) && strcmp(key.text, "scale_tensor_uid") != 0)
        port++;
    return og_input(node, port) != NULL || og_attr_find(node, "attn_scale_value") != NULL;
}

static og_dim depth_of(const og_node *node) {
    const og_type *q = og_input_type(node, 0);
    return q->rank > 0 ? og_dim_at(q, -1) : OG_DIM_UNKNOWN;
}

static void warn(const og_node *node, const og_load_options *options, const char *doubt) {
    char message[640];
    snprintf(message, sizeof message, "%s %s", og_node_text(node).text, doubt);
    if (options->warn != NULL)
        options->warn(options->warn_state, message);
}

static og_status settle_scale(og_node *node, const og_load_options *options, og_error *err) {
    if (has_scale(node))
        return OG_OK;
    if (options->attention_scale == OG_ATTENTION_SCALE_ONE)
        return og_node_set_attrs(node, &(og_attr)OG_FLOAT_ATTR("attn_scale_value", 1), 1, err);
    if (options->attention_scale == OG_ATTENTION_SCALE_UNSET && depth_of(node) != 1)
        warn(node, options,
             "has no scale: taking 1/sqrt(D) as earlier hipDNN revisions do, though later ones "
             "take 1; the option attention-scale chooses");
    return OG_OK;
}

og_status og_hipdnn_settle_meanings(og_node *node, const og_load_options *options, og_error *err) {
    if (!is_attention(node))
        return OG_OK;
    OG_TRY(settle_scale(node, options, err));
    if (og_attr_int(node, "left_bound") < 0)
        return OG_OK;
    if (options->left_bound == OG_LEFT_BOUND_INCLUSIVE)
        return og_node_set_attrs(node, &(og_attr)OG_BOOL_ATTR("left_bound_inclusive", true), 1,
                                 err);
    if (options->left_bound == OG_LEFT_BOUND_UNSET)
        warn(node, options,
             "has a left_bound L: keeping L keys up to the diagonal as later hipDNN revisions do, "
             "though earlier ones keep L + 1; the option left-bound chooses");
    return OG_OK;
}

bool og_hipdnn_plain_attr(const og_node *node, const char *name, og_attr_value *out_value) {
    *out_value = og_attr_get(node, name);
    if (strcmp(name, "attn_scale_value") == 0 && !has_scale(node)) {
        out_value->f = 1 / sqrt((double)depth_of(node));
        return true;
    }
    if (strcmp(name, "left_bound") == 0 && out_value->i >= 0 && out_value->i < INT64_MAX)
        out_value->i += og_attr_get(node, "left_bound_inclusive").b;
    return og_attr_find(node, name) != NULL;
}
