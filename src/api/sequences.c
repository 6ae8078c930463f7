/* Sequences as callers see them: lists of tensors' descriptions. */
#include "api/handles.h"

#include "ir/dynamic.h"

static og_status copy_tensors(og_arena *arena, const og_tensor *list, og_binding *sequence,
                              og_error *err) {
    const og_tensor *const *tensors = list->data;
    for (int64_t i = 0; i < list->dims[0]; i++) {
        og_binding tensor;
        og_status status = tensors[i] != NULL ? og_binding_read_unaligned(tensors[i], &tensor, err)
                                              : og_fail(err, OG_INVALID_ARGUMENT, "is NULL");
        if (status == OG_OK)
            status = og_expect_dtype(og_element_dtype(list->dtype), tensor.type.dtype, err);
        if (status != OG_OK)
            return og_error_wrap(err, status, "tensor %" PRId64, i);
        OG_TRY(og_sequence_insert(arena, sequence, i, &tensor, err));
    }
    return OG_OK;
}

og_status og_bind_sequence(og_run *run, size_t index, const og_tensor *given, og_error *err) {
    const og_dtype dtype = run->session->inputs.items[index].dtype & ~OG_OPTIONAL;
    og_tensor list;
    OG_TRY(og_read_struct("og_tensor", given, &list, sizeof list, err));
    OG_TRY(og_expect_dtype(dtype, list.dtype, err));
    if (list.rank != 1 || list.dims == NULL || list.dims[0] < 0 ||
        (list.dims[0] > 0 && list.data == NULL))
        return og_fail(err, OG_INVALID_ARGUMENT, "a sequence needs rank 1, a length, and data");
    og_arena arena = {.allocator = run->session->arena.allocator};
    og_binding sequence = og_empty_container(dtype);
    const og_status status = copy_tensors(&arena, &list, &sequence, err);
    og_arena_release(status == OG_OK ? &run->input_states[index].bound_sequence : &arena);
    OG_TRY(status);
    run->input_states[index].bound_sequence = arena;
    run->inputs[index] = sequence;
    return OG_OK;
}

void og_adopt_sequence(og_run_input *input) {
    if (input->bound_sequence.chunks == NULL)
        return;
    og_arena_release(&input->used_sequence);
    input->used_sequence = input->bound_sequence;
    input->bound_sequence = (og_arena){0};
}

static og_tensor describe(const og_binding *tensor) {
    return (og_tensor){sizeof(og_tensor),
                       tensor->type.dtype,
                       tensor->type.rank,
                       tensor->type.dims,
                       og_binding_is_dense(tensor) ? NULL : tensor->strides,
                       tensor->data};
}

og_status og_describe_result(og_run *run, size_t index, og_error *err) {
    const og_binding *result = &run->results[index].tensor;
    run->outputs[index] = describe(result);
    if (!(result->type.dtype & OG_SEQUENCE))
        return OG_OK;
    const og_list_of_tensors *list = og_tensors_in(result);
    og_tensor *tensors = OG_NEW(&run->runner.sequences, og_tensor, list->count);
    const og_tensor **pointers = OG_NEW(&run->runner.sequences, const og_tensor *, list->count);
    if (tensors == NULL || pointers == NULL)
        return og_fail_no_memory(err);
    for (int64_t i = 0; i < list->count; i++) {
        tensors[i] = describe(list->slots->items[i]);
        pointers[i] = &tensors[i];
    }
    run->outputs[index] = (og_tensor){sizeof(og_tensor), result->type.dtype, 1, &list->count,
                                      .data = (void *)pointers};
    return OG_OK;
}
