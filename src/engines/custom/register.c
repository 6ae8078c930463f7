/* Checking and copying a caller's engine. */
#include "engines/custom/engine.h"

#include "base/abi.h"

#include <string.h>

static og_status copy_text(og_arena *arena, const char **text, og_error *err) {
    const char *given = *text != NULL ? *text : "";
    *text = og_arena_string(arena, given, strlen(given));
    return *text != NULL ? OG_OK : og_fail_no_memory(err);
}

static og_status copy_name(og_arena *arena, const char **name, og_error *err) {
    static const char allowed[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-";
    if (*name == NULL || **name == '\0' || (*name)[strspn(*name, allowed)] != '\0')
        return og_fail(err, OG_INVALID_ARGUMENT, "a name must be of letters, digits, '_' and '-'");
    return copy_text(arena, name, err);
}

static og_status copy_strings(og_arena *arena, og_knob *knob, og_error *err) {
    OG_TRY(copy_text(arena, &knob->default_value.string, err));
    if (knob->choices == NULL)
        return OG_OK;
    size_t count = 0;
    while (knob->choices[count] != NULL)
        count++;
    const char **choices = og_arena_copy(arena, knob->choices, count + 1, sizeof *choices);
    if (choices == NULL)
        return og_fail_no_memory(err);
    for (size_t i = 0; i < count; i++)
        OG_TRY(copy_text(arena, &choices[i], err));
    knob->choices = choices;
    return OG_OK;
}

static og_status copy_knob(og_arena *arena, const og_knob *given, og_knob *knob, og_error *err) {
    OG_TRY(og_read_struct("og_knob", given, knob, sizeof *knob, err));
    knob->struct_size = sizeof *knob;
    OG_TRY(copy_name(arena, &knob->name, err));
    OG_TRY(copy_text(arena, &knob->description, err));
    const bool is_number = knob->kind == OG_KIND_INT || knob->kind == OG_KIND_FLOAT;
    if (!is_number && knob->kind != OG_KIND_BOOL && knob->kind != OG_KIND_STRING)
        return og_fail(err, OG_INVALID_ARGUMENT, "must be a bool, an int, a float or a string");
    if ((knob->has_range && !is_number) || (knob->choices != NULL && knob->kind != OG_KIND_STRING))
        return og_fail(err, OG_INVALID_ARGUMENT, "its constraint does not suit its kind");
    if (knob->kind == OG_KIND_STRING)
        OG_TRY(copy_strings(arena, knob, err));
    return og_check_knob_value(knob, knob->default_value, err);
}

static og_status copy_knobs(og_arena *arena, og_custom_engine *engine, og_error *err) {
    if (engine->knob_count > 0 && engine->knobs == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "knobs is NULL");
    og_knob *knobs = OG_NEW(arena, og_knob, engine->knob_count);
    const og_knob **list = OG_NEW(arena, const og_knob *, engine->knob_count);
    if (knobs == NULL || list == NULL)
        return og_fail_no_memory(err);
    for (size_t i = 0; i < engine->knob_count; i++) {
        const og_status status = copy_knob(arena, engine->knobs[i], &knobs[i], err);
        if (status != OG_OK)
            return og_error_wrap(err, status, "knob %zu", i);
        for (size_t k = 0; k < i; k++)
            if (strcmp(knobs[k].name, knobs[i].name) == 0)
                return og_fail(err, OG_INVALID_ARGUMENT, "has two knobs '%s'", knobs[i].name);
        list[i] = &knobs[i];
    }
    engine->knobs = list;
    return OG_OK;
}

static og_status check_room(const og_context *context, const char *name, og_error *err) {
    size_t count = OG_BUILT_IN_ENGINES;
    for (const og_registration *entry = og_first_registration(context, OG_REGISTER_ENGINES);
         entry != NULL; entry = entry->next)
        count++;
    if (count >= OG_MAX_ENGINES)
        return og_fail(err, OG_UNSUPPORTED, "a context can have at most %d engines",
                       OG_MAX_ENGINES);
    if (strcmp(name, "cpu") == 0 || strcmp(name, "reference") == 0)
        return og_fail(err, OG_INVALID_ARGUMENT, "the name is taken");
    return OG_OK;
}

static og_status add(og_context *context, og_arena *arena, og_custom_engine *own, void *library,
                     og_error *err) {
    if (own->cost == NULL || own->execute == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "needs both cost and execute");
    OG_TRY(copy_name(arena, &own->name, err));
    OG_TRY(check_room(context, own->name, err));
    OG_TRY(copy_text(arena, &own->description, err));
    OG_TRY(copy_knobs(arena, own, err));
    og_registered_engine *registered = OG_NEW(arena, og_registered_engine, 1);
    if (registered == NULL)
        return og_fail_no_memory(err);
    registered->registration = (og_registration){*arena, own->name, .library = library};
    registered->callbacks = *own;
    og_adapt_engine(registered);
    return og_add_registration(context, OG_REGISTER_ENGINES, &registered->registration)
               ? OG_OK
               : og_fail(err, OG_INVALID_ARGUMENT, "the name is taken");
}

og_status og_register_engine_of(og_context *context, const og_custom_engine *engine, void *library,
                                og_error *err) {
    og_custom_engine own;
    OG_TRY(og_read_struct("og_custom_engine", engine, &own, sizeof own, err));
    OG_TRY(og_context_resolve(&context, err));
    const char *name = own.name != NULL ? own.name : "";
    og_arena arena = {.allocator = &context->allocator};
    const og_status status = add(context, &arena, &own, library, err);
    if (status == OG_OK)
        return OG_OK;
    og_arena_release(&arena);
    return og_error_wrap(err, status, "engine '%s'", name);
}

og_status og_register_engine(og_context *context, const og_custom_engine *engine, og_error *err) {
    return og_register_engine_of(context, engine, NULL, err);
}
