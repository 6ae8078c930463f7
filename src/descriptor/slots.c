/* A descriptor's memory: its slots, and the holds between descriptors. */
#include "api/run_pool.h"
#include "descriptor/kinds.h"

#include <string.h>

enum { FIRST_SLOTS = 8 };

size_t og_tag_size(og_tag tag) {
    switch (tag) {
    case OG_TAG_BOOL:
    case OG_TAG_BYTE:
        return 1;
    case OG_TAG_INT:
    case OG_TAG_UID:
    case OG_TAG_FLOAT:
        return sizeof(int64_t);
    default:
        return sizeof(void *);
    }
}

og_slot *og_find_slot(const og_descriptor *d, int64_t id) {
    for (size_t i = 0; i < d->slot_count; i++)
        if (d->slots[i].id == id)
            return &d->slots[i];
    return NULL;
}

static og_field field_in(const og_slot *slot) {
    return (og_field){slot->is_inline ? &slot->word : slot->block, slot->count};
}

og_field og_field_of(const og_descriptor *d, int64_t id) {
    const og_slot *slot = og_find_slot(d, id);
    return slot != NULL ? field_in(slot) : (og_field){0};
}

void og_hold_descriptors(og_field field) {
    for (size_t i = 0; i < field.count; i++)
        if (og_field_descriptor(field, i) != NULL)
            atomic_fetch_add(&og_field_descriptor(field, i)->holders, 1);
}

/* What loses its last holder joins a list, since a chain of holds may be as long as the graph. */
static void let_go(og_descriptor *d, og_descriptor **doomed) {
    if (d == NULL || atomic_fetch_sub(&d->holders, 1) > 1)
        return;
    d->next_doomed = *doomed;
    *doomed = d;
}

static void release_block(const og_descriptor *d, const og_slot *slot) {
    if (!slot->is_inline && !slot->is_borrowed)
        og_release(&d->context->allocator, slot->block, slot->size);
}

static void release_slot(const og_descriptor *d, const og_slot *slot, og_descriptor **doomed) {
    for (size_t i = 0; slot->tag == OG_TAG_DESCRIPTOR && i < slot->count; i++)
        let_go(og_field_descriptor(field_in(slot), i), doomed);
    release_block(d, slot);
}

static void destroy_doomed(og_descriptor *doomed) {
    while (doomed != NULL) {
        og_descriptor *d = doomed;
        doomed = d->next_doomed;
        for (size_t i = 0; i < d->slot_count; i++)
            release_slot(d, &d->slots[i], &doomed);
        let_go(d->keeper, &doomed);
        og_run_pool_close(d->runs);
        og_destroy_pack(d->pack);
        og_graph_destroy(d->graph);
        og_release(&d->context->allocator, d->slots, d->slot_capacity * sizeof *d->slots);
        og_release(&d->context->allocator, d, sizeof *d);
    }
}

void og_descriptor_destroy(og_descriptor *descriptor) {
    og_descriptor *doomed = NULL;
    let_go(descriptor, &doomed);
    destroy_doomed(doomed);
}

void og_drop_slots(og_descriptor *d, size_t count) {
    og_descriptor *doomed = NULL;
    while (d->slot_count > count)
        release_slot(d, &d->slots[--d->slot_count], &doomed);
    destroy_doomed(doomed);
}

static bool make_room(og_descriptor *d) {
    if (d->slot_count < d->slot_capacity)
        return true;
    const size_t capacity = d->slot_capacity > 0 ? 2 * d->slot_capacity : FIRST_SLOTS;
    og_slot *slots = og_allocate(&d->context->allocator, capacity * sizeof *slots);
    if (slots == NULL)
        return false;
    for (size_t i = 0; i < d->slot_count; i++)
        slots[i] = d->slots[i];
    og_release(&d->context->allocator, d->slots, d->slot_capacity * sizeof *slots);
    d->slots = slots;
    d->slot_capacity = capacity;
    return true;
}

static size_t text_size(const char *const *strings, size_t count) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += strings[i] != NULL ? strlen(strings[i]) + 1 : 0;
    return size;
}

static void copy_text(const char **strings, size_t count) {
    char *end = (char *)(strings + count);
    for (size_t i = 0; i < count; i++) {
        if (strings[i] == NULL)
            continue;
        const size_t size = strlen(strings[i]) + 1;
        strings[i] = memcpy(end, strings[i], size);
        end += size;
    }
}

static bool fill_slot(const og_descriptor *d, og_slot *slot, const void *items) {
    const size_t size = slot->count * og_tag_size(slot->tag);
    const bool has_text = slot->tag == OG_TAG_STRING;
    slot->size = size + (has_text ? text_size(items, slot->count) : 0);
    slot->is_inline = !has_text && size <= sizeof slot->word;
    if (!slot->is_inline && (slot->block = og_allocate(&d->context->allocator, slot->size)) == NULL)
        return false;
    if (size > 0)
        memcpy(slot->is_inline ? &slot->word : slot->block, items, size);
    if (has_text)
        copy_text(slot->block, slot->count);
    if (slot->tag == OG_TAG_DESCRIPTOR)
        og_hold_descriptors(field_in(slot));
    return true;
}

bool og_slot_put(og_descriptor *d, int64_t id, og_tag tag, size_t count, const void *items) {
    og_slot made = {.id = id, .count = count, .tag = tag}, *old = og_find_slot(d, id);
    if ((old == NULL && !make_room(d)) || !fill_slot(d, &made, items))
        return false;
    og_descriptor *doomed = NULL;
    if (old != NULL)
        release_slot(d, old, &doomed);
    *(old != NULL ? old : &d->slots[d->slot_count++]) = made;
    destroy_doomed(doomed);
    return true;
}

bool og_slot_append(og_descriptor *d, int64_t id, size_t count, og_descriptor *const *items) {
    og_slot *slot = og_find_slot(d, id);
    if (slot == NULL)
        return og_slot_put(d, id, OG_TAG_DESCRIPTOR, count, items);
    if (count == 0)
        return true;
    const size_t used = slot->count * sizeof(void *), added = count * sizeof(void *);
    if (slot->is_inline || used + added > slot->size) {
        const size_t size = 2 * used + added;
        void *block = og_allocate(&d->context->allocator, size);
        if (block == NULL)
            return false;
        memcpy(block, field_in(slot).items, used);
        release_block(d, slot);
        *slot = (og_slot){id, slot->count, size, {block}, OG_TAG_DESCRIPTOR};
    }
    memcpy((char *)slot->block + used, items, added);
    slot->count += count;
    og_hold_descriptors((og_field){items, count});
    return true;
}

bool og_slot_borrow(og_descriptor *tensor, og_bytes bytes, og_descriptor *keeper) {
    if (!make_room(tensor))
        return false;
    tensor->slots[tensor->slot_count++] = (og_slot){.id = OG_TENSOR_DATA,
                                                    .count = bytes.size,
                                                    .block = (void *)bytes.data,
                                                    .tag = OG_TAG_BYTE,
                                                    .is_inline = bytes.size == 0,
                                                    .is_borrowed = true};
    tensor->keeper = keeper;
    atomic_fetch_add(&keeper->holders, 1);
    return true;
}

static og_status get_plainly(const og_getter *getter, const og_descriptor *d, int64_t id,
                             og_field *out_field, og_error *err) {
    (void)getter;
    (void)err;
    *out_field = og_field_of(d, id);
    return OG_OK;
}

const og_getter og_plain_getter = {get_plainly};

og_status og_get_fields(const og_getter *getter, const og_descriptor *d, int first, int last,
                        og_fields *out_fields, og_error *err) {
    for (int id = first; id <= last; id++)
        OG_TRY(getter->get(getter, d, id, &OG_FIELD(out_fields, id), err));
    return OG_OK;
}
