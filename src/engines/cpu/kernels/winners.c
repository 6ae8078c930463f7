/* Where the maxima of a pooling window lie. */
#include "engines/cpu/kernels/vector_math.h"

/* Positions travel as the bits of floats. */
void OG_ISA_NAME(og_winners)(const og_box *box, int64_t first, int64_t channels, const float *x,
                             int32_t *winners) {
    for (int64_t channel = 0; channel < channels; channel += OG_LANES) {
        const int64_t left = channels - channel;
        og_vf best = og_vf_splat(-INFINITY), winner = (og_vf)og_vi_splat((int32_t)first);
        for (int64_t i = 0; i < box->counts[0]; i++) {
            for (int64_t j = 0; j < box->counts[1]; j++) {
                int64_t at = first + i * box->strides[0] + j * box->strides[1];
                for (int64_t k = 0; k < box->counts[2]; k++, at += box->strides[2]) {
                    const og_vf next = og_vf_load_up_to(x + at * channels + channel, left);
                    const og_vf rival = og_vf_select(og_vf_less_equal(next, best), winner,
                                                     (og_vf)og_vi_splat((int32_t)at));
                    winner = og_vf_select(og_vf_equal(best, best), rival, winner);
                    best = og_vf_max_or_nan(best, next);
                }
            }
        }
        og_vf_store_up_to((float *)winners + channel, winner, left);
    }
}
