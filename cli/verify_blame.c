/* Three searches, each by halves: for the shortest start of the model that goes wrong, for the
 * fewest of those nodes that still do, and for the rule without which they are right. */
#include "verify_blame.h"

#include "folder.h"

#include <stdlib.h>
#include <string.h>

typedef struct search {
    const subject *model;
    options opts;        /* the user's, without tracing */
    bool *kept;          /* by node */
    const record *wrong; /* the first tensor that differs; NULL until it is found */
    phrase finding;
} search;

/* An excerpt that cannot be run is not the one that is looked for. Gives the output that differs:
 * the first, or the one already found. */
static const record *try_excerpt(search *s, const excerpt *part, const options *opts) {
    trial attempt;
    const record *wrong = NULL;
    const bool has_run =
        trial_run(&attempt, s->model, part, opts, "looking for the cause", &(og_error){0});
    for (size_t i = 0; has_run && wrong == NULL && i < part->output_count; i++) {
        const record *output = part->outputs[i];
        if (s->wrong != NULL && output != s->wrong)
            continue;
        const comparison result =
            compare_tensors(og_run_output(attempt.run, i), output->expected, output->allowed);
        wrong = result.differs ? output : NULL;
        s->finding = result.differs ? result.finding : s->finding;
    }
    trial_close(&attempt);
    return wrong;
}

static const record *try_kept_nodes(search *s) {
    excerpt part;
    const record *wrong = excerpt_cut(s->model, s->kept, false, &part, &(og_error){0})
                              ? try_excerpt(s, &part, &s->opts)
                              : NULL;
    excerpt_close(&part);
    return wrong;
}

static const record *try_start(search *s, size_t length) {
    for (size_t i = 0; i < s->model->node_count; i++)
        s->kept[i] = i < length;
    return try_kept_nodes(s);
}

/* Keeps that start, and gives its length. */
static size_t find_shortest_start(search *s) {
    size_t right = 0, wrong = s->model->node_count;
    while (right + 1 < wrong) {
        const size_t middle = right + (wrong - right) / 2;
        *(try_start(s, middle) != NULL ? &wrong : &right) = middle;
    }
    s->wrong = try_start(s, wrong);
    return wrong;
}

/* `places` lists the kept nodes. Drops `count` of them from `first` on, if that changes nothing. */
static bool try_without(search *s, const size_t *places, size_t first, size_t count) {
    for (size_t i = first; i < first + count; i++)
        s->kept[places[i]] = false;
    const bool is_still_wrong = try_kept_nodes(s) != NULL;
    for (size_t i = first; !is_still_wrong && i < first + count; i++)
        s->kept[places[i]] = true;
    return is_still_wrong;
}

static void drop_innocent_nodes(search *s, size_t *places, size_t count) {
    for (size_t i = 0; i < count; i++)
        places[i] = i;
    for (size_t stride = count; stride > 1;) {
        stride = (stride + 1) / 2;
        for (size_t first = 0; first < count;) {
            const size_t taken = stride < count - first ? stride : count - first;
            if (!try_without(s, places, first, taken)) {
                first += taken;
                continue;
            }
            count -= taken;
            memmove(places + first, places + first + taken, (count - first) * sizeof *places);
        }
    }
}

/* Whether the excerpt goes wrong with the first `count` of the plan's rules switched off. */
static bool is_wrong_without(search *s, const excerpt *part, options opts,
                             const og_plan_report *plan, size_t count) {
    char *names = NULL;
    size_t size;
    FILE *list = open_memstream(&names, &size);
    if (list == NULL)
        return true;
    fputs(opts.disabled != NULL ? opts.disabled : "", list);
    for (size_t i = 0; i < count; i++)
        fprintf(list, ",%s", plan->rules[i].name);
    fclose(list);
    opts.disabled = names;
    const bool is_wrong = try_excerpt(s, part, &opts) != NULL;
    free(names);
    return is_wrong;
}

/* NULL unless the excerpt goes wrong with the plan's rules, and is right without them. */
static const char *find_needed_rule(search *s, const excerpt *part, const options *opts,
                                    const og_plan_report *plan) {
    size_t wrong = 0, right = plan->rule_count;
    if (!is_wrong_without(s, part, *opts, plan, wrong) ||
        is_wrong_without(s, part, *opts, plan, right))
        return NULL;
    while (wrong + 1 < right) {
        const size_t middle = wrong + (right - wrong) / 2;
        *(is_wrong_without(s, part, *opts, plan, middle) ? &wrong : &right) = middle;
    }
    return plan->rules[wrong].name;
}

/* The excerpt needs all its groups to go wrong, but copies are the last to suspect. */
static void name_kernels(const og_plan_report *plan, phrase *cause) {
    for (size_t i = 0; i < plan->group_count; i++) {
        const og_group_report *group = plan->groups[i];
        if (group->source_count > 0 || (i + 1 == plan->group_count && cause->text[0] == '\0'))
            append(cause->text, sizeof cause->text, "%skernel '%s' of engine '%s', computing %s",
                   cause->text[0] != '\0' ? ", or " : "", group->calls, group->engine, group->ops);
    }
}

/* A rule is to blame only if its result is wrong on the reference engine too. Otherwise it merely
 * leads to the kernel. */
static bool find_cause(search *s, const excerpt *part, phrase *cause, og_error *err) {
    trial attempt;
    const og_plan_report *plan = NULL;
    if (trial_run(&attempt, s->model, part, &s->opts, "looking for the cause", err) &&
        og_run_report(attempt.run, &plan, err) == OG_OK) {
        options rewritten = as_written;
        rewritten.knobs = &(knob_option){"reference.rules", "true"};
        rewritten.knob_count = 1;
        const char *rule = find_needed_rule(s, part, &rewritten, plan);
        if (rule != NULL)
            append(cause->text, sizeof cause->text, "rule '%s'", rule);
        else
            name_kernels(plan, cause);
        if (rule == NULL && (rule = find_needed_rule(s, part, &s->opts, plan)) != NULL)
            append(cause->text, sizeof cause->text, "; --disable %s avoids it", rule);
    }
    trial_close(&attempt);
    return plan != NULL;
}

char *reproducer_folder(const char *path) {
    char *folder;
    return asprintf(&folder, "%s.tensors", path) >= 0 ? folder : NULL;
}

/* Goes by the file as it loads, whose inputs may have been renamed. */
static bool save_inputs(search *s, const excerpt *saved, const char *folder, og_error *err) {
    og_context *context = s->model->work->context;
    og_session *session = NULL;
    bool is_done = open_session(&as_written, context, saved->graph, &session, err);
    for (size_t i = 0; is_done && i < saved->input_count; i++)
        is_done = saved->inputs[i]->expected == NULL ||
                  save_tensor(context, folder, og_session_input(session, i)->name,
                              saved->inputs[i]->expected, err);
    og_session_close(session);
    return is_done;
}

static bool save_reproducer(search *s, const excerpt *part, og_error *err) {
    const char *path = s->opts.reproducer != NULL ? s->opts.reproducer : "reproducer.onnx";
    const char *extension = strrchr(path, '.');
    const og_format format =
        extension && strcmp(extension, ".og") == 0 ? OG_FORMAT_OG : OG_FORMAT_ONNX;
    if (og_graph_save(part->graph, path, format, err) != OG_OK)
        return false;
    fputs("Reproducer: ", stdout);
    print_text(stdout, path);
    printf(" (nodes: %zu)\n", og_graph_nodes(part->graph, NULL, 0));

    excerpt saved = *part;
    saved.graph = NULL;
    char *folder = reproducer_folder(path);
    const bool is_done =
        (folder != NULL || fail(err, "out of memory")) &&
        og_graph_load(s->model->work->context, path, &saved.graph, err) == OG_OK &&
        ((og_graph_inputs(saved.graph, NULL, 0) == part->input_count &&
          save_inputs(s, &saved, folder, err) && try_excerpt(s, &saved, &s->opts) != NULL) ||
         fail(err, "%s does not show the mismatch; a reproducer named *.og keeps all of a graph",
              path));
    og_graph_destroy(saved.graph);
    free(folder);
    return is_done;
}

static void print_line(const char *title, const char *text) {
    printf("%s: ", title);
    print_text(stdout, text);
    putchar('\n');
}

static void report(search *s, og_error *err) {
    excerpt part;
    phrase cause = {0};
    const phrase tensor = describe_record(s->wrong);
    phrase first = tensor;
    append(first.text, sizeof first.text, " %s", s->finding.text);
    print_line("First tensor that differs", first.text);
    if (excerpt_cut(s->model, s->kept, false, &part, err) && find_cause(s, &part, &cause, err)) {
        print_line("Cause", cause.text);
        if (!save_reproducer(s, &part, err))
            tell("warning: %s", err->message);
        (void)fail(err, "tensor %s is wrong because of %s", tensor.text, cause.text);
    }
    excerpt_close(&part);
}

/* Runs the reference engine again, for every tensor. */
static bool learn_tensors(search *s, excerpt *all, trial *reference, og_error *err) {
    memset(s->kept, true, s->model->node_count);
    if (!excerpt_cut(s->model, s->kept, true, all, err) ||
        !trial_run(reference, s->model, all, &as_written, "keeping the reference engine's tensors",
                   err))
        return false;
    for (size_t i = 0; i < all->output_count; i++) {
        record *tensor = all->outputs[i];
        const og_tensor *again = og_run_output(reference->run, i);
        if (tensor->expected != NULL &&
            compare_tensors(again, tensor->expected, tensor->allowed).differs)
            return fail(err,
                        "tensor %s is random: it differs between two runs of the reference engine",
                        describe_record(tensor).text);
        tensor->expected = again;
    }
    return true;
}

void explain_mismatch(const subject *model, og_error *err) {
    search s = {model, *model->work->opts, calloc(model->node_count + 1, sizeof(bool))};
    s.opts.traced_rules = NULL;
    size_t *places = calloc(model->node_count + 1, sizeof *places);
    excerpt all = {0};
    trial reference = {0};
    if (((s.kept != NULL && places != NULL) || fail(err, "out of memory")) &&
        learn_tensors(&s, &all, &reference, err)) {
        const size_t length = find_shortest_start(&s);
        if (s.wrong != NULL) {
            drop_innocent_nodes(&s, places, length);
            report(&s, err);
        } else {
            (void)fail(err, "the results differ, but did not when the model was run again");
        }
    }
    trial_close(&reference);
    excerpt_close(&all);
    free(places);
    free(s.kept);
}
