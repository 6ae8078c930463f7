/* The steps from a stage to a plan, in their order. Private to this folder. */
#ifndef OG_PLAN_COMPILE_H
#define OG_PLAN_COMPILE_H

#include "plan/plan.h"

typedef struct og_compilation {
    og_compiler services; /* first, so that the one leads to the other */
    og_program *program;
    og_plan *plan;
    const bool *has_free_layout; /* the program's, but NULL in a body */
    og_arena scratch;
    og_evaluator evaluator;
    og_error *err;
} og_compilation;

/* Sets the engines' knobs, and switches rules off, by the program's options. */
OG_NODISCARD og_status og_read_settings(og_program *program, og_error *err);

/* Gives each node of a sorted graph a partition, and each partition an engine. */
OG_NODISCARD og_status og_assign_engines(og_program *program, og_graph *graph, og_error *err);

/* Moves the far parts of a graph that has many stages in a row into bodies. */
OG_NODISCARD og_status og_cut_segments(og_graph *graph, og_arena *scratch, og_error *err);

OG_NODISCARD og_status og_find_caches(og_program *program, og_error *err);

/* Adds an input, and gives what stands for it: a constant where its value is fixed for the plan. */
og_value *og_specialise_input(og_builder *b, const og_binding *binding, bool decides,
                              const char *name);

/* Fills an empty plan, which must be freed even if this fails. */
OG_NODISCARD og_status og_compile(og_program *program, const og_stage *stage,
                                  const og_binding *inputs, const atomic_bool *cancel,
                                  og_plan *plan, og_error *err);

/* Moves the nodes whose shapes are still open from the plan's graph to its interludes and its
 * next stage. */
OG_NODISCARD og_status og_split_stage(og_compilation *c, const og_stage *stage);

/* Makes a stage, in the plan's arena, of the body of one of its nodes. */
OG_NODISCARD og_status og_stage_body(og_compilation *c, const og_node *node, og_stage *out_stage);

/* Gives a stage that has all else its key. */
OG_NODISCARD og_status og_key_stage(og_compilation *c, og_stage *stage);

/* The cheapest engine that accepts the node, or else the last resort. That need not be its
 * partition's, since the node may have been rewritten, and now has its shapes. */
const og_engine *og_engine_for(const og_program *program, const og_node *node);

/* Whether the planner sees to the node itself, by strides and copies. */
bool og_needs_no_kernel(const og_program *program, const og_node *node);

/* Puts Casts around the nodes on 16-bit floats that their engines compute only in float32. */
OG_NODISCARD og_status og_widen(og_compilation *c);

/* Sets, by node index, the group that each node ends, without operands; NULL for the others. */
OG_NODISCARD og_status og_fuse(og_compilation *c, og_group **groups);

/* Gives every value a place, and makes the steps: the groups, and the copies that they need. */
OG_NODISCARD og_status og_lay_out(og_compilation *c, og_group *const *groups);

/* Gives the steps their roles, and puts those of each fused group together. */
OG_NODISCARD og_status og_gather_conversions(og_compilation *c);

/* og_compiler.derive. */
og_status og_derive(const og_compiler *compiler, const og_operand *constant,
                    const og_derivation *derivation, const void **out_result, og_error *err);

/* The address at which a call finds a constant input. */
OG_NODISCARD og_status og_constant_address(og_compilation *c, const og_operand *constant,
                                           const void **out_address);

/* Stands for the bytes of a constant's buffer. */
og_key og_buffer_key(const og_buffer *buffer);

/* Copies those to the device, and waits for that. */
OG_NODISCARD og_status og_upload_buffer(og_compilation *c, og_buffer *buffer, void *to);

/* Gives the workspace's buffers their offsets, and sizes the whole. */
OG_NODISCARD og_status og_plan_memory(og_compilation *c);

#endif
