/* Evaluating a prologue, by folding it for the inputs at hand. */
#include "plan/growth.h"

#include "ops/ops.h"

#include <string.h>

static bool is_in_line(const og_prologue *p, int64_t length, int64_t low, int64_t high, int64_t x) {
    return low == high
               ? x == low
               : (uint64_t)high - (uint64_t)x == (uint64_t)(p->lengths[OG_LONGEST] - length);
}

static bool is_as_forecast(const og_prologue *p, const og_forecast *forecast, int64_t length,
                           const og_binding *found) {
    const og_value *low = forecast->ends[OG_SHORTEST], *high = forecast->ends[OG_LONGEST];
    const og_type *type = &found->type;
    bool fits = type->rank == high->type->rank;
    for (int axis = 0; fits && axis < type->rank; axis++)
        fits =
            is_in_line(p, length, low->type->dims[axis], high->type->dims[axis], type->dims[axis]);
    if (!fits || !forecast->is_assumed)
        return fits;
    if (type->dtype != OG_I64)
        return memcmp(found->data, high->data, og_type_bytes(type)) == 0;
    for (int64_t i = 0; fits && i < og_type_count(type); i++)
        fits = is_in_line(p, length, og_load_int(low->data, OG_I64, i),
                          og_load_int(high->data, OG_I64, i), og_load_int(found->data, OG_I64, i));
    return fits;
}

static og_status fold(const og_prologue *p, const og_binding *inputs, int64_t length, og_builder *b,
                      og_value **outputs) {
    og_value **given = og_build_alloc(b, p->graph->inputs.count, sizeof(og_value *));
    if (given == NULL)
        return b->status;
    given[0] = og_build_constant(b, &(og_type){OG_I64}, &length);
    for (size_t i = 0; i < p->inputs.count; i++) {
        const og_binding *input = &inputs[p->inputs.items[i]];
        void *dense = og_build_alloc(b, og_type_bytes(&input->type), 1);
        if (dense == NULL)
            return b->status;
        og_binding_copy_dense(input, dense);
        given[1 + i] =
            og_build_keyed_constant(b, &input->type, dense, og_key_add(og_key_of_text("input"), i));
    }
    og_build_graph(b, p->graph, given, outputs);
    return b->status;
}

og_status og_run_prologue(const og_plan *plan, const og_binding *inputs, int64_t length,
                          og_arena *arena, const og_binding **out_inputs, og_error *err) {
    const og_prologue *p = plan->prologue;
    og_evaluator evaluator = {.kept = {.arena = arena}};
    og_builder b = {og_ir_create(arena), &evaluator, .err = err};
    og_binding *all = OG_NEW(arena, og_binding, plan->graph->inputs.count);
    og_value **results = OG_NEW(arena, og_value *, p->results.count);
    if (b.graph == NULL || all == NULL || results == NULL)
        return og_fail_no_memory(err);
    OG_TRY(fold(p, inputs, length, &b, results));
    og_binding *next = all + plan->graph->inputs.count;
    for (size_t i = p->results.count; i-- > 0;) {
        const void *elements = NULL;
        OG_TRY(og_evaluate_constant(&evaluator, results[i], arena, &elements, err));
        const og_binding result = og_dense_binding(results[i]->type, (void *)elements);
        if (!is_as_forecast(p, &p->results.items[i], length, &result))
            return og_fail(err, OG_UNSUPPORTED, "the model departs from its plan at this length");
        if (!p->results.items[i].is_assumed)
            *--next = result;
    }
    memcpy(all, inputs, (size_t)(next - all) * sizeof *all);
    *out_inputs = all;
    return OG_OK;
}
