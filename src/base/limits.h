/* Choosing a context's limits, and refusing what exceeds one. */
#ifndef OG_BASE_LIMITS_H
#define OG_BASE_LIMITS_H

#include "base/memory.h"
#include "opgraph/context.h"

/* How deep subgraphs may lie, which bounds all recursion over them. */
enum { OG_MAX_NESTING = 40 };

extern const og_limits og_default_limits;

/* Takes each from `given`, which is a caller's and may be NULL, or else from the environment. */
OG_NODISCARD og_status og_choose_limits(const og_limits *given, og_limits *out, og_error *err);

/* `complaint` has a %s for the limit. */
void og_describe_excess(const char *name, size_t limit, const char *complaint, og_error *err);

/* Returns from the calling function if `amount` is over the limit of that name. */
#define OG_TRY_LIMIT(arena, name, amount, complaint, err)                                          \
    do {                                                                                           \
        if ((amount) > (arena)->allocator->limits->name) {                                         \
            og_describe_excess(#name, (arena)->allocator->limits->name, complaint, err);           \
            return OG_UNSUPPORTED;                                                                 \
        }                                                                                          \
    } while (0)

static inline og_status og_check_node_count(const og_arena *arena, size_t count, og_error *err) {
    OG_TRY_LIMIT(arena, nodes, count, "the model has over %s nodes", err);
    return OG_OK;
}

/* Counts what is held of an allocator. */
typedef struct og_budget {
    og_allocator source;
    _Atomic size_t held;
} og_budget;

/* An allocator that fails past the source's limit memory_bytes. */
og_allocator og_budgeted_allocator(og_budget *budget);

#endif
