/* The built-in rules, by the file that holds them. */
#ifndef OG_PASSES_RULES_H
#define OG_PASSES_RULES_H

#include "passes/match.h"

/* algebra.c */
extern const og_rule og_rule_drop_identity, og_rule_power_to_product;
/* integers.c */
extern const og_rule og_rule_integer_product_to_float, og_rule_integer_product;
extern const og_rule og_rule_pool_bytes, og_rule_keep_quantized;
/* activations.c */
extern const og_rule og_rule_gelu, og_rule_silu, og_rule_log_softmax;
/* norms.c */
extern const og_rule og_rule_layer_norm, og_rule_rms_norm, og_rule_group_norm;
extern const og_rule og_rule_affine_into_norm, og_rule_batch_norm_into_conv;
/* attention.c */
extern const og_rule og_rule_attention;
/* attention_operands.c */
extern const og_rule og_rule_conversion_into_attention;
/* decoders.c */
extern const og_rule og_rule_group_heads, og_rule_rotary;
/* views.c */
extern const og_rule og_rule_gather_to_slice, og_rule_cancel_transposes;
extern const og_rule og_rule_elementwise_before_view, og_rule_cast_across_view;
/* stripes.c */
extern const og_rule og_rule_stripe_convolutions;
/* narrow_weights.c */
extern const og_rule og_rule_coded_weights, og_rule_half_product, og_rule_gather_narrow;

#endif
