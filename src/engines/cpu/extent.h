/* Operands with an axis whose length only a run knows. */
#ifndef OG_ENGINES_CPU_EXTENT_H
#define OG_ENGINES_CPU_EXTENT_H

#include "plan/engine.h"

typedef struct og_extent {
    int number; /* as in og_operand; 0 if there is no such axis */
    int64_t capacity;
    int64_t shrinking_stride; /* that axis's, if the operand shrinks */
} og_extent;

static inline og_extent og_extent_of(const og_operand *operand) {
    for (int axis = 0; axis < OG_MAX_RANK; axis++)
        if (operand->extents[axis] != 0)
            return (og_extent){operand->extents[axis], og_operand_type(operand)->dims[axis],
                               operand->shrinks ? operand->strides[axis] : 0};
    return (og_extent){0};
}

/* Turns strides for the capacity into those for this run. */
static inline void og_shrink_strides(const og_extent *extent, const og_call_args *args, int count,
                                     int64_t *strides) {
    const int64_t whole = extent->capacity * extent->shrinking_stride;
    for (int i = 0; i < count && whole > 0; i++)
        if (strides[i] >= whole)
            strides[i] = strides[i] / extent->capacity * args->extents[extent->number - 1];
}

#endif
