/* The kernels' polynomials against libm in double, on each instruction set that this machine has.
 */
#include "check.h"

#include "engines/cpu/kernels.h"

enum { POINTS = 100003 };

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static void apply(og_isa isa, og_opcode opcode, float *values, int64_t count) {
    const og_tile_operand in_place = {values, count, 1, OG_F32};
    og_kernels_for(isa)->run_program(&(og_instruction){.opcode = opcode}, 1, &in_place, 1, count);
}

/* Even steps up to `limit` on both sides, and between them ever smaller magnitudes. */
static float point(int index, float limit) {
    const float even = limit * (2.0F * (float)index / (POINTS - 1) - 1);
    return index % 4 == 1 ? ldexpf(even, -(index % 61)) : even;
}

/* Results that round to 0, 1 or an infinity from far out must be just those. */
static void check_value(og_isa isa, double (*exact)(double), float x, float actual) {
    const double expected = exact(x);
    const float rounded = (float)expected;
    const bool is_limit = fabsf(x) >= 200 && exact(2.0 * x) == expected;
    const bool is_same = actual == rounded && !signbit(actual) == !signbit(rounded);
    const bool is_near = !is_limit && fabs(actual - expected) < 5e-7 * fabs(expected);
    if (!is_same && !is_near && !(isnan(actual) && isnan(expected)))
        fail_now("%s: f(%g) is %.9g, not %.9g", og_isa_name(isa), x, actual, expected);
}

static void check_function(og_opcode opcode, double (*exact)(double), float limit) {
    static float values[POINTS];
    og_isa best;
    assert_ok(og_cpu_isa(&best, &last_error));
    for (og_isa isa = OG_ISA_PORTABLE; isa <= best; isa++) {
        for (int i = 0; i < POINTS; i++)
            values[i] = point(i, limit);
        apply(isa, opcode, values, POINTS);
        for (int i = 0; i < POINTS; i++)
            check_value(isa, exact, point(i, limit), values[i]);
        const float extremes[] = {NAN, INFINITY, -INFINITY, 3e38F, -3e38F, 200, -200, 0, -0.0F};
        memcpy(values, extremes, sizeof extremes);
        apply(isa, opcode, values, COUNT_OF(extremes));
        for (size_t i = 0; i < COUNT_OF(extremes); i++)
            check_value(isa, exact, extremes[i], values[i]);
    }
}

TEST(exp_is_accurate) {
    check_function(OG_OPCODE_EXP, exp, 86);
}

TEST(sigmoid_is_accurate) {
    check_function(OG_OPCODE_SIGMOID, sigmoid, 80);
}

TEST(erf_is_accurate) {
    check_function(OG_OPCODE_ERF, erf, 5);
}

TEST(tanh_is_accurate) {
    check_function(OG_OPCODE_TANH, tanh, 10);
}

TEST(log_is_accurate) {
    const float limits[] = {1e-30F, 2, 3e38F};
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        check_function(OG_OPCODE_LOG, log, limits[i]);
}

TEST(sin_and_cos_are_accurate) {
    const float limits[] = {7, 20000};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        check_function(OG_OPCODE_SIN, sin, limits[i]);
        check_function(OG_OPCODE_COS, cos, limits[i]);
    }
}

TEST(atan_is_accurate) {
    check_function(OG_OPCODE_ATAN, atan, 10);
}

TEST(rounding_keeps_the_signs_of_zeros) {
    const float limits[] = {(POINTS - 1) / 8.0F, 3e7F};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        check_function(OG_OPCODE_ROUND, rint, limits[i]);
        check_function(OG_OPCODE_FLOOR, floor, limits[i]);
        check_function(OG_OPCODE_CEIL, ceil, limits[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exp_is_accurate),  cmocka_unit_test(sigmoid_is_accurate),
        cmocka_unit_test(erf_is_accurate),  cmocka_unit_test(tanh_is_accurate),
        cmocka_unit_test(log_is_accurate),  cmocka_unit_test(sin_and_cos_are_accurate),
        cmocka_unit_test(atan_is_accurate), cmocka_unit_test(rounding_keeps_the_signs_of_zeros),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
