/* Conv and ConvTranspose, of any rank, as matrix products: a row for each output pixel, a column
 * for each output channel, and a block of the sum for each tap.
 *
 * The outputs of a ConvTranspose whose positions agree modulo the strides form a phase, which meets
 * its own share of the taps, and is an ordinary convolution. A Conv has one phase.
 *
 * A depthwise one, or one of several groups to a vector, counts as a single group, whose lanes the
 * kernel keeps apart. */
#include "engines/cpu/conv.h"
#include "engines/cpu/gemm.h"
#include "engines/cpu/padding.h"
#include "engines/cpu/weights.h"
#include "ops/quantized/narrow.h"
#include "ops/window.h"

#include <stdlib.h>

enum { MOST_PHASES = 4096 };

/* One phase along one spatial axis. Its output j lies at output_start + j * output_step, and with
 * its tap t, which is kernel position first_tap + t * tap_step, it meets the input at
 * input_start + j * input_step + t * tap_reach. */
typedef struct phase_axis {
    int64_t outputs, output_start, output_step;
    int64_t taps, first_tap, tap_step;
    int64_t input_start, input_step, tap_reach;
} phase_axis;

typedef struct phase {
    phase_axis axes[OG_MAX_RANK];
    int64_t tap_count;
    og_gemm gemm;
    og_weights weights;
    const struct conv *conv;
} phase;

typedef struct conv {
    const og_operand *kernel;
    og_arithmetic arithmetic;
    bool converts_rows;
    bool is_transposed, is_by_lanes, is_fallback;
    int rank;
    int64_t groups, group_inputs, group_outputs;
    og_padding padding;
    phase *phases;
    int64_t phase_count;
} conv;

/* Taps that only ever meet padding, as those of a wide dilation on a small image do, are left out.
 */
static phase_axis forward_axis(const og_window_axis *w) {
    const int64_t end = og_taps_inside(w, -w->pad_before).end;
    const int64_t first =
        og_min(og_taps_inside(w, (w->output - 1) * w->stride - w->pad_before).first, end);
    return (phase_axis){.outputs = w->output,
                        .output_step = 1,
                        .taps = end - first,
                        .first_tap = first,
                        .tap_step = 1,
                        .input_start = first * w->dilation - w->pad_before,
                        .input_step = w->stride,
                        .tap_reach = w->dilation};
}

static phase_axis transposed_axis(const og_window_axis *w, int64_t start) {
    phase_axis axis = {.outputs = og_ceil_div(w->output - start, w->stride),
                       .output_start = start,
                       .output_step = w->stride,
                       .input_step = 1};
    /* The taps are evenly spaced, at most a stride apart, so two of them tell all. */
    for (int64_t k = 0; k < og_min(w->kernel, 2 * w->stride) && axis.taps < 2; k++) {
        const int64_t distance = start + w->pad_before - k * w->dilation;
        if (distance % w->stride != 0)
            continue;
        if (axis.taps == 0) {
            axis.first_tap = k;
            axis.input_start = distance / w->stride;
        } else {
            axis.tap_step = k - axis.first_tap;
            axis.tap_reach = distance / w->stride - axis.input_start;
        }
        axis.taps++;
    }
    if (axis.taps == 2)
        axis.taps = og_ceil_div(w->kernel - axis.first_tap, axis.tap_step);
    return axis;
}

static int64_t phases_along(const og_node *node, const og_window_axis *w) {
    return node->op != &og_op_conv_transpose ? 1 : og_min(w->stride, w->output);
}

/* Refuses windows so odd that their phases or borders would dwarf the tensors. */
static bool accepts(const og_node *node) {
    const og_window window = og_window_of(node);
    double phases = 1, padded = 1, real = 1;
    for (int i = 0; i < window.rank; i++) {
        const og_window_axis *w = &window.axes[i];
        phases *= (double)phases_along(node, w);
        padded *=
            (double)w->input + (double)llabs(w->pad_before) + (double)llabs(w->pad_after) +
            (node->op != &og_op_conv_transpose ? 0 : 2 * (double)w->dilation * (double)w->kernel);
        real *= (double)og_max(w->input, w->output);
    }
    const double copied = (double)og_product(og_input_type(node, 0)->dims, 2) * padded;
    return phases <= MOST_PHASES && padded <= 64 * real + 65536 &&
           copied <= (double)OG_MAX_ELEMENTS;
}

bool og_conv_is_depthwise(const og_node *node) {
    const int64_t channels = og_input_type(node, 0)->dims[1];
    return channels > 1 && og_attr_int(node, "group") == channels &&
           og_output_type(node, 0)->dims[1] == channels;
}

/* The sum must be short enough never to be cut into chunks, which could part a group. */
static bool has_narrow_groups(const og_node *node, int lanes) {
    enum { DEEPEST = 256 };
    const og_type *weights = og_input_type(node, 1);
    const int64_t size = weights->dims[1];
    return node->op == &og_op_conv && size < lanes && lanes % size == 0 &&
           size < weights->dims[0] && weights->dims[0] == og_input_type(node, 0)->dims[1] &&
           og_type_count(weights) / weights->dims[0] <= DEEPEST;
}

void og_conv_choose_layouts(og_group *group) {
    if (og_input(group->nodes[0], 2) != NULL)
        og_require_innermost(&group->inputs[2], 0);
    og_require_channels_last(group->outputs);
    og_tail_choose_layouts(group, 1);
}

og_loops og_conv_loops(const og_group *group) {
    const og_type *type = og_operand_type(group->outputs);
    int order[OG_MAX_RANK];
    og_channels_last_order(type->rank, order);
    return og_loops_over(type, order);
}

og_tail_options og_conv_tail_options(const og_group *group) {
    return (og_tail_options){.has_finish = true, .bias_port = og_input(group->nodes[0], 2) ? 2 : 0};
}

static void find_phases(conv *c, const og_node *node, const og_window *window) {
    for (int64_t number = 0; number < c->phase_count; number++) {
        phase *p = &c->phases[number];
        *p = (phase){.conv = c, .tap_count = 1};
        for (int64_t i = c->rank - 1, rest = number; i >= 0; i--) {
            const og_window_axis *w = &window->axes[i];
            p->axes[i] = c->is_transposed ? transposed_axis(w, rest % phases_along(node, w))
                                          : forward_axis(w);
            p->tap_count *= p->axes[i].taps;
            rest /= phases_along(node, w);
        }
    }
}

/* How far the phases reach beyond the input. */
static void find_borders(const conv *c, const og_window *window, int64_t *before, int64_t *after) {
    for (int i = 0; i < c->rank; i++) {
        before[i] = after[i] = 0;
        for (const phase *p = c->phases; p < c->phases + c->phase_count; p++) {
            const phase_axis *axis = &p->axes[i];
            const int64_t reach = og_max(axis->taps - 1, 0) * axis->tap_reach;
            const int64_t last = axis->input_start + (axis->outputs - 1) * axis->input_step;
            before[i] = og_max(before[i], -(axis->input_start + og_min(reach, 0)));
            after[i] = og_max(after[i], last + og_max(reach, 0) - (window->axes[i].input - 1));
        }
    }
}

/* Where a tap lies, in the kernel and in the padded input. */
typedef struct tap {
    int64_t weight, input;
} tap;

static tap tap_at(const phase *p, int64_t number) {
    const conv *c = p->conv;
    tap found = {0, 0};
    for (int i = c->rank - 1; i >= 0; i--) {
        const phase_axis *axis = &p->axes[i];
        const int64_t t = number % axis->taps;
        found.weight += (axis->first_tap + t * axis->tap_step) * c->kernel->strides[2 + i];
        found.input += (c->padding.before[2 + i] + axis->input_start + t * axis->tap_reach) *
                       c->padding.strides[2 + i];
        number /= axis->taps;
    }
    return found;
}

static void pack(const void *params, int64_t task, const float *source, float *packed) {
    const phase *p = params;
    const conv *c = p->conv;
    const og_panels *panels = &p->gemm.panels;
    const int64_t group = task / panels->count, *strides = c->kernel->strides;
    const int64_t start =
        group * (c->is_transposed ? c->group_inputs : c->group_outputs) * strides[0];
    packed += group * panels->floats;
    const og_panel panel = og_panel_at(panels, task % panels->count);
    for (int64_t t = 0; t < p->tap_count; t++)
        og_pack_run(&c->arithmetic, panel, t, c->group_inputs,
                    (og_matrix){source, start + tap_at(p, t).weight, strides[!c->is_transposed],
                                strides[c->is_transposed && !c->is_by_lanes]},
                    packed);
    og_complete_panel(p->gemm.tail.kernels, panels, panel, packed);
}

/* Taps that follow each other in memory make one block. */
static void list_blocks(phase *p) {
    og_gemm *gemm = &p->gemm;
    const int64_t words = og_words_of_run(&gemm->arithmetic, gemm->run_length);
    for (int64_t t = 0; t < p->tap_count; t++) {
        const int64_t offset = tap_at(p, t).input * og_tile_step(gemm->arithmetic.taken) / 4;
        og_depth_block *next = &gemm->blocks[gemm->block_count];
        if (t > 0 && !p->conv->is_by_lanes && next[-1].offset + next[-1].depth == offset)
            next[-1].depth += words;
        else
            gemm->blocks[gemm->block_count++] = (og_depth_block){offset, words};
    }
}

static og_status compile_phase(const og_compiler *compiler, og_group *group, og_call *call,
                               phase *p, og_error *err) {
    const conv *c = p->conv;
    og_gemm *gemm = &p->gemm;
    og_loops loops = og_conv_loops(group);
    og_key key =
        og_key_add(og_key_of_text(c->is_transposed ? "transposed panels 1" : "conv panels 1"),
                   (uint64_t)c->groups);
    gemm->a = (og_offsets){1 + c->rank, {loops.dims[0]}, {c->padding.strides[0]}};
    for (int i = 0; i < c->rank; i++) {
        const phase_axis *axis = &p->axes[i];
        gemm->a.dims[1 + i] = loops.dims[1 + i] = axis->outputs;
        gemm->a.strides[1 + i] =
            axis->outputs > 1 ? axis->input_step * c->padding.strides[2 + i] : 0;
        loops.starts[1 + i] = axis->output_start;
        loops.steps[1 + i] = axis->outputs > 1 ? axis->output_step : 1;
        key = og_key_add_bytes(key, (int64_t[]){axis->taps, axis->first_tap, axis->tap_step},
                               3 * sizeof(int64_t));
    }
    og_tail_options options = og_conv_tail_options(group);
    options.takes_sums = og_is_in_strips(c->arithmetic.form);
    OG_TRY(og_tail_compile(compiler, group, &loops, options, &gemm->tail, err));
    gemm->arithmetic = c->arithmetic;
    gemm->run_length = c->group_inputs;
    gemm->converts_rows = c->converts_rows;
    gemm->keeps_lanes_apart = c->is_by_lanes;
    gemm->is_plain = c->is_by_lanes || c->is_fallback;
    gemm->batch_rows = og_product(gemm->a.dims, gemm->a.rank);
    gemm->groups = c->groups;
    gemm->a_group_stride = c->group_inputs;
    gemm->blocks = OG_NEW(compiler->arena, og_depth_block, p->tap_count);
    if (gemm->blocks == NULL)
        return og_fail_no_memory(err);
    list_blocks(p);
    gemm->panels = og_gemm_choose_panels(compiler, group, gemm, c->group_outputs, false);
    key = og_key_add_form(key, &gemm->panels);
    og_call own = {0}; /* the phases take turns with the threads' scratch */
    OG_TRY(og_gemm_plan(compiler, gemm, &own, err));
    og_share_thread_scratch(call, &own);
    call->task_count = own.task_count;
    const og_packing packing = {
        key,           c->groups * gemm->panels.floats, c->groups * gemm->panels.count, pack, p,
        c->is_fallback};
    return og_weights_compile(compiler, group, 1, &packing, call, &p->weights, err);
}

static og_status run(const void *params, const og_call_args *args, og_error *err) {
    (void)err;
    const conv *c = params;
    const void *input = og_padding_get(&c->padding, args);
    for (const phase *p = c->phases; p < c->phases + c->phase_count; p++)
        og_gemm_run(&p->gemm, args, input, og_weights_get(&p->weights, args));
    return OG_OK;
}

/* With several groups, each one's channels must fill whole words. */
static bool may_round(const conv *c) {
    bool has_taps = true;
    for (const phase *p = c->phases; p < c->phases + c->phase_count; p++)
        has_taps &= p->tap_count > 0;
    return has_taps && !c->is_by_lanes && !c->is_fallback && c->group_inputs > 2 &&
           (c->groups == 1 || c->group_inputs % 2 == 0);
}

/* An input that the kernel cannot read as it lies is converted by each task if there is but one
 * tap, and otherwise once, in the padded copy. */
static void compile_input(conv *c, const og_window *window, const og_operand *x, og_call *call) {
    int64_t before[OG_MAX_RANK], after[OG_MAX_RANK];
    find_borders(c, window, before, after);
    const og_arithmetic *arithmetic = &c->arithmetic;
    const bool is_pointwise = c->phase_count == 1 && og_window_planes(window).kernel == 1;
    bool converts = og_must_convert(arithmetic, c->group_inputs), is_bare = x->strides[1] == 1;
    for (int i = 0; i < c->rank; i++) {
        converts |= x->strides[2 + i] * og_tile_step(arithmetic->given) % 4 != 0;
        is_bare &= before[i] == 0 && after[i] == 0 && c->phases->axes[i].input_start == 0;
    }
    c->converts_rows = converts && is_pointwise && is_bare;
    og_padding_compile(arithmetic, converts && !c->converts_rows, x, before, after, call,
                       &c->padding);
}

static og_status compile_direct(const og_compiler *compiler, og_group *group, bool is_fallback,
                                og_call *call, og_error *err) {
    const og_node *node = group->nodes[0];
    const og_window window = og_window_of(node);
    const bool is_depthwise = node->op != &og_op_narrow_conv && og_conv_is_depthwise(node);
    const bool is_by_lanes =
        is_depthwise || has_narrow_groups(node, og_kernels_for(compiler->isa)->lanes);
    const int64_t groups = is_by_lanes ? 1 : og_attr_int(node, "group");
    int64_t phase_count = 1;
    for (int i = 0; i < window.rank; i++)
        phase_count *= phases_along(node, &window.axes[i]);
    conv *c = OG_NEW(compiler->arena, conv, 1);
    phase *phases = OG_NEW(compiler->arena, phase, phase_count);
    if (c == NULL || phases == NULL)
        return og_fail_no_memory(err);
    *c = (conv){.kernel = &group->inputs[1],
                .is_transposed = node->op == &og_op_conv_transpose,
                .is_by_lanes = is_by_lanes,
                .is_fallback = is_fallback,
                .rank = window.rank,
                .groups = groups,
                .group_inputs = og_input_type(node, 0)->dims[1] / og_attr_int(node, "group"),
                .group_outputs = og_output_type(node, 0)->dims[1] / groups,
                .phases = phases,
                .phase_count = phase_count};
    find_phases(c, node, &window);
    c->arithmetic = og_choose_arithmetic(compiler, group, may_round(c));
    *call =
        (og_call){run, c, is_depthwise ? "depthwise-conv" : og_kernel_name(&c->arithmetic, true)};
    compile_input(c, &window, &group->inputs[0], call);
    for (phase *p = phases; p < phases + phase_count; p++)
        OG_TRY(compile_phase(compiler, group, call, p, err));
    return OG_OK;
}

og_status og_conv_compile_fallback(const og_compiler *compiler, og_group *group, og_call *call,
                                   og_error *err) {
    return compile_direct(compiler, group, true, call, err);
}

static void choose_layouts(og_group *group) {
    if (og_winograd_size(group->nodes[0]) != 0) {
        og_require_innermost(&group->inputs[0], 1);
        og_operand_make_dense(&group->inputs[1]);
    }
    og_conv_choose_layouts(group);
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *call,
                         og_error *err) {
    const int size = og_winograd_size(group->nodes[0]);
    const bool has_dots = compiler->precision == OG_BF16 && og_uses_bfloat_dots(compiler);
    return size != 0 && compiler->knobs[OG_CPU_WINOGRAD].b &&
                   (!has_dots || og_winograd_share(group->nodes[0], size) < 0.4)
               ? og_winograd_compile(compiler, group, size, call, err)
               : compile_direct(compiler, group, false, call, err);
}

const og_lowering og_lower_conv = {.takes_tail = true,
                                   .flushes = true,
                                   .accepts = accepts,
                                   .choose_layouts = choose_layouts,
                                   .compile = compile};

/* Without dot products, Winograd's method in float32 gains more than narrow weights do. */
static bool accepts_narrow(const og_node *node) {
    const og_type *x = og_input_type(node, 0), *w = og_input_type(node, 1);
    const og_window window = og_window_of(node);
    for (int i = 0; i < window.rank; i++)
        if (forward_axis(&window.axes[i]).taps == 0)
            return false;
    const int per_word = og_dtype_is_float(w->dtype) ? 2 : 4;
    return accepts(node) && (w->dims[1] == x->dims[1] || w->dims[1] % per_word == 0) &&
           (x->dtype != OG_F32 || og_winograd_size(node) == 0);
}

static og_status compile_narrow(const og_compiler *compiler, og_group *group, og_call *call,
                                og_error *err) {
    return compile_direct(compiler, group, false, call, err);
}

const og_lowering og_lower_narrow_conv = {.takes_any_type = true,
                                          .takes_tail = true,
                                          .flushes = true,
                                          .accepts = accepts_narrow,
                                          .choose_layouts = og_conv_choose_layouts,
                                          .compile = compile_narrow};
