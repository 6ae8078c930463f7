/* SplitToSequence and ConcatFromSequence: between a tensor and the sequence of its parts. */
#include "ops/flow/sequence.h"

typedef struct parts {
    int axis;
    bool drops_axis;
    int64_t count, total;
    int64_t usual;            /* length, where they are not listed */
    const og_binding *listed; /* may be NULL */
} parts;

static int64_t part_length(const parts *p, int64_t index) {
    return p->listed != NULL ? og_load_int(p->listed->data, p->listed->type.dtype, index)
                             : og_min(p->usual, p->total - index * p->usual);
}

/* `split` may be NULL. */
static og_status find_parts(const og_node *node, const og_type *x, const og_binding *split,
                            parts *p, og_error *err) {
    *p = (parts){.drops_axis = split == NULL && !og_attr_int(node, "keepdims"), .usual = 1};
    OG_TRY(og_resolve_axis(og_attr_int(node, "axis"), x->rank, &p->axis, err));
    p->total = x->dims[p->axis];
    if (split == NULL || split->type.rank != 1) {
        if (split != NULL)
            OG_TRY(og_read_single(split, "split", &p->usual, err));
        if (p->usual <= 0)
            return og_fail(err, OG_INVALID_ARGUMENT, "parts cannot have length %" PRId64, p->usual);
        p->count = p->total / p->usual + (p->total % p->usual != 0);
        return OG_OK;
    }
    p->listed = split;
    p->count = split->type.dims[0];
    og_dim sum = 0;
    for (int64_t i = 0; i < p->count && og_dim_is_known(sum); i++)
        sum = part_length(p, i) < 0 ? OG_DIM_UNKNOWN : og_dim_add(sum, part_length(p, i));
    if (sum != p->total)
        return og_fail(err, OG_INVALID_ARGUMENT, "the parts do not add up to axis %d of %s",
                       p->axis, og_shape_text(x).text);
    return OG_OK;
}

static og_status infer_split(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_tensor(node, 0, "split", OG_DTYPES_ADDRESSED, err));
    OG_TRY(og_check_tensor(node, 1, "the parts' lengths", OG_DTYPES_INDEX, err));
    OG_TRY(og_check_rank(node, 1, "split", 0, 1, err));
    outputs[0] = og_sequence_type(og_input_type(node, 0)->dtype);
    return og_node_axis(node, &(int){0}, err);
}

static bool split_into_views(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *x = og_input(node, 0), *split = og_input(node, 1), *views[OG_MOST_SPELLED_OUT];
    if (!og_type_is_static(x->type) || (split != NULL && split->data == NULL))
        return false;
    const og_binding *given =
        split != NULL ? &(og_binding){*split->type, .data = (void *)split->data} : NULL;
    parts p;
    if (find_parts(node, x->type, given, &p, NULL) != OG_OK || p.count == 0 ||
        p.count > OG_MOST_SPELLED_OUT)
        return false;
    const og_type dropped = og_without_axis(x->type, p.axis);
    for (int64_t i = 0, start = 0; i < p.count; start += part_length(&p, i++)) {
        views[i] = og_build_slice(b, x, p.axis, start, start + part_length(&p, i));
        if (p.drops_axis)
            views[i] = og_build_reshape(b, views[i], dropped.rank, dropped.dims);
    }
    outputs[0] =
        og_build(b, &og_op_sequence_construct, (og_values){views, (int)p.count}, OG_NO_ATTRS);
    return true;
}

static og_status run_split(og_dynamic_args *args, og_error *err) {
    const og_binding *x = &args->inputs[0];
    args->outputs[0] = og_empty_container(x->type.dtype | OG_SEQUENCE);
    parts p;
    OG_TRY(find_parts(args->node, &x->type, og_input(args->node, 1) ? &args->inputs[1] : NULL, &p,
                      err));
    for (int64_t i = 0, start = 0; i < p.count; start += part_length(&p, i++)) {
        OG_TRY(og_check_cancel(args->cancel, err));
        const og_binding slice = og_binding_slice(x, p.axis, start);
        og_binding part = *x;
        part.data = slice.data;
        part.type.dims[p.axis] = part_length(&p, i);
        OG_TRY(og_append(args, 0, p.drops_axis ? &slice : &part, err));
    }
    return OG_OK;
}

static const og_op_def split = {
    OG_DYNAMIC_ROW("SplitToSequence", 1, 2, 1),
    .attrs = {{"axis", OG_KIND_INT}, {"keepdims", OG_KIND_INT, {.i = 1}}}, .infer = infer_split,
    .shortcut = split_into_views, .run = run_split};

static og_status infer_concat(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_infer_sequence_element(node, outputs, err));
    if (!og_dtype_in(outputs[0].dtype, OG_DTYPES_ADDRESSED))
        return og_fail(err, OG_INVALID_GRAPH, "cannot join %s", og_dtype_name(outputs[0].dtype));
    return OG_OK;
}

/* A tensor's type as a part of the result, and the axis along which they are joined. */
static og_status find_part(const og_node *node, const og_type *tensor, og_type *out_part,
                           int *out_axis, og_error *err) {
    const bool is_new = og_attr_int(node, "new_axis") != 0;
    OG_TRY(og_check_rank_limit(tensor->rank + is_new, err));
    OG_TRY(og_resolve_axis(og_attr_int(node, "axis"), tensor->rank + is_new, out_axis, err));
    *out_part = is_new ? og_with_axis(tensor, *out_axis, 1) : *tensor;
    return OG_OK;
}

static bool concat_at_once(og_builder *b, const og_node *node, og_value **outputs) {
    const og_node *list = og_spelled_out(og_input(node, 0));
    if (list == NULL || list->input_count == 0 || list->input_count > OG_MOST_SPELLED_OUT)
        return false;
    og_value *tensors[OG_MOST_SPELLED_OUT];
    int axis = 0;
    for (int i = 0; i < list->input_count; i++) {
        og_type part;
        tensors[i] = og_input(list, i);
        if (!og_type_is_static(tensors[i]->type) ||
            find_part(node, tensors[i]->type, &part, &axis, NULL) != OG_OK)
            return false;
        if (part.rank != tensors[i]->type->rank)
            tensors[i] = og_build_reshape(b, tensors[i], part.rank, part.dims);
    }
    outputs[0] = og_build_concat(b, (og_values){tensors, list->input_count}, axis);
    return true;
}

static og_status find_whole(const og_node *node, const og_list_of_tensors *list, og_type *whole,
                            og_error *err) {
    if (list->count == 0)
        return og_fail(err, OG_INVALID_ARGUMENT, "the sequence is empty");
    const og_type *first = &list->slots->items[0]->type;
    int axis;
    OG_TRY(find_part(node, first, whole, &axis, err));
    for (int64_t i = 1; i < list->count; i++) {
        og_type part;
        OG_TRY(find_part(node, &list->slots->items[i]->type, &part, &(int){0}, err));
        part.dims[axis] = whole->dims[axis] = og_dim_add(whole->dims[axis], part.dims[axis]);
        if (!og_same_shape(&part, whole))
            return og_fail(err, OG_INVALID_ARGUMENT, "shapes %s and %s cannot be joined",
                           og_shape_text(first).text,
                           og_shape_text(&list->slots->items[i]->type).text);
    }
    return OG_OK;
}

static og_status run_concat(og_dynamic_args *args, og_error *err) {
    const og_list_of_tensors *list = og_tensors_in(&args->inputs[0]);
    og_type type;
    OG_TRY(find_whole(args->node, list, &type, err));
    OG_TRY(og_make_output(args, 0, &type, err));
    const og_binding *whole = &args->outputs[0];
    for (int64_t i = 0, start = 0; i < list->count; i++) {
        int axis;
        OG_TRY(find_part(args->node, &list->slots->items[i]->type, &type, &axis, err));
        const og_binding part = og_dense_binding(&type, list->slots->items[i]->data);
        og_copy_tensor(&type, og_binding_slice(whole, axis, start).data, whole->strides, part.data,
                       part.strides);
        start += type.dims[axis];
    }
    return OG_OK;
}

static const og_op_def concat = {
    OG_DYNAMIC_ROW("ConcatFromSequence", 1, 1, 1),
    .attrs = {{"axis", OG_KIND_INT, .required = true}, {"new_axis", OG_KIND_INT}},
    .infer = infer_concat, .shortcut = concat_at_once, .run = run_concat};

const og_op_entry og_sequence_part_ops[] = {{&split, 11}, {&concat, 11}, {0}};
