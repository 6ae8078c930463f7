/* What the ops for attention share. */
#ifndef OG_OPS_ATTENTION_H
#define OG_OPS_ATTENTION_H

#include "ops/family.h"
#include "ops/fused_attention.h"

/* "ScaledDotProductAttention", as opgraph/layers.h describes it. */
extern const og_op_def og_op_scaled_attention;

/* The type of a MatMul of two tensors that are not scalars. */
og_status og_infer_product(const og_type *a, const og_type *b, og_type *out, og_error *err);

/* What a mask, which may be NULL, adds to the scores. A bool one hides keys where it is false. */
og_value *og_build_added_mask(og_builder *b, og_value *mask, og_dtype dtype);

/* How the heads, which are the third axis from the end, split so that those of the keys and values
 * broadcast to the queries'. `groups` is 0 if they do so as they are. */
typedef struct og_head_groups {
    int64_t heads, groups;
} og_head_groups;

og_head_groups og_head_groups_of(const og_type *q, const og_type *k, const og_type *v);

/* The type with two axes in the place of its heads. */
og_type og_with_split_heads(const og_type *type, int64_t outer, int64_t inner);

/* Gives `x`, which may be NULL, the axes [groups, heads / groups], or ones that broadcast to those.
 * That is a view, unless k and v are grouped differently. */
og_value *og_build_grouped_heads(og_builder *b, og_value *x, og_head_groups split);

#endif
