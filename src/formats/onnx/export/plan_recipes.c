/* Standard ops for the parts that compiling makes of standard ops. Only a plan has such nodes. */
#include "formats/onnx/export/exporter.h"

#include "ops/recurrent/recurrence.h"

#include <string.h>

static bool is_inline(const void *state, const og_node *node) {
    (void)state;
    return (node->op->traits & OG_TRAIT_INLINE) != 0;
}

/* Adds a standard op, which must not come apart again. */
static og_value *build_whole(og_builder *b, const char *kind, og_values inputs, og_attrs attrs) {
    const og_builder usual = *b;
    b->keeps = is_inline;
    og_value *result = og_build(b, og_op_find(NULL, kind), inputs, attrs);
    b->keeps = usual.keeps;
    return result;
}

/* The node's first `count` inputs. */
static og_values inputs_of(og_builder *b, const og_node *node, int count) {
    og_value **inputs = og_build_alloc(b, (size_t)count, sizeof(og_value *));
    for (int i = 0; inputs != NULL && i < count; i++)
        inputs[i] = og_input(node, i);
    return (og_values){inputs, inputs != NULL ? count : 0};
}

static og_value *as_result(og_builder *b, og_value *x, const og_node *node, int output) {
    const og_type *type = og_output_type(node, output);
    return og_build_reshape(b, x, type->rank, type->dims);
}

static og_value *zeros(og_builder *b, og_dtype dtype, int rank, const int64_t *dims) {
    return og_build_expand(b, og_build_scalar(b, dtype, 0), rank, dims);
}

static og_value *concat(og_builder *b, og_value *first, og_value *second, int axis) {
    return og_build(b, &og_op_concat, OG_IN(first, second), OG_ATTRS(OG_INT_ATTR("axis", axis)));
}

/* 0, step, 2 * step and so on, as a row or as a column. */
static og_value *counting(og_builder *b, int64_t count, int64_t step, bool is_column) {
    og_value *range = og_build(b, &og_op_range,
                               OG_IN(og_build_scalar(b, OG_I64, 0),
                                     og_build_scalar(b, OG_I64, (double)(count * step)),
                                     og_build_scalar(b, OG_I64, (double)step)),
                               OG_NO_ATTRS);
    return is_column ? og_build_reshape(b, range, 2, (int64_t[]){count, 1}) : range;
}

static og_value *length_of(og_builder *b, og_value *x, int axis) {
    return og_build_slice(b, og_build_unary(b, &og_op_shape, x), 0, axis, axis + 1);
}

static void build_count_nonzero(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *ones = og_build_cast(b, og_build_cast(b, og_input(node, 0), OG_BOOL), OG_I64);
    outputs[0] =
        og_build_unary(b, &og_op_reduce_sum, og_build_reshape(b, ones, 1, (int64_t[]){-1}));
}

static void build_locate_nonzero(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *flags = og_build_cast(b, og_input(node, 0), OG_BOOL);
    outputs[0] = as_result(b, build_whole(b, "NonZero", OG_IN(flags), OG_NO_ATTRS), node, 0);
}

/* Its results are the rows, with room to spare, their count, and scratch. */
static void build_select_boxes(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *rows =
        build_whole(b, "NonMaxSuppression", inputs_of(b, node, node->input_count), node->attrs);
    for (int i = 0; i < node->output_count; i++)
        outputs[i] = zeros(b, OG_I64, og_output_type(node, i)->rank, og_output_type(node, i)->dims);
    og_value *padded =
        og_build_slice(b, concat(b, rows, outputs[0], 0), 0, 0, og_output_type(node, 0)->dims[0]);
    outputs[0] = as_result(b, padded, node, 0);
    outputs[1] = length_of(b, rows, 0);
}

static og_value *slice(og_builder *b, const og_node *node) {
    enum { SLICE_INPUTS = 5 };
    return og_build(b, &og_op_slice, inputs_of(b, node, SLICE_INPUTS), OG_NO_ATTRS);
}

static void build_slice_shape(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *rank = og_build_ints(b, &(int64_t){og_input_type(node, 0)->rank}, 1);
    outputs[0] = concat(b, og_build_unary(b, &og_op_shape, slice(b, node)), rank, 0);
}

static void build_slice_copy(og_builder *b, const og_node *node, og_value **outputs) {
    outputs[0] = as_result(b, slice(b, node), node, 0);
}

static void build_frames(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *starts =
        counting(b, og_output_type(node, 0)->dims[1], og_attr_int(node, "step"), true);
    og_value *samples =
        og_build_binary(b, &og_op_add, starts, counting(b, og_attr_int(node, "length"), 1, false));
    outputs[0] = og_build(b, &og_op_gather, OG_IN(og_input(node, 0), samples),
                          OG_ATTRS(OG_INT_ATTR("axis", 1)));
}

static og_attrs recurrent_attrs(og_builder *b, const og_node *node) {
    og_attr *kept = og_build_alloc(b, (size_t)node->attrs.count, sizeof *kept);
    int count = 0;
    for (const og_attr *attr = node->attrs.items;
         kept != NULL && attr < node->attrs.items + node->attrs.count; attr++)
        if (strcmp(attr->name, "cell") != 0 && strcmp(attr->name, "layout") != 0)
            kept[count++] = *attr;
    return (og_attrs){kept, count};
}

/* The whole layer again, whose input weights only hand each direction its products. */
static void build_recurrence(og_builder *b, const og_node *node, og_value **outputs) {
    static const char *const kinds[] = {
        [OG_CELL_RNN] = "RNN", [OG_CELL_GRU] = "GRU", [OG_CELL_LSTM] = "LSTM"};
    const og_recurrence r = og_recurrence_of(node);
    const bool is_lstm = r.cells[0].kind == OG_CELL_LSTM;
    const og_dtype dtype = og_input_type(node, OG_RECURRENCE_PROJECTED)->dtype;
    const int64_t rows = r.gates * r.hidden, width = r.directions * rows;
    og_value *x = og_build_reshape(b, og_input(node, OG_RECURRENCE_PROJECTED), 3,
                                   (int64_t[]){r.steps, r.batch, width});
    og_value *w =
        og_build_binary(b, &og_op_equal, counting(b, width, 1, true), counting(b, width, 1, false));
    w = og_build_reshape(b, og_build_cast(b, w, dtype), 3, (int64_t[]){r.directions, rows, width});
    og_value *extra = og_input(node, OG_RECURRENCE_EXTRA), *bias = NULL;
    if (extra != NULL && !is_lstm)
        bias =
            concat(b, zeros(b, dtype, 2, (int64_t[]){r.directions, 2 * rows - r.hidden}), extra, 1);
    og_value *inputs[] = {x,
                          w,
                          og_input(node, OG_RECURRENCE_WEIGHTS),
                          bias,
                          og_input(node, OG_RECURRENCE_LENGTHS),
                          og_input(node, OG_RECURRENCE_STATE),
                          og_input(node, OG_RECURRENCE_MEMORY),
                          extra};
    const og_op_def *op = og_op_find(NULL, kinds[r.cells[0].kind]);
    og_value **results = og_build_outputs(b, op, (og_values){inputs, op->inputs.max},
                                          recurrent_attrs(b, node), 0, op->outputs.max);
    if (results == NULL)
        return;
    outputs[OG_ALL_STATES] =
        og_build_transpose(b, results[OG_ALL_STATES], 4, (int64_t[]){0, 2, 1, 3});
    outputs[OG_LAST_STATE] = results[OG_LAST_STATE];
    outputs[OG_LAST_MEMORY] = results[is_lstm ? OG_LAST_MEMORY : OG_LAST_STATE];
}

const og_recipe og_plan_recipes[] = {
    {"CountNonZero", build_count_nonzero}, {"LocateNonZero", build_locate_nonzero},
    {"SelectBoxes", build_select_boxes},   {"SliceShape", build_slice_shape},
    {"SliceCopy", build_slice_copy},       {"Frames", build_frames},
    {"Recurrence", build_recurrence},      {0}};
