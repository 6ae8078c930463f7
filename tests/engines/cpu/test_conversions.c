/* The vector conversions against the scalar ones of base/number.h, which go by way of double: every
 * code of each type, and the floats on and around every tie between two codes. */
#include "check.h"

#include "base/arith.h"
#include "engines/cpu/kernels.h"

enum { MOST_CODES = 1 << 16, PROBES_PER_CODE = 4, MOST_PROBES = MOST_CODES * PROBES_PER_CODE + 16 };

static float floats[MOST_PROBES], results[MOST_PROBES];
static uint16_t codes[MOST_PROBES];

static og_isa best_isa(void) {
    og_isa best;
    assert_ok(og_cpu_isa(&best, &last_error));
    return best;
}

static void run(og_isa isa, og_instruction instruction, og_tile_operand from, og_tile_operand to,
                int64_t count) {
    instruction.result = 1;
    og_kernels_for(isa)->run_calling_program(&instruction, 1, (og_tile_operand[]){from, to}, 1,
                                             count);
}

static void expect_same(double actual, double expected, og_isa isa, og_dtype dtype, double input) {
    const bool is_same = isnan(expected)
                             ? isnan(actual)
                             : actual == expected && !signbit(actual) == !signbit(expected);
    if (!is_same)
        fail_now("%s, %s: %.9g gives %.9g, not %.9g", og_isa_name(isa), og_dtype_name(dtype), input,
                 actual, expected);
}

static int64_t list_codes(og_dtype dtype) {
    const int bits = og_dtype_bits(dtype);
    const int64_t count = bits == 4 ? 100 : 1 << bits;
    for (int64_t i = 0; i < count; i++)
        og_store_int(codes, bits == 4 ? OG_U4 : bits == 8 ? OG_U8 : OG_U16, i, i);
    return count;
}

TEST(every_code_widens_exactly) {
    for (og_dtype dtype = OG_F32; dtype <= OG_F8_E8M0; dtype++) {
        if (!og_dtype_in(dtype, OG_DTYPES_WIDENED & ~OG_DTYPES_INDEX))
            continue;
        const int64_t count = list_codes(dtype);
        for (og_isa isa = OG_ISA_PORTABLE; isa <= best_isa(); isa++) {
            for (int64_t first = 0; first < 2; first++) {
                og_tile_operand from = {codes, 0, 1, dtype};
                og_tile_advance(&from, og_tile_step(dtype), first);
                run(isa, (og_instruction){OG_OPCODE_WIDEN}, from,
                    (og_tile_operand){results, 0, 1, OG_F32}, count - first);
                for (int64_t i = first; i < count; i++)
                    expect_same(results[i - first], og_load_double(codes, dtype, i), isa, dtype,
                                (double)i);
            }
        }
    }
}

static int64_t list_probes(og_dtype dtype) {
    static const float extremes[] = {NAN,    INFINITY, -INFINITY, 3.4e38F, -3.4e38F, 1e-45F, -0.0F,
                                     300.5F, -300.5F,  3e9F,      -3e9F,   1e19F,    -1e19F};
    const int64_t code_count = list_codes(dtype);
    int64_t count = COUNT_OF(extremes);
    memcpy(floats, extremes, sizeof extremes);
    for (int64_t i = 1; i < code_count; i++) {
        const double value = og_load_double(codes, dtype, i);
        const double step = value - og_load_double(codes, dtype, i - 1);
        const double next = og_load_double(codes, dtype, og_min(i + 1, code_count - 1));
        const bool is_largest = !(fabs(next) > fabs(value)) || isinf(next);
        const float tie = (float)(is_largest ? value + step / 2 : (value + next) / 2);
        const float probes[PROBES_PER_CODE] = {(float)value, tie, nextafterf(tie, 0),
                                               nextafterf(tie, 2 * tie)};
        memcpy(floats + count, probes, sizeof probes);
        count += PROBES_PER_CODE;
    }
    return count;
}

static void check_narrowing(og_isa isa, og_dtype dtype, bool saturates, int64_t count) {
    const og_tile_operand from = {floats, 0, 1, OG_F32};
    run(isa, (og_instruction){OG_OPCODE_NARROW, .saturates = saturates}, from,
        (og_tile_operand){codes, 0, 1, dtype}, count);
    run(isa, (og_instruction){OG_OPCODE_NARROW_AS, .dtype = dtype, .saturates = saturates}, from,
        (og_tile_operand){results, 0, 1, OG_F32}, count);
    const double limit = saturates ? og_narrow_float_max(dtype) : INFINITY;
    for (int64_t i = 0; i < count; i++) {
        const double x = floats[i];
        uint16_t code = 0;
        og_store_double(&code, dtype, 0, fabs(x) > limit ? copysign(limit, x) : x);
        const double expected = og_load_double(&code, dtype, 0);
        expect_same(og_load_double(codes, dtype, i), expected, isa, dtype, x);
        expect_same(results[i], expected, isa, dtype, x);
    }
}

TEST(every_tie_narrows_as_cast_does) {
    for (og_dtype dtype = OG_F32; dtype <= OG_F8_E8M0; dtype++) {
        if (!og_dtype_in(dtype, OG_DTYPES_NARROWED))
            continue;
        const int64_t count = list_probes(dtype);
        for (og_isa isa = OG_ISA_PORTABLE; isa <= best_isa(); isa++)
            for (int saturates = 0; saturates <= og_dtype_in(dtype, OG_DTYPES_F8); saturates++)
                check_narrowing(isa, dtype, saturates, count);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_code_widens_exactly),
        cmocka_unit_test(every_tie_narrows_as_cast_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
