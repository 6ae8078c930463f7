#include "base/pool.h"

#include "base/arith.h"
#include "base/cpu.h"
#include "base/fork.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <string.h>
#include <time.h>

enum { SPIN_NANOSECONDS = 500000, SPINS_PER_YIELD = 256 };

typedef struct worker {
    /* The tasks left in this thread's share: the first in the low half, the end in the high one. */
    alignas(OG_ALIGNMENT) _Atomic uint64_t share;
    og_pool *pool;
    pthread_t handle;
    /* The upcoming memory that this thread has begun to fetch, and what is left of its part. */
    alignas(OG_ALIGNMENT) uintptr_t fetching, next_line, end_line;
} worker;

/* A job is over when its tasks are done, not when every worker has looked at it, so a worker that
 * is descheduled holds nobody up. For that, a worker reads the job only after claiming a task. */
struct og_pool {
    og_allocator allocator;
    int threads;
    int started;         /* workers running, beside the caller */
    unsigned generation; /* of the process that started them */
    size_t most_fetched; /* ahead, by one thread */
    og_parallel *parallel;
    void *parallel_state;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
    atomic_int sleepers;
    atomic_uint user; /* the generation of the process that has a job here, or 0 */
    atomic_bool stopping;

    alignas(OG_ALIGNMENT) atomic_uint epoch; /* counts jobs */
    og_task *task;
    const void *job;
    const atomic_bool *cancel;
    int64_t first_index;
    og_float_mode mode;

    alignas(OG_ALIGNMENT) _Atomic int64_t unfinished;
    alignas(OG_ALIGNMENT) atomic_uintptr_t upcoming, upcoming_bytes;
    worker workers[];
};

/* Takes a share's first task, or its last; -1 if there is none. */
static int64_t claim(worker *owner, bool from_front) {
    uint64_t share = atomic_load_explicit(&owner->share, memory_order_relaxed);
    for (;;) {
        const uint32_t first = (uint32_t)share, end = (uint32_t)(share >> 32);
        if (first == end)
            return -1;
        const uint64_t rest = from_front ? share + 1 : share - ((uint64_t)1 << 32);
        if (atomic_compare_exchange_weak(&owner->share, &share, rest))
            return from_front ? first : end - 1;
    }
}

/* Takes what is left of a share, and returns how many tasks that is. */
static int64_t claim_all(worker *owner) {
    const uint64_t share = atomic_exchange(&owner->share, 0);
    return (uint32_t)(share >> 32) - (uint32_t)share;
}

static bool is_cancelled(const atomic_bool *cancel) {
    return atomic_load_explicit(cancel, memory_order_relaxed);
}

static void work(og_pool *pool, int thread) {
    int64_t done = 0;
    for (int step = 0; step < pool->threads; step++) {
        worker *owner = &pool->workers[(thread + step) % pool->threads];
        for (int64_t index; (index = claim(owner, step == 0)) >= 0; done++) {
            if (done == 0 && thread > 0 && og_get_float_mode() != pool->mode)
                og_set_float_mode(pool->mode);
            if (is_cancelled(pool->cancel))
                done += claim_all(owner);
            else
                pool->task(pool->job, pool->first_index + index, thread);
        }
    }
    if (done > 0)
        atomic_fetch_sub(&pool->unfinished, done);
}

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

void og_pool_expect(og_pool *pool, const void *memory, size_t bytes) {
    atomic_store_explicit(&pool->upcoming_bytes, bytes, memory_order_relaxed);
    atomic_store_explicit(&pool->upcoming, (uintptr_t)memory, memory_order_release);
}

/* One short spin. Prefetching cannot fault, so the memory may be gone by now. */
static void idle(og_pool *pool, int thread) {
    enum { LINES = 8 };
    worker *self = &pool->workers[thread];
    const uintptr_t upcoming = atomic_load_explicit(&pool->upcoming, memory_order_acquire);
    if (upcoming != self->fetching) {
        const size_t part =
            atomic_load_explicit(&pool->upcoming_bytes, memory_order_relaxed) / pool->threads;
        self->fetching = upcoming;
        self->next_line = upcoming + part * thread;
        self->end_line = self->next_line + (part < pool->most_fetched ? part : pool->most_fetched);
    }
    if (self->next_line >= self->end_line) {
        og_cpu_relax();
        return;
    }
    for (int i = 0; i < LINES; i++, self->next_line += OG_CACHE_LINE)
        og_prefetch(self->next_line);
}

static bool spin_for_job(og_pool *pool, int thread, unsigned seen) {
    for (const int64_t start = nanoseconds(); nanoseconds() - start < SPIN_NANOSECONDS;) {
        for (int spin = 0; spin < SPINS_PER_YIELD; spin++) {
            if (atomic_load(&pool->epoch) != seen)
                return true;
            idle(pool, thread);
        }
        sched_yield();
    }
    return false;
}

static void sleep_for_job(og_pool *pool, unsigned seen) {
    pthread_mutex_lock(&pool->mutex);
    atomic_fetch_add(&pool->sleepers, 1);
    while (atomic_load(&pool->epoch) == seen)
        pthread_cond_wait(&pool->wake, &pool->mutex);
    atomic_fetch_sub(&pool->sleepers, 1);
    pthread_mutex_unlock(&pool->mutex);
}

static void announce(og_pool *pool) {
    atomic_fetch_add(&pool->epoch, 1);
    if (atomic_load(&pool->sleepers) == 0)
        return;
    pthread_mutex_lock(&pool->mutex);
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->mutex);
}

static void *worker_main(void *argument) {
    worker *self = argument;
    og_pool *pool = self->pool;
    const int thread = (int)(self - pool->workers);
    for (;;) {
        const unsigned seen = atomic_load(&pool->epoch);
        if (atomic_load(&pool->stopping))
            return NULL;
        work(pool, thread);
        if (!spin_for_job(pool, thread, seen))
            sleep_for_job(pool, seen);
    }
}

/* Also after a fork, which keeps the pool's memory but none of its threads. */
static void reset(og_pool *pool) {
    pool->started = 0;
    pool->generation = og_process_generation();
    for (int i = 0; i < pool->threads; i++)
        atomic_store(&pool->workers[i].share, 0);
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->wake, NULL);
    atomic_store(&pool->sleepers, 0);
}

/* The shares of workers that could not be started are taken by the others. */
static void start_workers(og_pool *pool) {
    if (pool->generation != og_process_generation())
        reset(pool);
    if (pool->started > 0 || pool->parallel != NULL)
        return;
    sigset_t all, callers; /* signals are for the application's own threads */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    for (worker *next = &pool->workers[1]; pool->started < pool->threads - 1; next++) {
        next->pool = pool;
        if (pthread_create(&next->handle, NULL, worker_main, next) != 0)
            break;
        pool->started++;
    }
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
}

static size_t pool_bytes(int threads) {
    return sizeof(og_pool) + (size_t)threads * sizeof(worker);
}

og_pool *og_pool_create(const og_allocator *allocator, int threads) {
    og_pool *pool = og_allocate(allocator, pool_bytes(threads));
    if (pool == NULL)
        return NULL;
    memset(pool, 0, pool_bytes(threads));
    pool->allocator = *allocator;
    pool->threads = threads;
    pool->most_fetched = og_cpu_cache_bytes() / 2;
    reset(pool);
    return pool;
}

void og_pool_destroy(og_pool *pool) {
    if (pool == NULL)
        return;
    if (pool->generation != og_process_generation())
        reset(pool);
    atomic_store(&pool->stopping, true);
    announce(pool);
    for (int i = 1; i <= pool->started; i++)
        pthread_join(pool->workers[i].handle, NULL);
    pthread_cond_destroy(&pool->wake);
    pthread_mutex_destroy(&pool->mutex);
    const og_allocator allocator = pool->allocator;
    og_release(&allocator, pool, pool_bytes(pool->threads));
}

int og_pool_threads(const og_pool *pool) {
    return pool->threads;
}

void og_pool_borrow_threads(og_pool *pool, og_parallel *parallel, void *state) {
    pool->parallel = parallel;
    pool->parallel_state = state;
}

static void work_on_borrowed_thread(void *job, int thread) {
    og_pool *pool = job;
    const og_float_mode own = og_get_float_mode();
    og_set_float_mode(pool->mode);
    work(pool, thread);
    og_set_float_mode(own);
}

static void run_shared(og_pool *pool, int64_t count) {
    atomic_store_explicit(&pool->unfinished, count, memory_order_relaxed);
    for (int i = 0; i < pool->threads; i++) {
        const uint64_t first = (uint64_t)og_ceil_div(count * i, pool->threads);
        const uint64_t end = (uint64_t)og_ceil_div(count * (i + 1), pool->threads);
        atomic_store_explicit(&pool->workers[i].share, first | end << 32, memory_order_release);
    }
    if (pool->parallel != NULL)
        pool->parallel(pool->parallel_state, pool->threads, work_on_borrowed_thread, pool);
    else
        announce(pool);
    work(pool, 0);
    for (unsigned spin = 1; atomic_load(&pool->unfinished) > 0; spin++) {
        idle(pool, 0);
        if (spin % SPINS_PER_YIELD == 0)
            sched_yield();
    }
}

/* A job that a parent process had here does not count. */
static bool try_to_occupy(og_pool *pool) {
    const unsigned generation = og_process_generation();
    return atomic_exchange(&pool->user, generation) != generation;
}

void og_pool_run(og_pool *pool, int64_t count, og_task *task, const void *job,
                 const atomic_bool *cancel) {
    if (count < 2 || pool->threads == 1 || !try_to_occupy(pool)) {
        for (int64_t index = 0; index < count && !is_cancelled(cancel); index++)
            task(job, index, 0);
        return;
    }
    start_workers(pool);
    pool->task = task;
    pool->job = job;
    pool->cancel = cancel;
    pool->mode = og_get_float_mode();
    for (int64_t first = 0; first < count && !is_cancelled(cancel); first += INT32_MAX) {
        pool->first_index = first;
        run_shared(pool, og_min(count - first, INT32_MAX));
    }
    atomic_store_explicit(&pool->user, 0, memory_order_release);
}
