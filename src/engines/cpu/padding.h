/* A convolution's input, copied channels-last between borders of zeros, in the kernel's type. With
 * that, a tap is the same offset for every output pixel, and the taps of a kernel's row are one run
 * of words. */
#ifndef OG_ENGINES_CPU_PADDING_H
#define OG_ENGINES_CPU_PADDING_H

#include "engines/cpu/arithmetic.h"

typedef struct og_padding {
    og_arithmetic arithmetic;
    const og_operand *source; /* the call's first operand */
    bool is_needed;
    /* By axis of the source. If no copy is needed, the strides are its own. */
    int64_t before[OG_MAX_RANK], dims[OG_MAX_RANK], strides[OG_MAX_RANK];
    int64_t rows, task_count;
    size_t scratch_offset;
} og_padding;

/* `before` and `after` give the borders of the spatial axes. If it `converts`, the copy is made
 * in any case. */
void og_padding_compile(const og_arithmetic *arithmetic, bool converts, const og_operand *source,
                        const int64_t *before, const int64_t *after, og_call *call,
                        og_padding *padding);

/* The first element of the border. Not for use inside a task. */
const void *og_padding_get(const og_padding *padding, const og_call_args *args);

#endif
