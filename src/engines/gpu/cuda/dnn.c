/* Convolutions and attention by cuDNN. A task becomes a small graph of its operations, in the order
 * in which its fused engines know them. */
#include "engines/gpu/cuda/dnn_api.h"
#include "engines/gpu/cuda/session.h"

#include <stdlib.h>

enum { MOST_DESCRIPTORS = 128, MOST_OPERATIONS = 12, MOST_CONFIGS = 24, MOST_NOTES = 32 };
enum { MOST_ALIGNMENT = 16, MOST_WORKSPACE = 1 << 29, LARGEST_HEAD = 128 };

/* A task's tensor has its number, plus 1, as its id. */
enum { SCALE_ID = OG_TASK_TENSORS + 1, FIRST_VIRTUAL_ID };

typedef cudnnBackendDescriptor_t descriptor;

static struct { OG_DNN_FUNCTIONS(OG_VENDOR_MEMBER) } dnn;
static bool is_loaded;

static void load(void) {
    static const char *const names[] = {OG_DNN_FUNCTIONS(OG_VENDOR_NAME) NULL};
    is_loaded = og_load_cuda_library("libcudnn", 9, names, &dnn, NULL) == OG_OK;
}

/* Descriptors that go together. After a failure, nothing more is made. */
typedef struct pool {
    cudnnStatus_t code;
    int count;
    descriptor items[MOST_DESCRIPTORS];
} pool;

typedef struct attribute {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t count; /* 0 leaves it unset */
    const void *values;
} attribute;

static descriptor create(pool *p, cudnnBackendDescriptorType_t type) {
    descriptor made = NULL;
    if (p->code == CUDNN_STATUS_SUCCESS)
        p->code = dnn.cudnnBackendCreateDescriptor(type, &made);
    return p->code == CUDNN_STATUS_SUCCESS ? p->items[p->count++] = made : NULL;
}

static descriptor make(pool *p, cudnnBackendDescriptorType_t type, const attribute *attributes,
                       size_t count) {
    descriptor made = create(p, type);
    for (const attribute *a = attributes; a < attributes + count; a++)
        if (p->code == CUDNN_STATUS_SUCCESS && a->count > 0)
            p->code = dnn.cudnnBackendSetAttribute(made, a->name, a->type, a->count, a->values);
    if (p->code == CUDNN_STATUS_SUCCESS)
        p->code = dnn.cudnnBackendFinalize(made);
    return made;
}

/* Destroys all but the first `kept`, and forgets any failure. */
static void rewind_to(pool *p, int kept) {
    while (p->count > kept)
        dnn.cudnnBackendDestroyDescriptor(p->items[--p->count]);
    p->code = CUDNN_STATUS_SUCCESS;
}

// clang-format off
#define MAKE(p, kind, ...) \
    make(p, CUDNN_BACKEND_##kind##_DESCRIPTOR, (const attribute[]){__VA_ARGS__}, \
         OG_COUNT_OF(((const attribute[]){__VA_ARGS__})))
#define LIST(name, type, count, values) {CUDNN_ATTR_##name, CUDNN_TYPE_##type, count, values}
#define ONE(name, type, c_type, value) LIST(name, type, 1, &(const c_type){value})
#define LINK(name, other) LIST(name, BACKEND_DESCRIPTOR, (other) != NULL, &(other))
#define IN_FLOAT(name) ONE(name, DATA_TYPE, cudnnDataType_t, CUDNN_DATA_FLOAT)
// clang-format on

/* Layers that repeat share one, since making it may compile a kernel. */
typedef struct og_dnn_plan {
    struct og_dnn_plan *next;
    og_key key;
    size_t holders;
    pool pool;
    descriptor execution;
    int64_t workspace_bytes;
} og_dnn_plan;

typedef struct builder {
    pool *pool;
    const og_library_task *task;
    int rank; /* at least 4: a convolution over one axis gets a second */
    int64_t next_id;
    descriptor operations[MOST_OPERATIONS];
    int operation_count;
} builder;

typedef struct tensor {
    int64_t id;
    og_dtype dtype;
    int64_t alignment, dims[OG_MAX_RANK], strides[OG_MAX_RANK];
} tensor;

static descriptor add_tensor(builder *b, const tensor *t) {
    const cudnnDataType_t type = t->dtype == OG_F32   ? CUDNN_DATA_FLOAT
                                 : t->dtype == OG_F16 ? CUDNN_DATA_HALF
                                                      : CUDNN_DATA_BFLOAT16;
    return MAKE(b->pool, TENSOR, ONE(TENSOR_UNIQUE_ID, INT64, int64_t, t->id),
                LIST(TENSOR_DATA_TYPE, DATA_TYPE, 1, &type),
                ONE(TENSOR_BYTE_ALIGNMENT, INT64, int64_t, t->alignment),
                LIST(TENSOR_DIMENSIONS, INT64, b->rank, t->dims),
                LIST(TENSOR_STRIDES, INT64, b->rank, t->strides),
                LIST(TENSOR_IS_VIRTUAL, BOOLEAN, t->id >= FIRST_VIRTUAL_ID, &(const bool){true}),
                LIST(TENSOR_IS_BY_VALUE, BOOLEAN, t->id == SCALE_ID, &(const bool){true}));
}

/* cuDNN tells a layout from all the strides, so those of axes of length 1 must fit in too. Those
 * that are still 0 are packed: channels-last for a convolution, and else row-major. */
static void fill_strides(const builder *b, tensor *t) {
    const bool is_channels_last = b->task->kind == OG_TASK_CONV;
    int64_t packed = 1;
    for (int i = b->rank - 1; i >= 0; i--) {
        const int axis = !is_channels_last || i == 0 ? i : i == b->rank - 1 ? 1 : i + 1;
        if (t->strides[axis] == 0)
            t->strides[axis] = packed;
        packed = og_max(packed, t->strides[axis] * t->dims[axis]);
    }
}

/* Along an axis where it is broadcast, it has the length 1. */
static tensor task_tensor(const builder *b, int which) {
    const og_array *array = &b->task->arrays[which];
    tensor t = {which + 1, array->dtype, og_alignment_of(array, MOST_ALIGNMENT)};
    for (int axis = 0; axis < b->rank; axis++) {
        t.strides[axis] = axis < b->task->rank ? array->strides[axis] : 0;
        t.dims[axis] = t.strides[axis] != 0 ? b->task->dims[which][axis] : 1;
    }
    fill_strides(b, &t);
    return t;
}

static descriptor add_own(builder *b, int which) {
    const tensor t = task_tensor(b, which);
    return add_tensor(b, &t);
}

/* With the lengths that the task has for that tensor, or with `is_reduced` but one column. */
static descriptor add_virtual(builder *b, int like, og_dtype dtype, bool is_reduced) {
    tensor t = {b->next_id++, dtype, MOST_ALIGNMENT};
    for (int axis = 0; axis < b->rank; axis++)
        t.dims[axis] = axis < b->task->rank - is_reduced ? b->task->dims[like][axis] : 1;
    fill_strides(b, &t);
    return add_tensor(b, &t);
}

/* These three give their result. */

static descriptor pointwise(builder *b, cudnnPointwiseMode_t mode, descriptor x, descriptor other,
                            descriptor y) {
    descriptor kind = MAKE(b->pool, POINTWISE, LIST(POINTWISE_MODE, POINTWISE_MODE, 1, &mode),
                           IN_FLOAT(POINTWISE_MATH_PREC));
    b->operations[b->operation_count++] =
        MAKE(b->pool, OPERATION_POINTWISE, LINK(OPERATION_POINTWISE_PW_DESCRIPTOR, kind),
             LINK(OPERATION_POINTWISE_XDESC, x), LINK(OPERATION_POINTWISE_BDESC, other),
             LINK(OPERATION_POINTWISE_YDESC, y));
    return y;
}

static descriptor multiply(builder *b, descriptor left, descriptor right, descriptor y) {
    descriptor kind = MAKE(b->pool, MATMUL, IN_FLOAT(MATMUL_COMP_TYPE));
    b->operations[b->operation_count++] =
        MAKE(b->pool, OPERATION_MATMUL, LINK(OPERATION_MATMUL_DESC, kind),
             LINK(OPERATION_MATMUL_ADESC, left), LINK(OPERATION_MATMUL_BDESC, right),
             LINK(OPERATION_MATMUL_CDESC, y));
    return y;
}

static descriptor reduce_rows(builder *b, cudnnReduceTensorOp_t op, descriptor x) {
    descriptor y = add_virtual(b, OG_TASK_BIAS, OG_F32, true);
    descriptor kind =
        MAKE(b->pool, REDUCTION, LIST(REDUCTION_OPERATOR, REDUCTION_OPERATOR_TYPE, 1, &op),
             IN_FLOAT(REDUCTION_COMP_TYPE));
    b->operations[b->operation_count++] =
        MAKE(b->pool, OPERATION_REDUCTION, LINK(OPERATION_REDUCTION_DESC, kind),
             LINK(OPERATION_REDUCTION_XDESC, x), LINK(OPERATION_REDUCTION_YDESC, y));
    return y;
}

static descriptor describe_window(builder *b) {
    const og_window *window = &b->task->window;
    const int64_t rank = b->rank - 2;
    int64_t strides[OG_MAX_RANK], dilations[OG_MAX_RANK], before[OG_MAX_RANK], after[OG_MAX_RANK];
    for (int i = 0; i < rank; i++) {
        const og_window_axis a =
            i < window->rank ? window->axes[i] : (og_window_axis){.stride = 1, .dilation = 1};
        strides[i] = a.stride;
        dilations[i] = a.dilation;
        before[i] = a.pad_before;
        after[i] = a.pad_after;
    }
    return MAKE(b->pool, CONVOLUTION, IN_FLOAT(CONVOLUTION_COMP_TYPE),
                ONE(CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, cudnnConvolutionMode_t,
                    CUDNN_CROSS_CORRELATION),
                LIST(CONVOLUTION_SPATIAL_DIMS, INT64, 1, &rank),
                LIST(CONVOLUTION_FILTER_STRIDES, INT64, rank, strides),
                LIST(CONVOLUTION_DILATIONS, INT64, rank, dilations),
                LIST(CONVOLUTION_PRE_PADDINGS, INT64, rank, before),
                LIST(CONVOLUTION_POST_PADDINGS, INT64, rank, after));
}

static descriptor next_result(builder *b, int *steps_left) {
    return (*steps_left)-- > 0 ? add_virtual(b, OG_TASK_RESULT, OG_F32, false)
                               : add_own(b, OG_TASK_RESULT);
}

/* cuDNN tells the groups from the channels of the input and of the weights. */
static void build_convolution(builder *b) {
    const og_library_task *task = b->task;
    int steps = og_task_has(task, OG_TASK_RESIDUAL) + og_task_has(task, OG_TASK_BIAS) +
                (task->activation != OG_NO_ACTIVATION);
    descriptor window = describe_window(b), x = add_own(b, OG_TASK_LEFT);
    descriptor weights = add_own(b, OG_TASK_RIGHT), y = next_result(b, &steps);
    b->operations[b->operation_count++] = MAKE(
        b->pool, OPERATION_CONVOLUTION_FORWARD,
        LINK(OPERATION_CONVOLUTION_FORWARD_CONV_DESC, window),
        LINK(OPERATION_CONVOLUTION_FORWARD_X, x), LINK(OPERATION_CONVOLUTION_FORWARD_W, weights),
        LINK(OPERATION_CONVOLUTION_FORWARD_Y, y),
        ONE(OPERATION_CONVOLUTION_FORWARD_ALPHA, FLOAT, float, 1),
        ONE(OPERATION_CONVOLUTION_FORWARD_BETA, FLOAT, float, 0));
    for (int term = OG_TASK_RESIDUAL; term >= OG_TASK_BIAS; term--)
        if (og_task_has(task, term))
            y = pointwise(b, CUDNN_POINTWISE_ADD, y, add_own(b, term), next_result(b, &steps));
    if (task->activation != OG_NO_ACTIVATION)
        pointwise(b,
                  task->activation == OG_RELU ? CUDNN_POINTWISE_RELU_FWD
                                              : CUDNN_POINTWISE_GELU_APPROX_TANH_FWD,
                  y, NULL, next_result(b, &steps));
}

static descriptor new_scores(builder *b) {
    return add_virtual(b, OG_TASK_BIAS, OG_F32, false);
}

static void build_attention(builder *b) {
    const tensor scale = {SCALE_ID, OG_F32, sizeof(float), {1, 1, 1, 1}, {1, 1, 1, 1}};
    descriptor x = multiply(b, add_own(b, OG_TASK_LEFT), add_own(b, OG_TASK_RIGHT), new_scores(b));
    x = pointwise(b, CUDNN_POINTWISE_MUL, x, add_tensor(b, &scale), new_scores(b));
    if (og_task_has(b->task, OG_TASK_BIAS))
        x = pointwise(b, CUDNN_POINTWISE_ADD, x, add_own(b, OG_TASK_BIAS), new_scores(b));
    x = pointwise(b, CUDNN_POINTWISE_SUB, x, reduce_rows(b, CUDNN_REDUCE_TENSOR_MAX, x),
                  new_scores(b));
    x = pointwise(b, CUDNN_POINTWISE_EXP, x, NULL, new_scores(b));
    x = pointwise(b, CUDNN_POINTWISE_DIV, x, reduce_rows(b, CUDNN_REDUCE_TENSOR_ADD, x),
                  add_virtual(b, OG_TASK_BIAS, b->task->arrays[OG_TASK_LEFT].dtype, false));
    multiply(b, x, add_own(b, OG_TASK_VALUES), add_own(b, OG_TASK_RESULT));
}

/* What its documentation asks for, and its heuristics may not check. */
static bool suits(const og_library_task *task) {
    const bool is_attention = task->kind == OG_TASK_ATTENTION;
    for (int i = 0; i < OG_TASK_TENSORS; i++) {
        if (!og_task_has(task, i))
            continue;
        const int64_t *strides = task->arrays[i].strides;
        const int inner = !is_attention ? 1 : i == OG_TASK_RIGHT ? 2 : 3;
        int64_t bits = task->arrays[i].offset_bits;
        for (int axis = 0; axis < task->rank; axis++) {
            if (strides[axis] < 0 ||
                (strides[axis] == 0 && task->dims[i][axis] > 1 && i != OG_TASK_BIAS))
                return false;
            bits |= axis != inner ? strides[axis] : 0;
        }
        if ((strides[inner] != 1 && (is_attention || task->dims[i][inner] > 1)) ||
            (is_attention && (bits % 8 != 0 || task->dims[i][inner] % 8 != 0 ||
                              (i != OG_TASK_BIAS && task->dims[i][inner] > LARGEST_HEAD))))
            return false;
    }
    return task->rank <= 5 && (!is_attention || task->dims[OG_TASK_LEFT][2] > 1);
}

/* On float32, tensor cores mean TF32. */
static bool is_exact_enough(pool *p, descriptor config, bool may_use_tensor_cores, bool may_round) {
    descriptor engine = create(p, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    cudnnBackendNumericalNote_t notes[MOST_NOTES];
    int64_t count = 0;
    if (engine == NULL ||
        dnn.cudnnBackendGetAttribute(config, CUDNN_ATTR_ENGINECFG_ENGINE,
                                     CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count,
                                     &engine) != CUDNN_STATUS_SUCCESS ||
        dnn.cudnnBackendGetAttribute(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                     CUDNN_TYPE_NUMERICAL_NOTE, MOST_NOTES, &count,
                                     notes) != CUDNN_STATUS_SUCCESS)
        return false;
    for (int i = 0; i < og_min(count, MOST_NOTES); i++)
        if ((notes[i] == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && !may_use_tensor_cores) ||
            (notes[i] == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS && !may_round) ||
            notes[i] == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION ||
            notes[i] == CUDNN_NUMERICAL_NOTE_FFT ||
            notes[i] == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC)
            return false;
    return true;
}

static bool try_config(const og_gpu *gpu, og_dnn_plan *plan, descriptor config, og_dtype dtype) {
    const og_cuda *cuda = gpu->extra;
    const bool may_round = dtype == OG_F32 && gpu->knobs[OG_GPU_TF32].b;
    if (!is_exact_enough(&plan->pool, config, dtype != OG_F32 || may_round, may_round))
        return false;
    plan->execution =
        MAKE(&plan->pool, EXECUTION_PLAN, LIST(EXECUTION_PLAN_HANDLE, HANDLE, 1, &cuda->dnn),
             LINK(EXECUTION_PLAN_ENGINE_CONFIG, config));
    return plan->pool.code == CUDNN_STATUS_SUCCESS &&
           dnn.cudnnBackendGetAttribute(plan->execution, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                        CUDNN_TYPE_INT64, 1, &(int64_t){0},
                                        &plan->workspace_bytes) == CUDNN_STATUS_SUCCESS &&
           plan->workspace_bytes <= MOST_WORKSPACE;
}

/* Takes the first that will do of the configurations that a heuristic ranks. */
static bool choose_config(const og_gpu *gpu, og_dnn_plan *plan, descriptor graph,
                          cudnnBackendHeurMode_t mode, og_dtype dtype) {
    pool *p = &plan->pool;
    const int before = p->count;
    descriptor heuristic = MAKE(p, ENGINEHEUR, LINK(ENGINEHEUR_OPERATION_GRAPH, graph),
                                LIST(ENGINEHEUR_MODE, HEUR_MODE, 1, &mode));
    descriptor configs[MOST_CONFIGS];
    for (int i = 0; i < MOST_CONFIGS; i++)
        configs[i] = create(p, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    int64_t count = 0;
    if (p->code != CUDNN_STATUS_SUCCESS ||
        dnn.cudnnBackendGetAttribute(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                     CUDNN_TYPE_BACKEND_DESCRIPTOR, MOST_CONFIGS, &count,
                                     configs) != CUDNN_STATUS_SUCCESS)
        count = 0;
    for (int i = 0, kept = p->count; i < og_min(count, MOST_CONFIGS); i++) {
        if (try_config(gpu, plan, configs[i], dtype))
            return true;
        rewind_to(p, kept);
    }
    rewind_to(p, before);
    return false;
}

/* The fallback engines are slow, so a tail is better left to a kernel than given to those. */
static bool make_plan(const og_gpu *gpu, og_dnn_plan *plan, const og_library_task *task) {
    const og_cuda *cuda = gpu->extra;
    builder b = {&plan->pool, task, (int)og_max(task->rank, 4), FIRST_VIRTUAL_ID};
    (task->kind == OG_TASK_CONV ? build_convolution : build_attention)(&b);
    descriptor graph =
        MAKE(b.pool, OPERATIONGRAPH, LIST(OPERATIONGRAPH_HANDLE, HANDLE, 1, &cuda->dnn),
             LIST(OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, b.operation_count, b.operations));
    const og_dtype dtype = task->arrays[OG_TASK_LEFT].dtype;
    return b.pool->code == CUDNN_STATUS_SUCCESS &&
           (choose_config(gpu, plan, graph, CUDNN_HEUR_MODE_A, dtype) ||
            (b.operation_count == 1 &&
             choose_config(gpu, plan, graph, CUDNN_HEUR_MODE_FALLBACK, dtype)));
}

static og_key key_of(const og_library_task *task) {
    og_key key = og_key_add(og_key_add((og_key){0}, task->kind), task->activation);
    key = og_key_add_bytes(key, task->window.axes,
                           (size_t)task->window.rank * sizeof(og_window_axis));
    for (int i = 0; i < OG_TASK_TENSORS; i++) {
        const og_array *array = &task->arrays[i];
        key = og_key_add(og_key_add(key, array->dtype),
                         (uint64_t)og_alignment_of(array, MOST_ALIGNMENT));
        key = og_key_add_bytes(key, array->strides, (size_t)task->rank * sizeof *array->strides);
        key = og_key_add_bytes(key, task->dims[i], (size_t)task->rank * sizeof *task->dims[i]);
    }
    return key;
}

static void drop(og_cuda *cuda, og_dnn_plan *plan) {
    if (--plan->holders > 0)
        return;
    og_dnn_plan **link = &cuda->dnn_plans;
    while (*link != plan)
        link = &(*link)->next;
    *link = plan->next;
    rewind_to(&plan->pool, 0);
    free(plan);
}

static og_dnn_plan *hold_plan(const og_gpu *gpu, const og_library_task *task) {
    og_cuda *cuda = gpu->extra;
    const og_key key = key_of(task);
    for (og_dnn_plan *plan = cuda->dnn_plans; plan != NULL; plan = plan->next) {
        if (og_key_equal(plan->key, key)) {
            plan->holders++;
            return plan;
        }
    }
    og_dnn_plan *plan = malloc(sizeof *plan);
    if (plan == NULL)
        return NULL;
    *plan = (og_dnn_plan){cuda->dnn_plans, key, 1};
    cuda->dnn_plans = plan;
    if (dnn.cudnnSetStream(cuda->dnn, gpu->stream) == CUDNN_STATUS_SUCCESS &&
        make_plan(gpu, plan, task))
        return plan;
    drop(cuda, plan);
    return NULL;
}

typedef struct dnn_call {
    og_library_call call; /* first, so that the one leads to the other */
    og_dnn_plan *plan;
    bool has_scale;
    float scale;
} dnn_call;

static og_status run(og_gpu *gpu, const og_library_call *self, void *const *tensors,
                     void *workspace, og_error *err) {
    og_cuda *cuda = gpu->extra;
    const dnn_call *c = (const dnn_call *)self;
    int64_t ids[OG_TASK_TENSORS + 1] = {SCALE_ID}, count = c->has_scale;
    const void *addresses[OG_TASK_TENSORS + 1] = {&c->scale};
    for (int i = 0; i < OG_TASK_TENSORS; i++) {
        if (tensors[i] == NULL)
            continue;
        ids[count] = i + 1;
        addresses[count++] = tensors[i];
    }
    pool p = {CUDNN_STATUS_SUCCESS};
    descriptor pack = MAKE(&p, VARIANT_PACK, LIST(VARIANT_PACK_UNIQUE_IDS, INT64, count, ids),
                           LIST(VARIANT_PACK_DATA_POINTERS, VOID_PTR, count, addresses),
                           LIST(VARIANT_PACK_WORKSPACE, VOID_PTR, 1, &workspace));
    pthread_mutex_lock(&cuda->mutex);
    cudnnStatus_t code = p.code;
    if (code == CUDNN_STATUS_SUCCESS)
        code = dnn.cudnnSetStream(cuda->dnn, og_current_stream(gpu));
    if (code == CUDNN_STATUS_SUCCESS)
        code = dnn.cudnnBackendExecute(cuda->dnn, c->plan->execution, pack);
    if (og_current_stream(gpu) != gpu->stream) /* which does not outlive the recording */
        dnn.cudnnSetStream(cuda->dnn, gpu->stream);
    pthread_mutex_unlock(&cuda->mutex);
    rewind_to(&p, 0);
    return code == CUDNN_STATUS_SUCCESS
               ? OG_OK
               : og_fail(err, OG_UNSUPPORTED, "cuDNN: %s", dnn.cudnnGetErrorString(code));
}

static void release(og_gpu *gpu, og_library_call *self) {
    drop(gpu->extra, ((dnn_call *)self)->plan);
    free(self);
}

og_library_call *og_plan_dnn(og_gpu *gpu, const og_library_task *task) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    og_cuda *cuda = gpu->extra;
    cudnnHandle_t handle = cuda->dnn;
    if (!suits(task))
        return NULL;
    pthread_once(&once, load);
    if (!is_loaded || (handle == NULL && dnn.cudnnCreate(&handle) != CUDNN_STATUS_SUCCESS))
        return NULL;
    cuda->dnn = handle;
    dnn_call *c = malloc(sizeof *c);
    og_dnn_plan *plan = c != NULL ? hold_plan(gpu, task) : NULL;
    if (plan == NULL) {
        free(c);
        return NULL;
    }
    *c = (dnn_call){{"cudnn", "cudnn, tail", (size_t)plan->workspace_bytes, run, release},
                    plan,
                    task->kind == OG_TASK_ATTENTION,
                    (float)task->scale};
    return &c->call;
}

void og_close_dnn(og_cuda *cuda) {
    if (cuda->dnn != NULL)
        dnn.cudnnDestroy(cuda->dnn);
}
