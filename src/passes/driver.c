/* The sweep that both rules and expansions go through. */
#include "passes/rule.h"

#include <stdio.h>

/* Rules that undo each other would never end, and the graph is right after any number of steps. So
 * a sweep has only so many, and lest one place use them up, registered rules are not offered what
 * is this far from the nodes that the caller wrote. */
enum { MOST_GENERATIONS = 16, SPARE_STEPS = 1024 };

typedef struct sweep {
    og_rewriting *w;
    const og_phase *phase;       /* NULL if no built-in rules apply */
    og_stays_whole *stays_whole; /* NULL if nothing expands */
    const void *state;
    int64_t steps_left;
    int first_new; /* the index from which on nodes were built for the one at hand */
    og_value *replacement;
    og_builder b;
    og_arena scratch;
    og_evaluator evaluator;
    OG_ARRAY(og_node *) doomed;
} sweep;

/* No pattern has as many sources, but a chain that is folded link by link would copy and search
 * ever longer lists. */
static bool has_room_for(const og_source *list, const og_node *node) {
    enum { MOST_SOURCES = 128 };
    int length = 0;
    for (; list != NULL && list->node != node; list = list->next)
        length++;
    return list == NULL && length < MOST_SOURCES;
}

/* Nodes are removed from the last to the first, so the earliest source ends up in front. */
static void inherit_sources(og_builder *b, og_node *heir, const og_node *removed) {
    for (const og_source *source = removed->sources; source != NULL; source = source->next) {
        if (!has_room_for(heir->sources, source->node))
            continue;
        og_source *link = og_build_alloc(b, 1, sizeof *link);
        if (link == NULL)
            return;
        *link = (og_source){source->node, heir->sources};
        heir->sources = link;
    }
}

/* Removes the node and all that only it read. `heir`, unless NULL, now stands for them. */
static void remove_with_ancestors(sweep *s, og_node *root, og_node *heir) {
    og_ir_remove_node(s->b.graph, root);
    for (og_node *node = root;; node = s->doomed.items[--s->doomed.count]) {
        if (heir != NULL && !og_node_is_constant(node))
            inherit_sources(&s->b, heir, node);
        for (int i = 0; i < node->input_count; i++) {
            og_node *producer = node->inputs[i].value ? node->inputs[i].value->producer : NULL;
            if (producer == NULL || producer->removed || !og_node_is_dead(producer))
                continue;
            og_ir_remove_node(s->b.graph, producer);
            if (!OG_PUSH(&s->scratch, &s->doomed, producer))
                og_build_check(&s->b, og_fail_no_memory(s->b.err));
        }
        if (s->doomed.count == 0)
            return;
    }
}

/* Puts `replacements` in the place of the node's outputs, of which unread ones need none. Returns
 * the node at which the sweep goes on. */
static og_node *replace(sweep *s, og_node *node, og_value *const *replacements) {
    og_builder *b = &s->b;
    og_node *heir = NULL;
    for (int i = node->output_count - 1; i >= 0 && b->status == OG_OK; i--) {
        if (node->outputs[i] == NULL || replacements[i] == NULL)
            continue;
        if (!og_same_type(node->outputs[i]->type, replacements[i]->type)) {
            b->status = og_fail(b->err, OG_INVALID_GRAPH, "%s: rewriting changed output %d's type",
                                og_node_text(node).text, i);
            break;
        }
        og_ir_replace_uses(node->outputs[i], replacements[i]);
        heir = replacements[i]->producer;
    }
    if (b->status != OG_OK)
        return NULL;
    og_node *next = node->next;
    remove_with_ancestors(s, node, heir != NULL && heir->index >= s->first_new ? heir : NULL);
    for (og_node *earlier = next != NULL ? next->previous : b->graph->last;
         earlier != NULL && earlier->index >= s->first_new; earlier = earlier->previous)
        next = earlier;
    return next;
}

/* NULL once the builder has failed. */
static og_value **new_replacements(sweep *s, const og_node *node) {
    return og_build_alloc(&s->b, (size_t)node->output_count, sizeof(og_value *));
}

static bool names_root(const og_rule *rule, const og_op_def *op) {
    for (int i = 0; i < OG_MAX_RULE_ROOTS; i++)
        if (rule->roots[i] == op)
            return true;
    return false;
}

bool og_is_rule_root(const og_node *node) {
    for (int i = 0; og_rules[i] != NULL; i++)
        if (names_root(og_rules[i], node->op))
            return true;
    return false;
}

static bool is_root_of(const og_rule *rule, const og_node *node) {
    return (node->output_count == 1 || rule->replaces_all_outputs) &&
           (names_root(rule, node->op) || (rule->root_traits & node->op->traits) != 0);
}

/* Built-in rules look at the types for themselves. */
static bool suits_numerics(const og_registered_rule *rule, const og_node *node) {
    for (int i = 0; i < node->output_count && rule->numerics != OG_BIT_EXACT; i++) {
        const og_dtype dtype = node->outputs[i] ? og_output_type(node, i)->dtype : OG_F32;
        if (og_dtype_is_float(dtype) && dtype != OG_F32)
            return false;
    }
    return true;
}

static bool is_offered(const og_registered_rule *rule, const og_node *node) {
    const og_op_def *const *root = rule->roots;
    while (*root != NULL && *root != node->op)
        root++;
    return *root != NULL && suits_numerics(rule, node);
}

static void count_firing(const sweep *s, size_t number, const og_node *root) {
    s->w->fired[number]++;
    const og_tracer *tracer = &s->w->book->tracer;
    if (tracer->trace == NULL)
        return;
    const og_node *first = root;
    while (first->previous != NULL && first->previous->index >= s->first_new)
        first = first->previous;
    char message[sizeof(og_error)];
    size_t used = (size_t)snprintf(message, sizeof message, "%s %s", og_node_text(root).text,
                                   first == root ? "is dropped" : "becomes");
    for (const og_node *node = first; node != root && used < sizeof message; node = node->next)
        used += (size_t)snprintf(message + used, sizeof message - used, "%s%s",
                                 node == first ? " " : "+", node->op->name);
    tracer->trace(tracer->state, og_rule_name(s->w->book, number), message);
}

/* These four give the node's replacements; NULL if there are none, or the builder has failed. */

static og_value **try_registered_rules(sweep *s, const og_node *node) {
    const og_rulebook *book = s->w->book;
    og_value **replacements = NULL;
    for (size_t i = 0; i < book->registered.count; i++) {
        const og_registered_rule *rule = book->registered.items[i];
        if (book->is_disabled[i] || !is_offered(rule, node))
            continue;
        if (replacements == NULL && (replacements = new_replacements(s, node)) == NULL)
            return NULL;
        bool declined = false;
        if (og_run_rewrite(&s->b, &rule->rewrite, node, replacements, &declined) != OG_OK) {
            og_error_prefix(s->b.err, "rule '%s' at %s", rule->entry.name, og_node_text(node).text);
            return NULL;
        }
        if (!declined) {
            count_firing(s, i, node);
            return replacements;
        }
    }
    return NULL;
}

static og_value **try_built_in_rules(sweep *s, const og_node *node) {
    const og_rulebook *book = s->w->book;
    for (size_t i = 0; og_rules[i] != NULL && s->b.status == OG_OK; i++) {
        const og_rule *rule = og_rules[i];
        const size_t number = book->registered.count + i;
        const bool is_due =
            *s->phase == OG_PHASE_WIDENED ? rule->is_retried : rule->phase == *s->phase;
        if (!is_due || node->is_reserved || book->is_disabled[number] || !is_root_of(rule, node))
            continue;
        s->replacement = rule->rewrite(&s->b, node);
        if (s->replacement != NULL) {
            count_firing(s, number, node);
            return rule->replaces_all_outputs ? s->replacement->producer->outputs : &s->replacement;
        }
    }
    return NULL;
}

static og_value **try_rules(sweep *s, const og_node *node) {
    if (s->w->book == NULL || s->steps_left == 0 || node->pinned || og_node_is_constant(node))
        return NULL;
    og_value **replacements = NULL;
    if (node->index >= s->w->first_unmet && node->generation < MOST_GENERATIONS)
        replacements = try_registered_rules(s, node);
    if (replacements == NULL && s->phase != NULL)
        replacements = try_built_in_rules(s, node);
    s->steps_left -= replacements != NULL;
    return replacements;
}

static og_value **try_expanding(sweep *s, const og_node *node) {
    if (s->stays_whole == NULL || node->op->expand == NULL || s->stays_whole(s->state, node))
        return NULL;
    og_value **outputs = new_replacements(s, node);
    if (outputs != NULL)
        og_build_expansion(&s->b, node, outputs);
    return outputs;
}

static og_status run_sweep(sweep *s) {
    og_graph *graph = s->w->graph;
    s->scratch = (og_arena){.allocator = graph->arena->allocator};
    s->evaluator = (og_evaluator){.kept = {.arena = &s->scratch}, .cancel = s->w->cancel};
    s->b = (og_builder){.graph = graph, .evaluator = &s->evaluator, .err = s->w->err};
    s->steps_left = MOST_GENERATIONS * (int64_t)graph->node_count + SPARE_STEPS;
    for (og_node *node = graph->first; node != NULL && s->b.status == OG_OK;) {
        if (!og_build_check(&s->b, og_check_cancel(s->w->cancel, s->b.err)))
            break;
        s->first_new = graph->node_slots;
        s->b.origin = s->b.before = node;
        og_value **replacements = try_rules(s, node);
        if (replacements == NULL)
            replacements = try_expanding(s, node);
        node = replacements != NULL ? replace(s, node, replacements) : node->next;
    }
    s->w->first_unmet = graph->node_slots;
    og_arena_release(&s->scratch);
    return s->b.status;
}

og_status og_apply_registered_rules(og_rewriting *w) {
    return w->book->registered.count > 0 ? run_sweep(&(sweep){w}) : OG_OK;
}

og_status og_apply_rules(og_rewriting *w, og_phase phase) {
    if (phase != OG_PHASE_RECOGNISE) /* too late to expand what those rules might build */
        w->first_unmet = INT_MAX;
    return run_sweep(&(sweep){w, &phase});
}

og_status og_expand_composites(og_rewriting *w, og_stays_whole *stays_whole, const void *state) {
    return run_sweep(&(sweep){w, .stays_whole = stays_whole, .state = state});
}
