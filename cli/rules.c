/* opgraph rules, and --trace-rules. */
#include "rules.h"

#include "commands.h"
#include "model.h"
#include "text.h"

#include <string.h>

/* Steps to the next name, and gives its length, or 0 at the end. */
static size_t next_name(const char **names) {
    *names += strspn(*names, ", ");
    return strcspn(*names, ", ");
}

static bool covers(const char *name, size_t length, const char *rule) {
    return (strlen(rule) == length && strncmp(name, rule, length) == 0) ||
           (strlen("all") == length && strncmp(name, "all", length) == 0);
}

bool check_traced_rules(const char *names, og_context *context, og_error *err) {
    for (size_t length; names != NULL && (length = next_name(&names)) > 0; names += length) {
        const char *rule;
        for (size_t i = 0; (rule = og_rule_name_at(context, i)) != NULL; i++)
            if (covers(names, length, rule))
                break;
        if (rule == NULL)
            return fail(err, "there is no rule '%.*s' to trace; see 'opgraph rules'", (int)length,
                        names);
    }
    return true;
}

void trace_rule(void *names, const char *rule, const char *message) {
    const char *name = names;
    size_t length;
    while ((length = next_name(&name)) > 0 && !covers(name, length, rule))
        name += length;
    if (length > 0)
        tell("%s: %s", rule, message);
}

static size_t times_fired(const og_plan_report *plan, const char *rule) {
    for (size_t i = 0; i < plan->rule_count; i++)
        if (strcmp(plan->rules[i].name, rule) == 0)
            return plan->rules[i].count;
    return 0;
}

bool rules_command(workload *work, og_error *err) {
    const og_plan_report *plan = NULL;
    if (work->opts->model == NULL
            ? !open_context(work->opts, &work->context, err)
            : !bind_inputs(work, err) || og_run_report(work->run, &plan, err) != OG_OK)
        return false;
    const char *rule;
    for (size_t i = 0; (rule = og_rule_name_at(work->context, i)) != NULL; i++) {
        if (plan != NULL)
            printf("%7zu  ", times_fired(plan, rule));
        print_text(stdout, rule);
        putchar('\n');
    }
    return true;
}
