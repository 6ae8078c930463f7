#include "ops/family.h"

#include <string.h>

static const og_op_entry *const families[] = {
    og_activation_ops,    og_arithmetic_ops, og_assembling_ops, og_control_ops,
    og_convolution_ops,   og_generating_ops, og_indexing_ops,   og_matrix_ops,
    og_normalisation_ops, og_pooling_ops,    og_reduction_ops,  og_reshaping_ops,
    og_resizing_ops,      og_softmax_ops,    og_strided_ops,    og_unary_ops,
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

const og_op_def *og_op_find(const og_context *context, const char *name) {
    (void)context;
    for (size_t i = 0; i < OG_COUNT_OF(families); i++)
        for (const og_op_entry *entry = families[i]; entry->op != NULL; entry++)
            if (entry->op->name[0] == name[0] && strcmp(entry->op->name, name) == 0)
                return entry->op;
    return NULL;
}
