/* The inside of a context. */
#ifndef OG_BASE_CONTEXT_H
#define OG_BASE_CONTEXT_H

#include "base/memory.h"
#include "opgraph/context.h"

struct og_context {
    og_allocator allocator;
    struct og_pool *pool;
};

/* The context's allocator. `context` may be NULL, for the default one. */
static inline const og_allocator *og_context_allocator(const og_context *context) {
    return context == NULL ? &og_system_allocator : &context->allocator;
}

/* `context`, or the default one if that is NULL. */
OG_NODISCARD og_status og_context_resolve(og_context **context, og_error *err);

#endif
