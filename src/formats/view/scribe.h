/* Text that grows in an arena. Failure is sticky, so a run of calls needs one check at its end. */
#ifndef OG_FORMATS_VIEW_SCRIBE_H
#define OG_FORMATS_VIEW_SCRIBE_H

#include "ir/graph.h"

/* Start one as (og_scribe){arena}. */
typedef struct og_scribe {
    og_arena *arena;
    OG_ARRAY(char) text;
    bool failed; /* for lack of memory */
} og_scribe;

void og_scribe_add(og_scribe *s, const char *format, ...) OG_PRINTF(2);
void og_scribe_add_bytes(og_scribe *s, const char *bytes, size_t size);

/* A user's text as it is if it is a plain word, and otherwise quoted as in C. Control characters
 * and bytes that are not UTF-8 become escapes, so the result is one line of UTF-8. */
void og_scribe_add_name(og_scribe *s, const char *name);

/* Such as "float32[batch,3,?]". For an interned type. */
void og_scribe_add_type(og_scribe *s, const og_type *type);

/* Such as "pads=[1,1]", with a long list cut short. A subgraph is only its name. */
void og_scribe_add_attr(og_scribe *s, const og_attr *attr);

/* " = " and the elements of a constant that has only a few; nothing for any other value. */
void og_scribe_add_elements(og_scribe *s, const og_value *value);

/* What has been added, or "" after a failure. The scribe is then empty again. */
const char *og_scribe_take(og_scribe *s);

#endif
