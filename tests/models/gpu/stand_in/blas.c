/* cuBLASLt: D = epilogue(alpha * op(A) x op(B) + beta * C), of matrices that go by columns. */
#include "engines/gpu/cuda/blas_api.h"
#include "stand_in.h"

#include <math.h>

OG_BLAS_FUNCTIONS(DECLARE)

// NOLINTBEGIN(misc-unused-parameters)

/* Any of its objects: attributes by their numbers, and for a matrix its shape. */
typedef struct object {
    int64_t attributes[16];
    og_dtype dtype;
    int64_t rows, columns, pitch;
} object;

static cublasStatus_t create(void **out, object initial) {
    return *out = memcpy(malloc(sizeof initial), &initial, sizeof initial), 0;
}

static cublasStatus_t set(void *to, int attribute, const void *value, size_t size, bool is_wide) {
    assert(size == (is_wide ? 8 : 4));
    return memcpy(&((object *)to)->attributes[attribute], value, size), 0;
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *out) {
    return create(out, (object){0});
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *out, cublasComputeType_t compute,
                                        cudaDataType scale) {
    assert(scale == CUDA_R_32F);
    note(compute == CUBLAS_COMPUTE_32F ? "product in float32" : "product in tf32");
    return create(out, (object){0});
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *out, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t pitch) {
    assert(pitch >= (int64_t)rows);
    const og_dtype dtype = type == CUDA_R_32F ? OG_F32 : type == CUDA_R_16F ? OG_F16 : OG_BF16;
    return create(out, (object){{0}, dtype, (int64_t)rows, (int64_t)columns, pitch});
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *out) {
    return create(out, (object){0});
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t to, int attribute,
                                              const void *value, size_t size) {
    return set(to, attribute, value, size, attribute == CUBLASLT_MATMUL_DESC_BIAS_POINTER);
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t to, int attribute,
                                                const void *value, size_t size) {
    return set(to, attribute, value, size,
               attribute == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t to, int attribute,
                                                    const void *value, size_t size) {
    return set(to, attribute, value, size, attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
}

#define DESTROYS(name)                                                                             \
    cublasStatus_t name(void *gone) {                                                              \
        return free(gone), 0;                                                                      \
    }
DESTROYS(cublasLtDestroy)
DESTROYS(cublasLtMatmulDescDestroy)
DESTROYS(cublasLtMatrixLayoutDestroy)
DESTROYS(cublasLtMatmulPreferenceDestroy)

const char *cublasLtGetStatusString(cublasStatus_t code) {
    return "refused";
}

enum { WORKSPACE = 1000 };

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t product,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t needs, int most,
                                              cublasLtMatmulHeuristicResult_t *results,
                                              int *count) {
    *results = (cublasLtMatmulHeuristicResult_t){.workspaceSize = WORKSPACE};
    return *count = getenv("STAND_IN_REFUSES_TASKS") == NULL, 0;
}

typedef struct job {
    object product, a, b, c, d;
    const void *a_data, *b_data, *c_data;
    void *d_data, *workspace;
    float alpha, beta;
} job;

static int64_t offset(const object *m, bool transposes, int64_t batch, int64_t row,
                      int64_t column) {
    return batch * m->attributes[CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET] +
           (transposes ? row * m->pitch + column : column * m->pitch + row);
}

static double element(const job *j, int64_t batch, int64_t row, int64_t column) {
    const int64_t *options = j->product.attributes,
                  epilogue = options[CUBLASLT_MATMUL_DESC_EPILOGUE];
    const bool turns_a = options[CUBLASLT_MATMUL_DESC_TRANSA] == CUBLAS_OP_T;
    const bool turns_b = options[CUBLASLT_MATMUL_DESC_TRANSB] == CUBLAS_OP_T;
    const int64_t depth = turns_a ? j->a.rows : j->a.columns;
    assert(j->d.rows * depth == j->a.rows * j->a.columns);
    assert(j->d.columns * depth == j->b.rows * j->b.columns);
    double x = 0;
    for (int64_t k = 0; k < depth; k++)
        x += og_load_double(j->a_data, j->a.dtype, offset(&j->a, turns_a, batch, row, k)) *
             og_load_double(j->b_data, j->b.dtype, offset(&j->b, turns_b, batch, k, column));
    x *= j->alpha;
    if (j->beta != 0)
        x += j->beta * og_load_double(j->c_data, j->c.dtype, offset(&j->c, 0, batch, row, column));
    void *bias;
    memcpy(&bias, &options[CUBLASLT_MATMUL_DESC_BIAS_POINTER], sizeof bias);
    if (epilogue & CUBLASLT_EPILOGUE_BIAS)
        x += og_load_double(on_host(bias), j->d.dtype, row);
    if (epilogue & CUBLASLT_EPILOGUE_GELU)
        return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
    return epilogue & CUBLASLT_EPILOGUE_RELU ? fmax(x, 0) : x;
}

static void multiply(const void *state) {
    const job *j = state;
    for (int64_t batch = 0; batch < j->d.attributes[CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT]; batch++)
        for (int64_t column = 0; column < j->d.columns; column++)
            for (int64_t row = 0; row < j->d.rows; row++)
                og_store_double(j->d_data, j->d.dtype, offset(&j->d, false, batch, row, column),
                                element(j, batch, row, column));
    memset(j->workspace, 0xFF, WORKSPACE);
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t product,
                              const void *alpha, const void *a_data, cublasLtMatrixLayout_t a,
                              const void *b_data, cublasLtMatrixLayout_t b, const void *beta,
                              const void *c_data, cublasLtMatrixLayout_t c, void *d_data,
                              cublasLtMatrixLayout_t d, const cublasLtMatmulAlgo_t *algorithm,
                              void *workspace, size_t workspace_size, CUstream stream) {
    assert(workspace_size >= WORKSPACE);
    const job j = {*(object *)product, *(object *)a,          *(object *)b,
                   *(object *)c,       *(object *)d,          on_host(a_data),
                   on_host(b_data),    on_host(c_data),       on_host(d_data),
                   on_host(workspace), *(const float *)alpha, *(const float *)beta};
    return submit(stream, multiply, &j, sizeof j), 0;
}

// NOLINTEND(misc-unused-parameters)
