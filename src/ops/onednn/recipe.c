/* Taking a node to its plain form, and the results back from there. */
#include "ops/onednn/recipe.h"

#include <string.h>

const char *const og_data_formats[] = {"NXC", "NCX", NULL};

enum { MOST_PORTS = 6 };

/* Axis i of a tensor's plain form is its own axis perm[i]. False if the two are the same. */
static bool find_perm(const og_node *node, char layout, int rank, int64_t *perm) {
    for (int axis = 0; axis < rank; axis++)
        perm[axis] = axis;
    if (layout == 'x' && rank > 2 && og_has_channels_last(node)) {
        for (int axis = 1; axis < rank; axis++)
            perm[axis] = axis == 1 ? rank - 1 : axis - 1;
    } else if (layout == 'w' && rank > 2 && og_attr_choice(node, "weights_format") == 0) {
        for (int axis = 0; axis < rank; axis++)
            perm[axis] = axis < 2 ? rank - 1 - axis : axis - 2;
    } else if ((layout == 'a' || layout == 'b') && rank > 1 &&
               og_attr_bool(node, layout == 'a' ? "transpose_a" : "transpose_b")) {
        perm[rank - 2] = rank - 1;
        perm[rank - 1] = rank - 2;
    } else {
        return false;
    }
    return true;
}

static char layout_of(const og_node *node, bool is_output, int index) {
    const char *letters = og_recipe_of(node)->layouts;
    if (letters == NULL)
        return '.';
    letters += is_output ? strcspn(letters, ">") + 1 : 0;
    if ((size_t)index >= strcspn(letters, ">"))
        return '.';
    return letters[index];
}

static og_type plain_type(const og_node *node, char layout, const og_type *type) {
    og_type plain = *type;
    int64_t perm[OG_MAX_RANK];
    find_perm(node, layout, type->rank, perm);
    for (int axis = 0; axis < type->rank; axis++)
        plain.dims[axis] = type->dims[perm[axis]];
    return plain;
}

/* The reverse of find_perm. */
static bool find_return(const og_node *node, int output, int rank, int64_t *inverse) {
    int64_t perm[OG_MAX_RANK];
    const bool moves = find_perm(node, layout_of(node, true, output), rank, perm);
    for (int axis = 0; axis < rank; axis++)
        inverse[perm[axis]] = axis;
    return moves;
}

typedef struct plain_port {
    og_value value;
    og_type type, declared;
} plain_port;

/* A node that is in no graph, and is only read. */
typedef struct plain_form {
    og_node node;
    og_use inputs[MOST_PORTS];
    og_value *outputs[MOST_PORTS];
    plain_port ports[2 * MOST_PORTS];
    bool moves_an_input;
} plain_form;

static og_value *stand_in(const og_node *node, char layout, const og_value *value,
                          plain_port *port) {
    if (value == NULL)
        return NULL;
    *port = (plain_port){*value, plain_type(node, layout, value->type),
                         plain_type(node, layout, value->declared)};
    port->value.type = &port->type;
    port->value.declared = &port->declared;
    return &port->value;
}

static void make_plain(const og_node *node, plain_form *form) {
    form->node = *node;
    form->node.inputs = form->inputs;
    form->node.outputs = form->outputs;
    form->moves_an_input = false;
    for (int i = 0; i < node->input_count; i++) {
        const og_value *input = og_input(node, i);
        form->inputs[i] =
            (og_use){stand_in(node, layout_of(node, false, i), input, &form->ports[i])};
        form->moves_an_input |= input != NULL && !og_same_shape(input->type, &form->ports[i].type);
    }
    for (int i = 0; i < node->output_count; i++)
        form->outputs[i] = stand_in(node, layout_of(node, true, i), node->outputs[i],
                                    &form->ports[MOST_PORTS + i]);
}

og_status og_recipe_infer(const og_node *node, og_type *outputs, og_error *err) {
    plain_form form;
    make_plain(node, &form);
    og_type plain[MOST_PORTS] = {{0}};
    const og_status status = og_recipe_of(node)->infer(&form.node, plain, err);
    if (status != OG_OK && form.moves_an_input)
        og_error_prefix(err, layout_of(node, false, 0) == 'a' ? "after transposing"
                                                              : "with channels first");
    OG_TRY(status);
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i] == NULL)
            continue;
        int64_t inverse[OG_MAX_RANK];
        find_return(node, i, plain[i].rank, inverse);
        outputs[i] = plain[i];
        for (int axis = 0; axis < plain[i].rank; axis++)
            outputs[i].dims[axis] = plain[i].dims[inverse[axis]];
        const og_dtype declared = og_declared(node, i)->dtype;
        if (og_dtype_in(plain[i].dtype, OG_DTYPES_FLOAT) && og_dtype_in(declared, OG_DTYPES_FLOAT))
            outputs[i].dtype = declared;
    }
    return OG_OK;
}

og_value *og_unrounded_input(const og_node *node, int index) {
    og_value *x = og_input(node, index);
    const og_node *cast = x != NULL && !og_is_constant(x) ? x->producer : NULL;
    if (cast == NULL || node->op->fusion != OG_FUSION_ELEMENTWISE || og_sole_reader(x) != node ||
        cast->op != &og_op_cast || cast->pinned || cast->sources == NULL || node->sources == NULL)
        return x;
    const og_node *source = cast->sources->node;
    const bool ends_recipe =
        source->op->expand == og_recipe_expand && source != node->sources->node;
    return ends_recipe && og_dtype_in(x->type->dtype, OG_ONEDNN_FLOATS) &&
                   og_input_type(cast, 0)->dtype == OG_F32
               ? og_input(cast, 0)
               : x;
}

static og_value *build_plain_input(og_builder *b, const og_node *node, int index) {
    og_value *x = og_unrounded_input(node, index);
    if (x == NULL)
        return NULL;
    const og_type *type = x->type;
    int64_t perm[OG_MAX_RANK];
    if (og_dtype_is_float(type->dtype))
        x = og_build_cast(b, x, OG_F32);
    return find_perm(node, layout_of(node, false, index), type->rank, perm)
               ? og_build_transpose(b, x, type->rank, perm)
               : x;
}

void og_recipe_expand(og_builder *b, const og_node *node, og_value **outputs) {
    plain_form form;
    make_plain(node, &form);
    for (int i = 0; i < node->input_count; i++)
        form.inputs[i].value = build_plain_input(b, node, i);
    if (b->status != OG_OK)
        return;
    og_value *plain[MOST_PORTS] = {NULL};
    og_recipe_of(node)->expand(b, &form.node, plain);
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i] == NULL)
            continue;
        const og_type *type = og_output_type(node, i);
        int64_t inverse[OG_MAX_RANK];
        if (find_return(node, i, type->rank, inverse))
            plain[i] = og_build_transpose(b, plain[i], type->rank, inverse);
        outputs[i] = og_build_cast(b, plain[i], type->dtype);
    }
}

og_status og_infer_alike(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_shape(node, 1, "input 1", og_input_type(node, 0), err));
    return og_infer_same(node, outputs, err);
}

/* oneDNN dumps a shape attribute that was never set as twelve zeros. */
static bool is_placeholder(og_ints shape) {
    bool all_zeros = shape.count == OG_MAX_RANK || shape.count == 0;
    for (int64_t i = 0; all_zeros && i < shape.count; i++)
        all_zeros = shape.data[i] == 0;
    return all_zeros;
}

og_status og_read_result_shape(const og_node *node, int input, const char *name, char layout,
                               og_type *out_type, og_error *err) {
    const og_dtype dtype = og_input_type(node, 0)->dtype;
    const og_type *declared = og_declared(node, 0);
    const bool has_input = og_input(node, input) != NULL;
    *out_type = *declared;
    out_type->dtype = dtype;
    if (!has_input && (og_type_is_static(declared) || is_placeholder(og_attr_ints(node, name))))
        return OG_OK;
    og_list list;
    og_type listed;
    OG_TRY(og_list_read(node, input, has_input ? "the shape" : name, &list, err));
    OG_TRY(og_list_as_shape(&list, dtype, &listed, err));
    *out_type = plain_type(node, layout, &listed);
    if (og_shapes_conflict(out_type, declared))
        return og_fail(err, OG_INVALID_GRAPH, "the result is declared with shape %s, but gets %s",
                       og_shape_text(declared).text, og_shape_text(out_type).text);
    return og_type_check(out_type, err);
}
