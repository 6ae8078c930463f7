/* What this machine's processors can do, and how many of them are ours. */
#ifndef OG_BASE_CPU_H
#define OG_BASE_CPU_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { OG_CACHE_LINE = 64 };

/* Those of this architecture, in rising order. */
#if defined(__aarch64__)
typedef enum og_isa { OG_ISA_PORTABLE, OG_ISA_NEON } og_isa;
#else
typedef enum og_isa { OG_ISA_PORTABLE, OG_ISA_AVX2, OG_ISA_AVX512 } og_isa;
#endif

const char *og_isa_name(og_isa isa);

/* The best instruction set that the processor has and OG_MAX_ISA allows. */
OG_NODISCARD og_status og_cpu_isa(og_isa *out_isa, og_error *err);

/* Whether vector additions have pipes of their own, beside those of multiply-adds, and there are
 * registers enough to use both. */
bool og_cpu_has_spare_adders(og_isa isa);

/* Whether there are instructions for the dot products of bytes, and of bfloat16s. */
bool og_cpu_has_byte_dots(og_isa isa);
bool og_cpu_has_bfloat_dots(og_isa isa);

/* One core's level-2 cache. */
size_t og_cpu_cache_bytes(void);

/* How many processors the affinity mask and the cgroup quota allow; at least 1. */
int og_cpu_count(void);

/* The calling thread's floating-point mode, without the record of exceptions. */
typedef uint64_t og_float_mode;

#if defined(__x86_64__)
enum { OG_FLUSHES_DENORMALS = 0x8040, OG_FLOAT_EXCEPTIONS = 0x3F };

static inline og_float_mode og_get_float_mode(void) {
    return __builtin_ia32_stmxcsr() & ~(unsigned)OG_FLOAT_EXCEPTIONS;
}

static inline void og_set_float_mode(og_float_mode mode) {
    __builtin_ia32_ldmxcsr((unsigned)mode | (__builtin_ia32_stmxcsr() & OG_FLOAT_EXCEPTIONS));
}
#elif defined(__aarch64__)
enum { OG_FLUSHES_DENORMALS = 1 << 24 };

static inline og_float_mode og_get_float_mode(void) {
    og_float_mode mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static inline void og_set_float_mode(og_float_mode mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}
#else
enum { OG_FLUSHES_DENORMALS = 0 };

static inline og_float_mode og_get_float_mode(void) {
    return 0;
}

static inline void og_set_float_mode(og_float_mode mode) {
    (void)mode;
}
#endif

/* For the body of a loop that waits for another thread. */
static inline void og_cpu_relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Into the second cache. The address is an integer, since it may lie past the end of a tensor. */
__attribute__((always_inline)) static inline void og_prefetch(uintptr_t address) {
    __builtin_prefetch((const void *)address, 0, 2); // NOLINT(performance-no-int-to-ptr)
}

#endif
