/* Number formats: reading and writing elements of any type, at any alignment. */
#ifndef OG_BASE_NUMBER_H
#define OG_BASE_NUMBER_H

#include "opgraph/tensor.h"

#include <stdbool.h>

/* A set of element types. */
typedef uint32_t og_dtypes;
#define OG_DTYPE_BIT(dtype) ((og_dtypes)1 << (dtype))
#define OG_DTYPES_FLOAT                                                                            \
    (OG_DTYPE_BIT(OG_F16) | OG_DTYPE_BIT(OG_BF16) | OG_DTYPE_BIT(OG_F32) | OG_DTYPE_BIT(OG_F64))
#define OG_DTYPES_16BIT_FLOAT (OG_DTYPE_BIT(OG_F16) | OG_DTYPE_BIT(OG_BF16))
#define OG_DTYPES_SIGNED                                                                           \
    (OG_DTYPE_BIT(OG_I8) | OG_DTYPE_BIT(OG_I16) | OG_DTYPE_BIT(OG_I32) | OG_DTYPE_BIT(OG_I64))
#define OG_DTYPES_UNSIGNED                                                                         \
    (OG_DTYPE_BIT(OG_U8) | OG_DTYPE_BIT(OG_U16) | OG_DTYPE_BIT(OG_U32) | OG_DTYPE_BIT(OG_U64))
#define OG_DTYPES_INDEX (OG_DTYPE_BIT(OG_I32) | OG_DTYPE_BIT(OG_I64))
#define OG_DTYPES_INTEGER (OG_DTYPES_SIGNED | OG_DTYPES_UNSIGNED)
#define OG_DTYPES_NUMBER (OG_DTYPES_FLOAT | OG_DTYPES_INTEGER)
#define OG_DTYPES_BOOL OG_DTYPE_BIT(OG_BOOL)
#define OG_DTYPES_ALL (OG_DTYPES_NUMBER | OG_DTYPES_BOOL)

/* The storage types are not in those sets: no primitive computes in them. */
#define OG_DTYPES_F8                                                                               \
    (OG_DTYPE_BIT(OG_F8_E4M3) | OG_DTYPE_BIT(OG_F8_E4M3_FNUZ) | OG_DTYPE_BIT(OG_F8_E5M2) |         \
     OG_DTYPE_BIT(OG_F8_E5M2_FNUZ) | OG_DTYPE_BIT(OG_F8_E8M0))
#define OG_DTYPES_4BIT (OG_DTYPE_BIT(OG_U4) | OG_DTYPE_BIT(OG_I4) | OG_DTYPE_BIT(OG_F4_E2M1))
#define OG_DTYPES_PACKED_INTEGER                                                                   \
    (OG_DTYPE_BIT(OG_U4) | OG_DTYPE_BIT(OG_I4) | OG_DTYPE_BIT(OG_U2) | OG_DTYPE_BIT(OG_I2))
#define OG_DTYPES_PACKED_FLOAT                                                                     \
    (OG_DTYPE_BIT(OG_F4_E2M1) | OG_DTYPE_BIT(OG_F6_E2M3) | OG_DTYPE_BIT(OG_F6_E3M2))
#define OG_DTYPES_PACKED (OG_DTYPES_PACKED_INTEGER | OG_DTYPES_PACKED_FLOAT)
#define OG_DTYPES_STORAGE (OG_DTYPES_F8 | OG_DTYPES_PACKED)
/* Those whose elements have addresses, so that any op that only moves elements can take them. */
#define OG_DTYPES_ADDRESSED (OG_DTYPES_ALL | OG_DTYPES_F8)
#define OG_DTYPES_ANY (OG_DTYPES_ALL | OG_DTYPES_STORAGE)

static inline bool og_dtype_in(og_dtype dtype, og_dtypes set) {
    return (unsigned)dtype < 32 && (OG_DTYPE_BIT(dtype) & set) != 0;
}

/* Whether it is a sequence or an optional. In a graph, the rank of those means nothing. */
static inline bool og_is_container(og_dtype dtype) {
    return (dtype & (OG_SEQUENCE | OG_OPTIONAL)) != 0;
}

/* The type of the tensors in it. */
static inline og_dtype og_element_dtype(og_dtype dtype) {
    return dtype & ~(OG_SEQUENCE | OG_OPTIONAL);
}

/* An optional that holds something is just that, so either may stand for the other. */
static inline bool og_dtypes_agree(og_dtype a, og_dtype b) {
    return (a | OG_OPTIONAL) == (b | OG_OPTIONAL);
}

/* Whether a value may have this type: an element type, with or without those flags. */
bool og_is_dtype(int64_t number);

/* Storage types included. */
static inline bool og_dtype_is_float(og_dtype dtype) {
    return og_dtype_in(dtype, OG_DTYPES_FLOAT | OG_DTYPES_F8 | OG_DTYPES_PACKED_FLOAT);
}

static inline bool og_dtype_is_packed(og_dtype dtype) {
    return og_dtype_in(dtype, OG_DTYPES_PACKED);
}

/* For integer types. */
static inline bool og_dtype_is_signed(og_dtype dtype) {
    return og_dtype_in(dtype, OG_DTYPES_SIGNED | OG_DTYPE_BIT(OG_I4) | OG_DTYPE_BIT(OG_I2));
}

/* The bytes that hold `count` elements. */
static inline size_t og_dtype_bytes(og_dtype dtype, int64_t count) {
    return ((size_t)count * (size_t)og_dtype_bits(dtype) + 7) / 8;
}

/* The bytes that hold one element, which is also their alignment. It is no step for packed types.
 */
static inline size_t og_dtype_size(og_dtype dtype) {
    return og_dtype_bytes(dtype, 1);
}

/* A float of at most 16 bits. All but the first two fields are codes. */
typedef struct og_narrow_format {
    int fraction_bits, bias;
    int sign;
    int largest;  /* finite */
    int overflow; /* what anything larger becomes */
    int nan;      /* if it is `sign`, there is no negative zero */
} og_narrow_format;

og_narrow_format og_narrow_format_of(og_dtype dtype);

/* The largest finite value of a float type of at most 16 bits. */
double og_narrow_float_max(og_dtype dtype);

/* The bits of element `index` of an array, of any type. Storing keeps only as many as fit. */
uint64_t og_load_bits(const void *data, og_dtype dtype, int64_t index);
void og_store_bits(void *data, og_dtype dtype, int64_t index, uint64_t bits);

/* Element `index` of an array. Integers above 2^53 lose bits. */
double og_load_double(const void *data, og_dtype dtype, int64_t index);

/* A uint64 keeps its bit pattern. Floats are cut toward zero and saturate; NaN gives 0. */
int64_t og_load_int(const void *data, og_dtype dtype, int64_t index);

/* Floats round once, to nearest even. Integers are cut toward zero and then wrap as
 * og_store_int's do; packed ones round to nearest even instead, as in ONNX, and give 0 out of
 * range. A float too large for its type becomes infinite, or else NaN, or else the largest. A bool
 * is whether the value differs from zero. */
void og_store_double(void *data, og_dtype dtype, int64_t index, double value);

/* Narrower integers keep the low bits. */
void og_store_int(void *data, og_dtype dtype, int64_t index, int64_t value);

#endif
