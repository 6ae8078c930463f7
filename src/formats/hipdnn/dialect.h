/* How plain ops are said in hipDNN's nodes.
 *
 * hipDNN has no op that reshapes or transposes: a tensor has one shape for all its readers. So what
 * stands for a plain value, its image, has the same elements in the same order, but may have axes
 * of length 1 in other places. A flattened image, which only matrix products read, keeps its axes.
 */
#ifndef OG_FORMATS_HIPDNN_DIALECT_H
#define OG_FORMATS_HIPDNN_DIALECT_H

#include "formats/vendor/translate.h"

extern const og_dialect og_hipdnn_dialect;

/* The image of an input under `shape`, which has as many elements. A constant can take any, and
 * another value can gain leading axes. NULL if the input is absent. */
og_value *og_hipdnn_image(og_translator *t, const og_node *node, int input, const og_type *shape);

/* Adds a Pointwise node whose result has the type and any shape of `result`. `extra` holds at most
 * two attributes. */
og_value *og_hipdnn_emit_pointwise(og_translator *t, const char *mode, og_values inputs,
                                   og_attrs extra, const og_type *result);

typedef og_value *og_hipdnn_translation(og_translator *t, const og_node *node, const char *kind);

/* Ops that need their input in its own shape. */
og_hipdnn_translation og_hipdnn_say_conv, og_hipdnn_say_pool, og_hipdnn_say_matmul;
og_hipdnn_translation og_hipdnn_say_batch_norm, og_hipdnn_say_layer_norm;
bool og_hipdnn_fits_pool(const og_node *node);
bool og_hipdnn_fits_matmul(const og_node *node);
bool og_hipdnn_fits_batch_norm(const og_node *node);

/* Whether the use is the rows of a product that can be a convolution over them. */
bool og_hipdnn_is_dense_layer(const og_use *use);

#endif
