/* Attention in one pass. A task takes a few queries through the keys that they see, a stretch at a
 * time: their scores, a step of a running softmax, and the weighted values. No matrix of all scores
 * exists, and operands of other types than float32 are converted a matrix at a time. */
#ifndef OG_ENGINES_CPU_ATTENTION_H
#define OG_ENGINES_CPU_ATTENTION_H

#include "engines/cpu/adjuster.h"
#include "engines/cpu/attention_bytes.h"
#include "engines/cpu/tail.h"

enum { OG_TASK_QUERIES = 4 * OG_TILE_ROWS };

/* An input or a statistic. */
typedef struct og_attention_tensor {
    int port; /* -1 if it is absent */
    og_dtype dtype;
    int64_t batch_strides[OG_MAX_RANK], row_stride, column_stride;
    og_extent extent;
} og_attention_tensor;

/* Keys or values, as each thread holds them in its scratch. */
typedef struct og_attention_packing {
    og_arithmetic arithmetic;
    og_byte_product bytes; /* if that is of bytes */
    bool is_in_place;      /* so few queries read them that they are not packed */
    og_panels panels;
    int64_t identity_strides[OG_MAX_RANK]; /* number the matrices that may differ */
    size_t offset;
} og_attention_packing;

static inline bool og_packs_bytes(const og_attention_packing *packing) {
    return packing->arithmetic.form == OG_FORM_BYTES;
}

typedef struct og_attention_call {
    const og_kernels *kernels;
    float scale;
    bool divides, sums_queries, hides_keys;
    og_band band;
    og_softmax_options softmax;
    og_attention_tensor inputs[OG_ATTENTION_INPUTS];
    og_attention_tensor outputs[OG_SOFTMAX_OUTPUTS]; /* but for the result, which the tail has */
    og_adjuster adjusters[OG_ADJUSTMENTS];
    og_tail tail;

    int batch_rank;
    int64_t batch_dims[OG_MAX_RANK];
    int64_t queries, result_rows, query_parts, task_count;
    /* If it sums over the queries, `values` is one task's weights instead. */
    og_attention_packing keys, values;
    /* Whether weights are complete before they are used, so that there is but one stretch. */
    bool normalises_first;
    int64_t stretch_count, score_stride;
    size_t scores_offset, widened_offset;
    size_t narrowed_offset; /* the left factor of a narrow product: queries, or bytes of weights */
    int64_t depth;
    int key_extent; /* as in og_operand */
} og_attention_call;

/* Each thread's scratch starts with so many bytes of its own. */
enum { OG_ATTENTION_HEADER = OG_ALIGNMENT };

og_status og_attention_run(const void *params, const og_call_args *args, og_error *err);

#endif
