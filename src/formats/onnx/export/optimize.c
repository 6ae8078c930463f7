/* Exporting what the compiler makes of a graph before any engine has a say. */
#include "formats/onnx/export/exporter.h"

#include "passes/rules.h"

static og_status simplify(const og_graph *source, og_graph *simple, og_error *err) {
    og_evaluator evaluator = {.kept = {.arena = simple->arena}};
    og_map known = {.arena = simple->arena};
    og_builder b = {simple, &evaluator, .known = &known, .err = err};
    og_value **inputs = og_build_alloc(&b, source->inputs.count, sizeof(og_value *));
    OG_TRY(b.status);
    for (size_t i = 0; i < source->inputs.count; i++) {
        const og_graph_input *input = &source->inputs.items[i];
        inputs[i] = og_ir_add_input(simple, input->value->type, input->value->name);
        if (inputs[i] == NULL)
            return og_fail_no_memory(err);
        simple->inputs.items[i].fallback = input->fallback;
    }
    return og_build_whole_graph(&b, source, inputs);
}

og_status og_onnx_export_optimized(const og_graph *graph, const og_export_options *options,
                                   og_format format, og_target *target, og_error *err) {
    og_arena arena = {graph->arena->allocator};
    og_export_options inlined = *options;
    inlined.source = graph;
    inlined.inlines = true;
    og_graph *simple = og_ir_create(&arena);
    og_status status = simple != NULL ? simplify(graph, simple, err) : og_fail_no_memory(err);
    if (status == OG_OK)
        status = og_onnx_export(simple, &inlined, format, target, err);
    og_arena_release(&arena);
    return status;
}
