/* Laying out the workspace, by playing the plan through a best-fit allocator. A buffer's space is
 * taken again as soon as its last reader has run, while it is still in the cache. */
#include "plan/compile.h"

#include <string.h>

/* Far above any real memory, and far below where sums of sizes overflow. */
#define LARGEST_WORKSPACE ((size_t)1 << 60)

/* Past this the smallest is given up, lest planning take the square of the number of steps. */
enum { MOST_GAPS = 256 };

typedef struct gap {
    size_t start, end;
} gap;

/* The gaps are in order and never touch; the last has no end. */
typedef struct space {
    gap gaps[MOST_GAPS + 1];
    size_t gap_count;
    size_t peak;
    bool is_on_device;
} space;

static void remove_gap(space *s, size_t index) {
    memmove(&s->gaps[index], &s->gaps[index + 1], (--s->gap_count - index) * sizeof(gap));
}

/* The smallest gap that has room. */
static size_t best_fit(const space *s, size_t bytes) {
    size_t best = s->gap_count - 1;
    for (size_t i = 0; i < s->gap_count - 1; i++) {
        const size_t room = s->gaps[i].end - s->gaps[i].start;
        if (room >= bytes && room < s->gaps[best].end - s->gaps[best].start)
            best = i;
    }
    return best;
}

static size_t take(space *s, size_t bytes) {
    const size_t best = best_fit(s, bytes);
    const size_t start = s->gaps[best].start;
    s->gaps[best].start += bytes;
    if (s->gaps[best].start == s->gaps[best].end)
        remove_gap(s, best);
    s->peak = (size_t)og_max((int64_t)s->peak, (int64_t)(start + bytes));
    return start;
}

static void give_back(space *s, gap freed) {
    size_t next = 0;
    while (s->gaps[next].start < freed.end)
        next++;
    if (next > 0 && s->gaps[next - 1].end == freed.start) {
        freed.start = s->gaps[--next].start;
        remove_gap(s, next);
    }
    if (s->gaps[next].start == freed.end) {
        s->gaps[next].start = freed.start;
        return;
    }
    memmove(&s->gaps[next + 1], &s->gaps[next], (s->gap_count++ - next) * sizeof(gap));
    s->gaps[next] = freed;
    if (s->gap_count > MOST_GAPS)
        remove_gap(s, best_fit(s, 0));
}

static int operand_count(const og_step *step) {
    return step->group->input_count + step->group->output_count;
}

static size_t room_for(const space *s, size_t bytes) {
    return s->is_on_device ? (size_t)og_round_up((int64_t)bytes, OG_DEVICE_ALIGNMENT)
                           : og_aligned_size(bytes);
}

/* NULL unless the operand takes up room in this workspace. */
static og_buffer *workspace_buffer(const space *s, const og_step *step, int operand) {
    const og_place *place = step->group->inputs[operand].place;
    return place != NULL && place->buffer->kind == OG_BUFFER_WORKSPACE &&
                   place->buffer->bytes > 0 &&
                   (place->buffer->memory != OG_HOST_MEMORY) == s->is_on_device
               ? place->buffer
               : NULL;
}

static og_status place_buffers(space *s, const og_step *step, size_t position, og_error *err) {
    for (int i = 0; i < operand_count(step); i++) {
        og_buffer *buffer = workspace_buffer(s, step, i);
        if (buffer == NULL || buffer->is_live)
            continue;
        buffer->offset = take(s, room_for(s, buffer->bytes));
        buffer->is_live = true;
        if (s->peak > LARGEST_WORKSPACE)
            return og_fail(err, OG_NO_MEMORY, "the workspace would be over 2^60 bytes");
    }
    for (int i = 0; i < operand_count(step); i++) {
        og_buffer *buffer = workspace_buffer(s, step, i);
        if (buffer == NULL || !buffer->is_live || buffer->last_step != position)
            continue;
        give_back(s, (gap){buffer->offset, buffer->offset + room_for(s, buffer->bytes)});
        buffer->is_live = false;
    }
    return OG_OK;
}

static og_status plan_space(og_compilation *c, space *s) {
    og_plan *plan = c->plan;
    int64_t scratch = 0, thread_scratch = 0;
    for (size_t position = 0; position < plan->steps.count; position++) {
        const og_step *step = &plan->steps.items[position];
        for (int i = 0; i < operand_count(step); i++)
            if (workspace_buffer(s, step, i) != NULL)
                workspace_buffer(s, step, i)->last_step = position;
        if ((step->engine->memory != OG_HOST_MEMORY) == s->is_on_device)
            scratch = og_max(scratch, (int64_t)step->call.scratch_bytes);
        thread_scratch = og_max(thread_scratch, (int64_t)step->call.thread_scratch_bytes);
    }
    s->gaps[s->gap_count++] = (gap){s->peak, SIZE_MAX};
    for (size_t position = 0; position < plan->steps.count; position++)
        OG_TRY(place_buffers(s, &plan->steps.items[position], position, c->err));

    if (s->is_on_device) {
        plan->device_scratch_offset = s->peak;
        plan->device_bytes = s->peak + (size_t)scratch;
        return OG_OK;
    }
    plan->scratch_offset = s->peak;
    plan->thread_scratch_offset = s->peak + og_aligned_size((size_t)scratch);
    plan->thread_scratch_stride = og_aligned_size((size_t)thread_scratch);
    const size_t threads = (size_t)og_pool_threads(c->program->options.pool);
    if (plan->thread_scratch_stride > LARGEST_WORKSPACE / threads)
        return og_fail(c->err, OG_NO_MEMORY, "the threads' scratch would be over 2^60 bytes");
    plan->workspace_bytes = plan->thread_scratch_offset + plan->thread_scratch_stride * threads;
    return OG_OK;
}

og_status og_plan_memory(og_compilation *c) {
    if (c->program->device != NULL)
        OG_TRY(plan_space(c, &(space){.peak = OG_DEVICE_ALIGNMENT, .is_on_device = true}));
    return plan_space(c, &(space){0});
}
