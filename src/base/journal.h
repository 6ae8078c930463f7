/* Undoing changes to memory. Whatever is about to change is kept first, and must stay at its
 * address for as long as the journal holds it. Start one as (og_journal){.allocator = allocator}.
 */
#ifndef OG_BASE_JOURNAL_H
#define OG_BASE_JOURNAL_H

#include "base/memory.h"

typedef struct og_journal {
    const og_allocator *allocator;
    og_block block;
    size_t length; /* a mark to go back to */
} og_journal;

/* False if there is no memory. A NULL `journal` keeps nothing. */
OG_NODISCARD bool og_journal_keep(og_journal *journal, void *address, size_t size);

#define OG_KEEP(journal, object) og_journal_keep(journal, &(object), sizeof(__typeof__(object)))

/* Puts back all that was kept since the journal had this length. */
void og_journal_undo(og_journal *journal, size_t length);

/* Lets the changes stand. */
void og_journal_clear(og_journal *journal);

void og_journal_release(og_journal *journal);

#endif
