/* The microkernel on pairs of bfloat16s, which sums in float32. */
#include "engines/cpu/kernels/vector_math.h"

#ifdef OG_MAY_HAVE_BFLOAT_DOTS
#define OG_MULTIPLY_ADD og_vf_dot_bfloats
#include "engines/cpu/kernels/microkernel.h"

void OG_ISA_NAME(og_bfloat_gemm)(const og_gemm_tile *tile) {
    by_rows[tile->rows - 1](tile);
}

void OG_ISA_NAME(og_round_row)(int64_t count, const float *from, float *words) {
    for (; count >= 2 * OG_LANES; count -= 2 * OG_LANES, from += 2 * OG_LANES, words += OG_LANES)
        og_vf_store(words, og_vf_round_to_bfloats(og_vf_load(from), og_vf_load(from + OG_LANES)));
    if (count == 0)
        return;
    const og_vf second =
        count > OG_LANES ? og_vf_load_n(from + OG_LANES, count - OG_LANES) : og_vf_splat(0);
    og_vf_store_n(words, og_vf_round_to_bfloats(og_vf_load_up_to(from, count), second),
                  (count + 1) / 2);
}
#endif
