#include "element.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "an element is a uint64_t's first bytes");

typedef struct number_format {
    int bits;
    int fraction_bits;
    int bias;     /* 0 for integers */
    int sole_nan; /* of a float without infinities: the magnitude's code, or the sign's; or -1 */
} number_format;

static number_format format_of(og_dtype dtype) {
    static const number_format floats[] = {
        [OG_F16] = {16, 10, 15},
        [OG_BF16] = {16, 7, 127},
        [OG_F32] = {32, 23, 127},
        [OG_F64] = {64, 52, 1023},
        [OG_F8_E5M2] = {8, 2, 15},
        [OG_F8_E4M3] = {8, 3, 7, 0x7F},
        [OG_F8_E4M3_FNUZ] = {8, 3, 8, 0x80},
        [OG_F8_E5M2_FNUZ] = {8, 2, 16, 0x80},
        [OG_F4_E2M1] = {4, 1, 1, -1},
        [OG_F8_E8M0] = {8, 0, 127, 0xFF},
        [OG_F6_E2M3] = {6, 3, 1, -1},
        [OG_F6_E3M2] = {6, 2, 3, -1},
    };
    const bool is_float = (size_t)dtype < sizeof floats / sizeof *floats && floats[dtype].bits > 0;
    return is_float ? floats[dtype] : (number_format){.bits = og_dtype_bits(dtype)};
}

static uint64_t low_bits(uint64_t word, int count) {
    return word & (((uint64_t)1 << count) - 1);
}

static double float_value(uint64_t word, number_format format) {
    const uint64_t magnitude = low_bits(word, format.bits - 1), nan = (uint64_t)format.sole_nan;
    if (nan != 0 && (word == nan || magnitude == nan))
        return NAN;
    if (format.fraction_bits == 0) /* a bare exponent */
        return ldexp(1, (int)word - format.bias);
    const int exponent = (int)(magnitude >> format.fraction_bits);
    const double sign = word == magnitude ? 1 : -1;
    const double fraction =
        ldexp((double)low_bits(word, format.fraction_bits), -format.fraction_bits);
    if (nan == 0 && exponent == 2 * format.bias + 1)
        return fraction == 0 ? sign * INFINITY : NAN;
    return sign * ldexp(exponent == 0 ? 2 * fraction : 1 + fraction, exponent - format.bias);
}

double element_value(const og_tensor *tensor, int64_t index) {
    const og_dtype dtype = tensor->dtype;
    const number_format format = format_of(dtype);
    const int64_t start = index * format.bits;
    uint64_t word = 0;
    memcpy(&word, (const char *)tensor->data + start / 8,
           (size_t)(start % 8 + format.bits + 7) / 8);
    if (format.bits < 8)
        word = low_bits(word >> start % 8, format.bits);
    if (format.bias > 0)
        return float_value(word, format);
    const bool is_signed = dtype == OG_I2 || dtype == OG_I4 || dtype == OG_I8 || dtype == OG_I16 ||
                           dtype == OG_I32 || dtype == OG_I64;
    return is_signed && word >> (format.bits - 1) ? -1 - (double)low_bits(~word, format.bits - 1)
                                                  : (double)word;
}

void element_set_random(const og_tensor *tensor, int64_t index, uint64_t random) {
    const number_format format = format_of(tensor->dtype);
    uint64_t word = random >> 63;
    if (format.bias > 0) {
        const uint64_t exponent =
            (uint64_t)format.bias - (random >> 61 & 3) % (uint64_t)(format.bias + 1);
        const uint64_t sign = format.fraction_bits > 0 ? word << (format.bits - 1) : 0;
        word = sign | exponent << format.fraction_bits | low_bits(random, format.fraction_bits);
    }
    const int64_t start = index * format.bits;
    unsigned char *bytes = (unsigned char *)tensor->data + start / 8;
    const int shift = (int)(start % 8);
    word = word << shift | low_bits(*bytes, shift);
    memcpy(bytes, &word, (size_t)(shift + format.bits + 7) / 8);
}
