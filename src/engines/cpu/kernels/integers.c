/* Elementwise ops on integers, which floats cannot hold. A block is widened to 64 bits, where it
 * wraps around, and the result is cut to its type. */
#include "engines/cpu/kernels/isa.h"

#include <math.h>
#include <string.h>

enum { WIDE_LANES = OG_LANES / 2, BLOCK_VECTORS = OG_PROGRAM_BLOCK / WIDE_LANES };

typedef int64_t wide __attribute__((vector_size(WIDE_LANES * sizeof(int64_t))));
typedef uint64_t natural __attribute__((vector_size(sizeof(wide))));
typedef int32_t words __attribute__((vector_size(WIDE_LANES * sizeof(int32_t))));
typedef uint8_t bytes __attribute__((vector_size(WIDE_LANES)));
typedef float floats __attribute__((vector_size(sizeof(words))));

/* The last row may be filled a little beyond its end. */
typedef union block {
    wide vectors[BLOCK_VECTORS + 1];
    int64_t items[OG_PROGRAM_BLOCK + WIDE_LANES];
} block;

/* One vector's elements, in each of the usual types. */
typedef union lanes {
    wide i64;
    words i32;
    bytes u8;
    floats f32;
} lanes;

OG_INLINE wide widen(og_dtype dtype, const lanes *x) {
    if (dtype == OG_I64)
        return x->i64;
    if (dtype == OG_I32)
        return __builtin_convertvector(x->i32, wide);
    const wide value = __builtin_convertvector(x->u8, wide);
    return dtype == OG_BOOL ? (value != 0) & 1 : value;
}

OG_INLINE void load_row(og_dtype dtype, size_t size, const char *from, int64_t *to, int64_t count) {
    int64_t i = 0;
    for (lanes x; count - i >= WIDE_LANES; i += WIDE_LANES) {
        memcpy(&x, from + i * size, WIDE_LANES * size);
        const wide value = widen(dtype, &x);
        memcpy(to + i, &value, sizeof value);
    }
    for (; i < count; i++)
        to[i] = og_load_int(from, dtype, i);
}

OG_INLINE void store_row(og_dtype dtype, size_t size, char *to, const int64_t *from,
                         int64_t count) {
    int64_t i = 0;
    for (lanes x; count - i >= WIDE_LANES; i += WIDE_LANES) {
        memcpy(&x, from + i, sizeof x.i64);
        if (dtype == OG_I32)
            x.i32 = __builtin_convertvector(x.i64, words);
        else if (dtype == OG_U8)
            x.u8 = __builtin_convertvector(x.i64, bytes);
        else if (dtype == OG_F32)
            x.f32 = __builtin_convertvector(x.i64, floats);
        memcpy(to + i * size, &x, WIDE_LANES * size);
    }
    for (; i < count; i++)
        og_store_int(to, dtype, i, from[i]);
}

static void repeat(int64_t value, int64_t *to, int64_t count) {
    const wide copies = (wide){0} + value;
    for (int64_t i = 0; i < count; i += WIDE_LANES)
        memcpy(to + i, &copies, sizeof copies);
}

static void load(const og_tile_operand *operand, int64_t row, int64_t *to, int64_t count) {
    const og_dtype dtype = operand->dtype;
    const char *from = (char *)operand->data + row * operand->row_stride * og_tile_step(dtype);
    if (operand->column_stride == 0)
        repeat(og_load_int(from, dtype, 0), to, count);
    else if (dtype == OG_I64)
        load_row(OG_I64, sizeof(int64_t), from, to, count);
    else if (dtype == OG_I32)
        load_row(OG_I32, sizeof(int32_t), from, to, count);
    else if (dtype == OG_U8)
        load_row(OG_U8, 1, from, to, count);
    else if (dtype == OG_BOOL)
        load_row(OG_BOOL, 1, from, to, count);
    else
        for (int64_t i = 0; i < count; i++)
            to[i] = dtype == OG_F32 && fabsf(((const float *)from)[i]) < 0x1p63F
                        ? (int64_t)((const float *)from)[i]
                        : og_load_int(from, dtype, i);
}

static void store(const og_tile_operand *operand, int64_t row, const int64_t *from, int64_t count) {
    const og_dtype dtype = operand->dtype;
    char *to = (char *)operand->data + row * operand->row_stride * og_tile_step(dtype);
    if (dtype == OG_I64)
        store_row(OG_I64, sizeof(int64_t), to, from, count);
    else if (dtype == OG_I32)
        store_row(OG_I32, sizeof(int32_t), to, from, count);
    else if (dtype == OG_U8 || dtype == OG_I8)
        store_row(OG_U8, 1, to, from, count);
    else if (dtype == OG_F32)
        store_row(OG_F32, sizeof(float), to, from, count);
    else
        for (int64_t i = 0; i < count; i++)
            og_store_int(to, dtype, i, from[i]);
}

OG_INLINE wide choose(wide mask, wide yes, wide no) {
    return (mask & yes) | (~mask & no);
}

OG_INLINE wide negate(wide x) {
    return (wide)(-(natural)x);
}

/* A divisor of 0 gives 0, and one of -1 must not trap. */
OG_INLINE wide divide(og_integer_op op, wide x, wide y) {
    const wide divisor = choose((y == 0) | (y == -1), (wide){0} + 1, y);
    if (op == OG_INTEGER_DIV)
        return choose(y == -1, negate(x), x / divisor) & (y != 0);
    const wide rest = x % divisor;
    return op == OG_INTEGER_REMAINDER ? rest : rest + (y & (rest != 0) & ((rest ^ y) < 0));
}

OG_INLINE wide evaluate(og_integer_op op, const wide *a, const wide *b, const wide *c) {
    // clang-format off
    switch (op) {
    case OG_INTEGER_ADD:        return (wide)((natural)*a + (natural)*b);
    case OG_INTEGER_SUB:        return (wide)((natural)*a - (natural)*b);
    case OG_INTEGER_MUL:        return (wide)((natural)*a * (natural)*b);
    case OG_INTEGER_DIV:
    case OG_INTEGER_REMAINDER:
    case OG_INTEGER_MODULO:     return divide(op, *a, *b);
    case OG_INTEGER_MIN:        return choose(*a < *b, *a, *b);
    case OG_INTEGER_MAX:        return choose(*a > *b, *a, *b);
    case OG_INTEGER_NEG:        return negate(*a);
    case OG_INTEGER_ABS:        return choose(*a < 0, negate(*a), *a);
    case OG_INTEGER_EQUAL:      return (*a == *b) & 1;
    case OG_INTEGER_LESS:       return (*a < *b) & 1;
    case OG_INTEGER_LESS_EQUAL: return (*a <= *b) & 1;
    case OG_INTEGER_WHERE:      return choose(*a != 0, *b, *c);
    case OG_INTEGER_COPY:       return *a;
    case OG_INTEGER_CLIP:       break;
    }
    // clang-format on
    const wide raised = choose(*a > *b, *a, *b);
    return choose(raised < *c, raised, *c);
}

void OG_ISA_NAME(og_run_integers)(og_integer_op op, const og_tile_operand *sources,
                                  const og_tile_operand *result, int64_t rows, int64_t columns) {
    const int source_count = op >= OG_INTEGER_WHERE ? 3 : op >= OG_INTEGER_ADD ? 2 : 1;
    const int64_t vectors = og_ceil_div(rows * columns, WIDE_LANES);
    block in[3];
    for (int i = 0; i < source_count; i++) {
        in[i].vectors[vectors - 1] = (wide){0};
        for (int64_t row = 0; row < rows; row++)
            load(&sources[i], row, in[i].items + row * columns, columns);
    }
    for (int64_t i = 0; i < vectors; i++)
        in[0].vectors[i] = evaluate(op, &in[0].vectors[i], &in[1].vectors[i], &in[2].vectors[i]);
    for (int64_t row = 0; row < rows; row++)
        store(result, row, in[0].items + row * columns, columns);
}
