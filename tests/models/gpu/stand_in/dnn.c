/* cuDNN's graphs, run one operation after another. Its heuristic ranks an engine on tensor cores
 * first, and a plain one second. */
#include "base/strides.h"
#include "engines/gpu/cuda/dnn_api.h"
#include "stand_in.h"

#include <math.h>

OG_DNN_FUNCTIONS(DECLARE)

// NOLINTBEGIN(misc-unused-parameters)

enum { MOST_ATTRIBUTES = 8, MOST_VALUES = 16, MOST_IDS = 32, WORKSPACE = 1000 };

typedef struct attribute {
    int name;
    int64_t count;
    union {
        int64_t integers[MOST_VALUES];
        void *links[MOST_VALUES];
    };
} attribute;

typedef struct descriptor {
    int type, count;
    bool is_final, has_tensor_cores;
    const struct descriptor *graph; /* of a configuration */
    attribute attributes[MOST_ATTRIBUTES];
} descriptor;

static const attribute *find(const descriptor *d, int name) {
    static const attribute unset;
    for (int i = 0; i < d->count; i++)
        if (d->attributes[i].name == name)
            return &d->attributes[i];
    return &unset;
}

#define INTEGERS(d, name) find(d, CUDNN_ATTR_##name)->integers
#define LINK(d, name) ((const descriptor *)find(d, CUDNN_ATTR_##name)->links[0])

cudnnStatus_t cudnnCreate(cudnnHandle_t *out) {
    return *out = calloc(1, sizeof(CUstream)), 0;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
    return free(handle), 0;
}

const char *cudnnGetErrorString(cudnnStatus_t code) {
    return "refused";
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, CUstream stream) {
    return *(CUstream *)handle = stream, 0;
}

cudnnStatus_t cudnnBackendCreateDescriptor(int type, cudnnBackendDescriptor_t *out) {
    descriptor *d = *out = calloc(1, sizeof *d);
    return d->type = type, 0;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t d) {
    return free(d), 0;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t to, int name, int type,
                                       int64_t count, const void *values) {
    descriptor *d = to;
    const bool is_wide = type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_HANDLE ||
                         type == CUDNN_TYPE_VOID_PTR || type == CUDNN_TYPE_BACKEND_DESCRIPTOR;
    assert(!d->is_final && d->count < MOST_ATTRIBUTES && count <= MOST_VALUES);
    attribute *a = &d->attributes[d->count++];
    *a = (attribute){name, count};
    memcpy(a->integers, values, (size_t)count * (is_wide ? 8 : type == CUDNN_TYPE_BOOLEAN ? 1 : 4));
    for (int i = 0; i < count && type == CUDNN_TYPE_BACKEND_DESCRIPTOR; i++)
        assert(((descriptor *)a->links[i])->is_final);
    return 0;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t to) {
    descriptor *d = to;
    if (d->type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
        note(LINK(d, EXECUTION_PLAN_ENGINE_CONFIG)->has_tensor_cores ? "plan on tensor cores"
                                                                     : "plan in float32");
    return d->is_final = true, 0;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t from, int name, int type,
                                       int64_t most, int64_t *count, void *values) {
    const descriptor *d = from;
    descriptor **given = values;
    assert(d->is_final);
    *count = 1;
    if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS) {
        *count = getenv("STAND_IN_REFUSES_TASKS") == NULL ? 2 : 0;
        for (int i = 0; i < *count; i++)
            *given[i] =
                (descriptor){given[i]->type, 0, true, i == 0, LINK(d, ENGINEHEUR_OPERATION_GRAPH)};
    } else if (name == CUDNN_ATTR_ENGINECFG_ENGINE) {
        **given = (descriptor){(*given)->type, 0, true, d->has_tensor_cores};
    } else if (name == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE) {
        *count = d->has_tensor_cores;
        *(int *)values = CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
    } else {
        *(int64_t *)values = WORKSPACE;
    }
    return 0;
}

typedef struct job {
    const descriptor *graph;
    void *addresses[MOST_IDS], *workspace;
} job;

typedef struct tensor {
    int rank;
    const int64_t *dims, *strides;
    og_dtype dtype;
    void *data;
} tensor;

static tensor open_tensor(job *j, const descriptor *d) {
    if (d == NULL)
        return (tensor){0};
    const int64_t type = *INTEGERS(d, TENSOR_DATA_TYPE);
    void **data = &j->addresses[*INTEGERS(d, TENSOR_UNIQUE_ID)];
    tensor t = {(int)find(d, CUDNN_ATTR_TENSOR_DIMENSIONS)->count, INTEGERS(d, TENSOR_DIMENSIONS),
                INTEGERS(d, TENSOR_STRIDES),
                type == CUDNN_DATA_FLOAT  ? OG_F32
                : type == CUDNN_DATA_HALF ? OG_F16
                                          : OG_BF16};
    const bool is_virtual = *INTEGERS(d, TENSOR_IS_VIRTUAL);
    if (is_virtual && *data == NULL)
        *data = malloc(4 * (size_t)og_product(t.dims, t.rank));
    t.data = is_virtual || *INTEGERS(d, TENSOR_IS_BY_VALUE) ? *data : on_host(*data);
    assert((uintptr_t)t.data % (uintptr_t)*INTEGERS(d, TENSOR_BYTE_ALIGNMENT) == 0);
    return t;
}

static double at(const tensor *t, const int64_t *index) {
    int64_t offset = 0;
    for (int axis = 0; axis < t->rank; axis++)
        offset += t->dims[axis] > 1 ? index[axis] * t->strides[axis] : 0;
    return t->data != NULL ? og_load_double(t->data, t->dtype, offset) : 0;
}

/* Each gives the element of the result at `index`, which it may change. */
typedef double formula(const descriptor *kind, const tensor *x, const tensor *b, int64_t *index);

static double convolve(const descriptor *kind, const tensor *x, const tensor *w, int64_t *index) {
    const int64_t group = index[1] / (w->dims[0] / (x->dims[1] / w->dims[1]));
    const int64_t *strides = INTEGERS(kind, CONVOLUTION_FILTER_STRIDES);
    const int64_t *dilations = INTEGERS(kind, CONVOLUTION_DILATIONS);
    const int64_t *before = INTEGERS(kind, CONVOLUTION_PRE_PADDINGS);
    int64_t tap[OG_MAX_RANK] = {index[1]}, from[OG_MAX_RANK] = {index[0]};
    double sum = 0;
    do {
        bool is_inside = true;
        from[1] = group * w->dims[1] + tap[1];
        for (int axis = 2, i = 0; axis < x->rank; axis++, i++) {
            from[axis] = index[axis] * strides[i] + tap[axis] * dilations[i] - before[i];
            is_inside &= from[axis] >= 0 && from[axis] < x->dims[axis];
        }
        sum += is_inside ? at(x, from) * at(w, tap) : 0;
    } while (og_next_index(w->rank - 1, w->dims + 1, tap + 1));
    return sum;
}

static double multiply(const descriptor *kind, const tensor *a, const tensor *b, int64_t *index) {
    assert(a->rank == 4 && a->dims[3] == b->dims[2] && a->dtype == b->dtype);
    double sum = 0;
    for (int64_t k = 0; k < a->dims[3]; k++)
        sum += at(a, (int64_t[OG_MAX_RANK]){index[0], index[1], index[2], k}) *
               at(b, (int64_t[OG_MAX_RANK]){index[0], index[1], k, index[3]});
    return sum;
}

static double reduce(const descriptor *kind, const tensor *x, const tensor *b, int64_t *index) {
    const bool adds = *INTEGERS(kind, REDUCTION_OPERATOR) == CUDNN_REDUCE_TENSOR_ADD;
    double total = adds ? 0 : -INFINITY;
    for (assert(index[3] == 0); index[3] < x->dims[3]; index[3]++)
        total = adds ? total + at(x, index) : fmax(total, at(x, index));
    return total;
}

static double map(const descriptor *kind, const tensor *left, const tensor *right, int64_t *index) {
    const double x = at(left, index), y = at(right, index);
    switch (*INTEGERS(kind, POINTWISE_MODE)) {
    case CUDNN_POINTWISE_ADD:
        return x + y;
    case CUDNN_POINTWISE_SUB:
        return x - y;
    case CUDNN_POINTWISE_MUL:
        return x * y;
    case CUDNN_POINTWISE_DIV:
        return x / y;
    case CUDNN_POINTWISE_EXP:
        return exp(x);
    case CUDNN_POINTWISE_RELU_FWD:
        return fmax(x, 0);
    default:
        return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
    }
}

static const struct {
    int type, kind, x, b, y;
    formula *compute;
} operations[] = {
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, 702, 704, 703, 705, convolve},
    {CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR, 1523, 1520, 1521, 1522, multiply},
    {CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR, 1612, 1610, -1, 1611, reduce},
    {CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR, 750, 751, 752, 753, map}};

static void run_operation(job *j, const descriptor *d) {
    size_t row = 0;
    while (operations[row].type != d->type && row + 1 < OG_COUNT_OF(operations))
        row++;
    const tensor x = open_tensor(j, find(d, operations[row].x)->links[0]);
    const tensor b = open_tensor(j, find(d, operations[row].b)->links[0]);
    const tensor y = open_tensor(j, find(d, operations[row].y)->links[0]);
    int64_t index[OG_MAX_RANK] = {0}, copy[OG_MAX_RANK];
    do {
        const double value = operations[row].compute(find(d, operations[row].kind)->links[0], &x,
                                                     &b, memcpy(copy, index, sizeof copy));
        og_store_double(y.data, y.dtype, og_offset_of(y.rank, index, y.strides), value);
    } while (og_next_index(y.rank, y.dims, index));
}

static void run_graph(const void *state) {
    const job *given = state;
    job j = *given;
    const attribute *all = find(j.graph, CUDNN_ATTR_OPERATIONGRAPH_OPS);
    for (int i = 0; i < all->count; i++)
        run_operation(&j, all->links[i]);
    for (int id = 0; id < MOST_IDS; id++)
        if (given->addresses[id] == NULL)
            free(j.addresses[id]);
    memset(j.workspace, 0xFF, WORKSPACE);
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t pack) {
    job j = {LINK(plan, EXECUTION_PLAN_ENGINE_CONFIG)->graph,
             .workspace = on_host(LINK(pack, VARIANT_PACK_WORKSPACE))};
    const attribute *ids = find(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    for (int i = 0; i < ids->count; i++)
        j.addresses[ids->integers[i]] = find(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS)->links[i];
    return submit(*(CUstream *)handle, run_graph, &j, sizeof j), 0;
}

// NOLINTEND(misc-unused-parameters)
