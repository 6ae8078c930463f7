#include "workload.h"

#include "engines.h"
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

static bool open_session(workload *work, og_error *err) {
    const options *opts = work->opts;
    og_attr *knobs = calloc(opts->knob_count + 1, sizeof *knobs);
    if (knobs == NULL)
        return fail(err, "out of memory");
    const og_session_options session_options = {sizeof session_options,
                                                .engine = opts->engine,
                                                .disabled = opts->disabled,
                                                .load = &opts->load,
                                                .engine_demand = opts->engine_demand,
                                                .knob_count = opts->knob_count,
                                                .knobs = knobs};
    const double start = now_ms();
    const bool is_open =
        read_knobs(opts, work->context, knobs, err) &&
        og_session_open(work->context, opts->model, &session_options, &work->session, err) == OG_OK;
    work->load_ms = now_ms() - start;
    free(knobs);
    return is_open;
}

bool workload_open(workload *work, const options *opts, og_error *err) {
    *work = (workload){.opts = opts};
    if (opts->precision != NULL && strcmp(opts->precision, "f32") != 0)
        return fail(err, "--precision %s is not supported yet", opts->precision);
    if (!open_context(opts, &work->context, err) || !open_session(work, err))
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
