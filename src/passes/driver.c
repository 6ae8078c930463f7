/* The sweep that both rules and expansions go through. */
#include "passes/rule.h"

typedef struct sweep {
    og_builder b;
    og_arena scratch;
    og_evaluator evaluator;
    OG_ARRAY(og_node *) doomed;
} sweep;

static bool lists_source(const og_source *list, const og_node *node) {
    while (list != NULL && list->node != node)
        list = list->next;
    return list != NULL;
}

/* Nodes are removed from the last to the first, so the earliest source ends up in front. */
static void inherit_sources(og_builder *b, og_node *heir, const og_node *removed) {
    for (const og_source *source = removed->sources; source != NULL; source = source->next) {
        if (lists_source(heir->sources, source->node))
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

/* Puts `replacements` in the place of the node's outputs. Nodes from index `first_new` on are the
 * ones just built. Returns the node at which the sweep goes on. */
static og_node *replace(sweep *s, og_node *node, og_value *const *replacements, int first_new) {
    og_builder *b = &s->b;
    og_node *heir = NULL;
    for (int i = node->output_count - 1; i >= 0 && b->status == OG_OK; i--) {
        if (node->outputs[i] == NULL)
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
    remove_with_ancestors(s, node, heir != NULL && heir->index >= first_new ? heir : NULL);
    for (og_node *earlier = next != NULL ? next->previous : b->graph->last;
         earlier != NULL && earlier->index >= first_new; earlier = earlier->previous)
        next = earlier;
    return next;
}

static void start_sweep(sweep *s, og_graph *graph, og_error *err) {
    *s = (sweep){.b = {.graph = graph, .evaluator = &s->evaluator, .err = err},
                 .scratch = {.allocator = graph->arena->allocator},
                 .evaluator = {.kept = {.arena = &s->scratch}}};
}

static og_status end_sweep(sweep *s) {
    og_arena_release(&s->scratch);
    return s->b.status;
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
    return names_root(rule, node->op) || (rule->root_traits & node->op->traits) != 0;
}

/* The result of the first rule that does not decline. */
static og_value *try_rules(og_builder *b, og_node *node, og_phase phase, og_rule_set disabled,
                           og_rule_counts *counts) {
    if (node->pinned || node->output_count != 1 || og_node_is_constant(node))
        return NULL;
    b->origin = b->before = node;
    for (int i = 0; og_rules[i] != NULL && b->status == OG_OK; i++) {
        const og_rule *rule = og_rules[i];
        if (rule->phase != phase || (disabled >> i & 1) || !is_root_of(rule, node))
            continue;
        og_value *replacement = rule->rewrite(b, node);
        if (replacement != NULL) {
            counts->fired[i]++;
            return replacement;
        }
    }
    return NULL;
}

og_status og_apply_rules(og_graph *graph, og_phase phase, og_rule_set disabled,
                         og_rule_counts *counts, og_error *err) {
    sweep s;
    start_sweep(&s, graph, err);
    /* Rules that undo each other would never end. The graph is right after any number of steps. */
    int64_t steps_left = 16 * (int64_t)graph->node_count;
    for (og_node *node = graph->first; node != NULL && s.b.status == OG_OK && steps_left > 0;) {
        const int first_new = graph->node_slots;
        og_value *replacement = try_rules(&s.b, node, phase, disabled, counts);
        steps_left -= replacement != NULL;
        node = replacement != NULL ? replace(&s, node, &replacement, first_new) : node->next;
    }
    return end_sweep(&s);
}

og_status og_expand_composites(og_graph *graph,
                               bool (*stays_whole)(const void *state, const og_node *),
                               const void *state, og_error *err) {
    sweep s;
    start_sweep(&s, graph, err);
    for (og_node *node = graph->first; node != NULL && s.b.status == OG_OK;) {
        if (node->op->expand == NULL || stays_whole(state, node)) {
            node = node->next;
            continue;
        }
        const int first_new = graph->node_slots;
        og_value **outputs = og_build_alloc(&s.b, (size_t)node->output_count, sizeof(og_value *));
        if (outputs == NULL)
            break;
        s.b.before = node;
        og_build_expansion(&s.b, node, outputs);
        node = replace(&s, node, outputs, first_new);
    }
    return end_sweep(&s);
}
