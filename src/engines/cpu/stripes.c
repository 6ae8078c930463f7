/* StripedConv. A thread goes down its rows of the output. It expands the input rows that they meet
 * into a ring in its scratch, filters those into one line, and projects that. */
#include "engines/cpu/arithmetic.h"
#include "engines/cpu/conv.h"
#include "engines/cpu/depthwise.h"
#include "ops/striped.h"

enum { TALLEST_KERNEL = 7, TASK_ROWS = 2 };

typedef struct pointwise {
    og_arithmetic arithmetic;
    int64_t channels;
    size_t rounded_offset;    /* of a line of its input in bfloat16, in each thread's scratch */
    const og_operand *source; /* NULL if there is no such convolution */
    og_panels panels;
    og_weights weights;
    og_link link;
} pointwise;

typedef struct stripes {
    og_depthwise filter;
    pointwise expansion, projection;
    og_tail tail;
    int64_t rows, task_count;
    size_t ring_offset, line_offset;
} stripes;

/* At the start of each thread's scratch: the input rows in its ring, counted through all images. */
typedef og_range ring_contents;

static bool accepts(const og_node *node) {
    return og_window_of(node).axes[0].kernel <= TALLEST_KERNEL;
}

static void choose_layouts(og_group *group) {
    og_require_innermost(&group->inputs[0], 1);
    for (int bias = OG_STRIPED_EXPANSION + 1; bias < OG_STRIPED_INPUTS; bias += 2)
        if (group->inputs[bias].value != NULL)
            og_require_innermost(&group->inputs[bias], 0);
    og_conv_choose_layouts(group);
}

static void pack(const void *params, int64_t index, const float *source, float *packed) {
    const pointwise *p = params;
    og_pack_run(&p->arithmetic, og_panel_at(&p->panels, index), 0, p->channels,
                (og_matrix){source, 0, p->source->strides[1], p->source->strides[0]}, packed);
}

typedef struct pixels {
    float *data;
    int64_t stride;
} pixels;

static pixels round_line(const pointwise *p, char *scratch, int64_t count, pixels from) {
    const pixels to = {(float *)(scratch + p->rounded_offset), p->panels.depth};
    const int64_t together = from.stride == 2 * to.stride && p->channels == from.stride ? count : 1;
    for (int64_t i = 0; i < count; i += together)
        og_convert_run(&p->arithmetic, together * p->channels, from.data + i * from.stride, 0,
                       to.data + i * to.stride);
    return to;
}

static void multiply(const pointwise *p, char *scratch, int64_t count, pixels from,
                     const og_finish *finish, pixels to) {
    if (p->arithmetic.form != OG_FORM_FLOATS)
        from = round_line(p, scratch, count, from);
    og_gemm_kernel *kernel = og_tile_kernel(&p->arithmetic);
    const og_depth_block block = {0, p->panels.depth};
    const int64_t tiles = og_ceil_div(count, OG_TILE_ROWS), height = count / tiles;
    og_finish moved = *finish;
    og_gemm_tile tile = {
        .blocks = &block, .block_count = 1, .c_stride = to.stride, .finish = &moved};
    for (int64_t index = 0; index < p->panels.count; index++) {
        const og_panel panel = og_panel_at(&p->panels, index);
        tile.columns = panel.columns;
        tile.b = p->weights.packed + panel.offset;
        tile.prefetch = (uintptr_t)tile.b;
        for (int64_t i = 0, first = 0; i < tiles; i++, first += tile.rows) {
            tile.rows = (int)height + (i < count - height * tiles);
            for (int r = 0; r < tile.rows; r++)
                tile.a[r] = from.data + (first + r) * from.stride;
            for (int k = 0; k < moved.addend_count; k++)
                moved.addends[k] =
                    finish->addends[k] + first * moved.addend_strides[k] + panel.first_column;
            tile.c = to.data + first * to.stride + panel.first_column;
            kernel(&tile);
        }
    }
}

/* `bias` may be NULL. */
static og_finish finish_of(og_link link, const float *bias) {
    return (og_finish){
        bias != NULL, {bias}, .clamps = !link.is_swish, (float)link.low, (float)link.high};
}

static void activate(const og_kernels *kernels, og_link link, pixels line, int64_t count,
                     int64_t channels) {
    static const og_instruction swish = {OG_OPCODE_SWISH, .parameter = 1};
    if (link.is_swish)
        kernels->run_activation(&swish, 1, &(og_tile_operand){line.data, line.stride, 1, OG_F32},
                                count, channels);
}

/* Expands those of the rows that the ring lacks, and has `row` read them from there. */
static void fill_ring(const stripes *s, const og_call_args *args, char *scratch, og_range rows,
                      int64_t *offsets, og_depthwise_row *row) {
    const og_depthwise *filter = &s->filter;
    const og_finish finish = finish_of(s->expansion.link, args->operands[OG_STRIPED_EXPANSION + 1]);
    float *ring = (float *)(scratch + s->ring_offset), *x = (float *)row->x;
    ring_contents *held = (ring_contents *)scratch;
    for (int64_t number = rows.first; number < rows.end; number++, x += filter->line_stride) {
        *offsets = number % filter->height.kernel * row->input_width * row->weight_stride;
        const pixels line = {ring + *offsets++, row->weight_stride};
        if (number >= held->first && number < held->end)
            continue;
        multiply(&s->expansion, scratch, row->input_width, (pixels){x, filter->row.x_stride},
                 &finish, line);
        activate(filter->kernels, s->expansion.link, line, row->input_width, row->channels);
    }
    *held = rows;
    row->x = ring;
    row->x_stride = row->weight_stride;
}

static void compute_row(const stripes *s, const og_call_args *args, int thread, int64_t number) {
    const og_depthwise *filter = &s->filter;
    char *scratch = og_thread_scratch(args, thread);
    og_depthwise_row row = filter->row;
    const og_range met =
        og_depthwise_aim(filter, args->operands[0], filter->weights.packed, number, &row);
    int64_t offsets[TALLEST_KERNEL];
    if (s->expansion.source != NULL) {
        const int64_t top = number / filter->height.output * filter->height.input;
        fill_ring(s, args, scratch, (og_range){top + met.first, top + met.end}, offsets, &row);
        row.line_offsets = offsets;
    }
    og_tail_tile at;
    og_tail_locate(&s->tail, args, number * row.output_width, 0, &at);
    og_tail_stage(&s->tail, args, thread, 0, &at);
    const bool projects = s->projection.source != NULL;
    const pixels result = {at.operands[0].data, at.operands[0].row_stride};
    const pixels line =
        projects ? (pixels){(float *)(scratch + s->line_offset), row.weight_stride} : result;
    row.y = line.data;
    row.y_stride = line.stride;
    row.finish = projects ? finish_of(s->projection.link, args->operands[OG_STRIPED_WEIGHTS + 1])
                          : at.finish;
    filter->kernels->depthwise(&row);
    if (projects) {
        activate(filter->kernels, s->projection.link, line, row.output_width, row.channels);
        multiply(&s->projection, scratch, row.output_width, line, &at.finish, result);
    }
    og_tail_apply(&s->tail, &at, row.output_width, s->tail.columns);
}

static void run_task(const void *context, int64_t index, int thread) {
    const og_job *job = context;
    const stripes *s = job->params;
    const og_range rows = og_part(s->rows, s->task_count, index);
    for (int64_t number = rows.first; number < rows.end; number++)
        compute_row(s, job->args, thread, number);
}

static og_status run(const void *params, const og_call_args *args, og_error *err) {
    (void)err;
    const stripes *s = params;
    for (int thread = 0; thread < og_pool_threads(args->pool); thread++)
        *(ring_contents *)og_thread_scratch(args, thread) = (ring_contents){0, 0};
    og_run_tasks(s, args, NULL, s->task_count, run_task);
    return OG_OK;
}

static og_status compile_pointwise(const og_compiler *compiler, og_group *group, int port,
                                   og_call *call, pointwise *p, og_error *err) {
    if (group->inputs[port].value == NULL)
        return OG_OK;
    const og_kernels *kernels = og_kernels_for(compiler->isa);
    const og_dim *dims = og_operand_type(&group->inputs[port])->dims;
    const bool rounds = compiler->precision == OG_BF16 && og_uses_bfloat_dots(compiler);
    *p = (pointwise){rounds ? og_bfloat_arithmetic(kernels) : og_float_arithmetic(kernels), dims[1],
                     .source = &group->inputs[port], .link = og_link_of(group->nodes[0], port)};
    p->panels = og_panels_of_runs(&p->arithmetic, 1, dims[1], dims[0]);
    const og_window_axis width = og_window_of(group->nodes[0]).axes[1];
    if (rounds)
        p->rounded_offset = og_reserve_scratch(
            &call->thread_scratch_bytes,
            (port == OG_STRIPED_EXPANSION ? width.input : width.output) * p->panels.depth);
    const og_packing packing = {og_key_add_form(og_key_of_text("pointwise panels 1"), &p->panels),
                                p->panels.floats, p->panels.count, pack, p};
    return og_weights_compile(compiler, group, port, &packing, call, &p->weights, err);
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *call,
                         og_error *err) {
    stripes *s = OG_NEW(compiler->arena, stripes, 1);
    if (s == NULL)
        return og_fail_no_memory(err);
    *call = (og_call){run, s, "striped-conv", .thread_scratch_bytes = OG_ALIGNMENT};
    OG_TRY(og_depthwise_compile(compiler, group, call, &s->filter, err));
    OG_TRY(compile_pointwise(compiler, group, OG_STRIPED_EXPANSION, call, &s->expansion, err));
    OG_TRY(compile_pointwise(compiler, group, OG_STRIPED_PROJECTION, call, &s->projection, err));
    const int bias = (s->projection.source ? OG_STRIPED_PROJECTION : OG_STRIPED_WEIGHTS) + 1;
    const og_tail_options options = {true, group->inputs[bias].value != NULL ? bias : 0};
    const og_loops loops = og_conv_loops(group);
    OG_TRY(og_tail_compile(compiler, group, &loops, options, &s->tail, err));

    const og_depthwise_row *row = &s->filter.row;
    s->ring_offset =
        og_reserve_scratch(&call->thread_scratch_bytes,
                           s->filter.height.kernel * row->input_width * row->weight_stride);
    s->line_offset =
        og_reserve_scratch(&call->thread_scratch_bytes, row->output_width * row->weight_stride);
    og_tail_reserve_stage(&s->tail, call, row->output_width, s->tail.columns);
    s->rows = loops.dims[0] * s->filter.height.output;
    call->task_count = s->task_count =
        og_max(s->rows / TASK_ROWS, og_min(s->rows, og_tasks_wanted(compiler)));
    return OG_OK;
}

const og_lowering og_lower_stripes = {.takes_tail = true,
                                      .flushes = true,
                                      .accepts = accepts,
                                      .choose_layouts = choose_layouts,
                                      .compile = compile};
