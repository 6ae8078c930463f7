/* The interpreter of elementwise programs. It takes one instruction at a time over a block, so
 * dispatching costs little, and the temporaries stay in the first cache. */
#include "engines/cpu/kernels/vector_math.h"

#include "base/memory.h"

#include <stdalign.h>
#include <string.h>

enum { BLOCK = OG_PROGRAM_BLOCK, TEMPORARY_FLOATS = 16 * BLOCK };

OG_INLINE og_vf truth(og_vmask mask) {
    return og_vf_select(mask, og_vf_splat(1), og_vf_splat(0));
}

OG_INLINE og_vf each_lane(float (*function)(float), og_vf x) {
    for (int i = 0; i < OG_LANES; i++)
        x[i] = function(x[i]);
    return x;
}

/* The C library takes the wide angles. */
OG_INLINE og_vf wave(og_vf x, float shift, float (*exact)(float)) {
    const og_vmask is_wide = og_vf_less_equal(og_vf_splat(OG_WIDEST_ANGLE), og_vf_abs(x));
    const og_vf near = og_vf_sine(x, shift);
    return og_any(is_wide) ? og_vf_select(is_wide, each_lane(exact, x), near) : near;
}

OG_INLINE og_vf round_down(og_vf x) {
    const og_vf nearest = og_vf_round(x);
    return og_vf_select(og_vf_less(x, nearest), nearest - 1.0F, nearest);
}

OG_INLINE og_vf sign(og_vf x) {
    const og_vmask is_nonzero = og_vf_less(og_vf_splat(0), og_vf_abs(x));
    return og_vf_select(is_nonzero, og_vf_with_sign(og_vf_splat(1), x), x);
}

OG_INLINE og_vf times_sigmoid(og_vf x, og_vf negated) {
    return x / (1.0F + og_vf_bounded_exp(og_vf_clamp(negated, OG_LEAST_POWER, OG_MOST_POWER)));
}

OG_INLINE og_vf gelu(og_vf x) {
    const og_vf half = x * 0.5F;
    return og_vf_fma(half, og_vf_erf(x * (float)M_SQRT1_2), half);
}

OG_INLINE og_vf gelu_tanh(og_vf x) {
    const float slope = (float)(M_2_SQRTPI * M_SQRT1_2);
    const og_vf cubic = x * og_vf_fma(x * x, og_vf_splat(0.044715F * slope), og_vf_splat(slope));
    const og_vf half = x * 0.5F;
    return og_vf_fma(half, og_vf_tanh(cubic), half);
}

OG_INLINE og_vf power(og_vf base, og_vf exponent) {
    for (int i = 0; i < OG_LANES; i++)
        base[i] = powf(base[i], exponent[i]);
    return base;
}

OG_INLINE og_vf evaluate(og_opcode opcode, og_vf a, og_vf b, og_vf c, float parameter) {
    const og_vf zero = og_vf_splat(0), one = og_vf_splat(1);
    // clang-format off
    switch (opcode) {
    case OG_OPCODE_ADD:           return a + b;
    case OG_OPCODE_SUB:           return a - b;
    case OG_OPCODE_MUL:           return a * b;
    case OG_OPCODE_DIV:           return a / b;
    case OG_OPCODE_POW:           return power(a, b);
    case OG_OPCODE_MIN:           return og_vf_min_or_nan(a, b);
    case OG_OPCODE_MAX:           return og_vf_max_or_nan(a, b);
    case OG_OPCODE_NEG:           return -a;
    case OG_OPCODE_ABS:           return og_vf_abs(a);
    case OG_OPCODE_SQRT:          return og_vf_sqrt(a);
    case OG_OPCODE_RECIPROCAL:    return one / a;
    case OG_OPCODE_EXP:           return og_vf_full_exp(a);
    case OG_OPCODE_LOG:           return og_vf_log(a);
    case OG_OPCODE_SIN:           return wave(a, 0, sinf);
    case OG_OPCODE_COS:           return wave(a, 0.5F, cosf);
    case OG_OPCODE_ATAN:          return og_vf_atan(a);
    case OG_OPCODE_ERF:           return og_vf_erf(a);
    case OG_OPCODE_TANH:          return og_vf_tanh(a);
    case OG_OPCODE_FLOOR:         return round_down(a);
    case OG_OPCODE_CEIL:          return -round_down(-a);
    case OG_OPCODE_ROUND:         return og_vf_round(a);
    case OG_OPCODE_SIGN:          return sign(a);
    case OG_OPCODE_RELU:          return og_vf_max(zero, a);
    case OG_OPCODE_SIGMOID:       return times_sigmoid(one, -a);
    case OG_OPCODE_SWISH:         return times_sigmoid(a, a * -parameter);
    case OG_OPCODE_GELU:          return gelu(a);
    case OG_OPCODE_GELU_TANH:     return gelu_tanh(a);
    case OG_OPCODE_EQUAL:         return truth(og_vf_equal(a, b));
    case OG_OPCODE_LESS:          return truth(og_vf_less(a, b));
    case OG_OPCODE_LESS_EQUAL:    return truth(og_vf_less_equal(a, b));
    case OG_OPCODE_GREATER:       return truth(og_vf_less(b, a));
    case OG_OPCODE_GREATER_EQUAL: return truth(og_vf_less_equal(b, a));
    case OG_OPCODE_NOT_EQUAL:     return one - truth(og_vf_equal(a, b));
    case OG_OPCODE_IS_NAN:        return one - truth(og_vf_equal(a, a));
    case OG_OPCODE_IS_ZERO:       return truth(og_vf_equal(a, zero));
    case OG_OPCODE_IS_NONZERO:    return one - truth(og_vf_equal(a, zero));
    case OG_OPCODE_WHERE:         return og_vf_select(og_vf_equal(a, zero), c, b);
    case OG_OPCODE_CLIP:          return og_vf_min_or_nan(og_vf_max_or_nan(a, b), c);
    case OG_OPCODE_SUB_MUL:       return (a - b) * c;
    case OG_OPCODE_MUL_ADD:       return a * b + c;
    case OG_OPCODE_DIV_ROUND:     return og_vf_round(a / b);
    case OG_OPCODE_DIV_ROUND_ADD: return og_vf_round(a / b) + c;
    default:                      return a;
    }
    // clang-format on
}

/* An instruction's result and sources, on one block. */
typedef struct step {
    og_tile_operand result, sources[3];
    float parameter;
    int64_t rows, columns;
} step;

OG_INLINE float *row_of(const og_tile_operand *operand, int64_t row) {
    return (float *)operand->data + row * operand->row_stride;
}

OG_INLINE og_vf fetch(const float *row, int stride, int64_t column, int64_t count) {
    return stride == 0 ? og_vf_splat(*row) : og_vf_load_up_to(row + column, count);
}

/* A source that is constant along the row is read from a vector of its own, without moving on. */
OG_INLINE void map(og_opcode opcode, const step *shared) {
    const step s = *shared; /* stores could otherwise change it */
    for (int64_t row = 0; row < s.rows; row++) {
        og_vf repeated[3];
        const float *from[3];
        OG_UNROLL
        for (int i = 0; i < 3; i++) {
            from[i] = row_of(&s.sources[i], row);
            if (s.sources[i].column_stride == 0) {
                repeated[i] = og_vf_splat(*from[i]);
                from[i] = (const float *)&repeated[i];
            }
        }
        float *result = row_of(&s.result, row);
        for (int64_t left = s.columns; left > 0; left -= OG_LANES, result += OG_LANES) {
            og_vf x[3];
            OG_UNROLL
            for (int i = 0; i < 3; i++) {
                x[i] = og_vf_load_up_to(from[i], left);
                from[i] += s.sources[i].column_stride * OG_LANES;
            }
            og_vf_store_up_to(result, evaluate(opcode, x[0], x[1], x[2], s.parameter), left);
        }
    }
}

OG_INLINE void join_rows(step *s) {
    bool can_join = s->result.row_stride == s->columns;
    for (int i = 0; i < 3; i++)
        can_join &= s->sources[i].row_stride == s->columns * s->sources[i].column_stride;
    s->columns *= can_join ? s->rows : 1;
    s->rows = can_join ? 1 : s->rows;
}

static bool is_contiguous(const step *s, const og_tile_operand *operand) {
    return (s->columns == 1 || operand->column_stride == 1) &&
           (s->rows == 1 || operand->row_stride == s->columns);
}

static const float *gather(const step *s, const og_tile_operand *source, float *block) {
    if (is_contiguous(s, source) && source->data != s->result.data)
        return source->data;
    for (int64_t row = 0; row < s->rows; row++) {
        const float *from = row_of(source, row);
        float *to = block + row * s->columns;
        for (int64_t column = 0; column < s->columns; column += OG_LANES) {
            const int64_t left = s->columns - column;
            og_vf_store_up_to(to + column, fetch(from, source->column_stride, column, left), left);
        }
    }
    return block;
}

/* One call for the whole block. */
static void call_out(const og_callout *callout, const step *s) {
    alignas(OG_ALIGNMENT) float blocks[4][BLOCK];
    const float *sources[3];
    for (int i = 0; i < 3; i++)
        sources[i] = callout->reads[i] ? gather(s, &s->sources[i], blocks[i]) : NULL;
    const bool is_direct = is_contiguous(s, &s->result);
    callout->map(callout->params, s->rows * s->columns, sources,
                 is_direct ? s->result.data : blocks[3]);
    for (int64_t row = 0; row < s->rows && !is_direct; row++)
        memcpy(row_of(&s->result, row), blocks[3] + row * s->columns,
               (size_t)s->columns * sizeof(float));
}

#define OG_MAP_CASE(name)                                                                          \
    case OG_OPCODE_##name:                                                                         \
        map(OG_OPCODE_##name, s);                                                                  \
        break

/* A copy of the loop for each opcode. */
__attribute__((noinline)) static void run_step(og_opcode opcode, const step *s) {
    // clang-format off
    switch (opcode) {
    case OG_OPCODE_CALL: case OG_OPCODE_WIDEN: case OG_OPCODE_NARROW: case OG_OPCODE_NARROW_AS:
    case OG_OPCODE_ON_INTEGERS:
        break; /* see run_apart */
    OG_MAP_CASE(COPY); OG_MAP_CASE(ADD); OG_MAP_CASE(SUB); OG_MAP_CASE(MUL); OG_MAP_CASE(DIV);
    OG_MAP_CASE(POW); OG_MAP_CASE(MIN); OG_MAP_CASE(MAX); OG_MAP_CASE(NEG); OG_MAP_CASE(ABS);
    OG_MAP_CASE(SQRT); OG_MAP_CASE(RECIPROCAL); OG_MAP_CASE(EXP); OG_MAP_CASE(LOG);
    OG_MAP_CASE(SIN); OG_MAP_CASE(COS); OG_MAP_CASE(ERF); OG_MAP_CASE(TANH); OG_MAP_CASE(FLOOR);
    OG_MAP_CASE(CEIL); OG_MAP_CASE(RELU); OG_MAP_CASE(SIGMOID); OG_MAP_CASE(SWISH);
    OG_MAP_CASE(GELU); OG_MAP_CASE(GELU_TANH); OG_MAP_CASE(EQUAL); OG_MAP_CASE(LESS);
    OG_MAP_CASE(LESS_EQUAL); OG_MAP_CASE(GREATER); OG_MAP_CASE(GREATER_EQUAL);
    OG_MAP_CASE(NOT_EQUAL); OG_MAP_CASE(IS_NAN); OG_MAP_CASE(IS_ZERO); OG_MAP_CASE(IS_NONZERO);
    OG_MAP_CASE(WHERE); OG_MAP_CASE(ATAN); OG_MAP_CASE(ROUND); OG_MAP_CASE(SIGN);
    OG_MAP_CASE(CLIP); OG_MAP_CASE(SUB_MUL); OG_MAP_CASE(MUL_ADD); OG_MAP_CASE(DIV_ROUND);
    OG_MAP_CASE(DIV_ROUND_ADD);
    }
    // clang-format on
}

/* A step that has a kernel of its own. */
static void run_apart(const og_instruction *instruction, const step *s) {
    if (instruction->opcode == OG_OPCODE_CALL) {
        call_out(instruction->callout, s);
        return;
    }
    if (instruction->opcode == OG_OPCODE_ON_INTEGERS) {
        OG_ISA_NAME(og_run_integers)
        (instruction->integer_op, s->sources, &s->result, s->rows, s->columns);
        return;
    }
    OG_ISA_NAME(og_convert)(instruction, s->sources, &s->result, s->rows, s->columns);
}

typedef struct block {
    const og_tile_operand *operands;
    float *temporaries;
    int64_t size, width, row, column;
} block;

OG_INLINE og_tile_operand locate(const block *at, int slot) {
    if (slot >= OG_MAX_TILE_OPERANDS)
        return (og_tile_operand){at->temporaries + (slot - OG_MAX_TILE_OPERANDS) * at->size,
                                 at->width, 1, OG_F32};
    og_tile_operand operand = at->operands[slot];
    og_tile_advance(&operand, og_tile_step(operand.dtype),
                    at->row * operand.row_stride + at->column * operand.column_stride);
    return operand;
}

/* A program with many temporaries takes smaller blocks. One with few takes more of a tile's short
 * rows at once, since starting a step costs as much as twenty vectors. */
static int64_t block_size(const og_instruction *code, int length, int64_t columns) {
    int64_t count = 2;
    bool may_grow = columns <= BLOCK;
    for (int i = 0; i < length; i++) {
        count = og_max(count, code[i].result - OG_MAX_TILE_OPERANDS + 1);
        may_grow &= code[i].opcode != OG_OPCODE_CALL && code[i].opcode != OG_OPCODE_ON_INTEGERS;
    }
    int64_t size = BLOCK;
    while (may_grow && count * size <= TEMPORARY_FLOATS / 4)
        size *= 2;
    while (count * size > TEMPORARY_FLOATS)
        size /= 2;
    return size;
}

OG_INLINE void run_blocks(bool has_calls, const og_instruction *code, int length,
                          const og_tile_operand *operands, int64_t rows, int64_t columns) {
    alignas(OG_ALIGNMENT) float temporaries[TEMPORARY_FLOATS];
    block at = {operands, temporaries, block_size(code, length, columns)};
    at.width = og_min(og_round_up(columns, OG_LANES), at.size);
    const int height = (int)at.size / (int)at.width;
    for (at.row = 0; at.row < rows; at.row += height) {
        for (at.column = 0; at.column < columns; at.column += at.width) {
            for (const og_instruction *next = code; next < code + length; next++) {
                step s = {locate(&at, next->result),
                          {locate(&at, next->sources[0]), locate(&at, next->sources[1]),
                           locate(&at, next->sources[2])},
                          next->parameter,
                          og_min(height, rows - at.row),
                          og_min(at.width, columns - at.column)};
                if (has_calls && og_is_called(next->opcode)) {
                    run_apart(next, &s);
                } else {
                    join_rows(&s);
                    run_step(next->opcode, &s);
                }
            }
        }
    }
}

void OG_ISA_NAME(og_run_program)(const og_instruction *code, int length,
                                 const og_tile_operand *operands, int64_t rows, int64_t columns) {
    run_blocks(false, code, length, operands, rows, columns);
}

void OG_ISA_NAME(og_run_calling_program)(const og_instruction *code, int length,
                                         const og_tile_operand *operands, int64_t rows,
                                         int64_t columns) {
    run_blocks(true, code, length, operands, rows, columns);
}

/* Three rows at a time, since each element is a long chain of dependent steps. */
OG_INLINE void activate(og_opcode opcode, float parameter, const og_tile_operand *tile,
                        int64_t rows, int64_t columns) {
    enum { ROWS = 3 };
    const int64_t stride = tile->row_stride, whole = columns / OG_LANES * OG_LANES;
    float *x = tile->data;
    for (int64_t left = rows; left >= ROWS; left -= ROWS, x += ROWS * stride) {
        for (int64_t column = 0; column < whole; column += OG_LANES) {
            og_vf y[ROWS];
            OG_UNROLL
            for (int r = 0; r < ROWS; r++) {
                y[r] = og_vf_load(x + r * stride + column);
                y[r] = evaluate(opcode, y[r], y[r], y[r], parameter);
            }
            OG_UNROLL
            for (int r = 0; r < ROWS; r++)
                og_vf_store(x + r * stride + column, y[r]);
        }
    }
    const int64_t done = rows - rows % ROWS;
    for (int64_t row = whole < columns ? 0 : done; row < rows; row++) {
        x = row_of(tile, row);
        for (int64_t column = row < done ? whole : 0; column < columns; column += OG_LANES) {
            const og_vf y = og_vf_load_up_to(x + column, columns - column);
            og_vf_store_up_to(x + column, evaluate(opcode, y, y, y, parameter), columns - column);
        }
    }
}

void OG_ISA_NAME(og_run_activation)(const og_instruction *code, int length,
                                    const og_tile_operand *operands, int64_t rows,
                                    int64_t columns) {
    (void)length;
    if (code->opcode == OG_OPCODE_SWISH)
        activate(OG_OPCODE_SWISH, code->parameter, operands, rows, columns);
    else if (code->opcode == OG_OPCODE_GELU)
        activate(OG_OPCODE_GELU, 0, operands, rows, columns);
    else
        activate(OG_OPCODE_GELU_TANH, 0, operands, rows, columns);
}
