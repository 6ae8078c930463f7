/* The sliding window that convolutions and poolings share. */
#ifndef OG_OPS_WINDOW_H
#define OG_OPS_WINDOW_H

#include "ir/build.h"
#include "ops/params.h"
#include "ops/walk.h"

extern const char *const og_auto_pad_choices[];

// clang-format off
#define OG_WINDOW_ATTRS \
    {"auto_pad", OG_KIND_STRING, .choices = og_auto_pad_choices}, {"pads", OG_KIND_INTS}, \
    {"strides", OG_KIND_INTS}, {"dilations", OG_KIND_INTS}
#define OG_POOL_ATTRS \
    OG_WINDOW_ATTRS, {"kernel_shape", OG_KIND_INTS, .required = true}, {"ceil_mode", OG_KIND_INT}
#define OG_CONVOLUTION_ATTRS \
    OG_WINDOW_ATTRS, {"kernel_shape", OG_KIND_INTS}, {"group", OG_KIND_INT, {.i = 1}}
// clang-format on

/* Takes the first `count` of a list, each `least` or more. That is the default for an empty one. */
og_status og_take_sizes(og_ints given, const char *name, int count, int64_t least, int64_t *sizes,
                        og_error *err);

/* The same for a list attribute, which must have just that many, or none. */
og_status og_read_sizes(const og_node *node, const char *name, int count, int64_t least,
                        int64_t *sizes, og_error *err);

/* Checks the window, and gives the output's type, with the input's batch size and `channels`. */
og_status og_window_infer(const og_node *node, og_dim channels, og_type *out_type, og_error *err);

/* The elements in one channel. */
typedef struct og_planes {
    int64_t input, output, kernel;
} og_planes;

og_planes og_window_planes(const og_window *window);

/* The steps of a kernel that meets, for each element of its first output, the window's taps. */
double og_window_steps(const og_node *node, const og_window *window);

/* The position along each axis of the output element that comes at `position` in its channel. */
void og_window_index(const og_window *window, int64_t position, int64_t *index);

/* Walks the taps that meet the input for one output element, leaving out padding. It follows a
 * channel of the input, and then one of the kernel. */
og_walk og_window_taps(const og_window *window, bool transposed, const int64_t *index);

/* A window as attributes take it. */
typedef struct og_window_lists {
    int rank;
    int64_t inputs[OG_MAX_RANK], kernel[OG_MAX_RANK], strides[OG_MAX_RANK], dilations[OG_MAX_RANK];
    int64_t pads[2 * OG_MAX_RANK];
    int64_t unmet[OG_MAX_RANK]; /* the input's last cells, which lie beyond the last window */
} og_window_lists;

/* The pads at the end reach just to the end of the last window. */
og_window_lists og_window_lists_of(const og_window *window);

// clang-format off
#define OG_WINDOW_OF(lists) \
    OG_INTS_ATTR("kernel_shape", (lists).kernel, (lists).rank), \
    OG_INTS_ATTR("strides", (lists).strides, (lists).rank), \
    OG_INTS_ATTR("dilations", (lists).dilations, (lists).rank), \
    OG_INTS_ATTR("pads", (lists).pads, 2 * (lists).rank)
// clang-format on

/* Adds an ONNX convolution or pooling with this window and up to two attributes more. */
og_value *og_build_sliding(og_builder *b, const og_op_def *op, og_values inputs,
                           const og_window *window, og_attrs more);

/* The output of a convolution that has its bias at this input. */
og_status og_infer_convolution(const og_node *node, int bias, og_type *outputs, og_error *err);

/* The output of a pooling over all spatial axes. */
og_status og_infer_global_pool(const og_node *node, og_type *outputs, og_error *err);

#endif
