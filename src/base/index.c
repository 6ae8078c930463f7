#include "base/index.h"

#include "base/key.h"

enum { FIRST_BITS = 4, MOST_PER_BUCKET = 2 };

/* Numbers are mostly given in sequence, so neighbours stay neighbours, and share cache lines. */
static og_entry **bucket_of(const og_index *index, uint64_t number) {
    const uint64_t shift = og_key_add((og_key){0}, number >> index->bits).high;
    return &index->buckets[(number + shift) & (index->bucket_count - 1)];
}

og_entry *og_index_find(const og_index *index, uint64_t number) {
    og_entry *entry = index->count > 0 ? *bucket_of(index, number) : NULL;
    while (entry != NULL && entry->number != number)
        entry = entry->next;
    return entry;
}

static bool grow(og_index *index, og_arena *arena, og_journal *journal) {
    og_index grown = {.count = index->count, .bits = index->bits ? index->bits + 1 : FIRST_BITS};
    grown.bucket_count = (size_t)1 << grown.bits;
    grown.buckets = OG_NEW(arena, og_entry *, grown.bucket_count);
    if (grown.buckets == NULL)
        return false;
    for (size_t i = 0; i < index->bucket_count; i++) {
        for (og_entry *entry = index->buckets[i], *next; entry != NULL; entry = next) {
            if (!OG_KEEP(journal, entry->next))
                return false;
            og_entry **bucket = bucket_of(&grown, entry->number);
            next = entry->next;
            entry->next = *bucket;
            *bucket = entry;
        }
    }
    *index = grown;
    return true;
}

bool og_index_add(og_index *index, og_entry *entry, og_arena *arena, og_journal *journal) {
    if (!OG_KEEP(journal, *index) ||
        (index->count >= MOST_PER_BUCKET * index->bucket_count && !grow(index, arena, journal)))
        return false;
    og_entry **bucket = bucket_of(index, entry->number);
    if (!OG_KEEP(journal, *bucket) || !OG_KEEP(journal, entry->next))
        return false;
    entry->next = *bucket;
    *bucket = entry;
    index->count++;
    return true;
}

bool og_index_remove(og_index *index, og_entry *entry, og_journal *journal) {
    og_entry **link = bucket_of(index, entry->number);
    while (*link != entry)
        link = &(*link)->next;
    if (!OG_KEEP(journal, *link) || !OG_KEEP(journal, index->count))
        return false;
    *link = entry->next;
    index->count--;
    return true;
}

og_entry *og_index_next(const og_index *index, const og_entry *entry) {
    if (entry != NULL && entry->next != NULL)
        return entry->next;
    size_t i = entry != NULL ? (size_t)(bucket_of(index, entry->number) - index->buckets) + 1 : 0;
    while (i < index->bucket_count && index->buckets[i] == NULL)
        i++;
    return i < index->bucket_count ? index->buckets[i] : NULL;
}
