#include "engines/gpu/device.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

typedef struct og_allocation {
    struct og_allocation *next;
    void *memory;
    size_t bytes;
} og_allocation;

static og_status reserve(og_gpu *gpu, og_allocation *wanted, og_error *err) {
    const size_t limit = (size_t)gpu->knobs[OG_GPU_MEMORY_LIMIT].i;
    if (limit > 0 && gpu->allocated + wanted->bytes > limit)
        return og_fail(err, OG_NO_MEMORY, "the knob memory_limit is %zu", limit);
    OG_TRY(gpu->backend->allocate(gpu, wanted->bytes, &wanted->memory, err));
    gpu->allocated += wanted->bytes;
    return OG_OK;
}

static og_status allocate(og_device *self, size_t bytes, void **out_memory, og_error *err) {
    og_gpu *gpu = (og_gpu *)self;
    og_allocation *added = malloc(sizeof *added);
    if (added == NULL)
        return og_fail_no_memory(err);
    pthread_mutex_lock(&gpu->mutex);
    *added = (og_allocation){gpu->allocations, NULL, bytes > 0 ? bytes : 1};
    const og_status status = reserve(gpu, added, err);
    if (status == OG_OK) {
        gpu->allocations = added;
        *out_memory = added->memory;
    } else {
        og_error_prefix(err, "out of device memory, for %zu bytes beside the session's %zu", bytes,
                        gpu->allocated);
        free(added);
    }
    pthread_mutex_unlock(&gpu->mutex);
    return status;
}

static void release(og_device *self, void *memory) {
    og_gpu *gpu = (og_gpu *)self;
    if (gpu->backend->forget != NULL)
        gpu->backend->forget(gpu, memory);
    pthread_mutex_lock(&gpu->mutex);
    og_allocation **link = &gpu->allocations;
    while ((*link)->memory != memory)
        link = &(*link)->next;
    og_allocation *found = *link;
    *link = found->next;
    gpu->allocated -= found->bytes;
    gpu->backend->release(gpu, memory);
    pthread_mutex_unlock(&gpu->mutex);
    free(found);
}

static og_status copy(og_device *self, void *to, const void *from, size_t bytes, og_error *err) {
    og_gpu *gpu = (og_gpu *)self;
    return bytes > 0 && to != from ? gpu->backend->copy(gpu, to, from, bytes, err) : OG_OK;
}

static og_status finish(og_device *self, void *workspace, size_t *out_step, og_error *err) {
    static const og_fault none;
    og_gpu *gpu = (og_gpu *)self;
    og_fault fault = none;
    const og_status copied = workspace != NULL && gpu->may_fault
                                 ? copy(self, &fault, workspace, sizeof fault, err)
                                 : OG_OK;
    OG_TRY(gpu->backend->wait(gpu, err));
    if (copied != OG_OK || fault.step == 0)
        return copied;
    OG_TRY(copy(self, workspace, &none, sizeof none, err));
    *out_step = (size_t)fault.step - 1;
    return og_fail(err, OG_INVALID_ARGUMENT, "index %" PRId64 " is outside axis %d, of length %d",
                   (int64_t)((uint64_t)fault.index_high << 32 | fault.index_low), fault.axis,
                   fault.length);
}

static void close_gpu(og_device *self) {
    og_gpu *gpu = (og_gpu *)self;
    gpu->backend->close(gpu);
    pthread_mutex_destroy(&gpu->mutex);
    free(gpu);
}

og_status og_gpu_open(const og_backend *backend, const og_attr_value *knobs, og_device **out_device,
                      og_error *err) {
    og_gpu *gpu = malloc(sizeof *gpu);
    if (gpu == NULL)
        return og_fail_no_memory(err);
    *gpu = (og_gpu){{allocate, release, copy, finish, close_gpu}, backend, knobs};
    pthread_mutex_init(&gpu->mutex, NULL);
    const og_status status = backend->open(gpu, err);
    if (status == OG_OK)
        *out_device = &gpu->device;
    else
        close_gpu(&gpu->device);
    return status;
}

og_chip *og_add_chip(og_chip **list, void *device, void *context) {
    og_chip *chip = malloc(sizeof *chip);
    if (chip == NULL)
        return NULL;
    *chip = (og_chip){*list, device, context};
    pthread_mutex_init(&chip->mutex, NULL);
    return *list = chip;
}

og_status og_load_library(const char *file, const char *folder, const char *const *names,
                          void *functions, og_error *err) {
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (library == NULL)
        og_error_set(err, OG_UNSUPPORTED, "%s", dlerror());
    char path[PATH_MAX];
    if (library == NULL && folder != NULL &&
        snprintf(path, sizeof path, "%s/%s", folder, file) < (int)sizeof path)
        library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (library == NULL)
        return OG_UNSUPPORTED;
    for (size_t i = 0; names[i] != NULL; i++) {
        const void *symbol = dlsym(library, names[i]);
        if (symbol == NULL)
            return og_fail(err, OG_UNSUPPORTED, "%s is too old to have %s", file, names[i]);
        memcpy((char *)functions + i * sizeof symbol, &symbol, sizeof symbol);
    }
    return OG_OK;
}
