/* The ops of computer vision that rearrange or sample images. */
#ifndef OG_OPS_VISION_VISION_H
#define OG_OPS_VISION_VISION_H

#include "ops/family.h"

extern const og_op_entry og_block_ops[], og_deformable_ops[], og_grid_ops[], og_region_ops[],
    og_upsampling_ops[];
#define OG_VISION_FAMILIES                                                                         \
    og_block_ops, og_deformable_ops, og_grid_ops, og_region_ops, og_upsampling_ops

extern const og_op_def og_op_grid_sample;

#endif
