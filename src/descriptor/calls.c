/* The calls that all kinds of descriptors share. */
#include "descriptor/kinds.h"
#include "descriptor/schema.h"

#include <string.h>

og_status og_descriptor_create(og_context *context, og_descriptor_kind kind,
                               og_descriptor **out_descriptor, og_error *err) {
    if (out_descriptor == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "out_descriptor is NULL");
    if (og_descriptor_kind_name(kind) == NULL)
        return og_fail(err, OG_UNSUPPORTED, "%d is not a kind of descriptor", (int)kind);
    OG_TRY(og_context_resolve(&context, err));
    og_descriptor *d = og_allocate(&context->allocator, sizeof *d);
    if (d == NULL)
        return og_fail_no_memory(err);
    *d = (og_descriptor){.holders = 1, .context = context, .kind = kind};
    *out_descriptor = d;
    return OG_OK;
}

static og_status check_open(const og_descriptor *d, og_error *err) {
    if (d == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "the descriptor is NULL");
    if (d->is_finalized)
        return og_fail(err, OG_WRONG_STATE, "the %s descriptor is already finalized",
                       og_descriptor_kind_name(d->kind));
    return OG_OK;
}

static og_status check_tag(const og_attribute *attribute, og_tag tag, og_error *err) {
    static const char *const names[] = {[OG_TAG_BOOL] = "BOOL",
                                        [OG_TAG_INT] = "INT",
                                        [OG_TAG_UID] = "UID",
                                        [OG_TAG_FLOAT] = "FLOAT",
                                        [OG_TAG_STRING] = "STRING",
                                        [OG_TAG_BYTE] = "BYTE",
                                        [OG_TAG_POINTER] = "POINTER",
                                        [OG_TAG_HANDLE] = "HANDLE",
                                        [OG_TAG_DESCRIPTOR] = "DESCRIPTOR"};
    if (tag != attribute->tag)
        return og_fail(err, OG_INVALID_ARGUMENT, "the tag must be OG_TAG_%s",
                       names[attribute->tag]);
    return OG_OK;
}

static og_status set_items(og_descriptor *d, int64_t id, const og_attribute *attribute, og_tag tag,
                           og_field given, og_error *err) {
    if (attribute->traits & OG_IS_READ_ONLY)
        return og_fail(err, OG_UNSUPPORTED, "can only be read");
    OG_TRY(check_tag(attribute, tag, err));
    OG_TRY(og_check_items(attribute, given, err));
    if (id == OG_OPERATION_KIND)
        return og_set_operation_kind(d, og_field_string(given, 0), err);
    const bool is_stored = (attribute->traits & OG_APPENDS)
                               ? og_slot_append(d, id, given.count, given.items)
                               : og_slot_put(d, id, tag, given.count, given.items);
    return is_stored ? OG_OK : og_fail_no_memory(err);
}

og_status og_descriptor_set(og_descriptor *descriptor, int64_t attribute, og_tag tag, size_t count,
                            const void *items, og_error *err) {
    og_attribute found;
    OG_TRY(check_open(descriptor, err));
    OG_TRY(og_find_attribute(descriptor, attribute, &found, err));
    const og_status status =
        set_items(descriptor, attribute, &found, tag, (og_field){items, count}, err);
    return status == OG_OK ? OG_OK : og_error_wrap(err, status, "%s", found.name);
}

static og_status check_readable(const og_descriptor *d, const og_attribute *attribute, og_tag tag,
                                size_t capacity, size_t count, og_error *err) {
    OG_TRY(check_tag(attribute, tag, err));
    OG_TRY(og_check_descriptor(d, d->kind, attribute->traits & OG_IS_READ_ONLY, err));
    if (capacity > 0 && capacity < count)
        return og_fail(err, OG_INVALID_ARGUMENT, "has %zu items, but there is room for %zu", count,
                       capacity);
    return OG_OK;
}

og_status og_descriptor_get(const og_descriptor *descriptor, int64_t attribute, og_tag tag,
                            size_t capacity, size_t *out_count, void *out_items, og_error *err) {
    const bool only_counts = capacity == 0 || out_items == NULL;
    if (descriptor == NULL || (only_counts && out_count == NULL))
        return og_fail(err, OG_INVALID_ARGUMENT, "%s is NULL",
                       descriptor == NULL ? "the descriptor" : "out_count");
    og_attribute found;
    OG_TRY(og_find_attribute(descriptor, attribute, &found, err));
    const og_field field = og_field_of(descriptor, attribute);
    const og_status status =
        check_readable(descriptor, &found, tag, only_counts ? 0 : capacity, field.count, err);
    if (status != OG_OK)
        return og_error_wrap(err, status, "%s", found.name);
    if (out_count != NULL)
        *out_count = field.count;
    if (only_counts || field.count == 0)
        return OG_OK;
    memcpy(out_items, field.items, field.count * og_tag_size(tag));
    if (tag == OG_TAG_DESCRIPTOR)
        og_hold_descriptors(field);
    return OG_OK;
}

size_t og_descriptor_list(const og_descriptor *descriptor, og_descriptor_entry *out_entries,
                          size_t capacity) {
    const size_t count = descriptor != NULL ? descriptor->slot_count : 0;
    for (size_t i = 0; i < count && i < capacity; i++) {
        const og_slot *slot = &descriptor->slots[i];
        out_entries[i] = (og_descriptor_entry){slot->id, slot->tag, slot->count};
    }
    return count;
}

og_status og_descriptor_finalize(og_descriptor *descriptor, og_error *err) {
    static og_status (*const finalizers[])(og_descriptor *, og_error *) = {
        [OG_DESCRIPTOR_TENSOR] = og_finalize_tensor,
        [OG_DESCRIPTOR_OPERATION] = og_finalize_operation,
        [OG_DESCRIPTOR_GRAPH] = og_finalize_graph,
        [OG_DESCRIPTOR_ENGINE_CHOICE] = og_finalize_choice,
        [OG_DESCRIPTOR_PLAN] = og_finalize_plan,
        [OG_DESCRIPTOR_VARIANT_PACK] = og_finalize_pack,
        [OG_DESCRIPTOR_SUBGRAPH] = NULL};
    OG_TRY(check_open(descriptor, err));
    const size_t slot_count = descriptor->slot_count;
    const og_status status = finalizers[descriptor->kind] != NULL
                                 ? finalizers[descriptor->kind](descriptor, err)
                                 : OG_OK;
    if (status != OG_OK)
        og_drop_slots(descriptor, slot_count);
    descriptor->is_finalized = status == OG_OK;
    return status;
}

og_status og_finalize_in(og_descriptor *graph, og_context *context, og_error *err) {
    OG_TRY(og_descriptor_set(graph, OG_GRAPH_HANDLE, OG_TAG_HANDLE, 1, &context, err));
    return og_descriptor_finalize(graph, err);
}
