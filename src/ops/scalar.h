/* The arithmetic of reference kernels. A float of any width is held as a double, and an integer or
 * a bool in 64 bits, where it wraps around. Storing one rounds or cuts it to its type. */
#ifndef OG_OPS_SCALAR_H
#define OG_OPS_SCALAR_H

#include "ir/op.h"

#include <math.h>
#include <string.h>

typedef union og_scalar {
    double real;
    int64_t integer;
    uint64_t natural;
} og_scalar;

/* og_load_double, with the usual type in line. */
static inline double og_real_at(const void *data, og_dtype dtype, int64_t index) {
    if (dtype != OG_F32)
        return og_load_double(data, dtype, index);
    float value;
    memcpy(&value, (const char *)data + index * (int64_t)sizeof value, sizeof value);
    return value;
}

static inline og_scalar og_scalar_load(const void *data, og_dtype dtype, int64_t index) {
    return og_dtype_is_float(dtype) ? (og_scalar){.real = og_real_at(data, dtype, index)}
                                    : (og_scalar){.integer = og_load_int(data, dtype, index)};
}

static inline void og_scalar_store(void *data, og_dtype dtype, int64_t index, og_scalar value) {
    if (og_dtype_is_float(dtype))
        og_store_double(data, dtype, index, value.real);
    else
        og_store_int(data, dtype, index, value.integer);
}

/* Copies `count` elements of `size` bytes, from element `from_index` on to element `to_index`. */
static inline void og_copy_elements(void *to, int64_t to_index, const void *from,
                                    int64_t from_index, int64_t count, size_t size) {
    if (count > 0)
        memcpy((char *)to + (size_t)to_index * size, (const char *)from + (size_t)from_index * size,
               (size_t)count * size);
}

static inline bool og_scalar_is_nan(og_dtype dtype, og_scalar x) {
    return og_dtype_is_float(dtype) && isnan(x.real);
}

static inline bool og_scalar_less(og_dtype dtype, og_scalar x, og_scalar y) {
    if (og_dtype_is_float(dtype))
        return x.real < y.real;
    return dtype == OG_U64 ? x.natural < y.natural : x.integer < y.integer;
}

/* Whether x is strictly larger, or else smaller, than y. A NaN beats every number either way. */
static inline bool og_scalar_beats(og_dtype dtype, og_scalar x, og_scalar y, bool larger) {
    if (og_scalar_is_nan(dtype, x))
        return !og_scalar_is_nan(dtype, y);
    return larger ? og_scalar_less(dtype, y, x) : og_scalar_less(dtype, x, y);
}

/* The shape of all the functions that combine two scalars of one type. */
typedef og_scalar og_combiner(og_dtype dtype, og_scalar x, og_scalar y);

static inline og_scalar og_scalar_add(og_dtype dtype, og_scalar x, og_scalar y) {
    return og_dtype_is_float(dtype) ? (og_scalar){.real = x.real + y.real}
                                    : (og_scalar){.natural = x.natural + y.natural};
}

static inline og_scalar og_scalar_mul(og_dtype dtype, og_scalar x, og_scalar y) {
    return og_dtype_is_float(dtype) ? (og_scalar){.real = x.real * y.real}
                                    : (og_scalar){.natural = x.natural * y.natural};
}

static inline og_scalar og_scalar_min(og_dtype dtype, og_scalar x, og_scalar y) {
    return og_scalar_beats(dtype, y, x, false) ? y : x;
}

static inline og_scalar og_scalar_max(og_dtype dtype, og_scalar x, og_scalar y) {
    return og_scalar_beats(dtype, y, x, true) ? y : x;
}

/* Integers are cut toward zero, and give 0 for a divisor of 0. */
og_combiner og_scalar_div;

/* The kernel of an elementwise op that combines its inputs from left to right. */
void og_combine_inputs(const og_kernel_args *args, og_combiner *combine);

/* A whole number as a scalar of this type. */
og_scalar og_scalar_of(og_dtype dtype, int64_t value);

/* Of any float type. */
double og_largest_finite(og_dtype dtype);

/* The ends of a type's range, which for a float are the infinities. */
og_scalar og_scalar_lowest(og_dtype dtype);
og_scalar og_scalar_highest(og_dtype dtype);

#endif
