#include "passes/rules.h"

const og_rule *const og_rules[] = {
    &og_rule_drop_identity,
    &og_rule_cancel_transposes,
    &og_rule_power_to_product,
    &og_rule_integer_product_to_float,
    &og_rule_gelu,
    &og_rule_silu,
    &og_rule_log_softmax,
    &og_rule_layer_norm,
    &og_rule_rms_norm,
    &og_rule_group_norm,
    &og_rule_affine_into_norm,
    &og_rule_batch_norm_into_conv,
    &og_rule_stripe_convolutions,
    &og_rule_rotary,
    &og_rule_attention,
    &og_rule_group_heads,
    &og_rule_conversion_into_attention,
    &og_rule_integer_product,
    &og_rule_coded_weights,
    &og_rule_half_product,
    &og_rule_gather_narrow,
    &og_rule_pool_bytes,
    &og_rule_keep_quantized,
    &og_rule_gather_to_slice,
    &og_rule_elementwise_before_view,
    &og_rule_cast_across_view,
    NULL,
};

bool og_rulebook_init(og_rulebook *book, const og_context *context, og_arena *arena) {
    *book = (og_rulebook){0};
    for (const og_registration *entry = og_first_registration(context, OG_REGISTER_RULES);
         entry != NULL; entry = entry->next)
        if (!OG_PUSH(arena, &book->registered, (const og_registered_rule *)entry))
            return false;
    book->count = book->registered.count + OG_COUNT_OF(og_rules) - 1;
    book->is_disabled = OG_NEW(arena, bool, book->count);
    return book->is_disabled != NULL;
}

const char *og_rule_name(const og_rulebook *book, size_t number) {
    return number < book->registered.count ? book->registered.items[number]->entry.name
                                           : og_rules[number - book->registered.count]->name;
}
