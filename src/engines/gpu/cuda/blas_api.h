/* What the plugin uses of cuBLASLt. */
#ifndef OG_GPU_CUDA_BLAS_API_H
#define OG_GPU_CUDA_BLAS_API_H

#include "engines/gpu/cuda/api.h"

#ifdef OG_VENDOR_HEADERS
#include <cublasLt.h>
#endif

// clang-format off
#define OG_BLAS_TYPES(T) \
    T(cublasStatus_t, int) T(cublasComputeType_t, int) T(cudaDataType, int) \
    T(cublasLtMatmulDescAttributes_t, int) T(cublasLtMatrixLayoutAttribute_t, int) \
    T(cublasLtMatmulPreferenceAttributes_t, int) T(cublasLtHandle_t, void *) \
    T(cublasLtMatmulDesc_t, void *) T(cublasLtMatrixLayout_t, void *) \
    T(cublasLtMatmulPreference_t, void *) T(cublasLtMatmulAlgo_t, struct { uint64_t data[8]; })

#define OG_BLAS_CONSTANTS(C) \
    C(CUBLAS_STATUS_SUCCESS, 0) C(CUBLAS_OP_N, 0) C(CUBLAS_OP_T, 1) \
    C(CUDA_R_32F, 0) C(CUDA_R_16F, 2) C(CUDA_R_16BF, 14) \
    C(CUBLAS_COMPUTE_32F, 68) C(CUBLAS_COMPUTE_32F_FAST_TF32, 77) \
    C(CUBLASLT_MATMUL_DESC_TRANSA, 3) C(CUBLASLT_MATMUL_DESC_TRANSB, 4) \
    C(CUBLASLT_MATMUL_DESC_EPILOGUE, 7) C(CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8) \
    C(CUBLASLT_EPILOGUE_DEFAULT, 1) C(CUBLASLT_EPILOGUE_RELU, 2) C(CUBLASLT_EPILOGUE_BIAS, 4) \
    C(CUBLASLT_EPILOGUE_RELU_BIAS, 6) C(CUBLASLT_EPILOGUE_GELU, 32) \
    C(CUBLASLT_EPILOGUE_GELU_BIAS, 36) \
    C(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 5) C(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 6) \
    C(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1) \
    C(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 3) C(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 2) \
    C(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5) \
    C(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6) \
    C(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7) \
    C(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8)

#define OG_BLAS_FUNCTIONS(F) \
    F(cublasStatus_t, cublasLtCreate, cublasLtHandle_t *) \
    F(cublasStatus_t, cublasLtDestroy, cublasLtHandle_t) \
    F(const char *, cublasLtGetStatusString, cublasStatus_t) \
    F(cublasStatus_t, cublasLtMatmulDescCreate, cublasLtMatmulDesc_t *, cublasComputeType_t, \
      cudaDataType) \
    F(cublasStatus_t, cublasLtMatmulDescSetAttribute, cublasLtMatmulDesc_t, \
      cublasLtMatmulDescAttributes_t, const void *, size_t) \
    F(cublasStatus_t, cublasLtMatmulDescDestroy, cublasLtMatmulDesc_t) \
    F(cublasStatus_t, cublasLtMatrixLayoutCreate, cublasLtMatrixLayout_t *, cudaDataType, \
      uint64_t, uint64_t, int64_t) \
    F(cublasStatus_t, cublasLtMatrixLayoutSetAttribute, cublasLtMatrixLayout_t, \
      cublasLtMatrixLayoutAttribute_t, const void *, size_t) \
    F(cublasStatus_t, cublasLtMatrixLayoutDestroy, cublasLtMatrixLayout_t) \
    F(cublasStatus_t, cublasLtMatmulPreferenceCreate, cublasLtMatmulPreference_t *) \
    F(cublasStatus_t, cublasLtMatmulPreferenceSetAttribute, cublasLtMatmulPreference_t, \
      cublasLtMatmulPreferenceAttributes_t, const void *, size_t) \
    F(cublasStatus_t, cublasLtMatmulPreferenceDestroy, cublasLtMatmulPreference_t) \
    F(cublasStatus_t, cublasLtMatmulAlgoGetHeuristic, cublasLtHandle_t, cublasLtMatmulDesc_t, \
      cublasLtMatrixLayout_t, cublasLtMatrixLayout_t, cublasLtMatrixLayout_t, \
      cublasLtMatrixLayout_t, cublasLtMatmulPreference_t, int, \
      cublasLtMatmulHeuristicResult_t *, int *) \
    F(cublasStatus_t, cublasLtMatmul, cublasLtHandle_t, cublasLtMatmulDesc_t, const void *, \
      const void *, cublasLtMatrixLayout_t, const void *, cublasLtMatrixLayout_t, const void *, \
      const void *, cublasLtMatrixLayout_t, void *, cublasLtMatrixLayout_t, \
      const cublasLtMatmulAlgo_t *, void *, size_t, CUstream)

OG_BLAS_TYPES(OG_VENDOR_TYPE)
OG_BLAS_CONSTANTS(OG_VENDOR_CONSTANT)

typedef struct og_blas_choice {
    cublasLtMatmulAlgo_t algo;
    size_t workspaceSize;
    cublasStatus_t state;
    float wavesCount;
    int reserved[4];
} og_blas_choice;

OG_VENDOR_TYPE(cublasLtMatmulHeuristicResult_t, og_blas_choice)
OG_BLAS_FUNCTIONS(OG_VENDOR_FUNCTION)

_Static_assert(offsetof(cublasLtMatmulHeuristicResult_t, workspaceSize) == 64 &&
               offsetof(cublasLtMatmulHeuristicResult_t, state) == 72, "the fields differ");
// clang-format on

#endif
