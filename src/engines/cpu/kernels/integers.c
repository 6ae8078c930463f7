/* Elementwise ops on integers, which floats cannot hold. A block is widened to 64 bits, where it
 * wraps around, and the result is cut to its type. */
#include "engines/cpu/kernels/isa.h"

#include <math.h>

enum { WIDE_LANES = OG_LANES / 2, BLOCK_VECTORS = OG_PROGRAM_BLOCK / WIDE_LANES };

typedef int64_t wide __attribute__((vector_size(WIDE_LANES * sizeof(int64_t))));
typedef uint64_t natural __attribute__((vector_size(sizeof(wide))));

typedef union block {
    wide vectors[BLOCK_VECTORS];
    int64_t items[OG_PROGRAM_BLOCK];
} block;

OG_INLINE int64_t load(og_dtype dtype, const void *data, int64_t i) {
    // clang-format off
    switch (dtype) {
    case OG_I64:  return ((const int64_t *)data)[i];
    case OG_I32:  return ((const int32_t *)data)[i];
    case OG_U8:   return ((const uint8_t *)data)[i];
    case OG_BOOL: return ((const uint8_t *)data)[i] != 0;
    default:      break;
    }
    // clang-format on
    if (dtype == OG_F32 && fabsf(((const float *)data)[i]) < 0x1p63F)
        return (int64_t)((const float *)data)[i];
    return og_load_int(data, dtype, i);
}

OG_INLINE void store(og_dtype dtype, void *data, int64_t i, int64_t x) {
    // clang-format off
    switch (dtype) {
    case OG_I64: ((int64_t *)data)[i] = x; break;
    case OG_I32: ((int32_t *)data)[i] = (int32_t)x; break;
    case OG_U8:  ((uint8_t *)data)[i] = (uint8_t)x; break;
    case OG_F32: ((float *)data)[i] = (float)x; break;
    default:     og_store_int(data, dtype, i, x);
    }
    // clang-format on
}

typedef enum motion { LOAD, REPEAT, STORE } motion;

OG_INLINE void move_one(motion how, og_dtype dtype, void *restrict row, int64_t *restrict items,
                        int64_t i) {
    if (how == STORE)
        store(dtype, row, i, items[i]);
    else
        items[i] = load(dtype, row, how == LOAD ? i : 0);
}

/* The inner loop's fixed length lets the compiler turn it into vector instructions. */
OG_INLINE void move_row(motion how, og_dtype dtype, void *restrict row, int64_t *restrict items,
                        int64_t count) {
    int64_t i = 0;
    for (; count - i >= OG_LANES; i += OG_LANES)
        for (int64_t k = 0; k < OG_LANES; k++)
            move_one(how, dtype, row, items, i + k);
    for (; i < count; i++)
        move_one(how, dtype, row, items, i);
}

OG_INLINE void move_typed(motion how, og_dtype dtype, void *row, int64_t *items, int64_t count) {
    // clang-format off
    switch (dtype) {
    case OG_I64:  move_row(how, OG_I64, row, items, count); break;
    case OG_I32:  move_row(how, OG_I32, row, items, count); break;
    case OG_U8:   move_row(how, OG_U8, row, items, count); break;
    case OG_BOOL: move_row(how, OG_BOOL, row, items, count); break;
    case OG_F32:  move_row(how, OG_F32, row, items, count); break;
    default:      move_row(how, dtype, row, items, count);
    }
    // clang-format on
}

static void move(bool stores, const og_tile_operand *operand, int64_t rows, int64_t columns,
                 block *b) {
    const int64_t row_bytes = operand->row_stride * og_tile_step(operand->dtype);
    for (int64_t r = 0; r < rows; r++) {
        void *row = (char *)operand->data + r * row_bytes;
        if (stores)
            move_typed(STORE, operand->dtype, row, b->items + r * columns, columns);
        else if (operand->column_stride == 0)
            move_typed(REPEAT, operand->dtype, row, b->items + r * columns, columns);
        else
            move_typed(LOAD, operand->dtype, row, b->items + r * columns, columns);
    }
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
        move(false, &sources[i], rows, columns, &in[i]);
    }
    for (int64_t i = 0; i < vectors; i++)
        in[0].vectors[i] = evaluate(op, &in[0].vectors[i], &in[1].vectors[i], &in[2].vectors[i]);
    move(true, result, rows, columns, &in[0]);
}
