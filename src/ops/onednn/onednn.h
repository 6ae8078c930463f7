/* The op kinds of oneDNN Graph, as the composites "onednn.<Kind>". */
#ifndef OG_OPS_ONEDNN_ONEDNN_H
#define OG_OPS_ONEDNN_ONEDNN_H

#include "ops/ops.h"

/* Each list ends in an entry without a row. */
#define OG_ONEDNN_FAMILIES                                                                         \
    og_onednn_activations, og_onednn_arithmetic, og_onednn_convolutions, og_onednn_dropouts,       \
        og_onednn_interpolations, og_onednn_movements, og_onednn_norms, og_onednn_poolings,        \
        og_onednn_quantizations, og_onednn_reductions

extern const og_op_entry og_onednn_activations[], og_onednn_arithmetic[], og_onednn_convolutions[];
extern const og_op_entry og_onednn_dropouts[], og_onednn_interpolations[], og_onednn_movements[];
extern const og_op_entry og_onednn_norms[], og_onednn_poolings[], og_onednn_quantizations[];
extern const og_op_entry og_onednn_reductions[];

/* End has no outputs, and compiles to nothing. Wildcard takes any ports, and refuses to compile. */
extern const og_op_def og_op_onednn_end, og_op_onednn_wildcard;

#endif
