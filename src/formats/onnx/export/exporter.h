/* What the parts of the exporter share. */
#ifndef OG_FORMATS_ONNX_EXPORT_EXPORTER_H
#define OG_FORMATS_ONNX_EXPORT_EXPORTER_H

#include "formats/onnx/export/export.h"
#include "ops/ops.h"

/* Zeroed memory that lives as long as the document. */
void *og_export_alloc(og_exporter *e, size_t count, size_t item_size);

/* Makes the exporter fail with `status`, unless that is OG_OK. True while all is well. */
bool og_export_check(og_exporter *e, og_status status);

/* Appends a node that has no ports yet. `domain` is NULL for ONNX's own. */
og_doc_node *og_export_append(og_exporter *e, og_doc_body *body, const char *domain,
                              const char *op_type);

/* Appends y = op(x). */
og_doc_node *og_export_unary(og_exporter *e, og_doc_body *body, const char *op_type,
                             const og_value *x, const og_value *y);

/* Whether it has any but the compiler's own, which are no graphs that ONNX could hold. */
bool og_export_shows_subgraphs(const og_node *node);

/* Makes a body the function that `call` calls, under a name of its own. */
void og_export_function(og_exporter *e, og_doc_body *function, og_doc_node *call);

/* Values (values.c). Each has one name, which no other in the model has. */

/* Names the graph's ports and constants, and then its other values that have names. */
void og_export_claim_names(og_exporter *e);

/* The name under which `body` can now read the value; "" for NULL. */
const char *og_export_read(og_exporter *e, og_doc_body *body, const og_value *value);

/* The name under which a node of `body` is to produce it; "" for NULL. */
const char *og_export_define(og_exporter *e, og_doc_body *body, const og_value *value);

void og_export_input(og_exporter *e, og_doc_body *body, const og_value *value,
                     const og_literal *fallback);

/* For a subgraph or an op's function. */
void og_export_output(og_exporter *e, og_doc_body *body, const og_value *value);

/* For the model's graph. */
void og_export_port(og_exporter *e, const og_graph_output *output);

/* From here on, `value` is just `known`. */
void og_export_alias(og_exporter *e, const og_value *value, const og_value *known);

/* The same, where `known` is read in `body`. */
void og_export_capture(og_exporter *e, og_doc_body *body, const og_value *value,
                       const og_value *known);

/* Lets a subgraph be exported again, since several nodes may share it. */
void og_export_forget(og_exporter *e, const og_graph *graph);

/* A value that no graph has. */
og_value *og_export_temporary(og_exporter *e, const og_type *type);
og_value *og_export_constant(og_exporter *e, const og_type *type, const void *data);

/* Opsets (opset.c). */

/* It has all the ops that expansions are made of. */
enum { OG_EXPANSIONS_OPSET = 24 };

/* The one that the graph is best written in. `original` is the one that it came in, or 0. */
int og_export_choose_opset(og_exporter *e, const og_graph *graph, int64_t original);

/* Whether its expansion is to stand in its place, without a function, if it can. */
bool og_export_prefers_inline(og_exporter *e, const og_node *node);

/* Whether the node is an op of that opset, or of Microsoft's domain. */
bool og_export_can_spell(og_exporter *e, const og_node *node);

/* Whether, besides, the checker and runtimes take it as it is. */
bool og_export_is_standard(og_exporter *e, const og_node *node);

/* Gives such a node's op type, domain and attributes, but for subgraphs, to a node that has its
 * ports. */
void og_export_spell(og_exporter *e, og_doc_body *body, const og_node *node, og_doc_node *spelled);

/* Ops that ONNX lacks (functions.c). */

/* Gives `call`, which has the node's ports and attributes, a function that computes it. If there
 * can be none, it gives the reason, and otherwise NULL. */
const char *og_export_define_op(og_exporter *e, const og_node *node, og_doc_node *call);

/* Appends that function's nodes instead. False, having done nothing, if there are none. */
bool og_export_inline(og_exporter *e, og_doc_body *body, const og_node *node);

/* Whether its expansion, and those of the nodes in that, come to standard ops alone. */
bool og_export_can_inline(og_exporter *e, const og_node *node);

/* Expansions (expand.c). */

/* A graph with an input and an output for each of the node's, absent ones included. NULL if the
 * exporter has failed, or else with the reason in `*out_obstacle`. */
const og_graph *og_export_expand(og_exporter *e, const og_node *node, const char **out_obstacle);

/* Whether it has an expansion that takes its shapes as they are. */
bool og_export_can_expand(const og_node *node);

/* For a builder: keeps what it would inline into more than standard ops. */
bool og_export_keeps(const void *exporter, const og_node *node);

/* What builds a node out of other ops: its row's `expand`, or a recipe (recipes.c) for a primitive
 * that ONNX lacks. NULL if nothing does. */
typedef void og_expander(og_builder *b, const og_node *node, og_value **outputs);
og_expander *og_export_expander(const og_node *node);

typedef struct og_recipe {
    const char *kind;
    og_expander *build;
} og_recipe;

/* Ends in one without a kind (plan_recipes.c). */
extern const og_recipe og_plan_recipes[];

/* Whether the node is of a standard op, but in a form or a type that runtimes would refuse. */
bool og_export_needs_recipe(const og_node *node);

#endif
