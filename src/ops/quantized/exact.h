/* Exact sums of products of 8-bit integers, on the float32 kernels.
 *
 * float32 holds every whole number up to 2^24. So the summed axis is cut into pieces whose sums
 * cannot exceed that, whatever the order. Those sums are then added in two parts, multiples of 4096
 * and remainders, and neither part rounds. */
#ifndef OG_OPS_QUANTIZED_EXACT_H
#define OG_OPS_QUANTIZED_EXACT_H

#include "ops/quantized/quantize.h"

/* The sum is high + low, so adding them rounds only once. `low` may be NULL. */
typedef struct og_exact_sum {
    og_value *high, *low;
} og_exact_sum;

/* Scales are not applied. Zero points must not vary along the summed axis. */
og_exact_sum og_build_exact_matmul(og_builder *b, og_quantized x, og_quantized y);

/* The node has Conv's attributes. */
og_exact_sum og_build_exact_conv(og_builder *b, const og_node *node, og_quantized x,
                                 og_quantized w);

#endif
