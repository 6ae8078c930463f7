/* Binding, executing, and reading results. */
#include "api/models.h"

static float rows[2 * 3] = {1, 2, 3, -1, 0, 4};

TEST(outputs_exist_only_after_an_execution) {
    fixture *f = open_fixture("affine.onnx", NULL);
    assert_null(og_run_output(f->run, 0));
    bind_input(f->run, "x", FLOATS(rows, 2, 3));
    execute(f->run);
    assert_output(f->run, 0, FLOATS(((float[]){4.5F, 4, 0, 9}), 2, 2));
    assert_output(f->run, 1, FLOATS(((float[]){2, 4, 6, -2, 0, 8}), 2, 3));
    assert_null(og_run_output(f->run, 2));
    close_fixture(f);
}

TEST(a_prepared_run_knows_its_outputs_shapes) {
    fixture *f = open_fixture("affine.onnx", NULL);
    bind_input(f->run, "x", FLOATS(rows, 2, 3));
    assert_null(og_run_planned_output(f->run, 0));
    assert_ok(og_run_prepare(f->run, &last_error));
    const og_tensor *planned = og_run_planned_output(f->run, 1);
    assert_true(planned->dtype == OG_F32 && planned->rank == 2 && planned->data == NULL);
    assert_memory_equal(planned->dims, ((int64_t[]){2, 3}), 2 * sizeof(int64_t));
    assert_null(og_run_planned_output(f->run, 2));
    assert_null(og_run_output(f->run, 1));
    execute(f->run);
    assert_null(og_run_planned_output(f->run, 1));
    close_fixture(f);
}

TEST(a_binding_copies_the_description_and_borrows_the_elements) {
    fixture *f = open_fixture("affine.onnx", NULL);
    float x[3] = {1, 2, 3};
    char name[] = "x";
    int64_t dims[] = {1, 3}, strides[] = {3, 1};
    og_tensor tensor = {sizeof tensor, OG_F32, 2, dims, strides, x};
    bind_input(f->run, name, &tensor);
    name[0] = '?';
    dims[0] = strides[1] = 99;
    tensor.data = NULL;
    for (int round = 0; round < 3; round++) {
        x[0] = (float)round;
        execute(f->run);
        assert_output(f->run, 1, FLOATS(((float[]){2 * (float)round, 4, 6}), 1, 3));
        assert_close(x, (float[]){(float)round, 2, 3}, 3);
    }
    close_fixture(f);
}

TEST(a_default_serves_while_its_input_is_unbound) {
    fixture *f = open_fixture("affine.onnx", NULL);
    assert_true(affine_is_right(f->run, 2, 0));
    float bias[2] = {10, 20}, y[2 * 2];
    bind_input(f->run, "x", FLOATS(rows, 2, 3));
    bind_input(f->run, "bias", FLOATS(bias, 2));
    for (int round = 0; round < 2; round++) {
        bias[0] += 1;
        execute(f->run);
        affine(2, rows, bias, y);
        assert_output(f->run, 0, FLOATS(y, 2, 2));
    }
    bind_input(f->run, "bias", NULL);
    assert_true(affine_is_right(f->run, 2, 0));
    close_fixture(f);
}

TEST(an_unbound_input_is_named) {
    fixture *f = open_fixture("affine.onnx", NULL);
    assert_refused(og_run_prepare(f->run, &last_error), OG_INVALID_ARGUMENT, "'x'");
    assert_true(affine_is_right(f->run, 2, 0));
    bind_input(f->run, "x", NULL);
    assert_refused(og_run_execute(f->run, &last_error), OG_INVALID_ARGUMENT, "'x'");
    assert_null(og_run_output(f->run, 0));
    close_fixture(f);
}

TEST(a_refused_binding_changes_nothing) {
    fixture *f = open_fixture("affine.onnx", NULL);
    bind_input(f->run, "x", FLOATS(rows, 2, 3));
    const int64_t dims[] = {2, 3};
    const size_t size = sizeof(og_tensor);
    const struct {
        const char *name;
        const og_tensor *tensor;
        const char *words;
    } cases[] = {
        {"nameless", FLOATS(rows, 2, 3), "nameless"},
        {"y", FLOATS(rows, 2, 2), "'y'"},
        {"x", FLOATS(rows, 3, 2), "[3,2]"},
        {"x", FLOATS(rows, 6), "[6]"},
        {"x", FLOATS(rows, -1, 3), "'x'"},
        {"x", FLOATS(NULL, 2, 3), "'x'"},
        {"x", FLOATS((char *)rows + 1, 1, 3), "align"},
        {"x", &(og_tensor){size, OG_I32, 2, dims, NULL, rows}, "int32"},
        {"x", &(og_tensor){size, (og_dtype)99, 2, dims, NULL, rows}, "'x'"},
        {"x", &(og_tensor){size, OG_F32, -1, dims, NULL, rows}, "'x'"},
        {"x", &(og_tensor){size, OG_F32, 1000, dims, NULL, rows}, "'x'"},
        {"x", &(og_tensor){size, OG_F32, 2, NULL, NULL, rows}, "'x'"},
        {"x", &(og_tensor){size, OG_F32, 2, dims, (int64_t[]){INT64_MAX, 1}, rows}, "strides"},
        {"x", &(og_tensor){0, OG_F32, 2, dims, NULL, rows}, "struct_size"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(og_run_bind_input(f->run, cases[i].name, cases[i].tensor, &last_error),
                       OG_INVALID_ARGUMENT, cases[i].words);
    assert_refused(og_run_bind_input(f->run, "x", FLOATS(rows, INT64_MAX, 3), &last_error),
                   OG_INVALID_ARGUMENT, "'x'");
    assert_refused(og_run_bind_output(f->run, "x", FLOATS(rows, 2, 3), &last_error),
                   OG_INVALID_ARGUMENT, "'x'");
    assert_refused(og_run_bind_output(f->run, "y", INT64S(0), &last_error), OG_INVALID_ARGUMENT,
                   "int64");
    const og_tensor broadcast = {size, OG_F32, 2, dims, (int64_t[]){0, 1}, rows};
    assert_refused(og_run_bind_output(f->run, "twice", &broadcast, &last_error),
                   OG_INVALID_ARGUMENT, "stride 0");
    execute(f->run);
    assert_output(f->run, 1, FLOATS(((float[]){2, 4, 6, -2, 0, 8}), 2, 3));
    close_fixture(f);
}

/* Ways to lay out a matrix of up to 4 by 3 around the middle of a buffer of 64 elements. */
static const int64_t layouts[][2] = {{3, 1}, {1, 4}, {7, 2}, {-3, 1}, {3, -1}, {-1, -5}};
enum { BUFFER = 64, MIDDLE = 32 };

static void assert_reads_strides(og_run *run, const int64_t strides[2]) {
    float buffer[BUFFER], x[4 * 3], y[4 * 2];
    fill(buffer, BUFFER, 1);
    for (int i = 0; i < 4 * 3; i++)
        x[i] = buffer[MIDDLE + i / 3 * strides[0] + i % 3 * strides[1]];
    affine(4, x, default_bias, y);
    og_tensor *strided = FLOATS(buffer + MIDDLE, 4, 3);
    strided->strides = strides;
    bind_input(run, "x", strided);
    execute(run);
    assert_output(run, 0, FLOATS(y, 4, 2));
}

TEST(inputs_may_have_any_strides) {
    fixture *f = open_fixture("affine.onnx", NULL);
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        assert_reads_strides(f->run, layouts[i]);
    assert_reads_strides(f->run, (int64_t[]){0, 1});
    assert_reads_strides(f->run, (int64_t[]){0, 0});
    close_fixture(f);
}

TEST(outputs_may_have_any_strides_and_the_gaps_are_kept) {
    fixture *f = open_fixture("affine.onnx", NULL);
    float x[4 * 3], buffer[BUFFER], expected[BUFFER];
    fill(x, COUNT_OF(x), 2);
    bind_input(f->run, "x", FLOATS(x, 4, 3));
    for (size_t layout = 0; layout < COUNT_OF(layouts); layout++) {
        const int64_t *strides = layouts[layout];
        fill(buffer, BUFFER, 3);
        fill(expected, BUFFER, 3);
        for (int i = 0; i < 4 * 3; i++)
            expected[MIDDLE + i / 3 * strides[0] + i % 3 * strides[1]] = 2 * x[i];
        og_tensor *strided = FLOATS(buffer + MIDDLE, 4, 3);
        strided->strides = strides;
        bind_output(f->run, "twice", strided);
        execute(f->run);
        assert_close(buffer, expected, BUFFER);
        assert_ptr_equal(og_run_output(f->run, 1)->data, buffer + MIDDLE);
    }
    close_fixture(f);
}

TEST(an_output_buffer_must_have_the_outputs_shape) {
    fixture *f = open_fixture("affine.onnx", NULL);
    float y[3 * 2];
    bind_output(f->run, "y", FLOATS(y, 3, 2));
    bind_input(f->run, "x", FLOATS(rows, 2, 3));
    assert_refused(og_run_execute(f->run, &last_error), OG_INVALID_ARGUMENT, "[3,2]");
    assert_null(og_run_output(f->run, 0));
    assert_true(affine_is_right(f->run, 3, 0));
    assert_ptr_equal(og_run_output(f->run, 0)->data, y);

    bind_output(f->run, "y", NULL);
    assert_true(affine_is_right(f->run, 2, 0));
    assert_ptr_not_equal(og_run_output(f->run, 0)->data, y);
    close_fixture(f);
}

TEST(an_output_may_overlap_an_input) {
    enum { N = 37, SIZE = N * N };
    static float buffer[3 * SIZE], expected[2][SIZE];
    float *x = buffer + SIZE;
    fill(x, SIZE, 4);
    for (int i = 0; i < SIZE; i++) {
        for (int k = 0; k < N; k++)
            expected[0][i] += x[i / N * N + k] * x[k * N + i % N];
        expected[1][i] = x[i % N * N + i / N];
    }
    const int shifts[] = {0, 1, -1, SIZE - 1, 1 - SIZE};
    for (size_t bound = 0; bound < 2; bound++) {
        fixture *f = open_fixture("square.onnx", NULL);
        bind_input(f->run, "x", FLOATS(x, N, N));
        for (size_t i = 0; i < COUNT_OF(shifts); i++) {
            fill(x, SIZE, 4);
            bind_output(f->run, og_session_output(f->session, bound)->name,
                        FLOATS(x + shifts[i], N, N));
            execute(f->run);
            assert_close(x + shifts[i], expected[bound], SIZE);
            assert_output(f->run, 1 - bound, FLOATS(expected[1 - bound], N, N));
        }
        close_fixture(f);
    }
}

TEST(a_buffer_may_carry_state_from_one_execution_to_the_next) {
    fixture *f = open_fixture("square.onnx", NULL);
    float fibonacci[] = {1, 1, 1, 0};
    bind_input(f->run, "x", FLOATS(fibonacci, 2, 2));
    bind_output(f->run, "squared", FLOATS(fibonacci, 2, 2));
    for (int round = 0; round < 3; round++)
        execute(f->run);
    assert_close(fibonacci, (float[]){34, 21, 21, 13}, 4);
    close_fixture(f);
}

TEST(a_runs_own_output_may_be_its_next_input) {
    fixture *f = open_fixture("square.onnx", NULL);
    float fibonacci[] = {1, 1, 1, 0};
    const og_tensor *x = FLOATS(fibonacci, 2, 2);
    for (int round = 0; round < 3; round++, x = og_run_output(f->run, 0)) {
        bind_input(f->run, "x", x);
        execute(f->run);
    }
    assert_output(f->run, 0, FLOATS(((float[]){34, 21, 21, 13}), 2, 2));
    assert_refused(og_run_bind_output(f->run, "flipped", x, &last_error), OG_INVALID_ARGUMENT,
                   "belongs to the run");
    close_fixture(f);
}

TEST(an_output_may_be_an_input_or_a_constant) {
    fixture *f = open_fixture("passthrough.onnx", NULL);
    float x[2] = {1, 2}, results[3][2], expected[3][2] = {{1, 2}, {1, 2}, {7, 8}};
    bind_input(f->run, "x", FLOATS(x, 2));
    execute(f->run);
    for (size_t i = 0; i < 3; i++)
        assert_output(f->run, i, FLOATS(expected[i], 2));
    for (size_t i = 0; i < 3; i++)
        bind_output(f->run, og_session_output(f->session, i)->name, FLOATS(results[i], 2));
    execute(f->run);
    assert_memory_equal(results, expected, sizeof expected);
    close_fixture(f);
}

TEST(an_empty_batch_needs_no_memory) {
    fixture *f = open_fixture("affine.onnx", NULL);
    bind_input(f->run, "x", FLOATS(NULL, 0, 3));
    execute(f->run);
    assert_output(f->run, 0, FLOATS(NULL, 0, 2));
    close_fixture(f);
}

TEST(a_run_outlasts_a_failure_in_a_kernel) {
    fixture *f = open_fixture("lookup.onnx", NULL);
    og_tensor *outside = INT64S(3), *last = INT64S(-1);
    bind_input(f->run, "index", outside);
    assert_int_not_equal(og_run_execute(f->run, &last_error), OG_OK);
    assert_non_null(strstr(last_error.message, "Gather"));
    assert_null(og_run_output(f->run, 0));
    bind_input(f->run, "index", last);
    execute(f->run);
    assert_output(f->run, 0, FLOATS((float[]){30}, 1));
    close_fixture(f);
}

TEST(values_may_decide_shapes) {
    fixture *f = open_fixture("reshape.onnx", NULL);
    og_tensor *target = INT64S(2, 3);
    int64_t *lengths = target->data;
    bind_input(f->run, "x", FLOATS(rows, 6));
    bind_input(f->run, "shape", target);
    assert_ok(og_run_prepare(f->run, &last_error));
    execute(f->run);
    assert_output(f->run, 0, FLOATS(((float[]){1, 0, 2, 0, 3, 4}), 3, 2));

    lengths[0] = 4;
    assert_int_not_equal(og_run_execute(f->run, &last_error), OG_OK);
    assert_non_null(strstr(last_error.message, "Reshape"));

    lengths[0] = 3;
    lengths[1] = -1;
    execute(f->run);
    assert_output(f->run, 0, FLOATS(((float[]){1, 3, 0, 2, 0, 4}), 2, 3));
    close_fixture(f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(outputs_exist_only_after_an_execution),
        cmocka_unit_test(a_prepared_run_knows_its_outputs_shapes),
        cmocka_unit_test(a_binding_copies_the_description_and_borrows_the_elements),
        cmocka_unit_test(a_default_serves_while_its_input_is_unbound),
        cmocka_unit_test(an_unbound_input_is_named),
        cmocka_unit_test(a_refused_binding_changes_nothing),
        cmocka_unit_test(inputs_may_have_any_strides),
        cmocka_unit_test(outputs_may_have_any_strides_and_the_gaps_are_kept),
        cmocka_unit_test(an_output_buffer_must_have_the_outputs_shape),
        cmocka_unit_test(an_output_may_overlap_an_input),
        cmocka_unit_test(a_buffer_may_carry_state_from_one_execution_to_the_next),
        cmocka_unit_test(a_runs_own_output_may_be_its_next_input),
        cmocka_unit_test(an_output_may_be_an_input_or_a_constant),
        cmocka_unit_test(an_empty_batch_needs_no_memory),
        cmocka_unit_test(a_run_outlasts_a_failure_in_a_kernel),
        cmocka_unit_test(values_may_decide_shapes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
