/* From a stage and its inputs' shapes to a plan. */
#include "plan/compile.h"

#include "ops/ops.h"
#include "plan/device.h"
#include "plan/growth.h"

#include <math.h>

/* A large one stays in the caller's buffer if it can: the plan's key covers that address. */
static og_value *build_constant_input(og_builder *b, const og_binding *binding, size_t index) {
    const og_type *type = &binding->type;
    void *dense = binding->data;
    if (!og_binding_is_dense(binding) || og_type_count(type) <= OG_SMALL_CONSTANT) {
        dense = og_build_alloc(b, og_type_bytes(type), 1);
        if (dense == NULL)
            return NULL;
        og_binding_copy_dense(binding, dense);
    }
    return og_build_keyed_constant(b, type, dense, og_constant_input_key(binding, index));
}

og_value *og_specialise_input(og_builder *b, const og_binding *binding, bool decides,
                              const char *name) {
    const og_type *type = binding->fallback != NULL ? &binding->fallback->type : &binding->type;
    og_value *input = og_ir_add_input(b->graph, type, name);
    if (input == NULL) {
        og_build_check(b, og_fail_no_memory(b->err));
        return NULL;
    }
    if (binding->fallback != NULL)
        return og_build_literal(b, binding->fallback);
    if (binding->is_constant)
        return build_constant_input(b, binding, (size_t)input->position);
    if (decides)
        return og_build_constant(b, type, binding->data);
    if (binding->keeps_strides || !og_binding_is_dense(binding)) {
        int64_t *strides = og_build_alloc(b, (size_t)type->rank, sizeof *strides);
        for (int axis = 0; strides != NULL && axis < type->rank; axis++)
            strides[axis] = binding->strides[axis];
        input->strides = strides;
    }
    return input;
}

/* Copies the stage's graph with static input types, so that shape arithmetic folds away. */
static og_status specialise(og_compilation *c, const og_stage *stage, const og_binding *bindings) {
    const og_graph *source = stage->graph;
    og_graph *graph = c->plan->graph = og_ir_create(&c->plan->arena);
    og_value **inputs = OG_NEW(&c->scratch, og_value *, source->inputs.count);
    if (graph == NULL || inputs == NULL)
        return og_fail_no_memory(c->err);
    og_map known = {.arena = &c->scratch};
    og_builder b = {.graph = graph, .evaluator = &c->evaluator, .known = &known, .err = c->err};
    for (size_t i = 0; i < source->inputs.count; i++)
        inputs[i] =
            og_specialise_input(&b, &bindings[i], stage->decides != NULL && stage->decides[i],
                                source->inputs.items[i].value->name);
    return og_build_whole_graph(&b, source, inputs);
}

/* What a device claims is better expanded there than left whole to the host. */
static bool stays_whole(const void *state, const og_node *composite) {
    const og_program *program = state;
    const og_engine *engine = program->options.favourite;
    if (program->device == NULL || !isfinite(engine->cost(engine, composite)))
        engine = og_engine_for(program, composite);
    return engine->accepts(engine, composite);
}

static bool waits_for_rules(const void *program, const og_node *composite) {
    return og_is_rule_root(composite) || stays_whole(program, composite);
}

static bool widens_anything(const og_graph *graph) {
    OG_FOR_NODES (node, graph) {
        const og_dtype from = node->op == &og_op_cast ? og_input_type(node, 0)->dtype : OG_F32;
        if (og_dtype_bits(from) < 32 && from != OG_BOOL)
            return true;
    }
    return false;
}

/* Composites expand first, so that built-in rules need not know each old opset's form of an op. */
static og_status rewrite(og_compilation *c) {
    og_plan *plan = c->plan;
    const bool optimize = c->program->options.optimize;
    plan->rules_fired = OG_NEW(&plan->arena, size_t, c->program->rules.count);
    if (plan->rules_fired == NULL)
        return og_fail_no_memory(c->err);
    og_rewriting w = {plan->graph, optimize ? &c->program->rules : NULL, plan->rules_fired,
                      .cancel = c->evaluator.cancel, .err = c->err};
    if (optimize) {
        OG_TRY(og_apply_registered_rules(&w));
        OG_TRY(og_expand_composites(&w, waits_for_rules, c->program));
        OG_TRY(og_apply_rules(&w, OG_PHASE_RECOGNISE));
    }
    OG_TRY(og_expand_composites(&w, stays_whole, c->program));
    if (optimize) {
        OG_TRY(og_widen(c));
        if (widens_anything(plan->graph)) {
            OG_TRY(og_apply_rules(&w, OG_PHASE_WIDENED));
            OG_TRY(og_apply_rules(&w, OG_PHASE_NARROW));
            OG_TRY(og_expand_composites(&w, stays_whole, c->program));
        }
        OG_TRY(og_apply_rules(&w, OG_PHASE_ARRANGE));
    }
    og_ir_remove_dead_nodes(plan->graph);
    return og_ir_verify(plan->graph, c->err);
}

static og_status check_engine(const og_compilation *c, const og_step *step) {
    const og_program_options *options = &c->program->options;
    if (!options->needs_favourite || step->engine == options->favourite ||
        step->group->node_count == 0)
        return OG_OK;
    const og_node *node = step->group->nodes[0];
    return og_fail(c->err, OG_UNSUPPORTED, "%s: engine '%s' is required, but cannot run this %s",
                   og_node_text(node).text, options->favourite->name, node->op->name);
}

static og_status compile_calls(og_compilation *c) {
    for (size_t i = 0; i < c->plan->steps.count; i++) {
        og_step *step = &c->plan->steps.items[i];
        for (int k = 0; k < c->program->options.engine_count; k++)
            if (c->program->options.engines[k] == step->engine)
                c->services.knobs = c->program->knobs[k];
        c->services.engine = step->engine;
        c->services.step = i;
        OG_TRY(og_check_cancel(c->evaluator.cancel, c->err));
        OG_TRY(check_engine(c, step));
        if (og_is_transfer(step->group)) {
            OG_TRY(og_compile_transfer(c, step));
            continue;
        }
        const og_status status =
            step->engine->compile(&c->services, step->group, &step->call, c->err);
        if (status != OG_OK && step->origin != NULL)
            og_error_prefix(c->err, "%s", og_node_text(step->origin).text);
        OG_TRY(status);
    }
    return OG_OK;
}

static og_status resolve_address(og_compilation *c, const og_operand *operand,
                                 og_address *address) {
    *address = (og_address){.base = OG_NO_BASE, .fixed = NULL};
    if (operand->value == NULL || operand->access == OG_ACCESS_NONE)
        return OG_OK;
    const og_buffer *buffer = operand->place->buffer;
    if (buffer->kind == OG_BUFFER_CONSTANT)
        return (operand->memory == OG_HOST_MEMORY ? og_constant_address : og_uploaded_address)(
            c, operand, &address->fixed);
    address->offset =
        operand->place->view.offset * (int64_t)og_dtype_size(operand->value->type->dtype);
    if (buffer->kind == OG_BUFFER_WORKSPACE) {
        address->base = buffer->memory == OG_HOST_MEMORY ? OG_WORKSPACE_BASE : OG_DEVICE_BASE;
        address->offset += (int64_t)buffer->offset;
    } else {
        const int inputs = (int)c->plan->graph->inputs.count;
        address->base =
            OG_FIRST_PORT_BASE + buffer->port + (buffer->kind == OG_BUFFER_OUTPUT ? inputs : 0);
    }
    return OG_OK;
}

static og_status resolve_addresses(og_compilation *c) {
    og_plan *plan = c->plan;
    for (size_t i = 0; i < plan->steps.count; i++) {
        og_step *step = &plan->steps.items[i];
        const int count = step->group->input_count + step->group->output_count;
        plan->most_operands = (int)og_max(plan->most_operands, count);
        step->addresses = OG_NEW(&plan->arena, og_address, count);
        if (step->addresses == NULL)
            return og_fail_no_memory(c->err);
        for (int k = 0; k < count; k++)
            OG_TRY(resolve_address(c, &step->group->inputs[k], &step->addresses[k]));
    }
    return OG_OK;
}

static og_status compile(og_compilation *c, const og_stage *stage, const og_binding *inputs) {
    if (stage->growth != NULL) {
        OG_TRY(og_specialise_growing(c, stage, inputs));
    } else {
        OG_TRY(specialise(c, stage, inputs));
        OG_TRY(og_split_stage(c, stage));
    }
    OG_TRY(rewrite(c));
    og_group **groups = OG_NEW(&c->scratch, og_group *, c->plan->graph->node_slots);
    if (groups == NULL)
        return og_fail_no_memory(c->err);
    OG_TRY(og_check_cancel(c->evaluator.cancel, c->err));
    OG_TRY(og_fuse(c, groups));
    OG_TRY(og_lay_out(c, groups));
    if (stage->growth != NULL)
        OG_TRY(og_mark_extents(c, stage->growth));
    OG_TRY(og_gather_conversions(c));
    OG_TRY(compile_calls(c));
    OG_TRY(og_plan_memory(c));
    OG_TRY(resolve_addresses(c));
    return c->program->device != NULL ? og_note_host_uses(c) : OG_OK;
}

og_status og_compile(og_program *program, const og_stage *stage, const og_binding *inputs,
                     const atomic_bool *cancel, og_plan *plan, og_error *err) {
    og_compilation c = {.services = {.arena = &plan->arena,
                                     .isa = program->options.isa,
                                     .precision = program->options.precision,
                                     .pool = program->options.pool,
                                     .derive = og_derive,
                                     .device = program->device},
                        .program = program,
                        .plan = plan,
                        .has_free_layout = stage->is_in_body ? NULL : program->has_free_layout,
                        .scratch = {.allocator = plan->arena.allocator},
                        .evaluator = {.kept = {.arena = &c.scratch}, .cancel = cancel},
                        .err = err};
    const og_status status = compile(&c, stage, inputs);
    og_arena_release(&c.scratch);
    OG_TRY(og_check_cancel(cancel, err)); /* a step may have taken it for a reason to decline */
    plan->is_refused = stage->growth != NULL && status != OG_OK && status != OG_NO_MEMORY;
    const og_tracer *tracer = &program->options.tracer;
    if (plan->is_refused && tracer->trace != NULL)
        tracer->trace(tracer->state, "growing-cache", err->message);
    return plan->is_refused ? OG_OK : status;
}
