/* Poolings over regions of interest. Each box is cut into bins, and each bin gives one element. */
#include "ops/scalar.h"
#include "ops/vision/vision.h"

enum { BOXES = 1, IMAGE_NUMBERS };
enum { ROWS, COLUMNS };

/* No corner of a box lies further out, so that its samples can be counted. */
enum { FARTHEST = 1 << 24 };

static og_status infer_regions(const og_node *node, int64_t box_length, const int64_t *bins,
                               og_type *outputs, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    const og_dim count = og_dim_at(og_input_type(node, BOXES), 0);
    OG_TRY(og_check_rank(node, 0, "the input", 4, 4, err));
    OG_TRY(og_check_shape(node, BOXES, "rois", OG_SHAPE(OG_DIM_UNKNOWN, box_length), err));
    if (bins[ROWS] < 1 || bins[COLUMNS] < 1)
        return og_fail(err, OG_INVALID_GRAPH,
                       "a region cannot have %" PRId64 " by %" PRId64 " bins", bins[ROWS],
                       bins[COLUMNS]);
    outputs[0] = (og_type){x->dtype, 4, {count, og_dim_at(x, 1), bins[ROWS], bins[COLUMNS]}};
    return og_check_vector(node, IMAGE_NUMBERS, "batch_indices", count, err);
}

/* One axis of a region. */
typedef struct span {
    double start, end; /* in the image's elements */
    int64_t length;    /* the image's */
    int64_t bins;
} span;

typedef struct region {
    const og_kernel_args *args;
    og_dtype dtype;
    span spans[2];
    int64_t channels, first_input, first_output; /* the latter count channels */
} region;

/* A box is x1, y1, x2, y2, after the image's number unless that has an input of its own. */
static og_status read_region(const og_kernel_args *args, int64_t index, region *r, og_error *err) {
    const og_node *node = args->node;
    const og_type *x = og_input_type(node, 0);
    const int64_t box_length = og_input_type(node, BOXES)->dims[1],
                  box = (index + 1) * box_length - 4;
    const int64_t image = box_length == 4 ? og_load_int(args->inputs[IMAGE_NUMBERS], OG_I64, index)
                                          : og_load_int(args->inputs[BOXES], x->dtype, box - 1);
    if (image < 0 || image >= x->dims[0])
        return og_fail(err, OG_INVALID_ARGUMENT,
                       "region %" PRId64 " is in image %" PRId64 " of %" PRId64, index, image,
                       x->dims[0]);
    *r = (region){args, x->dtype, .channels = x->dims[1], image * x->dims[1], index * x->dims[1]};
    const double scale = og_attr_float(node, "spatial_scale");
    for (int axis = ROWS; axis <= COLUMNS; axis++) {
        span *s = &r->spans[axis];
        *s = (span){scale * og_real_at(args->inputs[BOXES], x->dtype, box + 1 - axis),
                    scale * og_real_at(args->inputs[BOXES], x->dtype, box + 3 - axis),
                    x->dims[2 + axis], og_output_type(node, 0)->dims[2 + axis]};
        if (!(fabs(s->start) <= FARTHEST && fabs(s->end) <= FARTHEST))
            return og_fail(err, OG_INVALID_ARGUMENT, "region %" PRId64 " cannot go from %g to %g",
                           index, s->start, s->end);
    }
    return OG_OK;
}

static double pixel(const region *r, int64_t channel, int64_t row, int64_t column) {
    const int64_t line = (r->first_input + channel) * r->spans[ROWS].length + row;
    return og_real_at(r->args->inputs[0], r->dtype, line * r->spans[COLUMNS].length + column);
}

static void store_bin(const region *r, int64_t channel, int64_t bin, double value) {
    const int64_t bins = r->spans[ROWS].bins * r->spans[COLUMNS].bins;
    og_store_double(r->args->outputs[0], r->dtype, (r->first_output + channel) * bins + bin, value);
}

/* The row's detail is what pools one bin, in all channels. */
typedef struct pooler {
    void (*pool)(const region *r, int64_t row, int64_t column);
} pooler;

static og_status run_regions(const og_kernel_args *args, og_error *err) {
    const int64_t *dims = og_output_type(args->node, 0)->dims;
    for (int64_t index = 0; index < dims[0]; index++) {
        region r;
        OG_TRY(read_region(args, index, &r, err));
        for (int64_t bin = 0; bin < dims[2] * dims[3] && !og_is_cancelled(args); bin++)
            ((const pooler *)args->node->op->detail)->pool(&r, bin / dims[3], bin % dims[3]);
    }
    return OG_OK;
}

/* A bin takes a fixed number of samples along each axis, or else a region covers at most the image.
 */
static double region_steps(const og_node *node) {
    const og_attr *given = og_attr_find(node, "sampling_ratio");
    const int64_t ratio = given != NULL ? given->value.i : 0;
    const og_dim *image = og_input_type(node, 0)->dims, *out = og_output_type(node, 0)->dims;
    double steps = (double)(out[0] * out[1]);
    for (int axis = 2; axis < 4; axis++)
        steps *= ratio > 0 ? (double)out[axis] * (double)ratio : (double)(out[axis] + image[axis]);
    return steps;
}

static double larger(double x, double y) {
    return isnan(x) || x > y ? x : y;
}

/* Positions [first, end). */
typedef struct range {
    int64_t first, end;
} range;

/* A box includes both its ends. Its bins are cut in float32, as in other runtimes. */
static range cells_of(const span *s, int64_t bin) {
    const int64_t start = llroundf((float)s->start), end = llroundf((float)s->end) + 1;
    const float size = (float)og_max(end - start, 1) / (float)s->bins;
    return (range){og_clamp(start + (int64_t)floorf((float)bin * size), 0, s->length),
                   og_clamp(start + (int64_t)ceilf((float)(bin + 1) * size), 0, s->length)};
}

static void pool_maximum(const region *r, int64_t row, int64_t column) {
    const range down = cells_of(&r->spans[ROWS], row),
                across = cells_of(&r->spans[COLUMNS], column);
    for (int64_t channel = 0; channel < r->channels; channel++) {
        double best = down.first < down.end && across.first < across.end ? -INFINITY : 0;
        for (int64_t y = down.first; y < down.end; y++)
            for (int64_t x = across.first; x < across.end; x++)
                best = larger(best, pixel(r, channel, y, x));
        store_bin(r, channel, row * r->spans[COLUMNS].bins + column, best);
    }
}

static og_status infer_roi_pool(const og_node *node, og_type *outputs, og_error *err) {
    const og_ints bins = og_attr_ints(node, "pooled_shape");
    if (bins.count != 2)
        return og_fail(err, OG_INVALID_GRAPH, "pooled_shape has %" PRId64 " entries, but needs 2",
                       bins.count);
    return infer_regions(node, 5, bins.data, outputs, err);
}

static const og_op_def max_roi_pool = {OG_ROW("MaxRoiPool", 2, 2),
                                       .dtypes = {OG_DTYPES_FLOAT},
                                       .attrs = {{"pooled_shape", OG_KIND_INTS, .required = true},
                                                 {"spatial_scale", OG_KIND_FLOAT, {.f = 1}}},
                                       .detail = &(const pooler){pool_maximum},
                                       .infer = infer_roi_pool,
                                       .reference = run_regions,
                                       .steps = region_steps};

/* The evenly spaced samples of one bin along one axis. */
typedef struct comb {
    double first, step;
    int64_t count, length;
    range near; /* those that lie within an element of the image; the others are zeros */
} comb;

/* How many samples at the start of the comb, or else at its end, lie beyond the image's edge on
 * that side. */
static int64_t count_outside(const comb *c, bool at_start) {
    const bool looks_below = at_start == (c->step >= 0);
    int64_t low = 0, high = c->count;
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        const double x = c->first + (double)(at_start ? middle : c->count - 1 - middle) * c->step;
        if (looks_below ? x < -1 : x > (double)c->length)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static comb comb_of(const og_node *node, const span *s, int64_t bin) {
    const bool shifts = og_attr_spec_of(node->op, "coordinate_transformation_mode") != NULL &&
                        og_attr_choice(node, "coordinate_transformation_mode") == 0;
    const double size = (shifts ? s->end - s->start : fmax(s->end - s->start, 1)) / (double)s->bins;
    const int64_t ratio = og_attr_int(node, "sampling_ratio");
    comb c = {.count = ratio > 0 ? ratio : og_max((int64_t)ceilf((float)size), 0), s->length};
    c.step = size / (double)og_max(c.count, 1);
    c.first = s->start - (shifts ? 0.5 : 0) + (double)bin * size + c.step / 2;
    if (c.length > 0)
        c.near = (range){count_outside(&c, true), c.count - count_outside(&c, false)};
    return c;
}

/* The two elements around a sample. */
static void find_neighbours(const comb *c, int64_t sample, og_resize_tap *taps) {
    const double x = fmin(fmax(c->first + (double)sample * c->step, 0), (double)(c->length - 1));
    const int64_t below = (int64_t)x;
    taps[1] = (og_resize_tap){og_min(below + 1, c->length - 1), x - (double)below};
    taps[0] = (og_resize_tap){below, 1 - taps[1].weight};
}

enum { BLOCK = 256 }; /* channels that are pooled together */

/* Takes the sample's four weighted neighbours into each total, from the channel `first` on. */
static void take_sample(const region *r, const og_resize_tap *down, const og_resize_tap *across,
                        bool takes_maximum, int64_t first, double *totals) {
    for (int64_t i = 0; i < og_min(r->channels - first, BLOCK); i++) {
        for (int corner = 0; corner < 4; corner++) {
            const og_resize_tap y = down[corner / 2], x = across[corner % 2];
            const double term = y.weight * x.weight * pixel(r, first + i, y.position, x.position);
            totals[i] = takes_maximum ? larger(totals[i], term) : totals[i] + term;
        }
    }
}

static void pool_samples(const region *r, int64_t row, int64_t column) {
    const og_node *node = r->args->node;
    const comb down = comb_of(node, &r->spans[ROWS], row),
               across = comb_of(node, &r->spans[COLUMNS], column);
    const bool takes_maximum = og_attr_choice(node, "mode") != 0;
    const int64_t count = down.count * across.count;
    const int64_t near = (down.near.end - down.near.first) * (across.near.end - across.near.first);
    for (int64_t first = 0; first < r->channels; first += BLOCK) {
        double totals[BLOCK];
        for (int i = 0; i < BLOCK; i++)
            totals[i] = takes_maximum && near == count && near > 0 ? -INFINITY : 0;
        for (int64_t y = down.near.first; y < down.near.end && !og_is_cancelled(r->args); y++) {
            for (int64_t x = across.near.first; x < across.near.end && !og_is_cancelled(r->args);
                 x++) {
                og_resize_tap rows[2], columns[2];
                find_neighbours(&down, y, rows);
                find_neighbours(&across, x, columns);
                take_sample(r, rows, columns, takes_maximum, first, totals);
            }
        }
        for (int64_t i = 0; i < og_min(r->channels - first, BLOCK); i++)
            store_bin(r, first + i, row * r->spans[COLUMNS].bins + column,
                      takes_maximum ? totals[i] : totals[i] / (double)og_max(count, 1));
    }
}

og_status og_check_regions(const og_kernel_args *args, og_error *err) {
    for (int64_t index = 0; index < og_output_type(args->node, 0)->dims[0]; index++)
        OG_TRY(read_region(args, index, &(region){0}, err));
    return OG_OK;
}

static void find_corners(const comb *down, const comb *across, int64_t y, int64_t x,
                         og_resize_tap *corners) {
    const double samples = (double)down->count * (double)across->count;
    og_resize_tap rows[2], columns[2];
    find_neighbours(down, y, rows);
    find_neighbours(across, x, columns);
    for (int i = 0; i < 4; i++)
        corners[i] =
            (og_resize_tap){rows[i / 2].position * across->length + columns[i % 2].position,
                            rows[i / 2].weight * columns[i % 2].weight / samples};
}

void og_find_region_taps(const og_kernel_args *args, int64_t first, int64_t end,
                         void (*take)(void *state, const og_pixel_taps *found), void *state) {
    const int64_t *dims = og_output_type(args->node, 0)->dims;
    for (int64_t bin = first; bin < end; bin++) {
        region r;
        if (read_region(args, bin / (dims[2] * dims[3]), &r, NULL) != OG_OK)
            continue;
        const comb down = comb_of(args->node, &r.spans[ROWS], bin / dims[3] % dims[2]);
        const comb across = comb_of(args->node, &r.spans[COLUMNS], bin % dims[3]);
        og_resize_tap corners[4];
        for (int64_t y = down.near.first; y < down.near.end && !og_is_cancelled(args); y++) {
            for (int64_t x = across.near.first; x < across.near.end && !og_is_cancelled(args);
                 x++) {
                find_corners(&down, &across, y, x, corners);
                take(state, &(og_pixel_taps){bin, r.first_input / r.channels, 4, corners});
            }
        }
    }
}

static og_status infer_roi_align(const og_node *node, og_type *outputs, og_error *err) {
    const int64_t bins[] = {og_attr_int(node, "output_height"), og_attr_int(node, "output_width")};
    const int64_t ratio = og_attr_int(node, "sampling_ratio");
    if (ratio < -1 || ratio > FARTHEST)
        return og_fail(err, OG_INVALID_GRAPH, "sampling_ratio cannot be %" PRId64, ratio);
    return infer_regions(node, 4, bins, outputs, err);
}

static const char *const modes[] = {"avg", "max", NULL};
static const char *const mappings[] = {"half_pixel", "output_half_pixel", NULL};

// clang-format off
#define ROI_ALIGN(name, ...) \
    {OG_ROW(name, 3, 3), .dtypes = {OG_DTYPES_FLOAT, 0, OG_DTYPES_I64}, \
     .attrs = {{"mode", OG_KIND_STRING, .choices = modes}, \
               {"output_height", OG_KIND_INT, {.i = 1}}, \
               {"output_width", OG_KIND_INT, {.i = 1}}, \
               {"sampling_ratio", OG_KIND_INT}, \
               {"spatial_scale", OG_KIND_FLOAT, {.f = 1}}, __VA_ARGS__}, \
     .detail = &(const pooler){pool_samples}, .infer = infer_roi_align, \
     .reference = run_regions, .steps = region_steps}
// clang-format on

const og_op_def og_op_roi_align_10 = ROI_ALIGN("RoiAlign-10", {0});
const og_op_def og_op_roi_align =
    ROI_ALIGN("RoiAlign", {"coordinate_transformation_mode", OG_KIND_STRING, .choices = mappings});

const og_op_entry og_region_ops[] = {
    {&max_roi_pool, 1},
    {&og_op_roi_align_10, 10},
    {&og_op_roi_align, 16},
    {0},
};
