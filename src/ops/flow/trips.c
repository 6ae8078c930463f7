#include "ops/flow/trips.h"

#include <string.h>

enum { STACK_BLOCK = 2 };

og_trips og_begin_trips(og_dynamic_args *args, int carried, int first_state, int first_result) {
    for (int i = 0; i < args->node->output_count; i++)
        args->outputs[i] = (og_binding){0};
    return (og_trips){args, carried, args->body_inputs + first_state,
                      args->body_results + first_result};
}

og_status og_make_trip(og_trips *trips, og_error *err) {
    for (int i = 0; i < trips->carried; i++)
        trips->results[i].home = &trips->args->blocks[i][trips->count % 2];
    const og_status status = trips->args->run_body(trips->args, err);
    if (status != OG_OK)
        return og_error_wrap(err, status, "trip %" PRId64, trips->count);
    for (int i = 0; i < trips->carried; i++)
        trips->states[i] = trips->results[i].tensor;
    trips->count++;
    return OG_OK;
}

static og_status start_stack(og_binding *stack, const og_type *item, og_error *err) {
    OG_TRY(og_check_rank_limit(item->rank + 1, err));
    stack->type = og_with_axis(item, 0, 0);
    return OG_OK;
}

static og_status lengthen(og_dynamic_args *args, int output, int64_t length, og_error *err) {
    og_binding *stack = &args->outputs[output];
    og_block *block = &args->blocks[output][STACK_BLOCK];
    const size_t filled = og_type_bytes(&stack->type);
    stack->type.dims[0] = og_max(stack->type.dims[0], length);
    OG_TRY(og_type_check(&stack->type, err));
    const size_t bytes = og_type_bytes(&stack->type);
    if (block->data == NULL || bytes > block->size) {
        og_block larger = {0};
        OG_TRY(og_block_reserve(&larger, args->arena->allocator, bytes + filled, err));
        if (block->data != NULL)
            memcpy(larger.data, block->data, filled);
        og_block_release(block, args->arena->allocator);
        *block = larger;
    }
    memset((char *)block->data + filled, 0, bytes - filled);
    stack->data = block->data;
    og_dense_strides(stack->type.rank, stack->type.dims, stack->strides);
    return OG_OK;
}

og_status og_stack(og_dynamic_args *args, int output, int64_t position, const og_binding *item,
                   og_error *err) {
    og_binding *stack = &args->outputs[output];
    if (stack->type.dtype == OG_DTYPE_UNSET)
        OG_TRY(start_stack(stack, &item->type, err));
    const og_type first = og_without_axis(&stack->type, 0);
    if (!og_same_type(&first, &item->type))
        return og_fail(err, OG_INVALID_ARGUMENT,
                       "output %d gets shape %s from one trip, but %s from another", output,
                       og_shape_text(&first).text, og_shape_text(&item->type).text);
    OG_TRY(lengthen(args, output, position + 1, err));
    const size_t bytes = og_type_bytes(&item->type);
    memcpy((char *)stack->data + position * bytes, item->data, bytes);
    return OG_OK;
}

/* What compiling leaves open is as the model declares it, or else 0. */
static og_type guess_item(const og_type *found, const og_type *hint) {
    og_type item = og_has_rank(found) ? *found : *hint;
    item.dtype = found->dtype;
    item.rank = (int)og_max(item.rank, 0);
    for (int axis = 0; axis < item.rank; axis++)
        if (!og_dim_is_known(item.dims[axis]))
            item.dims[axis] = hint->rank == item.rank ? og_max(hint->dims[axis], 0) : 0;
    return item;
}

og_status og_finish_stacks(og_trips *trips, int64_t length, og_error *err) {
    og_dynamic_args *args = trips->args;
    const int count = args->node->output_count;
    if (trips->count == 0 && count > trips->carried)
        OG_TRY(args->foresee_body(args, err));
    for (int i = trips->carried; i < count; i++) {
        if (trips->count == 0) {
            const og_result *result = &trips->results[i];
            const og_type item = guess_item(
                &result->tensor.type,
                og_body_of(args->node)->outputs.items[result - args->body_results]->hint);
            OG_TRY(start_stack(&args->outputs[i], &item, err));
        }
        OG_TRY(lengthen(args, i, length, err));
    }
    return OG_OK;
}

og_status og_check_carried(const og_node *node, int input, int body_output, og_error *err) {
    const og_dtype first = og_input_type(node, input)->dtype;
    const og_dtype next = og_body_output_type(node, body_output)->dtype;
    if (!og_dtypes_agree(first, next))
        return og_fail(err, OG_INVALID_GRAPH, "input %d is %s, but the body carries it on as %s",
                       input, og_dtype_name(first), og_dtype_name(next));
    return OG_OK;
}

og_status og_infer_stack(const og_node *node, int body_output, int64_t axis, og_dim length,
                         og_type *out_type, og_error *err) {
    const og_type *item = og_body_output_type(node, body_output);
    int resolved = 0;
    OG_TRY(og_check_collected(node, body_output, err));
    OG_TRY(og_check_rank_limit(item->rank + 1, err));
    if (og_has_rank(item))
        OG_TRY(og_resolve_axis(axis, item->rank + 1, &resolved, err));
    *out_type = og_with_axis(item, resolved, length);
    return OG_OK;
}
