/* The window of oneDNN's convolutions and poolings, which differs from ONNX's in its automatic
 * padding and its rounding. Expansions therefore spell all padding out. */
#ifndef OG_OPS_ONEDNN_SLIDING_H
#define OG_OPS_ONEDNN_SLIDING_H

#include "ops/onednn/recipe.h"
#include "ops/window.h"

extern const char *const og_onednn_auto_pads[];

// clang-format off
#define OG_SLIDING_ATTRS \
    {"strides", OG_KIND_INTS, .required = true}, {"pads_begin", OG_KIND_INTS, .required = true}, \
    {"pads_end", OG_KIND_INTS, .required = true}, OG_DATA_FORMAT, \
    {"auto_pad", OG_KIND_STRING, .choices = og_onednn_auto_pads}
// clang-format on

typedef enum og_motion {
    OG_SLIDES,
    OG_SPREADS,    /* as a ConvTranspose does */
    OG_SLIDES_BACK /* over a ConvTranspose's result, and so with its automatic padding */
} og_motion;

/* Checks the window that moves over `x`, and gives the result's type with x's
 * batch size and channels. `weights` gives the kernel, or is NULL for the attribute. Where x has no
 * rank, neither has the result, and the window is empty.
 *
 * A last window that rounding lets hang over adds to `pad_after`. Output padding is left out. */
og_status og_slide(const og_node *node, const og_type *x, const og_type *weights, og_motion motion,
                   og_window *out_window, og_type *out_type, og_error *err);

/* Reads a number for each of `count` spatial axes, each `least` or more, which is also the default.
 */
og_status og_read_spatial(const og_node *node, const char *name, int count, int64_t least,
                          int64_t *sizes, og_error *err);

#endif
