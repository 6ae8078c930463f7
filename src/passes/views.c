/* Rules that make views, and move them out of the way of fusion. */
#include "passes/rules.h"

#include "ops/params.h"

#include <string.h>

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

/* The transposition that gives `value`; false if none does. */
static bool match_transpose(const og_value *value, int64_t *perm) {
    const og_node *transpose = og_match(value, &og_op_transpose);
    if (transpose != NULL)
        og_transpose_perm(transpose, perm);
    return transpose != NULL;
}

/* Transpose(Transpose(x, p), q) -> x, where q undoes p. */
static og_value *cancel_transposes(og_builder *b, const og_node *root) {
    (void)b;
    int64_t inner[OG_MAX_RANK], outer[OG_MAX_RANK];
    if (!match_transpose(og_input(root, 0), inner))
        return NULL;
    og_transpose_perm(root, outer);
    for (int axis = 0; axis < og_output_type(root, 0)->rank; axis++)
        if (inner[outer[axis]] != axis)
            return NULL;
    return og_match_input(og_input(root, 0), &og_op_transpose);
}

const og_rule og_rule_cancel_transposes = {
    .name = "cancel-transposes", .roots = {&og_op_transpose}, .rewrite = cancel_transposes};

/* A search for the product gives up after so many nodes, or views. */
enum { MOST_VISITS = 256, MOST_VIEWS = 6, MOST_READERS = 16, NO_PRODUCT = 100 };
enum { MOST_INPUTS = 3, DEEPEST_OPERAND = 8 };

/* Matrix products and convolutions, and the other ops that a channels-last tensor is transposed
 * for. */
static bool is_product(const og_node *node) {
    const og_op_def *op = node->op;
    return (op->fusion == OG_FUSION_OUT_FUSIBLE && !(op->traits & OG_TRAIT_CUSTOM)) ||
           op == &og_op_max_pool || op == &og_op_average_pool || op == &og_op_resize ||
           op == &og_op_group_norm || op == &og_op_instance_norm;
}

/* Whether all its readers may end up in one tail: they are elementwise, or Transposes that such
 * nodes will move across. */
static bool has_tail_readers(const og_value *value, int views_left) {
    int count = 0;
    OG_FOR_USES (use, value) {
        const og_node *reader = use->node;
        if (reader == NULL || ++count > MOST_READERS)
            return false;
        if (!og_is_elementwise(reader) && (reader->op != &og_op_transpose || views_left == 0 ||
                                           !has_tail_readers(reader->outputs[0], views_left - 1)))
            return false;
    }
    return true;
}

/* How many views keep the value's reader from fusing with a product. */
static int views_from_product(const og_value *value, int views_left, int *visits_left) {
    const og_node *node = value != NULL ? value->producer : NULL;
    if (node == NULL || !og_is_rewritable(node) || og_is_constant(value) || --*visits_left < 0)
        return NO_PRODUCT;
    if (og_sole_reader(value) == NULL &&
        ((node->op->traits & OG_TRAIT_RESHAPE) || !has_tail_readers(value, 2)))
        return NO_PRODUCT;
    if (is_product(node))
        return 0;
    if (og_is_reversible_view(node) && views_left > 0)
        return 1 + views_from_product(og_input(node, 0), views_left - 1, visits_left);
    if (!og_is_elementwise(node) || node->input_count > MOST_INPUTS)
        return NO_PRODUCT;
    for (int i = 0; i < node->input_count; i++)
        if (og_input(node, i) != NULL && og_same_shape(og_input_type(node, i), value->type) &&
            views_from_product(og_input(node, i), 0, visits_left) == 0)
            return 0;
    return NO_PRODUCT;
}

static int count_views_from_product(const og_value *value) {
    return views_from_product(value, MOST_VIEWS, &(int){MOST_VISITS});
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

/* Whether each input of the elementwise node has a shape on the far side of the view. */
static bool can_cross(const og_node *node, const og_node *view) {
    for (int i = 0; i < node->input_count && view->op != &og_op_transpose; i++)
        if (og_input(node, i) && !shape_before_reshape(og_input_type(node, i), view, &(og_type){0}))
            return false;
    return node->input_count <= MOST_INPUTS;
}

static bool is_transposed_alike(const og_value *value, const og_node *view) {
    int64_t own[OG_MAX_RANK] = {0}, other[OG_MAX_RANK] = {0};
    return og_same_shape(value->type, og_output_type(view, 0)) && match_transpose(value, own) &&
           match_transpose(view->outputs[0], other) && memcmp(own, other, sizeof own) == 0;
}

/* Whether the operand, such as a dequantized residual, is computed just for this tail. */
static bool crosses_too(const og_value *operand, const og_node *view) {
    const og_node *node = operand->producer;
    return node != NULL && og_is_elementwise(node) && og_is_rewritable(node) &&
           !og_is_constant(operand) && og_sole_reader(operand) != NULL &&
           og_same_shape(operand->type, og_output_type(view, 0)) && can_cross(node, view) &&
           count_views_from_product(operand) >= NO_PRODUCT;
}

/* The elementwise node's result as the view's input would see it. */
static og_value *build_before_view(og_builder *b, const og_node *node, const og_node *view,
                                   int depth_left) {
    og_value *inputs[MOST_INPUTS] = {NULL};
    for (int i = 0; i < node->input_count; i++) {
        og_value *input = og_input(node, i);
        if (input == NULL)
            continue;
        if (input == view->outputs[0] || is_transposed_alike(input, view))
            inputs[i] = og_input(input->producer, 0);
        else if (depth_left > 0 && crosses_too(input, view))
            inputs[i] = build_before_view(b, input->producer, view, depth_left - 1);
        else
            inputs[i] = undo_view(b, input, view);
    }
    const og_node *outer = b->origin;
    b->origin = node;
    og_value *result = og_build(b, node->op, (og_values){inputs, node->input_count}, node->attrs);
    b->origin = outer;
    return result;
}

static og_value *view_alike(og_builder *b, og_value *x, const og_node *view) {
    const og_type *type = og_output_type(view, 0);
    return view->op == &og_op_transpose ? og_build(b, &og_op_transpose, OG_IN(x), view->attrs)
                                        : og_build_reshape(b, x, type->rank, type->dims);
}

/* The input nearest to a product, if views stand between. Each rewrite brings it one view nearer,
 * and takes the others further, so the rule comes to an end. */
static const og_value *input_behind_views(const og_node *root) {
    const og_value *nearest = NULL;
    int fewest = NO_PRODUCT;
    for (int i = 0; i < root->input_count; i++) {
        const og_value *input = og_input(root, i);
        const int views = count_views_from_product(input);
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
    if (!can_cross(root, view))
        return NULL;
    return view_alike(b, build_before_view(b, root, view, DEEPEST_OPERAND), view);
}

const og_rule og_rule_elementwise_before_view = {.name = "elementwise-before-view",
                                                 .phase = OG_PHASE_ARRANGE,
                                                 .root_traits = OG_TRAIT_ELEMENTWISE,
                                                 .rewrite = elementwise_before_view};

/* Whether the value is an input of the graph, or a view of one. */
static bool is_given(const og_value *value) {
    while (value->producer != NULL && og_is_reversible_view(value->producer))
        value = og_input(value->producer, 0);
    return value->producer == NULL;
}

/* Reshape(Cast(x)) -> Cast(Reshape(x)), where the reshape splits axes for an elementwise reader. */
static og_value *cast_after_reshape(og_builder *b, const og_node *reshape) {
    const og_node *cast = og_match_private(og_input(reshape, 0), &og_op_cast);
    const og_node *reader = og_sole_reader(reshape->outputs[0]);
    const og_type *type = og_output_type(reshape, 0);
    if (cast == NULL || reader == NULL || !og_is_elementwise(reader) ||
        type->rank <= og_input_type(reshape, 0)->rank || !is_given(og_input(cast, 0)))
        return NULL;
    og_value *reshaped = og_build_reshape(b, og_input(cast, 0), type->rank, type->dims);
    b->origin = cast;
    return og_build(b, &og_op_cast, OG_IN(reshaped), cast->attrs);
}

/* Cast(View(f(x))) -> View(Cast(f(x))), for an elementwise f. */
static og_value *cast_before_view(og_builder *b, const og_node *cast) {
    const og_value *viewed = og_input(cast, 0);
    const og_node *view = viewed->producer;
    if (view == NULL || !og_is_rewritable(view) || !og_is_reversible_view(view) ||
        og_sole_reader(viewed) == NULL)
        return NULL;
    const og_node *source = og_input(view, 0)->producer;
    if (source == NULL || !og_is_rewritable(source) || !og_is_elementwise(source) ||
        og_sole_reader(og_input(view, 0)) == NULL)
        return NULL;
    return view_alike(b, build_before_view(b, cast, view, 0), view);
}

/* So that widening a quantized tensor, by groups too, is one pass over it. */
static og_value *cast_across_view(og_builder *b, const og_node *root) {
    return root->op == &og_op_cast ? cast_before_view(b, root) : cast_after_reshape(b, root);
}

const og_rule og_rule_cast_across_view = {.name = "cast-across-view",
                                          .phase = OG_PHASE_ARRANGE,
                                          .roots = {&og_op_cast, &og_op_reshape},
                                          .rewrite = cast_across_view};
