/* Looking into JSON without parsing it: the text may be broken, and json-c may be missing. */
#ifndef OG_FORMATS_NATIVE_OUTLINE_H
#define OG_FORMATS_NATIVE_OUTLINE_H

#include "base/file.h"

#include <stdbool.h>

/* Takes a string with its quotes, a word or number, a run of white space, or else one byte off the
 * front of `text`. It is empty at the end. */
og_bytes og_next_json_token(og_bytes *text);

bool og_token_is(og_bytes token, const char *spelling);

/* The first byte of the value that the outermost object has for a key, which is given with its
 * quotes; 0 if it has none. */
char og_peek_json_member(og_bytes text, const char *quoted_key);

#endif
