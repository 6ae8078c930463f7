/* Many inputs for one model, of which one set of files is in memory at a time. */
#ifndef CLI_SAMPLES_H
#define CLI_SAMPLES_H

#include "sample_files.h"

typedef struct samples {
    workload *work;
    size_t count;
    heap memory;
    file_set *first;     /* NULL if the only sample is the workload's seeded inputs */
    size_t *set_lengths; /* how many samples each set holds */
    const file_set *loaded;
    struct stack *stacks; /* the loaded set's tensors, one for each input */
    const char *file;     /* one of the sample that was last run, for messages */
} samples;

/* Checks every file under --inputs or, without that, seeds one sample. The result needs
 * samples_close either way. */
bool samples_open(samples *all, workload *work, og_error *err);
void samples_close(samples *all);

/* A session and a run, on the workload's model or on a graph that is made from it. */
typedef struct runner {
    og_session *session;
    og_run *run;
} runner;

/* The result needs runner_close either way. */
bool runner_open(runner *out_runner, const workload *work, const og_graph *graph, og_error *err);
void runner_close(runner *done);

/* Binds a sample to those of its inputs that the runner has, and executes. */
bool run_sample(samples *all, size_t index, runner on, og_error *err);

#endif
