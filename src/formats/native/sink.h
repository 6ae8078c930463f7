/* Where a writer's bytes go. Each document is made twice, to measure it and then to deliver it, so
 * it is never held in a buffer that has to grow. */
#ifndef OG_FORMATS_NATIVE_SINK_H
#define OG_FORMATS_NATIVE_SINK_H

#include "base/memory.h"
#include "formats/native/native.h"

/* One that is zeroed only measures. */
typedef struct og_sink {
    FILE *file;
    char *memory;
    size_t capacity; /* of `memory` */
    size_t size;     /* of all that was put */
    uint32_t crc;    /* of the same, when measuring */
    int failure;     /* the errno of the first write that failed */
} og_sink;

static inline bool og_is_measuring(const og_sink *sink) {
    return sink->file == NULL && sink->memory == NULL;
}

void og_put(og_sink *sink, const void *bytes, size_t size);

/* Puts UTF-8 as a JSON string. */
void og_put_quoted(og_sink *sink, const char *text);

/* Puts zeros up to a multiple of OG_ALIGNMENT. */
void og_put_padding(og_sink *sink);

typedef og_status og_emitter(void *state, og_sink *sink, og_error *err);

OG_NODISCARD og_status og_deliver_file(const char *path, og_emitter *emit, void *state,
                                       og_error *err);

/* Has `emit` put the `size` bytes that it was measured at. */
OG_NODISCARD og_status og_deliver(og_target *target, const og_allocator *allocator, size_t size,
                                  og_emitter *emit, void *state, og_error *err);

/* Frees a target's bytes, which may be NULL. */
void og_release_delivered(void *bytes);

/* Elements of over this many bytes are weights: they lie apart from the graph's structure. */
enum { OG_MAX_INLINE_BYTES = 1024 };

/* The weights of a document, where they lie. Start it zeroed but for the arena. */
typedef struct og_weights {
    og_arena *arena;
    OG_ARRAY(og_bytes) parts;
    size_t size;
} og_weights;

/* Gives the part the next aligned offset. False if there is no memory. */
OG_NODISCARD bool og_place_weights(og_weights *weights, og_bytes part, size_t *out_offset);

/* To be called before a document is made again. */
static inline void og_rewind_weights(og_weights *weights) {
    weights->parts.count = weights->size = 0;
}

void og_put_weights(og_sink *sink, const og_weights *weights);

#endif
