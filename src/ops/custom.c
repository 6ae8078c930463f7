#include "ops/custom.h"

#include "ops/family.h"
#include "ops/given.h"
#include "ops/rewriter.h"
#include "ops/walk.h"

#include <string.h>

/* An op may expand into itself, but not for ever. */
enum { DEEPEST_EXPANSION = 48 };

static const og_custom_row *custom_of(const og_node *node) {
    return node->op->detail;
}

static size_t called_for_outputs(const og_node *node) {
    const og_custom_op *op = &custom_of(node)->given;
    return op->count_outputs(op->state, node);
}

/* Inference refuses a count that is out of range. */
static int count_outputs(const og_node *node) {
    const size_t count = called_for_outputs(node);
    return count <= OG_MAX_PORTS ? (int)count : 0;
}

static og_status check_output_count(const og_node *node, og_error *err) {
    const size_t count = called_for_outputs(node);
    if (count == 0 || count > OG_MAX_PORTS)
        return og_fail(err, OG_INVALID_GRAPH, "its attributes call for %zu outputs, not 1 to 2^24",
                       count);
    if (count != (size_t)node->output_count)
        return og_fail(err, OG_INVALID_GRAPH, "has %d outputs, but its attributes call for %zu",
                       node->output_count, count);
    return OG_OK;
}

struct og_inference {
    const og_node *node;
    og_type *outputs;
    og_error failure;
};

static og_status read_type(og_dtype dtype, int rank, const int64_t *dims, og_type *out_type,
                           og_error *err) {
    if (og_dtype_bits(dtype) == 0)
        return og_fail(err, OG_INVALID_ARGUMENT, "%d is not an element type", (int)dtype);
    if (rank < OG_UNKNOWN || rank > OG_MAX_RANK)
        return og_fail(err, OG_INVALID_ARGUMENT, "the rank is %d, not 0 to %d", rank, OG_MAX_RANK);
    if (rank > 0 && dims == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "the rank is %d, but dims is NULL", rank);
    *out_type = (og_type){dtype, rank};
    for (int axis = 0; axis < rank; axis++) {
        if (dims[axis] < OG_UNKNOWN)
            return og_fail(err, OG_INVALID_ARGUMENT, "axis %d has the length %" PRId64, axis,
                           dims[axis]);
        out_type->dims[axis] = dims[axis];
    }
    return OG_OK;
}

og_status og_inference_set_output(og_inference *inference, size_t index, og_dtype dtype, int rank,
                                  const int64_t *dims, og_error *err) {
    if (inference == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "the inference is NULL");
    og_error *failure = &inference->failure;
    const int count = inference->node->output_count;
    if (failure->status == OG_OK) {
        const og_status status =
            index < (size_t)count
                ? read_type(dtype, rank, dims, &inference->outputs[index], failure)
                : og_fail(failure, OG_INVALID_ARGUMENT, "the op has %d", count);
        if (status == OG_OK)
            return OG_OK;
        og_error_prefix(failure, "inferring output %zu", index);
    }
    return og_fail(err, failure->status, "%s", failure->message);
}

static og_status call_infer(const og_node *node, og_type *outputs, og_error *err) {
    const og_custom_op *op = &custom_of(node)->given;
    og_inference inference;
    inference.node = node;
    inference.outputs = outputs;
    const og_error *failure = og_blank_error(&inference.failure);
    og_error reported;
    const og_status status = op->infer(op->state, node, &inference, og_blank_error(&reported));
    if (failure->status != OG_OK)
        return og_fail(err, failure->status, "%s", failure->message);
    return og_callback_result("its inference", status, &reported, err);
}

static bool has_static_inputs(const og_node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i].value != NULL && !og_type_is_static(og_input_type(node, i)))
            return false;
    return true;
}

/* The type of an output that the callback does not set; untyped without a first input. */
static og_status find_usual_type(const og_node *node, og_type *out_type, og_error *err) {
    *out_type = og_input(node, 0) != NULL ? *og_input_type(node, 0) : *og_untyped;
    for (int i = 1; i < node->input_count && og_is_elementwise(node); i++)
        if (og_input(node, i) != NULL)
            OG_TRY(og_broadcast(out_type, og_input_type(node, i), err));
    return OG_OK;
}

static og_status infer(const og_node *node, og_type *outputs, og_error *err) {
    const og_custom_op *op = &custom_of(node)->given;
    if (op->count_outputs != NULL)
        OG_TRY(check_output_count(node, err));
    og_type usual;
    OG_TRY(find_usual_type(node, &usual, err));
    for (int i = 0; i < node->output_count; i++)
        outputs[i] = usual;
    if (op->infer != NULL)
        OG_TRY(call_infer(node, outputs, err));
    if (og_is_elementwise(node) && og_shapes_conflict(outputs, &usual))
        return og_fail(err, OG_INVALID_GRAPH, "is elementwise, so it gives shape %s, not %s",
                       og_shape_text(&usual).text, og_shape_text(outputs).text);
    const bool is_static = has_static_inputs(node);
    for (int i = 0; i < node->output_count; i++) {
        if (outputs[i].dtype == OG_DTYPE_UNSET)
            return og_fail(err, OG_INVALID_GRAPH, "its inference gave output %d no type", i);
        if (is_static && !og_type_is_static(&outputs[i]))
            return og_fail(
                err, OG_INVALID_GRAPH,
                "its inputs' shapes are fixed, but its inference gave output %d shape %s", i,
                og_shape_text(&outputs[i]).text);
    }
    return OG_OK;
}

static og_status run_kernel(const og_kernel_args *args, og_error *err) {
    const og_node *node = args->node;
    const og_custom_op *op = &custom_of(node)->given;
    const int most = node->op->inputs.max;
    const bool lacks_last = most != OG_VARIADIC && node->input_count < most;
    const void *padded[OG_MAX_CUSTOM_INPUTS];
    for (int i = 0; lacks_last && i < most; i++)
        padded[i] = i < node->input_count ? args->inputs[i] : NULL;
    og_error reported;
    const og_status status = op->kernel(op->state, node, lacks_last ? padded : args->inputs,
                                        args->outputs, og_blank_error(&reported));
    return og_callback_result("its kernel", status, &reported, err);
}

enum { MAP_BLOCK = 128 };

/* The next `count` elements of an input that is being walked. */
static void gather(og_walk *walk, const char *input, size_t size, int64_t count, void *block) {
    for (int64_t i = 0; i < count; i++, og_walk_step(walk))
        memcpy((char *)block + (size_t)i * size, input + (size_t)walk->at[0] * size, size);
}

static og_status run_map(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_node *node = args->node;
    const og_custom_op *op = &custom_of(node)->given;
    const og_type *type = og_output_type(node, 0);
    uint64_t blocks[OG_MAX_MAP_INPUTS][MAP_BLOCK];
    og_walk walks[OG_MAX_MAP_INPUTS];
    const void *inputs[OG_MAX_MAP_INPUTS] = {NULL};
    for (int i = 0; i < OG_MAX_MAP_INPUTS; i++) {
        if (og_input(node, i) == NULL)
            continue;
        walks[i] = og_walk_broadcast(type, og_input_type(node, i), NULL, NULL);
        inputs[i] = blocks[i];
    }
    char *output = args->outputs[0];
    for (int64_t left = og_type_count(type); left > 0; left -= MAP_BLOCK) {
        const int64_t count = og_min(left, MAP_BLOCK);
        for (int i = 0; i < OG_MAX_MAP_INPUTS; i++)
            if (inputs[i] != NULL)
                gather(&walks[i], args->inputs[i], og_dtype_size(og_input_type(node, i)->dtype),
                       count, blocks[i]);
        op->map(op->state, node, (size_t)count, inputs, output);
        output += (size_t)count * og_dtype_size(type->dtype);
    }
    return OG_OK;
}

static og_status call_expand(og_builder *b, const og_node *node, og_value **outputs) {
    const og_custom_row *custom = custom_of(node);
    if (node->generation >= DEEPEST_EXPANSION)
        return og_fail(b->err, OG_UNSUPPORTED, "expansions nest more than %d deep",
                       DEEPEST_EXPANSION);
    const og_rewrite rewrite = {custom->context, custom->given.expand, custom->given.state};
    return og_run_rewrite(b, &rewrite, node, outputs, NULL);
}

static void expand(og_builder *b, const og_node *node, og_value **outputs) {
    b->status = call_expand(b, node, outputs);
    /* The outermost expansion names the place, for all those inside it. */
    if (b->status != OG_OK && b->open_rewrites == 0)
        og_error_prefix(b->err, "%s: expanding %s", og_node_text(node).text, node->op->name);
}

void og_connect_callbacks(og_custom_row *custom) {
    const og_custom_op *given = &custom->given;
    og_op_def *row = &custom->row;
    row->detail = custom;
    row->infer = infer;
    row->output_count = given->count_outputs != NULL ? count_outputs : NULL;
    row->reference = given->kernel != NULL ? run_kernel : given->map != NULL ? run_map : NULL;
    row->expand = given->expand != NULL ? expand : NULL;
}
