/* A compiled partition is a session of the partition's nodes, with fixed ports. */
#include "api/partition.h"
#include "api/run_pool.h"

struct og_compiled_partition {
    og_arena arena;
    og_run_pool *pool;
    og_run *surveyor; /* never executes; it holds the first plan, and the report on that */
    const og_tensor **inputs, **outputs; /* NULL for an input that is left at its default */
    og_compiled_partition_info info;
};

/* A description without data; NULL if there is no memory. */
static const og_tensor *describe(og_arena *arena, const og_binding *given) {
    const og_binding *own = og_arena_copy(arena, given, 1, sizeof *given);
    if (own == NULL)
        return NULL;
    const og_tensor tensor = {sizeof tensor, own->type.dtype, own->type.rank, own->type.dims,
                              own->strides};
    return og_arena_copy(arena, &tensor, 1, sizeof tensor);
}

static og_status read_input(og_compiled_partition *c, size_t index, const og_tensor *given,
                            og_error *err) {
    const og_session *session = c->pool->session;
    og_tensor tensor;
    OG_TRY(og_read_struct("og_tensor", given, &tensor, sizeof tensor, err));
    if (tensor.data == NULL || session->graph->inputs.items[index].value->role != OG_ROLE_CONSTANT)
        tensor.data = og_stand_in();
    OG_TRY(og_run_bind_input(c->surveyor, session->inputs.items[index].name, &tensor, err));
    og_binding as_given; /* the run may hold a dense copy */
    OG_TRY(og_binding_read(&tensor, &as_given, err));
    c->inputs[index] = describe(&c->arena, &as_given);
    return c->inputs[index] != NULL ? OG_OK : og_fail_no_memory(err);
}

/* Binds the output if its shape is given. A layout other than row-major is left to the plan, which
 * may well choose the same; if it does not, the run copies. */
static og_status read_output(og_compiled_partition *c, size_t index, const og_tensor *given,
                             bool *out_is_free, og_error *err) {
    og_tensor tensor;
    OG_TRY(og_read_struct("og_tensor", given, &tensor, sizeof tensor, err));
    *out_is_free = given == NULL;
    if (given == NULL || tensor.rank == OG_UNKNOWN)
        return OG_OK;
    tensor.data = og_stand_in();
    OG_TRY(
        og_run_bind_output(c->surveyor, c->pool->session->outputs.items[index].name, &tensor, err));
    *out_is_free = !og_binding_is_dense(&c->surveyor->buffers[index]);
    return OG_OK;
}

/* NULL if the output belongs to a later stage. */
static const og_binding *planned_output(const og_frame *frame, size_t index) {
    for (size_t i = 0; i < frame->plan->graph->outputs.count; i++)
        if (frame->plan->results[i] == (int)index)
            return &frame->outputs[i];
    return NULL;
}

/* The whole graph may know a shape that the partition alone leaves to its inputs' elements. */
static og_status settle_output(og_compiled_partition *c, size_t index, const og_value *value,
                               og_error *err) {
    const og_session *session = c->pool->session;
    const char *name = session->outputs.items[index].name;
    const og_binding *given = c->surveyor->results[index].buffer;
    const og_binding *planned = planned_output(&c->surveyor->runner.first, index);
    og_binding inferred = {*value->type};
    if (session->graph->options.override_shapes)
        inferred.type = og_type_unknown(value->type->dtype, value->type->rank);
    if (planned != NULL)
        inferred = *planned;
    else if (og_type_is_static(&inferred.type))
        og_dense_strides(inferred.type.rank, inferred.type.dims, inferred.strides);
    else if (given == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT,
                       "the shape of output '%s' depends on an input's elements, so give it", name);
    if (given != NULL && og_shapes_conflict(&given->type, &inferred.type))
        return og_fail(err, OG_INVALID_ARGUMENT, "output '%s' has shape %s, not %s", name,
                       og_shape_text(&inferred.type).text, og_shape_text(&given->type).text);
    c->outputs[index] = describe(&c->arena, given != NULL ? given : &inferred);
    return c->outputs[index] != NULL ? OG_OK : og_fail_no_memory(err);
}

static bool can_share(const og_compiled_partition *c, size_t input, size_t output) {
    const og_tensor *in = c->inputs[input], *out = c->outputs[output];
    if (in == NULL || c->pool->session->graph->inputs.items[input].value->role != OG_ROLE_INPUT ||
        in->dtype != out->dtype || in->rank != out->rank)
        return false;
    for (int axis = 0; axis < in->rank; axis++)
        if (in->dims[axis] != out->dims[axis])
            return false;
    return og_same_strides(in->rank, in->dims, in->strides, out->strides);
}

/* The last input comes first, since a residual is read last. */
static bool pair_ports(og_compiled_partition *c) {
    const size_t input_count = c->pool->session->inputs.count;
    og_in_place_pair *pairs = OG_NEW(&c->arena, og_in_place_pair, c->info.output_count);
    bool *is_paired = OG_NEW(&c->arena, bool, input_count);
    if (pairs == NULL || is_paired == NULL)
        return false;
    for (size_t output = 0; output < c->info.output_count; output++) {
        for (size_t input = input_count; input-- > 0;) {
            if (is_paired[input] || !can_share(c, input, output))
                continue;
            is_paired[input] = true;
            pairs[c->info.in_place_count++] = (og_in_place_pair){input, output};
            break;
        }
    }
    c->info.in_place = pairs;
    return true;
}

static og_status read_ports(og_compiled_partition *c, const og_tensor *const *inputs,
                            const og_tensor *const *outputs, og_error *err) {
    og_session *session = c->pool->session;
    bool *is_free = OG_NEW(&session->arena, bool, session->outputs.count);
    c->inputs = OG_NEW(&c->arena, const og_tensor *, session->inputs.count);
    c->outputs = OG_NEW(&c->arena, const og_tensor *, session->outputs.count);
    if (is_free == NULL || c->inputs == NULL || c->outputs == NULL)
        return og_fail_no_memory(err);
    for (size_t i = 0; inputs != NULL && i < session->inputs.count; i++)
        if (inputs[i] != NULL)
            OG_TRY(read_input(c, i, inputs[i], err));
    for (size_t i = 0; i < session->outputs.count; i++)
        OG_TRY(read_output(c, i, outputs != NULL ? outputs[i] : NULL, &is_free[i], err));
    session->program.has_free_layout = is_free;
    return OG_OK;
}

static og_status survey(og_compiled_partition *c, const og_part *part, og_error *err) {
    og_runner *runner = &c->surveyor->runner;
    runner->lent_workspace = (og_block){og_stand_in(), SIZE_MAX}; /* so that it allocates none */
    OG_TRY(og_run_prepare(c->surveyor, err));
    const size_t bytes = runner->first.plan->workspace_bytes;
    c->info = (og_compiled_partition_info){.struct_size = sizeof c->info,
                                           .output_count = c->pool->session->outputs.count,
                                           .outputs = c->outputs,
                                           .workspace_bytes = bytes > 0 ? bytes + OG_ALIGNMENT : 0};
    for (size_t i = 0; i < c->info.output_count; i++)
        OG_TRY(settle_output(c, i, part->outputs.items[i], err));
    return pair_ports(c) ? og_report_plans(c->surveyor, &c->info.plan, err)
                         : og_fail_no_memory(err);
}

static og_status open_part(og_compiled_partition *c, const og_graph *graph, const og_part *part,
                           const og_session_options *options, og_error *err) {
    const og_cut cut = {part->cuts.items,    part->outputs.items, part->cuts.count,
                        part->outputs.count, part->nodes.items,   part->nodes.count};
    og_graph *extracted = NULL;
    OG_TRY(og_extract_cut(graph, &cut, &extracted, err));
    const og_status status = og_run_pool_open(extracted, options, &c->pool, err);
    og_graph_destroy(extracted);
    return status == OG_OK ? og_run_create(c->pool->session, &c->surveyor, err) : status;
}

og_status og_partition_compile(const og_partitioning *partitioning, size_t index,
                               const og_tensor *const *inputs, const og_tensor *const *outputs,
                               const og_session_options *options,
                               og_compiled_partition **out_compiled, og_error *err) {
    if (partitioning == NULL || out_compiled == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "%s is NULL",
                       partitioning != NULL ? "out_compiled" : "the partitioning");
    if (index >= partitioning->count)
        return og_fail(err, OG_INVALID_ARGUMENT, "there is no partition %zu, as there are %zu",
                       index, partitioning->count);
    const og_part *part = &partitioning->parts[index];
    if (!part->listed.is_supported)
        return og_fail(err, OG_UNSUPPORTED, "partition %zu: %s", index, part->listed.refusal);
    og_compiled_partition *c = og_allocate(partitioning->arena.allocator, sizeof *c);
    if (c == NULL)
        return og_fail_no_memory(err);
    *c = (og_compiled_partition){.arena = {.allocator = partitioning->arena.allocator}};
    og_status status = open_part(c, partitioning->graph, part, options, err);
    if (status == OG_OK)
        status = read_ports(c, inputs, outputs, err);
    if (status == OG_OK)
        status = survey(c, part, err);
    if (status != OG_OK) {
        og_compiled_partition_destroy(c);
        return og_error_wrap(err, status, "partition %zu", index);
    }
    *out_compiled = c;
    return OG_OK;
}

void og_compiled_partition_destroy(og_compiled_partition *compiled) {
    if (compiled == NULL)
        return;
    og_run_destroy(compiled->surveyor);
    og_run_pool_close(compiled->pool);
    og_arena_release(&compiled->arena);
    og_release(compiled->arena.allocator, compiled, sizeof *compiled);
}

const og_compiled_partition_info *
og_compiled_partition_get_info(const og_compiled_partition *compiled) {
    return &compiled->info;
}

static og_status bind_ports(const og_compiled_partition *c, og_run *run, void *const *inputs,
                            void *const *outputs, og_error *err) {
    const og_session *session = run->session;
    for (size_t i = 0; i < session->inputs.count; i++) {
        if (c->inputs[i] == NULL)
            continue;
        og_tensor tensor = *c->inputs[i];
        tensor.data = inputs != NULL ? inputs[i] : NULL;
        OG_TRY(og_run_bind_input(run, session->inputs.items[i].name, &tensor, err));
    }
    for (size_t i = 0; i < session->outputs.count; i++) {
        og_tensor tensor = *c->outputs[i];
        tensor.data = outputs != NULL ? outputs[i] : NULL;
        OG_TRY(og_run_bind_output(run, session->outputs.items[i].name,
                                  tensor.data != NULL ? &tensor : NULL, err));
    }
    return OG_OK;
}

static og_block align_workspace(char *workspace, size_t bytes) {
    if (workspace == NULL || bytes == 0)
        return (og_block){0};
    return (og_block){workspace + -(uintptr_t)workspace % OG_ALIGNMENT, bytes - OG_ALIGNMENT};
}

og_status og_compiled_partition_execute(og_compiled_partition *compiled, void *const *inputs,
                                        void *const *outputs, void *workspace, og_error *err) {
    if (compiled == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "the compiled partition is NULL");
    og_run *run = NULL;
    OG_TRY(og_run_pool_take(compiled->pool, &run, err));
    run->runner.lent_workspace = align_workspace(workspace, compiled->info.workspace_bytes);
    og_status status = bind_ports(compiled, run, inputs, outputs, err);
    if (status == OG_OK)
        status = og_run_execute(run, err);
    og_run_pool_return(compiled->pool, run);
    return status;
}
