/* Asking for layouts. */
#include "engines/cpu/lowering.h"

void og_require_order(og_operand *operand, const int *order) {
    const og_type *type = og_operand_type(operand);
    og_ordered_strides(type->rank, type->dims, order, operand->strides);
}

void og_require_innermost(og_operand *operand, int axis) {
    if (operand->value == NULL)
        return;
    const og_type *type = og_operand_type(operand);
    if (type->dims[axis] == 1 || operand->strides[axis] == 1)
        return;
    int present[OG_MAX_RANK], order[OG_MAX_RANK], count = 0;
    og_stride_order(type->rank, type->dims, operand->strides, present);
    for (int i = 0; i < type->rank; i++)
        if (present[i] != axis)
            order[count++] = present[i];
    order[count] = axis;
    og_require_order(operand, order);
}

void og_require_channels_last(og_operand *operand) {
    const og_type *type = og_operand_type(operand);
    int64_t pixel_stride;
    if ((type->dims[1] == 1 || operand->strides[1] == 1) &&
        og_merge_axes(type->rank - 2, type->dims + 2, operand->strides + 2, &pixel_stride))
        return;
    int order[OG_MAX_RANK];
    og_channels_last_order(type->rank, order);
    og_require_order(operand, order);
}
