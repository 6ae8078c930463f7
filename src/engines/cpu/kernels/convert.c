/* Conversions between float32 and the other types, by whole vectors. They work on the bits, so one
 * body serves every narrow float, and gives the same results on every instruction set. */
#include "engines/cpu/kernels/vector_math.h"

#include <string.h>

enum { FRACTION_BITS = 23, BIAS = 127, INFINITE_BITS = 0x7F800000, NAN_BITS = 0x7FC00000 };

/* Types that share their code. */
typedef enum family { TRUTH, INTEGER, BFLOAT, NARROW_FLOAT, POWER_OF_TWO } family;

typedef struct format {
    family family;
    int bits;
    int sign; /* the bit; 0 if there is none */
    og_narrow_format real;
    int overflow;
} format;

static format format_of(og_dtype dtype, bool saturates) {
    format f = {dtype == OG_BOOL ? TRUTH : INTEGER, og_dtype_bits(dtype)};
    if (!og_dtype_is_float(dtype)) {
        f.sign = dtype == OG_I8 || dtype == OG_I4 ? 1 << (f.bits - 1) : 0;
        return f;
    }
    f.family = dtype == OG_BF16 ? BFLOAT : dtype == OG_F8_E8M0 ? POWER_OF_TWO : NARROW_FLOAT;
    f.real = og_narrow_format_of(dtype);
    f.sign = f.real.sign;
    f.overflow = saturates ? f.real.largest : f.real.overflow;
    return f;
}

OG_INLINE og_vi choose(og_vi mask, og_vi yes, og_vi no) {
    return (mask & yes) | (~mask & no);
}

OG_INLINE og_vi shift_left(og_vi x, int count) {
    return (og_vi)((og_vu)x << count);
}

OG_INLINE og_vf power_of_two(int exponent) {
    return (og_vf)og_vi_splat((exponent + BIAS) << FRACTION_BITS);
}

OG_INLINE og_vf decode_float(const format *f, og_vi code) {
    const og_narrow_format *real = &f->real;
    const og_vi magnitude = code & (f->sign - 1);
    const og_vi normal = (magnitude << (FRACTION_BITS - real->fraction_bits)) +
                         ((BIAS - real->bias) << FRACTION_BITS);
    const og_vf subnormal = __builtin_convertvector(magnitude, og_vf) *
                            power_of_two(1 - real->bias - real->fraction_bits);
    og_vi bits = choose(magnitude < 1 << real->fraction_bits, (og_vi)subnormal, normal);
    bits = choose(magnitude > real->largest, og_vi_splat(NAN_BITS), bits);
    if (real->overflow != real->nan) /* then it is infinity */
        bits = choose(magnitude == real->overflow, og_vi_splat(INFINITE_BITS), bits);
    if (real->nan == f->sign)
        bits = choose(code == f->sign, og_vi_splat(NAN_BITS), bits);
    return (og_vf)(bits | shift_left(code & f->sign, 32 - f->bits));
}

OG_INLINE og_vf decode(family kind, const format *f, og_vi code) {
    switch (kind) {
    case TRUTH:
        return (og_vf)((code != 0) & (og_vi)og_vf_splat(1));
    case INTEGER:
        return __builtin_convertvector((code ^ f->sign) - f->sign, og_vf);
    case BFLOAT:
        return (og_vf)shift_left(code, 16);
    case POWER_OF_TWO: /* the lowest is a subnormal, and the highest NaN */
        return (og_vf)(code << FRACTION_BITS |
                       (((code == 0) | (code == 0xFF)) & 1 << (FRACTION_BITS - 1)));
    default:
        return decode_float(f, code);
    }
}

/* Drops the lowest bits, rounding to nearest even. A carry goes into the exponent. */
OG_INLINE og_vi round_off(og_vi magnitude, int count) {
    return (magnitude + ((1 << (count - 1)) - 1) + (magnitude >> count & 1)) >> count;
}

OG_INLINE og_vi encode_bfloat(const format *f, og_vf x) {
    const og_vu bits = (og_vu)x, high = bits >> 16;
    return (og_vi)og_vf_select(og_vf_equal(x, x), (og_vf)((bits + 0x7FFF + (high & 1)) >> 16),
                               (og_vf)((high & 0x8000) | (uint32_t)f->real.nan));
}

OG_INLINE og_vi encode_float(const format *f, og_vf x) {
    const og_narrow_format *real = &f->real;
    const og_vi is_nan = ((og_vi)x & INT32_MAX) > INFINITE_BITS;
    const og_vi magnitude = (og_vi)x & INT32_MAX & ~is_nan;
    og_vi code = round_off(magnitude, FRACTION_BITS - real->fraction_bits) -
                 ((BIAS - real->bias) << real->fraction_bits);
    og_vi sign = (og_vi)x >> 31 & f->sign;
    /* Adding the float whose last place is one subnormal step leaves the count of steps. */
    const og_vf anchor = power_of_two(FRACTION_BITS + 1 - real->bias - real->fraction_bits);
    code = choose(magnitude < (og_vi)power_of_two(1 - real->bias),
                  (og_vi)((og_vf)magnitude + anchor) - (og_vi)anchor, code);
    code = choose(code > real->largest, og_vi_splat(f->overflow), code);
    if (real->nan == f->sign)
        sign &= code != 0;
    return sign | choose(is_nan, og_vi_splat(real->nan), code);
}

/* The low byte of x cut toward zero, as an int64 that saturates. From 2^31 on, all floats are
 * multiples of 256. */
OG_INLINE og_vi encode_byte(og_vf x) {
    const og_vf small = (og_vf)((og_vi)x & (og_vf_abs(x) < 0x1p31F));
    return (__builtin_convertvector(small, og_vi) | (x >= 0x1p63F)) & 0xFF;
}

OG_INLINE og_vi encode(family kind, const format *f, og_vf x) {
    return kind == TRUTH     ? (x != 0) & 1
           : kind == INTEGER ? encode_byte(x)
           : kind == BFLOAT  ? encode_bfloat(f, x)
                             : encode_float(f, x);
}

OG_INLINE void widen_nibbles(family kind, const format *f, const uint8_t *from, int64_t first,
                             int64_t count, float *to) {
    from += first >> 1;
    if (first & 1) {
        *to++ = decode(kind, f, og_vi_splat(*from++ >> 4))[0];
        count--;
    }
    for (; count > 0; count -= 2L * OG_LANES, from += OG_LANES, to += 2L * OG_LANES) {
        const og_vi pairs = og_vi_load_narrow_up_to(from, 1, (count + 1) / 2);
        const og_vf even = decode(kind, f, pairs & 0xF), odd = decode(kind, f, pairs >> 4);
        og_vf_store_up_to(to, og_vf_zip_low(even, odd), count);
        if (count > OG_LANES)
            og_vf_store_up_to(to + OG_LANES, og_vf_zip_high(even, odd), count - OG_LANES);
    }
}

/* Up to a vector's elements, whose narrow type takes `size` bytes. */
OG_INLINE void convert_vector(family kind, int size, og_opcode opcode, const format *f,
                              const uint8_t *from, uint8_t *to, int64_t count) {
    if (opcode == OG_OPCODE_WIDEN) {
        og_vf_store_up_to((float *)to, decode(kind, f, og_vi_load_narrow_up_to(from, size, count)),
                          count);
        return;
    }
    const og_vf x = og_vf_load_up_to((const float *)from, count);
#ifdef OG_ROUNDS_TO_HALVES /* which would keep more of a NaN than its sign */
    if (kind == NARROW_FLOAT && size == 2 && opcode == OG_OPCODE_NARROW_AS) {
        const og_vf nan = og_vf_with_sign((og_vf)og_vi_splat(NAN_BITS), x);
        og_vf_store_up_to((float *)to,
                          og_vf_select(og_vf_equal(x, x), og_vf_through_halves(x), nan), count);
        return;
    }
#endif
    const og_vi codes = encode(kind, f, x);
    if (opcode == OG_OPCODE_NARROW)
        og_vi_store_narrow_up_to(to, codes, size, count);
    else
        og_vf_store_up_to((float *)to, decode(kind, f, codes), count);
}

/* For the ends of rows, and for rare types. */
__attribute__((noinline)) static void convert_any_vector(og_opcode opcode, const format *f,
                                                         const uint8_t *from, uint8_t *to,
                                                         int64_t count) {
    convert_vector(f->family, f->bits / 8, opcode, f, from, to, count);
}

/* The steps are from row to row, in elements. The source starts at its element `first`. */
typedef struct block {
    og_opcode opcode;
    const uint8_t *from;
    uint8_t *to;
    int64_t first, from_step, to_step, rows, columns;
} block;

OG_INLINE void convert_rows(family kind, int size, og_opcode opcode, const format *shared,
                            const block *given) {
    const format f = *shared; /* stores could otherwise change these */
    const block b = *given;
    const int64_t from_size = opcode == OG_OPCODE_WIDEN ? size : 4;
    const int64_t to_size = opcode == OG_OPCODE_NARROW ? size : 4;
    const int64_t whole = kind == POWER_OF_TWO ? 0 : b.columns - b.columns % OG_LANES;
    for (int64_t row = 0; row < b.rows; row++) {
        const uint8_t *from = b.from + row * b.from_step * from_size;
        uint8_t *to = b.to + row * b.to_step * to_size;
        for (int64_t i = 0; i < whole; i += OG_LANES)
            convert_vector(kind, size, opcode, &f, from + i * from_size, to + i * to_size,
                           OG_LANES);
        for (int64_t i = whole; i < b.columns; i += OG_LANES)
            convert_any_vector(opcode, shared, from + i * from_size, to + i * to_size,
                               b.columns - i);
    }
}

OG_INLINE void convert_family(family kind, int size, const format *f, const block *b) {
    if (b->opcode == OG_OPCODE_WIDEN)
        convert_rows(kind, size, OG_OPCODE_WIDEN, f, b);
    else if (b->opcode == OG_OPCODE_NARROW)
        convert_rows(kind, size, OG_OPCODE_NARROW, f, b);
    else
        convert_rows(kind, size, OG_OPCODE_NARROW_AS, f, b);
}

static void widen_integers(int bits, const void *from, int64_t first, int64_t count, float *to) {
    if (bits == 64) {
        for (int64_t i = 0; i < count; i++)
            to[i] = (float)((const int64_t *)from)[first + i];
        return;
    }
    for (int64_t i = 0; i < count; i += OG_LANES) {
        const og_vf lanes = og_vf_load_up_to((const float *)from + first + i, count - i);
        og_vf_store_up_to(to + i, __builtin_convertvector((og_vi)lanes, og_vf), count - i);
    }
}

/* The types that nothing is narrowed to, because they are too wide or share bytes. */
static void widen_rows(const format *f, const block *b) {
    for (int64_t row = 0; row < b->rows; row++) {
        const int64_t first = b->first + row * b->from_step;
        float *to = (float *)b->to + row * b->to_step;
        if (f->bits > 16)
            widen_integers(f->bits, b->from, first, b->columns, to);
        else if (f->family == INTEGER)
            widen_nibbles(INTEGER, f, b->from, first, b->columns, to);
        else
            widen_nibbles(NARROW_FLOAT, f, b->from, first, b->columns, to);
    }
}

/* A copy of the loops for each family and size. */
static void convert(const format *f, const block *b) {
    if (f->bits > 16 || f->bits == 4)
        widen_rows(f, b);
    else if (f->family == BFLOAT)
        convert_family(BFLOAT, 2, f, b);
    else if (f->bits == 16)
        convert_family(NARROW_FLOAT, 2, f, b);
    else if (f->family == NARROW_FLOAT)
        convert_family(NARROW_FLOAT, 1, f, b);
    else if (f->family == INTEGER)
        convert_family(INTEGER, 1, f, b);
    else if (f->family == TRUTH)
        convert_family(TRUTH, 1, f, b);
    else
        convert_rows(POWER_OF_TWO, 1, OG_OPCODE_WIDEN, f, b);
}

static void repeat_first(uint8_t *row, int64_t size, int64_t count) {
    for (int64_t done = 1; done < count; done *= 2)
        memcpy(row + done * size, row, (size_t)(og_min(done, count - done) * size));
}

void OG_ISA_NAME(og_convert)(const og_instruction *instruction, const og_tile_operand *from,
                             const og_tile_operand *to, int64_t rows, int64_t columns) {
    const og_opcode opcode = (og_opcode)instruction->opcode;
    const format f = format_of(opcode == OG_OPCODE_WIDEN    ? from->dtype
                               : opcode == OG_OPCODE_NARROW ? to->dtype
                                                            : (og_dtype)instruction->dtype,
                               instruction->saturates);
    const bool repeats = from->column_stride == 0;
    const bool joins = !repeats && from->row_stride == columns && to->row_stride == columns;
    convert(&f, &(block){opcode, from->data, to->data, f.bits == 4 ? from->nibble : 0,
                         from->row_stride, to->row_stride, joins ? 1 : rows,
                         repeats ? 1
                         : joins ? rows * columns
                                 : columns});
    for (int64_t row = 0; row < rows && repeats; row++) {
        const int64_t size = og_tile_step(to->dtype);
        repeat_first((uint8_t *)to->data + row * to->row_stride * size, size, columns);
    }
}
