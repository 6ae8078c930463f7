/* Element types, and the description of a tensor in memory. */
#ifndef OPGRAPH_TENSOR_H
#define OPGRAPH_TENSOR_H

#include "opgraph/status.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Numbered as in ONNX. A bool is one byte that holds 0 or 1. */
typedef enum og_dtype {
    OG_DTYPE_UNSET = 0,
    /* Flags for a value or a port that is no plain tensor. OG_SEQUENCE | OG_F32 is a list of
     * float32 tensors of any shapes; with OG_OPTIONAL, the list or the tensor may be missing. Such
     * a type has no shape and no width. run.h says how to bind and read one. */
    OG_SEQUENCE = 0x100,
    OG_OPTIONAL = 0x200,
    OG_F32 = 1,
    OG_U8 = 2,
    OG_I8 = 3,
    OG_U16 = 4,
    OG_I16 = 5,
    OG_I32 = 6,
    OG_I64 = 7,
    OG_BOOL = 9,
    OG_F16 = 10,
    OG_F64 = 11,
    OG_U32 = 12,
    OG_U64 = 13,
    OG_BF16 = 16,
    /* Storage types, which Cast reads and writes. Those of under 8 bits are packed without gaps,
     * as in ONNX: element i has the bits from i * width on, counted from the lowest of `data`. */
    OG_F8_E4M3 = 17, /* no infinity; at most 448 */
    OG_F8_E4M3_FNUZ = 18,
    OG_F8_E5M2 = 19,
    OG_F8_E5M2_FNUZ = 20,
    OG_U4 = 21,
    OG_I4 = 22,
    OG_F4_E2M1 = 23,
    OG_F8_E8M0 = 24, /* a power of two */
    OG_U2 = 25,
    OG_I2 = 26,
    OG_F6_E2M3 = 27,
    OG_F6_E3M2 = 28
} og_dtype;

/* Describes elements that someone else owns. */
typedef struct og_tensor {
    size_t struct_size;
    og_dtype dtype;
    int rank;
    const int64_t *dims;
    const int64_t *strides; /* in elements, of any sign; NULL means dense and row-major */
    void *data;             /* the element at index 0, aligned for its type */
} og_tensor;

/* The name that NumPy or ml_dtypes has for the type, such as "float32" or "float8_e4m3fn";
 * with flags, as in "optional(sequence(int64))"; "invalid" for a number that is no type. */
OG_API const char *og_dtype_name(og_dtype dtype);

/* The reverse; false if no type has that name. */
OG_API bool og_dtype_from_name(const char *name, og_dtype *out_dtype);

/* The width of one element in bits; 0 for a number that is no type. */
OG_API int og_dtype_bits(og_dtype dtype);

#ifdef __cplusplus
}
#endif

#endif
