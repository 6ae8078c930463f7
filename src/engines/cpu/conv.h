/* What the lowerings of convolutions share. */
#ifndef OG_ENGINES_CPU_CONV_H
#define OG_ENGINES_CPU_CONV_H

#include "engines/cpu/tail.h"

/* Whether each of several channels gives just one of the output. */
bool og_conv_is_depthwise(const og_node *node);

/* Sees to the bias, the output and the tail; not to the input or the weights. */
void og_conv_choose_layouts(og_group *group);

/* Pixels are the rows, and channels the columns. */
og_loops og_conv_loops(const og_group *group);

og_tail_options og_conv_tail_options(const og_group *group);

/* The direct form, with its weights packed on each run: for a call that seldom needs it. */
OG_NODISCARD og_status og_conv_compile_fallback(const og_compiler *compiler, og_group *group,
                                                og_call *call, og_error *err);

/* The side of the patches with which Winograd's method pays for this node; 0 if it does not. */
int og_winograd_size(const og_node *node);

/* Its cost with that size, as a share of the direct form's in float32. */
double og_winograd_share(const og_node *node, int size);

/* Needs the input's channels innermost, and dense weights. */
OG_NODISCARD og_status og_winograd_compile(const og_compiler *compiler, og_group *group, int size,
                                           og_call *call, og_error *err);

#endif
