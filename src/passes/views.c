/* Rules that make views, and move them out of the way of fusion. */
#include "passes/rules.h"

#include "ops/params.h"

/* A Gather of one constant index -> a Slice, reshaped as the index's own shape says. */
static og_value *gather_to_slice(og_builder *b, const og_node *root) {
    const og_value *indices = og_input(root, 1);
    if (indices->data == NULL || og_type_count(indices->type) != 1)
        return NULL;
    const int axis = og_axis_of(root);
    const int64_t length = og_input_type(root, 0)->dims[axis];
    int64_t index = og_load_int(indices->data, indices->type->dtype, 0);
    if (index < -length || index >= length)
        return NULL;
    index += index < 0 ? length : 0;
    const og_type *type = og_output_type(root, 0);
    return og_build_reshape(b, og_build_slice(b, og_input(root, 0), axis, index, index + 1),
                            type->rank, type->dims);
}

const og_rule og_rule_gather_to_slice = {
    .name = "gather-to-slice", .roots = {&og_op_gather}, .rewrite = gather_to_slice};

enum { FARTHEST_PRODUCT = 6, NO_PRODUCT = 100, MOST_INPUTS = 3 };

static bool is_reversible_view(const og_node *node) {
    return node->op == &og_op_transpose || (node->op->traits & OG_TRAIT_RESHAPE);
}

/* How many views keep the value's reader from fusing with a matrix product or a convolution. */
static int views_from_product(const og_value *value, int steps_left) {
    const og_node *node = value != NULL ? value->producer : NULL;
    if (node == NULL || node->pinned || og_is_constant(value) || og_sole_reader(value) == NULL ||
        steps_left == 0)
        return NO_PRODUCT;
    if (node->op == &og_op_matmul || node->op == &og_op_conv || node->op == &og_op_conv_transpose)
        return 0;
    if (is_reversible_view(node))
        return 1 + views_from_product(og_input(node, 0), steps_left - 1);
    if (!og_is_elementwise(node) || node->input_count > MOST_INPUTS)
        return NO_PRODUCT;
    for (int i = 0; i < node->input_count; i++)
        if (views_from_product(og_input(node, i), steps_left - 1) == 0)
            return 0;
    return NO_PRODUCT;
}

/* The shape that an operand needs on the far side of a reshape; false if there is none. */
static bool shape_before_reshape(const og_type *operand, const og_node *view, og_type *out) {
    const og_type *before = og_input_type(view, 0), *after = og_output_type(view, 0);
    *out = *before;
    if (og_type_count(operand) == og_type_count(after))
        return true;
    out->rank = 0;
    if (og_type_count(operand) == 1)
        return true;
    *out = (og_type){.rank = 1, .dims = {og_type_count(operand)}};
    return before->rank > 0 && operand->dims[operand->rank - 1] == out->dims[0] &&
           before->dims[before->rank - 1] == out->dims[0];
}

/* The operand as the view's input would see it. */
static og_value *undo_view(og_builder *b, og_value *operand, const og_node *view) {
    og_type shape = {0};
    if (view->op != &og_op_transpose || og_type_count(operand->type) == 1) {
        if (view->op != &og_op_transpose)
            shape_before_reshape(operand->type, view, &shape);
        return og_build_reshape(b, operand, shape.rank, shape.dims);
    }
    const int rank = og_output_type(view, 0)->rank, missing = rank - operand->type->rank;
    int64_t perm[OG_MAX_RANK], inverse[OG_MAX_RANK];
    og_transpose_perm(view, perm);
    for (int axis = 0; axis < rank; axis++) {
        inverse[perm[axis]] = axis;
        shape.dims[axis] = axis < missing ? 1 : operand->type->dims[axis - missing];
    }
    return og_build_transpose(b, og_build_reshape(b, operand, rank, shape.dims), rank, inverse);
}

/* The input nearest to a product, if views stand between. Each rewrite brings it one view nearer,
 * and takes the others further, so the rule comes to an end. */
static const og_value *input_behind_views(const og_node *root) {
    const og_value *nearest = NULL;
    int fewest = NO_PRODUCT;
    for (int i = 0; i < root->input_count; i++) {
        const og_value *input = og_input(root, i);
        const int views = views_from_product(input, FARTHEST_PRODUCT);
        if (views < fewest && og_same_shape(input->type, og_output_type(root, 0))) {
            nearest = input;
            fewest = views;
        }
    }
    return fewest > 0 ? nearest : NULL;
}

/* f(View(product), y) -> View(f(product, y as the product sees it)), for an elementwise f. */
static og_value *elementwise_before_view(og_builder *b, const og_node *root) {
    const og_value *viewed = root->input_count <= MOST_INPUTS ? input_behind_views(root) : NULL;
    if (viewed == NULL || og_type_count(viewed->type) == 0)
        return NULL;
    const og_node *view = viewed->producer;
    for (int i = 0; i < root->input_count && view->op != &og_op_transpose; i++)
        if (og_input(root, i) && !shape_before_reshape(og_input_type(root, i), view, &(og_type){0}))
            return NULL;
    og_value *inputs[MOST_INPUTS] = {NULL};
    for (int i = 0; i < root->input_count; i++)
        if (og_input(root, i) != NULL)
            inputs[i] = og_input(root, i) == viewed ? og_input(view, 0)
                                                    : undo_view(b, og_input(root, i), view);
    og_value *result = og_build(b, root->op, (og_values){inputs, root->input_count}, root->attrs);
    return view->op == &og_op_transpose
               ? og_build(b, &og_op_transpose, OG_IN(result), view->attrs)
               : og_build_reshape(b, result, viewed->type->rank, viewed->type->dims);
}

const og_rule og_rule_elementwise_before_view = {.name = "elementwise-before-view",
                                                 .phase = OG_PHASE_ARRANGE,
                                                 .root_traits = OG_TRAIT_ELEMENTWISE,
                                                 .rewrite = elementwise_before_view};
