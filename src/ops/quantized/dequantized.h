/* Looking back from a float32 value to the narrow tensor that it is made of. These see through
 * constants that are still deferred. */
#ifndef OG_OPS_QUANTIZED_DEQUANTIZED_H
#define OG_OPS_QUANTIZED_DEQUANTIZED_H

#include "ops/ops.h"
#include "ops/quantized/quantize.h"

enum { OG_MOST_VIEWS = 8 };

/* Views((Cast(tensor) - zero point) * scale), in which all but the Cast may be missing. */
typedef struct og_dequantized {
    og_quantized parts;   /* the parameters are float32, and broadcast to the frame */
    const og_type *frame; /* the shape that the tensor has for the arithmetic */
    const og_node *views[OG_MOST_VIEWS]; /* Reshapes and Transposes, the last first */
    int view_count;
    bool is_rounded; /* on the way, to a 16-bit float */
} og_dequantized;

/* The value's producer, if it is such an op. */
const og_node *og_made_by(const og_value *value, const og_op_def *op);

/* False unless the tensor has one of these types. */
bool og_match_dequantized(og_value *value, og_dtypes dtypes, og_dequantized *out);

/* The tensor under the same views. */
og_value *og_build_viewed(og_builder *b, const og_dequantized *x);

/* Whether a parameter, which may be NULL, has one element; or else varies along just that axis of
 * the views' result. */
bool og_is_single(const og_value *parameter);
bool og_varies_along(const og_dequantized *x, const og_value *parameter, int axis);

#endif
