/* GridSample and an averaging RoiAlign, for engines: each pixel of the output is a weighted sum of
 * pixels of one image, the same in all channels. */
#ifndef OG_OPS_VISION_SAMPLING_H
#define OG_OPS_VISION_SAMPLING_H

#include "ops/params.h"

extern const og_op_def og_op_grid_sample, og_op_grid_sample_16, og_op_roi_align, og_op_roi_align_10;

/* Some of the terms of one pixel. Pixels count through the whole output, and positions through one
 * image, in row-major order. */
typedef struct og_pixel_taps {
    int64_t pixel, image;
    int count;
    const og_resize_tap *taps;
} og_pixel_taps;

/* Hands `take` all terms of the pixels [first, end), in order. It reads all inputs but the first.
 */
typedef void og_tap_finder(const og_kernel_args *args, int64_t first, int64_t end,
                           void (*take)(void *state, const og_pixel_taps *found), void *state);

og_tap_finder og_find_grid_taps, og_find_region_taps;

/* Comes before og_find_region_taps, which skips regions that fail this. */
OG_NODISCARD og_status og_check_regions(const og_kernel_args *args, og_error *err);

#endif
