/* Rewrites a copy of the graph as a plan says, in the forms that runtimes recognise:
 *
 *   static    op(Dequantize(Quantize(x)), Dequantize(int8 weights), Dequantize(int32 bias))
 *   dynamic   Cast(MatMulInteger(DynamicQuantize(x), int8 weights)) * (both scales)
 *   int4      op(x, Dequantize(int4 weights, by blocks))
 *   a table   Cast(Gather(int8 rows)) * Gather(scales) */
#include "quantize_plan.h"

#include "text.h"

#include <math.h>

/* After a failure every step does nothing, and gives NULL. */
typedef struct builder {
    const plan *todo;
    og_graph *graph;
    heap memory;
    og_value **rounded; /* for each activation, the value that its readers take */
    og_value **stored;  /* for each layer, the constant with its codes */
    bool has_failed;
    og_error *err;
} builder;

typedef struct operands {
    size_t count;
    og_value *const *values;
} operands;

typedef struct attributes {
    size_t count;
    const og_attr *items;
} attributes;

#define LIST(type, ...)                                                                            \
    {                                                                                              \
        sizeof((type[]){__VA_ARGS__}) / sizeof(type), (type[]) {                                   \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define IN(...) ((operands)LIST(og_value *, __VA_ARGS__))
#define WITH(...) ((attributes)LIST(og_attr, __VA_ARGS__))
#define PLAIN ((attributes){0})
#define TRY(b, call) ((b)->has_failed = (b)->has_failed || (call) != OG_OK)

static void *take(builder *b, int64_t count, size_t size) {
    void *memory = heap_take(&b->memory, (size_t)count, size, b->err);
    b->has_failed |= memory == NULL;
    return memory;
}

/* A name for what is derived from `base`. Saving tells equal names apart. */
static phrase derived(const og_value *base, const char *suffix) {
    phrase name = {0};
    if (base != NULL)
        append(name.text, sizeof name.text, "%.500s_%s", value_info(base).name, suffix);
    return name;
}

static og_value *add_value(builder *b, const og_value *base, const char *suffix,
                           og_value_desc desc) {
    const phrase name = derived(base, suffix);
    og_value *value = NULL;
    desc.struct_size = sizeof desc;
    desc.name = name.text;
    TRY(b, og_graph_add_value(b->graph, &desc, &value, b->err));
    return value;
}

/* A copy of `count` elements; a count of 0 stands for a scalar. */
static og_value *add_vector(builder *b, const og_value *base, const char *suffix, og_dtype dtype,
                            int64_t count, const void *data) {
    return add_value(b, base, suffix,
                     (og_value_desc){.role = OG_ROLE_CONSTANT,
                                     .dtype = dtype,
                                     .rank = count > 0,
                                     .dims = &count,
                                     .data = data});
}

static og_value *add_op(builder *b, const og_value *base, const char *suffix, const char *kind,
                        operands inputs, attributes attrs) {
    og_value *result = add_value(b, base, suffix, (og_value_desc){0});
    const og_op_desc op = {sizeof op,
                           kind,
                           inputs.count,
                           inputs.values,
                           .attr_count = attrs.count,
                           .attrs = attrs.items,
                           .output_count = 1,
                           .outputs = &result};
    TRY(b, og_graph_add_op(b->graph, &op, NULL, b->err));
    return b->has_failed ? NULL : result;
}

/* The replacement takes over the name and the declared shape. */
static void replace_result(builder *b, og_node *node, og_value *replacement) {
    og_value *old = og_node_output(node, 0);
    og_value_desc desc = {sizeof desc};
    TRY(b, og_value_get_desc(old, &desc, b->err));
    desc.has_uid = false;
    TRY(b, og_value_set_desc(replacement, &desc, b->err));
    TRY(b, og_value_replace_uses(old, replacement, b->err));
}

/* Built once for all the readers of an activation. A dynamic one is given as its bytes. */
static og_value *rounded_input(builder *b, const layer *each, const og_node *node, size_t index) {
    const activation *tensor = layer_input(b->todo, each, index);
    og_value **built = &b->rounded[tensor - b->todo->activations];
    og_value *x = og_node_input(node, index);
    const og_value *base = tensor->value;
    if (*built != NULL)
        return *built;
    if (tensor->factors != NULL)
        x = add_op(
            b, base, "balanced", "Mul",
            IN(x, add_vector(b, base, "factors", OG_F32, tensor->channel_count, tensor->factors)),
            PLAIN);
    if (b->todo->mode == DYNAMIC_INT8) {
        og_value *results[] = {add_value(b, base, "quantized", (og_value_desc){0}),
                               add_value(b, base, "scale", (og_value_desc){0}),
                               add_value(b, base, "zero_point", (og_value_desc){0})};
        const og_op_desc op = {sizeof op, "DynamicQuantizeLinear", 1,
                               &x,        .output_count = 3,       .outputs = results};
        TRY(b, og_graph_add_op(b->graph, &op, NULL, b->err));
        return *built = b->has_failed ? NULL : results[0];
    }
    og_value *scale = add_vector(b, base, "scale", OG_F32, 0, &tensor->scale);
    og_value *zero = add_vector(b, base, "zero_point", OG_U8, 0, &tensor->zero_point);
    x = add_op(b, base, "quantized", "QuantizeLinear", IN(x, scale, zero), PLAIN);
    return *built = add_op(b, base, "dequantized", "DequantizeLinear", IN(x, scale, zero), PLAIN);
}

/* A matrix gets them as [depth, channels], whatever its own weights' order. */
static og_value *add_codes(builder *b, const layer *each) {
    const weights *w = &each->weights;
    const codes *own = each->codes;
    const og_value_info source = value_info(w->source);
    const int64_t by_rows[] = {w->channels, w->depth}, by_columns[] = {w->depth, w->channels};
    const int64_t *dims = source.rank > 2 ? source.dims : own->is_by_columns ? by_columns : by_rows;
    og_value **stored = &b->stored[own->index];
    if (*stored == NULL)
        *stored = add_value(b, w->source, "quantized",
                            (og_value_desc){.role = OG_ROLE_CONSTANT,
                                            .dtype = has_nibbles(b->todo, each) ? OG_I4 : OG_I8,
                                            .rank = source.rank,
                                            .dims = dims,
                                            .data = own->elements,
                                            .borrows_data = true});
    if (own->is_by_columns == (each->kind == LAYER_MATRIX))
        return *stored;
    return add_op(b, w->source, "transposed", "Transpose", IN(*stored),
                  WITH(OG_INTS_ATTR("perm", ((int64_t[]){1, 0}), 2)));
}

static og_value *add_scale_matrix(builder *b, const layer *each, int64_t rows, int64_t columns) {
    return add_value(b, each->weights.source, "scale",
                     (og_value_desc){.role = OG_ROLE_CONSTANT,
                                     .dtype = OG_F32,
                                     .rank = 2,
                                     .dims = (int64_t[]){rows, columns},
                                     .data = each->codes->scales,
                                     .borrows_data = true});
}

static og_value *add_channel_scales(builder *b, const layer *each, const og_value *base,
                                    float factor) {
    float *scales = take(b, each->weights.channels, sizeof(float));
    for (int64_t i = 0; scales != NULL && i < each->weights.channels; i++)
        scales[i] = factor * each->codes->scales[i];
    return add_vector(b, base, "scale", OG_F32, each->weights.channels, scales);
}

/* Some runtimes take a product for an integer one only if its zero points are spelled out. */
static og_value *add_zero_points(builder *b, const layer *each) {
    return add_vector(b, each->weights.source, "zero_point", OG_I8, each->weights.channels,
                      take(b, each->weights.channels, 1));
}

static og_value *dequantized_weights(builder *b, const layer *each) {
    const weights *w = &each->weights;
    const int64_t size = b->todo->group_size;
    og_value *elements = add_codes(b, each);
    if (has_nibbles(b->todo, each))
        return add_op(
            b, w->source, "dequantized", "DequantizeLinear",
            IN(elements, add_scale_matrix(b, each, (w->depth - 1) / size + 1, w->channels)),
            WITH(OG_INT_ATTR("axis", 0), OG_INT_ATTR("block_size", size)));
    og_value *scales = add_channel_scales(b, each, w->source, 1);
    return add_op(b, w->source, "dequantized", "DequantizeLinear",
                  IN(elements, scales, add_zero_points(b, each)),
                  WITH(OG_INT_ATTR("axis", each->kind == LAYER_MATRIX)));
}

static og_value *dequantized_bias(builder *b, const layer *each) {
    const og_value *base = og_node_input(each->node, 2);
    const float input_scale = layer_input(b->todo, each, 0)->scale;
    int32_t *steps = take(b, each->weights.channels, sizeof(int32_t));
    for (int64_t i = 0; steps != NULL && i < each->weights.channels; i++) {
        const float scale = input_scale * each->codes->scales[i];
        steps[i] = scale > 0 ? (int32_t)lrint((double)float_at(each->bias, i) / scale) : 0;
    }
    og_value *elements = add_vector(b, base, "quantized", OG_I32, each->weights.channels, steps);
    return add_op(b, base, "dequantized", "DequantizeLinear",
                  IN(elements, add_channel_scales(b, each, base, input_scale)),
                  WITH(OG_INT_ATTR("axis", 0)));
}

static void feed_dequantized(builder *b, const layer *each, og_node *node) {
    for (size_t i = 0; i < each->rounded_inputs; i++) {
        og_value *x = rounded_input(b, each, node, i);
        TRY(b, og_node_set_input(node, i, x, b->err));
    }
    if (!has_weights(each))
        return;
    og_value *w = dequantized_weights(b, each);
    og_value *bias = each->bias != NULL ? dequantized_bias(b, each) : NULL;
    TRY(b, og_graph_begin(b->graph, b->err));
    TRY(b, og_node_set_input(node, 1, w, b->err));
    TRY(b, og_node_remove_attr(node, "transB", b->err));
    if (bias != NULL)
        TRY(b, og_node_set_input(node, 2, bias, b->err));
    TRY(b, og_graph_commit(b->graph, b->err));
}

static void multiply_integers(builder *b, const layer *each, og_node *node) {
    const og_value *y = og_node_output(node, 0);
    og_value *x = rounded_input(b, each, node, 0);
    if (x == NULL)
        return;
    const og_node *rounding = value_info(x).producer;
    if (int_attribute(node, "transA") != 0)
        x = add_op(b, x, "transposed", "Transpose", IN(x), PLAIN);
    og_value *w = add_codes(b, each);
    og_value *sums = add_op(b, y, "sums", "MatMulInteger",
                            IN(x, w, og_node_output(rounding, 2), add_zero_points(b, each)), PLAIN);
    sums = add_op(b, y, "widened", "Cast", IN(sums), WITH(OG_INT_ATTR("to", OG_F32)));
    og_value *scales =
        add_channel_scales(b, each, each->weights.source, (float)float_attribute(node, "alpha"));
    scales = add_op(b, y, "scale", "Mul", IN(og_node_output(rounding, 1), scales), PLAIN);
    og_value *result = add_op(b, y, "product", "Mul", IN(sums, scales), PLAIN);
    og_value *bias = og_node_input(node, 2);
    const float beta = (float)float_attribute(node, "beta");
    if (bias != NULL && beta != 1)
        bias = add_op(b, y, "bias", "Mul", IN(bias, add_vector(b, y, "beta", OG_F32, 0, &beta)),
                      PLAIN);
    if (bias != NULL && beta != 0)
        result = add_op(b, y, "biased", "Add", IN(result, bias), PLAIN);
    replace_result(b, node, result);
}

static void gather_codes(builder *b, const layer *each, og_node *node) {
    const og_value *y = og_node_output(node, 0);
    og_value *indices = og_node_input(node, 1);
    og_value *rows = add_op(b, y, "quantized", "Gather", IN(add_codes(b, each), indices), PLAIN);
    rows = add_op(b, y, "widened", "Cast", IN(rows), WITH(OG_INT_ATTR("to", OG_F32)));
    og_value *scales = add_scale_matrix(b, each, each->weights.channels, 1);
    scales = add_op(b, y, "scale", "Gather", IN(scales, indices), PLAIN);
    replace_result(b, node, add_op(b, y, "product", "Mul", IN(rows, scales), PLAIN));
}

/* node -> y becomes Where(switches[index], node, a copy of node) -> y. */
static void add_switch(builder *b, og_node *node, og_value *switches, int64_t index) {
    og_value *y = og_node_output(node, 0);
    og_value *is_on = add_op(b, y, "switch", "Gather",
                             IN(switches, add_vector(b, y, "layer", OG_I64, 0, &index)), PLAIN);
    og_node *copy = NULL;
    if (TRY(b, og_node_clone(node, &copy, b->err)))
        return;
    og_value *const inputs[] = {is_on, NULL, og_node_output(copy, 0)};
    const og_op_desc op = {sizeof op, "Where", 3, inputs};
    TRY(b, og_value_insert_before(y, &op, NULL, b->err));
}

static void quantize_layer(builder *b, const layer *each, og_node *node) {
    if (each->kind == LAYER_TABLE)
        gather_codes(b, each, node);
    else if (b->todo->mode == DYNAMIC_INT8)
        multiply_integers(b, each, node);
    else
        feed_dequantized(b, each, node);
}

static void rewrite(builder *b, bool is_switched) {
    const plan *todo = b->todo;
    const int64_t count = (int64_t)todo->layer_count;
    og_node **nodes = take(b, (int64_t)todo->node_count, sizeof(og_node *));
    b->rounded = take(b, (int64_t)todo->activation_count, sizeof(og_value *));
    b->stored = take(b, count, sizeof(og_value *));
    og_value *switches = NULL;
    if (is_switched)
        TRY(b, og_graph_add_input(b->graph, "", OG_BOOL, 1, &count, &switches, b->err));
    if (b->has_failed)
        return;
    og_graph_nodes(b->graph, nodes, todo->node_count);
    for (int64_t i = 0; i < count; i++) {
        const layer *each = &todo->layers[i];
        if (is_switched)
            add_switch(b, nodes[each->position], switches, i);
        quantize_layer(b, each, nodes[each->position]);
        if (b->has_failed) {
            const og_error cause = *b->err;
            (void)fail(b->err, "layer '%s': %s", each->name, cause.message);
            return;
        }
    }
    TRY(b, og_graph_remove_dead(b->graph, b->err));
}

bool build_quantized(const plan *todo, bool is_switched, og_graph **out_graph, og_error *err) {
    *out_graph = NULL;
    if (og_graph_clone(todo->graph, out_graph, err) != OG_OK)
        return false;
    builder b = {todo, *out_graph, .err = err};
    rewrite(&b, is_switched);
    heap_release(&b.memory);
    return !b.has_failed;
}
