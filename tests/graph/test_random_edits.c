/* Random edits, of which many are wrong and some run out of memory. After each, the graph must be
 * sound and be what inferring it afresh gives; after one that failed, it must be as it was. */
#include "dice.h"
#include "journeys.h"
#include "ledger.h"

#include "ir/graph.h"

#include <stdio.h>

enum { GRAPHS = 40, EDITS_PER_GRAPH = 250, MOST_NODES = 24, ROOM = 256 };

typedef struct world {
    dice dice;
    ledger book;
    og_context *context;
    og_graph *graph;
    /* The last ones that were picked, which may have been removed since. */
    og_node *old_node;
    og_value *old_value;
} world;

static og_node *any_node(world *w) {
    og_node *nodes[ROOM];
    const int count = (int)og_graph_nodes(w->graph, nodes, ROOM);
    if (count == 0 || roll(&w->dice, 30) == 0)
        return w->old_node;
    return w->old_node = nodes[roll(&w->dice, count)];
}

static og_value *any_value(world *w) {
    og_value *values[ROOM];
    const int count = (int)og_min((int64_t)og_graph_values(w->graph, values, ROOM), ROOM);
    if (count == 0 || roll(&w->dice, 30) == 0)
        return w->old_value;
    return w->old_value = values[roll(&w->dice, count)];
}

static size_t any_port(world *w) {
    return (size_t)roll(&w->dice, 7) / 3;
}

/* Holds what an og_op_desc or an og_value_desc points to. */
typedef struct draft {
    og_op_desc op;
    og_value *inputs[2];
    og_attr attr;
    og_value_desc value;
    int64_t dims[2], strides[2];
} draft;

static const og_op_desc *any_op(world *w, draft *d, bool is_inserted) {
    static const struct {
        const char *kind;
        size_t inputs;
        const char *attr;
    } ops[] = {{"Relu", 1},   {"Transpose", 1},     {"Shape", 1},  {"Split", 1, "num_outputs"},
               {"Add", 2},    {"MatMul", 2},        {"Assign", 2}, {"Assign", 2},
               {"Expand", 2}, {"Concat", 2, "axis"}};
    const int choice = roll(&w->dice, COUNT_OF(ops));
    d->inputs[0] = any_value(w);
    d->inputs[1] = any_value(w);
    d->attr = (og_attr)OG_INT_ATTR(ops[choice].attr, 1 + roll(&w->dice, 2));
    d->op = (og_op_desc){sizeof d->op,
                         ops[choice].kind,
                         ops[choice].inputs - is_inserted,
                         d->inputs,
                         .attr_count = ops[choice].attr != NULL,
                         .attrs = &d->attr,
                         .has_id = roll(&w->dice, 2),
                         .id = (uint64_t)roll(&w->dice, 100)};
    return &d->op;
}

static const og_value_desc *any_description(world *w, draft *d, og_role role) {
    static const float elements[9] = {1, 2, 3};
    const bool has_data = role == OG_ROLE_CONSTANT && roll(&w->dice, 4);
    const bool has_shape = role != OG_ROLE_RESULT || roll(&w->dice, 2);
    for (int axis = 0; axis < 2; axis++)
        d->dims[axis] = roll(&w->dice, 5) ? 2 : roll(&w->dice, 2) ? 3 : OG_UNKNOWN;
    d->strides[0] = 1;
    d->strides[1] = 3;
    d->value = (og_value_desc){sizeof d->value,
                               role,
                               roll(&w->dice, 2),
                               (uint64_t)roll(&w->dice, 100),
                               roll(&w->dice, 2) ? "named" : NULL,
                               role == OG_ROLE_RESULT ? OG_DTYPE_UNSET : OG_F32,
                               has_shape ? 2 : 0,
                               has_shape ? d->dims : NULL,
                               NULL,
                               has_shape && roll(&w->dice, 4) == 0 ? d->strides : NULL,
                               has_data ? elements : NULL};
    return &d->value;
}

static og_status add_op(world *w, draft *d) {
    return og_graph_add_op(w->graph, any_op(w, d, false), NULL, &last_error);
}

static og_status add_source(world *w, draft *d) {
    return og_graph_add_value(w->graph, any_description(w, d, 1 + roll(&w->dice, 3)), NULL,
                              &last_error);
}

static og_status describe(world *w, draft *d) {
    og_value *value = any_value(w);
    const bool is_result = value != NULL && info_of(value).producer != NULL && roll(&w->dice, 9);
    return og_value_set_desc(value, any_description(w, d, is_result ? 0 : 1 + roll(&w->dice, 3)),
                             &last_error);
}

static og_status reconnect(world *w, draft *d) {
    d->inputs[0] = roll(&w->dice, 9) ? any_value(w) : NULL;
    og_node *node = any_node(w);
    return og_node_set_input(node, any_port(w), d->inputs[0], &last_error);
}

static og_status swap(world *w, draft *d) {
    (void)d;
    og_node *node = any_node(w);
    return og_node_swap_inputs(node, any_port(w), 1, &last_error);
}

static og_status replace(world *w, draft *d) {
    d->inputs[0] = any_value(w);
    return og_value_replace_uses(d->inputs[0], any_value(w), &last_error);
}

static og_status insert_after(world *w, draft *d) {
    og_node *consumer = any_node(w);
    const size_t port = any_port(w);
    return og_value_insert_after(consumer ? og_node_input(consumer, port) : NULL, consumer, port,
                                 any_op(w, d, true), NULL, &last_error);
}

static og_status insert_before(world *w, draft *d) {
    og_value *value = any_value(w);
    return og_value_insert_before(value, any_op(w, d, true), NULL, &last_error);
}

static og_status clone_node(world *w, draft *d) {
    (void)d;
    return og_node_clone(any_node(w), NULL, &last_error);
}

static og_status change_attr(world *w, draft *d) {
    const char *name = roll(&w->dice, 2) ? "axis" : "num_outputs";
    d->attr = (og_attr)OG_INT_ATTR(name, roll(&w->dice, 4));
    og_node *node = any_node(w);
    return roll(&w->dice, 4) ? og_node_set_attrs(node, &d->attr, 1, &last_error)
                             : og_node_remove_attr(node, name, &last_error);
}

static og_status remove_something(world *w, draft *d) {
    (void)d;
    const int choice = roll(&w->dice, 12);
    return choice == 0  ? og_graph_remove_dead(w->graph, &last_error)
           : choice < 4 ? og_value_remove(any_value(w), &last_error)
                        : og_node_remove(any_node(w), &last_error);
}

static og_status change_output(world *w, draft *d) {
    (void)d;
    const og_output_desc output = {sizeof output, any_value(w)};
    const size_t index = any_port(w);
    return og_graph_set_output(w->graph, index, roll(&w->dice, 3) ? &output : NULL, &last_error);
}

static og_status change_options(world *w, draft *d) {
    (void)d;
    static const og_dtype dtypes[] = {OG_DTYPE_UNSET, OG_F32, OG_F16};
    og_graph_options options = {sizeof options};
    options.compute_dtype = dtypes[roll(&w->dice, 3)];
    options.intermediate_dtype = dtypes[roll(&w->dice, 3)];
    options.io_dtype = dtypes[roll(&w->dice, 3)];
    return og_graph_set_options(w->graph, &options, &last_error);
}

/* Whether `first` must run before `then`, worked out from the rules and not from the order. */
static bool must_precede(const og_node *first, const og_node *then, bool *is_seen) {
    if (first == then)
        return true;
    if (then == NULL || is_seen[then->index])
        return false;
    is_seen[then->index] = true;
    og_node *controls[ROOM];
    og_consumer readers[ROOM];
    bool found = false;
    for (size_t i = og_node_controls(then, controls, ROOM); i-- > 0;)
        found |= must_precede(first, controls[i], is_seen);
    for (size_t i = node_info(then).input_count; i-- > 0;)
        if (og_node_input(then, i) != NULL)
            found |= must_precede(first, info_of(og_node_input(then, i)).producer, is_seen);
    if (strcmp(node_info(then).kind, "Assign") == 0 && og_node_input(then, 0) != NULL)
        for (size_t i = og_value_consumers(og_node_input(then, 0), readers, ROOM); i-- > 0;)
            found |= must_precede(first, readers[i].node, is_seen);
    return found;
}

static og_status change_control(world *w, draft *d) {
    (void)d;
    og_node *first = any_node(w), *then = any_node(w);
    if (then != NULL && og_node_controls(then, &first, 1) > 0)
        return og_node_remove_control(first, then, &last_error);
    const og_status status = og_node_add_control(first, then, &last_error);
    if (status == OG_OK || (status == OG_INVALID_GRAPH && strstr(last_error.message, "before")))
        assert_int_equal(must_precede(then, first, (bool[4096]){0}), status != OG_OK);
    return status;
}

static og_status batch(world *w, draft *d);

static og_status exchange_results(world *w, draft *d) {
    og_node *a = any_node(w), *b = any_node(w);
    if (a == NULL || b == NULL || og_graph_begin(w->graph, &last_error) != OG_OK)
        return OG_INVALID_ARGUMENT;
    d->inputs[0] = og_node_output(a, 0);
    d->inputs[1] = og_node_output(b, 0);
    og_status status = og_node_set_output(a, 0, d->inputs[1], &last_error);
    if (status == OG_OK)
        status = og_node_set_output(b, 0, d->inputs[0], &last_error);
    if (status == OG_OK)
        return og_graph_commit(w->graph, &last_error);
    og_graph_rollback(w->graph);
    return status;
}

/* The last two open batches of their own. */
static og_status (*const edits[])(world *, draft *) = {
    add_op,         add_source,     describe,         reconnect,
    swap,           replace,        insert_after,     insert_before,
    clone_node,     change_attr,    remove_something, change_output,
    change_options, change_control, exchange_results, batch};

static og_status batch(world *w, draft *d) {
    assert_ok(og_graph_begin(w->graph, &last_error));
    for (int i = 0; i < 4; i++)
        edits[roll(&w->dice, COUNT_OF(edits) - 2)](w, d);
    if (roll(&w->dice, 4))
        return og_graph_commit(w->graph, &last_error);
    og_graph_rollback(w->graph);
    return OG_CANCELLED;
}

/* The saved graph, followed by what files leave out: all that is inferred, and the order of uses.
 */
typedef struct portrait {
    char *bytes;
    size_t size;
} portrait;

static void portray_value(FILE *out, const og_value *value) {
    const og_value_info info = info_of(value);
    fprintf(out, "%" PRIu64 " %d %s %" PRId64 " %d %d:", info.uid, info.dtype,
            og_shape_text(value->type).text, info.version, info.is_constant, info.is_removed);
    for (int axis = 0; info.strides != NULL && axis < info.rank; axis++)
        fprintf(out, " %" PRId64, info.strides[axis]);
    og_consumer readers[ROOM];
    for (size_t i = og_value_consumers(value, readers, ROOM); i-- > 0;)
        fprintf(out, " %p.%zu", (void *)readers[i].node, readers[i].input_index);
}

static portrait portray(const og_graph *graph) {
    portrait p = {0};
    FILE *out = open_memstream(&p.bytes, &p.size);
    const saved file = save(graph, OG_FORMAT_OG);
    fwrite(file.bytes, file.size, 1, out);
    og_bytes_free(file.bytes);
    og_value *values[ROOM];
    const size_t count = og_graph_values(graph, values, ROOM);
    assert_true(count <= ROOM);
    for (size_t i = 0; i < count; i++) {
        assert_ptr_equal(og_graph_find_value(graph, info_of(values[i]).uid), values[i]);
        portray_value(out, values[i]);
    }
    fclose(out);
    return p;
}

static void assert_sound(const og_graph *graph) {
    assert_ok(og_graph_validate(graph, &last_error));
    assert_ok(og_ir_verify(graph, &last_error));
    OG_FOR_NODES (node, graph) {
        assert_true(node->next == NULL || node->order < node->next->order);
        assert_false(node->is_marked);
        assert_true(!node->has_id || og_graph_find_node(graph, node->id.number) == node);
        OG_FOR_USES (use, node->inputs[0].value) {
            assert_true(!og_is_write(node) || use->node == NULL || use->node->order <= node->order);
        }
    }
    og_graph *afresh = NULL;
    assert_ok(og_graph_clone(graph, &afresh, &last_error));
    assert_true(graphs_equal(graph, afresh, OG_COMPARE_ALL));
    for (const og_entry *at = NULL; (at = og_index_next(&graph->uids, at)) != NULL;) {
        const og_value_info own = info_of((const og_value *)at);
        const og_value_info fresh = info_of(og_graph_find_value(afresh, own.uid));
        assert_true(own.version == fresh.version && own.is_constant == fresh.is_constant);
    }
    og_graph_destroy(afresh);
}

typedef struct tally {
    int done[COUNT_OF(edits)], refused[COUNT_OF(edits)], short_of_memory;
} tally;

static void edit_once(world *w, tally *counts) {
    const size_t size = og_graph_nodes(w->graph, NULL, 0);
    const int choice =
        size < MOST_NODES / 2 && roll(&w->dice, 2) ? 0 : roll(&w->dice, COUNT_OF(edits));
    const portrait before = portray(w->graph);
    draft d;
    w->book.failing_request =
        roll(&w->dice, 4) ? 0 : w->book.requests + 1 + (size_t)roll(&w->dice, 2);
    const og_status status = edits[choice](w, &d);
    w->book.failing_request = 0;
    assert_sound(w->graph);
    if (status != OG_OK) {
        const portrait after = portray(w->graph);
        assert_int_equal(after.size, before.size);
        assert_memory_equal(after.bytes, before.bytes, before.size);
        free(after.bytes);
    }
    free(before.bytes);
    (status == OG_OK ? counts->done : counts->refused)[choice]++;
    counts->short_of_memory += status == OG_NO_MEMORY;
}

static void assert_comes_back(const og_graph *graph) {
    og_graph *copies[] = {saved_and_loaded(graph, OG_FORMAT_OG),
                          saved_and_loaded(graph, OG_FORMAT_JSON),
                          og_graph_nodes(graph, NULL, 0) > 0 ? lowered_and_lifted(graph) : NULL};
    for (size_t i = 0; i < COUNT_OF(copies) && copies[i] != NULL; i++) {
        assert_true(graphs_equal(graph, copies[i], OG_COMPARE_ALL));
        assert_same_bytes(graph, copies[i], OG_FORMAT_OG);
        og_graph_destroy(copies[i]);
    }
}

TEST(the_graph_stays_sound_and_a_failed_edit_changes_nothing) {
    tally counts = {0};
    for (uint64_t seed = 1; seed <= GRAPHS; seed++) {
        world w = {{seed}};
        assert_ok(ledger_context(&w.book, 1, &w.context, &last_error));
        assert_ok(og_graph_create(w.context, NULL, &w.graph, &last_error));
        new_value(w.graph, DESC(OG_ROLE_VARIABLE, .dtype = OG_F32, SHAPE(2, 2)));
        for (int i = 0; i < EDITS_PER_GRAPH; i++) {
            edit_once(&w, &counts);
            if (i % 10 == 0)
                assert_comes_back(w.graph);
        }
        og_graph_destroy(w.graph);
        og_context_destroy(w.context);
        assert_int_equal(w.book.live_bytes, 0);
    }
    for (size_t i = 0; i < COUNT_OF(edits); i++)
        if (counts.done[i] < 10 || counts.refused[i] < 10)
            fail_now("edit %zu was done %d times, and refused %d times", i, counts.done[i],
                     counts.refused[i]);
    assert_true(counts.short_of_memory >= 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_graph_stays_sound_and_a_failed_edit_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
