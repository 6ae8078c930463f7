/* Replacing a node while a graph is compiled. The caller's graph is never changed. */
#ifndef OPGRAPH_REWRITE_H
#define OPGRAPH_REWRITE_H

#include "opgraph/node.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Builds what replaces one node, the root. It is valid while the callback that gets it runs. It
 * takes the values that it has built, and those that the root is computed from. Once a call on it
 * has failed, so do all later ones, and the compile. */
typedef struct og_rewriter og_rewriter;

/* Adds an op, and stores its first `desc->output_count` results, or else the first. An op whose
 * inputs are constant gives constants. `desc` is copied. Its name and id are ignored, and it has no
 * uids, outputs or compute type. Inputs that decide shapes must be constant, subgraphs must be the
 * root's own, and an op may have effects only if the root has. */
OG_API OG_NODISCARD og_status og_rewriter_add_op(og_rewriter *rewriter, const og_op_desc *desc,
                                                 og_value **out_results, og_error *err);

/* `tensor` is copied. */
OG_API OG_NODISCARD og_status og_rewriter_add_constant(og_rewriter *rewriter,
                                                       const og_tensor *tensor,
                                                       og_value **out_value, og_error *err);

#ifdef __cplusplus
}
#endif

#endif
