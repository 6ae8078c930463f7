#include "profile.h"
#include "text.h"

#include <limits.h>
#include <math.h>
#include <unistd.h>

static void write_argument(FILE *file, const char *key, const char *text) {
    fprintf(file, "\"%s\": ", key);
    write_json_string(file, text);
    fputs(", ", file);
}

/* Times are whole nanoseconds, or else rounding would make neighbours overlap. */
static void write_events(FILE *file, const og_plan_report *plan) {
    fputs("{\"traceEvents\": [\n{\"name\": \"process_name\", \"ph\": \"M\", \"pid\": 1, "
          "\"args\": {\"name\": \"opgraph\"}}",
          file);
    double start = 0;
    for (size_t i = 0; i < plan->group_count; i++) {
        const og_group_report *group = plan->groups[i];
        const double length = round(group->milliseconds * 1e6);
        fputs(",\n{", file);
        write_argument(file, "name", group->ops);
        write_argument(file, "cat", group->main_op);
        fprintf(file,
                "\"ph\": \"X\", \"pid\": 1, \"tid\": 1, \"ts\": %.3f, \"dur\": %.3f, \"args\": {",
                start / 1e3, length / 1e3);
        write_argument(file, "node", group->name);
        write_argument(file, "engine", group->engine);
        write_argument(file, "kernel", group->calls);
        write_argument(file, "result", describe_type(group->dtype, group->rank, group->dims).text);
        fprintf(file, "\"flops\": %.0f, \"bytes\": %.0f, \"repeats\": %zu}}", group->flops,
                group->bytes, group->repeats);
        start += length;
    }
    fputs("\n]}\n", file);
}

bool save_trace(const char *path, const og_plan_report *plan, og_error *err) {
    char draft[PATH_MAX + 32] = "";
    append(draft, sizeof draft, "%s.%ld.tmp", path, (long)getpid());
    FILE *file = fopen(draft, "w");
    if (file == NULL)
        return fail(err, "%s: cannot write: %m", path);
    write_events(file, plan);
    const bool is_whole = !ferror(file);
    if (fclose(file) == 0 && is_whole && rename(draft, path) == 0)
        return true;
    (void)fail(err, "%s: cannot write: %m", path);
    unlink(draft);
    return false;
}
