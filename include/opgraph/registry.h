/* The ops that a context knows: the built-in ones, and those that a caller registers.
 *
 * Any thread may make these calls at any time. What is registered stays, and what is handed out
 * lives, as long as the context. */
#ifndef OPGRAPH_REGISTRY_H
#define OPGRAPH_REGISTRY_H

#include "opgraph/rewrite.h"

#ifdef __cplusplus
extern "C" {
#endif

/* As the most inputs or outputs of an op: there may be any number, and none is absent. */
#define OG_ANY_COUNT SIZE_MAX

/* How an op's results depend on its inputs, and so what an engine may fuse it with. */
typedef enum og_fusion {
    OG_FUSION_OPAQUE = 0,
    /* Each element depends on the inputs, broadcast NumPy style, at its own index alone. */
    OG_FUSION_ELEMENTWISE = 1,
    /* The elementwise ops that follow one of these may join it. */
    OG_FUSION_INJECTIVE = 2,  /* moves elements, as Transpose does */
    OG_FUSION_REDUCTION = 3,  /* combines many elements into each one */
    OG_FUSION_OUT_FUSIBLE = 4 /* heavy, as MatMul is */
} og_fusion;

typedef struct og_op_schema {
    size_t struct_size;
    const char *kind;
    /* The first `min` ports must be present. */
    size_t min_inputs, max_inputs, min_outputs, max_outputs;
    size_t attr_count;
    og_fusion fusion;
    bool has_effects;
    bool is_custom;
} og_op_schema;

typedef struct og_attr_schema {
    size_t struct_size;
    const char *name;
    og_attr_kind kind;
    bool is_required;
    og_attr_value default_value; /* a graph has none, and a tensor need not */
    /* All that a string may be, ending in NULL; the first is the default. May be NULL. */
    const char *const *choices;
} og_attr_schema;

/* Lists every kind that og_graph_add_op takes: the built-in ones, and then the custom ones in the
 * order of their registration. Stores the first `capacity`, and returns how many there are. */
OG_API size_t og_op_kinds(og_context *context, const char **out_kinds, size_t capacity);

/* Each is false if the kind is not listed, or `index` is out of range. */
OG_API bool og_op_get_schema(og_context *context, const char *kind, og_op_schema *out_schema);
OG_API bool og_op_get_attr_schema(og_context *context, const char *kind, size_t index,
                                  og_attr_schema *out_schema);

/* The listed kind, or the attribute of one, that has this og_name_id; NULL if there is none. */
OG_API const char *og_name_from_id(og_context *context, int64_t id);

/* Takes the types of a node's results. It is valid while the callback that gets it runs. */
typedef struct og_inference og_inference;

/* The rank and any dimension may be OG_UNKNOWN. If this fails, so does the inference. */
OG_API og_status og_inference_set_output(og_inference *inference, size_t index, og_dtype dtype,
                                         int rank, const int64_t *dims, og_error *err);

/* An op of the caller's. Its callbacks read the node through node.h, attr.h and value.h, keep
 * nothing of it, and change no graph. Several threads may be in them at once. One that fails
 * returns the status, and writes the cause to `err->message`. */
typedef struct og_custom_op {
    size_t struct_size;
    /* Letters, digits and "_.:-", as in the names of attributes and rules. */
    const char *kind;
    /* The most is up to 256, or OG_ANY_COUNT, and by default the fewest. */
    size_t min_inputs, max_inputs;
    /* Each input may have any of these types. The default is float32 alone. */
    size_t dtype_count;
    const og_dtype *dtypes;
    /* The items lie as far apart as the first one's `struct_size` says. */
    size_t attr_count;
    const og_attr_schema *attrs;
    og_fusion fusion;
    /* It does more than give its results. It is never folded, merged, fused, rewritten or dropped,
     * and it keeps its order among such ops. */
    bool has_effects;
    void *state;

    /* Give one of these, or neither for one output. `count_outputs` reads only attributes. */
    size_t output_count;
    size_t (*count_outputs)(void *state, const og_node *node);

    /* Optional. Checks the node, and sets its results' types. One that is not set has the first
     * input's type and shape, broadcast with the others' if the op is elementwise. Ranks and
     * dimensions may be unknown; once all the inputs' are known, the results' must be. */
    og_status (*infer)(void *state, const og_node *node, og_inference *inference, og_error *err);

    /* Give one of the last three. All shapes are fixed by then. */

    /* Fills the outputs. Tensors are dense, row-major and aligned for their types, and no output
     * overlaps another tensor. An absent input is NULL. Unless the op has effects, this is not
     * called if all outputs are empty, and is called ahead of any run if all inputs are constant.
     */
    og_status (*kernel)(void *state, const og_node *node, const void *const *inputs,
                        void *const *outputs, og_error *err);

    /* For an elementwise op, which has 1 to 8 inputs, one output, and no graph among its
     * attributes. Computes any `count` of the elements, from inputs that are already broadcast.
     * Otherwise the arrays are as for a kernel. */
    void (*map)(void *state, const og_node *node, size_t count, const void *const *inputs,
                void *output);

    /* Builds a value of the same type and shape for each output. */
    og_status (*expand)(void *state, const og_node *node, og_rewriter *rewriter, og_value **outputs,
                        og_error *err);
} og_custom_op;

/* All that `op` points to is copied, except `state`. A kind that exists is OG_INVALID_ARGUMENT. */
OG_API OG_NODISCARD og_status og_register_op(og_context *context, const og_custom_op *op,
                                             og_error *err);

#ifdef __cplusplus
}
#endif

#endif
