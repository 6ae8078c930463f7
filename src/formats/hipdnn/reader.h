/* What the parts of the hipDNN reader share. */
#ifndef OG_FORMATS_HIPDNN_READER_H
#define OG_FORMATS_HIPDNN_READER_H

#include "formats/hipdnn/hipdnn.h"
#include "formats/hipdnn/schema.h"
#include "formats/native/json/scalars.h"

/* Tensors are read first, but their roles follow from the nodes. */
typedef struct og_hipdnn_tensor {
    og_value_desc desc;
    int64_t dims[OG_MAX_RANK], strides[OG_MAX_RANK];
    uint64_t scalar;
    bool is_virtual, is_runtime_scalar, is_read, is_produced;
    og_value *value;
} og_hipdnn_tensor;

typedef OG_ARRAY(og_hipdnn_tensor *) og_hipdnn_tensors;

typedef struct og_hipdnn_draft {
    const og_op_def *op;
    og_op_desc desc;                   /* without the ports and attributes */
    og_hipdnn_tensors inputs, outputs; /* NULL where absent */
    OG_ARRAY(og_attr) attrs;
} og_hipdnn_draft;

typedef struct og_hipdnn_reader {
    og_graph *graph;
    const og_load_options *options;
    og_arena scratch;
    og_hipdnn_tensors tensors;
    og_map by_uid;
    OG_ARRAY(og_hipdnn_draft) drafts;
    og_error *err;
} og_hipdnn_reader;

/* Passes `status` on and, if it is a failure, puts `key` before the message. */
og_status og_hipdnn_blame(og_hipdnn_reader *r, const char *key, og_status status);

/* Reading members. One that is absent or null leaves `out` as it is. Errors name the key. */
og_status og_hipdnn_get_element(og_hipdnn_reader *r, json_object *object, const char *key,
                                og_dtype dtype, void *out);
og_status og_hipdnn_get_text(og_hipdnn_reader *r, json_object *object, const char *key,
                             const char **out);
og_status og_hipdnn_get_dtype(og_hipdnn_reader *r, json_object *object, const char *key,
                              og_dtype *out);

/* Refuses anything but an object that has `key`. */
og_status og_hipdnn_require(og_hipdnn_reader *r, json_object *object, const char *key);

/* A list of integers, in the scratch arena. */
og_status og_hipdnn_get_ints(og_hipdnn_reader *r, json_object *list, og_ints *out);

/* These add to the reader's tensors and drafts. */
og_status og_hipdnn_read_tensor(og_hipdnn_reader *r, json_object *object);
og_status og_hipdnn_read_node(og_hipdnn_reader *r, json_object *object);

/* NULL if the file lists none. */
og_hipdnn_tensor *og_hipdnn_find_tensor(const og_hipdnn_reader *r, int64_t uid);

#endif
