/* Values: the tensors of a graph. */
#ifndef OPGRAPH_VALUE_H
#define OPGRAPH_VALUE_H

#include "opgraph/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A dimension or a rank that is not fixed. */
#define OG_UNKNOWN (-1)

/* Uids are assigned from here on, in the order of the calls, far from those that callers give. */
#define OG_FIRST_ASSIGNED_UID UINT64_C(1000000000000)

typedef enum og_role {
    /* An op computes it. It is virtual, having no buffer of the caller's, unless it is an output.
     */
    OG_ROLE_RESULT = 0,
    /* With data, that is its default. */
    OG_ROLE_INPUT = 1,
    /* Without data, an input whose elements are the same in every run. */
    OG_ROLE_CONSTANT = 2,
    /* An input that "Assign" ops write in place. It is version 0. Assign(version n, x) runs after
     * all readers of version n, and its result is version n + 1. */
    OG_ROLE_VARIABLE = 3
} og_role;

/* What a caller says of a value. A result's type, shape and strides are inferred as far as they are
 * left out. A given shape must fit the op's, and the op's result is converted to a given type. */
typedef struct og_value_desc {
    size_t struct_size;
    og_role role;
    bool has_uid; /* 0 is an ordinary uid */
    uint64_t uid;
    const char *name;
    og_dtype dtype; /* must be given with data */
    /* With NULL `dims`, a rank of 0 leaves a result's shape out, and makes any other a scalar. */
    int rank;
    const int64_t *dims;
    const char *const *dim_names; /* labels for unknown dimensions; it and each may be NULL */
    /* Of the caller's buffer, in elements. The default is dense: row-major, or after an op that
     * keeps its input's layout, in that order of axes. A constant's only tell how to read `data`.
     */
    const int64_t *strides;
    const void *data;
    /* `data` is not copied. It is dense, and outlives the graph and all that is made from it. */
    bool borrows_data;
    /* A constant or an input of one element. A run copies it when it is bound. */
    bool is_by_value;
    /* The shape of `data`, only for an input whose own is not fixed. */
    int data_rank;
    const int64_t *data_dims;
} og_value_desc;

/* What a value comes to. */
typedef struct og_value_info {
    size_t struct_size;
    og_role role;
    uint64_t uid;
    const char *name; /* "" if it has none */
    og_dtype dtype;   /* unset until it can be inferred */
    int rank;
    const int64_t *dims;
    const char *const *dim_names; /* NULL if no dimension has a name */
    const int64_t *strides;       /* NULL if they were not given and the shape is not fixed */
    og_node *producer;            /* NULL if there is none */
    size_t output_index;
    int64_t version; /* of a variable; -1 for any other value */
    bool is_virtual, is_output, is_by_value;
    bool is_constant; /* a constant, or computed from constants alone */
    bool is_removed;
} og_value_info;

/* One reading of a value. */
typedef struct og_consumer {
    og_node *node;
    size_t input_index;
} og_consumer;

/* Adds a value. A uid must be new, or one that ops have only named so far. `desc` is copied, and
 * `out_value` may be NULL. */
OG_API OG_NODISCARD og_status og_graph_add_value(og_graph *graph, const og_value_desc *desc,
                                                 og_value **out_value, og_error *err);

/* Shorthands for that. `tensor` is copied. */
OG_API OG_NODISCARD og_status og_graph_add_input(og_graph *graph, const char *name, og_dtype dtype,
                                                 int rank, const int64_t *dims,
                                                 og_value **out_value, og_error *err);
OG_API OG_NODISCARD og_status og_graph_add_constant(og_graph *graph, const char *name,
                                                    const og_tensor *tensor, og_value **out_value,
                                                    og_error *err);

/* Replaces all that was said of the value, except that without a uid it keeps its own. */
OG_API OG_NODISCARD og_status og_value_set_desc(og_value *value, const og_value_desc *desc,
                                                og_error *err);

/* What was said of the value, with its uid. `data` is dense and row-major, at any alignment. It
 * fails only if that lies in a file, and is found to be damaged. */
OG_API OG_NODISCARD og_status og_value_get_desc(const og_value *value, og_value_desc *out_desc,
                                                og_error *err);

OG_API void og_value_get_info(const og_value *value, og_value_info *out_info);

/* The ops that read the value, once for each input, the first to be linked first. */
OG_API size_t og_value_consumers(const og_value *value, og_consumer *out_consumers,
                                 size_t capacity);

#ifdef __cplusplus
}
#endif

#endif
