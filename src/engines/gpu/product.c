/* Matrix products and convolutions. A convolution is a product whose rows are the result's pixels,
 * whose sum goes through the window and the channels, and whose batch is the groups. */
#include "engines/gpu/library.h"

#include <stdlib.h>

enum { BATCH, ACROSS, ALONG };  /* an operand's routes */
enum { ROWS = 1, COLUMNS = 2 }; /* and the result's, after BATCH */
enum { TILE_COLUMNS = 64, ENOUGH_BLOCKS = 128 };

void og_choose_staging(og_writer *w, const char *name, const og_array *array, og_course *course) {
    int64_t across, along;
    og_route_stride(&course->routes[ACROSS], array->strides, &across);
    og_route_stride(&course->routes[ALONG], array->strides, &along);
    const bool is_by_depth = w->is_small || across == 0 || llabs(along) <= llabs(across);
    og_choose_lanes(w, course, is_by_depth ? ALONG : ACROSS);
    og_write(w, "#define %s_BY_DEPTH %d\n", name, is_by_depth);
}

void og_spread_tiles(og_writer *w, og_course *course, int most_thread_rows,
                     const og_affine *affine) {
    const int64_t rows = og_route_length(&course->routes[ROWS]);
    const int64_t others = og_route_length(&course->routes[BATCH]) *
                           og_ceil_div(og_route_length(&course->routes[COLUMNS]), TILE_COLUMNS);
    int thread_rows = w->is_small ? 1 : most_thread_rows;
    while (thread_rows > 1 && (rows <= 8 * thread_rows ||
                               others * og_ceil_div(rows, 16 * thread_rows) < ENOUGH_BLOCKS))
        thread_rows = thread_rows > 4 ? 4 : 1;
    og_define_fixed(w, "THREAD_ROWS", thread_rows);
    og_choose_lanes(w, course, COLUMNS);
    og_define_finish(w, course, affine);
    w->call->blocks = others * og_ceil_div(rows, 16 * thread_rows);
    w->templates[0] = og_tiles_text;
}

typedef struct product {
    og_array left, right;
    og_course lefts, rights, results;
    og_affine affine;
    bool has_window;
} product;

static double work_of(const product *p) {
    double work = (double)og_route_length(&p->lefts.routes[ALONG]);
    for (int i = 0; i < OG_ROUTES; i++)
        work *= (double)og_route_length(&p->results.routes[i]);
    return work;
}

static void write_product(og_writer *w, product *p) {
    w->is_small = work_of(p) < OG_LEAST_LARGE_WORK;
    og_choose_staging(w, "LEFT", &p->left, &p->lefts);
    og_choose_staging(w, "RIGHT", &p->right, &p->rights);
    if (p->has_window) {
        og_keep_lanes_within(&p->lefts, og_axes_between(0, 2));
        og_define_locate(w, &p->lefts.routes[ACROSS], &p->lefts.routes[ALONG], &p->left);
    } else {
        og_write(w, "#define LOCATE(i, j)\n");
    }
    og_define_fixed(w, "LEFT_LANES", p->lefts.lanes);
    og_define_fixed(w, "RIGHT_LANES", p->rights.lanes);
    og_define_load(w, "LEFT", &p->left, &p->lefts);
    og_define_load(w, "RIGHT", &p->right, &p->rights);
    og_define_number(w, "ROWS", og_route_length(&p->results.routes[ROWS]));
    og_define_number(w, "COLUMNS", og_route_length(&p->results.routes[COLUMNS]));
    og_define_number(w, "DEPTH", og_route_length(&p->lefts.routes[ALONG]));
    og_spread_tiles(w, &p->results, 8, &p->affine);
    w->templates[1] = og_product_text;
}

/* The operand with `batch_rank` axes, and then one across the sum and one along it. */
static og_array matrices_of(const og_writer *w, int operand, int batch_rank, int64_t *out_across) {
    const og_node *node = w->group->nodes[0];
    const og_type *type = og_input_type(node, operand);
    og_array array = og_array_of(w, operand, batch_rank + 2);
    const bool is_transposed =
        og_is_op(node, "Gemm") && og_host->attr_get(node, operand ? "transB" : "transA").i != 0;
    const bool swaps = type->rank > 1 && (operand == 1) != is_transposed;
    *out_across = type->rank > 1 ? type->dims[type->rank - 2 + swaps] : 1;
    if (swaps) {
        const int64_t along = array.strides[batch_rank];
        array.strides[batch_rank] = array.strides[batch_rank + 1];
        array.strides[batch_rank + 1] = along;
    }
    return array;
}

static product read_matmul(const og_writer *w) {
    const og_node *node = w->group->nodes[0];
    const og_type *a = og_input_type(node, 0), *b = og_input_type(node, 1), *y = og_result_type(w);
    const int batch_rank = y->rank - (a->rank > 1) - (b->rank > 1);
    int64_t rows, columns;
    product p = {matrices_of(w, 0, batch_rank, &rows),
                 matrices_of(w, 1, batch_rank, &columns),
                 {OG_ROUTES},
                 {OG_ROUTES},
                 {OG_ROUTES}};
    /* Where the right operand is the same throughout, a batch is just more rows. */
    const bool has_one_right = b->rank <= 2 || og_product(b->dims, b->rank - 2) == 1;
    const og_route batch = og_route_over(y, og_axes_between(0, batch_rank), NULL);
    p.lefts.routes[has_one_right ? ACROSS : BATCH] = batch;
    p.results.routes[has_one_right ? ROWS : BATCH] = batch;
    p.rights.routes[BATCH] = p.results.routes[BATCH];
    og_add_leg(&p.lefts.routes[ACROSS], batch_rank, rows, 1);
    og_add_leg(&p.results.routes[ROWS], batch_rank, rows, 1);
    og_add_leg(&p.rights.routes[ACROSS], batch_rank, columns, 1);
    og_add_leg(&p.results.routes[COLUMNS], y->rank - 1, columns, 1);
    const int64_t depth = (a->rank > 1 ? og_product(a->dims + a->rank - 2, 2) : a->dims[0]) / rows;
    og_add_leg(&p.lefts.routes[ALONG], batch_rank + 1, depth, 1);
    p.rights.routes[ALONG] = p.lefts.routes[ALONG];
    if (og_is_op(node, "Gemm")) {
        p.affine = (og_affine){.is_scaled = true,
                               .alpha = og_host->attr_get(node, "alpha").f,
                               .beta = og_host->attr_get(node, "beta").f};
        p.affine.has_addend = og_input(node, 2) != NULL && p.affine.beta != 0;
        if (p.affine.has_addend)
            p.affine.addend = og_array_of(w, 2, y->rank);
    }
    return p;
}

static bool offer_matmul(og_writer *w, const product *p) {
    static const int routes[][OG_ROUTES] = {{BATCH, ACROSS, ALONG}, {BATCH, ALONG, ACROSS}};
    og_library_task task = {OG_TASK_PRODUCT,
                            OG_ROUTES,
                            {p->left, p->right},
                            .scale = p->affine.is_scaled ? p->affine.alpha : 1};
    for (int side = OG_TASK_LEFT; side <= OG_TASK_RIGHT; side++) {
        for (int axis = 0; axis < OG_ROUTES; axis++) {
            const og_route *route = &(side ? &p->rights : &p->lefts)->routes[routes[side][axis]];
            task.dims[side][axis] = og_route_length(route);
            if (!og_route_stride(route, (side ? &p->right : &p->left)->strides,
                                 &task.arrays[side].strides[axis]))
                return false;
        }
    }
    return og_offer_product(w, &task, p->results.routes, COLUMNS, &p->affine);
}

static og_status write_matmul(og_writer *w, og_error *err) {
    (void)err;
    product p = read_matmul(w);
    if (og_wants_library(w, work_of(&p)) && offer_matmul(w, &p))
        return OG_OK;
    write_product(w, &p);
    w->name = "matmul";
    return OG_OK;
}

const og_gpu_lowering og_gpu_matmul = {OG_GPU_FLOATS, .choose_layouts = og_lay_rows,
                                       .write = write_matmul};

static bool is_depthwise(const og_node *node) {
    const int64_t groups = og_host->attr_get(node, "group").i;
    return groups > 1 && og_input_type(node, 0)->dims[1] == groups &&
           og_output_type(node, 0)->dims[1] == groups;
}

static void choose_conv_layouts(og_group *group) {
    og_operand *weights = &group->inputs[1];
    if (!group->outputs->is_placed)
        og_make_channels_last(group->outputs);
    og_make_channels_last(group->inputs);
    og_make_channels_last(weights);
    if (is_depthwise(group->nodes[0])) { /* the groups go innermost */
        const og_type *type = og_operand_type(weights);
        int order[OG_MAX_RANK];
        for (int i = 0; i < type->rank; i++)
            order[i] = (i + 1) % type->rank;
        og_ordered_strides(type->rank, type->dims, order, weights->strides);
    }
}

static product read_conv(const og_writer *w, const og_affine *bias) {
    const og_node *node = w->group->nodes[0];
    const og_type *y = og_result_type(w);
    const og_window window = og_host->window_of(node);
    const bool is_transposed = og_is_op(node, "ConvTranspose");
    const int64_t groups = og_host->attr_get(node, "group").i;
    const int64_t inputs = og_input_type(node, 0)->dims[1] / groups, outputs = y->dims[1] / groups;
    product p = {og_own_array(w, 0), og_own_array(w, 1), {OG_ROUTES},
                 {OG_ROUTES},        {OG_ROUTES},        *bias,
                 is_transposed};
    for (const og_window_axis *a = window.axes; a < window.axes + window.rank; a++)
        p.has_window |= a->pad_before > 0 ||
                        (a->output - 1) * a->stride + (a->kernel - 1) * a->dilation >= a->input;
    og_add_leg(&p.lefts.routes[BATCH], 1, groups, inputs);
    og_add_leg(&p.rights.routes[BATCH], 0, groups, is_transposed ? inputs : outputs);
    og_add_leg(&p.results.routes[BATCH], 1, groups, outputs);
    og_add_leg(&p.lefts.routes[ACROSS], 0, y->dims[0], 1);
    og_add_leg(&p.rights.routes[ACROSS], is_transposed, outputs, 1);
    p.results.routes[ROWS] = og_route_over(y, ~2U, NULL);
    og_add_leg(&p.results.routes[COLUMNS], 1, outputs, 1);
    for (int i = 0; i < window.rank; i++) { /* without padding, the window is only strides */
        const og_window_axis *a = &window.axes[i];
        og_add_leg(&p.lefts.routes[ACROSS], 2 + i, a->output, p.has_window ? 1 : a->stride);
        og_add_leg(&p.lefts.routes[ALONG], 2 + i, a->kernel, p.has_window ? 1 : a->dilation);
        og_add_leg(&p.rights.routes[ALONG], 2 + i, a->kernel, 1);
    }
    og_add_leg(&p.lefts.routes[ALONG], 1, inputs, 1);
    og_add_leg(&p.rights.routes[ALONG], !is_transposed, inputs, 1);
    return p;
}

static bool offer_conv(og_writer *w, const product *p) {
    const og_node *node = w->group->nodes[0];
    const og_type *y = og_result_type(w);
    og_library_task task = {
        OG_TASK_CONV, y->rank, {p->left, p->right}, .scale = 1, .window = og_host->window_of(node)};
    og_route frame[OG_MAX_RANK];
    for (int axis = 0; axis < y->rank; axis++) {
        frame[axis] = og_route_over(y, 1U << axis, NULL);
        for (int side = OG_TASK_LEFT; side <= OG_TASK_RIGHT; side++)
            task.dims[side][axis] = og_input_type(node, side)->dims[axis];
    }
    return og_is_op(node, "Conv") && og_offer_product(w, &task, frame, 1, &p->affine);
}

static og_status write_conv(og_writer *w, og_error *err) {
    (void)err;
    const og_node *node = w->group->nodes[0];
    og_affine bias = {og_input(node, 2) != NULL};
    if (bias.has_addend) {
        const og_array vector = og_own_array(w, 2);
        bias.addend = (og_array){2, vector.dtype, vector.offset_bits, {0, vector.strides[0]}};
    }
    if (is_depthwise(node)) {
        og_write_depthwise(w, &bias);
        return OG_OK;
    }
    product p = read_conv(w, &bias);
    if (og_wants_library(w, work_of(&p)) && offer_conv(w, &p))
        return OG_OK;
    write_product(w, &p);
    w->name = "conv";
    return OG_OK;
}

const og_gpu_lowering og_gpu_conv = {OG_GPU_FLOATS, .refusal = og_window_refusal,
                                     .choose_layouts = choose_conv_layouts, .write = write_conv};
