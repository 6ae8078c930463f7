#include "plan/device.h"
#include "plan/growth.h"

#include <string.h>

static const og_allocator *allocator_of(const og_runner *runner) {
    return runner->arena.allocator;
}

static void release_frames(og_runner *runner, og_frame *frame) {
    for (; frame != NULL; frame = frame->next) {
        og_program_drop_plan(runner->program, frame->plan);
        og_block_release(&frame->memory, allocator_of(runner));
        for (og_station *station = frame->stations; station != NULL; station = station->next) {
            og_block_release(&station->tables, allocator_of(runner));
            for (size_t i = 0; i < station->blocks.count; i++)
                og_block_release(&station->blocks.items[i], allocator_of(runner));
            release_frames(runner, &station->body);
        }
    }
}

void og_runner_release(og_runner *runner) {
    og_block_release(&runner->workspace, allocator_of(runner));
    og_release_device_workspace(runner);
    release_frames(runner, &runner->first);
    og_arena_release(&runner->sequences);
    og_arena_release(&runner->arena);
}

og_status og_visit_frames(const og_frame *frame, og_plan_visitor *visit, void *state,
                          og_error *err) {
    for (; frame != NULL; frame = frame->plan->next.graph != NULL ? frame->next : NULL) {
        OG_TRY(visit(state, frame->plan, err));
        const og_station *station = frame->stations;
        for (size_t i = 0; i < frame->plan->interludes.count && station != NULL;
             i++, station = station->next)
            if (station->has_run_body)
                OG_TRY(og_visit_frames(&station->body, visit, state, err));
    }
    return OG_OK;
}

og_status og_visit_plans(const og_runner *runner, og_plan_visitor *visit, void *state,
                         og_error *err) {
    return og_visit_frames(&runner->first, visit, state, err);
}

const og_frame *og_body_frame(const og_frame *frame, size_t interlude) {
    const og_station *station = frame->stations;
    for (size_t i = 0; i < interlude && station != NULL; i++)
        station = station->next;
    return station != NULL && station->has_run_body ? &station->body : NULL;
}

bool og_runner_owns(const og_runner *runner, const void *address) {
    for (const og_frame *frame = &runner->first; frame != NULL; frame = frame->next)
        if ((uintptr_t)address - (uintptr_t)frame->memory.data < frame->memory.size)
            return true;
    return og_arena_owns(&runner->sequences, address);
}

static const og_type *output_type(const og_plan *plan, size_t index) {
    return plan->graph->outputs.items[index]->use.value->type;
}

/* Fits the frame's memory to a plan: its tables, and then its outputs. Failure changes nothing. */
static og_status fit_frame(og_frame *frame, const og_plan *plan, const og_allocator *allocator,
                           og_error *err) {
    const size_t inputs = plan->graph->inputs.count, outputs = plan->graph->outputs.count;
    const size_t bindings = plan->interlude_outputs + outputs +
                            (plan->next.graph != NULL ? plan->next.graph->inputs.count : 0);
    const size_t bases = OG_FIRST_PORT_BASE + inputs + outputs;
    const size_t tables = og_aligned_size(bindings * sizeof(og_binding) +
                                          (bases + (size_t)plan->most_operands) * sizeof(void *));
    size_t bytes = tables;
    for (size_t i = 0; i < outputs && bytes <= PTRDIFF_MAX; i++)
        bytes += og_aligned_size(og_type_bytes(output_type(plan, i)));
    OG_TRY(og_block_reserve(&frame->memory, allocator, bytes, err));

    frame->handed_on = frame->memory.data;
    frame->outputs = frame->handed_on + plan->interlude_outputs;
    frame->next_inputs = frame->outputs + outputs;
    frame->bases = (char **)(frame->handed_on + bindings);
    frame->operands = (void **)(frame->bases + bases);
    char *data = (char *)frame->memory.data + tables;
    for (size_t i = 0; i < outputs; i++) {
        const og_type *type = output_type(plan, i);
        frame->outputs[i] = (og_binding){.type = *type, .data = data};
        memcpy(frame->outputs[i].strides, plan->output_strides[i],
               sizeof frame->outputs[i].strides);
        data += og_aligned_size(og_type_bytes(type));
    }
    return OG_OK;
}

static bool fits_lent_workspace(const og_runner *runner, const og_plan *plan) {
    return runner->lent_workspace.data != NULL &&
           plan->workspace_bytes <= runner->lent_workspace.size;
}

static og_status reserve_workspace(og_runner *runner, const og_plan *plan, og_error *err) {
    if (plan->device_bytes > runner->device_workspace.size)
        OG_TRY(og_grow_device_workspace(runner, plan->device_bytes, err));
    if (fits_lent_workspace(runner, plan))
        return OG_OK;
    return og_block_reserve(&runner->workspace, allocator_of(runner), plan->workspace_bytes, err);
}

og_status og_enter_stage(og_runner *runner, og_frame *frame, og_plan *owner, const og_stage *stage,
                         const og_binding *inputs, og_error *err) {
    const og_key key = og_plan_key(stage, inputs);
    if (frame->plan != NULL && og_key_equal(frame->plan->key, key))
        return reserve_workspace(runner, frame->plan, err);
    og_plan *plan = NULL;
    OG_TRY(og_program_get_plan(runner->program, owner, stage, inputs, &runner->cancel, &plan, err));
    og_status status = plan->is_refused ? OG_UNSUPPORTED : reserve_workspace(runner, plan, err);
    if (status == OG_OK)
        status = fit_frame(frame, plan, allocator_of(runner), err);
    og_program_drop_plan(runner->program, status == OG_OK ? frame->plan : plan);
    OG_TRY(status);
    if (frame->plan == NULL && owner != NULL)
        og_program_note_stages(runner->program, ++runner->later_frames);
    frame->plan = plan;
    return OG_OK;
}

og_status og_runner_prepare(og_runner *runner, const og_binding *inputs, const og_result *results,
                            og_error *err) {
    atomic_store_explicit(&runner->cancel, false, memory_order_relaxed);
    bool grows = false;
    OG_TRY(og_enter_growing(runner, inputs, results, &grows, err));
    return grows ? OG_OK
                 : og_enter_stage(runner, &runner->first, NULL, &runner->program->first_stage,
                                  inputs, err);
}

/* Says where the plan is to write the result. */
static og_status place_result(const og_runner *runner, const og_binding *own, const char *name,
                              bool is_made_on_host, og_result *result, og_error *err) {
    if (result->buffer != NULL && !og_same_type(&result->buffer->type, &own->type))
        return og_fail(err, OG_INVALID_ARGUMENT,
                       "output '%s' has shape %s, but its buffer has shape %s", name,
                       og_shape_text(&own->type).text, og_shape_text(&result->buffer->type).text);
    const bool appends = result->extends_past && runner->first.plan->prologue != NULL;
    const bool is_direct =
        result->buffer != NULL && (result->is_direct || appends) &&
        !(result->buffer->is_on_device && is_made_on_host) &&
        og_same_strides(own->type.rank, own->type.dims, own->strides, result->buffer->strides);
    result->tensor = is_direct ? *result->buffer : *own;
    if (result->home != NULL) {
        OG_TRY(
            og_block_reserve(result->home, allocator_of(runner), og_type_bytes(&own->type), err));
        result->tensor.data = result->home->data;
    }
    return OG_OK;
}

static og_status set_bases(const og_runner *runner, const og_frame *frame, const og_binding *inputs,
                           og_result *results, og_error *err) {
    const og_graph *graph = frame->plan->graph;
    char **base = frame->bases;
    *base++ = fits_lent_workspace(runner, frame->plan) ? runner->lent_workspace.data
                                                       : runner->workspace.data;
    *base++ = runner->device_workspace.data;
    for (size_t i = 0; i < graph->inputs.count; i++)
        *base++ = inputs[i].data;
    for (size_t i = 0; i < graph->outputs.count; i++, base++) {
        const og_graph_output *output = graph->outputs.items[i];
        *base = frame->outputs[i].data;
        if (frame->plan->results[i] < 0)
            continue;
        og_result *result = &results[frame->plan->results[i]];
        if (og_is_container(frame->outputs[i].type.dtype)) { /* no step makes one */
            result->tensor = inputs[output->use.value->position];
            continue;
        }
        const bool *on_host = frame->plan->is_used_on_host;
        OG_TRY(place_result(runner, &frame->outputs[i], output->name,
                            on_host == NULL || on_host[base - frame->bases] ||
                                frame->plan->next.graph != NULL,
                            result, err));
        *base = result->tensor.data;
    }
    return OG_OK;
}

og_status og_run_step(const og_frame *frame, const og_step *step, const og_call_args *args,
                      og_error *err) {
    for (int i = 0; i < step->group->input_count + step->group->output_count; i++) {
        const og_address *at = &step->addresses[i];
        frame->operands[i] =
            at->base == OG_NO_BASE ? (void *)at->fixed : frame->bases[at->base] + at->offset;
    }
    const og_status status = step->call.run(step->call.params, args, err);
    OG_TRY(og_check_cancel(args->cancel, err));
    if (status != OG_OK && step->origin != NULL)
        og_error_prefix(err, "%s", og_node_text(step->origin).text);
    return status;
}

/* Returns the next step from `first` on that streams weights, or else the end. */
static size_t announce_weights(const og_plan *plan, size_t first, og_pool *pool) {
    const og_step *steps = plan->steps.items;
    while (first < plan->steps.count && steps[first].call.streamed == NULL)
        first++;
    if (first < plan->steps.count)
        og_pool_expect(pool, steps[first].call.streamed, steps[first].call.streamed_bytes);
    return first;
}

static og_status run_plan(og_runner *runner, const og_frame *frame, const int64_t *extents,
                          og_error *err) {
    const og_plan *plan = frame->plan;
    char *workspace = frame->bases[OG_WORKSPACE_BASE];
    const og_call_args args = {.operands = frame->operands,
                               .scratch = workspace + plan->scratch_offset,
                               .thread_scratch = workspace + plan->thread_scratch_offset,
                               .thread_scratch_stride = plan->thread_scratch_stride,
                               .extents = extents,
                               .pool = runner->program->options.pool,
                               .cancel = &runner->cancel,
                               .draws = &runner->program->draws};
    for (size_t next = 0, announced = 0; next < plan->steps.count;) {
        if (next >= announced)
            announced = announce_weights(plan, next + 1, args.pool);
        const og_step *step = &plan->steps.items[next++];
        if (step->writes_variable && runner->spares_variables)
            continue;
        OG_TRY(step->engine->memory == OG_HOST_MEMORY
                   ? og_run_step(frame, step, &args, err)
                   : og_run_on_device(runner, frame, &next, args, err));
        if (runner->watcher != NULL)
            runner->watcher->after_step(runner->watcher, plan, step);
    }
    return OG_OK;
}

og_status og_run_stages(og_runner *runner, og_frame *frame, og_plan *owner, const og_stage *stage,
                        const og_binding *inputs, og_result *results, og_error *err) {
    for (;; frame = frame->next) {
        OG_TRY(og_check_cancel(&runner->cancel, err));
        OG_TRY(og_enter_stage(runner, frame, owner, stage, inputs, err));
        OG_TRY(set_bases(runner, frame, inputs, results, err));
        OG_TRY(run_plan(runner, frame, NULL, err));
        owner = frame->plan;
        stage = &owner->next;
        if (stage->graph == NULL)
            return OG_OK;
        OG_TRY(og_run_interludes(runner, frame, inputs, err));
        if (frame->next == NULL && (frame->next = OG_NEW(&runner->arena, og_frame, 1)) == NULL)
            return og_fail_no_memory(err);
        for (size_t i = 0; i < stage->graph->inputs.count; i++)
            frame->next_inputs[i] = *og_binding_at(frame, inputs, owner->next_inputs[i]);
        inputs = frame->next_inputs;
    }
}

/* Runs nothing unless a plan for growing caches serves. */
static og_status run_growing(og_runner *runner, const og_binding *inputs, og_result *results,
                             bool *out_has_run, og_error *err) {
    OG_TRY(og_enter_growing(runner, inputs, results, out_has_run, err));
    if (!*out_has_run)
        return OG_OK;
    const og_plan *plan = runner->first.plan;
    const og_cache *cache = runner->program->caches.items;
    const int64_t length = inputs[cache->past].type.dims[cache->axis];
    *out_has_run =
        og_run_prologue(plan, inputs, length, &runner->sequences, &inputs, &(og_error){0}) == OG_OK;
    if (!*out_has_run)
        return OG_OK;
    OG_TRY(set_bases(runner, &runner->first, inputs, results, err));
    const int64_t extents[OG_EXTENTS] = {length, length + plan->prologue->new_tokens};
    return run_plan(runner, &runner->first, extents, err);
}

/* Last of all, since these buffers may be inputs too. */
static og_status copy_to_buffers(const og_program *program, og_result *results, og_error *err) {
    const size_t count = program->source->outputs.count;
    for (og_result *result = results; result < results + count; result++) {
        if (result->buffer == NULL || result->tensor.data == result->buffer->data)
            continue;
        const og_type *type = &result->tensor.type;
        if (result->buffer->is_on_device)
            OG_TRY(og_move_tensor(program->device, result->buffer->data, &result->tensor, err));
        else
            og_copy_tensor(type, result->buffer->data, result->buffer->strides, result->tensor.data,
                           result->tensor.strides);
        result->tensor = *result->buffer;
    }
    return OG_OK;
}

og_status og_runner_execute(og_runner *runner, const og_binding *inputs, og_result *results,
                            og_error *err) {
    atomic_store_explicit(&runner->cancel, false, memory_order_relaxed);
    og_arena_release(&runner->sequences);
    runner->sequences.allocator = allocator_of(runner);
    bool has_run = false;
    OG_TRY(run_growing(runner, inputs, results, &has_run, err));
    if (!has_run)
        OG_TRY(og_run_stages(runner, &runner->first, NULL, &runner->program->first_stage, inputs,
                             results, err));
    return copy_to_buffers(runner->program, results, err);
}
