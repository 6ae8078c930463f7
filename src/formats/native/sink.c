#include "formats/native/sink.h"

#include "base/crc.h"

#include <errno.h>
#include <string.h>

void og_put(og_sink *sink, const void *bytes, size_t size) {
    if (size == 0)
        return;
    if (og_is_measuring(sink))
        sink->crc = og_crc32c(sink->crc, bytes, size);
    else if (sink->memory != NULL && sink->size + size <= sink->capacity)
        memcpy(sink->memory + sink->size, bytes, size);
    else if (sink->file != NULL && sink->failure == 0 &&
             fwrite_unlocked(bytes, 1, size, sink->file) != size)
        sink->failure = errno;
    sink->size += size;
}

void og_put_quoted(og_sink *sink, const char *text) {
    char escape[sizeof "\\u0000"];
    og_put(sink, "\"", 1);
    for (; *text != '\0'; text++) {
        if (*text == '"' || *text == '\\')
            og_put(sink, escape, (size_t)sprintf(escape, "\\%c", *text));
        else if ((uint8_t)*text < ' ')
            og_put(sink, escape, (size_t)sprintf(escape, "\\u%04x", (uint8_t)*text));
        else
            og_put(sink, text, 1);
    }
    og_put(sink, "\"", 1);
}

void og_put_padding(og_sink *sink) {
    static const char zeros[OG_ALIGNMENT];
    og_put(sink, zeros, og_aligned_size(sink->size) - sink->size);
}

typedef struct document {
    og_emitter *emit;
    void *state;
} document;

static og_status fill_file(void *state, FILE *file, og_error *err) {
    const document *made = state;
    og_sink sink = {file};
    OG_TRY(made->emit(made->state, &sink, err));
    errno = sink.failure;
    return sink.failure == 0 ? OG_OK : og_fail(err, OG_IO_ERROR, "cannot write: %m");
}

og_status og_deliver_file(const char *path, og_emitter *emit, void *state, og_error *err) {
    return og_file_replace_by(path, fill_file, &(document){emit, state}, err);
}

/* What precedes delivered bytes, so that they can be freed without their context. */
typedef struct preamble {
    _Alignas(OG_ALIGNMENT) og_allocator allocator;
    size_t size;
} preamble;

void og_release_delivered(void *bytes) {
    if (bytes == NULL)
        return;
    preamble *block = (preamble *)bytes - 1;
    const preamble known = *block;
    og_release(&known.allocator, block, known.size);
}

og_status og_deliver(og_target *target, const og_allocator *allocator, size_t size,
                     og_emitter *emit, void *state, og_error *err) {
    if (target->path != NULL)
        return og_deliver_file(target->path, emit, state, err);
    const size_t total = sizeof(preamble) + size + 1;
    preamble *block = og_allocate(allocator, total);
    if (block == NULL)
        return og_fail_no_memory(err);
    *block = (preamble){*allocator, total};
    og_sink sink = {.memory = (char *)(block + 1), .capacity = size};
    const og_status status = emit(state, &sink, err);
    if (status != OG_OK) {
        og_release_delivered(sink.memory);
        return status;
    }
    sink.memory[size] = '\0';
    target->bytes = sink.memory;
    target->size = size;
    return OG_OK;
}

bool og_place_weights(og_weights *weights, og_bytes part, size_t *out_offset) {
    *out_offset = og_aligned_size(weights->size);
    weights->size = *out_offset + part.size;
    return OG_PUSH(weights->arena, &weights->parts, part);
}

void og_put_weights(og_sink *sink, const og_weights *weights) {
    for (size_t i = 0; i < weights->parts.count; i++) {
        og_put_padding(sink);
        og_put(sink, weights->parts.items[i].data, weights->parts.items[i].size);
    }
}
