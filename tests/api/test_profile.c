#include "building.h"

typedef struct tally {
    size_t calls, done, total;
} tally;

static void count_call(void *state, size_t done, size_t total) {
    tally *seen = state;
    *seen = (tally){seen->calls + 1, done, total};
}

TEST(a_profile_executes_and_leaves_progress_in_place) {
    og_graph *graph = new_graph();
    og_value *w = new_value(graph, DESC(OG_ROLE_VARIABLE, .dtype = OG_F32, SHAPE(2)));
    apply(graph, OP("Assign", VALUES(w, apply(graph, OP("Add", VALUES(w, w))))));
    float stored[] = {1, 3};
    const runner r = start_runner(graph, NULL);
    bind_value(r, w, stored);
    tally seen = {0};
    og_run_set_progress(r.run, count_call, &seen);

    const og_plan_report *plan = NULL;
    assert_refused(og_run_profile(r.run, 0, &plan, &last_error), OG_INVALID_ARGUMENT, "execution");
    assert_ok(og_run_profile(r.run, 3, &plan, &last_error));
    assert_true(stored[0] == 8 && stored[1] == 24);
    assert_int_equal(plan->group_count, 2);
    assert_string_equal(plan->groups[1]->main_op, "Assign");
    assert_true(plan->groups[0]->repeats == 1 && plan->groups[0]->milliseconds > 0);
    assert_true(seen.calls == 6 && seen.done == 2 && seen.total == 2);

    execute(r);
    assert_int_equal(seen.calls, 8);
    og_run_set_progress(r.run, NULL, NULL);
    execute(r);
    assert_int_equal(seen.calls, 8);
    assert_ok(og_run_report(r.run, &plan, &last_error));
    assert_true(plan->groups[0]->repeats == 0 && plan->groups[0]->milliseconds == 0);
    stop_runner(r);
    og_graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_profile_executes_and_leaves_progress_in_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
