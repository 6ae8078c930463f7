/* Finding the GPU engines, and running on tensors that a caller has on the device. */
#ifndef OG_API_GPU_H
#define OG_API_GPU_H

#include "api/handles.h"

/* `name` may be NULL. */
bool og_is_gpu_engine(const char *name);

OG_NODISCARD og_status og_find_gpu_engine(const char *name, const og_engine **out_engine,
                                          og_error *err);

/* As og_runner_execute. Inputs that the host has to read are brought there first. */
OG_NODISCARD og_status og_execute_with_device_inputs(og_run *run, og_error *err);

#endif
