/* The arithmetic between real numbers and their quantised forms: real = (q - zero point) * scale.
 * It is done in float32, which holds every integer of up to 16 bits. */
#ifndef OG_OPS_QUANTIZED_QUANTIZE_H
#define OG_OPS_QUANTIZED_QUANTIZE_H

#include "ops/composing.h"

#define OG_DTYPES_BYTE (OG_DTYPE_BIT(OG_U8) | OG_DTYPE_BIT(OG_I8))
#define OG_DTYPES_F32 OG_DTYPE_BIT(OG_F32)
#define OG_DTYPES_SCALE (OG_DTYPES_F32 | OG_DTYPES_16BIT_FLOAT)
#define OG_DTYPES_SIGNED_F8 (OG_DTYPES_F8 & ~OG_DTYPE_BIT(OG_F8_E8M0))

/* The parameters broadcast to the tensor, and may be of any type. The zero point may be NULL. */
typedef struct og_quantized {
    og_value *tensor, *scale, *zero_point;
} og_quantized;

/* Where a node has them; OG_NO_INPUT for what it lacks. */
typedef struct og_quantized_ports {
    int tensor, scale, zero_point;
} og_quantized_ports;

/* Checks that the scale and the zero point are single, and the latter of the tensor's type. */
og_status og_check_per_tensor(const og_node *node, og_quantized_ports ports, og_error *err);

/* The inputs, but parameters of one element as scalars, and no zero point that is known to be 0. */
og_quantized og_quantized_inputs(og_builder *b, const og_node *node, og_quantized_ports ports);

/* q - zero point, and that times the scale. */
og_value *og_build_centred(og_builder *b, og_value *q, og_value *zero_point);
og_value *og_build_dequantized(og_builder *b, og_quantized x);

/* Rounds real / scale, adds the zero point, and saturates. */
og_value *og_build_stored(og_builder *b, og_value *steps, og_value *zero_point, og_dtype dtype);

/* What DynamicQuantizeLinear gives for a float32 tensor. */
og_quantized og_build_dynamically_quantized(og_builder *b, og_value *x);

/* QuantizeLinear and DequantizeLinear. */
extern const og_op_def og_op_quantize, og_op_dequantize;

#endif
