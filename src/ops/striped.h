/* StripedConv, which only the compiler makes: a depthwise convolution in two dimensions, with a
 * pointwise one that expands before it, one that projects after it, or both. An engine can take
 * them a stripe of rows at a time, so that the wide tensors between them never leave the cache. */
#ifndef OG_OPS_STRIPED_H
#define OG_OPS_STRIPED_H

#include "ops/ops.h"

/* The first three are the depthwise Conv's. Each bias may be absent. */
enum {
    OG_STRIPED_WEIGHTS = 1,
    OG_STRIPED_EXPANSION = 3,
    OG_STRIPED_PROJECTION = 5,
    OG_STRIPED_INPUTS = 7
};

/* What stands between two of the convolutions. */
typedef struct og_link {
    double low, high;
    bool is_swish; /* otherwise it clamps */
} og_link;

extern const og_op_def og_op_striped_conv;

/* The one after the expansion, or the one before the projection, by the port of those weights. */
og_link og_link_of(const og_node *node, int port);

/* `window` is the depthwise Conv, or a StripedConv. */
og_value *og_build_striped(og_builder *b, const og_node *window,
                           og_value *const inputs[OG_STRIPED_INPUTS], og_link expanded,
                           og_link filtered);

#endif
