/* The inside of a context. */
#ifndef OG_BASE_CONTEXT_H
#define OG_BASE_CONTEXT_H

#include "base/limits.h"

#include <stdatomic.h>

/* The start of something that a caller has registered. Lists of these only grow, at their ends, so
 * they are read without a lock. */
typedef struct og_registration {
    og_arena arena; /* holds it, with all that it points to */
    const char *name;
    struct og_registration *_Atomic next;
    void *library; /* the plugin that it came from, which it keeps loaded; may be NULL */
} og_registration;

typedef enum og_register {
    OG_REGISTER_OPS,
    OG_REGISTER_RULES,
    OG_REGISTER_ENGINES,
    OG_REGISTER_COUNT
} og_register;

struct og_context {
    og_allocator allocator;
    struct og_pool *pool;
    og_registration *_Atomic registers[OG_REGISTER_COUNT];
    og_limits limits;
    og_budget budget; /* its source is the allocator that the context itself came from */
    void (*log)(void *log_state, og_log_level level, const char *message);
    void *log_state;
};

/* `context` may be NULL. */
void og_log(const og_context *context, og_log_level level, const char *format, ...) OG_PRINTF(3);

/* A `warn` callback whose state is a context. */
void og_log_warning(void *context, const char *message);

/* The context's allocator. `context` may be NULL, for the default one. */
static inline const og_allocator *og_context_allocator(const og_context *context) {
    return context == NULL ? &og_system_allocator : &context->allocator;
}

/* `context`, or the default one if that is NULL. */
OG_NODISCARD og_status og_context_resolve(og_context **context, og_error *err);

/* NULL if there is none. `context` may be NULL. */
const og_registration *og_first_registration(const og_context *context, og_register list);

/* Hands the entry and its arena to the context; false if its name is taken. */
OG_NODISCARD bool og_add_registration(og_context *context, og_register list,
                                      og_registration *entry);

#endif
