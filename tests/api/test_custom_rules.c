#include "custom.h"

static bool is_kind(const og_node *node, const char *kind) {
    return node != NULL && strcmp(node_info(node).kind, kind) == 0;
}

static og_node *producer_of(const og_node *node, size_t input) {
    return info_of(og_node_input(node, input)).producer;
}

static size_t times_fired(runner r, const char *name) {
    const og_plan_report *report = report_of(r);
    for (size_t i = 0; i < report->rule_count; i++)
        if (strcmp(report->rules[i].name, name) == 0)
            return report->rules[i].count;
    return 0;
}

/* A session of the CPU engine, with the input "x" bound. */
static runner start_on(const og_graph *graph, float *x, const char *disabled) {
    runner r = {0};
    const og_session_options options = {sizeof options, .disabled = disabled};
    assert_ok(og_session_open_graph(graph, &options, &r.session, &last_error));
    assert_ok(og_run_create(r.session, &r.run, &last_error));
    bind_value(r, og_graph_find_named_value(graph, "x"), x);
    return r;
}

static void assert_fires(const og_graph *graph, const char *name, size_t times,
                         const char *groups) {
    const runner r = start_on(graph, (float[16]){0}, NULL);
    assert_int_equal(times_fired(r, name), times);
    assert_groups(r, groups);
    stop_runner(r);
}

/* Pow(x, 3) -> Cube(x). */
REWRITE(use_cube) {
    og_value_desc exponent = {sizeof exponent};
    const og_status status = og_value_get_desc(og_node_input(node, 1), &exponent, err);
    if (status != OG_OK || exponent.data == NULL || element_count(og_node_input(node, 1)) != 1)
        return status;
    float power;
    memcpy(&power, exponent.data, sizeof power);
    if (power != 3)
        return OG_OK;
    return og_rewriter_add_op(rewriter, OP("Cube", VALUES(og_node_input(node, 0))), outputs, err);
}

static og_value *power_of(og_graph *graph, og_value *x, float exponent) {
    return apply(graph,
                 OP("Pow", VALUES(x, new_constant(graph, TENSOR(OG_F32, SHAPE(1), &exponent)))));
}

TEST(a_rule_goes_before_the_built_in_ones_and_can_be_switched_off) {
    add_kind(CUSTOM("Cube", 1, .fusion = OG_FUSION_ELEMENTWISE, .map = cube));
    char name[] = "use-cube", root[] = "Pow";
    add_rule(RULE(name, ROOTS(root), .rewrite = use_cube));
    name[0] = root[0] = '?';
    og_graph *graph = context_graph();
    add_output(graph, power_of(graph, power_of(graph, new_input(graph, "x", SHAPE(2)), 3), 2));
    float x[] = {2, -1};
    assert_computes(graph, x, FLOATS(64, 1));
    assert_fires(graph, "use-cube", 1, "Cube+Mul");
    assert_fires(graph, "power-to-product", 1, "Cube+Mul");

    runner r = start_on(graph, x, "gelu,use-cube");
    assert_int_equal(times_fired(r, "use-cube"), 0);
    assert_int_equal(times_fired(r, "power-to-product"), 2);
    assert_floats(execute(r), FLOATS(64, 1));
    stop_runner(r);
    r = start_on(graph, x, "power-to-product");
    assert_groups(r, "Cube+Pow");
    stop_runner(r);
    r = start_runner(graph, "reference");
    bind_value(r, og_graph_find_named_value(graph, "x"), x);
    assert_groups(r, "Pow Pow");
    stop_runner(r);
    og_graph_destroy(graph);
}

/* Neg(Neg(x)) -> x. */
REWRITE(cancel_negations) {
    if (is_kind(producer_of(node, 0), "Neg"))
        outputs[0] = og_node_input(producer_of(node, 0), 0);
    return OG_OK;
}

TEST(a_rule_leaves_pinned_nodes_alone) {
    add_rule(RULE("cancel", ROOTS("Neg"), true, .rewrite = cancel_negations));
    og_graph *graph = context_graph();
    og_node *inner = new_node(graph, OP("Neg", VALUES(new_input(graph, "x", SHAPE(2)))));
    og_node *outer = new_node(graph, OP("Neg", VALUES(og_node_output(inner, 0))));
    og_node *last = new_node(graph, OP("Abs", VALUES(og_node_output(outer, 0))));
    add_output(graph, og_node_output(last, 0));
    assert_fires(graph, "cancel", 1, "Abs");
    assert_ok(og_node_add_control(inner, last, &last_error));
    assert_fires(graph, "cancel", 1, "Neg Abs");
    assert_ok(og_node_add_control(outer, last, &last_error));
    assert_fires(graph, "cancel", 0, "Neg Neg Abs");
    og_graph_destroy(graph);
}

TEST(a_rule_that_rounds_differently_keeps_to_float32) {
    add_rule(RULE("rounds", ROOTS("Neg"), false, .rewrite = cancel_negations));
    add_rule(RULE("exact", ROOTS("Neg"), true, .rewrite = cancel_negations));
    const og_dtype dtypes[] = {OG_F32, OG_I32, OG_F16, OG_F64};
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        og_graph *graph = context_graph();
        og_value *x = new_value(graph, DESC(OG_ROLE_INPUT, .name = "x", .dtype = dtypes[i]));
        add_output(graph, apply(graph, OP("Neg", VALUES(apply(graph, OP("Neg", VALUES(x)))))));
        const runner r = start_runner(graph, NULL);
        bind_value(r, x, &(double){0});
        assert_int_equal(times_fired(r, "rounds"), i < 2);
        assert_int_equal(times_fired(r, "exact"), i >= 2);
        stop_runner(r);
        og_graph_destroy(graph);
    }
}

/* Notes "Kind(its first input's producer)", after a star if the node is internal. */
REWRITE(take_note) {
    char *text = state;
    const og_node *before = producer_of(node, 0);
    sprintf(text + strlen(text), "%s%s:%s(%s) ", node_info(node).is_internal ? "*" : "",
            node_info(node).name, node_info(node).kind,
            before != NULL ? node_info(before).kind : "");
    return OG_OK;
}

TEST(each_node_is_offered_once_as_written_and_so_is_what_the_compiler_makes) {
    char notes[256] = "";
    add_rule(RULE("note", ROOTS("Gemm", "MatMul", "Sigmoid", "Swish"), true, notes, take_note));
    og_graph *graph = context_graph();
    og_value *x = new_input(graph, "x", SHAPE(2, 2));
    og_value *y = apply(graph, OP("Gemm", VALUES(x, x), .name = "g"));
    og_value *gate = apply(graph, OP("Sigmoid", VALUES(y), .name = "s"));
    add_output(graph, apply(graph, OP("Mul", VALUES(y, gate), .name = "m")));
    assert_fires(graph, "silu", 1, "MatMul+Swish");
    assert_string_equal(notes, "g:Gemm() s:Sigmoid(Gemm) *g:MatMul() *s:Swish(MatMul) ");
    og_graph_destroy(graph);
}

/* Uses every getter on the root and on all next to it, and tries to change them. */
REWRITE(inspect) {
    og_value *x = og_node_input(node, 0), *y = og_node_output(node, 0);
    og_consumer readers[2];
    og_value_desc desc = {sizeof desc};
    uint64_t hash;
    size_t attr_count;
    bool is_equal = false, has_equal_attrs = false;
    assert_int_equal(og_value_consumers(x, readers, 2), 2);
    assert_true(readers[0].node == node && readers[1].input_index == 1);
    assert_true(info_of(x).role == OG_ROLE_INPUT && !info_of(y).is_constant);
    assert_shape(y, SHAPE(3));
    assert_ok(og_value_get_desc(x, &desc, err));
    assert_null(desc.data);
    assert_ok(og_value_get_desc(y, &desc, err));
    assert_int_equal(og_node_controls(node, NULL, 0), 0);
    assert_string_equal(og_node_attrs(node, &attr_count)->name, "alpha");
    assert_ok(og_node_hash(node, OG_COMPARE_ALL, &hash, err));
    assert_ok(og_node_equal(node, state, OG_COMPARE_STRUCTURE, &is_equal, err));
    assert_ok(og_node_attrs_equal(node, state, NULL, 0, &has_equal_attrs, err));
    assert_true(is_equal && has_equal_attrs);
    assert_refused(og_node_set_input(readers[0].node, 0, y, &last_error), OG_INVALID_ARGUMENT,
                   "the compiler's graph cannot be edited");
    assert_refused(og_value_replace_uses(y, x, &last_error), OG_INVALID_ARGUMENT,
                   "cannot be edited");
    outputs[0] = x;
    return OG_OK;
}

TEST(the_compilers_graph_can_be_read_but_not_edited) {
    og_graph *graph = context_graph();
    og_value *x = new_input(graph, "x", SHAPE(3));
    og_node *root = new_node(graph, OP("Elu", VALUES(x), OP_ATTRS(OG_FLOAT_ATTR("alpha", 2))));
    add_output(graph, apply(graph, OP("Add", VALUES(og_node_output(root, 0), x))));
    add_rule(RULE("inspect", ROOTS("Elu"), true, root, inspect));
    assert_fires(graph, "inspect", 1, "Add");
    og_graph_destroy(graph);
}

/* Split into three -> only the read parts, each doubled so that it shows. */
REWRITE(double_parts) {
    if (node_info(node).is_internal)
        return OG_OK;
    size_t count;
    const og_attr *attrs = og_node_attrs(node, &count);
    og_value *parts[3];
    const og_op_desc *split = OP("Split", VALUES(og_node_input(node, 0)), .attr_count = count,
                                 .attrs = attrs, .output_count = 3);
    const og_status status = og_rewriter_add_op(rewriter, split, parts, err);
    for (size_t i = 0; i < 3 && status == OG_OK; i++)
        if (og_value_consumers(og_node_output(node, i), NULL, 0) > 0)
            outputs[i] = emit(rewriter, OP("Add", VALUES(parts[i], parts[i])));
    return status;
}

TEST(a_root_may_have_several_outputs) {
    add_rule(RULE("double", ROOTS("Split"), .rewrite = double_parts));
    og_graph *graph = context_graph();
    const og_node *split = new_node(graph, OP("Split", VALUES(new_input(graph, "x", SHAPE(3))),
                                              OP_ATTRS(OG_INT_ATTR("num_outputs", 3))));
    add_output(graph,
               apply(graph, OP("Sub", VALUES(og_node_output(split, 2), og_node_output(split, 0)))));
    const runner r = start_on(graph, (float[]){1, 10, 100}, NULL);
    assert_floats(execute(r), FLOATS(198));
    stop_runner(r);
    add_output(graph, og_node_output(split, 1));
    assert_refused(try_to_run(graph, NULL, (float[3]){0}), OG_INVALID_GRAPH,
                   "rule 'double' at node #0 (Split): output 1 has no replacement");
    og_graph_destroy(graph);
}

/* Pretends that the root is always 0, 1, 2, ..., by way of a constant that is computed. */
REWRITE(make_constant) {
    const og_value_info y = info_of(og_node_output(node, 0));
    const float count = (float)element_count(og_node_output(node, 0));
    og_value *shape = NULL;
    const og_status status = og_rewriter_add_constant(
        rewriter, TENSOR(OG_I64, SHAPE(y.rank), (void *)y.dims), &shape, err);
    og_value *range =
        emit(rewriter, OP("Range", VALUES(emit_scalar(rewriter, 0), emit_scalar(rewriter, count),
                                          emit_scalar(rewriter, 1))));
    outputs[0] = emit(rewriter, OP("Reshape", VALUES(range, shape)));
    return status;
}

TEST(a_replacement_may_be_a_constant) {
    add_rule(RULE("constant", ROOTS("Sin"), .rewrite = make_constant));
    for (int64_t side = 2; side <= 10; side += 8) {
        og_graph *graph = context_graph();
        og_value *y = apply(graph, OP("Sin", VALUES(new_input(graph, "x", SHAPE(side, side)))));
        og_value *turned = apply(graph, OP("Transpose", VALUES(y)));
        og_value *product =
            apply(graph, OP("Elu", VALUES(apply(graph, OP("MatMul", VALUES(y, turned))))));
        og_value *flat =
            apply(graph, OP("Flatten", VALUES(turned), OP_ATTRS(OG_INT_ATTR("axis", 0))));
        add_output(graph, flat);
        add_output(graph, product);
        const runner r = start_on(graph, (float[100]){0}, NULL);
        assert_floats(execute(r), FLOATS(0, (float)side));
        assert_floats(og_run_output(r.run, 1)->data, FLOATS(side == 2 ? 1 : 285));
        stop_runner(r);
        og_graph_destroy(graph);
    }
}

TEST(a_rule_applies_inside_a_branch) {
    add_rule(RULE("cancel", ROOTS("Neg"), true, .rewrite = cancel_negations));
    og_graph *graph = context_graph(), *branch = unary_graph("Neg");
    og_value *x = new_input(graph, "x", SHAPE(3));
    og_value *which = apply(graph, OP("IsNaN", VALUES(apply(graph, OP("ReduceMax", VALUES(x))))));
    og_value *y = apply(graph, OP("If", VALUES(which, x), .capture_count = 1,
                                  OP_ATTRS(OG_GRAPH_ATTR("then_branch", branch),
                                           OG_GRAPH_ATTR("else_branch", branch))));
    add_output(graph, apply(graph, OP("Neg", VALUES(y))));
    assert_fires(graph, "cancel", 1, "ReduceMax+IsNaN");
    assert_computes(graph, (float[]){1, 2, 3}, FLOATS(1, 2, 3));
    og_graph_destroy(graph);
    og_graph_destroy(branch);
}

TEST(a_rule_that_reaches_back_past_a_write_reads_the_old_version) {
    add_rule(RULE("cancel", ROOTS("Neg"), true, .rewrite = cancel_negations));
    og_graph *graph = context_graph();
    og_value *v =
        new_value(graph, DESC(OG_ROLE_VARIABLE, .name = "x", .dtype = OG_F32, DESC_SHAPE(2)));
    og_value *negated = apply(graph, OP("Neg", VALUES(v)));
    og_value *next = apply(graph, OP("Assign", VALUES(v, apply(graph, OP("Mul", VALUES(v, v))))));
    og_value *old = apply(graph, OP("Neg", VALUES(negated)));
    add_output(graph, apply(graph, OP("Sub", VALUES(next, old))));
    float x[] = {3, 5};
    const runner r = start_on(graph, x, NULL);
    assert_int_equal(times_fired(r, "cancel"), 1);
    assert_floats(execute(r), FLOATS(9 - 3, 25 - 5));
    assert_floats(execute(r), FLOATS(81 - 9, 625 - 25));
    assert_floats(x, FLOATS(81, 625));
    stop_runner(r);
    og_graph_destroy(graph);
}

/* Builds the root again, under the kind that is its state, with its inputs the other way round. */
REWRITE(swap_inputs) {
    outputs[0] = emit(rewriter, OP(state, VALUES(og_node_input(node, 1), og_node_input(node, 0))));
    return OG_OK;
}

/* Max(a, b) -> Max(Max(a, b), Max(a, b)), which never settles. */
REWRITE(multiply) {
    og_value *inputs[] = {og_node_input(node, 0), og_node_input(node, 1)};
    og_value *a = emit(rewriter, OP("Max", 2, inputs)), *b = emit(rewriter, OP("Max", 2, inputs));
    outputs[0] = emit(rewriter, OP("Max", VALUES(a, b)));
    return OG_OK;
}

TEST(rules_that_never_settle_end_and_leave_others_their_turn) {
    add_kind(CUSTOM("Plus", 2, .state = "Add", .expand = swap_inputs));
    add_rule(RULE("again", ROOTS("Mul"), true, "Mul", swap_inputs));
    add_rule(RULE("unexpand", ROOTS("Add"), true, "Plus", swap_inputs));
    add_rule(RULE("cancel", ROOTS("Neg"), true, .rewrite = cancel_negations));
    add_rule(RULE("multiply", ROOTS("Max"), true, .rewrite = multiply));
    og_graph *graph = context_graph();
    og_value *x = new_input(graph, "x", SHAPE(2));
    og_value *y = apply(graph, OP("Add", VALUES(apply(graph, OP("Mul", VALUES(x, x))), x)));
    y = apply(graph, OP("Neg", VALUES(apply(graph, OP("Neg", VALUES(y))))));
    add_output(graph, y);
    assert_fires(graph, "cancel", 1, "Mul+Add");
    assert_computes(graph, (float[]){2, 3}, FLOATS(6, 12));
    y = apply(graph, OP("Max", VALUES(y, x)));
    assert_ok(
        og_graph_set_output(graph, 0, &(og_output_desc){sizeof(og_output_desc), y}, &last_error));
    assert_computes(graph, (float[]){2, 3}, FLOATS(6, 12));
    og_graph_destroy(graph);
}

TEST(bad_rules_are_refused) {
    add_rule(RULE("taken", ROOTS("Neg"), .rewrite = multiply));
    add_kind(CUSTOM("Effect", 1, .has_effects = true, .kernel = reverse));
    const size_t bytes = book.live_bytes;
    const struct {
        const og_custom_rule *rule;
        og_status status;
        const char *words;
    } cases[] = {
        {NULL, OG_INVALID_ARGUMENT, "has no name"},
        {RULE("a,b", ROOTS("Neg"), .rewrite = multiply), OG_INVALID_ARGUMENT, "a name has only"},
        {RULE("taken", ROOTS("Abs"), .rewrite = multiply), OG_INVALID_ARGUMENT,
         "rule 'taken': is already registered"},
        {RULE("gelu", ROOTS("Abs"), .rewrite = multiply), OG_INVALID_ARGUMENT, "is built in"},
        {RULE("winograd", ROOTS("Abs"), .rewrite = multiply), OG_INVALID_ARGUMENT, "is built in"},
        {RULE("a", ROOTS("Neg")), OG_INVALID_ARGUMENT, "rewrite is NULL"},
        {RULE("a", 1, .rewrite = multiply), OG_INVALID_ARGUMENT, "has no roots"},
        {RULE("a", ROOTS("Neg", NULL), .rewrite = multiply), OG_INVALID_ARGUMENT, "kind is NULL"},
        {RULE("a", ROOTS("Nag"), .rewrite = multiply), OG_UNSUPPORTED, "no op 'Nag'"},
        {RULE("a", ROOTS("Neg", "Sum"), .rewrite = multiply), OG_UNSUPPORTED,
         "Sum cannot be a root: it is replaced by other ops"},
        {RULE("a", ROOTS("If"), .rewrite = multiply), OG_UNSUPPORTED, "replaced by other ops"},
        {RULE("a", ROOTS("Shape"), .rewrite = multiply), OG_UNSUPPORTED, "folded"},
        {RULE("a", ROOTS("Range"), .rewrite = multiply), OG_UNSUPPORTED, "folded"},
        {RULE("a", ROOTS("Assign"), .rewrite = multiply), OG_UNSUPPORTED, "it has effects"},
        {RULE("a", ROOTS("Effect"), .rewrite = multiply), OG_UNSUPPORTED, "it has effects"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(og_register_rule(context, cases[i].rule, &last_error), cases[i].status,
                       cases[i].words);
    assert_int_equal(book.live_bytes, bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_CONTEXT(a_rule_goes_before_the_built_in_ones_and_can_be_switched_off),
        IN_CONTEXT(a_rule_leaves_pinned_nodes_alone),
        IN_CONTEXT(a_rule_that_rounds_differently_keeps_to_float32),
        IN_CONTEXT(each_node_is_offered_once_as_written_and_so_is_what_the_compiler_makes),
        IN_CONTEXT(the_compilers_graph_can_be_read_but_not_edited),
        IN_CONTEXT(a_root_may_have_several_outputs),
        IN_CONTEXT(a_replacement_may_be_a_constant),
        IN_CONTEXT(a_rule_applies_inside_a_branch),
        IN_CONTEXT(a_rule_that_reaches_back_past_a_write_reads_the_old_version),
        IN_CONTEXT(rules_that_never_settle_end_and_leave_others_their_turn),
        IN_CONTEXT(bad_rules_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
