/* A session that any number of threads execute at once, with a run for each that is in it. */
#ifndef OG_API_RUN_POOL_H
#define OG_API_RUN_POOL_H

#include "api/handles.h"

typedef struct og_run_pool {
    og_session *session;
    pthread_mutex_t mutex;
    og_run *idle;
} og_run_pool;

/* The arguments are og_session_open_graph's. */
OG_NODISCARD og_status og_run_pool_open(const og_graph *graph, const og_session_options *options,
                                        og_run_pool **out_pool, og_error *err);

/* All runs must have been returned. `pool` may be NULL. */
void og_run_pool_close(og_run_pool *pool);

/* The run has the bindings that its last user left. */
OG_NODISCARD og_status og_run_pool_take(og_run_pool *pool, og_run **out_run, og_error *err);
void og_run_pool_return(og_run_pool *pool, og_run *run);

#endif
