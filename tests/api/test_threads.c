/* Sharing a session among threads, and cancelling. Only the main thread may use cmocka. */
#include "api/models.h"

#include <pthread.h>
#include <sys/stat.h>

enum { CALLERS = 6, ROUNDS = 200, SIDE = 160, SIZE = SIDE * SIDE };

typedef struct caller {
    og_session *session;
    int seed;
    int right_answers;
} caller;

static void *run_changing_shapes(void *argument) {
    caller *self = argument;
    og_run *run;
    if (og_run_create(self->session, &run, NULL) != OG_OK)
        return NULL;
    for (int round = 0; round < ROUNDS; round++)
        self->right_answers += affine_is_right(run, 1 + (round + self->seed) % 11, self->seed);
    og_run_destroy(run);
    return NULL;
}

/* The square of a matrix that holds only `value` holds only SIDE * value * value. */
static og_status square_constant(og_run *run, float *x, float value, bool *out_right) {
    for (int i = 0; i < SIZE; i++)
        x[i] = value;
    og_status status = og_run_bind_input(run, "x", FLOATS(x, SIDE, SIDE), NULL);
    if (status == OG_OK)
        status = og_run_execute(run, NULL);
    *out_right = status == OG_OK;
    for (int i = 0; *out_right && i < SIZE; i++)
        *out_right = ((const float *)og_run_output(run, 0)->data)[i] == SIDE * value * value;
    return status;
}

/* Large enough that the callers compete for the context's pool. */
static void *run_large_products(void *argument) {
    caller *self = argument;
    float x[SIZE];
    og_run *run;
    if (og_run_create(self->session, &run, NULL) != OG_OK)
        return NULL;
    for (int round = 0; round < ROUNDS; round++) {
        bool right;
        square_constant(run, x, (float)(self->seed + round % 7), &right);
        self->right_answers += right;
    }
    og_run_destroy(run);
    return NULL;
}

static void assert_callers_are_right(const char *path, void *(*work)(void *)) {
    const og_session_options options = {sizeof options, .max_plans = 2};
    fixture *f = open_fixture(path, &options);
    caller callers[CALLERS];
    pthread_t threads[CALLERS];
    for (int i = 0; i < CALLERS; i++) {
        callers[i] = (caller){f->session, .seed = i};
        assert_int_equal(pthread_create(&threads[i], NULL, work, &callers[i]), 0);
    }
    for (int i = 0; i < CALLERS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < CALLERS; i++)
        assert_int_equal(callers[i].right_answers, ROUNDS);
    close_fixture(f);
}

TEST(threads_share_a_session_while_its_plans_are_evicted) {
    assert_callers_are_right("affine.onnx", run_changing_shapes);
}

TEST(threads_share_the_pool) {
    assert_callers_are_right("square.onnx", run_large_products);
}

static void cancel(void *run) {
    og_run_cancel(run);
}

/* The first execution allocates, which gives a moment at which it is surely in progress. */
TEST(cancelling_ends_only_the_execution_in_progress) {
    fixture *f = open_fixture("affine.onnx", NULL);
    float x[3] = {0};
    bind_input(f->run, "x", FLOATS(x, 1, 3));
    f->book.argument = f->run;
    f->book.on_request = cancel;
    assert_refused(og_run_execute(f->run, &last_error), OG_CANCELLED, "cancel");
    assert_null(og_run_output(f->run, 0));
    f->book.on_request = NULL;
    assert_true(affine_is_right(f->run, 1, 0));
    og_run_cancel(f->run);
    assert_true(affine_is_right(f->run, 1, 0));
    close_fixture(f);
}

static atomic_bool stop_cancelling;

static void *keep_cancelling(void *run) {
    while (!stop_cancelling)
        og_run_cancel(run);
    return NULL;
}

TEST(another_thread_may_cancel) {
    enum { PATIENCE = 100000 };
    static float x[SIZE];
    fixture *f = open_fixture("square.onnx", NULL);
    bool right;
    og_status status = square_constant(f->run, x, 1, &right);
    pthread_t canceller;
    assert_int_equal(pthread_create(&canceller, NULL, keep_cancelling, f->run), 0);
    /* An execution that gets through must be whole. */
    for (int round = 0; right && round < PATIENCE; round++)
        status = square_constant(f->run, x, (float)(round % 7), &right);
    stop_cancelling = true;
    pthread_join(canceller, NULL);
    assert_int_equal(status, OG_CANCELLED);
    square_constant(f->run, x, 3, &right);
    assert_true(right);
    close_fixture(f);
}

typedef struct errand {
    og_run *run;
    atomic_bool is_done;
    og_status status;
} errand;

static void *prepare(void *argument) {
    errand *e = argument;
    e->status = og_run_prepare(e->run, NULL);
    e->is_done = true;
    return NULL;
}

/* Called by an allocation of a compile, which cannot go on until the errand is over. */
static void cancel_a_waiting_run(void *argument) {
    errand *e = argument;
    pthread_t waiter;
    if (e->is_done || pthread_create(&waiter, NULL, prepare, e) != 0)
        return;
    while (!e->is_done)
        og_run_cancel(e->run);
    pthread_join(waiter, NULL);
}

TEST(a_run_can_be_cancelled_while_it_waits_for_anothers_compile) {
    fixture *f = open_fixture("affine.onnx", NULL);
    errand e = {0};
    float x[3] = {0};
    assert_ok(og_run_create(f->session, &e.run, &last_error));
    bind_input(e.run, "x", FLOATS(x, 1, 3));
    f->book.argument = &e;
    f->book.on_request = cancel_a_waiting_run;
    assert_true(affine_is_right(f->run, 2, 0));
    assert_int_equal(e.status, OG_CANCELLED);
    assert_true(affine_is_right(e.run, 1, 0));
    og_run_destroy(e.run);
    close_fixture(f);
}

static void *run_and_trim(void *argument) {
    caller *self = argument;
    for (int round = 0; round < ROUNDS; round++) {
        og_run *run;
        if (og_run_create(self->session, &run, NULL) != OG_OK)
            return NULL;
        self->right_answers += affine_is_right(run, 1 + round % 3, self->seed);
        og_session_trim(self->session);
        og_run_destroy(run);
    }
    return NULL;
}

TEST(a_session_may_be_trimmed_while_others_run) {
    assert_callers_are_right("affine.onnx", run_and_trim);
}

enum { LENT_THREADS = 3 };

typedef struct share {
    void (*work)(void *job, int index);
    void *job;
    int index;
} share;

static void *do_share(void *argument) {
    const share *own = argument;
    own->work(own->job, own->index);
    return NULL;
}

static void on_new_threads(void *calls, int count, void (*work)(void *job, int index), void *job) {
    share shares[LENT_THREADS];
    pthread_t threads[LENT_THREADS];
    assert_int_equal(count, LENT_THREADS);
    for (int i = 0; i < LENT_THREADS; i++) {
        shares[i] = (share){work, job, i};
        assert_int_equal(pthread_create(&threads[i], NULL, do_share, &shares[i]), 0);
    }
    for (int i = 0; i < LENT_THREADS; i++)
        pthread_join(threads[i], NULL);
    ++*(int *)calls;
}

static int count_threads(void) {
    struct stat tasks;
    assert_int_equal(stat("/proc/self/task", &tasks), 0);
    return (int)tasks.st_nlink - 2;
}

static void backwards(void *calls, int count, void (*work)(void *job, int index), void *job) {
    while (count > 0)
        work(job, --count);
    ++*(int *)calls;
}

TEST(the_callers_threads_may_do_the_work) {
    static float x[SIZE];
    for (int is_serial = 0; is_serial < 2; is_serial++) {
        int calls = 0;
        const og_context_options options = {sizeof options, LENT_THREADS,
                                            .run_parallel = is_serial ? backwards : on_new_threads,
                                            .parallel_state = &calls};
        const int threads_before = count_threads();
        fixture *f = open_fixture_in(options, "square.onnx", NULL);
        bool right;
        square_constant(f->run, x, 3, &right);
        assert_true(right);
        assert_true(calls > 0);
        assert_true(!is_serial || count_threads() <= threads_before);
        close_fixture(f);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_share_a_session_while_its_plans_are_evicted),
        cmocka_unit_test(threads_share_the_pool),
        cmocka_unit_test(cancelling_ends_only_the_execution_in_progress),
        cmocka_unit_test(another_thread_may_cancel),
        cmocka_unit_test(a_run_can_be_cancelled_while_it_waits_for_anothers_compile),
        cmocka_unit_test(a_session_may_be_trimmed_while_others_run),
        cmocka_unit_test(the_callers_threads_may_do_the_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
