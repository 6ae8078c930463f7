/* Switching rules and engines' optimisations off by name. */
#include "plan/compile.h"

#include <string.h>

static bool is_named(const char *known, const char *name, size_t length) {
    return known != NULL && strncmp(known, name, length) == 0 && known[length] == '\0';
}

static bool disable(og_program *program, const char *name, size_t length) {
    for (size_t i = 0; i < program->rules.count; i++) {
        if (is_named(og_rule_name(&program->rules, i), name, length)) {
            program->rules.is_disabled[i] = true;
            return true;
        }
    }
    bool found = false;
    for (int k = 0; k < program->options.engine_count; k++) {
        for (int i = 0; i < OG_MAX_OPTIMISATIONS; i++) {
            if (is_named(program->options.engines[k]->optimisations[i], name, length)) {
                program->disabled_optimisations[k] |= 1U << i;
                found = true;
            }
        }
    }
    return found;
}

og_status og_read_disabled(og_program *program, og_error *err) {
    static const char separators[] = ", ";
    program->disabled_optimisations =
        OG_NEW(&program->arena, unsigned, program->options.engine_count);
    if (program->disabled_optimisations == NULL)
        return og_fail_no_memory(err);
    for (const char *name = program->options.disabled; name != NULL && *name != '\0';) {
        const size_t length = strcspn(name, separators);
        if (length > 0 && !disable(program, name, length))
            return og_fail(err, OG_INVALID_ARGUMENT,
                           "cannot disable '%.*s': engine '%s' has no such rule or optimisation",
                           (int)length, name, program->options.engines[0]->name);
        name += length + strspn(name + length, separators);
    }
    return OG_OK;
}
