/* Engines that callers register: the public view of the engine interface, adapted to the planner's.
 */
#ifndef OG_ENGINES_CUSTOM_ENGINE_H
#define OG_ENGINES_CUSTOM_ENGINE_H

#include "base/context.h"
#include "plan/engine.h"

typedef struct og_registered_engine {
    og_registration registration; /* first, so that the one leads to the other */
    og_engine engine;
    og_custom_engine callbacks;
} og_registered_engine;

/* Gives `engine` the functions that call `callbacks`. */
void og_adapt_engine(og_registered_engine *registered);

/* As og_register_engine. On success the context takes over `library`, which may be NULL. */
OG_NODISCARD og_status og_register_engine_of(og_context *context, const og_custom_engine *engine,
                                             void *library, og_error *err);

#endif
