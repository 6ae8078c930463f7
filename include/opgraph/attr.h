/* Attributes of ops. A node holds only those that were set, so unset differs from the default. */
#ifndef OPGRAPH_ATTR_H
#define OPGRAPH_ATTR_H

#include "opgraph/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum og_attr_kind {
    OG_KIND_INT = 1,
    OG_KIND_FLOAT = 2,
    OG_KIND_STRING = 3,
    OG_KIND_INTS = 4,
    OG_KIND_FLOATS = 5,
    OG_KIND_TENSOR = 6,
    OG_KIND_GRAPH = 7,
    OG_KIND_BOOL = 8,
    OG_KIND_BOOLS = 9,
    OG_KIND_STRINGS = 10
} og_attr_kind;

typedef struct og_bools {
    const bool *data;
    int64_t count;
} og_bools;

typedef struct og_ints {
    const int64_t *data;
    int64_t count;
} og_ints;

typedef struct og_floats {
    const double *data;
    int64_t count;
} og_floats;

typedef struct og_strings {
    const char *const *data;
    int64_t count;
} og_strings;

typedef union og_attr_value {
    int64_t i;
    double f;
    bool b;
    const char *string;
    og_ints ints;
    og_floats floats;
    og_bools bools;
    og_strings strings;
    const og_tensor *tensor; /* one that is read back is dense, at any alignment */
    const og_graph *graph;   /* one that is read back cannot be changed, but a clone of it can */
} og_attr_value;

/* Whatever an attribute points to is copied when it is set. */
typedef struct og_attr { // NOLINT(*.Padding): the fields stand as one writes them
    const char *name;
    og_attr_kind kind;
    og_attr_value value;
    /* A note of the caller's, under a name that the op's schema lacks. It has no effect, and is
     * neither compared nor saved. */
    bool is_internal;
} og_attr;

/* Initialisers, for C: og_attr attrs[] = {OG_INT_ATTR("axis", 1)}. */
// clang-format off
#define OG_BOOL_ATTR(name, x) {name, OG_KIND_BOOL, {.b = (x)}, false}
#define OG_INT_ATTR(name, x) {name, OG_KIND_INT, {.i = (x)}, false}
#define OG_FLOAT_ATTR(name, x) {name, OG_KIND_FLOAT, {.f = (x)}, false}
#define OG_STRING_ATTR(name, x) {name, OG_KIND_STRING, {.string = (x)}, false}
#define OG_BOOLS_ATTR(name, data, count) {name, OG_KIND_BOOLS, {.bools = {data, count}}, false}
#define OG_INTS_ATTR(name, data, count) {name, OG_KIND_INTS, {.ints = {data, count}}, false}
#define OG_FLOATS_ATTR(name, data, count) {name, OG_KIND_FLOATS, {.floats = {data, count}}, false}
#define OG_STRINGS_ATTR(name, data, count) {name, OG_KIND_STRINGS, {.strings = {data, count}}, false}
#define OG_TENSOR_ATTR(name, x) {name, OG_KIND_TENSOR, {.tensor = (x)}, false}
#define OG_GRAPH_ATTR(name, x) {name, OG_KIND_GRAPH, {.graph = (x)}, false}
// clang-format on

/* "bool", "int", "float", "string", those with an "s", "tensor" or "graph"; else "invalid". */
OG_API const char *og_attr_kind_name(og_attr_kind kind);

/* False if no kind has that name. */
OG_API bool og_attr_kind_from_name(const char *name, og_attr_kind *out_kind);

/* All that are set, in the order in which they first were, the internal ones last. */
OG_API const og_attr *og_node_attrs(const og_node *node, size_t *out_count);

/* NULL if the attribute is unset. */
OG_API const og_attr *og_node_find_attr(const og_node *node, const char *name);

/* The attribute's value or, if it is unset, its default. False if it is unset and not in the op's
 * schema. A default is zero or empty where the op works one out from its inputs. */
OG_API bool og_node_get_attr(const og_node *node, const char *name, og_attr_value *out_value);

/* Merges `attrs`, which may be another node's, into the node's own: those of the same name are
 * replaced. Where attributes decide how many outputs an op has, results are added, or removed if
 * nothing reads them. */
OG_API OG_NODISCARD og_status og_node_set_attrs(og_node *node, const og_attr *attrs, size_t count,
                                                og_error *err);

/* Unsets the attribute, if it is set. */
OG_API OG_NODISCARD og_status og_node_remove_attr(og_node *node, const char *name, og_error *err);

/* Whether the same attributes are set, to the same values, apart from the internal ones and those
 * named in `exceptions`. Floats are compared by their bits, and subgraphs by their structure. */
OG_API OG_NODISCARD og_status og_node_attrs_equal(const og_node *a, const og_node *b,
                                                  const char *const *exceptions,
                                                  size_t exception_count, bool *out_equal,
                                                  og_error *err);

#ifdef __cplusplus
}
#endif

#endif
