/* How hipDNN's JSON spells nodes and types. The reader and the writer both go by this. */
#ifndef OG_FORMATS_HIPDNN_SCHEMA_H
#define OG_FORMATS_HIPDNN_SCHEMA_H

#include "ir/graph.h"

/* What follows a name in a list of keys. A key without a mark always has a value. */
typedef enum og_hipdnn_mark {
    OG_HIPDNN_NULLABLE = '?',   /* null when unused */
    OG_HIPDNN_OMITTED = '~',    /* left out when unused */
    OG_HIPDNN_NUMBERED = '#',   /* the same, and a choice goes by its position from 1 */
    OG_HIPDNN_UNSETTABLE = '-', /* OG_HIPDNN_NO_PADDING_MODE when unused */
    OG_HIPDNN_ALL_PORTS = '*',  /* a list of the node's ports */
    OG_HIPDNN_NO_PORTS = '!'    /* a list that must be empty, and is no port of the op */
} og_hipdnn_mark;

#define OG_HIPDNN_NO_PADDING_MODE "padding_not_set"

typedef struct og_hipdnn_node {
    const char *type;
    /* Keys with spaces between, in the order of the op's ports. Attributes have the op's names. */
    const char *inputs, *outputs, *attrs;
    const char *attr_object; /* the member that holds the attributes; NULL for the node itself */
    bool has_flat_ports;
} og_hipdnn_node;

/* Each gives NULL if there is none. */
const og_hipdnn_node *og_hipdnn_node_of_type(const char *type);
const og_hipdnn_node *og_hipdnn_node_of_kind(const char *kind);

typedef struct og_hipdnn_key {
    char text[64];
    char mark;
} og_hipdnn_key;

/* The op's name, such as "hipdnn.Matmul". */
og_hipdnn_key og_hipdnn_kind(const og_hipdnn_node *node);

/* These step `list` over one key; false at its end. */
bool og_hipdnn_next_attr(const char **list, og_hipdnn_key *out_key);
bool og_hipdnn_next_port(const char **list, og_hipdnn_key *out_key);

typedef struct og_hipdnn_dtype {
    const char *name;
    og_dtype dtype;
    const char *value_type; /* of a scalar in the file; NULL if there is none */
} og_hipdnn_dtype;

/* Ends in one without a name. */
extern const og_hipdnn_dtype og_hipdnn_dtypes[];

/* Whether a scalar of this type is written as its byte. */
static inline bool og_hipdnn_is_raw(og_dtype dtype) {
    return og_dtype_in(dtype, OG_DTYPES_F8 | OG_DTYPE_BIT(OG_U8));
}

/* The newest version of the engine API that a file may ask for is 1.x. */
enum { OG_HIPDNN_MAJOR = 1, OG_HIPDNN_MINOR_FOR_OVERRIDES = 1, OG_HIPDNN_MINOR_FOR_SCALARS = 2 };

#endif
