/* What the plugin uses of the CUDA driver and of NVRTC, from CUDA 12 on. */
#ifndef OG_GPU_CUDA_API_H
#define OG_GPU_CUDA_API_H

#include "engines/gpu/vendor.h"

#ifdef OG_VENDOR_HEADERS
#include <cuda.h>
#include <nvrtc.h>
#endif

// clang-format off
#define OG_CUDA_TYPES(T) \
    T(CUresult, int) T(CUdevice, int) T(CUdevice_attribute, int) T(CUstreamCaptureMode, int) \
    T(CUdeviceptr, unsigned long long) T(CUcontext, void *) T(CUstream, void *) \
    T(CUmodule, void *) T(CUfunction, void *) T(CUgraph, void *) T(CUgraphExec, void *) \
    T(nvrtcResult, int) T(nvrtcProgram, void *)

#define OG_CUDA_CONSTANTS(C) \
    C(CUDA_SUCCESS, 0) C(CUDA_ERROR_OUT_OF_MEMORY, 2) C(NVRTC_SUCCESS, 0) \
    C(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
    C(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
    C(CU_STREAM_DEFAULT, 0) C(CU_STREAM_NON_BLOCKING, 1) C(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, 1)

#define OG_CUDA_FUNCTIONS(F) \
    F(CUresult, cuInit, unsigned) \
    F(CUresult, cuGetErrorString, CUresult, const char **) \
    F(CUresult, cuDriverGetVersion, int *) \
    F(CUresult, cuDeviceGetCount, int *) \
    F(CUresult, cuDeviceGet, CUdevice *, int) \
    F(CUresult, cuDeviceGetName, char *, int, CUdevice) \
    F(CUresult, cuDeviceGetAttribute, int *, CUdevice_attribute, CUdevice) \
    F(CUresult, cuDevicePrimaryCtxRetain, CUcontext *, CUdevice) \
    F(CUresult, cuCtxPushCurrent_v2, CUcontext) \
    F(CUresult, cuCtxPopCurrent_v2, CUcontext *) \
    F(CUresult, cuStreamCreate, CUstream *, unsigned) \
    F(CUresult, cuStreamGetCtx, CUstream, CUcontext *) \
    F(CUresult, cuStreamSynchronize, CUstream) \
    F(CUresult, cuStreamDestroy_v2, CUstream) \
    F(CUresult, cuMemAlloc_v2, CUdeviceptr *, size_t) \
    F(CUresult, cuMemFree_v2, CUdeviceptr) \
    F(CUresult, cuMemcpyAsync, CUdeviceptr, CUdeviceptr, size_t, CUstream) \
    F(CUresult, cuModuleLoadData, CUmodule *, const void *) \
    F(CUresult, cuModuleGetFunction, CUfunction *, CUmodule, const char *) \
    F(CUresult, cuLaunchKernel, CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, \
      unsigned, unsigned, CUstream, void **, void **) \
    F(CUresult, cuStreamBeginCapture_v2, CUstream, CUstreamCaptureMode) \
    F(CUresult, cuStreamEndCapture, CUstream, CUgraph *) \
    F(CUresult, cuGraphInstantiateWithFlags, CUgraphExec *, CUgraph, unsigned long long) \
    F(CUresult, cuGraphLaunch, CUgraphExec, CUstream) \
    F(CUresult, cuGraphDestroy, CUgraph) \
    F(CUresult, cuGraphExecDestroy, CUgraphExec)

#define OG_NVRTC_FUNCTIONS(F) \
    F(nvrtcResult, nvrtcVersion, int *, int *) \
    F(const char *, nvrtcGetErrorString, nvrtcResult) \
    F(nvrtcResult, nvrtcCreateProgram, nvrtcProgram *, const char *, const char *, int, \
      const char *const *, const char *const *) \
    F(nvrtcResult, nvrtcCompileProgram, nvrtcProgram, int, const char *const *) \
    F(nvrtcResult, nvrtcGetProgramLogSize, nvrtcProgram, size_t *) \
    F(nvrtcResult, nvrtcGetProgramLog, nvrtcProgram, char *) \
    F(nvrtcResult, nvrtcGetCUBINSize, nvrtcProgram, size_t *) \
    F(nvrtcResult, nvrtcGetCUBIN, nvrtcProgram, char *) \
    F(nvrtcResult, nvrtcDestroyProgram, nvrtcProgram *)

OG_CUDA_TYPES(OG_VENDOR_TYPE)
OG_CUDA_CONSTANTS(OG_VENDOR_CONSTANT)
OG_CUDA_FUNCTIONS(OG_VENDOR_FUNCTION)
OG_NVRTC_FUNCTIONS(OG_VENDOR_FUNCTION)
// clang-format on

#endif
