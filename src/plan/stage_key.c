/* A stage goes by what it computes, not by the way to it. So what comes after an If or a NonZero
 * has one plan for all the branches and counts that leave it the same shapes. */
#include "plan/compile.h"

/* `numbers` counts the values that are not constant, by their index. */
static og_key add_value(og_key key, const og_value *value, const int *numbers) {
    if (value == NULL || !og_is_constant(value))
        return og_key_add(key, value != NULL ? (uint64_t)numbers[value->index] : 0);
    return og_key_add_type(og_key_add_key(og_key_add(key, UINT64_MAX), value->key), value->type);
}

static og_key add_node(og_key key, const og_node *node, const int *numbers) {
    key = og_key_add_attrs(og_key_add(key, (uintptr_t)node->op), node->attrs);
    key = og_key_add(key, (uintptr_t)(node->sources != NULL ? node->sources->node : NULL));
    key = og_key_add(key, (uint64_t)node->partition << 1 | node->pinned);
    key = og_key_add(key, (uint64_t)node->input_count << 32 | (uint32_t)node->output_count);
    for (int i = 0; i < node->input_count; i++)
        key = add_value(key, node->inputs[i].value, numbers);
    for (int i = 0; i < node->output_count; i++)
        key = og_key_add(key, node->outputs[i] != NULL ? (uintptr_t)node->outputs[i]->declared : 0);
    return key;
}

og_status og_key_stage(og_compilation *c, og_stage *stage) {
    const og_graph *graph = stage->graph;
    int *numbers = OG_NEW(&c->scratch, int, graph->value_count), count = 0;
    if (numbers == NULL)
        return og_fail_no_memory(c->err);
    og_key key = og_key_add(og_key_add((og_key){0}, stage->is_in_body), graph->inputs.count);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        numbers[graph->inputs.items[i].value->index] = ++count;
        key = og_key_add(key, stage->decides != NULL && stage->decides[i]);
    }
    OG_FOR_NODES (node, graph) {
        if (og_node_is_constant(node))
            continue;
        key = add_node(key, node, numbers);
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i] != NULL)
                numbers[node->outputs[i]->index] = ++count;
    }
    for (size_t i = 0; i < graph->outputs.count; i++)
        key = add_value(og_key_add(key, (uint64_t)stage->results[i]),
                        graph->outputs.items[i]->use.value, numbers);
    stage->key = key;
    return OG_OK;
}
