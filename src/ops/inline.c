/* Copying a graph through the builder. What a user's graph leaves implicit is spelled out here, so
 * that the compiler need not know of it.
 *
 * Conversions between types become Casts. Variables lose their versions: each Assign writes to the
 * variable's input, version n + 1 is simply the value that was assigned, and version 0 is an
 * Identity of that input. So only that Identity's views can change under their readers. */
#include "ops/ops.h"

/* Adds an op that stands for a part of the user's `node`. */
static og_value *build_for(og_builder *b, const og_node *node, const og_op_def *op, og_value *x,
                           og_attrs attrs) {
    og_source *source = og_build_alloc(b, 1, sizeof *source);
    if (source == NULL)
        return NULL;
    source->node = node;
    const og_node *outer = b->origin;
    b->origin = &(og_node){.sources = source,
                           .partition = outer != NULL ? outer->partition : 0,
                           .pinned = outer != NULL && outer->pinned};
    og_value *result = og_build(b, op, OG_IN(x), attrs);
    b->origin = outer;
    return result;
}

static og_value *convert(og_builder *b, const og_node *node, og_value *x, og_dtype dtype) {
    if (x == NULL || dtype == OG_DTYPE_UNSET || dtype == x->type->dtype || og_is_container(dtype))
        return x;
    return build_for(b, node, &og_op_cast, x, OG_ATTRS(OG_INT_ATTR("to", dtype)));
}

void og_build_converted(og_builder *b, const og_node *node, og_value **inputs, og_value **outputs) {
    for (int i = 0; i < node->input_count; i++)
        if (inputs[i] != NULL)
            inputs[i] =
                convert(b, node, inputs[i], og_converted_dtype(node, i, inputs[i]->type->dtype));
    og_build_copy(b, node, inputs, outputs);
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            outputs[i] = convert(b, node, outputs[i], og_output_type(node, i)->dtype);
}

/* `variables` holds, by value index, the input here that a version of a variable is stored in. */
static void build_users_node(og_builder *b, const og_node *node, og_value **images,
                             og_value **variables) {
    og_value **inputs =
        og_build_alloc(b, (size_t)node->input_count + node->output_count, sizeof(og_value *));
    if (inputs == NULL)
        return;
    og_value **outputs = inputs + node->input_count;
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = og_image_of(b, images, node->inputs[i].value);
    if (og_is_write(node))
        inputs[0] = variables[node->outputs[0]->index] = variables[og_input(node, 0)->index];
    og_build_converted(b, node, inputs, outputs);
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            images[node->outputs[i]->index] = og_is_write(node) ? inputs[1] : outputs[i];
}

static void build_users_nodes(og_builder *b, const og_graph *source, og_value **images) {
    og_value **variables = og_build_alloc(b, (size_t)source->value_count, sizeof(og_value *));
    if (variables == NULL)
        return;
    for (size_t i = 0; i < source->inputs.count; i++) {
        const og_value *input = source->inputs.items[i].value;
        if (input->writer == NULL)
            continue;
        variables[input->index] = images[input->index];
        images[input->index] =
            build_for(b, input->writer, &og_op_identity, images[input->index], OG_NO_ATTRS);
    }
    OG_FOR_NODES (node, source) {
        build_users_node(b, node, images, variables);
    }
}

void og_build_graph(og_builder *b, const og_graph *source, og_value *const *inputs,
                    og_value **outputs) {
    og_value **images = og_build_alloc(b, (size_t)source->value_count, sizeof(og_value *));
    if (images == NULL)
        return;
    for (size_t i = 0; i < source->inputs.count; i++)
        images[source->inputs.items[i].value->index] = inputs[i];
    if (source->editor != NULL) {
        build_users_nodes(b, source, images);
    } else {
        OG_FOR_NODES (node, source) {
            og_build_image(b, node, images);
        }
    }
    for (size_t i = 0; i < source->outputs.count; i++)
        outputs[i] = og_image_of(b, images, source->outputs.items[i]->use.value);
}

og_status og_build_whole_graph(og_builder *b, const og_graph *source, og_value *const *inputs) {
    og_value **outputs = og_build_alloc(b, source->outputs.count, sizeof(og_value *));
    if (outputs == NULL)
        return b->status;
    og_build_graph(b, source, inputs, outputs);
    for (size_t i = 0; i < source->outputs.count && b->status == OG_OK; i++)
        if (!og_ir_add_output(b->graph, outputs[i], og_output_name(source->outputs.items[i])))
            b->status = og_fail_no_memory(b->err);
    og_ir_remove_dead_nodes(b->graph);
    return b->status;
}
