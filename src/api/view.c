/* Views of graphs and of runs. */
#include "api/handles.h"

#include "formats/view/plans.h"
#include "formats/view/write.h"

#include <locale.h>

/* A view of `run`, or of `model` as it is if that is NULL. */
typedef struct request {
    const og_graph *model;
    og_run *run;
    og_view_options options;
    const og_plan_report *report;
} request;

static og_status draw(const request *r, og_picture *picture, og_error *err) {
    if (r->run == NULL) {
        og_picture_graph(picture, r->model);
        return OG_OK;
    }
    const og_session *session = r->run->session;
    const og_planned_run planned = {&r->run->runner,
                                    r->run->inputs,
                                    session->inputs.items,
                                    session->outputs.items,
                                    r->report,
                                    .shows_groups = !r->options.ungrouped,
                                    .needs_weights = og_is_onnx_view(r->options.format) &&
                                                     !r->options.omit_weights};
    return og_picture_plans(picture, &planned, err);
}

/* Numbers are written with a point, whatever the caller's locale. */
static og_status draw_and_write(const request *r, og_target *target, og_error *err) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (plain == (locale_t)0)
        return og_fail_no_memory(err);
    locale_t callers = uselocale(plain);
    og_arena arena = {r->model->arena->allocator};
    og_picture picture = {{&arena}};
    og_status status = draw(r, &picture, err);
    if (status == OG_OK && !r->options.flat)
        og_fold_repeats(&picture);
    if (status == OG_OK)
        status = og_write_picture(&picture, r->model, &r->options, target, err);
    og_arena_release(&arena);
    uselocale(callers);
    freelocale(plain);
    return status != OG_OK && target->path != NULL ? og_error_wrap(err, status, "%s", target->path)
                                                   : status;
}

static og_status prepare(request *r, og_error *err) {
    const og_view_options *options = &r->options;
    if ((unsigned)options->format > OG_VIEW_DOT)
        return og_fail(err, OG_INVALID_ARGUMENT, "%d is no og_view_format", (int)options->format);
    if (options->timed_executions > 0 && (r->run == NULL || options->ungrouped))
        return og_fail(err, OG_INVALID_ARGUMENT, "only a view of fused groups can show times");
    if (options->timed_executions > 0)
        return og_run_profile(r->run, options->timed_executions, &r->report, err);
    if (r->run != NULL)
        return og_run_report(r->run, &r->report, err);
    if (!og_is_onnx_view(options->format))
        return OG_OK;
    OG_TRY(og_graph_validate(r->model, err));
    return options->omit_weights ? OG_OK : og_check_storages(r->model, err);
}

static og_status view(request r, const og_view_options *options, og_target *target, og_error *err) {
    if (r.model == NULL && r.run == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "the graph or run is NULL");
    if (r.run != NULL)
        r.model = r.run->session->graph;
    OG_TRY(og_read_struct("og_view_options", options, &r.options, sizeof r.options, err));
    OG_TRY(prepare(&r, err));
    return draw_and_write(&r, target, err);
}

static og_status view_in_file(request r, const og_view_options *options, const char *path,
                              og_error *err) {
    if (path == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "path is NULL");
    return view(r, options, &(og_target){path}, err);
}

static og_status view_in_memory(request r, const og_view_options *options, void **out_bytes,
                                size_t *out_size, og_error *err) {
    if (out_bytes == NULL || out_size == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "out_bytes or out_size is NULL");
    og_target target = {0};
    OG_TRY(view(r, options, &target, err));
    *out_bytes = target.bytes;
    *out_size = target.size;
    return OG_OK;
}

og_status og_graph_view(const og_graph *graph, const og_view_options *options, const char *path,
                        og_error *err) {
    return view_in_file((request){graph}, options, path, err);
}

og_status og_run_view(og_run *run, const og_view_options *options, const char *path,
                      og_error *err) {
    return view_in_file((request){.run = run}, options, path, err);
}

og_status og_graph_view_memory(const og_graph *graph, const og_view_options *options,
                               void **out_bytes, size_t *out_size, og_error *err) {
    return view_in_memory((request){graph}, options, out_bytes, out_size, err);
}

og_status og_run_view_memory(og_run *run, const og_view_options *options, void **out_bytes,
                             size_t *out_size, og_error *err) {
    return view_in_memory((request){.run = run}, options, out_bytes, out_size, err);
}
