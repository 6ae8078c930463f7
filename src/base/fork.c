#include "base/fork.h"

#include <time.h>

enum { POLL_NANOSECONDS = 2000000, SECOND = 1000000000 };

static atomic_uint generation = 1;

/* A fork is its writer, and goes first, so that busy threads cannot put it off for ever. A thread
 * must therefore read it only once, however many mutexes it holds. */
static pthread_rwlock_t gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static _Thread_local int held_mutexes;

/* A callback that forks under one of the mutexes would wait for itself. */
static void before_fork(void) {
    if (held_mutexes == 0)
        pthread_rwlock_wrlock(&gate);
}

static void in_parent(void) {
    if (held_mutexes == 0)
        pthread_rwlock_unlock(&gate);
}

/* The gate may count threads that waited for it in the parent, so it is made anew. */
static void in_child(void) {
    atomic_fetch_add(&generation, 1);
    in_parent();
    gate = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    if (held_mutexes > 0)
        pthread_rwlock_rdlock(&gate);
}

static void add_handlers(void) {
    pthread_atfork(before_fork, in_parent, in_child);
}

static void watch_forks(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_handlers);
}

unsigned og_process_generation(void) {
    watch_forks();
    return atomic_load(&generation);
}

static void leave_gate(void) {
    if (--held_mutexes == 0)
        pthread_rwlock_unlock(&gate);
}

static bool lock_soon(pthread_mutex_t *mutex) {
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_sec += (end.tv_nsec + POLL_NANOSECONDS) / SECOND;
    end.tv_nsec = (end.tv_nsec + POLL_NANOSECONDS) % SECOND;
    return pthread_mutex_timedlock(mutex, &end) == 0;
}

bool og_lock(pthread_mutex_t *mutex, const atomic_bool *cancel) {
    watch_forks();
    if (held_mutexes++ == 0)
        pthread_rwlock_rdlock(&gate);
    if (cancel == NULL)
        return pthread_mutex_lock(mutex) == 0;
    while (!lock_soon(mutex)) {
        if (atomic_load(cancel)) {
            leave_gate();
            return false;
        }
    }
    return true;
}

void og_unlock(pthread_mutex_t *mutex) {
    pthread_mutex_unlock(mutex);
    leave_gate();
}
