/* A custom op's kernel, and then the elementwise nodes that follow it, in place on its result. */
#include "engines/cpu/tail.h"

#include "ir/evaluate.h"

typedef struct custom {
    const og_group *group;
    og_call tail; /* its `run` is NULL if there is none */
} custom;

static void choose_layouts(og_group *group) {
    for (int i = 0; i < group->nodes[0]->input_count; i++)
        og_operand_make_dense(&group->inputs[i]);
    og_operand_make_dense(group->outputs);
    const og_type *type = og_operand_type(group->outputs);
    og_tail_choose_layouts(group, og_column_axis(type, 0, type->rank));
}

static og_status run(const void *params, const og_call_args *args, og_error *err) {
    const custom *c = params;
    const og_kernel_args tensors = {c->group->nodes[0], (const void *const *)args->operands,
                                    args->operands + c->group->input_count, args->cancel};
    OG_TRY(og_evaluate_node(&tensors, err));
    return c->tail.run != NULL ? c->tail.run(c->tail.params, args, err) : OG_OK;
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *call,
                         og_error *err) {
    custom *c = OG_NEW(compiler->arena, custom, 1);
    if (c == NULL)
        return og_fail_no_memory(err);
    c->group = group;
    *call = (og_call){run, c, "custom"};
    return group->node_count > 1 ? og_lower_elementwise.compile(compiler, group, &c->tail, err)
                                 : OG_OK;
}

const og_lowering og_lower_custom = {.takes_any_type = true,
                                     .takes_tail = true,
                                     .choose_layouts = choose_layouts,
                                     .compile = compile};
