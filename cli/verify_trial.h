/* Running a model, or any set of its nodes, to compare with the reference engine. */
#ifndef CLI_VERIFY_TRIAL_H
#define CLI_VERIFY_TRIAL_H

#include "verify_compare.h"
#include "workload.h"

/* What is known of one of the model's tensors. */
typedef struct record {
    og_value *value; /* first, to search by */
    og_value_info info;
    const og_tensor *expected; /* the reference engine's or the user's; NULL until it is known */
    leeway allowed;
    bool is_fixed; /* it follows from weights and shapes, so the compiler knows its elements */
    bool is_made, is_read, leaves; /* by the nodes that are being cut out */
} record;

typedef struct subject {
    const workload *work;
    og_graph *graph;
    og_node **nodes; /* in order */
    record *records;
    size_t node_count, record_count;
} subject;

/* Loads the model of a workload whose inputs are bound. Needs subject_close either way. */
bool subject_open(subject *model, const workload *work, og_error *err);
void subject_close(subject *model);

record *record_of(const subject *model, const og_value *value);

/* Such as "'y' of node 'relu' (Relu)". */
phrase describe_record(const record *tensor);

/* A graph whose ports stand for tensors of the model. Each of the calls that make one needs
 * excerpt_close either way. */
typedef struct excerpt {
    og_graph *graph;
    record **inputs, **outputs;
    size_t input_count, output_count;
} excerpt;

bool excerpt_whole(const subject *model, excerpt *out_whole, og_error *err);

/* The nodes that are `kept`, by their place in the model, reading what the reference engine made of
 * the others. Its outputs are what those others and the model's caller read, or else all results.
 */
bool excerpt_cut(const subject *model, const bool *kept, bool gives_all, excerpt *out_part,
                 og_error *err);
void excerpt_close(excerpt *part);

/* One execution of an excerpt. */
typedef struct trial {
    og_session *session;
    og_run *run;
    og_tensor *variables; /* by input: the trial's own copy, where the run may write */
    size_t input_count;
} trial;

/* Shows its progress as `work`. Needs trial_close either way. */
bool trial_run(trial *out_trial, const subject *model, const excerpt *part, const options *opts,
               const char *work, og_error *err);
void trial_close(trial *done);

#endif
