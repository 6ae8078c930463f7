/* A plugin is a shared library that brings an engine, and perhaps ops and rules. It needs only
 * these headers, and links with nothing of opgraph's: what it may call is handed to it. */
#ifndef OPGRAPH_PLUGIN_H
#define OPGRAPH_PLUGIN_H

#include "opgraph/engine.h"
#include "opgraph/registry.h"
#include "opgraph/rewrite.h"

#ifdef __cplusplus
extern "C" {
#endif

/* It changes only if older plugins can no longer work. Otherwise the structs just grow. */
#define OG_PLUGIN_VERSION 1

/* The functions of the same names with "og_" in front. */
typedef struct og_plugin_host {
    size_t struct_size;
    void (*node_get_info)(const og_node *node, og_node_info *out_info);
    og_value *(*node_input)(const og_node *node, size_t index);
    og_value *(*node_output)(const og_node *node, size_t index);
    const og_attr *(*node_find_attr)(const og_node *node, const char *name);
    bool (*node_get_attr)(const og_node *node, const char *name, og_attr_value *out_value);
    void (*value_get_info)(const og_value *value, og_value_info *out_info);
    og_status (*value_get_desc)(const og_value *value, og_value_desc *out_desc, og_error *err);
    og_status (*inference_set_output)(og_inference *inference, size_t index, og_dtype dtype,
                                      int rank, const int64_t *dims, og_error *err);
    og_status (*rewriter_add_op)(og_rewriter *rewriter, const og_op_desc *desc,
                                 og_value **out_results, og_error *err);
    og_status (*rewriter_add_constant)(og_rewriter *rewriter, const og_tensor *tensor,
                                       og_value **out_value, og_error *err);
} og_plugin_host;

typedef struct og_plugin {
    size_t struct_size;
    int version; /* OG_PLUGIN_VERSION */
    const og_custom_engine *engine;
    size_t op_count;
    const og_custom_op *const *ops;
    size_t rule_count;
    const og_custom_rule *const *rules;
} og_plugin;

/* What a plugin defines. `host` lives as long as the plugin is loaded. NULL declines. */
OG_API const og_plugin *opgraph_plugin(const og_plugin_host *host);

/* Loads the library at `path`, which is searched for nowhere else, and so runs its code. It stays
 * loaded as long as the context lives. If one of its ops or rules is refused, its engine and those
 * before that one stay registered. */
OG_API OG_NODISCARD og_status og_load_plugin(og_context *context, const char *path, og_error *err);

#ifdef __cplusplus
}
#endif

#endif
