/* opgraph convert: saves a model in another format. */
#include "commands.h"
#include "engines.h"
#include "text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const struct format {
    const char *name;
    og_format format;
    bool has_names; /* for tensors */
} formats[] = {
    {"onnx", OG_FORMAT_ONNX, true},      {"onnx-json", OG_FORMAT_ONNX_JSON, true},
    {"og", OG_FORMAT_OG, true},          {"json", OG_FORMAT_JSON, true},
    {"onednn", OG_FORMAT_ONEDNN, false}, {"hipdnn", OG_FORMAT_HIPDNN, false},
};

/* An input goes by its name, or by its uid. NULL if there is none. */
static og_value *find_input(const og_graph *graph, const char *name) {
    char *rest;
    const uint64_t uid = strtoull(name, &rest, 10);
    og_value *value = og_graph_find_named_value(graph, name);
    if (value == NULL && *rest == '\0' && rest != name)
        value = og_graph_find_value(graph, uid);
    og_value_info info = {sizeof info};
    if (value != NULL)
        og_value_get_info(value, &info);
    return info.role != OG_ROLE_RESULT ? value : NULL;
}

static bool fix_shape(og_graph *graph, const char *name, const shape *wanted, og_error *err) {
    og_value *input = find_input(graph, name);
    og_value_desc desc = {sizeof desc};
    if (input == NULL)
        return fail(err, "--shape: the model has no input '%s'", name);
    if (og_value_get_desc(input, &desc, err) != OG_OK)
        return false;
    bool fits = desc.rank == OG_UNKNOWN || desc.rank == wanted->rank;
    for (int axis = 0; fits && axis < desc.rank; axis++)
        fits = desc.dims[axis] == OG_UNKNOWN || desc.dims[axis] == wanted->dims[axis];
    if (!fits)
        return fail(err, "--shape asks for %s, but input '%s' is %s",
                    describe_type(desc.dtype, wanted->rank, wanted->dims).text, name,
                    describe_type(desc.dtype, desc.rank, desc.dims).text);
    desc.rank = wanted->rank;
    desc.dims = wanted->dims;
    desc.dim_names = NULL;
    return og_value_set_desc(input, &desc, err) == OG_OK;
}

bool fix_shapes(og_graph *graph, const options *opts, og_error *err) {
    for (size_t i = 0; i < opts->shape_count; i++) {
        const shape_option *given = &opts->shapes[i];
        if (options_shape(opts, given->input) == &given->shape &&
            !fix_shape(graph, given->input, &given->shape, err))
            return false;
    }
    return true;
}

static void tell_id(const char *role, const og_value *value, const char *name) {
    og_value_info info = {sizeof info};
    og_value_get_info(value, &info);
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

static bool save(og_graph *graph, const options *opts, const struct format *to, og_error *err) {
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
    const struct format *to = formats, *end = formats + sizeof formats / sizeof *formats;
    while (to < end && strcmp(to->name, opts->format) != 0)
        to++;
    if (to == end)
        return fail(err, "%s is not a format", opts->format);
    og_graph *graph = NULL;
    const bool done =
        open_context(opts, &work->context, err) &&
        og_graph_load_with(work->context, opts->model, &opts->load, &graph, err) == OG_OK &&
        fix_shapes(graph, opts, err) && save(graph, opts, to, err);
    og_graph_destroy(graph);
    return done;
}
