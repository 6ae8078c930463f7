#include "heap.h"

#include "text.h"

#include <stdlib.h>

typedef struct heap_block {
    struct heap_block *previous;
    max_align_t elements[];
} heap_block;

void *heap_take(heap *memory, size_t count, size_t size, og_error *err) {
    size_t bytes;
    const bool overflows = __builtin_mul_overflow(count, size, &bytes) ||
                           __builtin_add_overflow(bytes, sizeof(heap_block), &bytes);
    heap_block *block = overflows ? NULL : calloc(1, bytes);
    if (block == NULL) {
        (void)fail(err, "out of memory");
        return NULL;
    }
    block->previous = memory->last;
    memory->last = block;
    return block->elements;
}

void heap_release(heap *memory) {
    while (memory->last != NULL) {
        heap_block *block = memory->last;
        memory->last = block->previous;
        free(block);
    }
}
