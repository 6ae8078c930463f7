/* The driver, and an NVRTC whose "binary" is the source, which PoCL then runs. A real cubin loads,
 * but does nothing. $STAND_IN_SM is the device's generation. */
#include "engines/gpu/opencl/api.h"
#include "stand_in.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

OG_CUDA_FUNCTIONS(DECLARE)
OG_NVRTC_FUNCTIONS(DECLARE)

// NOLINTBEGIN(misc-unused-parameters,performance-no-int-to-ptr)

enum { DEVICES = 2, MEMORY = 1 << 30, MOST_JOBS = 4096, MOST_ARGUMENTS = 64, MOST_NUMBERS = 1024 };
static const uintptr_t device_bit = (uintptr_t)1 << 60;

static struct { OG_OPENCL_FUNCTIONS(OG_VENDOR_MEMBER) } cl;
static cl_device_id cl_device;
static cl_context context;
static cl_command_queue queue;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static char contexts[DEVICES];
static _Thread_local CUcontext stack[8];
static _Thread_local int depth;

typedef struct graph {
    int count;
    struct {
        void (*run)(const void *job);
        void *job;
    } jobs[MOST_JOBS];
} graph;

typedef struct stream {
    CUcontext context;
    graph *captured;
} stream;

void *on_host(const void *device_address) {
    assert((uintptr_t)device_address & device_bit);
    return (void *)((uintptr_t)device_address & ~device_bit);
}

void note(const char *line) {
    FILE *log = getenv("STAND_IN_LOG") != NULL ? fopen(getenv("STAND_IN_LOG"), "a") : NULL;
    if (log != NULL) {
        fprintf(log, "%s\n", line);
        fclose(log);
    }
}

void submit(CUstream on, void (*run)(const void *job), const void *job, size_t size) {
    const stream *s = on;
    assert(depth > 0 && s->context == stack[depth - 1]);
    if (s->captured == NULL) {
        run(job);
        return;
    }
    assert(s->captured->count < MOST_JOBS);
    s->captured->jobs[s->captured->count].run = run;
    s->captured->jobs[s->captured->count++].job = memcpy(malloc(size), job, size);
}

CUresult cuInit(unsigned flags) {
    static const char *const names[] = {OG_OPENCL_FUNCTIONS(OG_VENDOR_NAME) NULL};
    void *library = dlopen("libOpenCL.so.1", RTLD_NOW);
    for (size_t i = 0; names[i] != NULL; i++)
        memcpy((void **)&cl + i, &(void *){dlsym(library, names[i])}, sizeof(void *));
    cl_platform_id platform = NULL;
    cl.clGetPlatformIDs(1, &platform, NULL);
    cl.clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &cl_device, NULL);
    context = cl.clCreateContext(NULL, 1, &cl_device, NULL, NULL, NULL);
    queue = cl.clCreateCommandQueueWithProperties(context, cl_device, NULL, NULL);
    return queue == NULL;
}

CUresult cuGetErrorString(CUresult code, const char **text) {
    *text = code == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "refused";
    return 0;
}

CUresult cuDriverGetVersion(int *version) {
    return *version = 13000, 0;
}

CUresult cuDeviceGetCount(int *count) {
    return *count = DEVICES, 0;
}

CUresult cuDeviceGet(CUdevice *device, int index) {
    return *device = index, 0;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    return snprintf(name, (size_t)size, "stand-in %d", device), 0;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device) {
    const char *given = getenv("STAND_IN_SM"), *sm = given != NULL ? given : "80";
    return *value = sm[which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR] - '0', 0;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *out, CUdevice device) {
    return *out = &contexts[device], 0;
}

CUresult cuCtxPushCurrent_v2(CUcontext pushed) {
    assert(depth < 8);
    return stack[depth++] = pushed, 0;
}

CUresult cuCtxPopCurrent_v2(CUcontext *out) {
    assert(depth > 0);
    return *out = stack[--depth], 0;
}

CUresult cuStreamCreate(CUstream *out, unsigned flags) {
    assert(depth > 0);
    return *out = memcpy(malloc(sizeof(stream)), &(stream){stack[depth - 1]}, sizeof(stream)), 0;
}

CUresult cuStreamGetCtx(CUstream s, CUcontext *out) {
    return *out = ((stream *)s)->context, 0;
}

CUresult cuStreamSynchronize(CUstream s) {
    assert(((stream *)s)->captured == NULL);
    return 0;
}

CUresult cuStreamDestroy_v2(CUstream s) {
    return free(s), 0;
}

CUresult cuMemAlloc_v2(CUdeviceptr *out, size_t size) {
    assert(depth > 0 && size > 0);
    if (size > MEMORY)
        return CUDA_ERROR_OUT_OF_MEMORY;
    char *memory = cl.clSVMAlloc(context, CL_MEM_READ_WRITE, size, 0);
    note("allocate");
    return *out = (uintptr_t)memset(memory, 0xFF, size) | device_bit, 0;
}

CUresult cuMemFree_v2(CUdeviceptr address) {
    assert(depth > 0);
    note("free");
    return cl.clSVMFree(context, on_host((void *)(uintptr_t)address)), 0;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream s) {
    assert(depth > 0 && ((stream *)s)->captured == NULL);
    char line[64];
    snprintf(line, sizeof line, "copy %c%c %zu", from & device_bit ? 'D' : 'H',
             to & device_bit ? 'D' : 'H', size);
    note(line);
    memcpy((void *)(uintptr_t)(to & ~device_bit), (void *)(uintptr_t)(from & ~device_bit), size);
    return 0;
}

typedef struct kernel {
    cl_kernel handle;
    int pointer_count;
    size_t number_count;
} kernel;

CUresult cuModuleLoadData(CUmodule *out, const void *image) {
    assert(depth > 0);
    kernel *k = *out = calloc(1, sizeof *k);
    const char *source = image;
    if (memcmp(image, "\177ELF", 4) == 0)
        return 0;
    for (const char *at = source; (at = strstr(at + 1, "*RESTRICT p")) != NULL;)
        k->pointer_count++;
    k->number_count = strtoul(strstr(source, "uint at[") + strlen("uint at["), NULL, 10);
    cl_program program = cl.clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    cl.clBuildProgram(program, 1, &cl_device,
                      "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt -DON_CPU", NULL,
                      NULL);
    return (k->handle = cl.clCreateKernel(program, "entry", NULL)) == NULL;
}

CUresult cuModuleGetFunction(CUfunction *out, CUmodule module, const char *name) {
    return *out = module, strcmp(name, "entry") != 0;
}

typedef struct launch {
    const kernel *kernel;
    size_t all, threads;
    void *pointers[MOST_ARGUMENTS];
    uint32_t numbers[MOST_NUMBERS];
} launch;

static void run_kernel(const void *job) {
    const launch *l = job;
    const kernel *k = l->kernel;
    if (k->handle == NULL)
        return;
    pthread_mutex_lock(&mutex);
    for (int i = 0; i < k->pointer_count; i++)
        cl.clSetKernelArgSVMPointer(k->handle, (cl_uint)i, on_host(l->pointers[i]));
    cl.clSetKernelArg(k->handle, (cl_uint)k->pointer_count, 4 * k->number_count, l->numbers);
    if (cl.clEnqueueNDRangeKernel(queue, k->handle, 1, NULL, &l->all, &l->threads, 0, NULL, NULL))
        abort();
    cl.clFinish(queue);
    pthread_mutex_unlock(&mutex);
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned y, unsigned z,
                        unsigned threads, unsigned threads_y, unsigned threads_z, unsigned shared,
                        CUstream s, void **arguments, void **extra) {
    assert(blocks > 0 && y * z * threads_y * threads_z == 1);
    launch l = {function, (size_t)blocks * threads, threads};
    for (int i = 0; i < l.kernel->pointer_count; i++)
        l.pointers[i] = *(void **)arguments[i];
    memcpy(l.numbers, arguments[l.kernel->pointer_count], 4 * l.kernel->number_count);
    note("launch");
    return submit(s, run_kernel, &l, sizeof l), 0;
}

CUresult cuStreamBeginCapture_v2(CUstream s, CUstreamCaptureMode mode) {
    if (getenv("STAND_IN_REFUSES_GRAPHS") != NULL)
        return 1;
    return ((stream *)s)->captured = calloc(1, sizeof(graph)), 0;
}

CUresult cuStreamEndCapture(CUstream s, CUgraph *out) {
    *out = ((stream *)s)->captured;
    return ((stream *)s)->captured = NULL, 0;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *out, CUgraph g, unsigned long long flags) {
    note("record");
    return *out = memcpy(malloc(sizeof(graph)), g, sizeof(graph)), 0;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream s) {
    const graph *g = executable;
    assert(depth > 0 && ((stream *)s)->captured == NULL);
    note("replay");
    for (int i = 0; i < g->count; i++)
        g->jobs[i].run(g->jobs[i].job);
    return 0;
}

CUresult cuGraphDestroy(CUgraph g) {
    return free(g), 0;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    graph *g = executable;
    note("forget");
    for (int i = 0; i < g->count; i++)
        free(g->jobs[i].job);
    return free(g), 0;
}

nvrtcResult nvrtcVersion(int *major, int *minor) {
    return *major = *minor = 0, 0;
}

const char *nvrtcGetErrorString(nvrtcResult code) {
    return "refused";
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *out, const char *source, const char *name, int count,
                               const char *const *headers, const char *const *header_names) {
    return *out = strdup(source), 0;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char *const *options) {
    return note("compile"), 0;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t *size) {
    return *size = 1, 0;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char *log) {
    return *log = '\0', 0;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *size) {
    return *size = strlen(program) + 1, 0;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *binary) {
    return memcpy(binary, program, strlen(program) + 1), 0;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program) {
    return free(*program), 0;
}

// NOLINTEND(misc-unused-parameters,performance-no-int-to-ptr)
