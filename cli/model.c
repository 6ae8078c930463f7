#include "model.h"

#include "graph_info.h"
#include "text.h"

#include <stdlib.h>

bool open_context(const options *opts, og_context **out_context, og_error *err) {
    const og_context_options context_options = {sizeof context_options, .threads = opts->threads};
    if (og_context_create(&context_options, out_context, err) != OG_OK)
        return false;
    for (size_t i = 0; i < opts->plugin_count; i++)
        if (og_load_plugin(*out_context, opts->plugins[i], err) != OG_OK)
            return false;
    return true;
}

og_value *find_tensor(const og_graph *graph, const char *name) {
    char *rest;
    const uint64_t uid = strtoull(name, &rest, 10);
    og_value *value = og_graph_find_named_value(graph, name);
    return value == NULL && *rest == '\0' && rest != name ? og_graph_find_value(graph, uid) : value;
}

static bool fix_shape(og_graph *graph, const char *name, const shape *wanted, og_error *err) {
    og_value *input = find_tensor(graph, name);
    og_value_desc desc = {sizeof desc};
    if (input == NULL || value_info(input).role == OG_ROLE_RESULT)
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

static bool fix_shapes(og_graph *graph, const options *opts, og_error *err) {
    for (size_t i = 0; i < opts->shape_count; i++) {
        const shape_option *given = &opts->shapes[i];
        if (options_shape(opts, given->input) == &given->shape &&
            !fix_shape(graph, given->input, &given->shape, err))
            return false;
    }
    return true;
}

bool load_graph(const options *opts, og_context *context, og_graph **out_graph, og_error *err) {
    return og_graph_load_with(context, opts->model, &opts->load, out_graph, err) == OG_OK &&
           fix_shapes(*out_graph, opts, err);
}
