/* What the lowerings of gathers and scatters share. Their operands are the data, the indices, a
 * scatter's updates, and the output. */
#ifndef OG_ENGINES_CPU_INDEXING_H
#define OG_ENGINES_CPU_INDEXING_H

#include "engines/cpu/lowering.h"

#include <string.h>

/* Dense tuples, each of which indexes `length` axes of the data from `first_axis` on. */
typedef struct og_tuples {
    og_dtype dtype;
    int first_axis, length;
    int64_t count;
} og_tuples;

OG_NODISCARD og_status og_check_tuples(const og_tuples *tuples, const void *indices,
                                       const og_type *data, og_error *err);

static inline int64_t og_index_of(og_dtype dtype, const void *indices, int64_t position) {
    return dtype == OG_I64 ? ((const int64_t *)indices)[position]
                           : ((const int32_t *)indices)[position];
}

/* For an index that has been checked. */
static inline int64_t og_from_front(int64_t index, int64_t length) {
    return index < 0 ? index + length : index;
}

typedef enum og_transfer { OG_GATHER, OG_SCATTER, OG_SCATTER_SUM } og_transfer;

og_transfer og_transfer_of(const og_node *node);

/* Of the reductions, only sums of float32 have a kernel. */
bool og_accepts_scatter(const og_node *node);

/* `picked` is in the data or a scatter's output, and `listed` follows the order of the indices. */
static inline void og_transfer_bytes(og_transfer how, char *picked, char *listed, int64_t bytes) {
    char *to = how == OG_GATHER ? listed : picked;
    const char *from = how == OG_GATHER ? picked : listed;
    if (how == OG_SCATTER_SUM)
        for (int64_t i = 0; i < bytes / (int64_t)sizeof(float); i++)
            ((float *)to)[i] += ((const float *)from)[i];
    else if (bytes == sizeof(float)) /* a fixed size needs no call */
        memcpy(to, from, sizeof(float));
    else
        memcpy(to, from, (size_t)bytes);
}

#endif
