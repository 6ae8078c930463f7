#include "api/prepack.h"

enum { DEFAULT_MAX_PLANS = 32 };

static og_status read_options(const og_graph *graph, const og_session_options *given,
                              og_program_options *out, og_error *err) {
    og_session_options options;
    OG_TRY(og_read_struct("og_session_options", given, &options, sizeof options, err));
    if (options.precision != OG_DTYPE_UNSET && options.precision != OG_F32 &&
        options.precision != OG_BF16)
        return og_fail(err, OG_INVALID_ARGUMENT, "the precision must be float32 or bfloat16");
    *out = (og_program_options){.precision = options.precision,
                                .context = graph->editor->context,
                                .pool = graph->editor->context->pool,
                                .tracer = {options.trace, options.trace_state},
                                .disabled = options.disabled,
                                .knobs = options.knobs,
                                .knob_count = options.knob_count,
                                .max_plans =
                                    options.max_plans ? options.max_plans : DEFAULT_MAX_PLANS};
    OG_TRY(og_cpu_isa(&out->isa, err));
    return og_choose_engines(graph, &options, out, err);
}

static og_status prepare(og_session *session, const og_program_options *options, og_error *err) {
    og_graph *graph = session->graph;
    og_bytes packed;
    OG_TRY(og_open_weights(graph, options, &packed, err));
    OG_TRY(og_describe_ports(session, err));
    if (graph->options.override_shapes)
        OG_TRY(og_forget_lengths(graph, err));
    session->has_program = true;
    OG_TRY(og_program_init(&session->program, graph, options, err));
    OG_TRY(og_lend_packed(&session->program, packed, err));
    session->program.options.optimize |=
        og_find_knob(&session->program, "reference.rules", NULL)->b;
    if (!graph->options.override_shapes)
        OG_TRY(og_refine_outputs(session, err));
    return og_report_model(session, err);
}

/* Takes over the graph, even if it fails. `path` is for messages, and may be NULL. */
static og_status open_session(og_graph *graph, const char *path, const og_session_options *given,
                              og_session **out_session, og_error *err) {
    og_session *session = og_allocate(graph->arena->allocator, sizeof *session);
    if (session == NULL) {
        og_graph_destroy(graph);
        return og_fail_no_memory(err);
    }
    *session = (og_session){.arena = {.allocator = graph->arena->allocator}, .graph = graph};
    og_program_options options;
    og_status status = out_session != NULL
                           ? read_options(graph, given, &options, err)
                           : og_fail(err, OG_INVALID_ARGUMENT, "out_session is NULL");
    if (status == OG_OK && (status = prepare(session, &options, err)) != OG_OK && path != NULL)
        og_error_prefix(err, "%s", path);
    if (status == OG_OK)
        *out_session = session;
    else
        og_session_close(session);
    return status;
}

og_status og_session_open(og_context *context, const char *path, const og_session_options *options,
                          og_session **out_session, og_error *err) {
    og_graph *graph = NULL;
    og_session_options known;
    OG_TRY(og_read_struct("og_session_options", options, &known, sizeof known, err));
    OG_TRY(og_graph_load_with(context, path, known.load, &graph, err));
    return open_session(graph, path, options, out_session, err);
}

og_status og_session_open_memory(og_context *context, const void *bytes, size_t size,
                                 const og_session_options *options, og_session **out_session,
                                 og_error *err) {
    if (bytes == NULL && size > 0)
        return og_fail(err, OG_INVALID_ARGUMENT, "bytes is NULL");
    og_graph *graph = NULL;
    og_session_options known;
    OG_TRY(og_read_struct("og_session_options", options, &known, sizeof known, err));
    const og_model_source source = {NULL, {size ? bytes : "", size}, .options = known.load};
    OG_TRY(og_load_model(context, &source, &graph, err));
    return open_session(graph, NULL, options, out_session, err);
}

og_status og_session_open_graph(const og_graph *graph, const og_session_options *options,
                                og_session **out_session, og_error *err) {
    og_graph *clone = NULL;
    OG_TRY(og_graph_validate(graph, err));
    OG_TRY(og_graph_clone(graph, &clone, err));
    return open_session(clone, NULL, options, out_session, err);
}

void og_session_trim(og_session *session) {
    og_program_trim(&session->program);
}

void og_session_close(og_session *session) {
    if (session == NULL)
        return;
    if (session->has_program)
        og_program_release(&session->program);
    og_graph_destroy(session->graph);
    og_arena_release(&session->arena);
    og_release(session->arena.allocator, session, sizeof *session);
}
