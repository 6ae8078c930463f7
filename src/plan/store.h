/* A model's derived constants: folded or packed weights, shared by all its plans. An entry's key
 * covers its sources and its transform, so a source that gets a new key leaves its old entries
 * unused, and they go with the last plan that holds them. The caller serialises access. */
#ifndef OG_PLAN_STORE_H
#define OG_PLAN_STORE_H

#include "base/key.h"

typedef struct og_stored {
    og_key key;
    size_t holders;
    size_t bytes;
    void *data;
} og_stored;

typedef struct og_store {
    og_map entries;
} og_store;

/* Holds the entry that has this key and size; NULL if there is none. */
og_stored *og_store_find(og_store *store, og_key key, size_t bytes);

/* Adds and holds an entry, which the caller must fill or drop; NULL if there is no memory. */
og_stored *og_store_add(og_store *store, og_key key, size_t bytes);

/* Adds an entry that is never dropped, under an og_stored.key of another store. `data` must outlive
 * the store. False if there is no memory. */
OG_NODISCARD bool og_store_lend(og_store *store, og_key key, const void *data, size_t bytes);

void og_store_drop(og_store *store, og_stored *entry);

#endif
