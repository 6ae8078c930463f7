/* The inside of a descriptor: a kind, and a slot for each attribute that is set. */
#ifndef OG_DESCRIPTOR_DESCRIPTOR_H
#define OG_DESCRIPTOR_DESCRIPTOR_H

#include "graph/editor.h"
#include "opgraph/descriptor.h"

/* Kind k's attributes are numbered from k * OG_IDS_PER_KIND on. An op that has an attribute whose
 * og_name_id is among the reserved ones is refused. */
enum { OG_IDS_PER_KIND = 32, OG_RESERVED_IDS = 1024 };

typedef struct og_slot {
    int64_t id;
    size_t count;
    size_t size; /* of `block`, if that is the slot's own */
    union {
        void *block;   /* strings' text follows their pointers */
        uint64_t word; /* the items themselves, if they fit */
    };
    og_tag tag;
    bool is_inline, is_borrowed;
} og_slot;

struct og_descriptor {
    atomic_size_t holders;
    og_context *context;
    og_descriptor_kind kind;
    bool is_finalized;
    og_slot *slots;
    size_t slot_count, slot_capacity;
    og_descriptor *next_doomed; /* while it is being destroyed */

    og_descriptor *keeper;    /* of a tensor that borrows its data: one whose `graph` holds that */
    const og_op_def *op;      /* of an operation, once it has a kind */
    og_graph *graph;          /* of a finalized graph */
    struct og_run_pool *runs; /* of a finalized plan */
    struct og_pack *pack;     /* of a finalized variant pack */
};

/* Slots (slots.c). These check nothing, and change nothing if they fail. */

size_t og_tag_size(og_tag tag);

/* NULL if the attribute is unset. */
og_slot *og_find_slot(const og_descriptor *d, int64_t id);

/* Each is false if there is no memory. Descriptors among the items are held. */
OG_NODISCARD bool og_slot_put(og_descriptor *d, int64_t id, og_tag tag, size_t count,
                              const void *items);
OG_NODISCARD bool og_slot_append(og_descriptor *d, int64_t id, size_t count,
                                 og_descriptor *const *items);

/* Sets a new tensor's data to bytes that `keeper` holds. */
OG_NODISCARD bool og_slot_borrow(og_descriptor *tensor, og_bytes bytes, og_descriptor *keeper);

/* Unsets all but the first `count` attributes that were set. */
void og_drop_slots(og_descriptor *d, size_t count);

/* Reading. */

/* An attribute's items where they lie, until the descriptor is next changed. */
typedef struct og_field {
    const void *items; /* NULL just if the attribute is unset */
    size_t count;
} og_field;

og_field og_field_of(const og_descriptor *d, int64_t id);

/* Adds a hold on each descriptor among the items. */
void og_hold_descriptors(og_field field);

/* These give a single item, or zero if there is none. */
static inline int64_t og_field_int(og_field field) {
    return field.count > 0 ? *(const int64_t *)field.items : 0;
}

static inline bool og_field_bool(og_field field) {
    return field.count > 0 && *(const bool *)field.items;
}

static inline const char *og_field_string(og_field field, size_t index) {
    return index < field.count ? ((const char *const *)field.items)[index] : NULL;
}

static inline og_descriptor *og_field_descriptor(og_field field, size_t index) {
    return index < field.count ? ((og_descriptor *const *)field.items)[index] : NULL;
}

/* Lifting reads through one of these, so that tests can make reads fail. */
typedef struct og_getter {
    og_status (*get)(const struct og_getter *getter, const og_descriptor *d, int64_t id,
                     og_field *out_field, og_error *err);
} og_getter;

/* Gives og_field_of. */
extern const og_getter og_plain_getter;

/* Attributes of one kind of descriptor. Use OG_FIELD(fields, OG_TENSOR_NAME). */
typedef struct og_fields {
    og_field at[OG_IDS_PER_KIND];
} og_fields;
#define OG_FIELD(fields, id) ((fields)->at[(id) % OG_IDS_PER_KIND])

/* Reads the attributes from `first` to `last`, in that order. */
OG_NODISCARD og_status og_get_fields(const og_getter *getter, const og_descriptor *d, int first,
                                     int last, og_fields *out_fields, og_error *err);

/* Refuses a descriptor that is NULL, of another kind or, if it `must_be_final`, not finalized. */
OG_NODISCARD og_status og_check_descriptor(const og_descriptor *d, og_descriptor_kind kind,
                                           bool must_be_final, og_error *err);

/* Gives the recorded failure another status. */
static inline og_status og_restate(og_error *err, og_status status) {
    if (err != NULL)
        err->status = status;
    return status;
}

#endif
