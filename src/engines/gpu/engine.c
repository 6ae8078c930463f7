/* The engines "cuda" and "opencl": which lowering takes which op, and the calls that they make. */
#include "engines/gpu/library.h"

#include <math.h>
#include <stdlib.h>

enum { LEAST_LARGE_COUNT = 1 << 15 };

const og_companion_host *_Atomic og_host;

static const struct {
    const char *op;
    const og_gpu_lowering *lowering;
} rows[] = {
    {"MatMul", &og_gpu_matmul},
    {"Gemm", &og_gpu_matmul},
    {"Conv", &og_gpu_conv},
    {"ConvTranspose", &og_gpu_conv},
    {"FusedAttention", &og_gpu_attention},
    {"LayerNormalization", &og_gpu_norm},
    {"RMSNormalization", &og_gpu_norm},
    {"GroupNormalization", &og_gpu_norm},
    {"InstanceNormalization", &og_gpu_norm},
    {"Softmax", &og_gpu_softmax},
    {"ReduceSum", &og_gpu_reduce},
    {"ReduceMean", &og_gpu_reduce},
    {"ReduceProd", &og_gpu_reduce},
    {"ReduceMax", &og_gpu_reduce},
    {"ReduceMin", &og_gpu_reduce},
    {"ArgMax", &og_gpu_reduce},
    {"ArgMin", &og_gpu_reduce},
    {"CumSum", &og_gpu_running_sum},
    {"MaxPool", &og_gpu_pool},
    {"AveragePool", &og_gpu_pool},
    {"Resize", &og_gpu_resize},
    {"Gather", &og_gpu_gather},
    {"GatherElements", &og_gpu_gather},
    {"GatherND", &og_gpu_gather},
};

static const og_gpu_lowering *find_lowering(const og_node *node) {
    if (og_is_elementwise(node))
        return og_output(node, 0) != NULL && og_has_formula(node) ? &og_gpu_map : NULL;
    for (size_t i = 0; i < OG_COUNT_OF(rows); i++)
        if (og_is_op(node, rows[i].op))
            return rows[i].lowering;
    return NULL;
}

/* Of the node's inputs and then its outputs; NULL if no kernel would touch it. */
static const og_type *port_type(const og_node *node, int port) {
    const bool is_input = port < node->input_count;
    const og_value *value =
        is_input ? node->inputs[port].value : node->outputs[port - node->input_count];
    return value == NULL || (is_input && og_is_shape_input(node, port)) ? NULL : value->type;
}

/* As far as can be told without shapes. */
static const char *type_refusal(const og_node *node) {
    const og_gpu_lowering *lowering = find_lowering(node);
    for (int port = 0; port < node->input_count + node->output_count; port++) {
        const og_type *type = port_type(node, port);
        if (type != NULL && !og_dtype_in(type->dtype, OG_GPU_DTYPES))
            return "the device has only float32, float16, bfloat16, int64, int32, bytes and bools";
    }
    if (lowering == NULL)
        return "there is no GPU kernel for this op on this type";
    if (!og_dtype_in(og_input_type(node, 0)->dtype, lowering->dtypes))
        return "its GPU kernel takes only floats";
    for (int i = 1; i < node->output_count && !lowering->gives_more_outputs; i++)
        if (node->outputs[i] != NULL && node->outputs[i]->uses != NULL)
            return "its GPU kernel gives only the first result";
    if (og_output(node, 0) == NULL)
        return "its first result is absent";
    return lowering == &og_gpu_map && node->input_count > OG_MOST_TAIL_INPUTS
               ? "it has too many inputs"
               : NULL;
}

/* The rules see more in the expansion of a Gemm, but that would widen 16-bit floats. They know
 * attention only once it is widened. */
static bool waits_for_rules(const og_node *node) {
    const bool is_narrow = og_dtype_in(og_input_type(node, 0)->dtype, OG_DTYPES_16BIT_FLOAT);
    return og_is_op(node, "Gemm") ? !is_narrow : is_narrow && og_may_be_in_attention(node);
}

static const char *refusal(const og_node *node) {
    const char *reason = type_refusal(node);
    for (int port = 0; reason == NULL && port < node->input_count + node->output_count; port++) {
        const og_type *type = port_type(node, port);
        if (type != NULL && og_type_count(type) > OG_GPU_MOST_ELEMENTS)
            return "a tensor has about 2^31 elements or more";
        if (type != NULL && og_type_count(type) == 0 && (port == 0 || !og_is_op(node, "Resize")))
            return "a tensor is empty";
    }
    if (reason != NULL)
        return reason;
    if (waits_for_rules(node))
        return "it is in 16 bits, and in an attention that could not be widened";
    const og_gpu_lowering *lowering = find_lowering(node);
    return lowering->refusal != NULL ? lowering->refusal(node) : NULL;
}

/* Views and Concat cost at most a copy. A composite may expand into ops that have kernels. */
static double cost(const og_engine *self, const og_node *node) {
    (void)self;
    const bool is_supported =
        node->op->reference == NULL || og_is_op(node, "Concat") || type_refusal(node) == NULL;
    return is_supported ? 0.001 : INFINITY;
}

static bool accepts(const og_engine *self, const og_node *node) {
    (void)self;
    return refusal(node) == NULL;
}

/* Every kernel has a tail. Each of its nodes but the last feeds another. */
static bool fuses(const og_engine *self, const og_group *group, const og_node *producer) {
    (void)self;
    int inputs = og_is_elementwise(producer) ? producer->input_count : 0;
    for (int i = 0; i < group->node_count; i++)
        inputs += og_is_elementwise(group->nodes[i]) ? group->nodes[i]->input_count - 1 : -1;
    return inputs <= OG_MOST_TAIL_INPUTS;
}

static void choose_layouts(og_group *group) {
    find_lowering(group->nodes[0])->choose_layouts(group);
}

static og_status run_call(const void *params, const og_call_args *args, og_error *err) {
    const og_gpu_call *call = params;
    if (call->library != NULL)
        OG_TRY(og_run_library(call, args, err));
    if (call->kernel == NULL)
        return OG_OK;
    og_launch launch = {call->kernel, call->blocks, call->pointer_count, .numbers = call->numbers,
                        .number_count = call->number_count};
    for (int i = 0; i < call->pointer_count; i++) {
        const int source = call->sources[i];
        launch.pointers[i] = source >= 0                 ? args->operands[source]
                             : source == OG_FROM_SCRATCH ? args->scratch
                             : source == OG_FROM_FAULT   ? args->device_workspace
                                                         : call->table;
    }
    return call->gpu->backend->launch(call->gpu, &launch, err);
}

static void release_call(const void *params) {
    const og_gpu_call *call = params;
    og_gpu *gpu = call->gpu;
    if (gpu->backend->forget != NULL)
        gpu->backend->forget(gpu, call);
    if (call->library != NULL)
        gpu->backend->drop_plan(gpu, call->library);
    if (call->table != NULL)
        gpu->device.release(&gpu->device, call->table);
}

/* `macros` is what the writer's text goes to. */
static og_status write_call(og_writer *w, char **macros, og_error *err) {
    const og_group *group = w->group;
    OG_TRY((group->node_count > 0 ? find_lowering(group->nodes[0]) : &og_gpu_copy)->write(w, err));
    if (w->templates[0] == NULL)
        return OG_OK;
    if (w->is_too_large)
        return og_fail(err, OG_UNSUPPORTED,
                       "a GPU kernel cannot span 2^31 elements, nor take so many strides");
    og_gpu_call *call = w->call;
    call->numbers =
        og_host->arena_copy(w->compiler->arena, w->numbers, call->number_count, sizeof *w->numbers);
    char *source = og_finish_source(w, macros);
    const og_status status = source != NULL && call->numbers != NULL
                                 ? og_gpu_find_kernel(call->gpu, source, &call->kernel, err)
                                 : og_fail_no_memory(err);
    free(source);
    return status;
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *out_call,
                         og_error *err) {
    const og_gpu_call blank = {(og_gpu *)compiler->device};
    og_writer w = {compiler, group, og_host->arena_copy(compiler->arena, &blank, 1, sizeof blank),
                   .is_small = true};
    if (w.call == NULL)
        return og_fail_no_memory(err);
    *out_call = (og_call){run_call, w.call, .release = release_call};
    for (int i = 0; i < group->input_count + group->output_count; i++) {
        og_operand *operand = &group->inputs[i];
        if (operand->value == NULL)
            continue;
        w.is_small &= og_type_count(og_operand_type(operand)) < LEAST_LARGE_COUNT;
        if (i < group->input_count && og_is_constant(operand->value))
            operand->access = OG_ACCESS_NONE; /* until it is given a pointer */
    }
    char *macros = NULL;
    size_t size = 0;
    if ((w.text = open_memstream(&macros, &size)) == NULL)
        return og_fail_no_memory(err);
    const og_status status = write_call(&w, &macros, err);
    if (w.text != NULL)
        fclose(w.text);
    free(macros);
    out_call->kernel = w.name;
    out_call->scratch_bytes = w.scratch_bytes;
    out_call->task_count = w.call->blocks;
    return status;
}

static og_status run_sequence(const og_sequence *sequence, og_error *err) {
    og_gpu *gpu = (og_gpu *)sequence->device;
    return gpu->backend->run_sequence != NULL ? gpu->backend->run_sequence(gpu, sequence, err)
                                              : sequence->run(sequence, err);
}

static const og_backend *backend_of(const og_engine *engine) {
    return strcmp(engine->name, "cuda") == 0 ? &og_cuda_backend : &og_opencl_backend;
}

static og_status find_device(const og_engine *self, int index, char name[OG_DEVICE_NAME_SIZE],
                             og_error *err) {
    return backend_of(self)->find(index, name, err);
}

static og_status open_device(const og_engine *self, const og_attr_value *knobs,
                             og_device **out_device, og_error *err) {
    return og_gpu_open(backend_of(self), knobs, out_device, err);
}

#define KNOB(...) (&(const og_knob){sizeof(og_knob), __VA_ARGS__})

static const og_knob *const knobs[] = {
    [OG_GPU_DEVICE] = KNOB("device", "the device's index", OG_KIND_INT, .has_range = true,
                           .most = {.i = INT16_MAX}),
    [OG_GPU_STREAM] =
        KNOB("stream", "the address of the caller's stream or queue; 0 for none", OG_KIND_INT),
    [OG_GPU_MEMORY_LIMIT] =
        KNOB("memory_limit", "the most bytes for weights and workspaces; 0 for no limit",
             OG_KIND_INT, .has_range = true, .most = {.i = INT64_MAX}),
    [OG_GPU_CACHE] = KNOB("cache", "a folder for compiled kernels in place of the user's, or 'off'",
                          OG_KIND_STRING, {.string = ""}),
    [OG_GPU_DUMP] = KNOB("dump", "a folder for each kernel's source and its compiler's log",
                         OG_KIND_STRING, {.string = ""}),
    [OG_GPU_LIBRARIES] =
        KNOB("libraries", "cuBLASLt and cuDNN, where they are found", OG_KIND_BOOL, {.b = true}),
    [OG_GPU_GRAPHS] =
        KNOB("graphs", "whether a plan is replayed as a CUDA graph", OG_KIND_STRING,
             {.string = "on"}, .choices = (const char *const[]){"on", "off", "required", NULL}),
    [OG_GPU_TF32] = KNOB("tf32", "let the libraries round float32 operands to TF32", OG_KIND_BOOL)};

/* The rules that are unwanted make ops for the CPU's caches and dot products. */
#define ENGINE(own_name, own_description, own_knob_count)                                          \
    {                                                                                              \
        .struct_size = sizeof(og_engine), .version = OG_ENGINE_VERSION, .name = (own_name),        \
        .description = (own_description), .memory = 1, .knobs = knobs,                             \
        .knob_count = (own_knob_count), .cost = cost, .accepts = accepts, .fuses = fuses,          \
        .choose_layouts = choose_layouts, .compile = compile, .run_sequence = run_sequence,        \
        .find_device = find_device, .open = open_device, .refusal = refusal,                       \
        .unwanted_rules = "stripe-convolutions,integer-product,coded-weights,half-product,"        \
                          "pool-bytes"                                                             \
    }

static const og_engine engines[] = {
    ENGINE("cuda", "generated kernels, cuBLASLt and cuDNN on an NVIDIA GPU", OG_COUNT_OF(knobs)),
    ENGINE("opencl", "generated kernels on an OpenCL device", OG_GPU_LIBRARIES)};

const og_engine *opgraph_companion(uint64_t stamp, const og_companion_host *host,
                                   const char *name) {
    const og_companion_host *first = NULL;
    if (stamp != og_companion_stamp() ||
        (!atomic_compare_exchange_strong(&og_host, &first, host) && first != host))
        return NULL;
    for (size_t i = 0; i < OG_COUNT_OF(engines); i++)
        if (strcmp(engines[i].name, name) == 0)
            return &engines[i];
    return NULL;
}
