/* Vectors of 16 floats, with AVX-512. portable.h has the contracts. */
#include <immintrin.h>
#include <stdint.h>

enum { OG_LANES = 16, OG_TILE_VECTORS = 4 };

typedef float og_vf __attribute__((vector_size(64)));
typedef int32_t og_vi __attribute__((vector_size(64)));
typedef __mmask16 og_vmask;

OG_INLINE og_vf og_vf_splat(float x) {
    return _mm512_set1_ps(x);
}

OG_INLINE og_vf og_vf_load(const float *from) {
    return _mm512_loadu_ps(from);
}

OG_INLINE void og_vf_store(float *to, og_vf x) {
    _mm512_storeu_ps(to, x);
}

OG_INLINE og_vmask og_first_lanes(int64_t count) {
    return (og_vmask)((1U << count) - 1);
}

OG_INLINE og_vf og_vf_load_n(const float *from, int64_t count) {
    return _mm512_maskz_loadu_ps(og_first_lanes(count), from);
}

OG_INLINE void og_vf_store_n(float *to, og_vf x, int64_t count) {
    _mm512_mask_storeu_ps(to, og_first_lanes(count), x);
}

OG_INLINE og_vf og_vf_fma(og_vf a, og_vf b, og_vf c) {
    return _mm512_fmadd_ps(a, b, c);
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
    return _mm512_min_ps(a, b);
}

OG_INLINE og_vf og_vf_max(og_vf a, og_vf b) {
    return _mm512_max_ps(a, b);
}

OG_INLINE og_vf og_vf_abs(og_vf x) {
    return _mm512_abs_ps(x);
}

OG_INLINE og_vf og_vf_sqrt(og_vf x) {
    return _mm512_sqrt_ps(x);
}

OG_INLINE og_vf og_vf_scale(og_vf x, og_vf power) {
    return _mm512_scalef_ps(x, power);
}

OG_INLINE og_vmask og_vf_less(og_vf a, og_vf b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
}

OG_INLINE og_vmask og_vf_less_equal(og_vf a, og_vf b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ);
}

OG_INLINE og_vmask og_vf_equal(og_vf a, og_vf b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ);
}

OG_INLINE bool og_any(og_vmask mask) {
    return mask != 0;
}

OG_INLINE og_vf og_vf_select(og_vmask mask, og_vf yes, og_vf no) {
    return _mm512_mask_blend_ps(mask, no, yes);
}

OG_INLINE og_vf og_vf_zip_low(og_vf a, og_vf b) {
    return _mm512_permutex2var_ps(
        a, _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23), b);
}

OG_INLINE og_vf og_vf_zip_high(og_vf a, og_vf b) {
    return _mm512_permutex2var_ps(
        a, _mm512_setr_epi32(8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31), b);
}

OG_INLINE og_vf og_vf_permute(og_vf x, og_vi lanes) {
    return _mm512_permutexvar_ps((__m512i)lanes, x);
}

OG_INLINE float og_vf_sum(og_vf x) {
    return _mm512_reduce_add_ps(x);
}

OG_INLINE float og_vf_largest(og_vf x) {
    return _mm512_reduce_max_ps(x);
}

OG_INLINE og_vi og_vi_load_narrow(const void *from, int size) {
    return (og_vi)(size == 1 ? _mm512_cvtepu8_epi32(_mm_loadu_si128(from))
                             : _mm512_cvtepu16_epi32(_mm256_loadu_si256(from)));
}

OG_INLINE void og_vi_store_narrow(void *to, og_vi x, int size) {
    if (size == 1)
        _mm_storeu_si128(to, _mm512_cvtepi32_epi8((__m512i)x));
    else
        _mm256_storeu_si256(to, _mm512_cvtepi32_epi16((__m512i)x));
}

#define OG_MASKS_BYTES
OG_INLINE og_vi og_vi_load_bytes(const uint8_t *from, int64_t count) {
    return count >= OG_LANES
               ? og_vi_load_narrow(from, 1)
               : (og_vi)_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(og_first_lanes(count), from));
}

OG_INLINE void og_vi_store_bytes(uint8_t *to, og_vi x, int64_t count) {
    if (count >= OG_LANES)
        og_vi_store_narrow(to, x, 1);
    else
        _mm_mask_storeu_epi8(to, og_first_lanes(count), _mm512_cvtepi32_epi8((__m512i)x));
}

/* Unpacking and packing stay within quarters of a vector, which this makes up for. */
OG_INLINE __m512i og_transpose_quarters(__m512i x) {
    return _mm512_permutexvar_epi32(
        _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), x);
}

OG_INLINE __mmask64 og_first_bytes(int64_t count) {
    return count >= 64 ? ~0ULL : (1ULL << count) - 1;
}

OG_INLINE void og_vi_zip_lines(int vectors, const uint8_t *const lines[3], int64_t count,
                               uint8_t flip, og_vi *words) {
    __m512i x[3];
    OG_UNROLL
    for (int i = 0; i < 3; i++)
        x[i] = og_transpose_quarters(_mm512_maskz_loadu_epi8(og_first_bytes(count), lines[i])) ^
               _mm512_set1_epi8((char)flip);
    OG_UNROLL
    for (int v = 0; v < vectors; v++) {
        const __m512i low =
            v < 2 ? _mm512_unpacklo_epi8(x[0], x[1]) : _mm512_unpackhi_epi8(x[0], x[1]);
        const __m512i high =
            v < 2 ? _mm512_unpacklo_epi8(x[2], x[2]) : _mm512_unpackhi_epi8(x[2], x[2]);
        words[v] = (og_vi)(v % 2 == 0 ? _mm512_unpacklo_epi16(low, high)
                                      : _mm512_unpackhi_epi16(low, high));
    }
}

OG_INLINE void og_vf_store_quantized(int vectors, uint8_t *to, const og_vf *x, int64_t count,
                                     og_byte_range range) {
    __m512i whole[OG_TILE_VECTORS], halves[2];
    OG_UNROLL
    for (int v = 0; v < OG_TILE_VECTORS; v++)
        whole[v] = _mm512_cvtps_epi32(
            og_vf_min(x[v < vectors ? v : 0], og_vf_splat((float)(range.high - range.shift))));
    OG_UNROLL
    for (int i = 0; i < 2; i++)
        halves[i] = _mm512_adds_epi16(_mm512_packs_epi32(whole[2 * i], whole[2 * i + 1]),
                                      _mm512_set1_epi16(range.shift));
    const __m512i bytes = _mm512_max_epu8(_mm512_packus_epi16(halves[0], halves[vectors > 2]),
                                          _mm512_set1_epi8((char)range.low));
    _mm512_mask_storeu_epi8(to, og_first_bytes(count),
                            og_transpose_quarters(bytes) ^ _mm512_set1_epi8((char)range.flip));
}

OG_INLINE og_vf og_vf_load_halves(const void *from) {
    return _mm512_cvtph_ps(_mm256_loadu_si256(from));
}

#define OG_ROUNDS_TO_HALVES
OG_INLINE og_vf og_vf_through_halves(og_vf x) {
    return _mm512_cvtph_ps(_mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

OG_INLINE og_vf og_vf_from_nibbles(og_vi x) {
    return og_vf_permute((og_vf){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, x);
}

enum { OG_MAY_HAVE_DOTS = 1, OG_DOT_LOW = 0 };

/* Extensions are in assembly, so that the compiler uses them nowhere else. */
OG_INLINE og_vi og_vi_dot(bool has_dots, og_vi sum, og_vi a, og_vi b) {
    if (has_dots) {
        __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
        return sum;
    }
    const __m512i low = _mm512_srai_epi16(_mm512_slli_epi16((__m512i)b, 8), 8);
    const __m512i even = _mm512_madd_epi16((__m512i)(a & 0x00FF00FF), low);
    const __m512i odd =
        _mm512_madd_epi16(_mm512_srli_epi16((__m512i)a, 8), _mm512_srai_epi16((__m512i)b, 8));
    return (og_vi)_mm512_add_epi32((__m512i)sum, _mm512_add_epi32(even, odd));
}

/* Only this header has the next two, for processors with AVX-512 BF16. A lane holds two bfloat16s.
 */
#define OG_MAY_HAVE_BFLOAT_DOTS

OG_INLINE og_vf og_vf_dot_bfloats(og_vf sum, og_vf a, og_vf b) {
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}

OG_INLINE og_vf og_vf_round_to_bfloats(og_vf first, og_vf second) {
    og_vf bfloats;
    __asm__("vcvtne2ps2bf16 %1, %2, %0" : "=v"(bfloats) : "v"(first), "v"(second));
    return bfloats;
}
