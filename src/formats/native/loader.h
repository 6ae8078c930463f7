/* What both readers do with what they have read: add it to a graph. */
#ifndef OG_FORMATS_NATIVE_LOADER_H
#define OG_FORMATS_NATIVE_LOADER_H

#include "graph/editor.h"

/* The version of both formats that this build writes. */
enum { OG_FORMAT_MAJOR = 1, OG_FORMAT_MINOR = 1 };

typedef struct og_loader {
    og_graph *root;
    og_storage *storage;
    struct og_pending_checks *checks; /* NULL until there is one */
    bool inference_reads_weights;
    uint64_t minor; /* the file's */
    int depth;
    size_t node_count;
    size_t claimed_size; /* of the weights, by all tensors so far */
    og_error *err;
} og_loader;

OG_NODISCARD og_status og_start_loader(og_graph *graph, og_loader *out_loader, og_error *err);

/* Takes how reading went. Unless that failed, infers and validates the graph. */
OG_NODISCARD og_status og_finish_loader(og_loader *loader, og_status status);

OG_NODISCARD og_status og_accept_version(og_loader *loader, uint64_t major, uint64_t minor);

/* `what` names the bytes in an error. */
OG_NODISCARD og_status og_check_now(og_bytes bytes, uint32_t crc, const char *what, og_error *err);

/* The same, once the weights are first needed. `what` is copied. */
OG_NODISCARD og_status og_check_later(og_loader *loader, og_bytes bytes, uint32_t crc,
                                      const char *what);

/* A shape as it is read. One that is zeroed has an unknown rank. */
typedef struct og_read_shape {
    bool has_rank;
    int rank;
    int64_t dims[OG_MAX_RANK];
    const char *names[OG_MAX_RANK];
} og_read_shape;

/* `name` may be NULL. */
OG_NODISCARD og_status og_add_dim(og_read_shape *shape, int64_t length, const char *name,
                                  og_error *err);

/* A value, or the tensor of an attribute, as it is read. Start it zeroed. */
typedef struct og_read_tensor {
    og_value_desc desc; /* without the shape, strides and data */
    og_read_shape shape;
    og_read_shape data_shape; /* of a default that leaves `shape` open */
    int64_t strides[OG_MAX_RANK];
    size_t stride_count;
    og_literal data; /* whose elements are NULL if there are none */
} og_read_tensor;

/* Sets the type of `data`, which tells how many bytes that takes. */
OG_NODISCARD og_status og_find_data_type(og_read_tensor *tensor, og_error *err);

/* Points data that has its type to its elements. */
OG_NODISCARD og_status og_find_weights(og_loader *loader, og_bytes weights, uint64_t offset,
                                       og_literal *data);

/* Kernels rely on each being 0 or 1. */
OG_NODISCARD og_status og_check_bools(const uint8_t *bools, int64_t count, og_error *err);

/* The elements are borrowed. */
OG_NODISCARD og_status og_load_tensor(og_loader *loader, og_graph *graph,
                                      const og_read_tensor *tensor);

/* `name` may be NULL. */
OG_NODISCARD og_status og_load_output(og_loader *loader, og_graph *graph, uint64_t uid,
                                      const char *name, const og_read_shape *hint);

typedef OG_ARRAY(og_value *) og_port_list;
enum { OG_USUAL_PORTS = 8 };

/* A node as it is read. */
typedef struct og_draft {
    og_loader *loader;
    og_graph *graph;
    og_arena arena; /* for what the attributes point to */
    const og_op_def *op;
    og_op_desc desc; /* without the ports and attributes */
    og_port_list inputs, outputs;
    OG_ARRAY(og_attr) attrs;
    /* Where the ports start out. An allocation for each node would fragment the heap. */
    og_value *first_inputs[OG_USUAL_PORTS], *first_outputs[OG_USUAL_PORTS];
} og_draft;

/* The draft needs og_finish_draft, even if this fails. */
OG_NODISCARD og_status og_start_draft(og_loader *loader, og_graph *graph, const char *kind,
                                      og_draft *out_draft);

/* A NULL `uid` is an absent port. */
OG_NODISCARD og_status og_draft_port(og_draft *draft, og_port_list *ports, const uint64_t *uid);

/* Adds an attribute of the kind that the op gives it, for the caller to set its value. */
OG_NODISCARD og_status og_draft_attr(og_draft *draft, const char *name, og_attr **out_attr);
OG_NODISCARD og_status og_draft_tensor(og_draft *draft, const og_read_tensor *tensor,
                                       og_attr *attr);

/* Gives the attribute a new graph, and has `read` fill that. */
typedef og_status og_graph_reader(void *state, og_graph *graph);
OG_NODISCARD og_status og_draft_subgraph(og_draft *draft, og_attr *attr, og_graph_reader *read,
                                         void *state);

/* Takes how reading went. Unless that failed, adds the node. `out_node` may be NULL. */
OG_NODISCARD og_status og_finish_draft(og_draft *draft, og_status status, og_node **out_node);

#endif
