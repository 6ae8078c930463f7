/* The command line. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "opgraph/opgraph.h"

enum { MAX_AXES = 32 };

typedef struct shape {
    int rank;
    int64_t dims[MAX_AXES];
} shape;

typedef struct shape_option {
    const char *input;
    shape shape;
} shape_option;

typedef struct knob_option {
    const char *name, *value;
} knob_option;

/* What was not given is zero, unless a comment says otherwise. */
typedef struct options {
    const char *model;
    const char *target, *format;  /* OUT, and --to */
    const char *inputs, *outputs; /* folders */
    const char *engine, *disabled, *traced_rules;
    og_dtype precision;
    const char *output, *trace, *reproducer; /* files */
    const char *stage;
    og_engine_demand engine_demand;
    og_load_options load;
    const char **plugins, **fetches;
    knob_option *knobs;
    size_t plugin_count, fetch_count, knob_count;
    const char *mode, **exclusions; /* of quantising */
    size_t exclusion_count;
    int group_size;
    shape_option *shapes;
    size_t shape_count;
    int threads;
    int warmup; /* holds its default */
    int runs;   /* it and `seconds` hold their defaults if neither was given */
    double seconds, tolerance;
    bool json, groups, gpu, optimize, prepack, no_weights, flat, profile, help;
} options;

/* Options that only some commands take. */
enum {
    TAKES_WORKLOAD = 1, /* all that sets up a session and its inputs */
    TAKES_OUTPUTS = 2,
    TAKES_JSON = 4,
    TAKES_TIMING = 8,
    TAKES_GROUPS = 16,
    TAKES_CONVERTING = 32,
    TAKES_NO_MODEL = 64, /* or one, if it is given */
    TAKES_VIEW = 128,
    TAKES_TRACE = 256,
    TAKES_FETCH = 512,
    TAKES_CHECKS = 1024,
    TAKES_QUANTIZING = 2048,
    TAKES_GPU = 4096,
    TAKES_OUT = 8192 /* a second operand */
};

/* Parses what follows a command's name, which is argv[0]. Returns false on wrong usage. The result
 * points into `argv`, and needs options_release either way. */
bool options_parse(options *opts, unsigned takes, int argc, char **argv, og_error *err);
void options_release(options *opts);

void options_print_help(unsigned takes);

/* The last --shape that was given for an input, or NULL. */
const shape *options_shape(const options *opts, const char *input);

#endif
