#include "base/journal.h"

#include <string.h>

enum { USUAL_SIZE = 16 << 10 };

/* Follows the bytes that it describes, so that the journal can be read backwards. */
typedef struct trailer {
    void *address;
    size_t size;
} trailer;

static bool grow(og_journal *journal, size_t needed) {
    og_block grown = {0};
    if (og_block_reserve(&grown, journal->allocator, needed < USUAL_SIZE ? USUAL_SIZE : 2 * needed,
                         NULL) != OG_OK)
        return false;
    if (journal->length > 0)
        memcpy(grown.data, journal->block.data, journal->length);
    og_block_release(&journal->block, journal->allocator);
    journal->block = grown;
    return true;
}

bool og_journal_keep(og_journal *journal, void *address, size_t size) {
    if (journal == NULL || size == 0)
        return true;
    const size_t length = journal->length + size + sizeof(trailer);
    if (length > journal->block.size && !grow(journal, length))
        return false;
    char *end = (char *)journal->block.data + journal->length;
    memcpy(end, address, size);
    memcpy(end + size, &(trailer){address, size}, sizeof(trailer));
    journal->length = length;
    return true;
}

void og_journal_undo(og_journal *journal, size_t length) {
    const char *start = journal->block.data;
    while (journal->length > length) {
        trailer kept;
        memcpy(&kept, start + journal->length - sizeof kept, sizeof kept);
        journal->length -= sizeof kept + kept.size;
        memcpy(kept.address, start + journal->length, kept.size);
    }
}

void og_journal_clear(og_journal *journal) {
    journal->length = 0;
    if (journal->block.size > USUAL_SIZE)
        og_journal_release(journal);
}

void og_journal_release(og_journal *journal) {
    og_block_release(&journal->block, journal->allocator);
    journal->length = 0;
}
