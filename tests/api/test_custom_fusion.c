/* What fusion kinds do on the CPU engine. */
#include "custom.h"

enum { ROOM = 1 << 16 };

static float x[ROOM], w[ROOM], other[ROOM], expected[ROOM];
static atomic_int overlaps;

static float mixed(float a, float b, float c) {
    return (a > b ? a : 2 * b) - c;
}

/* Mix(a, b?, c?), where the attribute "floor" stands for an absent b. It spoils its output before
 * it reads, which shows if that is an input too. */
MAP(mix) {
    const float *a = inputs[0], *b = inputs[1], *c = inputs[2];
    const float lowest = (float)attr_of(node, "floor").f;
    float *y = output;
    for (size_t i = 0; i < count; i++)
        y[i] = NAN;
    overlaps += isnan(a[0]);
    for (size_t i = 0; i < count; i++)
        y[i] = mixed(a[i], b != NULL ? b[i] : lowest, c != NULL ? c[i] : 0);
}

static og_graph *start_graph(void) {
    add_kind(CUSTOM("Mix", 1, 3, SCHEMAS(SCHEMA("floor", OG_KIND_FLOAT, .default_value.f = -1)),
                    OG_FUSION_ELEMENTWISE, .map = mix));
    fill_pattern(x, ROOM, 1);
    fill_pattern(w, ROOM, 2);
    fill_pattern(other, ROOM, 3);
    return context_graph();
}

static og_value *constant(og_graph *graph, float *elements, int rank, const int64_t *dims) {
    return new_constant(graph, &(og_tensor){sizeof(og_tensor), OG_F32, rank, dims, NULL, elements});
}

/* Checks the groups and a warm run for each instruction set, and the result on both engines. */
static void assert_fuses(og_graph *graph, og_value *y, const char *groups) {
    static const char *const isas[] = {"portable", "avx2", "avx512"};
    add_output(graph, y);
    for (size_t i = 0; i < COUNT_OF(isas); i++) {
        setenv("OG_MAX_ISA", isas[i], 1);
        const runner r = start_runner(graph, "cpu");
        bind_value(r, og_graph_find_named_value(graph, "x"), x);
        assert_groups(r, groups);
        execute(r);
        const size_t requests = book.requests;
        assert_close(execute(r), expected, element_count(y));
        assert_int_equal(book.requests, requests);
        stop_runner(r);
    }
    assert_computes(graph, x, element_count(y), expected);
    assert_int_equal(overlaps, 0);
    assert_ok(og_graph_set_output(graph, 0, NULL, &last_error));
}

TEST(a_map_joins_other_elementwise_ops_whatever_is_broadcast) {
    og_graph *graph = start_graph();
    const int64_t shapes[][2] = {{1, 1}, {7, 1}, {5, 3}, {33, 64}, {3, 1500}, {900, 37}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        const int64_t rows = shapes[i][0], columns = shapes[i][1];
        og_value *input = new_input(graph, "x", SHAPE(rows, columns));
        og_value *y = apply(graph, OP("Neg", VALUES(input)));
        y = apply(graph, OP("Mix", VALUES(y, constant(graph, w, SHAPE(columns)),
                                          constant(graph, other, SHAPE(rows, 1)))));
        y = apply(graph, OP("Mix", VALUES(apply(graph, OP("Abs", VALUES(y))), NULL, input),
                            OP_ATTRS(OG_FLOAT_ATTR("floor", 2))));
        for (int64_t at = 0; at < rows * columns; at++)
            expected[at] =
                mixed(fabsf(mixed(-x[at], w[at % columns], other[at / columns])), 2, x[at]);
        assert_fuses(graph, y, "Neg+Mix+Abs+Mix");
        og_graph_destroy(graph);
        graph = context_graph();
    }
    og_graph_destroy(graph);
}

TEST(a_map_shares_a_program_with_ops_on_bools) {
    og_graph *graph = start_graph();
    enum { ROWS = 3, COLUMNS = 21 };
    bool keeps[ROWS] = {true, false, true};
    og_value *input = new_input(graph, "x", SHAPE(ROWS, COLUMNS));
    og_value *y =
        apply(graph, OP("Where", VALUES(new_constant(graph, TENSOR(OG_BOOL, SHAPE(ROWS, 1), keeps)),
                                        input, constant(graph, w, SHAPE(COLUMNS)))));
    y = apply(graph, OP("Greater", VALUES(apply(graph, OP("Mix", VALUES(y))), input)));
    add_output(graph, y);
    const runner r = start_runner(graph, "cpu");
    bind_value(r, input, x);
    assert_groups(r, "Where+Mix+Greater");
    const bool *actual = execute(r);
    for (int at = 0; at < ROWS * COLUMNS; at++)
        assert_int_equal(actual[at],
                         mixed(keeps[at / COLUMNS] ? x[at] : w[at % COLUMNS], -1, 0) > x[at]);
    stop_runner(r);
    og_graph_destroy(graph);
}

static float product_at(int row, int column, int depth, int columns) {
    float sum = 0;
    for (int k = 0; k < depth; k++)
        sum += x[row * depth + k] * w[k * columns + column];
    return sum;
}

TEST(a_map_is_the_tail_of_a_matrix_product) {
    og_graph *graph = start_graph();
    enum { ROWS = 29, DEPTH = 11 };
    for (int columns = 8; columns < 200; columns = 2 * columns + 3) {
        og_value *y = new_input(graph, "x", SHAPE(ROWS, DEPTH));
        y = apply(graph, OP("MatMul", VALUES(y, constant(graph, w, SHAPE(DEPTH, columns)))));
        for (int at = 0; at < ROWS * columns; at++)
            expected[at] = mixed(product_at(at / columns, at % columns, DEPTH, columns), -1, 0);
        assert_fuses(graph, apply(graph, OP("Mix", VALUES(y))), "MatMul+Mix");

        for (int at = 0; at < ROWS * columns; at++)
            expected[at % columns * ROWS + at / columns] = mixed(
                product_at(at / columns, at % columns, DEPTH, columns), other[at % columns], 0);
        y = apply(graph, OP("Transpose", VALUES(y)));
        y = apply(graph, OP("Mix", VALUES(y, constant(graph, other, SHAPE(columns, 1)))));
        assert_fuses(graph, y, "MatMul+Mix");
        og_graph_destroy(graph);
        graph = context_graph();
    }
    og_graph_destroy(graph);
}

enum { CHANNELS = 32, SIDE = 22, OUT_SIDE = SIDE - 2, PIXELS = OUT_SIDE * OUT_SIDE };

static float convolution_at(int filter, int pixel, int depth) {
    float sum = 0;
    for (int k = 0; k < depth * 9; k++) {
        const int channel = depth == 1 ? filter : k / 9;
        const int row = pixel / OUT_SIDE + k % 9 / 3, column = pixel % OUT_SIDE + k % 3;
        sum += x[(channel * SIDE + row) * SIDE + column] * w[filter * depth * 9 + k];
    }
    return sum;
}

TEST(a_map_is_the_tail_of_a_convolution) {
    og_graph *graph = start_graph();
    og_value *input = new_input(graph, "x", SHAPE(1, CHANNELS, SIDE, SIDE));
    for (int depth = 1; depth <= CHANNELS; depth *= CHANNELS) {
        og_value *y =
            apply(graph, OP("Conv", VALUES(input, constant(graph, w, SHAPE(CHANNELS, depth, 3, 3))),
                            OP_ATTRS(OG_INT_ATTR("group", CHANNELS / depth))));
        y = apply(graph, OP("Mix", VALUES(apply(graph, OP("Relu", VALUES(y))), NULL,
                                          constant(graph, other, SHAPE(CHANNELS, 1, 1)))));
        for (int at = 0; at < CHANNELS * PIXELS; at++)
            expected[at] = mixed(fmaxf(convolution_at(at / PIXELS, at % PIXELS, depth), 0), -1,
                                 other[at / PIXELS]);
        assert_fuses(graph, y, "Conv+Relu+Mix");
    }
    og_graph_destroy(graph);
}

TEST(a_kernel_absorbs_a_tail_unless_it_is_opaque) {
    og_graph *graph = start_graph();
    enum { ROWS = 300, COLUMNS = 45, COUNT = ROWS * COLUMNS };
    const struct {
        const char *kind;
        og_fusion fusion;
        const char *groups;
    } cases[] = {{"Moves", OG_FUSION_INJECTIVE, "Neg Moves+Add+Mix"},
                 {"Reduces", OG_FUSION_REDUCTION, "Neg Reduces+Add+Mix"},
                 {"Heavy", OG_FUSION_OUT_FUSIBLE, "Neg Heavy+Add+Mix"},
                 {"Opaque", OG_FUSION_OPAQUE, "Neg Opaque Add+Mix"}};
    og_value *input = new_input(graph, "x", SHAPE(COLUMNS, ROWS));
    og_value *turned = apply(graph, OP("Transpose", VALUES(input)));
    for (int at = 0; at < COUNT; at++) {
        const int from = COUNT - 1 - at;
        const float reversed = -x[from % COLUMNS * ROWS + from / COLUMNS];
        expected[at] =
            mixed(reversed + x[at % COLUMNS * ROWS + at / COLUMNS], reversed, w[at % COLUMNS]);
    }
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        add_kind(CUSTOM(cases[i].kind, 1, .fusion = cases[i].fusion, .kernel = reverse));
        og_value *y =
            apply(graph, OP(cases[i].kind, VALUES(apply(graph, OP("Neg", VALUES(turned))))));
        og_value *sum = apply(graph, OP("Add", VALUES(y, turned)));
        assert_fuses(graph,
                     apply(graph, OP("Mix", VALUES(sum, y, constant(graph, w, SHAPE(COLUMNS))))),
                     cases[i].groups);
    }
    og_graph_destroy(graph);
}

INFER(infer_scalar) {
    return og_inference_set_output(inference, 0, *(og_dtype *)state, 0, NULL, err);
}

KERNEL(count_positive) {
    int32_t count = 0;
    for (size_t i = 0; i < element_count(og_node_input(node, 0)); i++)
        count += ((const float *)inputs[0])[i] > 0;
    if (*(og_dtype *)state == OG_I32)
        *(int32_t *)outputs[0] = count;
    else
        *(float *)outputs[0] = (float)count;
    return OG_OK;
}

TEST(only_a_float_result_takes_a_tail) {
    og_graph *graph = start_graph();
    add_kind(CUSTOM("Floats", 1, .fusion = OG_FUSION_REDUCTION, .state = &(og_dtype){OG_F32},
                    .infer = infer_scalar, .kernel = count_positive));
    add_kind(CUSTOM("Ints", 1, .fusion = OG_FUSION_REDUCTION, .state = &(og_dtype){OG_I32},
                    .infer = infer_scalar, .kernel = count_positive));
    memcpy(x, (float[]){1, -1, 2, 3}, 4 * sizeof(float));
    og_value *input = new_input(graph, "x", SHAPE(4));
    expected[0] = -3;
    assert_fuses(graph, apply(graph, OP("Neg", VALUES(apply(graph, OP("Floats", VALUES(input)))))),
                 "Floats+Neg");
    expected[0] = 3;
    assert_fuses(graph,
                 apply(graph, OP("Cast", VALUES(apply(graph, OP("Ints", VALUES(input)))),
                                 OP_ATTRS(OG_INT_ATTR("to", OG_F32)))),
                 "Ints Cast");
    og_graph_destroy(graph);
}

/* The sum of four floats and an optional byte. */
MAP(add_up) {
    for (size_t i = 0; i < count; i++) {
        float sum = inputs[4] != NULL ? (float)((const uint8_t *)inputs[4])[i] : 0;
        for (int k = 0; k < 4; k++)
            sum += ((const float *)inputs[k])[i];
        ((float *)output)[i] = sum;
    }
}

TEST(a_map_that_no_program_can_hold_runs_alone) {
    og_graph *graph = start_graph();
    add_kind(CUSTOM("AddUp", 4, 5, DTYPES(OG_F32, OG_U8), .fusion = OG_FUSION_ELEMENTWISE,
                    .map = add_up));
    enum { COLUMNS = 150 };
    uint8_t bytes[] = {10, 200};
    og_value *a = new_input(graph, "x", SHAPE(2, COLUMNS)), *b = constant(graph, w, SHAPE(COLUMNS));
    og_value *y = apply(
        graph,
        OP("AddUp", VALUES(b, a, a, a, new_constant(graph, TENSOR(OG_U8, SHAPE(2, 1), bytes)))));
    y = apply(graph, OP("AddUp", VALUES(y, b, b, b)));
    for (int at = 0; at < 2 * COLUMNS; at++)
        expected[at] = -(3 * x[at] + 4 * w[at % COLUMNS] + (float)bytes[at >= COLUMNS]);
    assert_fuses(graph, apply(graph, OP("Neg", VALUES(y))), "AddUp AddUp Neg");
    og_graph_destroy(graph);
}

TEST(an_opaque_op_is_a_partition_of_the_reference_engines) {
    og_graph *graph = start_graph();
    add_kind(CUSTOM("Opaque", 1, .kernel = reverse));
    add_kind(CUSTOM("Moves", 1, .fusion = OG_FUSION_INJECTIVE, .kernel = reverse));
    og_value *input = new_input(graph, "x", SHAPE(4)), *y = input;
    const char *const kinds[] = {"Mix", "Opaque", "Moves"}, *const engines[] = {"cpu", "reference",
                                                                                "cpu"};
    for (size_t i = 0; i < 3; i++)
        y = apply(graph, OP(kinds[i], VALUES(y)));
    add_output(graph, y);
    const runner r = start_runner(graph, NULL);
    bind_value(r, input, x);
    const og_plan_report *report = report_of(r);
    assert_int_equal(report->partition_count, 3);
    for (size_t i = 0; i < 3; i++)
        assert_string_equal(report->groups[i]->engine, engines[i]);
    stop_runner(r);
    og_graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_CONTEXT(a_map_joins_other_elementwise_ops_whatever_is_broadcast),
        IN_CONTEXT(a_map_shares_a_program_with_ops_on_bools),
        IN_CONTEXT(a_map_is_the_tail_of_a_matrix_product),
        IN_CONTEXT(a_map_is_the_tail_of_a_convolution),
        IN_CONTEXT(a_kernel_absorbs_a_tail_unless_it_is_opaque),
        IN_CONTEXT(only_a_float_result_takes_a_tail),
        IN_CONTEXT(a_map_that_no_program_can_hold_runs_alone),
        IN_CONTEXT(an_opaque_op_is_a_partition_of_the_reference_engines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
