#include "engines/cpu/kernels/isa.h"

const og_kernels OG_ISA_NAME(og_kernels) = {
    .lanes = OG_LANES,
    .tile_vectors = OG_TILE_VECTORS,
    .gemm = OG_ISA_NAME(og_gemm),
    .run_program = OG_ISA_NAME(og_run_program),
    .run_calling_program = OG_ISA_NAME(og_run_calling_program),
    .copy = OG_ISA_NAME(og_copy),
    .norm = OG_ISA_NAME(og_norm),
    .norm_backward = OG_ISA_NAME(og_norm_backward),
    .softmax = OG_ISA_NAME(og_softmax),
    .scale = OG_ISA_NAME(og_scale),
    .reduce_row = OG_ISA_NAME(og_reduce_row),
    .reduce_box = OG_ISA_NAME(og_reduce_box),
    .moments = OG_ISA_NAME(og_moments),
    .standardise = OG_ISA_NAME(og_standardise),
    .blend = OG_ISA_NAME(og_blend),
    .depthwise = OG_ISA_NAME(og_depthwise),
    .winograd_weights = OG_ISA_NAME(og_winograd_weights),
    .winograd_input = OG_ISA_NAME(og_winograd_input),
    .winograd_output = OG_ISA_NAME(og_winograd_output),
};
