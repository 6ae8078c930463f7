/* Strided index spaces. Strides count elements, and may be zero or negative. */
#ifndef OG_BASE_STRIDES_H
#define OG_BASE_STRIDES_H

#include "base/arith.h"

enum { OG_MAX_RANK = 12 };

/* Row-major. */
void og_dense_strides(int rank, const int64_t *dims, int64_t *strides);

/* Dense, with the axes in memory as `order` lists them, the outermost first. */
void og_ordered_strides(int rank, const int64_t *dims, const int *order, int64_t *strides);

/* The order of channels-last: 0, 2, 3, ..., 1. */
void og_channels_last_order(int rank, int *order);

/* Lists the axes by falling stride. Axes that say nothing, being of length 1 or broadcast, stay
 * where they are. */
void og_stride_order(int rank, const int64_t *dims, const int64_t *strides, int *order);

/* Whether both put every element at the same place: strides of axes of length 1 don't matter. */
bool og_same_strides(int rank, const int64_t *dims, const int64_t *a, const int64_t *b);
bool og_is_dense(int rank, const int64_t *dims, const int64_t *strides);

/* Strides for reading a tensor as if it were broadcast, NumPy style, to `to_rank` axes. */
void og_broadcast_strides(int rank, const int64_t *dims, const int64_t *strides, int to_rank,
                          int64_t *to_strides);

/* Whether the axes can be walked as one, and if so with which stride (1 for a single element). */
bool og_merge_axes(int rank, const int64_t *dims, const int64_t *strides, int64_t *stride);

/* Strides under which the same elements, in row-major order, have the shape `to_dims`; false if
 * there are none. The element counts must be equal. */
bool og_reshape_strides(int rank, const int64_t *dims, const int64_t *strides, int to_rank,
                        const int64_t *to_dims, int64_t *to_strides);

/* Drops axes of length 1, and merges neighbours that all `count` tensors walk as one, in place.
 * Returns the new rank, which is at least 1. */
int og_coalesce(int rank, int64_t *dims, int count, int64_t (*strides)[OG_MAX_RANK]);

/* The offset of the element that comes at `position` in row-major order. */
static inline int64_t og_offset_at(int rank, const int64_t *dims, const int64_t *strides,
                                   int64_t position) {
    int64_t offset = 0;
    for (int axis = rank - 1; axis > 0 && position > 0; axis--) {
        offset += position % dims[axis] * strides[axis];
        position /= dims[axis];
    }
    return rank == 0 ? 0 : offset + position * strides[0];
}

/* The offset of the element at `index`. */
static inline int64_t og_offset_of(int rank, const int64_t *index, const int64_t *strides) {
    int64_t offset = 0;
    for (int axis = 0; axis < rank; axis++)
        offset += index[axis] * strides[axis];
    return offset;
}

/* The index of the element that comes at `position` in row-major order. */
static inline void og_index_at(int rank, const int64_t *dims, int64_t position, int64_t *index) {
    for (int axis = rank - 1; axis >= 0; axis--) {
        index[axis] = position % dims[axis];
        position /= dims[axis];
    }
}

/* Steps `index` in row-major order. After the last element it is all zeros again, and the result
 * is false. */
static inline bool og_next_index(int rank, const int64_t *dims, int64_t *index) {
    for (int axis = rank - 1; axis >= 0; axis--) {
        if (++index[axis] < dims[axis])
            return true;
        index[axis] = 0;
    }
    return false;
}

/* Copies elements of `item_size` bytes between tensors that don't overlap, at any alignment. */
void og_copy_strided(int rank, const int64_t *dims, size_t item_size, void *to,
                     const int64_t *to_strides, const void *from, const int64_t *from_strides);

#endif
