/* opgraph convert: saves a model in another format. */
#include "commands.h"
#include "text.h"

#include <string.h>

bool convert_command(workload *work, og_error *err) {
    const options *opts = work->opts;
    const bool is_json = strcmp(opts->format, "json") == 0;
    if (!is_json && strcmp(opts->format, "og") != 0)
        return fail(err, "writing %s is not supported yet, only og and json", opts->format);
    og_graph *graph = NULL;
    const bool done =
        og_graph_load_with(NULL, opts->model, &opts->load, &graph, err) == OG_OK &&
        og_graph_save(graph, opts->target, is_json ? OG_FORMAT_JSON : OG_FORMAT_OG, err) == OG_OK;
    og_graph_destroy(graph);
    return done;
}
