/* A program, and its bounded cache of plans. */
#include "plan/compile.h"

#include "base/context.h"
#include "base/fork.h"
#include "ops/ops.h"
#include "plan/device.h"

/* Copies the source through the builder, which folds constants and merges equal nodes. */
static og_status simplify(const og_graph *source, og_graph *graph, og_arena *scratch,
                          og_error *err) {
    og_map known = {.arena = scratch};
    og_evaluator evaluator = {.kept = {.arena = scratch}};
    og_builder b = {.graph = graph, .evaluator = &evaluator, .known = &known, .err = err};
    og_value **inputs = OG_NEW(scratch, og_value *, source->inputs.count);
    if (inputs == NULL)
        return og_fail_no_memory(err);
    for (size_t i = 0; i < source->inputs.count; i++) {
        const og_value *input = source->inputs.items[i].value;
        inputs[i] = og_ir_add_input(graph, input->type, input->name);
        if (inputs[i] == NULL)
            return og_fail_no_memory(err);
    }
    return og_build_whole_graph(&b, source, inputs);
}

og_status og_program_init(og_program *program, const og_graph *source,
                          const og_program_options *options, og_error *err) {
    *program = (og_program){.options = *options,
                            .source = source,
                            .arena = {.allocator = source->arena->allocator},
                            .store = {.entries = {.arena = &program->arena}},
                            .uploads = {.arena = &program->arena},
                            .plans = {.arena = &program->arena}};
    pthread_mutex_init(&program->mutex, NULL);
    for (int i = 0; i < options->engine_count; i++) {
        const og_engine *engine = options->engines[i];
        const bool lacks_device = engine->memory != OG_HOST_MEMORY &&
                                  (engine != options->favourite || engine->open == NULL);
        if (engine->version != OG_ENGINE_VERSION || lacks_device)
            return og_fail(err, OG_UNSUPPORTED, "engine '%s' %s", engine->name,
                           lacks_device ? "needs device memory" : "has another interface version");
    }
    if (!og_rulebook_init(&program->rules, options->context, &program->arena))
        return og_fail_no_memory(err);
    program->rules.tracer = options->tracer;
    OG_TRY(og_read_settings(program, err));
    OG_TRY(og_open_device(program, err));
    og_graph *graph = og_ir_create(&program->arena);
    int *results = OG_NEW(&program->arena, int, source->outputs.count);
    if (graph == NULL || results == NULL)
        return og_fail_no_memory(err);
    for (size_t i = 0; i < source->outputs.count; i++)
        results[i] = (int)i;
    program->first_stage = (og_stage){.graph = graph, .results = results};

    og_arena scratch = {.allocator = program->arena.allocator};
    og_status status = simplify(source, graph, &scratch, err);
    if (status == OG_OK)
        status = og_assign_engines(program, graph, err);
    if (status == OG_OK)
        status = og_cut_segments(graph, &scratch, err);
    og_arena_release(&scratch);
    return status == OG_OK ? og_find_caches(program, err) : status;
}

static void drop(og_program *program, og_plan *plan) {
    while (plan != NULL && --plan->holders == 0) {
        og_plan *parent = plan->parent;
        for (size_t i = 0; i < plan->constants.count; i++)
            og_store_drop(&program->store, plan->constants.items[i]);
        og_release_calls(program, plan);
        og_arena_release(&plan->arena);
        og_release(program->arena.allocator, plan, sizeof *plan);
        plan = parent;
    }
}

static void unlink_plan(og_program *program, og_plan *plan) {
    *(plan->newer != NULL ? &plan->newer->older : &program->newest) = plan->older;
    *(plan->older != NULL ? &plan->older->newer : &program->oldest) = plan->newer;
}

static void link_as_newest(og_program *program, og_plan *plan) {
    plan->newer = NULL;
    plan->older = program->newest;
    *(plan->older != NULL ? &plan->older->newer : &program->oldest) = plan;
    program->newest = plan;
}

static void evict(og_program *program, og_plan *plan) {
    unlink_plan(program, plan);
    og_map_remove(&program->plans, plan->key);
    drop(program, plan);
}

static void trim_cache(og_program *program, size_t most) {
    while (program->plans.count > most)
        evict(program, program->oldest);
}

/* A plan that goes may have been the last to hold its parent, hence the further rounds. */
void og_program_trim(og_program *program) {
    og_lock(&program->mutex, NULL);
    for (size_t before = 0; before != program->plans.count;) {
        before = program->plans.count;
        for (og_plan *plan = program->newest, *older; plan != NULL; plan = older) {
            older = plan->older;
            if (plan->holders == 1)
                evict(program, plan);
        }
    }
    og_unlock(&program->mutex);
}

/* Each later stage brings room for two plans, as for both ways of an If. */
static size_t capacity_of(const og_program *program) {
    const size_t asked = program->options.max_plans;
    return (asked < SIZE_MAX / 2 ? asked : SIZE_MAX / 2) + 2 * program->later_stages;
}

void og_program_release(og_program *program) {
    trim_cache(program, 0);
    if (program->device != NULL)
        program->device->close(program->device);
    pthread_mutex_destroy(&program->mutex);
    og_arena_release(&program->arena);
}

static og_key add_layout(og_key key, const og_binding *input) {
    key = og_key_add_type(key, &input->type);
    for (int axis = 0; axis < input->type.rank; axis++)
        if (input->type.dims[axis] > 1)
            key = og_key_add(key, (uint64_t)input->strides[axis]);
    return key;
}

/* A small one goes by its contents, as a run may hold it in a copy of its own. */
og_key og_constant_input_key(const og_binding *input, size_t index) {
    if (og_type_count(&input->type) > OG_SMALL_CONSTANT)
        return add_layout(og_key_add(og_key_add((og_key){0}, index), (uintptr_t)input->data),
                          input);
    uint64_t elements[OG_SMALL_CONSTANT];
    og_binding_copy_dense(input, elements);
    return og_key_add_bytes((og_key){0}, elements, og_type_bytes(&input->type));
}

og_key og_plan_key(const og_stage *stage, const og_binding *inputs) {
    og_key key = stage->key;
    for (size_t i = 0; i < stage->graph->inputs.count; i++) {
        const og_binding *input = &inputs[i];
        if (input->fallback != NULL) {
            key = og_key_add(key, 0);
            continue;
        }
        key = add_layout(key, input);
        if (input->is_constant)
            key = og_key_add_key(key, og_constant_input_key(input, i));
        if (stage->decides != NULL && stage->decides[i])
            key = og_key_add_bytes(key, input->data, og_type_bytes(&input->type));
    }
    return key;
}

static void log_plan(const og_program *program, const og_plan *plan) {
    const og_program_options *options = &program->options;
    const og_engine *last_resort = options->engines[options->engine_count - 1];
    const char *name = program->source->options.name != NULL ? program->source->options.name : "";
    og_log(options->context, OG_LOG_INFO,
           "model '%s': compiled a plan of %zu steps and %zu bytes of workspace; %zu are cached",
           name, plan->steps.count, plan->workspace_bytes, program->plans.count);
    for (size_t i = 0; i < plan->steps.count && options->engine_count > 1; i++) {
        const og_step *step = &plan->steps.items[i];
        if (step->engine == last_resort && step->group->node_count > 0 &&
            step->group->nodes[0]->op->flops != NULL)
            og_log(options->context, OG_LOG_WARNING, "model '%s': %s runs on the slow %s engine",
                   name, og_node_text(step->group->nodes[0]).text, last_resort->name);
    }
}

static og_status add_plan(og_program *program, og_plan *parent, const og_stage *stage,
                          const og_binding *inputs, og_key key, const atomic_bool *cancel,
                          og_plan **out_plan, og_error *err) {
    og_plan *plan = og_allocate(program->arena.allocator, sizeof *plan);
    if (plan == NULL)
        return og_fail_no_memory(err);
    *plan = (og_plan){.arena = {.allocator = program->arena.allocator},
                      .key = key,
                      .holders = 1, /* the cache */
                      .parent = parent};
    if (parent != NULL)
        parent->holders++;
    og_status status = og_compile(program, stage, inputs, cancel, plan, err);
    if (status == OG_OK && !og_map_put(&program->plans, key, plan))
        status = og_fail_no_memory(err);
    if (status != OG_OK) {
        drop(program, plan);
        return status;
    }
    if (!plan->is_refused)
        log_plan(program, plan);
    *out_plan = plan;
    return OG_OK;
}

og_status og_program_get_plan(og_program *program, og_plan *parent, const og_stage *stage,
                              const og_binding *inputs, const atomic_bool *cancel,
                              og_plan **out_plan, og_error *err) {
    const og_key key = og_plan_key(stage, inputs);
    og_status status = OG_OK;
    if (!og_lock(&program->mutex, cancel))
        return og_fail(err, OG_CANCELLED, "the run was cancelled while another was compiling");
    og_plan *plan = og_map_get(&program->plans, key);
    if (plan != NULL)
        unlink_plan(program, plan);
    else
        status = add_plan(program, parent, stage, inputs, key, cancel, &plan, err);
    if (status == OG_OK) {
        link_as_newest(program, plan);
        plan->holders++;
        *out_plan = plan;
        /* Only now, so that the packed weights which old and new plans share are never let go. */
        trim_cache(program, capacity_of(program));
    }
    og_unlock(&program->mutex);
    return status;
}

void og_program_note_stages(og_program *program, size_t later_stages) {
    for (size_t most = program->later_stages; most < later_stages;)
        if (atomic_compare_exchange_weak(&program->later_stages, &most, later_stages))
            return;
}

/* Only its last holder takes the mutex, and so may have to wait for another thread's compile. */
void og_program_drop_plan(og_program *program, og_plan *plan) {
    if (plan == NULL)
        return;
    for (size_t holders = plan->holders; holders > 1;)
        if (atomic_compare_exchange_weak(&plan->holders, &holders, holders - 1))
            return;
    og_lock(&program->mutex, NULL);
    drop(program, plan);
    og_unlock(&program->mutex);
}
