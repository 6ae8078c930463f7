/* hipDNN's pooling. */
#ifndef OG_OPS_RESAMPLE_H
#define OG_OPS_RESAMPLE_H

#include "ir/op.h"

/* "hipdnn.ResampleFwd", as opgraph/layers.h describes it. */
extern const og_op_def og_op_resample_fwd;

enum { OG_RESAMPLE_MAXIMUM, OG_RESAMPLE_WITHOUT_PADDING, OG_RESAMPLE_WITH_PADDING };
extern const char *const og_resample_modes[], *const og_padding_modes[];

// clang-format off
#define OG_RESAMPLE_ATTRS \
    {"pre_padding", OG_KIND_INTS}, {"post_padding", OG_KIND_INTS}, {"stride", OG_KIND_INTS}, \
    {"window", OG_KIND_INTS, .required = true}, \
    {"resample_mode", OG_KIND_STRING, .required = true, .choices = og_resample_modes}, \
    {"padding_mode", OG_KIND_STRING, .choices = og_padding_modes}
// clang-format on

/* Reads a number for each spatial axis of the first input, whose rank is known. Each is `least` or
 * more, which is also the default. */
og_status og_read_spatial_attr(const og_node *node, const char *name, int64_t least, int64_t *sizes,
                               og_error *err);

/* "MaxPoolWinners", an internal primitive with MaxPool's window: the row-major position of each
 * first maximum in its own channel, or -1 where padding wins. Further attributes: the int "to",
 * which is the positions' type, and the bool "pads_with_zeros". */
extern const og_op_def og_op_max_pool_winners;

#endif
