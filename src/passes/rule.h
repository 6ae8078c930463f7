/* Rewriting a graph whose types are static: by named rules, and by expanding composites. */
#ifndef OG_PASSES_RULE_H
#define OG_PASSES_RULE_H

#include "base/context.h"
#include "ops/rewriter.h"

typedef enum og_phase {
    OG_PHASE_RECOGNISE, /* before the composites that rules start from are expanded */
    OG_PHASE_WIDENED,   /* once 16-bit floats are widened, and only where there are narrow types */
    OG_PHASE_NARROW,    /* likewise, after that */
    OG_PHASE_ARRANGE    /* after expansion, so that more will fuse */
} og_phase;

typedef enum og_numerics { OG_BIT_EXACT, OG_ROUNDS_DIFFERENTLY } og_numerics;

enum { OG_MAX_RULE_ROOTS = 3 };

typedef struct og_rule {
    const char *name;
    og_phase phase;
    bool is_retried; /* in OG_PHASE_WIDENED */
    og_numerics numerics;
    /* It is tried on nodes of these ops, and of ops with one of these traits. They have one output,
     * and are neither pinned nor constant. */
    const og_op_def *roots[OG_MAX_RULE_ROOTS];
    unsigned root_traits;
    /* Its roots may have more outputs. It gives the first of a node whose others replace those. */
    bool replaces_all_outputs;
    /* Gives a value of the same type to replace the root's output. A rule that cannot prove its
     * conditions declines, with NULL, before it has built anything. */
    og_value *(*rewrite)(og_builder *b, const og_node *root);
} og_rule;

/* In the order in which they are tried, ending in NULL. */
extern const og_rule *const og_rules[];

/* A caller's rule. */
typedef struct og_registered_rule {
    og_registration entry; /* first, so that the one leads to the other */
    og_numerics numerics;
    const og_op_def **roots; /* ending in NULL */
    og_rewrite rewrite;
} og_registered_rule;

/* As in og_session_options. */
typedef struct og_tracer {
    void (*trace)(void *state, const char *rule, const char *message);
    void *state;
} og_tracer;

/* The rules of one program. They are numbered: first those that its context had when it was made,
 * and then og_rules. */
typedef struct og_rulebook {
    OG_ARRAY(const og_registered_rule *) registered;
    size_t count;
    bool *is_disabled;
    og_tracer tracer;
} og_rulebook;

/* False if there is no memory. */
OG_NODISCARD bool og_rulebook_init(og_rulebook *book, const og_context *context, og_arena *arena);
const char *og_rule_name(const og_rulebook *book, size_t number);

/* Whether a built-in rule names the node's op as its root. */
bool og_is_rule_root(const og_node *node);

/* One graph's way through the sweeps below. In each, what is built is swept too, and what is left
 * unread is removed. Up to OG_PHASE_NARROW, a node that a sweep is the first to meet is offered to
 * the registered rules before all else. */
typedef struct og_rewriting {
    og_graph *graph;
    const og_rulebook *book;   /* NULL if no rules apply */
    size_t *fired;             /* by number: how often each rule has */
    int first_unmet;           /* the index of a node */
    const atomic_bool *cancel; /* may be NULL */
    og_error *err;
} og_rewriting;

/* Does no more than that, so that those rules see the graph before anything else changes it. */
OG_NODISCARD og_status og_apply_registered_rules(og_rewriting *w);

OG_NODISCARD og_status og_apply_rules(og_rewriting *w, og_phase phase);

/* Expands composites, and those that they expand into, unless they are to stay whole. */
typedef bool og_stays_whole(const void *state, const og_node *composite);
OG_NODISCARD og_status og_expand_composites(og_rewriting *w, og_stays_whole *stays_whole,
                                            const void *state);

#endif
