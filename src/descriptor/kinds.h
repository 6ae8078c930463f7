/* What each kind of descriptor does besides holding attributes.
 *
 * Finalizing may add slots, which are dropped again if it fails. */
#ifndef OG_DESCRIPTOR_KINDS_H
#define OG_DESCRIPTOR_KINDS_H

#include "descriptor/descriptor.h"
#include "opgraph/run.h"

/* Tensors (tensor.c). */

/* What a tensor descriptor declares. It points into that. */
typedef struct og_tensor_form {
    og_value_desc desc;
    bool has_role, is_virtual;
} og_tensor_form;

OG_NODISCARD og_status og_read_tensor_form(const og_getter *getter, const og_descriptor *tensor,
                                           og_tensor_form *out_form, og_error *err);
OG_NODISCARD og_status og_finalize_tensor(og_descriptor *tensor, og_error *err);

/* Operations (operation.c). */

OG_NODISCARD og_status og_set_operation_kind(og_descriptor *operation, const char *kind,
                                             og_error *err);

/* The attribute that has these items. A tensor or a graph is left NULL. */
og_attr og_attr_from_field(const og_attr_spec *spec, og_field field);

/* The reverse, for an attribute that is neither. */
og_field og_field_from_attr(const og_attr *attr);

OG_NODISCARD og_status og_finalize_operation(og_descriptor *operation, og_error *err);

/* Graphs (lift.c). */

OG_NODISCARD og_status og_finalize_graph(og_descriptor *graph, og_error *err);

/* Makes `context` a graph descriptor's handle, and finalizes it. */
OG_NODISCARD og_status og_finalize_in(og_descriptor *graph, og_context *context, og_error *err);

/* og_graph_lift, reading through `getter`. */
OG_NODISCARD og_status og_lift_through(const og_getter *getter, const og_descriptor *descriptor,
                                       bool needs_operations, og_graph **target, og_error *err);

/* Engine choices and plans (plan.c). */

OG_NODISCARD og_status og_finalize_choice(og_descriptor *choice, og_error *err);
OG_NODISCARD og_status og_finalize_plan(og_descriptor *plan, og_error *err);

/* Variant packs (pack.c). */

OG_NODISCARD og_status og_finalize_pack(og_descriptor *pack, og_error *err);
void og_destroy_pack(struct og_pack *pack);

/* Binds or unbinds every port of the run, so that nothing of an earlier pack stays. */
OG_NODISCARD og_status og_bind_pack(const og_descriptor *pack, og_run *run, og_error *err);

#endif
