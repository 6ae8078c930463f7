/* A depthwise convolution, a row of its output at a time. */
#ifndef OG_ENGINES_CPU_DEPTHWISE_H
#define OG_ENGINES_CPU_DEPTHWISE_H

#include "engines/cpu/weights.h"

typedef struct og_depthwise {
    const og_kernels *kernels;
    og_weights weights;
    og_window_axis height;
    og_depthwise_row row; /* for the group's first input, but for the addresses */
    int64_t image_stride, line_stride;
    int64_t kernel_strides[3]; /* channel, row, column */
} og_depthwise;

/* For the window of the group's first node, whose second input is the weights. */
OG_NODISCARD og_status og_depthwise_compile(const og_compiler *compiler, og_group *group,
                                            og_call *call, og_depthwise *d, og_error *err);

/* Sets the weights and the input of `row` for output row `number`, which counts through all images.
 * Returns the input rows that it meets, in their image. */
og_range og_depthwise_aim(const og_depthwise *d, const float *x, const float *weights,
                          int64_t number, og_depthwise_row *row);

#endif
