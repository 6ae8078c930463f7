#ifndef OG_FORMATS_ONEDNN_RESPELL_H
#define OG_FORMATS_ONEDNN_RESPELL_H

#include "base/file.h"
#include "base/memory.h"

/* oneDNN writes a bare inf or nan, which is not JSON. If the text has any, it becomes a copy in
 * which they are strings. False if there is no memory. */
OG_NODISCARD bool og_quote_special_floats(og_bytes *text, og_arena *arena);

#endif
