/* A group's elementwise nodes, applied to its output one tile at a time.
 *
 * The output is seen as a matrix. After a matrix product or a convolution, the first additions and
 * a clamp happen in its registers, and the rest is a program run on the tile while it is in the
 * first cache. A group of only elementwise nodes is just such a program. */
#ifndef OG_ENGINES_CPU_TAIL_H
#define OG_ENGINES_CPU_TAIL_H

#include "engines/cpu/lowering.h"

/* So few that operands, temporaries and instructions cannot run out. */
enum { OG_MAX_TAIL_NODES = 12 };

/* The part of the output that a kernel computes, and its order. Loop i goes over dims[i] positions
 * of axes[i], from starts[i] on, steps[i] apart. The last loop is the columns, and the others
 * together are the rows. An axis of -1 is one that the output lacks. */
typedef struct og_loops {
    int count;
    int axes[OG_MAX_RANK];
    int64_t dims[OG_MAX_RANK], starts[OG_MAX_RANK], steps[OG_MAX_RANK];
} og_loops;

/* All of the output, with its axes in `order`. */
og_loops og_loops_over(const og_type *type, const int *order);

typedef struct og_tail_operand {
    int port; /* among the call's operands */
    og_dtype dtype;
    int column_stride;
    int64_t size, start;
} og_tail_operand;

typedef struct og_tail {
    const og_kernels *kernels;
    /* The rows' axes, merged where all operands allow. A tile's rows lie within the last. */
    int rank;
    int64_t dims[OG_MAX_RANK], columns;
    int operand_count;
    og_tail_operand *operands; /* the output, the addends, and the program's */
    int64_t (*strides)[OG_MAX_RANK];
    og_finish finish; /* but for the addends' addresses */
    int length;
    og_instruction *code;
    og_program_kernel *run_program;
} og_tail;

typedef struct og_tail_options {
    bool has_finish;     /* whether the kernel takes an og_finish */
    int bias_port;       /* a vector over the columns for it to add; 0 if there is none */
    bool merges_columns; /* whether the columns may take in more axes */
} og_tail_options;

/* Whether a program can compute the elementwise node. */
bool og_tail_supports(const og_node *node);

/* Has every input of the elementwise nodes either run along the columns, or be constant there. */
void og_tail_choose_layouts(og_group *group, int column_axis);

OG_NODISCARD og_status og_tail_compile(const og_compiler *compiler, const og_group *group,
                                       const og_loops *loops, og_tail_options options,
                                       og_tail *tail, og_error *err);

static inline int64_t og_tail_run_length(const og_tail *tail) {
    return tail->dims[tail->rank - 1];
}

/* The tail's operands at one tile. */
typedef struct og_tail_tile {
    og_tile_operand operands[OG_MAX_TILE_OPERANDS];
    og_finish finish;
} og_tail_tile;

void og_tail_locate(const og_tail *tail, const og_call_args *args, int64_t row, int64_t column,
                    og_tail_tile *tile);

/* Moves a tile by whole rows, within the run that it is in, and by columns. */
static inline void og_tail_move(const og_tail *tail, og_tail_tile *tile, int64_t rows,
                                int64_t columns) {
    for (int i = 0; i < tail->operand_count; i++) {
        og_tile_operand *operand = &tile->operands[i];
        operand->data = (char *)operand->data +
                        tail->operands[i].size *
                            (rows * operand->row_stride + columns * operand->column_stride);
    }
    for (int i = 0; i < tail->finish.addend_count; i++)
        tile->finish.addends[i] = tile->operands[1 + i].data;
}

static inline void og_tail_apply(const og_tail *tail, const og_tail_tile *tile, int64_t rows,
                                 int64_t columns) {
    if (tail->length > 0)
        tail->run_program(tail->code, tail->length, tile->operands, rows, columns);
}

#endif
