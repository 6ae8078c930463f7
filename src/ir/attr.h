/* Typed attributes. A node holds only those that were set; its op's row holds the defaults. */
#ifndef OG_IR_ATTR_H
#define OG_IR_ATTR_H

#include "base/file.h"
#include "ir/type.h"
#include "opgraph/attr.h"

static inline bool og_is_attr_kind(og_attr_kind kind) {
    return kind >= OG_KIND_INT && kind <= OG_KIND_STRINGS;
}

/* Dense elements at any alignment, which outlive the graph. */
typedef struct og_literal {
    og_type type;
    const void *data;
    bool is_transient; /* it may not last as long as the session, so its address says nothing */
} og_literal;

/* Constants of up to this many elements are folded at once, and known by their contents. */
enum { OG_SMALL_CONSTANT = 64 };

/* Stands for the literal's bytes. A large one that is not transient is known by its address, so
 * weights go unread. */
og_key og_literal_key(const og_literal *literal);

/* For the tensor of a node's attribute, which has been checked and is dense. It spells out its
 * strides just if it is transient. */
og_literal og_literal_of(const og_tensor *tensor);

/* The reverse, which borrows the elements. NULL if there is no memory. */
const og_tensor *og_tensor_of(og_arena *arena, const og_literal *literal);

/* Immutable, so that copies of a node share them. */
typedef struct og_attrs {
    const og_attr *items;
    int count;
    int internal_count; /* of the user's notes, which follow the others */
} og_attrs;

/* One attribute in an op's row. */
typedef struct og_attr_spec { // NOLINT(*.Padding): rows list the fields in this order
    const char *name;
    og_attr_kind kind;
    og_attr_value fallback; /* what an unset attribute reads as */
    bool required;
    const char *const *choices; /* of a string, ending in NULL; the first is the default */
} og_attr_spec;

/* Attribute lists in place: OG_ATTRS(OG_INT_ATTR("axis", 1), OG_FLOAT_ATTR("epsilon", 1e-5)). */
// clang-format off
#define OG_NO_ATTRS ((og_attrs){0})
#define OG_ATTRS(...) \
    ((og_attrs){(const og_attr[]){__VA_ARGS__}, (int)OG_COUNT_OF(((const og_attr[]){__VA_ARGS__}))})
// clang-format on

/* NULL if the attribute is unset. */
const og_attr *og_attr_find(const og_node *node, const char *name);

/* The attribute's value or its default. `name` must be in the op's row. */
og_attr_value og_attr_get(const og_node *node, const char *name);

static inline int64_t og_attr_int(const og_node *node, const char *name) {
    return og_attr_get(node, name).i;
}

static inline double og_attr_float(const og_node *node, const char *name) {
    return og_attr_get(node, name).f;
}

static inline og_ints og_attr_ints(const og_node *node, const char *name) {
    return og_attr_get(node, name).ints;
}

/* The position of a string attribute's value among its row's choices. */
int og_attr_choice(const og_node *node, const char *name);

/* Checks names, kinds, choices and required attributes against the node's row. */
OG_NODISCARD og_status og_attrs_check(const og_node *node, og_error *err);

/* Checks a caller's kind, pointers and counts, but not what is in a tensor or a graph. */
OG_NODISCARD og_status og_attr_check_value(const og_attr *attr, og_error *err);

/* The bytes of a list of bools, ints or floats. */
og_bytes og_attr_list_bytes(const og_attr *attr);

/* Gives the attribute its own copy of a string or a list. False if there is no memory. */
OG_NODISCARD bool og_attr_copy_value(og_arena *arena, og_attr *attr);

/* Copies the list with its strings and lists. Names, tensors and graphs are borrowed. */
OG_NODISCARD bool og_attrs_copy(og_arena *arena, og_attrs attrs, og_attrs *out_copy);

/* These know large tensors and graphs by their addresses. */
og_key og_key_add_attr(og_key key, const og_attr *attr);
og_key og_key_add_attrs(og_key key, og_attrs attrs);

#endif
