/* What a session's options set: its engines' knobs, and the rules that are switched off. */
#include "plan/compile.h"

#include <string.h>

static bool is_named(const char *known, const char *name, size_t length) {
    return strncmp(known, name, length) == 0 && known[length] == '\0';
}

og_status og_check_knob_value(const og_knob *knob, og_attr_value value, og_error *err) {
    if (knob->has_range && knob->kind == OG_KIND_INT &&
        (value.i < knob->least.i || value.i > knob->most.i))
        return og_fail(err, OG_INVALID_ARGUMENT, "%" PRId64 " is outside %" PRId64 " to %" PRId64,
                       value.i, knob->least.i, knob->most.i);
    if (knob->has_range && knob->kind == OG_KIND_FLOAT &&
        !(value.f >= knob->least.f && value.f <= knob->most.f))
        return og_fail(err, OG_INVALID_ARGUMENT, "%g is outside %g to %g", value.f, knob->least.f,
                       knob->most.f);
    if (knob->kind != OG_KIND_STRING)
        return OG_OK;
    if (value.string == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "the string is NULL");
    for (const char *const *choice = knob->choices; choice == NULL || *choice != NULL; choice++)
        if (choice == NULL || strcmp(*choice, value.string) == 0)
            return OG_OK;
    return og_fail(err, OG_INVALID_ARGUMENT, "'%s' is not among its choices", value.string);
}

og_attr_value *og_find_knob(const og_program *program, const char *name, const og_knob **out_knob) {
    const char *dot = name != NULL ? strchr(name, '.') : NULL;
    for (int k = 0; dot != NULL && k < program->options.engine_count; k++) {
        const og_engine *engine = program->options.engines[k];
        for (size_t i = 0; i < engine->knob_count; i++) {
            if (!is_named(engine->name, name, (size_t)(dot - name)) ||
                strcmp(engine->knobs[i]->name, dot + 1) != 0)
                continue;
            if (out_knob != NULL)
                *out_knob = engine->knobs[i];
            return &program->knobs[k][i];
        }
    }
    return NULL;
}

static og_status set_knob(og_program *program, og_attr setting, og_error *err) {
    const og_knob *knob = NULL;
    og_attr_value *value = og_find_knob(program, setting.name, &knob);
    if (value == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "none of the session's engines has it");
    if (setting.kind != knob->kind)
        return og_fail(err, OG_INVALID_ARGUMENT, "its kind is %s, not %s",
                       og_attr_kind_name(knob->kind), og_attr_kind_name(setting.kind));
    OG_TRY(og_check_knob_value(knob, setting.value, err));
    if (!og_attr_copy_value(&program->arena, &setting))
        return og_fail_no_memory(err);
    *value = setting.value;
    return OG_OK;
}

static og_status read_knobs(og_program *program, og_error *err) {
    const og_program_options *options = &program->options;
    for (int k = 0; k < options->engine_count; k++) {
        const og_engine *engine = options->engines[k];
        program->knobs[k] = OG_NEW(&program->arena, og_attr_value, engine->knob_count);
        if (program->knobs[k] == NULL)
            return og_fail_no_memory(err);
        for (size_t i = 0; i < engine->knob_count; i++)
            program->knobs[k][i] = engine->knobs[i]->default_value;
    }
    if (options->knob_count > 0 && options->knobs == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "knobs is NULL");
    for (size_t i = 0; i < options->knob_count; i++) {
        const char *name = options->knobs[i].name;
        const og_status status = set_knob(program, options->knobs[i], err);
        if (status != OG_OK)
            return og_error_wrap(err, status, "knob '%s'", name != NULL ? name : "");
    }
    return OG_OK;
}

/* The name is a rule's, or that of knobs which are bools. */
static bool disable(og_program *program, const char *name, size_t length) {
    for (size_t i = 0; i < program->rules.count; i++) {
        if (is_named(og_rule_name(&program->rules, i), name, length)) {
            program->rules.is_disabled[i] = true;
            return true;
        }
    }
    bool found = false;
    for (int k = 0; k < program->options.engine_count; k++) {
        const og_engine *engine = program->options.engines[k];
        for (size_t i = 0; i < engine->knob_count; i++) {
            if (engine->knobs[i]->kind == OG_KIND_BOOL &&
                is_named(engine->knobs[i]->name, name, length)) {
                program->knobs[k][i].b = false;
                found = true;
            }
        }
    }
    return found;
}

static og_status disable_all(og_program *program, const char *names, og_error *err) {
    static const char separators[] = ", ";
    for (const char *name = names; name != NULL && *name != '\0';) {
        const size_t length = strcspn(name, separators);
        if (length > 0 && !disable(program, name, length))
            return og_fail(err, OG_INVALID_ARGUMENT,
                           "cannot disable '%.*s': engine '%s' has no such rule or optimisation",
                           (int)length, name, program->options.engines[0]->name);
        name += length + strspn(name + length, separators);
    }
    return OG_OK;
}

og_status og_read_settings(og_program *program, og_error *err) {
    const og_engine *favourite = program->options.favourite;
    OG_TRY(read_knobs(program, err));
    OG_TRY(disable_all(program, favourite != NULL ? favourite->unwanted_rules : NULL, err));
    return disable_all(program, program->options.disabled, err);
}
