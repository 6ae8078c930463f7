/* A replacement may read only what it has built, and what its root is computed from. So it makes no
 * cycle, and meets no version of a variable but those that the root depends on. */
#include "ops/rewriter.h"

#include "base/abi.h"
#include "ops/given.h"
#include "ops/ops.h"

struct og_rewriter {
    og_builder *b; /* its `err` is never NULL */
    const og_context *context;
    const og_node *root;
    og_arena scratch;
    bool has_built;
    og_map usable; /* the values that are known to be so, by their addresses */
    /* The root and its ancestors, the nearest first. They are searched only as far as needed. */
    OG_ARRAY(const og_node *) ancestors;
    size_t searched;
};

static og_key key_of(const og_value *value) {
    return og_key_add((og_key){0}, (uintptr_t)value);
}

static bool is_usable(const og_rewriter *r, const og_value *value) {
    return og_map_get(&r->usable, key_of(value)) != NULL;
}

/* This and the next are false if there is no memory. */
static bool allow(og_rewriter *r, og_value *const *values, int count) {
    for (int i = 0; i < count; i++)
        if (values[i] != NULL && !og_map_put(&r->usable, key_of(values[i]), values[i]))
            return false;
    return true;
}

static bool allow_inputs(og_rewriter *r, const og_node *node) {
    for (int i = 0; i < node->input_count; i++) {
        og_value *input = node->inputs[i].value;
        if (input == NULL || is_usable(r, input))
            continue;
        const og_node *producer = input->producer;
        if (!allow(r, &input, 1) ||
            (producer != NULL && !(allow(r, producer->outputs, producer->output_count) &&
                                   OG_PUSH(&r->scratch, &r->ancestors, producer))))
            return false;
    }
    return true;
}

static og_status check_usable(og_rewriter *r, const og_value *value, const char *port, int index) {
    if (r->ancestors.count == 0 && !OG_PUSH(&r->scratch, &r->ancestors, r->root))
        return og_fail_no_memory(r->b->err);
    while (!is_usable(r, value)) {
        if (r->searched == r->ancestors.count)
            return og_fail(r->b->err, OG_INVALID_GRAPH,
                           "%s %d could make a cycle: it was not built here, and the root is not "
                           "computed from it",
                           port, index);
        if (!allow_inputs(r, r->ancestors.items[r->searched++]))
            return og_fail_no_memory(r->b->err);
    }
    return OG_OK;
}

static og_status check_desc(const og_op_desc *desc, og_error *err) {
    if (desc->input_uids != NULL || desc->outputs != NULL || desc->output_uids != NULL ||
        desc->compute_dtype != OG_DTYPE_UNSET)
        return og_fail(err, OG_INVALID_ARGUMENT,
                       "a rewriter takes no uids, outputs or compute type");
    if (desc->input_count > OG_MAX_PORTS || desc->output_count > OG_MAX_PORTS ||
        desc->attr_count > OG_MAX_PORTS)
        return og_fail(err, OG_UNSUPPORTED, "has over 2^24 inputs, outputs or attributes");
    if (desc->input_count > 0 && desc->inputs == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "input_count is set, but no inputs are given");
    if (desc->attr_count > 0 && desc->attrs == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "has %zu attributes at NULL", desc->attr_count);
    if (desc->capture_count > desc->input_count)
        return og_fail(err, OG_INVALID_ARGUMENT, "has more captures than inputs");
    return OG_OK;
}

static og_status check_effects(const og_rewriter *r, const og_op_def *op) {
    if (op->traits & OG_TRAIT_WRITES)
        return og_fail(r->b->err, OG_UNSUPPORTED, "a rewriter cannot write to a variable");
    if ((op->traits & OG_TRAIT_EFFECT) && !og_has_effects(r->root))
        return og_fail(r->b->err, OG_UNSUPPORTED, "has effects, but the root has none");
    return OG_OK;
}

/* The stages are settled by now, so no shape can wait for a run. */
static og_status check_inputs(og_rewriter *r, const og_outline *outline) {
    for (int i = 0; i < outline->inputs.count; i++) {
        const og_value *input = outline->inputs.items[i];
        if (input == NULL)
            continue;
        OG_TRY(check_usable(r, input, "input", i));
        if (i < 32 && (outline->op->shape_inputs & OG_INPUT_BIT(i)) && !og_is_constant(input))
            return og_fail(r->b->err, OG_UNSUPPORTED,
                           "input %d decides a shape, so it must be constant", i);
    }
    return OG_OK;
}

static bool has_subgraph(const og_node *node, const og_graph *graph) {
    for (int i = 0; i < node->attrs.count; i++)
        if (node->attrs.items[i].kind == OG_KIND_GRAPH && node->attrs.items[i].value.graph == graph)
            return true;
    return false;
}

static og_status read_attr(const og_rewriter *r, const og_op_def *op, og_attr *attr) {
    og_error *err = r->b->err;
    if (attr->name == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "an attribute has no name");
    const og_attr_spec *spec = og_attr_spec_of(op, attr->name);
    if (spec == NULL)
        return og_fail(err, OG_INVALID_GRAPH, "unknown attribute '%s'", attr->name);
    attr->name = spec->name;
    og_status status = og_read_given_value(r->b->graph->arena, attr, err);
    if (status == OG_OK && attr->kind == OG_KIND_GRAPH && !has_subgraph(r->root, attr->value.graph))
        status = og_fail(err, OG_UNSUPPORTED, "is not one of the root's subgraphs");
    return status == OG_OK ? OG_OK : og_error_wrap(err, status, "attribute '%s'", attr->name);
}

/* Internal ones have no effect, and are left out. */
static og_status read_attrs(const og_rewriter *r, const og_op_desc *desc, og_outline *outline) {
    og_attr *attrs = OG_NEW(r->b->graph->arena, og_attr, desc->attr_count);
    if (attrs == NULL)
        return og_fail_no_memory(r->b->err);
    int count = 0;
    bool has_subgraphs = false;
    for (size_t i = 0; i < desc->attr_count; i++) {
        if (desc->attrs[i].is_internal)
            continue;
        attrs[count] = desc->attrs[i];
        has_subgraphs |= attrs[count].kind == OG_KIND_GRAPH;
        OG_TRY(read_attr(r, outline->op, &attrs[count++]));
    }
    if (desc->capture_count > 0 && !has_subgraphs)
        return og_fail(r->b->err, OG_INVALID_GRAPH, "has captures, but no subgraphs");
    outline->attrs = (og_attrs){attrs, count};
    return OG_OK;
}

static og_status read_outline(og_rewriter *r, const og_op_desc *desc, og_outline *outline) {
    const og_op_def *op = outline->op;
    OG_TRY(check_desc(desc, r->b->err));
    OG_TRY(check_effects(r, op));
    outline->inputs = (og_values){desc->inputs, (int)desc->input_count};
    outline->capture_count = (int)desc->capture_count;
    OG_TRY(check_inputs(r, outline));
    OG_TRY(read_attrs(r, desc, outline));
    const og_node unlinked = {
        .graph = r->b->graph, .op = op, .attrs = outline->attrs, .is_internal = true};
    OG_TRY(og_attrs_check(&unlinked, r->b->err));
    outline->output_count = (int)desc->output_count;
    if (outline->output_count == 0 && op->output_count != NULL)
        outline->output_count = op->output_count(&unlinked);
    if (outline->output_count == 0)
        outline->output_count = op->outputs.min;
    return OG_OK;
}

static og_status build_op(og_rewriter *r, const og_op_desc *desc, const og_op_def *op,
                          og_value **out_results) {
    og_outline outline = {op};
    OG_TRY(read_outline(r, desc, &outline));
    og_value **results = og_build_outline(r->b, &outline);
    if (results == NULL)
        return r->b->status;
    if (!allow(r, results, outline.output_count))
        return og_fail_no_memory(r->b->err);
    for (size_t i = 0; i == 0 || i < desc->output_count; i++)
        out_results[i] = results[i];
    return OG_OK;
}

static og_status add_op(og_rewriter *r, const og_op_desc *given, og_value **out_results) {
    og_error *err = r->b->err;
    og_op_desc desc;
    const og_op_def *op = NULL;
    OG_TRY(og_read_struct("og_op_desc", given, &desc, sizeof desc, err));
    OG_TRY(og_op_find_listed(r->context, desc.kind, &op, err));
    if (out_results == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "out_results is NULL");
    const og_status status = build_op(r, &desc, op, out_results);
    return status == OG_OK ? OG_OK : og_error_wrap(err, status, "adding %s", op->name);
}

static og_status add_constant(og_rewriter *r, const og_tensor *tensor, og_value **out_value) {
    og_builder *b = r->b;
    if (out_value == NULL)
        return og_fail(b->err, OG_INVALID_ARGUMENT, "out_value is NULL");
    og_literal literal;
    const og_status status = og_read_given_tensor(b->graph->arena, tensor, &literal, b->err);
    if (status != OG_OK)
        return og_error_wrap(b->err, status, "adding a constant");
    og_value *value = og_build_literal(b, &literal);
    if (value == NULL || !allow(r, &value, 1))
        return og_fail_no_memory(b->err);
    *out_value = value;
    return OG_OK;
}

static og_status end_call(og_rewriter *r, og_status status, og_error *err) {
    r->has_built = true;
    r->b->status = status;
    return status == OG_OK ? OG_OK : og_fail(err, status, "%s", r->b->err->message);
}

og_status og_rewriter_add_op(og_rewriter *rewriter, const og_op_desc *desc, og_value **out_results,
                             og_error *err) {
    if (rewriter == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "the rewriter is NULL");
    const og_status status = rewriter->b->status;
    return end_call(rewriter, status == OG_OK ? add_op(rewriter, desc, out_results) : status, err);
}

og_status og_rewriter_add_constant(og_rewriter *rewriter, const og_tensor *tensor,
                                   og_value **out_value, og_error *err) {
    if (rewriter == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "the rewriter is NULL");
    const og_status status = rewriter->b->status;
    return end_call(rewriter, status == OG_OK ? add_constant(rewriter, tensor, out_value) : status,
                    err);
}

static og_status check_replacements(og_rewriter *r, og_value *const *replacements,
                                    bool may_skip_unread) {
    og_error *err = r->b->err;
    for (int i = 0; i < r->root->output_count; i++) {
        const og_value *output = r->root->outputs[i], *replacement = replacements[i];
        if (output == NULL || (replacement == NULL && may_skip_unread && output->uses == NULL))
            continue;
        if (replacement == NULL)
            return og_fail(err, OG_INVALID_GRAPH, "output %d has no replacement", i);
        OG_TRY(check_usable(r, replacement, "replacement", i));
        if (!og_same_type(output->type, replacement->type))
            return og_fail(err, OG_INVALID_GRAPH, "output %d is %s%s, but its replacement is %s%s",
                           i, og_dtype_name(output->type->dtype), og_shape_text(output->type).text,
                           og_dtype_name(replacement->type->dtype),
                           og_shape_text(replacement->type).text);
    }
    return OG_OK;
}

static bool replaces_nothing(const og_node *root, og_value *const *replacements) {
    for (int i = 0; i < root->output_count; i++)
        if (replacements[i] != NULL)
            return false;
    return true;
}

static og_status call_back(og_rewriter *r, const og_rewrite *rewrite, og_value **replacements,
                           bool *out_declined) {
    og_error reported, *err = r->b->err;
    const og_status status =
        rewrite->callback(rewrite->state, r->root, r, replacements, og_blank_error(&reported));
    OG_TRY(r->b->status);
    OG_TRY(og_callback_result("the callback", status, &reported, err));
    if (out_declined == NULL || !(*out_declined = replaces_nothing(r->root, replacements)))
        return check_replacements(r, replacements, out_declined != NULL);
    return r->has_built ? og_fail(err, OG_INVALID_GRAPH, "built something, and then declined")
                        : OG_OK;
}

og_status og_run_rewrite(og_builder *b, const og_rewrite *rewrite, const og_node *root,
                         og_value **replacements, bool *out_declined) {
    og_rewriter r = {b, rewrite->context, root, .scratch = {b->graph->arena->allocator}};
    r.usable.arena = &r.scratch;
    const og_node origin = {.generation = root->generation + 1,
                            .sources = root->sources,
                            .partition = root->partition,
                            .pinned = root->pinned};
    const og_builder outer = *b;
    og_error unwanted;
    b->origin = &origin;
    b->err = outer.err != NULL ? outer.err : &unwanted;
    b->open_rewrites++;
    const og_status status = call_back(&r, rewrite, replacements, out_declined);
    *b = outer;
    b->status = status;
    og_arena_release(&r.scratch);
    return status;
}
