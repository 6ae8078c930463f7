/* What the driver's layer and the libraries' share. None of it has been run on a GPU. */
#ifndef OG_GPU_CUDA_SESSION_H
#define OG_GPU_CUDA_SESSION_H

#include "engines/gpu/cuda/api.h"
#include "engines/gpu/library.h"

/* A session's og_gpu.extra. */
typedef struct og_cuda {
    pthread_mutex_t mutex; /* guards all of this, and is held while a library is called */
    struct og_recording *recordings;
    void *blas, *dnn; /* the libraries' handles, made when first wanted */
    struct og_dnn_plan *dnn_plans;
} og_cuda;

/* As og_load_library, also from the toolkit's folders. Without a `major` version, it takes the
 * newest that the driver can run. */
OG_NODISCARD og_status og_load_cuda_library(const char *stem, int major, const char *const *names,
                                            void *functions, og_error *err);

/* Where this thread's work goes: to the session's stream, or to a graph that it is recording. */
CUstream og_current_stream(const og_gpu *gpu);

/* These, and a call's `release`, run with the device's context current and the mutex held. */
og_library_call *og_plan_blas(og_gpu *gpu, const og_library_task *task);
og_library_call *og_plan_dnn(og_gpu *gpu, const og_library_task *task);
void og_close_blas(og_cuda *cuda);
void og_close_dnn(og_cuda *cuda);

#endif
