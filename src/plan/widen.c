/* Primitives on 16-bit floats that their engine claims, but computes only in float32. Their inputs
 * are widened exactly, and their results are rounded once, as the reference kernels' are. */
#include "plan/compile.h"

#include "ops/ops.h"

#include <math.h>

static bool is_half(const og_value *value) {
    return value != NULL && og_dtype_in(value->type->dtype, OG_DTYPES_16BIT_FLOAT);
}

static bool is_to_be_widened(const og_program *program, const og_node *node) {
    if (node->op->reference == NULL || (node->op->traits & OG_TRAIT_CUSTOM) || node->pinned ||
        og_is_elementwise(node) || !is_half(og_input(node, 0)) || og_node_is_constant(node) ||
        og_needs_no_kernel(program, node))
        return false;
    const og_engine *engine = program->partitions.items[node->partition];
    return isfinite(engine->cost(engine, node)) && !engine->accepts(engine, node);
}

static void widen(og_builder *b, og_node *node) {
    og_value **inputs =
        og_build_alloc(b, (size_t)node->input_count + node->output_count, sizeof(og_value *));
    if (inputs == NULL)
        return;
    og_value **outputs = inputs + node->input_count;
    b->origin = b->before = node;
    for (int i = 0; i < node->input_count; i++) {
        og_value *input = node->inputs[i].value;
        inputs[i] = is_half(input) ? og_build_cast(b, input, OG_F32) : input;
    }
    og_build_copy(b, node, inputs, outputs);
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i] == NULL)
            continue;
        og_value *result = og_build_cast(b, outputs[i], og_output_type(node, i)->dtype);
        if (result != NULL)
            og_ir_replace_uses(node->outputs[i], result);
    }
    og_ir_remove_node(b->graph, node);
}

og_status og_widen(og_compilation *c) {
    og_builder b = {.graph = c->plan->graph, .evaluator = &c->evaluator, .err = c->err};
    for (og_node *node = b.graph->first; node != NULL && b.status == OG_OK; node = node->next)
        if (is_to_be_widened(c->program, node))
            widen(&b, node);
    return b.status;
}
