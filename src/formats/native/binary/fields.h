/* The graph section is a record: fields, each a key and a value, and then a key of 0. */
#ifndef OG_FORMATS_NATIVE_BINARY_FIELDS_H
#define OG_FORMATS_NATIVE_BINARY_FIELDS_H

#include "formats/native/sink.h"
#include "opgraph/attr.h"

/* A key is 8 times the field's number, plus these. */
enum { OG_NUMBER_FIELD, OG_BYTES_FIELD, OG_RECORD_FIELD, OG_FIELD_FORM = 3, OG_MAY_BE_SKIPPED = 4 };

#define OG_FIELD(number, form) (8 * (number) + OG_##form##_FIELD)

/* These are promised for ever. */
enum {
    OG_END = 0,

    OG_GRAPH_OPTIONS = OG_FIELD(1, RECORD),
    OG_GRAPH_TENSOR = OG_FIELD(2, RECORD),
    OG_GRAPH_NODE = OG_FIELD(3, RECORD),
    OG_GRAPH_CONTROL = OG_FIELD(4, RECORD),
    OG_GRAPH_OUTPUT = OG_FIELD(5, RECORD),

    OG_OPTIONS_NAME = OG_FIELD(1, BYTES),
    OG_OPTIONS_COMPUTE_DTYPE = OG_FIELD(2, NUMBER),
    OG_OPTIONS_INTERMEDIATE_DTYPE = OG_FIELD(3, NUMBER),
    OG_OPTIONS_IO_DTYPE = OG_FIELD(4, NUMBER),
    OG_OPTIONS_PREFERRED_ENGINE = OG_FIELD(5, NUMBER),
    OG_OPTIONS_OVERRIDE_SHAPES = OG_FIELD(6, NUMBER),
    OG_OPTIONS_PORTS_BY_UID = OG_FIELD(7, NUMBER),
    OG_OPTIONS_FPMATH_MODE = OG_FIELD(8, NUMBER),
    OG_OPTIONS_FPMATH_APPLIES_TO_INT = OG_FIELD(9, NUMBER),
    OG_OPTIONS_METADATA = OG_FIELD(10, BYTES) + OG_MAY_BE_SKIPPED,

    OG_SHAPE_LENGTH = OG_FIELD(1, NUMBER),
    OG_SHAPE_OPEN = OG_FIELD(2, BYTES),

    OG_TENSOR_UID = OG_FIELD(1, NUMBER),
    OG_TENSOR_NAME = OG_FIELD(2, BYTES),
    OG_TENSOR_ROLE = OG_FIELD(3, NUMBER),
    OG_TENSOR_DTYPE = OG_FIELD(4, NUMBER),
    OG_TENSOR_SHAPE = OG_FIELD(5, RECORD),
    OG_TENSOR_STRIDES = OG_FIELD(6, BYTES),
    OG_TENSOR_BY_VALUE = OG_FIELD(7, NUMBER),
    OG_TENSOR_DATA_SHAPE = OG_FIELD(8, RECORD),
    OG_TENSOR_DATA = OG_FIELD(9, BYTES),
    OG_TENSOR_OFFSET = OG_FIELD(10, NUMBER),

    OG_NODE_OP = OG_FIELD(1, NUMBER),
    OG_NODE_ID = OG_FIELD(2, NUMBER),
    OG_NODE_NAME = OG_FIELD(3, BYTES),
    OG_NODE_COMPUTE_DTYPE = OG_FIELD(4, NUMBER),
    OG_NODE_INPUT = OG_FIELD(5, NUMBER),
    OG_NODE_ABSENT_INPUT = OG_FIELD(6, NUMBER),
    OG_NODE_CAPTURES = OG_FIELD(7, NUMBER),
    OG_NODE_OUTPUT = OG_FIELD(8, NUMBER),
    OG_NODE_ABSENT_OUTPUT = OG_FIELD(9, NUMBER),
    OG_NODE_ATTR = OG_FIELD(10, RECORD),

    OG_ATTR_NAME = OG_FIELD(1, NUMBER),

    OG_CONTROL_FIRST = OG_FIELD(1, NUMBER),
    OG_CONTROL_THEN = OG_FIELD(2, NUMBER),

    OG_OUTPUT_UID = OG_FIELD(1, NUMBER),
    OG_OUTPUT_NAME = OG_FIELD(2, BYTES),
    OG_OUTPUT_SHAPE = OG_FIELD(3, RECORD)
};

/* The key of the field that follows an attribute's name. */
static inline int og_attr_key(og_attr_kind kind) {
    if (kind == OG_KIND_INT || kind == OG_KIND_BOOL)
        return OG_FIELD(kind + 1, NUMBER);
    return kind == OG_KIND_TENSOR || kind == OG_KIND_GRAPH ? OG_FIELD(kind + 1, RECORD)
                                                           : OG_FIELD(kind + 1, BYTES);
}

/* Signed numbers alternate, so that small ones of either sign are short: 0, -1, 1, -2. */
static inline uint64_t og_fold_sign(uint64_t bits) {
    return (bits << 1) ^ (0 - (bits >> 63));
}

static inline uint64_t og_unfold_sign(uint64_t number) {
    return (number >> 1) ^ (0 - (number & 1));
}

/* A uid or an id is stored as the step from the last one in the same field of the same graph. */
typedef struct og_last_ids {
    uint64_t tensor, node, node_input, node_output, output;
} og_last_ids;

/* Also for a key that has no value of its own: that of a record, or OG_END. */
void og_put_varint(og_sink *sink, uint64_t number);

void og_put_number(og_sink *sink, int key, uint64_t number);
void og_put_step(og_sink *sink, int key, uint64_t *last, uint64_t id);
void og_put_bytes(og_sink *sink, int key, og_bytes bytes);

/* With its terminator. */
void og_put_text(og_sink *sink, int key, const char *text);

typedef struct og_field_reader {
    const uint8_t *next, *end;
    og_error *err;
    /* The field that was read last. A record's own fields come next. */
    uint64_t key, number;
    og_bytes bytes;
} og_field_reader;

OG_NODISCARD og_status og_next_field(og_field_reader *reader);

/* Passes a field whose key is unknown, or refuses it. */
OG_NODISCARD og_status og_skip_field(og_field_reader *reader);

/* Calls `take` for each field of a record, up to its end. */
typedef og_status og_field_taker(og_field_reader *reader, void *state);
OG_NODISCARD og_status og_read_record(og_field_reader *reader, og_field_taker *take, void *state);

/* These interpret the field that was read last. */
OG_NODISCARD og_status og_field_text(const og_field_reader *reader, const char **out_text);
OG_NODISCARD og_status og_field_dtype(const og_field_reader *reader, og_dtype *out_dtype);
OG_NODISCARD og_status og_field_bool(const og_field_reader *reader, bool *out_bool);

static inline uint64_t og_field_step(const og_field_reader *reader, uint64_t *last) {
    return *last += og_unfold_sign(reader->number);
}

#endif
