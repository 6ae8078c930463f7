/* Finding repeated blocks, such as a transformer's layers, by structure alone.
 *
 * Each box is a letter that stands for its ops and their types. Of the stretches in which the
 * letters repeat with some period, the longest are taken first. A stretch is cut into blocks where
 * the fewest tensors cross, which in a residual network is between its layers. The first and the
 * last layer often hold a little more than the others, such as a mask that they all share or an
 * op that is fused on, so a neighbour counts too if it has each box's first op, in order. */
#include "formats/view/picture.h"

#include <stdlib.h>

enum {
    MOST_UNFOLDED = 32,        /* boxes, which are easier to read as they are */
    SHORTEST_BLOCK = 3,        /* boxes */
    MOST_COMPARISONS = 1 << 28 /* which limits the period only beyond 23,000 boxes */
};

typedef struct stretch {
    int64_t start, end, period;
} stretch;

typedef struct finder {
    og_picture *picture;
    const og_box *boxes;
    int64_t count;
    uint64_t *letters, *initials; /* for all of a box, and for just its first op */
    int64_t *widths;              /* how many tensors cross the cut before each box */
    OG_ARRAY(stretch) stretches;
    /* By box. */
    bool *is_taken;
    int64_t *block_ends; /* where a block starts; else 0 */
    int64_t *series;     /* likewise: where the first block of its kind starts */
} finder;

/* Exporters give each layer's open dimensions names of their own. */
static og_key add_port(og_key key, const og_value *value) {
    og_type type = value != NULL ? *value->type : (og_type){0};
    for (int axis = 0; axis < type.rank; axis++)
        type.dims[axis] = og_max(type.dims[axis], OG_DIM_UNKNOWN);
    return og_key_add_type(key, &type);
}

static og_key add_node(og_key key, const og_node *node) {
    key = og_key_add(key, (uintptr_t)node->op);
    for (int i = 0; i < node->input_count; i++)
        key = add_port(key, node->inputs[i].value);
    for (int i = 0; i < node->output_count; i++)
        key = add_port(key, node->outputs[i]);
    return key;
}

/* `homes` gives each node's box, by the node's index. */
static void widen_cuts(finder *f, const int64_t *homes, const og_value *value) {
    const int64_t from = homes[value->producer->index];
    int64_t to = from;
    OG_FOR_USES (use, value) {
        to = use->node != NULL ? og_max(to, homes[use->node->index]) : to;
    }
    f->widths[from + 1]++;
    f->widths[to + 1]--;
}

static void survey(finder *f, int64_t *homes) {
    for (int64_t i = 0; i < f->count; i++) {
        og_key letter = {0};
        OG_FOR_BOXED (node, &f->boxes[i]) {
            homes[node->index] = i;
            letter = add_node(letter, node);
        }
        f->letters[i] = letter.low;
        f->initials[i] = add_node((og_key){0}, f->boxes[i].first).low;
    }
    OG_FOR_NODES (node, f->picture->graph) {
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i] != NULL)
                widen_cuts(f, homes, node->outputs[i]);
    }
    for (int64_t i = 0; i < f->count; i++)
        f->widths[i + 1] += f->widths[i];
}

static bool list_stretches(finder *f, int64_t period) {
    for (int64_t start = 0, end = period; end < f->count; end++, start = end - period) {
        while (end < f->count && f->letters[end] == f->letters[end - period])
            end++;
        if (end - start >= 2 * period &&
            !OG_PUSH(f->picture->scribe.arena, &f->stretches, (stretch){start, end, period}))
            return false;
    }
    return true;
}

static int by_falling_length(const void *left, const void *right) {
    const stretch *a = left, *b = right;
    const int64_t longer = (b->end - b->start) - (a->end - a->start);
    const int64_t order = longer != 0              ? longer
                          : a->period != b->period ? a->period - b->period
                                                   : a->start - b->start;
    return (order > 0) - (order < 0);
}

/* How many free boxes from `from` on, by steps of 1 or -1, hold the initials of the block that lies
 * just behind them, with up to as many others between; 0 if they do not. */
static int64_t neighbour_length(const finder *f, int64_t from, int64_t step, int64_t period) {
    int64_t length = 0, matched = 0;
    for (int64_t at = from; matched < period; at += step, length++) {
        if (at < 0 || at >= f->count || f->is_taken[at] || length - matched > period)
            return 0;
        matched += f->initials[at] == f->initials[from + step * (matched - period)];
    }
    return length;
}

/* A way to cut a stretch: equal blocks, and the lengths of a neighbour before and after them. */
typedef struct division {
    int64_t start, end, before, after, block_count;
} division;

static division divide_at(const finder *f, stretch s, int64_t start) {
    const int64_t count = (s.end - start) / s.period, end = start + count * s.period;
    division d = {start, end, neighbour_length(f, start - 1, -1, s.period),
                  neighbour_length(f, end, 1, s.period)};
    d.block_count = count + (d.before > 0) + (d.after > 0);
    return d;
}

static division best_division(const finder *f, stretch s) {
    const int64_t *widths = f->widths + s.period; /* away from the stretch's own start */
    division best = divide_at(f, s, s.start);
    for (int64_t start = s.start + 1; start < s.start + s.period; start++) {
        if (widths[start] > widths[best.start])
            continue;
        const division d = divide_at(f, s, start);
        if (d.block_count >= 2 &&
            (widths[start] < widths[best.start] || d.block_count > best.block_count))
            best = d;
    }
    return best;
}

static void take(finder *f, int64_t start, int64_t end) {
    for (int64_t i = start; i < end; i++)
        f->is_taken[i] = true;
}

/* A stretch of a short period is taken too, lest it be found again with a multiple of that. */
static void cut_into_blocks(finder *f, stretch s) {
    if (s.period < SHORTEST_BLOCK) {
        take(f, s.start, s.end);
        return;
    }
    const division d = best_division(f, s);
    const int64_t first = d.start - d.before, last = d.end + d.after;
    for (int64_t at = first; at < last; at = f->block_ends[at]) {
        f->block_ends[at] = at < d.start ? d.start : at < d.end ? at + s.period : last;
        f->series[at] = first;
    }
    take(f, first, last);
}

static void cut_free_parts(finder *f, stretch s) {
    for (int64_t start = s.start, end = start; start < s.end; start = ++end) {
        while (end < s.end && !f->is_taken[end])
            end++;
        if (end - start >= 2 * s.period)
            cut_into_blocks(f, (stretch){start, end, s.period});
    }
}

/* A to Z, and then AA. */
static void add_series_letters(og_scribe *s, int series) {
    if (series >= 26)
        add_series_letters(s, series / 26 - 1);
    og_scribe_add(s, "%c", 'A' + series % 26);
}

static void add_span_fact(og_picture *picture, og_box *block) {
    const og_node *first = NULL, *last = NULL;
    OG_FOR_BOXED (node, block) {
        last = og_source_of(node) != NULL ? og_source_of(node) : last;
        first = first != NULL ? first : last;
    }
    if (first == NULL)
        return;
    og_add_source(picture, first);
    og_scribe_add(&picture->scribe, " to ");
    og_add_source(picture, last);
    og_add_fact(picture, block, "sources");
}

static void add_block(finder *f, int64_t start, int series, int number) {
    og_picture *picture = f->picture;
    og_box block = {OG_BOX_BLOCK};
    for (int64_t i = start; i < f->block_ends[start]; i++)
        og_add_box(picture, &block, &f->boxes[i]);
    og_scribe_add(&picture->scribe, "Block ");
    add_series_letters(&picture->scribe, series);
    og_scribe_add(&picture->scribe, "%d", number);
    block.title = block.name = og_scribe_take(&picture->scribe);
    og_scribe_add(&picture->scribe, "%zu", block.parts.count);
    og_add_fact(picture, &block, "boxes");
    add_span_fact(picture, &block);
    og_add_cost_facts(picture, &block);
    og_add_box(picture, &picture->whole, &block);
}

static void rebuild(finder *f) {
    og_box *whole = &f->picture->whole;
    *whole = (og_box){OG_BOX_GRAPH, .facts = whole->facts};
    int series = -1, number = 0;
    for (int64_t at = 0; at < f->count; at = og_max(at + 1, f->block_ends[at])) {
        if (f->block_ends[at] == 0) {
            og_add_box(f->picture, whole, &f->boxes[at]);
            continue;
        }
        series += f->series[at] == at;
        number = f->series[at] == at ? 1 : number + 1;
        add_block(f, at, series, number);
    }
}

static bool find_blocks(finder *f) {
    og_arena *arena = f->picture->scribe.arena;
    int64_t *homes = OG_NEW(arena, int64_t, f->picture->graph->node_slots);
    f->letters = OG_NEW(arena, uint64_t, f->count);
    f->initials = OG_NEW(arena, uint64_t, f->count);
    f->widths = OG_NEW(arena, int64_t, f->count + 1);
    f->is_taken = OG_NEW(arena, bool, f->count);
    f->block_ends = OG_NEW(arena, int64_t, f->count);
    f->series = OG_NEW(arena, int64_t, f->count);
    if (!homes || !f->letters || !f->initials || !f->widths || !f->is_taken || !f->block_ends ||
        !f->series)
        return false;
    survey(f, homes);
    for (int64_t period = 1; period <= og_min(f->count / 2, MOST_COMPARISONS / f->count); period++)
        if (!list_stretches(f, period))
            return false;
    if (f->stretches.count > 0)
        qsort(f->stretches.items, f->stretches.count, sizeof(stretch), by_falling_length);
    for (size_t i = 0; i < f->stretches.count; i++)
        cut_free_parts(f, f->stretches.items[i]);
    return true;
}

void og_fold_repeats(og_picture *picture) {
    finder f = {picture, picture->whole.parts.items, (int64_t)picture->whole.parts.count};
    if (f.count <= MOST_UNFOLDED || picture->scribe.failed)
        return;
    if (find_blocks(&f))
        rebuild(&f);
    else
        picture->scribe.failed = true;
}
