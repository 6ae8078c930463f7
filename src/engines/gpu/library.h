/* Large products, convolutions and attention may go to a vendor's library instead of a generated
 * kernel. It takes the group's tail too if it has an epilogue for that. */
#ifndef OG_GPU_LIBRARY_H
#define OG_GPU_LIBRARY_H

#include "engines/gpu/lowering.h"

typedef enum og_task_kind { OG_TASK_PRODUCT, OG_TASK_CONV, OG_TASK_ATTENTION } og_task_kind;
typedef enum og_activation { OG_NO_ACTIVATION, OG_RELU, OG_TANH_GELU } og_activation;

/* The tensors of a task. All have one type. */
enum {
    OG_TASK_LEFT,
    OG_TASK_RIGHT,
    OG_TASK_VALUES,
    OG_TASK_BIAS,
    OG_TASK_RESIDUAL,
    OG_TASK_RESULT
};
enum { OG_TASK_TENSORS = OG_TASK_RESULT + 1 };

/* result = activation(scale * left x right + bias + residual), or for attention
 * result = softmax(scale * left x right + bias) x values.
 *
 * A tensor is absent if its type is unset. The bias and the residual are broadcast to the result,
 * or to the scores. A product's tensors have three axes: a batch, rows and columns. */
typedef struct og_library_task {
    og_task_kind kind;
    int rank;
    og_array arrays[OG_TASK_TENSORS];
    int64_t dims[OG_TASK_TENSORS][OG_MAX_RANK];
    double scale;
    og_activation activation;
    og_window window;
} og_library_task;

static inline bool og_task_has(const og_library_task *task, int tensor) {
    return task->arrays[tensor].dtype != OG_DTYPE_UNSET;
}

/* The power of two up to `most` that the tensor's address is a multiple of. */
static inline int64_t og_alignment_of(const og_array *array, int64_t most) {
    const int64_t bits = array->offset_bits * (int64_t)og_dtype_size(array->dtype) | most;
    return bits & -bits;
}

/* A backend's plan for a task starts with this. */
typedef struct og_library_call {
    const char *name, *name_with_tail;
    size_t workspace_bytes;
    og_status (*run)(og_gpu *gpu, const struct og_library_call *self, void *const *tensors,
                     void *workspace, og_error *err);
    void (*release)(og_gpu *gpu, struct og_library_call *self);
    /* The rest is filled in later. */
    bool is_present[OG_TASK_TENSORS];
    int sources[OG_TASK_TENSORS];
    size_t workspace_offset; /* in the scratch */
} og_library_call;

/* Whether a task of so many multiply-adds is worth offering. */
bool og_wants_library(const og_writer *w, double work);

/* Offers the backend the task as it is. If that takes it, the group needs no kernel. */
bool og_offer_task(og_writer *w, const og_library_task *task);

/* Offers a product or a convolution, first with the group's tail and then without it. The task has
 * its operands, its scale and the result's lengths. `frame` has a route for each of the result's
 * axes, through the group's result, whose `channel_axis` is the one that a bias goes by. */
bool og_offer_product(og_writer *w, og_library_task *task, const og_route *frame, int channel_axis,
                      const og_affine *affine);

OG_NODISCARD og_status og_run_library(const og_gpu_call *call, const og_call_args *args,
                                      og_error *err);

#endif
