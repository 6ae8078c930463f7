/* Expansions take only fixed shapes. So a node with open dimensions is expanded twice, with trial
 * lengths in their place. If the two graphs differ only in constants that are products of those
 * lengths, these are computed from the inputs' shapes, and the graph holds for any length. */
#include "formats/onnx/export/trial.h"

#include "base/arith.h"

#include <math.h>

enum { MAX_OPEN_LENGTHS = 8, TRIALS = 2 };

/* Too long to be folded. The first are primes, so that products come apart again; the second have
 * the other order and parity. */
static const int64_t trial_lengths[TRIALS][MAX_OPEN_LENGTHS] = {
    {67, 71, 73, 79, 83, 89, 97, 101}, {174, 170, 166, 158, 154, 150, 138, 134}};

static void give_up(og_trial *t) {
    if (t->b.status == OG_OK)
        t->b.status = og_fail(&t->cause, OG_UNSUPPORTED,
                              "it can be said in standard ops only for fixed shapes");
}

static void set_type(og_trial *t, og_value *value, const og_type *type) {
    const og_type *interned = og_intern_type(t->b.graph, type);
    if (og_trial_need(t, interned != NULL))
        value->type = interned;
}

static void set_length(og_trial *t, int input, int axis, int64_t length) {
    og_type type = *og_input_type(&t->node, input);
    type.dims[axis] = length;
    if (t->b.status == OG_OK)
        set_type(t, t->node.inputs[input].value, &type);
}

/* Whether the op takes its inputs' types. If so, the results get theirs. */
static bool infers(og_trial *t) {
    const og_node *node = &t->node;
    og_type *types = og_build_alloc(&t->b, (size_t)node->output_count, sizeof *types);
    if (types == NULL || og_node_infer_types(node, types, NULL) != OG_OK)
        return false;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            set_type(t, node->outputs[i], &types[i]);
    return true;
}

/* Where each open length first occurs. */
typedef struct open_lengths {
    int count;
    struct {
        int input, axis;
    } items[MAX_OPEN_LENGTHS];
} open_lengths;

/* An open dimension gets a length of its own, unless the op needs it to equal an earlier one. */
static void try_lengths_at(og_trial *const *trials, open_lengths *open, int input, int axis) {
    int which = open->count < MAX_OPEN_LENGTHS ? open->count : -1;
    for (; which >= 0; which--) {
        set_length(trials[0], input, axis, trial_lengths[0][which]);
        if (infers(trials[0]))
            break;
    }
    if (which < 0) {
        give_up(trials[0]);
        return;
    }
    set_length(trials[1], input, axis, trial_lengths[1][which]);
    if (which == open->count) {
        open->items[which].input = input;
        open->items[open->count++].axis = axis;
    }
}

static void try_lengths(const og_node *node, og_trial *const *trials, open_lengths *open) {
    for (int i = 0; i < node->input_count; i++) {
        const og_type *type = node->inputs[i].value ? og_input_type(node, i) : &(og_type){0};
        if (type->rank == OG_RANK_UNKNOWN)
            give_up(trials[0]);
        for (int axis = 0; axis < type->rank && trials[0]->b.status == OG_OK; axis++)
            if (!og_dim_is_known(type->dims[axis]))
                try_lengths_at(trials, open, i, axis);
    }
    for (int k = 0; k < TRIALS; k++) {
        og_trial *t = trials[k];
        bool is_static = infers(t);
        for (int i = 0; i < node->output_count && is_static; i++)
            is_static = node->outputs[i] == NULL || og_type_is_static(og_output_type(&t->node, i));
        if (!is_static)
            give_up(t);
    }
}

/* The number that was `first` in one trial and `second` in the other, as a list of one. */
static og_value *build_product(og_trial *t, const open_lengths *open, double first, double second) {
    og_builder *b = &t->b;
    og_value *product = NULL;
    for (int i = 0; i < open->count && first != second && first != 0; i++) {
        const int axis = open->items[i].axis;
        while (fmod(first, (double)trial_lengths[0][i]) == 0) {
            og_value *length =
                og_build(b, &og_op_shape, OG_IN(t->node.inputs[open->items[i].input].value),
                         OG_ATTRS(OG_INT_ATTR("start", axis), OG_INT_ATTR("end", axis + 1)));
            product = product != NULL ? og_build_binary(b, &og_op_mul, product, length) : length;
            first /= (double)trial_lengths[0][i];
            second /= (double)trial_lengths[1][i];
        }
    }
    if (first != second || first != trunc(first) || fabs(first) > (double)OG_MAX_ELEMENTS)
        give_up(t);
    if (b->status != OG_OK)
        return NULL;
    return product != NULL ? og_build_scaled(b, product, first)
                           : og_build_ints(b, &(int64_t){(int64_t)first}, 1);
}

/* Has `use` compute its constant, if that differs from the other trial's. */
static void open_constant(og_trial *t, const open_lengths *open, og_use *use,
                          const og_value *other) {
    const og_value *own = use->value;
    if (own == NULL || own->producer != NULL || !og_is_constant(own) ||
        (og_key_equal(own->key, other->key) && og_same_type(own->type, other->type)))
        return;
    const og_type *type = own->type;
    const int count = type->rank <= 1 ? (int)og_min(og_type_count(type), OG_SMALL_CONSTANT) : 0;
    if (!og_same_type(type, other->type) || count != og_type_count(type)) {
        give_up(t);
        return;
    }
    og_value *parts[OG_SMALL_CONSTANT] = {0};
    for (int i = 0; i < count; i++)
        parts[i] = build_product(t, open, og_load_double(own->data, type->dtype, i),
                                 og_load_double(other->data, type->dtype, i));
    og_value *list = type->rank == 0 ? og_build_reshape(&t->b, parts[0], 0, type->dims)
                                     : og_build(&t->b, &og_op_concat, (og_values){parts, count},
                                                OG_ATTRS(OG_INT_ATTR("axis", 0)));
    og_value *computed = og_build_cast(&t->b, list, type->dtype);
    if (computed != NULL)
        og_use_set(use, computed);
}

static void open_result(og_trial *t, const open_lengths *open, og_value *own,
                        const og_value *other) {
    og_type type = *own->type;
    for (int axis = 0; axis < type.rank; axis++) {
        const og_dim length = type.dims[axis];
        if (length != other->type->dims[axis])
            type.dims[axis] = OG_DIM_UNKNOWN;
        for (int i = 0; i < open->count && length != other->type->dims[axis]; i++)
            if (length == trial_lengths[0][i])
                type.dims[axis] =
                    og_input_type(&t->node, open->items[i].input)->dims[open->items[i].axis];
    }
    set_type(t, own, &type);
    if (!og_key_equal(own->key, other->key)) {
        own->key = (og_key){0};
        own->data = NULL;
    }
}

/* Whether both read the same ports of the same nodes, which were added in the same order. */
static bool is_counterpart(const og_value *own, const og_value *other) {
    if (own == NULL || other == NULL)
        return own == other;
    if (own->producer == NULL || other->producer == NULL)
        return own->producer == other->producer && og_is_constant(own) == og_is_constant(other) &&
               (og_is_constant(own) || own->position == other->position);
    return own->producer->index == other->producer->index && own->position == other->position;
}

/* Padding may go by the remainder of a length, which two trials cannot tell. */
static bool slides_along_open_axis(const og_node *own, const og_node *other) {
    bool slides = false;
    if (og_attr_spec_of(own->op, "strides") != NULL)
        for (int axis = 2; axis < og_output_type(own, 0)->rank; axis++)
            slides |= og_output_type(own, 0)->dims[axis] != og_output_type(other, 0)->dims[axis];
    return slides;
}

static bool does_the_same(const og_node *own, const og_node *other) {
    bool same = other != NULL && own->op == other->op && own->input_count == other->input_count &&
                own->output_count == other->output_count &&
                og_key_equal(og_key_add_attrs((og_key){0}, own->attrs),
                             og_key_add_attrs((og_key){0}, other->attrs));
    for (int i = 0; same && i < own->input_count; i++)
        same = is_counterpart(own->inputs[i].value, other->inputs[i].value);
    return same && !slides_along_open_axis(own, other);
}

/* Makes the first trial's graph hold for the node's own types. */
static void open_graph(const og_node *node, og_trial *t, const og_graph *others,
                       const open_lengths *open) {
    og_graph *graph = t->b.graph;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i].value != NULL)
            set_type(t, graph->inputs.items[i].value, og_input_type(node, i));
    t->known = (og_map){.arena = graph->arena};
    const og_node *other = others->first;
    for (og_node *own = graph->first; own != NULL && t->b.status == OG_OK; own = own->next) {
        if (!does_the_same(own, other)) {
            give_up(t);
            return;
        }
        t->b.before = own;
        for (int i = 0; i < own->input_count; i++)
            open_constant(t, open, &own->inputs[i], other->inputs[i].value);
        for (int i = 0; i < own->output_count; i++)
            if (own->outputs[i] != NULL)
                open_result(t, open, own->outputs[i], other->outputs[i]);
        other = other->next;
    }
    t->b.before = NULL;
    for (size_t i = 0; i < graph->outputs.count && t->b.status == OG_OK; i++) {
        og_use *use = &graph->outputs.items[i]->use;
        if (is_counterpart(use->value, others->outputs.items[i]->use.value))
            open_constant(t, open, use, others->outputs.items[i]->use.value);
        else
            give_up(t);
    }
}

void og_trial_finish_open(og_exporter *e, const og_node *node, og_trial *t) {
    open_lengths open = {0};
    og_trial other;
    og_trial_start(e, node, &other);
    if (!og_trial_need(t, other.b.status == OG_OK))
        return;
    try_lengths(node, (og_trial *[]){t, &other}, &open);
    og_trial_finish(t);
    if (t->b.status == OG_OK)
        og_trial_finish(&other);
    if (og_trial_need(t, other.b.status != OG_NO_MEMORY) && other.b.status != OG_OK)
        give_up(t);
    if (t->b.status == OG_OK)
        open_graph(node, t, other.b.graph, &open);
}
