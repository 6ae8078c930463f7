/* The ops of signal processing. */
#ifndef OG_OPS_SIGNAL_SIGNAL_H
#define OG_OPS_SIGNAL_SIGNAL_H

#include "ops/family.h"

extern const og_op_entry og_spectrum_ops[], og_taper_ops[];
#define OG_SIGNAL_FAMILIES og_spectrum_ops, og_taper_ops

/* Complex numbers, as two tensors of a working type. `imaginary` is NULL for real ones. */
typedef struct og_complex {
    og_value *real, *imaginary;
} og_complex;

/* Both parts, which have one shape, cut or padded with zeros to `length` along their last axis. */
og_complex og_build_fitted(og_builder *b, og_complex x, int64_t length);

/* The first `bins` terms of the discrete Fourier transform of each row of a matrix, in a number of
 * steps that grows as n log n. The inverse transform is not scaled. */
og_complex og_build_fourier(og_builder *b, og_complex x, int64_t bins, bool is_inverse);

#endif
