/* Ops that read or write elements at positions that come from data. */
#include "ops/family.h"
#include "ops/scalar.h"
#include "ops/walk.h"

/* Reads entry `entry` of the second input as a position along an axis of the first. */
static og_status read_position(const og_kernel_args *args, int64_t entry, int axis,
                               int64_t *out_position, og_error *err) {
    const og_type *data = og_input_type(args->node, 0);
    const int64_t index = og_load_int(args->inputs[1], og_input_type(args->node, 1)->dtype, entry);
    const int64_t length = data->dims[axis];
    if (index < -length || index >= length)
        return og_fail(err, OG_INVALID_ARGUMENT, "index %" PRId64 " is outside axis %d of %s",
                       index, axis, og_shape_text(data).text);
    *out_position = index < 0 ? index + length : index;
    return OG_OK;
}

/* Appends the axes of `from` from `first` up to but without `end`. */
static void append_axes(og_type *type, const og_type *from, int first, int end) {
    for (int axis = first; axis < end; axis++)
        type->dims[type->rank++] = from->dims[axis];
}

static og_status infer_gather(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *data = og_input_type(node, 0), *indices = og_input_type(node, 1);
    int axis;
    OG_TRY(og_node_axis(node, &axis, err));
    outputs[0] = og_type_unknown(data->dtype, OG_RANK_UNKNOWN);
    if (!og_has_rank(data) || !og_has_rank(indices))
        return OG_OK;
    OG_TRY(og_check_rank_limit(data->rank - 1 + indices->rank, err));
    outputs[0].rank = 0;
    append_axes(outputs, data, 0, axis);
    append_axes(outputs, indices, 0, indices->rank);
    append_axes(outputs, data, axis + 1, data->rank);
    return OG_OK;
}

static og_status run_gather(const og_kernel_args *args, og_error *err) {
    const og_type *data = og_input_type(args->node, 0);
    const int axis = og_axis_of(args->node);
    const int64_t outer = og_product(data->dims, axis);
    const int64_t inner = og_product(data->dims + axis + 1, data->rank - axis - 1);
    const int64_t count = og_type_count(og_input_type(args->node, 1));
    const size_t size = og_dtype_size(data->dtype);
    for (int64_t row = 0; row < outer; row++) {
        for (int64_t i = 0; i < count; i++) {
            int64_t position;
            OG_TRY(read_position(args, i, axis, &position, err));
            og_copy_elements(args->outputs[0], (row * count + i) * inner, args->inputs[0],
                             (row * data->dims[axis] + position) * inner, inner, size);
        }
    }
    return OG_OK;
}

const og_op_def og_op_gather = {OG_ROW("Gather", 2, 2),
                                .dtypes = {OG_DTYPES_ADDRESSED, OG_DTYPES_INDEX},
                                .attrs = {{"axis", OG_KIND_INT}},
                                .fusion = OG_FUSION_INJECTIVE,
                                .infer = infer_gather,
                                .reference = run_gather};

static og_status refuse_indices(const og_node *node, og_error *err) {
    return og_fail(err, OG_INVALID_GRAPH, "indices of shape %s do not fit data of shape %s",
                   og_shape_text(og_input_type(node, 1)).text,
                   og_shape_text(og_input_type(node, 0)).text);
}

static og_status infer_gather_elements(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *data = og_input_type(node, 0), *indices = og_input_type(node, 1);
    int along;
    OG_TRY(og_node_axis(node, &along, err));
    if (og_dims_conflict(data->rank, indices->rank))
        return refuse_indices(node, err);
    for (int axis = 0; axis < data->rank; axis++)
        if (axis != along && og_dim_is_known(data->dims[axis]) &&
            og_dim_at(indices, axis) > data->dims[axis])
            return refuse_indices(node, err);
    outputs[0] = *indices;
    outputs[0].dtype = data->dtype;
    return OG_OK;
}

/* Walks the indices, and follows the data but for the axis that they index, whose stride it gives.
 */
static og_walk walk_elements(const og_node *node, int64_t *out_stride) {
    const og_type *data = og_input_type(node, 0), *indices = og_input_type(node, 1);
    int64_t strides[OG_MAX_RANK];
    og_dense_strides(data->rank, data->dims, strides);
    *out_stride = strides[og_axis_of(node)];
    strides[og_axis_of(node)] = 0;
    og_walk walk = OG_WALK_START;
    for (int axis = 0; axis < indices->rank; axis++)
        og_walk_add_axis(&walk, (og_walk_axis){indices->dims[axis], .strides = {strides[axis]}});
    return walk;
}

static og_status run_gather_elements(const og_kernel_args *args, og_error *err) {
    const size_t size = og_dtype_size(og_input_type(args->node, 0)->dtype);
    const int along = og_axis_of(args->node);
    int64_t stride, position;
    og_walk walk = walk_elements(args->node, &stride);
    OG_FOR_STEPS_OF (args, &walk) {
        OG_TRY(read_position(args, walk.position, along, &position, err));
        og_copy_elements(args->outputs[0], walk.position, args->inputs[0],
                         walk.at[0] + position * stride, 1, size);
    }
    return OG_OK;
}

const og_op_def og_op_gather_elements = {
    OG_ROW("GatherElements", 2, 2),   .dtypes = {OG_DTYPES_ALL, OG_DTYPES_INDEX},
    .attrs = {{"axis", OG_KIND_INT}}, .fusion = OG_FUSION_INJECTIVE,
    .infer = infer_gather_elements,   .reference = run_gather_elements};

/* In GatherND and ScatterND, the last axis of the indices holds tuples, and each tuple picks a
 * slice of the data. This gives the shape of all those slices together. */
static og_status infer_slices(const og_node *node, int64_t batch_rank, og_type *slices,
                              og_error *err) {
    const og_type *data = og_input_type(node, 0), *indices = og_input_type(node, 1);
    OG_TRY(og_check_rank(node, 1, "indices", 1, OG_MAX_RANK, err));
    if (batch_rank < 0 || (og_has_rank(indices) && batch_rank >= indices->rank))
        return og_fail(err, OG_INVALID_GRAPH, "batch_dims is %" PRId64 ", but the indices are %s",
                       batch_rank, og_shape_text(indices).text);
    const og_dim tuple_length = og_dim_at(indices, -1);
    *slices = og_type_unknown(data->dtype, OG_RANK_UNKNOWN);
    if (!og_has_rank(data) || !og_dim_is_known(tuple_length))
        return OG_OK;
    if (batch_rank + tuple_length > data->rank)
        return refuse_indices(node, err);
    for (int axis = 0; axis < batch_rank; axis++)
        if (og_dims_conflict(data->dims[axis], indices->dims[axis]))
            return refuse_indices(node, err);
    const int indexed_rank = (int)(batch_rank + tuple_length);
    OG_TRY(og_check_rank_limit(indices->rank - 1 + data->rank - indexed_rank, err));
    slices->rank = 0;
    append_axes(slices, indices, 0, indices->rank - 1);
    append_axes(slices, data, indexed_rank, data->rank);
    return OG_OK;
}

typedef struct tuple_layout {
    int batch_rank, length;
    int64_t count, per_batch, slice_size;
} tuple_layout;

static tuple_layout tuple_layout_of(const og_node *node, int batch_rank) {
    const og_type *data = og_input_type(node, 0), *indices = og_input_type(node, 1);
    const int length = (int)og_dim_at(indices, -1), indexed_rank = batch_rank + length;
    return (tuple_layout){
        .batch_rank = batch_rank,
        .length = length,
        .count = og_product(indices->dims, indices->rank - 1),
        .per_batch = og_product(indices->dims + batch_rank, indices->rank - 1 - batch_rank),
        .slice_size = og_product(data->dims + indexed_rank, data->rank - indexed_rank)};
}

/* Finds the first element of the slice that a tuple picks. */
static og_status locate_slice(const og_kernel_args *args, const tuple_layout *tuples, int64_t tuple,
                              int64_t *out_offset, og_error *err) {
    int64_t slice = tuple / tuples->per_batch;
    for (int i = 0; i < tuples->length; i++) {
        const int axis = tuples->batch_rank + i;
        int64_t position;
        OG_TRY(read_position(args, tuple * tuples->length + i, axis, &position, err));
        slice = slice * og_input_type(args->node, 0)->dims[axis] + position;
    }
    *out_offset = slice * tuples->slice_size;
    return OG_OK;
}

static og_status infer_gather_nd(const og_node *node, og_type *outputs, og_error *err) {
    return infer_slices(node, og_attr_int(node, "batch_dims"), outputs, err);
}

static og_status run_gather_nd(const og_kernel_args *args, og_error *err) {
    const og_node *node = args->node;
    const tuple_layout tuples = tuple_layout_of(node, (int)og_attr_int(node, "batch_dims"));
    const size_t size = og_dtype_size(og_input_type(node, 0)->dtype);
    for (int64_t tuple = 0; tuple < tuples.count; tuple++) {
        int64_t offset;
        OG_TRY(locate_slice(args, &tuples, tuple, &offset, err));
        og_copy_elements(args->outputs[0], tuple * tuples.slice_size, args->inputs[0], offset,
                         tuples.slice_size, size);
    }
    return OG_OK;
}

const og_op_def og_op_gather_nd = {OG_ROW("GatherND", 2, 2),
                                   .dtypes = {OG_DTYPES_ALL, OG_DTYPES_INDEX},
                                   .attrs = {{"batch_dims", OG_KIND_INT}},
                                   .fusion = OG_FUSION_INJECTIVE,
                                   .infer = infer_gather_nd,
                                   .reference = run_gather_nd};

static og_status infer_scatter_nd(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *updates = og_input_type(node, 2);
    og_type slices;
    OG_TRY(infer_slices(node, 0, &slices, err));
    if (og_shapes_conflict(updates, &slices))
        return og_fail(err, OG_INVALID_GRAPH, "the updates have shape %s, but need %s",
                       og_shape_text(updates).text, og_shape_text(&slices).text);
    return og_infer_same(node, outputs, err);
}

static og_status infer_scatter_elements(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(infer_gather_elements(node, outputs, err));
    OG_TRY(og_check_shape(node, 2, "the tensor of updates", og_input_type(node, 1), err));
    return og_infer_same(node, outputs, err);
}

static const char *const reductions[] = {"none", "add", "mul", "max", "min", NULL};
static og_combiner *const combiners[] = {NULL, og_scalar_add, og_scalar_mul, og_scalar_max,
                                         og_scalar_min};

/* Copies the data to the output, and gives what joins updates to it: NULL if they replace it. */
static og_combiner *start_scatter(const og_kernel_args *args) {
    memcpy(args->outputs[0], args->inputs[0], og_type_bytes(og_output_type(args->node, 0)));
    return combiners[og_attr_choice(args->node, "reduction")];
}

static void update(const og_kernel_args *args, og_combiner *combine, int64_t to, int64_t from,
                   int64_t count) {
    const og_dtype dtype = og_output_type(args->node, 0)->dtype;
    void *out = args->outputs[0];
    if (combine == NULL)
        og_copy_elements(out, to, args->inputs[2], from, count, og_dtype_size(dtype));
    for (int64_t i = 0; combine != NULL && i < count; i++) {
        const og_scalar term = og_scalar_load(args->inputs[2], dtype, from + i);
        og_scalar_store(out, dtype, to + i,
                        combine(dtype, og_scalar_load(out, dtype, to + i), term));
    }
}

static og_status run_scatter_nd(const og_kernel_args *args, og_error *err) {
    const tuple_layout tuples = tuple_layout_of(args->node, 0);
    og_combiner *combine = start_scatter(args);
    for (int64_t tuple = 0; tuple < tuples.count; tuple++) {
        int64_t to;
        OG_TRY(locate_slice(args, &tuples, tuple, &to, err));
        update(args, combine, to, tuple * tuples.slice_size, tuples.slice_size);
    }
    return OG_OK;
}

static og_status run_scatter_elements(const og_kernel_args *args, og_error *err) {
    const int along = og_axis_of(args->node);
    og_combiner *combine = start_scatter(args);
    int64_t stride, position;
    og_walk walk = walk_elements(args->node, &stride);
    OG_FOR_STEPS_OF (args, &walk) {
        OG_TRY(read_position(args, walk.position, along, &position, err));
        update(args, combine, walk.at[0] + position * stride, walk.position, 1);
    }
    return OG_OK;
}

// clang-format off
#define SCATTER(name, inference, ...) \
    OG_ROW(name, 3, 3), .dtypes = {OG_DTYPES_ALL, OG_DTYPES_INDEX}, .attrs = {__VA_ARGS__}, \
    .infer = (inference)
#define REDUCTION(names) {"reduction", OG_KIND_STRING, .choices = (names)}
#define AXIS {"axis", OG_KIND_INT}
// clang-format on

const og_op_def og_op_scatter_nd = {SCATTER("ScatterND", infer_scatter_nd, REDUCTION(reductions)),
                                    .reference = run_scatter_nd};

const og_op_def og_op_scatter_elements = {
    SCATTER("ScatterElements", infer_scatter_elements, REDUCTION(reductions), AXIS),
    .reference = run_scatter_elements};

/* The other forms expand into the row that is their detail. */
static og_value *build_scatter(og_builder *b, const og_node *node, og_value *data,
                               og_value *updates, const char *reduction) {
    const og_attr *axis = og_attr_find(node, "axis");
    const og_attr attrs[] = {OG_STRING_ATTR("reduction", reduction), axis ? *axis : (og_attr){0}};
    return og_build(b, node->op->detail, OG_IN(data, og_input(node, 1), updates),
                    (og_attrs){attrs, 1 + (axis != NULL)});
}

/* A mean is a scattered sum over a scattered count. Integers round down. */
static og_value *build_scattered_mean(og_builder *b, const og_node *node) {
    og_value *data = og_input(node, 0), *updates = og_input(node, 2);
    const og_dtype dtype = data->type->dtype;
    const og_dtype wide = og_dtype_is_float(dtype) ? OG_F64 : dtype == OG_U64 ? OG_U64 : OG_I64;
    og_value *terms = og_build_cast(b, updates, wide);
    og_value *sum = build_scatter(b, node, og_build_cast(b, data, wide), terms, "add");
    og_value *ones = og_build_filled(b, wide, updates->type, 1);
    og_value *count = build_scatter(b, node, og_build_filled(b, wide, data->type, 1), ones, "add");
    if (wide == OG_I64)
        sum = og_build_binary(b, &og_op_sub, sum, og_build_binary(b, &og_op_mod, sum, count));
    return og_build_cast(b, og_build_binary(b, &og_op_div, sum, count), dtype);
}

static void expand_scatter(og_builder *b, const og_node *node, og_value **outputs) {
    const og_attr *given = og_attr_find(node, "reduction");
    const char *reduction = given != NULL ? given->value.string : "none";
    outputs[0] = strcmp(reduction, "mean") == 0
                     ? build_scattered_mean(b, node)
                     : build_scatter(b, node, og_input(node, 0), og_input(node, 2), reduction);
}

static const char *const reductions_29[] = {"none", "add", "mul", "max", "min", "mean", NULL};

static const og_op_def scatter_nd_29 = {
    SCATTER("ScatterND-29", infer_scatter_nd, REDUCTION(reductions_29)),
    .detail = &og_op_scatter_nd, .expand = expand_scatter};

static const og_op_def scatter_elements_29 = {
    SCATTER("ScatterElements-29", infer_scatter_elements, REDUCTION(reductions_29), AXIS),
    .detail = &og_op_scatter_elements, .expand = expand_scatter};

static const og_op_def scatter = {SCATTER("Scatter", infer_scatter_elements, AXIS),
                                  .detail = &og_op_scatter_elements, .expand = expand_scatter};

const og_op_entry og_indexing_ops[] = {
    {&og_op_gather, 1},
    {&og_op_gather_elements, 11},
    {&og_op_gather_nd, 11, {{"batch_dims", 12}}},
    {&og_op_scatter_nd, 11, {{"reduction", 16}}},
    {&scatter_nd_29, 29},
    {&scatter, 9},
    {&og_op_scatter_elements, 11, {{"reduction", 16}}},
    {&scatter_elements_29, 29},
    {0},
};
