/* opgraph verify: compares the optimised plan with the reference engine on the untouched graph. */
#include "commands.h"
#include "verify_blame.h"

#include <stdlib.h>
#include <unistd.h>

static bool print_comparison(const char *role, const char *name, const og_tensor *actual,
                             const og_tensor *expected, leeway allowed) {
    const comparison result = compare_tensors(actual, expected, allowed);
    printf("%s '", role);
    print_text(stdout, name);
    printf("' %s\n", result.finding.text);
    return !result.differs;
}

/* That of its last version. */
static leeway leeway_of_variable(const subject *model, const record *variable) {
    for (size_t i = 0; i < model->node_count; i++) {
        const record *next = record_of(model, og_node_output(model->nodes[i], 0));
        if (next != NULL && next->info.version > 0 &&
            og_node_input(model->nodes[i], 0) == variable->value)
            variable = next;
    }
    return variable->allowed;
}

static bool results_match(const subject *model, const excerpt *whole, const trial *actual,
                          const trial *reference) {
    bool all_match = true;
    for (size_t i = 0; i < whole->output_count; i++) {
        record *output = whole->outputs[i];
        const og_tensor *expected = og_run_output(reference->run, i);
        output->expected = output->info.role == OG_ROLE_RESULT ? expected : output->expected;
        all_match &= print_comparison("Output", og_session_output(actual->session, i)->name,
                                      og_run_output(actual->run, i), expected, output->allowed);
    }
    for (size_t i = 0; i < whole->input_count; i++)
        if (actual->variables[i].data != NULL)
            all_match &= print_comparison("Variable", og_session_input(actual->session, i)->name,
                                          &actual->variables[i], &reference->variables[i],
                                          leeway_of_variable(model, whole->inputs[i]));
    return all_match;
}

static bool verify(const subject *model, og_error *err) {
    excerpt whole;
    trial actual = {0}, reference = {0};
    bool is_right =
        excerpt_whole(model, &whole, err) &&
        trial_run(&actual, model, &whole, model->work->opts, "running the plan", err) &&
        trial_run(&reference, model, &whole, &as_written, "running the reference engine", err);
    if (is_right && !(is_right = results_match(model, &whole, &actual, &reference)))
        explain_mismatch(model, err);
    trial_close(&reference);
    trial_close(&actual);
    excerpt_close(&whole);
    return is_right;
}

/* A reproducer brings its own. */
static bool bind_own_inputs(workload *work, og_error *err) {
    const options *given = work->opts;
    options opts = *given;
    char *folder = reproducer_folder(opts.model);
    if (opts.inputs == NULL && opts.shape_count == 0 && folder != NULL && access(folder, F_OK) == 0)
        opts.inputs = folder;
    work->opts = &opts;
    const bool is_bound = bind_inputs(work, err);
    work->opts = given;
    free(folder);
    return is_bound;
}

bool verify_command(workload *work, og_error *err) {
    subject model = {0};
    const bool is_right = has_plain_outputs(work, err) && bind_own_inputs(work, err) &&
                          subject_open(&model, work, err) && verify(&model, err);
    subject_close(&model);
    return is_right;
}
