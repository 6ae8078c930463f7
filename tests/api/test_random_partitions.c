/* Partitions of random graphs, with variables, control edges and ops that the caller runs. The test
 * computes each graph itself, in the order in which it built it. */
#include "api/partitions.h"
#include "dice.h"

enum { GRAPHS = 150, STEPS = 14, SOURCES = 2, MOST_VALUES = SOURCES + STEPS, LENGTH = 3 };
enum { INPUT, VARIABLE };
typedef enum kind { ADD, NEG, WILDCARD, END, ASSIGN, KINDS } kind;

typedef struct world {
    dice dice;
    og_graph *graph;
    og_node *nodes[STEPS];
    kind kinds[STEPS];
    og_value *values[MOST_VALUES];
    float expected[MOST_VALUES][LENGTH], actual[MOST_VALUES][LENGTH];
    bool is_written[MOST_VALUES];
    int value_count, version; /* `version` is the variable's latest */
} world;

static int number_of(const world *w, const og_value *value) {
    int number = 0;
    while (number < w->value_count - 1 && w->values[number] != value)
        number++;
    assert_ptr_equal(w->values[number], value);
    return number;
}

static int pick_value(world *w) {
    const int number = roll(&w->dice, w->value_count);
    return info_of(w->values[number]).version >= 0 ? w->version : number;
}

static og_node *add_op(world *w, kind which, og_value *a, og_value *b) {
    switch (which) {
    case ADD:
        return new_node(w->graph, OP("Add", VALUES(a, b)));
    case NEG:
        return new_node(w->graph, OP("Neg", VALUES(a)));
    case WILDCARD:
        return new_wildcard(w->graph, a, SHAPE(LENGTH));
    case END:
        return new_node(w->graph, OP("onednn.End", VALUES(a)));
    default:
        return new_node(w->graph, OP("Assign", VALUES(w->values[w->version], a)));
    }
}

static void add_step(world *w, int step) {
    const kind which = w->kinds[step] = (kind)(roll(&w->dice, KINDS + 2) % KINDS);
    const int a = pick_value(w), b = pick_value(w);
    og_node *node = w->nodes[step] = add_op(w, which, w->values[a], w->values[b]);
    if (step > 0 && roll(&w->dice, 5) == 0)
        assert_ok(og_node_add_control(w->nodes[roll(&w->dice, step)], node, &last_error));
    if (which == END)
        return;
    const int result = w->value_count++;
    w->values[result] = og_node_output(node, 0);
    for (int i = 0; i < LENGTH; i++) {
        const float x = w->expected[a][i];
        const float by_kind[KINDS] = {x + w->expected[b][i], -x, x + 1, 0, x};
        w->expected[result][i] = by_kind[which];
    }
    w->version = which == ASSIGN ? result : w->version;
    if (roll(&w->dice, 4) == 0)
        add_output(w->graph, w->values[result]);
}

static void build_world(world *w, uint64_t seed) {
    *w = (world){{seed},
                 new_graph(),
                 .expected = {{1, 2, 3}, {10, -20, 30}},
                 .is_written = {true, true},
                 .value_count = SOURCES,
                 .version = VARIABLE};
    memcpy(w->actual, w->expected, sizeof w->actual);
    w->values[INPUT] = new_input(w->graph, "x", SHAPE(LENGTH));
    w->values[VARIABLE] =
        new_value(w->graph, DESC(OG_ROLE_VARIABLE, .dtype = OG_F32, DESC_SHAPE(LENGTH)));
    for (int step = 0; step < STEPS; step++)
        add_step(w, step);
}

static void check_structure(const world *w, const og_partitioning *all,
                            og_partition_policy policy) {
    size_t listed = 0;
    for (size_t i = 0; i < og_partition_count(all); i++) {
        const og_partition *partition = og_partition_at(all, i);
        assert_int_equal(partition->index, i);
        assert_in_range(partition->node_count, 1,
                        partition->is_supported && policy == OG_PARTITION_FUSION ? STEPS : 1);
        if (i > 0 && policy == OG_PARTITION_FUSION)
            assert_false(partition->is_supported && og_partition_at(all, i - 1)->is_supported);
        for (size_t k = 0; k < partition->node_count; k++, listed++)
            assert_ptr_equal(og_partition_of(all, partition->nodes[k]), partition);
    }
    assert_int_equal(listed, STEPS);
    for (int step = 0; step < STEPS; step++) {
        const og_partition *home = og_partition_of(all, w->nodes[step]);
        assert_int_equal(home->is_supported, w->kinds[step] != WILDCARD && w->kinds[step] != END);
        og_node *earlier = NULL;
        if (og_node_controls(w->nodes[step], &earlier, 1) > 0)
            assert_true(og_partition_of(all, earlier)->index <= home->index);
    }
}

static void play_partition(world *w, const og_partitioning *all, const og_partition *partition) {
    const og_tensor *vector = TENSOR(OG_F32, SHAPE(LENGTH), NULL), *tensors[MOST_VALUES];
    void *inputs[MOST_VALUES] = {0}, *outputs[MOST_VALUES] = {0};
    for (size_t i = 0; i < partition->input_count; i++) {
        const int number = number_of(w, partition->inputs[i]);
        assert_true(w->is_written[number]);
        tensors[i] = vector;
        inputs[i] = w->actual[number];
    }
    for (size_t i = 0; i < partition->output_count; i++) {
        const int number = number_of(w, partition->outputs[i]);
        assert_false(w->is_written[number]);
        w->is_written[number] = true;
        outputs[i] = w->actual[number];
    }
    if (!partition->is_supported) {
        for (int i = 0; i < LENGTH && inputs[0] != NULL && outputs[0] != NULL; i++)
            ((float *)outputs[0])[i] = ((float *)inputs[0])[i] + 1;
        return;
    }
    og_compiled_partition *compiled = NULL;
    assert_ok(
        og_partition_compile(all, partition->index, tensors, NULL, NULL, &compiled, &last_error));
    assert_ok(og_compiled_partition_execute(compiled, inputs, outputs, NULL, &last_error));
    og_compiled_partition_destroy(compiled);
}

static void check_policy(og_partition_policy policy) {
    for (uint64_t seed = 0; seed < GRAPHS; seed++) {
        world w;
        build_world(&w, seed);
        og_partitioning *all = divide(w.graph, policy);
        check_structure(&w, all, policy);
        for (size_t i = 0; i < og_partition_count(all); i++)
            play_partition(&w, all, og_partition_at(all, i));
        assert_close(w.actual[VARIABLE], w.expected[w.version], LENGTH);
        for (int i = SOURCES; i < w.value_count; i++) {
            assert_true(w.is_written[i] || !info_of(w.values[i]).is_output);
            if (w.is_written[i])
                assert_close(w.actual[i], w.expected[i], LENGTH);
        }
        og_partitioning_destroy(all);
        og_graph_destroy(w.graph);
    }
}

TEST(fused_partitions_compute_the_graph) {
    check_policy(OG_PARTITION_FUSION);
}

TEST(single_ops_compute_the_graph) {
    check_policy(OG_PARTITION_ONE_OP_EACH);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fused_partitions_compute_the_graph),
        cmocka_unit_test(single_ops_compute_the_graph),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
