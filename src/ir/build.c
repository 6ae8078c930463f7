#include "ir/build.h"

bool og_build_check(og_builder *b, og_status status) {
    if (b->status == OG_OK)
        b->status = status;
    return b->status == OG_OK;
}

/* Fails the builder if an allocation did not succeed. */
static bool allocated(og_builder *b, bool succeeded) {
    if (!succeeded && b->status == OG_OK)
        b->status = og_fail_no_memory(b->err);
    return succeeded && b->status == OG_OK;
}

void *og_build_alloc(og_builder *b, size_t count, size_t item_size) {
    void *items = og_arena_alloc(b->graph->arena, count, item_size);
    return allocated(b, items != NULL) ? items : NULL;
}

static void *recall(const og_builder *b, og_key key) {
    return b->known != NULL ? og_map_get(b->known, key) : NULL;
}

static void remember(og_builder *b, og_key key, void *item) {
    if (b->known != NULL && b->status == OG_OK)
        allocated(b, og_map_put(b->known, key, item));
}

og_value *og_build_keyed_constant(og_builder *b, const og_type *type, const void *data,
                                  og_key key) {
    if (b->status != OG_OK)
        return NULL;
    const og_key identity = og_key_add_type(key, type);
    og_value *value = recall(b, identity);
    if (value != NULL)
        return value;
    value = og_ir_add_value(b->graph, type, NULL);
    allocated(b, value != NULL);
    if (value == NULL)
        return NULL;
    value->key = key;
    value->data = data != NULL ? data : value; /* even an empty constant's data is "at hand" */
    remember(b, identity, value);
    return value;
}

static og_value *intern_by_contents(og_builder *b, const og_type *type, const void *data) {
    if (b->status != OG_OK)
        return NULL;
    return og_build_keyed_constant(b, type, data,
                                   og_key_add_bytes((og_key){0}, data, og_type_bytes(type)));
}

og_value *og_build_literal(og_builder *b, const og_literal *literal) {
    return og_build_keyed_constant(b, &literal->type, literal->data, og_literal_key(literal));
}

og_value *og_build_constant(og_builder *b, const og_type *type, const void *data) {
    if (b->status != OG_OK)
        return NULL;
    const void *copy = og_arena_copy(b->graph->arena, data, og_type_bytes(type), 1);
    return allocated(b, copy != NULL) ? intern_by_contents(b, type, copy) : NULL;
}

og_value *og_build_scalar(og_builder *b, og_dtype dtype, double value) {
    uint64_t element = 0;
    og_store_double(&element, dtype, 0, value);
    return og_build_constant(b, &(og_type){.dtype = dtype}, &element);
}

og_value *og_build_ints(og_builder *b, const int64_t *values, int64_t count) {
    return og_build_constant(b, &(og_type){.dtype = OG_I64, .rank = 1, .dims = {count}}, values);
}

/* Inference reads shape inputs, so they cannot stay deferred. */
static void compute_shape_inputs(og_builder *b, const og_node *node) {
    for (int i = 0; i < node->input_count; i++) {
        og_value *input = node->inputs[i].value;
        if (!og_is_shape_input(node, i) || !og_is_constant(input) || input->data != NULL)
            continue;
        const void *elements = NULL;
        if (!og_build_check(
                b, og_evaluate_constant(b->evaluator, input, b->graph->arena, &elements, b->err)))
            return;
        input->data = og_arena_copy(b->graph->arena, elements, og_type_bytes(input->type), 1);
        allocated(b, input->data != NULL);
    }
}

static bool can_fold(const og_node *node) {
    const bool by_types = node->op->traits & OG_TRAIT_READS_ONLY_TYPES;
    for (int i = 0; i < node->input_count; i++) {
        const og_value *input = node->inputs[i].value;
        if (input != NULL && !(by_types ? og_type_is_static(input->type) : og_is_constant(input)))
            return false;
    }
    return !node->pinned && node->op->run == NULL;
}

static bool has_small_outputs(const og_node *node) {
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL && og_type_count(og_output_type(node, i)) > OG_SMALL_CONSTANT)
            return false;
    return true;
}

static void fold_now(og_builder *b, og_node *node, og_value **outputs) {
    void **data = og_build_alloc(b, (size_t)node->output_count, sizeof *data);
    for (int i = 0; data != NULL && i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            data[i] = og_build_alloc(b, og_type_bytes(og_output_type(node, i)), 1);
    if (data == NULL || b->status != OG_OK ||
        !og_build_check(b, og_evaluate_on_constants(b->evaluator, node, data, b->err)))
        return;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            outputs[i] = intern_by_contents(b, og_output_type(node, i), data[i]);
    og_ir_remove_node(b->graph, node);
}

/* Large results get only a key for now. Most are never needed as they are: a plan wants them
 * packed, and another plan finds them already packed under that key. */
static void defer(const og_node *node) {
    og_key key = og_key_add_attrs(og_key_of_text(node->op->name), node->attrs);
    for (int i = 0; i < node->input_count; i++) {
        const og_value *input = node->inputs[i].value;
        key = input == NULL ? og_key_add(key, 0)
                            : og_key_add_type(og_key_add_key(key, input->key), input->type);
    }
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            node->outputs[i]->key =
                og_key_add_type(og_key_add(key, (uint64_t)i), og_output_type(node, i));
}

void og_build_expansion(og_builder *b, const og_node *node, og_value **outputs) {
    const og_node *outer = b->origin;
    b->origin = node;
    node->op->expand(b, node, outputs);
    b->origin = outer;
}

static bool takes_shortcut(og_builder *b, const og_node *node, og_value **outputs) {
    const og_node *outer = b->origin;
    b->origin = node;
    const bool is_taken = node->op->shortcut != NULL && node->op->shortcut(b, node, outputs);
    b->origin = outer;
    return is_taken;
}

/* Infers a new node, and gives the values that stand for its outputs. */
static void finish(og_builder *b, og_node *node, og_value **outputs) {
    if (b->evaluator != NULL && !og_build_check(b, og_check_cancel(b->evaluator->cancel, b->err)))
        return;
    compute_shape_inputs(b, node);
    if (b->status != OG_OK || !og_build_check(b, og_node_infer(b->graph, node, b->err)))
        return;
    const bool is_kept = b->keeps != NULL && b->keeps(b->keeps_state, node);
    const bool folds = !is_kept && can_fold(node);
    const bool inlines =
        !is_kept && (node->op->traits & OG_TRAIT_INLINE) && og_shape_inputs_known(node);
    if (takes_shortcut(b, node, outputs)) {
        og_ir_remove_node(b->graph, node);
    } else if (node->op->expand != NULL && (folds || inlines)) {
        og_build_expansion(b, node, outputs);
        og_ir_remove_node(b->graph, node);
    } else if (folds && has_small_outputs(node)) {
        fold_now(b, node, outputs);
    } else {
        if (folds)
            defer(node);
        for (int i = 0; i < node->output_count; i++)
            outputs[i] = node->outputs[i];
    }
}

/* Equal for nodes that compute the same. */
static og_key node_identity(const og_node *model, og_value *const *inputs) {
    og_key key = og_key_add_attrs(og_key_add((og_key){0}, (uintptr_t)model->op), model->attrs);
    for (int i = 0; i < model->input_count; i++)
        key = og_key_add(key, (uintptr_t)inputs[i]);
    for (int i = 0; i < model->output_count; i++)
        key =
            og_key_add(key, model->outputs[i] != NULL ? (uintptr_t)model->outputs[i]->declared : 1);
    return key;
}

static bool is_pinned(const og_builder *b, const og_node *model) {
    return model->pinned || (b->origin != NULL && b->origin->pinned) || og_has_effects(model);
}

static og_node *add_node(og_builder *b, const og_node *model, og_value *const *inputs) {
    og_node *node = og_ir_add_node(b->graph, model->op, model->attrs, model->input_count,
                                   model->output_count, b->before);
    allocated(b, node != NULL);
    if (node == NULL)
        return NULL;
    node->capture_count = model->capture_count;
    node->sources = model->sources;
    node->is_internal = model->is_internal;
    node->is_reserved = model->is_reserved;
    node->sums_exactly = model->sums_exactly;
    node->keeps_precision = model->keeps_precision;
    node->partition = (b->origin != NULL ? b->origin : model)->partition;
    node->generation = b->origin != NULL ? b->origin->generation : 0;
    node->pinned = is_pinned(b, model);
    for (int i = 0; i < node->input_count; i++)
        og_use_set(&node->inputs[i], inputs[i]);
    for (int i = 0; i < node->output_count; i++) {
        if (model->outputs[i] == NULL)
            continue;
        og_value *output = og_ir_add_value(b->graph, og_untyped, model->outputs[i]->name);
        if (!allocated(b, output != NULL))
            return NULL;
        output->declared = model->outputs[i]->declared;
        og_ir_set_output(node, i, output);
    }
    return node;
}

/* `source` is the user's node that `model` is, if it is one. */
static void build(og_builder *b, const og_node *model, const og_node *source,
                  og_value *const *inputs, og_value **outputs) {
    const bool may_merge =
        b->known != NULL && !is_pinned(b, model) && !(model->op->traits & OG_TRAIT_MAY_DRAW);
    const og_key identity = may_merge ? node_identity(model, inputs) : (og_key){0};
    og_value **results = may_merge ? recall(b, identity) : NULL;
    if (results == NULL && b->status == OG_OK) {
        results = og_build_alloc(b, (size_t)model->output_count, sizeof(og_value *));
        og_source *link = source != NULL ? og_build_alloc(b, 1, sizeof *link) : NULL;
        og_node *node = results != NULL ? add_node(b, model, inputs) : NULL;
        if (node != NULL && link != NULL) {
            link->node = source;
            node->sources = link;
        }
        if (node != NULL)
            finish(b, node, results);
        if (may_merge)
            remember(b, identity, results);
    }
    for (int i = 0; i < model->output_count; i++)
        outputs[i] = b->status == OG_OK && results != NULL ? results[i] : NULL;
}

/* What the compiler's own nodes are made from, but for the attributes and outputs. */
static og_node internal_model(const og_builder *b, const og_op_def *op, int input_count) {
    return (og_node){.op = op,
                     .input_count = input_count,
                     .is_internal = true,
                     .sources = b->origin != NULL ? b->origin->sources : NULL};
}

og_value *og_build(og_builder *b, const og_op_def *op, og_values inputs, og_attrs attrs) {
    og_value unnamed = {.declared = og_untyped}, *present = &unnamed, *result = NULL;
    og_node model = internal_model(b, op, inputs.count);
    model.outputs = &present;
    model.output_count = 1;
    if (allocated(b, og_attrs_copy(b->graph->arena, attrs, &model.attrs)))
        build(b, &model, NULL, inputs.items, &result);
    return result;
}

og_value **og_build_outline(og_builder *b, const og_outline *outline) {
    og_value unnamed = {.declared = og_untyped};
    og_node model = internal_model(b, outline->op, outline->inputs.count);
    model.attrs = outline->attrs;
    model.capture_count = outline->capture_count;
    model.output_count = outline->output_count;
    model.outputs = og_build_alloc(b, (size_t)model.output_count, sizeof(og_value *));
    if (model.outputs == NULL)
        return NULL;
    for (int i = 0; i < model.output_count; i++)
        model.outputs[i] = &unnamed;
    build(b, &model, NULL, outline->inputs.items, model.outputs);
    return b->status == OG_OK ? model.outputs : NULL;
}

og_value **og_build_outputs(og_builder *b, const og_op_def *op, og_values inputs, og_attrs attrs,
                            int capture_count, int output_count) {
    og_outline outline = {op, inputs, .capture_count = capture_count, .output_count = output_count};
    if (!allocated(b, og_attrs_copy(b->graph->arena, attrs, &outline.attrs)))
        return NULL;
    return og_build_outline(b, &outline);
}

void og_build_copy(og_builder *b, const og_node *model, og_value *const *inputs,
                   og_value **outputs) {
    build(b, model, model->sources == NULL ? model : NULL, inputs, outputs);
}

og_value *og_image_of(og_builder *b, og_value *const *images, const og_value *value) {
    if (value == NULL)
        return NULL;
    if (images[value->index] != NULL || value->data == NULL)
        return images[value->index];
    return og_build_keyed_constant(b, value->type, value->data, value->key);
}

void og_build_image(og_builder *b, const og_node *node, og_value **images) {
    og_value **ports =
        og_build_alloc(b, (size_t)node->input_count + node->output_count, sizeof(og_value *));
    if (ports == NULL)
        return;
    for (int i = 0; i < node->input_count; i++)
        ports[i] = og_image_of(b, images, node->inputs[i].value);
    og_value **outputs = ports + node->input_count;
    og_build_copy(b, node, ports, outputs);
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            images[node->outputs[i]->index] = outputs[i];
}
