/* Taking an op's example to ONNX and back. If OG_EXPORTS names a folder, exports are left there
 * with their tensors, for tests/formats/onnx/test_export.py to run in ONNX Runtime. */
#ifndef OG_TESTS_API_ONNX_JOURNEY_H
#define OG_TESTS_API_ONNX_JOURNEY_H

#include "journeys.h"

#include "ops/ops.h"

#include <unistd.h>

enum { MOST_FED_INPUTS = 32, MOST_FED_ELEMENTS = 1024 };

typedef struct feeding {
    runner r;
    int64_t elements[MOST_FED_INPUTS][MOST_FED_ELEMENTS];
    const void *fed[MOST_FED_INPUTS]; /* those, or the input's default */
} feeding;

static inline void feed_and_run(const og_graph *graph, feeding *f) {
    f->r = start_runner(graph, "reference");
    assert_true(og_session_input_count(f->r.session) <= MOST_FED_INPUTS);
    for (size_t i = 0; i < og_session_input_count(f->r.session); i++) {
        const og_port *port = og_session_input(f->r.session, i);
        f->fed[i] = port->has_default ? graph->inputs.items[i].fallback->data : f->elements[i];
        if (port->has_default)
            continue;
        for (int k = 0; k < MOST_FED_ELEMENTS; k++)
            og_store_double(f->elements[i], port->dtype, k, (double)((7 * k + 3 * i + 1) % 11) / 8);
        assert_ok(og_run_bind_uid(f->r.run, port->uid, f->elements[i], &last_error));
    }
    execute(f->r);
}

/* Float attributes have been rounded to float32. */
static inline void assert_alike(const char *kind, const og_tensor *a, const og_tensor *b) {
    if (a->dtype != b->dtype || a->rank != b->rank ||
        (a->rank > 0 && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) != 0))
        fail_now("a result of %s has another type after export", kind);
    for (int64_t i = 0; i < og_product(a->dims, a->rank); i++) {
        const double x = og_load_double(a->data, a->dtype, i);
        const double y = og_load_double(b->data, b->dtype, i);
        if (x != y && !(isnan(x) && isnan(y)) && !(fabs(x - y) <= 1e-5 * (1 + fabs(x))))
            fail_now("%s gives %g after export, not %g", kind, y, x);
    }
}

/* Its rank and lengths as int64, and then its elements. */
static inline void leave_tensor(FILE *file, og_dtype dtype, int64_t rank, const int64_t *dims,
                                const void *data) {
    fwrite(&rank, sizeof rank, 1, file);
    for (int axis = 0; axis < rank; axis++)
        fwrite(&dims[axis], sizeof *dims, 1, file);
    if (og_product(dims, (int)rank) > 0)
        fwrite(data, 1, og_dtype_bytes(dtype, og_product(dims, (int)rank)), file);
}

/* A file of tensors: the model's bytes and then, if it has run, its inputs and its outputs. */
static inline void leave_export(const og_graph *graph, const char *kind, const feeding *f) {
    static int count;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s %d.%d", getenv("OG_EXPORTS"), kind, (int)getpid(), count++);
    FILE *file = fopen(path, "wb");
    if (file == NULL)
        fail_now("cannot write %s", path);
    const saved model = save(graph, OG_FORMAT_ONNX);
    leave_tensor(file, OG_U8, 1, &(int64_t){(int64_t)model.size}, model.bytes);
    og_bytes_free(model.bytes);
    for (size_t i = 0; f != NULL && i < og_session_input_count(f->r.session); i++) {
        const og_port *port = og_session_input(f->r.session, i);
        leave_tensor(file, port->dtype, port->rank, port->dims, f->fed[i]);
    }
    for (size_t i = 0; f != NULL && i < og_session_output_count(f->r.session); i++) {
        const og_tensor *output = og_run_output(f->r.run, i);
        leave_tensor(file, output->dtype, output->rank, output->dims, output->data);
    }
    assert_int_equal(fclose(file), 0);
}

static inline bool has_kind(const og_graph *graph, const char *kind) {
    const og_node *node = graph->first;
    while (node != NULL && strcmp(node->op->name, kind) != 0)
        node = node->next;
    return node != NULL;
}

static inline bool has_only_tensors(const og_graph *graph) {
    bool all = true;
    for (size_t i = 0; i < graph->inputs.count; i++)
        all &= !og_is_container(graph->inputs.items[i].value->type->dtype);
    for (size_t i = 0; i < graph->outputs.count; i++)
        all &= !og_is_container(graph->outputs.items[i]->use.value->type->dtype);
    return all;
}

static inline og_graph *optimized_and_loaded(const og_graph *graph) {
    saved to = {0};
    assert_ok(og_graph_save_memory_with(graph, OG_FORMAT_ONNX,
                                        &(og_save_options){sizeof(og_save_options), true},
                                        (void **)&to.bytes, &to.size, &last_error));
    og_graph *loaded = load(NULL, to);
    og_bytes_free(to.bytes);
    return loaded;
}

/* An op that ONNX lacks comes back as it was; one of ONNX's may have been brought up to date. */
static inline void check_onnx_export(const og_graph *graph, const char *kind, bool runs,
                                     bool is_left) {
    static feeding before, after;
    og_graph *copies[] = {saved_and_loaded(graph, OG_FORMAT_ONNX),
                          runs ? optimized_and_loaded(graph) : NULL};
    if (strchr(kind, '.') != NULL && !has_kind(copies[0], kind))
        fail_now("%s has not come back from ONNX", kind);
    runs &= has_only_tensors(graph);
    if (runs)
        feed_and_run(graph, &before);
    for (size_t i = 0; i < COUNT_OF(copies); i++) {
        if (runs)
            feed_and_run(copies[i], &after);
        for (size_t k = 0; runs && k < graph->outputs.count; k++)
            assert_alike(kind, og_run_output(before.r.run, k), og_run_output(after.r.run, k));
        if (runs)
            stop_runner(after.r);
        og_graph_destroy(copies[i]);
    }
    if (is_left && getenv("OG_EXPORTS") != NULL)
        leave_export(graph, kind, runs ? &before : NULL);
    if (runs)
        stop_runner(before.r);
}

#endif
