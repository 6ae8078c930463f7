/* Which opsets can say a node, and how. Sets of them are bits. */
#include "formats/onnx/export/exporter.h"

#include "base/arith.h"

#include <string.h>

/* The oldest that runtimes still read, and one that most do. */
enum { OLDEST_OPSET = 7, USUAL_OPSET = 21 };

static uint64_t opsets_from(int since, int until) {
    return ((uint64_t)1 << (until != 0 ? until : OG_NEWEST_OPSET + 1)) - ((uint64_t)1 << since);
}

typedef struct spelling {
    const char *domain, *op_type;
    const og_op_entry *entry;
    uint64_t opsets;
} spelling;

static void find_spelling(og_exporter *e, const og_op_def *op, spelling *found) {
    if (op->traits & (OG_TRAIT_CUSTOM | OG_TRAIT_INTERNAL))
        return;
    const char *domain = og_op_onnx_domain(op->name);
    if (domain != NULL) {
        *found = (spelling){domain, op->name + strlen(domain) + 1, .opsets = opsets_from(1, 0)};
        return;
    }
    found->op_type = og_export_text(e, "%.*s", (int)strcspn(op->name, "-"), op->name);
    for (int opset = 1; opset <= OG_NEWEST_OPSET && found->op_type != NULL; opset++) {
        const og_op_entry *entry = og_op_find_in_opset(found->op_type, opset);
        if (entry != NULL && entry->op == op) {
            found->entry = entry;
            found->opsets |= opsets_from(opset, opset + 1);
        }
    }
}

static const spelling *spelling_of(og_exporter *e, const og_op_def *op) {
    static const spelling none = {0};
    const og_key key = og_key_add((og_key){0}, (uintptr_t)op);
    spelling *found = og_map_get(&e->rows, key);
    if (found != NULL)
        return found;
    found = og_export_alloc(e, 1, sizeof *found);
    if (found == NULL || !og_export_need(e, og_map_put(&e->rows, key, found)))
        return &none;
    find_spelling(e, op, found);
    return found;
}

static const og_attr_span *span_of(const spelling *row, const char *attribute) {
    return row->entry != NULL ? og_op_entry_span(row->entry, attribute) : NULL;
}

/* Whether the attribute has become the op's second input. */
static bool has_moved(const og_attr_span *span) {
    return span->until != 0 &&
           (strcmp(span->name, "axes") == 0 || strcmp(span->name, "split") == 0 ||
            strcmp(span->name, "ratio") == 0);
}

static bool is_default(const og_node *node, const og_attr *attr) {
    const og_attr_spec *spec = og_attr_spec_of(node->op, attr->name);
    if (attr->kind == OG_KIND_STRING && spec->choices != NULL)
        return og_attr_choice(node, attr->name) == 0;
    return attr->kind == OG_KIND_INT && attr->value.i == spec->fallback.i;
}

static bool is_op(const og_node *node, const char *name) {
    return strcmp(node->op->name, name) == 0;
}

static bool has_string(const og_node *node, const char *name, const char *value) {
    const og_attr *attr = og_attr_find(node, name);
    return attr != NULL && strcmp(attr->value.string, value) == 0;
}

/* Rows take what any of their opsets does. These are the differences that no span shows. */
static uint64_t opsets_by_usage(const og_node *node) {
    if (is_op(node, "Attention") && og_input(node, 6) != NULL)
        return opsets_from(24, 0);
    if ((is_op(node, "QuantizeLinear") || is_op(node, "DequantizeLinear")) &&
        og_input_type(node, 1)->rank > 0 && og_input_type(node, 1)->dims[0] > 1)
        return opsets_from(13, 0); /* a scale for each channel, even along the default axis */
    if (is_op(node, "Pad"))
        return opsets_from(has_string(node, "mode", "wrap") ? 19 : og_input(node, 3) ? 18 : 1, 0);
    if (node->op == &og_op_batch_norm && node->output_count > 1 &&
        og_attr_int(node, "training_mode") == 0)
        return opsets_from(1, 14);
    if (node->op == &og_op_resize &&
        has_string(node, "coordinate_transformation_mode", "tf_half_pixel_for_nn"))
        return opsets_from(1, 13);
    return opsets_from(1, 0);
}

/* Those in which it means what it does here. */
static uint64_t faithful_opsets(og_exporter *e, const og_node *node) {
    const spelling *row = spelling_of(e, node->op);
    uint64_t opsets = row->opsets;
    for (int i = 0; row->entry != NULL && i < OG_MAX_ATTR_SPANS; i++) {
        const og_attr_span *span = &row->entry->attrs[i];
        const og_attr *attr = span->name != NULL ? og_attr_find(node, span->name) : NULL;
        if (span->name != NULL && has_moved(span))
            opsets &= opsets_from(og_input(node, 1) != NULL ? span->until : 1, 0);
        else if (attr != NULL && !is_default(node, attr))
            opsets &= opsets_from(span->since, span->until);
    }
    return opsets != 0 ? opsets & opsets_by_usage(node) : 0;
}

/* Those of them in which ONNX's checker takes it too. */
static uint64_t opsets_of(og_exporter *e, const og_node *node) {
    static const struct {
        const char *kind;
        int refused_since;
    } refused[] = {{"Upsample", 10},
                   {"Scatter", 11},
                   {"GroupNormalization-18", 18},
                   {"SimplifiedLayerNormalization", 1}};
    for (size_t i = 0; i < OG_COUNT_OF(refused); i++)
        if (is_op(node, refused[i].kind))
            return faithful_opsets(e, node) & opsets_from(1, refused[i].refused_since);
    return og_export_needs_recipe(node) ? 0 : faithful_opsets(e, node);
}

bool og_export_can_spell(og_exporter *e, const og_node *node) {
    return faithful_opsets(e, node) >> e->opset & 1;
}

bool og_export_is_standard(og_exporter *e, const og_node *node) {
    return opsets_of(e, node) >> e->opset & 1;
}

/* That is how an old form of an op is brought up to date. And no function can take a graph. */
bool og_export_prefers_inline(og_exporter *e, const og_node *node) {
    const spelling *row = spelling_of(e, node->op);
    if (row->domain != NULL)
        return e->options.inlines && og_export_can_expand(node);
    return !og_export_is_standard(e, node) &&
           (e->options.inlines || row->entry != NULL || og_export_shows_subgraphs(node));
}

static int first_opset_with(og_dtype dtype) {
    if (og_dtype_bits(dtype) == 6)
        return 28;
    if (og_dtype_bits(dtype) == 2)
        return 25;
    if (dtype == OG_F8_E8M0)
        return 24;
    if (dtype == OG_F4_E2M1)
        return 23;
    return dtype == OG_BF16 ? 22 : 1;
}

/* An old opset is better than an expansion for open shapes, provided that runtimes read it. */
static bool is_bound_to(og_exporter *e, const og_node *node, uint64_t opsets) {
    return !og_export_can_expand(node) &&
           (opsets >> OLDEST_OPSET != 0 || !og_export_can_inline(e, node));
}

/* An expansion is better than an opset that few runtimes read yet. */
static int opset_for(og_exporter *e, const og_node *node, uint64_t opsets) {
    const int oldest = opsets != 0 ? __builtin_ctzll(opsets) : OG_EXPANSIONS_OPSET;
    return oldest > OG_EXPANSIONS_OPSET && og_export_can_expand(node) &&
                   og_export_can_inline(e, node)
               ? OG_EXPANSIONS_OPSET
               : oldest;
}

typedef struct survey {
    int wanted;             /* the oldest that has all the ops and types */
    uint64_t common, bound; /* those that have all the nodes, and all that cannot be expanded */
} survey;

/* A branch that is never taken may be broken, but only in its types. */
static bool is_well_formed(og_exporter *e, const og_node *node) {
    if (e->status == OG_OK && !og_export_check(e, og_node_check(node, e->err)))
        og_error_prefix(e->err, "%s", og_node_text(node).text);
    return e->status == OG_OK;
}

static void survey_graph(og_exporter *e, const og_graph *graph, survey *s) {
    for (const og_node *node = graph->first; node != NULL && is_well_formed(e, node);
         node = node->next) {
        const uint64_t opsets = opsets_of(e, node);
        s->common &= opsets;
        if (opsets != 0 && is_bound_to(e, node, opsets))
            s->bound &= opsets;
        s->wanted = (int)og_max(s->wanted, opset_for(e, node, opsets));
        for (int i = 0; i < node->input_count + node->output_count; i++) {
            const og_value *value = i < node->input_count ? node->inputs[i].value
                                                          : node->outputs[i - node->input_count];
            if (value != NULL)
                s->wanted = (int)og_max(s->wanted, first_opset_with(value->type->dtype));
        }
        for (int i = 0; i < node->attrs.count; i++)
            if (node->attrs.items[i].kind == OG_KIND_GRAPH)
                survey_graph(e, node->attrs.items[i].value.graph, s);
    }
}

/* Nodes are brought up to date, unless the user's all still fit the original, or one cannot be. */
int og_export_choose_opset(og_exporter *e, const og_graph *graph, int64_t original) {
    const int came_in = original >= OLDEST_OPSET && original <= OG_NEWEST_OPSET ? (int)original : 0;
    survey s = {(int)og_max(came_in, USUAL_OPSET), opsets_from(1, 0), opsets_from(1, 0)};
    e->opset = OG_EXPANSIONS_OPSET;
    survey_graph(e, graph, &s);
    if (graph->editor != NULL && s.common >> came_in & 1)
        return came_in;
    const uint64_t older = s.common & s.bound & opsets_from(1, s.wanted + 1);
    return s.bound >> s.wanted & 1 || older == 0 ? s.wanted : 63 - __builtin_clzll(older);
}

static void add_as_input(og_exporter *e, og_doc_body *body, const og_attr *attr,
                         og_doc_node *spelled) {
    const float number = attr->kind == OG_KIND_FLOAT ? (float)attr->value.f : 0;
    const og_value *constant =
        attr->kind == OG_KIND_FLOAT
            ? og_export_constant(e, &(og_type){OG_F32}, &number)
            : og_export_constant(e, &(og_type){OG_I64, 1, {attr->value.ints.count}},
                                 attr->value.ints.data);
    spelled->inputs.count = 1;
    (void)OG_EXPORT_PUSH(e, &spelled->inputs, og_export_read(e, body, constant));
}

/* What a row takes, but ONNX's readers do not. One without effect loses its name. */
static og_attr respelled(og_exporter *e, const og_node *node, og_attr attr) {
    if (strcmp(attr.name, "sparse_value") == 0)
        attr.name = "value"; /* it has been made dense */
    else if (strncmp(node->op->name, "Cast", 4) == 0 && strcmp(attr.name, "saturate") == 0 &&
             !og_dtype_in(og_output_type(node, 0)->dtype, OG_DTYPES_F8))
        attr.name = NULL;
    if (node->op == &og_op_transpose) {
        const og_ints given = attr.value.ints;
        int64_t *perm = og_export_alloc(e, (size_t)given.count, sizeof *perm);
        for (int64_t i = 0; perm != NULL && i < given.count; i++)
            perm[i] = given.data[i] < 0 ? given.data[i] + given.count : given.data[i];
        attr.value.ints.data = perm;
    }
    return attr;
}

void og_export_spell(og_exporter *e, og_doc_body *body, const og_node *node, og_doc_node *spelled) {
    const spelling *row = spelling_of(e, node->op);
    spelled->domain = row->domain;
    spelled->op_type = row->op_type;
    for (int i = 0; i < node->attrs.count && e->status == OG_OK; i++) {
        const og_attr_span *span = span_of(row, node->attrs.items[i].name);
        const og_attr attr = respelled(e, node, node->attrs.items[i]);
        if (span == NULL || opsets_from(span->since, span->until) >> e->opset & 1) {
            if (is_op(node, "Optional"))
                (void)OG_EXPORT_PUSH(e, &spelled->attributes,
                                     (og_doc_attribute){attr, .is_dtype = true});
            else if (attr.name != NULL && attr.kind != OG_KIND_GRAPH)
                og_export_attribute(e, spelled, attr);
        } else if (has_moved(span) && og_input(node, 1) == NULL) {
            add_as_input(e, body, &attr, spelled);
        }
    }
    if (is_op(node, "Split") && e->opset >= span_of(row, "num_outputs")->since &&
        og_input(node, 1) == NULL && !og_attr_find(node, "split") &&
        !og_attr_find(node, "num_outputs"))
        og_export_attribute(e, spelled, (og_attr)OG_INT_ATTR("num_outputs", node->output_count));
}
