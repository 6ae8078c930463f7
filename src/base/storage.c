#include "base/storage.h"

og_storage *og_storage_create(const og_allocator *allocator) {
    og_storage *storage = og_allocate(allocator, sizeof *storage);
    if (storage != NULL)
        *storage = (og_storage){.holders = 1, .arena = {.allocator = allocator}};
    return storage;
}

void og_storage_hold(og_storage *storage) {
    atomic_fetch_add(&storage->holders, 1);
}

void og_storage_drop(og_storage *storage) {
    if (atomic_fetch_sub(&storage->holders, 1) > 1)
        return;
    for (size_t i = 0; i < storage->mappings.count; i++)
        og_file_unmap(storage->mappings.items[i]);
    og_arena_release(&storage->arena);
    og_release(storage->arena.allocator, storage, sizeof *storage);
}

og_status og_storage_check(og_storage *storage, og_error *err) {
    if (storage->check == NULL || atomic_load(&storage->is_checked))
        return OG_OK;
    OG_TRY(storage->check(storage->check_state, err));
    atomic_store(&storage->is_checked, true);
    return OG_OK;
}

og_status og_storage_map(og_storage *storage, const char *path, og_bytes *out_mapping,
                         og_error *err) {
    OG_TRY(og_file_map(path, out_mapping, err));
    if (OG_PUSH(&storage->arena, &storage->mappings, *out_mapping))
        return OG_OK;
    og_file_unmap(*out_mapping);
    return og_fail_no_memory(err);
}

void og_storage_evict(const og_storage *storage, og_bytes part) {
    for (size_t i = 0; i < storage->mappings.count; i++)
        og_file_evict(storage->mappings.items[i], part);
}
