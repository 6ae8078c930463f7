/* A context that works on the threads of an OpenMP runtime which another library has loaded. */
#include "native.h"

typedef struct openmp {
    void (*parallel)(void (*body)(void *), void *argument, unsigned threads, unsigned flags);
    int (*thread_number)(void);
    int (*team_size)(void);
} openmp;

typedef struct region {
    const openmp *runtime;
    int count;
    void (*work)(void *job, int index);
    void *job;
} region;

/* A team may be smaller than was asked for. */
static void take_part(void *argument) {
    const region *r = argument;
    for (int i = r->runtime->thread_number(); i < r->count; i += r->runtime->team_size())
        r->work(r->job, i);
}

static void run_parallel(void *state, int count, void (*work)(void *job, int index), void *job) {
    const openmp *runtime = state;
    runtime->parallel(take_part, &(region){runtime, count, work, job}, (unsigned)count, 0);
}

/* It is never destroyed. */
FUNCTION(create_openmp_context) {
    og_context_options options = {sizeof options, .run_parallel = run_parallel};
    void *parallel, *thread_number, *team_size;
    if (!PyArg_ParseTuple(args, "iO&O&O&", &options.threads, to_address, &parallel, to_address,
                          &thread_number, to_address, &team_size))
        return NULL;
    openmp *runtime = options.parallel_state = PyMem_Malloc(sizeof *runtime);
    if (runtime == NULL)
        return PyErr_NoMemory();
    *runtime = (openmp){parallel, thread_number, team_size};
    og_error err;
    og_context *context = NULL;
    if (succeeded(og_context_create(&options, &context, &err), &err))
        return address_of(context);
    PyMem_Free(runtime);
    return NULL;
}

PyMethodDef openmp_methods[] = {METHOD(create_openmp_context), {NULL}};
