/* What the plugin uses of OpenCL 2.0. */
#ifndef OG_GPU_OPENCL_API_H
#define OG_GPU_OPENCL_API_H

#include "engines/gpu/vendor.h"

#ifdef OG_VENDOR_HEADERS
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#endif

// clang-format off
#define OG_OPENCL_TYPES(T) \
    T(cl_int, int32_t) T(cl_uint, uint32_t) T(cl_ulong, uint64_t) \
    T(cl_platform_id, void *) T(cl_device_id, void *) T(cl_context, void *) \
    T(cl_command_queue, void *) T(cl_program, void *) T(cl_kernel, void *) T(cl_event, void *)

#define OG_OPENCL_CONSTANTS(C) \
    C(CL_SUCCESS, 0) C(CL_MEM_OBJECT_ALLOCATION_FAILURE, -4) C(CL_OUT_OF_HOST_MEMORY, -6) \
    C(CL_DEVICE_TYPE_CPU, 2) C(CL_DEVICE_TYPE_GPU, 4) C(CL_DEVICE_TYPE_ACCELERATOR, 8) \
    C(CL_DEVICE_TYPE, 0x1000) C(CL_DEVICE_MAX_WORK_GROUP_SIZE, 0x1004) \
    C(CL_DEVICE_SINGLE_FP_CONFIG, 0x101B) C(CL_DEVICE_NAME, 0x102B) C(CL_DRIVER_VERSION, 0x102D) \
    C(CL_DEVICE_VERSION, 0x102F) C(CL_DEVICE_SVM_CAPABILITIES, 0x1053) \
    C(CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, 1) C(CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 128) \
    C(CL_QUEUE_CONTEXT, 0x1090) C(CL_QUEUE_DEVICE, 0x1091) C(CL_QUEUE_PROPERTIES, 0x1093) \
    C(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 1) C(CL_MEM_READ_WRITE, 1) \
    C(CL_PROGRAM_NUM_DEVICES, 0x1162) C(CL_PROGRAM_BINARY_SIZES, 0x1165) \
    C(CL_PROGRAM_BINARIES, 0x1166) C(CL_PROGRAM_BUILD_LOG, 0x1183)

#define OG_OPENCL_FUNCTIONS(F) \
    F(cl_int, clGetPlatformIDs, cl_uint, cl_platform_id *, cl_uint *) \
    F(cl_int, clGetDeviceIDs, cl_platform_id, cl_ulong, cl_uint, cl_device_id *, cl_uint *) \
    F(cl_int, clGetDeviceInfo, cl_device_id, cl_uint, size_t, void *, size_t *) \
    F(cl_context, clCreateContext, const intptr_t *, cl_uint, const cl_device_id *, \
      void (*)(const char *, const void *, size_t, void *), void *, cl_int *) \
    F(cl_int, clRetainContext, cl_context) \
    F(cl_command_queue, clCreateCommandQueueWithProperties, cl_context, cl_device_id, \
      const cl_ulong *, cl_int *) \
    F(cl_int, clGetCommandQueueInfo, cl_command_queue, cl_uint, size_t, void *, size_t *) \
    F(cl_int, clRetainCommandQueue, cl_command_queue) \
    F(cl_int, clReleaseCommandQueue, cl_command_queue) \
    F(void *, clSVMAlloc, cl_context, cl_ulong, size_t, cl_uint) \
    F(void, clSVMFree, cl_context, void *) \
    F(cl_int, clEnqueueSVMMemcpy, cl_command_queue, cl_uint, void *, const void *, size_t, \
      cl_uint, const cl_event *, cl_event *) \
    F(cl_int, clFinish, cl_command_queue) \
    F(cl_program, clCreateProgramWithSource, cl_context, cl_uint, const char **, const size_t *, \
      cl_int *) \
    F(cl_program, clCreateProgramWithBinary, cl_context, cl_uint, const cl_device_id *, \
      const size_t *, const unsigned char **, cl_int *, cl_int *) \
    F(cl_int, clBuildProgram, cl_program, cl_uint, const cl_device_id *, const char *, \
      void (*)(cl_program, void *), void *) \
    F(cl_int, clGetProgramInfo, cl_program, cl_uint, size_t, void *, size_t *) \
    F(cl_int, clGetProgramBuildInfo, cl_program, cl_device_id, cl_uint, size_t, void *, size_t *) \
    F(cl_int, clReleaseProgram, cl_program) \
    F(cl_kernel, clCreateKernel, cl_program, const char *, cl_int *) \
    F(cl_int, clSetKernelArg, cl_kernel, cl_uint, size_t, const void *) \
    F(cl_int, clSetKernelArgSVMPointer, cl_kernel, cl_uint, const void *) \
    F(cl_int, clEnqueueNDRangeKernel, cl_command_queue, cl_kernel, cl_uint, const size_t *, \
      const size_t *, const size_t *, cl_uint, const cl_event *, cl_event *)

OG_OPENCL_TYPES(OG_VENDOR_TYPE)
OG_OPENCL_CONSTANTS(OG_VENDOR_CONSTANT)
OG_OPENCL_FUNCTIONS(OG_VENDOR_FUNCTION)
// clang-format on

#endif
