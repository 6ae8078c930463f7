/* Vectors of 4 floats, with the NEON of 64-bit Arm. portable.h has the contracts. */
#include <arm_neon.h>
#include <stdint.h>
#include <string.h>

enum { OG_LANES = 4, OG_TILE_VECTORS = 4 };

typedef float og_vf __attribute__((vector_size(16)));
typedef int32_t og_vi __attribute__((vector_size(16)));
typedef uint32x4_t og_vmask;

OG_INLINE og_vf og_vf_splat(float x) {
    return vdupq_n_f32(x);
}

OG_INLINE og_vf og_vf_load(const float *from) {
    return (og_vf)vld1q_u8((const uint8_t *)from);
}

OG_INLINE void og_vf_store(float *to, og_vf x) {
    vst1q_u8((uint8_t *)to, (uint8x16_t)x);
}

OG_INLINE og_vmask og_first_lanes(int64_t count) {
    return vcltq_s32((og_vi){0, 1, 2, 3}, vdupq_n_s32((int32_t)count));
}

OG_INLINE og_vf og_vf_load_n(const float *from, int64_t count) {
    float lanes[OG_LANES] = {0};
    for (int i = 0; i < OG_LANES && i < count; i++)
        memcpy(&lanes[i], (const char *)(from + i), sizeof(float));
    return og_vf_load(lanes);
}

OG_INLINE void og_vf_store_n(float *to, og_vf x, int64_t count) {
    for (int i = 0; i < OG_LANES && i < count; i++)
        memcpy((char *)(to + i), &(float){x[i]}, sizeof(float));
}

OG_INLINE og_vf og_vf_fma(og_vf a, og_vf b, og_vf c) {
    return vfmaq_f32(c, a, b);
}

OG_INLINE og_vf og_vf_accumulate(og_vf sum, og_vf a, og_vf b) {
    return vfmaq_f32(sum, a, b);
}

OG_INLINE og_vf og_vf_held(og_vf x) {
    return x;
}

OG_INLINE og_vmask og_vf_less(og_vf a, og_vf b) {
    return vcltq_f32(a, b);
}

OG_INLINE og_vmask og_vf_less_equal(og_vf a, og_vf b) {
    return vcleq_f32(a, b);
}

OG_INLINE og_vmask og_vf_equal(og_vf a, og_vf b) {
    return vceqq_f32(a, b);
}

OG_INLINE bool og_any(og_vmask mask) {
    return vmaxvq_u32(mask) != 0;
}

OG_INLINE og_vf og_vf_select(og_vmask mask, og_vf yes, og_vf no) {
    return vbslq_f32(mask, yes, no);
}

OG_INLINE og_vf og_vf_min(og_vf a, og_vf b) {
    return vbslq_f32(vcltq_f32(a, b), a, b);
}

OG_INLINE og_vf og_vf_max(og_vf a, og_vf b) {
    return vbslq_f32(vcgtq_f32(a, b), a, b);
}

OG_INLINE og_vf og_vf_abs(og_vf x) {
    return vabsq_f32(x);
}

OG_INLINE og_vf og_vf_sqrt(og_vf x) {
    return vsqrtq_f32(x);
}

OG_INLINE og_vf og_vf_scale(og_vf x, og_vf power) {
    return (x + x) * (og_vf)vshlq_n_s32(vcvtq_s32_f32(power + 126.0F), 23);
}

OG_INLINE og_vf og_vf_zip_low(og_vf a, og_vf b) {
    return vzip1q_f32(a, b);
}

OG_INLINE og_vf og_vf_zip_high(og_vf a, og_vf b) {
    return vzip2q_f32(a, b);
}

OG_INLINE og_vf og_vf_permute(og_vf x, og_vi lanes) {
    return (og_vf)vqtbl1q_u8((uint8x16_t)x, (uint8x16_t)(lanes * 0x04040404 + 0x03020100));
}

OG_INLINE float og_vf_sum(og_vf x) {
    return vaddvq_f32(x);
}

OG_INLINE float og_vf_largest(og_vf x) {
    return vmaxnmvq_f32(x);
}

OG_INLINE og_vi og_vi_load_narrow(const void *from, int size) {
    uint64_t bits = 0;
    memcpy(&bits, from, (size_t)size * OG_LANES);
    return (og_vi)vmovl_u16(size == 1 ? vget_low_u16(vmovl_u8(vcreate_u8(bits)))
                                      : vcreate_u16(bits));
}

OG_INLINE void og_vi_store_narrow(void *to, og_vi x, int size) {
    const uint16x4_t pairs = vmovn_u32((uint32x4_t)x);
    const uint8x8_t bytes = size == 1 ? vmovn_u16(vcombine_u16(pairs, pairs)) : (uint8x8_t)pairs;
    memcpy(to, &bytes, (size_t)size * OG_LANES);
}

OG_INLINE og_vf og_vf_load_halves(const void *from) {
    return vcvt_f32_f16((float16x4_t)vld1_u8(from));
}

#define OG_ROUNDS_TO_HALVES
OG_INLINE og_vf og_vf_through_halves(og_vf x) {
    return vcvt_f32_f16(vcvt_f16_f32(x));
}

OG_INLINE og_vf og_vf_from_nibbles(og_vi x) {
    return __builtin_convertvector(x & 0xF, og_vf);
}

enum { OG_MAY_HAVE_DOTS = 1, OG_DOT_LOW = -128 };

OG_INLINE og_vi og_vi_dot(bool has_dots, og_vi sum, og_vi a, og_vi b) {
    if (has_dots) {
        __asm__(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
                : "+w"(sum)
                : "w"(a), "w"(b));
        return sum;
    }
    const int16x8_t low = vmull_s8(vget_low_s8((int8x16_t)a), vget_low_s8((int8x16_t)b));
    const int16x8_t high = vmull_high_s8((int8x16_t)a, (int8x16_t)b);
    return vaddq_s32(sum, vpaddq_s32(vpaddlq_s16(low), vpaddlq_s16(high)));
}
