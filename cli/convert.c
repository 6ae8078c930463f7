/* opgraph convert: saves a model in another format. */
#include "commands.h"
#include "graph_info.h"
#include "model.h"
#include "text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const struct format {
    const char *name;
    og_format format;
    bool has_names; /* for tensors */
} formats[] = {
    {"onnx", OG_FORMAT_ONNX, true},      {"onnx-json", OG_FORMAT_ONNX_JSON, true},
    {"og", OG_FORMAT_OG, true},          {"json", OG_FORMAT_JSON, true},
    {"onednn", OG_FORMAT_ONEDNN, false}, {"hipdnn", OG_FORMAT_HIPDNN, false},
};

/* That of --to or else of the extension, in either case. NULL if there is none. */
static const struct format *find_format(const options *opts) {
    const char *dot = strrchr(opts->target, '.');
    const char *name = opts->format != NULL ? opts->format : dot != NULL ? dot + 1 : "";
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        if (strcasecmp(name, formats[i].name) == 0)
            return &formats[i];
    return NULL;
}

bool check_convert_options(const options *opts, og_error *err) {
    if (find_format(opts) != NULL)
        return true;
    if (opts->format == NULL)
        return fail(err, "the extension of '%s' names no format, so --to is needed", opts->target);
    return fail(err, "--to takes onnx, onnx-json, og, json, onednn or hipdnn, not '%s'",
                opts->format);
}

static void tell_id(const char *role, const og_value *value, const char *name) {
    const og_value_info info = value_info(value);
    name = name != NULL ? name : info.name;
    if (name[0] != '\0')
        tell("note: %s '%s' has the id %" PRIu64, role, name, info.uid);
}

/* Inputs with defaults are weights, which need no file of the user's. */
static void tell_ids(const og_graph *graph) {
    const size_t count = og_graph_inputs(graph, NULL, 0);
    og_value **inputs = calloc(count + 1, sizeof(og_value *));
    for (size_t i = 0, listed = inputs != NULL ? og_graph_inputs(graph, inputs, count) : 0;
         i < listed; i++) {
        og_value_desc desc = {sizeof desc};
        if (og_value_get_desc(inputs[i], &desc, NULL) == OG_OK && desc.data == NULL)
            tell_id("input", inputs[i], NULL);
    }
    free(inputs);
    og_output_desc output = {sizeof output};
    for (size_t i = 0; og_graph_get_output(graph, i, &output); i++)
        tell_id("output", output.value, output.name);
}

static bool save(og_graph *graph, const options *opts, og_error *err) {
    const struct format *to = find_format(opts);
    const og_save_options how = {sizeof how, opts->optimize, opts->load.warn, opts->load.warn_state,
                                 opts->prepack};
    if (og_graph_save_with(graph, opts->target, to->format, &how, err) != OG_OK)
        return false;
    og_graph_options own = {sizeof own};
    og_graph_get_options(graph, &own);
    if (!to->has_names && !own.ports_by_uid)
        tell_ids(graph);
    return true;
}

bool convert_command(workload *work, og_error *err) {
    const options *opts = work->opts;
    og_graph *graph = NULL;
    const bool done = open_context(opts, &work->context, err) &&
                      load_graph(opts, work->context, &graph, err) && save(graph, opts, err);
    og_graph_destroy(graph);
    return done;
}
