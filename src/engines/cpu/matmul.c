/* MatMul and its narrow forms, with NumPy's broadcasting. A batch that shares one B is just more
 * rows. */
#include "engines/cpu/gemm.h"
#include "engines/cpu/weights.h"
#include "ops/quantized/narrow.h"

typedef struct matmul {
    og_gemm gemm;
    og_weights weights;
    og_offsets sources; /* B's own matrices */
    int64_t depth_stride, column_stride;
    og_depth_block whole;
    bool reads_b_in_place;
} matmul;

/* -1 if B is a vector. */
static int column_axis(const og_group *group) {
    return og_operand_type(&group->inputs[1])->rank == 1
               ? -1
               : og_operand_type(group->outputs)->rank - 1;
}

/* Vectors gain an axis, for which there must be room. */
static bool accepts(const og_node *node) {
    return og_output_type(node, 0)->rank < OG_MAX_RANK - 1;
}

static void choose_layouts(og_group *group) {
    og_operand *a = &group->inputs[0], *output = group->outputs;
    og_require_innermost(a, og_operand_type(a)->rank - 1);
    const int axis = column_axis(group);
    if (!output->is_placed || (axis >= 0 && output->strides[axis] != 1))
        og_operand_make_dense(output);
    og_tail_choose_layouts(group, axis);
}

static void pack(const void *params, int64_t task, const float *source, float *packed) {
    const matmul *m = params;
    const og_panels *panels = &m->gemm.panels;
    const int64_t matrix = task / panels->count;
    const int64_t offset =
        og_offset_at(m->sources.rank, m->sources.dims, m->sources.strides, matrix);
    packed += matrix * panels->floats;
    const og_panel panel = og_panel_at(panels, task % panels->count);
    og_pack_run(&m->gemm.arithmetic, panel, 0, m->gemm.run_length,
                (og_matrix){source, offset, m->depth_stride, m->column_stride}, packed);
    og_complete_panel(m->gemm.tail.kernels, panels, panel, packed);
}

/* The output's axes in order, with one more for each operand that is a vector. */
static og_loops output_loops(const og_group *group) {
    const og_type *type = og_operand_type(group->outputs);
    const int columns = column_axis(group), rows = type->rank - (columns >= 0);
    og_loops loops = {0};
    for (; loops.count < rows; loops.count++)
        loops.axes[loops.count] = loops.count;
    if (og_operand_type(&group->inputs[0])->rank == 1)
        loops.axes[loops.count++] = -1;
    loops.axes[loops.count++] = columns;
    for (int i = 0; i < loops.count; i++) {
        loops.dims[i] = loops.axes[i] < 0 ? 1 : type->dims[loops.axes[i]];
        loops.steps[i] = 1;
    }
    return loops;
}

static void describe_a(og_gemm *gemm, const og_operand *a, const og_loops *loops) {
    const og_type *type = og_operand_type(a);
    gemm->a.rank = loops->count - 1;
    for (int i = 0; i < gemm->a.rank; i++)
        gemm->a.dims[i] = loops->dims[i];
    og_broadcast_strides(type->rank - 1, type->dims, a->strides, gemm->a.rank, gemm->a.strides);
}

static void describe_b(matmul *m, const og_operand *b, const og_loops *loops) {
    og_gemm *gemm = &m->gemm;
    const og_type *type = og_operand_type(b);
    const int own_batch = (int)og_max(type->rank - 2, 0);
    m->depth_stride = b->strides[own_batch];
    m->column_stride = type->rank > 1 ? b->strides[own_batch + 1] : 1;
    m->sources.rank = own_batch;
    for (int i = 0; i < own_batch; i++) { /* a matrix that a view repeats is packed once */
        m->sources.dims[i] = b->strides[i] == 0 ? 1 : type->dims[i];
        m->sources.strides[i] = b->strides[i];
    }
    gemm->b.rank = loops->count - 2;
    og_broadcast_strides(own_batch, m->sources.dims, m->sources.strides, gemm->b.rank,
                         gemm->b.strides);
    for (int i = 0; i < gemm->b.rank; i++)
        gemm->b.dims[i] = loops->dims[i];
    gemm->batch_rows = loops->dims[gemm->b.rank];
    while (gemm->b.rank > 0 && gemm->b.strides[gemm->b.rank - 1] == 0)
        gemm->batch_rows *= gemm->b.dims[--gemm->b.rank];
}

/* So far, the product's strides over batches are those of B where it lies. */
static void choose_form_of_b(const og_compiler *compiler, const og_group *group, matmul *m) {
    const og_operand *b = &group->inputs[1];
    og_gemm *gemm = &m->gemm;
    const bool changes = !og_is_constant(b->value) && gemm->arithmetic.form == OG_FORM_FLOATS;
    const bool can_stay = changes && m->depth_stride == 1 && m->column_stride > 0;
    gemm->panels = og_gemm_choose_panels(compiler, group, gemm, gemm->tail.columns, can_stay);
    m->reads_b_in_place = can_stay && gemm->panels.column_stride != 0;
    if (m->reads_b_in_place) {
        gemm->panels.column_stride = m->column_stride;
        return;
    }
    /* Packing would take longer than so few rows do. */
    if (changes && gemm->panels.column_stride == 0 && m->column_stride == 1 &&
        m->depth_stride > 0 && gemm->batch_rows <= OG_TILE_ROWS / 2) {
        gemm->panels = og_panels_in_place(gemm->tail.kernels, m->whole.depth, gemm->tail.columns,
                                          m->depth_stride, og_tasks_wanted(compiler));
        m->reads_b_in_place = true;
        return;
    }
    int64_t stride = gemm->panels.floats;
    for (int i = gemm->b.rank - 1; i >= 0; i--) {
        if (gemm->b.strides[i] == 0)
            continue;
        gemm->b.strides[i] = stride;
        stride *= gemm->b.dims[i];
    }
}

static og_status run(const void *params, const og_call_args *args, og_error *err) {
    (void)err;
    const matmul *m = params;
    const float *b = m->reads_b_in_place ? args->operands[1] : og_weights_get(&m->weights, args);
    og_gemm_run(&m->gemm, args, args->operands[0], b);
    return OG_OK;
}

/* Rounding does not pay for a thin B, nor for one that changes and meets few rows. */
static bool may_round(const og_group *group, const og_gemm *gemm, int64_t columns) {
    enum { THIN = 8 };
    return gemm->run_length >= THIN && columns >= THIN &&
           (og_is_constant(group->inputs[1].value) || gemm->batch_rows > OG_TILE_ROWS);
}

/* Packing makes bytes signed and nibbles unsigned, which moves their zero points. */
static void describe_codes(const og_group *group, matmul *m) {
    const og_node *node = group->nodes[0];
    og_arithmetic *arithmetic = &m->gemm.arithmetic;
    const og_dtype dtype = arithmetic->b_dtype;
    arithmetic->group = m->gemm.run_length / og_input_type(node, OG_CODED_SCALES)->dims[0];
    arithmetic->zero = (float)og_attr_float(node, "zero") + (dtype == OG_U8   ? -128.0F
                                                             : dtype == OG_I4 ? 8.0F
                                                                              : 0);
    arithmetic->form = og_dtype_is_packed(dtype) ? OG_FORM_NIBBLE_CODES : OG_FORM_BYTE_CODES;
    if (og_dtype_is_packed(dtype) && og_attr_int(node, "allows_bytes") &&
        arithmetic->has_byte_dots && arithmetic->group % 16 == 0) {
        arithmetic->form = OG_FORM_NIBBLE_DOTS;
        arithmetic->taken = OG_I8;
    }
    if (og_attr_int(node, "transposed")) {
        m->depth_stride = group->inputs[OG_CODED_CODES].strides[1];
        m->column_stride = group->inputs[OG_CODED_CODES].strides[0];
    }
}

typedef struct grid {
    const og_kernels *kernels;
    og_panels panels;
    const int64_t *strides;
} grid;

static void pack_grid(const void *params, int64_t task, const float *source, float *packed) {
    const grid *g = params;
    og_pack_panel(g->kernels, og_panel_at(&g->panels, task), 0, g->panels.depth, source,
                  g->strides[0], g->strides[1], packed);
}

/* The scales or the zero points of codes, which are constant. */
static og_status compile_grid(const og_compiler *compiler, og_group *group, int port,
                              const og_gemm *gemm, const float **out_packed, og_error *err) {
    if (og_input(group->nodes[0], port) == NULL)
        return OG_OK;
    grid g = {gemm->tail.kernels, gemm->panels, group->inputs[port].strides};
    g.panels.form = OG_FORM_FLOATS;
    g.panels.depth = og_operand_type(&group->inputs[port])->dims[0];
    const og_packing packing = {og_key_add(og_key_of_text("grid 1"), (uint64_t)g.panels.count),
                                g.panels.depth * og_round_up(g.panels.columns, g.panels.lanes),
                                g.panels.count, pack_grid, &g};
    og_weights weights;
    OG_TRY(og_weights_compile(compiler, group, port, &packing, NULL, &weights, err));
    *out_packed = weights.packed;
    return OG_OK;
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *call,
                         og_error *err) {
    matmul *m = OG_NEW(compiler->arena, matmul, 1);
    if (m == NULL)
        return og_fail_no_memory(err);
    og_gemm *gemm = &m->gemm;
    og_arithmetic *arithmetic = &gemm->arithmetic;
    const og_loops loops = output_loops(group);
    const og_type *a = og_operand_type(&group->inputs[0]);
    const bool is_coded = group->nodes[0]->op == &og_op_coded_matmul;
    gemm->run_length = a->dims[a->rank - 1];
    gemm->blocks = &m->whole;
    gemm->block_count = gemm->groups = 1;
    describe_a(gemm, &group->inputs[0], &loops);
    describe_b(m, &group->inputs[1], &loops);
    *arithmetic = og_choose_arithmetic(
        compiler, group, !is_coded && may_round(group, gemm, loops.dims[loops.count - 1]));
    if (is_coded)
        describe_codes(group, m);
    *call = (og_call){run, m, og_kernel_name(arithmetic, false)};
    const og_tail_options options = {true, .takes_sums = og_is_in_strips(arithmetic->form)};
    OG_TRY(og_tail_compile(compiler, group, &loops, options, &gemm->tail, err));
    m->whole.depth = og_words_of_run(arithmetic, gemm->run_length);
    gemm->converts_rows = og_must_convert(arithmetic, gemm->run_length);
    choose_form_of_b(compiler, group, m);
    OG_TRY(og_gemm_plan(compiler, gemm, call, err));
    if (m->reads_b_in_place)
        return OG_OK;
    if (is_coded) {
        OG_TRY(compile_grid(compiler, group, OG_CODED_SCALES, gemm, &arithmetic->scales, err));
        OG_TRY(compile_grid(compiler, group, OG_CODED_ZEROS, gemm, &arithmetic->zeros, err));
    }

    const int64_t matrices = og_product(m->sources.dims, m->sources.rank);
    const og_key key = og_key_add_form(og_key_of_text("matmul panels 1"), &gemm->panels);
    const og_packing packing = {key, matrices * gemm->panels.floats, matrices * gemm->panels.count,
                                pack, m};
    OG_TRY(og_weights_compile(compiler, group, 1, &packing, call, &m->weights, err));
    if (gemm->segment_count == 1 && gemm->segment_tiles == 1) {
        call->streamed = m->weights.packed;
        call->streamed_bytes = (size_t)packing.floats * sizeof(float);
    }
    return OG_OK;
}

const og_lowering og_lower_matmul = {.takes_tail = true,
                                     .flushes = true,
                                     .accepts = accepts,
                                     .choose_layouts = choose_layouts,
                                     .compile = compile};

static bool accepts_coded(const og_node *node) {
    for (int port = OG_CODED_CODES; port < node->input_count; port++)
        if (og_input(node, port) != NULL && !og_is_constant(og_input(node, port)))
            return false;
    return accepts(node);
}

static void choose_coded_layouts(og_group *group) {
    og_operand_make_dense(&group->inputs[OG_CODED_CODES]);
    choose_layouts(group);
}

const og_lowering og_lower_narrow_matmul = {.takes_any_type = true,
                                            .takes_tail = true,
                                            .flushes = true,
                                            .accepts = accepts,
                                            .choose_layouts = choose_layouts,
                                            .compile = compile};

const og_lowering og_lower_coded_matmul = {.takes_any_type = true,
                                           .takes_tail = true,
                                           .flushes = true,
                                           .accepts = accepts_coded,
                                           .choose_layouts = choose_coded_layouts,
                                           .compile = compile};
