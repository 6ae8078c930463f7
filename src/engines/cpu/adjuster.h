/* One of attention's adjustments, as a program that fills a tile of floats in the thread's scratch.
 * That of the scores or the weights reads the tile too. */
#ifndef OG_ENGINES_CPU_ADJUSTER_H
#define OG_ENGINES_CPU_ADJUSTER_H

#include "engines/cpu/extent.h"
#include "engines/cpu/lowering.h"
#include "ops/fused_attention.h"

/* The loops over one matrix: planes, rows and columns. */
enum { OG_ADJUSTER_LOOPS = 3 };

typedef struct og_adjuster_operand {
    int port;
    og_dtype dtype;
    int64_t batch_strides[OG_MAX_RANK], strides[OG_ADJUSTER_LOOPS];
    og_extent extent;
} og_adjuster_operand;

typedef struct og_adjuster {
    og_program_kernel *run_program;
    const og_instruction *code;
    int length; /* 0 if there is no such adjustment */
    og_adjuster_operand *operands;
    int operand_count;
    int64_t dims[OG_ADJUSTER_LOOPS];
    bool transposes; /* whether its columns run along the matrix's rows, as in memory */
} og_adjuster;

bool og_adjuster_accepts(const og_graph *adjustment);

/* The group starts with a FusedAttention, which has that adjustment. */
void og_adjuster_choose_layouts(og_group *group, og_adjustment which);

/* Unless `bytes` is NULL, the program ends at that value of the adjustment. */
OG_NODISCARD og_status og_adjuster_compile(const og_compiler *compiler, const og_group *group,
                                           og_adjustment which, const og_value *bytes,
                                           og_adjuster *adjuster, og_error *err);

/* A matrix, by its index along the result's leading axes. */
typedef struct og_matrix_index {
    int rank;
    int64_t index[OG_MAX_RANK];
} og_matrix_index;

/* The tile holds those rows and columns, of one plane after another. A program that ends
 * at bytes leaves them in `bytes`, which is otherwise NULL. */
void og_adjuster_run(const og_adjuster *adjuster, const og_call_args *args,
                     const og_matrix_index *matrix, og_range rows, og_range columns, float *tile,
                     int64_t stride, const og_tile_operand *bytes);

#endif
