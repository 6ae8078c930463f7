/* A plugin for `opgraph verify` to find fault with. Its engine's Tanh turns a NaN into 0 and is off
 * by 0.1 above 1, and its rule takes Abs(Neg(x)) for x. */
#include <opgraph/plugin.h>

#include <math.h>
#include <string.h>

static const og_plugin_host *host;

static bool is_kind(const og_node *node, const char *kind) {
    og_node_info info = {sizeof info};
    if (node != NULL)
        host->node_get_info(node, &info);
    return node != NULL && strcmp(info.kind, kind) == 0;
}

static og_value_info info_of(const og_value *value) {
    og_value_info info = {sizeof info};
    host->value_get_info(value, &info);
    return info;
}

static double cost(void *state, const og_node *node) {
    (void)state;
    return is_kind(node, "Tanh") ? 0.001 : INFINITY;
}

static og_status execute(void *state, const og_engine_call *call, og_error *err) {
    (void)state, (void)err;
    const og_value_info result = info_of(call->group->outputs[0]);
    int64_t count = 1;
    for (int axis = 0; axis < result.rank; axis++)
        count *= result.dims[axis];
    const float *x = call->inputs[0];
    for (int64_t i = 0; i < count; i++)
        ((float *)call->outputs[0])[i] = isnan(x[i]) ? 0 : tanhf(x[i]) + (x[i] > 1 ? 0.1F : 0);
    return OG_OK;
}

static og_status drop_signs(void *state, const og_node *root, og_rewriter *rewriter,
                            og_value **replacements, og_error *err) {
    (void)state;
    const og_node *inner = info_of(host->node_input(root, 0)).producer;
    if (!is_kind(inner, "Neg"))
        return OG_OK;
    og_value *x = host->node_input(inner, 0);
    return host->rewriter_add_op(rewriter, &(og_op_desc){sizeof(og_op_desc), "Identity", 1, &x},
                                 replacements, err);
}

const og_plugin *opgraph_plugin(const og_plugin_host *given) {
    static const og_custom_engine engine = {sizeof engine, "sloppy", "a wrong Tanh", .cost = cost,
                                            .execute = execute};
    static const char *const roots[] = {"Abs"};
    static const og_custom_rule rule = {sizeof rule, "drop-signs", 1, roots, .rewrite = drop_signs};
    static const og_custom_rule *const rules[] = {&rule};
    static const og_plugin plugin = {sizeof plugin, OG_PLUGIN_VERSION, &engine, .rule_count = 1,
                                     .rules = rules};
    host = given;
    return &plugin;
}
