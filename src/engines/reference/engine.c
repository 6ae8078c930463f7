#include "engines/reference/engine.h"

#include "ir/evaluate.h"

static double cost(const og_engine *self, const og_node *node) {
    (void)self, (void)node;
    return 1;
}

static bool accepts(const og_engine *self, const og_node *node) {
    (void)self;
    return node->op->expand == NULL;
}

static og_status run_node(const void *params, const og_call_args *args, og_error *err) {
    const og_group *group = params;
    const og_kernel_args tensors = {group->nodes[0], (const void *const *)args->operands,
                                    args->operands + group->input_count, args->cancel, args->draws};
    return og_evaluate_node(&tensors, err);
}

static og_status run_copy(const void *params, const og_call_args *args, og_error *err) {
    (void)err;
    const og_group *group = params;
    const og_type *type = og_operand_type(group->inputs);
    og_copy_tensor(type, args->operands[1], group->outputs->strides, args->operands[0],
                   group->inputs->strides);
    return OG_OK;
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *out_call,
                         og_error *err) {
    (void)compiler, (void)err;
    const bool is_custom = group->node_count > 0 && (group->nodes[0]->op->traits & OG_TRAIT_CUSTOM);
    for (int i = 0; i < group->input_count && !is_custom; i++)
        group->inputs[i].access = OG_ACCESS_ANY_ALIGNMENT;
    *out_call = group->node_count == 0 ? (og_call){run_copy, group, "copy"}
                                       : (og_call){run_node, group, "reference"};
    return OG_OK;
}

static const og_knob rules = {sizeof rules, "rules",
                              "rewrite the graph even if no other engine takes part", OG_KIND_BOOL};
static const og_knob *const knobs[] = {&rules};

const og_engine og_reference_engine = {
    .struct_size = sizeof(og_engine),
    .version = OG_ENGINE_VERSION,
    .name = "reference",
    .description = "every op as it was written, slowly, with sums in double",
    .knobs = knobs,
    .knob_count = OG_COUNT_OF(knobs),
    .cost = cost,
    .accepts = accepts,
    .choose_layouts = og_choose_dense_layouts,
    .compile = compile};
