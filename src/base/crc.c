#include "base/crc.h"

#include <pthread.h>
#include <string.h>

#if defined(__x86_64__)
#include <nmmintrin.h>
#elif defined(__ARM_FEATURE_CRC32)
#include <arm_acle.h>
#endif

#define REVERSED_POLYNOMIAL 0x82F63B78U

/* remainders[n][byte] is that of the byte followed by n zero bytes. */
static uint32_t remainders[8][256];

static void find_remainders(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t rest = byte;
        for (int zeros = 0; zeros < 8; zeros++) {
            for (int bit = 0; bit < 8; bit++)
                rest = (rest >> 1) ^ (rest & 1 ? REVERSED_POLYNOMIAL : 0);
            remainders[zeros][byte] = rest;
        }
    }
}

static uint64_t word_at(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

uint32_t og_crc32c_portable(uint32_t crc, const void *bytes, size_t size) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_remainders);
    const uint8_t *at = bytes;
    uint32_t rest = ~crc;
    for (; size >= 8; size -= 8, at += 8) {
        const uint64_t word = word_at(at) ^ rest;
        rest = 0;
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++)
            rest ^= remainders[7 - i][(uint8_t)(word >> (8 * i))];
    }
    for (; size > 0; size--)
        rest = (rest >> 8) ^ remainders[0][(uint8_t)(rest ^ *at++)];
    return ~rest;
}

#if defined(__x86_64__)
/* Of two polynomials, modulo the CRC's. The highest bit is the constant term. */
static uint32_t multiply(uint32_t a, uint32_t b) {
    uint32_t product = 0;
    for (; a != 0; a <<= 1, b = (b >> 1) ^ (b & 1 ? REVERSED_POLYNOMIAL : 0))
        product ^= a >> 31 ? b : 0;
    return product;
}

/* What a remainder becomes when so many zero bytes follow. */
static uint32_t after_zeros(uint32_t rest, size_t count) {
    for (uint32_t power = 1U << 23; count > 0; count >>= 1, power = multiply(power, power))
        rest = count & 1 ? multiply(rest, power) : rest;
    return rest;
}

/* The instruction takes three cycles, and another can start in each. So long data goes in thirds.
 */
__attribute__((target("sse4.2"))) static uint32_t by_instruction(uint32_t crc, const uint8_t *at,
                                                                 size_t size) {
    enum { SHORTEST_THIRD = 16 << 10 };
    uint64_t rest = ~crc, second = 0, last = 0;
    const size_t third = size / 24 * 8;
    if (third >= SHORTEST_THIRD) {
        for (size_t i = 0; i < third; i += 8) {
            rest = _mm_crc32_u64(rest, word_at(at + i));
            second = _mm_crc32_u64(second, word_at(at + third + i));
            last = _mm_crc32_u64(last, word_at(at + 2 * third + i));
        }
        rest = after_zeros(after_zeros((uint32_t)rest, third) ^ (uint32_t)second, third) ^ last;
        at += 3 * third;
        size -= 3 * third;
    }
    for (; size >= 8; size -= 8, at += 8)
        rest = _mm_crc32_u64(rest, word_at(at));
    for (; size > 0; size--)
        rest = _mm_crc32_u8((uint32_t)rest, *at++);
    return ~(uint32_t)rest;
}
#elif defined(__ARM_FEATURE_CRC32)
static uint32_t by_instruction(uint32_t crc, const uint8_t *at, size_t size) {
    uint32_t rest = ~crc;
    for (; size >= 8; size -= 8, at += 8)
        rest = __crc32cd(rest, word_at(at));
    for (; size > 0; size--)
        rest = __crc32cb(rest, *at++);
    return ~rest;
}
#endif

uint32_t og_crc32c(uint32_t crc, const void *bytes, size_t size) {
#if defined(__x86_64__)
    return (__builtin_cpu_supports("sse4.2") ? by_instruction(crc, bytes, size)
                                             : og_crc32c_portable(crc, bytes, size));
#elif defined(__ARM_FEATURE_CRC32)
    return by_instruction(crc, bytes, size);
#else
    return og_crc32c_portable(crc, bytes, size);
#endif
}
