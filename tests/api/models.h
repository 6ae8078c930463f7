/* Opening the models of write_models.py, and what they should compute. */
#ifndef OG_TESTS_API_MODELS_H
#define OG_TESTS_API_MODELS_H

#include "check.h"
#include "ledger.h"
#include "opgraph/opgraph.h"

/* A dense float32 tensor, which lives until the end of the enclosing block. */
#define FLOATS(elements, ...)                                                                      \
    (&(og_tensor){sizeof(og_tensor), OG_F32, COUNT_OF(((int64_t[]){__VA_ARGS__})),                 \
                  (int64_t[]){__VA_ARGS__}, NULL, elements})

#define INT64S(...)                                                                                \
    (&(og_tensor){sizeof(og_tensor), OG_I64, 1, (int64_t[]){COUNT_OF(((int64_t[]){__VA_ARGS__}))}, \
                  NULL, (int64_t[]){__VA_ARGS__}})

typedef struct fixture {
    ledger book;
    og_context *context;
    og_session *session;
    og_run *run;
} fixture;

/* `setting` gets the ledger's allocator. `options` may be NULL. */
static inline fixture *open_fixture_in(og_context_options setting, const char *path,
                                       const og_session_options *options) {
    fixture *made = test_calloc(1, sizeof *made);
    setting.allocate = ledger_allocate;
    setting.release = ledger_release;
    setting.allocator_state = &made->book;
    assert_ok(og_context_create(&setting, &made->context, &last_error));
    assert_ok(og_session_open(made->context, path, options, &made->session, &last_error));
    assert_ok(og_run_create(made->session, &made->run, &last_error));
    return made;
}

static inline fixture *open_fixture(const char *path, const og_session_options *options) {
    return open_fixture_in((og_context_options){sizeof(og_context_options), .threads = 2}, path,
                           options);
}

/* Also checks that nothing has leaked. */
static inline void close_fixture(fixture *open) {
    og_run_destroy(open->run);
    og_session_close(open->session);
    og_context_destroy(open->context);
    assert_int_equal(open->book.live_bytes, 0);
    test_free(open);
}

#define bind_input(run, name, tensor) assert_ok(og_run_bind_input(run, name, tensor, &last_error))
#define bind_output(run, name, tensor) assert_ok(og_run_bind_output(run, name, tensor, &last_error))
#define execute(run) assert_ok(og_run_execute(run, &last_error))

/* The output must be dense, and have the shape and values of `expected`. */
static inline void assert_output(const og_run *run, size_t index, const og_tensor *expected) {
    const og_tensor *actual = og_run_output(run, index);
    if (actual == NULL)
        fail_now("there is no output %zu", index);
    assert_int_equal(actual->dtype, OG_F32);
    assert_int_equal(actual->rank, expected->rank);
    int64_t count = 1;
    for (int axis = expected->rank - 1; axis >= 0; count *= expected->dims[axis--]) {
        assert_int_equal(actual->dims[axis], expected->dims[axis]);
        assert_true(actual->strides == NULL || actual->dims[axis] <= 1 ||
                    actual->strides[axis] == count);
    }
    assert_close(actual->data, expected->data, (size_t)count);
}

/* Values in [-2, 2] that depend on `seed`. */
static inline void fill(float *values, size_t count, int seed) {
    for (size_t i = 0; i < count; i++)
        values[i] = 2 * sinf((float)(7 * i) + (float)seed);
}

static const float default_bias[2] = {0.5F, -1};

/* Output y of affine.onnx. */
static inline void affine(int64_t batch, const float *x, const float bias[2], float *y) {
    for (int64_t row = 0; row < batch; row++, x += 3, y += 2) {
        y[0] = fmaxf(0, x[0] + 3 * x[1] - x[2] + bias[0]);
        y[1] = fmaxf(0, -2 * x[0] + 0.5F * x[1] + 2 * x[2] + bias[1]);
    }
}

enum { MAX_BATCH = 40 };

/* Whether affine.onnx, with its default bias, runs and is right. Any thread may call it. */
static inline bool affine_is_right(og_run *run, int64_t batch, int seed) {
    float x[3 * MAX_BATCH], y[2 * MAX_BATCH] = {0};
    const size_t count = 2 * (size_t)batch;
    fill(x, COUNT_OF(x), seed);
    affine(batch, x, default_bias, y);
    return og_run_bind_input(run, "x", FLOATS(x, batch, 3), &last_error) == OG_OK &&
           og_run_execute(run, &last_error) == OG_OK && og_run_output(run, 0)->dims[0] == batch &&
           first_mismatch(og_run_output(run, 0)->data, y, count) == count;
}

/* The sizes of network.onnx's input and output, for a batch of 1. */
enum { NETWORK_INPUT = 3 * 6 * 6, NETWORK_OUTPUT = 9 * 8 };

#endif
