#include "ops/scalar.h"

#include <float.h>

og_scalar og_scalar_div(og_dtype dtype, og_scalar x, og_scalar y) {
    if (og_dtype_is_float(dtype))
        return (og_scalar){.real = x.real / y.real};
    if (y.natural == 0)
        return y;
    if (dtype == OG_U64)
        return (og_scalar){.natural = x.natural / y.natural};
    if (y.integer == -1) /* dividing the lowest int64 by it would trap */
        return (og_scalar){.natural = -x.natural};
    return (og_scalar){.integer = x.integer / y.integer};
}

og_scalar og_scalar_of(og_dtype dtype, int64_t value) {
    return og_dtype_is_float(dtype) ? (og_scalar){.real = (double)value}
                                    : (og_scalar){.integer = value};
}

double og_largest_finite(og_dtype dtype) {
    return dtype == OG_F64 ? DBL_MAX : dtype == OG_F32 ? FLT_MAX : og_narrow_float_max(dtype);
}

og_scalar og_scalar_highest(og_dtype dtype) {
    if (og_dtype_is_float(dtype))
        return (og_scalar){.real = INFINITY};
    const int bits = dtype == OG_BOOL ? 1 : og_dtype_bits(dtype);
    return (og_scalar){.natural = UINT64_MAX >> (64 - bits + og_dtype_is_signed(dtype))};
}

og_scalar og_scalar_lowest(og_dtype dtype) {
    if (og_dtype_is_float(dtype))
        return (og_scalar){.real = -INFINITY};
    const bool is_signed = og_dtype_is_signed(dtype);
    return (og_scalar){.natural = is_signed ? ~og_scalar_highest(dtype).natural : 0};
}
