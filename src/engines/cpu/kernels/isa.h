/* What every file in this folder starts from. The build compiles each once per instruction set,
 * with OG_ISA as the set's name and OG_VECTOR_HEADER as its vectors. */
#ifndef OG_ENGINES_CPU_KERNELS_ISA_H
#define OG_ENGINES_CPU_KERNELS_ISA_H

#include "base/arith.h"
#include "engines/cpu/narrow_kernels.h"

/* Tile sizes are passed as constants to inlined bodies, whose loops then unroll into registers. */
#define OG_INLINE static inline __attribute__((always_inline))
#ifdef __clang__
#define OG_UNROLL _Pragma("unroll")
#else
#define OG_UNROLL _Pragma("GCC unroll 32")
#endif

/* A float is rounded, shifted and clamped to an unsigned byte, of which `flip` is then inverted. */
typedef struct og_byte_range {
    int16_t shift;
    uint8_t low, high, flip;
} og_byte_range;

#include OG_VECTOR_HEADER

#define OG_JOIN_NOW(name, isa) name##_##isa
#define OG_JOIN(name, isa) OG_JOIN_NOW(name, isa)
#define OG_ISA_NAME(name) OG_JOIN(name, OG_ISA)

og_gemm_kernel OG_ISA_NAME(og_gemm);
og_gemm_kernel OG_ISA_NAME(og_dot_gemm);
og_gemm_kernel OG_ISA_NAME(og_lane_gemm);
og_gemm_kernel OG_ISA_NAME(og_wide_gemm);
og_balance_row_kernel OG_ISA_NAME(og_balance_row);
og_balance_panel_kernel OG_ISA_NAME(og_balance_panel);
og_paired_kernel OG_ISA_NAME(og_paired_gemm);
og_gemm_kernel OG_ISA_NAME(og_redo_row);
og_program_kernel OG_ISA_NAME(og_run_program);
og_program_kernel OG_ISA_NAME(og_run_calling_program);
og_program_kernel OG_ISA_NAME(og_run_activation);
og_convert_kernel OG_ISA_NAME(og_convert);
og_integer_kernel OG_ISA_NAME(og_run_integers);
og_copy_kernel OG_ISA_NAME(og_copy);
og_norm_kernel OG_ISA_NAME(og_norm);
og_norm_backward_kernel OG_ISA_NAME(og_norm_backward);
og_softmax_kernel OG_ISA_NAME(og_softmax);
og_scale_kernel OG_ISA_NAME(og_scale);
og_reduce_row_kernel OG_ISA_NAME(og_reduce_row);
og_reduce_box_kernel OG_ISA_NAME(og_reduce_box);
og_winners_kernel OG_ISA_NAME(og_winners);
og_moments_kernel OG_ISA_NAME(og_moments);
og_standardise_kernel OG_ISA_NAME(og_standardise);
og_blend_kernel OG_ISA_NAME(og_blend);
og_depthwise_kernel OG_ISA_NAME(og_depthwise);
og_winograd_weights_kernel OG_ISA_NAME(og_winograd_weights);
og_winograd_input_kernel OG_ISA_NAME(og_winograd_input);
og_winograd_output_kernel OG_ISA_NAME(og_winograd_output);
og_cell_kernel OG_ISA_NAME(og_cell_step);
og_cell_kernel OG_ISA_NAME(og_cell_reset);
og_strip_kernel OG_ISA_NAME(og_widening_strip);
og_strip_kernel OG_ISA_NAME(og_byte_strip);
og_strip_kernel OG_ISA_NAME(og_nibble_strip);
og_byte_filter_kernel OG_ISA_NAME(og_byte_filter);
og_scale_strip_kernel OG_ISA_NAME(og_scale_strip);
og_interleave_kernel OG_ISA_NAME(og_interleave);
og_sum_columns_kernel OG_ISA_NAME(og_sum_columns);
og_quantize_row_kernel OG_ISA_NAME(og_quantize_row);
og_byte_box_kernel OG_ISA_NAME(og_byte_box);
og_gemm_kernel OG_ISA_NAME(og_bfloat_gemm);
og_round_row_kernel OG_ISA_NAME(og_round_row);

#endif
