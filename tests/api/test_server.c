/* What a process that runs for long needs: forking, trimming, a log, and giving up on a compile. */
#include "api/models.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_bool is_compiling, has_compiled, has_forked;

/* It dawdles in the first allocation of a compile, so that the fork comes meanwhile. Afterwards it
 * waits for the fork, since the sanitizer's allocator must not be in use during one. */
static void dawdle(void *unused) {
    (void)unused;
    if (!atomic_exchange(&is_compiling, true))
        usleep(100000);
    while (has_compiled && !has_forked)
        usleep(100);
}

static void note_plan(void *unused, og_log_level level, const char *message) {
    (void)unused, (void)level, (void)message;
    has_compiled = true;
}

static void *run_once(void *run) {
    return affine_is_right(run, 1, 0) ? run : NULL;
}

TEST(a_child_can_compile_though_another_thread_was_compiling_at_the_fork) {
    const og_context_options options = {sizeof options, 2, .log = note_plan};
    fixture *f = open_fixture_in(options, "affine.onnx", NULL);
    og_run *own = NULL;
    assert_ok(og_run_create(f->session, &own, &last_error));
    f->book.on_request = dawdle;
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, run_once, f->run), 0);
    while (!is_compiling)
        usleep(100);
    const pid_t child = fork();
    has_forked = true;
    if (child == 0) {
        alarm(300);
        _exit(affine_is_right(own, 1, 0) && affine_is_right(own, 2, 0) ? 0 : 1);
    }
    int status = -1;
    void *result = NULL;
    assert_int_equal(waitpid(child, &status, 0), child);
    pthread_join(other, &result);
    assert_int_equal(status, 0);
    assert_non_null(result);
    og_run_destroy(own);
    close_fixture(f);
}

static void fork_and_wait(void *status) {
    const pid_t child = fork();
    if (child == 0)
        _exit(0);
    waitpid(child, status, 0);
}

TEST(a_callback_may_fork_during_a_compile) {
    fixture *f = open_fixture("affine.onnx", NULL);
    int status = -1;
    f->book.argument = &status;
    f->book.on_request = fork_and_wait;
    assert_true(affine_is_right(f->run, 1, 0));
    assert_int_equal(status, 0);
    close_fixture(f);
}

typedef struct notes {
    int counts[OG_LOG_INFO + 1];
    char last[OG_LOG_INFO + 1][300];
} notes;

static void take_note(void *state, og_log_level level, const char *message) {
    notes *n = state;
    n->counts[level]++;
    snprintf(n->last[level], sizeof n->last[level], "%s", message);
}

static fixture *open_logged(const char *path, notes *n) {
    const og_context_options options = {sizeof options, .log = take_note, .log_state = n};
    return open_fixture_in(options, path, NULL);
}

TEST(trimming_frees_the_plans_that_no_run_holds) {
    notes n = {0};
    fixture *f = open_logged("affine.onnx", &n);
    assert_true(affine_is_right(f->run, MAX_BATCH, 0));
    const size_t with_one_plan = f->book.live_bytes;
    for (int batch = 1; batch <= 4; batch++)
        assert_true(affine_is_right(f->run, batch, 0));
    assert_true(affine_is_right(f->run, MAX_BATCH, 0));
    assert_int_equal(n.counts[OG_LOG_INFO], 5);
    assert_true(f->book.live_bytes > with_one_plan);
    og_session_trim(f->session);
    assert_int_equal(f->book.live_bytes, with_one_plan);

    og_run_destroy(f->run);
    assert_ok(og_run_create(f->session, &f->run, &last_error));
    assert_true(affine_is_right(f->run, MAX_BATCH, 0));
    assert_int_equal(n.counts[OG_LOG_INFO], 5);
    assert_true(affine_is_right(f->run, 1, 0));
    assert_int_equal(n.counts[OG_LOG_INFO], 6);
    close_fixture(f);
}

static void reshape_to(og_run *run, int64_t rows, int64_t columns) {
    static float x[1 << 12];
    bind_input(run, "x", FLOATS(x, rows * columns));
    const og_tensor *shape = INT64S(rows, columns);
    bind_input(run, "shape", shape);
    execute(run);
}

TEST(trimming_reaches_every_stage) {
    notes n = {0};
    fixture *f = open_logged("reshape.onnx", &n);
    for (int lap = 1; lap <= 2; lap++) {
        reshape_to(f->run, 2, 3);
        assert_int_equal(n.counts[OG_LOG_INFO], 2 * lap);
        og_run_destroy(f->run);
        og_session_trim(f->session);
        assert_ok(og_run_create(f->session, &f->run, &last_error));
    }
    close_fixture(f);
}

TEST(ten_thousand_runs_over_changing_shapes_hold_no_more_than_one_thousand) {
    fixture *f = open_fixture("reshape.onnx", NULL);
    size_t early = 0;
    for (int round = 1; round <= 10000; round++) {
        reshape_to(f->run, 1 + round % 61, 1 + round % 59);
        early = round == 1000 ? f->book.live_bytes : early;
    }
    assert_in_range(f->book.live_bytes, 0, early + early / 10);
    close_fixture(f);
}

TEST(the_log_tells_of_plans_and_of_slow_products) {
    notes n = {0};
    fixture *f = open_logged("doubles.onnx", &n);
    const og_tensor x = {sizeof x, OG_F64, 2, (int64_t[]){2, 2}, NULL, (double[4]){0}};
    bind_input(f->run, "x", &x);
    execute(f->run);
    execute(f->run);
    assert_int_equal(n.counts[OG_LOG_INFO], 1);
    assert_non_null(strstr(n.last[OG_LOG_INFO], "model 'doubles': compiled a plan"));
    assert_int_equal(n.counts[OG_LOG_WARNING], 1);
    assert_string_equal(
        n.last[OG_LOG_WARNING],
        "model 'doubles': node 'product' (MatMul) runs on the slow reference engine");
    close_fixture(f);
}

typedef struct countdown {
    og_run *run;
    size_t left;
} countdown;

static void cancel_at_zero(void *argument) {
    countdown *c = argument;
    if (--c->left == 0)
        og_run_cancel(c->run);
}

/* Cancels at each allocation in turn. Nothing half made may be left for the next run to find. */
TEST(a_compile_may_be_cancelled_at_any_point) {
    enum { WIDTH = 80 };
    float x[WIDTH] = {1}, y[WIDTH];
    for (int i = 0; i < WIDTH; i++)
        y[i] = WIDTH * 0.5F * 0.5F;
    size_t abandoned = 0;
    for (size_t moment = 1, left = 0; left == 0; moment++) {
        notes n = {0};
        fixture *f = open_logged("folded.onnx", &n);
        bind_input(f->run, "x", FLOATS(x, 1, WIDTH));
        countdown c = {f->run, moment};
        f->book.argument = &c;
        f->book.on_request = cancel_at_zero;
        const size_t before = f->book.requests;
        const og_status status = og_run_execute(f->run, &last_error);
        f->book.on_request = NULL;
        left = f->book.requests - before < moment;
        assert_int_equal(status, left ? OG_OK : OG_CANCELLED);
        abandoned += n.counts[OG_LOG_INFO] == 0;
        assert_ok(og_run_prepare(f->run, &last_error));
        execute(f->run);
        assert_output(f->run, 0, FLOATS(y, 1, WIDTH));
        close_fixture(f);
    }
    assert_true(abandoned > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_can_compile_though_another_thread_was_compiling_at_the_fork),
        cmocka_unit_test(a_callback_may_fork_during_a_compile),
        cmocka_unit_test(trimming_frees_the_plans_that_no_run_holds),
        cmocka_unit_test(trimming_reaches_every_stage),
        cmocka_unit_test(ten_thousand_runs_over_changing_shapes_hold_no_more_than_one_thousand),
        cmocka_unit_test(the_log_tells_of_plans_and_of_slow_products),
        cmocka_unit_test(a_compile_may_be_cancelled_at_any_point),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
