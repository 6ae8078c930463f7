#include "seed.h"

#include "element.h"
#include "text.h"

#include <stdlib.h>
#include <string.h>

/* The SplitMix64 generator. */
static uint64_t next_random(uint64_t *state) {
    uint64_t mixed = *state += 0x9E3779B97F4A7C15U;
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9U;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EBU;
    return mixed ^ mixed >> 31;
}

/* The length that some input's --shape gives to the dimension of this name, or -1. */
static int64_t named_length(const workload *work, const char *name) {
    for (size_t i = 0; work->opts->shape_count > 0 && i < work->input_count; i++) {
        const og_port *port = og_session_input(work->session, i);
        const shape *given = options_shape(work->opts, port->name);
        for (int axis = 0; given != NULL && axis < given->rank && axis < port->rank; axis++)
            if (port->dim_names[axis] != NULL && strcmp(port->dim_names[axis], name) == 0)
                return given->dims[axis];
    }
    return -1;
}

/* Takes 1 for each length that nothing fixes, and returns whether there was any. */
static bool guess_shape(const workload *work, const og_port *port, shape *out_shape) {
    bool guessed = false;
    out_shape->rank = port->rank;
    for (int axis = 0; axis < port->rank; axis++) {
        int64_t length = port->dims[axis];
        if (length < 0 && port->dim_names[axis] != NULL)
            length = named_length(work, port->dim_names[axis]);
        out_shape->dims[axis] = length < 0 ? 1 : length;
        guessed |= length < 0;
    }
    return guessed;
}

/* -1 on overflow. */
static int64_t count_elements(const shape *chosen) {
    int64_t count = 1;
    for (int axis = 0; axis < chosen->rank; axis++)
        if (__builtin_mul_overflow(count, chosen->dims[axis], &count))
            return -1;
    return count;
}

typedef struct seeded_tensor {
    og_tensor tensor;
    shape shape;
    uint64_t elements[];
} seeded_tensor;

static bool seed_input(workload *work, size_t index, const shape *chosen, og_error *err) {
    const og_port *port = og_session_input(work->session, index);
    const int64_t count = count_elements(chosen);
    seeded_tensor *seeded = count < 0 ? NULL
                                      : calloc((size_t)count + sizeof *seeded,
                                               (size_t)(og_dtype_bits(port->dtype) + 7) / 8);
    if (seeded == NULL)
        return fail(err, "input '%s': out of memory for %s", port->name,
                    describe_type(port->dtype, chosen->rank, chosen->dims).text);
    seeded->shape = *chosen;
    seeded->tensor = (og_tensor){sizeof(og_tensor), port->dtype, chosen->rank, seeded->shape.dims,
                                 .data = seeded->elements};
    work->inputs[index] = (input_storage){&seeded->tensor, .seeded = seeded};
    /* Binding checks the shape before it is filled, but copies a scalar that is passed by value. */
    if (og_run_bind_input(work->run, port->name, &seeded->tensor, err) != OG_OK)
        return false;
    uint64_t state = index;
    for (int64_t i = 0; i < count; i++)
        element_set_random(&seeded->tensor, i, next_random(&state));
    return og_run_bind_input(work->run, port->name, &seeded->tensor, err) == OG_OK;
}

bool seed_inputs(workload *work, og_error *err) {
    phrase guessed = {0};
    for (size_t i = 0; i < work->input_count; i++) {
        const og_port *port = og_session_input(work->session, i);
        const shape *given = options_shape(work->opts, port->name);
        if (given == NULL && port->has_default)
            continue;
        if (given == NULL && port->rank < 0) {
            work->guessed_shapes = true;
            return fail(err, "input '%s' has no declared shape: give --shape or --inputs",
                        port->name);
        }
        shape declared;
        if (given == NULL && guess_shape(work, port, &declared))
            append_item(&guessed, port->name);
        if (!seed_input(work, i, given != NULL ? given : &declared, err))
            return false;
    }
    work->guessed_shapes = guessed.text[0] != '\0';
    if (work->guessed_shapes)
        tell("note: taking 1 for the unknown dimensions of %s; --shape sets them", guessed.text);
    return true;
}
