/* Making a row of a caller's description of an op. */
#include "ops/custom.h"

#include "base/abi.h"
#include "ops/given.h"
#include "ops/ops.h"

#include <string.h>

static og_status read_ports(const og_custom_op *op, og_op_def *row, og_error *err) {
    const size_t most = op->max_inputs != 0 ? op->max_inputs : op->min_inputs;
    if (most < op->min_inputs)
        return og_fail(err, OG_INVALID_ARGUMENT, "needs %zu inputs, but takes at most %zu",
                       op->min_inputs, most);
    if ((most == OG_ANY_COUNT ? op->min_inputs : most) > OG_MAX_CUSTOM_INPUTS)
        return og_fail(err, OG_INVALID_ARGUMENT, "over %d inputs need OG_ANY_COUNT, as the most",
                       OG_MAX_CUSTOM_INPUTS);
    if (op->output_count != 0 && op->count_outputs != NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "has both output_count and count_outputs");
    if (op->output_count > OG_MAX_PORTS)
        return og_fail(err, OG_INVALID_ARGUMENT, "%zu outputs are over the limit of 2^24",
                       op->output_count);
    row->inputs.min = (int)op->min_inputs;
    row->inputs.max = most == OG_ANY_COUNT ? OG_VARIADIC : (int)most;
    row->outputs.min = op->output_count != 0 ? (int)op->output_count : 1;
    row->outputs.max = op->count_outputs != NULL ? OG_VARIADIC : row->outputs.min;
    return OG_OK;
}

static og_status read_dtypes(const og_custom_op *op, og_op_def *row, og_error *err) {
    if (op->dtype_count > 0 && op->dtypes == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "has %zu types at NULL", op->dtype_count);
    row->dtypes[0] = op->dtype_count == 0 ? OG_DTYPE_BIT(OG_F32) : 0;
    for (size_t i = 0; i < op->dtype_count; i++) {
        if (og_dtype_bits(op->dtypes[i]) == 0)
            return og_fail(err, OG_INVALID_ARGUMENT, "%d is not an element type",
                           (int)op->dtypes[i]);
        row->dtypes[0] |= OG_DTYPE_BIT(op->dtypes[i]);
    }
    return OG_OK;
}

static og_status read_choices(og_arena *arena, const og_attr_schema *schema, og_attr_spec *spec,
                              og_error *err) {
    const char *const *choices = schema->choices;
    if (schema->kind != OG_KIND_STRING)
        return og_fail(err, OG_INVALID_ARGUMENT, "only a string can have choices");
    if (choices[0] == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "its list of choices is empty");
    if (schema->default_value.string && strcmp(schema->default_value.string, choices[0]) != 0)
        return og_fail(err, OG_INVALID_ARGUMENT, "its default must be its first choice");
    size_t count = 0;
    while (choices[count] != NULL)
        count++;
    const char **copies = OG_NEW(arena, const char *, count + 1);
    if (copies == NULL)
        return og_fail_no_memory(err);
    for (size_t i = 0; i < count; i++)
        if ((copies[i] = og_arena_string(arena, choices[i], strlen(choices[i]))) == NULL)
            return og_fail_no_memory(err);
    spec->choices = copies;
    return OG_OK;
}

static og_status read_default(og_arena *arena, const og_attr_schema *schema, og_attr_spec *spec,
                              og_error *err) {
    og_attr attr = {spec->name, schema->kind, schema->default_value};
    if (attr.kind == OG_KIND_GRAPH && attr.value.graph != NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "a graph cannot have a default");
    if (attr.kind == OG_KIND_GRAPH || (attr.kind == OG_KIND_TENSOR && attr.value.tensor == NULL))
        return OG_OK;
    if (attr.kind == OG_KIND_STRING && attr.value.string == NULL)
        attr.value.string = "";
    const og_status status = og_read_given_value(arena, &attr, err);
    spec->fallback = attr.value;
    return status == OG_OK ? OG_OK : og_error_wrap(err, status, "its default");
}

/* The row lists the attributes before this one. */
static og_status read_attr(og_custom_row *custom, const og_attr_schema *schema, og_attr_spec *spec,
                           og_error *err) {
    og_arena *arena = &custom->entry.arena;
    const char *name = NULL;
    OG_TRY(og_read_given_name(arena, schema->name, &name, err));
    if (og_attr_spec_of(&custom->row, name) != NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "is listed twice");
    if (!og_is_attr_kind(schema->kind))
        return og_fail(err, OG_INVALID_ARGUMENT, "%d is not a kind", (int)schema->kind);
    if (schema->kind == OG_KIND_GRAPH && custom->given.fusion == OG_FUSION_ELEMENTWISE)
        return og_fail(err, OG_INVALID_ARGUMENT, "an elementwise op cannot have a graph");
    *spec = (og_attr_spec){name, schema->kind, .required = schema->is_required};
    return (schema->choices != NULL ? read_choices : read_default)(arena, schema, spec, err);
}

static og_status read_attrs(og_custom_row *custom, og_error *err) {
    const og_custom_op *op = &custom->given;
    if (op->attr_count > OG_MAX_PORTS || (op->attr_count > 0 && op->attrs == NULL))
        return og_fail(err, OG_INVALID_ARGUMENT, "has %zu attributes%s", op->attr_count,
                       op->attrs == NULL ? " at NULL" : "");
    og_attr_spec *specs = OG_NEW(&custom->entry.arena, og_attr_spec, op->attr_count + 1);
    if (specs == NULL)
        return og_fail_no_memory(err);
    custom->row.listed_attrs = specs;
    for (size_t i = 0; i < op->attr_count; i++) {
        og_attr_schema schema;
        const char *given = (const char *)op->attrs + i * op->attrs->struct_size;
        og_status status = og_read_struct("og_attr_schema", given, &schema, sizeof schema, err);
        if (status == OG_OK)
            status = read_attr(custom, &schema, &specs[i], err);
        if (status != OG_OK)
            return schema.name != NULL ? og_error_wrap(err, status, "attribute '%s'", schema.name)
                                       : og_error_wrap(err, status, "attribute %zu", i);
    }
    return OG_OK;
}

static og_status check_elementwise(const og_custom_op *op, const og_op_def *row, og_error *err) {
    if (op->kernel != NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "an elementwise op has a map, and not a kernel");
    if (row->inputs.min == 0 || row->inputs.max > OG_MAX_MAP_INPUTS || row->outputs.max != 1)
        return og_fail(err, OG_INVALID_ARGUMENT,
                       "an elementwise op has 1 to %d inputs, and one output", OG_MAX_MAP_INPUTS);
    if (op->has_effects)
        return og_fail(err, OG_INVALID_ARGUMENT, "an elementwise op cannot have effects");
    return OG_OK;
}

static og_status read_traits(const og_custom_op *op, og_op_def *row, og_error *err) {
    if ((op->kernel != NULL) + (op->map != NULL) + (op->expand != NULL) != 1)
        return og_fail(err, OG_INVALID_ARGUMENT, "needs exactly one of kernel, map and expand");
    if ((unsigned)op->fusion > OG_FUSION_OUT_FUSIBLE)
        return og_fail(err, OG_INVALID_ARGUMENT, "%d is not a fusion kind", (int)op->fusion);
    if (op->infer == NULL && row->inputs.min == 0)
        return og_fail(err, OG_INVALID_ARGUMENT, "may have no inputs, so it needs infer");
    const bool is_elementwise = op->fusion == OG_FUSION_ELEMENTWISE;
    if (op->map != NULL && !is_elementwise)
        return og_fail(err, OG_INVALID_ARGUMENT, "only an elementwise op has a map");
    row->fusion = op->fusion;
    row->traits = OG_TRAIT_CUSTOM | (is_elementwise ? OG_TRAIT_ELEMENTWISE : 0) |
                  (op->has_effects ? OG_TRAIT_EFFECT : 0);
    return is_elementwise ? check_elementwise(op, row, err) : OG_OK;
}

static og_status add_row(og_context *context, og_custom_row *custom, og_error *err) {
    const og_custom_op *op = &custom->given;
    og_op_def *row = &custom->row;
    OG_TRY(og_read_given_name(&custom->entry.arena, op->kind, &row->name, err));
    OG_TRY(read_ports(op, row, err));
    OG_TRY(read_dtypes(op, row, err));
    OG_TRY(read_traits(op, row, err));
    OG_TRY(read_attrs(custom, err));
    og_connect_callbacks(custom);
    custom->entry.name = row->name;
    const og_op_def *earlier = og_op_find(context, row->name);
    if (earlier != NULL && og_callbacks_of(earlier) == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "is built in");
    if (!og_add_registration(context, OG_REGISTER_OPS, &custom->entry))
        return og_fail(err, OG_INVALID_ARGUMENT, "is already registered");
    return OG_OK;
}

og_status og_register_op(og_context *context, const og_custom_op *op, og_error *err) {
    og_custom_op given;
    OG_TRY(og_read_struct("og_custom_op", op, &given, sizeof given, err));
    OG_TRY(og_context_resolve(&context, err));
    og_arena arena = {.allocator = &context->allocator};
    og_custom_row *custom = OG_NEW(&arena, og_custom_row, 1);
    if (custom == NULL)
        return og_fail_no_memory(err);
    custom->entry.arena = arena;
    custom->context = context;
    custom->given = given;
    const og_status status = add_row(context, custom, err);
    if (status == OG_OK)
        return OG_OK;
    og_arena_release(&custom->entry.arena);
    return og_error_wrap(err, status, "op '%s'", given.kind != NULL ? given.kind : "");
}
