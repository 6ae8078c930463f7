/* hipDNN's revisions disagree on an attention's default scale and on its left bound, and no file
 * says which it means. So a reader's caller chooses, and a writer leaves as little open as it can.
 */
#ifndef OG_FORMATS_HIPDNN_MEANINGS_H
#define OG_FORMATS_HIPDNN_MEANINGS_H

#include "ir/graph.h"
#include "opgraph/file.h"

/* Gives a node, which need not be inferred yet, the meanings that the options choose, or warns
 * where none was chosen. */
OG_NODISCARD og_status og_hipdnn_settle_meanings(og_node *node, const og_load_options *options,
                                                 og_error *err);

/* What to write for an attribute of a node with fixed shapes: an explicit scale, a left bound in
 * its later meaning, and any other as it is. False if it stays unset. */
bool og_hipdnn_plain_attr(const og_node *node, const char *name, og_attr_value *out_value);

#endif
