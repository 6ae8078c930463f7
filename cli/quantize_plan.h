/* What `quantize` will do to a graph. Each step fills in more: planning chooses the layers,
 * calibration gives the activations their grids, and encoding gives the weights their codes. */
#ifndef CLI_QUANTIZE_PLAN_H
#define CLI_QUANTIZE_PLAN_H

#include "quantize_constants.h"
#include "samples.h"

typedef enum quantize_mode { STATIC_INT8, DYNAMIC_INT8, WEIGHTS_INT4 } quantize_mode;

/* What was seen at one position along a tensor's last axis. */
typedef struct channel_range {
    float low, high;
    double square_sum;
} channel_range;

/* A value of the graph, and how it becomes bytes for the layers that read it so. */
typedef struct activation {
    og_value *value;
    bool follows_convolution;             /* through nothing but ops that can work on bytes */
    bool is_wanted;                       /* as bytes, by a layer or through a tail */
    bool is_rounded;                      /* by a layer that reads it directly */
    bool must_keep_channels;              /* some such layer cannot undo `factors` */
    const struct activation *grid_source; /* one with the same numbers, or NULL */

    int64_t channel_count; /* 0 unless it may be balanced */
    channel_range *channels;
    int64_t seen_count;
    float low, high; /* which include 0 */

    float *factors; /* by which its channels are multiplied first, or NULL */
    float scale;
    uint8_t zero_point;
} activation;

/* Rounded weights. Layers that share their weights may share these. */
typedef struct codes {
    size_t index;       /* that of the first layer that has them */
    bool is_by_columns; /* they lie as [depth, channels] */
    void *elements;
    float *scales; /* one for each channel, or as [groups, channels] */
} codes;

typedef enum layer_kind {
    LAYER_NONE,
    LAYER_CONVOLUTION,
    LAYER_MATRIX, /* MatMul or Gemm */
    LAYER_TABLE,  /* a Gather of embeddings */
    LAYER_JOIN,   /* sums or concatenates bytes, so that its result needs a grid of its own */
    LAYER_CARRY,  /* moves or picks bytes */
    LAYER_TAIL    /* works on a layer's result before that is rounded */
} layer_kind;

typedef struct layer {
    layer_kind kind;
    og_node *node;
    size_t position; /* among the graph's nodes */
    const char *name;
    bool is_excluded;
    size_t rounded_inputs; /* it reads its first so many as bytes */
    weights weights;
    const void *bias; /* float32, one for each channel, if it is to become int32 */
    const codes *codes;
} layer;

typedef struct plan {
    const workload *work;
    quantize_mode mode;
    int64_t group_size;
    og_graph *graph;
    heap memory;
    size_t node_count;
    layer *layers; /* those that change, in the order in which they run */
    size_t layer_count;
    size_t excluded_count;
    activation *activations; /* one for each value */
    size_t activation_count;
} plan;

/* Loads the model and chooses its layers, of which at least one has weights. The result needs
 * plan_close either way. */
bool plan_open(plan *out_plan, const workload *work, quantize_mode mode, og_error *err);
void plan_close(plan *done);

/* `value` is one of the plan's graph. */
activation *activation_of(const plan *todo, const og_value *value);

static inline activation *layer_input(const plan *todo, const layer *reader, size_t index) {
    return activation_of(todo, og_node_input(reader->node, index));
}

static inline bool has_weights(const layer *each) {
    return each->weights.source != NULL;
}

/* ONNX cannot gather 4-bit codes, so a table has bytes in every mode. */
static inline bool has_nibbles(const plan *todo, const layer *each) {
    return todo->mode == WEIGHTS_INT4 && each->kind == LAYER_MATRIX;
}

/* Runs every sample, and gives the rounded activations their factors, scales and zero points. */
bool calibrate(plan *todo, samples *all, og_error *err);

/* Gives an activation factors, and the range that it has after them, if that pays. */
bool balance_channels(plan *todo, activation *tensor, og_error *err);

/* The same without samples, for the activations whose channels a norm's gain and bias tell of. */
bool balance_by_norms(plan *todo, og_error *err);

bool encode_weights(plan *todo, og_error *err);

/* A quantised copy of the graph, which borrows from the plan and which the caller destroys even
 * after a failure. With `is_switched`, it has a last input of a bool for each layer, and a layer
 * that is given false stays as it was. */
bool build_quantized(const plan *todo, bool is_switched, og_graph **out_graph, og_error *err);

#endif
