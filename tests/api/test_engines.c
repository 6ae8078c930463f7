#include "building.h"
#include "ledger.h"

/* An engine for Sigmoid, Mul and Neg on four elements, which adds its knob to what Neg gives. */
enum { LENGTH = 4 };

typedef struct quirks {
    double cost;
    bool fails_to_compile, fails_to_execute;
    size_t largest_group;
} quirks;

static bool is_kind(const og_node *node, const char *kind) {
    return strcmp(node_info(node).kind, kind) == 0;
}

static double cost(void *state, const og_node *node) {
    return is_kind(node, "Sigmoid") || is_kind(node, "Mul") || is_kind(node, "Neg")
               ? ((quirks *)state)->cost
               : INFINITY;
}

static bool fuses(void *state, const og_node *const *nodes, size_t count, const og_node *producer) {
    (void)state, (void)count;
    return is_kind(producer, "Neg") && is_kind(nodes[0], "Neg");
}

static og_status compile(void *state, const og_engine_group *group, const void **out_kernel,
                         size_t *out_scratch_bytes, og_error *err) {
    quirks *own = state;
    if (own->fails_to_compile) {
        *err = (og_error){OG_UNSUPPORTED, "not today"};
        return err->status;
    }
    own->largest_group =
        group->node_count > own->largest_group ? group->node_count : own->largest_group;
    float *offset = group->allocate(group, sizeof *offset);
    if (offset == NULL)
        return OG_NO_MEMORY;
    *offset = (float)group->knobs[0].f;
    *out_kernel = offset;
    *out_scratch_bytes = LENGTH * sizeof(float);
    return OG_OK;
}

static void compute_element(const void *job, int64_t i, int thread) {
    (void)thread;
    const og_engine_call *call = job;
    const og_node *node = call->group->nodes[0];
    float x = ((const float *)call->inputs[0])[i];
    if (is_kind(node, "Mul"))
        x *= ((const float *)call->inputs[1])[i];
    if (is_kind(node, "Sigmoid"))
        x = 1 / (1 + expf(-x));
    for (size_t k = 0; is_kind(node, "Neg") && k < call->group->node_count; k++)
        x = *(const float *)call->kernel - x;
    ((float *)call->scratch)[i] = x;
}

static og_status execute_group(void *state, const og_engine_call *call, og_error *err) {
    (void)err;
    call->run_tasks(call, LENGTH, compute_element, call);
    memcpy(call->outputs[0], call->scratch, LENGTH * sizeof(float));
    return ((quirks *)state)->fails_to_execute ? OG_INVALID_ARGUMENT : OG_OK;
}

static const og_knob offset = {sizeof offset, "offset", NULL,      OG_KIND_FLOAT,
                               {.f = 0},      true,     {.f = -1}, {.f = 10}};
static const og_knob mood = {sizeof mood,
                             "mood",
                             NULL,
                             OG_KIND_STRING,
                             {.string = "calm"},
                             .choices = (const char *const[]){"calm", "wild", NULL}};
static const og_knob *const knobs[] = {&offset, &mood};

static og_custom_engine engine_with(quirks *own) {
    return (og_custom_engine){sizeof(og_custom_engine),
                              "toy",
                              "a toy",
                              2,
                              knobs,
                              own,
                              cost,
                              fuses,
                              compile,
                              execute_group};
}

static struct {
    ledger book;
    quirks quirks;
    og_context *context;
    og_graph *graph;
    runner runner;
} f;

static int set_up(void **state) {
    (void)state;
    memset(&f, 0, sizeof f);
    f.quirks.cost = 0.001;
    const og_custom_engine engine = engine_with(&f.quirks);
    return ledger_context(&f.book, 2, &f.context, NULL) ||
           og_register_engine(f.context, &engine, NULL) ||
           og_graph_create(f.context, NULL, &f.graph, NULL);
}

static int tear_down(void **state) {
    (void)state;
    stop_runner(f.runner);
    og_graph_destroy(f.graph);
    og_context_destroy(f.context);
    return f.book.live_bytes != 0;
}

static void make_chain(size_t count, const char *const *kinds) {
    og_value *value = new_input(f.graph, "x", SHAPE(LENGTH));
    for (size_t i = 0; i < count; i++)
        value = apply(f.graph, OP(kinds[i], VALUES(value), .name = kinds[i]));
    add_output(f.graph, value);
}

#define KINDS(...) COUNTED(const char *, __VA_ARGS__)
#define OPTIONS(...) (&(og_session_options){sizeof(og_session_options), __VA_ARGS__})
#define KNOBS(...)                                                                                 \
    OPTIONS(.knob_count = COUNT_OF(((og_attr[]){__VA_ARGS__})), .knobs = (og_attr[]){__VA_ARGS__})

static og_status try_run(const og_session_options *options) {
    static float x[LENGTH] = {-2, -1, 0, 3};
    stop_runner(f.runner);
    f.runner = (runner){0};
    og_status status = og_session_open_graph(f.graph, options, &f.runner.session, &last_error);
    if (status == OG_OK)
        status = og_run_create(f.runner.session, &f.runner.run, &last_error);
    if (status == OG_OK)
        status =
            og_run_bind_input(f.runner.run, "x", TENSOR(OG_F32, SHAPE(LENGTH), x), &last_error);
    return status == OG_OK ? og_run_execute(f.runner.run, &last_error) : status;
}

/* The first letter of each group's engine. */
static const char *engines_used(const og_session_options *options) {
    static char letters[8];
    const og_plan_report *report = NULL;
    assert_ok(try_run(options));
    assert_ok(og_run_report(f.runner.run, &report, &last_error));
    memset(letters, 0, sizeof letters);
    for (size_t i = 0; i < report->group_count; i++)
        letters[i] = report->groups[i]->engine[0];
    return letters;
}

static const char *ranking(void) {
    static char letters[4];
    const char *names[3];
    memset(letters, 0, sizeof letters);
    for (size_t i = og_graph_rank_engines(f.graph, names, 3); i-- > 0;)
        letters[i] = names[i][0];
    return letters;
}

TEST(engines_share_a_graph_by_cost) {
    make_chain(KINDS("Abs", "Neg", "Neg", "Neg", "Exp"));
    assert_string_equal(engines_used(NULL), "ctc");
    assert_int_equal(f.quirks.largest_group, 3);
    assert_close(execute(f.runner), (float[]){expf(-2), expf(-1), 1, expf(-3)}, LENGTH);
    assert_string_equal(ranking(), "tcr");
    assert_string_equal(engines_used(OPTIONS("cpu")), "c");
    f.quirks.cost = 0.5;
    assert_string_equal(engines_used(NULL), "c");
    assert_string_equal(ranking(), "ctr");
    f.quirks.cost = NAN;
    assert_string_equal(engines_used(OPTIONS("toy")), "c");
    assert_string_equal(ranking(), "cr");
}

TEST(an_engine_can_be_named_preferred_or_required) {
    make_chain(KINDS("Neg", "Exp"));
    f.quirks.cost = 5;
    assert_string_equal(engines_used(OPTIONS("toy")), "tc");
    assert_string_equal(engines_used(OPTIONS("toy", .engine_demand = OG_ENGINE_PREFERRED)), "tc");
    assert_string_equal(engines_used(OPTIONS("gone", .engine_demand = OG_ENGINE_PREFERRED)), "c");
    assert_string_equal(engines_used(OPTIONS("cpu", .engine_demand = OG_ENGINE_REQUIRED)), "c");
    assert_refused(try_run(OPTIONS("gone")), OG_INVALID_ARGUMENT,
                   "only 'cpu', 'toy' and 'reference'");
    assert_refused(try_run(OPTIONS("toy", .engine_demand = OG_ENGINE_REQUIRED)), OG_UNSUPPORTED,
                   "node 'Exp' (Exp): engine 'toy' is required");
    assert_refused(try_run(OPTIONS(.engine_demand = OG_ENGINE_REQUIRED)), OG_INVALID_ARGUMENT,
                   "names no engine");
    const og_graph_options options = {sizeof options, .has_preferred_engine = true,
                                      og_name_id("toy")};
    assert_ok(og_graph_set_options(f.graph, &options, &last_error));
    assert_string_equal(engines_used(NULL), "tc");
    assert_string_equal(ranking(), "tcr");
}

TEST(rules_leave_an_engines_ops_alone) {
    og_value *x = new_input(f.graph, "x", SHAPE(LENGTH));
    add_output(f.graph,
               apply(f.graph, OP("Mul", VALUES(x, apply(f.graph, OP("Sigmoid", VALUES(x)))))));
    assert_string_equal(engines_used(OPTIONS("toy", .engine_demand = OG_ENGINE_REQUIRED)), "tt");
    assert_close(execute(f.runner), (float[]){-0.23840584F, -0.26894142F, 0, 2.85772238F}, LENGTH);
}

TEST(knobs_are_listed_checked_and_passed) {
    make_chain(KINDS("Neg"));
    og_engine_info info = {sizeof info};
    og_attr_value value = {0};
    assert_true(og_engine_get_info(f.context, 1, &info) && info.knob_count == 2);
    assert_string_equal(info.knobs[1]->choices[1], "wild");
    assert_false(og_engine_get_info(f.context, 3, &info));
    assert_ok(try_run(KNOBS(OG_FLOAT_ATTR("toy.offset", 10), OG_BOOL_ATTR("cpu.winograd", false))));
    assert_close(execute(f.runner), (float[]){12, 11, 10, 7}, LENGTH);
    assert_true(og_session_get_knob(f.runner.session, "cpu.winograd", &value) && !value.b);
    assert_true(og_session_get_knob(f.runner.session, "toy.mood", &value));
    assert_string_equal(value.string, "calm");
    assert_false(og_session_get_knob(f.runner.session, "to.mood", &value));
    assert_refused(try_run(KNOBS(OG_FLOAT_ATTR("toy.offset", 11))), OG_INVALID_ARGUMENT,
                   "knob 'toy.offset': 11 is outside -1 to 10");
    assert_refused(try_run(KNOBS(OG_FLOAT_ATTR("toy.offset", NAN))), OG_INVALID_ARGUMENT,
                   "outside");
    assert_refused(try_run(KNOBS(OG_INT_ATTR("toy.offset", 1))), OG_INVALID_ARGUMENT,
                   "is float, not int");
    assert_refused(try_run(KNOBS(OG_STRING_ATTR("toy.mood", "sad"))), OG_INVALID_ARGUMENT,
                   "choices");
    assert_refused(try_run(KNOBS(OG_INT_ATTR("offset", 1))), OG_INVALID_ARGUMENT,
                   "none of the session's");
}

TEST(an_engines_failure_names_the_node) {
    make_chain(KINDS("Neg"));
    f.quirks.fails_to_execute = true;
    assert_refused(try_run(NULL), OG_INVALID_ARGUMENT, "node 'Neg' (Neg): engine 'toy': it failed");
    f.quirks.fails_to_compile = true;
    assert_refused(try_run(NULL), OG_UNSUPPORTED, "node 'Neg' (Neg): engine 'toy': not today");
}

TEST(a_bad_engine_is_refused) {
    og_custom_engine engine = engine_with(NULL);
    const char *const names[] = {"toy", "cpu", "with.dot", NULL};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        engine.name = names[i];
        assert_refused(og_register_engine(f.context, &engine, &last_error), OG_INVALID_ARGUMENT,
                       i < 2 ? "taken" : "letters");
    }
    engine.name = "other";
    engine.knobs = (const og_knob *const[]){&mood, &mood};
    assert_refused(og_register_engine(f.context, &engine, &last_error), OG_INVALID_ARGUMENT,
                   "two knobs");
    og_knob outside = offset;
    outside.default_value.f = 20;
    engine.knobs = (const og_knob *const[]){&mood, &outside};
    assert_refused(og_register_engine(f.context, &engine, &last_error), OG_INVALID_ARGUMENT,
                   "engine 'other': knob 1: 20 is outside");
    engine.execute = NULL;
    assert_refused(og_register_engine(f.context, &engine, &last_error), OG_INVALID_ARGUMENT,
                   "execute");
    assert_false(og_engine_get_info(f.context, 3, &(og_engine_info){sizeof(og_engine_info)}));
}

TEST(each_allocation_can_fail) {
    make_chain(KINDS("Abs", "Neg"));
    og_custom_engine second = engine_with(&f.quirks);
    second.name = "second";
    f.book.failing_request = f.book.requests + 1;
    assert_int_equal(og_register_engine(f.context, &second, NULL), OG_NO_MEMORY);
    og_status status = OG_NO_MEMORY;
    for (size_t failing = 1; status != OG_OK; failing++) {
        f.book.failing_request = f.book.requests + failing;
        status = try_run(KNOBS(OG_STRING_ATTR("toy.mood", "wild")));
        assert_true(status == OG_OK || status == OG_NO_MEMORY);
    }
}

#define FIXED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest cases[] = {
        FIXED(engines_share_a_graph_by_cost),
        FIXED(an_engine_can_be_named_preferred_or_required),
        FIXED(rules_leave_an_engines_ops_alone),
        FIXED(knobs_are_listed_checked_and_passed),
        FIXED(an_engines_failure_names_the_node),
        FIXED(a_bad_engine_is_refused),
        FIXED(each_allocation_can_fail),
    };
    return cmocka_run_group_tests(cases, NULL, NULL);
}
