/* Shorthands for the tests of partitions. */
#ifndef OG_TESTS_API_PARTITIONS_H
#define OG_TESTS_API_PARTITIONS_H

#include "building.h"

#define TENSORS(...) ((const og_tensor *[]){__VA_ARGS__})
#define BUFFERS(...) ((void *[]){__VA_ARGS__})

static inline og_partitioning *divide(const og_graph *graph, og_partition_policy policy) {
    og_partitioning *all = NULL;
    assert_ok(og_graph_partition(graph, policy, &all, &last_error));
    return all;
}

/* An op that only the caller can run, with one float32 result. */
static inline og_node *new_wildcard(og_graph *graph, og_value *input, int rank,
                                    const int64_t *dims) {
    og_value *result = new_value(graph, DESC(.dtype = OG_F32, .rank = rank, .dims = dims));
    return new_node(graph,
                    OP("onednn.Wildcard", VALUES(input), .output_count = 1, .outputs = &result));
}

#endif
