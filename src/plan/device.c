#include "plan/device.h"

#include <string.h>

og_span og_span_of(const og_type *type, const int64_t *strides) {
    og_binding tensor = {.type = *type};
    memcpy(tensor.strides, strides, (size_t)type->rank * sizeof *strides);
    const og_reach reach = og_binding_reach(&tensor);
    return (og_span){-reach.low, reach.high - reach.low};
}

og_status og_open_device(og_program *program, og_error *err) {
    for (int i = 0; i < program->options.engine_count; i++) {
        const og_engine *engine = program->options.engines[i];
        const og_status status =
            engine->memory != OG_HOST_MEMORY
                ? engine->open(engine, program->knobs[i], &program->device, err)
                : OG_OK;
        if (status != OG_OK)
            return og_error_wrap(err, status, "engine '%s'", engine->name);
    }
    return OG_OK;
}

typedef struct transfer {
    og_device *device;
    og_span span;
} transfer;

static og_status queue_transfer(const transfer *t, char *to, const char *from, og_error *err) {
    return t->device->copy(t->device, to - t->span.before, from - t->span.before, t->span.bytes,
                           err);
}

static og_status run_transfer(const void *params, const og_call_args *args, og_error *err) {
    return queue_transfer(params, args->operands[1], args->operands[0], err);
}

og_status og_compile_transfer(og_compilation *c, og_step *step) {
    const og_operand *from = step->group->inputs;
    const transfer t = {c->program->device, og_span_of(og_operand_type(from), from->strides)};
    step->call = (og_call){run_transfer, og_arena_copy(&c->plan->arena, &t, 1, sizeof t),
                           from->memory == OG_HOST_MEMORY ? "upload" : "download"};
    return step->call.params != NULL ? OG_OK : og_fail_no_memory(c->err);
}

og_status og_move_tensor(og_device *device, void *to, const og_binding *from, og_error *err) {
    const transfer t = {device, og_span_of(&from->type, from->strides)};
    if (t.span.bytes == 0)
        return OG_OK;
    OG_TRY(queue_transfer(&t, to, from->data, err));
    return device->finish(device, NULL, NULL, err);
}

static void drop_upload(og_program *program, og_stored *upload) {
    if (--upload->holders > 0)
        return;
    og_map_remove(&program->uploads, upload->key);
    if (upload->data != NULL)
        program->device->release(program->device, upload->data);
    og_release(program->arena.allocator, upload, sizeof *upload);
}

/* If uploading fails, so does the compile, and the entry goes with the plan. */
og_status og_uploaded_address(og_compilation *c, const og_operand *constant,
                              const void **out_address) {
    og_program *program = c->program;
    og_buffer *buffer = constant->place->buffer;
    const og_key key = og_key_add(og_buffer_key(buffer), buffer->bytes);
    og_stored *upload = og_map_get(&program->uploads, key);
    if (upload == NULL) {
        if ((upload = og_allocate(program->arena.allocator, sizeof *upload)) == NULL)
            return og_fail_no_memory(c->err);
        *upload = (og_stored){key, .bytes = buffer->bytes};
    }
    upload->holders++;
    if (!og_map_put(&program->uploads, key, upload) ||
        !OG_PUSH(&c->plan->arena, &c->plan->uploads, upload)) {
        drop_upload(program, upload);
        return og_fail_no_memory(c->err);
    }
    if (upload->data == NULL) {
        OG_TRY(program->device->allocate(program->device, buffer->bytes, &upload->data, c->err));
        OG_TRY(og_upload_buffer(c, buffer, upload->data));
    }
    *out_address = (const char *)upload->data +
                   constant->offset * (int64_t)og_dtype_size(constant->value->type->dtype);
    return OG_OK;
}

og_status og_note_host_uses(og_compilation *c) {
    og_plan *plan = c->plan;
    plan->is_used_on_host =
        OG_NEW(&plan->arena, bool,
               OG_FIRST_PORT_BASE + plan->graph->inputs.count + plan->graph->outputs.count);
    if (plan->is_used_on_host == NULL)
        return og_fail_no_memory(c->err);
    for (size_t i = 0; i < plan->steps.count; i++) {
        const og_step *step = &plan->steps.items[i];
        for (int k = 0; k < step->group->input_count + step->group->output_count; k++)
            if (step->engine->memory == OG_HOST_MEMORY && step->addresses[k].base != OG_NO_BASE)
                plan->is_used_on_host[step->addresses[k].base] = true;
    }
    return OG_OK;
}

void og_release_calls(og_program *program, og_plan *plan) {
    for (size_t i = 0; i < plan->steps.count; i++)
        if (plan->steps.items[i].call.release != NULL)
            plan->steps.items[i].call.release(plan->steps.items[i].call.params);
    for (size_t i = 0; i < plan->uploads.count; i++)
        drop_upload(program, plan->uploads.items[i]);
}

void og_release_device_workspace(og_runner *runner) {
    if (runner->device_workspace.data != NULL)
        runner->program->device->release(runner->program->device, runner->device_workspace.data);
    runner->device_workspace = (og_block){0};
}

/* The old one goes first, since the two together may not fit. */
og_status og_grow_device_workspace(og_runner *runner, size_t bytes, og_error *err) {
    static const char zeros[OG_DEVICE_ALIGNMENT];
    og_device *device = runner->program->device;
    og_release_device_workspace(runner);
    OG_TRY(device->allocate(device, bytes, &runner->device_workspace.data, err));
    OG_TRY(device->copy(device, runner->device_workspace.data, zeros, sizeof zeros, err));
    runner->device_workspace.size = bytes;
    return OG_OK;
}

typedef struct step_range {
    og_sequence sequence; /* first, so that the one leads to the other */
    const og_step *first, *end;
    const og_frame *frame;
    const og_call_args *args;
} step_range;

static og_status queue_range(const og_sequence *sequence, og_error *err) {
    const step_range *range = (const step_range *)sequence;
    for (const og_step *step = range->first; step < range->end; step++)
        OG_TRY(og_run_step(range->frame, step, range->args, err));
    return OG_OK;
}

/* Transfers have the caller's addresses, so they belong to no sequence. */
static og_status queue_steps(step_range range, bool is_remembered, og_error *err) {
    for (const og_step *end = range.end; range.first < end; range.first = range.end) {
        range.end = range.first + 1;
        if (og_is_transfer(range.first->group)) {
            OG_TRY(queue_range(&range.sequence, err));
            continue;
        }
        while (range.end < end && !og_is_transfer(range.end->group))
            range.end++;
        range.sequence.identity = is_remembered ? range.first->call.params : NULL;
        OG_TRY(range.first->engine->run_sequence(&range.sequence, err));
    }
    return OG_OK;
}

og_status og_run_on_device(const og_runner *runner, const og_frame *frame, size_t *next,
                           og_call_args args, og_error *err) {
    const og_plan *plan = frame->plan;
    const og_step *steps = plan->steps.items, *first = &steps[*next - 1];
    og_device *device = runner->program->device;
    while (runner->watcher == NULL && *next < plan->steps.count &&
           steps[*next].engine == first->engine &&
           !(steps[*next].writes_variable && runner->spares_variables))
        ++*next;
    args.device_workspace = frame->bases[OG_DEVICE_BASE];
    args.scratch = frame->bases[OG_DEVICE_BASE] + plan->device_scratch_offset;
    const step_range range = {
        {NULL, device, args.device_workspace, queue_range}, first, steps + *next, frame, &args};
    const og_status queued = queue_steps(range, runner->watcher == NULL, err);

    /* Even after a failure, nothing may still be using the caller's memory. */
    size_t culprit = SIZE_MAX;
    const og_status finished =
        device->finish(device, args.device_workspace, &culprit, queued == OG_OK ? err : NULL);
    OG_TRY(queued);
    if (culprit < plan->steps.count && steps[culprit].origin != NULL)
        og_error_prefix(err, "%s", og_node_text(steps[culprit].origin).text);
    return finished;
}
