/* opgraph quantize: saves a model as ONNX with 8-bit or 4-bit weights, and tells what that costs.
 */
#include "commands.h"
#include "progress.h"
#include "quantize_report.h"
#include "text.h"

#include <libgen.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct {
    const char *name, *title;
} modes[] = {[STATIC_INT8] = {"static", "static int8"},
             [DYNAMIC_INT8] = {"dynamic", "dynamic int8"},
             [WEIGHTS_INT4] = {"int4", "int4 weights"}};

static bool find_mode(const options *opts, quantize_mode *out_mode, og_error *err) {
    *out_mode = opts->inputs != NULL ? STATIC_INT8 : DYNAMIC_INT8;
    if (opts->mode == NULL)
        return true;
    for (*out_mode = 0; *out_mode < sizeof modes / sizeof *modes; ++*out_mode)
        if (strcmp(opts->mode, modes[*out_mode].name) == 0)
            return true;
    return fail(err, "--mode takes static, dynamic or int4, not '%s'", opts->mode);
}

bool check_quantize_options(const options *opts, og_error *err) {
    quantize_mode mode;
    const char *dot = strrchr(opts->target, '.');
    if (dot != NULL && (strcasecmp(dot, ".og") == 0 || strcasecmp(dot, ".json") == 0))
        return fail(err, "quantize writes ONNX, which 'opgraph convert' can turn into %s", dot);
    if (!find_mode(opts, &mode, err))
        return false;
    if (mode == STATIC_INT8 && opts->inputs == NULL)
        return fail(err, "--mode static needs --inputs, a folder of samples to calibrate on");
    return opts->group_size == 0 || mode == WEIGHTS_INT4 ||
           fail(err, "--group-size is only for --mode int4");
}

/* So that a slip in the path does not show only after all the samples have been run. */
static bool check_target(const char *target, og_error *err) {
    path_text copy = {0};
    append(copy.text, sizeof copy.text, "%s", target);
    struct stat info;
    if (stat(target, &info) == 0)
        return !S_ISDIR(info.st_mode) || fail(err, "%s is a folder, not a file to write", target);
    return access(dirname(copy.text), W_OK) == 0 || fail(err, "%s: cannot be written: %m", target);
}

static void print_summary(const plan *todo) {
    size_t count = 0;
    double before = 0, after = 0;
    for (size_t i = 0; i < todo->layer_count; i++) {
        const layer *each = &todo->layers[i];
        count += has_weights(each);
        if (!has_weights(each) || each->codes->index != i)
            continue;
        const layer *first = todo->layers;
        while (first->weights.source != each->weights.source)
            first++;
        const double channels = (double)each->weights.channels, depth = (double)each->weights.depth;
        const int64_t groups = (each->weights.depth - 1) / todo->group_size + 1;
        before += first == each ? sizeof(float) * channels * depth : 0;
        after += channels * (has_nibbles(todo, each) ? depth / 2 + sizeof(float) * (double)groups
                                                     : depth + sizeof(float));
    }
    hide_progress();
    print_text(stdout, todo->work->opts->target);
    printf(": %s in %zu layer%s, whose weights go from %.3g to %.3g MB", modes[todo->mode].title,
           count, count == 1 ? "" : "s", before / 1e6, after / 1e6);
    if (todo->excluded_count > 0)
        printf("; %zu excluded", todo->excluded_count);
    putchar('\n');
    fflush(stdout);
}

static bool save(const plan *todo, const og_graph *quantized, og_error *err) {
    const options *opts = todo->work->opts;
    const og_save_options how = {sizeof how, .warn = opts->load.warn,
                                 .warn_state = opts->load.warn_state};
    if (og_graph_save_with(quantized, opts->target, OG_FORMAT_ONNX, &how, err) != OG_OK)
        return false;
    print_summary(todo);
    return true;
}

static bool report(plan *todo, samples *all, const og_graph *quantized, og_error *err) {
    return report_outputs(todo, all, quantized, err) && report_layers(todo, all, err);
}

/* Not every model runs on seeded inputs, and the file does not depend on them. */
static void report_seeded(plan *todo, samples *all, workload *work, const og_graph *quantized) {
    og_error cause;
    if (!samples_open(all, work, &cause) || !report(todo, all, quantized, &cause))
        tell("note: the error cannot be measured without --inputs: %s", cause.message);
}

/* int4 needs no ranges, but a sample that the model refuses must show before a file is replaced. */
static bool read_samples(plan *todo, samples *all, workload *work, og_error *err) {
    if (!samples_open(all, work, err))
        return false;
    return todo->mode == WEIGHTS_INT4 ? run_sample(all, 0, (runner){work->session, work->run}, err)
                                      : calibrate(todo, all, err);
}

bool quantize_command(workload *work, og_error *err) {
    const bool has_samples = work->opts->inputs != NULL;
    quantize_mode mode;
    plan todo = {0};
    samples all = {0};
    og_graph *quantized = NULL;
    bool done =
        find_mode(work->opts, &mode, err) && check_target(work->opts->target, err) &&
        plan_open(&todo, work, mode, err) &&
        (has_samples ? read_samples(&todo, &all, work, err) : balance_by_norms(&todo, err)) &&
        encode_weights(&todo, err) && build_quantized(&todo, false, &quantized, err) &&
        save(&todo, quantized, err);
    if (done && has_samples)
        done = report(&todo, &all, quantized, err);
    else if (done)
        report_seeded(&todo, &all, work, quantized);
    og_graph_destroy(quantized);
    samples_close(&all);
    plan_close(&todo);
    return done;
}
