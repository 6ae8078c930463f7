/* A context's engines: listing them, ranking them, and choosing a session's. */
#include "api/handles.h"

#include "api/gpu.h"
#include "engines/cpu/engine.h"
#include "engines/custom/engine.h"
#include "engines/reference/engine.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct roster {
    const og_engine *engines[OG_MAX_ENGINES];
    int count;
} roster;

static roster all_engines(const og_context *context) {
    roster all = {{&og_cpu_engine}, 1};
    for (const og_registration *entry = og_first_registration(context, OG_REGISTER_ENGINES);
         entry != NULL && all.count < OG_MAX_ENGINES - 1; entry = entry->next)
        all.engines[all.count++] = &((const og_registered_engine *)entry)->engine;
    all.engines[all.count++] = &og_reference_engine;
    return all;
}

bool og_engine_get_info(og_context *context, size_t index, og_engine_info *out_info) {
    const roster all = all_engines(context);
    if (index >= (size_t)all.count)
        return false;
    const og_engine *engine = all.engines[index];
    const og_engine_info info = {sizeof info, engine->name, engine->description, engine->knob_count,
                                 engine->knobs};
    og_write_struct(out_info, &info, sizeof info);
    return true;
}

static bool is_preferred(const og_graph *graph, const og_engine *engine) {
    return graph->options.has_preferred_engine &&
           graph->options.preferred_engine == og_name_id(engine->name);
}

/* With what it leaves to the built-in engines. INFINITY if that is all. */
static double cost_of_graph(const og_engine *engine, const og_graph *graph) {
    double total = 0;
    bool applies = engine == &og_cpu_engine || engine == &og_reference_engine;
    OG_FOR_NODES (node, graph) {
        const double own = engine->cost(engine, node);
        applies |= isfinite(own);
        total += isfinite(own) ? own : fmin(og_cpu_engine.cost(&og_cpu_engine, node), 1);
    }
    return !applies ? INFINITY : is_preferred(graph, engine) ? -1 : total;
}

size_t og_graph_rank_engines(const og_graph *graph, const char **out_names, size_t capacity) {
    const roster all = all_engines(graph->editor->context);
    double costs[OG_MAX_ENGINES];
    for (int i = 0; i < all.count; i++)
        costs[i] = cost_of_graph(all.engines[i], graph);
    size_t count = 0;
    for (int i = 0; i < all.count; i++) {
        size_t rank = 0;
        for (int k = 0; k < all.count; k++)
            rank += costs[k] < costs[i] || (costs[k] == costs[i] && k < i);
        count += isfinite(costs[i]);
        if (isfinite(costs[i]) && rank < capacity)
            out_names[rank] = all.engines[i]->name;
    }
    return count;
}

static og_status report_unknown(const roster *all, const char *name, og_error *err) {
    char list[sizeof err->message] = "";
    for (size_t i = 0, used = 0; i < (size_t)all->count && used < sizeof list; i++)
        used += (size_t)snprintf(list + used, sizeof list - used, "%s'%s'",
                                 i == 0                       ? ""
                                 : i + 1 < (size_t)all->count ? ", "
                                                              : " and ",
                                 all->engines[i]->name);
    return og_fail(err, OG_INVALID_ARGUMENT,
                   "there is no engine '%s', only %s; a GPU's is 'cuda' or 'opencl'", name, list);
}

/* The engine, and the built-in ones that it leaves the rest to. */
static roster roster_of(const og_engine *engine) {
    if (engine == &og_reference_engine)
        return (roster){{engine}, 1};
    if (engine == &og_cpu_engine)
        return (roster){{engine, &og_reference_engine}, 2};
    return (roster){{&og_cpu_engine, engine, &og_reference_engine}, 3};
}

og_status og_choose_engines(const og_graph *graph, const og_session_options *given,
                            og_program_options *options, og_error *err) {
    const og_engine_demand demand = given->engine_demand;
    if ((unsigned)demand > OG_ENGINE_REQUIRED ||
        (demand == OG_ENGINE_REQUIRED && given->engine == NULL))
        return og_fail(err, OG_INVALID_ARGUMENT,
                       "the engine demand %d is unknown, or names no engine", (int)demand);
    const roster all = all_engines(graph->editor->context);
    const og_engine *named = NULL, *preferred = NULL;
    for (int i = 0; i < all.count; i++) {
        if (given->engine != NULL && strcmp(given->engine, all.engines[i]->name) == 0)
            named = all.engines[i];
        if (is_preferred(graph, all.engines[i]))
            preferred = all.engines[i];
    }
    if (named == NULL && og_is_gpu_engine(given->engine)) {
        og_error ignored;
        if (demand != OG_ENGINE_PREFERRED)
            OG_TRY(og_find_gpu_engine(given->engine, &named, err));
        else if (og_find_gpu_engine(given->engine, &named, &ignored) != OG_OK ||
                 named->find_device(named, 0, (char[OG_DEVICE_NAME_SIZE]){0}, &ignored) != OG_OK)
            named = NULL;
    }
    if (named == NULL && given->engine != NULL && demand != OG_ENGINE_PREFERRED)
        return report_unknown(&all, given->engine, err);
    options->favourite = named != NULL ? named : preferred;
    options->needs_favourite = demand == OG_ENGINE_REQUIRED;
    const roster chosen = options->favourite != NULL ? roster_of(options->favourite) : all;
    memcpy(options->engines, chosen.engines, sizeof options->engines);
    options->engine_count = chosen.count;
    options->optimize = chosen.count > 1;
    return OG_OK;
}

bool og_session_get_knob(const og_session *session, const char *name, og_attr_value *out_value) {
    const og_attr_value *value = og_find_knob(&session->program, name, NULL);
    if (value != NULL)
        *out_value = *value;
    return value != NULL;
}
