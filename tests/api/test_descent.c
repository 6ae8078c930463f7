/* Gradient descent in place, against what NumPy gives in write_models.py. */
#include "journeys.h"

#include <stdio.h>

enum { STEPS = 100, BATCH = 16, FEATURES = 24, TARGETS = 20, WEIGHTS = FEATURES * TARGETS };
enum { X_UID = 1, TARGET_UID, WEIGHTS_UID };

static og_value *residual(og_graph *graph, og_value *x, og_value *w, og_value *target) {
    return apply(graph, OP("Sub", VALUES(apply(graph, OP("MatMul", VALUES(x, w))), target)));
}

static og_value *transposed(og_graph *graph, og_value *x) {
    return apply(graph, OP("Transpose", VALUES(x)));
}

static og_graph *make_step(void) {
    og_graph *graph = new_graph();
    og_value *x =
        new_value(graph, DESC(OG_ROLE_INPUT, true, X_UID, "x", OG_F32, SHAPE(BATCH, FEATURES)));
    og_value *target =
        new_value(graph, DESC(OG_ROLE_INPUT, true, TARGET_UID, "t", OG_F32, SHAPE(BATCH, TARGETS)));
    og_value *w = new_value(
        graph, DESC(OG_ROLE_VARIABLE, true, WEIGHTS_UID, "w", OG_F32, SHAPE(FEATURES, TARGETS)));
    og_value *rate = new_value(graph, DESC(OG_ROLE_CONSTANT, .dtype = OG_F32,
                                           .data = &(float){0.01F}, .is_by_value = true));
    og_value *error = residual(graph, x, w, target);
    og_value *gradient = apply(graph, OP("MatMul", VALUES(transposed(graph, x), error)));
    og_value *moved =
        apply(graph, OP("Sub", VALUES(w, apply(graph, OP("Mul", VALUES(gradient, rate))))));
    og_value *next = apply(graph, OP("Assign", VALUES(w, moved)));
    add_output(graph, error);
    add_output(graph, residual(graph, x, next, target));
    /* A view of the old weights, which is added after the write and is read after it. */
    og_value *twice = transposed(graph, apply(graph, OP("Add", VALUES(next, next))));
    add_output(graph, apply(graph, OP("Add", VALUES(transposed(graph, w), twice))));
    return graph;
}

static og_tensor *load_array(const char *name) {
    char path[64];
    og_tensor *tensor = NULL;
    snprintf(path, sizeof path, "descent_%s.npy", name);
    assert_ok(og_npy_load(NULL, path, OG_F32, &tensor, &last_error));
    return tensor;
}

static size_t step_size(const og_tensor *tensor) {
    return (size_t)(tensor->dims[1] * tensor->dims[2]);
}

static float *at_step(const og_tensor *tensor, int step) {
    return (float *)tensor->data + (size_t)step * step_size(tensor);
}

static void descend(const og_graph *graph, const char *engine) {
    og_tensor *arrays[] = {load_array("error_before"), load_array("error_after"),
                           load_array("both"),         load_array("x"),
                           load_array("target"),       load_array("weights")};
    const og_tensor *xs = arrays[3], *targets = arrays[4], *weights = arrays[5];
    float w[WEIGHTS];
    memcpy(w, weights->data, sizeof w);
    const runner r = start_runner(graph, engine);
    assert_ok(og_run_bind_uid(r.run, WEIGHTS_UID, w, &last_error));
    for (int step = 0; step < STEPS; step++) {
        assert_ok(og_run_bind_uid(r.run, X_UID, at_step(xs, step), &last_error));
        assert_ok(og_run_bind_uid(r.run, TARGET_UID, at_step(targets, step), &last_error));
        execute(r);
        assert_close(w, at_step(weights, step + 1), WEIGHTS);
        for (size_t i = 0; i < 3; i++)
            assert_close(og_run_output(r.run, i)->data, at_step(arrays[i], step),
                         step_size(arrays[i]));
    }
    stop_runner(r);
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        og_npy_free(arrays[i]);
}

/* Takes over the graph. */
static void descend_on_both_engines(og_graph *graph) {
    descend(graph, "cpu");
    descend(graph, "reference");
    og_graph_destroy(graph);
}

TEST(as_it_was_built) {
    descend_on_both_engines(make_step());
}

TEST(after_saving) {
    og_graph *graph = make_step();
    descend_on_both_engines(saved_and_loaded(graph, OG_FORMAT_OG));
    descend_on_both_engines(saved_and_loaded(graph, OG_FORMAT_JSON));
    og_graph_destroy(graph);
}

TEST(after_lifting) {
    og_graph *graph = make_step();
    descend_on_both_engines(lowered_and_lifted(graph));
    og_graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(as_it_was_built),
        cmocka_unit_test(after_saving),
        cmocka_unit_test(after_lifting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
