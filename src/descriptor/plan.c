/* Engine choices and plans. A plan is a session, with a run for each thread that is in it. */
#include "api/handles.h"
#include "descriptor/kinds.h"

#include <pthread.h>

static size_t rank_engines(const og_graph *graph, int64_t *ids) {
    const char *names[OG_MAX_ENGINES];
    const size_t count = og_graph_rank_engines(graph, names, OG_MAX_ENGINES);
    for (size_t i = 0; i < count; i++)
        ids[i] = og_name_id(names[i]);
    return count;
}

/* NULL if there is none. */
static const char *engine_with_id(const og_graph *graph, int64_t id) {
    og_engine_info engine = {sizeof engine};
    for (size_t i = 0; og_engine_get_info(graph->editor->context, i, &engine); i++)
        if (og_name_id(engine.name) == id)
            return engine.name;
    return NULL;
}

static const og_descriptor *item_of(const og_descriptor *d, int id) {
    return og_field_descriptor(og_field_of(d, id), 0);
}

og_status og_finalize_choice(og_descriptor *choice, og_error *err) {
    const og_descriptor *graph = item_of(choice, OG_CHOICE_GRAPH);
    if (graph == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "OG_CHOICE_GRAPH is not set");
    int64_t ids[OG_MAX_ENGINES] = {0};
    const size_t count = rank_engines(graph->graph, ids);
    const og_field wanted = og_field_of(choice, OG_CHOICE_ENGINE);
    const int64_t id = wanted.count > 0 ? og_field_int(wanted) : ids[0];
    if (engine_with_id(graph->graph, id) == NULL)
        return og_fail(err, OG_UNSUPPORTED, "no engine has the id %" PRId64, id);
    if (!og_slot_put(choice, OG_CHOICE_ENGINE, OG_TAG_INT, 1, &id) ||
        !og_slot_put(choice, OG_CHOICE_ENGINES, OG_TAG_INT, count, ids))
        return og_fail_no_memory(err);
    return OG_OK;
}

typedef struct pooled_run {
    og_run *run;
    struct pooled_run *next;
} pooled_run;

typedef struct og_executor {
    const og_allocator *allocator;
    og_session *session;
    pthread_mutex_t mutex;
    pooled_run *idle;
} og_executor;

static og_status take_run(og_executor *executor, pooled_run **out_run, og_error *err) {
    pthread_mutex_lock(&executor->mutex);
    pooled_run *taken = executor->idle;
    if (taken != NULL)
        executor->idle = taken->next;
    pthread_mutex_unlock(&executor->mutex);
    if (taken == NULL) {
        if ((taken = og_allocate(executor->allocator, sizeof *taken)) == NULL)
            return og_fail_no_memory(err);
        const og_status status = og_run_create(executor->session, &taken->run, err);
        if (status != OG_OK) {
            og_release(executor->allocator, taken, sizeof *taken);
            return status;
        }
    }
    *out_run = taken;
    return OG_OK;
}

static void return_run(og_executor *executor, pooled_run *run) {
    pthread_mutex_lock(&executor->mutex);
    run->next = executor->idle;
    executor->idle = run;
    pthread_mutex_unlock(&executor->mutex);
}

void og_destroy_executor(og_executor *executor) {
    if (executor == NULL)
        return;
    while (executor->idle != NULL) {
        pooled_run *done = executor->idle;
        executor->idle = done->next;
        og_run_destroy(done->run);
        og_release(executor->allocator, done, sizeof *done);
    }
    og_session_close(executor->session);
    pthread_mutex_destroy(&executor->mutex);
    og_release(executor->allocator, executor, sizeof *executor);
}

/* Compiles for the declared shapes, if they are fixed. That reads no elements, other than a scalar
 * that is passed by value, so one word stands in for every buffer. */
static og_status compile_ahead(og_run *run, og_error *err) {
    static int64_t stand_in;
    for (size_t i = 0; i < og_session_input_count(run->session); i++) {
        const og_port *port = og_session_input(run->session, i);
        if (port->has_default)
            continue;
        if (!og_port_is_fixed(port))
            return OG_OK;
        OG_TRY(og_run_bind_uid(run, port->uid, &stand_in, err));
    }
    return og_run_prepare(run, err);
}

static og_status start_executor(og_executor *executor, const og_descriptor *choice, int64_t engine,
                                og_error *err) {
    const og_graph *graph = item_of(choice, OG_CHOICE_GRAPH)->graph;
    const og_session_options options = {sizeof options, engine_with_id(graph, engine)};
    OG_TRY(og_session_open_graph(graph, &options, &executor->session, err));
    OG_TRY(take_run(executor, &executor->idle, err));
    executor->idle->next = NULL;
    return compile_ahead(executor->idle->run, err);
}

og_status og_finalize_plan(og_descriptor *plan, og_error *err) {
    const og_descriptor *choice = item_of(plan, OG_PLAN_CHOICE);
    if (choice == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "OG_PLAN_CHOICE is not set");
    const int64_t engine = og_field_int(og_field_of(choice, OG_CHOICE_ENGINE));
    const og_allocator *allocator = &plan->context->allocator;
    og_executor *executor = NULL;
    if (!og_slot_put(plan, OG_PLAN_ENGINE, OG_TAG_INT, 1, &engine) ||
        (executor = og_allocate(allocator, sizeof *executor)) == NULL)
        return og_fail_no_memory(err);
    *executor = (og_executor){allocator};
    pthread_mutex_init(&executor->mutex, NULL);
    const og_status status = start_executor(executor, choice, engine, err);
    if (status == OG_OK)
        plan->executor = executor;
    else
        og_destroy_executor(executor);
    return status;
}

og_status og_descriptor_execute(const og_descriptor *plan, const og_descriptor *pack,
                                og_error *err) {
    OG_TRY(og_check_descriptor(plan, OG_DESCRIPTOR_PLAN, true, err));
    OG_TRY(og_check_descriptor(pack, OG_DESCRIPTOR_VARIANT_PACK, true, err));
    pooled_run *taken = NULL;
    OG_TRY(take_run(plan->executor, &taken, err));
    og_status status = og_bind_pack(pack, taken->run, err);
    if (status == OG_OK)
        status = og_run_execute(taken->run, err);
    return_run(plan->executor, taken);
    return status;
}
