/* The model that the command line names, as a graph. */
#ifndef CLI_MODEL_H
#define CLI_MODEL_H

#include "options.h"

/* Makes a context that has the plugins. The caller destroys it, even after a failure. */
bool open_context(const options *opts, og_context **out_context, og_error *err);

/* Its inputs get the shapes of --shape. The caller destroys it, even after a failure. */
bool load_graph(const options *opts, og_context *context, og_graph **out_graph, og_error *err);

/* A tensor goes by its name, or by its uid. NULL if there is none. */
og_value *find_tensor(const og_graph *graph, const char *name);

#endif
