/* Comparing a tensor with the reference engine's, element by element. */
#ifndef CLI_VERIFY_COMPARE_H
#define CLI_VERIFY_COMPARE_H

#include "text.h"

typedef struct leeway {
    double share;      /* of the largest finite magnitude that is expected */
    bool is_quantised; /* otherwise integers must be equal */
    double drift;      /* the share that many roundings in a row add up to; the larger holds */
} leeway;

/* What a result may be off by just for having this type. */
leeway leeway_of(og_dtype dtype, bool comes_from_floats);
leeway wider_leeway(leeway a, leeway b);

/* After one more rounding to bfloat16 or to bytes that the two runs need not agree on. */
leeway leeway_after_rounding(leeway before, og_dtype dtype);

bool is_float(og_dtype dtype);

typedef struct comparison {
    bool differs;
    phrase finding; /* such as "matches, within 1e-07" */
} comparison;

/* Both are as a run gives them. NaNs and infinities must be just where they are expected. */
comparison compare_tensors(const og_tensor *actual, const og_tensor *expected, leeway allowed);

int64_t element_count(const og_tensor *tensor);
size_t tensor_bytes(const og_tensor *tensor);

#endif
