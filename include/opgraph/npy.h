/* Tensors in NumPy's .npy format. */
#ifndef OPGRAPH_NPY_H
#define OPGRAPH_NPY_H

#include "opgraph/context.h"
#include "opgraph/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Reads a file of any header version, order and byte order into a dense, row-major tensor, which
 * the caller frees with og_npy_free. Floats that NumPy lacks travel as float32, and 2-bit and 4-bit
 * integers as 8-bit: if `wanted` is such a type, or OG_F16, a file of that wider type is rounded to
 * it. Any other file keeps its own type. */
OG_API OG_NODISCARD og_status og_npy_load(og_context *context, const char *path, og_dtype wanted,
                                          og_tensor **out_tensor, og_error *err);

OG_API void og_npy_free(og_tensor *tensor);

/* Writes a tensor of any strides, in the wider type if NumPy lacks its own. The file is replaced
 * atomically. */
OG_API OG_NODISCARD og_status og_npy_save(og_context *context, const char *path,
                                          const og_tensor *tensor, og_error *err);

#ifdef __cplusplus
}
#endif

#endif
