/* Which of a run's bindings share memory. A model may have thousands of variables, and be bound
 * anew for each execution, so this sorts and does not try all pairs. */
#include "api/handles.h"

#include <stdlib.h>

static int by_address(const void *left, const void *right) {
    const og_tenancy *a = left, *b = right;
    return (a->reach.low > b->reach.low) - (a->reach.low < b->reach.low);
}

/* Sorts them, and sets their rivals. */
static void find_rivals(og_tenancy *all, size_t count) {
    qsort(all, count, sizeof *all, by_address);
    og_tenancy *furthest = all;
    for (og_tenancy *each = all; each < all + count; each++) {
        const bool overlaps = each != furthest && each->reach.low < furthest->reach.high;
        each->rival = overlaps ? furthest : NULL;
        if (overlaps)
            furthest->rival = each;
        if (each->reach.high > furthest->reach.high)
            furthest = each;
    }
}

static size_t add_tenancy(og_run *run, size_t count, const og_binding *binding, size_t port) {
    run->tenancies[count] = (og_tenancy){og_binding_reach(binding), port};
    return count + (og_type_count(&binding->type) > 0);
}

static size_t list_inputs(og_run *run) {
    size_t count = 0;
    for (size_t i = 0; i < run->session->inputs.count; i++)
        if (run->input_states[i].is_bound)
            count = add_tenancy(run, count, &run->inputs[i], i);
    return count;
}

static bool is_written(const og_run *run, size_t input) {
    return run->session->graph->inputs.items[input].value->writer != NULL;
}

static og_status check_variables(og_run *run, og_error *err) {
    const og_port *inputs = run->session->inputs.items;
    const size_t count = list_inputs(run);
    find_rivals(run->tenancies, count);
    for (const og_tenancy *each = run->tenancies; each < run->tenancies + count; each++)
        if (each->rival != NULL && is_written(run, each->port))
            return og_fail(err, OG_INVALID_ARGUMENT, "variable '%s' overlaps input '%s'",
                           inputs[each->port].name, inputs[each->rival->port].name);
    return OG_OK;
}

static bool starts_with(const og_binding *present, const og_binding *past, int growing_axis) {
    bool is_alike = present->data == past->data && present->type.rank == past->type.rank;
    for (int axis = 0; is_alike && axis < past->type.rank; axis++)
        is_alike = axis == growing_axis ? present->type.dims[axis] > past->type.dims[axis]
                                        : present->type.dims[axis] == past->type.dims[axis];
    return is_alike &&
           og_same_strides(past->type.rank, past->type.dims, past->strides, present->strides);
}

/* Such a cache is no rival of its own output, which then stands for both. */
static size_t drop_extended_caches(og_run *run, size_t count) {
    const og_program *program = &run->session->program;
    for (size_t i = 0; i < program->caches.count; i++) {
        const og_cache *cache = &program->caches.items[i];
        og_result *result = &run->results[cache->present];
        result->extends_past = false;
        if (result->buffer == NULL ||
            !starts_with(result->buffer, &run->inputs[cache->past], cache->axis))
            continue;
        for (size_t k = 0; k < count && !result->extends_past; k++) {
            result->extends_past = run->tenancies[k].port == (size_t)cache->past;
            if (result->extends_past)
                run->tenancies[k] = run->tenancies[--count];
        }
    }
    return count;
}

static void find_direct_buffers(og_run *run) {
    const size_t first_output = run->session->inputs.count;
    size_t count = drop_extended_caches(run, list_inputs(run));
    for (size_t i = 0; i < run->session->outputs.count; i++)
        if (run->results[i].buffer != NULL)
            count = add_tenancy(run, count, run->results[i].buffer, first_output + i);
    find_rivals(run->tenancies, count);
    for (const og_tenancy *each = run->tenancies; each < run->tenancies + count; each++) {
        if (each->port < first_output)
            continue;
        og_result *result = &run->results[each->port - first_output];
        result->is_direct = each->rival == NULL && !result->extends_past;
        result->extends_past &= each->rival == NULL;
    }
}

og_status og_check_overlaps(og_run *run, og_error *err) {
    bool writes_variable = false, writes_buffer = false;
    for (size_t i = 0; i < run->session->inputs.count; i++)
        writes_variable |= is_written(run, i);
    for (size_t i = 0; i < run->session->outputs.count; i++)
        writes_buffer |= run->results[i].buffer != NULL;
    if (writes_variable)
        OG_TRY(check_variables(run, err));
    if (writes_buffer)
        find_direct_buffers(run);
    run->has_checked_overlaps = true;
    return OG_OK;
}
