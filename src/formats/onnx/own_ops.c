/* The ops that were exported into our own domain, which come back as they were. */
#include "formats/onnx/importer.h"

#include <string.h>

static bool is_own(const og_onnx_node *node) {
    return strcmp(node->domain, OG_ONNX_OWN_DOMAIN) == 0;
}

/* Functions that would share a name have a number and a dot before it. */
const og_op_def *og_onnx_own_op(const og_importer *im, const og_onnx_node *node) {
    const char *rest = node->op_type + strspn(node->op_type, "0123456789");
    const char *const kinds[] = {node->op_type, rest[0] == '.' ? rest + 1 : NULL};
    const og_op_def *op = NULL;
    for (size_t i = 0; i < OG_COUNT_OF(kinds) && is_own(node); i++)
        if (og_op_find_listed(im->root->context, kinds[i], &op, NULL) == OG_OK)
            return op;
    return NULL;
}

bool og_onnx_is_result_types(const og_onnx_node *node, const og_onnx_attribute *attribute) {
    return is_own(node) && strcmp(attribute->name, OG_ONNX_RESULT_TYPES) == 0;
}

og_status og_onnx_declare_results(og_importer *im, const og_onnx_attribute *types, og_node *node) {
    if (types->type_protos.count != (size_t)node->output_count)
        return og_fail(im->err, OG_INVALID_GRAPH, "has %d outputs, but %zu " OG_ONNX_RESULT_TYPES,
                       node->output_count, types->type_protos.count);
    for (int i = 0; i < node->output_count; i++) {
        og_value *result = node->outputs[i];
        og_type type;
        OG_TRY(og_onnx_read_type(im, &types->type_protos.items[i], &type));
        if (result != NULL && (result->declared = og_intern_type(im->root, &type)) == NULL)
            return og_fail_no_memory(im->err);
    }
    return OG_OK;
}

og_status og_onnx_restore_bools(og_importer *im, og_attr_kind expected, og_attr *attr) {
    if (expected == OG_KIND_BOOL && attr->kind == OG_KIND_INT)
        *attr = (og_attr)OG_BOOL_ATTR(attr->name, attr->value.i != 0);
    if (expected != OG_KIND_BOOLS || attr->kind != OG_KIND_INTS)
        return OG_OK;
    const og_ints given = attr->value.ints;
    bool *items = OG_NEW(im->root->arena, bool, given.count);
    if (items == NULL)
        return og_fail_no_memory(im->err);
    for (int64_t i = 0; i < given.count; i++)
        items[i] = given.data[i] != 0;
    *attr = (og_attr)OG_BOOLS_ATTR(attr->name, items, given.count);
    return OG_OK;
}

og_status og_onnx_restore_variables(og_importer *im) {
    og_map overwritten = {.arena = &im->scratch};
    OG_FOR_NODES (node, im->root) {
        for (int i = 0; i < node->input_count && overwritten.count > 0; i++) {
            const og_value *read = node->inputs[i].value;
            if (read != NULL && og_map_get(&overwritten, og_key_of_text(read->name)) != NULL)
                return og_fail(im->err, OG_INVALID_GRAPH, "%s: %s has been overwritten by then",
                               og_node_text(node).text, og_value_text(read).text);
        }
        og_value *target = og_is_write(node) ? og_input(node, 0) : NULL;
        if (target != NULL && target->role == OG_ROLE_INPUT)
            target->role = OG_ROLE_VARIABLE;
        if (target != NULL && !og_map_put(&overwritten, og_key_of_text(target->name), node))
            return og_fail_no_memory(im->err);
    }
    return OG_OK;
}
