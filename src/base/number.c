#include "base/number.h"

#include "base/arith.h"

#include <math.h>
#include <string.h>

static const struct {
    const char *name;
    int bits;
} formats[] = {
    [OG_BOOL] = {"bool", 8},
    [OG_U8] = {"uint8", 8},
    [OG_I8] = {"int8", 8},
    [OG_U16] = {"uint16", 16},
    [OG_I16] = {"int16", 16},
    [OG_U32] = {"uint32", 32},
    [OG_I32] = {"int32", 32},
    [OG_U64] = {"uint64", 64},
    [OG_I64] = {"int64", 64},
    [OG_F16] = {"float16", 16},
    [OG_F32] = {"float32", 32},
    [OG_BF16] = {"bfloat16", 16},
    [OG_F64] = {"float64", 64},
    [OG_F8_E4M3] = {"float8_e4m3fn", 8},
    [OG_F8_E4M3_FNUZ] = {"float8_e4m3fnuz", 8},
    [OG_F8_E5M2] = {"float8_e5m2", 8},
    [OG_F8_E5M2_FNUZ] = {"float8_e5m2fnuz", 8},
    [OG_U4] = {"uint4", 4},
    [OG_I4] = {"int4", 4},
    [OG_F4_E2M1] = {"float4_e2m1fn", 4},
    [OG_F8_E8M0] = {"float8_e8m0fnu", 8},
};

int og_dtype_bits(og_dtype dtype) {
    return (size_t)dtype < OG_COUNT_OF(formats) ? formats[dtype].bits : 0;
}

const char *og_dtype_name(og_dtype dtype) {
    return og_dtype_bits(dtype) == 0 ? "invalid" : formats[dtype].name;
}

bool og_dtype_from_name(const char *name, og_dtype *out_dtype) {
    for (size_t i = 0; name != NULL && i < OG_COUNT_OF(formats); i++) {
        if (formats[i].name != NULL && strcmp(formats[i].name, name) == 0) {
            *out_dtype = (og_dtype)i;
            return true;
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

/* The unsigned type that holds a narrow float's code. */
static og_dtype code_type(og_dtype dtype) {
    const int bits = og_dtype_bits(dtype);
    return bits == 16 ? OG_U16 : bits == 8 ? OG_U8 : OG_U4;
}

static int nibble_shift(int64_t index) {
    return (int)(index & 1) * 4;
}

static int load_nibble(const uint8_t *bytes, int64_t index) {
    return bytes[index >> 1] >> nibble_shift(index) & 0xF;
}

static void store_nibble(uint8_t *bytes, int64_t index, int64_t value) {
    const int shift = nibble_shift(index);
    bytes[index >> 1] = (uint8_t)((bytes[index >> 1] & 0xF0 >> shift) | (value & 0xF) << shift);
}

static int64_t cut_to_int(double value) {
    if (isnan(value))
        return 0;
    return value >= 0x1p63 ? INT64_MAX : value <= -0x1p63 ? INT64_MIN : (int64_t)value;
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
            return decode((int)og_load_int(data, code_type(dtype), index), &narrow_formats[dtype]);
        return (double)og_load_int(data, dtype, index);
    }
}

int64_t og_load_int(const void *data, og_dtype dtype, int64_t index) {
    switch (dtype) {
    case OG_I64:
    case OG_U64:
        return (int64_t)((const loose_u64 *)data)[index];
    case OG_I32:
        return (int32_t)((const loose_u32 *)data)[index];
    case OG_U32:
        return ((const loose_u32 *)data)[index];
    case OG_I16:
        return (int16_t)((const loose_u16 *)data)[index];
    case OG_U16:
        return ((const loose_u16 *)data)[index];
    case OG_I8:
        return ((const int8_t *)data)[index];
    case OG_U8:
        return ((const uint8_t *)data)[index];
    case OG_I4:
        return (load_nibble(data, index) ^ 8) - 8;
    case OG_U4:
        return load_nibble(data, index);
    case OG_BOOL:
        return ((const uint8_t *)data)[index] != 0;
    default:
        return og_dtype_is_float(dtype) ? cut_to_int(og_load_double(data, dtype, index)) : 0;
    }
}

void og_store_double(void *data, og_dtype dtype, int64_t index, double value) {
    if (dtype == OG_F32)
        ((loose_f32 *)data)[index] = (float)value;
    else if (dtype == OG_F64)
        ((loose_f64 *)data)[index] = value;
    else if (og_dtype_is_float(dtype))
        og_store_int(data, code_type(dtype), index, encode(value, &narrow_formats[dtype]));
    else if (og_dtype_in(dtype, OG_DTYPES_4BIT))
        store_nibble(data, index, cut_to_int(nearbyint(value)));
    else if (dtype == OG_BOOL)
        ((uint8_t *)data)[index] = value != 0;
    else if (dtype == OG_U64 && value >= 0x1p63)
        ((loose_u64 *)data)[index] = value >= 0x1p64 ? UINT64_MAX : (uint64_t)value;
    else
        og_store_int(data, dtype, index, cut_to_int(value));
}

void og_store_int(void *data, og_dtype dtype, int64_t index, int64_t value) {
    const int bits = og_dtype_bits(dtype);
    if (dtype == OG_F32) /* by way of double it would round twice */
        ((loose_f32 *)data)[index] = (float)value;
    else if (dtype == OG_BOOL || og_dtype_is_float(dtype))
        og_store_double(data, dtype, index, (double)value);
    else if (bits == 64)
        ((loose_u64 *)data)[index] = (uint64_t)value;
    else if (bits == 32)
        ((loose_u32 *)data)[index] = (uint32_t)value;
    else if (bits == 16)
        ((loose_u16 *)data)[index] = (uint16_t)value;
    else if (bits == 8)
        ((uint8_t *)data)[index] = (uint8_t)value;
    else if (bits == 4)
        store_nibble(data, index, value);
}
