#include "base/number.h"

#include "base/arith.h"

#include <math.h>
#include <string.h>

// clang-format off
#define FORMAT(name, bits) \
    {{name, "sequence(" name ")", "optional(" name ")", "optional(sequence(" name "))"}, bits}
// clang-format on

static const struct {
    const char *names[4]; /* by its flags */
    int bits;
} formats[] = {
    [OG_BOOL] = FORMAT("bool", 8),
    [OG_U8] = FORMAT("uint8", 8),
    [OG_I8] = FORMAT("int8", 8),
    [OG_U16] = FORMAT("uint16", 16),
    [OG_I16] = FORMAT("int16", 16),
    [OG_U32] = FORMAT("uint32", 32),
    [OG_I32] = FORMAT("int32", 32),
    [OG_U64] = FORMAT("uint64", 64),
    [OG_I64] = FORMAT("int64", 64),
    [OG_F16] = FORMAT("float16", 16),
    [OG_F32] = FORMAT("float32", 32),
    [OG_BF16] = FORMAT("bfloat16", 16),
    [OG_F64] = FORMAT("float64", 64),
    [OG_F8_E4M3] = FORMAT("float8_e4m3fn", 8),
    [OG_F8_E4M3_FNUZ] = FORMAT("float8_e4m3fnuz", 8),
    [OG_F8_E5M2] = FORMAT("float8_e5m2", 8),
    [OG_F8_E5M2_FNUZ] = FORMAT("float8_e5m2fnuz", 8),
    [OG_U4] = FORMAT("uint4", 4),
    [OG_I4] = FORMAT("int4", 4),
    [OG_F4_E2M1] = FORMAT("float4_e2m1fn", 4),
    [OG_F8_E8M0] = FORMAT("float8_e8m0fnu", 8),
    [OG_U2] = FORMAT("uint2", 2),
    [OG_I2] = FORMAT("int2", 2),
    [OG_F6_E2M3] = FORMAT("float6_e2m3fn", 6),
    [OG_F6_E3M2] = FORMAT("float6_e3m2fn", 6),
};

int og_dtype_bits(og_dtype dtype) {
    return (size_t)dtype < OG_COUNT_OF(formats) ? formats[dtype].bits : 0;
}

bool og_is_dtype(int64_t number) {
    return (uint64_t)number <= INT32_MAX && og_dtype_bits(og_element_dtype((og_dtype)number)) > 0;
}

const char *og_dtype_name(og_dtype dtype) {
    return og_is_dtype(dtype) ? formats[og_element_dtype(dtype)].names[dtype / OG_SEQUENCE]
                              : "invalid";
}

bool og_dtype_from_name(const char *name, og_dtype *out_dtype) {
    for (size_t flags = 0; name != NULL && flags < OG_COUNT_OF(formats->names); flags++) {
        for (size_t i = 0; i < OG_COUNT_OF(formats); i++) {
            if (formats[i].bits > 0 && strcmp(formats[i].names[flags], name) == 0) {
                *out_dtype = (og_dtype)(i | flags * OG_SEQUENCE);
                return true;
            }
        }
    }
    return false;
}

typedef double loose_f64 __attribute__((aligned(1), may_alias));
typedef float loose_f32 __attribute__((aligned(1), may_alias));
typedef uint64_t loose_u64 __attribute__((aligned(1), may_alias));
typedef uint32_t loose_u32 __attribute__((aligned(1), may_alias));
typedef uint16_t loose_u16 __attribute__((aligned(1), may_alias));

static const og_narrow_format narrow_formats[] = {
    [OG_F16] = {10, 15, 0x8000, 0x7BFF, 0x7C00, 0x7E00},
    [OG_BF16] = {7, 127, 0x8000, 0x7F7F, 0x7F80, 0x7FC0},
    [OG_F8_E4M3] = {3, 7, 0x80, 0x7E, 0x7F, 0x7F},
    [OG_F8_E4M3_FNUZ] = {3, 8, 0x80, 0x7F, 0x80, 0x80},
    [OG_F8_E5M2] = {2, 15, 0x80, 0x7B, 0x7C, 0x7E},
    [OG_F8_E5M2_FNUZ] = {2, 16, 0x80, 0x7F, 0x80, 0x80},
    [OG_F4_E2M1] = {1, 1, 0x8, 0x7, 0x7, 0x7},
    [OG_F8_E8M0] = {0, 127, 0, 0xFE, 0xFF, 0xFF},
    [OG_F6_E2M3] = {3, 1, 0x20, 0x1F, 0x1F, 0x1F},
    [OG_F6_E3M2] = {2, 3, 0x20, 0x1F, 0x1F, 0x1F},
};

static double decode(int code, const og_narrow_format *format) {
    const int fraction = format->fraction_bits, unsigned_code = code & ~format->sign;
    const int exponent = unsigned_code >> fraction, mantissa = code & ((1 << fraction) - 1);
    double magnitude;
    if (unsigned_code > format->largest || (code == format->sign && code == format->nan))
        magnitude =
            unsigned_code == format->overflow && format->overflow != format->nan ? INFINITY : NAN;
    else if (exponent == 0 && fraction > 0)
        magnitude = ldexp(mantissa, 1 - format->bias - fraction);
    else
        magnitude = ldexp(mantissa + (1 << fraction), exponent - format->bias - fraction);
    return code & format->sign ? -magnitude : magnitude;
}

static int encode(double value, const og_narrow_format *format) {
    const int fraction = format->fraction_bits, bias = format->bias;
    const int sign = signbit(value) ? format->sign : 0;
    if (isnan(value) || (format->sign == 0 && value <= 0))
        return sign | format->nan;
    if (isinf(value))
        return sign | format->overflow;
    const int lowest = (fraction > 0) - bias; /* without a fraction, nothing is subnormal */
    const int exponent = (int)og_max(value == 0 ? lowest : ilogb(value), lowest);
    /* The leading one, and any carry out of the rounding, add to the exponent field. */
    const int mantissa = (int)nearbyint(ldexp(fabs(value), fraction - exponent));
    const int code = (int)og_max((exponent + bias - 1) * (1 << fraction) + mantissa, 0);
    if (code == 0 && format->nan == format->sign)
        return 0;
    return sign | (code > format->largest ? format->overflow : code);
}

og_narrow_format og_narrow_format_of(og_dtype dtype) {
    return narrow_formats[dtype];
}

double og_narrow_float_max(og_dtype dtype) {
    return decode(narrow_formats[dtype].largest, &narrow_formats[dtype]);
}

/* A packed element may reach into the next byte. */
static unsigned load_packed(const uint8_t *bytes, int width, int64_t index) {
    const int shift = (int)(index * width & 7);
    bytes += index * width >> 3;
    const unsigned pair = bytes[0] | (shift + width > 8 ? (unsigned)bytes[1] << 8 : 0);
    return pair >> shift & ((1U << width) - 1);
}

static void store_packed(uint8_t *bytes, int width, int64_t index, unsigned bits) {
    const int shift = (int)(index * width & 7);
    const unsigned mask = ((1U << width) - 1) << shift, field = bits << shift & mask;
    bytes += index * width >> 3;
    bytes[0] = (uint8_t)((bytes[0] & ~mask) | field);
    if (shift + width > 8)
        bytes[1] = (uint8_t)((bytes[1] & ~mask >> 8) | field >> 8);
}

uint64_t og_load_bits(const void *data, og_dtype dtype, int64_t index) {
    switch (formats[dtype].bits) {
    case 64:
        return ((const loose_u64 *)data)[index];
    case 32:
        return ((const loose_u32 *)data)[index];
    case 16:
        return ((const loose_u16 *)data)[index];
    case 8:
        return ((const uint8_t *)data)[index];
    default:
        return load_packed(data, formats[dtype].bits, index);
    }
}

void og_store_bits(void *data, og_dtype dtype, int64_t index, uint64_t bits) {
    const int width = formats[dtype].bits;
    if (width == 64)
        ((loose_u64 *)data)[index] = bits;
    else if (width == 32)
        ((loose_u32 *)data)[index] = (uint32_t)bits;
    else if (width == 16)
        ((loose_u16 *)data)[index] = (uint16_t)bits;
    else if (width == 8)
        ((uint8_t *)data)[index] = (uint8_t)bits;
    else
        store_packed(data, width, index, (unsigned)bits);
}

static int64_t cut_to_int(double value) {
    if (isnan(value))
        return 0;
    return value >= 0x1p63 ? INT64_MAX : value <= -0x1p63 ? INT64_MIN : (int64_t)value;
}

static int64_t round_to_packed(double value, og_dtype dtype) {
    const int64_t count = 1 << formats[dtype].bits, whole = cut_to_int(nearbyint(value));
    const int64_t lowest = og_dtype_is_signed(dtype) ? -count / 2 : 0;
    return whole >= lowest && whole < lowest + count ? whole : 0;
}

double og_load_double(const void *data, og_dtype dtype, int64_t index) {
    switch (dtype) {
    case OG_F32:
        return ((const loose_f32 *)data)[index];
    case OG_F64:
        return ((const loose_f64 *)data)[index];
    case OG_U64:
        return (double)((const loose_u64 *)data)[index];
    default:
        if (og_dtype_is_float(dtype))
            return decode((int)og_load_bits(data, dtype, index), &narrow_formats[dtype]);
        return (double)og_load_int(data, dtype, index);
    }
}

int64_t og_load_int(const void *data, og_dtype dtype, int64_t index) {
    if (og_dtype_is_float(dtype))
        return cut_to_int(og_load_double(data, dtype, index));
    const uint64_t bits = og_load_bits(data, dtype, index);
    const uint64_t sign = og_dtype_is_signed(dtype) ? (uint64_t)1 << (formats[dtype].bits - 1) : 0;
    return dtype == OG_BOOL ? bits != 0 : (int64_t)((bits ^ sign) - sign);
}

void og_store_double(void *data, og_dtype dtype, int64_t index, double value) {
    if (dtype == OG_F32)
        ((loose_f32 *)data)[index] = (float)value;
    else if (dtype == OG_F64)
        ((loose_f64 *)data)[index] = value;
    else if (og_dtype_is_float(dtype))
        og_store_bits(data, dtype, index, (uint64_t)encode(value, &narrow_formats[dtype]));
    else if (og_dtype_is_packed(dtype))
        og_store_int(data, dtype, index, round_to_packed(value, dtype));
    else if (dtype == OG_BOOL)
        ((uint8_t *)data)[index] = value != 0;
    else if (dtype == OG_U64 && value >= 0x1p63)
        ((loose_u64 *)data)[index] = value >= 0x1p64 ? UINT64_MAX : (uint64_t)value;
    else
        og_store_int(data, dtype, index, cut_to_int(value));
}

void og_store_int(void *data, og_dtype dtype, int64_t index, int64_t value) {
    if (dtype == OG_F32) /* by way of double it would round twice */
        ((loose_f32 *)data)[index] = (float)value;
    else if (dtype == OG_BOOL || og_dtype_is_float(dtype))
        og_store_double(data, dtype, index, (double)value);
    else
        og_store_bits(data, dtype, index, (uint64_t)value);
}
