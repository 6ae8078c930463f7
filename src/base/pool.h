/* The thread pool. Workers start on first use, spin briefly between jobs, and then sleep. */
#ifndef OG_BASE_POOL_H
#define OG_BASE_POOL_H

#include "base/memory.h"

#include <stdatomic.h>
#include <stdint.h>

enum { OG_MAX_THREADS = 1024 };

typedef struct og_pool og_pool;

/* `thread` is below the pool's thread count, and no two tasks of a job run with one at a time. */
typedef void og_task(const void *job, int64_t index, int thread);

/* `threads` counts the caller. NULL if there is no memory. */
og_pool *og_pool_create(const og_allocator *allocator, int threads);
void og_pool_destroy(og_pool *pool);
int og_pool_threads(const og_pool *pool);

/* og_context_options.run_parallel. */
typedef void og_parallel(void *state, int count, void (*work)(void *job, int index), void *job);

/* Before its first job: has the pool start no workers, unless `parallel` is NULL. */
void og_pool_borrow_threads(og_pool *pool, og_parallel *parallel, void *state);

/* Runs tasks 0 to count - 1 and waits for them. Each thread starts on a contiguous share, the same
 * from job to job, and then takes from the ends of the others'. If the pool is busy with another
 * caller's job, this caller does the work alone. Once `*cancel` is set, the tasks that are left
 * are skipped. All tasks run in the caller's floating-point mode. */
void og_pool_run(og_pool *pool, int64_t count, og_task *task, const void *job,
                 const atomic_bool *cancel);

/* A hint that a coming job will read this memory once, each thread an equal part in order. Threads
 * that wait meanwhile fetch the start of their parts. */
void og_pool_expect(og_pool *pool, const void *memory, size_t bytes);

#endif
