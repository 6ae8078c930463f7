#include "api/handles.h"

#include "api/gpu.h"
#include "ir/dynamic.h"

#include <stdio.h>
#include <stdlib.h>

og_status og_run_create(og_session *session, og_run **out_run, og_error *err) {
    if (session == NULL || out_run == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "%s is NULL", session ? "out_run" : "session");
    const og_allocator *allocator = session->arena.allocator;
    og_run *run = og_allocate(allocator, sizeof *run);
    if (run == NULL)
        return og_fail_no_memory(err);
    *run = (og_run){.session = session,
                    .runner = {.program = &session->program, .arena = {.allocator = allocator}},
                    .report = {.allocator = allocator}};
    og_arena *arena = &run->runner.arena;
    const size_t inputs = og_session_input_count(session),
                 outputs = og_session_output_count(session);
    run->input_states = OG_NEW(arena, og_run_input, inputs);
    run->inputs = OG_NEW(arena, og_binding, inputs);
    run->buffers = OG_NEW(arena, og_binding, outputs);
    run->results = OG_NEW(arena, og_result, outputs);
    run->outputs = OG_NEW(arena, og_tensor, outputs);
    run->tenancies = OG_NEW(arena, og_tenancy, inputs + outputs);
    if (!run->tenancies || !run->input_states || !run->inputs || !run->buffers || !run->results ||
        !run->outputs) {
        og_run_destroy(run);
        return og_fail_no_memory(err);
    }
    *out_run = run;
    return OG_OK;
}

void og_run_destroy(og_run *run) {
    if (run == NULL)
        return;
    const og_allocator *allocator = run->session->arena.allocator;
    for (size_t i = 0; run->input_states != NULL && i < og_session_input_count(run->session); i++) {
        og_block_release(&run->input_states[i].copy, allocator);
        og_arena_release(&run->input_states[i].bound_sequence);
        og_arena_release(&run->input_states[i].used_sequence);
    }
    og_runner_release(&run->runner);
    og_arena_release(&run->report);
    og_release(allocator, run, sizeof *run);
}

static og_status find_port(const og_ports *ports, const char *kind, const char *name,
                           size_t *out_index, og_error *err) {
    if (name == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "the %s's name is NULL", kind);
    const og_port *port = og_find_port(ports, name);
    if (port != NULL) {
        *out_index = (size_t)(port - ports->items);
        return OG_OK;
    }
    char list[sizeof err->message] = "none";
    for (size_t i = 0, used = 0; i < ports->count && used < sizeof list; i++)
        used += (size_t)snprintf(list + used, sizeof list - used, "%s'%s'", i ? ", " : "",
                                 ports->items[i].name);
    return og_fail(err, OG_INVALID_ARGUMENT, "the model has no %s '%s'; it has %s", kind, name,
                   list);
}

og_status og_expect_dtype(og_dtype expected, og_dtype given, og_error *err) {
    if (given != expected)
        return og_fail(err, OG_INVALID_ARGUMENT, "expected type %s, got %s",
                       og_dtype_name(expected), og_dtype_name(given));
    return OG_OK;
}

static og_status read_tensor(const og_tensor *tensor, og_dtype dtype, og_binding *out,
                             og_error *err) {
    OG_TRY(og_binding_read(tensor, out, err));
    return og_expect_dtype(dtype, out->type.dtype, err);
}

static og_status take_copy(og_run *run, og_block *copy, og_binding *tensor, og_error *err) {
    const og_type *type = &tensor->type;
    OG_TRY(og_block_reserve(copy, run->session->arena.allocator, og_type_bytes(type), err));
    const og_binding original = *tensor;
    tensor->data = copy->data;
    og_dense_strides(type->rank, type->dims, tensor->strides);
    og_copy_tensor(type, tensor->data, tensor->strides, original.data, original.strides);
    return OG_OK;
}

static og_status check_shape(const og_run *run, const og_port *port, const og_type *given,
                             og_error *err) {
    og_type expected = {.rank = port->rank};
    bool fits = port->rank == OG_RANK_UNKNOWN || port->rank == given->rank;
    const bool is_bound = run->session->graph->options.override_shapes;
    for (int axis = 0; axis < port->rank; axis++) {
        const og_dim length = expected.dims[axis] = port->dims[axis];
        fits = fits && (!og_dims_conflict(length, given->dims[axis]) ||
                        (is_bound && given->dims[axis] < length));
    }
    if (!fits)
        return og_fail(err, OG_INVALID_ARGUMENT, "expected %sshape %s, got %s",
                       is_bound ? "at most " : "", og_shape_text(&expected).text,
                       og_shape_text(given).text);
    return OG_OK;
}

static og_status check_writable(const og_run *run, const og_binding *buffer, og_error *err) {
    if (og_runner_owns(&run->runner, buffer->data))
        return og_fail(err, OG_INVALID_ARGUMENT, "the buffer belongs to the run itself");
    for (int axis = 0; axis < buffer->type.rank; axis++)
        if (buffer->strides[axis] == 0)
            return og_fail(err, OG_INVALID_ARGUMENT, "axis %d has the stride 0", axis);
    return OG_OK;
}

void *og_stand_in(void) {
    static int64_t word; /* enough for a scalar that is passed by value */
    return &word;
}

static og_status read_input(og_run *run, size_t index, const og_tensor *tensor, og_error *err) {
    const og_port *port = &run->session->inputs.items[index];
    if (port->dtype & OG_SEQUENCE)
        return og_bind_sequence(run, index, tensor, err);
    og_binding binding;
    OG_TRY(read_tensor(tensor, port->dtype & ~OG_OPTIONAL, &binding, err));
    OG_TRY(check_shape(run, port, &binding.type, err));
    const og_value *value = run->session->graph->inputs.items[index].value;
    binding.is_constant = value->role == OG_ROLE_CONSTANT && binding.data != og_stand_in();
    if (port->is_variable)
        OG_TRY(check_writable(run, &binding, err));
    else if (value->is_by_value || og_runner_owns(&run->runner, binding.data))
        OG_TRY(take_copy(run, &run->input_states[index].copy, &binding, err));
    run->inputs[index] = binding;
    return OG_OK;
}

static og_status bind_input(og_run *run, size_t index, const og_tensor *tensor, og_error *err) {
    const og_status status = tensor != NULL ? read_input(run, index, tensor, err) : OG_OK;
    if (status != OG_OK)
        return og_error_wrap(err, status, "input '%s'", run->session->inputs.items[index].name);
    run->input_states[index].is_bound = tensor != NULL;
    run->has_checked_overlaps = false;
    return OG_OK;
}

og_status og_run_bind_input(og_run *run, const char *name, const og_tensor *tensor, og_error *err) {
    size_t index;
    OG_TRY(find_port(&run->session->inputs, "input", name, &index, err));
    return bind_input(run, index, tensor, err);
}

static og_status read_output(og_run *run, size_t index, const og_tensor *tensor, og_error *err) {
    og_binding binding;
    OG_TRY(read_tensor(tensor, run->session->outputs.items[index].dtype, &binding, err));
    OG_TRY(check_writable(run, &binding, err));
    run->buffers[index] = binding;
    return OG_OK;
}

static og_status bind_output(og_run *run, size_t index, const og_tensor *tensor, og_error *err) {
    const og_status status = tensor != NULL ? read_output(run, index, tensor, err) : OG_OK;
    if (status != OG_OK)
        return og_error_wrap(err, status, "output '%s'", run->session->outputs.items[index].name);
    run->results[index].buffer = tensor != NULL ? &run->buffers[index] : NULL;
    run->results[index].extends_past = false;
    run->has_checked_overlaps = false;
    return OG_OK;
}

og_status og_run_bind_output(og_run *run, const char *name, const og_tensor *tensor,
                             og_error *err) {
    size_t index;
    OG_TRY(find_port(&run->session->outputs, "output", name, &index, err));
    return bind_output(run, index, tensor, err);
}

og_status og_run_bind_uid(og_run *run, uint64_t uid, void *data, og_error *err) {
    const og_session *session = run->session;
    const og_port *input = og_find_port_by_uid(&session->inputs, uid);
    const og_port *port = input != NULL ? input : og_find_port_by_uid(&session->outputs, uid);
    if (port == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "no input or output has the uid %" PRIu64, uid);
    if (!og_port_is_fixed(port) && data != NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "'%s' has no fixed shape: bind it by its name",
                       port->name);
    const og_tensor described = {sizeof described, port->dtype,   port->rank,
                                 port->dims,       port->strides, data};
    const og_tensor *tensor = data != NULL ? &described : NULL;
    return input != NULL ? bind_input(run, (size_t)(port - session->inputs.items), tensor, err)
                         : bind_output(run, (size_t)(port - session->outputs.items), tensor, err);
}

static og_status start(og_run *run, og_error *err) {
    run->has_outputs = run->has_planned_outputs = false;
    for (size_t i = 0; i < og_session_input_count(run->session); i++) {
        og_adopt_sequence(&run->input_states[i]);
        if (run->input_states[i].is_bound)
            continue;
        if (run->session->inputs.items[i].dtype & OG_OPTIONAL) {
            run->inputs[i] = og_empty_container(run->session->inputs.items[i].dtype);
            continue;
        }
        const og_literal *fallback = run->session->graph->inputs.items[i].fallback;
        if (fallback == NULL)
            return og_fail(err, OG_INVALID_ARGUMENT, "input '%s' is not bound",
                           run->session->inputs.items[i].name);
        run->inputs[i].fallback = fallback;
    }
    return OG_OK;
}

og_status og_run_prepare(og_run *run, og_error *err) {
    OG_TRY(start(run, err));
    OG_TRY(og_runner_prepare(&run->runner, run->inputs, run->results, err));
    for (size_t i = 0; i < og_session_output_count(run->session); i++)
        run->outputs[i] = (og_tensor){0};
    const og_frame *frame = &run->runner.first;
    for (size_t i = 0; i < frame->plan->graph->outputs.count; i++) {
        const int index = frame->plan->results[i];
        const og_type *type = &frame->outputs[i].type;
        if (index >= 0 && !og_is_container(run->session->outputs.items[index].dtype))
            run->outputs[index] =
                (og_tensor){sizeof(og_tensor), type->dtype, type->rank, type->dims};
    }
    run->has_planned_outputs = true;
    return OG_OK;
}

const og_tensor *og_run_planned_output(const og_run *run, size_t index) {
    if (!run->has_planned_outputs || index >= og_session_output_count(run->session))
        return NULL;
    return run->outputs[index].dtype != OG_DTYPE_UNSET ? &run->outputs[index] : NULL;
}

og_status og_run_execute(og_run *run, og_error *err) {
    OG_TRY(start(run, err));
    if (!run->has_checked_overlaps)
        OG_TRY(og_check_overlaps(run, err));
    const size_t count = og_session_output_count(run->session);
    OG_TRY(run->has_device_inputs
               ? og_execute_with_device_inputs(run, err)
               : og_runner_execute(&run->runner, run->inputs, run->results, err));
    for (size_t i = 0; i < count; i++)
        OG_TRY(og_describe_result(run, i, err));
    run->has_outputs = true;
    return OG_OK;
}

const og_tensor *og_run_output(const og_run *run, size_t index) {
    if (!run->has_outputs || index >= og_session_output_count(run->session))
        return NULL;
    return run->outputs[index].dtype & OG_OPTIONAL ? NULL : &run->outputs[index];
}

void og_run_cancel(og_run *run) {
    atomic_store(&run->runner.cancel, true);
}
