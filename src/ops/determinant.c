/* Det, as the product of the diagonal that Gaussian elimination leaves. */
#include "ops/family.h"
#include "ops/scalar.h"

/* Swapping two rows and negating one of them keeps the determinant. */
static void move_up_pivot(void *matrix, int64_t size, int64_t step) {
    int64_t best = step;
    for (int64_t row = step + 1; row < size; row++)
        if (fabs(og_real_at(matrix, OG_F64, row * size + step)) >
            fabs(og_real_at(matrix, OG_F64, best * size + step)))
            best = row;
    for (int64_t column = step; column < size && best != step; column++) {
        const double upper = og_real_at(matrix, OG_F64, step * size + column);
        og_copy_elements(matrix, step * size + column, matrix, best * size + column, 1,
                         sizeof upper);
        og_store_double(matrix, OG_F64, best * size + column, -upper);
    }
}

static void clear_below_pivot(void *matrix, int64_t size, int64_t step) {
    const double pivot = og_real_at(matrix, OG_F64, step * size + step);
    for (int64_t row = step + 1; row < size; row++) {
        const double leader = og_real_at(matrix, OG_F64, row * size + step);
        const double factor = leader == 0 ? 0 : leader / pivot;
        for (int64_t column = step + 1; column < size; column++) {
            const double share = factor * og_real_at(matrix, OG_F64, step * size + column);
            const int64_t at = row * size + column;
            og_store_double(matrix, OG_F64, at, og_real_at(matrix, OG_F64, at) - share);
        }
    }
}

static og_status run_elimination(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_type *type = og_input_type(args->node, 0);
    const int64_t size = og_dim_at(type, -1);
    char *matrix = memcpy(args->outputs[0], args->inputs[0], og_type_bytes(type));
    for (const char *end = matrix + og_type_bytes(type); matrix < end;
         matrix += og_dtype_bytes(OG_F64, size * size)) {
        for (int64_t step = 0; step < size && !og_is_cancelled(args); step++) {
            move_up_pivot(matrix, size, step);
            clear_below_pivot(matrix, size, step);
        }
    }
    return OG_OK;
}

static double elimination_steps(const og_node *node) {
    const og_type *type = og_input_type(node, 0);
    return (double)og_type_count(type) * (double)og_dim_at(type, -1);
}

/* Only the diagonals of its result mean anything. */
static const og_op_def elimination = {
    OG_ROW("Elimination", 1, 1), .dtypes = {OG_DTYPE_BIT(OG_F64)}, .traits = OG_TRAIT_INTERNAL,
    .infer = og_infer_same,      .reference = run_elimination,     .steps = elimination_steps};

static og_status infer_det(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    OG_TRY(og_check_rank(node, 0, "the input", 2, OG_MAX_RANK, err));
    if (og_dims_conflict(og_dim_at(x, -2), og_dim_at(x, -1)))
        return og_fail(err, OG_INVALID_GRAPH, "the matrices of %s are not square",
                       og_shape_text(x).text);
    outputs[0] = *x;
    outputs[0].rank -= og_has_rank(x) ? 2 : 0;
    return OG_OK;
}

static void expand_det(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *x = og_build_cast(b, og_input(node, 0), OG_F64);
    og_value *pivots = og_build_diagonal(b, og_build_unary(b, &elimination, x));
    const unsigned last_axis = 1U << og_output_type(node, 0)->rank;
    outputs[0] =
        og_build_result(b, node, og_build_reduce(b, &og_op_reduce_prod, pivots, last_axis));
}

static const og_op_def det = {OG_ROW("Det", 1, 1), .dtypes = {OG_DTYPES_FLOAT}, .infer = infer_det,
                              .expand = expand_det};

const og_op_entry og_determinant_ops[] = {{&det, 11}, {&elimination}, {0}};
