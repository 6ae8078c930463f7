/* The builder as a caller's rules and expansions get it, with all that they give checked. */
#ifndef OG_OPS_REWRITER_H
#define OG_OPS_REWRITER_H

#include "ir/build.h"

typedef struct og_rewrite {
    const og_context *context;
    og_status (*callback)(void *state, const og_node *root, og_rewriter *rewriter,
                          og_value **replacements, og_error *err);
    void *state;
} og_rewrite;

/* Has the callback build a value of the same type for each of the root's outputs. If `out_declined`
 * is given, it may instead do nothing, and may leave out the outputs that nothing reads. The result
 * is the builder's status, and messages name neither the root nor the callback's owner. */
og_status og_run_rewrite(og_builder *b, const og_rewrite *rewrite, const og_node *root,
                         og_value **replacements, bool *out_declined);

#endif
