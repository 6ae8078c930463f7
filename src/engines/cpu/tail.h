/* A group's elementwise nodes, applied to its output one tile at a time.
 *
 * The output is seen as a matrix. After a matrix product or a convolution, the first additions and
 * a clamp happen in its registers, and the rest is a program run on the tile while it is in the
 * first cache. A group of only elementwise nodes is just such a program.
 *
 * A kernel leaves its float32 result where the tile's first operand points. That is the group's
 * output if this is float32 too. Otherwise the tail is staged: the result goes to the thread's
 * scratch, and the program stores it in the output's type. So a lowering that takes a tail calls
 * og_tail_reserve_stage once, and og_tail_stage before each use of its kernel. */
#ifndef OG_ENGINES_CPU_TAIL_H
#define OG_ENGINES_CPU_TAIL_H

#include "engines/cpu/lowering.h"
#include "engines/cpu/narrow_kernels.h"

/* The part of the output that a kernel computes, and its order. Loop i goes over dims[i] positions
 * of axes[i], from starts[i] on, steps[i] apart. The last loop is the columns, and the others
 * together are the rows. An axis of -1 is one that the output lacks. */
typedef struct og_loops {
    int count;
    int axes[OG_MAX_RANK];
    int64_t dims[OG_MAX_RANK], starts[OG_MAX_RANK], steps[OG_MAX_RANK];
} og_loops;

static inline void og_add_loop(og_loops *loops, int axis, int64_t length) {
    loops->axes[loops->count] = axis;
    loops->dims[loops->count] = length;
    loops->steps[loops->count++] = 1;
}

/* All of the output, with its axes in `order`. */
og_loops og_loops_over(const og_type *type, const int *order);

/* The same, in the order that the axes have in memory. */
og_loops og_loops_in_memory(const og_operand *output);

typedef struct og_tail_operand {
    int port; /* among the call's operands */
    og_dtype dtype;
    int column_stride;
    int64_t step, start; /* og_tile_step, and the first element */
} og_tail_operand;

typedef struct og_tail {
    const og_kernels *kernels;
    /* The rows' axes, merged where all operands allow. A tile's rows lie within the last. */
    int rank;
    int64_t dims[OG_MAX_RANK], columns;
    int operand_count;
    og_tail_operand *operands; /* the kernel's result, the addends, and the program's */
    int64_t (*strides)[OG_MAX_RANK];
    og_finish finish;           /* but for the addends' addresses */
    const og_scaling *scalings; /* in its place, after a strip */
    int scaling_count;
    int length;
    const og_instruction *code;
    og_program_kernel *run_program;
    bool is_staged;
    size_t stage_offset;
    int64_t stage_stride;
} og_tail;

typedef struct og_tail_options {
    bool has_finish;     /* whether the kernel takes an og_finish */
    int bias_port;       /* a vector over the columns for it to add; 0 if there is none */
    bool merges_columns; /* whether the columns may take in more axes */
    bool always_stages;  /* if there is a program, whatever the output's type */
    bool takes_sums;     /* by og_tail_take_sums, in place of a finish */
} og_tail_options;

/* For a row of axes [first, end), which are dense: the innermost that has a length. */
static inline int og_column_axis(const og_type *type, int first, int end) {
    int axis = end - 1;
    while (axis > first && type->dims[axis] == 1)
        axis--;
    return axis;
}

/* Whether a tail's operands can follow a row of the axes from `first` on. */
static inline bool og_row_is_one_axis(const og_type *type, int first) {
    return type->dims[og_column_axis(type, first, type->rank)] ==
           og_product(type->dims + first, type->rank - first);
}

/* Has every input of the elementwise nodes either run along the columns, or be constant there. */
void og_tail_choose_layouts(og_group *group, int column_axis);

OG_NODISCARD og_status og_tail_compile(const og_compiler *compiler, const og_group *group,
                                       const og_loops *loops, og_tail_options options,
                                       og_tail *tail, og_error *err);

/* Makes room for the most that a thread computes before it applies the tail. */
void og_tail_reserve_stage(og_tail *tail, og_call *call, int64_t rows, int64_t columns);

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

static inline float *og_tail_stage_of(const og_tail *tail, const og_call_args *args, int thread) {
    return (float *)((char *)og_thread_scratch(args, thread) + tail->stage_offset);
}

/* If the tail is staged, has the kernel's result start at that row of the thread's stage. */
static inline void og_tail_stage(const og_tail *tail, const og_call_args *args, int thread,
                                 int64_t row, og_tail_tile *tile) {
    if (!tail->is_staged)
        return;
    tile->operands[0].data = og_tail_stage_of(tail, args, thread) + row * tail->stage_stride;
    tile->operands[0].row_stride = tail->stage_stride;
}

/* Moves a tile by whole rows, within the run that it is in, and by columns. */
static inline void og_tail_move(const og_tail *tail, og_tail_tile *tile, int64_t rows,
                                int64_t columns) {
    for (int i = 0; i < tail->operand_count; i++) {
        og_tile_operand *operand = &tile->operands[i];
        og_tile_advance(operand, tail->operands[i].step,
                        rows * operand->row_stride + columns * operand->column_stride);
    }
    for (int i = 0; i < tail->finish.addend_count; i++)
        tile->finish.addends[i] = tile->operands[1 + i].data;
}

static inline void og_tail_apply(const og_tail *tail, const og_tail_tile *tile, int64_t rows,
                                 int64_t columns) {
    if (tail->length > 0)
        tail->run_program(tail->code, tail->length, tile->operands, rows, columns);
}

/* Applies all of the tail to a strip's sums, which are spoilt. */
static inline void og_tail_take_sums(const og_tail *tail, const og_tail_tile *tile,
                                     bool are_integers, float *sums, int rows, int columns) {
    tail->kernels->narrow->scale_strip(tail->scalings, tail->scaling_count, are_integers, sums,
                                       tile->operands, rows, columns);
    og_tail_apply(tail, tile, rows, columns);
}

/* For a kernel that computes whole rows: has it compute these, and applies the tail. */
typedef void og_rows_kernel(const og_job *job, og_range rows, float *y, int64_t y_stride);
void og_tail_run_rows(const og_tail *tail, const og_job *job, int thread, og_range rows,
                      og_rows_kernel *kernel);

/* For a call that is no more than that: its params start with this. */
typedef struct og_rows_call {
    og_batch batch;
    og_tail tail;
    og_rows_kernel *kernel;
    int64_t count;
} og_rows_call;

/* Sets all of `rows`, and of the call all but its name. `row_cost` is as in og_items_per_task. */
OG_NODISCARD og_status og_rows_compile(const og_compiler *compiler, const og_group *group,
                                       const og_loops *loops, og_rows_kernel *kernel,
                                       int64_t row_cost, og_rows_call *rows, og_call *call,
                                       og_error *err);

#endif
