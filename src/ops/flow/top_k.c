/* TopK. Its results are always sorted, and of equal elements the earlier one comes first. */
#include "ops/family.h"
#include "ops/flow/flow.h"
#include "ops/flow/ranking.h"

#include <string.h>

/* `k` is NULL while it is not known. */
static og_status infer_with_k(const og_node *node, const int64_t *k, og_type *outputs,
                              og_error *err) {
    const og_type *x = og_input_type(node, 0);
    int axis;
    OG_TRY(og_node_axis(node, &axis, err));
    const og_dim length = og_dim_at(x, axis);
    if (k != NULL && (*k < 0 || (og_dim_is_known(length) && *k > length)))
        return og_fail(err, OG_INVALID_GRAPH, "cannot take %" PRId64 " along axis %d of %s", *k,
                       axis, og_shape_text(x).text);
    outputs[0] = *x;
    outputs[0].dims[axis] = k != NULL ? *k : OG_DIM_UNKNOWN;
    outputs[1] = outputs[0];
    outputs[1].dtype = OG_I64;
    return OG_OK;
}

static og_status infer_top_k(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_single(node, 1, "k", err));
    const void *data = og_input(node, 1)->data;
    const int64_t k = data != NULL ? og_load_int(data, OG_I64, 0) : 0;
    return infer_with_k(node, data != NULL ? &k : NULL, outputs, err);
}

static bool precedes(og_ranked a, og_ranked b) {
    return a.key != b.key ? a.key < b.key : a.index < b.index;
}

/* Each result is the first of the elements that come after the one before. */
static og_status run_top_k(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_type *x = og_input_type(args->node, 0), *y = og_output_type(args->node, 0);
    const int axis = og_axis_of(args->node);
    const int64_t length = x->dims[axis], k = y->dims[axis];
    const int64_t inner = og_product(x->dims + axis + 1, x->rank - axis - 1);
    const uint64_t flip = og_attr_int(args->node, "largest") ? UINT64_MAX : 0;
    const size_t size = og_dtype_size(x->dtype);
    for (int64_t row = 0; row < og_type_count(y) / k; row++) {
        const int64_t first = row / inner * length * inner + row % inner;
        og_ranked taken = {0, -1};
        for (int64_t j = 0; j < k && !og_is_cancelled(args); j++) {
            og_ranked best = {UINT64_MAX, length};
            for (int64_t i = 0; i < length; i++) {
                const og_ranked next = {
                    og_rank_key(args->inputs[0], x->dtype, first + i * inner) ^ flip, i};
                if (precedes(taken, next) && precedes(next, best))
                    best = next;
            }
            taken = best;
            const int64_t at = (row / inner * k + j) * inner + row % inner;
            memcpy((char *)args->outputs[0] + at * size,
                   (const char *)args->inputs[0] + (first + best.index * inner) * size, size);
            og_store_int(args->outputs[1], OG_I64, at, best.index);
        }
    }
    return OG_OK;
}

static double top_k_steps(const og_node *node) {
    return (double)og_type_count(og_output_type(node, 0)) *
           (double)og_input_type(node, 0)->dims[og_axis_of(node)];
}

const og_op_def og_op_top_k = {.name = "TopK",
                               .inputs = {2, 2},
                               .outputs = {2, 2},
                               .dtypes = {OG_DTYPES_NUMBER, OG_DTYPES_I64},
                               .attrs = {{"axis", OG_KIND_INT, {.i = -1}},
                                         {"largest", OG_KIND_INT, {.i = 1}},
                                         {"sorted", OG_KIND_INT, {.i = 1}}},
                               .shape_inputs = OG_INPUT_BIT(1),
                               .infer = infer_top_k,
                               .reference = run_top_k,
                               .steps = top_k_steps};

static og_status infer_top_k_1(const og_node *node, og_type *outputs, og_error *err) {
    return infer_with_k(node, &(int64_t){og_attr_int(node, "k")}, outputs, err);
}

static void expand_top_k_1(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *k = og_build_ints(b, &(int64_t){og_attr_int(node, "k")}, 1);
    og_value **results =
        og_build_outputs(b, &og_op_top_k, OG_IN(og_input(node, 0), k),
                         OG_ATTRS(OG_INT_ATTR("axis", og_attr_int(node, "axis"))), 0, 2);
    for (int i = 0; results != NULL && i < 2; i++)
        outputs[i] = results[i];
}

static const og_op_def top_k_1 = {
    .name = "TopK-1",
    .inputs = {1, 1},
    .outputs = {2, 2},
    .dtypes = {OG_DTYPES_NUMBER},
    .attrs = {{"axis", OG_KIND_INT, {.i = -1}}, {"k", OG_KIND_INT, .required = true}},
    .traits = OG_TRAIT_INLINE,
    .infer = infer_top_k_1,
    .expand = expand_top_k_1};

const og_op_entry og_top_k_ops[] = {
    {&top_k_1, 1}, {&og_op_top_k, 10, {{"largest", 11}, {"sorted", 11}}}, {0}};
