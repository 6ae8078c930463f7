#include "base/strides.h"

#include <stdlib.h>
#include <string.h>

void og_dense_strides(int rank, const int64_t *dims, int64_t *strides) {
    int64_t stride = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        strides[axis] = stride;
        stride *= og_max(dims[axis], 1);
    }
}

void og_channels_last_order(int rank, int *order) {
    order[0] = 0;
    for (int i = 1; i < rank; i++)
        order[i] = i + 1 < rank ? i + 1 : 1;
}

void og_ordered_strides(int rank, const int64_t *dims, const int *order, int64_t *strides) {
    int64_t stride = 1;
    for (int i = rank - 1; i >= 0; i--) {
        strides[order[i]] = stride;
        stride *= og_max(dims[order[i]], 1);
    }
}

void og_stride_order(int rank, const int64_t *dims, const int64_t *strides, int *order) {
    int sorted[OG_MAX_RANK] = {0}, count = 0;
    for (int axis = 0; axis < rank; axis++) {
        if (dims[axis] == 1 || strides[axis] == 0)
            continue;
        int place = count++;
        for (; place > 0 && llabs(strides[sorted[place - 1]]) < llabs(strides[axis]); place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = axis;
    }
    for (int axis = 0, next = 0; axis < rank; axis++)
        order[axis] = dims[axis] == 1 || strides[axis] == 0 ? axis : sorted[next++];
}

bool og_same_strides(int rank, const int64_t *dims, const int64_t *a, const int64_t *b) {
    for (int axis = 0; axis < rank; axis++)
        if (dims[axis] > 1 && a[axis] != b[axis])
            return false;
    return true;
}

bool og_is_dense(int rank, const int64_t *dims, const int64_t *strides) {
    int64_t stride;
    return og_merge_axes(rank, dims, strides, &stride) && stride == 1;
}

void og_broadcast_strides(int rank, const int64_t *dims, const int64_t *strides, int to_rank,
                          int64_t *to_strides) {
    for (int axis = to_rank - 1, from = rank - 1; axis >= 0; axis--, from--)
        to_strides[axis] = from < 0 || dims[from] == 1 ? 0 : strides[from];
}

bool og_merge_axes(int rank, const int64_t *dims, const int64_t *strides, int64_t *stride) {
    int64_t length = 1;
    *stride = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        if (dims[axis] <= 1)
            continue;
        if (length == 1)
            *stride = strides[axis];
        else if (strides[axis] != length * *stride)
            return false;
        length *= dims[axis];
    }
    return true;
}

bool og_reshape_strides(int rank, const int64_t *dims, const int64_t *strides, int to_rank,
                        const int64_t *to_dims, int64_t *to_strides) {
    if (og_product(dims, rank) == 0) {
        og_dense_strides(to_rank, to_dims, to_strides);
        return true;
    }
    /* From the inside out, each new axis takes its elements off a run of old axes that are walked
     * as one: `left` elements, `stride` apart. */
    int64_t left = 1, stride = 1;
    for (int to = to_rank - 1, from = rank - 1; to >= 0; to--) {
        for (; left % to_dims[to] != 0; from--) {
            if (dims[from] == 1)
                continue;
            if (left == 1)
                stride = strides[from];
            else if (strides[from] != left * stride)
                return false;
            left *= dims[from];
        }
        to_strides[to] = stride;
        stride *= to_dims[to];
        left /= to_dims[to];
    }
    return true;
}

int og_coalesce(int rank, int64_t *dims, int count, int64_t (*strides)[OG_MAX_RANK]) {
    int kept = 0;
    for (int axis = 0; axis < rank; axis++) {
        const int64_t length = dims[axis];
        if (length == 1)
            continue;
        bool merges = kept > 0;
        for (int i = 0; i < count && merges; i++)
            merges = strides[i][kept - 1] == length * strides[i][axis];
        if (merges)
            dims[kept - 1] *= length;
        else
            dims[kept++] = length;
        for (int i = 0; i < count; i++)
            strides[i][kept - 1] = strides[i][axis];
    }
    if (kept > 0)
        return kept;
    dims[0] = 1;
    for (int i = 0; i < count; i++)
        strides[i][0] = 1;
    return 1;
}

static inline void copy_items(int64_t count, int64_t size, char *to, int64_t to_step,
                              const char *from, int64_t from_step) {
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_step * size, from + i * from_step * size, (size_t)size);
}

void og_copy_strided(int rank, const int64_t *dims, size_t item_size, void *to,
                     const int64_t *to_strides, const void *from, const int64_t *from_strides) {
    if (og_product(dims, rank) == 0)
        return;
    int64_t lengths[OG_MAX_RANK], strides[2][OG_MAX_RANK], index[OG_MAX_RANK] = {0};
    for (int axis = 0; axis < rank; axis++) {
        lengths[axis] = dims[axis];
        strides[0][axis] = to_strides[axis];
        strides[1][axis] = from_strides[axis];
    }
    const int last = og_coalesce(rank, lengths, 2, strides) - 1;
    const int64_t size = (int64_t)item_size, count = lengths[last];
    const int64_t to_step = strides[0][last], from_step = strides[1][last];
    do {
        char *to_row = (char *)to + size * og_offset_of(last, index, strides[0]);
        const char *from_row = (const char *)from + size * og_offset_of(last, index, strides[1]);
        if (to_step == 1 && from_step == 1)
            memcpy(to_row, from_row, (size_t)(count * size));
        else if (size == 4) /* a constant size turns each memcpy into a move */
            copy_items(count, 4, to_row, to_step, from_row, from_step);
        else if (size == 2)
            copy_items(count, 2, to_row, to_step, from_row, from_step);
        else if (size == 1)
            copy_items(count, 1, to_row, to_step, from_row, from_step);
        else
            copy_items(count, size, to_row, to_step, from_row, from_step);
    } while (og_next_index(last, lengths, index));
}
