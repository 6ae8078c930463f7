/* Saying plain ops in oneDNN's. The table is in dialect.c. */
#ifndef OG_FORMATS_ONEDNN_DIALECT_H
#define OG_FORMATS_ONEDNN_DIALECT_H

#include "formats/vendor/translate.h"

extern const og_dialect og_onednn_dialect;

typedef og_value *og_onednn_sayer(og_translator *t, const og_node *node, const char *kind);

/* say_elementwise.c */
og_onednn_sayer og_say_same, og_say_chain, og_say_negation, og_say_reciprocal, og_say_power,
    og_say_clip, og_say_gelu, og_say_swish, og_say_prelu, og_say_cast, og_say_where, og_say_expand,
    og_say_logic;

/* say_layers.c */
og_onednn_sayer og_say_reshape, og_say_transpose, og_say_concat, og_say_slice, og_say_softmax,
    og_say_reduction, og_say_row_norm, og_say_channel_norm, og_say_convolution, og_say_pooling,
    og_say_resize;

/* These give `x` itself where they would change nothing. */
og_value *og_onednn_reshaped(og_translator *t, og_value *x, const og_type *shape);
og_value *og_onednn_converted(og_translator *t, og_value *x, og_dtype dtype);

#endif
