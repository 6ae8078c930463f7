/* The views that may stand between attention's products and its softmax. */
#ifndef OG_PASSES_ATTENTION_VIEWS_H
#define OG_PASSES_ATTENTION_VIEWS_H

#include "passes/match.h"

/* What a float was before it was converted, if it was a float. */
og_value *og_before_widening(og_value *value);

/* These four look back through nodes that nothing else reads, and past trips from float32 to one
 * other float type and back. They then set `*rounding`, which starts as float32, to that type. */

/* Gives `value` itself if there are none. */
og_value *og_skip_roundings(og_value *value, og_dtype *rounding);

/* For a Transpose of the last two axes, gives its input. */
og_value *og_match_transposed(og_value *value, og_dtype *rounding);

/* For [..., heads, rows, columns], gives the [..., rows, heads * columns] that it is a view of. */
og_value *og_match_unfolded(og_value *value, og_dtype *rounding);

/* The reverse. */
og_value *og_match_folded(og_value *value, og_dtype *rounding);

og_value *og_build_unfolded(og_builder *b, og_value *x, int64_t heads);
og_value *og_build_folded(og_builder *b, og_value *x, const og_type *type);

#endif
