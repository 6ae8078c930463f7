/* Which attributes a descriptor has, and what their items may be. */
#ifndef OG_DESCRIPTOR_SCHEMA_H
#define OG_DESCRIPTOR_SCHEMA_H

#include "descriptor/descriptor.h"

typedef enum og_attribute_trait {
    OG_IS_LIST = 1 << 0,
    OG_TAKES_NULLS = 1 << 1,
    OG_NEEDS_UIDS = 1 << 2, /* on its tensors */
    OG_APPENDS = 1 << 3,
    OG_IS_READ_ONLY = 1 << 4 /* finalizing sets it */
} og_attribute_trait;

typedef struct og_attribute {
    const char *name;
    og_tag tag;
    unsigned traits;
    og_descriptor_kind item_kind;  /* of descriptors */
    bool (*accepts)(int64_t item); /* optional, for ints */
} og_attribute;

/* "tensor", "operation" and so on; NULL for a number that is no kind. */
const char *og_descriptor_kind_name(og_descriptor_kind kind);

/* The attribute of an op that holds one of this row's. */
og_attribute og_attribute_for(const og_attr_spec *spec);

/* The op's own attribute that has this id. */
OG_NODISCARD og_status og_find_own_attribute(const og_op_def *op, int64_t id,
                                             const og_attr_spec **out_spec, og_error *err);

OG_NODISCARD og_status og_find_attribute(const og_descriptor *d, int64_t id,
                                         og_attribute *out_attribute, og_error *err);

/* Checks what a caller sets. The tag is right. */
OG_NODISCARD og_status og_check_items(const og_attribute *attribute, og_field given, og_error *err);

#endif
