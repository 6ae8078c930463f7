/* Vectors of 4 floats, as the compiler provides them on any processor.
 *
 * Each header in this folder gives the same names, and this one their contracts. Besides, vectors
 * take the operators + - * / with vectors and floats, and [] for a lane. */
#include <math.h>
#include <stdint.h>
#include <string.h>

/* A matrix product's tile is this many vectors wide: as many as the registers hold. */
enum { OG_LANES = 4, OG_TILE_VECTORS = 2 };

typedef float og_vf __attribute__((vector_size(16)));
typedef int32_t og_vi __attribute__((vector_size(16)));
typedef og_vi og_vmask;

OG_INLINE og_vf og_vf_splat(float x) {
    return (og_vf){x, x, x, x};
}

/* Loads and stores take any alignment. */
OG_INLINE og_vf og_vf_load(const float *from) {
    og_vf x;
    memcpy(&x, (const char *)from, sizeof x);
    return x;
}

OG_INLINE void og_vf_store(float *to, og_vf x) {
    memcpy((char *)to, &x, sizeof x);
}

/* For these three, `count` is 0 to OG_LANES. Other lanes load as 0, and their memory is left alone.
 */
OG_INLINE og_vmask og_first_lanes(int64_t count) {
    return (og_vmask){0, 1, 2, 3} < (int32_t)count;
}

static inline og_vf og_vf_load_n(const float *from, int64_t count) {
    float lanes[OG_LANES] = {0};
    for (int i = 0; i < OG_LANES && i < count; i++)
        memcpy(&lanes[i], (const char *)(from + i), sizeof(float));
    return og_vf_load(lanes);
}

static inline void og_vf_store_n(float *to, og_vf x, int64_t count) {
    for (int i = 0; i < OG_LANES && i < count; i++)
        memcpy((char *)(to + i), &(float){x[i]}, sizeof(float));
}

/* a * b + c, rounded once where the processor can. */
OG_INLINE og_vf og_vf_fma(og_vf a, og_vf b, og_vf c) {
    return a * b + c;
}

/* These two are for a loop that is short of registers, which a compiler's own choices can make
 * twice as slow. The first is a multiply-add that stays in its place and in the sum's register. The
 * second keeps a vector that was loaded from being loaded again for each use. */
OG_INLINE og_vf og_vf_accumulate(og_vf sum, og_vf a, og_vf b) {
    return og_vf_fma(a, b, sum);
}

OG_INLINE og_vf og_vf_held(og_vf x) {
    return x;
}

/* Comparisons with NaN are false. */
OG_INLINE og_vmask og_vf_less(og_vf a, og_vf b) {
    return a < b;
}

OG_INLINE og_vmask og_vf_less_equal(og_vf a, og_vf b) {
    return a <= b;
}

OG_INLINE og_vmask og_vf_equal(og_vf a, og_vf b) {
    return a == b;
}

OG_INLINE bool og_any(og_vmask mask) {
    return (mask[0] | mask[1] | mask[2] | mask[3]) != 0;
}

OG_INLINE og_vf og_vf_select(og_vmask mask, og_vf yes, og_vf no) {
    return (og_vf)((mask & (og_vmask)yes) | (~mask & (og_vmask)no));
}

/* These two give `b` if either is NaN. */
OG_INLINE og_vf og_vf_min(og_vf a, og_vf b) {
    return og_vf_select(a < b, a, b);
}

OG_INLINE og_vf og_vf_max(og_vf a, og_vf b) {
    return og_vf_select(a > b, a, b);
}

OG_INLINE og_vf og_vf_abs(og_vf x) {
    return (og_vf)((og_vmask)x & INT32_MAX);
}

OG_INLINE og_vf og_vf_sqrt(og_vf x) {
    return (og_vf){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])};
}

/* x * 2^power, for a whole power from -125 to 128. NaN in `x` comes through whatever the power. */
OG_INLINE og_vf og_vf_scale(og_vf x, og_vf power) {
    typedef uint32_t bits __attribute__((vector_size(16)));
    /* Adding 2^23 leaves a whole number in the lowest bits. */
    return (x + x) * (og_vf)((bits)(power + (0x1p23F + 126)) << 23);
}

/* The lanes of the lower halves, or of the upper halves, taken from `a` and `b` in turn. */
OG_INLINE og_vf og_vf_zip_low(og_vf a, og_vf b) {
    return (og_vf){a[0], b[0], a[1], b[1]};
}

OG_INLINE og_vf og_vf_zip_high(og_vf a, og_vf b) {
    return (og_vf){a[2], b[2], a[3], b[3]};
}

/* Lane i is that of `x` which lane i of `lanes` names. */
OG_INLINE og_vf og_vf_permute(og_vf x, og_vi lanes) {
    return (og_vf){x[lanes[0]], x[lanes[1]], x[lanes[2]], x[lanes[3]]};
}

OG_INLINE float og_vf_sum(og_vf x) {
    return (x[0] + x[2]) + (x[1] + x[3]);
}

/* May overlook a NaN. */
OG_INLINE float og_vf_largest(og_vf x) {
    const og_vf two = og_vf_max(x, (og_vf){x[2], x[3], x[0], x[1]});
    return two[0] > two[1] ? two[0] : two[1];
}

/* An og_vi has an int32 for each lane. These load unsigned ones of `size` bytes, which is 1 or 2,
 * and store ones that fit that size. */
OG_INLINE og_vi og_vi_load_narrow(const void *from, int size) {
    const uint8_t *bytes = from;
    if (size == 1)
        return (og_vi){bytes[0], bytes[1], bytes[2], bytes[3]};
    uint16_t pairs[OG_LANES];
    memcpy(pairs, from, sizeof pairs);
    return (og_vi){pairs[0], pairs[1], pairs[2], pairs[3]};
}

OG_INLINE void og_vi_store_narrow(void *to, og_vi x, int size) {
    if (size == 1)
        memcpy(to, (const uint8_t[]){x[0], x[1], x[2], x[3]}, OG_LANES);
    else
        memcpy(to, (const uint16_t[]){x[0], x[1], x[2], x[3]}, sizeof(uint16_t[OG_LANES]));
}

/* Widens float16s, subnormal ones too. */
OG_INLINE og_vf og_vf_load_halves(const void *from) {
    const og_vi codes = og_vi_load_narrow(from, 2), size = codes & 0x7FFF;
    const og_vi normal = (size << 13) + ((127 - 15) << 23), special = (size >= 0x7C00) & 0x7F800000;
    const og_vf x = og_vf_select(size < 0x400, __builtin_convertvector(size, og_vf) * 0x1p-24F,
                                 (og_vf)(normal | special));
    return og_vf_select(codes > 0x7FFF, -x, x);
}

/* The lowest four bits of each lane, as a number. */
OG_INLINE og_vf og_vf_from_nibbles(og_vi x) {
    return __builtin_convertvector(x & 0xF, og_vf);
}

/* Whether some processors have an instruction for the following, and the least of a's bytes. */
enum { OG_MAY_HAVE_DOTS = 0, OG_DOT_LOW = 0 };

/* Adds the four products of each lane's bytes, which never saturate. Those of `b` are signed. */
OG_INLINE og_vi og_vi_dot(bool has_dots, og_vi sum, og_vi a, og_vi b) {
    typedef uint32_t words __attribute__((vector_size(16)));
    typedef uint16_t pairs __attribute__((vector_size(16)));
    typedef int16_t signed_pairs __attribute__((vector_size(16)));
    (void)has_dots;
    const signed_pairs low = (signed_pairs)((pairs)b << 8) >> 8, high = (signed_pairs)b >> 8;
    const og_vi even = (og_vi)(((pairs)a & 0xFF) * (pairs)low);
    const og_vi odd = (og_vi)(((pairs)a >> 8) * (pairs)high);
    const og_vi lower = ((og_vi)((words)even << 16) >> 16) + ((og_vi)((words)odd << 16) >> 16);
    return (og_vi)((words)sum + (words)(lower + (even >> 16) + (odd >> 16)));
}
