/* "FusedAttention", the internal composite that every form of attention becomes:
 *
 *   scores = band(adjust(scale * factor * (adjust(Q) x adjust(Kt))) + mask)
 *   result = adjust(FullSoftmax(scores)) x adjust(V)
 *
 * and "FullSoftmax", a softmax that also gives its statistics. */
#ifndef OG_OPS_FUSED_ATTENTION_H
#define OG_OPS_FUSED_ATTENTION_H

#include "ops/ops.h"

/* What the weights of a row of scores that are all -infinity become. */
typedef enum og_empty_rows {
    OG_EMPTY_ROWS_NAN,
    OG_EMPTY_ROWS_ZERO,
    OG_EMPTY_AND_NAN_ROWS_ZERO /* as do all other weights that are NaN */
} og_empty_rows;

/* The outputs of both ops. The statistics keep the softmax's axis, with length 1. */
enum { OG_SOFTMAX_RESULT, OG_SOFTMAX_LOG_SUM, OG_SOFTMAX_LARGEST, OG_SOFTMAX_SUM };
enum { OG_SOFTMAX_OUTPUTS = OG_SOFTMAX_SUM + 1 };

typedef struct og_softmax_options {
    og_empty_rows empty_rows;
    double empty_log_sum; /* the log-sum-exp of an empty row, unless its weights are NaN */
    int output_count;
} og_softmax_options;

/* Inputs: the scores, and an optional sink: one more score for each row, which gets no weight. */
extern const og_op_def og_op_full_softmax;

/* Gives the outputs; NULL once the builder has failed. */
og_value **og_build_full_softmax(og_builder *b, og_value *x, og_value *sink, int axis,
                                 og_softmax_options options);

/* For a node of either op. */
og_softmax_options og_softmax_options_of(const og_node *node);

/* The first three are needed. Once adjusted, they have rank 2 or more and one float type, which the
 * mask and the sink share. The leading axes broadcast as in MatMul, and nothing else widens the
 * scores. */
typedef enum og_attention_input {
    OG_ATTENTION_QUERIES, /* [..., queries, depth] */
    OG_ATTENTION_KEYS,    /* [..., depth, keys] */
    OG_ATTENTION_VALUES,  /* [..., keys, width] */
    OG_ATTENTION_MASK,
    /* The rest are the same for all of a matrix of scores. */
    OG_ATTENTION_FACTOR,
    OG_ATTENTION_FILL, /* the score outside the band; -infinity if absent */
    OG_ATTENTION_SINK,
    OG_ATTENTION_QUERY_LENGTH, /* int32; both or neither */
    OG_ATTENTION_KEY_LENGTH,
    OG_ATTENTION_INPUTS
} og_attention_input;

/* An adjustment is a subgraph of elementwise nodes, without constants, whose last node gives its
 * output. Its inputs are what it adjusts, and then all the node's captures. Those of the operands
 * have the operands' numbers, and may change their types. */
typedef enum og_adjustment {
    OG_ADJUST_QUERIES,
    OG_ADJUST_KEYS,
    OG_ADJUST_VALUES,
    OG_ADJUST_SCORES,
    OG_ADJUST_WEIGHTS,
    OG_ADJUSTMENTS
} og_adjustment;

/* Adjusted keys and values may have two axes for their rows or their columns, which then merge. */
typedef enum og_split { OG_SPLIT_NONE, OG_SPLIT_ROWS, OG_SPLIT_COLUMNS } og_split;

/* Further than any key is from any query. */
#define OG_UNBOUNDED (4 * OG_MAX_ELEMENTS)

/* Query i sees key j if -before <= j - i - offset <= after. */
typedef struct og_band {
    int64_t before, after;
    bool aligns_lengths; /* the offset is the key length less the query length, and not 0 */
    /* Keys past their length are outside the band and their values count as 0, and queries past
     * theirs see nothing, not even the sink. There is then no fill. */
    bool ends_at_lengths;
} og_band;

typedef struct og_attention {
    og_value *inputs[OG_ATTENTION_INPUTS];
    double scale;
    bool divides; /* by the factor */
    og_band band;
    og_softmax_options softmax;
    /* The result is V [..., width, queries] x weights instead. The band then does not end at
     * lengths, and V is not adjusted. */
    bool sums_queries;
    og_graph *adjustments[OG_ADJUSTMENTS]; /* NULL for none */
    og_split splits[OG_ADJUST_SCORES];
    OG_ARRAY(og_value *) captures;
} og_attention;

/* Softmax(Q x Kt) x V, still without inputs. */
og_attention og_plain_attention(void);

/* What a node does, but for its captures. */
og_attention og_attention_of(const og_node *node);

/* Adds those. What is adjusted further from here on spoils the node, which must be replaced. */
void og_take_captures(og_builder *b, const og_node *node, og_attention *a);

/* The type of Q, Kt or V, once adjusted. */
og_type og_attention_operand_type(const og_node *node, int operand);

/* The type of Q x Kt, for a node that has been inferred. */
og_type og_attention_scores_type(const og_node *node);

static inline bool og_band_hides_keys(const og_band *band) {
    return band->before != OG_UNBOUNDED || band->after != OG_UNBOUNDED || band->ends_at_lengths;
}

/* Gives the outputs; NULL once the builder has failed. */
og_value **og_build_attention(og_builder *b, const og_attention *a);

/* What an adjustment gives so far. If there is none yet, it begins with an input of that type. */
og_value *og_adjusted_so_far(og_builder *b, og_attention *a, og_adjustment which,
                             const og_type *type);

/* Adds a node to an adjustment that the function above has begun. Those of its at most three
 * inputs that are the builder's own values are captured. */
og_value *og_build_adjusting(og_builder *b, og_attention *a, og_adjustment which,
                             const og_op_def *op, og_values inputs, og_attrs attrs);

/* Parts of the expansion, which a backward pass needs too. */

/* From Q x Kt to what the softmax gets. */
og_value *og_build_attention_scores(og_builder *b, const og_attention *a, og_value *product);

/* Gives `fill` in the rows of x [..., rows, columns] from `length` on. `length` may be NULL. */
og_value *og_build_cut_rows(og_builder *b, og_value *x, og_value *length, double fill);

#endif
