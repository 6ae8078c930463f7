/* Matrix products by cuBLASLt. Its matrices go by columns, so it computes the transposed result:
 * its A is the right operand, and its B the left. */
#include "engines/gpu/cuda/blas_api.h"
#include "engines/gpu/cuda/session.h"

#include <stdlib.h>

enum { A, B, C, D, MATRICES };
enum { BATCH, ROWS, COLUMNS };
enum { MOST_ALIGNMENT = 256, MOST_WORKSPACE = 32 << 20 };

static struct { OG_BLAS_FUNCTIONS(OG_VENDOR_MEMBER) } blas;
static bool is_loaded;

static void load(void) {
    static const char *const names[] = {OG_BLAS_FUNCTIONS(OG_VENDOR_NAME) NULL};
    is_loaded = og_load_cuda_library("libcublasLt", 0, names, &blas, NULL) == OG_OK;
}

typedef struct blas_call {
    og_library_call call; /* first, so that the one leads to the other */
    cublasLtMatmulDesc_t product;
    cublasLtMatrixLayout_t layouts[MATRICES];
    cublasLtMatmulAlgo_t algorithm;
    float alpha;
} blas_call;

#define SET(kind, object, attribute, ...)                                                          \
    (blas.cublasLt##kind##SetAttribute(object, attribute, &(__VA_ARGS__), sizeof(__VA_ARGS__)) ==  \
     CUBLAS_STATUS_SUCCESS)

static og_status run(og_gpu *gpu, const og_library_call *self, void *const *tensors,
                     void *workspace, og_error *err) {
    og_cuda *cuda = gpu->extra;
    const blas_call *c = (const blas_call *)self;
    const void *residual = tensors[OG_TASK_RESIDUAL];
    const float beta = residual != NULL;
    pthread_mutex_lock(&cuda->mutex); /* the bias is part of the description */
    cublasStatus_t code = blas.cublasLtMatmulDescSetAttribute(
        c->product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &tensors[OG_TASK_BIAS], sizeof(void *));
    if (code == CUBLAS_STATUS_SUCCESS)
        code = blas.cublasLtMatmul(cuda->blas, c->product, &c->alpha, tensors[OG_TASK_RIGHT],
                                   c->layouts[A], tensors[OG_TASK_LEFT], c->layouts[B], &beta,
                                   residual != NULL ? residual : tensors[OG_TASK_RESULT],
                                   c->layouts[C], tensors[OG_TASK_RESULT], c->layouts[D],
                                   &c->algorithm, workspace, self->workspace_bytes,
                                   og_current_stream(gpu));
    pthread_mutex_unlock(&cuda->mutex);
    return code == CUBLAS_STATUS_SUCCESS
               ? OG_OK
               : og_fail(err, OG_UNSUPPORTED, "cuBLASLt: %s", blas.cublasLtGetStatusString(code));
}

static void release(og_gpu *gpu, og_library_call *self) {
    (void)gpu;
    blas_call *c = (blas_call *)self;
    for (int i = 0; i < MATRICES; i++)
        if (c->layouts[i] != NULL)
            blas.cublasLtMatrixLayoutDestroy(c->layouts[i]);
    if (c->product != NULL)
        blas.cublasLtMatmulDescDestroy(c->product);
    free(c);
}

static int tensor_for(const og_library_task *task, int matrix) {
    if (matrix == A || matrix == B)
        return matrix == A ? OG_TASK_RIGHT : OG_TASK_LEFT;
    return matrix == C && og_task_has(task, OG_TASK_RESIDUAL) ? OG_TASK_RESIDUAL : OG_TASK_RESULT;
}

/* One that lies by rows is its own transpose by columns. Only an operand may lie the other way. */
static bool describe_matrix(blas_call *c, const og_library_task *task, int matrix) {
    const og_array *array = &task->arrays[tensor_for(task, matrix)];
    const int64_t *dims = task->dims[tensor_for(task, matrix)], *strides = array->strides;
    const bool lies_by_rows = dims[COLUMNS] == 1 || strides[COLUMNS] == 1;
    const int inner = lies_by_rows ? COLUMNS : ROWS, outer = lies_by_rows ? ROWS : COLUMNS;
    const int64_t pitch = dims[outer] > 1 ? strides[outer] : dims[inner];
    if ((dims[inner] > 1 && strides[inner] != 1) || pitch < dims[inner] || strides[BATCH] < 0 ||
        (!lies_by_rows && matrix >= C))
        return false;
    const cudaDataType type = array->dtype == OG_F32   ? CUDA_R_32F
                              : array->dtype == OG_F16 ? CUDA_R_16F
                                                       : CUDA_R_16BF;
    cublasLtMatrixLayout_t *layout = &c->layouts[matrix];
    return blas.cublasLtMatrixLayoutCreate(layout, type, (uint64_t)dims[inner],
                                           (uint64_t)dims[outer], pitch) == CUBLAS_STATUS_SUCCESS &&
           SET(MatrixLayout, *layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
               (int32_t){(int32_t)dims[BATCH]}) &&
           SET(MatrixLayout, *layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
               strides[BATCH]) &&
           (matrix >= C ||
            SET(MatmulDesc, c->product,
                matrix == A ? CUBLASLT_MATMUL_DESC_TRANSA : CUBLASLT_MATMUL_DESC_TRANSB,
                (int32_t){lies_by_rows ? CUBLAS_OP_N : CUBLAS_OP_T}));
}

static bool describe(const og_gpu *gpu, blas_call *c, const og_library_task *task) {
    static const uint32_t epilogues[][2] = {
        [OG_NO_ACTIVATION] = {CUBLASLT_EPILOGUE_DEFAULT, CUBLASLT_EPILOGUE_BIAS},
        [OG_RELU] = {CUBLASLT_EPILOGUE_RELU, CUBLASLT_EPILOGUE_RELU_BIAS},
        [OG_TANH_GELU] = {CUBLASLT_EPILOGUE_GELU, CUBLASLT_EPILOGUE_GELU_BIAS}};
    const bool rounds = gpu->knobs[OG_GPU_TF32].b && task->arrays[OG_TASK_LEFT].dtype == OG_F32;
    const bool has_bias = og_task_has(task, OG_TASK_BIAS);
    if (blas.cublasLtMatmulDescCreate(&c->product,
                                      rounds ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F,
                                      CUDA_R_32F) != CUBLAS_STATUS_SUCCESS)
        return false;
    for (int i = 0; i < MATRICES; i++)
        if (!describe_matrix(c, task, i))
            return false;
    /* Choosing an algorithm reads nothing but the alignment from the bias's address. */
    const intptr_t bias =
        has_bias ? og_alignment_of(&task->arrays[OG_TASK_BIAS], MOST_ALIGNMENT) : 0;
    return SET(MatmulDesc, c->product, CUBLASLT_MATMUL_DESC_EPILOGUE,
               epilogues[task->activation][has_bias]) &&
           SET(MatmulDesc, c->product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
}

/* Sums that are split stay in float32. */
static bool state_needs(cublasLtMatmulPreference_t needs, const og_library_task *task) {
    for (int i = 0; i < MATRICES; i++) {
        og_array array = task->arrays[tensor_for(task, i)];
        array.offset_bits |= array.strides[BATCH];
        if (!SET(MatmulPreference, needs, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i,
                 (uint32_t){(uint32_t)og_alignment_of(&array, MOST_ALIGNMENT)}))
            return false;
    }
    return SET(MatmulPreference, needs, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
               (uint64_t){MOST_WORKSPACE}) &&
           SET(MatmulPreference, needs, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
               (uint32_t){CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
}

static bool choose_algorithm(const og_cuda *cuda, blas_call *c, const og_library_task *task) {
    cublasLtMatmulPreference_t needs = NULL;
    cublasLtMatmulHeuristicResult_t best = {0};
    int count = 0;
    if (blas.cublasLtMatmulPreferenceCreate(&needs) != CUBLAS_STATUS_SUCCESS)
        return false;
    const bool has_answer = state_needs(needs, task) &&
                            blas.cublasLtMatmulAlgoGetHeuristic(
                                cuda->blas, c->product, c->layouts[A], c->layouts[B], c->layouts[C],
                                c->layouts[D], needs, 1, &best, &count) == CUBLAS_STATUS_SUCCESS;
    blas.cublasLtMatmulPreferenceDestroy(needs);
    c->algorithm = best.algo;
    c->call.workspace_bytes = best.workspaceSize;
    return has_answer && count > 0 && best.state == CUBLAS_STATUS_SUCCESS;
}

og_library_call *og_plan_blas(og_gpu *gpu, const og_library_task *task) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    og_cuda *cuda = gpu->extra;
    cublasLtHandle_t handle = cuda->blas;
    pthread_once(&once, load);
    if (!is_loaded || (handle == NULL && blas.cublasLtCreate(&handle) != CUBLAS_STATUS_SUCCESS))
        return NULL;
    cuda->blas = handle;
    blas_call *c = malloc(sizeof *c);
    if (c == NULL)
        return NULL;
    *c = (blas_call){{"cublaslt", "cublaslt, tail", .run = run, .release = release},
                     .alpha = (float)task->scale};
    if (describe(gpu, c, task) && choose_algorithm(cuda, c, task))
        return &c->call;
    release(gpu, &c->call);
    return NULL;
}

void og_close_blas(og_cuda *cuda) {
    if (cuda->blas != NULL)
        blas.cublasLtDestroy(cuda->blas);
}
