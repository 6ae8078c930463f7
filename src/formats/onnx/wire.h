/* Protobuf's wire format, decoded into structs as tables describe them. Bytes and numbers in bulk
 * stay where they lie in the file, and both time and memory are linear in its size. */
#ifndef OG_FORMATS_ONNX_WIRE_H
#define OG_FORMATS_ONNX_WIRE_H

#include "base/file.h"
#include "base/memory.h"

/* A repeated number field, as runs in the packed encoding. An unpacked number is a run of one. */
typedef OG_ARRAY(og_bytes) og_wire_runs;

/* An integer that may be absent. */
typedef struct og_wire_option {
    bool present;
    int64_t value;
} og_wire_option;

/* What a field is in its struct. An absent one is zero, except that a string is then "". */
typedef enum og_wire_kind {
    OG_WIRE_INT = 1,  /* int64_t */
    OG_WIRE_OPTION,   /* og_wire_option */
    OG_WIRE_FLOAT,    /* float */
    OG_WIRE_BYTES,    /* og_bytes */
    OG_WIRE_STRING,   /* const char * */
    OG_WIRE_MESSAGE,  /* a pointer to its struct */
    OG_WIRE_VARINTS,  /* og_wire_runs */
    OG_WIRE_FIXED32S, /* og_wire_runs */
    OG_WIRE_FIXED64S, /* og_wire_runs */
    OG_WIRE_STRINGS,  /* OG_ARRAY(const char *) */
    OG_WIRE_MESSAGES  /* an OG_ARRAY of their structs */
} og_wire_kind;

typedef struct og_wire_field {
    uint32_t number;
    og_wire_kind kind;
    size_t offset;
    const struct og_wire_schema *message;
    /* For errors inside one of repeated messages: what it is, and where it keeps its name. */
    const char *label;
    size_t name_offset;
} og_wire_field;

typedef struct og_wire_schema {
    size_t size;
    const og_wire_field *fields; /* ending in number 0; fields that are not listed are skipped */
} og_wire_schema;

/* Decodes `file` into the zeroed `message`, with what it points to in `arena`. On failure the
 * message holds what came before the damage. */
OG_NODISCARD og_status og_wire_decode(og_arena *arena, og_bytes file, const og_wire_schema *schema,
                                      void *message, og_error *err);

/* How many messages of the schema `counted` lie in `file`, up to any damage. It takes no memory. */
size_t og_wire_count(og_bytes file, const og_wire_schema *schema, const og_wire_schema *counted);

/* Reads the numbers of a decoded field of varints. Start one as (og_varints){&runs}. */
typedef struct og_varints {
    const og_wire_runs *runs;
    size_t run, offset;
} og_varints;

/* False after the last. */
bool og_varints_next(og_varints *varints, int64_t *out_value);
int64_t og_varints_count(const og_wire_runs *runs);

/* The size of all the runs together, and a copy of them. */
size_t og_wire_runs_size(const og_wire_runs *runs);
void og_wire_runs_join(const og_wire_runs *runs, void *joined);

#endif
