#include "ir/evaluate.h"

#include "base/limits.h"

bool og_node_has_work(const og_node *node) {
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL && og_type_count(og_output_type(node, i)) > 0)
            return true;
    return (node->op->traits & OG_TRAIT_EFFECT) && !og_is_write(node);
}

/* It goes in slabs along the first long axis, and one that is too large along the next. */
void og_copy_until_cancelled(const og_type *type, void *to, const int64_t *to_strides,
                             const void *from, const int64_t *from_strides,
                             const atomic_bool *cancel) {
    enum { SLAB_ELEMENTS = 1 << 18 };
    if (og_type_count(type) <= SLAB_ELEMENTS || og_dtype_is_packed(type->dtype)) {
        og_copy_tensor(type, to, to_strides, from, from_strides);
        return;
    }
    int axis = 0;
    while (type->dims[axis] == 1)
        axis++;
    og_type slab = *type;
    const int64_t size = (int64_t)og_dtype_size(type->dtype);
    const int64_t step = og_max(1, SLAB_ELEMENTS / (og_type_count(type) / type->dims[axis]));
    for (int64_t first = 0; first < type->dims[axis] && og_check_cancel(cancel, NULL) == OG_OK;
         first += step) {
        slab.dims[axis] = og_min(step, type->dims[axis] - first);
        og_copy_until_cancelled(&slab, (char *)to + first * to_strides[axis] * size, to_strides,
                                (const char *)from + first * from_strides[axis] * size,
                                from_strides, cancel);
    }
}

static void copy_view(const og_kernel_args *args, int output) {
    const og_node *node = args->node;
    const og_type *input = og_input_type(node, 0), *type = og_output_type(node, output);
    if (og_type_count(type) == 0)
        return;
    int64_t input_strides[OG_MAX_RANK], strides[OG_MAX_RANK];
    og_dense_strides(input->rank, input->dims, input_strides);
    og_dense_strides(type->rank, type->dims, strides);
    og_view view = {0};
    node->op->view(node, output, input_strides, &view);
    const char *from =
        (const char *)args->inputs[0] + view.offset * (int64_t)og_dtype_size(type->dtype);
    og_copy_until_cancelled(type, args->outputs[output], strides, from, view.strides, args->cancel);
}

og_status og_evaluate_node(const og_kernel_args *args, og_error *err) {
    const og_node *node = args->node;
    if (!og_node_has_work(node))
        return OG_OK;
    if (node->op->view == NULL)
        return node->op->reference(args, err);
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            copy_view(args, i);
    return OG_OK;
}

typedef struct evaluation {
    og_evaluator *evaluator;
    og_map results;        /* the elements of constants that are not kept, by their keys */
    const og_node *folded; /* the node that og_evaluate_on_constants was given */
} evaluation;

static const void *elements_of(const evaluation *state, const og_value *value) {
    const void *elements =
        value->data != NULL ? value->data : og_map_get(&state->evaluator->kept, value->key);
    return elements != NULL ? elements : og_map_get(&state->results, value->key);
}

/* Readers that are folded leave the graph, so there may be more of those than the uses show. */
static bool is_shared(const evaluation *state, const og_value *value) {
    for (;;) {
        const og_node *reader = og_sole_reader(value);
        if (reader == NULL)
            return value->uses != NULL && value->uses->next != NULL;
        if (reader == state->folded || reader->output_count > 1)
            return true;
        if (reader->op->view == NULL)
            return false;
        value = reader->outputs[0];
    }
}

/* The producer of an input that is still to be computed; NULL if there is none. */
static const og_node *pending_producer(const evaluation *state, const og_node *node) {
    if (node->op->traits & OG_TRAIT_READS_ONLY_TYPES)
        return NULL;
    for (int i = 0; i < node->input_count; i++) {
        const og_value *input = node->inputs[i].value;
        if (input != NULL && elements_of(state, input) == NULL)
            return input->producer;
    }
    return NULL;
}

/* An input's elements as the node's kernel needs them; NULL if there is no memory. */
static const void *align_for(const evaluation *state, const og_node *node, const og_type *type,
                             const void *elements) {
    if (!(node->op->traits & OG_TRAIT_CUSTOM) ||
        (uintptr_t)elements % og_dtype_size(type->dtype) == 0)
        return elements;
    return og_arena_copy(state->results.arena, elements, og_type_bytes(type), 1);
}

static og_status check_limits(og_evaluator *evaluator, const og_node *node, og_error *err) {
    const bool reads_all =
        node->op->view == NULL && !(node->op->traits & OG_TRAIT_READS_ONLY_TYPES);
    int64_t largest = 0;
    for (int i = 0; i < node->input_count; i++) {
        const int64_t count = node->inputs[i].value ? og_type_count(og_input_type(node, i)) : 0;
        largest = og_max(largest, count);
        evaluator->work += reads_all ? (double)count : 0;
    }
    for (int i = 0; i < node->output_count; i++) {
        const int64_t count = node->outputs[i] != NULL ? og_type_count(og_output_type(node, i)) : 0;
        if (count > largest)
            OG_TRY_LIMIT(evaluator->kept.arena, folded_bytes,
                         og_type_bytes(og_output_type(node, i)),
                         "its constant result would take over %s", err);
        evaluator->work += (double)count;
    }
    evaluator->work += node->op->flops != NULL ? node->op->flops(node) : 0;
    evaluator->work +=
        node->op->steps != NULL && og_node_has_work(node) ? node->op->steps(node) : 0;
    OG_TRY_LIMIT(evaluator->kept.arena, folding_work, evaluator->work,
                 "computing the constants would take over %s steps", err);
    return OG_OK;
}

/* Clearing it could not be cancelled. Only packed types have bits that a kernel leaves unset. */
static void *room_for(og_arena *arena, const og_type *type) {
    return og_dtype_is_packed(type->dtype) ? og_arena_alloc(arena, og_type_bytes(type), 1)
                                           : og_arena_take(arena, og_type_bytes(type));
}

/* `given` holds the places for the outputs, unless it is NULL. */
static og_status compute(evaluation *state, const og_node *node, void *const *given,
                         og_error *err) {
    OG_TRY(check_limits(state->evaluator, node, err));
    const void **inputs = OG_NEW(state->results.arena, const void *, node->input_count);
    void **outputs = OG_NEW(state->results.arena, void *, node->output_count);
    if (inputs == NULL || outputs == NULL)
        return og_fail_no_memory(err);
    for (int i = 0; i < node->input_count; i++) {
        const og_value *input = node->inputs[i].value;
        const void *elements = input != NULL ? elements_of(state, input) : NULL;
        if (elements != NULL && (inputs[i] = align_for(state, node, input->type, elements)) == NULL)
            return og_fail_no_memory(err);
    }
    for (int i = 0; i < node->output_count && given == NULL; i++) {
        const og_value *output = node->outputs[i];
        if (output == NULL)
            continue;
        og_map *home = is_shared(state, output) ? &state->evaluator->kept : &state->results;
        outputs[i] = room_for(home->arena, output->type);
        if (outputs[i] == NULL || !og_map_put(home, output->key, outputs[i]))
            return og_fail_no_memory(err);
    }
    const og_kernel_args args = {node, inputs, given != NULL ? given : outputs,
                                 state->evaluator->cancel};
    const og_status status = og_evaluate_node(&args, err);
    OG_TRY(og_check_cancel(args.cancel, err));
    return status;
}

static og_status compute_with_ancestors(evaluation *state, const og_node *root,
                                        void *const *outputs, og_error *err) {
    OG_ARRAY(const og_node *) waiting = {0};
    for (const og_node *node = root;;) {
        const og_node *producer = pending_producer(state, node);
        if (producer != NULL) {
            if (!OG_PUSH(state->results.arena, &waiting, node))
                return og_fail_no_memory(err);
            node = producer;
            continue;
        }
        const og_status status = compute(state, node, node == root ? outputs : NULL, err);
        if (status != OG_OK)
            return og_error_wrap(err, status, "%s", og_node_text(node).text);
        if (waiting.count == 0)
            return OG_OK;
        node = waiting.items[--waiting.count];
    }
}

og_status og_evaluate_on_constants(og_evaluator *evaluator, const og_node *node,
                                   void *const *outputs, og_error *err) {
    og_arena scratch = {.allocator = evaluator->kept.arena->allocator};
    evaluation state = {evaluator, {.arena = &scratch}, node};
    const og_status status = compute_with_ancestors(&state, node, outputs, err);
    og_arena_release(&scratch);
    return status;
}

og_status og_evaluate_constant(og_evaluator *evaluator, const og_value *value, og_arena *scratch,
                               const void **out_elements, og_error *err) {
    evaluation state = {evaluator, {.arena = scratch}, NULL};
    if (elements_of(&state, value) == NULL)
        OG_TRY(compute_with_ancestors(&state, value->producer, NULL, err));
    *out_elements = elements_of(&state, value);
    return OG_OK;
}
