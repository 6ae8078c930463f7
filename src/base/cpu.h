/* What this machine's processors can do, and how many of them are ours. */
#ifndef OG_BASE_CPU_H
#define OG_BASE_CPU_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

enum { OG_CACHE_LINE = 64 };

typedef enum og_isa { OG_ISA_PORTABLE, OG_ISA_AVX2, OG_ISA_AVX512 } og_isa;

const char *og_isa_name(og_isa isa);

/* The best instruction set that the processor has and OG_MAX_ISA allows. */
OG_NODISCARD og_status og_cpu_isa(og_isa *out_isa, og_error *err);

/* Whether vector additions have pipes of their own, beside those of multiply-adds. */
bool og_cpu_has_spare_adders(void);

/* One core's level-2 cache. */
size_t og_cpu_cache_bytes(void);

/* How many processors the affinity mask and the cgroup quota allow; at least 1. */
int og_cpu_count(void);

/* For the body of a loop that waits for another thread. */
static inline void og_cpu_relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

#endif
