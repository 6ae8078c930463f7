/* The kernels: small loops over plain pointers, compiled once for each instruction set. They know
 * nothing of graphs or threads. Strides count floats. A kernel touches only the elements that it is
 * given, and rounds an element the same wherever in a call it falls, so splitting work never
 * changes a bit. */
#ifndef OG_ENGINES_CPU_KERNELS_H
#define OG_ENGINES_CPU_KERNELS_H

#include "base/cpu.h"
#include "base/number.h"
#include "ops/recurrent/cell.h"

#include <stdbool.h>

enum { OG_TILE_ROWS = 6, OG_MAX_ADDENDS = 2 };

/* What happens to a result while it is still in registers: up to two tensors are added, such as a
 * bias (with a row stride of 0) and a residual, and the sum is clamped. */
typedef struct og_finish {
    int addend_count;
    const float *addends[OG_MAX_ADDENDS];
    int64_t addend_strides[OG_MAX_ADDENDS];
    bool clamps;
    float low, high;
} og_finish;

/* Part of the sum in a matrix product: `depth` floats of each row of A, from `offset` on. */
typedef struct og_depth_block {
    int64_t offset, depth;
} og_depth_block;

/* One register tile of C = A x B. A is read where it lies. B is a packed panel: for each step of
 * the sum, `columns` floats rounded up to whole vectors. */
typedef struct og_gemm_tile {
    int rows, columns;
    const float *a[OG_TILE_ROWS];
    const og_depth_block *blocks;
    int64_t block_count;
    const float *b;
    float *c;
    int64_t c_stride;
    bool accumulates;        /* whether the sums go on from what C holds */
    const og_finish *finish; /* may be NULL */
    /* Fetched into the cache meanwhile, `prefetch_step` bytes further at each step of the sum. */
    uintptr_t prefetch;
    int64_t prefetch_step;
    int64_t b_stride, first_column; /* only for the thin kernels */
} og_gemm_tile;
typedef void og_gemm_kernel(const og_gemm_tile *tile);

/* Paired inner products (pairs.h). A balanced panel is two or three vectors wide, and its depth is
 * padded to whole steps. Before it stands its head: a row of its columns' factors, and a row of
 * their terms. */
enum { OG_PAIRED_VECTORS = 3, OG_PAIRED_STEP = 4, OG_PAIRED_HEAD = 2 };

typedef struct og_balanced_row {
    float factor, term;
    float least; /* what the largest of a tile's balanced sums must reach, to be trusted */
} og_balanced_row;

/* `to` may be `from`, and is padded with zeros to whole vectors. */
typedef og_balanced_row og_balance_row_kernel(int64_t count, const float *from, float least,
                                              float *to);

/* In place. A panel that does not suit the method stays as it is, and its head starts with NaN. */
typedef void og_balance_panel_kernel(int64_t depth, int width, float *b);

/* Takes one block of whole steps. Without a finish, it leaves balanced sums to go on from. With
 * one, it returns a bit for each row that has to be redone. */
typedef unsigned og_paired_kernel(const og_gemm_tile *tile, const og_balanced_row *rows,
                                  const float *head);

typedef enum og_opcode {
    OG_OPCODE_COPY,
    /* All values in a program are floats: a bool is 0 or 1. These three convert as Cast does. */
    OG_OPCODE_WIDEN,     /* from the source's type */
    OG_OPCODE_NARROW,    /* to the result's type */
    OG_OPCODE_NARROW_AS, /* to the instruction's type, and back */
    OG_OPCODE_ADD,
    OG_OPCODE_SUB,
    OG_OPCODE_MUL,
    OG_OPCODE_DIV,
    OG_OPCODE_POW,
    OG_OPCODE_MIN,
    OG_OPCODE_MAX,
    OG_OPCODE_NEG,
    OG_OPCODE_ABS,
    OG_OPCODE_SQRT,
    OG_OPCODE_RECIPROCAL,
    OG_OPCODE_EXP,
    OG_OPCODE_LOG,
    OG_OPCODE_SIN,
    OG_OPCODE_COS,
    OG_OPCODE_ATAN,
    OG_OPCODE_ERF,
    OG_OPCODE_TANH,
    OG_OPCODE_FLOOR,
    OG_OPCODE_CEIL,
    OG_OPCODE_ROUND,
    OG_OPCODE_SIGN,
    OG_OPCODE_RELU,
    OG_OPCODE_SIGMOID,
    OG_OPCODE_SWISH,
    OG_OPCODE_GELU,
    OG_OPCODE_GELU_TANH,
    OG_OPCODE_EQUAL,
    OG_OPCODE_LESS,
    OG_OPCODE_LESS_EQUAL,
    OG_OPCODE_GREATER,
    OG_OPCODE_GREATER_EQUAL,
    OG_OPCODE_NOT_EQUAL,
    OG_OPCODE_IS_NAN,
    OG_OPCODE_IS_ZERO,
    OG_OPCODE_IS_NONZERO,
    OG_OPCODE_WHERE,
    /* Two or three of those in one, with all their roundings. */
    OG_OPCODE_CLIP,
    OG_OPCODE_SUB_MUL,
    OG_OPCODE_MUL_ADD,
    OG_OPCODE_DIV_ROUND,
    OG_OPCODE_DIV_ROUND_ADD,
    OG_OPCODE_CALL,
    /* Reads operands in their own types, and writes an integer operand or else a float. */
    OG_OPCODE_ON_INTEGERS,
} og_opcode;

/* By their number of sources. */
typedef enum og_integer_op {
    OG_INTEGER_COPY,
    OG_INTEGER_NEG,
    OG_INTEGER_ABS,
    OG_INTEGER_ADD,
    OG_INTEGER_SUB,
    OG_INTEGER_MUL,
    OG_INTEGER_DIV,
    OG_INTEGER_REMAINDER, /* with the sign of the dividend */
    OG_INTEGER_MODULO,    /* with that of the divisor */
    OG_INTEGER_MIN,
    OG_INTEGER_MAX,
    OG_INTEGER_EQUAL,
    OG_INTEGER_LESS,
    OG_INTEGER_LESS_EQUAL,
    OG_INTEGER_WHERE,
    OG_INTEGER_CLIP,
} og_integer_op;

static inline bool og_is_called(og_opcode opcode) {
    return opcode == OG_OPCODE_CALL || opcode == OG_OPCODE_WIDEN || opcode == OG_OPCODE_NARROW ||
           opcode == OG_OPCODE_NARROW_AS || opcode == OG_OPCODE_ON_INTEGERS;
}

enum { OG_MAX_TILE_OPERANDS = 136, OG_MAX_TEMPORARIES = 72, OG_PROGRAM_BLOCK = 512 };

/* The types that programs can narrow to, and those that they can widen from. */
#define OG_DTYPES_NARROWED                                                                         \
    (OG_DTYPES_16BIT_FLOAT | (OG_DTYPES_F8 & ~OG_DTYPE_BIT(OG_F8_E8M0)) | OG_DTYPE_BIT(OG_I8) |    \
     OG_DTYPE_BIT(OG_U8) | OG_DTYPES_BOOL)
#define OG_DTYPES_WIDENED (OG_DTYPES_NARROWED | OG_DTYPES_F8 | OG_DTYPES_4BIT | OG_DTYPES_INDEX)

/* A function that a program calls on contiguous floats. The result overlaps no source. */
typedef struct og_callout {
    void (*map)(const void *params, int64_t count, const float *const *sources, float *result);
    const void *params;
    bool reads[3]; /* the other sources are NULL */
} og_callout;

/* A slot below OG_MAX_TILE_OPERANDS is an operand, and the others are temporaries. */
typedef struct og_instruction {
    uint8_t opcode, result, sources[3];
    uint8_t dtype;
    bool saturates; /* whether narrowing to an 8-bit float stops at the largest finite one */
    union {
        float parameter;
        og_integer_op integer_op;
        const og_callout *callout;
    };
} og_instruction;

/* Whether it is one of the usual smooth activations, on the first operand and in place. */
static inline bool og_is_activation(const og_instruction *instruction) {
    const og_opcode opcode = instruction->opcode;
    return instruction->result == 0 && instruction->sources[0] == 0 &&
           (opcode == OG_OPCODE_SWISH || opcode == OG_OPCODE_GELU || opcode == OG_OPCODE_GELU_TANH);
}

typedef struct og_tile_operand {
    void *data;
    int64_t row_stride;
    int column_stride; /* 0 or 1 */
    og_dtype dtype;
    int64_t nibble; /* of a 4-bit type, whose `data` never moves: the element at which it starts */
} og_tile_operand;

/* How far an operand's `data` moves for each element. */
static inline int64_t og_tile_step(og_dtype dtype) {
    return dtype == OG_F32 ? 4 : og_dtype_bits(dtype) / 8;
}

static inline void og_tile_advance(og_tile_operand *operand, int64_t step, int64_t elements) {
    operand->data = (char *)operand->data + step * elements;
    operand->nibble += elements;
}

/* One of the three conversions, on a block whose result has a column stride of 1. */
typedef void og_convert_kernel(const og_instruction *instruction, const og_tile_operand *from,
                               const og_tile_operand *to, int64_t rows, int64_t columns);

/* The same for OG_OPCODE_ON_INTEGERS, with up to OG_PROGRAM_BLOCK elements. */
typedef void og_integer_kernel(og_integer_op op, const og_tile_operand *sources,
                               const og_tile_operand *result, int64_t rows, int64_t columns);

/* Runs an elementwise program on a tile of any size, a block that fits the first cache at a time.
 */
typedef void og_program_kernel(const og_instruction *code, int length,
                               const og_tile_operand *operands, int64_t rows, int64_t columns);

/* to[r * to_stride + c] = from[r * row_stride + c * column_stride], for any 4-byte elements at any
 * alignment. Fast if either of the source's strides is 1. */
typedef void og_copy_kernel(int64_t rows, int64_t columns, const float *from, int64_t row_stride,
                            int64_t column_stride, float *to, int64_t to_stride);

/* Layer norm of one row, or RMS norm if it is not to be centred. `bias` may be NULL. */
typedef void og_norm_kernel(int64_t count, const float *x, bool centres, float epsilon,
                            const float *gain, const float *bias, float *y);

/* dx of one row of that. `gain` may be NULL. */
typedef struct og_norm_row {
    const float *x, *dy, *gain;
    bool centres;
    float mean, inverse_deviation;
} og_norm_row;
typedef void og_norm_backward_kernel(int64_t count, const og_norm_row *row, float *dx);

/* One step of a softmax that sees its row in pieces. With s = scale * x + mask, `*largest` rises to
 * the largest s, y becomes exp(s - *largest), and the sum of y is returned. `mask` may be NULL, and
 * its stride is 0 or 1. If it flushes, weights under 2e-38 are 0. `y` may be `x`. */
typedef float og_softmax_kernel(int64_t count, const float *x, float scale, const float *mask,
                                int mask_stride, bool flushes, float *largest, float *y);

typedef void og_scale_kernel(int64_t count, float factor, float *x);

typedef enum og_reduction { OG_REDUCE_SUM, OG_REDUCE_MAX, OG_REDUCE_MIN } og_reduction;

typedef double og_reduce_row_kernel(og_reduction reduction, int64_t count, const float *x);

/* Reduces a box of rows to one, times `factor`. */
typedef struct og_box {
    int64_t counts[3], strides[3];
} og_box;
typedef void og_reduce_box_kernel(og_reduction reduction, const og_box *box, int64_t columns,
                                  const float *x, float factor, float *y);

/* For each channel of dense pixels, the position of the first maximum in a box of them that starts
 * at `first`. NaN beats any number. The box's strides count pixels. */
typedef void og_winners_kernel(const og_box *box, int64_t first, int64_t channels, const float *x,
                               int32_t *winners);

/* For each column: a centre near its mean, the sum of the deviations from that, and of their
 * squares. `moments` gets the three rows. */
typedef void og_moments_kernel(int64_t rows, int64_t columns, const float *x, int64_t stride,
                               float *moments);

/* y = (x - centre) * factor + offset for each row, where `terms` holds these three rows. */
typedef void og_standardise_kernel(int64_t rows, int64_t columns, const float *x, int64_t x_stride,
                                   const float *terms, float *y, int64_t y_stride);

/* y = the sum of weights[i] * rows[i]. */
typedef void og_blend_kernel(int count, const float *const *rows, const float *weights,
                             int64_t columns, float *y);

/* One output row of a depthwise convolution, with the channels innermost. */
typedef struct og_depthwise_row {
    int64_t channels, input_width, output_width;
    int64_t kernel_rows, kernel_width, stride, dilation, pad;
    const float *x;
    const int64_t *line_offsets; /* from there to each input row that the kernel meets */
    int64_t x_stride;
    const float *weights; /* from that row of the kernel on: [rows][width][weight_stride] */
    int64_t weight_stride;
    float *y;
    int64_t y_stride;
    og_finish finish;
} og_depthwise_row;
typedef void og_depthwise_kernel(const og_depthwise_row *row);

/* Winograd's F(size x size, 3x3), for a size of 2 or 4, has (size + 2)^2 points. They lie
 * `point_stride` apart, and each holds whole vectors of channels. */
enum { OG_WINOGRAD_MAX_SIZE = 4 };

/* `taps` holds nine rows of `width` floats, which is a number of whole vectors. */
typedef void og_winograd_weights_kernel(int size, int64_t width, const float *taps, float *points,
                                        int64_t point_stride);

/* The patch at (top, left) of a channels-last image that has zeros all around it. */
typedef struct og_winograd_input {
    const float *image;
    int64_t height, width, channels, row_stride, pixel_stride, top, left;
    float *points;
    int64_t point_stride;
} og_winograd_input;
typedef void og_winograd_input_kernel(int size, const og_winograd_input *input);

/* The part of a patch that lies inside the output, line by line. */
typedef struct og_winograd_output {
    const float *points;
    int64_t point_stride, channels;
    int rows, columns;
    float *lines[OG_WINOGRAD_MAX_SIZE];
    int64_t pixel_stride;
    const og_finish *finishes[OG_WINOGRAD_MAX_SIZE];
} og_winograd_output;

/* Returns a bit for each pixel whose results are too faint for the patch's rounding errors, with
 * OG_WINOGRAD_MAX_SIZE to a line; or else this. */
enum { OG_WINOGRAD_NOT_FINITE = 1 << 16 };
typedef unsigned og_winograd_output_kernel(int size, const og_winograd_output *output);

/* `count` hidden units of one sequence, at one step. ops/recurrent/recurrence.h has the terms. */
typedef struct og_cell_row {
    const og_cell *cell;
    int64_t count, hidden;
    const float *projected, *extra; /* with their gates `hidden` apart; `extra` may be NULL */
    const float *products;          /* of the state and the weights */
    int64_t product_stride;         /* between gates */
    const float *state;
    float *memory, *next_state;
} og_cell_row;
typedef void og_cell_kernel(const og_cell_row *row);

typedef struct og_kernels {
    int lanes, tile_vectors;
    og_gemm_kernel *gemm;
    /* With vectors along the sum. B's columns are contiguous, `b_stride` apart, and not padded. */
    og_gemm_kernel *dot_gemm;
    /* For groups of columns, whose size is the depth of every block and divides the lanes. Column j
     * meets only the elements of its group in each block of A, which has the same columns from
     * `first_column` on. B's rows are `b_stride` apart. */
    og_gemm_kernel *lane_gemm;
    /* For one block, and any number of columns. B's rows are `b_stride` apart, and not padded. */
    og_gemm_kernel *wide_gemm;
    og_balance_row_kernel *balance_row;
    og_balance_panel_kernel *balance_panel;
    og_paired_kernel *paired_gemm;
    og_gemm_kernel
        *redo_row; /* the plain product of one row as it was, and a whole balanced panel */
    og_program_kernel *run_program;
    og_program_kernel *run_calling_program; /* the one that knows the opcodes that are called */
    og_program_kernel *run_activation;      /* for a program that is only og_is_activation */
    og_copy_kernel *copy;
    og_norm_kernel *norm;
    og_norm_backward_kernel *norm_backward;
    og_softmax_kernel *softmax;
    og_scale_kernel *scale;
    og_reduce_row_kernel *reduce_row;
    og_reduce_box_kernel *reduce_box;
    og_winners_kernel *winners;
    og_moments_kernel *moments;
    og_standardise_kernel *standardise;
    og_blend_kernel *blend;
    og_depthwise_kernel *depthwise;
    og_winograd_weights_kernel *winograd_weights;
    og_winograd_input_kernel *winograd_input;
    og_winograd_output_kernel *winograd_output;
    og_cell_kernel *cell_step;
    og_cell_kernel *cell_reset; /* of a GRU that resets first: leaves that state in the memory */
    const struct og_narrow_kernels *narrow;
} og_kernels;

extern const og_kernels og_kernels_portable, og_kernels_avx2, og_kernels_avx512, og_kernels_neon;

static inline const og_kernels *og_kernels_for(og_isa isa) {
#if defined(__x86_64__)
    if (isa != OG_ISA_PORTABLE)
        return isa == OG_ISA_AVX512 ? &og_kernels_avx512 : &og_kernels_avx2;
#elif defined(__aarch64__)
    if (isa == OG_ISA_NEON)
        return &og_kernels_neon;
#endif
    (void)isa;
    return &og_kernels_portable;
}

#endif
