#include "base/cpu.h"

#include "base/arith.h"
#include "base/cgroup.h"

#include <sched.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/auxv.h>
#include <unistd.h>

#if defined(__aarch64__)
static const char *const isa_names[] = {"portable", "neon"};
#define ISA_NAMES "neon or portable"
#else
static const char *const isa_names[] = {"portable", "avx2", "avx512"};
#define ISA_NAMES "avx512, avx2 or portable"
#endif

const char *og_isa_name(og_isa isa) {
    return isa_names[isa];
}

static og_isa best_isa(void) {
#if defined(__x86_64__)
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq"))
        return OG_ISA_AVX512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return OG_ISA_AVX2;
#elif defined(__aarch64__)
    return OG_ISA_NEON;
#endif
    return OG_ISA_PORTABLE;
}

og_status og_cpu_isa(og_isa *out_isa, og_error *err) {
    const char *cap = getenv("OG_MAX_ISA");
    *out_isa = best_isa();
    if (cap == NULL || cap[0] == '\0')
        return OG_OK;
    for (size_t isa = 0; isa < OG_COUNT_OF(isa_names); isa++) {
        if (strcasecmp(cap, isa_names[isa]) == 0) {
            *out_isa = (og_isa)og_min((int64_t)isa, *out_isa);
            return OG_OK;
        }
    }
    return og_fail(err, OG_INVALID_ARGUMENT, "OG_MAX_ISA is '%s', not " ISA_NAMES, cap);
}

bool og_cpu_has_spare_adders(og_isa isa) {
#if defined(__x86_64__)
    return isa == OG_ISA_AVX512 && __builtin_cpu_is("amd");
#else
    (void)isa;
    return false;
#endif
}

bool og_cpu_has_byte_dots(og_isa isa) {
#if defined(__x86_64__)
    return isa == OG_ISA_AVX512 && __builtin_cpu_supports("avx512vnni");
#elif defined(__aarch64__)
    return isa == OG_ISA_NEON && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
    (void)isa;
    return false;
#endif
}

bool og_cpu_has_bfloat_dots(og_isa isa) {
#if defined(__x86_64__)
    return isa == OG_ISA_AVX512 && __builtin_cpu_supports("avx512bf16");
#else
    (void)isa;
    return false;
#endif
}

size_t og_cpu_cache_bytes(void) {
    enum { SMALLEST_EXPECTED = 256 << 10 };
    return (size_t)og_max(sysconf(_SC_LEVEL2_CACHE_SIZE), SMALLEST_EXPECTED);
}

int og_cpu_count(void) {
    cpu_set_t allowed;
    const int64_t count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                              ? CPU_COUNT(&allowed)
                              : sysconf(_SC_NPROCESSORS_ONLN);
    const int64_t quota = og_cgroup_quota("/proc/self/cgroup", "/sys/fs/cgroup");
    return (int)og_max(quota > 0 ? og_min(count, quota) : count, 1);
}
