/* hipDNN's pooling. */
#ifndef OG_OPS_RESAMPLE_H
#define OG_OPS_RESAMPLE_H

#include "ir/op.h"

/* "ResampleFwd", as opgraph/layers.h describes it. */
extern const og_op_def og_op_resample_fwd;

/* "MaxPoolWinners", an internal primitive with MaxPool's window: the row-major position of each
 * first maximum in its own channel, or -1 where padding wins. Further attributes: the int "to",
 * which is the positions' type, and the bool "pads_with_zeros". */
extern const og_op_def og_op_max_pool_winners;

#endif
