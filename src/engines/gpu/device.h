/* A session's device, as far as CUDA and OpenCL are alike, and the thin layer where they differ. */
#ifndef OG_GPU_DEVICE_H
#define OG_GPU_DEVICE_H

#include "engines/gpu/companion.h"

#include <pthread.h>

enum { OG_GPU_THREADS = 256, OG_MOST_POINTERS = 48, OG_KERNEL_LISTS = 256 };

/* OpenCL has those before OG_GPU_LIBRARIES. */
enum {
    OG_GPU_DEVICE,
    OG_GPU_STREAM,
    OG_GPU_MEMORY_LIMIT,
    OG_GPU_CACHE,
    OG_GPU_DUMP,
    OG_GPU_LIBRARIES,
    OG_GPU_GRAPHS,
    OG_GPU_TF32
};

/* What the sessions on one device share. It stays until the process ends. */
typedef struct og_chip {
    struct og_chip *next;
    void *device, *context;
    og_key identity;       /* of the device, the driver and the compiler */
    char options[96];      /* for the compiler */
    pthread_mutex_t mutex; /* guards the kernels' lists */
    struct og_kernel *kernels[OG_KERNEL_LISTS];
} og_chip;

/* What a kernel leaves at the start of the workspace if an index is out of range. */
typedef struct og_fault {
    int32_t step; /* one more than og_compiler.step; 0 if all is well */
    int32_t axis, length;
    uint32_t index_low, index_high;
} og_fault;

typedef struct og_gpu {
    og_device device; /* first, so that the one leads to the other */
    const struct og_backend *backend;
    const og_attr_value *knobs;
    og_chip *chip;
    void *stream;
    void *extra; /* the backend's */
    atomic_bool may_fault;
    pthread_mutex_t mutex; /* guards the rest */
    struct og_allocation *allocations;
    size_t allocated;
} og_gpu;

/* Both come from malloc, and either may be NULL. */
typedef struct og_build_result {
    void *binary;
    size_t size;
    char *log;
} og_build_result;

typedef struct og_launch {
    void *kernel;
    int64_t blocks;
    int pointer_count;
    void *pointers[OG_MOST_POINTERS];
    const uint32_t *numbers;
    size_t number_count;
} og_launch;

struct og_library_task;
struct og_library_call;

typedef struct og_backend {
    const char *source_suffix;
    og_status (*find)(int index, char name[OG_DEVICE_NAME_SIZE], og_error *err);
    /* Sets the chip and the stream. `close` follows even if it fails. */
    og_status (*open)(og_gpu *gpu, og_error *err);
    void (*close)(og_gpu *gpu);

    og_status (*allocate)(og_gpu *gpu, size_t bytes, void **out_memory, og_error *err);
    void (*release)(og_gpu *gpu, void *memory);
    og_status (*copy)(og_gpu *gpu, void *to, const void *from, size_t bytes, og_error *err);
    og_status (*wait)(og_gpu *gpu, og_error *err);

    og_status (*build)(og_gpu *gpu, const char *source, og_build_result *out, og_error *err);
    og_status (*load)(og_gpu *gpu, og_bytes binary, void **out_kernel, og_error *err);
    og_status (*launch)(og_gpu *gpu, og_launch *launch, og_error *err);

    /* The rest are optional. */
    og_status (*run_sequence)(og_gpu *gpu, const og_sequence *sequence, og_error *err);
    /* Drops what it has recorded for a sequence's identity, or for a workspace. */
    void (*forget)(og_gpu *gpu, const void *address);
    /* NULL if no library can do it. */
    struct og_library_call *(*plan)(og_gpu *gpu, const struct og_library_task *task);
    void (*drop_plan)(og_gpu *gpu, struct og_library_call *call);
} og_backend;

extern const og_backend og_cuda_backend, og_opencl_backend;

OG_NODISCARD og_status og_gpu_open(const og_backend *backend, const og_attr_value *knobs,
                                   og_device **out_device, og_error *err);

/* Finds the kernel in memory or on disk, or else builds it. */
OG_NODISCARD og_status og_gpu_find_kernel(og_gpu *gpu, const char *source, void **out_kernel,
                                          og_error *err);

/* NULL unless the caller has given one. */
static inline void *og_given_stream(const og_gpu *gpu) {
    return (void *)(intptr_t)gpu->knobs[OG_GPU_STREAM].i; // NOLINT(performance-no-int-to-ptr)
}

/* Adds a chip to a list, which the caller guards. NULL if there is no memory. */
og_chip *og_add_chip(og_chip **list, void *device, void *context);

/* Loads a vendor's library for good, and fills a struct of function pointers, one for each name in
 * a list that ends in NULL. `folder`, unless NULL, is tried after the system's. */
OG_NODISCARD og_status og_load_library(const char *file, const char *folder,
                                       const char *const *names, void *functions, og_error *err);

#endif
