/* Finding a model's caches, and the plan for their length. */
#include "plan/growth.h"

#include "ops/ops.h"
#include "ops/params.h"

#include <string.h>

/* Lengths of 0 and 1 broadcast and merge as no others do. */
enum { SHORTEST_LENGTH = 2 };

static const og_value *original_of(const og_value *value) {
    while (value->producer != NULL && value->producer->input_count == 1 &&
           (value->producer->op == &og_op_concat || value->producer->op == &og_op_identity))
        value = og_input(value->producer, 0);
    return value;
}

static bool is_cache(const og_program *program, const og_value *input) {
    for (size_t i = 0; i < program->caches.count; i++)
        if (program->caches.items[i].past == input->position)
            return true;
    return false;
}

og_status og_find_caches(og_program *program, og_error *err) {
    const og_graph *graph = program->first_stage.graph;
    if (!program->options.optimize || program->rules.registered.count > 0 ||
        program->device != NULL)
        return OG_OK;
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const og_node *join = original_of(graph->outputs.items[i]->use.value)->producer;
        if (join == NULL || join->op != &og_op_concat || join->input_count != 2)
            continue;
        const og_value *past = original_of(og_input(join, 0));
        if (!og_is_graph_input(past) || past->type->rank < 2 || is_cache(program, past))
            continue;
        const int64_t given = og_attr_int(join, "axis");
        const og_cache cache = {join, past->position, (int)i,
                                (int)(given < 0 ? given + past->type->rank : given)};
        if (!og_dim_is_known(past->type->dims[cache.axis]) &&
            !OG_PUSH(&program->arena, &program->caches, cache))
            return og_fail_no_memory(err);
    }
    return OG_OK;
}

int og_growing_axis(const og_prologue *prologue, const og_type *shortest, const og_type *longest) {
    const int64_t span = prologue->lengths[OG_LONGEST] - prologue->lengths[OG_SHORTEST];
    int found = OG_NO_AXIS, count = 0;
    for (int axis = 0; axis < longest->rank && longest->rank == shortest->rank; axis++) {
        const int64_t gain = longest->dims[axis] - shortest->dims[axis];
        found = gain == span ? axis : found;
        count += gain != 0;
    }
    return count == 1 ? found : OG_NO_AXIS;
}

/* The length that all caches have; 0 if there is none. */
static int64_t common_length(const og_program *program, const og_binding *inputs) {
    const og_cache *caches = program->caches.items;
    const int64_t length = inputs[caches->past].type.dims[caches->axis];
    for (const og_cache *cache = caches; cache < caches + program->caches.count; cache++) {
        const og_binding *past = &inputs[cache->past];
        if (past->fallback != NULL || past->is_constant || past->type.dims[cache->axis] != length)
            return 0;
    }
    return length;
}

/* A model that only ever sees one length is better off with a plan for just that. */
static bool is_growing(og_program *program, int64_t length, const og_result *results) {
    long long first = 0;
    if (atomic_load_explicit(&program->has_grown, memory_order_relaxed))
        return true;
    if (results[program->caches.items->present].extends_past ||
        (!atomic_compare_exchange_strong(&program->first_length, &first, length) &&
         first != length))
        atomic_store(&program->has_grown, true);
    return atomic_load(&program->has_grown);
}

/* Besides the caches, it guesses at masks. A wrong guess only gets the plan refused. */
static void find_growing_inputs(const og_program *program, const og_binding *inputs,
                                const og_result *results, int64_t length, og_growing_input *found) {
    const og_graph *graph = program->first_stage.graph;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const og_type *declared = graph->inputs.items[i].value->type, *type = &inputs[i].type;
        const int last = type->rank - 1;
        const bool grows = inputs[i].fallback == NULL && !inputs[i].is_constant && last >= 0 &&
                           declared->rank == type->rank && !og_dim_is_known(declared->dims[last]) &&
                           type->dims[last] >= length &&
                           type->dims[last] <= length + OG_MOST_NEW_TOKENS;
        found[i] = (og_growing_input){grows ? last : OG_NO_AXIS};
    }
    const og_cache *caches = program->caches.items;
    for (const og_cache *cache = caches; cache < caches + program->caches.count; cache++)
        found[cache->past] = (og_growing_input){cache->axis, results[cache->present].extends_past};
}

/* Ranges end just short of a multiple of their step, as tables of positions do. */
static void choose_range(int64_t length, int64_t step, bool doubles, int64_t *lengths) {
    while (doubles && 2 * step <= length)
        step *= 2;
    lengths[OG_SHORTEST] = og_max(length / step * step, SHORTEST_LENGTH);
    lengths[OG_LONGEST] = (length / step + 1) * step - 1;
}

static og_status enter_range(og_runner *runner, const og_growth *growth, const og_binding *inputs,
                             int64_t length, og_error *err) {
    og_stage stage = runner->program->first_stage;
    stage.growth = growth;
    stage.key = og_key_add_bytes(stage.key, growth->lengths, sizeof growth->lengths);
    for (size_t i = 0; i < stage.graph->inputs.count; i++) {
        const og_growing_input *how = &growth->inputs[i];
        og_binding *longest = &runner->longest_inputs[i];
        *longest = inputs[i];
        if (how->axis == OG_NO_AXIS)
            continue;
        longest->type.dims[how->axis] += growth->lengths[OG_LONGEST] - length;
        OG_TRY(og_type_check(&longest->type, err));
        const bool shrinks = !how->is_in_place && og_binding_is_dense(&inputs[i]);
        if (shrinks)
            og_dense_strides(longest->type.rank, longest->type.dims, longest->strides);
        longest->keeps_strides = !shrinks;
        const int64_t facts[] = {(int64_t)i, how->axis, shrinks, how->is_in_place};
        stage.key = og_key_add_bytes(stage.key, facts, sizeof facts);
    }
    return og_enter_stage(runner, &runner->first, NULL, &stage, runner->longest_inputs, err);
}

static void shorten_outputs(const og_runner *runner, const og_growth *growth, int64_t length) {
    const og_cache *caches = runner->program->caches.items;
    for (const og_cache *cache = caches; cache < caches + runner->program->caches.count; cache++) {
        og_binding *present = &runner->first.outputs[cache->present];
        present->type.dims[cache->axis] = length + runner->first.plan->prologue->new_tokens;
        if (!growth->inputs[cache->past].is_in_place)
            og_dense_strides(present->type.rank, present->type.dims, present->strides);
    }
}

og_status og_enter_growing(og_runner *runner, const og_binding *inputs, const og_result *results,
                           bool *out_has_entered, og_error *err) {
    enum { WIDE_STEP = 512, NARROW_STEP = 32 }; /* the latter for models that end early */
    og_program *program = runner->program;
    *out_has_entered = false;
    const int64_t length = program->caches.count > 0 && !runner->wants_exact_plans
                               ? common_length(program, inputs)
                               : 0;
    if (length < SHORTEST_LENGTH || !is_growing(program, length, results))
        return OG_OK;
    const size_t count = program->first_stage.graph->inputs.count;
    if (runner->growing_inputs == NULL) {
        runner->longest_inputs = OG_NEW(&runner->arena, og_binding, count);
        if (runner->longest_inputs == NULL ||
            (runner->growing_inputs = OG_NEW(&runner->arena, og_growing_input, count)) == NULL)
            return og_fail_no_memory(err);
    }
    og_growth growth = {.inputs = runner->growing_inputs};
    find_growing_inputs(program, inputs, results, length, growth.inputs);
    for (int attempt = 0; attempt < 2 && !*out_has_entered; attempt++) {
        choose_range(length, attempt == 0 ? WIDE_STEP : NARROW_STEP, attempt == 0, growth.lengths);
        const og_status status = enter_range(runner, &growth, inputs, length, &(og_error){0});
        if (status == OG_NO_MEMORY)
            return og_fail_no_memory(err);
        OG_TRY(og_check_cancel(&runner->cancel, err));
        *out_has_entered = status == OG_OK;
    }
    if (*out_has_entered)
        shorten_outputs(runner, &growth, length);
    return OG_OK;
}
