/* What hipDNN's forward and backward attention share. */
#ifndef OG_OPS_HIPDNN_ATTENTION_H
#define OG_OPS_HIPDNN_ATTENTION_H

#include "ops/attention.h"
#include "ops/hipdnn/common.h"

/* Both ops start with these inputs. */
enum { OG_SDPA_Q, OG_SDPA_K, OG_SDPA_V };

/* Where an op has the other inputs that both have. */
typedef struct og_sdpa_ports {
    int attn_mask, scale, seq_len_q, seq_len_kv, dropout_mask, dropout_scale;
} og_sdpa_ports;

#define OG_SDPA_DTYPES (OG_DTYPES_FLOAT | OG_DTYPES_F8)
#define OG_SDPA_DTYPES_I32 OG_DTYPE_BIT(OG_I32)

extern const char *const og_sdpa_alignments[];

// clang-format off
#define OG_SDPA_MASKING_ATTRS \
    {"alibi_mask", OG_KIND_BOOL}, {"padding_mask", OG_KIND_BOOL}, {"causal_mask", OG_KIND_BOOL}, \
    {"causal_mask_bottom_right", OG_KIND_BOOL}, {"dropout_probability", OG_KIND_FLOAT}, \
    {"attn_scale_value", OG_KIND_FLOAT}, {"left_bound", OG_KIND_INT, {.i = -1}}, \
    {"right_bound", OG_KIND_INT, {.i = -1}}
#define OG_SDPA_ALIGNMENT_ATTR {"diagonal_alignment", OG_KIND_STRING, .choices = og_sdpa_alignments}
/* Not hipDNN's: whether the left bound is the earlier revisions', which keeps one key more. */
#define OG_SDPA_INCLUSIVE_ATTR {"left_bound_inclusive", OG_KIND_BOOL}
// clang-format on

/* The types, all of rank 4, of q, and of k and v as if they were not paged. */
typedef struct og_sdpa_types {
    og_type operands[OG_SDPA_V + 1];
} og_sdpa_types;

/* Reads them from the first three inputs, which it checks one by one. */
og_status og_sdpa_read_types(const og_node *node, og_sdpa_types *out_types, og_error *err);

/* Checks the types against each other, and the shared inputs and attributes against them. */
og_status og_sdpa_check(const og_node *node, const og_sdpa_ports *ports, const og_sdpa_types *types,
                        og_error *err);

/* Of q's element type, and its shape with another last length. */
static inline og_type og_sdpa_rows_type(const og_sdpa_types *types, og_dim columns) {
    og_type type = types->operands[OG_SDPA_Q];
    type.dims[3] = columns;
    return type;
}

/* One of the two ops being expanded. */
typedef struct og_sdpa {
    og_builder *b;
    const og_node *node;
    const og_sdpa_ports *ports;
    og_type scores; /* [B, H, Sq, Skv], of the type that is computed in */
    og_head_groups split;
    og_attention attention;
} og_sdpa;

/* Sets up all of `attention` that decides the scores, but for the operands. */
void og_sdpa_describe_scores(og_sdpa *s);

/* An input, which may be absent, in the type that is computed in. */
og_value *og_sdpa_input(const og_sdpa *s, int port);

/* An input of one element, which may be absent, as a scalar of its own type. */
og_value *og_sdpa_scalar(const og_sdpa *s, int port);

/* A length for each batch, which may be absent, as [B, 1, 1, 1]. */
og_value *og_sdpa_lengths(const og_sdpa *s, int port);

/* What the dropout mask is multiplied by; NULL for nothing. */
og_value *og_sdpa_dropout_scale(const og_sdpa *s);

/* These three append to an adjustment, and take operands whose heads are not yet grouped. */
og_value *og_sdpa_adjusted(og_sdpa *s, og_adjustment which);
/* Converts what has been computed inside the adjustment, or an operand. */
og_value *og_sdpa_convert(og_sdpa *s, og_adjustment which, og_value *x, og_dtype dtype);
/* Applies a binary op, unless the operand is NULL. */
void og_sdpa_adjust(og_sdpa *s, og_adjustment which, const og_op_def *op, og_value *operand);

#endif
