#include "building.h"

#define UIDS(...) COUNT_OF(((uint64_t[]){__VA_ARGS__})), NULL, ((uint64_t[]){__VA_ARGS__})
#define MAKES(uid) .output_count = 1, .output_uids = ((uint64_t[]){uid})

static const char *const engines[] = {"cpu", "reference"};

static og_graph *typed_graph(og_dtype compute, og_dtype intermediate, og_dtype io) {
    og_graph *graph = NULL;
    const og_graph_options options = {sizeof options, NULL, compute, intermediate, io};
    assert_ok(og_graph_create(NULL, &options, &graph, &last_error));
    return graph;
}

TEST(ops_can_come_before_what_they_read) {
    og_graph *graph = new_graph();
    const og_node *last = new_node(graph, OP("Relu", UIDS(2), MAKES(0), .name = "last"));
    const og_node *first = new_node(graph, OP("Sub", UIDS(UINT64_MAX, 7), MAKES(2)));
    og_value *y = og_graph_find_value(graph, 0);
    add_output(graph, y);
    assert_int_equal(info_of(y).dtype, OG_DTYPE_UNSET);
    assert_refused(og_graph_validate(graph, &last_error), OG_INVALID_GRAPH,
                   "is not an input, and no op produces it; it is read by node #1 (Sub)");

    og_value *x = new_value(graph, DESC(OG_ROLE_INPUT, true, UINT64_MAX, "x", OG_F32, SHAPE(3)));
    assert_ptr_equal(og_node_input(first, 0), x);
    new_value(graph, DESC(OG_ROLE_CONSTANT, true, 7, .dtype = OG_F32, .data = &(float){1}));
    assert_ok(og_graph_validate(graph, &last_error));
    assert_shape(y, SHAPE(3));
    og_node *order[2];
    assert_int_equal(og_graph_nodes(graph, order, 2), 2);
    assert_true(order[0] == first && order[1] == last);

    for (size_t i = 0; i < COUNT_OF(engines); i++) {
        const runner r = start_runner(graph, engines[i]);
        assert_string_equal(og_session_output(r.session, 0)->name, "0");
        bind_value(r, x, (float[]){0, 2, 5});
        assert_close(execute(r), (float[]){0, 1, 4}, 3);
        stop_runner(r);
    }
    og_graph_destroy(graph);
}

TEST(assigned_uids_repeat_and_avoid_given_ones) {
    for (int round = 0; round < 2; round++) {
        og_graph *graph = new_graph();
        new_value(graph, DESC(OG_ROLE_INPUT, true, OG_FIRST_ASSIGNED_UID + 1, .dtype = OG_F32));
        og_value *x = new_input(graph, "x", SHAPE(2));
        if (round == 1)
            assert_refused(og_graph_add_op(graph, OP("Add", VALUES(x)), NULL, &last_error),
                           OG_INVALID_GRAPH, "has 1 inputs, but needs 2");
        assert_int_equal(info_of(x).uid, OG_FIRST_ASSIGNED_UID);
        assert_int_equal(info_of(apply(graph, OP("Neg", VALUES(x)))).uid,
                         OG_FIRST_ASSIGNED_UID + 2);
        og_graph_destroy(graph);
    }
}

TEST(bad_ops_are_refused_by_name) {
    og_graph *graph = new_graph(), *other = new_graph();
    og_value *x = new_input(graph, "x", SHAPE(2, 3)), *y = new_input(graph, "y", SHAPE(4));
    og_value *foreign = new_input(other, "foreign", SHAPE(4));
    og_value *made = apply(graph, OP("Relu", VALUES(x), .has_id = true, .id = 9));
    const struct {
        const og_op_desc *desc;
        og_status status;
        const char *words;
    } cases[] = {
        {NULL, OG_INVALID_ARGUMENT, "kind is NULL"},
        {OP("Rellu", VALUES(x)), OG_UNSUPPORTED, "no op 'Rellu'"},
        {OP("FusedAttention", VALUES(x, x, x)), OG_UNSUPPORTED, "only the compiler"},
        {OP("Add", VALUES(x, y), .name = "sum"), OG_INVALID_GRAPH, "node 'sum' (Add): "},
        {OP("Add", VALUES(x, NULL)), OG_INVALID_GRAPH, "input 1 is missing"},
        {OP("Add", VALUES(y, foreign)), OG_INVALID_ARGUMENT, "input 1: tensor 'foreign' belongs"},
        {OP("Add", 2), OG_INVALID_ARGUMENT, "no inputs are given"},
        {OP("Add", UIDS(5, 6), MAKES(6)), OG_INVALID_GRAPH, "cycle"},
        {OP("Neg", VALUES(x), .has_id = true, .id = 9), OG_INVALID_GRAPH, "id 9 is already in use"},
        {OP("Neg", VALUES(x), .output_count = 1, .outputs = &made), OG_INVALID_GRAPH,
         "already produced by node 9 (Relu)"},
        {OP("Neg", VALUES(x), .output_count = 1, .outputs = &y), OG_INVALID_GRAPH, "not a result"},
        {OP("Neg", VALUES(x), .output_count = 2), OG_INVALID_GRAPH, "has 2 outputs"},
        {OP("Neg", VALUES(x, x), .capture_count = 1), OG_INVALID_GRAPH, "no subgraphs"},
        {OP("Cast", VALUES(x)), OG_INVALID_GRAPH, "attribute 'to' is missing"},
        {OP("Not", VALUES(x)), OG_INVALID_GRAPH, "input 0 cannot be float32"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_refused(og_graph_add_op(graph, cases[i].desc, NULL, &last_error), cases[i].status,
                       cases[i].words);
        assert_int_equal(og_graph_nodes(graph, NULL, 0), 1);
        assert_int_equal(og_graph_values(graph, NULL, 0), 3);
    }
    og_graph_destroy(graph);
    og_graph_destroy(other);
}

TEST(bad_values_are_refused_by_name) {
    og_graph *graph = new_graph();
    new_value(graph, DESC(OG_ROLE_INPUT, true, 0, .dtype = OG_F32));
    const float data[2] = {0};
    const struct {
        const og_value_desc *desc;
        const char *words;
    } cases[] = {
        {DESC((og_role)9, .name = "v"), "tensor 'v': 9 is not a role"},
        {DESC(OG_ROLE_INPUT, .dtype = (og_dtype)99), "99 is not an element type"},
        {DESC(OG_ROLE_INPUT, DESC_SHAPE(2, -3)), "axis 1 has the length -3"},
        {DESC(OG_ROLE_INPUT, .rank = 2), "dims is NULL"},
        {DESC(OG_ROLE_RESULT, .strides = (int64_t[]){1}), "strides need a rank"},
        {DESC(OG_ROLE_CONSTANT, .data = data), "data needs a type"},
        {DESC(OG_ROLE_VARIABLE, .dtype = OG_F32, .data = data), "can have data"},
        {DESC(OG_ROLE_INPUT, DESC_SHAPE(2), .is_by_value = true), "must be a single element"},
        {DESC(OG_ROLE_CONSTANT, .dtype = OG_F32, SHAPE(2), .strides = (int64_t[]){0}, .data = data,
              .borrows_data = true),
         "must be dense"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(og_graph_add_value(graph, cases[i].desc, NULL, &last_error),
                       OG_INVALID_ARGUMENT, cases[i].words);
    assert_refused(og_graph_add_value(graph, DESC(.has_uid = true), NULL, &last_error),
                   OG_INVALID_GRAPH, "uid 0 is already in use");
    assert_int_equal(og_graph_values(graph, NULL, 0), 1);
    new_value(graph, DESC(OG_ROLE_INPUT, .name = "typeless"));
    assert_refused(og_graph_validate(graph, &last_error), OG_INVALID_GRAPH,
                   "'typeless' has no type");
    og_graph_destroy(graph);
}

TEST(default_types_convert_around_each_op) {
    og_graph *graph = typed_graph(OG_F32, OG_F32, OG_F16);
    og_value *x = new_value(graph, DESC(OG_ROLE_INPUT, DESC_SHAPE(2)));
    og_value *square = apply(graph, OP("Mul", VALUES(x, x)));
    og_value *is_less = apply(graph, OP("Less", VALUES(x, square)));
    og_value *y = apply(graph, OP("Div", VALUES(square, x)));
    assert_int_equal(info_of(y).dtype, OG_F32);
    add_output(graph, y);
    assert_true(info_of(x).dtype == OG_F16 && info_of(square).dtype == OG_F32 &&
                info_of(is_less).dtype == OG_BOOL && info_of(y).dtype == OG_F16);
    assert_true(info_of(square).is_virtual && !info_of(y).is_virtual && !info_of(x).is_virtual);

    /* 1024 and 2 in IEEE binary16, whose largest number is 65504. */
    uint16_t halves[] = {0x6400, 0x4000};
    for (size_t i = 0; i < COUNT_OF(engines); i++) {
        const runner r = start_runner(graph, engines[i]);
        bind_value(r, x, halves);
        assert_memory_equal(execute(r), halves, sizeof halves);
        stop_runner(r);
    }
    assert_ok(og_value_set_desc(square, DESC(.dtype = OG_F16), &last_error));
    const runner r = start_runner(graph, NULL);
    bind_value(r, x, halves);
    assert_memory_equal(execute(r), ((uint16_t[]){0x7C00, 0x4000}), sizeof halves);
    stop_runner(r);
    og_graph_destroy(graph);
}

TEST(a_nodes_own_compute_type_beats_the_graphs) {
    og_graph *graph = typed_graph(OG_F32, OG_F32, OG_F32);
    og_value *x = new_input(graph, "x", SHAPE(1));
    add_output(graph, apply(graph, OP("Abs", VALUES(x), .compute_dtype = OG_F16)));
    const runner r = start_runner(graph, NULL);
    bind_value(r, x, (float[]){-2049});
    assert_true(*(const float *)execute(r) == 2048);
    stop_runner(r);
    og_graph_destroy(graph);
}

TEST(a_result_keeps_its_inputs_order_of_axes) {
    og_graph *graph = new_graph();
    og_value *x = new_value(graph, DESC(OG_ROLE_INPUT, .dtype = OG_F32, SHAPE(1, 1, 2, 2),
                                        .strides = (int64_t[]){4, 1, 2, 1}));
    og_value *w = new_constant(graph, TENSOR(OG_F32, SHAPE(2, 1, 1, 1), ((float[]){1, 10})));
    og_value *y = apply(graph, OP("Relu", VALUES(apply(graph, OP("Conv", VALUES(x, w))))));
    add_output(graph, y);
    assert_strides(y, SHAPE(8, 1, 4, 2));
    assert_strides(apply(graph, OP("Transpose", VALUES(y))), SHAPE(4, 2, 1, 1));
    float result[8];
    const runner r = start_runner(graph, NULL);
    bind_value(r, x, (float[]){1, 2, 3, 4});
    bind_value(r, y, result);
    execute(r);
    assert_close(result, (float[]){1, 10, 2, 20, 3, 30, 4, 40}, 8);
    stop_runner(r);
    og_graph_destroy(graph);
}

TEST(a_broadcast_or_reversed_axis_keeps_its_place) {
    for (int64_t stride = -3; stride <= 0; stride += 3) {
        og_graph *graph = new_graph();
        og_value *x = new_value(graph, DESC(OG_ROLE_INPUT, .dtype = OG_F32, SHAPE(2, 3),
                                            .strides = (int64_t[]){stride, 1}));
        assert_strides(apply(graph, OP("Neg", VALUES(x))), SHAPE(3, 1));
        og_graph_destroy(graph);
    }
}

TEST(a_declared_shape_must_fit_and_fills_in) {
    og_graph *graph = new_graph();
    og_value *x = new_value(graph, DESC(OG_ROLE_INPUT, .dtype = OG_F32, SHAPE(OG_UNKNOWN, 3),
                                        (const char *[]){"batch", NULL}));
    og_value *y = apply(graph, OP("Relu", VALUES(x))), *z = apply(graph, OP("Neg", VALUES(y)));
    assert_shape(z, SHAPE(OG_UNKNOWN, 3));
    assert_string_equal(info_of(z).dim_names[0], "batch");
    assert_null(info_of(z).strides);
    assert_refused(og_value_set_desc(y, DESC(.name = "y", DESC_SHAPE(5, 4)), &last_error),
                   OG_INVALID_GRAPH, "tensor 'y' is declared with shape [5,4], but gets [?,3]");
    assert_string_equal(info_of(y).name, "");
    assert_ok(og_value_set_desc(y, DESC(DESC_SHAPE(5, OG_UNKNOWN)), &last_error));
    assert_shape(z, SHAPE(5, 3));
    og_graph_destroy(graph);
}

TEST(constness_and_small_constants_propagate) {
    og_graph *graph = new_graph();
    og_value *x = new_input(graph, "x", SHAPE(4, 6));
    og_value *half = new_constant(graph, TENSOR(OG_I64, SHAPE(2), ((int64_t[]){1, 6})));
    og_value *target = apply(graph, OP("Add", VALUES(half, half)));
    og_value *y = apply(graph, OP("Reshape", VALUES(x, target)));
    assert_true(info_of(target).is_constant && !info_of(y).is_constant);
    assert_shape(y, SHAPE(2, 12));
    assert_ok(og_value_set_desc(
        half, DESC(OG_ROLE_CONSTANT, .dtype = OG_I64, SHAPE(2), .data = (int64_t[]){6, 1}),
        &last_error));
    assert_shape(y, SHAPE(12, 2));

    assert_ok(
        og_value_set_desc(x, DESC(OG_ROLE_CONSTANT, .dtype = OG_F32, SHAPE(24)), &last_error));
    assert_true(info_of(y).is_constant);
    assert_ok(og_value_set_desc(half, DESC(OG_ROLE_INPUT, .dtype = OG_I64, SHAPE(2)), &last_error));
    assert_false(info_of(y).is_constant);
    assert_shape(y, SHAPE(OG_UNKNOWN, OG_UNKNOWN));
    og_value *inputs[2];
    assert_int_equal(og_graph_inputs(graph, inputs, 2), 2);
    assert_true(inputs[0] == x && inputs[1] == half);
    og_graph_destroy(graph);
}

TEST(an_input_of_open_shape_can_have_a_default) {
    og_graph *graph = new_graph();
    og_value_desc desc = {sizeof desc, OG_ROLE_INPUT, .dtype = OG_F32, SHAPE(OG_UNKNOWN),
                          .data = (float[]){1, 2}};
    assert_refused(og_graph_add_value(graph, &desc, NULL, &last_error), OG_INVALID_ARGUMENT,
                   "has shape [?], which the data's [] does not fix");
    desc.data_rank = 1;
    desc.data_dims = (int64_t[]){2};
    og_value *x = new_value(graph, &desc);
    add_output(graph, apply(graph, OP("Neg", VALUES(x))));
    og_value_desc read = {sizeof read};
    assert_ok(og_value_get_desc(x, &read, &last_error));
    assert_ok(og_value_set_desc(x, &read, &last_error));
    const runner r = start_runner(graph, NULL);
    assert_close(execute(r), (float[]){-1, -2}, 2);
    stop_runner(r);
    og_graph_destroy(graph);
}

TEST(a_scalar_by_value_is_copied_when_bound) {
    og_graph *graph = new_graph();
    og_value *x = new_input(graph, "x", SHAPE(2));
    og_value *gain = new_value(
        graph, DESC(OG_ROLE_INPUT, .dtype = OG_F32, .data = &(float){3}, .is_by_value = true));
    add_output(graph, apply(graph, OP("Mul", VALUES(x, gain))));
    const runner r = start_runner(graph, NULL);
    bind_value(r, x, (float[]){1, 2});
    assert_close(execute(r), (float[]){3, 6}, 2);
    float given = 5;
    bind_value(r, gain, &given);
    given = 0;
    assert_close(execute(r), (float[]){5, 10}, 2);
    stop_runner(r);
    og_graph_destroy(graph);
}

TEST(a_session_outlives_its_graph_and_ignores_later_edits) {
    og_graph *graph = new_graph();
    float weights[100], ones[100];
    for (int i = 0; i < 100; i++) {
        weights[i] = (float)i;
        ones[i] = 1;
    }
    og_value *x = new_input(graph, "x", SHAPE(100));
    og_node *sub = new_node(
        graph, OP("Sub", VALUES(new_constant(graph, TENSOR(OG_F32, SHAPE(100), weights)), x)));
    add_output(graph, og_node_output(sub, 0));
    const runner r = start_runner(graph, NULL);
    bind_value(r, x, ones);
    assert_ok(og_node_swap_inputs(sub, 0, 1, &last_error));
    og_graph_destroy(graph);
    weights[99] = 0;
    assert_true(((const float *)execute(r))[99] == 98);
    stop_runner(r);
}

TEST(ports_that_share_a_name_go_by_their_uids) {
    og_graph *graph = new_graph();
    og_value *a = new_value(graph, DESC(OG_ROLE_INPUT, true, 4, "twin", OG_F32));
    og_value *b = new_value(graph, DESC(OG_ROLE_INPUT, true, 5, "twin", OG_F32));
    add_output(graph, apply(graph, OP("Sub", VALUES(a, b))));
    const runner r = start_runner(graph, NULL);
    assert_string_equal(og_session_input(r.session, 0)->name, "4");
    assert_string_equal(og_session_input(r.session, 1)->name, "5");
    assert_refused(og_run_bind_uid(r.run, 6, &(float){0}, &last_error), OG_INVALID_ARGUMENT,
                   "uid 6");
    stop_runner(r);
    og_graph_destroy(graph);
}

TEST(override_shapes_makes_dimensions_upper_bounds) {
    og_graph *graph = new_graph();
    og_value *x = new_input(graph, "x", SHAPE(3));
    og_value *count = apply(graph, OP("Size", VALUES(x)));
    og_value *y =
        apply(graph, OP("Mul", VALUES(x, apply(graph, OP("CastLike", VALUES(count, x))))));
    assert_ok(og_value_set_desc(y, DESC(DESC_SHAPE(3)), &last_error));
    add_output(graph, y);
    float data[] = {1, 2, 3, 4};
    runner r = start_runner(graph, NULL);
    assert_refused(og_run_bind_input(r.run, "x", TENSOR(OG_F32, SHAPE(2), data), &last_error),
                   OG_INVALID_ARGUMENT, "expected shape [3]");
    stop_runner(r);

    const og_graph_options options = {sizeof options, .override_shapes = true};
    assert_ok(og_graph_set_options(graph, &options, &last_error));
    r = start_runner(graph, NULL);
    assert_ok(og_run_bind_input(r.run, "x", TENSOR(OG_F32, SHAPE(2), data), &last_error));
    assert_close(execute(r), (float[]){2, 4}, 2);
    assert_int_equal(og_run_output(r.run, 0)->dims[0], 2);
    assert_refused(og_run_bind_input(r.run, "x", TENSOR(OG_F32, SHAPE(4), data), &last_error),
                   OG_INVALID_ARGUMENT, "expected at most shape [3], got [4]");
    stop_runner(r);
    og_graph_destroy(graph);
}

static const char *engine_used(og_graph *graph, int64_t preferred, const char *named) {
    const og_graph_options options = {sizeof options, .has_preferred_engine = true, preferred};
    assert_ok(og_graph_set_options(graph, &options, &last_error));
    const runner r = start_runner(graph, named);
    const og_plan_report *report = NULL;
    bind_value(r, og_graph_find_named_value(graph, "x"), &(float){0});
    assert_ok(og_run_report(r.run, &report, &last_error));
    const char *engine = report->groups[0]->engine;
    stop_runner(r);
    return engine;
}

TEST(the_preferred_engine_is_only_a_wish) {
    /* A published test vector of FNV-1a. */
    assert_true((uint64_t)og_name_id("foobar") == 0x85944171F73967E8U);
    og_graph *graph = new_graph();
    add_output(graph, apply(graph, OP("Relu", VALUES(new_input(graph, "x", SHAPE(1))))));
    assert_string_equal(engine_used(graph, og_name_id("reference"), NULL), "reference");
    assert_string_equal(engine_used(graph, og_name_id("reference"), "cpu"), "cpu");
    assert_string_equal(engine_used(graph, -5, NULL), "cpu");
    og_graph_destroy(graph);
}

static og_graph *branch_of(const char *kind) {
    og_graph *branch = new_graph();
    og_value *captured = new_value(branch, DESC(OG_ROLE_INPUT, .rank = OG_UNKNOWN));
    add_output(branch, apply(branch, OP(kind, VALUES(captured))));
    return branch;
}

TEST(subgraphs_take_their_types_from_what_is_passed) {
    og_graph *graph = new_graph(), *negation = branch_of("Neg"), *root = branch_of("Sqrt");
    og_value *condition = new_value(graph, DESC(OG_ROLE_INPUT, .dtype = OG_BOOL));
    og_value *x = new_input(graph, "x", SHAPE(1));
    og_node *node = new_node(graph, OP("If", VALUES(condition, x), .capture_count = 1,
                                       OP_ATTRS(OG_GRAPH_ATTR("then_branch", negation),
                                                OG_GRAPH_ATTR("else_branch", root))));
    og_graph_destroy(negation);
    og_graph_destroy(root);
    add_output(graph, og_node_output(node, 0));
    assert_ok(og_value_set_desc(x, DESC(OG_ROLE_INPUT, .dtype = OG_F32, SHAPE(2)), &last_error));
    assert_shape(og_node_output(node, 0), SHAPE(2));

    const og_graph *inner = og_node_find_attr(node, "then_branch")->value.graph;
    og_node *inside = NULL;
    og_graph_nodes(inner, &inside, 1);
    assert_refused(og_node_remove(inside, &last_error), OG_INVALID_ARGUMENT, "its clone can");
    og_graph *changed = NULL;
    assert_ok(og_graph_clone(inner, &changed, &last_error));
    og_graph_nodes(changed, &inside, 1);
    assert_ok(
        og_value_insert_before(og_node_output(inside, 0), OP("Reciprocal"), NULL, &last_error));
    assert_ok(
        og_node_set_attrs(node, &(og_attr)OG_GRAPH_ATTR("then_branch", changed), 1, &last_error));
    og_graph_destroy(changed);

    const runner r = start_runner(graph, NULL);
    bind_value(r, x, (float[]){4, 16});
    bind_value(r, condition, &(bool){true});
    assert_close(execute(r), (float[]){-0.25F, -0.0625F}, 2);
    bind_value(r, condition, &(bool){false});
    assert_close(execute(r), (float[]){2, 4}, 2);
    stop_runner(r);
    og_graph_destroy(graph);
}

TEST(an_older_callers_struct_is_not_overrun) {
    og_graph *graph = new_graph();
    og_value_info info = {offsetof(og_value_info, name), .name = "untouched"};
    og_value_get_info(new_input(graph, "x", SHAPE(1)), &info);
    assert_int_equal(info.role, OG_ROLE_INPUT);
    assert_string_equal(info.name, "untouched");
    og_graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ops_can_come_before_what_they_read),
        cmocka_unit_test(assigned_uids_repeat_and_avoid_given_ones),
        cmocka_unit_test(bad_ops_are_refused_by_name),
        cmocka_unit_test(bad_values_are_refused_by_name),
        cmocka_unit_test(default_types_convert_around_each_op),
        cmocka_unit_test(a_nodes_own_compute_type_beats_the_graphs),
        cmocka_unit_test(a_result_keeps_its_inputs_order_of_axes),
        cmocka_unit_test(a_broadcast_or_reversed_axis_keeps_its_place),
        cmocka_unit_test(a_declared_shape_must_fit_and_fills_in),
        cmocka_unit_test(constness_and_small_constants_propagate),
        cmocka_unit_test(an_input_of_open_shape_can_have_a_default),
        cmocka_unit_test(a_scalar_by_value_is_copied_when_bound),
        cmocka_unit_test(a_session_outlives_its_graph_and_ignores_later_edits),
        cmocka_unit_test(ports_that_share_a_name_go_by_their_uids),
        cmocka_unit_test(override_shapes_makes_dimensions_upper_bounds),
        cmocka_unit_test(the_preferred_engine_is_only_a_wish),
        cmocka_unit_test(subgraphs_take_their_types_from_what_is_passed),
        cmocka_unit_test(an_older_callers_struct_is_not_overrun),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
