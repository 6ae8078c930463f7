#include "options.h"

#include "text.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef enum option_id {
    INPUTS,
    OUTPUTS,
    SHAPE,
    THREADS,
    ENGINE,
    PREFER_ENGINE,
    REQUIRE_ENGINE,
    KNOB,
    PLUGIN,
    DISABLE,
    PRECISION,
    WARMUP,
    RUNS,
    SECONDS,
    GROUPS,
    GPU,
    JSON,
    TO,
    OPTIMIZE,
    PREPACK,
    OUTPUT,
    STAGE,
    NO_WEIGHTS,
    FLAT,
    PROFILE,
    TRACE,
    TRACE_RULES,
    FETCH,
    TOLERANCE,
    REPRODUCER,
    MODE,
    GROUP_SIZE,
    EXCLUDE,
    ATTENTION_SCALE,
    LEFT_BOUND,
    HELP,
    OPTION_COUNT
} option_id;

static const struct {
    const char *name;
    const char *value; /* NULL for a switch */
    unsigned only_if;  /* a TAKES_ flag, or 0 for an option of every command */
    const char *help;
} table[OPTION_COUNT] = {
    [INPUTS] = {"inputs", "DIR", TAKES_WORKLOAD, "read DIR/<name>.npy (default: seeded inputs)"},
    [OUTPUTS] = {"outputs", "DIR", TAKES_OUTPUTS, "write DIR/<name>.npy, creating DIR"},
    [SHAPE] = {"shape", "NAME=1x3x224x224", 0, "the shape of an input; may be repeated"},
    [THREADS] = {"threads", "N", TAKES_WORKLOAD, "threads to use (default: one per CPU)"},
    [ENGINE] = {"engine", "NAME", TAKES_WORKLOAD,
                "cpu, reference, cuda, opencl or a plugin's (default: the cheapest)"},
    [PREFER_ENGINE] = {"prefer-engine", "NAME", TAKES_WORKLOAD,
                       "the same, if there is such an engine"},
    [REQUIRE_ENGINE] = {"require-engine", "NAME", TAKES_WORKLOAD,
                        "the same, and it must run every op"},
    [KNOB] = {"knob", "ENGINE.NAME=VALUE", TAKES_WORKLOAD, "set an engine's knob; may be repeated"},
    [PLUGIN] = {"plugin", "PATH", 0, "load a plugin; may be repeated"},
    [DISABLE] = {"disable", "NAME,NAME", TAKES_WORKLOAD,
                 "switch off rules, or the CPU engine's shortcuts"},
    [PRECISION] = {"precision", "f32|bf16", TAKES_WORKLOAD,
                   "what float32 products compute in (default: f32)"},
    [WARMUP] = {"warmup", "N", TAKES_TIMING, "untimed runs to start with (default: 3)"},
    [RUNS] = {"runs", "N", TAKES_TIMING, "time at least N runs"},
    [SECONDS] = {"seconds", "S", TAKES_TIMING, "time for at least S seconds"},
    [GROUPS] = {"groups", NULL, TAKES_GROUPS, "list every fused group"},
    [GPU] = {"gpu", NULL, TAKES_GPU, "list the engines for GPUs instead, with their devices"},
    [JSON] = {"json", NULL, TAKES_JSON, "print one JSON object"},
    [TO] = {"to", "FORMAT", TAKES_CONVERTING,
            "onnx, onnx-json, og, json, onednn or hipdnn (default: by OUT's extension)"},
    [OPTIMIZE] = {"optimize", NULL, TAKES_CONVERTING, "write the simplified graph"},
    [PREPACK] = {"prepack", NULL, TAKES_CONVERTING,
                 "also save the weights packed for this processor"},
    [OUTPUT] = {"output", "FILE", TAKES_VIEW,
                "write a .onnx, .json, .dot or .txt file (default: open Netron)"},
    [STAGE] = {"stage", "WORD", TAKES_VIEW, "imported, optimized or fused (default)"},
    [NO_WEIGHTS] = {"no-weights", NULL, TAKES_VIEW, "leave out the weights' elements"},
    [FLAT] = {"flat", NULL, TAKES_VIEW, "do not fold repeated blocks"},
    [PROFILE] = {"profile", NULL, TAKES_VIEW, "time each fused group"},
    [TRACE] = {"trace", "FILE", TAKES_TRACE, "also write a trace that Perfetto opens"},
    [TRACE_RULES] = {"trace-rules", "NAME,NAME|all", TAKES_WORKLOAD,
                     "tell where these rewrite rules fire"},
    [FETCH] = {"fetch", "NAME", TAKES_FETCH, "make this tensor an output too; may be repeated"},
    [TOLERANCE] = {"tolerance", "X", TAKES_CHECKS,
                   "the error allowed, over a tensor's largest magnitude (default: by type)"},
    [REPRODUCER] = {"reproducer", "FILE", TAKES_CHECKS,
                    "where to save a mismatch (default: reproducer.onnx)"},
    [MODE] = {"mode", "WORD", TAKES_QUANTIZING,
              "static, dynamic or int4 (default: static with --inputs, else dynamic)"},
    [GROUP_SIZE] = {"group-size", "N", TAKES_QUANTIZING,
                    "how many int4 weights share a scale (default: 32)"},
    [EXCLUDE] = {"exclude", "NAME", TAKES_QUANTIZING,
                 "keep a layer in float32; may hold * and be repeated"},
    [ATTENTION_SCALE] = {"attention-scale", "WORD", 0,
                         "rsqrt (default) or one, for hipDNN attention without a scale"},
    [LEFT_BOUND] = {"left-bound", "WORD", 0,
                    "exclusive (default) or inclusive, for hipDNN's left_bound"},
    [HELP] = {"help", NULL, 0, "print this help"},
};

enum { DEFAULT_RUNS = 10, DEFAULT_SECONDS = 1 };

/* What getopt_long returns for an operand, and for the first long option. */
enum { OPERAND = 1, FIRST_CODE = 256 };

static bool is_taken(option_id id, unsigned takes) {
    return (table[id].only_if & ~takes) == 0;
}

/* Steps over a number without a sign. */
static bool take_number(char **text, int64_t *out_number) {
    if (!isdigit((unsigned char)**text))
        return false;
    errno = 0;
    *out_number = strtoll(*text, text, 10);
    return errno == 0;
}

static bool parse_count(option_id id, char *text, int least, int *out_count, og_error *err) {
    char *rest = text;
    int64_t count;
    if (!take_number(&rest, &count) || *rest != '\0' || count < least || count > INT_MAX)
        return fail(err, "--%s takes a whole number from %d to %d, not '%s'", table[id].name, least,
                    INT_MAX, text);
    *out_count = (int)count;
    return true;
}

static bool parse_positive(option_id id, const char *text, double *out_number, og_error *err) {
    char *rest;
    *out_number = strtod(text, &rest);
    if (*rest != '\0' || !isfinite(*out_number) || *out_number <= 0)
        return fail(err, "--%s takes a number above 0, not '%s'", table[id].name, text);
    return true;
}

/* No text at all is the shape of a scalar. */
static bool parse_dims(char *text, shape *out_shape) {
    for (out_shape->rank = 0; *text != '\0'; out_shape->rank++) {
        if (out_shape->rank == MAX_AXES || (out_shape->rank > 0 && *text++ != 'x'))
            return false;
        if (!take_number(&text, &out_shape->dims[out_shape->rank]))
            return false;
    }
    return true;
}

static bool parse_shape(char *text, shape_option *out_option, og_error *err) {
    char *equals = strrchr(text, '='); /* the last, since a name may hold others */
    if (equals == NULL || !parse_dims(equals + 1, &out_option->shape))
        return fail(err, "--shape takes the form %s, not '%s'", table[SHAPE].value, text);
    *equals = '\0';
    out_option->input = text;
    return true;
}

static bool parse_knob(char *text, knob_option *out_option, og_error *err) {
    char *equals = strchr(text, '=');
    if (equals == NULL)
        return fail(err, "--knob takes the form %s, not '%s'", table[KNOB].value, text);
    *equals = '\0';
    *out_option = (knob_option){text, equals + 1};
    return true;
}

/* Gives 1 or 2 for those words, and otherwise fails with 0. */
static int parse_either(option_id id, const char *value, const char *first, const char *second,
                        og_error *err) {
    if (strcmp(value, first) != 0 && strcmp(value, second) != 0)
        return fail(err, "--%s takes %s or %s, not '%s'", table[id].name, first, second, value);
    return strcmp(value, first) == 0 ? 1 : 2;
}

static void print_warning(void *state, const char *message) {
    (void)state;
    tell("warning: %s", message);
}

/* A switch, or text that is taken as it is. */
static void set_plain_option(options *opts, option_id id, const char *value) {
    const char **const texts[OPTION_COUNT] = {[INPUTS] = &opts->inputs,
                                              [OUTPUTS] = &opts->outputs,
                                              [DISABLE] = &opts->disabled,
                                              [OUTPUT] = &opts->output,
                                              [TRACE] = &opts->trace,
                                              [TRACE_RULES] = &opts->traced_rules,
                                              [REPRODUCER] = &opts->reproducer,
                                              [TO] = &opts->format,
                                              [MODE] = &opts->mode,
                                              [STAGE] = &opts->stage};
    bool *const switches[OPTION_COUNT] = {
        [GROUPS] = &opts->groups,     [GPU] = &opts->gpu,         [JSON] = &opts->json,
        [OPTIMIZE] = &opts->optimize, [PREPACK] = &opts->prepack, [NO_WEIGHTS] = &opts->no_weights,
        [FLAT] = &opts->flat,         [PROFILE] = &opts->profile, [HELP] = &opts->help};
    if (texts[id] != NULL)
        *texts[id] = value;
    if (switches[id] != NULL)
        *switches[id] = true;
}

static bool set_option(options *opts, option_id id, char *value, og_error *err) {
    switch (id) {
    case SHAPE:
        return parse_shape(value, &opts->shapes[opts->shape_count++], err);
    case THREADS:
        return parse_count(id, value, 1, &opts->threads, err);
    case WARMUP:
        return parse_count(id, value, 0, &opts->warmup, err);
    case RUNS:
        return parse_count(id, value, 1, &opts->runs, err);
    case SECONDS:
        return parse_positive(id, value, &opts->seconds, err);
    case TOLERANCE:
        return parse_positive(id, value, &opts->tolerance, err);
    case GROUP_SIZE:
        return parse_count(id, value, 2, &opts->group_size, err);
    case EXCLUDE:
        opts->exclusions[opts->exclusion_count++] = value;
        break;
    case FETCH:
        opts->fetches[opts->fetch_count++] = value;
        break;
    case PRECISION:
        if (strcmp(value, "f32") != 0 && strcmp(value, "bf16") != 0)
            return fail(err, "--precision takes f32 or bf16, not '%s'", value);
        opts->precision = strcmp(value, "bf16") == 0 ? OG_BF16 : OG_F32;
        break;
    case ATTENTION_SCALE:
        opts->load.attention_scale = parse_either(id, value, "rsqrt", "one", err);
        return opts->load.attention_scale != OG_ATTENTION_SCALE_UNSET;
    case LEFT_BOUND:
        opts->load.left_bound = parse_either(id, value, "exclusive", "inclusive", err);
        return opts->load.left_bound != OG_LEFT_BOUND_UNSET;
    case ENGINE:
    case PREFER_ENGINE:
    case REQUIRE_ENGINE:
        opts->engine = value;
        opts->engine_demand = id == ENGINE          ? OG_ENGINE_NAMED
                              : id == PREFER_ENGINE ? OG_ENGINE_PREFERRED
                                                    : OG_ENGINE_REQUIRED;
        break;
    case KNOB:
        return parse_knob(value, &opts->knobs[opts->knob_count++], err);
    case PLUGIN:
        opts->plugins[opts->plugin_count++] = value;
        break;
    default:
        set_plain_option(opts, id, value);
    }
    return true;
}

static bool add_operand(options *opts, unsigned takes, const char *operand, og_error *err) {
    if (opts->model == NULL)
        opts->model = operand;
    else if (!(takes & TAKES_OUT))
        return fail(err, "expected one model, but got '%s' and '%s'", opts->model, operand);
    else if (opts->target == NULL)
        opts->target = operand;
    else
        return fail(err, "expected a model and one file to write, but also got '%s'", operand);
    return true;
}

/* `code` is what getopt_long made of `argument`. */
static bool apply(options *opts, unsigned takes, int code, const char *argument, og_error *err) {
    if (code == OPERAND)
        return add_operand(opts, takes, argument, err);
    if (code == 'h')
        return set_option(opts, HELP, NULL, err);
    if (code == '?' && optopt >= FIRST_CODE)
        return fail(err, "--%s takes no value", table[optopt - FIRST_CODE].name);
    if (code == '?')
        return fail(err, "unknown option '%s'", argument);
    const option_id id = (option_id)((code == ':' ? optopt : code) - FIRST_CODE);
    if (table[id].value != NULL && (code == ':' || optarg[0] == '\0'))
        return fail(err, "--%s needs a value: %s", table[id].name, table[id].value);
    return set_option(opts, id, optarg, err);
}

bool options_parse(options *opts, unsigned takes, int argc, char **argv, og_error *err) {
    *opts = (options){.warmup = 3,
                      .load = {sizeof opts->load, .warn = print_warning},
                      .shapes = calloc((size_t)argc, sizeof(shape_option)),
                      .plugins = calloc((size_t)argc, sizeof(const char *)),
                      .fetches = calloc((size_t)argc, sizeof(const char *)),
                      .exclusions = calloc((size_t)argc, sizeof(const char *)),
                      .knobs = calloc((size_t)argc, sizeof(knob_option))};
    if (opts->shapes == NULL || opts->plugins == NULL || opts->fetches == NULL ||
        opts->exclusions == NULL || opts->knobs == NULL)
        return fail(err, "out of memory");
    struct option known[OPTION_COUNT + 1] = {{0}}, *next = known;
    for (option_id id = 0; id < OPTION_COUNT; id++)
        if (is_taken(id, takes))
            *next++ = (struct option){.name = table[id].name,
                                      .has_arg = table[id].value ? required_argument : no_argument,
                                      .val = FIRST_CODE + (int)id};

    /* "-" yields operands in place, and ":" leaves the messages to us. */
    for (int at = 1, code; (code = getopt_long(argc, argv, "-:h", known, NULL)) != -1; at = optind)
        if (!apply(opts, takes, code, argv[at], err))
            return false;
    for (int at = optind; at < argc; at++) /* what follows "--" */
        if (!add_operand(opts, takes, argv[at], err))
            return false;
    if (opts->runs == 0 && opts->seconds == 0) {
        opts->runs = DEFAULT_RUNS;
        opts->seconds = DEFAULT_SECONDS;
    }
    if (opts->model == NULL && !opts->help && !(takes & TAKES_NO_MODEL))
        return fail(err, "no model was given");
    if ((takes & TAKES_OUT) && !opts->help && (opts->target == NULL || opts->target[0] == '\0'))
        return fail(err, "no file to write was given");
    return true;
}

void options_release(options *opts) {
    free(opts->shapes);
    free(opts->plugins);
    free(opts->fetches);
    free(opts->exclusions);
    free(opts->knobs);
}

void options_print_help(unsigned takes) {
    for (option_id id = 0; id < OPTION_COUNT; id++)
        if (is_taken(id, takes))
            printf("  --%s %-*s %s\n", table[id].name, 24 - (int)strlen(table[id].name),
                   table[id].value != NULL ? table[id].value : "", table[id].help);
}

const shape *options_shape(const options *opts, const char *input) {
    for (size_t i = opts->shape_count; i > 0; i--)
        if (strcmp(opts->shapes[i - 1].input, input) == 0)
            return &opts->shapes[i - 1].shape;
    return NULL;
}
