#include "base/limits.h"

#include "base/abi.h"
#include "base/arith.h"
#include "base/strides.h"

#include <ctype.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const og_limits og_default_limits = {.struct_size = sizeof(og_limits),
                                     .rank = OG_MAX_RANK,
                                     .nesting = OG_MAX_NESTING,
                                     .nodes = 2000000,
                                     .function_bytes = (size_t)256 << 20,
                                     .sparse_bytes = (size_t)1 << 30,
                                     .folded_bytes = (size_t)4 << 30,
                                     .folding_work = (size_t)1 << 40,
                                     .memory_bytes = SIZE_MAX};

#define FIELD(name) #name, offsetof(og_limits, name)
static const struct field {
    const char *name;
    size_t offset;
    bool is_capped; /* by its default, which sizes arrays or bounds the stack */
} fields[] = {{FIELD(rank), true},     {FIELD(nesting), true}, {FIELD(nodes)},
              {FIELD(function_bytes)}, {FIELD(sparse_bytes)},  {FIELD(folded_bytes)},
              {FIELD(folding_work)},   {FIELD(memory_bytes)}};
static const struct field *const fields_end = fields + OG_COUNT_OF(fields);

static const char multiples[] = "KMGT"; /* each 1024 times the last */

static size_t *value_in(const og_limits *limits, const struct field *field) {
    return (size_t *)((char *)limits + field->offset);
}

/* Steps over a number above 0, such as 500 or 4G. */
static bool take_amount(char **text, size_t *out_amount) {
    if (!isdigit((unsigned char)**text))
        return false;
    errno = 0;
    const size_t number = strtoull(*text, text, 10);
    const char *multiple = **text != '\0' ? strchr(multiples, **text) : NULL;
    const int shift = multiple != NULL ? 10 * (int)(multiple - multiples + 1) : 0;
    *text += multiple != NULL;
    *out_amount = number << shift;
    return errno == 0 && number > 0 && number <= SIZE_MAX >> shift;
}

static og_status read_environment(og_limits *limits, og_error *err) {
    for (char *text = getenv("OG_LIMITS"); text != NULL && *text != '\0'; text += *text == ',') {
        const size_t length = strcspn(text, "=,");
        const struct field *field = fields;
        while (field < fields_end &&
               (strlen(field->name) != length || memcmp(field->name, text, length) != 0))
            field++;
        if (field == fields_end)
            return og_fail(err, OG_INVALID_ARGUMENT, "OG_LIMITS: there is no limit '%.*s'",
                           (int)length, text);
        text += length;
        if (*text++ != '=' || !take_amount(&text, value_in(limits, field)) ||
            (*text != ',' && *text != '\0'))
            return og_fail(err, OG_INVALID_ARGUMENT,
                           "OG_LIMITS: %s takes a number above 0, such as 500 or 4G", field->name);
    }
    return OG_OK;
}

og_status og_choose_limits(const og_limits *given, og_limits *out, og_error *err) {
    og_limits known;
    OG_TRY(og_read_struct("og_limits", given, &known, sizeof known, err));
    *out = og_default_limits;
    OG_TRY(read_environment(out, err));
    for (const struct field *field = fields; field < fields_end; field++) {
        const size_t usual = *value_in(&og_default_limits, field);
        if (*value_in(&known, field) != 0)
            *value_in(out, field) = *value_in(&known, field);
        if (field->is_capped && *value_in(out, field) > usual)
            return og_fail(err, OG_INVALID_ARGUMENT, "the limit %s cannot be over %zu", field->name,
                           usual);
    }
    return OG_OK;
}

void og_describe_excess(const char *name, size_t limit, const char *complaint, og_error *err) {
    const bool is_size = strstr(name, "_bytes") != NULL;
    char unit[sizeof " bytes"] = "";
    if (is_size)
        strcpy(unit, " bytes");
    for (const char *next = multiples; is_size && *next != '\0' && limit % 1024 == 0; next++) {
        limit /= 1024;
        snprintf(unit, sizeof unit, " %ciB", *next);
    }
    const char *gap = strstr(complaint, "%s");
    og_error_set(err, OG_UNSUPPORTED, "%.*s%zu%s%s (the limit %s)", (int)(gap - complaint),
                 complaint, limit, unit, gap + 2, name);
}

static void *allocate_within(void *state, size_t size) {
    og_budget *budget = state;
    const size_t limit = budget->source.limits->memory_bytes;
    size_t held = atomic_load(&budget->held);
    do {
        if (size > limit - held) {
            og_note_memory_limit(limit);
            return NULL;
        }
    } while (!atomic_compare_exchange_weak(&budget->held, &held, held + size));
    void *memory = og_allocate(&budget->source, size);
    if (memory == NULL)
        atomic_fetch_sub(&budget->held, size);
    return memory;
}

static void release_within(void *state, void *memory, size_t size) {
    og_budget *budget = state;
    og_release(&budget->source, memory, size);
    atomic_fetch_sub(&budget->held, size);
}

og_allocator og_budgeted_allocator(og_budget *budget) {
    return (og_allocator){allocate_within, release_within, budget, budget->source.limits};
}
