/* The ops of computer vision that rearrange or sample images. */
#ifndef OG_OPS_VISION_VISION_H
#define OG_OPS_VISION_VISION_H

#include "ops/family.h"
#include "ops/vision/sampling.h"

extern const og_op_entry og_block_ops[], og_deformable_ops[], og_grid_ops[], og_region_ops[],
    og_upsampling_ops[];
#define OG_VISION_FAMILIES                                                                         \
    og_block_ops, og_deformable_ops, og_grid_ops, og_region_ops, og_upsampling_ops

#endif
