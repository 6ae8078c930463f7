#include "plan/store.h"

static const og_allocator *allocator_of(const og_store *store) {
    return store->entries.arena->allocator;
}

og_stored *og_store_find(og_store *store, og_key key, size_t bytes) {
    og_stored *entry = og_map_get(&store->entries, og_key_add(key, bytes));
    if (entry == NULL || entry->bytes != bytes) /* a file may say anything */
        return NULL;
    entry->holders++;
    return entry;
}

og_stored *og_store_add(og_store *store, og_key key, size_t bytes) {
    og_stored *entry = og_allocate(allocator_of(store), sizeof *entry);
    if (entry == NULL)
        return NULL;
    *entry = (og_stored){og_key_add(key, bytes), 1, bytes, og_allocate(allocator_of(store), bytes)};
    if (entry->data != NULL && og_map_put(&store->entries, entry->key, entry))
        return entry;
    og_store_drop(store, entry);
    return NULL;
}

bool og_store_lend(og_store *store, og_key key, const void *data, size_t bytes) {
    const og_stored lent = {key, 1, bytes, (void *)data};
    og_stored *entry = og_arena_copy(store->entries.arena, &lent, 1, sizeof lent);
    return entry != NULL && og_map_put(&store->entries, key, entry);
}

void og_store_drop(og_store *store, og_stored *entry) {
    if (--entry->holders > 0)
        return;
    og_map_remove(&store->entries, entry->key);
    og_release(allocator_of(store), entry->data, entry->bytes);
    og_release(allocator_of(store), entry, sizeof *entry);
}
