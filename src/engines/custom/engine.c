#include "engines/custom/engine.h"

#include <math.h>

/* Far above any real memory, and far below where sums of sizes overflow. */
#define LARGEST_SCRATCH ((size_t)1 << 50)

static const og_custom_engine *callbacks_of(const og_engine *engine) {
    const char *registered = (const char *)engine - offsetof(og_registered_engine, engine);
    return &((const og_registered_engine *)registered)->callbacks;
}

/* The planner sees to views, writes and what folds by itself. */
static double cost(const og_engine *self, const og_node *node) {
    if (node->op->view != NULL ||
        (node->op->traits & (OG_TRAIT_WRITES | OG_TRAIT_READS_ONLY_TYPES)))
        return INFINITY;
    const og_custom_engine *own = callbacks_of(self);
    const double estimate = own->cost(own->state, node);
    return estimate >= 0 ? estimate : INFINITY;
}

static bool accepts(const og_engine *self, const og_node *node) {
    return isfinite(cost(self, node));
}

static bool fuses(const og_engine *self, const og_group *group, const og_node *producer) {
    const og_custom_engine *own = callbacks_of(self);
    return own->fuses(own->state, group->nodes, (size_t)group->node_count, producer);
}

typedef struct kernel {
    og_engine_group group; /* first, so that the one leads to the other */
    og_arena *arena;       /* NULL once it is compiled */
    const og_custom_engine *engine;
    const void *prepared;
} kernel;

static void *allocate(const og_engine_group *group, size_t size) {
    og_arena *arena = ((const kernel *)group)->arena;
    return arena != NULL ? og_arena_alloc(arena, size, 1) : NULL;
}

typedef struct execution {
    og_engine_call call; /* first, likewise */
    const og_call_args *args;
} execution;

static void run_tasks(const og_engine_call *call, int64_t count, og_task *task, const void *job) {
    const og_call_args *args = ((const execution *)call)->args;
    og_pool_run(args->pool, count, task, job, args->cancel);
}

static og_status pass_on(const kernel *k, og_status status, og_error *cause, og_error *err) {
    cause->message[sizeof cause->message - 1] = '\0';
    return status == OG_OK ? OG_OK
                           : og_fail(err, status, "engine '%s': %s", k->engine->name,
                                     cause->message[0] != '\0' ? cause->message : "it failed");
}

static og_status run(const void *params, const og_call_args *args, og_error *err) {
    const kernel *k = params;
    const execution e = {{sizeof e.call, &k->group, k->prepared,
                          (const void *const *)args->operands,
                          args->operands + k->group.input_count, args->scratch, run_tasks},
                         args};
    og_error cause;
    cause.message[0] = '\0';
    return pass_on(k, k->engine->execute(k->engine->state, &e.call, &cause), &cause, err);
}

static og_status prepare(kernel *k, size_t *out_scratch_bytes, og_error *err) {
    og_error cause = {0};
    const og_custom_engine *own = k->engine;
    const og_status status =
        own->compile == NULL
            ? OG_OK
            : own->compile(own->state, &k->group, &k->prepared, out_scratch_bytes, &cause);
    k->arena = NULL;
    if (status == OG_OK && *out_scratch_bytes > LARGEST_SCRATCH)
        return og_fail(err, OG_NO_MEMORY, "engine '%s' asks for %zu bytes of scratch", own->name,
                       *out_scratch_bytes);
    return pass_on(k, status, &cause, err);
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *out_call,
                         og_error *err) {
    const int count = group->input_count + group->output_count;
    kernel *k = OG_NEW(compiler->arena, kernel, 1);
    const og_value **values = OG_NEW(compiler->arena, const og_value *, count);
    if (k == NULL || values == NULL)
        return og_fail_no_memory(err);
    for (int i = 0; i < count; i++)
        values[i] = group->inputs[i].value;
    *k = (kernel){.group = {.struct_size = sizeof k->group,
                            .node_count = (size_t)group->node_count,
                            .nodes = group->nodes,
                            .input_count = (size_t)group->input_count,
                            .output_count = (size_t)group->output_count,
                            .inputs = values,
                            .outputs = values + group->input_count,
                            .knobs = compiler->knobs,
                            .allocate = allocate},
                  .arena = compiler->arena,
                  .engine = callbacks_of(compiler->engine)};
    *out_call = (og_call){run, k, k->engine->name};
    return prepare(k, &out_call->scratch_bytes, err);
}

void og_adapt_engine(og_registered_engine *registered) {
    const og_custom_engine *own = &registered->callbacks;
    registered->engine = (og_engine){.struct_size = sizeof(og_engine),
                                     .version = OG_ENGINE_VERSION,
                                     .name = own->name,
                                     .description = own->description,
                                     .takes_ops_as_written = true,
                                     .knobs = own->knobs,
                                     .knob_count = own->knob_count,
                                     .cost = cost,
                                     .accepts = accepts,
                                     .fuses = own->fuses != NULL ? fuses : NULL,
                                     .choose_layouts = og_choose_dense_layouts,
                                     .compile = compile};
}
