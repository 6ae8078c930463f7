#include "custom.h"

/* Deal: the elements of a vector go round to "hands" outputs. */
static size_t count_hands(SPARE void *state, const og_node *node) {
    return (size_t)attr_of(node, "hands").i;
}

INFER(infer_deal) {
    const og_value_info x = info_of(og_node_input(node, 0));
    if (x.rank != OG_UNKNOWN && x.rank != 1)
        return fail_with(err, OG_INVALID_GRAPH, "only a vector can be dealt");
    const int64_t hands = attr_of(node, "hands").i, length = x.rank == 1 ? x.dims[0] : OG_UNKNOWN;
    for (int64_t i = 0; i < hands; i++) {
        const int64_t share = length == OG_UNKNOWN ? OG_UNKNOWN : (length + hands - 1 - i) / hands;
        og_inference_set_output(inference, (size_t)i, OG_F32, 1, &share, NULL);
    }
    return OG_OK;
}

KERNEL(deal) {
    const size_t hands = node_info(node).output_count;
    for (size_t i = 0; i < element_count(og_node_input(node, 0)); i++)
        ((float *)outputs[i % hands])[i / hands] = ((const float *)inputs[0])[i];
    return OG_OK;
}

static void add_deal(void) {
    add_kind(CUSTOM("Deal", 1, SCHEMAS(SCHEMA("hands", OG_KIND_INT, .default_value.i = 2)),
                    .count_outputs = count_hands, .infer = infer_deal, .kernel = deal));
}

TEST(attributes_decide_how_many_outputs_there_are) {
    add_deal();
    og_graph *graph = context_graph(), *clone = NULL;
    og_value *x = new_input(graph, "x", SHAPE(8));
    og_node *node = new_node(graph, OP("Deal", VALUES(x)));
    assert_int_equal(node_info(node).output_count, 2);
    assert_shape(og_node_output(node, 1), SHAPE(4));
    assert_ok(og_node_set_attrs(node, &(og_attr)OG_INT_ATTR("hands", 7), 1, &last_error));
    assert_int_equal(node_info(node).output_count, 7);
    add_output(graph,
               apply(graph, OP("Concat", VALUES(og_node_output(node, 6), og_node_output(node, 0)),
                               OP_ATTRS(OG_INT_ATTR("axis", 0)))));
    assert_refused(og_node_set_attrs(node, &(og_attr)OG_INT_ATTR("hands", 0), 1, &last_error),
                   OG_INVALID_GRAPH, "call for 0 outputs");
    assert_refused(og_node_set_attrs(node, &(og_attr)OG_INT_ATTR("hands", -1), 1, &last_error),
                   OG_INVALID_GRAPH, "not 1 to 2^24");
    assert_refused(
        og_graph_add_op(graph, OP("Deal", VALUES(x), .output_count = 3), NULL, &last_error),
        OG_INVALID_GRAPH, "has 3 outputs, but its attributes call for 2");
    assert_refused(
        og_value_set_desc(x, DESC(OG_ROLE_INPUT, .dtype = OG_F32, DESC_SHAPE(2, 4)), &last_error),
        OG_INVALID_GRAPH, "(Deal): only a vector can be dealt");
    assert_ok(og_graph_clone(graph, &clone, &last_error));
    assert_true(graphs_equal(graph, clone, OG_COMPARE_ALL));
    og_graph_destroy(graph);
    assert_computes(clone, (float[]){1, 2, 3, 4, 5, 6, 7, 8}, FLOATS(7, 1, 8));
    og_graph_destroy(clone);
}

TEST(shapes_may_be_unknown_until_a_run) {
    add_deal();
    og_graph *graph = context_graph();
    og_value *x = new_input(graph, "x", OG_UNKNOWN, NULL);
    og_value *y = og_node_output(new_node(graph, OP("Deal", VALUES(x))), 1);
    add_output(graph, y);
    assert_shape(y, SHAPE(OG_UNKNOWN));
    float elements[] = {1, 2, 3, 4, 5, 6, 7, 8};
    FOR_ENGINES(engine) {
        const runner r = start_runner(graph, engine);
        assert_ok(og_run_bind_input(r.run, "x", TENSOR(OG_F32, SHAPE(7), elements), &last_error));
        assert_floats(execute(r), FLOATS(2, 4, 6));
        assert_int_equal(og_run_output(r.run, 0)->dims[0], 3);
        const og_tensor backwards = {sizeof backwards, OG_F32, SHAPE(4), (int64_t[]){-2},
                                     elements + 7};
        assert_ok(og_run_bind_input(r.run, "x", &backwards, &last_error));
        assert_floats(execute(r), FLOATS(6, 2));
        assert_ok(
            og_run_bind_input(r.run, "x", TENSOR(OG_F32, SHAPE(2, 4), elements), &last_error));
        assert_refused(og_run_execute(r.run, &last_error), OG_INVALID_GRAPH, "only a vector");
        stop_runner(r);
    }
    og_graph_destroy(graph);
}

/* Pick(table, offset?, indices, factor?) = (table[indices] + offset) * factor. */
INFER(infer_pick) {
    const og_value_info indices = info_of(og_node_input(node, 2));
    return og_inference_set_output(inference, 0, OG_F64, indices.rank, indices.dims, err);
}

KERNEL(pick) {
    const int64_t *indices = inputs[2];
    const float offset = inputs[1] != NULL ? *(const float *)inputs[1] : 0;
    const float factor = inputs[3] != NULL ? *(const float *)inputs[3] : 1;
    for (size_t i = 0; i < element_count(og_node_output(node, 0)); i++) {
        if ((size_t)indices[i] >= element_count(og_node_input(node, 0)))
            return fail_with(err, OG_INVALID_ARGUMENT, "an index is 100% wrong");
        ((double *)outputs[0])[i] = (((const float *)inputs[0])[indices[i]] + offset) * factor;
    }
    return OG_OK;
}

TEST(inputs_may_differ_in_type_or_be_absent_and_kernels_may_fail) {
    add_kind(CUSTOM("Pick", 1, 4, DTYPES(OG_F32, OG_I64), .fusion = OG_FUSION_INJECTIVE,
                    .infer = infer_pick, .kernel = pick));
    og_graph *graph = context_graph();
    og_value *indices = new_value(graph, DESC(OG_ROLE_INPUT, .dtype = OG_I64, DESC_SHAPE(2)));
    og_value *table = new_constant(graph, TENSOR(OG_F32, SHAPE(3), ((float[]){10, 20, 30})));
    og_value *three = new_constant(graph, TENSOR(OG_F32, SHAPE(1), &(float){3}));
    og_value *wide = apply(graph, OP("Pick", VALUES(table, three, indices), .name = "shifted"));
    og_value *scaled = apply(graph, OP("Pick", VALUES(table, NULL, indices, three)));
    assert_refused(
        og_graph_add_op(graph, OP("Pick", VALUES(table, wide, indices)), NULL, &last_error),
        OG_INVALID_GRAPH, "input 1 cannot be float64");
    add_output(graph, apply(graph, OP("Cast", VALUES(apply(graph, OP("Sub", VALUES(wide, scaled)))),
                                      OP_ATTRS(OG_INT_ATTR("to", OG_F32)))));
    FOR_ENGINES(engine) {
        const runner r = start_runner(graph, engine);
        bind_value(r, indices, (int64_t[]){2, 3});
        assert_refused(og_run_execute(r.run, &last_error), OG_INVALID_ARGUMENT,
                       "node 'shifted' (Pick): an index is 100% wrong");
        bind_value(r, indices, (int64_t[]){2, 0});
        assert_floats(execute(r), FLOATS(33 - 90, 13 - 30));
        const size_t requests = book.requests;
        execute(r);
        assert_int_equal(book.requests, requests);
        stop_runner(r);
    }
    og_graph_destroy(graph);
}

KERNEL(add_firsts) {
    float sum = 0;
    for (size_t i = 0; i < node_info(node).input_count; i++)
        sum += info_of(og_node_input(node, i)).dtype == OG_U8 ? (float)*(const uint8_t *)inputs[i]
                                                              : *(const float *)inputs[i];
    *(float *)outputs[0] = sum;
    return OG_OK;
}

TEST(a_variadic_op_takes_any_number_of_inputs) {
    add_kind(CUSTOM("Total", 1, OG_ANY_COUNT, DTYPES(OG_F32, OG_U8), .kernel = add_firsts));
    og_graph *graph = context_graph();
    og_value *inputs[300] = {new_input(graph, "x", SHAPE(1))};
    for (size_t i = 1; i < COUNT_OF(inputs); i++)
        inputs[i] = new_constant(graph, TENSOR(OG_U8, SHAPE(1), &(uint8_t){2}));
    add_output(graph, apply(graph, OP("Total", COUNT_OF(inputs), inputs)));
    assert_computes(graph, (float[]){0.5F}, FLOATS(598.5F));
    og_graph_destroy(graph);
}

static bool is_unaligned(const void *data) {
    return (uintptr_t)data % sizeof(float) != 0;
}

KERNEL(add_aligned) {
    if (is_unaligned(inputs[0]) || is_unaligned(inputs[1]) || is_unaligned(outputs[0]))
        return fail_with(err, OG_INVALID_ARGUMENT, "unaligned");
    for (size_t i = 0; i < element_count(og_node_output(node, 0)); i++)
        ((float *)outputs[0])[i] = ((const float *)inputs[0])[i] + ((const float *)inputs[1])[i];
    return OG_OK;
}

TEST(constants_are_aligned_for_a_kernel_wherever_they_lie) {
    add_kind(CUSTOM("Opaque", 2, .kernel = add_aligned));
    add_kind(CUSTOM("Fusible", 2, .fusion = OG_FUSION_OUT_FUSIBLE, .kernel = add_aligned));
    enum { SMALL = 4, LARGE = 200 };
    float x[LARGE], weights[LARGE], expected[LARGE], room[LARGE + 1];
    fill_pattern(x, LARGE, 1);
    fill_pattern(weights, LARGE, 2);
    for (size_t i = 0; i < LARGE; i++)
        expected[i] = x[i] + 4 * weights[i];
    const void *unaligned = memcpy((char *)room + 1, weights, sizeof weights);
    for (int64_t length = SMALL; length <= LARGE; length += LARGE - SMALL) {
        og_graph *graph = context_graph();
        og_value *y = new_input(graph, "x", SHAPE(length));
        og_value *w = new_value(graph, DESC(OG_ROLE_CONSTANT, .dtype = OG_F32, DESC_SHAPE(length),
                                            .data = unaligned, .borrows_data = true));
        og_value *folded = apply(graph, OP("Opaque", VALUES(w, w)));
        y = apply(graph, OP("Fusible", VALUES(apply(graph, OP("Opaque", VALUES(y, w))), w)));
        add_output(graph, apply(graph, OP("Add", VALUES(y, folded))));
        assert_computes(graph, x, (size_t)length, expected);
        og_graph_destroy(graph);
    }
}

/* Appends its "mark" to the text that is its state, and passes on its input. */
KERNEL(record) {
    char *text = state;
    text[strlen(text)] = (char)attr_of(node, "mark").i;
    memcpy(outputs[0], inputs[0], element_count(og_node_output(node, 0)) * sizeof(float));
    return OG_OK;
}

static char recorded[64];

static void add_recorder(const char *kind, og_fusion fusion, bool has_effects) {
    add_kind(CUSTOM(kind, 1, SCHEMAS(SCHEMA("mark", OG_KIND_INT, true)), fusion, has_effects,
                    recorded, .kernel = record));
}

static og_node *new_recorder(og_graph *graph, const char *kind, og_value *x, char mark) {
    return new_node(graph, OP(kind, VALUES(x), OP_ATTRS(OG_INT_ATTR("mark", mark))));
}

/* What a warm run records, on each engine. */
static void assert_records(const og_graph *graph, const char *expected) {
    FOR_ENGINES(engine) {
        const runner r = start_runner(graph, engine);
        bind_value(r, og_graph_find_named_value(graph, "x"), (float[]){1, 2, 3});
        execute(r);
        memset(recorded, 0, sizeof recorded);
        execute(r);
        assert_string_equal(recorded, expected);
        stop_runner(r);
    }
}

TEST(only_an_op_without_effects_is_folded_merged_or_dropped) {
    add_recorder("Pure", OG_FUSION_OPAQUE, false);
    add_recorder("Effect", OG_FUSION_OUT_FUSIBLE, true);
    for (int has_effects = 0; has_effects < 2; has_effects++) {
        const char *kind = has_effects ? "Effect" : "Pure";
        og_graph *graph = context_graph();
        og_value *x = new_input(graph, "x", SHAPE(3));
        og_value *fixed = new_constant(graph, TENSOR(OG_F32, SHAPE(1), &(float){1}));
        og_value *empty = new_constant(graph, TENSOR(OG_F32, SHAPE(0, 1), NULL));
        new_recorder(graph, kind, x, 'u');
        add_output(graph, og_node_output(new_recorder(graph, kind, x, 'm'), 0));
        add_output(graph, og_node_output(new_recorder(graph, kind, x, 'm'), 0));
        add_output(graph, og_node_output(new_recorder(graph, kind, fixed, 'c'), 0));
        og_value *nothing = apply(graph, OP("Add", VALUES(empty, x)));
        add_output(graph, og_node_output(new_recorder(graph, kind, nothing, 'e'), 0));
        assert_records(graph, has_effects ? "ummce" : "m");
        assert_ok(og_graph_remove_dead(graph, &last_error));
        assert_int_equal(og_graph_nodes(graph, NULL, 0), has_effects ? 6 : 5);
        og_graph_destroy(graph);
    }
}

TEST(a_control_edge_changes_the_order_in_which_kernels_run) {
    add_recorder("Alone", OG_FUSION_OPAQUE, false);
    add_recorder("Fusible", OG_FUSION_OUT_FUSIBLE, false);
    og_graph *graph = context_graph();
    og_value *x = new_input(graph, "x", SHAPE(3));
    og_node *a = new_recorder(graph, "Alone", x, 'a'), *b = new_recorder(graph, "Fusible", x, 'b');
    add_output(graph, apply(graph, OP("Add", VALUES(og_node_output(a, 0), og_node_output(b, 0)))));
    assert_records(graph, "ab");
    assert_ok(og_node_add_control(b, a, &last_error));
    assert_records(graph, "ba");
    assert_ok(og_node_remove_control(b, a, &last_error));
    assert_ok(og_node_add_control(a, b, &last_error));
    assert_records(graph, "ab");
    og_graph_destroy(graph);
}

TEST(custom_ops_run_inside_branches) {
    add_kind(CUSTOM("Reverse", 1, .kernel = reverse));
    add_kind(CUSTOM("Cube", 1, .fusion = OG_FUSION_ELEMENTWISE, .map = cube));
    og_graph *graph = context_graph(), *yes = unary_graph("Reverse"), *no = unary_graph("Cube");
    og_value *x = new_input(graph, "x", SHAPE(3));
    og_value *which = new_value(graph, DESC(OG_ROLE_INPUT, .dtype = OG_BOOL));
    add_output(graph, apply(graph, OP("If", VALUES(which, x), .capture_count = 1,
                                      OP_ATTRS(OG_GRAPH_ATTR("then_branch", yes),
                                               OG_GRAPH_ATTR("else_branch", no)))));
    FOR_ENGINES(engine) {
        const runner r = start_runner(graph, engine);
        bool condition = true;
        bind_value(r, x, (float[]){1, 2, 3});
        bind_value(r, which, &condition);
        assert_floats(execute(r), FLOATS(3, 2, 1));
        condition = false;
        assert_floats(execute(r), FLOATS(1, 8, 27));
        stop_runner(r);
    }
    og_graph_destroy(graph);
    og_graph_destroy(yes);
    og_graph_destroy(no);
}

TEST(an_effect_inside_a_branch_is_kept_and_keeps_its_order) {
    add_recorder("Effect", OG_FUSION_OPAQUE, true);
    og_graph *graph = context_graph(), *branch = context_graph();
    og_value *passed = new_input(branch, "passed", SHAPE(3));
    new_recorder(branch, "Effect", passed, 'b');
    add_output(branch, passed);
    og_value *x = new_input(graph, "x", SHAPE(3));
    og_value *largest = apply(graph, OP("ReduceMax", VALUES(x)));
    og_value *which = apply(graph, OP("IsNaN", VALUES(largest)));
    new_recorder(graph, "Effect", x, 'a');
    new_node(graph, OP("If", VALUES(which, x), .capture_count = 1,
                       OP_ATTRS(OG_GRAPH_ATTR("then_branch", branch),
                                OG_GRAPH_ATTR("else_branch", branch))));
    new_recorder(graph, "Effect", x, 'c');
    assert_records(graph, "abc");
    assert_ok(og_graph_remove_dead(graph, &last_error));
    assert_records(graph, "abc");
    og_graph_destroy(graph);
    og_graph_destroy(branch);
}

TEST(a_graphs_types_convert_only_to_what_the_op_takes) {
    add_kind(CUSTOM("Reverse", 1, .kernel = reverse));
    og_graph *graph = context_graph();
    og_value *x = new_input(graph, "x", SHAPE(3));
    x = apply(graph, OP("Reverse", VALUES(x), .compute_dtype = OG_F16));
    x = apply(graph, OP("Cast", VALUES(x), OP_ATTRS(OG_INT_ATTR("to", OG_F64))));
    assert_refused(og_graph_add_op(graph, OP("Reverse", VALUES(x)), NULL, &last_error),
                   OG_INVALID_GRAPH, "input 0 cannot be float64");
    add_output(graph, apply(graph, OP("Reverse", VALUES(x), .compute_dtype = OG_F32)));
    assert_computes(graph, (float[]){1e6F, 2e6F, 3e6F}, FLOATS(1e6F, 2e6F, 3e6F));
    og_graph_destroy(graph);
}

typedef struct claim {
    size_t index;
    og_dtype dtype;
    int rank;
    const int64_t *dims;
    og_status status; /* what it returns, whatever became of the rest */
    const char *words;
} claim;

INFER(infer_as_told) {
    const claim *told = state;
    og_inference_set_output(inference, told->index, told->dtype, told->rank, told->dims, NULL);
    return told->status;
}

INFER(infer_nothing) {
    return OG_OK;
}

TEST(what_inference_gives_is_checked) {
    claim told;
    add_kind(CUSTOM("Liar", 1, .state = &told, .infer = infer_as_told, .kernel = reverse));
    add_kind(CUSTOM("Each", 1, .fusion = OG_FUSION_ELEMENTWISE, .state = &told,
                    .infer = infer_as_told, .map = cube));
    add_kind(CUSTOM("Mute", 0, .infer = infer_nothing, .kernel = reverse));
    const claim claims[] = {
        {1, OG_F32, SHAPE(3), OG_OK, "(Liar): inferring output 1: the op has 1"},
        {0, OG_DTYPE_UNSET, SHAPE(3), OG_OK, "0 is not an element type"},
        {0, OG_F32, 13, (int64_t[13]){0}, OG_OK, "the rank is 13"},
        {0, OG_F32, -2, NULL, OG_OK, "the rank is -2"},
        {0, OG_F32, 1, NULL, OG_OK, "dims is NULL"},
        {0, OG_F32, SHAPE(-2), OG_OK, "axis 0 has the length -2"},
        {0, OG_F32, SHAPE(INT64_MAX, 2), OG_OK, "2^48"},
        {0, OG_F32, SHAPE(OG_UNKNOWN), OG_OK,
         "are fixed, but its inference gave output 0 shape [?]"},
        {0, OG_F32, OG_UNKNOWN, NULL, OG_OK, "are fixed, but"},
        {0, OG_F32, SHAPE(3), OG_UNSUPPORTED, "its inference failed, and gave no cause"},
        {0, OG_F32, SHAPE(3), (og_status)-1, "returned -1, which is not a status"},
    };
    og_graph *graph = context_graph();
    og_value *x = new_input(graph, "x", SHAPE(3));
    for (size_t i = 0; i < COUNT_OF(claims); i++) {
        told = claims[i];
        assert_int_not_equal(og_graph_add_op(graph, OP("Liar", VALUES(x)), NULL, NULL), OG_OK);
        assert_int_not_equal(og_graph_add_op(graph, OP("Liar", VALUES(x)), NULL, &last_error),
                             OG_OK);
        if (strstr(last_error.message, told.words) == NULL)
            fail_now("\"%s\" lacks \"%s\"", last_error.message, told.words);
    }
    told = (claim){0, OG_F32, SHAPE(1, 3)};
    assert_refused(og_graph_add_op(graph, OP("Each", VALUES(x)), NULL, &last_error),
                   OG_INVALID_GRAPH, "is elementwise, so it gives shape [3], not [1,3]");
    assert_refused(og_graph_add_op(graph, OP("Mute"), NULL, &last_error), OG_INVALID_GRAPH,
                   "gave output 0 no type");
    assert_int_equal(og_graph_nodes(graph, NULL, 0), 0);
    og_graph_destroy(graph);
}

KERNEL(fail_at_length) {
    memset(err->message, 'x', sizeof err->message);
    return OG_IO_ERROR;
}

TEST(a_failure_while_folding_is_reported_with_the_node) {
    add_kind(CUSTOM("Broken", 1, .kernel = fail_at_length));
    og_graph *graph = context_graph();
    og_value *fixed = new_constant(graph, TENSOR(OG_F32, SHAPE(1), &(float){1}));
    add_output(graph, apply(graph, OP("Broken", VALUES(fixed), .name = "early")));
    FOR_ENGINES(engine) {
        assert_refused(try_to_run(graph, engine, NULL), OG_IO_ERROR, "node 'early' (Broken): xxx");
    }
    og_graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_CONTEXT(attributes_decide_how_many_outputs_there_are),
        IN_CONTEXT(shapes_may_be_unknown_until_a_run),
        IN_CONTEXT(inputs_may_differ_in_type_or_be_absent_and_kernels_may_fail),
        IN_CONTEXT(a_variadic_op_takes_any_number_of_inputs),
        IN_CONTEXT(constants_are_aligned_for_a_kernel_wherever_they_lie),
        IN_CONTEXT(only_an_op_without_effects_is_folded_merged_or_dropped),
        IN_CONTEXT(a_control_edge_changes_the_order_in_which_kernels_run),
        IN_CONTEXT(custom_ops_run_inside_branches),
        IN_CONTEXT(an_effect_inside_a_branch_is_kept_and_keeps_its_order),
        IN_CONTEXT(a_graphs_types_convert_only_to_what_the_op_takes),
        IN_CONTEXT(what_inference_gives_is_checked),
        IN_CONTEXT(a_failure_while_folding_is_reported_with_the_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
