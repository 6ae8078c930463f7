/* From a strip's sums to its results: scales, biases, residuals, clamps and requantisation. */
#include "engines/cpu/kernels/vector_math.h"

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

static void apply(const og_scaling *how, bool are_integers, const float *sums,
                  const og_tile_operand *operands, const og_tile_operand *to, int rows,
                  int columns) {
    const og_tile_operand *other = &operands[how->addend];
    const addend_kind addend = how->addend == 0         ? NO_ADDEND
                               : other->dtype == OG_F32 ? FLOAT_ADDEND
                                                        : BYTE_ADDEND;
    const bool is_small = how->low > -0x1p22F && how->high < 0x1p22F;
    const result_kind result = to->dtype != OG_F32 ? BYTES
                               : !how->rounds      ? FLOATS
                               : is_small          ? WHOLE_FLOATS
                                                   : LARGE_WHOLE_FLOATS;
    const int64_t addend_size = addend == FLOAT_ADDEND ? 4 : 1, size = result == BYTES ? 1 : 4;
    const int flip = addend == BYTE_ADDEND && other->dtype == OG_I8 ? 0x80 : 0;
    const float offset = flip != 0 ? how->offset - 0x80 * how->addend_factor : how->offset;
    for (int i = 0; i < columns; i += OG_LANES) {
        const int count = columns - i;
        const og_vf factors = load_columns(operands, how->scale, i, count, 1) * how->factor;
        og_vf offsets =
            load_columns(operands, how->after, i, count, 0) * how->after_factor + offset;
        if (how->before != 0)
            offsets += load_columns(operands, how->before, i, count, 0) * factors;
        const sweep s = {factors,
                         offsets,
                         how,
                         sums + i,
                         (const uint8_t *)other->data + i * addend_size,
                         (uint8_t *)to->data + i * size,
                         other->row_stride * addend_size,
                         to->row_stride * size,
                         rows,
                         flip};
        if (count < OG_LANES || result == LARGE_WHOLE_FLOATS)
            run_sweep(are_integers, addend, result, count, s);
        else if (are_integers)
            by_addend(true, addend, result, s);
        else
            by_addend(false, addend, result, s);
    }
}

void OG_ISA_NAME(og_scale_strip)(const og_scaling *scalings, int count, bool are_integers,
                                 float *sums, const og_tile_operand *operands, int rows,
                                 int columns) {
    const og_tile_operand in_place = {sums, OG_STRIP_WIDTH, 1, OG_F32};
    for (int i = 0; i < count; i++)
        apply(&scalings[i], are_integers && i == 0, sums, operands,
              i + 1 < count ? &in_place : operands, rows, columns);
}
