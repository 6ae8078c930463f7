/* What a node's attributes and shape inputs come to, whichever way they were spelled. Reference
 * kernels, rules and engines all read them here. Each function takes a node that has passed
 * inference and has static types, and so cannot fail. */
#ifndef OG_OPS_PARAMS_H
#define OG_OPS_PARAMS_H

#include "ir/graph.h"

/* The attribute "axis", counted from the front of the first input. */
int og_axis_of(const og_node *node);

/* A Transpose's output axis i is its input's axis perm[i]. */
void og_transpose_perm(const og_node *node, int64_t *perm);

/* The input's axis that an axis of a Transpose's, an Expand's or a reshape's result comes from; -1
 * if that is not one whole axis, and for any other op. */
int og_axis_before_view(const og_node *view, int axis);

/* The axes that a Reduce op reduces, as a bit for each. */
unsigned og_reduced_axes(const og_node *node);

/* Whether a Gelu uses the tanh approximation. */
bool og_gelu_is_approximate(const og_node *node);

/* Whether a BatchNormalization goes by the batch's own statistics. */
bool og_batch_norm_is_training(const og_node *node);

/* The sliding window of a convolution or a pooling, over the spatial axes, with auto_pad and
 * output_shape resolved. Output position o and kernel position k meet the input at
 * o * stride + k * dilation - pad_before. For a ConvTranspose it is the other way round: input
 * position i and kernel position k meet the output at i * stride + k * dilation - pad_before, and
 * pads may be negative. */
typedef struct og_window_axis {
    int64_t input, output, kernel, stride, dilation, pad_before, pad_after;
} og_window_axis;

typedef struct og_window {
    int rank;
    og_window_axis axes[OG_MAX_RANK];
} og_window;

og_window og_window_of(const og_node *node);

/* A Resize is separable. Along one axis, each output position is a weighted sum of input ones. */
typedef struct og_resize_tap {
    int64_t position; /* in range */
    double weight;
} og_resize_tap;

/* Whether output position i along `axis` is simply input position i. */
bool og_resize_keeps_axis(const og_node *node, int axis);

/* Whether some outputs may be the extrapolation value instead of a weighted sum. */
bool og_resize_extrapolates(const og_node *node);

/* How many taps each output position along `axis` has. */
int64_t og_resize_tap_count(const og_node *node, int axis);

/* Fills `taps` with that many for each output position along `axis`, one position after another.
 * Taps that a position does not need have the weight 0, and must be skipped. */
void og_resize_taps(const og_node *node, int axis, og_resize_tap *taps);

#endif
