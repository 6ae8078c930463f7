#include "base/context.h"

#include "base/abi.h"
#include "base/arith.h"
#include "base/cpu.h"
#include "base/pool.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static og_context *_Atomic default_context; /* lives until the process ends */

og_status og_context_create(const og_context_options *options, og_context **out_context,
                            og_error *err) {
    og_context_options chosen;
    OG_TRY(og_read_struct("og_context_options", options, &chosen, sizeof chosen, err));
    if (out_context == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "out_context is NULL");
    if (chosen.threads < 0 || chosen.threads > OG_MAX_THREADS)
        return og_fail(err, OG_INVALID_ARGUMENT, "the thread count is %d, not 1 to %d",
                       chosen.threads, OG_MAX_THREADS);
    if ((chosen.allocate == NULL) != (chosen.release == NULL))
        return og_fail(err, OG_INVALID_ARGUMENT, "allocate and release must be given together");
    og_limits limits;
    OG_TRY(og_choose_limits(chosen.limits, &limits, err));
    og_allocator source = chosen.allocate == NULL ? og_system_allocator
                                                  : (og_allocator){chosen.allocate, chosen.release,
                                                                   chosen.allocator_state};
    const int threads =
        chosen.threads ? chosen.threads : (int)og_min(og_cpu_count(), OG_MAX_THREADS);
    og_context *context = og_allocate(&source, sizeof *context);
    if (context == NULL)
        return og_fail_no_memory(err);
    source.limits = &context->limits;
    *context = (og_context){source, .limits = limits, .budget = {source}, .log = chosen.log,
                            .log_state = chosen.log_state};
    if (limits.memory_bytes != SIZE_MAX)
        context->allocator = og_budgeted_allocator(&context->budget);
    context->pool = og_pool_create(&context->allocator, threads);
    if (context->pool == NULL) {
        og_context_destroy(context);
        return og_fail_no_memory(err);
    }
    og_pool_borrow_threads(context->pool, chosen.run_parallel, chosen.parallel_state);
    *out_context = context;
    return OG_OK;
}

void og_context_destroy(og_context *context) {
    if (context == NULL)
        return;
    og_pool_destroy(context->pool);
    for (int list = 0; list < OG_REGISTER_COUNT; list++) {
        for (og_registration *entry = context->registers[list], *next; entry != NULL;
             entry = next) {
            next = entry->next;
            if (entry->library != NULL)
                dlclose(entry->library);
            og_arena_release(&entry->arena);
        }
    }
    const og_allocator allocator = context->budget.source;
    og_release(&allocator, context, sizeof *context);
}

og_status og_context_resolve(og_context **context, og_error *err) {
    if (*context == NULL)
        *context = atomic_load(&default_context);
    if (*context != NULL)
        return OG_OK;
    og_context *made = NULL;
    OG_TRY(og_context_create(NULL, &made, err));
    if (atomic_compare_exchange_strong(&default_context, context, made))
        *context = made;
    else
        og_context_destroy(made);
    return OG_OK;
}

void og_log(const og_context *context, og_log_level level, const char *format, ...) {
    if (context == NULL || context->log == NULL)
        return;
    og_error line;
    va_list args;
    va_start(args, format);
    vsnprintf(line.message, sizeof line.message, format, args);
    va_end(args);
    context->log(context->log_state, level, line.message);
}

void og_log_warning(void *context, const char *message) {
    og_log(context, OG_LOG_WARNING, "%s", message);
}

const og_registration *og_first_registration(const og_context *context, og_register list) {
    if (context == NULL)
        context = atomic_load(&default_context);
    return context != NULL ? atomic_load(&context->registers[list]) : NULL;
}

bool og_add_registration(og_context *context, og_register list, og_registration *entry) {
    for (og_registration *_Atomic *link = &context->registers[list];;) {
        og_registration *earlier = NULL;
        if (atomic_compare_exchange_strong(link, &earlier, entry))
            return true;
        if (strcmp(earlier->name, entry->name) == 0)
            return false;
        link = &earlier->next;
    }
}
