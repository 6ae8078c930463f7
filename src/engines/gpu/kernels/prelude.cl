/* What every kernel starts with. It makes one language of CUDA C and OpenCL C. */
#define THREADS 256
#define BOUNDS THREADS

#ifdef __CUDACC__
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
#define KERNEL extern "C" __global__ __launch_bounds__(BOUNDS) void entry(PARAMETERS)
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define RESTRICT __restrict__
#define SHARED __shared__ __align__(16)
#define THREAD ((int)threadIdx.x)
#define BLOCK ((int)blockIdx.x)
#define BARRIER __syncthreads()
#define INFINITY __uint_as_float(0x7F800000)
#define as_float __uint_as_float
#define as_uint __float_as_uint
#define mul_hi __umulhi
#define atomic_cmpxchg atomicCAS

FUNCTION float f16_get(ushort bits) {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
}

FUNCTION ushort f16_put(float x) {
    ushort bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}
#else
#pragma OPENCL FP_CONTRACT OFF
#define KERNEL __kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void entry(PARAMETERS)
#define FUNCTION static inline
#define GLOBAL __global
#define RESTRICT restrict
#define SHARED __local __attribute__((aligned(16)))
#define THREAD ((int)get_local_id(0))
#define BLOCK ((int)get_group_id(0))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)

FUNCTION float f16_get(ushort bits) {
    return vload_half(0, (const half *)&bits);
}

FUNCTION ushort f16_put(float x) {
    ushort bits;
    vstore_half_rte(x, 0, (half *)&bits);
    return bits;
}
#endif

/* Unrolling keeps arrays in a GPU's registers. On a CPU it only makes compiling slow. */
#ifdef ON_CPU
#define EACH(i, count) for (int i = 0; i < (count); i++)
#else
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)
#endif

/* The kernel's numbers. A quotient takes a multiplier and a shift, and is exact below 2^31. */
#define N(slot) ((int)numbers.at[slot])
#define REAL(slot) as_float(numbers.at[slot])
#define TIMES(i, slot) ((uint)(i) * numbers.at[slot])
#define QUOTIENT(i, slot) ((mul_hi((uint)(i), numbers.at[slot]) + (uint)(i)) >> numbers.at[slot + 1])

/* Each type is stored as T_stored, or four at a time as T_four. T_get and T_put convert to and
 * from the float, int or long that is computed with, and T_cut rounds or wraps one of those. */
#define f32_stored float
#define f32_four float4
#define f32_get(x) (x)
#define f32_put(x) (x)
#define f32_cut(x) (x)

#define f16_stored ushort
#define f16_four ushort4
#define f16_cut(x) f16_get(f16_put(x))

#define bf16_stored ushort
#define bf16_four ushort4
#define bf16_get(x) as_float((uint)(x) << 16)
#define bf16_cut(x) bf16_get(bf16_put(x))
FUNCTION ushort bf16_put(float x) {
    const uint bits = as_uint(x);
    return (ushort)(x != x ? bits >> 16 | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

#define bool_stored uchar
#define bool_four uchar4
#define bool_get(x) ((x) != 0)
#define bool_put(x) ((uchar)(x))
#define bool_cut(x) ((x) != 0)

#define u8_stored uchar
#define u8_four uchar4
#define u8_get(x) ((int)(x))
#define u8_put(x) ((uchar)(x))
#define u8_cut(x) ((int)(uchar)(x))

#define i8_stored uchar
#define i8_four uchar4
#define i8_get(x) ((int)(signed char)(x))
#define i8_put(x) ((uchar)(x))
#define i8_cut(x) i8_get(x)

#define u16_stored ushort
#define u16_four ushort4
#define u16_get(x) ((int)(x))
#define u16_put(x) ((ushort)(x))
#define u16_cut(x) ((int)(ushort)(x))

#define i32_stored int
#define i32_four int4
#define i32_get(x) (x)
#define i32_put(x) (x)
#define i32_cut(x) ((int)(x))

#define i64_stored long
#define i64_get(x) (x)
#define i64_put(x) (x)
#define i64_cut(x) ((long)(x))

#define READ_FOUR(T, to, address) {                                 \
    const T##_four four_ = *(GLOBAL const T##_four *)(address);     \
    (to)[0] = T##_get(four_.x), (to)[1] = T##_get(four_.y);         \
    (to)[2] = T##_get(four_.z), (to)[3] = T##_get(four_.w);         \
}

#define WRITE_FOUR(T, from, address) {                              \
    T##_four four_;                                                 \
    four_.x = T##_put((from)[0]), four_.y = T##_put((from)[1]);     \
    four_.z = T##_put((from)[2]), four_.w = T##_put((from)[3]);     \
    *(GLOBAL T##_four *)(address) = four_;                          \
}

/* A NaN wins either way. */
#define LARGER(x, y) ((y) > (x) || (y) != (y) ? (y) : (x))
#define SMALLER(x, y) ((y) < (x) || (y) != (y) ? (y) : (x))
#define SUM(x, y) ((x) + (y))
#define PRODUCT(x, y) ((x) * (y))

/* From a remainder with the sign of the dividend to one with that of the divisor. */
#define FLOORED(rest, y) ((rest) != 0 && ((rest) < 0) != ((y) < 0) ? (rest) + (y) : (rest))

FUNCTION float floored_remainder(float x, float y) {
    const float rest = fmod(x, y);
    return rest == 0 ? copysign(0.0f, y) : FLOORED(rest, y);
}

FUNCTION float logistic(float x) {
    return 1.0f / (1.0f + exp(-x));
}

FUNCTION long whole(float x) {
    const long most = 0x7FFFFFFFFFFFFFFFL;
    return x != x ? 0 : x >= (float)most ? most : x <= -(float)most ? -most - 1 : (long)x;
}
