/* Matrix products, and what is built on them. */
#include "ops/attention.h"
#include "ops/family.h"
#include "ops/scalar.h"
#include "ops/walk.h"

/* The axes before the matrix or vector. */
static og_type batch_of(const og_type *type) {
    og_type batch = *type;
    batch.rank = (int)og_max(type->rank - 2, 0);
    return batch;
}

og_status og_infer_product(const og_type *a, const og_type *b, og_type *out, og_error *err) {
    *out = og_type_unknown(a->dtype, OG_RANK_UNKNOWN);
    if (!og_has_rank(a) || !og_has_rank(b))
        return OG_OK;
    const og_type b_batch = batch_of(b);
    *out = batch_of(a);
    const bool same_depth = !og_dims_conflict(og_dim_at(a, -1), b->dims[b_batch.rank]);
    if (!same_depth || og_broadcast(out, &b_batch, NULL) != OG_OK)
        return og_fail(err, OG_INVALID_GRAPH, "shapes %s and %s cannot be multiplied: %s",
                       og_shape_text(a).text, og_shape_text(b).text,
                       same_depth ? "the leading axes do not broadcast"
                                  : "the inner lengths differ");
    if (a->rank > 1)
        out->dims[out->rank++] = og_dim_at(a, -2);
    if (b->rank > 1)
        out->dims[out->rank++] = og_dim_at(b, -1);
    return OG_OK;
}

static og_status infer_matmul(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_rank(node, 0, "A", 1, OG_MAX_RANK, err));
    OG_TRY(og_check_rank(node, 1, "B", 1, OG_MAX_RANK, err));
    return og_infer_product(og_input_type(node, 0), og_input_type(node, 1), outputs, err);
}

/* Multiplies the row of A that starts at element `a` by the matrix of B that starts at `b`, into
 * the output from element `y` on. It takes a block of columns at a time, to read B along its rows.
 */
static void multiply_row(const og_kernel_args *args, int64_t depth, int64_t columns, int64_t a,
                         int64_t b, int64_t y) {
    enum { BLOCK = 512 };
    const og_dtype dtype = og_input_type(args->node, 0)->dtype;
    for (int64_t first = 0; first < columns && !og_is_cancelled(args); first += BLOCK) {
        const int64_t width = og_min(columns - first, BLOCK);
        og_scalar sums[BLOCK];
        memset(sums, 0, (size_t)width * sizeof *sums);
        for (int64_t k = 0; k < depth; k++) {
            const og_scalar factor = og_scalar_load(args->inputs[0], dtype, a + k);
            const void *matrix = args->inputs[1];
            const int64_t row = b + k * columns + first;
            if (og_dtype_is_float(dtype))
                for (int64_t j = 0; j < width; j++)
                    sums[j].real += factor.real * og_real_at(matrix, dtype, row + j);
            else
                for (int64_t j = 0; j < width; j++)
                    sums[j].natural +=
                        factor.natural * (uint64_t)og_load_int(matrix, dtype, row + j);
        }
        for (int64_t j = 0; j < width; j++)
            og_scalar_store(args->outputs[0], dtype, y + first + j, sums[j]);
    }
}

static og_status run_matmul(const og_kernel_args *args, og_error *err) {
    const og_type *a = og_input_type(args->node, 0), *b = og_input_type(args->node, 1);
    const int64_t rows = a->rank > 1 ? og_dim_at(a, -2) : 1, depth = og_dim_at(a, -1);
    const int64_t columns = b->rank > 1 ? og_dim_at(b, -1) : 1;
    const og_type a_batch = batch_of(a), b_batch = batch_of(b);
    og_type batch = a_batch;
    OG_TRY(og_broadcast(&batch, &b_batch, err));
    og_walk walk = og_walk_broadcast(&batch, &a_batch, &b_batch, NULL);
    OG_FOR_STEPS_OF (args, &walk) {
        for (int64_t row = 0; row < rows && !og_is_cancelled(args); row++)
            multiply_row(args, depth, columns, (walk.at[0] * rows + row) * depth,
                         walk.at[1] * depth * columns, (walk.position * rows + row) * columns);
    }
    return OG_OK;
}

static double product_flops(const og_type *product, int64_t depth) {
    return 2 * (double)og_type_count(product) * (double)depth;
}

static double matmul_flops(const og_node *node) {
    return product_flops(og_output_type(node, 0), og_dim_at(og_input_type(node, 0), -1));
}

const og_op_def og_op_matmul = {OG_ROW("MatMul", 2, 2),          .dtypes = {OG_DTYPES_NUMBER},
                                .fusion = OG_FUSION_OUT_FUSIBLE, .infer = infer_matmul,
                                .reference = run_matmul,         .flops = matmul_flops};

static bool is_transposed(const og_node *node, int input) {
    return og_input_type(node, input)->rank > 1 && og_attr_int(node, input ? "transB" : "transA");
}

static og_type gemm_operand_type(const og_node *node, int input) {
    og_type type = *og_input_type(node, input);
    if (is_transposed(node, input)) {
        type.dims[type.rank - 2] = og_dim_at(og_input_type(node, input), -1);
        type.dims[type.rank - 1] = og_dim_at(og_input_type(node, input), -2);
    }
    return type;
}

static og_status infer_gemm(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_rank(node, 0, "A", 1, OG_MAX_RANK, err));
    OG_TRY(og_check_rank(node, 1, "B", 2, 2, err));
    const og_type a = gemm_operand_type(node, 0), b = gemm_operand_type(node, 1);
    OG_TRY(og_infer_product(&a, &b, outputs, err));
    return og_check_broadcasts(node, 2, "C", outputs, err);
}

static og_value *build_gemm_operand(og_builder *b, const og_node *node, int input, og_dtype dtype) {
    og_value *x = og_build_cast(b, og_input(node, input), dtype);
    return is_transposed(node, input) ? og_build_swapped_last_axes(b, x) : x;
}

static void expand_gemm(og_builder *b, const og_node *node, og_value **outputs) {
    const og_dtype dtype = og_output_type(node, 0)->dtype;
    const double alpha = og_attr_float(node, "alpha"), beta = og_attr_float(node, "beta");
    const bool whole_factors = alpha == trunc(alpha) && beta == trunc(beta);
    const og_dtype exact = whole_factors ? dtype : OG_F64;
    const og_dtype working = og_dtype_is_float(dtype) ? og_working_dtype(dtype) : exact;
    og_value *left = build_gemm_operand(b, node, 0, working);
    og_value *right = build_gemm_operand(b, node, 1, working);
    og_value *y = og_build_scaled(b, og_build_binary(b, &og_op_matmul, left, right), alpha);
    if (og_input(node, 2) != NULL && beta != 0) {
        og_value *c = og_build_cast(b, og_input(node, 2), working);
        y = og_build_binary(b, &og_op_add, y, og_build_scaled(b, c, beta));
    }
    outputs[0] = og_build_cast(b, y, dtype);
}

static double gemm_flops(const og_node *node) {
    return product_flops(og_output_type(node, 0), gemm_operand_type(node, 1).dims[0]);
}

static const og_op_def gemm = {OG_ROW("Gemm", 2, 3),
                               .dtypes = {OG_DTYPES_NUMBER},
                               .attrs = {{"alpha", OG_KIND_FLOAT, {.f = 1}},
                                         {"beta", OG_KIND_FLOAT, {.f = 1}},
                                         {"transA", OG_KIND_INT},
                                         {"transB", OG_KIND_INT},
                                         {"broadcast", OG_KIND_INT}},
                               .fusion = OG_FUSION_OUT_FUSIBLE,
                               .infer = infer_gemm,
                               .expand = expand_gemm,
                               .flops = gemm_flops};

enum { TOKENS, WEIGHTS, CHOICES, BIASES };

static og_status infer_grouped(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, TOKENS), *choices = og_input_type(node, CHOICES);
    OG_TRY(og_check_rank(node, TOKENS, "the input", 2, 2, err));
    OG_TRY(og_check_rank(node, WEIGHTS, "the weight tensor", 3, 3, err));
    const og_type weights = gemm_operand_type(node, WEIGHTS);
    const og_dim columns = og_dim_at(&weights, 2);
    OG_TRY(og_infer_product(x, &weights, outputs, err));
    OG_TRY(og_check_shape(node, CHOICES, "group_indices", OG_SHAPE(og_dim_at(x, 0), OG_DIM_UNKNOWN),
                          err));
    outputs[0] = (og_type){x->dtype, 3, {og_dim_at(x, 0), og_dim_at(choices, 1), columns}};
    return og_check_shape(node, BIASES, "the bias", OG_SHAPE(og_dim_at(&weights, 0), columns), err);
}

/* Few tokens fetch the matrices that they chose. Many meet all matrices, and fetch the results. */
static void expand_grouped(og_builder *b, const og_node *node, og_value **outputs) {
    const og_type *out = og_output_type(node, 0);
    const int64_t tokens = out->dims[0], depth = og_input_type(node, TOKENS)->dims[1];
    og_value *x = og_build_working(b, node, TOKENS), *choices = og_input(node, CHOICES), *y;
    og_value *weights = build_gemm_operand(b, node, WEIGHTS, og_working_dtype(out->dtype));
    if (tokens * out->dims[1] <= og_input_type(node, WEIGHTS)->dims[0]) {
        weights = og_build_binary(b, &og_op_gather, weights, choices);
        x = og_build_shaped(b, x, OG_SHAPE(tokens, 1, 1, depth));
        y = og_build_shaped(b, og_build_binary(b, &og_op_matmul, x, weights), out);
    } else {
        y = og_build_transpose(b, og_build_binary(b, &og_op_matmul, x, weights), 3,
                               (int64_t[]){1, 0, 2});
        y = og_build(b, &og_op_gather_nd, OG_IN(y, og_build_trailing_axes(b, choices, 1)),
                     OG_ATTRS(OG_INT_ATTR("batch_dims", 1)));
    }
    og_value *biases = og_build_working(b, node, BIASES);
    if (biases != NULL)
        y = og_build_binary(b, &og_op_add, y, og_build_binary(b, &og_op_gather, biases, choices));
    outputs[0] = og_build_result(b, node, y);
}

static const og_op_def grouped_matmul = {
    OG_ROW("GroupedMatMul", 3, 4), .dtypes = {OG_DTYPES_FLOAT, 0, OG_DTYPES_INDEX},
    .attrs = {{"transB", OG_KIND_INT}}, .infer = infer_grouped, .expand = expand_grouped};

const og_op_entry og_matrix_ops[] = {
    {&grouped_matmul, 29},
    {&og_op_matmul, 1},
    {&gemm, 1, {{"broadcast", 1, 7}}},
    {&og_op_attention},
    {&og_op_full_softmax},
    {&og_op_scaled_attention},
    {0},
};
