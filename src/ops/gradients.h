/* The backward passes that the vendors' ops share, for their expansions. Values are float32, of
 * static shape, and channels-first: [batch, channels, spatial...]. The caller has checked that the
 * shapes and the window agree. Like the builder, these take NULL values once it has failed.
 *
 * A window is that of the forward op, with every field set but `pad_after`, which is not read:
 * `input` is a length of x, and `output` one of dy. */
#ifndef OG_OPS_GRADIENTS_H
#define OG_OPS_GRADIENTS_H

#include "ir/build.h"
#include "ops/params.h"

/* dx of y = Conv(x, w), where w is [y's channels, x's channels / groups, kernel...]. */
og_value *og_build_conv_backward_data(og_builder *b, og_value *dy, og_value *w,
                                      const og_window *window, int64_t groups);

/* dw of the same. For a ConvTranspose, swap x and dy. */
og_value *og_build_conv_backward_weights(og_builder *b, og_value *x, og_value *dy,
                                         const og_window *window, int64_t groups);

/* y = (x - mean) * inverse_deviation * scale + bias. The values broadcast to x, NumPy style, and
 * may have any order of axes. */
typedef struct og_norm_forward {
    og_value *x;
    og_value *mean; /* NULL for an RMS norm */
    og_value *inverse_deviation;
    og_value *scale;      /* may be NULL */
    unsigned axes;        /* those that the statistics were taken over, as a bit for each */
    unsigned shared_axes; /* those along which the scale and the bias repeat */
} og_norm_forward;

/* dscale and dbias have x's rank, with the shared axes of length 1. What goes unused is dropped. */
typedef struct og_norm_gradients {
    og_value *dx, *dscale, *dbias;
} og_norm_gradients;

og_norm_gradients og_build_norm_backward(og_builder *b, const og_norm_forward *forward,
                                         og_value *dy);

/* dx of an average over the whole window or, unless `counts_padding`, over its real cells. */
og_value *og_build_average_pool_backward(og_builder *b, og_value *dy, const og_window *window,
                                         bool counts_padding);

/* dx of a maximum: the first one wins, and padding never does. */
og_value *og_build_max_pool_backward(og_builder *b, og_value *x, og_value *dy,
                                     const og_window *window);

/* The same from integers of dy's shape: each winner's row-major position in its own channel, or -1
 * for none. Any other number fails the run. Only the window's `input` lengths matter. */
og_value *og_build_max_pool_backward_at(og_builder *b, og_value *winners, og_value *dy,
                                        const og_window *window);

/* The internal primitives that these come to. Each takes dy last, and og_gradient_window gives its
 * window.
 * - "ConvBackwardWeights" takes x first, and has the int "group".
 * - "SumPoolBackward" adds each element of dy to every cell of its window.
 * - "MaxPoolBackward" takes the winners first, as int32 or int64. */
extern const og_op_def og_op_conv_backward_weights, og_op_sum_pool_backward;
extern const og_op_def og_op_max_pool_backward;

og_window og_gradient_window(const og_node *node);

/* "NormBackward", an internal composite: a norm's dx, over the axes in the int "axis_bits". The
 * last two inputs may be absent. */
extern const og_op_def og_op_norm_backward;
enum { OG_NORM_X, OG_NORM_DY, OG_NORM_INVERSE_DEVIATION, OG_NORM_MEAN, OG_NORM_SCALE };

/* The error for a winner that is no position in a channel of `cells`. */
og_status og_fail_winner(int64_t winner, int64_t cells, og_error *err);

#endif
