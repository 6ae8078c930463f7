/* The contracts of the partition API, and of inputs that are constant. */
#include "api/partitions.h"
#include "ledger.h"
#include "survive.h"

#include <pthread.h>

enum { CHANNELS = 16, PIXELS = 6, SIZE = CHANNELS * PIXELS, WEIGHTS = CHANNELS * CHANNELS };
#define IMAGE SHAPE(1, CHANNELS, 2, 3)
#define FILTER SHAPE(CHANNELS, CHANNELS, 1, 1)

/* y = Relu(Conv(x, w) + residual), for a batch of any size. The ops have the ids 1, 2 and 3. */
typedef struct block {
    og_graph *graph;
    og_value *x, *w, *residual;
    float xs[SIZE], ws[WEIGHTS], residuals[SIZE], expected[SIZE];
} block;

static void compute_expected(block *b) {
    for (int i = 0; i < SIZE; i++) {
        float sum = b->residuals[i];
        for (int k = 0; k < CHANNELS; k++)
            sum += b->ws[i / PIXELS * CHANNELS + k] * b->xs[k * PIXELS + i % PIXELS];
        b->expected[i] = fmaxf(sum, 0);
    }
}

static void build_block(block *b, og_context *context) {
    assert_ok(og_graph_create(context, NULL, &b->graph, &last_error));
    b->x = new_input(b->graph, "x", SHAPE(OG_UNKNOWN, CHANNELS, 2, 3));
    b->w = new_value(b->graph, DESC(OG_ROLE_CONSTANT, .name = "w", OG_F32, FILTER));
    b->residual = new_input(b->graph, "residual", SHAPE(OG_UNKNOWN, CHANNELS, 2, 3));
    og_value *y = apply(b->graph, OP("Conv", VALUES(b->x, b->w), .has_id = true, .id = 1));
    y = apply(b->graph, OP("Add", VALUES(y, b->residual), .has_id = true, .id = 2));
    add_output(b->graph, apply(b->graph, OP("Relu", VALUES(y), .has_id = true, .id = 3)));
    for (int i = 0; i < SIZE; i++) {
        b->xs[i] = sinf((float)i);
        b->residuals[i] = cosf((float)i);
    }
    for (int i = 0; i < WEIGHTS; i++)
        b->ws[i] = (float)(i % 7 - 3);
    compute_expected(b);
}

static og_status try_block(const og_partitioning *all, float *weights, const og_tensor *output,
                           og_compiled_partition **out_compiled) {
    const og_tensor *image = TENSOR(OG_F32, IMAGE, NULL);
    return og_partition_compile(all, 0, TENSORS(image, TENSOR(OG_F32, FILTER, weights), image),
                                &output, NULL, out_compiled, &last_error);
}

/* Destroys the graph, which the result must not need. */
static og_compiled_partition *compile_block(block *b, float *weights, const og_tensor *output) {
    og_partitioning *all = divide(b->graph, OG_PARTITION_FUSION);
    og_compiled_partition *compiled = NULL;
    assert_ok(try_block(all, weights, output, &compiled));
    og_partitioning_destroy(all);
    og_graph_destroy(b->graph);
    return compiled;
}

static og_status execute_block(block *b, og_compiled_partition *compiled, float *y,
                               void *workspace) {
    return og_compiled_partition_execute(compiled, BUFFERS(b->xs, b->ws, b->residuals), BUFFERS(y),
                                         workspace, &last_error);
}

#define ROW_MAJOR (&(og_tensor){sizeof(og_tensor), .rank = OG_UNKNOWN})

TEST(support_is_told_with_its_reason) {
    og_graph *graph = new_graph();
    og_value *x = new_input(graph, "x", SHAPE(4));
    og_node *early = new_node(graph, OP("Neg", VALUES(x)));
    og_node *wildcard = new_wildcard(graph, x, SHAPE(4));
    og_value *opaque = new_value(graph, DESC(.dtype = OG_F32, DESC_SHAPE(4)));
    og_node *custom =
        new_node(graph, OP("hipdnn.CustomOp", VALUES(og_node_output(wildcard, 0)),
                           OP_ATTRS(OG_STRING_ATTR("custom_op_id", "nobody")), 1, &opaque));
    og_node *late = new_node(graph, OP("Add", VALUES(og_node_output(early, 0), opaque)));
    og_node *end = new_node(graph, OP("onednn.End", VALUES(og_node_output(late, 0))));
    og_partitioning *all = divide(graph, OG_PARTITION_FUSION);
    assert_int_equal(og_partition_count(all), 4);
    assert_non_null(strstr(og_partition_of(all, wildcard)->refusal, "only its framework"));
    assert_non_null(strstr(og_partition_of(all, custom)->refusal, "no custom op 'nobody'"));
    assert_false(og_partition_of(all, end)->is_supported);
    const og_partition *fused = og_partition_of(all, late);
    assert_ptr_equal(og_partition_of(all, early), fused);
    assert_null(fused->refusal);
    assert_int_equal(fused->input_count, 2);
    assert_memory_equal(fused->inputs, ((og_value *[]){x, opaque}), 2 * sizeof(og_value *));
    assert_int_equal(fused->output_count, 1);
    assert_null(og_partition_at(all, 4));
    og_compiled_partition *compiled = NULL;
    assert_refused(og_partition_compile(all, 0, NULL, NULL, NULL, &compiled, &last_error),
                   OG_UNSUPPORTED, "Wildcard");
    og_partitioning_destroy(all);
    og_graph_destroy(graph);
}

/* The scales of these weights go by group, which only the ConvTranspose knows of. */
TEST(an_op_that_needs_its_reader_is_unsupported_alone) {
    og_graph *graph = new_graph();
    og_value *x = new_input(graph, "x", SHAPE(1, 2, 3));
    og_value *w = new_value(graph, DESC(OG_ROLE_INPUT, .dtype = OG_I8, DESC_SHAPE(2, 1, 1)));
    const double scales[] = {1, 2};
    const int64_t zeros[] = {0, 0}, one[] = {1};
    og_node *dequantize = new_node(
        graph, OP("onednn.Dequantize", VALUES(w),
                  OP_ATTRS(OG_STRING_ATTR("qtype", "per_channel"), OG_INT_ATTR("axis", 1),
                           OG_FLOATS_ATTR("scales", scales, 2), OG_INTS_ATTR("zps", zeros, 2))));
    new_node(graph,
             OP("onednn.ConvTranspose", VALUES(x, og_node_output(dequantize, 0)),
                OP_ATTRS(OG_INTS_ATTR("strides", one, 1), OG_INTS_ATTR("dilations", one, 1),
                         OG_INTS_ATTR("pads_begin", zeros, 1), OG_INTS_ATTR("pads_end", zeros, 1),
                         OG_INT_ATTR("groups", 2), OG_STRING_ATTR("data_format", "NCX"),
                         OG_STRING_ATTR("weights_format", "IOX"))));
    og_partitioning *fused = divide(graph, OG_PARTITION_FUSION),
                    *apart = divide(graph, OG_PARTITION_ONE_OP_EACH);
    assert_true(og_partition_of(fused, dequantize)->is_supported);
    assert_false(og_partition_of(apart, dequantize)->is_supported);
    og_partitioning_destroy(fused);
    og_partitioning_destroy(apart);
    og_graph_destroy(graph);
}

TEST(bad_arguments_are_refused) {
    block b;
    build_block(&b, NULL);
    og_partitioning *all = NULL;
    og_compiled_partition *compiled = NULL;
    assert_refused(og_graph_partition(b.graph, 2, &all, &last_error), OG_INVALID_ARGUMENT,
                   "policy");
    all = divide(b.graph, OG_PARTITION_FUSION);
    assert_refused(og_partition_compile(all, 1, NULL, NULL, NULL, &compiled, &last_error),
                   OG_INVALID_ARGUMENT, "no partition 1");
    assert_refused(og_partition_compile(all, 0, NULL, NULL, NULL, &compiled, &last_error),
                   OG_INVALID_ARGUMENT, "'x' is not bound");
    assert_refused(try_block(all, NULL, TENSOR(OG_F32, SHAPE(SIZE), NULL), &compiled),
                   OG_INVALID_ARGUMENT, "has shape [1,16,2,3], not [96]");
    assert_ok(try_block(all, NULL, NULL, &compiled));
    assert_refused(
        og_compiled_partition_execute(compiled, BUFFERS(b.xs, NULL, b.xs), NULL, NULL, &last_error),
        OG_INVALID_ARGUMENT, "input 'w'");
    og_compiled_partition_destroy(compiled);
    og_partitioning_destroy(all);
    og_graph_destroy(b.graph);
}

TEST(outputs_come_in_the_layout_that_is_asked_for_or_chosen) {
    const int64_t rows[] = {SIZE, PIXELS, 3, 1}, channels_last[] = {SIZE, 1, 48, CHANNELS};
    const int64_t gapped[] = {192, 12, 6, 2};
    const struct {
        const og_tensor *asked;
        const int64_t *strides;
    } cases[] = {{NULL, channels_last},
                 {ROW_MAJOR, rows},
                 {&(og_tensor){sizeof(og_tensor), OG_F32, IMAGE, channels_last}, channels_last},
                 {&(og_tensor){sizeof(og_tensor), OG_F32, IMAGE, gapped}, gapped}};
    for (size_t k = 0; k < COUNT_OF(cases); k++) {
        block b;
        build_block(&b, NULL);
        og_compiled_partition *compiled = compile_block(&b, NULL, cases[k].asked);
        const og_tensor *output = og_compiled_partition_get_info(compiled)->outputs[0];
        const int64_t *strides = cases[k].strides;
        assert_memory_equal(output->dims, ((int64_t[]){1, CHANNELS, 2, 3}), 4 * sizeof(int64_t));
        assert_memory_equal(output->strides + 1, strides + 1, 3 * sizeof *strides);
        float y[2 * SIZE], dense[SIZE];
        assert_ok(execute_block(&b, compiled, y, NULL));
        for (int i = 0; i < SIZE; i++)
            dense[i] =
                y[i / PIXELS * strides[1] + i % PIXELS / 3 * strides[2] + i % 3 * strides[3]];
        assert_close(dense, b.expected, SIZE);
        og_compiled_partition_destroy(compiled);
    }
}

TEST(a_shape_that_elements_decide_must_be_given) {
    og_graph *graph = new_graph();
    og_value *x = new_input(graph, "x", SHAPE(6));
    og_value *shape = new_value(graph, DESC(OG_ROLE_INPUT, .dtype = OG_I64, DESC_SHAPE(2)));
    apply(graph, OP("Reshape", VALUES(x, shape)));
    og_partitioning *all = divide(graph, OG_PARTITION_FUSION);
    const og_tensor *inputs[] = {TENSOR(OG_F32, SHAPE(6), NULL), TENSOR(OG_I64, SHAPE(2), NULL)};
    og_compiled_partition *compiled = NULL;
    assert_refused(og_partition_compile(all, 0, inputs, NULL, NULL, &compiled, &last_error),
                   OG_INVALID_ARGUMENT, "depends on an input's elements");
    assert_ok(og_partition_compile(all, 0, inputs, TENSORS(TENSOR(OG_F32, SHAPE(2, 3), NULL)), NULL,
                                   &compiled, &last_error));
    float xs[] = {1, 2, 3, 4, 5, 6}, y[6];
    int64_t fitting[] = {2, 3}, other[] = {3, 2};
    assert_ok(og_compiled_partition_execute(compiled, BUFFERS(xs, fitting), BUFFERS(y), NULL,
                                            &last_error));
    assert_close(y, xs, 6);
    assert_refused(
        og_compiled_partition_execute(compiled, BUFFERS(xs, other), BUFFERS(y), NULL, &last_error),
        OG_INVALID_ARGUMENT, "[3,2]");
    og_compiled_partition_destroy(compiled);
    og_partitioning_destroy(all);
    og_graph_destroy(graph);
}

TEST(the_residual_may_be_overwritten) {
    block b;
    build_block(&b, NULL);
    og_compiled_partition *compiled = compile_block(&b, b.ws, ROW_MAJOR);
    const og_compiled_partition_info *info = og_compiled_partition_get_info(compiled);
    assert_int_equal(info->in_place_count, 1);
    assert_int_equal(info->in_place[0].input, 2);
    assert_ok(execute_block(&b, compiled, b.residuals, NULL));
    assert_close(b.residuals, b.expected, SIZE);
    og_compiled_partition_destroy(compiled);
}

TEST(the_callers_workspace_takes_the_place_of_the_librarys) {
    ledger book = {0};
    og_context *context = NULL;
    assert_ok(ledger_context(&book, 1, &context, &last_error));
    block b;
    build_block(&b, context);
    og_compiled_partition *compiled = compile_block(&b, b.ws, ROW_MAJOR);
    const size_t bytes = og_compiled_partition_get_info(compiled)->workspace_bytes;
    char *workspace = test_malloc(bytes + 1); /* cmocka guards its end */
    float y[SIZE];
    assert_ok(execute_block(&b, compiled, y, workspace + 1));
    const size_t requests = book.requests;
    assert_ok(execute_block(&b, compiled, y, workspace));
    assert_int_equal(book.requests, requests);
    assert_close(y, b.expected, SIZE);
    test_free(workspace);
    assert_ok(execute_block(&b, compiled, y, NULL));
    assert_int_equal(book.requests, requests + 1);
    assert_close(y, b.expected, SIZE);
    og_compiled_partition_destroy(compiled);
    og_context_destroy(context);
}

/* Changing a constant breaks its contract, which is how a test can see when it was read. */
TEST(a_constant_is_packed_when_it_is_first_seen) {
    for (int is_at_hand = 0; is_at_hand < 2; is_at_hand++) {
        block b;
        build_block(&b, NULL);
        og_compiled_partition *compiled = compile_block(&b, is_at_hand ? b.ws : NULL, ROW_MAJOR);
        float y[SIZE];
        if (!is_at_hand)
            assert_ok(execute_block(&b, compiled, y, NULL));
        memset(b.ws, 0, sizeof b.ws);
        assert_ok(execute_block(&b, compiled, y, NULL));
        assert_close(y, b.expected, SIZE);
        og_compiled_partition_destroy(compiled);
    }
}

TEST(a_session_packs_a_constant_once_for_each_address) {
    block b;
    build_block(&b, NULL);
    runner r = start_runner(b.graph, NULL);
    assert_ok(og_run_bind_input(r.run, "x", TENSOR(OG_F32, IMAGE, b.xs), &last_error));
    assert_ok(
        og_run_bind_input(r.run, "residual", TENSOR(OG_F32, IMAGE, b.residuals), &last_error));
    bind_value(r, b.w, b.ws);
    execute(r);
    float transposed[WEIGHTS];
    for (int i = 0; i < WEIGHTS; i++)
        b.ws[i] = transposed[i % CHANNELS * CHANNELS + i / CHANNELS] = (float)(i % 5);
    assert_close(execute(r), b.expected, SIZE);
    const og_tensor strided = {sizeof strided, OG_F32, FILTER, (int64_t[]){1, CHANNELS, 1, 1},
                               transposed};
    assert_ok(og_run_bind_input(r.run, "w", &strided, &last_error));
    compute_expected(&b);
    assert_close(execute(r), b.expected, SIZE);
    stop_runner(r);
    og_graph_destroy(b.graph);
}

typedef struct worker {
    block own;
    float *weights;
    og_compiled_partition *compiled;
    bool is_right;
} worker;

static void *work(void *argument) {
    worker *w = argument;
    void *workspace = malloc(og_compiled_partition_get_info(w->compiled)->workspace_bytes);
    w->is_right = true;
    for (int round = 0; round < 200; round++) {
        float y[SIZE];
        w->is_right &= og_compiled_partition_execute(
                           w->compiled, BUFFERS(w->own.xs, w->weights, w->own.residuals),
                           BUFFERS(y), workspace, NULL) == OG_OK &&
                       first_mismatch(y, w->own.expected, SIZE) == SIZE;
    }
    free(workspace);
    return NULL;
}

TEST(threads_execute_at_once) {
    block b;
    build_block(&b, NULL);
    og_compiled_partition *compiled = compile_block(&b, NULL, ROW_MAJOR);
    worker workers[3];
    pthread_t threads[COUNT_OF(workers)];
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        workers[i] = (worker){b, b.ws, compiled};
        workers[i].own.xs[i] += 5;
        compute_expected(&workers[i].own);
        assert_int_equal(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(workers); i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < COUNT_OF(workers); i++)
        assert_true(workers[i].is_right);
    og_compiled_partition_destroy(compiled);
}

static void assert_port(og_source_port port, uint64_t id, size_t index) {
    assert_int_equal(node_info(port.node).id, id);
    assert_int_equal(port.index, index);
}

TEST(a_fused_group_leads_back_to_its_ops_and_ports) {
    block b;
    build_block(&b, NULL);
    og_compiled_partition *compiled = compile_block(&b, b.ws, NULL);
    const og_plan_report *plan = og_compiled_partition_get_info(compiled)->plan;
    assert_int_equal(plan->group_count, 1);
    const og_group_report *group = plan->groups[0];
    assert_int_equal(group->source_count, 3);
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(node_info(group->sources[i]).id, i + 1);
    assert_int_equal(group->input_count, 3);
    assert_port(group->inputs[0], 1, 0);
    assert_port(group->inputs[1], 1, 1);
    assert_port(group->inputs[2], 2, 1);
    assert_int_equal(group->output_count, 1);
    assert_port(group->outputs[0], 3, 0);
    og_compiled_partition_destroy(compiled);
}

/* The first group of Neg(MatMul(x, x)), after `between` and with `beside` reading the product. */
static void check_first_group(const char *between, const char *beside, size_t sources,
                              const char *refusal) {
    og_graph *graph = new_graph();
    og_value *x = new_input(graph, "x", SHAPE(4, 4));
    og_value *product = apply(graph, OP("MatMul", VALUES(x, x)));
    add_output(graph, apply(graph, OP("Neg", VALUES(apply(graph, OP(between, VALUES(product)))))));
    if (beside != NULL)
        add_output(graph, apply(graph, OP(beside, VALUES(product))));
    runner r = start_runner(graph, NULL);
    bind_value(r, x, (float[16]){0});
    const og_plan_report *plan = NULL;
    assert_ok(og_run_report(r.run, &plan, &last_error));
    assert_int_equal(plan->groups[0]->source_count, sources);
    assert_int_equal(plan->groups[0]->input_count, 2);
    assert_int_equal(plan->groups[0]->output_count, 1);
    assert_string_equal(plan->groups[0]->refusal, refusal);
    stop_runner(r);
    og_graph_destroy(graph);
}

TEST(a_group_tells_why_it_ends) {
    check_first_group("Softmax", NULL, 1, "a reader is not elementwise");
    check_first_group("Relu", "Exp", 1, "its readers are in different groups");
    check_first_group("Relu", NULL, 3, "its result is an output");
    check_first_group("Identity", NULL, 3, "its result is an output");
}

/* Returns how many allocations it took after the graph was built. */
static size_t play(size_t failing) {
    ledger book = {0};
    og_context *context = NULL;
    assert_ok(ledger_context(&book, 1, &context, &last_error));
    block b;
    build_block(&b, context);
    og_value *y = og_node_output(og_graph_find_node(b.graph, 3), 0);
    new_wildcard(b.graph, y, IMAGE);
    const size_t before = book.requests;
    book.failing_request = failing > 0 ? before + failing : 0;
    og_partitioning *all = NULL;
    og_compiled_partition *compiled = NULL;
    float result[SIZE] = {0};
    SURVIVE(og_graph_partition(b.graph, OG_PARTITION_FUSION, &all, &last_error));
    assert_non_null(strstr(og_partition_at(all, 1)->refusal, "framework"));
    SURVIVE(try_block(all, NULL, ROW_MAJOR, &compiled));
    SURVIVE(execute_block(&b, compiled, result, NULL));
    assert_close(result, b.expected, SIZE);
    og_compiled_partition_destroy(compiled);
    og_partitioning_destroy(all);
    og_graph_destroy(b.graph);
    og_context_destroy(context);
    assert_int_equal(book.live_bytes, 0);
    return book.requests - before;
}

TEST(each_allocation_may_fail) {
    for (size_t failing = play(0); failing > 0; failing--)
        play(failing);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(support_is_told_with_its_reason),
        cmocka_unit_test(an_op_that_needs_its_reader_is_unsupported_alone),
        cmocka_unit_test(bad_arguments_are_refused),
        cmocka_unit_test(outputs_come_in_the_layout_that_is_asked_for_or_chosen),
        cmocka_unit_test(a_shape_that_elements_decide_must_be_given),
        cmocka_unit_test(the_residual_may_be_overwritten),
        cmocka_unit_test(the_callers_workspace_takes_the_place_of_the_librarys),
        cmocka_unit_test(a_constant_is_packed_when_it_is_first_seen),
        cmocka_unit_test(a_session_packs_a_constant_once_for_each_address),
        cmocka_unit_test(threads_execute_at_once),
        cmocka_unit_test(a_fused_group_leads_back_to_its_ops_and_ports),
        cmocka_unit_test(a_group_tells_why_it_ends),
        cmocka_unit_test(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
