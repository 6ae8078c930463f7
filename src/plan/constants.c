/* Getting at constants for a plan: as they lie in the model's file where that will do, and
 * otherwise through the store. */
#include "plan/compile.h"

#include "ir/evaluate.h"

static int64_t byte_offset(const og_value *value, const og_place *place) {
    return place->view.offset * (int64_t)og_dtype_size(value->type->dtype);
}

static void evict_from_memory(const og_program *program, const og_value *value) {
    for (size_t i = 0; i < program->source->storages.count; i++)
        og_storage_evict(program->source->storages.items[i],
                         (og_bytes){value->data, og_type_bytes(value->type)});
}

static const void *bytes_at_hand(const og_buffer *buffer) {
    return buffer->rearranged_from == NULL ? buffer->owner->data : NULL;
}

/* Runs a derivation on the constant at `place`, which may have to be computed first. */
static og_status fill_from(og_compilation *c, const og_place *place,
                           const og_derivation *derivation, void *result);

typedef struct rearrangement {
    const og_type *type;
    const int64_t *from_strides, *to_strides;
    const atomic_bool *cancel;
} rearrangement;

static void rearrange(const void *params, const void *source, void *result) {
    const rearrangement *r = params;
    og_copy_until_cancelled(r->type, result, r->to_strides, source, r->from_strides, r->cancel);
}

/* Writes the bytes that the buffer stands for. */
static og_status materialise(og_compilation *c, og_buffer *buffer, void *result) {
    const og_type *type = buffer->owner->type;
    og_place whole = {.buffer = buffer};
    og_dense_strides(type->rank, type->dims, whole.view.strides);
    const og_place *from = buffer->rearranged_from != NULL ? buffer->rearranged_from : &whole;
    const rearrangement params = {type, from->view.strides,
                                  from == &whole ? whole.view.strides : buffer->strides,
                                  c->evaluator.cancel};
    return fill_from(c, from, &(og_derivation){.fill = rearrange, .params = &params}, result);
}

static og_status find_bytes(og_compilation *c, og_buffer *buffer, og_arena *scratch,
                            const void **out_bytes) {
    if (buffer->rearranged_from == NULL)
        return og_evaluate_constant(&c->evaluator, buffer->owner, scratch, out_bytes, c->err);
    void *bytes = og_arena_alloc(scratch, buffer->bytes, 1);
    *out_bytes = bytes;
    return bytes == NULL ? og_fail_no_memory(c->err) : materialise(c, buffer, bytes);
}

static og_status fill_from(og_compilation *c, const og_place *place,
                           const og_derivation *derivation, void *result) {
    OG_TRY(og_check_cancel(c->evaluator.cancel, c->err));
    const og_value *owner = place->buffer->owner;
    og_arena scratch = {.allocator = c->scratch.allocator};
    const void *bytes = NULL;
    const og_status status = find_bytes(c, place->buffer, &scratch, &bytes);
    if (status == OG_OK)
        derivation->fill(derivation->params, (const char *)bytes + byte_offset(owner, place),
                         result);
    og_arena_release(&scratch);
    evict_from_memory(c->program, owner);
    return status == OG_OK ? og_check_cancel(c->evaluator.cancel, c->err) : status;
}

static og_key add_strides(og_key key, const og_type *type, const int64_t *strides) {
    return og_key_add_bytes(og_key_add_type(key, type), strides,
                            (size_t)type->rank * sizeof *strides);
}

og_key og_buffer_key(const og_buffer *buffer) {
    const og_value *value = buffer->owner;
    return buffer->rearranged_from ? add_strides(value->key, value->type, buffer->strides)
                                   : value->key;
}

/* Makes the plan hold the entry. `*out_is_new` tells whether it still has to be filled; if that
 * fails, so does the compile, and the entry goes with the plan. */
static og_status hold(og_compilation *c, og_key key, size_t bytes, void **out_data,
                      bool *out_is_new) {
    og_store *store = &c->program->store;
    og_stored *entry = og_store_find(store, key, bytes);
    *out_is_new = entry == NULL;
    if (entry == NULL)
        entry = og_store_add(store, key, bytes);
    if (entry == NULL)
        return og_fail(c->err, OG_NO_MEMORY, "out of memory for a constant of %zu bytes", bytes);
    if (!OG_PUSH(&c->plan->arena, &c->plan->constants, entry)) {
        og_store_drop(store, entry);
        return og_fail_no_memory(c->err);
    }
    *out_data = entry->data;
    return OG_OK;
}

og_status og_derive(const og_compiler *compiler, const og_operand *constant,
                    const og_derivation *derivation, const void **out_result, og_error *err) {
    (void)err; /* it is the compilation's */
    og_compilation *c = (og_compilation *)compiler;
    const og_place *place = constant->place;
    og_key key = og_key_add_key(derivation->key, og_buffer_key(place->buffer));
    key = add_strides(og_key_add(key, (uint64_t)place->view.offset), og_operand_type(constant),
                      constant->strides);
    void *result = NULL;
    bool is_new = false;
    OG_TRY(hold(c, key, derivation->bytes, &result, &is_new));
    *out_result = result;
    return is_new ? fill_from(c, place, derivation, result) : OG_OK;
}

og_status og_constant_address(og_compilation *c, const og_operand *constant,
                              const void **out_address) {
    og_buffer *buffer = constant->place->buffer;
    const void *bytes = bytes_at_hand(buffer);
    const size_t alignment = constant->access == OG_ACCESS_ANY_ALIGNMENT
                                 ? 1
                                 : og_dtype_size(constant->value->type->dtype);
    if (bytes == NULL || (uintptr_t)bytes % alignment != 0) {
        void *stored = NULL;
        bool is_new = false;
        OG_TRY(hold(c, og_buffer_key(buffer), buffer->bytes, &stored, &is_new));
        if (is_new)
            OG_TRY(materialise(c, buffer, stored));
        bytes = stored;
    }
    *out_address = (const char *)bytes + byte_offset(constant->value, constant->place);
    return OG_OK;
}

og_status og_upload_buffer(og_compilation *c, og_buffer *buffer, void *to) {
    og_device *device = c->program->device;
    og_arena scratch = {.allocator = c->scratch.allocator};
    const void *bytes = NULL;
    og_status status = find_bytes(c, buffer, &scratch, &bytes);
    if (status == OG_OK)
        status = device->copy(device, to, bytes, buffer->bytes, c->err);
    if (status == OG_OK)
        status = device->finish(device, NULL, NULL, c->err);
    og_arena_release(&scratch);
    evict_from_memory(c->program, buffer->owner);
    return status;
}
