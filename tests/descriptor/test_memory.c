/* Each allocation of the descriptors' calls failing in turn. */
#include "descriptor/samples.h"

static bool has_failed;

/* Repeats a call that ran out of memory: the failure must have changed nothing. */
#define SURVIVE(call)                                                                              \
    do {                                                                                           \
        const og_status status = (call);                                                           \
        if (status != OG_OK) {                                                                     \
            assert_int_equal(status, OG_NO_MEMORY);                                                \
            assert_int_equal(last_error.status, OG_NO_MEMORY);                                     \
            has_failed = true;                                                                     \
            assert_ok(call);                                                                       \
        }                                                                                          \
    } while (0)

static void fail_each_allocation(void (*scenario)(const og_graph *), og_graph *graph) {
    const size_t live_bytes = bench.book.live_bytes;
    size_t failures = 0;
    for (size_t nth = 1; nth == 1 || bench.book.requests >= bench.book.failing_request; nth++) {
        bench.book.failing_request = bench.book.requests + nth;
        has_failed = false;
        scenario(graph);
        failures += has_failed;
        destroy_kept();
        assert_int_equal(bench.book.live_bytes, live_bytes);
    }
    assert_true(failures > 20);
    og_graph_destroy(graph);
}

static void assert_equal_despite_failures(const og_graph *a, const og_graph *b) {
    bool is_equal = false;
    SURVIVE(og_graph_equal(a, b, OG_COMPARE_ALL, &is_equal, &last_error));
    assert_true(is_equal);
}

static void lower_and_lift(const og_graph *graph) {
    og_descriptor *descriptor = NULL;
    og_graph *lifted = NULL;
    SURVIVE(og_graph_lower(graph, true, &descriptor, &last_error));
    keep(descriptor);
    SURVIVE(og_graph_lift(descriptor, &lifted, &last_error));
    assert_equal_despite_failures(graph, lifted);
    og_graph_destroy(lifted);
}

TEST(lowering_and_lifting) {
    fail_each_allocation(lower_and_lift, rich_graph());
}

static void serialize_and_load(const og_graph *graph) {
    og_descriptor *descriptor = NULL;
    SURVIVE(og_graph_lower(graph, false, &descriptor, &last_error));
    keep(descriptor);
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        saved data = {0};
        og_graph *lifted = NULL;
        SURVIVE(
            og_descriptor_serialize(descriptor, formats[i], &data.bytes, &data.size, &last_error));
        SURVIVE(og_graph_lift_memory(bench.context, formats[i], data.bytes, data.size, true,
                                     &lifted, &descriptor, &last_error));
        keep(descriptor);
        assert_equal_despite_failures(graph, lifted);
        og_graph_destroy(lifted);
        og_bytes_free(data.bytes);
    }
}

TEST(serializing_and_loading) {
    fail_each_allocation(serialize_and_load, usual_pooling_graph());
}

typedef struct setting {
    int64_t attribute;
    og_tag tag;
    size_t count;
    const void *items;
} setting;

static og_descriptor *make(og_descriptor_kind kind, size_t count, const setting *settings) {
    og_descriptor *d = NULL;
    SURVIVE(og_descriptor_create(bench.context, kind, &d, &last_error));
    for (const setting *s = settings; s < settings + count; s++)
        SURVIVE(og_descriptor_set(d, s->attribute, s->tag, s->count, s->items, &last_error));
    SURVIVE(og_descriptor_finalize(d, &last_error));
    return keep(d);
}

#define MAKE(kind, ...) make(OG_DESCRIPTOR_##kind, COUNTED(setting, __VA_ARGS__))

static og_descriptor *row(uint64_t uid, int64_t length) {
    return MAKE(TENSOR, {OG_TENSOR_UID, UIDS(uid)}, {OG_TENSOR_DTYPE, INTS(OG_F32)},
                {OG_TENSOR_DIMS, INTS(1, length)}, {OG_TENSOR_STRIDES, INTS(length, 1)});
}

static og_descriptor *unary(const char *kind, og_descriptor *x, og_descriptor *y) {
    return MAKE(OPERATION, {OG_OPERATION_KIND, STRINGS(kind)},
                {OG_OPERATION_INPUTS, DESCRIPTORS(x)}, {OG_OPERATION_OUTPUTS, DESCRIPTORS(y)});
}

static void build_and_run(const og_graph *unused) {
    (void)unused;
    og_descriptor *hidden =
        MAKE(TENSOR, {OG_TENSOR_UID, UIDS(2)}, {OG_TENSOR_IS_VIRTUAL, BOOLS(true)});
    og_descriptor *graph =
        MAKE(GRAPH, {OG_GRAPH_OPERATIONS, DESCRIPTORS(unary("Neg", row(1, 3), hidden))},
             {OG_GRAPH_OPERATIONS, DESCRIPTORS(unary("Relu", hidden, row(3, 3)))},
             {OG_GRAPH_OVERRIDE_SHAPES, BOOLS(true)}, {OG_GRAPH_HANDLE, HANDLE(bench.context)});
    og_descriptor *choice = MAKE(ENGINE_CHOICE, {OG_CHOICE_GRAPH, DESCRIPTORS(graph)});
    const og_descriptor *plan = MAKE(PLAN, {OG_PLAN_CHOICE, DESCRIPTORS(choice)});
    float x[] = {1, -2, -3}, y[] = {9, 9, 9};
    const og_descriptor *pack =
        MAKE(VARIANT_PACK, {OG_PACK_UIDS, UIDS(1, 3)}, {OG_PACK_POINTERS, POINTERS(x, y)},
             {OG_PACK_OVERRIDES, DESCRIPTORS(row(1, 2), row(3, 2))});
    SURVIVE(og_descriptor_execute(plan, pack, &last_error));
    assert_close(y, (float[]){0, 2, 9}, 3);
}

TEST(building_and_running) {
    fail_each_allocation(build_and_run, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BENCH_TEST(lowering_and_lifting),
        BENCH_TEST(serializing_and_loading),
        BENCH_TEST(building_and_running),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
