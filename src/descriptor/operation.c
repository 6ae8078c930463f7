/* Operation descriptors, which take all that they know of an op from its row. */
#include "descriptor/kinds.h"
#include "descriptor/schema.h"
#include "ops/ops.h"

#include <string.h>

og_status og_set_operation_kind(og_descriptor *operation, const char *kind, og_error *err) {
    if (operation->op != NULL)
        return og_fail(err, OG_WRONG_STATE, "is already set, to %s", operation->op->name);
    const og_op_def *op = NULL;
    const og_attr_spec *spec;
    OG_TRY(og_op_find_listed(operation->context, kind, &op, err));
    for (size_t i = 0; (spec = og_attr_spec_at(op, i)) != NULL; i++)
        if ((uint64_t)og_name_id(spec->name) < OG_RESERVED_IDS)
            return og_fail(err, OG_UNSUPPORTED, "%s's attribute '%s' has a reserved id", kind,
                           spec->name);
    if (!og_slot_put(operation, OG_OPERATION_KIND, OG_TAG_STRING, 1, &kind))
        return og_fail_no_memory(err);
    operation->op = op;
    return OG_OK;
}

/* All lists are laid out alike, and a single item lies at the start of the value. */

og_attr og_attr_from_field(const og_attr_spec *spec, og_field field) {
    const og_attribute attribute = og_attribute_for(spec);
    og_attr attr = {spec->name, spec->kind};
    if (attribute.traits & OG_IS_LIST)
        attr.value.ints = (og_ints){field.items, (int64_t)field.count};
    else if (attribute.tag != OG_TAG_DESCRIPTOR && field.count > 0)
        memcpy(&attr.value, field.items, og_tag_size(attribute.tag));
    return attr;
}

og_field og_field_from_attr(const og_attr *attr) {
    if (og_attribute_for(&(og_attr_spec){.kind = attr->kind}).traits & OG_IS_LIST)
        return (og_field){attr->value.ints.data, (size_t)attr->value.ints.count};
    return (og_field){&attr->value, 1};
}

static og_status gather_attrs(const og_descriptor *operation, og_attr *attrs, int *count,
                              og_error *err) {
    for (size_t i = 0; i < operation->slot_count; i++) {
        const int64_t id = operation->slots[i].id;
        const og_attr_spec *spec = NULL;
        if ((uint64_t)id < OG_RESERVED_IDS)
            continue;
        OG_TRY(og_find_own_attribute(operation->op, id, &spec, err));
        attrs[(*count)++] = og_attr_from_field(spec, og_field_of(operation, id));
    }
    return OG_OK;
}

/* Checks a node that stands in for the operation, with one value at every port that is present. */
static og_status check_against_row(const og_descriptor *operation, og_arena *scratch,
                                   og_error *err) {
    const og_field inputs = og_field_of(operation, OG_OPERATION_INPUTS);
    const og_field outputs = og_field_of(operation, OG_OPERATION_OUTPUTS);
    const int64_t captures = og_field_int(og_field_of(operation, OG_OPERATION_CAPTURE_COUNT));
    if ((size_t)captures > inputs.count)
        return og_fail(err, OG_INVALID_GRAPH, "has more captures than inputs");
    og_value present = {0};
    og_attr *attrs = OG_NEW(scratch, og_attr, operation->slot_count);
    og_node node = {.op = operation->op,
                    .attrs = {attrs},
                    .inputs = OG_NEW(scratch, og_use, inputs.count),
                    .outputs = OG_NEW(scratch, og_value *, outputs.count),
                    .input_count = (int)inputs.count,
                    .capture_count = (int)captures,
                    .output_count = (int)outputs.count};
    if (attrs == NULL || node.inputs == NULL || node.outputs == NULL)
        return og_fail_no_memory(err);
    for (size_t i = 0; i < inputs.count; i++)
        node.inputs[i].value = og_field_descriptor(inputs, i) != NULL ? &present : NULL;
    for (size_t i = 0; i < outputs.count; i++)
        node.outputs[i] = og_field_descriptor(outputs, i) != NULL ? &present : NULL;
    OG_TRY(gather_attrs(operation, attrs, &node.attrs.count, err));
    return og_node_check(&node, err);
}

og_status og_finalize_operation(og_descriptor *operation, og_error *err) {
    if (operation->op == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "OG_OPERATION_KIND is not set");
    og_arena scratch = {.allocator = &operation->context->allocator};
    const og_status status = check_against_row(operation, &scratch, err);
    og_arena_release(&scratch);
    return status == OG_OK ? OG_OK : og_error_wrap(err, status, "%s", operation->op->name);
}
