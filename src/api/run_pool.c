#include "api/run_pool.h"

#include "base/fork.h"

og_status og_run_pool_open(const og_graph *graph, const og_session_options *options,
                           og_run_pool **out_pool, og_error *err) {
    og_session *session = NULL;
    OG_TRY(og_session_open_graph(graph, options, &session, err));
    og_run_pool *pool = OG_NEW(&session->arena, og_run_pool, 1);
    if (pool == NULL) {
        og_session_close(session);
        return og_fail_no_memory(err);
    }
    pool->session = session;
    pthread_mutex_init(&pool->mutex, NULL);
    *out_pool = pool;
    return OG_OK;
}

void og_run_pool_close(og_run_pool *pool) {
    if (pool == NULL)
        return;
    while (pool->idle != NULL) {
        og_run *run = pool->idle;
        pool->idle = run->next_idle;
        og_run_destroy(run);
    }
    pthread_mutex_destroy(&pool->mutex);
    og_session_close(pool->session);
}

og_status og_run_pool_take(og_run_pool *pool, og_run **out_run, og_error *err) {
    og_lock(&pool->mutex, NULL);
    og_run *run = *out_run = pool->idle;
    if (run != NULL)
        pool->idle = run->next_idle;
    og_unlock(&pool->mutex);
    return run != NULL ? OG_OK : og_run_create(pool->session, out_run, err);
}

void og_run_pool_return(og_run_pool *pool, og_run *run) {
    og_lock(&pool->mutex, NULL);
    run->next_idle = pool->idle;
    pool->idle = run;
    og_unlock(&pool->mutex);
}
