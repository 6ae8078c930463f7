#include "workload.h"

#include "engines.h"
#include "graph_info.h"
#include "model.h"
#include "rules.h"
#include "text.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static bool check_input_name(const workload *work, const char *name, og_error *err) {
    phrase names = {0};
    for (size_t i = 0; i < work->input_count; i++) {
        const og_port *port = og_session_input(work->session, i);
        if (strcmp(port->name, name) == 0)
            return true;
        append_item(&names, port->name);
    }
    return fail(err, "--shape: the model has no input '%s'; its inputs are: %s", name, names.text);
}

bool open_session(const options *opts, og_context *context, const og_graph *graph,
                  og_session **out_session, og_error *err) {
    og_attr *knobs = calloc(opts->knob_count + 1, sizeof *knobs);
    if (knobs == NULL)
        return fail(err, "out of memory");
    const og_session_options wanted = {sizeof wanted,
                                       .engine = opts->engine,
                                       .disabled = opts->disabled,
                                       .load = &opts->load,
                                       .engine_demand = opts->engine_demand,
                                       .knob_count = opts->knob_count,
                                       .knobs = knobs,
                                       .trace = opts->traced_rules ? trace_rule : NULL,
                                       .trace_state = (void *)opts->traced_rules,
                                       .precision = opts->precision};
    const bool is_open =
        read_knobs(opts, context, knobs, err) &&
        check_traced_rules(opts->traced_rules, context, err) &&
        (graph != NULL ? og_session_open_graph(graph, &wanted, out_session, err)
                       : og_session_open(context, opts->model, &wanted, out_session, err)) == OG_OK;
    free(knobs);
    return is_open;
}

/* The tensor keeps its type, though a graph may have another default for its outputs. */
static bool fetch(og_graph *graph, const char *name, og_error *err) {
    og_value *value = find_tensor(graph, name);
    if (value == NULL)
        return fail(err, "--fetch: the model has no tensor '%s' outside its subgraphs", name);
    const og_value_info info = value_info(value);
    og_value_desc desc = {sizeof desc};
    if (info.is_output)
        return true;
    if (info.role == OG_ROLE_RESULT) {
        if (og_value_get_desc(value, &desc, err) != OG_OK)
            return false;
        desc.dtype = info.dtype;
        if (og_value_set_desc(value, &desc, err) != OG_OK)
            return false;
    }
    return og_graph_add_output(graph, value, err) == OG_OK;
}

static bool load_model(workload *work, og_error *err) {
    const options *opts = work->opts;
    const double start = now_ms();
    og_graph *graph = NULL;
    bool is_open = opts->fetch_count == 0 || og_graph_load_with(work->context, opts->model,
                                                                &opts->load, &graph, err) == OG_OK;
    for (size_t i = 0; is_open && i < opts->fetch_count; i++)
        is_open = fetch(graph, opts->fetches[i], err);
    is_open = is_open && open_session(opts, work->context, graph, &work->session, err);
    og_graph_destroy(graph);
    work->load_ms = now_ms() - start;
    return is_open;
}

bool workload_open(workload *work, const options *opts, og_error *err) {
    *work = (workload){.opts = opts};
    if (!open_context(opts, &work->context, err) || !load_model(work, err))
        return false;

    const size_t input_count = og_session_input_count(work->session);
    work->inputs = calloc(input_count + 1, sizeof *work->inputs);
    if (work->inputs == NULL)
        return fail(err, "out of memory");
    work->input_count = input_count;
    for (size_t i = 0; i < opts->shape_count; i++)
        if (!check_input_name(work, opts->shapes[i].input, err))
            return false;
    return og_run_create(work->session, &work->run, err) == OG_OK;
}

static bool is_plain(const og_port *port, const char *kind, og_error *err) {
    return og_dtype_bits(port->dtype) > 0 ||
           fail(err,
                "%s '%s' is %s, which is not supported by the command: use the C or Python API",
                kind, port->name, og_dtype_name(port->dtype));
}

bool has_plain_inputs(workload *work, og_error *err) {
    for (size_t i = 0; i < work->input_count; i++) {
        if (!is_plain(og_session_input(work->session, i), "input", err)) {
            work->guessed_shapes = true;
            return false;
        }
    }
    return true;
}

bool has_plain_outputs(const workload *work, og_error *err) {
    for (size_t i = 0; i < og_session_output_count(work->session); i++)
        if (!is_plain(og_session_output(work->session, i), "output", err))
            return false;
    return true;
}

void workload_close(workload *work) {
    og_run_destroy(work->run);
    for (size_t i = 0; i < work->input_count; i++) {
        og_npy_free(work->inputs[i].loaded);
        free(work->inputs[i].seeded);
    }
    free(work->inputs);
    og_session_close(work->session);
    og_context_destroy(work->context);
}
