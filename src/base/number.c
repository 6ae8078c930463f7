#include "base/number.h"

#include "base/arith.h"

#include <math.h>
#include <string.h>

static const struct {
    const char *name;
    int bits;
} formats[] = {
    [OG_BOOL] = {"bool", 8},    [OG_U8] = {"uint8", 8},     [OG_I8] = {"int8", 8},
    [OG_U16] = {"uint16", 16},  [OG_I16] = {"int16", 16},   [OG_U32] = {"uint32", 32},
    [OG_I32] = {"int32", 32},   [OG_U64] = {"uint64", 64},  [OG_I64] = {"int64", 64},
    [OG_F16] = {"float16", 16}, [OG_F32] = {"float32", 32}, [OG_BF16] = {"bfloat16", 16},
    [OG_F64] = {"float64", 64},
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

/* Both 16-bit formats are IEEE-like, and differ only in where the exponent ends. */
static int fraction_bits(og_dtype dtype) {
    return dtype == OG_F16 ? 10 : 7;
}

static double decode_16(uint16_t bits, int fraction) {
    const int top_exponent = 0x7FFF >> fraction, bias = top_exponent / 2;
    const int exponent = (bits & 0x7FFF) >> fraction, mantissa = bits & ((1 << fraction) - 1);
    double magnitude;
    if (exponent == top_exponent)
        magnitude = mantissa == 0 ? INFINITY : NAN;
    else if (exponent == 0)
        magnitude = ldexp(mantissa, 1 - bias - fraction);
    else
        magnitude = ldexp(mantissa + (1 << fraction), exponent - bias - fraction);
    return bits >> 15 ? -magnitude : magnitude;
}

static uint16_t encode_16(double value, int fraction) {
    const int top_exponent = 0x7FFF >> fraction, bias = top_exponent / 2;
    const int64_t sign = signbit(value) ? 0x8000 : 0, infinity = top_exponent << fraction;
    if (!isfinite(value))
        return (uint16_t)(sign | infinity | (isnan(value) ? 1 << (fraction - 1) : 0));
    const int exponent = (int)og_max(value == 0 ? -bias : ilogb(value), 1 - bias);
    /* The leading one, and any carry out of the rounding, add to the exponent field. */
    const int64_t mantissa = (int64_t)nearbyint(ldexp(fabs(value), fraction - exponent));
    const int64_t bits = ((int64_t)(exponent + bias - 1) << fraction) + mantissa;
    return (uint16_t)(sign | og_min(bits, infinity));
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
    case OG_F16:
    case OG_BF16:
        return decode_16(((const loose_u16 *)data)[index], fraction_bits(dtype));
    case OG_U64:
        return (double)((const loose_u64 *)data)[index];
    default:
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
    else if (dtype == OG_F16 || dtype == OG_BF16)
        ((loose_u16 *)data)[index] = encode_16(value, fraction_bits(dtype));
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
}
