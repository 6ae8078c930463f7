/* Engine choices and plans. A plan is a pool of runs. */
#include "api/run_pool.h"
#include "descriptor/kinds.h"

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

/* Compiles for the declared shapes, if they are fixed. That reads no elements, other than a scalar
 * that is passed by value, so one word stands in for every buffer. */
static og_status compile_ahead(og_run *run, og_error *err) {
    for (size_t i = 0; i < og_session_input_count(run->session); i++) {
        const og_port *port = og_session_input(run->session, i);
        if (port->has_default)
            continue;
        if (!og_port_is_fixed(port))
            return OG_OK;
        OG_TRY(og_run_bind_uid(run, port->uid, og_stand_in(), err));
    }
    return og_run_prepare(run, err);
}

static og_status prepare_pool(og_run_pool *pool, og_error *err) {
    og_run *run = NULL;
    OG_TRY(og_run_pool_take(pool, &run, err));
    const og_status status = compile_ahead(run, err);
    og_run_pool_return(pool, run);
    return status;
}

og_status og_finalize_plan(og_descriptor *plan, og_error *err) {
    const og_descriptor *choice = item_of(plan, OG_PLAN_CHOICE);
    if (choice == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "OG_PLAN_CHOICE is not set");
    const int64_t engine = og_field_int(og_field_of(choice, OG_CHOICE_ENGINE));
    if (!og_slot_put(plan, OG_PLAN_ENGINE, OG_TAG_INT, 1, &engine))
        return og_fail_no_memory(err);
    const og_graph *graph = item_of(choice, OG_CHOICE_GRAPH)->graph;
    const og_session_options options = {sizeof options, engine_with_id(graph, engine)};
    og_run_pool *pool = NULL;
    OG_TRY(og_run_pool_open(graph, &options, &pool, err));
    const og_status status = prepare_pool(pool, err);
    if (status == OG_OK)
        plan->runs = pool;
    else
        og_run_pool_close(pool);
    return status;
}

og_status og_descriptor_execute(const og_descriptor *plan, const og_descriptor *pack,
                                og_error *err) {
    OG_TRY(og_check_descriptor(plan, OG_DESCRIPTOR_PLAN, true, err));
    OG_TRY(og_check_descriptor(pack, OG_DESCRIPTOR_VARIANT_PACK, true, err));
    og_run *run = NULL;
    OG_TRY(og_run_pool_take(plan->runs, &run, err));
    og_status status = og_bind_pack(pack, run, err);
    if (status == OG_OK)
        status = og_run_execute(run, err);
    og_run_pool_return(plan->runs, run);
    return status;
}
