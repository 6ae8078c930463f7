/* Reading a graph's nodes, and the float32 constants that they take. */
#ifndef CLI_QUANTIZE_CONSTANTS_H
#define CLI_QUANTIZE_CONSTANTS_H

#include "graph_info.h"
#include "heap.h"

#include <string.h>

/* A constant as a matrix, with a channel for each element of a product's result. */
typedef struct weights {
    const og_value *source; /* before any Transpose */
    const void *elements;
    int64_t channels, depth;
    bool is_by_columns; /* the elements lie as [depth, channels] */
} weights;

int64_t int_attribute(const og_node *node, const char *name);
double float_attribute(const og_node *node, const char *name);

/* Whether the node is one of `kinds`, such as "Relu Clip", in the form of any opset. */
bool is_among(const og_node *node, const char *kinds);

/* Whether the value is float32, is of a fixed shape with some elements, and is computed from
 * constants that are not quantised yet. */
bool is_plain_constant(const og_graph *graph, const og_value *value);

/* These take such a value. The elements live as long as the graph and `memory` both do. */
bool read_constant(const og_graph *graph, og_value *value, heap *memory, const void **out_elements,
                   og_error *err);
bool read_weights(const og_graph *graph, og_value *value, bool is_by_columns, heap *memory,
                  weights *out_weights, og_error *err);

/* A file's elements have any alignment. */
static inline float float_at(const void *elements, int64_t index) {
    float number;
    memcpy(&number, (const char *)elements + index * (int64_t)sizeof number, sizeof number);
    return number;
}

static inline float weight_at(const weights *w, int64_t channel, int64_t at) {
    return float_at(w->elements,
                    w->is_by_columns ? at * w->channels + channel : channel * w->depth + at);
}

#endif
