/* The stage for a dynamic op's body. It takes the body's own inputs, and then the captures that are
 * not constant. The others are built in, so that weights are packed once, and not on each trip. */
#include "plan/compile.h"

#include "ir/dynamic.h"
#include "ops/ops.h"

static og_status build_inputs(og_compilation *c, og_builder *b, const og_node *node,
                              og_value **inputs) {
    const og_graph *outer = c->plan->graph, *body = og_body_of(node);
    og_value **images = OG_NEW(&c->scratch, og_value *, outer->value_count);
    if (images == NULL)
        return og_fail_no_memory(c->err);
    OG_FOR_NODES (deferred, outer) {
        if (og_node_is_constant(deferred))
            og_build_image(b, deferred, images);
    }
    const int count = (int)body->inputs.count;
    for (int i = 0; i < count && b->status == OG_OK; i++) {
        const og_value *input = body->inputs.items[i].value;
        const og_value *capture = count - i <= node->capture_count
                                      ? node->inputs[node->input_count - count + i].value
                                      : NULL;
        if (capture != NULL && og_is_constant(capture))
            inputs[i] = og_image_of(b, images, capture);
        else if ((inputs[i] = og_ir_add_input(b->graph, input->type, input->name)) == NULL)
            return og_fail_no_memory(c->err);
    }
    return b->status;
}

og_status og_stage_body(og_compilation *c, const og_node *node, og_stage *out_stage) {
    const og_graph *body = og_body_of(node);
    og_map known = {.arena = &c->scratch};
    og_builder b = {og_ir_create(&c->plan->arena), &c->evaluator, .known = &known, .err = c->err};
    og_value **inputs = OG_NEW(&c->scratch, og_value *, body->inputs.count);
    int *results = OG_NEW(&c->plan->arena, int, body->outputs.count);
    if (b.graph == NULL || inputs == NULL || results == NULL)
        return og_fail_no_memory(c->err);
    OG_TRY(build_inputs(c, &b, node, inputs));
    /* Not the node itself, whose pin would keep all in the body from being folded or fused. */
    const og_node origin = {.sources = node->sources, .partition = node->partition};
    b.origin = body->editor != NULL ? &origin : NULL; /* a segment's nodes have their own */
    const og_status status = og_build_whole_graph(&b, body, inputs);
    if (status != OG_OK)
        return og_error_wrap(c->err, status, "%s", og_node_text(node).text);
    OG_TRY(og_cut_segments(b.graph, &c->scratch, c->err));
    for (size_t i = 0; i < body->outputs.count; i++)
        results[i] = (int)i;
    *out_stage = (og_stage){b.graph, .results = results, .is_in_body = true};
    return og_key_stage(c, out_stage);
}
