#include "passes/subset.h"

static bool lists_rule(const og_rule *const *rules, const og_rule *rule) {
    for (const og_rule *const *each = rules; each != NULL && *each != NULL; each++)
        if (*each == rule)
            return true;
    return false;
}

og_status og_rewrite_by(og_graph *graph, const og_rule *const *rules, og_stays_whole *stays_whole,
                        const void *state, og_error *err) {
    og_rulebook book = {0};
    while (og_rules[book.count] != NULL)
        book.count++;
    book.is_disabled = OG_NEW(graph->arena, bool, book.count);
    og_rewriting w = {graph, &book, OG_NEW(graph->arena, size_t, book.count), .err = err};
    if (book.is_disabled == NULL || w.fired == NULL)
        return og_fail_no_memory(err);
    for (size_t i = 0; i < book.count; i++)
        book.is_disabled[i] = !lists_rule(rules, og_rules[i]);
    OG_TRY(og_expand_composites(&w, stays_whole, state));
    OG_TRY(og_apply_rules(&w, OG_PHASE_RECOGNISE));
    return og_expand_composites(&w, stays_whole, state);
}
