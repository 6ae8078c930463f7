/* A lowering writes the kernel for one kind of group. */
#ifndef OG_GPU_LOWERING_H
#define OG_GPU_LOWERING_H

#include "engines/gpu/formulas.h"

typedef struct og_gpu_lowering {
    og_dtypes dtypes;        /* of its first input */
    bool gives_more_outputs; /* than the first */
    /* Optional. Why it does not take a node whose types are static; NULL if it does. */
    const char *(*refusal)(const og_node *node);
    void (*choose_layouts)(og_group *group);
    og_status (*write)(og_writer *w, og_error *err);
} og_gpu_lowering;

extern const og_gpu_lowering og_gpu_map, og_gpu_copy, og_gpu_gather, og_gpu_pool, og_gpu_resize,
    og_gpu_reduce, og_gpu_softmax, og_gpu_norm, og_gpu_running_sum, og_gpu_matmul, og_gpu_conv,
    og_gpu_attention;

static inline unsigned og_axes_between(int first, int end) {
    return first < end ? (1U << end) - (1U << first) : 0;
}

/* Of the group's first result. */
static inline const og_type *og_result_type(const og_writer *w) {
    return og_operand_type(w->group->outputs);
}

/* Layouts (map.c). */

/* Gives the result, unless it is placed, the order of axes of the first input if that has its rank.
 */
void og_follow_first_layout(og_group *group);

/* Unless it is placed, the result gets its last axis innermost. */
void og_lay_rows(og_group *group);

void og_make_channels_last(og_operand *operand);

/* Tails (tail.c). */

/* Elementwise nodes in order, and where the values come from that they do not make. */
typedef struct og_chain {
    const og_node *nodes[OG_MAX_GROUP_NODES];
    int node_count;
    const og_value *start; /* what the kernel has computed; may be NULL */
    const og_value *result;
    int rank; /* to which the inputs broadcast */
    int input_count;
    struct {
        const og_value *value;
        int operand;
    } inputs[OG_MOST_POINTERS];
} og_chain;

/* Defines NAME(to, from, i, j, k), which goes from the start to the result. */
void og_define_chain(og_writer *w, const char *name, const og_chain *chain,
                     const og_course *course);

/* What comes between a kernel's sums and its first node's result: alpha * sums + beta * addend. */
typedef struct og_affine {
    bool has_addend, is_scaled;
    og_array addend;
    double alpha, beta;
} og_affine;

/* Defines LANES, and FINISH(values, i, j, k), which rounds the first node's result to its type,
 * runs the rest of the group, and stores what that gives. `affine` may be NULL. */
void og_define_finish(og_writer *w, const og_course *course, const og_affine *affine);

/* A kernel with a thread for every few elements (map.c). */

/* In the order in which the result lies in memory. */
og_course og_course_of_result(const og_writer *w);

/* Has one lane unless all of them are along one of these axes. */
void og_keep_lanes_within(og_course *course, unsigned axes);

/* Defines COUNT and the tail, and sets the blocks. */
void og_spread_over(og_writer *w, const og_course *course, const og_affine *affine);

/* A kernel for just the tail, which reads the first node's result from `start`. */
void og_write_tail_kernel(og_writer *w, const og_array *start, const og_affine *affine);

/* Windows (window.c). */

const char *og_window_refusal(const og_node *node);

/* Defines LOCATE(i, j), where `i` goes by `places` through the result and `j` by `taps` through the
 * kernel. It takes the spatial strides out of `input`. */
void og_define_locate(og_writer *w, const og_route *places, const og_route *taps, og_array *input);

void og_write_depthwise(og_writer *w, const og_affine *bias);

/* Tiles (product.c). */

/* With fewer multiply-adds than this, a kernel of tiles is small. */
enum { OG_LEAST_LARGE_WORK = 1 << 20 };

/* Chooses the direction and the lanes in which a tile is read, and defines
 * NAME_BY_DEPTH. The course's routes go through the batch, across the sum, and along it. */
void og_choose_staging(og_writer *w, const char *name, const og_array *array, og_course *course);

/* Defines THREAD_ROWS and the tail, and sets the blocks. The routes go through the result's batch,
 * rows and columns. */
void og_spread_tiles(og_writer *w, og_course *course, int most_thread_rows,
                     const og_affine *affine);

/* Whether a MatMul or a Softmax may be part of an attention that is spelled out (attention.c). */
bool og_may_be_in_attention(const og_node *node);

#endif
