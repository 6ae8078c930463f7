/* Whether an op is supported. Every primitive is, so it is enough to take the op apart as compiling
 * would, in a graph of its own, and see whether that is refused. */
#include "api/partition.h"

#include "ops/onednn/onednn.h"
#include "ops/ops.h"
#include "passes/rule.h"

#include <string.h>

static bool lacks_shapes(const void *unused, const og_node *composite) {
    (void)unused;
    for (int i = 0; i < composite->input_count; i++)
        if (composite->inputs[i].value != NULL && !og_type_is_static(og_input_type(composite, i)))
            return true;
    return !og_shape_inputs_known(composite);
}

/* Only elements that decide shapes are passed on, so nothing large is folded. */
static og_value *stand_in_for(og_builder *b, const og_node *node, int index) {
    const og_value *input = node->inputs[index].value;
    if (input->data != NULL && og_is_shape_input(node, index))
        return og_build_literal(b, &(og_literal){*input->type, input->data});
    og_value *stand_in = og_ir_add_input(b->graph, input->type, NULL);
    if (stand_in == NULL)
        og_build_check(b, og_fail_no_memory(b->err));
    return stand_in;
}

/* A copy that nothing reads, since an op may take a part of its meaning from its readers. NULL if
 * there is no memory. */
static const og_node *isolate(const og_node *node, og_arena *scratch) {
    og_node *copy = og_arena_copy(scratch, node, 1, sizeof *node);
    if (copy == NULL || (copy->outputs = OG_NEW(scratch, og_value *, node->output_count)) == NULL)
        return NULL;
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i] == NULL)
            continue;
        copy->outputs[i] = og_arena_copy(scratch, node->outputs[i], 1, sizeof(og_value));
        if (copy->outputs[i] == NULL)
            return NULL;
        copy->outputs[i]->uses = NULL;
    }
    return copy;
}

static og_status take_apart(const og_node *node, bool is_alone, og_arena *scratch, og_error *err) {
    if (is_alone && (node = isolate(node, scratch)) == NULL)
        return og_fail_no_memory(err);
    og_evaluator evaluator = {.kept = {.arena = scratch}};
    og_builder b = {.graph = og_ir_create(scratch), .evaluator = &evaluator, .err = err};
    og_value **ports = OG_NEW(scratch, og_value *, (size_t)node->input_count + node->output_count);
    if (b.graph == NULL || ports == NULL)
        return og_fail_no_memory(err);
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i].value != NULL)
            ports[i] = stand_in_for(&b, node, i);
    og_build_converted(&b, node, ports, ports + node->input_count);
    OG_TRY(b.status);
    return og_expand_composites(&(og_rewriting){b.graph, .err = err}, lacks_shapes, NULL);
}

og_status og_find_refusal(const og_node *node, bool is_alone, og_arena *arena,
                          const char **out_refusal, og_error *err) {
    *out_refusal = NULL;
    if (node->op->expand == NULL)
        return OG_OK;
    og_arena scratch = {.allocator = arena->allocator};
    og_error cause;
    const og_status status =
        node->op == &og_op_onednn_end
            ? og_fail(&cause, OG_UNSUPPORTED, "%s: only marks a tensor that its framework needs",
                      og_node_text(node).text)
            : take_apart(node, is_alone, &scratch, &cause);
    og_arena_release(&scratch);
    if (status == OG_OK)
        return OG_OK;
    if (status != OG_NO_MEMORY)
        *out_refusal = og_arena_string(arena, cause.message, strlen(cause.message));
    return *out_refusal != NULL ? OG_OK : og_fail_no_memory(err);
}
