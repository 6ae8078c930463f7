/* Shorthands for tests of descriptors. Each fails the test if its call does. */
#ifndef OG_TESTS_DESCRIPTOR_SHORTHANDS_H
#define OG_TESTS_DESCRIPTOR_SHORTHANDS_H

#include "building.h"
#include "ledger.h"

/* Each of these stands for three arguments: a tag, a count, and the items. */
#define BOOLS(...) OG_TAG_BOOL, COUNTED(bool, __VA_ARGS__)
#define INTS(...) OG_TAG_INT, COUNTED(int64_t, __VA_ARGS__)
#define UIDS(...) OG_TAG_UID, COUNTED(uint64_t, __VA_ARGS__)
#define STRINGS(...) OG_TAG_STRING, COUNTED(const char *, __VA_ARGS__)
#define POINTERS(...) OG_TAG_POINTER, COUNTED(void *, __VA_ARGS__)
#define HANDLE(context) OG_TAG_HANDLE, COUNTED(og_context *, context)
#define DESCRIPTORS(...) OG_TAG_DESCRIPTOR, COUNTED(og_descriptor *, __VA_ARGS__)
#define FLOAT_BYTES(...) OG_TAG_BYTE, sizeof((float[]){__VA_ARGS__}), ((float[]){__VA_ARGS__})

/* What the tests of one program share. The descriptors that are kept are destroyed after each test,
 * and then nothing may be left. */
static struct {
    ledger book;
    og_context *context;
    og_descriptor *kept[256];
    size_t kept_count;
} bench;

static inline int open_bench(void **state) {
    (void)state;
    bench.book = (ledger){0};
    return ledger_context(&bench.book, 2, &bench.context, NULL) != OG_OK;
}

static inline void destroy_kept(void) {
    while (bench.kept_count > 0)
        og_descriptor_destroy(bench.kept[--bench.kept_count]);
}

static inline int close_bench(void **state) {
    (void)state;
    destroy_kept();
    og_context_destroy(bench.context);
    return bench.book.live_bytes != 0;
}

#define BENCH_TEST(name) cmocka_unit_test_setup_teardown(name, open_bench, close_bench)

static inline og_descriptor *keep(og_descriptor *descriptor) {
    assert_in_range(bench.kept_count, 0, COUNT_OF(bench.kept) - 1);
    return bench.kept[bench.kept_count++] = descriptor;
}

static inline og_descriptor *create(og_descriptor_kind kind) {
    og_descriptor *descriptor = NULL;
    assert_ok(og_descriptor_create(bench.context, kind, &descriptor, &last_error));
    return keep(descriptor);
}

static inline og_descriptor *set(og_descriptor *descriptor, int64_t attribute, og_tag tag,
                                 size_t count, const void *items) {
    assert_ok(og_descriptor_set(descriptor, attribute, tag, count, items, &last_error));
    return descriptor;
}

static inline og_descriptor *finalize(og_descriptor *descriptor) {
    assert_ok(og_descriptor_finalize(descriptor, &last_error));
    return descriptor;
}

static inline size_t count_of(const og_descriptor *descriptor, int64_t attribute, og_tag tag) {
    size_t count = SIZE_MAX;
    assert_ok(og_descriptor_get(descriptor, attribute, tag, 0, &count, NULL, &last_error));
    return count;
}

/* For items other than strings and descriptors. */
static inline void assert_items(const og_descriptor *descriptor, int64_t attribute, og_tag tag,
                                size_t count, const void *expected) {
    int64_t items[8];
    size_t actual_count = 0;
    assert_ok(og_descriptor_get(descriptor, attribute, tag, 8, &actual_count, items, &last_error));
    assert_int_equal(actual_count, count);
    assert_memory_equal(items, expected,
                        count * (tag == OG_TAG_BOOL || tag == OG_TAG_BYTE ? 1 : 8));
}

static inline og_descriptor *item_at(const og_descriptor *descriptor, int64_t attribute,
                                     size_t index) {
    og_descriptor *items[16] = {0};
    size_t count = 0;
    assert_ok(og_descriptor_get(descriptor, attribute, OG_TAG_DESCRIPTOR, 16, &count, items,
                                &last_error));
    assert_true(index < count);
    for (size_t i = 0; i < count; i++)
        keep(items[i]);
    return items[index];
}

/* These four leave their descriptor open. */

static inline og_descriptor *tensor(uint64_t uid, int rank, const int64_t *dims) {
    og_descriptor *made = set(create(OG_DESCRIPTOR_TENSOR), OG_TENSOR_UID, UIDS(uid));
    set(made, OG_TENSOR_DTYPE, INTS(OG_F32));
    return set(made, OG_TENSOR_DIMS, OG_TAG_INT, (size_t)rank, dims);
}

static inline og_descriptor *virtual_tensor(uint64_t uid) {
    og_descriptor *made = set(create(OG_DESCRIPTOR_TENSOR), OG_TENSOR_UID, UIDS(uid));
    return set(made, OG_TENSOR_IS_VIRTUAL, BOOLS(true));
}

static inline og_descriptor *operation(const char *kind, og_descriptor *output, og_tag tag,
                                       size_t input_count, og_descriptor *const *inputs) {
    og_descriptor *made = set(create(OG_DESCRIPTOR_OPERATION), OG_OPERATION_KIND, STRINGS(kind));
    set(made, OG_OPERATION_INPUTS, tag, input_count, inputs);
    return set(made, OG_OPERATION_OUTPUTS, DESCRIPTORS(output));
}

/* Finalizes the operations. */
static inline og_descriptor *graph_of(og_tag tag, size_t count, og_descriptor *const *operations) {
    for (size_t i = 0; i < count; i++)
        finalize(operations[i]);
    og_descriptor *made = set(create(OG_DESCRIPTOR_GRAPH), OG_GRAPH_HANDLE, HANDLE(bench.context));
    return set(made, OG_GRAPH_OPERATIONS, tag, count, operations);
}

static inline og_graph *bench_graph(const og_graph_options *options) {
    og_graph *graph = NULL;
    assert_ok(og_graph_create(bench.context, options, &graph, &last_error));
    return graph;
}

static inline og_descriptor *lower(const og_graph *graph, bool with_handle) {
    og_descriptor *descriptor = NULL;
    assert_ok(og_graph_lower(graph, with_handle, &descriptor, &last_error));
    assert_non_null(descriptor);
    return keep(descriptor);
}

static inline og_graph *lift(const og_descriptor *descriptor) {
    og_graph *graph = NULL;
    assert_ok(og_graph_lift(descriptor, &graph, &last_error));
    return graph;
}

typedef struct saved {
    void *bytes;
    size_t size;
} saved;

static inline saved save(const og_graph *graph, og_format format) {
    saved made = {0};
    assert_ok(og_graph_save_memory(graph, format, &made.bytes, &made.size, &last_error));
    return made;
}

/* Frees both. */
static inline void assert_same_bytes(saved a, saved b) {
    assert_int_equal(a.size, b.size);
    assert_memory_equal(a.bytes, b.bytes, a.size);
    og_bytes_free(a.bytes);
    og_bytes_free(b.bytes);
}

/* The graph must come back from its descriptors as it was, with and without a handle. */
static inline void assert_survives(const og_graph *graph) {
    for (int with_handle = 0; with_handle <= 1; with_handle++) {
        og_graph *lifted = lift(lower(graph, with_handle));
        assert_true(graphs_equal(graph, lifted, OG_COMPARE_ALL));
        assert_same_bytes(save(graph, OG_FORMAT_OG), save(lifted, OG_FORMAT_OG));
        og_graph_destroy(lifted);
    }
}

#endif
