/* The CUDA driver and NVRTC. Work is done in the device's primary context, which the runtime API
 * and so PyTorch use too. Each function makes that current, and puts the caller's back. */
#include "engines/gpu/cuda/session.h"

#include <stdlib.h>

enum { OLDEST_CUDA = 12, MOST_DEVICES = 256 };

static struct { OG_CUDA_FUNCTIONS(OG_VENDOR_MEMBER) } driver;
static struct { OG_NVRTC_FUNCTIONS(OG_VENDOR_MEMBER) } nvrtc;

static bool has_started;
static int driver_version, device_count;

static og_chip *chips[MOST_DEVICES];
static pthread_mutex_t chips_mutex = PTHREAD_MUTEX_INITIALIZER;

static _Thread_local CUstream recording_stream;

static og_status check(CUresult code, const char *call, og_error *err) {
    if (code == CUDA_SUCCESS)
        return OG_OK;
    const char *text = NULL;
    driver.cuGetErrorString(code, &text);
    const og_status status = code == CUDA_ERROR_OUT_OF_MEMORY ? OG_NO_MEMORY : OG_UNSUPPORTED;
    return og_fail(err, status, "%s: %s (%d)", call, text != NULL ? text : "failed", (int)code);
}

#define CHECKED(function, ...) check(driver.function(__VA_ARGS__), #function, err)

/* A context that cannot be pushed fails the call that follows, and must not be popped. */
static bool enter(const og_gpu *gpu) {
    return driver.cuCtxPushCurrent_v2(gpu->chip->context) == CUDA_SUCCESS;
}

static og_status leave(bool has_entered, og_status status) {
    if (has_entered)
        driver.cuCtxPopCurrent_v2(&(CUcontext){NULL});
    return status;
}

og_status og_load_cuda_library(const char *stem, int major, const char *const *names,
                               void *functions, og_error *err) {
    char toolkit[PATH_MAX], file[64];
    const char *home = secure_getenv("CUDA_HOME");
    snprintf(toolkit, sizeof toolkit, "%s/lib64",
             home && home[0] == '/' ? home : "/usr/local/cuda");
    const int newest = major > 0 ? major : driver_version / 1000;
    og_status status = OG_UNSUPPORTED;
    for (int version = newest; status != OG_OK && version >= (major > 0 ? major : OLDEST_CUDA);
         version--) {
        snprintf(file, sizeof file, "%s.so.%d", stem, version);
        status = og_load_library(file, toolkit, names, functions, version == newest ? err : NULL);
    }
    return status;
}

static og_status start_driver(og_error *err) {
    static const char *const names[] = {OG_CUDA_FUNCTIONS(OG_VENDOR_NAME) NULL};
    static const char *const nvrtc_names[] = {OG_NVRTC_FUNCTIONS(OG_VENDOR_NAME) NULL};
    if (og_load_library("libcuda.so.1", NULL, names, &driver, err) != OG_OK)
        return og_error_wrap(err, OG_UNSUPPORTED, "no NVIDIA driver");
    OG_TRY(CHECKED(cuInit, 0));
    OG_TRY(CHECKED(cuDriverGetVersion, &driver_version));
    OG_TRY(CHECKED(cuDeviceGetCount, &device_count));
    if (driver_version / 1000 < OLDEST_CUDA)
        return og_fail(err, OG_UNSUPPORTED, "the driver is for CUDA %d, and %d is needed",
                       driver_version / 1000, OLDEST_CUDA);
    if (og_load_cuda_library("libnvrtc", 0, nvrtc_names, &nvrtc, err) != OG_OK)
        return og_error_wrap(err, OG_UNSUPPORTED, "no NVRTC");
    return OG_OK;
}

/* A failure is not for good: the caller may yet load NVRTC from somewhere else. */
static og_status find(int index, char name[OG_DEVICE_NAME_SIZE], og_error *err) {
    pthread_mutex_lock(&chips_mutex);
    const og_status status = has_started ? OG_OK : start_driver(err);
    has_started = status == OG_OK;
    pthread_mutex_unlock(&chips_mutex);
    OG_TRY(status);
    if (index < 0 || index >= og_min(device_count, MOST_DEVICES))
        return og_fail(err, OG_INVALID_ARGUMENT, "there is no device %d: CUDA finds %d", index,
                       device_count);
    CUdevice device;
    OG_TRY(CHECKED(cuDeviceGet, &device, index));
    return CHECKED(cuDeviceGetName, name, OG_DEVICE_NAME_SIZE, device);
}

static og_status add_chip(int index, const char *name, og_error *err) {
    CUdevice device;
    CUcontext context;
    int major, minor, versions[3] = {driver_version};
    OG_TRY(CHECKED(cuDeviceGet, &device, index));
    OG_TRY(CHECKED(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                   device));
    OG_TRY(CHECKED(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                   device));
    OG_TRY(CHECKED(cuDevicePrimaryCtxRetain, &context, device));
    og_chip *chip = og_add_chip(&chips[index], NULL, context);
    if (chip == NULL)
        return og_fail_no_memory(err);
    nvrtc.nvrtcVersion(&versions[1], &versions[2]);
    snprintf(chip->options, sizeof chip->options, "--gpu-architecture=sm_%d%d", major, minor);
    chip->identity = og_key_add_bytes(og_key_add_text(og_key_of_text(name), chip->options),
                                      versions, sizeof versions);
    return OG_OK;
}

/* The session's own stream waits for the legacy default stream, where most callers work. */
static og_status choose_stream(og_gpu *gpu, og_error *err) {
    CUstream stream = og_given_stream(gpu);
    CUcontext context = gpu->chip->context;
    OG_TRY(stream != NULL ? CHECKED(cuStreamGetCtx, stream, &context)
                          : CHECKED(cuStreamCreate, &stream, CU_STREAM_DEFAULT));
    if (context != gpu->chip->context)
        return og_fail(err, OG_INVALID_ARGUMENT, "the stream is not in device %d's primary context",
                       (int)gpu->knobs[OG_GPU_DEVICE].i);
    gpu->stream = stream;
    return OG_OK;
}

static og_status open_device(og_gpu *gpu, og_error *err) {
    const int index = (int)gpu->knobs[OG_GPU_DEVICE].i;
    char name[OG_DEVICE_NAME_SIZE];
    OG_TRY(find(index, name, err));
    pthread_mutex_lock(&chips_mutex);
    const og_status status = chips[index] != NULL ? OG_OK : add_chip(index, name, err);
    gpu->chip = chips[index];
    pthread_mutex_unlock(&chips_mutex);
    OG_TRY(status);
    og_cuda *cuda = gpu->extra = calloc(1, sizeof *cuda);
    if (cuda == NULL)
        return og_fail_no_memory(err);
    pthread_mutex_init(&cuda->mutex, NULL);
    const bool has_entered = enter(gpu);
    return leave(has_entered, choose_stream(gpu, err));
}

static void close_device(og_gpu *gpu) {
    og_cuda *cuda = gpu->extra;
    if (cuda == NULL)
        return;
    const bool has_entered = enter(gpu);
    og_close_blas(cuda);
    og_close_dnn(cuda);
    if (gpu->stream != NULL && gpu->stream != og_given_stream(gpu))
        driver.cuStreamDestroy_v2(gpu->stream);
    leave(has_entered, OG_OK);
    pthread_mutex_destroy(&cuda->mutex);
    free(cuda);
}

static og_status allocate(og_gpu *gpu, size_t bytes, void **out_memory, og_error *err) {
    CUdeviceptr address = 0;
    const bool has_entered = enter(gpu);
    OG_TRY(leave(has_entered, CHECKED(cuMemAlloc_v2, &address, bytes)));
    *out_memory = (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
    return OG_OK;
}

static void release(og_gpu *gpu, void *memory) {
    const bool has_entered = enter(gpu);
    driver.cuStreamSynchronize(gpu->stream);
    driver.cuMemFree_v2((uintptr_t)memory);
    leave(has_entered, OG_OK);
}

static og_status copy(og_gpu *gpu, void *to, const void *from, size_t bytes, og_error *err) {
    const bool has_entered = enter(gpu);
    return leave(has_entered,
                 CHECKED(cuMemcpyAsync, (uintptr_t)to, (uintptr_t)from, bytes, gpu->stream));
}

static og_status wait_for_stream(og_gpu *gpu, og_error *err) {
    const bool has_entered = enter(gpu);
    return leave(has_entered, CHECKED(cuStreamSynchronize, gpu->stream));
}

static nvrtcResult compile(const og_gpu *gpu, nvrtcProgram program, og_build_result *out) {
    /* A product is fused into a sum only where a kernel says so. The log has the registers, unless
     * the driver's own cache answers, which the last option prevents. */
    const char *const options[] = {gpu->chip->options, "--fmad=false", "--ptxas-options=-v", "-w",
                                   "--no-cache"};
    int major = 0;
    nvrtc.nvrtcVersion(&major, &(int){0});
    nvrtcResult code =
        nvrtc.nvrtcCompileProgram(program, (int)OG_COUNT_OF(options) - (major < 13), options);
    size_t log_size = 0;
    if (nvrtc.nvrtcGetProgramLogSize(program, &log_size) == NVRTC_SUCCESS &&
        (out->log = calloc(log_size + 1, 1)) != NULL)
        nvrtc.nvrtcGetProgramLog(program, out->log);
    if (code == NVRTC_SUCCESS)
        code = nvrtc.nvrtcGetCUBINSize(program, &out->size);
    if (code == NVRTC_SUCCESS && (out->binary = malloc(out->size + 1)) != NULL)
        code = nvrtc.nvrtcGetCUBIN(program, out->binary);
    return code;
}

static og_status build(og_gpu *gpu, const char *source, og_build_result *out, og_error *err) {
    nvrtcProgram program = NULL;
    nvrtcResult code = nvrtc.nvrtcCreateProgram(&program, source, "kernel.cu", 0, NULL, NULL);
    if (code == NVRTC_SUCCESS) {
        code = compile(gpu, program, out);
        nvrtc.nvrtcDestroyProgram(&program);
    }
    if (code != NVRTC_SUCCESS)
        return og_fail(err, OG_UNSUPPORTED, "a kernel does not compile: %s: %s",
                       nvrtc.nvrtcGetErrorString(code), out->log != NULL ? out->log : "");
    return out->binary != NULL ? OG_OK : og_fail_no_memory(err);
}

static og_status load(og_gpu *gpu, og_bytes binary, void **out_kernel, og_error *err) {
    CUmodule module = NULL;
    CUfunction function = NULL;
    const bool has_entered = enter(gpu);
    og_status status = CHECKED(cuModuleLoadData, &module, binary.data);
    if (status == OG_OK)
        status = CHECKED(cuModuleGetFunction, &function, module, "entry");
    *out_kernel = function;
    return leave(has_entered, status);
}

CUstream og_current_stream(const og_gpu *gpu) {
    return recording_stream != NULL ? recording_stream : gpu->stream;
}

/* Calls are made only within a sequence, which has entered the context. */
static og_status launch_kernel(og_gpu *gpu, og_launch *launch, og_error *err) {
    void *arguments[OG_MOST_POINTERS + 1];
    for (int i = 0; i < launch->pointer_count; i++)
        arguments[i] = &launch->pointers[i];
    arguments[launch->pointer_count] = (void *)launch->numbers;
    return CHECKED(cuLaunchKernel, launch->kernel, (unsigned)launch->blocks, 1, 1, OG_GPU_THREADS,
                   1, 1, 0, og_current_stream(gpu), arguments, NULL);
}

/* A sequence is run plainly at first, when the libraries may still load code, and then recorded.
 * Only the thread that has the workspace uses the recording. */
typedef struct og_recording {
    struct og_recording *next;
    const void *identity, *workspace;
    bool has_run, cannot_be_recorded;
    CUgraphExec graph;
} og_recording;

/* NULL if there is no memory. */
static og_recording *find_recording(og_cuda *cuda, const og_sequence *sequence) {
    pthread_mutex_lock(&cuda->mutex);
    og_recording *found = cuda->recordings;
    while (found != NULL &&
           (found->identity != sequence->identity || found->workspace != sequence->workspace))
        found = found->next;
    if (found == NULL && (found = malloc(sizeof *found)) != NULL) {
        *found = (og_recording){cuda->recordings, sequence->identity, sequence->workspace};
        cuda->recordings = found;
    }
    pthread_mutex_unlock(&cuda->mutex);
    return found;
}

/* It is on a stream of its own, since other threads may be queueing on the session's. */
static og_status record(const og_sequence *sequence, CUgraphExec *out_graph, og_error *err) {
    CUstream stream = NULL;
    CUgraph graph = NULL;
    OG_TRY(CHECKED(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING));
    og_status status =
        CHECKED(cuStreamBeginCapture_v2, stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    if (status == OG_OK) {
        recording_stream = stream;
        const og_status queued = sequence->run(sequence, err);
        recording_stream = NULL;
        const og_status ended = check(driver.cuStreamEndCapture(stream, &graph),
                                      "cuStreamEndCapture", queued == OG_OK ? err : NULL);
        status = queued != OG_OK ? queued : ended;
    }
    if (status == OG_OK)
        status = CHECKED(cuGraphInstantiateWithFlags, out_graph, graph, 0);
    if (graph != NULL)
        driver.cuGraphDestroy(graph);
    driver.cuStreamDestroy_v2(stream);
    return status;
}

static og_status replay(og_gpu *gpu, const og_sequence *sequence, og_error *err) {
    const char *wish = gpu->knobs[OG_GPU_GRAPHS].string;
    og_recording *r = sequence->identity != NULL && strcmp(wish, "off") != 0
                          ? find_recording(gpu->extra, sequence)
                          : NULL;
    if (r == NULL)
        return sequence->run(sequence, err);
    if (r->has_run && r->graph == NULL && !r->cannot_be_recorded) {
        CUgraphExec graph = NULL;
        const og_status status = record(sequence, &graph, err);
        if (status == OG_CANCELLED || (status != OG_OK && strcmp(wish, "required") == 0))
            return og_error_wrap(err, status, "recording a CUDA graph");
        r->graph = status == OG_OK ? graph : NULL;
        r->cannot_be_recorded = status != OG_OK;
    }
    r->has_run = true;
    return r->graph != NULL ? CHECKED(cuGraphLaunch, r->graph, gpu->stream)
                            : sequence->run(sequence, err);
}

static og_status run_sequence(og_gpu *gpu, const og_sequence *sequence, og_error *err) {
    const bool has_entered = enter(gpu);
    return leave(has_entered, replay(gpu, sequence, err));
}

static void forget(og_gpu *gpu, const void *address) {
    og_cuda *cuda = gpu->extra;
    const bool has_entered = enter(gpu);
    pthread_mutex_lock(&cuda->mutex);
    for (og_recording **link = &cuda->recordings, *r; (r = *link) != NULL;) {
        if (r->identity != address && r->workspace != address) {
            link = &r->next;
            continue;
        }
        if (r->graph != NULL)
            driver.cuGraphExecDestroy(r->graph);
        *link = r->next;
        free(r);
    }
    pthread_mutex_unlock(&cuda->mutex);
    leave(has_entered, OG_OK);
}

static og_library_call *plan(og_gpu *gpu, const og_library_task *task) {
    og_cuda *cuda = gpu->extra;
    const bool has_entered = enter(gpu);
    pthread_mutex_lock(&cuda->mutex);
    og_library_call *call = (task->kind == OG_TASK_PRODUCT ? og_plan_blas : og_plan_dnn)(gpu, task);
    pthread_mutex_unlock(&cuda->mutex);
    leave(has_entered, OG_OK);
    return call;
}

static void drop_plan(og_gpu *gpu, og_library_call *call) {
    og_cuda *cuda = gpu->extra;
    const bool has_entered = enter(gpu);
    pthread_mutex_lock(&cuda->mutex);
    call->release(gpu, call);
    pthread_mutex_unlock(&cuda->mutex);
    leave(has_entered, OG_OK);
}

const og_backend og_cuda_backend = {.source_suffix = ".cu",
                                    .find = find,
                                    .open = open_device,
                                    .close = close_device,
                                    .allocate = allocate,
                                    .release = release,
                                    .copy = copy,
                                    .wait = wait_for_stream,
                                    .build = build,
                                    .load = load,
                                    .launch = launch_kernel,
                                    .run_sequence = run_sequence,
                                    .forget = forget,
                                    .plan = plan,
                                    .drop_plan = drop_plan};
