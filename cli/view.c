/* opgraph view: writes a view of a model, or opens Netron on one. */
#include "commands.h"
#include "model.h"
#include "netron.h"
#include "text.h"

#include <ftw.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

static const struct {
    const char *extension;
    og_view_format format;
} formats[] = {{".onnx", OG_VIEW_ONNX},
               {".json", OG_VIEW_ONNX_JSON},
               {".dot", OG_VIEW_DOT},
               {".txt", OG_VIEW_TEXT}};

static bool find_format(const char *path, og_view_format *out_format) {
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension != NULL && i < sizeof formats / sizeof *formats; i++) {
        *out_format = formats[i].format;
        if (strcasecmp(extension, formats[i].extension) == 0)
            return true;
    }
    return false;
}

static bool is_stage(const options *opts, const char *stage) {
    return strcmp(opts->stage != NULL ? opts->stage : "fused", stage) == 0;
}

static bool is_same_file(const char *first, const char *second) {
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool check_view_options(const options *opts, og_error *err) {
    if (!is_stage(opts, "imported") && !is_stage(opts, "optimized") && !is_stage(opts, "fused"))
        return fail(err, "--stage takes imported, optimized or fused, not '%s'", opts->stage);
    og_view_format format;
    if (opts->output != NULL && !find_format(opts->output, &format))
        return fail(err, "--output takes a .onnx, .json, .dot or .txt file, not '%s'",
                    opts->output);
    if (opts->output != NULL && is_same_file(opts->output, opts->model))
        return fail(err, "--output is the model itself, which a view must not replace");
    return !opts->profile || is_stage(opts, "fused") ||
           fail(err, "--profile times fused groups, so it needs --stage fused");
}

/* No session is opened, so the model need not compile. */
static bool view_imported(workload *work, const og_view_options *how, const char *path,
                          og_error *err) {
    const options *opts = work->opts;
    og_graph *graph = NULL;
    const bool done = open_context(opts, &work->context, err) &&
                      load_graph(opts, work->context, &graph, err) &&
                      og_graph_view(graph, how, path, err) == OG_OK;
    og_graph_destroy(graph);
    return done;
}

/* Warms the run up, and gives as many executions as take about a second. */
static bool count_executions(og_run *run, size_t *out_count, og_error *err) {
    if (og_run_execute(run, err) != OG_OK)
        return false;
    const double start = now_ms();
    if (og_run_execute(run, err) != OG_OK)
        return false;
    *out_count = (size_t)fmin(fmax(1000 / (now_ms() - start), 3), 100);
    return true;
}

static bool write_view(workload *work, const char *path, og_error *err) {
    const options *opts = work->opts;
    og_view_options how = {sizeof how, .omit_weights = opts->no_weights, .flat = opts->flat,
                           .ungrouped = is_stage(opts, "optimized"), .warn = opts->load.warn};
    find_format(path, &how.format);
    if (is_stage(opts, "imported"))
        return view_imported(work, &how, path, err);
    return workload_open(work, opts, err) && bind_inputs(work, err) &&
           (!opts->profile || count_executions(work->run, &how.timed_executions, err)) &&
           og_run_view(work->run, &how, path, err) == OG_OK;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info, (void)kind, (void)place;
    return remove(path);
}

/* Netron serves the file's whole folder, so it gets one of its own. */
static bool open_view(workload *work, og_error *err) {
    const char *temporary = getenv("TMPDIR");
    char folder[PATH_MAX] = "", path[PATH_MAX] = "";
    append(folder, sizeof folder, "%s/opgraph-XXXXXX",
           temporary != NULL && temporary[0] != '\0' ? temporary : "/tmp");
    if (mkdtemp(folder) == NULL)
        return fail(err, "cannot make the folder %s: %m", folder);
    append(path, sizeof path, "%s/view.onnx", folder);
    const bool done = write_view(work, path, err) && show_in_netron(path, err);
    nftw(folder, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
    return done;
}

bool view_command(workload *work, og_error *err) {
    const char *output = work->opts->output;
    return output != NULL ? write_view(work, output, err) : open_view(work, err);
}
