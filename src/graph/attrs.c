/* Setting and reading a node's attributes. A list of them is never changed, but replaced. */
#include "graph/change.h"

#include <string.h>

static og_status copy_tensor(og_change *c, const og_tensor **tensor) {
    og_literal literal;
    OG_TRY(og_read_elements(c, *tensor, false, &literal));
    OG_NEED(c, *tensor = og_tensor_of(c->graph->arena, &literal));
    return OG_OK;
}

/* Makes the value the graph's own. */
static og_status copy_value(og_change *c, og_attr *attr) {
    OG_TRY(og_attr_check_value(attr, c->err));
    if (attr->kind == OG_KIND_TENSOR)
        return copy_tensor(c, &attr->value.tensor);
    if (attr->kind == OG_KIND_GRAPH)
        return og_copy_as_subgraph(c, attr->value.graph, &attr->value.graph);
    OG_NEED(c, og_attr_copy_value(c->graph->arena, attr));
    return OG_OK;
}

static const og_attr *find(const og_attr *attrs, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(attrs[i].name, name) == 0)
            return &attrs[i];
    return NULL;
}

static og_status read_attr(og_change *c, const og_op_def *op, const og_attr *attrs, size_t index,
                           og_attr *out) {
    *out = attrs[index];
    const char *name = out->name;
    if (name == NULL || name[0] == '\0')
        return og_fail(c->err, OG_INVALID_ARGUMENT, "attribute %zu has no name", index);
    const og_attr_spec *spec = og_attr_spec_of(op, name);
    if (spec == NULL && !out->is_internal)
        return og_fail(c->err, OG_INVALID_GRAPH, "unknown attribute '%s'", name);
    if (spec != NULL && out->is_internal)
        return og_fail(c->err, OG_INVALID_GRAPH, "attribute '%s' is the op's, so not internal",
                       name);
    if (find(attrs, index, name) != NULL)
        return og_fail(c->err, OG_INVALID_GRAPH, "attribute '%s' is given twice", name);
    if (spec != NULL)
        out->name = spec->name;
    else
        OG_TRY(og_copy_name(c, name, &out->name));
    const og_status status = copy_value(c, out);
    return status == OG_OK ? OG_OK : og_error_wrap(c->err, status, "attribute '%s'", name);
}

static size_t total_count(const og_node *node) {
    return (size_t)node->attrs.count + (size_t)node->attrs.internal_count;
}

/* Gives the node these attributes, with the internal ones moved to the end. */
static og_status replace_attrs(og_change *c, og_node *node, const og_attr *attrs, size_t count) {
    og_attr *items = OG_NEW(c->graph->arena, og_attr, count), *end = items;
    OG_NEED(c, items);
    for (size_t i = 0; i < count; i++)
        if (!attrs[i].is_internal)
            *end++ = attrs[i];
    const int own_count = (int)(end - items);
    for (size_t i = 0; i < count; i++)
        if (attrs[i].is_internal)
            *end++ = attrs[i];
    OG_WILL_CHANGE(c, node->attrs);
    node->attrs = (og_attrs){items, own_count, (int)count - own_count};
    OG_TRY(og_attrs_check(node, c->err));
    return og_mark_stale(c, node);
}

og_status og_merge_attrs(og_change *c, og_node *node, const og_attr *attrs, size_t count) {
    if (count == 0)
        return og_attrs_check(node, c->err);
    size_t total = total_count(node);
    if (attrs == NULL || count > OG_MAX_PORTS - total)
        return og_fail(c->err, OG_INVALID_ARGUMENT, "has %zu attributes%s", count,
                       attrs == NULL ? " at NULL" : "");
    og_attr *merged = OG_NEW(&c->scratch, og_attr, total + count);
    OG_NEED(c, merged);
    for (size_t i = 0; i < total; i++)
        merged[i] = node->attrs.items[i];
    for (size_t i = 0; i < count; i++) {
        OG_TRY(read_attr(c, node->op, attrs, i, &merged[total]));
        og_attr *earlier = (og_attr *)find(merged, total, merged[total].name);
        if (earlier != NULL)
            *earlier = merged[total];
        else
            total++;
    }
    return replace_attrs(c, node, merged, total);
}

/* Follows a change in how many outputs the attributes call for, from `before`. */
static og_status fit_outputs(og_change *c, og_node *node, int before) {
    const int count = og_called_for_outputs(node), old_count = node->output_count;
    if (count == before || count == 0)
        return OG_OK;
    for (int i = count; i < old_count; i++)
        OG_TRY(og_drop_output(c, node, i));
    OG_TRY(og_resize_outputs(c, node, count));
    for (int i = before > 0 ? (int)og_min(before, old_count) : old_count; i < count; i++) {
        og_value *value = node->outputs[i];
        if (value == NULL)
            OG_TRY(og_new_value(c, NULL, &value));
        OG_TRY(og_connect_output(c, node, i, value));
    }
    return OG_OK;
}

static og_status set_attrs(og_change *c, og_node *node, const og_attr *attrs, size_t count) {
    const int before = og_called_for_outputs(node);
    OG_TRY(og_merge_attrs(c, node, attrs, count));
    return fit_outputs(c, node, before);
}

og_status og_node_set_attrs(og_node *node, const og_attr *attrs, size_t count, og_error *err) {
    og_change c;
    OG_TRY(og_change_node(node, &c, err));
    return og_finish_change(&c, og_blame(&c, node, set_attrs(&c, node, attrs, count)));
}

static og_status remove_attr(og_change *c, og_node *node, const char *name) {
    if (name == NULL)
        return og_fail(c->err, OG_INVALID_ARGUMENT, "the attribute's name is NULL");
    const og_attr *attr = og_node_find_attr(node, name);
    if (attr == NULL)
        return OG_OK;
    const int before = og_called_for_outputs(node);
    const size_t total = total_count(node), index = (size_t)(attr - node->attrs.items);
    og_attr *rest = og_arena_copy(&c->scratch, node->attrs.items, total, sizeof *rest);
    OG_NEED(c, rest);
    memmove(rest + index, rest + index + 1, (total - index - 1) * sizeof *rest);
    OG_TRY(replace_attrs(c, node, rest, total - 1));
    return fit_outputs(c, node, before);
}

og_status og_node_remove_attr(og_node *node, const char *name, og_error *err) {
    og_change c;
    OG_TRY(og_change_node(node, &c, err));
    return og_finish_change(&c, og_blame(&c, node, remove_attr(&c, node, name)));
}

const og_attr *og_node_attrs(const og_node *node, size_t *out_count) {
    *out_count = total_count(node);
    return node->attrs.items;
}

const og_attr *og_node_find_attr(const og_node *node, const char *name) {
    return name != NULL ? find(node->attrs.items, total_count(node), name) : NULL;
}

bool og_node_get_attr(const og_node *node, const char *name, og_attr_value *out_value) {
    const og_attr *attr = og_node_find_attr(node, name);
    if (attr == NULL && (name == NULL || og_attr_spec_of(node->op, name) == NULL))
        return false;
    *out_value = attr != NULL ? attr->value : og_attr_get(node, name);
    return true;
}

bool og_has_subgraphs(const og_node *node) {
    for (int i = 0; i < node->attrs.count; i++)
        if (node->attrs.items[i].kind == OG_KIND_GRAPH)
            return true;
    return false;
}
