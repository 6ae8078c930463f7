/* A tensor in memory, as it enters or leaves the library. */
#ifndef OG_IR_BINDING_H
#define OG_IR_BINDING_H

#include "ir/attr.h"

typedef struct og_binding {
    og_type type;
    int64_t strides[OG_MAX_RANK];
    void *data;
    const og_literal *fallback; /* if set, the tensor is this constant, and the rest is ignored */
    bool is_constant;           /* a plan may be compiled for these very elements */
    bool is_on_device;          /* only a caller's, and only transfers may be given it */
    bool keeps_strides;         /* a plan is not to take them for dense, even if they are */
} og_binding;

/* Where one output of a model or a body goes. */
typedef struct og_result {
    const og_binding *buffer; /* the caller's, of the right element type; may be NULL */
    bool is_direct;    /* whether that overlaps nothing else; the strides must suit the plan too */
    bool extends_past; /* whether it starts with its cache, and overlaps nothing else */
    og_binding tensor; /* set by the run */
    og_block *home;    /* where else it goes, once that is large enough; may be NULL */
} og_result;

static inline og_binding og_dense_binding(const og_type *type, void *data) {
    og_binding binding = {.type = *type, .data = data};
    og_dense_strides(type->rank, type->dims, binding.strides);
    return binding;
}

/* Checks a caller's description. Where strides don't matter, they become the dense ones. */
OG_NODISCARD og_status og_binding_read(const og_tensor *given, og_binding *out, og_error *err);

/* The same for elements that are only to be copied. */
OG_NODISCARD og_status og_binding_read_unaligned(const og_tensor *given, og_binding *out,
                                                 og_error *err);

/* The addresses from a tensor's lowest element up to the end of its highest. */
typedef struct og_reach {
    uintptr_t low, high;
} og_reach;

og_reach og_binding_reach(const og_binding *tensor);

static inline bool og_binding_is_dense(const og_binding *tensor) {
    return og_is_dense(tensor->type.rank, tensor->type.dims, tensor->strides);
}

/* Copies the elements to dense, row-major memory. Bools become 0 or 1. */
void og_binding_copy_dense(const og_binding *from, void *to);

#endif
