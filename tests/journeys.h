/* Taking a graph through descriptors or a file's bytes, and back. Each gives a new graph. */
#ifndef OG_TESTS_JOURNEYS_H
#define OG_TESTS_JOURNEYS_H

#include "formats/native/saving.h"

static inline og_graph *lowered_and_lifted(const og_graph *graph) {
    og_descriptor *descriptor = NULL;
    og_graph *lifted = NULL;
    assert_ok(og_graph_lower(graph, true, &descriptor, &last_error));
    assert_ok(og_graph_lift(descriptor, &lifted, &last_error));
    og_descriptor_destroy(descriptor);
    return lifted;
}

static inline og_graph *saved_and_loaded(const og_graph *graph, og_format format) {
    const saved bytes = save(graph, format);
    og_graph *loaded = load(NULL, bytes);
    og_bytes_free(bytes.bytes);
    return loaded;
}

#endif
