/* Partitions, for a framework that owns the buffers and runs some ops itself. It divides a graph,
 * compiles the supported partitions, and goes through all of them in their order. */
#ifndef OPGRAPH_PARTITION_H
#define OPGRAPH_PARTITION_H

#include "opgraph/report.h"

#ifdef __cplusplus
extern "C" {
#endif

/* All the partitions of a graph. Any number of threads may use one at once. */
typedef struct og_partitioning og_partitioning;

/* A partition that is ready for one set of shapes and strides. Likewise. */
typedef struct og_compiled_partition og_compiled_partition;

/* Under either, an op that is not supported is a partition of its own. */
typedef enum og_partition_policy {
    OG_PARTITION_FUSION = 0, /* as few as the unsupported ops allow; fusion happens inside each */
    OG_PARTITION_ONE_OP_EACH = 1
} og_partition_policy;

typedef struct og_partition {
    size_t struct_size;
    size_t index;
    bool is_supported;   /* otherwise the caller must run its op */
    const char *refusal; /* why it is not; NULL if it is */
    size_t node_count;
    og_node *const *nodes; /* in the graph's order */
    /* What it reads from outside, once each, except constants with data. A variable stands for all
     * its versions. */
    size_t input_count;
    og_value *const *inputs;
    /* The results that are outputs of the graph, or that another partition reads, or that nothing
     * reads. A version of a variable is listed only if it is an output of the graph. */
    size_t output_count;
    og_value *const *outputs;
} og_partition;

/* The graph must be valid. It must outlive the result, and not change meanwhile. */
OG_API OG_NODISCARD og_status og_graph_partition(const og_graph *graph, og_partition_policy policy,
                                                 og_partitioning **out_partitioning, og_error *err);
OG_API void og_partitioning_destroy(og_partitioning *partitioning);

/* Each op is in exactly one partition, and they stand in an order in which they can run. The last
 * two give NULL if `index` is out of range, or the node is not the graph's. */
OG_API size_t og_partition_count(const og_partitioning *partitioning);
OG_API const og_partition *og_partition_at(const og_partitioning *partitioning, size_t index);
OG_API const og_partition *og_partition_of(const og_partitioning *partitioning,
                                           const og_node *node);

/* Compiles partition `index`. The result needs neither the partitioning nor the graph.
 *
 * `inputs` has a tensor for each input, which must fit what the graph says of it; NULL leaves one
 * at its default. Their `data` is ignored, except a constant's: that is packed now or, if it is
 * NULL, by the first execution.
 *
 * `outputs` has one for each output, whose `data` is ignored. With a rank of OG_UNKNOWN, the shape
 * is inferred and the layout is row-major. For a NULL one, or all if `outputs` is NULL, the shape
 * is inferred and the layout is any: dense, in the order of axes that suits the kernel. A shape
 * that depends on an input's elements must be given. `options` may be NULL. */
OG_API OG_NODISCARD og_status og_partition_compile(const og_partitioning *partitioning,
                                                   size_t index, const og_tensor *const *inputs,
                                                   const og_tensor *const *outputs,
                                                   const og_session_options *options,
                                                   og_compiled_partition **out_compiled,
                                                   og_error *err);
OG_API void og_compiled_partition_destroy(og_compiled_partition *compiled);

/* An input and an output, by their indices, of one type, shape and layout. If nothing else needs
 * the input afterwards, they may have one buffer. */
typedef struct og_in_place_pair {
    size_t input, output;
} og_in_place_pair;

typedef struct og_compiled_partition_info {
    size_t struct_size;
    size_t output_count;
    const og_tensor *const *outputs; /* with strides, and without data */
    size_t workspace_bytes;
    size_t in_place_count;
    const og_in_place_pair *in_place; /* no port is in two */
    const og_plan_report *plan;       /* as far as it was known when compiling */
} og_compiled_partition_info;

/* The result lives as long as `compiled`. */
OG_API const og_compiled_partition_info *
og_compiled_partition_get_info(const og_compiled_partition *compiled);

/* `inputs` and `outputs` hold the address of each port's element at index 0. An output that is not
 * wanted may be NULL. A constant is packed once for each address that it comes at.
 *
 * `workspace` has `workspace_bytes` at any alignment, and serves one execution at a time. If it is
 * NULL, or a plan that could not be known when compiling needs more, the library uses memory of its
 * own, and keeps that for the next time. After a failure, the outputs and variables may have been
 * partly written. */
OG_API OG_NODISCARD og_status og_compiled_partition_execute(og_compiled_partition *compiled,
                                                            void *const *inputs,
                                                            void *const *outputs, void *workspace,
                                                            og_error *err);

#ifdef __cplusplus
}
#endif

#endif
