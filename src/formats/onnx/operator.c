/* Matching a file's op types and attributes with the registry's rows. */
#include "formats/onnx/importer.h"

#include <stdio.h>
#include <string.h>

bool og_onnx_is_default_domain(const char *domain) {
    return domain[0] == '\0' || strcmp(domain, "ai.onnx") == 0;
}

og_key og_onnx_op_key(const og_onnx_node *node) {
    const og_key key = og_key_add_text(og_key_of_text(node->op_type),
                                       og_onnx_is_default_domain(node->domain) ? "" : node->domain);
    return og_key_add_bytes(key, node->overload, strlen(node->overload));
}

const og_op_entry *og_onnx_entry_of(const og_importer *im, const og_onnx_node *node) {
    return og_map_get(&im->entries, og_onnx_op_key(node));
}

/* The names of the unknown ops, as many as a message has room for. */
typedef struct unknown_ops {
    char text[1800];
    size_t length, count, listed;
} unknown_ops;

static void list_unknown(const og_importer *im, const og_onnx_node *node, unknown_ops *unknown) {
    const bool standard = og_onnx_is_default_domain(node->domain);
    char note[48] = "";
    if (standard && og_op_find_in_opset(node->op_type, OG_NEWEST_OPSET) != NULL)
        snprintf(note, sizeof note, " (in opset %" PRId64 ")", im->opset);
    const size_t room = sizeof unknown->text - unknown->length;
    const size_t length = (size_t)snprintf(
        unknown->text + unknown->length, room, "%s%.100s%s%.100s%s%.100s%s",
        unknown->listed > 0 ? ", " : "", standard ? "" : node->domain, standard ? "" : ".",
        node->op_type, node->overload[0] != '\0' ? ":" : "", node->overload, note);
    unknown->count++;
    if (length < room) {
        unknown->length += length;
        unknown->listed++;
    }
    unknown->text[unknown->length] = '\0';
}

/* ONNX Runtime had LayerNormalization before ONNX did, and writes it into models of any opset. */
static const og_op_entry *find_standard(const og_importer *im, const char *op_type) {
    const bool came_early = strcmp(op_type, og_op_layer_norm.name) == 0;
    return og_op_find_in_opset(op_type, came_early ? og_max(im->opset, 17) : im->opset);
}

/* Such an op's kind starts with its domain, which has only one version. */
static const og_op_entry *find_in_other_domain(const og_onnx_node *node) {
    char kind[128];
    snprintf(kind, sizeof kind, "%s.%s", node->domain, node->op_type);
    const char *known = og_op_onnx_domain(kind);
    const bool is_known = known != NULL && strcmp(known, node->domain) == 0;
    return is_known && node->overload[0] == '\0' ? og_op_find_entry(kind) : NULL;
}

static bool is_standard(const og_onnx_node *node) {
    return og_onnx_is_default_domain(node->domain) && node->overload[0] == '\0';
}

og_status og_onnx_find_entry(og_importer *im, const og_onnx_node *node,
                             const og_op_entry **out_entry) {
    const og_op_entry own = {og_onnx_own_op(im, node)};
    *out_entry = is_standard(node) ? find_standard(im, node->op_type) : find_in_other_domain(node);
    if (own.op != NULL && (*out_entry = og_arena_copy(&im->scratch, &own, 1, sizeof own)) == NULL)
        return og_fail_no_memory(im->err);
    return OG_OK;
}

static og_status look_up(og_importer *im, const og_onnx_node *node, unknown_ops *unknown) {
    static const og_op_entry no_entry = {0};
    if (is_standard(node) && im->opset == 0)
        return og_fail(im->err, OG_INVALID_FILE,
                       "the file may be truncated: it does not say which opset its ops are from");
    const og_op_entry *entry = NULL;
    OG_TRY(og_onnx_find_entry(im, node, &entry));
    if (entry == NULL)
        list_unknown(im, node, unknown);
    if (!og_map_put(&im->entries, og_onnx_op_key(node),
                    (void *)(entry != NULL ? entry : &no_entry)))
        return og_fail_no_memory(im->err);
    return OG_OK;
}

static og_status look_up_all(og_importer *im, const og_onnx_graph *graph, unknown_ops *unknown) {
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const og_onnx_node *node = &graph->nodes.items[i];
        if (og_onnx_entry_of(im, node) == NULL)
            OG_TRY(look_up(im, node, unknown));
        for (size_t j = 0; j < node->attributes.count; j++)
            if (node->attributes.items[j].g != NULL)
                OG_TRY(look_up_all(im, node->attributes.items[j].g, unknown));
    }
    return OG_OK;
}

og_status og_onnx_find_ops(og_importer *im, const og_onnx_graph *graph) {
    unknown_ops unknown = {0};
    OG_TRY(look_up_all(im, graph, &unknown));
    if (unknown.count == 0)
        return OG_OK;
    og_error_set(im->err, OG_UNSUPPORTED, "%zu unsupported op%s: %s%s", unknown.count,
                 unknown.count == 1 ? "" : "s", unknown.text,
                 unknown.listed < unknown.count ? ", ..." : "");
    if (im->opset > OG_NEWEST_OPSET)
        og_error_prefix(im->err, "opset %d is the newest that is known", OG_NEWEST_OPSET);
    return OG_UNSUPPORTED;
}

/* The first IR version left the type out, which then is what the op expects. */
static og_attr_kind kind_of(const og_onnx_attribute *source, og_attr_kind expected) {
    static const og_attr_kind kinds[] = {[OG_ONNX_FLOAT] = OG_KIND_FLOAT,
                                         [OG_ONNX_INT] = OG_KIND_INT,
                                         [OG_ONNX_STRING] = OG_KIND_STRING,
                                         [OG_ONNX_TENSOR] = OG_KIND_TENSOR,
                                         [OG_ONNX_GRAPH] = OG_KIND_GRAPH,
                                         [OG_ONNX_FLOATS] = OG_KIND_FLOATS,
                                         [OG_ONNX_INTS] = OG_KIND_INTS,
                                         [OG_ONNX_STRINGS] = OG_KIND_STRINGS,
                                         [OG_ONNX_SPARSE_TENSOR] = OG_KIND_TENSOR,
                                         [OG_ONNX_TYPE_PROTO] = OG_KIND_INT};
    if (source->type == OG_ONNX_UNDEFINED)
        return expected;
    return (uint64_t)source->type < OG_COUNT_OF(kinds) ? kinds[source->type]
                                                       : kinds[OG_ONNX_UNDEFINED];
}

static og_status read_ints(og_importer *im, const og_wire_runs *runs, og_ints *out_ints) {
    const int64_t count = og_varints_count(runs);
    int64_t *items = OG_NEW(im->root->arena, int64_t, count);
    if (items == NULL)
        return og_fail_no_memory(im->err);
    *out_ints = (og_ints){items, count};
    for (og_varints varints = {runs}; og_varints_next(&varints, items);)
        items++;
    return OG_OK;
}

static og_status read_floats(og_importer *im, const og_wire_runs *runs, og_floats *out_floats) {
    const int64_t count = (int64_t)(og_wire_runs_size(runs) / sizeof(float));
    float *given = OG_NEW(&im->scratch, float, count);
    double *items = OG_NEW(im->root->arena, double, count);
    if (given == NULL || items == NULL)
        return og_fail_no_memory(im->err);
    og_wire_runs_join(runs, given);
    for (int64_t i = 0; i < count; i++)
        items[i] = given[i];
    *out_floats = (og_floats){items, count};
    return OG_OK;
}

static og_status read_string(og_importer *im, og_bytes given, const char **out_string) {
    *out_string = og_arena_string(im->root->arena, given.data, given.size);
    if (*out_string == NULL)
        return og_fail_no_memory(im->err);
    if (strlen(*out_string) != given.size)
        return og_fail(im->err, OG_INVALID_GRAPH, "contains a zero byte");
    return OG_OK;
}

static og_status read_strings(og_importer *im, const og_onnx_names *given,
                              og_strings *out_strings) {
    const char **items = OG_NEW(im->root->arena, const char *, given->count);
    if (items == NULL)
        return og_fail_no_memory(im->err);
    for (size_t i = 0; i < given->count; i++)
        OG_TRY(read_string(im, (og_bytes){given->items[i], strlen(given->items[i])}, &items[i]));
    *out_strings = (og_strings){items, (int64_t)given->count};
    return OG_OK;
}

static og_status read_tensor(og_importer *im, const og_onnx_attribute *source,
                             const og_tensor **out_tensor) {
    const og_literal *literal = NULL;
    if (source->sparse_tensor != NULL)
        OG_TRY(og_onnx_read_sparse_tensor(im, source->sparse_tensor, &literal));
    else if (source->t != NULL)
        OG_TRY(og_onnx_read_tensor(im, source->t, &literal));
    else
        return og_fail(im->err, OG_INVALID_GRAPH, "has no tensor");
    *out_tensor = og_tensor_of(im->root->arena, literal);
    return *out_tensor != NULL ? OG_OK : og_fail_no_memory(im->err);
}

static og_status read_dtype(og_importer *im, const og_onnx_type *source, int64_t *out_dtype) {
    og_type type;
    OG_TRY(og_onnx_read_type(im, source, &type));
    *out_dtype = type.dtype;
    return OG_OK;
}

static og_status read_value(og_importer *im, const og_onnx_attribute *source, og_attr_kind kind,
                            og_attr_value *value) {
    if (source->ref_attr_name[0] != '\0')
        return og_fail(im->err, OG_INVALID_GRAPH, "refers to '%s', outside a function",
                       source->ref_attr_name);
    switch (kind) {
    case OG_KIND_INT:
        value->i = source->i;
        return source->tp != NULL ? read_dtype(im, source->tp, &value->i) : OG_OK;
    case OG_KIND_FLOAT:
        value->f = source->f;
        return OG_OK;
    case OG_KIND_STRING:
        return read_string(im, source->s, &value->string);
    case OG_KIND_INTS:
        return read_ints(im, &source->ints, &value->ints);
    case OG_KIND_FLOATS:
        return read_floats(im, &source->floats, &value->floats);
    case OG_KIND_STRINGS:
        return read_strings(im, &source->strings, &value->strings);
    case OG_KIND_TENSOR:
        return read_tensor(im, source, &value->tensor);
    case OG_KIND_GRAPH:
        return source->g != NULL ? OG_OK : og_fail(im->err, OG_INVALID_GRAPH, "has no graph");
    default:
        return og_fail(im->err, OG_INVALID_GRAPH, "cannot be of type %" PRId64, source->type);
    }
}

og_status og_onnx_read_attribute(og_importer *im, const og_op_entry *entry,
                                 const og_onnx_attribute *source, og_attr *out_attr) {
    const og_attr_spec *spec = og_attr_spec_of(entry->op, source->name);
    const og_attr_span *span = og_op_entry_span(entry, source->name);
    *out_attr = (og_attr){0};
    if (span != NULL ? im->opset < span->since || (span->until != 0 && im->opset >= span->until)
                     : spec == NULL)
        return og_fail(im->err, OG_UNSUPPORTED, "attribute '%s' is %s in opset %" PRId64,
                       source->name,
                       span != NULL ? "not part of the op" : "unknown or not supported", im->opset);
    if (spec == NULL)
        return OG_OK;
    *out_attr = (og_attr){spec->name, kind_of(source, spec->kind)};
    const og_status status = read_value(im, source, out_attr->kind, &out_attr->value);
    if (status != OG_OK)
        return og_error_wrap(im->err, status, "attribute '%s'", source->name);
    return og_onnx_restore_bools(im, spec->kind, out_attr);
}
