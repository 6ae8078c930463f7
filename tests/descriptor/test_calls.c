/* Creating, setting, finalizing, getting and destroying, and the misuse of each. */
#include "descriptor/shorthands.h"

#define assert_set_refused(status, words, ...)                                                     \
    assert_refused(og_descriptor_set(__VA_ARGS__, &last_error), status, words)
#define assert_get_refused(status, words, ...)                                                     \
    assert_refused(og_descriptor_get(__VA_ARGS__, &last_error), status, words)
#define assert_not_finalized(descriptor, status, words)                                            \
    assert_refused(og_descriptor_finalize(descriptor, &last_error), status, words)

static og_descriptor *negation(uint64_t uid) {
    og_descriptor *x = finalize(tensor(uid, SHAPE(2)));
    return operation("Neg", finalize(tensor(uid + 1, SHAPE(2))), DESCRIPTORS(x));
}

TEST(setting_copies_and_replaces) {
    char name[] = "first";
    int64_t dims[] = {4, 5, 6};
    og_descriptor *d = set(tensor(9, SHAPE(2)), OG_TENSOR_NAME, STRINGS(name));
    set(d, OG_TENSOR_DIMS, OG_TAG_INT, 3, dims);
    name[0] = 'w';
    dims[0] = 0;
    assert_items(d, OG_TENSOR_DIMS, INTS(4, 5, 6));
    for (int round = 0; round < 2; round++) {
        const char *text = NULL;
        assert_ok(og_descriptor_get(d, OG_TENSOR_NAME, OG_TAG_STRING, 1, NULL, &text, &last_error));
        assert_string_equal(text, "first");
        set(d, OG_TENSOR_NAME, STRINGS(text));
    }
}

TEST(either_no_capacity_or_no_room_asks_for_the_count) {
    const og_descriptor *d = tensor(9, SHAPE(2, 3));
    int64_t dim = 7;
    size_t counts[3] = {0, 0, 1};
    assert_ok(og_descriptor_get(d, OG_TENSOR_DIMS, OG_TAG_INT, 0, &counts[0], &dim, &last_error));
    assert_ok(og_descriptor_get(d, OG_TENSOR_DIMS, OG_TAG_INT, 1, &counts[1], NULL, &last_error));
    assert_ok(og_descriptor_get(d, OG_TENSOR_ROLE, OG_TAG_INT, 1, &counts[2], &dim, &last_error));
    assert_true(counts[0] == 2 && counts[1] == 2 && counts[2] == 0 && dim == 7);
}

TEST(the_list_tells_an_empty_attribute_from_an_unset_one) {
    og_descriptor *d = set(create(OG_DESCRIPTOR_OPERATION), OG_OPERATION_KIND, STRINGS("Conv"));
    set(d, og_name_id("pads"), OG_TAG_INT, 0, NULL);
    set(d, og_name_id("strides"), INTS(2, 2));
    og_descriptor_entry entries[3] = {{0}};
    assert_int_equal(og_descriptor_list(d, entries, 2), 3);
    assert_true(entries[0].attribute == OG_OPERATION_KIND && entries[0].tag == OG_TAG_STRING);
    assert_true(entries[1].attribute == og_name_id("pads") && entries[1].count == 0);
    assert_int_equal(entries[2].attribute, 0);
}

TEST(setting_operations_appends) {
    og_descriptor *graph = create(OG_DESCRIPTOR_GRAPH), *operations[7];
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        operations[i] = finalize(negation(2 * i));
    for (size_t first = 0, count = 0; first < COUNT_OF(operations); first += count++)
        set(graph, OG_GRAPH_OPERATIONS, OG_TAG_DESCRIPTOR, count < 4 ? count : 1,
            operations + first);
    assert_int_equal(count_of(graph, OG_GRAPH_OPERATIONS, OG_TAG_DESCRIPTOR), COUNT_OF(operations));
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        assert_ptr_equal(item_at(graph, OG_GRAPH_OPERATIONS, i), operations[i]);
}

TEST(a_descriptor_from_a_get_is_the_callers) {
    og_descriptor *x = NULL;
    assert_ok(og_descriptor_get(negation(5), OG_OPERATION_INPUTS, OG_TAG_DESCRIPTOR, 1, NULL, &x,
                                &last_error));
    const size_t with_all = bench.book.live_bytes;
    destroy_kept();
    const size_t with_x = bench.book.live_bytes;
    assert_items(x, OG_TENSOR_UID, UIDS(5));
    og_descriptor_destroy(x);
    assert_true(with_all > with_x && with_x > bench.book.live_bytes);
}

TEST(finalizing_freezes) {
    og_descriptor *graph = finalize(graph_of(DESCRIPTORS(negation(0))));
    assert_set_refused(OG_WRONG_STATE, "graph descriptor is already finalized", graph,
                       OG_GRAPH_NAME, STRINGS("late"));
    assert_not_finalized(graph, OG_WRONG_STATE, "already finalized");
    assert_int_equal(count_of(graph, OG_GRAPH_NAME, OG_TAG_STRING), 0);
}

TEST(wrong_tags_counts_and_pointers_are_refused) {
    og_descriptor *graph = create(OG_DESCRIPTOR_GRAPH), *x = tensor(1, SHAPE(2, 3));
    const og_status bad = OG_INVALID_ARGUMENT;
    int64_t dim;
    size_t count;
    assert_set_refused(bad, "OG_GRAPH_NAME: the tag must be OG_TAG_STRING", graph, OG_GRAPH_NAME,
                       INTS(1));
    assert_set_refused(bad, "takes one item, not 2", graph, OG_GRAPH_IO_DTYPE, INTS(1, 1));
    assert_set_refused(bad, "takes one item, not 0", graph, OG_GRAPH_IO_DTYPE, OG_TAG_INT, 0, &dim);
    assert_set_refused(bad, "cannot be 4294967297", graph, OG_GRAPH_IO_DTYPE, INTS(0x100000001));
    assert_set_refused(bad, "the items are NULL", graph, OG_GRAPH_IO_DTYPE, OG_TAG_INT, 1, NULL);
    assert_set_refused(bad, "the string is NULL", graph, OG_GRAPH_NAME, STRINGS(NULL));
    assert_set_refused(bad, "too many", x, OG_TENSOR_DIMS, OG_TAG_INT, SIZE_MAX, &dim);
    assert_set_refused(bad, "item 1: cannot be -2", x, OG_TENSOR_DIMS, INTS(1, -2));
    assert_set_refused(bad, "cannot be 4", x, OG_TENSOR_ROLE, INTS(4));
    assert_set_refused(bad, "the descriptor is NULL", NULL, OG_GRAPH_NAME, STRINGS(""));
    assert_int_equal(og_descriptor_list(graph, NULL, 0), 0);
    assert_get_refused(bad, "the tag must be OG_TAG_INT", x, OG_TENSOR_DIMS, OG_TAG_UID, 0, &count,
                       NULL);
    assert_get_refused(bad, "has 2 items, but there is room for 1", x, OG_TENSOR_DIMS, OG_TAG_INT,
                       1, &count, &dim);
    assert_get_refused(bad, "out_count is NULL", x, OG_TENSOR_DIMS, OG_TAG_INT, 0, NULL, NULL);
    assert_get_refused(bad, "the descriptor is NULL", NULL, OG_TENSOR_DIMS, OG_TAG_INT, 0, &count,
                       NULL);
    assert_not_finalized(NULL, bad, "the descriptor is NULL");
    assert_refused(og_descriptor_create(NULL, OG_DESCRIPTOR_PLAN, NULL, &last_error), bad,
                   "out_descriptor is NULL");
}

TEST(an_item_must_be_finalized_and_of_the_right_kind) {
    og_descriptor *graph = create(OG_DESCRIPTOR_GRAPH), *good = finalize(negation(0));
    og_descriptor *nameless = finalize(create(OG_DESCRIPTOR_TENSOR));
    assert_set_refused(OG_WRONG_STATE, "item 1: the operation descriptor is not finalized", graph,
                       OG_GRAPH_OPERATIONS, DESCRIPTORS(good, negation(2)));
    assert_set_refused(OG_INVALID_ARGUMENT, "item 1: the operation descriptor is NULL", graph,
                       OG_GRAPH_OPERATIONS, DESCRIPTORS(good, NULL));
    assert_set_refused(OG_INVALID_ARGUMENT, "kind is tensor, not operation", graph,
                       OG_GRAPH_OPERATIONS, DESCRIPTORS(nameless));
    assert_set_refused(OG_INVALID_ARGUMENT, "the tensor has no uid", graph, OG_GRAPH_INPUTS,
                       DESCRIPTORS(nameless));
    assert_int_equal(og_descriptor_list(graph, NULL, 0), 0);
}

TEST(what_is_unknown_is_unsupported) {
    og_descriptor *graph = create(OG_DESCRIPTOR_GRAPH), *op = create(OG_DESCRIPTOR_OPERATION);
    const int64_t unknown[] = {0, -1, OG_TENSOR_ROLE, OG_GRAPH_METADATA + 1, 1000, INT64_MIN};
    size_t count;
    for (size_t i = 0; i < COUNT_OF(unknown); i++) {
        assert_set_refused(OG_UNSUPPORTED, "the graph descriptor has no attribute", graph,
                           unknown[i], INTS(1));
        assert_get_refused(OG_UNSUPPORTED, "has no attribute", graph, unknown[i], OG_TAG_INT, 0,
                           &count, NULL);
    }
    assert_set_refused(OG_UNSUPPORTED, "has no attribute", create(OG_DESCRIPTOR_SUBGRAPH),
                       OG_GRAPH_HANDLE, HANDLE(NULL));
    assert_set_refused(OG_UNSUPPORTED, "can only be read", create(OG_DESCRIPTOR_PLAN),
                       OG_PLAN_ENGINE, INTS(1));
    assert_set_refused(OG_UNSUPPORTED, "no op 'Teleport'", op, OG_OPERATION_KIND,
                       STRINGS("Teleport"));
    assert_set_refused(OG_UNSUPPORTED, "only the compiler", op, OG_OPERATION_KIND,
                       STRINGS("FusedAttention"));
    assert_refused(og_descriptor_create(NULL, (og_descriptor_kind)8, &op, &last_error),
                   OG_UNSUPPORTED, "8 is not a kind");
}

TEST(an_operation_is_checked_against_its_schema) {
    og_descriptor *op = create(OG_DESCRIPTOR_OPERATION), *x = finalize(tensor(1, SHAPE(1, 1, 4)));
    assert_not_finalized(op, OG_INVALID_ARGUMENT, "OG_OPERATION_KIND is not set");
    assert_set_refused(OG_WRONG_STATE, "until OG_OPERATION_KIND is set", op, og_name_id("window"),
                       INTS(2));
    set(op, OG_OPERATION_KIND, STRINGS("hipdnn.ResampleFwd"));
    assert_set_refused(OG_WRONG_STATE, "already set, to hipdnn.ResampleFwd", op, OG_OPERATION_KIND,
                       STRINGS("Neg"));
    assert_set_refused(OG_UNSUPPORTED, "hipdnn.ResampleFwd has no attribute", op,
                       og_name_id("axis"), INTS(2));
    assert_set_refused(OG_INVALID_ARGUMENT, "generate_index: the tag must be OG_TAG_BOOL", op,
                       og_name_id("generate_index"), INTS(1));
    assert_not_finalized(op, OG_INVALID_GRAPH, "hipdnn.ResampleFwd: has 0 inputs, but needs 1");
    set(set(op, OG_OPERATION_INPUTS, DESCRIPTORS(x)), OG_OPERATION_OUTPUTS, DESCRIPTORS(NULL));
    assert_not_finalized(op, OG_INVALID_GRAPH, "output 0 is missing");
    set(set(op, OG_OPERATION_OUTPUTS, DESCRIPTORS(x)), og_name_id("window"), INTS(2));
    assert_not_finalized(op, OG_INVALID_GRAPH, "'resample_mode' is missing");
    assert_not_finalized(set(op, og_name_id("resample_mode"), STRINGS("median")), OG_UNSUPPORTED,
                         "unknown value 'median'");
    set(op, og_name_id("resample_mode"), STRINGS("maxpool"));
    assert_not_finalized(set(op, OG_OPERATION_CAPTURE_COUNT, INTS(2)), OG_INVALID_GRAPH,
                         "more captures than inputs");
    finalize(set(op, OG_OPERATION_CAPTURE_COUNT, INTS(0)));
}

TEST(a_tensor_must_agree_with_itself) {
    const struct {
        int64_t attribute;
        og_tag tag;
        size_t count;
        const void *items;
        const char *words;
    } cases[] = {
        {OG_TENSOR_STRIDES, INTS(1), "has 1 strides, but 2 dims"},
        {OG_TENSOR_DIM_NAMES, STRINGS("a", "b", "c"), "has 3 dim names, but 2 dims"},
        {OG_TENSOR_DATA, FLOAT_BYTES(1, 2, 3), "the data has 12 bytes, but needs 8"},
        {OG_TENSOR_STRIDES, INTS(1, 3), "the data has 8 bytes, but needs 16"},
        {OG_TENSOR_STRIDES, INTS(1, -1), "the strides reach outside the data"},
        {OG_TENSOR_DIMS, INTS(OG_UNKNOWN), "data needs a type and a fixed shape"},
        {OG_TENSOR_DTYPE, INTS(OG_DTYPE_UNSET), "data needs a type and a fixed shape"},
        {OG_TENSOR_DATA_DIMS, INTS(2), "only an input's default"},
        {OG_TENSOR_IS_VIRTUAL, BOOLS(true), "only a result can be virtual"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        og_descriptor *d = set(tensor(1, SHAPE(1, 2)), OG_TENSOR_DATA, FLOAT_BYTES(1, 2));
        set(d, cases[i].attribute, cases[i].tag, cases[i].count, cases[i].items);
        assert_not_finalized(d, OG_INVALID_ARGUMENT, cases[i].words);
    }
    assert_not_finalized(tensor(1, 13, (int64_t[13]){0}), OG_UNSUPPORTED, "the rank is 13");
}

TEST(each_link_of_the_chain_needs_the_one_before) {
    og_descriptor *graph = create(OG_DESCRIPTOR_GRAPH), *plan = create(OG_DESCRIPTOR_PLAN);
    og_descriptor *choice = create(OG_DESCRIPTOR_ENGINE_CHOICE),
                  *pack = create(OG_DESCRIPTOR_VARIANT_PACK);
    size_t count;
    assert_not_finalized(graph, OG_INVALID_ARGUMENT, "OG_GRAPH_HANDLE is not set");
    assert_not_finalized(set(graph, OG_GRAPH_HANDLE, HANDLE(NULL)), OG_INVALID_ARGUMENT,
                         "needs an operation");
    finalize(set(graph, OG_GRAPH_OPERATIONS, DESCRIPTORS(finalize(negation(0)))));
    assert_not_finalized(choice, OG_INVALID_ARGUMENT, "OG_CHOICE_GRAPH is not set");
    assert_get_refused(OG_WRONG_STATE, "not finalized", choice, OG_CHOICE_ENGINES, OG_TAG_INT, 0,
                       &count, NULL);
    assert_not_finalized(plan, OG_INVALID_ARGUMENT, "OG_PLAN_CHOICE is not set");
    set(plan, OG_PLAN_CHOICE,
        DESCRIPTORS(finalize(set(choice, OG_CHOICE_GRAPH, DESCRIPTORS(graph)))));
    assert_refused(og_descriptor_execute(plan, pack, &last_error), OG_WRONG_STATE,
                   "the plan descriptor is not finalized");
    assert_refused(og_descriptor_execute(finalize(plan), pack, &last_error), OG_WRONG_STATE,
                   "the variant pack descriptor is not finalized");
    assert_refused(og_descriptor_execute(plan, NULL, &last_error), OG_INVALID_ARGUMENT, "is NULL");
    assert_refused(og_descriptor_execute(graph, pack, &last_error), OG_INVALID_ARGUMENT,
                   "kind is graph, not plan");
}

TEST(only_a_valid_graph_is_lowered) {
    og_graph *graph = bench_graph(NULL);
    og_descriptor *d = NULL;
    apply(graph, OP("Neg", VALUES(new_value(graph, DESC(.name = "loose")))));
    assert_refused(og_graph_lower(graph, false, &d, &last_error), OG_INVALID_GRAPH,
                   "'loose' is not an input");
    assert_refused(og_graph_lower(NULL, false, &d, &last_error), OG_INVALID_ARGUMENT,
                   "the graph is NULL");
    assert_null(d);
    og_graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BENCH_TEST(setting_copies_and_replaces),
        BENCH_TEST(either_no_capacity_or_no_room_asks_for_the_count),
        BENCH_TEST(the_list_tells_an_empty_attribute_from_an_unset_one),
        BENCH_TEST(setting_operations_appends),
        BENCH_TEST(a_descriptor_from_a_get_is_the_callers),
        BENCH_TEST(finalizing_freezes),
        BENCH_TEST(wrong_tags_counts_and_pointers_are_refused),
        BENCH_TEST(an_item_must_be_finalized_and_of_the_right_kind),
        BENCH_TEST(what_is_unknown_is_unsupported),
        BENCH_TEST(an_operation_is_checked_against_its_schema),
        BENCH_TEST(a_tensor_must_agree_with_itself),
        BENCH_TEST(each_link_of_the_chain_needs_the_one_before),
        BENCH_TEST(only_a_valid_graph_is_lowered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
