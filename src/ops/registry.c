/* Finding rows, and the public view of them. */
#include "ops/family.h"

#include "base/abi.h"
#include "ops/custom.h"
#include "ops/flow/flow.h"
#include "ops/microsoft/microsoft.h"
#include "ops/onednn/onednn.h"
#include "ops/quantized/quantized.h"
#include "ops/recurrent/recurrent.h"
#include "ops/signal/signal.h"
#include "ops/transformer/transformer.h"
#include "ops/vision/vision.h"

#include <string.h>

static const og_op_entry *const families[] = {
    og_activation_ops,     og_arithmetic_ops,       og_assembling_ops,     og_bitwise_ops,
    og_control_ops,        og_convolution_ops,      og_cumulative_ops,     og_determinant_ops,
    og_einsum_ops,         og_generating_ops,       og_indexing_ops,       og_loss_ops,
    og_matrix_ops,         og_normalisation_ops,    og_pooling_ops,        og_position_ops,
    og_random_ops,         og_reduction_ops,        og_reshaping_ops,      og_resizing_ops,
    og_softmax_ops,        og_strided_ops,          og_unary_ops,          og_vector_norm_ops,
    og_gradient_ops,       OG_SIGNAL_FAMILIES,      OG_VISION_FAMILIES,    OG_FLOW_FAMILIES,
    OG_RECURRENT_FAMILIES, OG_QUANTIZED_FAMILIES,   OG_MICROSOFT_FAMILIES, OG_ONEDNN_FAMILIES,
    og_hipdnn_ops,         OG_TRANSFORMER_FAMILIES, og_ngram_ops,
};

static bool is_form_of(const og_op_def *op, const char *name, size_t length) {
    return strncmp(op->name, name, length) == 0 && strcspn(op->name, "-") == length;
}

const og_op_entry *og_op_find_in_opset(const char *name, int64_t opset) {
    if (opset > OG_NEWEST_OPSET)
        return NULL;
    const size_t length = strlen(name);
    const og_op_entry *latest = NULL;
    for (size_t i = 0; i < OG_COUNT_OF(families); i++)
        for (const og_op_entry *entry = families[i]; entry->op != NULL; entry++)
            if (entry->since > (latest ? latest->since : 0) && entry->since <= opset &&
                is_form_of(entry->op, name, length))
                latest = entry;
    return latest;
}

const og_attr_span *og_op_entry_span(const og_op_entry *entry, const char *name) {
    for (int i = 0; i < OG_MAX_ATTR_SPANS && entry->attrs[i].name != NULL; i++)
        if (strcmp(entry->attrs[i].name, name) == 0)
            return &entry->attrs[i];
    return NULL;
}

const char *og_op_onnx_domain(const char *kind) {
    static const char *const domains[] = {OG_MICROSOFT_DOMAIN, OG_PREVIEW_DOMAIN};
    for (size_t i = 0; i < OG_COUNT_OF(domains); i++)
        if (strncmp(kind, domains[i], strlen(domains[i])) == 0 && kind[strlen(domains[i])] == '.')
            return domains[i];
    return NULL;
}

const og_op_entry *og_op_find_entry(const char *kind) {
    for (size_t i = 0; i < OG_COUNT_OF(families); i++)
        for (const og_op_entry *entry = families[i]; entry->op != NULL; entry++)
            if (strcmp(entry->op->name, kind) == 0)
                return entry;
    return NULL;
}

typedef bool op_test(const og_op_def *op, void *state);

/* The first row that passes, of the built-in ones and then the context's; NULL if none does. */
static inline const og_op_def *find_op(const og_context *context, op_test *passes, void *state) {
    for (size_t i = 0; i < OG_COUNT_OF(families); i++)
        for (const og_op_entry *entry = families[i]; entry->op != NULL; entry++)
            if (passes(entry->op, state))
                return entry->op;
    for (const og_registration *entry = og_first_registration(context, OG_REGISTER_OPS);
         entry != NULL; entry = entry->next)
        if (passes(&((const og_custom_row *)entry)->row, state))
            return &((const og_custom_row *)entry)->row;
    return NULL;
}

static bool has_name(const og_op_def *op, void *state) {
    const char *name = state;
    return op->name[0] == name[0] && strcmp(op->name, name) == 0;
}

const og_op_def *og_op_find(const og_context *context, const char *name) {
    return find_op(context, has_name, (void *)name);
}

static bool is_listed(const og_op_def *op) {
    return op != NULL && !(op->traits & OG_TRAIT_INTERNAL);
}

og_status og_op_find_listed(const og_context *context, const char *kind, const og_op_def **out_op,
                            og_error *err) {
    if (kind == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "the op's kind is NULL");
    const og_op_def *op = og_op_find(context, kind);
    if (!is_listed(op))
        return og_fail(err, OG_UNSUPPORTED,
                       op == NULL ? "no op '%s' is registered" : "only the compiler makes '%s' ops",
                       kind);
    *out_op = op;
    return OG_OK;
}

typedef struct listing {
    const char **kinds;
    size_t count, capacity;
} listing;

static bool list_kind(const og_op_def *op, void *state) {
    listing *list = state;
    if (is_listed(op) && list->count++ < list->capacity)
        list->kinds[list->count - 1] = op->name;
    return false;
}

size_t og_op_kinds(og_context *context, const char **out_kinds, size_t capacity) {
    listing list = {out_kinds, 0, capacity};
    find_op(context, list_kind, &list);
    return list.count;
}

typedef struct name_search {
    int64_t id;
    const char *name;
} name_search;

static bool knows_id(const og_op_def *op, void *state) {
    name_search *search = state;
    search->name = is_listed(op) ? op->name : NULL;
    for (size_t i = 0; search->name != NULL && og_name_id(search->name) != search->id; i++) {
        const og_attr_spec *spec = og_attr_spec_at(op, i);
        search->name = spec != NULL ? spec->name : NULL;
    }
    return search->name != NULL;
}

const char *og_name_from_id(og_context *context, int64_t id) {
    name_search search = {id};
    find_op(context, knows_id, &search);
    return search.name;
}

static size_t count_attrs(const og_op_def *op) {
    size_t count = 0;
    while (og_attr_spec_at(op, count) != NULL)
        count++;
    return count;
}

static size_t most_ports(int max) {
    return max == OG_VARIADIC ? OG_ANY_COUNT : (size_t)max;
}

bool og_op_get_schema(og_context *context, const char *kind, og_op_schema *out_schema) {
    const og_op_def *op = NULL;
    if (og_op_find_listed(context, kind, &op, NULL) != OG_OK)
        return false;
    const og_op_schema schema = {.kind = op->name,
                                 .min_inputs = (size_t)op->inputs.min,
                                 .max_inputs = most_ports(op->inputs.max),
                                 .min_outputs = (size_t)op->outputs.min,
                                 .max_outputs = most_ports(op->outputs.max),
                                 .attr_count = count_attrs(op),
                                 .fusion = og_fusion_of(op),
                                 .has_effects = (op->traits & OG_TRAIT_EFFECT) != 0,
                                 .is_custom = (op->traits & OG_TRAIT_CUSTOM) != 0};
    og_write_struct(out_schema, &schema, sizeof schema);
    return true;
}

bool og_op_get_attr_schema(og_context *context, const char *kind, size_t index,
                           og_attr_schema *out_schema) {
    const og_op_def *op = NULL;
    if (og_op_find_listed(context, kind, &op, NULL) != OG_OK || index >= count_attrs(op))
        return false;
    const og_attr_spec *spec = og_attr_spec_at(op, index);
    og_attr_schema schema = {.name = spec->name,
                             .kind = spec->kind,
                             .is_required = spec->required,
                             .default_value = spec->fallback,
                             .choices = spec->choices};
    if (spec->choices != NULL)
        schema.default_value.string = spec->choices[0];
    og_write_struct(out_schema, &schema, sizeof schema);
    return true;
}
