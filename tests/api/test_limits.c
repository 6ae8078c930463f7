/* Limits as a C program sets them. test_limit_files.py has a file over each. */
#include "api/models.h"

static og_status create(og_limits limits, ledger *book, og_context **out_context) {
    limits.struct_size = sizeof limits;
    const og_context_options options = {sizeof options, 2,    ledger_allocate,
                                        ledger_release, book, .limits = &limits};
    return og_context_create(&options, out_context, &last_error);
}

static og_status run_network(og_limits limits, ledger *book) {
    og_context *context = NULL;
    og_session *session = NULL;
    og_run *run = NULL;
    og_status status = create(limits, book, &context);
    if (status == OG_OK)
        status = og_session_open(context, "network.onnx", NULL, &session, &last_error);
    if (status == OG_OK)
        status = og_run_create(session, &run, &last_error);
    if (status == OG_OK) {
        static float x[NETWORK_INPUT];
        bind_input(run, "x", FLOATS(x, 1, 3, 6, 6));
        status = og_run_prepare(run, &last_error);
    }
    og_run_destroy(run);
    og_session_close(session);
    og_context_destroy(context);
    assert_int_equal(book->live_bytes, 0);
    return status;
}

TEST(the_callers_limits_come_before_the_environments) {
    ledger book = {0};
    setenv("OG_LIMITS", "nodes=12,rank=3", true);
    assert_refused(run_network((og_limits){.rank = 4}, &book), OG_UNSUPPORTED, "over 12 nodes");
    assert_refused(run_network((og_limits){.nodes = 13}, &book), OG_UNSUPPORTED, "over 3 axes");
    assert_ok(run_network((og_limits){.rank = 4, .nodes = 13}, &book));
    unsetenv("OG_LIMITS");
}

TEST(two_limits_cannot_be_raised) {
    ledger book = {0};
    assert_refused(run_network((og_limits){.rank = 13}, &book), OG_INVALID_ARGUMENT, "rank");
    assert_refused(run_network((og_limits){.nesting = 41}, &book), OG_INVALID_ARGUMENT, "nesting");
}

static size_t peak;

static void note_peak(void *book) {
    const size_t held = ((ledger *)book)->live_bytes;
    peak = held > peak ? held : peak;
}

TEST(whichever_allocation_meets_the_memory_limit_names_it) {
    enum { STEP = 1000, CONTEXT_ITSELF = 512 };
    ledger book = {.on_request = note_peak, .argument = &book};
    size_t limit = 1;
    for (; run_network((og_limits){.memory_bytes = limit}, &book) != OG_OK; limit += STEP) {
        assert_int_equal(last_error.status, OG_NO_MEMORY);
        if (strstr(last_error.message, "(the limit memory_bytes)") == NULL)
            fail_now("at %zu bytes: %s", limit, last_error.message);
        assert_in_range(peak, 0, limit + CONTEXT_ITSELF);
    }
    assert_in_range(peak, limit / 2, limit + CONTEXT_ITSELF);

    book = (ledger){.failing_request = 5};
    assert_refused(run_network((og_limits){.memory_bytes = limit}, &book), OG_NO_MEMORY, "memory");
    assert_null(strstr(last_error.message, "limit"));
}

TEST(a_run_that_is_over_the_memory_limit_leaves_room_for_the_next) {
    enum { SIDE = 1024 };
    static float x[SIDE * SIDE], small[] = {1, 2, 3, 4};
    const og_limits limits = {sizeof limits, .memory_bytes = 1 << 20};
    const og_context_options options = {sizeof options, 2, .limits = &limits};
    fixture *f = open_fixture_in(options, "square.onnx", NULL);
    for (int lap = 0; lap < 100; lap++) {
        bind_input(f->run, "x", FLOATS(x, SIDE, SIDE));
        assert_refused(og_run_execute(f->run, &last_error), OG_NO_MEMORY, "memory_bytes");
        bind_input(f->run, "x", FLOATS(small, 2, 2));
        execute(f->run);
        assert_output(f->run, 0, FLOATS(((float[]){7, 10, 15, 22}), 2, 2));
    }
    close_fixture(f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_callers_limits_come_before_the_environments),
        cmocka_unit_test(two_limits_cannot_be_raised),
        cmocka_unit_test(whichever_allocation_meets_the_memory_limit_names_it),
        cmocka_unit_test(a_run_that_is_over_the_memory_limit_leaves_room_for_the_next),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
