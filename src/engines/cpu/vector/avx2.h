/* Vectors of 8 floats, with AVX2 and FMA. portable.h has the contracts. */
#include <immintrin.h>
#include <stdint.h>
#include <string.h>

enum { OG_LANES = 8, OG_TILE_VECTORS = 2 };

typedef float og_vf __attribute__((vector_size(32)));
typedef int32_t og_vi __attribute__((vector_size(32)));
typedef __m256 og_vmask;

OG_INLINE og_vf og_vf_splat(float x) {
    return _mm256_set1_ps(x);
}

OG_INLINE og_vf og_vf_load(const float *from) {
    return _mm256_loadu_ps(from);
}

OG_INLINE void og_vf_store(float *to, og_vf x) {
    _mm256_storeu_ps(to, x);
}

OG_INLINE og_vmask og_first_lanes(int64_t count) {
    return (og_vmask)_mm256_cmpgt_epi32(_mm256_set1_epi32((int)count),
                                        _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

OG_INLINE og_vf og_vf_load_n(const float *from, int64_t count) {
    return _mm256_maskload_ps(from, (__m256i)og_first_lanes(count));
}

OG_INLINE void og_vf_store_n(float *to, og_vf x, int64_t count) {
    _mm256_maskstore_ps(to, (__m256i)og_first_lanes(count), x);
}

OG_INLINE og_vf og_vf_fma(og_vf a, og_vf b, og_vf c) {
    return _mm256_fmadd_ps(a, b, c);
}

OG_INLINE og_vf og_vf_accumulate(og_vf sum, og_vf a, og_vf b) {
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}

OG_INLINE og_vf og_vf_held(og_vf x) {
    __asm__("" : "+v"(x));
    return x;
}

OG_INLINE og_vf og_vf_min(og_vf a, og_vf b) {
    return _mm256_min_ps(a, b);
}

OG_INLINE og_vf og_vf_max(og_vf a, og_vf b) {
    return _mm256_max_ps(a, b);
}

OG_INLINE og_vf og_vf_abs(og_vf x) {
    return _mm256_andnot_ps(_mm256_set1_ps(-0.0F), x);
}

OG_INLINE og_vf og_vf_sqrt(og_vf x) {
    return _mm256_sqrt_ps(x);
}

/* 2^128 is no float, so half of the factor is built from its bits. */
OG_INLINE og_vf og_vf_scale(og_vf x, og_vf power) {
    return (x + x) * (og_vf)_mm256_slli_epi32(_mm256_cvtps_epi32(power + 126.0F), 23);
}

OG_INLINE og_vmask og_vf_less(og_vf a, og_vf b) {
    return _mm256_cmp_ps(a, b, _CMP_LT_OQ);
}

OG_INLINE og_vmask og_vf_less_equal(og_vf a, og_vf b) {
    return _mm256_cmp_ps(a, b, _CMP_LE_OQ);
}

OG_INLINE og_vmask og_vf_equal(og_vf a, og_vf b) {
    return _mm256_cmp_ps(a, b, _CMP_EQ_OQ);
}

OG_INLINE bool og_any(og_vmask mask) {
    return _mm256_movemask_ps(mask) != 0;
}

OG_INLINE og_vf og_vf_select(og_vmask mask, og_vf yes, og_vf no) {
    return _mm256_blendv_ps(no, yes, mask);
}

OG_INLINE og_vf og_vf_zip_low(og_vf a, og_vf b) {
    return _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x20);
}

OG_INLINE og_vf og_vf_zip_high(og_vf a, og_vf b) {
    return _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x31);
}

OG_INLINE og_vf og_vf_permute(og_vf x, og_vi lanes) {
    return _mm256_permutevar8x32_ps(x, (__m256i)lanes);
}

OG_INLINE float og_vf_sum(og_vf x) {
    const __m128 four = _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1);
    return (four[0] + four[2]) + (four[1] + four[3]);
}

OG_INLINE float og_vf_largest(og_vf x) {
    const __m128 four = _mm_max_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
    const __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return two[0] > two[1] ? two[0] : two[1];
}

OG_INLINE og_vi og_vi_load_narrow(const void *from, int size) {
    return (og_vi)(size == 1 ? _mm256_cvtepu8_epi32(_mm_loadl_epi64(from))
                             : _mm256_cvtepu16_epi32(_mm_loadu_si128(from)));
}

OG_INLINE void og_vi_store_narrow(void *to, og_vi x, int size) {
    const __m128i pairs = _mm_packus_epi32(_mm256_castsi256_si128((__m256i)x),
                                           _mm256_extracti128_si256((__m256i)x, 1));
    if (size == 1)
        _mm_storel_epi64(to, _mm_packus_epi16(pairs, pairs));
    else
        _mm_storeu_si128(to, pairs);
}

OG_INLINE og_vf og_vf_load_halves(const void *from) {
    return _mm256_cvtph_ps(_mm_loadu_si128(from));
}

#define OG_ROUNDS_TO_HALVES
OG_INLINE og_vf og_vf_through_halves(og_vf x) {
    return _mm256_cvtph_ps(_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

OG_INLINE og_vf og_vf_from_nibbles(og_vi x) {
    return __builtin_convertvector(x & 0xF, og_vf);
}

enum { OG_MAY_HAVE_DOTS = 0, OG_DOT_LOW = 0 };

/* Even and odd bytes are widened apart, since vpmaddubsw would saturate. */
OG_INLINE og_vi og_vi_dot(bool has_dots, og_vi sum, og_vi a, og_vi b) {
    (void)has_dots;
    const __m256i low = _mm256_srai_epi16(_mm256_slli_epi16((__m256i)b, 8), 8);
    const __m256i even = _mm256_madd_epi16((__m256i)(a & 0x00FF00FF), low);
    const __m256i odd =
        _mm256_madd_epi16(_mm256_srli_epi16((__m256i)a, 8), _mm256_srai_epi16((__m256i)b, 8));
    return (og_vi)_mm256_add_epi32((__m256i)sum, _mm256_add_epi32(even, odd));
}
