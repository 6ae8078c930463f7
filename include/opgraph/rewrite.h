/* Rewrite rules, and building what replaces a node while a graph is compiled.
 * The caller's graph is never changed. */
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

/* A rule of the caller's. It is offered each node of its kinds once per plan, before the built-in
 * rules are, with all shapes fixed. It is not offered a node that has effects or control edges, or
 * only constant inputs. The "reference" engine applies no rules. */
typedef struct og_custom_rule {
    size_t struct_size;
    const char *name; /* for reports, and for og_session_options.disabled */
    size_t root_count;
    const char *const *roots; /* kinds of ops */
    /* Otherwise it is not offered a node with a floating-point result other than float32. */
    bool is_bit_exact;
    void *state;
    /* Reads the root and what it is computed from, through node.h, attr.h and value.h. Then it
     * either declines, by doing nothing, or sets a replacement of the same type and shape for each
     * output that is read. It keeps nothing that it was given, and several threads may be in it at
     * once. If it fails, with the cause in `err->message`, so does the compile. */
    og_status (*rewrite)(void *state, const og_node *root, og_rewriter *rewriter,
                         og_value **replacements, og_error *err);
} og_custom_rule;

/* Adds a rule for the sessions that are opened from now on, after those that the context has. All
 * that `rule` points to is copied, except `state`. A name that is taken is OG_INVALID_ARGUMENT, and
 * a kind whose nodes are gone before rules apply is OG_UNSUPPORTED. Any thread may call this. */
OG_API OG_NODISCARD og_status og_register_rule(og_context *context, const og_custom_rule *rule,
                                               og_error *err);

/* The context's rules and then the built-in ones, in the order in which they are tried. NULL if
 * `index` is out of range. */
OG_API const char *og_rule_name_at(og_context *context, size_t index);

#ifdef __cplusplus
}
#endif

#endif
