/* Protobuf's wire format and its mapping to JSON, behind one set of calls. */
#ifndef OG_FORMATS_ONNX_EXPORT_ENCODER_H
#define OG_FORMATS_ONNX_EXPORT_ENCODER_H

#include "formats/native/sink.h"

typedef struct og_field {
    uint32_t number;
    const char *key; /* in JSON */
    bool repeats;    /* its items are put one after another */
} og_field;

/* A document is encoded twice: without a sink, which measures it and each of its messages, and then
 * into one. Start an encoder zeroed but for the first two fields. */
typedef struct og_encoder {
    og_arena *arena;
    bool is_json;
    og_sink *sink;
    size_t size;
    bool ran_out_of_memory;

    OG_ARRAY(size_t) message_sizes;
    size_t next_message;

    int depth;            /* in JSON */
    og_field last_member; /* of the open object; zeroed if it has none yet */
} og_encoder;

typedef struct og_open_message {
    og_field field;
    size_t index, start;
} og_open_message;

/* Around the fields of the outermost message. */
void og_encode_start(og_encoder *e, og_sink *sink);
void og_encode_finish(og_encoder *e);

/* Around those of any other. */
og_open_message og_encode_open(og_encoder *e, og_field field);
void og_encode_close(og_encoder *e, og_open_message message);

void og_encode_int64(og_encoder *e, og_field field, int64_t value);
void og_encode_enum(og_encoder *e, og_field field, int value);
void og_encode_float(og_encoder *e, og_field field, float value);
void og_encode_bytes(og_encoder *e, og_field field, og_bytes bytes);

/* Leaves out a NULL. Bytes that are no UTF-8 become %XX. */
void og_encode_text(og_encoder *e, og_field field, const char *text);

#endif
