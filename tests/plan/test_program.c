/* What only shows from inside: the plan cache, the store, control edges and the engine interface.
 */
#include "graphs.h"

#include "engines/cpu/engine.h"
#include "engines/reference/engine.h"
#include "plan/execute.h"

enum { WIDTH = 16, MAX_PLANS = 2 };

static og_arena arena = {.allocator = &og_system_allocator};
static og_program program;

static void start(og_graph *graph, const og_engine *first) {
    const og_program_options options = {.engines = {first, &og_reference_engine},
                                        .engine_count = 2,
                                        .optimize = true,
                                        .pool = og_pool_create(&og_system_allocator, 1),
                                        .max_plans = MAX_PLANS};
    sort_and_infer(graph);
    assert_ok(og_program_init(&program, graph, &options, &last_error));
}

static int stop(void **state) {
    (void)state;
    og_program_release(&program);
    og_pool_destroy(program.options.pool);
    og_arena_release(&arena);
    return 0;
}

static og_plan *plan_for(int64_t rows) {
    const og_binding input = {.type = {OG_F32, 2, {rows, WIDTH}}, .strides = {WIDTH, 1}};
    og_plan *plan = NULL;
    assert_ok(og_program_get_plan(&program, NULL, &program.first_stage, &input, NULL, &plan,
                                  &last_error));
    og_program_drop_plan(&program, plan); /* the cache still holds it */
    return plan;
}

static og_value *add_rows(og_graph *graph) {
    return og_ir_add_input(graph, &(og_type){OG_F32, 2, {OG_DIM_UNKNOWN, WIDTH}}, "x");
}

TEST(plans_are_cached_by_recent_use_and_share_packed_weights) {
    static const float weights[WIDTH * WIDTH];
    og_graph *graph = og_ir_create(&arena);
    og_value *w =
        og_ir_add_constant(graph, &(og_literal){{OG_F32, 2, {WIDTH, WIDTH}}, weights}, "w");
    og_value *folded = add_node(graph, &og_op_tanh, "fold", w, NULL)->outputs[0];
    og_ir_add_output(graph,
                     add_node(graph, &og_op_matmul, "y", add_rows(graph), folded)->outputs[0], "y");
    start(graph, &og_cpu_engine);

    const og_plan *first = plan_for(1);
    const og_stored *packed = first->constants.items[0];
    for (int64_t rows = 2; rows < 10; rows++) {
        assert_ptr_equal(plan_for(rows)->constants.items[0], packed);
        assert_ptr_equal(plan_for(1), first);
        assert_int_equal(program.plans.count, MAX_PLANS);
        assert_int_equal(packed->holders, MAX_PLANS);
    }
    assert_int_equal(program.store.entries.count, 1); /* the folded weights were never kept */
    assert_int_equal(graph->node_count, 2);
}

TEST(pinned_nodes_run_in_order_though_equal_unread_or_fusable) {
    og_graph *graph = og_ir_create(&arena);
    og_value *x = add_rows(graph);
    og_node *a = add_node(graph, &og_op_relu, "a", x, NULL);
    og_node *b = add_node(graph, &og_op_relu, "b", x, NULL);
    og_ir_add_output(graph, add_node(graph, &og_op_neg, "c", a->outputs[0], NULL)->outputs[0], "y");
    assert_true(og_ir_add_control(graph, b, a));
    start(graph, &og_cpu_engine);

    const og_plan *plan = plan_for(3);
    assert_int_equal(plan->steps.count, 3);
    for (size_t i = 0; i < plan->steps.count; i++)
        assert_int_equal(plan->steps.items[i].origin->sources->node->name[0], "bac"[i]);
}

TEST(a_rewritten_node_lists_all_its_sources) {
    og_graph *graph = og_ir_create(&arena);
    og_value *x = add_rows(graph);
    const og_node *gate = add_node(graph, &og_op_sigmoid, "gate", x, NULL);
    const og_node *product = add_node(graph, &og_op_mul, "product", x, gate->outputs[0]);
    og_ir_add_output(graph, product->outputs[0], "y");
    start(graph, &og_cpu_engine);

    const og_node *swish = plan_for(3)->graph->first;
    assert_ptr_equal(swish->op, &og_op_swish);
    assert_ptr_equal(swish->sources->node, gate);
    assert_ptr_equal(swish->sources->next->node, product);
    assert_null(swish->sources->next->next);
}

static double cost_of_all_but_neg(const og_engine *self, const og_node *node) {
    (void)self;
    return node->op == &og_op_neg ? INFINITY : 0.5;
}

TEST(another_engine_gets_convex_partitions) {
    static og_engine engine;
    engine = og_reference_engine;
    engine.cost = cost_of_all_but_neg;
    og_graph *graph = og_ir_create(&arena);
    og_value *early = add_node(graph, &og_op_abs, "a", add_vector(graph, 2), NULL)->outputs[0];
    early = add_node(graph, &og_op_sqrt, "b", early, NULL)->outputs[0];
    og_value *outside = add_node(graph, &og_op_neg, "c", early, NULL)->outputs[0];
    og_ir_add_output(graph, add_node(graph, &og_op_mul, "d", early, outside)->outputs[0], "y");
    start(graph, &engine);
    const int partitions[] = {0, 0, 1, 2}, *expected = partitions;
    OG_FOR_NODES (node, program.first_stage.graph) {
        assert_int_equal(node->partition, *expected++);
    }

    og_runner runner = {.program = &program, .arena = {.allocator = &og_system_allocator}};
    const og_binding input = {{OG_F32, 1, {2}}, {1}, (float[]){-4, 9}};
    og_result result = {0};
    assert_ok(og_runner_execute(&runner, &input, &result, &last_error));
    assert_close(result.tensor.data, (float[]){-4, -9}, 2);
    og_runner_release(&runner);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(plans_are_cached_by_recent_use_and_share_packed_weights, stop),
        cmocka_unit_test_teardown(pinned_nodes_run_in_order_though_equal_unread_or_fusable, stop),
        cmocka_unit_test_teardown(a_rewritten_node_lists_all_its_sources, stop),
        cmocka_unit_test_teardown(another_engine_gets_convex_partitions, stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
