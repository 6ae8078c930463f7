#include "building.h"
#include "dice.h"

enum { SIDE = 4, CELLS = SIDE * SIDE };

static const char *const engines[] = {"cpu", "reference"};

static og_value *new_variable(og_graph *graph, const char *name, int rank, const int64_t *dims) {
    return new_value(graph, DESC(OG_ROLE_VARIABLE, .name = name, OG_F32, rank, dims));
}

static size_t position_of(const og_graph *graph, const og_value *result) {
    og_node *nodes[8] = {0};
    og_graph_nodes(graph, nodes, COUNT_OF(nodes));
    size_t position = 0;
    while (position < COUNT_OF(nodes) && nodes[position] != info_of(result).producer)
        position++;
    return position;
}

TEST(a_write_makes_the_next_version_and_follows_all_readers) {
    og_graph *graph = new_graph();
    og_value *w = new_variable(graph, "w", SHAPE(2)), *x = new_input(graph, "x", SHAPE(2));
    og_value *first = apply(graph, OP("Assign", VALUES(w, x), .name = "write"));
    og_value *second = apply(graph, OP("Assign", VALUES(first, x)));
    og_value *late_reader = apply(graph, OP("Neg", VALUES(w)));
    assert_true(info_of(w).version == 0 && info_of(first).version == 1 &&
                info_of(second).version == 2 && info_of(late_reader).version == -1);
    assert_true(position_of(graph, late_reader) < position_of(graph, first));

    assert_refused(og_graph_add_op(graph, OP("Add", VALUES(w, first)), NULL, &last_error),
                   OG_INVALID_GRAPH, "cycle");
    assert_refused(og_graph_add_op(graph, OP("Assign", VALUES(w, x)), NULL, &last_error),
                   OG_INVALID_GRAPH, "node 'write' (Assign) already overwrites tensor 'w'");
    assert_refused(og_graph_add_op(graph, OP("Assign", VALUES(x, x)), NULL, &last_error),
                   OG_INVALID_GRAPH, "tensor 'x' is not a variable");
    assert_refused(og_graph_add_op(graph,
                                   OP("Assign", VALUES(second, new_input(graph, "long", SHAPE(3)))),
                                   NULL, &last_error),
                   OG_INVALID_GRAPH, "its new value [3]");
    assert_refused(
        og_node_add_control(info_of(first).producer, info_of(late_reader).producer, &last_error),
        OG_INVALID_GRAPH, "cycle");
    assert_refused(
        og_value_set_desc(w, DESC(OG_ROLE_INPUT, .dtype = OG_F32, SHAPE(2)), &last_error),
        OG_INVALID_GRAPH, "not a variable");
    og_graph_destroy(graph);
}

TEST(a_write_that_nothing_reads_survives) {
    og_graph *graph = new_graph();
    og_value *w = new_variable(graph, "w", SHAPE(2));
    apply(graph, OP("Assign", VALUES(w, apply(graph, OP("Add", VALUES(w, w))))));
    apply(graph, OP("Neg", VALUES(w)));
    assert_ok(og_graph_remove_dead(graph, &last_error));
    assert_int_equal(og_graph_nodes(graph, NULL, 0), 2);
    for (size_t i = 0; i < COUNT_OF(engines); i++) {
        float stored[] = {1, 0, 3};
        const runner r = start_runner(graph, engines[i]);
        assert_true(og_session_input(r.session, 0)->is_variable);
        const og_tensor backwards = {sizeof backwards, OG_F32, SHAPE(2), (int64_t[]){-2},
                                     &stored[2]};
        assert_ok(og_run_bind_input(r.run, "w", &backwards, &last_error));
        execute(r);
        execute(r);
        assert_close(stored, (float[]){4, 0, 12}, 3);
        stop_runner(r);
    }
    og_graph_destroy(graph);
}

TEST(a_variable_needs_memory_of_its_own) {
    og_graph *graph = new_graph();
    og_value *w = new_variable(graph, "w", SHAPE(2)), *x = new_input(graph, "x", SHAPE(2));
    apply(graph, OP("Assign", VALUES(w, x)));
    float memory[4] = {0};
    const runner r = start_runner(graph, NULL);
    const og_tensor repeated = {sizeof repeated, OG_F32, SHAPE(2), (int64_t[]){0}, memory};
    assert_refused(og_run_bind_input(r.run, "w", &repeated, &last_error), OG_INVALID_ARGUMENT,
                   "stride 0");
    bind_value(r, w, memory);
    bind_value(r, x, memory + 2);
    execute(r);
    bind_value(r, x, memory + 1);
    assert_refused(og_run_execute(r.run, &last_error), OG_INVALID_ARGUMENT,
                   "variable 'w' overlaps input 'x'");
    stop_runner(r);
    og_graph_destroy(graph);
}

TEST(an_overlap_is_found_behind_shorter_inputs) {
    og_graph *graph = new_graph();
    og_value *w = new_variable(graph, "w", SHAPE(2)), *wide = new_input(graph, "wide", SHAPE(8));
    og_value *narrow = new_input(graph, "narrow", SHAPE(2));
    apply(graph, OP("Assign", VALUES(w, narrow)));
    float memory[10] = {0, 7, 8};
    const runner r = start_runner(graph, NULL);
    bind_value(r, wide, memory);
    bind_value(r, narrow, memory + 1);
    bind_value(r, w, memory + 7);
    assert_refused(og_run_execute(r.run, &last_error), OG_INVALID_ARGUMENT,
                   "variable 'w' overlaps input 'wide'");
    bind_value(r, w, memory + 8);
    execute(r);
    assert_true(memory[8] == 7 && memory[9] == 8);
    stop_runner(r);
    og_graph_destroy(graph);
}

TEST(a_subgraph_cannot_write_to_what_it_is_passed) {
    og_graph *graph = new_graph(), *branch = new_graph();
    og_value *passed = new_value(branch, DESC(OG_ROLE_INPUT, .rank = OG_UNKNOWN));
    add_output(branch, apply(branch, OP("Assign", VALUES(passed, passed))));
    og_value *condition = new_value(graph, DESC(OG_ROLE_INPUT, .dtype = OG_BOOL));
    assert_refused(og_graph_add_op(graph,
                                   OP("If", VALUES(condition, new_input(graph, "x", SHAPE(2))),
                                      OP_ATTRS(OG_GRAPH_ATTR("then_branch", branch),
                                               OG_GRAPH_ATTR("else_branch", branch)),
                                      .capture_count = 1),
                                   NULL, &last_error),
                   OG_UNSUPPORTED, "writes a variable");
    og_graph_destroy(branch);
    og_graph_destroy(graph);
}

TEST(a_variable_can_decide_a_shape_and_a_report_leaves_it_alone) {
    og_graph *graph = new_graph();
    og_value *count = new_value(graph, DESC(OG_ROLE_VARIABLE, .dtype = OG_I64, SHAPE(1)));
    og_value *one = new_constant(graph, TENSOR(OG_I64, SHAPE(1), &(int64_t){1}));
    og_value *next =
        apply(graph, OP("Assign", VALUES(count, apply(graph, OP("Add", VALUES(count, one))))));
    add_output(graph, apply(graph, OP("ConstantOfShape", VALUES(count))));
    add_output(graph, apply(graph, OP("ConstantOfShape", VALUES(next))));
    int64_t stored = 2;
    const runner r = start_runner(graph, NULL);
    const og_plan_report *report = NULL;
    bind_value(r, count, &stored);
    assert_ok(og_run_report(r.run, &report, &last_error));
    assert_true(report->stage_count > 1 && stored == 2);
    for (int64_t expected = 2; expected < 5; expected++) {
        execute(r);
        assert_int_equal(og_run_output(r.run, 0)->dims[0], expected);
        assert_int_equal(og_run_output(r.run, 1)->dims[0], expected + 1);
        assert_int_equal(stored, expected + 1);
    }
    stop_runner(r);
    og_graph_destroy(graph);
}

TEST(a_write_converts_to_its_variables_type) {
    og_graph *graph = NULL;
    const og_graph_options options = {sizeof options, NULL, OG_F32, OG_F32, OG_F16};
    assert_ok(og_graph_create(NULL, &options, &graph, &last_error));
    og_value *w = new_value(graph, DESC(OG_ROLE_VARIABLE, DESC_SHAPE(1)));
    assert_int_equal(
        info_of(apply(graph, OP("Assign", VALUES(w, apply(graph, OP("Neg", VALUES(w))))))).dtype,
        OG_F16);
    uint16_t half = 0x4000;
    const runner r = start_runner(graph, NULL);
    bind_value(r, w, &half);
    execute(r);
    assert_int_equal(half, 0xC000);
    stop_runner(r);
    og_graph_destroy(graph);
}

/* A random program is run as it is written, on square matrices, while its graph is built. */
enum { VARIABLES = 2, STEPS = 14 };

typedef struct matrix {
    og_value *value;
    float cells[CELLS];
} matrix;

typedef struct program {
    og_graph *graph;
    og_value *shape; /* an input, so that a Reshape to it ends a stage */
    matrix made[VARIABLES + STEPS];
    int count;
    int versions[VARIABLES]; /* in `made` */
    bool is_overwritten[VARIABLES + STEPS];
} program;

static const matrix *pick_readable(dice *d, const program *p) {
    int index = roll(d, 2) ? p->versions[roll(d, VARIABLES)] : roll(d, p->count);
    while (p->is_overwritten[index])
        index = roll(d, p->count);
    return &p->made[index];
}

typedef enum step { ADD, NEG, TRANSPOSE, IDENTITY, SUM, RESHAPE, MATMUL, ASSIGN } step;

static float compute_cell(step kind, const float *a, const float *b, int row, int column) {
    float product = 0;
    switch (kind) {
    case ADD:
        return a[row * SIDE + column] + b[row * SIDE + column];
    case NEG:
        return -a[row * SIDE + column];
    case TRANSPOSE:
        return a[column * SIDE + row];
    case MATMUL:
        for (int k = 0; k < SIDE; k++)
            product += a[row * SIDE + k] * b[k * SIDE + column];
        return product;
    default:
        return a[row * SIDE + column];
    }
}

static void take_step(dice *d, program *p) {
    static const char *const kinds[] = {"Add", "Neg",     "Transpose", "Identity",
                                        "Sum", "Reshape", "MatMul",    "Assign"};
    const step kind = roll(d, 4) ? (step)roll(d, ASSIGN) : ASSIGN;
    const matrix *a = pick_readable(d, p), *b = pick_readable(d, p);
    og_value *inputs[] = {a->value, kind == RESHAPE ? p->shape : b->value};
    if (kind == ASSIGN) {
        int *version = &p->versions[roll(d, VARIABLES)];
        inputs[0] = p->made[*version].value;
        inputs[1] = a->value;
        p->is_overwritten[*version] = true;
        *version = p->count;
    }
    matrix *result = &p->made[p->count++];
    result->value =
        apply(p->graph, OP(kinds[kind], kind == ADD || kind >= RESHAPE ? 2 : 1, inputs));
    for (int i = 0; i < CELLS; i++)
        result->cells[i] = compute_cell(kind, a->cells, b->cells, i / SIDE, i % SIDE);
}

static void check_program(const program *p, const int *outputs, size_t count, const char *engine) {
    float states[VARIABLES][CELLS];
    const runner r = start_runner(p->graph, engine);
    for (int i = 0; i < VARIABLES; i++)
        bind_value(r, p->made[i].value, memcpy(states[i], p->made[i].cells, sizeof states[i]));
    bind_value(r, p->shape, (int64_t[]){SIDE, SIDE});
    execute(r);
    for (size_t i = 0; i < count; i++)
        assert_close(og_run_output(r.run, i)->data, p->made[outputs[i]].cells, CELLS);
    for (int i = 0; i < VARIABLES; i++)
        assert_close(states[i], p->made[p->versions[i]].cells, CELLS);
    stop_runner(r);
}

TEST(views_fusion_and_stages_see_the_version_that_they_were_given) {
    for (dice d = {1}; d.rolls < 40000;) {
        program p = {new_graph(), .count = VARIABLES};
        p.shape = new_value(p.graph, DESC(OG_ROLE_INPUT, .dtype = OG_I64, SHAPE(2)));
        for (int i = 0; i < VARIABLES; i++) {
            p.versions[i] = i;
            p.made[i].value = new_variable(p.graph, NULL, SHAPE(SIDE, SIDE));
            for (int cell = 0; cell < CELLS; cell++)
                p.made[i].cells[cell] = (float)(roll(&d, 9) - 4) / 4;
        }
        while (p.count < VARIABLES + STEPS)
            take_step(&d, &p);
        const int outputs[] = {roll(&d, p.count), roll(&d, p.count), p.count - 1, p.count - 2};
        for (size_t i = 0; i < COUNT_OF(outputs); i++)
            add_output(p.graph, p.made[outputs[i]].value);
        for (size_t i = 0; i < COUNT_OF(engines); i++)
            check_program(&p, outputs, COUNT_OF(outputs), engines[i]);
        og_graph_destroy(p.graph);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_write_makes_the_next_version_and_follows_all_readers),
        cmocka_unit_test(a_write_that_nothing_reads_survives),
        cmocka_unit_test(a_variable_needs_memory_of_its_own),
        cmocka_unit_test(an_overlap_is_found_behind_shorter_inputs),
        cmocka_unit_test(a_subgraph_cannot_write_to_what_it_is_passed),
        cmocka_unit_test(a_variable_can_decide_a_shape_and_a_report_leaves_it_alone),
        cmocka_unit_test(a_write_converts_to_its_variables_type),
        cmocka_unit_test(views_fusion_and_stages_see_the_version_that_they_were_given),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
