/* A Slice whose bounds only a run can know, as two ops: one gives the result's shape, and the other
 * copies. The stage between them is then keyed by that shape, and not by the bounds. Both have the
 * Slice's inputs, and ask its row what they come to. */
#include "ops/family.h"
#include "ops/flow/flow.h"

enum { SLICE_INPUTS = 5, SHAPE = SLICE_INPUTS };

/* Gives the Slice's type, and its view of a dense input. */
static og_status resolve(const og_kernel_args *args, og_type *out_type, og_view *out_view,
                         og_error *err) {
    og_value values[SLICE_INPUTS], result = {.type = out_type}, *results = &result;
    og_use uses[SLICE_INPUTS] = {0};
    for (int i = 0; i < SLICE_INPUTS; i++) {
        if (og_input(args->node, i) == NULL)
            continue;
        values[i] = (og_value){.type = og_input_type(args->node, i), .data = args->inputs[i]};
        uses[i].value = &values[i];
    }
    const og_node slice = {.op = &og_op_slice,
                           .inputs = uses,
                           .outputs = &results,
                           .input_count = SLICE_INPUTS,
                           .output_count = 1};
    OG_TRY(og_op_slice.infer(&slice, out_type, err));
    const og_type *x = og_input_type(args->node, 0);
    int64_t strides[OG_MAX_RANK];
    og_dense_strides(x->rank, x->dims, strides);
    if (out_view != NULL)
        og_op_slice.view(&slice, 0, strides, out_view);
    return OG_OK;
}

/* The shape comes with its rank, so that there is work, and a check, even for a scalar. */
static og_status infer_shape(const og_node *node, og_type *outputs, og_error *err) {
    (void)err;
    outputs[0] = (og_type){OG_I64, 1, {og_input_type(node, 0)->rank + 1}};
    return OG_OK;
}

static og_status run_shape(const og_kernel_args *args, og_error *err) {
    og_type type = {0};
    OG_TRY(resolve(args, &type, NULL, err));
    for (int axis = 0; axis <= type.rank; axis++)
        og_store_int(args->outputs[0], OG_I64, axis,
                     axis < type.rank ? type.dims[axis] : type.rank);
    return OG_OK;
}

#define SLICE_ROW(op_name, count)                                                                  \
    OG_ROW(op_name, 3, count), .dtypes = {OG_DTYPES_ANY},                                          \
                               .traits = OG_TRAIT_INTERNAL | OG_TRAIT_MIXED_TYPES

static const og_op_def slice_shape = {SLICE_ROW("SliceShape", SLICE_INPUTS), .infer = infer_shape,
                                      .reference = run_shape};

static og_status infer_copy(const og_node *node, og_type *outputs, og_error *err) {
    (void)err;
    const void *shape = og_input(node, SHAPE)->data;
    outputs[0] = *og_input_type(node, 0);
    for (int axis = 0; axis < outputs[0].rank; axis++)
        outputs[0].dims[axis] = shape != NULL ? og_load_int(shape, OG_I64, axis) : OG_DIM_UNKNOWN;
    return OG_OK;
}

static og_status run_copy(const og_kernel_args *args, og_error *err) {
    og_type type = {0};
    og_view view = {0};
    OG_TRY(resolve(args, &type, &view, err));
    int64_t strides[OG_MAX_RANK];
    og_dense_strides(type.rank, type.dims, strides);
    og_copy_tensor(&type, args->outputs[0], strides,
                   (const char *)args->inputs[0] + view.offset * og_dtype_size(type.dtype),
                   view.strides);
    return OG_OK;
}

static const og_op_def slice_copy = {SLICE_ROW("SliceCopy", SHAPE + 1),
                                     .shape_inputs = OG_INPUT_BIT(SHAPE), .infer = infer_copy,
                                     .reference = run_copy};

og_value *og_build_moving_slice(og_builder *b, const og_node *slice) {
    og_value *inputs[SHAPE + 1];
    for (int i = 0; i < SLICE_INPUTS; i++)
        inputs[i] = og_input(slice, i);
    inputs[SHAPE] = og_build(b, &slice_shape, (og_values){inputs, SLICE_INPUTS}, OG_NO_ATTRS);
    return og_build(b, &slice_copy, (og_values){inputs, SHAPE + 1}, OG_NO_ATTRS);
}
