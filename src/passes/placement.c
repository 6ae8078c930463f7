#include "passes/placement.h"

#include "ops/params.h"

og_placement og_whole_frame(const og_type *frame) {
    og_placement place = {{0}};
    og_dense_strides(frame->rank, frame->dims, place.strides);
    for (int axis = 0; axis < frame->rank; axis++)
        place.strides[axis] *= frame->dims[axis] > 1;
    return place;
}

/* Follows the frame from a value to another, in which the value's axes have these strides. */
static bool follow(og_frame_walk *walk, const og_type *type, const int64_t *strides,
                   og_placement *place) {
    int64_t dense[OG_MAX_RANK];
    og_dense_strides(type->rank, type->dims, dense);
    for (int i = 0; i < walk->frame.rank; i++) {
        const int64_t stride = place->strides[i];
        int axis = 0;
        while (stride > 0 && dense[axis] > stride)
            axis++;
        if (stride == 0)
            continue;
        const int64_t extent = dense[axis] * type->dims[axis];
        if (stride % dense[axis] != 0 || extent % stride != 0)
            return false;
        if (extent / stride % walk->frame.dims[i] != 0) {
            walk->spanning_axis = i;
            walk->inner_length = extent / stride;
            return false;
        }
        place->strides[i] = stride / dense[axis] * strides[axis];
    }
    return true;
}

bool og_follow_input(og_frame_walk *walk, const og_node *node, int port, og_placement *place) {
    const og_type *from = og_output_type(node, 0), *to = og_input_type(node, port);
    if ((node->op->traits & OG_TRAIT_RESHAPE) ||
        (og_is_elementwise(node) && og_same_shape(from, to)))
        return true;
    if (og_type_count(to) == 1) {
        *place = (og_placement){{0}};
        return true;
    }
    int64_t dense[OG_MAX_RANK];
    og_view view = {0};
    og_dense_strides(to->rank, to->dims, dense);
    if (node->op == &og_op_transpose)
        node->op->view(node, 0, dense, &view);
    else
        og_broadcast_strides(to->rank, to->dims, dense, from->rank, view.strides);
    return follow(walk, from, view.strides, place);
}

og_value *og_build_placed(og_builder *b, const og_type *frame, og_value *source,
                          const og_placement *place) {
    int order[OG_MAX_RANK];
    int64_t dims[OG_MAX_RANK], perm[OG_MAX_RANK];
    og_stride_order(frame->rank, frame->dims, place->strides, order);
    for (int i = 0; i < frame->rank; i++) {
        dims[i] = place->strides[order[i]] > 0 ? frame->dims[order[i]] : 1;
        perm[order[i]] = i;
    }
    og_value *x = og_build_reshape(b, source, frame->rank, dims);
    return og_build_transpose(b, x, frame->rank, perm);
}
