/* An op is one row that holds all its facts. It is a view (its outputs are its first input under
 * other strides), a primitive (it has a reference kernel) or a composite (it expands into other
 * ops), or else it is dynamic (ir/dynamic.h): exactly one of `view`, `reference`, `expand` and
 * `run` is set. */
#ifndef OG_IR_OP_H
#define OG_IR_OP_H

#include "ir/attr.h"
#include "opgraph/registry.h"

#include <limits.h>
#include <stdatomic.h>

typedef struct og_builder og_builder;
typedef struct og_dynamic_args og_dynamic_args;

enum { OG_MAX_TYPED_INPUTS = 6, OG_USUAL_OUTPUTS = 5, OG_MAX_OP_ATTRS = 10, OG_VARIADIC = INT_MAX };

/* A node has no more inputs, nor outputs. */
enum { OG_MAX_PORTS = 1 << 24 };

#define OG_INPUT_BIT(index) (1U << (index))

typedef enum og_trait {
    /* Each output element depends only on the inputs, broadcast NumPy style, at its own index. */
    OG_TRAIT_ELEMENTWISE = 1 << 0,
    /* A view that keeps all elements in their row-major order. */
    OG_TRAIT_RESHAPE = 1 << 1,
    /* The kernel reads no input's elements, so the op folds as soon as the types are static. */
    OG_TRAIT_READS_ONLY_TYPES = 1 << 2,
    /* A composite that no engine or rule gets to see: it expands as soon as its shape inputs are
     * known, even if shapes are not yet static. */
    OG_TRAIT_INLINE = 1 << 3,
    /* Made by the compiler, and in no file format. */
    OG_TRAIT_INTERNAL = 1 << 4,
    /* It does more than give its results, so its nodes are pinned. */
    OG_TRAIT_EFFECT = 1 << 5,
    /* It overwrites its first input with its second. The planner does that, so it needs no kernel.
     */
    OG_TRAIT_WRITES = 1 << 6,
    /* Its types are its whole point, so a graph's default types do not apply. */
    OG_TRAIT_OWN_TYPES = 1 << 7,
    /* As for elementwise ops, a user's result has its axes in memory as the first input has. */
    OG_TRAIT_KEEPS_LAYOUT = 1 << 8,
    /* A caller registered it (ops/custom.h). Each input may have any of the first one's types, and
     * its kernel needs aligned tensors. */
    OG_TRAIT_CUSTOM = 1 << 9,
    /* Each input, of any number, may have any of the types that are listed for the first. */
    OG_TRAIT_MIXED_TYPES = 1 << 10,
    /* Its results' declared lengths are parameters, so they hold even where shapes are overridden.
     */
    OG_TRAIT_SHAPED_BY_RESULTS = 1 << 11,
    /* An input may be a sequence or an optional of its listed types, and inference checks which. */
    OG_TRAIT_CONTAINERS = 1 << 12,
    /* A composite whose expansion may draw random numbers, so equal nodes are not merged. */
    OG_TRAIT_MAY_DRAW = 1 << 13
} og_trait;

/* What a reference kernel works on. Types are static and are read from the node. Tensors are dense
 * and row-major, at any alignment; absent ones are NULL. og_node_has_work holds. */
typedef struct og_kernel_args {
    const og_node *node;
    const void *const *inputs;
    void *const *outputs;
    const atomic_bool *cancel; /* may be NULL */
    atomic_ullong *draws;      /* counts the calls of random kernels; NULL while folding */
} og_kernel_args;

/* A kernel whose work outgrows its tensors gives up, with any result, once this is so. */
static inline bool og_is_cancelled(const og_kernel_args *args) {
    return args->cancel != NULL && atomic_load_explicit(args->cancel, memory_order_relaxed);
}

/* Where a view's elements lie among its input's. */
typedef struct og_view {
    int64_t offset;
    int64_t strides[OG_MAX_RANK];
} og_view;

typedef struct og_op_def {
    const char *name;
    /* The first `min` inputs or outputs must be present, and so must all of a variadic op's. */
    struct {
        int min, max;
    } inputs, outputs;
    /* The types that each input may have. 0 means "the same type as the first input". */
    og_dtypes dtypes[OG_MAX_TYPED_INPUTS];
    const og_dtypes *listed_dtypes; /* optional, in their place: one for each of `inputs.max` */
    /* Read these through og_attr_spec_at. A row has one or the other. */
    og_attr_spec attrs[OG_MAX_OP_ATTRS];
    const og_attr_spec *listed_attrs; /* any number, ending in one without a name */
    /* The inputs whose values decide the outputs' shapes. Where one is not constant, the plan's
     * stage ends. Inference finds a known one's elements in og_value.data. */
    unsigned shape_inputs;
    unsigned optional_inputs; /* of a variadic op: those that may be absent all the same */
    unsigned traits;
    og_fusion fusion; /* only where og_fusion_of cannot tell from the rest */
    /* Facts for a family of rows that share their functions. */
    const void *detail;

    /* Optional: how many outputs the attributes, which have been checked, call for; 0 if they leave
     * that open. */
    int (*output_count)(const og_node *node);

    /* Optional: the axis that goes innermost in a user's result of this rank, if it has no strides
     * declared; negative to leave it. */
    int (*innermost_axis)(const og_node *node, int rank);

    /* Checks the node and sets a type for each of its output slots. Counts, input types and
     * attribute kinds have been checked. Any rank or dimension may be unknown; but if all inputs
     * are static and all shape inputs known, the outputs must be static. It may read
     * what the user declared of the outputs. */
    og_status (*infer)(const og_node *node, og_type *outputs, og_error *err);

    /* The rest see only nodes that passed inference and have static types. */

    /* Describes one output, given the first input's strides. False if it takes a copy, which is
     * never so for a dense input. */
    bool (*view)(const og_node *node, int output, const int64_t *input_strides, og_view *out_view);
    /* Plain, obviously right, and accumulating in double. Fails only on bad data, such as an index
     * out of range. */
    og_status (*reference)(const og_kernel_args *args, og_error *err);
    /* Builds a value of the same type for each present output. */
    void (*expand)(og_builder *b, const og_node *node, og_value **outputs);
    /* Optional: twice the multiply-adds of a matrix product or convolution. */
    double (*flops)(const og_node *node);
    /* For any other kernel whose work outgrows its tensors: about the most steps that it takes. */
    double (*steps)(const og_node *node);

    /* These come before types are static. */

    /* Optional: sets the type of one of a subgraph's own inputs, which comes as it was declared. */
    void (*subgraph_input)(const og_node *node, int index, og_type *type);
    /* Optional: builds values for the outputs if the inputs' producers make the node needless. */
    bool (*shortcut)(og_builder *b, const og_node *node, og_value **outputs);
    /* Computes a dynamic op. Errors leave out the node's name. */
    og_status (*run)(og_dynamic_args *args, og_error *err);
} og_op_def;

static inline og_fusion og_fusion_of(const og_op_def *op) {
    if (op->traits & OG_TRAIT_ELEMENTWISE)
        return OG_FUSION_ELEMENTWISE;
    return op->view != NULL ? OG_FUSION_INJECTIVE : op->fusion;
}

/* For going through a row's attributes from 0 on: NULL just after the last. */
static inline const og_attr_spec *og_attr_spec_at(const og_op_def *op, size_t index) {
    if (op->listed_attrs == NULL && index == OG_MAX_OP_ATTRS)
        return NULL;
    const og_attr_spec *spec = (op->listed_attrs != NULL ? op->listed_attrs : op->attrs) + index;
    return spec->name != NULL ? spec : NULL;
}

/* NULL if the row has no such attribute. */
const og_attr_spec *og_attr_spec_of(const og_op_def *op, const char *name);

#endif
