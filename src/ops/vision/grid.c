/* GridSample, and AffineGrid, which makes grids for it. A grid lists the coordinates of each point
 * from the innermost axis out, and they run from -1 to 1 across the image. */
#include "ops/scalar.h"
#include "ops/vision/vision.h"

typedef enum filter { LINEAR, NEAREST, CUBIC } filter;
static const char *const filters[] = {"linear", "nearest", "cubic", NULL};
static const char *const planar_filters[] = {"bilinear", "nearest", "bicubic", NULL};
static const int filter_widths[] = {[LINEAR] = 2, [NEAREST] = 1, [CUBIC] = 4};

typedef enum padding { ZEROS, BORDER, REFLECTION } padding;
static const char *const paddings[] = {"zeros", "border", "reflection", NULL};

enum { MOST_TAPS = 1024 };

static og_status infer_grid_sample(const og_node *node, og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0), *grid = og_input_type(node, 1);
    OG_TRY(og_check_rank(node, 0, "the input", 3, OG_MAX_RANK, err));
    outputs[0] = *x;
    if (!og_has_rank(x))
        return OG_OK;
    og_type wanted = og_type_unknown(grid->dtype, x->rank);
    wanted.dims[0] = x->dims[0];
    wanted.dims[x->rank - 1] = x->rank - 2;
    OG_TRY(og_check_shape(node, 1, "the grid", &wanted, err));
    if (pow(filter_widths[og_attr_choice(node, "mode")], x->rank - 2) > MOST_TAPS)
        return og_fail(err, OG_UNSUPPORTED, "a sample may have at most %d taps", MOST_TAPS);
    for (int axis = 2; axis < x->rank; axis++)
        outputs[0].dims[axis] = og_dim_at(grid, axis - 1);
    return OG_OK;
}

typedef struct sampler {
    filter filter;
    padding padding;
    bool aligns_corners;
    int count;
    og_resize_tap taps[MOST_TAPS]; /* of one point, in a channel */
} sampler;

/* The element that stands at a position; -1 for a zero. */
static int64_t padded_position(const sampler *s, int64_t position, int64_t length) {
    if (position >= 0 && position < length)
        return position;
    if (s->padding == ZEROS || length == 0)
        return -1;
    if (s->padding == BORDER || length == 1)
        return og_clamp(position, 0, length - 1);
    const int64_t period = 2 * (length - s->aligns_corners);
    const int64_t phase = (position % period + period) % period;
    return phase < length ? phase : period - phase - !s->aligns_corners;
}

static double filter_weight(const sampler *s, double distance) {
    if (s->filter != CUBIC)
        return s->filter == LINEAR ? 1 - distance : 1;
    return distance <= 1 ? (1.25 * distance - 2.25) * distance * distance + 1
                         : -0.75 * (distance - 1) * (distance - 2) * (distance - 2);
}

/* Replaces each tap with those that it has along one more axis. */
static void add_axis(sampler *s, double coordinate, int64_t length) {
    const double far = 0x1p52, x = coordinate > far ? far : coordinate < -far ? -far : coordinate;
    const int width = filter_widths[s->filter], reach = (width - 1) / 2;
    const double first = isnan(x) ? 0 : s->filter == NEAREST ? rint(x) : floor(x) - reach;
    og_resize_tap along[4];
    int count = 0;
    for (int i = 0; i < width; i++) {
        along[count] = (og_resize_tap){padded_position(s, (int64_t)first + i, length),
                                       isnan(x) ? x : filter_weight(s, fabs(first + i - x))};
        count += along[count].position >= 0;
    }
    for (int old = s->count - 1; old >= 0; old--)
        for (int i = count - 1; i >= 0; i--)
            s->taps[old * count + i] =
                (og_resize_tap){s->taps[old].position * length + along[i].position,
                                s->taps[old].weight * along[i].weight};
    s->count *= count;
}

/* Ties between two nearest elements are judged in float32, in which grids are made. */
static void find_taps(sampler *s, const og_kernel_args *args, int64_t point) {
    const og_type *x = og_input_type(args->node, 0);
    const og_dtype dtype = og_input_type(args->node, 1)->dtype;
    const int rank = x->rank - 2;
    s->count = 1;
    s->taps[0] = (og_resize_tap){0, 1};
    for (int i = 0; i < rank; i++) {
        const double length = (double)x->dims[2 + i];
        const double share =
            (og_real_at(args->inputs[1], dtype, (point + 1) * rank - 1 - i) + 1) / 2;
        const double coordinate = s->aligns_corners ? share * (length - 1) : share * length - 0.5;
        add_axis(s, s->filter == NEAREST && dtype != OG_F64 ? (float)coordinate : coordinate,
                 x->dims[2 + i]);
    }
}

static sampler sampler_of(const og_node *node) {
    return (sampler){(filter)og_attr_choice(node, "mode"),
                     (padding)og_attr_choice(node, "padding_mode"),
                     og_attr_int(node, "align_corners")};
}

void og_find_grid_taps(const og_kernel_args *args, int64_t first, int64_t end,
                       void (*take)(void *state, const og_pixel_taps *found), void *state) {
    const og_type *out = og_output_type(args->node, 0);
    const int64_t points = og_product(out->dims + 2, out->rank - 2);
    sampler s = sampler_of(args->node);
    for (int64_t point = first; point < end; point++) {
        find_taps(&s, args, point);
        take(state, &(og_pixel_taps){point, point / points, s.count, s.taps});
    }
}

static og_status run_grid_sample(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_node *node = args->node;
    const og_type *x = og_input_type(node, 0), *out = og_output_type(node, 0);
    const int64_t channels = x->dims[1], plane = og_product(x->dims + 2, x->rank - 2);
    const int64_t points = og_product(out->dims + 2, out->rank - 2);
    sampler s = sampler_of(node);
    for (int64_t point = 0; point < x->dims[0] * points && !og_is_cancelled(args); point++) {
        find_taps(&s, args, point);
        const bool copies = s.count == 1 && s.taps[0].weight == 1;
        for (int64_t channel = point / points * channels, end = channel + channels; channel < end;
             channel++) {
            const int64_t to = channel * points + point % points;
            if (copies) {
                og_copy_elements(args->outputs[0], to, args->inputs[0],
                                 channel * plane + s.taps[0].position, 1, og_dtype_size(x->dtype));
                continue;
            }
            double sum = 0;
            for (const og_resize_tap *tap = s.taps; tap < s.taps + s.count; tap++)
                sum += tap->weight *
                       og_real_at(args->inputs[0], x->dtype, channel * plane + tap->position);
            og_store_double(args->outputs[0], x->dtype, to, sum);
        }
    }
    return OG_OK;
}

#define GRID_SAMPLE(name, modes)                                                                   \
    {                                                                                              \
        OG_ROW(name, 2, 2), .dtypes = {OG_DTYPES_ALL, OG_DTYPES_FLOAT},                            \
                            .attrs = {{"mode", OG_KIND_STRING, .choices = (modes)},                \
                                      {"padding_mode", OG_KIND_STRING, .choices = paddings},       \
                                      {"align_corners", OG_KIND_INT}},                             \
                            .infer = infer_grid_sample, .reference = run_grid_sample               \
    }

const og_op_def og_op_grid_sample = GRID_SAMPLE("GridSample", filters);
const og_op_def og_op_grid_sample_16 = GRID_SAMPLE("GridSample-16", planar_filters);

static og_status infer_affine_grid(const og_node *node, og_type *outputs, og_error *err) {
    og_list list;
    og_type image;
    OG_TRY(og_list_read(node, 1, "size", &list, err));
    OG_TRY(og_list_as_shape(&list, og_input_type(node, 0)->dtype, &image, err));
    outputs[0] = image;
    if (!og_has_rank(&image))
        return OG_OK;
    const int rank = image.rank - 2;
    if (rank < 1)
        return og_fail(err, OG_INVALID_GRAPH, "size %s has no spatial axis",
                       og_shape_text(&image).text);
    for (int i = 0; i < rank; i++)
        outputs[0].dims[1 + i] = image.dims[2 + i];
    outputs[0].dims[1 + rank] = rank;
    return og_check_shape(node, 0, "theta", OG_SHAPE(image.dims[0], rank, rank + 1), err);
}

/* The coordinates of the elements along an axis. */
static og_value *build_centres(og_builder *b, int64_t length, bool aligns_corners) {
    const double step = 2.0 / (double)og_max(length - aligns_corners, 1);
    og_value *x =
        og_build_scaled(b, og_build_cast(b, og_build_positions(b, length, 0), OG_F64), step);
    return og_build_with_scalar(b, &og_op_add, x, aligns_corners ? -1 : step / 2 - 1);
}

/* The offset, plus each column of theta times the coordinates along its axis. */
static void expand_affine_grid(og_builder *b, const og_node *node, og_value **outputs) {
    const og_type *out = og_output_type(node, 0);
    const int rank = out->rank - 2;
    og_type column = *out;
    for (int i = 1; i <= rank; i++)
        column.dims[i] = 1;
    og_value *theta = og_build_working(b, node, 0);
    og_value *grid = og_build_shaped(b, og_build_slice(b, theta, 2, rank, rank + 1), &column);
    for (int i = 0; i < rank; i++) {
        og_value *centres =
            build_centres(b, out->dims[rank - i], og_attr_int(node, "align_corners"));
        centres = og_build_trailing_axes(b, og_build_cast(b, centres, og_working_dtype(out->dtype)),
                                         1 + i);
        og_value *slopes = og_build_shaped(b, og_build_slice(b, theta, 2, i, i + 1), &column);
        grid =
            og_build_binary(b, &og_op_add, grid, og_build_binary(b, &og_op_mul, slopes, centres));
    }
    outputs[0] = og_build_result(b, node, grid);
}

static const og_op_def affine_grid = {OG_ROW("AffineGrid", 2, 2),
                                      .dtypes = {OG_DTYPES_FLOAT, OG_DTYPES_I64},
                                      .attrs = {{"align_corners", OG_KIND_INT}},
                                      .shape_inputs = OG_INPUT_BIT(1),
                                      .infer = infer_affine_grid,
                                      .expand = expand_affine_grid};

const og_op_entry og_grid_ops[] = {
    {&og_op_grid_sample_16, 16},
    {&og_op_grid_sample, 20},
    {&affine_grid, 20},
    {0},
};
