#include "ops/quantized/dequantized.h"

#include "ops/params.h"

const og_node *og_made_by(const og_value *value, const og_op_def *op) {
    const og_node *node = value != NULL ? value->producer : NULL;
    return node != NULL && node->op == op && og_is_rewritable(node) ? node : NULL;
}

static const og_node *view_behind(const og_value *value) {
    const og_node *node = value->producer;
    const bool is_view = node != NULL && og_is_rewritable(node) &&
                         (node->op == &og_op_transpose || (node->op->traits & OG_TRAIT_RESHAPE));
    return is_view ? node : NULL;
}

/* Steps back over `x op parameter`, if that is how the value is made. */
static og_value *step_back(og_value *value, const og_op_def *op, og_value **out_parameter) {
    const og_node *node = og_made_by(value, op);
    if (node == NULL || value->type->dtype != OG_F32 ||
        !og_same_shape(og_input_type(node, 0), value->type))
        return value;
    *out_parameter = og_input(node, 1);
    return og_input(node, 0);
}

bool og_match_dequantized(og_value *value, og_dtypes dtypes, og_dequantized *out) {
    *out = (og_dequantized){0};
    for (;;) {
        const og_node *view = view_behind(value), *cast = og_made_by(value, &og_op_cast);
        const og_dtype from = cast != NULL ? og_input_type(cast, 0)->dtype : OG_DTYPE_UNSET;
        if (view != NULL && out->view_count < OG_MOST_VIEWS)
            out->views[out->view_count++] = view;
        else if (og_dtype_in(from, OG_DTYPES_SCALE & ~dtypes) &&
                 og_dtype_in(value->type->dtype, OG_DTYPES_SCALE))
            out->is_rounded |= from != OG_F32;
        else
            break;
        value = og_input(value->producer, 0);
    }
    value = step_back(step_back(value, &og_op_mul, &out->parts.scale), &og_op_sub,
                      &out->parts.zero_point);
    const og_node *reshape = og_made_by(value, &og_op_reshape);
    const og_node *cast = og_made_by(reshape != NULL ? og_input(reshape, 0) : value, &og_op_cast);
    if (cast == NULL || value->type->dtype != OG_F32 ||
        !og_dtype_in(og_input_type(cast, 0)->dtype, dtypes))
        return false;
    out->parts.tensor = og_input(cast, 0);
    out->frame = value->type;
    return true;
}

og_value *og_build_viewed(og_builder *b, const og_dequantized *x) {
    og_value *value = og_build_shaped(b, x->parts.tensor, x->frame);
    for (int i = x->view_count - 1; i >= 0; i--)
        value = x->views[i]->op == &og_op_transpose
                    ? og_build(b, &og_op_transpose, OG_IN(value), x->views[i]->attrs)
                    : og_build_shaped(b, value, og_output_type(x->views[i], 0));
    return value;
}

bool og_is_single(const og_value *parameter) {
    return parameter == NULL || og_type_count(parameter->type) == 1;
}

bool og_varies_along(const og_dequantized *x, const og_value *parameter, int axis) {
    if (og_is_single(parameter))
        return true;
    for (int i = 0; i < x->view_count && axis >= 0; i++)
        axis = og_axis_before_view(x->views[i], axis);
    const int own = axis - (x->frame->rank - parameter->type->rank);
    return own >= 0 && parameter->type->dims[own] == og_type_count(parameter->type);
}
