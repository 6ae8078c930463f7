#include "ir/dynamic.h"

og_binding og_empty_container(og_dtype dtype) {
    static const og_list_of_tensors none;
    return (og_binding){.type = {dtype}, .data = (void *)&none};
}

/* A list of `count` tensors that starts with the first `kept` of `old`. The rest are to be filled
 * in. NULL if there is no memory. */
static og_list_of_tensors *derive(og_arena *arena, const og_list_of_tensors *old, int64_t kept,
                                  int64_t count) {
    og_list_of_tensors *list = og_arena_copy(arena, old, 1, sizeof *list);
    if (list == NULL)
        return NULL;
    list->count = count;
    if (count == kept)
        return list;
    if (old->slots == NULL || old->slots->used != kept || old->slots->capacity < count) {
        const int64_t capacity = 2 * count;
        list->slots = og_arena_alloc(arena, sizeof *list->slots + capacity * sizeof(void *), 1);
        if (list->slots == NULL)
            return NULL;
        list->slots->capacity = capacity;
        for (int64_t i = 0; old->slots != NULL && i < kept; i++)
            list->slots->items[i] = old->slots->items[i];
    }
    list->slots->used = count;
    return list;
}

og_status og_sequence_insert(og_arena *arena, og_binding *sequence, int64_t position,
                             const og_binding *tensor, og_error *err) {
    const og_list_of_tensors *old = og_tensors_in(sequence);
    og_binding *copy = OG_NEW(arena, og_binding, 1);
    void *elements = og_arena_alloc(arena, og_type_bytes(&tensor->type), 1);
    og_list_of_tensors *list =
        copy != NULL && elements != NULL ? derive(arena, old, position, old->count + 1) : NULL;
    if (list == NULL)
        return og_fail_no_memory(err);
    *copy = og_dense_binding(&tensor->type, elements);
    og_binding_copy_dense(tensor, elements);
    list->slots->items[position] = copy;
    for (int64_t i = position; i < old->count; i++)
        list->slots->items[i + 1] = old->slots->items[i];
    sequence->data = list;
    return OG_OK;
}

og_status og_sequence_erase(og_arena *arena, og_binding *sequence, int64_t position,
                            og_error *err) {
    const og_list_of_tensors *old = og_tensors_in(sequence);
    og_list_of_tensors *list = derive(arena, old, position, old->count - 1);
    if (list == NULL)
        return og_fail_no_memory(err);
    for (int64_t i = position; i < list->count; i++)
        list->slots->items[i] = old->slots->items[i + 1];
    sequence->data = list;
    return OG_OK;
}
