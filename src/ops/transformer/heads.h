/* What the ops on heads share. Their tensors are [batch, heads, tokens, width] or, with the heads
 * side by side, [batch, tokens, heads * width]. */
#ifndef OG_OPS_TRANSFORMER_HEADS_H
#define OG_OPS_TRANSFORMER_HEADS_H

#include "ops/attention.h"
#include "ops/composing.h"

enum { OG_BATCH, OG_HEADS, OG_TOKENS, OG_WIDTH };

/* Inference. */

/* The four-axis type of a tensor in either form, or of unknown rank. The int attribute `name`
 * counts its heads, and is needed only for three axes. */
og_status og_infer_split_heads(const og_node *node, const og_type *x, const char *name,
                               og_type *out_type, og_error *err);

og_type og_merged_heads_type(const og_type *x);

/* Puts the tokens of an input, if it is present, before those of `x`. */
og_status og_infer_past(const og_node *node, int input, const char *role, og_type *x,
                        og_error *err);

typedef struct og_heads_types {
    og_type q, k, v;
    og_type scores, result; /* what og_infer_heads makes of them */
} og_heads_types;

/* The queries may have a multiple of the keys' heads. */
og_status og_infer_heads(og_heads_types *types, og_error *err);

/* Checks an input that broadcasts to the scores, but may have fewer keys. */
og_status og_check_short_mask(const og_node *node, int input, const char *role,
                              const og_type *scores, og_error *err);

/* Expansions. */

/* A tensor of four axes stays as it is. */
og_value *og_build_split_heads(og_builder *b, og_value *x, int64_t heads);
og_value *og_build_merged_heads(og_builder *b, og_value *x);

/* `past` may be NULL. */
og_value *og_build_after_past(og_builder *b, og_value *past, og_value *x);

/* Attention, in which a query that sees no key gets zeros. All but q, k and v may be NULL. */
typedef struct og_heads {
    og_value *q, *k, *v;
    og_dtype working;
    double scale, soft_cap; /* the cap counts if it is positive */
    /* Added to the scores; a bool hides keys where it is false. So does its last axis, if short. */
    og_value *mask;
    og_value *sink; /* one for each head, or for all */
    /* Query i sees key j if -before <= j - i - offset <= after. With lengths, the offset is the key
     * length less the query length. */
    int64_t before, after, offset;
    og_value *query_lengths, *key_lengths; /* both or neither; one for each sample, or for all */
} og_heads;

/* With every key seen, and the node's attribute "scale", or the usual one if that is 0. */
og_heads og_plain_heads(const og_node *node, og_value *q, og_value *k, og_value *v);

/* These two give the working type. */
og_value *og_build_heads(og_builder *b, const og_heads *h);

typedef enum og_scores_stage {
    OG_SCORES_SCALED,
    OG_SCORES_CAPPED,
    OG_SCORES_MASKED,
    OG_SCORES_WEIGHTS
} og_scores_stage;

og_value *og_build_heads_scores(og_builder *b, const og_heads *h, og_scores_stage stage);

/* Rotary embeddings. */

/* Checks the cosines at that input and the sines at the next, which are [positions, pairs]. */
og_status og_check_rotary_tables(const og_node *node, int input, og_dim pairs, og_dim width,
                                 og_error *err);

/* Rotates as many leading pairs of each head as the tables have columns. With `positions`, which
 * are [batch or 1, tokens], the tables have a row for each position, and otherwise those two axes.
 */
typedef struct og_rotation {
    og_value *cosines, *sines, *positions;
    bool is_interleaved; /* a pair is neighbours, and not one from each half */
} og_rotation;

og_value *og_build_rotated(og_builder *b, og_value *x, const og_rotation *rotation);

/* The positions of `count` tokens from `starts` on, which has one for each sample, or for all. */
og_value *og_build_token_positions(og_builder *b, og_value *starts, int64_t count);

/* Caches. */

/* `cache`, lengthened with zeros to `length` tokens, with each sample's x from its start on. */
og_value *og_build_cache_update(og_builder *b, og_value *cache, og_value *x, og_value *starts,
                                int64_t length);

#endif
