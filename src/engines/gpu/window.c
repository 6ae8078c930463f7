/* Poolings, depthwise convolutions and resizing, and the windows of other convolutions. */
#include "engines/gpu/lowering.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST_REACH = 1 << 28, MOST_RESIZE_TAPS = 1 << 16 };

const char *og_window_refusal(const og_node *node) {
    const og_window window = og_host->window_of(node);
    double taps = 1;
    for (const og_window_axis *a = window.axes; a < window.axes + window.rank; a++) {
        const double reach = (double)(a->input + a->output) * (double)a->stride +
                             (double)a->kernel * (double)a->dilation +
                             (double)llabs(a->pad_before) + (double)llabs(a->pad_after);
        taps *= (double)a->kernel;
        if (reach > LARGEST_REACH || taps > LARGEST_REACH)
            return "its window is too large";
    }
    return NULL;
}

/* Writes the position along an axis, times a step. */
static void write_position(og_writer *w, const og_route *route, int axis, int64_t step,
                           const char *index) {
    int64_t strides[OG_MAX_RANK] = {0};
    strides[axis] = step;
    og_write_offset(w, route, strides, index);
}

void og_define_locate(og_writer *w, const og_route *places, const og_route *taps, og_array *input) {
    const og_node *node = w->group->nodes[0];
    const og_window window = og_host->window_of(node);
    const bool is_transposed = og_is_op(node, "ConvTranspose");
    og_write(w, "#define LOCATE(i, j) { int at_;");
    for (int axis = 2; axis < 2 + window.rank; axis++) {
        const og_window_axis *a = &window.axes[axis - 2];
        og_write(w, " \\\n    at_ = (int)(");
        write_position(w, places, axis, is_transposed ? 1 : a->stride, "i");
        og_write(w, " + ");
        write_position(w, taps, axis, is_transposed ? -a->dilation : a->dilation, "j");
        og_write(w, ") + N(%d);", og_add_number(w, is_transposed ? a->pad_before : -a->pad_before));
        if (is_transposed) {
            const int stride = og_add_number(w, a->stride), divisor = og_add_divisor(w, a->stride);
            og_write(w, " \\\n    is_inside &= at_ >= 0 && (int)QUOTIENT(at_, %d) * N(%d) == at_;",
                     divisor, stride);
            og_write(w, " at_ = (int)QUOTIENT(at_, %d);", divisor);
        }
        og_write(w, " \\\n    is_inside &= (uint)at_ < (uint)N(%d);", og_add_number(w, a->input));
        og_write(w, " is_counted &= at_ < N(%d);", og_add_number(w, a->input + a->pad_after));
        og_write(w, " shift += TIMES(at_, %d);", og_add_number(w, input->strides[axis]));
        input->offset_bits |= input->strides[axis];
        input->strides[axis] = 0;
    }
    og_write(w, " }\n");
}

/* Gives the route of the taps. */
static og_route write_window(og_writer *w, og_course *course, const og_affine *bias) {
    const og_window window = og_host->window_of(w->group->nodes[0]);
    og_route taps = {0};
    for (int i = 0; i < window.rank; i++)
        og_add_leg(&taps, 2 + i, window.axes[i].kernel, 1);
    og_array input = og_own_array(w, 0);
    *course = og_course_of_result(w);
    og_keep_lanes_within(course, og_axes_between(0, 2));
    og_define_locate(w, &course->routes[0], &taps, &input);
    og_define_load(w, "INPUT", &input, course);
    og_define_number(w, "TAPS", og_route_length(&taps));
    og_define_fixed(w, "IS_MAXIMUM", og_is_op(w->group->nodes[0], "MaxPool"));
    og_spread_over(w, course, bias);
    w->templates[0] = og_window_text;
    return taps;
}

void og_write_depthwise(og_writer *w, const og_affine *bias) {
    og_course course;
    const og_route taps = write_window(w, &course, bias);
    course.routes[course.route_count++] = taps;
    /* Of the result's axes, only the channels move through the weights, along their first. */
    for (og_leg *leg = course.routes[0].legs; leg < course.routes[0].legs + course.routes[0].count;
         leg++)
        *leg = (og_leg){0, leg->length, leg->axis == 1};
    const og_array weights = og_own_array(w, 1);
    og_define_load(w, "WEIGHTS", &weights, &course);
    w->name = "depthwise";
}

static og_status write_pool(og_writer *w, og_error *err) {
    (void)err;
    const og_node *node = w->group->nodes[0];
    write_window(w, &(og_course){0}, NULL);
    if (og_is_op(node, "AveragePool"))
        og_define_number(w, "COUNTS_PADDING", og_host->attr_get(node, "count_include_pad").i != 0);
    w->name = "pool";
    return OG_OK;
}

const og_gpu_lowering og_gpu_pool = {OG_GPU_FLOATS, .refusal = og_window_refusal,
                                     .choose_layouts = og_follow_first_layout, .write = write_pool};

static const char *resize_refusal(const og_node *node) {
    double taps = 1;
    for (int axis = 0; axis < og_input_type(node, 0)->rank; axis++)
        taps *= (double)og_host->resize_tap_count(node, axis);
    return og_host->resize_extrapolates(node) ? "it crops"
           : taps > MOST_RESIZE_TAPS          ? "its window is too large"
                                              : NULL;
}

/* An entry of a Resize's table, which lists each axis's taps for each of its positions. */
typedef struct tap {
    int32_t shift;
    float weight;
} tap;

static int64_t table_length(const og_node *node, int axis) {
    return og_host->resize_keeps_axis(node, axis)
               ? 0
               : og_host->resize_tap_count(node, axis) * og_output_type(node, 0)->dims[axis];
}

static og_status upload_taps(og_writer *w, size_t count, og_error *err) {
    const og_node *node = w->group->nodes[0];
    og_device *device = &w->call->gpu->device;
    og_resize_tap *taps = malloc((count + 1) * (sizeof *taps + sizeof(tap)));
    if (taps == NULL)
        return og_fail_no_memory(err);
    tap *table = (tap *)(taps + count), *next = table;
    for (int axis = 0; axis < og_result_type(w)->rank; axis++) {
        const int64_t length = table_length(node, axis);
        if (length > 0)
            og_host->resize_taps(node, axis, taps);
        for (int64_t i = 0; i < length; i++)
            *next++ = (tap){(int32_t)(taps[i].position * w->group->inputs->strides[axis]),
                            (float)taps[i].weight};
    }
    og_status status = device->allocate(device, count * sizeof *table, &w->call->table, err);
    if (status == OG_OK)
        status = device->copy(device, w->call->table, table, count * sizeof *table, err);
    if (status == OG_OK)
        status = device->finish(device, NULL, NULL, err);
    free(taps);
    return status;
}

static og_status write_resize(og_writer *w, og_error *err) {
    const og_node *node = w->group->nodes[0];
    og_course course = og_course_of_result(w);
    og_array input = og_own_array(w, 0);
    og_route taps = {0};
    unsigned kept = 0;
    for (int axis = 0; axis < og_result_type(w)->rank; axis++) {
        kept |= (unsigned)og_host->resize_keeps_axis(node, axis) << axis;
        og_add_leg(&taps, axis, og_host->resize_tap_count(node, axis), 1);
    }
    og_keep_lanes_within(&course, kept);
    const int table = og_add_pointer(w, OG_FROM_TABLE, OG_I32);
    int64_t count = 0;
    og_write(w, "#define LOCATE(i, j) { uint at_;");
    for (int axis = 0; axis < og_result_type(w)->rank; axis++) {
        if (kept >> axis & 1)
            continue;
        og_write(w, " \\\n    at_ = 2 * (N(%d) + ", og_add_number(w, count));
        write_position(w, &course.routes[0], axis, og_host->resize_tap_count(node, axis), "i");
        og_write(w, " + ");
        write_position(w, &taps, axis, 1, "j");
        og_write(w, "); \\\n    shift += p%d[at_]; weight *= as_float(p%d[at_ + 1]);", table,
                 table);
        count += table_length(node, axis);
        input.offset_bits |= input.strides[axis];
        input.strides[axis] = 0;
    }
    og_write(w, " }\n#define IS_MAXIMUM 0\n");
    og_define_load(w, "INPUT", &input, &course);
    og_define_number(w, "TAPS", og_route_length(&taps));
    og_spread_over(w, &course, NULL);
    w->name = "resize";
    w->templates[0] = og_window_text;
    w->is_too_large |= count > OG_GPU_MOST_ELEMENTS;
    return w->is_too_large ? OG_OK : upload_taps(w, (size_t)count, err);
}

const og_gpu_lowering og_gpu_resize = {OG_GPU_FLOATS, .refusal = resize_refusal,
                                       .choose_layouts = og_follow_first_layout,
                                       .write = write_resize};
