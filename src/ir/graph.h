/* The graph: nodes in a list, and the values that link them, each with the list of its uses.
 * Everything lives in the graph's arena, so nothing is freed until the graph is.
 *
 * A user's graph and the copies that the compiler works on are the same structure. The functions
 * here check nothing: a user's graph is changed only through src/graph/. */
#ifndef OG_IR_GRAPH_H
#define OG_IR_GRAPH_H

#include "base/index.h"
#include "base/storage.h"
#include "ir/intern.h"
#include "ir/op.h"
#include "opgraph/value.h"

/* One reading of a value: a node's input, or an output of the graph. */
typedef struct og_use {
    og_value *value; /* NULL for an absent optional input */
    og_node *node;   /* NULL for an output of the graph */
    struct og_use *next, **link;
} og_use;

/* Values and nodes are kept small, since a graph may have millions. */
struct og_value {
    og_entry uid; /* first, so that the one leads to the other */
    og_graph *graph;
    const og_type *type;     /* interned */
    const og_type *declared; /* as much of it as the user gave; interned */
    /* NULL for dense and row-major. While compiling, only the inputs have any. */
    const int64_t *strides;
    const char *name;  /* may be NULL */
    og_node *producer; /* NULL for inputs and for constants with data */
    og_node *writer;   /* the node that overwrites it in place; may be NULL */
    og_use *uses;
    /* A constant has a key that stands for its bytes. Either its `data` is at hand, dense and at
     * any alignment, or it is deferred: its producer computes it from constants, when needed. In a
     * user's graph, a small result may have data for inference to read, but no key. */
    og_key key;
    const void *data;
    int position; /* among its producer's outputs, or else the graph's inputs or constants */
    int index;    /* below the graph's value_count, for side tables */
    int version;  /* of a variable; -1 for any other value */
    unsigned output_uses : 24; /* how many outputs of the graph it is */
    unsigned role : 2;         /* an og_role */
    bool has_declared_strides : 1, is_by_value : 1;
    bool never_varies : 1; /* in a user's graph: a constant, or computed from constants alone */
    bool is_described : 1; /* by the user, and not just named by an op */
    bool removed : 1;
};

enum { OG_MAX_OUTPUT_USES = (1 << 24) - 1 };

/* The nodes of the user's graph that a compiled node stands for. */
typedef struct og_source {
    const og_node *node;
    const struct og_source *next;
} og_source;

/* The far end of a control edge. Each of the two nodes lists the other. */
typedef struct og_control {
    og_node *node;
    struct og_control *next;
    bool runs_first;
} og_control;

struct og_node {
    og_entry id; /* first, likewise. Without `has_id`, it counts the nodes added before. */
    og_graph *graph;
    const og_op_def *op;
    const char *name; /* may be NULL */
    og_attrs attrs;
    /* What the node's subgraphs read from outside follows the op's own inputs: the last
     * `capture_count` inputs are passed as the last inputs of each subgraph. So use lists,
     * ordering and dead code need not look inside. */
    og_use *inputs;
    og_value **outputs; /* NULL for an absent optional output */
    int input_count, capture_count, output_count;
    int index; /* below the graph's node_slots, for side tables */
    og_node *previous, *next;
    union {
        uint64_t order; /* in a user's graph, it rises along the list */
        int generation; /* while compiling: how many custom rules and expansions led to it */
    };
    og_control *controls;
    const og_source *sources;
    int partition;
    uint8_t compute_dtype; /* an og_dtype; may be unset */
    /* It has effects, or is at an end of a control edge: it is never folded, merged, rewritten,
     * fused or dropped, and it keeps its place among the other pinned nodes. */
    bool pinned;
    bool removed;
    bool has_id : 1, is_internal : 1;
    bool is_reserved : 1; /* for an engine that wants it as it is, so no built-in rule touches it */
    bool is_marked : 1;   /* for a search, which clears it again */
    bool sums_exactly : 1;    /* its floats are whole and its sums fit them, so nothing may round */
    bool keeps_precision : 1; /* its operands stay float32, whatever the session's precision */
};

typedef struct og_graph_input {
    og_value *value;
    const og_literal *fallback; /* what it is when the caller gives nothing; may be NULL */
} og_graph_input;

typedef struct og_graph_output {
    og_use use;
    const char *name;    /* NULL for the value's */
    const og_type *hint; /* a shape for listing only; interned */
} og_graph_output;

struct og_graph {
    og_arena *arena;
    og_graph *root; /* itself, unless it is a subgraph */
    og_node *first, *last;
    int node_count, node_slots, value_count;
    OG_ARRAY(og_graph_input) inputs;
    OG_ARRAY(og_graph_output *) outputs;
    OG_ARRAY(og_value *) constants; /* with data; NULL where one was removed */

    /* Only in a user's graph. */
    struct og_editor *editor;
    og_graph_options options;
    og_index uids, ids;

    /* Only in a root. */
    const struct og_context *context; /* of a user's, for ops that look up custom ones */
    og_map types, byte_strings, symbol_dims;
    OG_ARRAY(const char *) symbols;
    OG_ARRAY(og_storage *) storages; /* all that constants point into; the graph holds them */
};

#define OG_FOR_NODES(node, graph)                                                                  \
    for (og_node * (node) = (graph)->first; (node); (node) = (node)->next)
#define OG_FOR_USES(use, value) for (og_use * (use) = (value)->uses; (use); (use) = (use)->next)

/* Making things. Each returns NULL or false if there is no memory. Names are borrowed. */

og_graph *og_ir_create(og_arena *arena);
og_graph *og_ir_create_subgraph(const og_graph *outer);

/* A value that nothing produces yet. */
og_value *og_ir_add_value(og_graph *graph, const og_type *type, const char *name);

/* `data` is borrowed, and must stay at its address, unchanged, for as long as the model lives. */
og_value *og_ir_add_constant(og_graph *graph, const og_literal *literal, const char *name);

og_value *og_ir_add_input(og_graph *graph, const og_type *type, const char *name);
og_graph_output *og_ir_add_output(og_graph *graph, og_value *value, const char *name);

/* Adds a node whose inputs and outputs are all absent, before `before` or, if that is NULL, at the
 * end. `attrs` is borrowed. */
og_node *og_ir_add_node(og_graph *graph, const og_op_def *op, og_attrs attrs, int input_count,
                        int output_count, og_node *before);

/* Gives absent inputs to a node that was added without any. */
OG_NODISCARD bool og_ir_add_ports(og_graph *graph, og_node *node, int own_count, int capture_count);

OG_NODISCARD bool og_ir_add_control(og_graph *graph, og_node *first, og_node *then);

/* Editing. None of these can fail, and none infers types again. */

/* `value` may be NULL. */
void og_use_set(og_use *use, og_value *value);
void og_ir_set_output(og_node *node, int index, og_value *value);
void og_ir_replace_uses(og_value *old, og_value *replacement);

/* Takes the node out of the list and out of its inputs' use lists. Its `next` stays valid. */
void og_ir_remove_node(og_graph *graph, og_node *node);

/* Whether its op has any, or an op in one of its subgraphs. */
bool og_has_effects(const og_node *node);

/* Whether the node is neither pinned nor read, and has no effects. */
bool og_node_is_dead(const og_node *node);
void og_ir_remove_dead_nodes(og_graph *graph);

/* Puts the nodes in dependency order, keeping the present order where it can. A cycle is an error
 * that names its nodes, and leaves the order as it was. */
OG_NODISCARD og_status og_ir_sort(og_graph *graph, og_error *err);

/* Checking. Errors name the node. */

/* Checks what needs no types against the op's row: the ports that are present, and the attributes.
 * These two leave out the node's name. */
OG_NODISCARD og_status og_node_check(const og_node *node, og_error *err);

/* For a node that passed that: checks its inputs' types, and gives one for each output slot. */
OG_NODISCARD og_status og_node_infer_types(const og_node *node, og_type *out_types, og_error *err);

/* Both of those, after which it sets its outputs' types. */
OG_NODISCARD og_status og_node_infer(og_graph *graph, og_node *node, og_error *err);

/* Checks that links, use lists and order agree with each other, and that every value that is read
 * is an input, a constant or the output of an earlier node. */
OG_NODISCARD og_status og_ir_verify(const og_graph *graph, og_error *err);

/* "node 'name' (Op)", or "node 7 (Op)" by its id, or "node #7 (Op)" by when it was added. A
 * compiled node goes by its first source. */
og_text og_node_text(const og_node *node);

/* In decimal, and signed if the graph's ports go by uid. */
og_text og_uid_text(const og_graph *graph, uint64_t uid);

/* "tensor 'name'", or "tensor 7" by its uid. */
og_text og_value_text(const og_value *value);

/* Reading. */

/* NULL if the input is absent or `index` is past the op's own inputs. */
static inline og_value *og_input(const og_node *node, int index) {
    return index < node->input_count - node->capture_count ? node->inputs[index].value : NULL;
}

static inline og_value *og_output(const og_node *node, int index) {
    return index < node->output_count ? node->outputs[index] : NULL;
}

/* For inputs and outputs that are present. */
static inline const og_type *og_input_type(const og_node *node, int index) {
    return node->inputs[index].value->type;
}

static inline const og_type *og_output_type(const og_node *node, int index) {
    return node->outputs[index]->type;
}

static inline bool og_is_constant(const og_value *value) {
    return og_key_is_set(value->key);
}

static inline bool og_is_elementwise(const og_node *node) {
    return (node->op->traits & OG_TRAIT_ELEMENTWISE) != 0;
}

static inline bool og_is_rewritable(const og_node *node) {
    return !node->pinned && !node->is_reserved;
}

static inline bool og_is_write(const og_node *node) {
    return (node->op->traits & OG_TRAIT_WRITES) != 0;
}

/* Whether the use is the variable that its node overwrites. */
static inline bool og_is_write_target(const og_use *use) {
    return use->node != NULL && og_is_write(use->node) && use == use->node->inputs;
}

static inline bool og_is_graph_input(const og_value *value) {
    return value->role != OG_ROLE_RESULT && !og_is_constant(value);
}

static inline const char *og_output_name(const og_graph_output *output) {
    return output->name != NULL ? output->name : output->use.value->name;
}

/* The type to which an input of `dtype` is converted before the op of a user's node sees it. */
og_dtype og_converted_dtype(const og_node *node, int index, og_dtype dtype);

/* Whether the node only stands for deferred constants. */
bool og_node_is_constant(const og_node *node);

/* Whether the input is present, and its value decides the node's shapes. */
static inline bool og_is_shape_input(const og_node *node, int index) {
    return index < 32 && (node->op->shape_inputs & OG_INPUT_BIT(index)) != 0 &&
           og_input(node, index) != NULL;
}

bool og_shape_inputs_known(const og_node *node);

/* The node that is the value's only reader; NULL if there are others or it is a graph output. */
og_node *og_sole_reader(const og_value *value);

#endif
