/* NonZero, Compress and Unique. Each comes apart into ops of which one gives a count, and only that
 * decides shapes: so the next stage has a plan for each count, whatever the data. */
#include "ops/family.h"
#include "ops/flow/flow.h"
#include "ops/flow/ranking.h"

#include <string.h>

static og_type ints_of_length(og_dim length) {
    return (og_type){OG_I64, 1, {length}};
}

static inline int64_t find_sized(const char *data, size_t size, uint64_t mask, int64_t length,
                                 int64_t *positions, int64_t most) {
    int64_t found = 0;
    for (int64_t i = 0; i < length && found < most; i++) {
        uint64_t bits = 0;
        memcpy(&bits, data + i * size, size);
        if (positions != NULL)
            positions[found] = i;
        found += (bits & mask) != 0;
    }
    return found;
}

/* Counts the first input's elements that are not zero, up to `most`. `positions` may be NULL. */
static int64_t find_nonzero(const og_kernel_args *args, int64_t *positions, int64_t most) {
    const og_type *x = og_input_type(args->node, 0);
    const uint64_t mask =
        UINT64_MAX >> (64 - og_dtype_bits(x->dtype) + og_dtype_is_float(x->dtype));
    const int64_t length = og_type_count(x);
    switch (og_dtype_size(x->dtype)) {
    case 1:
        return find_sized(args->inputs[0], 1, mask, length, positions, most);
    case 2:
        return find_sized(args->inputs[0], 2, mask, length, positions, most);
    case 4:
        return find_sized(args->inputs[0], 4, mask, length, positions, most);
    default:
        return find_sized(args->inputs[0], 8, mask, length, positions, most);
    }
}

static og_status infer_count(const og_node *node, og_type *outputs, og_error *err) {
    (void)node, (void)err;
    outputs[0] = ints_of_length(1);
    return OG_OK;
}

static og_status run_count(const og_kernel_args *args, og_error *err) {
    (void)err;
    og_store_int(args->outputs[0], OG_I64, 0, find_nonzero(args, NULL, INT64_MAX));
    return OG_OK;
}

static const og_op_def count_nonzero = {OG_ROW("CountNonZero", 1, 1), .dtypes = {OG_DTYPES_ALL},
                                        .traits = OG_TRAIT_INTERNAL, .infer = infer_count,
                                        .reference = run_count};

static og_status infer_nonzero(const og_node *node, og_type *outputs, og_error *err) {
    (void)err;
    const og_value *count = og_input(node, 1);
    const bool is_known = count != NULL && count->data != NULL;
    outputs[0] = (og_type){OG_I64,
                           2,
                           {og_input_type(node, 0)->rank,
                            is_known ? og_load_int(count->data, OG_I64, 0) : OG_DIM_UNKNOWN}};
    return OG_OK;
}

/* The first row gets the positions, and gives up an axis to each of the others. */
static og_status run_locate(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_type *x = og_input_type(args->node, 0);
    const int64_t count = og_output_type(args->node, 0)->dims[1];
    int64_t *indices = args->outputs[0];
    find_nonzero(args, indices, count);
    for (int axis = x->rank - 1; axis > 0; axis--) {
        for (int64_t i = 0; i < count; i++) {
            const int64_t position = indices[i];
            indices[i] = position / x->dims[axis];
            indices[axis * count + i] = position % x->dims[axis];
        }
    }
    return OG_OK;
}

/* NonZero, given the count. */
static const og_op_def locate_nonzero = {
    OG_ROW("LocateNonZero", 2, 2),   .dtypes = {OG_DTYPES_ALL, OG_DTYPES_I64},
    .shape_inputs = OG_INPUT_BIT(1), .traits = OG_TRAIT_INTERNAL,
    .infer = infer_nonzero,          .reference = run_locate};

static og_value *build_nonzero(og_builder *b, og_value *x) {
    return og_build_binary(b, &locate_nonzero, x, og_build_unary(b, &count_nonzero, x));
}

static void expand_nonzero(og_builder *b, const og_node *node, og_value **outputs) {
    outputs[0] = build_nonzero(b, og_input(node, 0));
}

static const og_op_def nonzero = {OG_ROW("NonZero", 1, 1), .dtypes = {OG_DTYPES_ALL},
                                  .traits = OG_TRAIT_INLINE, .infer = infer_nonzero,
                                  .expand = expand_nonzero};

/* Compress and Unique take slices along "axis" or, without one, elements. */

static bool has_axis(const og_node *node) {
    return og_attr_find(node, "axis") != NULL;
}

static og_status infer_slices(const og_node *node, og_type *out_type, og_dim *out_choices,
                              og_error *err) {
    const og_type *x = og_input_type(node, 0);
    int axis = 0;
    if (has_axis(node))
        OG_TRY(og_node_axis(node, &axis, err));
    *out_choices = has_axis(node) ? og_dim_at(x, axis) : og_element_count(x);
    *out_type = has_axis(node) ? *x : (og_type){x->dtype, 1};
    out_type->dims[axis] = OG_DIM_UNKNOWN;
    return OG_OK;
}

static og_value *build_flat(og_builder *b, og_value *x) {
    return og_build_reshape(b, x, 1, &(int64_t){-1});
}

static og_value *build_slices(og_builder *b, const og_node *node, og_value *indices) {
    og_value *x = has_axis(node) ? og_input(node, 0) : build_flat(b, og_input(node, 0));
    return og_build_gather(b, x, indices, og_attr_int(node, "axis"));
}

static og_status infer_compress(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_rank(node, 1, "the condition", 1, 1, err));
    return infer_slices(node, outputs, &(og_dim){0}, err);
}

static void expand_compress(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *condition = build_flat(b, og_input(node, 1));
    outputs[0] = build_slices(b, node, build_flat(b, build_nonzero(b, condition)));
}

static const og_op_def compress = {
    OG_ROW("Compress", 2, 2),         .dtypes = {OG_DTYPES_ALL, OG_DTYPES_BOOL},
    .attrs = {{"axis", OG_KIND_INT}}, .traits = OG_TRAIT_INLINE,
    .infer = infer_compress,          .expand = expand_compress};

/* FindUnique's outputs, of which the last three are as Unique's, but padded. */
enum { DISTINCT, FIRSTS, INVERSE, COUNTS, SCRATCH, FOUND_OUTPUTS };

static og_status infer_find_unique(const og_node *node, og_type *outputs, og_error *err) {
    og_dim choices;
    OG_TRY(infer_slices(node, outputs, &choices, err));
    outputs[DISTINCT] = ints_of_length(1);
    outputs[FIRSTS] = outputs[INVERSE] = outputs[COUNTS] = ints_of_length(choices);
    outputs[SCRATCH] = ints_of_length(og_dim_mul(choices, 2 * sizeof(og_ranked) / sizeof(int64_t)));
    return OG_OK;
}

typedef struct slices {
    const void *data;
    og_dtype dtype;
    int64_t count, size, inner;
} slices;

static uint64_t key_in_slice(const slices *s, int64_t slice, int64_t element) {
    return og_rank_key(s->data, s->dtype,
                       (element / s->inner * s->count + slice) * s->inner + element % s->inner);
}

static bool are_equal(const slices *s, og_ranked a, og_ranked b) {
    for (int64_t i = 1; i < s->size && a.key == b.key; i++)
        if (key_in_slice(s, a.index, i) != key_in_slice(s, b.index, i))
            return false;
    return a.key == b.key;
}

/* By each element in turn, the first one last, which leaves its keys. */
static void sort_slices(const og_kernel_args *args, const slices *s, og_ranked *order) {
    for (int64_t i = 0; i < s->count; i++)
        order[i] = (og_ranked){0, i};
    for (int64_t element = s->size - 1; element >= 0 && !og_is_cancelled(args); element--) {
        for (int64_t i = 0; i < s->count; i++)
            order[i].key = key_in_slice(s, order[i].index, element);
        og_sort_ranked(order, order + s->count, s->count);
    }
}

static og_status run_find_unique(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_node *node = args->node;
    const og_type *x = og_input_type(node, 0);
    const int after = has_axis(node) ? og_axis_of(node) + 1 : x->rank;
    const int64_t count = og_output_type(node, INVERSE)->dims[0];
    const slices s = {args->inputs[0], x->dtype, count, og_type_count(x) / og_max(count, 1),
                      og_product(x->dims + after, x->rank - after)};
    int64_t *firsts = args->outputs[FIRSTS], *inverse = args->outputs[INVERSE];
    int64_t *counts = args->outputs[COUNTS], distinct = 0;
    og_ranked *order = args->outputs[SCRATCH];
    sort_slices(args, &s, order);

    /* Each slice points at the first of its equals, until that has got its number. */
    for (int64_t i = 0; i < count; i++)
        inverse[order[i].index] = i > 0 && are_equal(&s, order[i - 1], order[i])
                                      ? inverse[order[i - 1].index]
                                      : order[i].index;
    const bool is_sorted = og_attr_int(node, "sorted");
    for (int64_t i = 0; i < count; i++) {
        const int64_t slice = is_sorted ? order[i].index : i, first = inverse[slice];
        if (first == slice) {
            firsts[distinct] = slice;
            counts[distinct] = 0;
        }
        inverse[slice] = first == slice ? distinct++ : inverse[first];
        counts[inverse[slice]]++;
    }
    og_store_int(args->outputs[DISTINCT], OG_I64, 0, distinct);
    return OG_OK;
}

#define UNIQUE_ROW                                                                                 \
    .inputs = {1, 1}, .dtypes = {OG_DTYPES_ALL},                                                   \
    .attrs = {{"axis", OG_KIND_INT}, {"sorted", OG_KIND_INT, {.i = 1}}}

static const og_op_def find_unique = {.name = "FindUnique",
                                      UNIQUE_ROW,
                                      .outputs = {FOUND_OUTPUTS, FOUND_OUTPUTS},
                                      .traits = OG_TRAIT_INTERNAL,
                                      .infer = infer_find_unique,
                                      .reference = run_find_unique};

static og_status infer_unique(const og_node *node, og_type *outputs, og_error *err) {
    og_dim choices;
    OG_TRY(infer_slices(node, outputs, &choices, err));
    for (int i = 1; i < node->output_count; i++)
        outputs[i] = ints_of_length(i == INVERSE ? choices : OG_DIM_UNKNOWN);
    return OG_OK;
}

og_value *og_build_first_rows(og_builder *b, og_value *x, og_value *count) {
    return og_build(b, &og_op_slice, OG_IN(x, og_build_ints(b, &(int64_t){0}, 1), count),
                    OG_NO_ATTRS);
}

static void expand_unique(og_builder *b, const og_node *node, og_value **outputs) {
    og_value **found =
        og_build_outputs(b, &find_unique, OG_IN(og_input(node, 0)), node->attrs, 0, FOUND_OUTPUTS);
    if (found == NULL)
        return;
    outputs[0] = build_slices(b, node, og_build_first_rows(b, found[FIRSTS], found[DISTINCT]));
    for (int i = 1; i < node->output_count; i++)
        outputs[i] = i == INVERSE ? found[i] : og_build_first_rows(b, found[i], found[DISTINCT]);
}

static const og_op_def unique = {.name = "Unique",
                                 UNIQUE_ROW,
                                 .outputs = {1, 4},
                                 .traits = OG_TRAIT_INLINE,
                                 .infer = infer_unique,
                                 .expand = expand_unique};

const og_op_entry og_selecting_ops[] = {{&nonzero, 9}, {&compress, 9}, {&unique, 11}, {0}};
