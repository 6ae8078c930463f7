/* Attention's products on bytes, where both factors are dequantized by constant scalars. */
#ifndef OG_ENGINES_CPU_ATTENTION_BYTES_H
#define OG_ENGINES_CPU_ATTENTION_BYTES_H

#include "engines/cpu/arithmetic.h"
#include "ops/fused_attention.h"

typedef struct og_byte_product {
    const og_value *left; /* the bytes within the left factor's adjustment */
    uint8_t left_zero;
    int32_t right_zero; /* as it is packed, which makes unsigned bytes signed */
    float scale;
} og_byte_product;

/* For a FusedAttention's product with the keys or the values, whose other factor has the adjustment
 * `left`. If false, nothing is written. */
bool og_match_byte_product(const og_compiler *compiler, const og_node *node, og_adjustment left,
                           int operand, og_arithmetic *out_arithmetic,
                           og_byte_product *out_product);

/* Up to a strip's rows of padded bytes, and where their products go. */
typedef struct og_byte_rows {
    int64_t count;
    const float *words; /* one row after another */
    float *result;
    int64_t result_stride;
} og_byte_rows;

/* Multiplies them by one panel. The result's first column is the panel's. */
void og_multiply_byte_rows(const og_arithmetic *arithmetic, const og_byte_product *product,
                           const og_panels *panels, og_panel panel, const float *packed,
                           og_byte_rows rows);

#endif
