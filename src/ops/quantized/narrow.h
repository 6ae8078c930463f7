/* Products that take narrow types as they are, and give float32. Only the compiler makes them. */
#ifndef OG_OPS_QUANTIZED_NARROW_H
#define OG_OPS_QUANTIZED_NARROW_H

#include "ops/quantized/quantize.h"

/* "NarrowMatMul" and "NarrowConv" have the ports of MatMul and Conv, and then two zero points.
 *
 * Either B is a 16-bit float, and A is float32 or, if B is, bfloat16. Or both are bytes, whose sums
 * are exact until they become float32; with "whole" set, they stay int32. Those have no bias. A
 * zero point has its tensor's type, and is a scalar or, for B, one for each column or output
 * channel. */
enum { OG_NARROW_BIAS = 2, OG_NARROW_A_ZERO, OG_NARROW_B_ZERO, OG_NARROW_INPUTS };
extern const og_op_def og_op_narrow_matmul, og_op_narrow_conv;

/* A longer sum of products of bytes might not fit an int32. */
enum { OG_MOST_BYTE_TERMS = INT32_MAX / (UINT8_MAX * UINT8_MAX) };

/* `conv` has Conv's attributes, or is NULL for a matrix product. Scales are not applied. */
og_value *og_build_narrow_product(og_builder *b, const og_node *conv, og_quantized left,
                                  og_quantized right, og_value *bias, bool is_whole);

/* "CodedMatMul": A, in float32, times weights [K, N] that are (code - zero point) * scale. The
 * codes are integers of 4 or 8 bits. The rest are float32 [K / group, N], where the group is a
 * multiple of 8. */
enum { OG_CODED_CODES = 1, OG_CODED_SCALES, OG_CODED_ZEROS };
extern const og_op_def og_op_coded_matmul;

typedef struct og_coded_weights {
    og_value *codes, *scales, *zeros; /* the last may be NULL */
    double zero;                      /* is added to those */
    bool is_transposed;               /* the codes are [N, K] */
    bool allows_bytes;                /* each group of A may be rounded to 8 bits */
} og_coded_weights;

enum { OG_CODED_GROUP_STEP = 8 };

og_value *og_build_coded_matmul(og_builder *b, og_value *a, const og_coded_weights *weights);

#endif
