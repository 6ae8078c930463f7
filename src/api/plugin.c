/* Loading plugins. */
#include "opgraph/plugin.h"

#include "base/abi.h"
#include "engines/custom/engine.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static const og_plugin_host host = {.struct_size = sizeof host,
                                    .node_get_info = og_node_get_info,
                                    .node_input = og_node_input,
                                    .node_output = og_node_output,
                                    .node_find_attr = og_node_find_attr,
                                    .node_get_attr = og_node_get_attr,
                                    .value_get_info = og_value_get_info,
                                    .value_get_desc = og_value_get_desc,
                                    .inference_set_output = og_inference_set_output,
                                    .rewriter_add_op = og_rewriter_add_op,
                                    .rewriter_add_constant = og_rewriter_add_constant};

static og_status read_plugin(void *library, og_plugin *out_plugin, og_error *err) {
    const void *symbol = dlsym(library, "opgraph_plugin");
    if (symbol == NULL)
        return og_fail(err, OG_INVALID_FILE,
                       "is not a plugin: it lacks the function opgraph_plugin");
    const og_plugin *(*entry)(const og_plugin_host *);
    memcpy(&entry, &symbol, sizeof entry);
    const og_plugin *plugin = entry(&host);
    if (plugin == NULL)
        return og_fail(err, OG_UNSUPPORTED, "the plugin declines to be loaded");
    if (plugin->version != OG_PLUGIN_VERSION)
        return og_fail(err, OG_UNSUPPORTED, "the plugin is for version %d of the interface, not %d",
                       plugin->version, OG_PLUGIN_VERSION);
    OG_TRY(og_read_struct("og_plugin", plugin, out_plugin, sizeof *out_plugin, err));
    if (out_plugin->op_count > 0 && out_plugin->ops == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "the plugin's ops are NULL");
    if (out_plugin->rule_count > 0 && out_plugin->rules == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "the plugin's rules are NULL");
    return OG_OK;
}

static og_status load(og_context *context, const char *path, og_error *err) {
    char real_path[PATH_MAX]; /* with a slash, so that dlopen searches nowhere */
    if (realpath(path, real_path) == NULL)
        return og_fail(err, OG_IO_ERROR, "cannot open: %m");
    void *library = dlopen(real_path, RTLD_NOW | RTLD_LOCAL);
    if (library == NULL)
        return og_fail(err, OG_INVALID_FILE, "cannot load: %s", dlerror());
    og_plugin plugin;
    og_status status = read_plugin(library, &plugin, err);
    if (status == OG_OK)
        status = og_register_engine_of(context, plugin.engine, library, err);
    if (status != OG_OK) {
        dlclose(library);
        return status;
    }
    for (size_t i = 0; i < plugin.op_count; i++)
        OG_TRY(og_register_op(context, plugin.ops[i], err));
    for (size_t i = 0; i < plugin.rule_count; i++)
        OG_TRY(og_register_rule(context, plugin.rules[i], err));
    return OG_OK;
}

og_status og_load_plugin(og_context *context, const char *path, og_error *err) {
    if (path == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "path is NULL");
    const og_status status = load(context, path, err);
    return status == OG_OK ? OG_OK : og_error_wrap(err, status, "%s", path);
}
