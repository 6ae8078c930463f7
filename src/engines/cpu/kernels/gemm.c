/* The microkernel behind every matrix product, convolution and attention in float32. */
#define OG_MULTIPLY_ADD(sum, a, b) og_vf_fma(a, b, sum)
#include "engines/cpu/kernels/microkernel.h"

void OG_ISA_NAME(og_gemm)(const og_gemm_tile *tile) {
    by_rows[tile->rows - 1](tile);
}
