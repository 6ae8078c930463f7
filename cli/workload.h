/* A loaded model, with a run and the inputs that are bound to it. */
#ifndef CLI_WORKLOAD_H
#define CLI_WORKLOAD_H

#include "options.h"

typedef struct input_storage {
    const og_tensor *bound; /* NULL if the input has its default */
    /* What that is: at most one of the two. */
    og_tensor *loaded;
    struct seeded_tensor *seeded;
} input_storage;

typedef struct workload {
    const options *opts;
    og_context *context;
    og_session *session;
    og_run *run;
    input_storage *inputs; /* one per input of the model */
    size_t input_count;
    bool guessed_shapes; /* neither the model nor the user fixed some input's shape */
    double load_ms;
} workload;

/* Loads the model, and binds nothing yet. The result needs workload_close either way. */
bool workload_open(workload *work, const options *opts, og_error *err);
/* These fail for a sequence or an optional, which has no file. */
bool has_plain_inputs(workload *work, og_error *err);
bool has_plain_outputs(const workload *work, og_error *err);

void workload_close(workload *work);

/* Opens a session on `graph` or, if that is NULL, on the options' model. */
bool open_session(const options *opts, og_context *context, const og_graph *graph,
                  og_session **out_session, og_error *err);

/* Milliseconds on a monotonic clock. */
double now_ms(void);

#endif
