/* The engines "cuda" and "opencl" run graphs on GPUs. A session has one only if its options name
 * it. They are in the plugin opgraph-gpu.so, which is then loaded from the folder of the file that
 * holds this library, or from ../lib, and stays until the process ends.
 *
 * Their knobs choose the device, and may give them the caller's stream. An execution is queued
 * behind what that stream already holds, and returns once it has finished. */
#ifndef OPGRAPH_GPU_H
#define OPGRAPH_GPU_H

#include "opgraph/engine.h"
#include "opgraph/run.h"

#ifdef __cplusplus
extern "C" {
#endif

/* As og_engine_get_info, which leaves these two out. It does not look for a device. */
OG_API OG_NODISCARD og_status og_gpu_get_info(const char *engine, og_engine_info *out_info,
                                              og_error *err);

enum { OG_DEVICE_NAME_SIZE = 256 };

/* Gives the name of the engine's device of that index, or else the reason why it cannot be had. */
OG_API OG_NODISCARD og_status og_gpu_find_device(const char *engine, int index,
                                                 char out_name[OG_DEVICE_NAME_SIZE], og_error *err);

/* As og_run_bind_input and og_run_bind_output, for elements in the memory of the session's device:
 * a CUDA pointer, or shared virtual memory of the OpenCL queue's context. An input must be neither
 * a variable, a constant, a sequence, an optional nor passed by value. An output must be dense and
 * row-major. */
OG_API OG_NODISCARD og_status og_run_bind_device_input(og_run *run, const char *name,
                                                       const og_tensor *tensor, og_error *err);
OG_API OG_NODISCARD og_status og_run_bind_device_output(og_run *run, const char *name,
                                                        const og_tensor *tensor, og_error *err);

#ifdef __cplusplus
}
#endif

#endif
