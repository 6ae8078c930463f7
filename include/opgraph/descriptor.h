/* Descriptors hold a graph, and all that it takes to run one, behind a few calls that never change:
 * create, set, finalize, get, destroy and execute. Lowering turns a graph into descriptors, and
 * lifting turns them back. docs/descriptors.md is the manual.
 *
 * - An attribute is a list of items of one type, and is known by a number: a constant from this
 *   header or, for an op's own attribute, the og_name_id of its name.
 * - Finalizing checks a descriptor and freezes it. Only then can it be an item of another, which
 *   holds it for as long as it needs it.
 * - Any number of threads may read a descriptor, or one may change it. */
#ifndef OPGRAPH_DESCRIPTOR_H
#define OPGRAPH_DESCRIPTOR_H

#include "opgraph/file.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct og_descriptor og_descriptor;

typedef enum og_descriptor_kind {
    OG_DESCRIPTOR_TENSOR = 1,
    OG_DESCRIPTOR_OPERATION = 2,
    OG_DESCRIPTOR_GRAPH = 3,
    OG_DESCRIPTOR_ENGINE_CHOICE = 4,
    OG_DESCRIPTOR_PLAN = 5,
    OG_DESCRIPTOR_VARIANT_PACK = 6,
    /* An op's attribute. It has a graph's attributes but no handle, and is checked with its op. */
    OG_DESCRIPTOR_SUBGRAPH = 7
} og_descriptor_kind;

/* The type of an attribute's items. */
typedef enum og_tag {
    OG_TAG_BOOL = 1,      /* bool */
    OG_TAG_INT = 2,       /* int64_t, also for the values of enums */
    OG_TAG_UID = 3,       /* uint64_t */
    OG_TAG_FLOAT = 4,     /* double */
    OG_TAG_STRING = 5,    /* const char * */
    OG_TAG_BYTE = 6,      /* unsigned char */
    OG_TAG_POINTER = 7,   /* void * */
    OG_TAG_HANDLE = 8,    /* og_context * */
    OG_TAG_DESCRIPTOR = 9 /* og_descriptor * */
} og_tag;

/* Each has a single item, unless its type is in the plural. */
enum {
    OG_TENSOR_UID = 32,         /* uid; each tensor of a graph needs one */
    OG_TENSOR_NAME = 33,        /* string */
    OG_TENSOR_DTYPE = 34,       /* int */
    OG_TENSOR_DIMS = 35,        /* ints: none for a scalar, and unset for an unknown rank */
    OG_TENSOR_DIM_NAMES = 36,   /* strings, or NULLs */
    OG_TENSOR_STRIDES = 37,     /* ints */
    OG_TENSOR_IS_VIRTUAL = 38,  /* bool; a result that is not virtual is an output */
    OG_TENSOR_ROLE = 39,        /* int; by default a constant, a result or an input, as fits */
    OG_TENSOR_IS_BY_VALUE = 40, /* bool */
    OG_TENSOR_DATA = 41,        /* bytes: a constant's elements, or an input's default */
    OG_TENSOR_DATA_DIMS = 42,   /* ints: the default's, where the input's are not fixed */
    /* Lowering sets this bool. The type, dims, dim names and strides above are then what inference
     * found, and lifting goes by these four instead. */
    OG_TENSOR_IS_RESOLVED = 43,
    OG_TENSOR_DECLARED_DTYPE = 44,
    OG_TENSOR_DECLARED_DIMS = 45,
    OG_TENSOR_DECLARED_DIM_NAMES = 46,
    OG_TENSOR_DECLARED_STRIDES = 47,

    OG_OPERATION_KIND = 64,          /* string; set once, and before the op's own attributes */
    OG_OPERATION_NAME = 65,          /* string */
    OG_OPERATION_ID = 66,            /* uid */
    OG_OPERATION_COMPUTE_DTYPE = 67, /* int */
    OG_OPERATION_INPUTS = 68,        /* tensors, or NULLs for absent ones */
    OG_OPERATION_OUTPUTS = 69,       /* likewise */
    OG_OPERATION_CAPTURE_COUNT = 70, /* int */
    OG_OPERATION_CONTROLS = 71,      /* operations that must run first */

    OG_GRAPH_OPERATIONS = 96,         /* operations, in any order; setting them appends */
    OG_GRAPH_COMPUTE_DTYPE = 97,      /* int */
    OG_GRAPH_INTERMEDIATE_DTYPE = 98, /* int */
    OG_GRAPH_IO_DTYPE = 99,           /* int */
    OG_GRAPH_PREFERRED_ENGINE = 100,  /* int: the og_name_id of an engine */
    OG_GRAPH_OVERRIDE_SHAPES = 101,   /* bool */
    OG_GRAPH_NAME = 102,              /* string */
    /* Optional lists of tensors, which fix their order and may hold ones that no op touches. Those
     * that they leave out come after them. */
    OG_GRAPH_INPUTS = 103,
    OG_GRAPH_CONSTANTS = 104,
    OG_GRAPH_OUTPUTS = 105,
    OG_GRAPH_OUTPUT_NAMES = 106,          /* strings, or NULLs: one for each listed output */
    OG_GRAPH_OUTPUT_HINTS = 107,          /* likewise, tensors with the shapes of og_output_desc */
    OG_GRAPH_HANDLE = 108,                /* handle: where the graph is checked, compiled and run */
    OG_GRAPH_PORTS_BY_UID = 109,          /* bool */
    OG_GRAPH_FPMATH_MODE = 110,           /* int */
    OG_GRAPH_FPMATH_APPLIES_TO_INT = 111, /* bool */
    OG_GRAPH_METADATA = 112,              /* strings: a key and its value, in turn */

    OG_CHOICE_GRAPH = 128,   /* graph */
    OG_CHOICE_ENGINE = 129,  /* int; by default the first of the engines, once it is finalized */
    OG_CHOICE_ENGINES = 130, /* ints, to be read: those that apply, the preferred or best first */

    OG_PLAN_CHOICE = 160, /* engine choice */
    OG_PLAN_ENGINE = 161, /* int, to be read */

    OG_PACK_UIDS = 192,     /* uids */
    OG_PACK_POINTERS = 193, /* pointers, one for each uid */
    OG_PACK_OVERRIDES = 194 /* tensors, each with a uid and the dims and strides to use for it */
};

/* The descriptor takes its memory, and its kinds of ops, from `context`. */
OG_API OG_NODISCARD og_status og_descriptor_create(og_context *context, og_descriptor_kind kind,
                                                   og_descriptor **out_descriptor, og_error *err);

/* Gives up the caller's hold on the descriptor. */
OG_API void og_descriptor_destroy(og_descriptor *descriptor);

/* Copies the items, and the text of strings. A count of 0 sets an empty list. */
OG_API OG_NODISCARD og_status og_descriptor_set(og_descriptor *descriptor, int64_t attribute,
                                                og_tag tag, size_t count, const void *items,
                                                og_error *err);

OG_API OG_NODISCARD og_status og_descriptor_finalize(og_descriptor *descriptor, og_error *err);

/* Copies out all the items, of which an unset attribute has none. With a `capacity` of 0 or NULL
 * `out_items` it only counts them; otherwise `out_count` may be NULL. The caller must destroy each
 * descriptor that it gets. A string lives until its attribute is set again or destroyed. */
OG_API OG_NODISCARD og_status og_descriptor_get(const og_descriptor *descriptor, int64_t attribute,
                                                og_tag tag, size_t capacity, size_t *out_count,
                                                void *out_items, og_error *err);

typedef struct og_descriptor_entry {
    int64_t attribute;
    og_tag tag;
    size_t count;
} og_descriptor_entry;

/* The attributes that are set, in the order in which they first were. Stores the first `capacity`,
 * and returns how many there are. */
OG_API size_t og_descriptor_list(const og_descriptor *descriptor, og_descriptor_entry *out_entries,
                                 size_t capacity);

/* Runs a finalized plan on the buffers of a finalized variant pack. Any number of threads may
 * execute one plan at once. After a failure, outputs and variables may have been partly written. */
OG_API OG_NODISCARD og_status og_descriptor_execute(const og_descriptor *plan,
                                                    const og_descriptor *pack, og_error *err);

/* Validates the graph, and gives a graph descriptor of all that was declared of it, apart from
 * internal attributes. It shares the weights, and may outlive the graph. `with_handle` also makes
 * the graph's context its handle, and finalizes it, for which it needs an op. */
OG_API OG_NODISCARD og_status og_graph_lower(const og_graph *graph, bool with_handle,
                                             og_descriptor **out_descriptor, og_error *err);

/* Builds and validates the graph of a graph descriptor, finalized or not, in its handle or else in
 * the context that made it. On success that replaces `*target`, which is NULL or is destroyed. */
OG_API OG_NODISCARD og_status og_graph_lift(const og_descriptor *descriptor, og_graph **target,
                                            og_error *err);

/* Gives what og_graph_save_memory would for a graph descriptor's graph. It needs no handle. */
OG_API OG_NODISCARD og_status og_descriptor_serialize(const og_descriptor *descriptor,
                                                      og_format format, void **out_bytes,
                                                      size_t *out_size, og_error *err);

/* The reverse, which gives a graph descriptor without a handle. `bytes` is copied. */
OG_API OG_NODISCARD og_status og_descriptor_deserialize(og_context *context, og_format format,
                                                        const void *bytes, size_t size,
                                                        og_descriptor **out_descriptor,
                                                        og_error *err);

/* Deserializes, where a failure other than of memory is OG_BACKEND_ERROR; `with_handle`, makes
 * `context` the handle and finalizes; and lifts into `target`. `out_descriptor` may be NULL. */
OG_API OG_NODISCARD og_status og_graph_lift_memory(og_context *context, og_format format,
                                                   const void *bytes, size_t size, bool with_handle,
                                                   og_graph **target,
                                                   og_descriptor **out_descriptor, og_error *err);

#ifdef __cplusplus
}
#endif

#endif
