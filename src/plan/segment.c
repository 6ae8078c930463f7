/* Cutting long chains of stages. Compiling a stage copies all that follows it, so N stages in a row
 * would cost N squared. Past the first few, nodes therefore move into the bodies of dynamic ops
 * that just run them once, each with a short chain of its own. */
#include "plan/compile.h"

#include "ir/build.h"
#include "ir/dynamic.h"

enum { MOST_STAGES_IN_A_ROW = 16 };

static og_status infer_segment(const og_node *node, og_type *outputs, og_error *err) {
    (void)err;
    for (int i = 0; i < node->output_count; i++)
        outputs[i] = *og_body_of(node)->outputs.items[i]->use.value->type;
    return OG_OK;
}

static og_status run_segment(og_dynamic_args *args, og_error *err) {
    OG_TRY(args->run_body(args, err));
    for (int i = 0; i < args->node->output_count; i++)
        args->outputs[i] = args->body_results[i].tensor;
    return OG_OK;
}

/* All its inputs are captures. */
static const og_op_def segment = {.name = "Segment",
                                  .outputs = {0, OG_VARIADIC},
                                  .attrs = {{"body", OG_KIND_GRAPH, .required = true}},
                                  .traits = OG_TRAIT_INTERNAL,
                                  .infer = infer_segment,
                                  .run = run_segment};

typedef struct standing {
    int segment, stage; /* within that */
    bool will_fold;     /* it is arithmetic on shapes and constants */
} standing;

/* A guess, since shapes are still open. It takes every shortcut to be taken. */
static standing find_standing(const og_node *node, const standing *standings, int current) {
    standing own = {current, .will_fold = true};
    for (int i = 0; i < node->input_count; i++) {
        const og_value *input = node->inputs[i].value;
        if (input == NULL || og_is_constant(input))
            continue;
        const standing earlier =
            input->producer ? standings[input->producer->index] : (standing){0};
        const bool ends_stage = (node->op->run != NULL && node->op->shortcut == NULL) ||
                                (og_is_shape_input(node, i) && !earlier.will_fold);
        own.stage =
            (int)og_max(own.stage, (earlier.segment == current ? earlier.stage : 0) + ends_stage);
        own.will_fold &= earlier.will_fold;
    }
    own.will_fold |= (node->op->traits & OG_TRAIT_READS_ONLY_TYPES) != 0;
    return own;
}

typedef OG_ARRAY(og_value *) value_list;

typedef struct cutter {
    og_graph *graph;
    og_arena *scratch;
    og_value **images; /* by value index, in the body that last had the value */
    og_builder b;      /* of the present body */
    OG_ARRAY(og_node *) moved;
    value_list captures, results;
} cutter;

static bool capture(cutter *k, og_value *value) {
    if (value == NULL || value->data != NULL)
        return true;
    og_value **image = &k->images[value->index];
    if (*image != NULL && (*image)->graph == k->b.graph)
        return true;
    *image = og_ir_add_input(k->b.graph, value->type, value->name);
    return *image != NULL && OG_PUSH(k->scratch, &k->captures, value);
}

/* Deferred constants stay outside, and are captured. */
static og_status move_to_body(cutter *k, og_node *first, const og_node *end, og_error *err) {
    for (og_node *node = first; node != end; node = node->next) {
        if (og_node_is_constant(node))
            continue;
        bool is_whole = OG_PUSH(k->scratch, &k->moved, node);
        for (int i = 0; i < node->input_count && is_whole; i++)
            is_whole = capture(k, node->inputs[i].value);
        if (!is_whole)
            return og_fail_no_memory(err);
        og_build_image(&k->b, node, k->images);
        OG_TRY(k->b.status);
        og_ir_remove_node(k->graph, node);
    }
    for (size_t i = 0; i < k->moved.count; i++) {
        for (int port = 0; port < k->moved.items[i]->output_count; port++) {
            og_value *result = k->moved.items[i]->outputs[port];
            if (result != NULL && result->uses != NULL &&
                !(og_ir_add_output(k->b.graph, k->images[result->index], result->name) &&
                  OG_PUSH(k->scratch, &k->results, result)))
                return og_fail_no_memory(err);
        }
    }
    return OG_OK;
}

/* Puts a segment in the place of the nodes from `first` up to but without `end`. */
static og_status cut(cutter *k, og_node *first, og_node *end, og_error *err) {
    k->moved.count = k->captures.count = k->results.count = 0;
    k->b.graph = og_ir_create_subgraph(k->graph);
    const og_attr body = OG_GRAPH_ATTR("body", k->b.graph);
    const og_attrs attrs = {og_arena_copy(k->graph->arena, &body, 1, sizeof body), 1};
    if (k->b.graph == NULL || attrs.items == NULL)
        return og_fail_no_memory(err);
    OG_TRY(move_to_body(k, first, end, err));
    og_node *node = og_ir_add_node(k->graph, &segment, attrs, (int)k->captures.count,
                                   (int)k->results.count, end);
    if (node == NULL)
        return og_fail_no_memory(err);
    node->capture_count = node->input_count;
    node->sources = first->sources;
    node->partition = first->partition;
    for (size_t i = 0; i < k->moved.count; i++)
        node->pinned |= k->moved.items[i]->pinned;
    for (int i = 0; i < node->input_count; i++)
        og_use_set(&node->inputs[i], k->captures.items[i]);
    for (int i = 0; i < node->output_count; i++)
        og_ir_set_output(node, i, k->results.items[i]);
    return OG_OK;
}

og_status og_cut_segments(og_graph *graph, og_arena *scratch, og_error *err) {
    standing *standings = OG_NEW(scratch, standing, graph->node_slots);
    OG_ARRAY(og_node *) starts = {0};
    if (standings == NULL)
        return og_fail_no_memory(err);
    OG_FOR_NODES (node, graph) {
        if (og_is_write(node)) /* no body may have one */
            return OG_OK;
        if (find_standing(node, standings, (int)starts.count).stage > MOST_STAGES_IN_A_ROW &&
            !OG_PUSH(scratch, &starts, node))
            return og_fail_no_memory(err);
        standings[node->index] = find_standing(node, standings, (int)starts.count);
    }
    if (starts.count == 0)
        return OG_OK;
    og_evaluator evaluator = {.kept = {.arena = scratch}};
    cutter k = {graph,
                scratch,
                OG_NEW(scratch, og_value *, graph->value_count),
                {.evaluator = &evaluator, .err = err}};
    if (k.images == NULL)
        return og_fail_no_memory(err);
    for (size_t i = 0; i < starts.count; i++)
        OG_TRY(cut(&k, starts.items[i], i + 1 < starts.count ? starts.items[i + 1] : NULL, err));
    return OG_OK;
}
