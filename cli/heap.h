/* Memory that is freed all at once, so that an early return leaks nothing. */
#ifndef CLI_HEAP_H
#define CLI_HEAP_H

#include "opgraph/opgraph.h"

/* Start one zeroed. */
typedef struct heap {
    struct heap_block *last;
} heap;

/* Zeroed elements, of which there may be none. NULL, with `err` filled in, if memory runs out. */
void *heap_take(heap *memory, size_t count, size_t size, og_error *err);

void heap_release(heap *memory);

#endif
