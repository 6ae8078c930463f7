#include "custom.h"

#include <pthread.h>

enum { MOST_KINDS = 1024 };

static og_op_schema schema_of(const char *kind) {
    og_op_schema schema = {sizeof schema};
    assert_true(og_op_get_schema(context, kind, &schema));
    return schema;
}

static og_attr_schema attr_schema_of(const char *kind, const char *name) {
    og_attr_schema schema = {sizeof schema};
    for (size_t i = 0; og_op_get_attr_schema(context, kind, i, &schema); i++)
        if (strcmp(schema.name, name) == 0)
            return schema;
    fail_now("%s lacks the attribute %s", kind, name);
}

TEST(kinds_are_listed_once_and_per_context) {
    const char *kinds[MOST_KINDS] = {NULL};
    const size_t built_in = og_op_kinds(NULL, kinds, 2);
    assert_true(built_in > 100 && kinds[1] != NULL && kinds[2] == NULL);
    add_kind(CUSTOM("Second", 1, .kernel = reverse));
    add_kind(CUSTOM("First", 1, .kernel = reverse));
    assert_int_equal(og_op_kinds(context, kinds, MOST_KINDS), built_in + 2);
    assert_string_equal(kinds[built_in], "Second");
    assert_string_equal(kinds[built_in + 1], "First");
    for (size_t i = 0; i < built_in + 2; i++) {
        assert_string_not_equal(kinds[i], "FusedAttention");
        assert_int_equal(schema_of(kinds[i]).is_custom, i >= built_in);
        for (size_t k = 0; k < i; k++)
            assert_string_not_equal(kinds[k], kinds[i]);
    }
    assert_int_equal(og_op_kinds(NULL, NULL, 0), built_in);
    og_op_schema schema = {sizeof schema};
    assert_false(og_op_get_schema(NULL, "First", &schema));
    assert_false(og_op_get_schema(context, "FusedAttention", &schema));
    assert_false(og_op_get_schema(context, NULL, &schema));

    assert_ok(og_register_op(NULL, CUSTOM("Everywhere", 1, .kernel = reverse), &last_error));
    assert_false(og_op_get_schema(context, "Everywhere", &schema));
    og_graph *graph = new_graph();
    og_value *x = new_input(graph, "x", SHAPE(2));
    add_output(graph, apply(graph, OP("Everywhere", VALUES(x))));
    assert_computes(graph, (float[]){1, 2}, FLOATS(2, 1));
    og_graph_destroy(graph);
}

TEST(built_in_schemas_can_be_read) {
    const og_op_schema conv = schema_of("Conv"), split = schema_of("Split");
    assert_true(conv.min_inputs == 2 && conv.max_inputs == 3 && conv.max_outputs == 1);
    assert_true(split.min_outputs == 1 && split.max_outputs == OG_ANY_COUNT);
    assert_int_equal(schema_of("Concat").max_inputs, OG_ANY_COUNT);
    assert_int_equal(conv.fusion, OG_FUSION_OUT_FUSIBLE);
    assert_int_equal(schema_of("Add").fusion, OG_FUSION_ELEMENTWISE);
    assert_int_equal(schema_of("Transpose").fusion, OG_FUSION_INJECTIVE);
    assert_int_equal(schema_of("ReduceL2").fusion, OG_FUSION_REDUCTION);
    assert_int_equal(schema_of("Softmax").fusion, OG_FUSION_OPAQUE);
    assert_true(schema_of("Assign").has_effects && !conv.has_effects);
    assert_int_equal(schema_of("Gemm").attr_count, 5);

    assert_int_equal(attr_schema_of("Conv", "group").default_value.i, 1);
    assert_int_equal(attr_schema_of("Conv", "pads").kind, OG_KIND_INTS);
    assert_true(attr_schema_of("Cast", "to").is_required);
    const og_attr_schema approximate = attr_schema_of("Gelu", "approximate");
    assert_string_equal(approximate.default_value.string, "none");
    assert_string_equal(approximate.choices[1], "tanh");
    assert_null(approximate.choices[2]);
    og_attr_schema none = {sizeof none};
    assert_false(og_op_get_attr_schema(context, "Conv", conv.attr_count, &none));
    assert_false(og_op_get_attr_schema(context, "Conv", SIZE_MAX, &none));
}

TEST(every_name_converts_to_its_id_and_back) {
    assert_null(og_name_from_id(context, og_name_id("sharpness")));
    add_kind(CUSTOM("my.Op", 1, SCHEMAS(SCHEMA("sharpness", OG_KIND_INT)), .kernel = reverse));
    assert_null(og_name_from_id(NULL, og_name_id("sharpness")));
    assert_null(og_name_from_id(context, og_name_id("FusedAttention")));
    const char *kinds[MOST_KINDS];
    for (size_t i = og_op_kinds(context, kinds, MOST_KINDS); i-- > 0;) {
        assert_string_equal(og_name_from_id(context, og_name_id(kinds[i])), kinds[i]);
        og_attr_schema attr = {sizeof attr};
        for (size_t k = 0; og_op_get_attr_schema(context, kinds[i], k, &attr); k++)
            assert_string_equal(og_name_from_id(context, og_name_id(attr.name)), attr.name);
    }
}

TEST(all_that_is_given_is_copied) {
    struct {
        char kind[8], name[8], text[8], choice[8];
        const char *choices[2], *texts[1];
        int64_t ints[2];
        float elements[4];
        og_tensor tensor;
    } given = {"Kept", "text", "hello", "fast", {given.choice}, {given.text}, {1, 2}, {1, 2, 3, 4}};
    given.tensor =
        (og_tensor){sizeof(og_tensor), OG_F32, 2, given.ints, (int64_t[]){0, 2}, given.elements};
    add_kind(
        CUSTOM(given.kind, 1, .kernel = reverse,
               SCHEMAS(SCHEMA(given.name, OG_KIND_STRING, .default_value.string = given.text),
                       SCHEMA("mode", OG_KIND_STRING, .choices = given.choices),
                       SCHEMA("ints", OG_KIND_INTS, .default_value.ints = {given.ints, 2}),
                       SCHEMA("texts", OG_KIND_STRINGS, .default_value.strings = {given.texts, 1}),
                       SCHEMA("table", OG_KIND_TENSOR, .default_value.tensor = &given.tensor),
                       SCHEMA("blank", OG_KIND_STRING))));
    explicit_bzero(&given, sizeof given);
    assert_string_equal(attr_schema_of("Kept", "text").default_value.string, "hello");
    assert_string_equal(attr_schema_of("Kept", "blank").default_value.string, "");
    assert_string_equal(attr_schema_of("Kept", "mode").choices[0], "fast");
    assert_int_equal(attr_schema_of("Kept", "ints").default_value.ints.data[1], 2);
    assert_string_equal(attr_schema_of("Kept", "texts").default_value.strings.data[0], "hello");
    const og_tensor *table = attr_schema_of("Kept", "table").default_value.tensor;
    assert_int_equal(table->dims[1], 2);
    assert_floats(table->data, FLOATS(1, 3));
}

TEST(a_newer_callers_list_of_attributes_has_its_own_stride) {
    struct {
        og_attr_schema known;
        int64_t added[3];
    } newer[] = {{{sizeof newer[0], "a", OG_KIND_INT}}, {{sizeof newer[0], "b", OG_KIND_BOOL}}};
    add_kind(CUSTOM("Newer", 1, .attr_count = 2, .attrs = &newer[0].known, .kernel = reverse));
    assert_int_equal(attr_schema_of("Newer", "b").kind, OG_KIND_BOOL);
    newer[1].added[0] = 1;
    assert_refused(og_register_op(context,
                                  CUSTOM("Newest", 1, .attr_count = 2, .attrs = &newer[0].known,
                                         .kernel = reverse),
                                  &last_error),
                   OG_UNSUPPORTED, "attribute 1: og_attr_schema sets fields");
}

static size_t two(SPARE void *state, SPARE const og_node *node) {
    return 2;
}

static void assert_op_refused(const og_custom_op *op, const char *words) {
    const size_t count = og_op_kinds(context, NULL, 0), bytes = book.live_bytes;
    assert_refused(og_register_op(context, op, &last_error), OG_INVALID_ARGUMENT, words);
    assert_int_equal(og_op_kinds(context, NULL, 0), count);
    assert_int_equal(book.live_bytes, bytes);
}

TEST(bad_ops_are_refused) {
    add_kind(CUSTOM("Taken", 1, .kernel = reverse));
    const og_fusion each = OG_FUSION_ELEMENTWISE;
    const struct {
        const og_custom_op *op;
        const char *words;
    } cases[] = {
        {NULL, "has no name"},
        {&(og_custom_op){0, "A"}, "struct_size is not set"},
        {CUSTOM("", 1, .kernel = reverse), "has no name"},
        {CUSTOM("A+B", 1, .kernel = reverse), "op 'A+B': a name has only"},
        {CUSTOM("Taken", 1, .kernel = reverse), "op 'Taken': is already registered"},
        {CUSTOM("Relu", 1, .kernel = reverse), "op 'Relu': is built in"},
        {CUSTOM("FusedAttention", 1, .kernel = reverse), "is built in"},
        {CUSTOM("A", 1), "exactly one of"},
        {CUSTOM("A", 1, .kernel = reverse, .map = cube), "exactly one of"},
        {CUSTOM("A", 3, 2, .kernel = reverse), "needs 3 inputs, but takes at most 2"},
        {CUSTOM("A", 1, 257, .kernel = reverse), "over 256 inputs"},
        {CUSTOM("A", OG_ANY_COUNT, .kernel = reverse), "over 256 inputs"},
        {CUSTOM("A", 0, 1, .kernel = reverse), "needs infer"},
        {CUSTOM("A", 1, .output_count = 2, .count_outputs = two, .kernel = reverse), "has both"},
        {CUSTOM("A", 1, .output_count = SIZE_MAX, .kernel = reverse), "over the limit"},
        {CUSTOM("A", 1, DTYPES(OG_F32, 8), .kernel = reverse), "8 is not an element type"},
        {CUSTOM("A", 1, .dtype_count = 1, .kernel = reverse), "1 types at NULL"},
        {CUSTOM("A", 1, .attr_count = 1, .kernel = reverse), "1 attributes at NULL"},
        {CUSTOM("A", 1, .fusion = 9, .kernel = reverse), "9 is not a fusion kind"},
        {CUSTOM("A", 1, .map = cube), "only an elementwise op has a map"},
        {CUSTOM("A", 1, .fusion = each, .kernel = reverse), "and not a kernel"},
        {CUSTOM("A", 1, 9, .fusion = each, .map = cube), "1 to 8 inputs"},
        {CUSTOM("A", 1, .fusion = each, .output_count = 2, .map = cube), "and one output"},
        {CUSTOM("A", 1, .fusion = each, .has_effects = true, .map = cube), "cannot have effects"},
        {CUSTOM("A", 1, SCHEMAS(SCHEMA("g", OG_KIND_GRAPH)), .fusion = each, .map = cube),
         "cannot have a graph"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_op_refused(cases[i].op, cases[i].words);
}

TEST(bad_attribute_schemas_are_refused) {
    const char *const choices[] = {"x", "y", NULL};
    og_graph *graph = new_graph();
    const struct {
        og_attr_schema schema;
        const char *words;
    } cases[] = {
        {{0, "a", OG_KIND_INT}, "attribute 1: og_attr_schema.struct_size is not set"},
        {SCHEMA(NULL, OG_KIND_INT), "op 'A': attribute 1: has no name"},
        {SCHEMA("first", OG_KIND_FLOAT), "attribute 'first': is listed twice"},
        {SCHEMA("a"), "0 is not a kind"},
        {SCHEMA("a", OG_KIND_INT, .choices = choices), "only a string"},
        {SCHEMA("a", OG_KIND_STRING, .choices = choices + 2), "choices is empty"},
        {SCHEMA("a", OG_KIND_STRING, false, {.string = "y"}, choices), "must be its first choice"},
        {SCHEMA("a", OG_KIND_INTS, false, {.ints = {NULL, 2}}), "its default: has 2 items at NULL"},
        {SCHEMA("a", OG_KIND_STRINGS, false, {.strings = {choices, 3}}), "item 2 is NULL"},
        {SCHEMA("a", OG_KIND_TENSOR, false, {.tensor = TENSOR(OG_F32, SHAPE(2), NULL)}),
         "data is NULL"},
        {SCHEMA("a", OG_KIND_GRAPH, false, {.graph = graph}), "cannot have a default"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_op_refused(CUSTOM("A", 1, SCHEMAS(SCHEMA("first", OG_KIND_INT), cases[i].schema),
                                 .kernel = reverse),
                          cases[i].words);
    og_graph_destroy(graph);
}

enum { RIVALS = 3, CONTESTED = 200 };

REWRITE(bypass) {
    outputs[0] = og_node_input(node, 0);
    return OG_OK;
}

static void *register_all(void *wins) {
    for (int i = 0; i < CONTESTED; i++) {
        char name[16];
        snprintf(name, sizeof name, "n%d", i);
        *(atomic_int *)wins +=
            (og_register_op(context, CUSTOM(name, 1, .kernel = reverse), NULL) == OG_OK) +
            (og_register_rule(context, RULE(name, ROOTS("Neg"), .rewrite = bypass), NULL) == OG_OK);
    }
    return NULL;
}

TEST(threads_register_while_a_session_compiles_with_its_own_rules) {
    og_graph *graph = context_graph();
    og_value *x = new_input(graph, "x", SHAPE(OG_UNKNOWN));
    add_output(graph, apply(graph, OP("Neg", VALUES(x))));
    const runner before = start_runner(graph, NULL);
    const size_t built_in = og_op_kinds(context, NULL, 0);
    atomic_int wins = 0;
    pthread_t threads[RIVALS];
    for (int i = 0; i < RIVALS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, register_all, &wins), 0);
    float elements[CONTESTED] = {5};
    for (int64_t length = 1; length <= CONTESTED; length++) {
        for (int i = 0; i < RIVALS && length == CONTESTED; i++)
            pthread_join(threads[i], NULL);
        assert_ok(og_run_bind_input(before.run, "x", TENSOR(OG_F32, SHAPE(length), elements),
                                    &last_error));
        assert_floats(execute(before), FLOATS(-5));
    }
    assert_int_equal(report_of(before)->rule_count, 0);
    assert_int_equal(wins, 2 * CONTESTED);
    assert_int_equal(og_op_kinds(context, NULL, 0), built_in + CONTESTED);

    const runner after = start_runner(graph, NULL);
    assert_ok(og_run_bind_input(after.run, "x", TENSOR(OG_F32, SHAPE(1), elements), &last_error));
    assert_floats(execute(after), FLOATS(5));
    stop_runner(after);
    stop_runner(before);
    og_graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_CONTEXT(kinds_are_listed_once_and_per_context),
        IN_CONTEXT(built_in_schemas_can_be_read),
        IN_CONTEXT(every_name_converts_to_its_id_and_back),
        IN_CONTEXT(all_that_is_given_is_copied),
        IN_CONTEXT(a_newer_callers_list_of_attributes_has_its_own_stride),
        IN_CONTEXT(bad_ops_are_refused),
        IN_CONTEXT(bad_attribute_schemas_are_refused),
        IN_CONTEXT(threads_register_while_a_session_compiles_with_its_own_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
