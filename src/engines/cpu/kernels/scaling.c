/* From a strip's sums to its results: scales, biases, residuals, clamps and requantisation. */
#include "engines/cpu/kernels/strip.h"

typedef enum addend_kind { NO_ADDEND, FLOAT_ADDEND, BYTE_ADDEND } addend_kind;
typedef enum result_kind { FLOATS, WHOLE_FLOATS, LARGE_WHOLE_FLOATS, BYTES } result_kind;

/* One scaling on one vector of columns. */
typedef struct sweep {
    og_vf factors, offsets;
    const og_scaling *scaling;
    const float *from;
    const uint8_t *addend;
    uint8_t *to;
    int64_t addend_step, to_step; /* in bytes */
    int rows, flip;
} sweep;

OG_INLINE void run_sweep(bool are_integers, addend_kind addend, result_kind result, int64_t count,
                         sweep s) {
    const og_scaling how = *s.scaling;
    const float rounder = 0x1.8p23F; /* which leaves a whole number in the lowest bits */
    for (int r = 0; r < s.rows; r++) {
        og_vf x = og_vf_load(s.from + (int64_t)r * OG_STRIP_WIDTH);
        x = og_vf_fma(are_integers ? __builtin_convertvector((og_vi)x, og_vf) : x, s.factors,
                      s.offsets);
        if (addend != NO_ADDEND) {
            const uint8_t *row = s.addend + r * s.addend_step;
            const og_vf other =
                addend == FLOAT_ADDEND
                    ? og_vf_load_up_to((const float *)row, count)
                    : __builtin_convertvector(og_vi_load_bytes(row, count) ^ s.flip, og_vf);
            x = og_vf_fma(other, og_vf_splat(how.addend_factor), x);
        }
        x = og_vf_clamp(x, how.low, how.high);
        uint8_t *to = s.to + r * s.to_step;
        if (result == BYTES)
            og_vi_store_bytes(to, (og_vi)(x + rounder + how.shift), count);
        else if (result == LARGE_WHOLE_FLOATS)
            og_vf_store_up_to((float *)to, og_vf_round(x) + how.shift, count);
        else
            og_vf_store_up_to((float *)to,
                              result == FLOATS ? x : x + rounder - (rounder - how.shift), count);
    }
}

OG_INLINE void by_result(bool are_integers, addend_kind addend, result_kind result, sweep s) {
    if (result == BYTES)
        run_sweep(are_integers, addend, BYTES, OG_LANES, s);
    else if (result == WHOLE_FLOATS)
        run_sweep(are_integers, addend, WHOLE_FLOATS, OG_LANES, s);
    else
        run_sweep(are_integers, addend, FLOATS, OG_LANES, s);
}

OG_INLINE void by_addend(bool are_integers, addend_kind addend, result_kind result, sweep s) {
    if (addend == NO_ADDEND)
        by_result(are_integers, NO_ADDEND, result, s);
    else if (addend == FLOAT_ADDEND)
        by_result(are_integers, FLOAT_ADDEND, result, s);
    else
        by_result(are_integers, BYTE_ADDEND, result, s);
}

OG_INLINE og_vf load_columns(const og_tile_operand *operands, int slot, int column, int count,
                             float fallback) {
    const float *row = operands[slot].data;
    return slot == 0                           ? og_vf_splat(fallback)
           : operands[slot].column_stride == 0 ? og_vf_splat(*row)
                                               : og_vf_load_up_to(row + column, count);
}

OG_INLINE int flip_of(const og_scaling *how, const og_tile_operand *operands) {
    return how->addend != 0 && operands[how->addend].dtype == OG_I8 ? 0x80 : 0;
}

/* What multiplies a vector of columns, and what is then added besides the addend. */
OG_INLINE void find_terms(const og_scaling *how, const og_tile_operand *operands, int column,
                          int count, og_vf *factors, og_vf *offsets) {
    const float offset =
        flip_of(how, operands) != 0 ? how->offset - 0x80 * how->addend_factor : how->offset;
    *factors = load_columns(operands, how->scale, column, count, 1) * how->factor;
    *offsets = load_columns(operands, how->after, column, count, 0) * how->after_factor + offset;
    if (how->before != 0)
        *offsets += load_columns(operands, how->before, column, count, 0) * *factors;
}

OG_INLINE bool is_small(const og_scaling *how) {
    return how->low > -0x1p22F && how->high < 0x1p22F;
}

static void apply(const og_scaling *how, bool are_integers, const float *sums,
                  const og_tile_operand *operands, const og_tile_operand *to, int rows,
                  int columns) {
    const og_tile_operand *other = &operands[how->addend];
    const addend_kind addend = how->addend == 0         ? NO_ADDEND
                               : other->dtype == OG_F32 ? FLOAT_ADDEND
                                                        : BYTE_ADDEND;
    const result_kind result = to->dtype != OG_F32 ? BYTES
                               : !how->rounds      ? FLOATS
                               : is_small(how)     ? WHOLE_FLOATS
                                                   : LARGE_WHOLE_FLOATS;
    const int64_t addend_size = addend == FLOAT_ADDEND ? 4 : 1, size = result == BYTES ? 1 : 4;
    for (int i = 0; i < columns; i += OG_LANES) {
        const int count = columns - i;
        og_vf factors, offsets;
        find_terms(how, operands, i, count, &factors, &offsets);
        const sweep s = {factors,
                         offsets,
                         how,
                         sums + i,
                         (const uint8_t *)other->data + i * addend_size,
                         (uint8_t *)to->data + i * size,
                         other->row_stride * addend_size,
                         to->row_stride * size,
                         rows,
                         flip_of(how, operands)};
        if (count < OG_LANES || result == LARGE_WHOLE_FLOATS)
            run_sweep(are_integers, addend, result, count, s);
        else if (are_integers)
            by_addend(true, addend, result, s);
        else
            by_addend(false, addend, result, s);
    }
}

/* Between two quantised layers, the scalings are one pass over each row of a tile: from integers
 * to bytes, perhaps rounded on the way, and perhaps with a residual of bytes. */
typedef struct requantization {
    const og_scaling *first, *last;
    const og_tile_operand *operands;
    og_byte_range range;
    const float *sums;
    int rows, column, count;
    og_vf factors[OG_TILE_VECTORS], offsets[OG_TILE_VECTORS];
} requantization;

static bool is_requantization(const og_scaling *first, int count, const og_tile_operand *operands) {
    const og_scaling *last = first + count - 1;
    if (operands->dtype == OG_F32 || fabsf(last->shift) > 0x1p14F ||
        (last->addend != 0 && operands[last->addend].dtype == OG_F32))
        return false;
    return count == 1 || (count == 2 && first->addend == 0 && first->rounds && is_small(first) &&
                          last->before == 0 && last->scale == 0 && last->after == 0);
}

OG_INLINE void requantize_rows(int vectors, bool rounds_twice, bool has_addend,
                               const requantization *shared) {
    const requantization q = *shared; /* stores could otherwise change these */
    const og_scaling first = *q.first, last = *q.last;
    const og_tile_operand to = q.operands[0], addend = q.operands[last.addend];
    const int flip = flip_of(&last, q.operands);
    const float rounder = 0x1.8p23F, offset = last.offset - (float)flip * last.addend_factor;
    for (int64_t r = 0; r < q.rows; r++) {
        og_vf x[OG_TILE_VECTORS];
        OG_UNROLL
        for (int v = 0; v < vectors; v++) {
            const int64_t column = q.column + v * OG_LANES;
            const og_vi sum = (og_vi)og_vf_load(q.sums + r * OG_STRIP_WIDTH + column);
            x[v] = og_vf_fma(__builtin_convertvector(sum, og_vf), q.factors[v], q.offsets[v]);
            if (rounds_twice)
                x[v] = og_vf_fma(og_vf_clamp(x[v], first.low, first.high) + rounder -
                                     (rounder - first.shift),
                                 og_vf_splat(last.factor), og_vf_splat(offset));
            if (has_addend) {
                const og_vi bytes =
                    og_vi_load_bytes((const uint8_t *)addend.data + r * addend.row_stride + column,
                                     v + 1 < vectors ? OG_LANES : q.count - v * OG_LANES);
                x[v] = og_vf_fma(__builtin_convertvector(bytes ^ flip, og_vf),
                                 og_vf_splat(last.addend_factor), x[v]);
            }
        }
        og_vf_store_quantized(vectors, (uint8_t *)to.data + r * to.row_stride + q.column, x,
                              q.count, q.range);
    }
}

OG_INLINE void requantize_tile(int vectors, const requantization *q) {
    const bool rounds_twice = q->first != q->last, has_addend = q->last->addend != 0;
    if (!rounds_twice && !has_addend)
        requantize_rows(vectors, false, false, q);
    else if (rounds_twice && has_addend)
        requantize_rows(vectors, true, true, q);
    else
        requantize_rows(vectors, rounds_twice, has_addend, q);
}

static void requantize(const og_scaling *scalings, int count, const float *sums,
                       const og_tile_operand *operands, int rows, int columns) {
    const og_scaling *last = scalings + count - 1;
    const uint8_t flip = operands->dtype == OG_I8 ? 0x80 : 0;
    const float shift = last->shift + (float)flip;
    requantization q;
    q.first = scalings;
    q.last = last;
    q.operands = operands;
    q.range = (og_byte_range){(int16_t)shift, (uint8_t)(rintf(last->low) + shift),
                              (uint8_t)(rintf(last->high) + shift), flip};
    q.sums = sums;
    q.rows = rows;
    for (q.column = 0; q.column < columns; q.column += q.count) {
        q.count = (int)og_min(columns - q.column, OG_TILE_VECTORS * OG_LANES);
        for (int v = 0; v * OG_LANES < q.count; v++)
            find_terms(scalings, operands, q.column + v * OG_LANES, q.count - v * OG_LANES,
                       &q.factors[v], &q.offsets[v]);
        OG_BY_VECTORS(q.count, requantize_tile, &q);
    }
}

void OG_ISA_NAME(og_scale_strip)(const og_scaling *scalings, int count, bool are_integers,
                                 float *sums, const og_tile_operand *operands, int rows,
                                 int columns) {
    if (are_integers && is_requantization(scalings, count, operands)) {
        requantize(scalings, count, sums, operands, rows, columns);
        return;
    }
    const og_tile_operand in_place = {sums, OG_STRIP_WIDTH, 1, OG_F32};
    for (int i = 0; i < count; i++)
        apply(&scalings[i], are_integers && i == 0, sums, operands,
              i + 1 < count ? &in_place : operands, rows, columns);
}
