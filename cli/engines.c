/* opgraph engines, and --knob. */
#include "engines.h"

#include "commands.h"
#include "model.h"
#include "text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char *const gpu_engines[] = {"cuda", "opencl"};

/* The context's engines, and then those for GPUs if their plugin is there. */
static bool get_engine(og_context *context, size_t index, og_engine_info *out_info) {
    size_t count = 0;
    while (count <= index && og_engine_get_info(context, count, out_info))
        count++;
    const size_t place = index - count;
    return index < count || (place < sizeof gpu_engines / sizeof *gpu_engines &&
                             og_gpu_get_info(gpu_engines[place], out_info, NULL) == OG_OK);
}

/* NULL if no engine has it. */
static const og_knob *find_knob(og_context *context, const char *name) {
    og_engine_info engine = {sizeof engine};
    for (size_t k = 0; get_engine(context, k, &engine); k++) {
        const size_t length = strlen(engine.name);
        for (size_t i = 0; i < engine.knob_count; i++)
            if (strncmp(name, engine.name, length) == 0 && name[length] == '.' &&
                strcmp(name + length + 1, engine.knobs[i]->name) == 0)
                return engine.knobs[i];
    }
    return NULL;
}

static bool parse_value(og_attr_kind kind, const char *text, og_attr_value *out) {
    char *rest = NULL;
    errno = 0;
    switch (kind) {
    case OG_KIND_BOOL:
        out->b = strcmp(text, "true") == 0;
        return out->b || strcmp(text, "false") == 0;
    case OG_KIND_INT:
        out->i = strtoll(text, &rest, 10);
        break;
    case OG_KIND_FLOAT:
        out->f = strtod(text, &rest);
        break;
    default:
        out->string = text;
        return true;
    }
    return errno == 0 && rest != text && *rest == '\0';
}

bool read_knobs(const options *opts, og_context *context, og_attr *out_knobs, og_error *err) {
    for (size_t i = 0; i < opts->knob_count; i++) {
        const knob_option *given = &opts->knobs[i];
        const og_knob *knob = find_knob(context, given->name);
        if (knob == NULL)
            return fail(err, "there is no knob '%s'; see 'opgraph engines'", given->name);
        out_knobs[i] = (og_attr){given->name, knob->kind};
        if (!parse_value(knob->kind, given->value, &out_knobs[i].value))
            return fail(err, "knob '%s' takes %s, not '%s'", given->name,
                        knob->kind == OG_KIND_BOOL  ? "true or false"
                        : knob->kind == OG_KIND_INT ? "a whole number"
                                                    : "a number",
                        given->value);
    }
    return true;
}

static void print_value(og_attr_kind kind, og_attr_value value) {
    if (kind == OG_KIND_STRING)
        print_text(stdout, value.string);
    else if (kind == OG_KIND_BOOL)
        fputs(value.b ? "true" : "false", stdout);
    else if (kind == OG_KIND_INT)
        printf("%" PRId64, value.i);
    else
        printf("%g", value.f);
}

static void print_knob(const char *engine, const og_knob *knob) {
    printf("  %s.%s=", engine, knob->name);
    print_value(knob->kind, knob->default_value);
    printf(" (%s", og_attr_kind_name(knob->kind));
    for (int end = 0; knob->has_range && end < 2; end++) {
        fputs(end == 0 ? ", " : " to ", stdout);
        print_value(knob->kind, end == 0 ? knob->least : knob->most);
    }
    for (size_t i = 0; knob->choices != NULL && knob->choices[i] != NULL; i++) {
        fputs(i == 0 ? ", one of " : "|", stdout);
        print_text(stdout, knob->choices[i]);
    }
    fputs("): ", stdout);
    print_text(stdout, knob->description);
    putchar('\n');
}

static bool print_ranking(const options *opts, og_context *context, og_error *err) {
    enum { MOST_SHOWN = 16 };
    og_graph *graph = NULL;
    if (og_graph_load_with(context, opts->model, &opts->load, &graph, err) != OG_OK)
        return false;
    const char *names[MOST_SHOWN];
    const size_t count = og_graph_rank_engines(graph, names, MOST_SHOWN);
    fputs("\nFor the model, best first:", stdout);
    for (size_t i = 0; i < count && i < MOST_SHOWN; i++)
        printf(" %s", names[i]);
    putchar('\n');
    og_graph_destroy(graph);
    return true;
}

static void print_engine(const og_engine_info *engine) {
    printf("%s: ", engine->name);
    print_text(stdout, engine->description);
    putchar('\n');
    for (size_t i = 0; i < engine->knob_count; i++)
        print_knob(engine->name, engine->knobs[i]);
}

/* Up to the first that cannot be had, with the reason unless that is just the end of the list. */
static void print_devices(const char *engine) {
    og_status status = OG_OK;
    for (int index = 0; status == OG_OK; index++) {
        char name[OG_DEVICE_NAME_SIZE];
        og_error why;
        status = og_gpu_find_device(engine, index, name, &why);
        if (status == OG_INVALID_ARGUMENT && index > 0)
            return;
        printf("  device %d%s: ", index, status == OG_OK ? "" : " cannot be had");
        print_text(stdout, status == OG_OK ? name : why.message);
        putchar('\n');
    }
}

static bool print_gpu_engines(og_error *err) {
    for (size_t i = 0; i < sizeof gpu_engines / sizeof *gpu_engines; i++) {
        og_engine_info engine = {sizeof engine};
        if (og_gpu_get_info(gpu_engines[i], &engine, err) != OG_OK)
            return false;
        print_engine(&engine);
        print_devices(engine.name);
    }
    return true;
}

bool engines_command(workload *work, og_error *err) {
    if (work->opts->gpu)
        return print_gpu_engines(err);
    if (!open_context(work->opts, &work->context, err))
        return false;
    og_engine_info engine = {sizeof engine};
    for (size_t k = 0; og_engine_get_info(work->context, k, &engine); k++)
        print_engine(&engine);
    return work->opts->model == NULL || print_ranking(work->opts, work->context, err);
}
