/* NormBackward over the last axes, one dense row at a time. */
#include "engines/cpu/tail.h"

#include "ops/gradients.h"

typedef struct norm_backward {
    og_rows_call rows;
    bool centres, has_scale;
} norm_backward;

static int first_row_axis(const og_node *node) {
    return __builtin_ctz((unsigned)og_attr_int(node, "axis_bits"));
}

/* Whether the input is absent, or has an element for just each position along axes [first, end). */
static bool spans(const og_node *node, int input, int first, int end) {
    og_type part = *og_input_type(node, OG_NORM_X);
    for (int axis = 0; axis < part.rank; axis++)
        part.dims[axis] = axis >= first && axis < end ? part.dims[axis] : 1;
    return og_input(node, input) == NULL ||
           (og_broadcasts_to(og_input_type(node, input), &part) &&
            og_type_count(og_input_type(node, input)) == og_type_count(&part));
}

static bool accepts(const og_node *node) {
    const int64_t axes = og_attr_int(node, "axis_bits");
    if (axes == 0)
        return false;
    const int first = first_row_axis(node), rank = og_input_type(node, OG_NORM_X)->rank;
    return axes + (1 << first) == 1 << rank && spans(node, OG_NORM_DY, 0, rank) &&
           spans(node, OG_NORM_INVERSE_DEVIATION, 0, first) &&
           spans(node, OG_NORM_MEAN, 0, first) && spans(node, OG_NORM_SCALE, first, rank);
}

static bool accepts_tail(const og_node *node) {
    return og_row_is_one_axis(og_input_type(node, OG_NORM_X), first_row_axis(node));
}

static void choose_layouts(og_group *group) {
    for (int i = 0; i < group->nodes[0]->input_count; i++)
        og_operand_make_dense(&group->inputs[i]);
    og_operand_make_dense(group->outputs);
    const og_type *type = og_operand_type(group->outputs);
    og_tail_choose_layouts(group,
                           og_column_axis(type, first_row_axis(group->nodes[0]), type->rank));
}

static void compute_rows(const og_job *job, og_range rows, float *dx, int64_t dx_stride) {
    const norm_backward *n = job->params;
    const int64_t length = n->rows.tail.columns;
    void *const *in = job->args->operands;
    for (int64_t i = rows.first; i < rows.end; i++) {
        const og_norm_row row = {.x = (const float *)in[OG_NORM_X] + i * length,
                                 .dy = (const float *)in[OG_NORM_DY] + i * length,
                                 .gain = n->has_scale ? in[OG_NORM_SCALE] : NULL,
                                 .centres = n->centres,
                                 .mean = n->centres ? ((const float *)in[OG_NORM_MEAN])[i] : 0,
                                 .inverse_deviation =
                                     ((const float *)in[OG_NORM_INVERSE_DEVIATION])[i]};
        n->rows.tail.kernels->norm_backward(length, &row, dx + (i - rows.first) * dx_stride);
    }
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *call,
                         og_error *err) {
    norm_backward *n = OG_NEW(compiler->arena, norm_backward, 1);
    if (n == NULL)
        return og_fail_no_memory(err);
    const og_node *node = group->nodes[0];
    const og_type *type = og_output_type(node, 0);
    const int first = first_row_axis(node);
    const int64_t length = og_product(type->dims + first, type->rank - first);
    n->centres = og_input(node, OG_NORM_MEAN) != NULL;
    n->has_scale = og_input(node, OG_NORM_SCALE) != NULL;
    og_loops loops = {0};
    for (int axis = 0; axis < first; axis++)
        og_add_loop(&loops, axis, type->dims[axis]);
    og_add_loop(&loops, og_column_axis(type, first, type->rank), length);
    call->kernel = "norm-backward";
    return og_rows_compile(compiler, group, &loops, compute_rows, 3 * length, &n->rows, call, err);
}

const og_lowering og_lower_norm_backward = {.takes_tail = true,
                                            .accepts_tail = accepts_tail,
                                            .accepts = accepts,
                                            .choose_layouts = choose_layouts,
                                            .compile = compile};
