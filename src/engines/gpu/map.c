/* Elementwise groups and copies, which also carry out the views. */
#include "engines/gpu/lowering.h"

enum { LEAST_TRANSPOSED = 8 };

/* Without `first_only`, the model is the first input of its shape that is not constant. */
static void follow_layout(og_group *group, bool first_only) {
    og_operand *output = group->outputs;
    const og_type *type = og_operand_type(output);
    for (const og_operand *input = group->inputs; input < output && !output->is_placed; input++) {
        const bool is_model =
            input->value != NULL && og_operand_type(input)->rank == type->rank &&
            (first_only || (!og_is_constant(input->value) &&
                            og_type_count(og_operand_type(input)) == og_type_count(type)));
        if (is_model) {
            int order[OG_MAX_RANK];
            og_stride_order(type->rank, og_operand_type(input)->dims, input->strides, order);
            og_ordered_strides(type->rank, type->dims, order, output->strides);
        }
        if (is_model || first_only)
            return;
    }
}

void og_follow_first_layout(og_group *group) {
    follow_layout(group, true);
}

void og_lay_rows(og_group *group) {
    og_operand *output = group->outputs;
    const int rank = og_operand_type(output)->rank;
    if (!output->is_placed && rank > 0 && output->strides[rank - 1] != 1)
        og_operand_make_dense(output);
}

void og_make_channels_last(og_operand *operand) {
    const og_type *type = og_operand_type(operand);
    int order[OG_MAX_RANK];
    og_channels_last_order(type->rank, order);
    og_ordered_strides(type->rank, type->dims, order, operand->strides);
}

og_course og_course_of_result(const og_writer *w) {
    og_course course = {1, {og_route_over(og_result_type(w), ~0U, w->group->outputs->strides)}};
    og_choose_lanes(w, &course, 0);
    return course;
}

void og_keep_lanes_within(og_course *course, unsigned axes) {
    const og_route *route = &course->routes[course->lane_route];
    const og_leg *last = route->count > 0 ? &route->legs[route->count - 1] : NULL;
    if (last == NULL || last->length % 4 != 0 || !(axes >> last->axis & 1))
        course->lanes = 1;
}

static void count_threads(og_writer *w, const og_course *course) {
    const int64_t count = og_type_count(og_result_type(w));
    og_define_number(w, "COUNT", count);
    w->call->blocks = og_ceil_div(count / course->lanes, OG_GPU_THREADS);
}

void og_spread_over(og_writer *w, const og_course *course, const og_affine *affine) {
    count_threads(w, course);
    og_define_finish(w, course, affine);
}

static void define_start(og_writer *w, const og_array *start, const og_course *course) {
    og_define_load(w, "FROM", start, course);
    og_write(w, "#define VALUE %s\n#define START(values, i) FROM(values, 0, i, 0, 0)\n",
             og_computed_name(start->dtype));
    w->templates[0] = og_map_text;
}

void og_write_tail_kernel(og_writer *w, const og_array *start, const og_affine *affine) {
    const og_course course = og_course_of_result(w);
    define_start(w, start, &course);
    og_spread_over(w, &course, affine);
}

static void choose_layouts(og_group *group) {
    follow_layout(group, false);
}

static og_status write_map(og_writer *w, og_error *err) {
    (void)err;
    const og_course course = og_course_of_result(w);
    og_write(w, "#define VALUE float\n");
    og_spread_over(w, &course, NULL);
    w->name = "elementwise";
    w->templates[0] = og_map_text;
    return OG_OK;
}

const og_gpu_lowering og_gpu_map = {OG_GPU_DTYPES, .choose_layouts = choose_layouts,
                                    .write = write_map};

/* Moves legs from the end of `from` to `to`, for as long as they lie end to end in the tensor. */
static void take_run(og_route *from, const int64_t *strides, const og_route *spared, og_route *to) {
    og_leg run[OG_MAX_RANK + 1];
    int count = 0;
    for (int64_t stride = 1, i = from->count - 1; i >= 0; i--) {
        const og_leg leg = from->legs[i];
        if (strides[leg.axis] != stride ||
            (spared != NULL && leg.axis == spared->legs[spared->count - 1].axis))
            continue;
        run[count++] = leg;
        stride *= leg.length;
        for (int64_t later = i + 1; later < from->count; later++)
            from->legs[later - 1] = from->legs[later];
        i = --from->count;
    }
    while (count > 0)
        to->legs[to->count++] = run[--count];
}

/* False if reading and writing can both go along memory as they are. */
static bool write_transpose(og_writer *w, const og_array *from, const og_array *to) {
    const og_route all = og_course_of_result(w).routes[0];
    if (w->is_small || all.count < 2 || from->strides[all.legs[all.count - 1].axis] == 1)
        return false;
    og_course course = {3, {all}, 1};
    take_run(&course.routes[0], from->strides, &all, &course.routes[2]);
    take_run(&course.routes[0], to->strides, NULL, &course.routes[1]);
    const int64_t rows = og_route_length(&course.routes[1]);
    const int64_t columns = og_route_length(&course.routes[2]);
    if (og_min(rows, columns) < LEAST_TRANSPOSED)
        return false;
    og_write(w, "#define VALUE %s\n", og_computed_name(from->dtype));
    og_define_number(w, "ROWS", rows);
    og_define_number(w, "COLUMNS", columns);
    og_define_load(w, "FROM", from, &course);
    og_define_store(w, "TO", to, &course);
    w->call->blocks =
        og_route_length(&course.routes[0]) * og_ceil_div(rows, 32) * og_ceil_div(columns, 32);
    w->name = "transpose";
    w->templates[0] = og_transpose_text;
    return true;
}

static og_status write_copy(og_writer *w, og_error *err) {
    (void)err;
    static const og_dtype by_size[] = {[1] = OG_U8, [2] = OG_U16, [4] = OG_I32, [8] = OG_I64};
    og_array from = og_own_array(w, 0), to = og_own_array(w, 1);
    from.dtype = to.dtype = by_size[og_dtype_size(from.dtype)];
    if (write_transpose(w, &from, &to))
        return OG_OK;
    const og_course course = og_course_of_result(w);
    define_start(w, &from, &course);
    count_threads(w, &course);
    og_define_fixed(w, "LANES", course.lanes);
    og_define_store(w, "TO", &to, &course);
    og_write(w, "#define FINISH(values, i, j, k) TO(values, 0, i, j, k)\n");
    w->name = "copy";
    return OG_OK;
}

const og_gpu_lowering og_gpu_copy = {.write = write_copy};
