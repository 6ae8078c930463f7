/* Names are any bytes, but most formats take only UTF-8. */
#ifndef OG_BASE_TEXT_H
#define OG_BASE_TEXT_H

#include "base/memory.h"

/* Of the first character, in bytes; 0 if that is not UTF-8. */
int og_utf8_length(const char *text);

bool og_is_utf8(const char *text);

/* The text itself, or a copy in which each byte that is no UTF-8 is %XX. NULL if there is no
 * memory. */
const char *og_as_utf8(og_arena *arena, const char *text);

#endif
