/* Each way in which lifting fails. Tests are named after the steps in docs/descriptors.md. */
#include "descriptor/samples.h"

#include "descriptor/kinds.h"

/* A getter that logs its reads, and spoils those of one attribute. */
typedef struct faulty_getter {
    og_getter getter;
    int64_t spoiled;
    og_status status;
    og_field field; /* what they give, if `status` is OG_OK */
} faulty_getter;

static int64_t reads[256];
static size_t read_count;

static og_status get_faultily(const og_getter *getter, const og_descriptor *d, int64_t id,
                              og_field *out_field, og_error *err) {
    const faulty_getter *fault = (const faulty_getter *)getter;
    if (read_count < COUNT_OF(reads))
        reads[read_count++] = id;
    *out_field = id == fault->spoiled && fault->status == OG_OK ? fault->field : og_field_of(d, id);
    if (id == fault->spoiled && fault->status != OG_OK)
        return og_fail(err, fault->status, "the backend is gone");
    return OG_OK;
}

static faulty_getter failing(int64_t id) {
    return (faulty_getter){{get_faultily}, id, OG_IO_ERROR};
}

static faulty_getter giving(int64_t id, og_tag tag, size_t count, const void *items) {
    (void)tag;
    return (faulty_getter){{get_faultily}, id, OG_OK, {items, count}};
}

static og_descriptor *lowered_fixture(void) {
    og_graph *graph = usual_pooling_graph();
    const og_graph_options options = {sizeof options, "named", OG_F32, OG_F32,
                                      OG_F32,         true,    7,      true};
    assert_ok(og_graph_set_options(graph, &options, &last_error));
    og_descriptor *descriptor = lower(graph, false);
    og_graph_destroy(graph);
    return descriptor;
}

/* The failure must leave the target as it was, and hold no memory. */
static void assert_lift_fails(faulty_getter fault, const og_descriptor *d, og_status status,
                              const char *words) {
    og_graph *const before = rich_graph(), *target = before, *twin = rich_graph();
    const size_t live_bytes = bench.book.live_bytes;
    read_count = 0;
    assert_refused(og_lift_through(&fault.getter, d, true, &target, &last_error), status, words);
    assert_int_equal(bench.book.live_bytes, live_bytes);
    assert_ptr_equal(target, before);
    assert_true(graphs_equal(target, twin, OG_COMPARE_ALL));
    og_graph_destroy(target);
    og_graph_destroy(twin);
}

static void assert_refusal(const og_descriptor *d, og_status status, const char *words) {
    assert_lift_fails(failing(0), d, status, words);
}

static void assert_passed_on(int64_t id) {
    assert_lift_fails(failing(id), lowered_fixture(), OG_IO_ERROR, "");
    assert_string_equal(last_error.message, "the backend is gone");
    assert_int_equal(reads[read_count - 1], id);
}

/* The name is left out. */
static og_graph_options options_through(faulty_getter fault) {
    og_graph *graph = NULL;
    og_graph_options options = {sizeof options};
    assert_ok(og_lift_through(&fault.getter, lowered_fixture(), true, &graph, &last_error));
    og_graph_get_options(graph, &options);
    options.name = options.name[0] != '\0' ? "given" : NULL;
    og_graph_destroy(graph);
    return options;
}

TEST(the_steps_run_in_order) {
    const int64_t steps[] = {OG_GRAPH_OPERATIONS,      OG_OPERATION_KIND,
                             og_name_id("window"),     OG_TENSOR_DIMS,
                             OG_GRAPH_COMPUTE_DTYPE,   OG_GRAPH_INTERMEDIATE_DTYPE,
                             OG_GRAPH_IO_DTYPE,        OG_GRAPH_PREFERRED_ENGINE,
                             OG_GRAPH_OVERRIDE_SHAPES, OG_GRAPH_NAME};
    read_count = 0;
    options_through(failing(0));
    assert_int_equal(reads[0], steps[0]);
    size_t first_read = 0;
    for (size_t i = 1; i < COUNT_OF(steps); i++) {
        size_t at = 0;
        while (at < read_count && reads[at] != steps[i])
            at++;
        assert_in_range(at, first_read + 1, read_count - 1);
        first_read = at;
    }
}

TEST(l1_the_descriptor_must_be_a_graph) {
    og_graph *target = NULL;
    assert_refused(og_graph_lift(NULL, &target, &last_error), OG_INVALID_ARGUMENT, "is NULL");
    assert_refusal(NULL, OG_INVALID_ARGUMENT, "the graph descriptor is NULL");
    assert_refusal(create(OG_DESCRIPTOR_TENSOR), OG_INVALID_ARGUMENT, "kind is tensor, not graph");
    assert_refused(og_graph_lift(lowered_fixture(), NULL, &last_error), OG_INVALID_ARGUMENT,
                   "the target is NULL");
}

TEST(l2_the_operations_must_be_readable_and_not_empty) {
    assert_passed_on(OG_GRAPH_OPERATIONS);
    og_graph *target = NULL;
    assert_refused(og_graph_lift(create(OG_DESCRIPTOR_GRAPH), &target, &last_error),
                   OG_INVALID_ARGUMENT, "no operations");
    assert_null(target);
}

TEST(l3_a_null_operation_is_named_by_its_position) {
    const og_descriptor *d = lowered_fixture();
    assert_lift_fails(
        giving(OG_GRAPH_OPERATIONS, DESCRIPTORS(item_at(d, OG_GRAPH_OPERATIONS, 0), NULL)), d,
        OG_BACKEND_ERROR, "operation 1 is NULL");
}

TEST(l3_an_operation_keeps_its_status_and_cause) {
    og_descriptor *d = lowered_fixture();
    assert_lift_fails(giving(OG_OPERATION_KIND, STRINGS("Teleport")), d, OG_UNSUPPORTED,
                      "operation 0: no op 'Teleport' is registered");
    assert_lift_fails(failing(og_name_id("stride")), d, OG_IO_ERROR,
                      "operation 0: the backend is gone");
    og_descriptor *y = item_at(d, OG_GRAPH_OUTPUTS, 0);
    set(d, OG_GRAPH_OPERATIONS, DESCRIPTORS(finalize(operation("Neg", y, DESCRIPTORS(y)))));
    assert_refusal(d, OG_INVALID_GRAPH,
                   "operation 1: node #1 (Neg): output 0: tensor 41 is already produced");
}

TEST(l4_a_uid_is_one_tensor) {
    og_descriptor *y = finalize(tensor(2, SHAPE(3))), *x = finalize(tensor(1, SHAPE(3)));
    og_descriptor *d =
        graph_of(DESCRIPTORS(operation("Add", y, DESCRIPTORS(x, finalize(tensor(1, SHAPE(3)))))));
    assert_refusal(d, OG_INVALID_ARGUMENT, "two different tensor descriptors have the uid 1");
    assert_refused(og_descriptor_finalize(d, &last_error), OG_INVALID_ARGUMENT, "have the uid 1");
    assert_passed_on(OG_TENSOR_STRIDES);
    assert_lift_fails(giving(OG_GRAPH_INPUTS, DESCRIPTORS(NULL)), lowered_fixture(),
                      OG_BACKEND_ERROR, "a tensor is NULL");
}

TEST(l5_a_type_that_cannot_be_read_ends_the_lift) {
    assert_passed_on(OG_GRAPH_COMPUTE_DTYPE);
    assert_passed_on(OG_GRAPH_INTERMEDIATE_DTYPE);
    assert_passed_on(OG_GRAPH_IO_DTYPE);
}

TEST(l6_an_engine_that_cannot_be_read_is_no_error) {
    assert_true(options_through(failing(0)).has_preferred_engine);
    const og_graph_options options = options_through(failing(OG_GRAPH_PREFERRED_ENGINE));
    assert_false(options.has_preferred_engine);
    assert_true(options.override_shapes);
    assert_false(options_through(giving(OG_GRAPH_PREFERRED_ENGINE, OG_TAG_INT, 0, NULL))
                     .has_preferred_engine);
}

TEST(l7_a_flag_that_cannot_be_read_is_the_backends_error) {
    assert_lift_fails(failing(OG_GRAPH_OVERRIDE_SHAPES), lowered_fixture(), OG_BACKEND_ERROR,
                      "the override-shapes flag gave status 5: the backend is gone");
    assert_false(
        options_through(giving(OG_GRAPH_OVERRIDE_SHAPES, OG_TAG_BOOL, 0, NULL)).override_shapes);
}

TEST(l8_the_name_must_be_readable_and_may_be_empty) {
    assert_passed_on(OG_GRAPH_NAME);
    assert_non_null(options_through(failing(0)).name);
    assert_null(options_through(giving(OG_GRAPH_NAME, STRINGS(""))).name);
}

TEST(success_replaces_the_target) {
    og_graph *target = rich_graph();
    assert_ok(og_graph_lift(lowered_fixture(), &target, &last_error));
    assert_int_equal(og_graph_nodes(target, NULL, 0), 1);
    og_graph_destroy(target);
}

static og_descriptor *negation(og_descriptor *y, og_descriptor *x) {
    return operation("Neg", y, DESCRIPTORS(x));
}

TEST(a_graph_that_does_not_hold_together_is_refused) {
    og_descriptor *a = finalize(tensor(1, SHAPE(3))), *b = finalize(tensor(2, SHAPE(3)));
    og_descriptor *wide = finalize(tensor(3, SHAPE(4))), *hidden = finalize(virtual_tensor(4));
    assert_refusal(graph_of(DESCRIPTORS(negation(a, b), negation(b, a))), OG_INVALID_GRAPH,
                   "cycle");
    assert_refusal(graph_of(DESCRIPTORS(negation(wide, a))), OG_INVALID_GRAPH,
                   "declared with shape [4], but gets [3]");
    assert_refusal(graph_of(DESCRIPTORS(negation(a, hidden))), OG_INVALID_GRAPH,
                   "tensor 4 is not an input");
    og_descriptor *late =
        set(negation(b, a), OG_OPERATION_CONTROLS, DESCRIPTORS(finalize(negation(hidden, a))));
    assert_refusal(graph_of(DESCRIPTORS(late)), OG_INVALID_ARGUMENT,
                   "operation 0: control 0 is not in the graph");
    og_descriptor *d = graph_of(DESCRIPTORS(negation(b, a)));
    assert_refusal(set(d, OG_GRAPH_OUTPUT_NAMES, STRINGS("y")), OG_INVALID_ARGUMENT,
                   "1 names for 0 listed outputs");
    assert_refusal(set(d, OG_GRAPH_INPUTS, DESCRIPTORS(b)), OG_INVALID_ARGUMENT,
                   "tensor 2 is listed as an input");
    og_descriptor *fill = set(operation("Constant", a, OG_TAG_DESCRIPTOR, 0, NULL),
                              og_name_id("value"), DESCRIPTORS(b));
    assert_refusal(graph_of(DESCRIPTORS(fill)), OG_INVALID_ARGUMENT,
                   "attribute 'value': the tensor is not a constant with data");
}

TEST(subgraphs_nest_only_so_deep) {
    og_descriptor *flag = finalize(tensor(1, 0, NULL)), *y = finalize(tensor(2, 0, NULL));
    og_descriptor *const empty = finalize(create(OG_DESCRIPTOR_SUBGRAPH)), *inner = empty,
                         *branch = NULL;
    for (int depth = 0; depth <= OG_MAX_NESTING; depth++) {
        if (branch != NULL)
            inner = finalize(set(create(OG_DESCRIPTOR_SUBGRAPH), OG_GRAPH_OPERATIONS,
                                 DESCRIPTORS(finalize(branch))));
        branch = set(operation("If", y, DESCRIPTORS(flag)), og_name_id("then_branch"),
                     DESCRIPTORS(inner));
        set(branch, og_name_id("else_branch"), DESCRIPTORS(empty));
    }
    assert_refusal(graph_of(DESCRIPTORS(branch)), OG_UNSUPPORTED, "subgraphs nest over 40 deep");
}

/* D5: no failure may give a descriptor, change the target, or hold memory. */
static void assert_loading_fails(og_format format, saved data, bool with_handle, og_status status,
                                 const char *words) {
    og_graph *const before = usual_pooling_graph(), *target = before;
    og_descriptor *descriptor = NULL;
    const size_t live_bytes = bench.book.live_bytes;
    assert_refused(og_graph_lift_memory(bench.context, format, data.bytes, data.size, with_handle,
                                        &target, &descriptor, &last_error),
                   status, words);
    assert_null(descriptor);
    assert_ptr_equal(target, before);
    assert_int_equal(bench.book.live_bytes, live_bytes);
    og_graph_destroy(target);
}

TEST(d1_bad_data_is_the_backends_error_and_names_its_form) {
    og_graph *graph = usual_pooling_graph();
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const saved data = save(graph, formats[i]), other = save(graph, formats[1 - i]);
        const saved bad[] = {{data.bytes, data.size / 2}, {data.bytes, 0}, {NULL, 9}, other};
        for (size_t k = 0; k < COUNT_OF(bad); k++) {
            og_descriptor *descriptor = NULL;
            assert_refused(og_descriptor_deserialize(bench.context, formats[i], bad[k].bytes,
                                                     bad[k].size, &descriptor, &last_error),
                           OG_INVALID_ARGUMENT, "");
            assert_loading_fails(formats[i], bad[k], k % 2, OG_BACKEND_ERROR,
                                 formats[i] == OG_FORMAT_JSON ? "the JSON data: "
                                                              : "the binary data: ");
        }
        assert_loading_fails((og_format)9, data, false, OG_INVALID_ARGUMENT, "9 is not a format");
        og_bytes_free(data.bytes);
        og_bytes_free(other.bytes);
    }
    og_graph_destroy(graph);
}

TEST(d1_data_of_a_newer_version_is_unsupported) {
    og_graph *graph = usual_pooling_graph();
    const saved data = save(graph, OG_FORMAT_JSON);
    char *version = strstr(data.bytes, "version");
    version[strcspn(version, "1")] = '9';
    og_descriptor *descriptor = NULL;
    assert_refused(og_descriptor_deserialize(bench.context, OG_FORMAT_JSON, data.bytes, data.size,
                                             &descriptor, &last_error),
                   OG_UNSUPPORTED, "version");
    assert_loading_fails(OG_FORMAT_JSON, data, true, OG_BACKEND_ERROR, "version");
    og_bytes_free(data.bytes);
    og_graph_destroy(graph);
}

TEST(d2_and_d4_pass_their_failures_on) {
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        saved empty = {0};
        assert_ok(og_descriptor_serialize(create(OG_DESCRIPTOR_GRAPH), formats[i], &empty.bytes,
                                          &empty.size, &last_error));
        assert_loading_fails(formats[i], empty, true, OG_INVALID_ARGUMENT,
                             "finalizing needs an operation");
        assert_loading_fails(formats[i], empty, false, OG_INVALID_ARGUMENT, "has no operations");
        og_bytes_free(empty.bytes);
    }
}

TEST(d3_and_d5_only_a_handle_finalizes_the_descriptor_that_is_handed_over) {
    og_graph *graph = rich_graph(), *lifted = NULL;
    for (size_t i = 0; i < 2 * COUNT_OF(formats); i++) {
        const saved data = save(graph, formats[i / 2]);
        const bool with_handle = i % 2;
        og_descriptor *descriptor = NULL;
        assert_ok(og_graph_lift_memory(bench.context, formats[i / 2], data.bytes, data.size,
                                       with_handle, &lifted, NULL, &last_error));
        assert_ok(og_graph_lift_memory(bench.context, formats[i / 2], data.bytes, data.size,
                                       with_handle, &lifted, &descriptor, &last_error));
        og_bytes_free(data.bytes);
        assert_true(graphs_equal(graph, lifted, OG_COMPARE_ALL));
        assert_int_equal(count_of(keep(descriptor), OG_GRAPH_HANDLE, OG_TAG_HANDLE), with_handle);
        assert_int_equal(og_descriptor_set(create(OG_DESCRIPTOR_ENGINE_CHOICE), OG_CHOICE_GRAPH,
                                           DESCRIPTORS(descriptor), NULL),
                         with_handle ? OG_OK : OG_WRONG_STATE);
    }
    og_graph_destroy(lifted);
    og_graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BENCH_TEST(the_steps_run_in_order),
        BENCH_TEST(l1_the_descriptor_must_be_a_graph),
        BENCH_TEST(l2_the_operations_must_be_readable_and_not_empty),
        BENCH_TEST(l3_a_null_operation_is_named_by_its_position),
        BENCH_TEST(l3_an_operation_keeps_its_status_and_cause),
        BENCH_TEST(l4_a_uid_is_one_tensor),
        BENCH_TEST(l5_a_type_that_cannot_be_read_ends_the_lift),
        BENCH_TEST(l6_an_engine_that_cannot_be_read_is_no_error),
        BENCH_TEST(l7_a_flag_that_cannot_be_read_is_the_backends_error),
        BENCH_TEST(l8_the_name_must_be_readable_and_may_be_empty),
        BENCH_TEST(success_replaces_the_target),
        BENCH_TEST(a_graph_that_does_not_hold_together_is_refused),
        BENCH_TEST(subgraphs_nest_only_so_deep),
        BENCH_TEST(d1_bad_data_is_the_backends_error_and_names_its_form),
        BENCH_TEST(d1_data_of_a_newer_version_is_unsupported),
        BENCH_TEST(d2_and_d4_pass_their_failures_on),
        BENCH_TEST(d3_and_d5_only_a_handle_finalizes_the_descriptor_that_is_handed_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
