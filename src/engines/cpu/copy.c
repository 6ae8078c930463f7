/* Copies between any two layouts, a matrix at a time: its columns are the target's innermost axis,
 * and its rows the source's if that is another. */
#include "engines/cpu/lowering.h"

typedef struct copy {
    og_batch batch;
    const og_kernels *kernels;
    int64_t size;
    int rank; /* at least 2 */
    int64_t dims[OG_MAX_RANK];
    int64_t strides[2][OG_MAX_RANK]; /* the source's, the target's */
    int64_t matrices, matrix_parts, row_parts, column_parts;
} copy;

static void run_task(const void *context, int64_t index, int thread) {
    (void)thread;
    const og_job *job = context;
    const copy *c = job->params;
    const int outer = c->rank - 2;
    const int64_t *from_strides = c->strides[0] + outer, *to_strides = c->strides[1] + outer;
    const og_range columns = og_part(c->dims[outer + 1], c->column_parts, index % c->column_parts);
    index /= c->column_parts;
    const og_range rows = og_part(c->dims[outer], c->row_parts, index % c->row_parts);
    const og_range matrices = og_part(c->matrices, c->matrix_parts, index / c->row_parts);
    const int64_t corner[] = {rows.first, columns.first};
    const int64_t dims[] = {rows.end - rows.first, columns.end - columns.first};
    for (int64_t matrix = matrices.first; matrix < matrices.end; matrix++) {
        char *ends[2];
        for (int i = 0; i < 2; i++)
            ends[i] = (char *)job->args->operands[i] +
                      c->size * (og_offset_at(outer, c->dims, c->strides[i], matrix) +
                                 og_offset_of(2, corner, c->strides[i] + outer));
        if (c->size == sizeof(float) && to_strides[1] == 1)
            c->kernels->copy(dims[0], dims[1], (const float *)ends[0], from_strides[0],
                             from_strides[1], (float *)ends[1], to_strides[0]);
        else
            og_copy_strided(2, dims, (size_t)c->size, ends[1], to_strides, ends[0], from_strides);
    }
}

/* One task, since neighbours share a byte. */
static og_status copy_packed(const void *params, const og_call_args *args, og_error *err) {
    (void)err;
    const og_group *group = params;
    og_copy_tensor(og_operand_type(group->inputs), args->operands[1], group->outputs->strides,
                   args->operands[0], group->inputs->strides);
    return OG_OK;
}

static void swap_axes(copy *c, int a, int b) {
    int64_t *const lists[] = {c->dims, c->strides[0], c->strides[1]};
    for (int i = 0; i < 3; i++) {
        const int64_t held = lists[i][a];
        lists[i][a] = lists[i][b];
        lists[i][b] = held;
    }
}

static void arrange_axes(copy *c, const og_group *group) {
    const og_type *type = og_operand_type(group->outputs);
    int order[OG_MAX_RANK];
    og_stride_order(type->rank, type->dims, group->outputs->strides, order);
    for (int i = 0; i < type->rank; i++) {
        c->dims[i] = type->dims[order[i]];
        c->strides[0][i] = group->inputs->strides[order[i]];
        c->strides[1][i] = group->outputs->strides[order[i]];
    }
    c->rank = og_coalesce(type->rank, c->dims, 2, c->strides);
    if (c->rank == 1) {
        c->dims[c->rank++] = 1;
        swap_axes(c, 0, 1);
    }
    for (int axis = 0; axis < c->rank - 2; axis++)
        if (c->strides[0][axis] == 1 && c->strides[0][c->rank - 1] != 1)
            swap_axes(c, axis, c->rank - 2);
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *call,
                         og_error *err) {
    enum { FEWEST_ROWS = 64 }; /* so that a transposition still sees whole blocks */
    if (og_dtype_is_packed(og_operand_type(group->outputs)->dtype)) {
        *call = (og_call){copy_packed, group, "copy"};
        return OG_OK;
    }
    copy *c = OG_NEW(compiler->arena, copy, 1);
    if (c == NULL)
        return og_fail_no_memory(err);
    c->kernels = og_kernels_for(compiler->isa);
    c->size = (int64_t)og_dtype_size(og_operand_type(group->outputs)->dtype);
    arrange_axes(c, group);
    const int64_t rows = c->dims[c->rank - 2], columns = c->dims[c->rank - 1];
    const int64_t fewest_rows = c->strides[0][c->rank - 1] == 1 ? 1 : og_min(rows, FEWEST_ROWS);
    c->matrices = og_product(c->dims, c->rank - 2);
    c->column_parts = og_ceil_div(columns, og_items_per_task(fewest_rows));
    c->row_parts = og_ceil_div(rows, og_max(og_items_per_task(columns), fewest_rows));
    c->matrix_parts = og_ceil_div(c->matrices, og_items_per_task(rows * columns));
    group->inputs->access = OG_ACCESS_ANY_ALIGNMENT;
    c->batch = (og_batch){run_task, c->matrix_parts * c->row_parts * c->column_parts};
    *call = (og_call){og_run_batch, c, "copy"};
    return OG_OK;
}

const og_lowering og_lower_copy = {.compile = compile};
