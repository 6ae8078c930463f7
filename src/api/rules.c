/* Listing rules, and registering a caller's. */
#include "base/abi.h"
#include "engines/cpu/engine.h"
#include "ops/given.h"
#include "ops/ops.h"
#include "passes/rule.h"

#include <string.h>

const char *og_rule_name_at(og_context *context, size_t index) {
    for (const og_registration *entry = og_first_registration(context, OG_REGISTER_RULES);
         entry != NULL; entry = entry->next)
        if (index-- == 0)
            return entry->name;
    const og_rule *const *rule = og_rules;
    while (*rule != NULL && index-- > 0)
        rule++;
    return *rule != NULL ? (*rule)->name : NULL;
}

/* Sessions switch rules and knobs off by the same list of names. */
static bool is_built_in(const char *name) {
    for (size_t i = 0; og_rules[i] != NULL; i++)
        if (strcmp(og_rules[i]->name, name) == 0)
            return true;
    for (size_t i = 0; i < og_cpu_engine.knob_count; i++)
        if (strcmp(og_cpu_engine.knobs[i]->name, name) == 0)
            return true;
    return false;
}

static bool has_only_shape_inputs(const og_op_def *op) {
    return op->inputs.max < 32 && op->shape_inputs == OG_INPUT_BIT(op->inputs.max) - 1;
}

/* NULL if rules do meet the op's nodes. */
static const char *why_never_met(const og_op_def *op) {
    if (op->traits & OG_TRAIT_EFFECT)
        return "it has effects";
    if (op->traits & OG_TRAIT_INLINE)
        return "it is replaced by other ops before rules apply";
    if ((op->traits & OG_TRAIT_READS_ONLY_TYPES) || has_only_shape_inputs(op))
        return "it is folded into a constant before rules apply";
    return NULL;
}

static og_status read_roots(const og_custom_rule *given, og_registered_rule *rule, og_error *err) {
    if (given->root_count == 0 || given->roots == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "has no roots");
    if (given->root_count > OG_MAX_PORTS)
        return og_fail(err, OG_INVALID_ARGUMENT, "has over 2^24 roots");
    rule->roots = OG_NEW(&rule->entry.arena, const og_op_def *, given->root_count + 1);
    if (rule->roots == NULL)
        return og_fail_no_memory(err);
    for (size_t i = 0; i < given->root_count; i++) {
        OG_TRY(og_op_find_listed(rule->rewrite.context, given->roots[i], &rule->roots[i], err));
        const char *reason = why_never_met(rule->roots[i]);
        if (reason != NULL)
            return og_fail(err, OG_UNSUPPORTED, "%s cannot be a root: %s", given->roots[i], reason);
    }
    return OG_OK;
}

static og_status add_rule(og_context *context, const og_custom_rule *given,
                          og_registered_rule *rule, og_error *err) {
    OG_TRY(og_read_given_name(&rule->entry.arena, given->name, &rule->entry.name, err));
    if (given->rewrite == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "rewrite is NULL");
    rule->numerics = given->is_bit_exact ? OG_BIT_EXACT : OG_ROUNDS_DIFFERENTLY;
    rule->rewrite = (og_rewrite){context, given->rewrite, given->state};
    OG_TRY(read_roots(given, rule, err));
    if (is_built_in(given->name))
        return og_fail(err, OG_INVALID_ARGUMENT, "is built in");
    if (!og_add_registration(context, OG_REGISTER_RULES, &rule->entry))
        return og_fail(err, OG_INVALID_ARGUMENT, "is already registered");
    return OG_OK;
}

og_status og_register_rule(og_context *context, const og_custom_rule *rule, og_error *err) {
    og_custom_rule given;
    OG_TRY(og_read_struct("og_custom_rule", rule, &given, sizeof given, err));
    OG_TRY(og_context_resolve(&context, err));
    og_arena arena = {.allocator = &context->allocator};
    og_registered_rule *registered = OG_NEW(&arena, og_registered_rule, 1);
    if (registered == NULL)
        return og_fail_no_memory(err);
    registered->entry.arena = arena;
    const og_status status = add_rule(context, &given, registered, err);
    if (status == OG_OK)
        return OG_OK;
    og_arena_release(&registered->entry.arena);
    return og_error_wrap(err, status, "rule '%s'", given.name != NULL ? given.name : "");
}
