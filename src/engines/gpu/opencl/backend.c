/* OpenCL. Tensors are in coarse-grained shared virtual memory, so that they have addresses. */
#include "engines/gpu/device.h"
#include "engines/gpu/opencl/api.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_DEVICES = 64 };

static struct { OG_OPENCL_FUNCTIONS(OG_VENDOR_MEMBER) } cl;

static og_error load_error;
static cl_device_id devices[MOST_DEVICES];
static int device_count;

static og_chip *own_chips, *callers_chips;
static pthread_mutex_t chips_mutex = PTHREAD_MUTEX_INITIALIZER;

/* A kernel holds its arguments until it is queued, and sessions share kernels. */
static pthread_mutex_t launch_mutex = PTHREAD_MUTEX_INITIALIZER;

static og_status check(cl_int code, const char *call, og_error *err) {
    if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY)
        return og_fail(err, OG_NO_MEMORY, "%s is out of memory", call);
    return code == CL_SUCCESS ? OG_OK
                              : og_fail(err, OG_UNSUPPORTED, "%s gave error %d", call, (int)code);
}

#define CHECKED(function, ...) check(cl.function(__VA_ARGS__), #function, err)

/* GPUs come first. */
static void list_devices(void) {
    static const char *const names[] = {OG_OPENCL_FUNCTIONS(OG_VENDOR_NAME) NULL};
    static const cl_ulong kinds[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ACCELERATOR,
                                     CL_DEVICE_TYPE_CPU};
    if (og_load_library("libOpenCL.so.1", NULL, names, &cl, &load_error) != OG_OK)
        return;
    cl_platform_id platforms[MOST_DEVICES];
    cl_uint platform_count = 0;
    if (cl.clGetPlatformIDs(MOST_DEVICES, platforms, &platform_count) != CL_SUCCESS)
        platform_count = 0;
    for (size_t kind = 0; kind < OG_COUNT_OF(kinds); kind++) {
        for (int i = 0; i < og_min(platform_count, MOST_DEVICES); i++) {
            cl_uint count = 0;
            if (cl.clGetDeviceIDs(platforms[i], kinds[kind], (cl_uint)(MOST_DEVICES - device_count),
                                  devices + device_count, &count) == CL_SUCCESS)
                device_count = (int)og_min(device_count + count, MOST_DEVICES);
        }
    }
    if (device_count == 0)
        og_error_set(&load_error, OG_UNSUPPORTED, "%s",
                     platform_count == 0 ? "no OpenCL driver is installed"
                                         : "the OpenCL drivers find no device");
}

static og_status start(og_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, list_devices);
    return device_count > 0 ? OG_OK : og_fail(err, OG_UNSUPPORTED, "%s", load_error.message);
}

/* 0 if the device does not know it. */
static cl_ulong number_of(cl_device_id device, cl_uint fact) {
    cl_ulong number = 0;
    cl.clGetDeviceInfo(device, fact, sizeof number, &number, NULL);
    return number;
}

static void read_text(cl_device_id device, cl_uint fact, char text[OG_DEVICE_NAME_SIZE]) {
    if (cl.clGetDeviceInfo(device, fact, OG_DEVICE_NAME_SIZE, text, NULL) != CL_SUCCESS)
        text[0] = '\0';
}

static og_status check_device(cl_device_id device, char name[OG_DEVICE_NAME_SIZE], og_error *err) {
    read_text(device, CL_DEVICE_NAME, name);
    if (!(number_of(device, CL_DEVICE_SVM_CAPABILITIES) & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER))
        return og_fail(err, OG_UNSUPPORTED, "'%s' has no shared virtual memory", name);
    if (number_of(device, CL_DEVICE_MAX_WORK_GROUP_SIZE) < OG_GPU_THREADS)
        return og_fail(err, OG_UNSUPPORTED, "'%s' has work-groups of under %d", name,
                       OG_GPU_THREADS);
    return OG_OK;
}

static og_status find(int index, char name[OG_DEVICE_NAME_SIZE], og_error *err) {
    OG_TRY(start(err));
    if (index < 0 || index >= device_count)
        return og_fail(err, OG_INVALID_ARGUMENT, "there is no device %d: OpenCL finds %d", index,
                       device_count);
    return check_device(devices[index], name, err);
}

static void identify(og_chip *chip) {
    static const cl_uint facts[] = {CL_DEVICE_NAME, CL_DEVICE_VERSION, CL_DRIVER_VERSION};
    const bool can_round =
        number_of(chip->device, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    snprintf(chip->options, sizeof chip->options, "-cl-std=CL1.2 -w%s%s",
             can_round ? " -cl-fp32-correctly-rounded-divide-sqrt" : "",
             number_of(chip->device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU ? " -DON_CPU" : "");
    chip->identity = og_key_of_text(chip->options);
    for (size_t i = 0; i < OG_COUNT_OF(facts); i++) {
        char text[OG_DEVICE_NAME_SIZE];
        read_text(chip->device, facts[i], text);
        chip->identity = og_key_add_text(chip->identity, text);
    }
}

/* Without a caller's context, the device gets one of its own. */
static og_status find_chip(og_gpu *gpu, cl_device_id device, cl_context context, og_error *err) {
    og_chip **list = context != NULL ? &callers_chips : &own_chips;
    for (gpu->chip = *list; gpu->chip != NULL; gpu->chip = gpu->chip->next)
        if (gpu->chip->device == device && (context == NULL || gpu->chip->context == context))
            return OG_OK;
    cl_int code = CL_SUCCESS;
    if (context != NULL)
        code = cl.clRetainContext(context);
    else
        context = cl.clCreateContext(NULL, 1, &device, NULL, NULL, &code);
    OG_TRY(check(code, "clCreateContext", err));
    if ((gpu->chip = og_add_chip(list, device, context)) == NULL)
        return og_fail_no_memory(err);
    identify(gpu->chip);
    return OG_OK;
}

static og_status read_queue(cl_command_queue queue, cl_device_id *device, cl_context *context,
                            og_error *err) {
    cl_ulong properties = 0;
    OG_TRY(start(err));
    OG_TRY(CHECKED(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE, sizeof(void *), device, NULL));
    OG_TRY(CHECKED(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT, sizeof(void *), context, NULL));
    OG_TRY(CHECKED(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES, sizeof properties,
                   &properties, NULL));
    if (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        return og_fail(err, OG_INVALID_ARGUMENT, "the queue must run its commands in order");
    return check_device(*device, (char[OG_DEVICE_NAME_SIZE]){0}, err);
}

static og_status open_queue(og_gpu *gpu, og_error *err) {
    cl_command_queue given = og_given_stream(gpu);
    cl_device_id device = NULL;
    cl_context context = NULL;
    if (given != NULL) {
        OG_TRY(read_queue(given, &device, &context, err));
    } else {
        OG_TRY(find((int)gpu->knobs[OG_GPU_DEVICE].i, (char[OG_DEVICE_NAME_SIZE]){0}, err));
        device = devices[gpu->knobs[OG_GPU_DEVICE].i];
    }
    pthread_mutex_lock(&chips_mutex);
    const og_status status = find_chip(gpu, device, context, err);
    pthread_mutex_unlock(&chips_mutex);
    OG_TRY(status);
    cl_int code = given != NULL ? cl.clRetainCommandQueue(given) : CL_SUCCESS;
    gpu->stream = given != NULL ? given
                                : cl.clCreateCommandQueueWithProperties(gpu->chip->context, device,
                                                                        NULL, &code);
    return check(code, "clCreateCommandQueueWithProperties", err);
}

static void close_queue(og_gpu *gpu) {
    if (gpu->stream != NULL)
        cl.clReleaseCommandQueue(gpu->stream);
}

static og_status allocate(og_gpu *gpu, size_t bytes, void **out_memory, og_error *err) {
    *out_memory = cl.clSVMAlloc(gpu->chip->context, CL_MEM_READ_WRITE, bytes, 0);
    return *out_memory != NULL ? OG_OK : og_fail(err, OG_NO_MEMORY, "clSVMAlloc failed");
}

/* Freeing does not wait for the commands that use the memory. */
static void release(og_gpu *gpu, void *memory) {
    cl.clFinish(gpu->stream);
    cl.clSVMFree(gpu->chip->context, memory);
}

static og_status copy(og_gpu *gpu, void *to, const void *from, size_t bytes, og_error *err) {
    return CHECKED(clEnqueueSVMMemcpy, gpu->stream, false, to, from, bytes, 0, NULL, NULL);
}

static og_status wait_for_queue(og_gpu *gpu, og_error *err) {
    return CHECKED(clFinish, gpu->stream);
}

static char *log_of(cl_program program, cl_device_id device) {
    size_t size = 0;
    cl.clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    if (log != NULL)
        cl.clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    return log;
}

/* Of the context's devices, it was built for one, and only that has a binary. */
static og_status read_binary(cl_program program, og_build_result *out, og_error *err) {
    size_t sizes[MOST_DEVICES] = {0}, own = 0;
    void *binaries[MOST_DEVICES] = {NULL};
    cl_uint count = 0;
    OG_TRY(CHECKED(clGetProgramInfo, program, CL_PROGRAM_NUM_DEVICES, sizeof count, &count, NULL));
    count = (cl_uint)og_min(count, MOST_DEVICES);
    OG_TRY(CHECKED(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES, count * sizeof *sizes, sizes,
                   NULL));
    while (own + 1 < count && sizes[own] == 0)
        own++;
    out->size = sizes[own];
    if ((binaries[own] = out->binary = malloc(out->size + 1)) == NULL)
        return og_fail_no_memory(err);
    return CHECKED(clGetProgramInfo, program, CL_PROGRAM_BINARIES, count * sizeof *binaries,
                   binaries, NULL);
}

static og_status build(og_gpu *gpu, const char *source, og_build_result *out, og_error *err) {
    cl_device_id device = gpu->chip->device;
    cl_int code;
    cl_program program = cl.clCreateProgramWithSource(gpu->chip->context, 1, &source, NULL, &code);
    OG_TRY(check(code, "clCreateProgramWithSource", err));
    og_status status = CHECKED(clBuildProgram, program, 1, &device, gpu->chip->options, NULL, NULL);
    out->log = log_of(program, device);
    if (status == OG_OK)
        status = read_binary(program, out, err);
    else if (out->log != NULL && out->log[0] != '\0')
        og_error_set(err, status, "a kernel does not compile: %s", out->log);
    cl.clReleaseProgram(program);
    return status;
}

static og_status load(og_gpu *gpu, og_bytes binary, void **out_kernel, og_error *err) {
    cl_device_id device = gpu->chip->device;
    const unsigned char *bytes = binary.data;
    cl_int code;
    cl_program program = cl.clCreateProgramWithBinary(gpu->chip->context, 1, &device, &binary.size,
                                                      &bytes, NULL, &code);
    OG_TRY(check(code, "clCreateProgramWithBinary", err));
    code = cl.clBuildProgram(program, 1, &device, gpu->chip->options, NULL, NULL);
    if (code == CL_SUCCESS)
        *out_kernel = cl.clCreateKernel(program, "entry", &code);
    cl.clReleaseProgram(program);
    return check(code, "loading a kernel", err);
}

static og_status enqueue(og_gpu *gpu, const og_launch *launch, og_error *err) {
    const size_t threads = OG_GPU_THREADS, all = (size_t)launch->blocks * threads;
    for (int i = 0; i < launch->pointer_count; i++)
        OG_TRY(CHECKED(clSetKernelArgSVMPointer, launch->kernel, (cl_uint)i, launch->pointers[i]));
    OG_TRY(CHECKED(clSetKernelArg, launch->kernel, (cl_uint)launch->pointer_count,
                   launch->number_count * sizeof *launch->numbers, launch->numbers));
    return CHECKED(clEnqueueNDRangeKernel, gpu->stream, launch->kernel, 1, NULL, &all, &threads, 0,
                   NULL, NULL);
}

static og_status launch_kernel(og_gpu *gpu, og_launch *launch, og_error *err) {
    pthread_mutex_lock(&launch_mutex);
    const og_status status = enqueue(gpu, launch, err);
    pthread_mutex_unlock(&launch_mutex);
    return status;
}

const og_backend og_opencl_backend = {.source_suffix = ".cl",
                                      .find = find,
                                      .open = open_queue,
                                      .close = close_queue,
                                      .allocate = allocate,
                                      .release = release,
                                      .copy = copy,
                                      .wait = wait_for_queue,
                                      .build = build,
                                      .load = load,
                                      .launch = launch_kernel};
