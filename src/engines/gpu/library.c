#include "engines/gpu/library.h"

/* Below this, a launch takes longer than the work. */
static const double least_work = 1 << 20;

bool og_wants_library(const og_writer *w, double work) {
    const og_gpu *gpu = w->call->gpu;
    return gpu->backend->plan != NULL && gpu->knobs[OG_GPU_LIBRARIES].b && work >= least_work;
}

bool og_offer_task(og_writer *w, const og_library_task *task) {
    og_gpu *gpu = w->call->gpu;
    og_library_call *call = w->call->library = gpu->backend->plan(gpu, task);
    if (call == NULL)
        return false;
    for (int i = 0; i < OG_TASK_TENSORS; i++) {
        const int source = call->sources[i] = task->arrays[i].source;
        call->is_present[i] = og_task_has(task, i);
        if (call->is_present[i] && source >= 0)
            w->group->inputs[source].access = OG_ACCESS_ALIGNED;
    }
    if (call->sources[OG_TASK_RESULT] == OG_FROM_SCRATCH)
        call->workspace_offset = (size_t)og_round_up(
            (int64_t)og_type_bytes(og_output_type(w->group->nodes[0], 0)), OG_DEVICE_ALIGNMENT);
    w->scratch_bytes = call->workspace_offset + call->workspace_bytes;
    w->name = call->name;
    return true;
}

/* Gives the task a tensor that goes by the axes of the group's result. */
static bool set_tensor(og_library_task *task, int tensor, const og_route *frame,
                       const og_array *array) {
    task->arrays[tensor] = *array;
    for (int axis = 0; axis < task->rank; axis++) {
        task->dims[tensor][axis] = og_route_length(&frame[axis]);
        if (!og_route_stride(&frame[axis], array->strides, &task->arrays[tensor].strides[axis]))
            return false;
    }
    return array->dtype == task->arrays[OG_TASK_LEFT].dtype;
}

/* As the bias if it is a dense vector of the channels, and else as the residual. */
static bool add_term(og_library_task *task, const og_route *frame, int channel_axis,
                     const og_array *term) {
    og_library_task trial = *task;
    if (!set_tensor(&trial, OG_TASK_BIAS, frame, term))
        return false;
    bool is_bias = !og_task_has(task, OG_TASK_BIAS);
    for (int axis = 0; axis < task->rank; axis++)
        is_bias &= trial.arrays[OG_TASK_BIAS].strides[axis] == (axis == channel_axis);
    const int tensor = is_bias ? OG_TASK_BIAS : OG_TASK_RESIDUAL;
    return !og_task_has(task, tensor) && set_tensor(task, tensor, frame, term);
}

/* The operand that an Add joins to `so_far`; -1 if there is none. */
static int added_operand(const og_group *group, const og_node *node, const og_value *so_far) {
    for (int i = 0; i < group->input_count && og_is_op(node, "Add"); i++) {
        const og_use *use = group->inputs[i].use;
        if (use->node == node && node->inputs[use == node->inputs].value == so_far)
            return i;
    }
    return -1;
}

/* False unless the tail is at most two sums and then an activation. */
static bool take_tail(const og_writer *w, og_library_task *task, const og_route *frame,
                      int channel_axis, const og_affine *affine) {
    const og_group *group = w->group;
    if (affine->has_addend && ((affine->is_scaled && affine->beta != 1) ||
                               !add_term(task, frame, channel_axis, &affine->addend)))
        return false;
    for (int i = 1; i < group->node_count; i++) {
        const og_node *node = group->nodes[i];
        const og_value *so_far = group->nodes[i - 1]->outputs[0];
        const int operand = added_operand(group, node, so_far);
        if (task->activation != OG_NO_ACTIVATION)
            return false;
        if (operand >= 0) {
            const og_array term = og_array_of(w, operand, og_result_type(w)->rank);
            if (!add_term(task, frame, channel_axis, &term))
                return false;
        } else if (og_is_op(node, "Relu") && og_input(node, 0) == so_far) {
            task->activation = OG_RELU;
        } else if (og_is_op(node, "Gelu") && og_input(node, 0) == so_far &&
                   og_host->gelu_is_approximate(node)) {
            task->activation = OG_TANH_GELU;
        } else {
            return false;
        }
    }
    const og_array result = og_own_array(w, group->input_count);
    return set_tensor(task, OG_TASK_RESULT, frame, &result);
}

bool og_offer_product(og_writer *w, og_library_task *task, const og_route *frame, int channel_axis,
                      const og_affine *affine) {
    og_library_task whole = *task;
    if (take_tail(w, &whole, frame, channel_axis, affine) && og_offer_task(w, &whole))
        return true;
    og_operand bare = {w->group->nodes[0]->outputs[0]};
    (task->kind == OG_TASK_CONV ? og_make_channels_last : og_operand_make_dense)(&bare);
    og_array start = {OG_FROM_SCRATCH, og_operand_type(&bare)->dtype};
    memcpy(start.strides, bare.strides, sizeof start.strides);
    if (!set_tensor(task, OG_TASK_RESULT, frame, &start) || !og_offer_task(w, task))
        return false;
    og_affine rest = *affine;
    rest.alpha = 1;
    og_write_tail_kernel(w, &start, &rest);
    w->name = w->call->library->name_with_tail;
    return true;
}

og_status og_run_library(const og_gpu_call *call, const og_call_args *args, og_error *err) {
    const og_library_call *library = call->library;
    void *tensors[OG_TASK_TENSORS] = {NULL};
    for (int i = 0; i < OG_TASK_TENSORS; i++)
        if (library->is_present[i])
            tensors[i] =
                library->sources[i] >= 0 ? args->operands[library->sources[i]] : args->scratch;
    return library->run(call->gpu, library, tensors, args->scratch + library->workspace_offset,
                        err);
}
