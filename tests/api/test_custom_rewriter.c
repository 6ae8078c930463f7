/* Expansions, and the rewriter that they share with rules. */
#include "custom.h"

#include "ir/graph.h"

/* Power(x) = x * Power(x), with "n" one lower. */
REWRITE(expand_power) {
    og_value *x = og_node_input(node, 0);
    const int64_t n = attr_of(node, "n").i;
    og_value *rest =
        n == 1 ? emit_scalar(rewriter, 1)
               : emit(rewriter, OP("Power", VALUES(x), OP_ATTRS(OG_INT_ATTR("n", n - 1))));
    outputs[0] = emit(rewriter, OP("Mul", VALUES(x, rest)));
    return OG_OK;
}

static void add_power(void) {
    add_kind(CUSTOM("Power", 1, SCHEMAS(SCHEMA("n", OG_KIND_INT, .default_value.i = 3)),
                    .expand = expand_power));
}

TEST(an_expansion_is_fused_and_folded_as_if_it_had_been_written) {
    add_power();
    og_graph *graph = context_graph();
    og_value *x = new_input(graph, "x", SHAPE(2));
    og_value *two = new_constant(graph, TENSOR(OG_F32, SHAPE(1), &(float){2}));
    og_value *eight = apply(graph, OP("Power", VALUES(two)));
    add_output(graph,
               apply(graph, OP("Add", VALUES(apply(graph, OP("Power", VALUES(x), .name = "cube")),
                                             eight))));
    assert_computes(graph, (float[]){3, -1}, FLOATS(35, 7));
    const runner r = start_runner(graph, NULL);
    bind_value(r, x, (float[2]){0});
    assert_groups(r, "Mul+Mul+Add");
    assert_string_equal(report_of(r)->groups[0]->name, "cube");
    stop_runner(r);
    og_graph_destroy(graph);
}

TEST(an_expansion_without_end_is_refused) {
    add_power();
    for (int is_constant = 0; is_constant < 2; is_constant++) {
        og_graph *graph = context_graph();
        og_value *x = is_constant ? new_constant(graph, TENSOR(OG_F32, SHAPE(1), &(float){2}))
                                  : new_input(graph, "x", SHAPE(1));
        add_output(graph, apply(graph, OP("Power", VALUES(x), OP_ATTRS(OG_INT_ATTR("n", 0)))));
        FOR_ENGINES(engine) {
            assert_refused(try_to_run(graph, engine, &(float){1}), OG_UNSUPPORTED,
                           "expansions nest more than 48 deep");
            assert_non_null(strstr(last_error.message, "node #0 (Power): expanding Power: "));
        }
        og_graph_destroy(graph);
    }
}

/* Always(x) = If(true) with its "body" for both branches. */
REWRITE(expand_always) {
    const og_graph *body = attr_of(node, "body").graph;
    og_value *yes = NULL;
    const og_status status = og_rewriter_add_constant(
        rewriter, &(og_tensor){sizeof(og_tensor), OG_BOOL, .data = &(uint8_t){7}}, &yes, err);
    outputs[0] =
        emit(rewriter,
             OP("If", VALUES(yes, og_node_input(node, 0)), .capture_count = 1,
                OP_ATTRS(OG_GRAPH_ATTR("then_branch", body), OG_GRAPH_ATTR("else_branch", body))));
    return status;
}

TEST(an_expansion_may_use_the_roots_subgraphs) {
    add_power();
    add_kind(
        CUSTOM("Always", 1, SCHEMAS(SCHEMA("body", OG_KIND_GRAPH, true)), .expand = expand_always));
    og_graph *graph = context_graph(), *body = unary_graph("Power");
    og_value *x = new_input(graph, "x", SHAPE(3));
    add_output(graph, apply(graph, OP("Always", VALUES(x), OP_ATTRS(OG_GRAPH_ATTR("body", body)))));
    og_graph_destroy(body);
    assert_computes(graph, (float[]){1, 2, 3}, FLOATS(1, 8, 27));
    og_graph_destroy(graph);
}

enum { WIDTH = 64 };

/* x times two matrices that come from one reused buffer, and differ from plan to plan. */
REWRITE(expand_scaling) {
    static float matrix[WIDTH][WIDTH];
    const og_tensor *tensor = TENSOR(OG_F32, SHAPE(WIDTH, WIDTH), matrix);
    og_value *x = og_node_input(node, 0), *first = NULL;
    for (int i = 0; i < WIDTH; i++)
        matrix[i][i] = (float)info_of(x).dims[0];
    const og_status status = og_rewriter_add_constant(rewriter, tensor, &first, err);
    const og_value *twin =
        emit(rewriter, OP("Constant", OP_ATTRS(OG_TENSOR_ATTR("value", tensor))));
    assert_true(twin == NULL || og_key_equal(first->key, twin->key));
    for (int i = 0; i < WIDTH; i++)
        matrix[i][i] += 10;
    og_value *second = emit(rewriter, OP("Constant", OP_ATTRS(OG_TENSOR_ATTR("value", tensor))));
    outputs[0] = emit(rewriter,
                      OP("MatMul", VALUES(emit(rewriter, OP("MatMul", VALUES(x, first))), second)));
    return status;
}

TEST(what_a_rewriter_copies_is_known_by_its_contents) {
    add_kind(CUSTOM("Scale", 1, .expand = expand_scaling));
    og_graph *graph = context_graph();
    add_output(graph,
               apply(graph, OP("Scale", VALUES(new_input(graph, "x", SHAPE(OG_UNKNOWN, WIDTH))))));
    runner r = {0};
    const og_session_options options = {sizeof options, .max_plans = 1};
    assert_ok(og_session_open_graph(graph, &options, &r.session, &last_error));
    assert_ok(og_run_create(r.session, &r.run, &last_error));
    float x[4 * WIDTH] = {1};
    for (int round = 0; round < 12; round++) {
        const int rows = 1 + round % 4;
        assert_ok(
            og_run_bind_input(r.run, "x", TENSOR(OG_F32, SHAPE(rows, WIDTH), x), &last_error));
        assert_floats(execute(r), FLOATS((float)(rows * (rows + 10))));
    }
    stop_runner(r);
    og_graph_destroy(graph);
}

typedef enum misdeed {
    FAILS,
    GIVES_NO_CAUSE,
    ONLY_BUILDS,
    CHANGES_SHAPE,
    CHANGES_TYPE,
    GIVES_OWN_OUTPUT,
    READS_A_LATER_VALUE,
    READS_ANOTHER_GRAPH,
    LEAVES_A_SHAPE_OPEN,
    WRITES,
    HAS_EFFECTS,
    ADDS_A_BAD_CONSTANT,
    ADDS_THE_GIVEN_OP
} misdeed;

typedef struct plot {
    misdeed deed;
    og_status status;
    const char *words;
    const og_op_desc *op; /* gets the root's input */
} plot;

static og_value *foreign_value;

static og_value *do_wrong(const plot *p, const og_node *node, og_rewriter *rewriter) {
    og_value *x = og_node_input(node, 0), *own = og_node_output(node, 0);
    og_consumer reader;
    og_value_consumers(own, &reader, 1);
    og_op_desc op = p->op != NULL ? *p->op : (og_op_desc){0};
    op.inputs = op.input_count == 1 ? &x : NULL;
    switch (p->deed) {
    case CHANGES_SHAPE:
        return emit_scalar(rewriter, 1);
    case CHANGES_TYPE:
        return emit(rewriter, OP("IsNaN", VALUES(x)));
    case GIVES_OWN_OUTPUT:
        return own;
    case READS_A_LATER_VALUE:
        return emit(rewriter, OP("Add", VALUES(x, og_node_output(reader.node, 0))));
    case READS_ANOTHER_GRAPH:
        return foreign_value;
    case LEAVES_A_SHAPE_OPEN:
        return emit(rewriter, OP("Reshape", VALUES(x, emit(rewriter, OP("ArgMax", VALUES(x))))));
    case WRITES:
        return emit(rewriter, OP("Assign", VALUES(x, x)));
    case HAS_EFFECTS:
        return emit(rewriter, OP("Effect", VALUES(x)));
    case ADDS_A_BAD_CONSTANT:
        return og_rewriter_add_constant(rewriter, TENSOR(OG_F32, SHAPE(3), NULL), &own, NULL) ? x
                                                                                              : own;
    case ADDS_THE_GIVEN_OP: /* and carries on as if that had worked */
        emit(rewriter, &op);
        assert_null(emit_scalar(rewriter, 1));
        return x;
    default:
        emit(rewriter, OP("Neg", VALUES(x)));
        return NULL;
    }
}

REWRITE(misbehave) {
    const plot *p = state;
    outputs[0] = do_wrong(p, node, rewriter);
    if (p->deed == FAILS)
        return fail_with(err, p->status, p->words);
    return p->deed == GIVES_NO_CAUSE ? p->status : OG_OK;
}

static void assert_blamed(const char *kind, const char *engine, const plot *p, const char *place) {
    og_graph *graph = context_graph();
    og_value *y = apply(graph, OP(kind, VALUES(new_input(graph, "x", SHAPE(3))), .name = "root"));
    add_output(graph, apply(graph, OP("Exp", VALUES(y))));
    assert_refused(try_to_run(graph, engine, (float[3]){0}), p->status, p->words);
    assert_memory_equal(last_error.message, place, strlen(place));
    og_graph_destroy(graph);
}

TEST(a_callback_that_misbehaves_is_named) {
    plot current;
    add_kind(CUSTOM("Effect", 1, .has_effects = true, .kernel = reverse));
    add_kind(CUSTOM("Bad", 1, .state = &current, .expand = misbehave));
    add_rule(RULE("bad", ROOTS("Abs"), .state = &current, .rewrite = misbehave));
    og_graph *other = context_graph();
    foreign_value = new_input(other, "x", SHAPE(3));
    const misdeed adds = ADDS_THE_GIVEN_OP;
    const plot plots[] = {
        {FAILS, OG_IO_ERROR, "the table is missing"},
        {GIVES_NO_CAUSE, OG_UNSUPPORTED, "the callback failed, and gave no cause"},
        {CHANGES_SHAPE, OG_INVALID_GRAPH, "is float32[3], but its replacement is float32[]"},
        {CHANGES_TYPE, OG_INVALID_GRAPH, "its replacement is bool[3]"},
        {GIVES_OWN_OUTPUT, OG_INVALID_GRAPH, "replacement 0 could make a cycle"},
        {READS_A_LATER_VALUE, OG_INVALID_GRAPH, "adding Add: input 1 could make a cycle"},
        {READS_ANOTHER_GRAPH, OG_INVALID_GRAPH, "was not built here"},
        {LEAVES_A_SHAPE_OPEN, OG_UNSUPPORTED, "input 1 decides a shape, so it must be constant"},
        {WRITES, OG_UNSUPPORTED, "cannot write to a variable"},
        {HAS_EFFECTS, OG_UNSUPPORTED, "has effects, but the root has none"},
        {ADDS_A_BAD_CONSTANT, OG_INVALID_ARGUMENT, "adding a constant: data is NULL"},
        {adds, OG_INVALID_ARGUMENT, "struct_size is not set"},
        {adds, OG_UNSUPPORTED, "no op 'Nag'", OP("Nag", 1)},
        {adds, OG_UNSUPPORTED, "only the compiler", OP("FusedAttention", 1)},
        {adds, OG_INVALID_GRAPH, "has 1 inputs, but needs 2", OP("Add", 1)},
        {adds, OG_INVALID_ARGUMENT, "no inputs are given", OP("Add", 2)},
        {adds, OG_INVALID_GRAPH, "input 0 cannot be float32", OP("Not", 1)},
        {adds, OG_INVALID_GRAPH, "has 2 outputs", OP("Neg", 1, .output_count = 2)},
        {adds, OG_INVALID_GRAPH, "no subgraphs", OP("Neg", 1, .capture_count = 1)},
        {adds, OG_INVALID_ARGUMENT, "or compute type", OP("Neg", 1, .compute_dtype = OG_F16)},
        {adds, OG_INVALID_GRAPH, "attribute 'to' is missing", OP("Cast", 1)},
        {adds, OG_INVALID_GRAPH, "unknown attribute 'a'",
         OP("Neg", 1, OP_ATTRS(OG_INT_ATTR("a", 1)))},
        {adds, OG_INVALID_ARGUMENT, "attribute 'perm': has 1 items at NULL",
         OP("Transpose", 1, OP_ATTRS(OG_INTS_ATTR("perm", NULL, 1)))},
        {adds, OG_UNSUPPORTED, "is not one of the root's subgraphs",
         OP("If", OP_ATTRS(OG_GRAPH_ATTR("then_branch", other)))},
    };
    const char *by_rule = "rule 'bad' at node 'root' (Abs): ";
    const char *by_op = "node 'root' (Bad): expanding Bad: ";
    for (size_t i = 0; i < COUNT_OF(plots); i++) {
        current = plots[i];
        assert_blamed("Abs", "cpu", &current, by_rule);
        assert_blamed("Bad", "cpu", &current, by_op);
        assert_blamed("Bad", "reference", &current, by_op);
    }
    current = (plot){ONLY_BUILDS, OG_INVALID_GRAPH, "built something, and then declined"};
    assert_blamed("Abs", "cpu", &current, by_rule);
    current.words = "output 0 has no replacement";
    assert_blamed("Bad", "cpu", &current, by_op);
    og_graph_destroy(other);
}

/* Reverse(x) -> Power(x) + Reverse(x), for those that the caller wrote. */
REWRITE(add_a_power) {
    og_value *x = og_node_input(node, 0);
    if (node_info(node).is_internal)
        return OG_OK;
    og_value *reversed = emit(rewriter, OP("Reverse", VALUES(x)));
    outputs[0] =
        emit(rewriter, OP("Add", VALUES(emit(rewriter, OP("Power", VALUES(x))), reversed)));
    return OG_OK;
}

static og_status register_kinds(og_context *own) {
    static float table[2000];
    const og_attr_schema attrs[] = {
        SCHEMA("n", OG_KIND_INT, .default_value.i = 3),
        SCHEMA("mode", OG_KIND_STRING, .choices = (const char *[]){"a", "b", NULL}),
        SCHEMA("table", OG_KIND_TENSOR,
               .default_value.tensor = TENSOR(OG_F32, SHAPE(2000), table))};
    const og_custom_op *ops[] = {
        CUSTOM("Power", 1, .attr_count = 3, .attrs = attrs, .expand = expand_power),
        CUSTOM("Reverse", 1, .fusion = OG_FUSION_INJECTIVE, .kernel = reverse),
        CUSTOM("Cube", 1, .fusion = OG_FUSION_ELEMENTWISE, .map = cube),
        CUSTOM("Scale", 1, .expand = expand_scaling)};
    og_status status = OG_OK;
    for (size_t i = 0; i < COUNT_OF(ops) && status == OG_OK; i++)
        status = og_register_op(own, ops[i], &last_error);
    return status != OG_OK
               ? status
               : og_register_rule(own, RULE("add", ROOTS("Reverse"), .rewrite = add_a_power),
                                  &last_error);
}

static og_status build_and_run(og_graph *graph) {
    static float x[WIDTH];
    og_value *y = NULL, *folded = NULL;
    og_node *node = NULL;
    og_status status = og_graph_add_input(graph, "x", OG_F32, SHAPE(1, WIDTH), &y, &last_error);
    if (status == OG_OK)
        status = og_graph_add_constant(graph, NULL, TENSOR(OG_F32, SHAPE(WIDTH), x), &folded,
                                       &last_error);
    const char *const kinds[] = {"Power", "Reverse", "Scale", "Reverse", "Cube"};
    for (size_t i = 0; i < COUNT_OF(kinds) && status == OG_OK; i++) {
        og_value **chain = i < 2 ? &folded : &y;
        status = og_graph_add_op(graph, OP(kinds[i], 1, chain), &node, &last_error);
        if (status == OG_OK)
            status = og_graph_add_output(graph, *chain = og_node_output(node, 0), &last_error);
    }
    return status == OG_OK ? try_to_run(graph, NULL, x) : status;
}

TEST(each_allocation_may_fail) {
    og_status status = OG_NO_MEMORY;
    size_t failing = 0;
    while (status != OG_OK) {
        ledger own_book = {.failing_request = ++failing};
        og_context *own = NULL;
        og_graph *graph = NULL;
        status = ledger_context(&own_book, 1, &own, &last_error);
        if (status == OG_OK)
            status = register_kinds(own);
        if (status == OG_OK)
            status = og_graph_create(own, NULL, &graph, &last_error);
        if (status == OG_OK)
            status = build_and_run(graph);
        og_graph_destroy(graph);
        og_context_destroy(own);
        assert_int_equal(status, own_book.requests < failing ? OG_OK : OG_NO_MEMORY);
        assert_int_equal(own_book.live_bytes, 0);
    }
    assert_true(failing > 40);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_CONTEXT(an_expansion_is_fused_and_folded_as_if_it_had_been_written),
        IN_CONTEXT(an_expansion_without_end_is_refused),
        IN_CONTEXT(an_expansion_may_use_the_roots_subgraphs),
        IN_CONTEXT(what_a_rewriter_copies_is_known_by_its_contents),
        IN_CONTEXT(a_callback_that_misbehaves_is_named),
        cmocka_unit_test(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
