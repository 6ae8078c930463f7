#include "check.h"

#include "base/pool.h"

#include <pthread.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { THREADS = 3, MOST_TASKS = 50 };

typedef struct tally {
    atomic_int runs[MOST_TASKS];
    atomic_int occupied[THREADS];
    atomic_bool shared_a_thread, cancel;
    int64_t cancelling_task;
} tally;

static void count_run(const void *job, int64_t index, int thread) {
    tally *seen = (tally *)job;
    if (seen->occupied[thread]++ != 0)
        seen->shared_a_thread = true;
    seen->runs[index]++;
    if (index == seen->cancelling_task)
        seen->cancel = true;
    seen->occupied[thread]--;
}

/* Gives the pool back if every job ran each of its tasks once, and otherwise NULL. */
static void *run_jobs(void *pool) {
    for (int job = 0; job < 5000; job++) {
        tally seen = {.cancelling_task = -1};
        const int count = job % MOST_TASKS;
        og_pool_run(pool, count, count_run, &seen, &seen.cancel);
        for (int i = 0; i < MOST_TASKS; i++)
            if (seen.runs[i] != (i < count) || seen.shared_a_thread)
                return NULL;
    }
    return pool;
}

TEST(each_task_runs_once_while_callers_compete) {
    og_pool *pool = og_pool_create(&og_system_allocator, THREADS);
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, run_jobs, pool), 0);
    assert_non_null(run_jobs(pool));
    void *result;
    pthread_join(other, &result);
    assert_non_null(result);
    og_pool_destroy(pool);
}

TEST(cancelling_skips_the_tasks_that_are_left) {
    og_pool *pool = og_pool_create(&og_system_allocator, 1);
    tally seen = {.cancelling_task = 4};
    og_pool_run(pool, MOST_TASKS, count_run, &seen, &seen.cancel);
    for (int i = 0; i < MOST_TASKS; i++)
        assert_int_equal(seen.runs[i], i <= 4);
    og_pool_destroy(pool);
}

static void cancel_job(const void *cancel, int64_t index, int thread) {
    (void)index, (void)thread;
    *(atomic_bool *)cancel = true;
}

/* Skipping them one by one would take years. */
TEST(a_cancelled_job_ends_however_many_tasks_it_has) {
    og_pool *pool = og_pool_create(&og_system_allocator, THREADS);
    atomic_bool cancel = false;
    og_pool_run(pool, INT64_C(1) << 60, cancel_job, &cancel, &cancel);
    assert_true(cancel);
    assert_non_null(run_jobs(pool));
    og_pool_destroy(pool);
}

TEST(the_pool_works_after_a_fork) {
    og_pool *pool = og_pool_create(&og_system_allocator, THREADS);
    assert_non_null(run_jobs(pool));
    usleep(50000); /* so that the child inherits workers that sleep on the pool's condition */
    const pid_t child = fork();
    if (child == 0) {
        const bool works = run_jobs(pool) != NULL;
        og_pool_destroy(pool);
        _exit(works ? 0 : 1);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    og_pool_destroy(pool);
}

static void hold_job(const void *is_holding, int64_t index, int thread) {
    (void)index, (void)thread;
    ++*(atomic_int *)is_holding;
    while (*(atomic_int *)is_holding > 0)
        usleep(1000);
}

static og_pool *held_pool;
static atomic_int holders;

static void *hold_pool(void *unused) {
    static const atomic_bool never;
    og_pool_run(held_pool, MOST_TASKS, hold_job, &holders, &never);
    return unused;
}

/* Each of two tasks ends only once the other has begun, so they need two threads. */
static void meet(const void *arrivals, int64_t index, int thread) {
    (void)index, (void)thread;
    ++*(atomic_int *)arrivals;
    while (*(atomic_int *)arrivals < 2)
        usleep(1000);
}

TEST(a_fork_during_a_job_leaves_the_child_a_whole_pool) {
    held_pool = og_pool_create(&og_system_allocator, THREADS);
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, hold_pool, NULL), 0);
    while (holders < THREADS)
        usleep(1000);
    const pid_t child = fork();
    if (child == 0) {
        static const atomic_bool never;
        static atomic_int arrivals;
        alarm(300);
        og_pool_run(held_pool, 2, meet, &arrivals, &never);
        _exit(run_jobs(held_pool) != NULL && holders == THREADS ? 0 : 1);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    holders = -MOST_TASKS;
    pthread_join(other, NULL);
    assert_int_equal(status, 0);
    og_pool_destroy(held_pool);
}

/* It goes by the processor's time, which no other load on the machine adds to. */
TEST(idle_workers_sleep) {
    og_pool *pool = og_pool_create(&og_system_allocator, THREADS);
    assert_non_null(run_jobs(pool));
    const clock_t before = clock();
    usleep(200000);
    assert_in_range(clock() - before, 0, CLOCKS_PER_SEC / 50);
    og_pool_destroy(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_task_runs_once_while_callers_compete),
        cmocka_unit_test(cancelling_skips_the_tasks_that_are_left),
        cmocka_unit_test(a_cancelled_job_ends_however_many_tasks_it_has),
        cmocka_unit_test(the_pool_works_after_a_fork),
        cmocka_unit_test(a_fork_during_a_job_leaves_the_child_a_whole_pool),
        cmocka_unit_test(idle_workers_sleep),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
