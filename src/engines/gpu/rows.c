/* Ops that go along rows: reductions, softmax, norms and running sums. */
#include "engines/gpu/lowering.h"

#include <stdlib.h>

static int64_t power_of_two_from(int64_t least) {
    int64_t power = 1;
    while (power < least)
        power *= 2;
    return power;
}

/* Through the rows and along them, each as the input lies. */
static og_course rows_along(const og_writer *w, unsigned axes) {
    const og_operand *x = w->group->inputs;
    return (og_course){2,
                       {og_route_over(og_operand_type(x), ~axes, x->strides),
                        og_route_over(og_operand_type(x), axes, x->strides)},
                       1};
}

/* Chooses the course's lanes. */
static void spread_rows(og_writer *w, og_course *course, int64_t largest_team) {
    enum { WARP = 32 };
    const og_array x = og_own_array(w, 0);
    const int64_t rows = og_route_length(&course->routes[0]);
    const int64_t length = og_route_length(&course->routes[1]);
    int64_t between, along;
    og_route_stride(&course->routes[0], x.strides, &between);
    og_route_stride(&course->routes[1], x.strides, &along);
    const bool lie_across = between != 0 && llabs(between) < llabs(along);
    if (along == 1 && largest_team > 1)
        og_choose_lanes(w, course, 1);
    if (lie_across)
        largest_team = og_min(largest_team, OG_GPU_THREADS / power_of_two_from(og_min(rows, WARP)));
    const int64_t team = power_of_two_from(og_min(length / course->lanes / 2, largest_team));
    og_write(w, "#define VALUE %s\n", og_dtype_is_float(x.dtype) ? "float" : "long");
    og_define_number(w, "ROWS", rows);
    og_define_number(w, "LENGTH", length);
    og_define_number(w, "TEAM", team);
    og_define_number(w, "MEMBER_STEP", lie_across ? OG_GPU_THREADS / team : 1);
    og_define_fixed(w, "ROW_LANES", course->lanes);
    og_define_load(w, "INPUT", &x, course);
    w->call->blocks = og_ceil_div(rows, OG_GPU_THREADS / team);
    w->templates[0] = og_rows_text;
}

static og_status write_reduce(og_writer *w, og_error *err) {
    (void)err;
    const og_node *node = w->group->nodes[0];
    const bool searches = og_is_op(node, "ArgMax") || og_is_op(node, "ArgMin");
    const unsigned axes = searches ? 1U << og_host->axis_of(node) : og_host->reduced_axes(node);
    og_course course = rows_along(w, axes);
    spread_rows(w, &course, OG_GPU_THREADS);
    const bool is_mean = og_is_op(node, "ReduceMean");
    if (is_mean || og_is_op(node, "ReduceSum"))
        og_write(w, "#define REDUCE SUM\n#define IDENTITY 0\n");
    else if (og_is_op(node, "ReduceProd"))
        og_write(w, "#define REDUCE PRODUCT\n#define IDENTITY 1\n");
    else
        og_write(w, "#define REDUCE %s\n#define IDENTITY start[0]\n",
                 og_is_op(node, "ReduceMax") || og_is_op(node, "ArgMax") ? "LARGER" : "SMALLER");
    if (searches)
        og_define_number(w, "FINDS_LAST", og_host->attr_get(node, "select_last_index").i != 0);
    else
        og_define_number(w, "DIVISOR", is_mean ? og_route_length(&course.routes[1]) : 1);
    og_course results = {1, {course.routes[0]}, 1};
    const bool drops_axes = og_result_type(w)->rank < og_input_type(node, 0)->rank;
    for (int i = 0; drops_axes && i < results.routes[0].count; i++) {
        int *axis = &results.routes[0].legs[i].axis;
        *axis -= __builtin_popcount(axes & og_axes_between(0, *axis));
    }
    og_define_finish(w, &results, NULL);
    w->name = "reduce";
    return OG_OK;
}

const og_gpu_lowering og_gpu_reduce = {OG_GPU_DTYPES, .choose_layouts = og_follow_first_layout,
                                       .write = write_reduce};

static og_status write_softmax(og_writer *w, og_error *err) {
    (void)err;
    og_course course = rows_along(w, 1U << og_host->axis_of(w->group->nodes[0]));
    spread_rows(w, &course, OG_GPU_THREADS);
    og_define_finish(w, &course, NULL);
    w->name = "softmax";
    return OG_OK;
}

const og_gpu_lowering og_gpu_softmax = {OG_GPU_FLOATS, .choose_layouts = og_follow_first_layout,
                                        .write = write_softmax};

/* The channels are split: a row is one image's group of them. */
static og_course rows_of_groups(const og_writer *w, int64_t groups) {
    const og_operand *x = w->group->inputs;
    const og_type *type = og_operand_type(x);
    const og_route all = og_route_over(type, ~0U, x->strides);
    const int64_t members = type->dims[1] / groups;
    og_course course = {2, .lanes = 1};
    for (const og_leg *leg = all.legs; leg < all.legs + all.count; leg++) {
        if (leg->axis == 1)
            og_add_leg(&course.routes[0], 1, groups, members);
        og_add_leg(&course.routes[leg->axis > 0], leg->axis, leg->axis == 1 ? members : leg->length,
                   1);
    }
    return course;
}

static og_array parameter_of(const og_writer *w, int operand, bool is_by_channel) {
    if (!is_by_channel)
        return og_array_of(w, operand, og_result_type(w)->rank);
    og_array array = og_own_array(w, operand);
    array.strides[1] = array.strides[0];
    array.strides[0] = 0;
    return array;
}

static og_status write_norm(og_writer *w, og_error *err) {
    (void)err;
    const og_node *node = w->group->nodes[0];
    const og_type *type = og_result_type(w);
    const bool has_groups = og_is_op(node, "GroupNormalization");
    const bool is_by_channel = has_groups || og_is_op(node, "InstanceNormalization");
    og_course course = is_by_channel
                           ? rows_of_groups(w, has_groups ? og_host->attr_get(node, "num_groups").i
                                                          : type->dims[1])
                           : rows_along(w, og_axes_between(og_host->axis_of(node), type->rank));
    spread_rows(w, &course, OG_GPU_THREADS);
    og_define_real(w, "EPSILON", og_host->attr_get(node, "epsilon").f);
    og_define_fixed(w, "CENTRES", !og_is_op(node, "RMSNormalization"));
    const og_array scale = parameter_of(w, 1, is_by_channel);
    og_define_load(w, "SCALE", &scale, &course);
    og_affine bias = {og_input(node, 2) != NULL};
    if (bias.has_addend)
        bias.addend = parameter_of(w, 2, is_by_channel);
    og_define_finish(w, &course, &bias);
    for (int i = 1; i < node->output_count; i++) {
        if (node->outputs[i] == NULL || node->outputs[i]->uses == NULL)
            continue;
        const og_array statistic = og_own_array(w, w->group->input_count + i);
        og_define_store(w, i == 1 ? "MEAN" : "FACTOR", &statistic,
                        &(og_course){1, {course.routes[0]}, 1});
    }
    w->name = "norm";
    return OG_OK;
}

const og_gpu_lowering og_gpu_norm = {OG_GPU_FLOATS, .gives_more_outputs = true,
                                     .choose_layouts = og_follow_first_layout, .write = write_norm};

/* Negative unless the axis is a constant, and in range. */
static int summed_axis(const og_node *node) {
    const og_value *given = og_input(node, 1);
    const int rank = og_input_type(node, 0)->rank;
    const int64_t axis =
        given->data != NULL ? og_load_int(given->data, given->type->dtype, 0) : rank;
    return axis < -rank || axis >= rank ? -1 : (int)(axis + rank) % rank;
}

static const char *running_sum_refusal(const og_node *node) {
    return summed_axis(node) < 0 ? "its axis is not a constant that is in range" : NULL;
}

static og_status write_running_sum(og_writer *w, og_error *err) {
    (void)err;
    const og_node *node = w->group->nodes[0];
    og_course course = rows_along(w, 1U << og_max(summed_axis(node), 0));
    spread_rows(w, &course, 1);
    og_define_number(w, "IS_REVERSED", og_host->attr_get(node, "reverse").i != 0);
    og_define_number(w, "IS_EXCLUSIVE", og_host->attr_get(node, "exclusive").i != 0);
    og_define_finish(w, &course, NULL);
    w->name = "running sum";
    return OG_OK;
}

const og_gpu_lowering og_gpu_running_sum = {OG_GPU_DTYPES, .refusal = running_sum_refusal,
                                            .choose_layouts = og_follow_first_layout,
                                            .write = write_running_sum};
