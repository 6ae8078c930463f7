/* Optionals. One that holds something is just that, so most of these ops vanish while compiling. */
#include "ops/flow/dynamic.h"

static bool may_be_empty(const og_value *value) {
    return (value->type->dtype & OG_OPTIONAL) != 0;
}

bool og_pass_container(og_builder *b, const og_node *node, og_value **outputs) {
    (void)b;
    outputs[0] = og_input(node, 0);
    return og_is_container(outputs[0]->type->dtype);
}

static bool pass_contents(og_builder *b, const og_node *node, og_value **outputs) {
    (void)b;
    outputs[0] = og_input(node, 0);
    return outputs[0] != NULL && !may_be_empty(outputs[0]);
}

static og_status infer_optional(const og_node *node, og_type *outputs, og_error *err) {
    const og_value *x = og_input(node, 0);
    const int64_t dtype = x != NULL ? x->type->dtype : og_attr_int(node, "type");
    if (x == NULL && og_attr_find(node, "type") == NULL)
        return og_fail(err, OG_INVALID_GRAPH, "needs an input or the attribute 'type'");
    if (!og_is_dtype(dtype) || (dtype & OG_OPTIONAL))
        return og_fail(err, OG_INVALID_GRAPH, "can only hold a tensor or a sequence");
    outputs[0] = og_type_unknown((og_dtype)dtype | OG_OPTIONAL, OG_RANK_UNKNOWN);
    return OG_OK;
}

static og_status run_optional(og_dynamic_args *args, og_error *err) {
    (void)err;
    args->outputs[0] = og_empty_container(og_output_type(args->node, 0)->dtype);
    return OG_OK;
}

/* "type" is an og_dtype. */
static const og_op_def optional = {OG_DYNAMIC_ROW("Optional", 0, 1, 1),
                                   .attrs = {{"type", OG_KIND_INT}}, .infer = infer_optional,
                                   .shortcut = pass_contents, .run = run_optional};

static og_status infer_has_element(const og_node *node, og_type *outputs, og_error *err) {
    (void)node, (void)err;
    outputs[0] = (og_type){OG_BOOL};
    return OG_OK;
}

static bool answer_at_once(og_builder *b, const og_node *node, og_value **outputs) {
    const og_value *x = og_input(node, 0);
    if (x != NULL && may_be_empty(x))
        return false;
    outputs[0] = og_build_scalar(b, OG_BOOL, x != NULL);
    return true;
}

static og_status run_has_element(og_dynamic_args *args, og_error *err) {
    OG_TRY(og_make_output(args, 0, &(og_type){OG_BOOL}, err));
    *(bool *)args->outputs[0].data = !(args->inputs[0].type.dtype & OG_OPTIONAL);
    return OG_OK;
}

static const og_op_def has_element = {OG_DYNAMIC_ROW("OptionalHasElement", 0, 1, 1),
                                      .infer = infer_has_element, .shortcut = answer_at_once,
                                      .run = run_has_element};

static og_status infer_get_element(const og_node *node, og_type *outputs, og_error *err) {
    (void)err;
    outputs[0] = *og_input_type(node, 0);
    if (may_be_empty(og_input(node, 0)))
        outputs[0] = og_type_unknown(outputs[0].dtype & ~OG_OPTIONAL, OG_RANK_UNKNOWN);
    return OG_OK;
}

static og_status run_get_element(og_dynamic_args *args, og_error *err) {
    if (args->inputs[0].type.dtype & OG_OPTIONAL)
        return og_fail(err, OG_INVALID_ARGUMENT, "the optional is empty");
    args->outputs[0] = args->inputs[0];
    return OG_OK;
}

static const og_op_def get_element = {OG_DYNAMIC_ROW("OptionalGetElement", 1, 1, 1),
                                      .infer = infer_get_element, .shortcut = pass_contents,
                                      .run = run_get_element};

const og_op_entry og_optional_ops[] = {
    {&optional, 15}, {&has_element, 15}, {&get_element, 15}, {0}};
