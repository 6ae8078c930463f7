/* Resize: how its inputs set each axis, which input positions each output one samples, and how. */
#include "ops/family.h"
#include "ops/scalar.h"

enum { ROI = 1, SCALES, SIZES };

typedef enum filter { NEAREST, LINEAR, CUBIC } filter;
static const char *const filters[] = {"nearest", "linear", "cubic", NULL};

typedef enum rounding { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL } rounding;
static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil",
                                        NULL};

typedef enum mapping {
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    TF_HALF_PIXEL,
    CROP
} mapping;
static const char *const mappings[] = {
    "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
    "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize", NULL};

typedef enum aspect_policy { STRETCH, NOT_LARGER, NOT_SMALLER } aspect_policy;
static const char *const aspect_policies[] = {"stretch", "not_larger", "not_smaller", NULL};

typedef struct resized_axis {
    og_dim input, output;
    double to, from; /* the scale, as a fraction, so that ties between two positions stay exact */
    double crop_start, crop_end;
} resized_axis;

static mapping mapping_of(const og_node *node) {
    return (mapping)og_attr_choice(node, "coordinate_transformation_mode");
}

static og_dim length_from(double length) {
    return length >= 0x1p63 ? INT64_MAX : (og_dim)length;
}

/* Exporters work in float32, in which 10 times 0.7 is 7 and not just short of it. */
static double as_exporters_round(double position) {
    return fabs(position) < 0x1p22 ? (float)position : position;
}

og_status og_scale_length(og_dim *length, double scale, og_error *err) {
    if (!(scale > 0) || isinf(scale))
        return og_fail(err, OG_INVALID_GRAPH, "a scale cannot be %g", scale);
    if (scale != 1)
        *length = og_dim_is_known(*length)
                      ? length_from(as_exporters_round((double)*length * scale))
                      : OG_DIM_UNKNOWN;
    return OG_OK;
}

static og_status apply_scale(resized_axis *axis, double scale, og_error *err) {
    axis->to = scale;
    return og_scale_length(&axis->output, scale, err);
}

static og_status apply_size(resized_axis *axis, int64_t size, og_error *err) {
    if (size < 0)
        return og_fail(err, OG_INVALID_GRAPH, "a size cannot be %" PRId64, size);
    axis->output = size;
    if (axis->input > 0) {
        axis->to = (double)size;
        axis->from = (double)axis->input;
    }
    return OG_OK;
}

/* Gives all the listed axes the smallest or the largest of their scales. */
static void keep_aspect_ratio(resized_axis *axes, const og_axes *listed, aspect_policy policy) {
    resized_axis chosen = axes[listed->items[0]];
    bool known = true;
    for (int i = 0; i < listed->count; i++) {
        const resized_axis *axis = &axes[listed->items[i]];
        known &= og_dim_is_known(axis->input);
        if ((axis->to * chosen.from < chosen.to * axis->from) == (policy == NOT_LARGER))
            chosen = *axis;
    }
    for (int i = 0; i < listed->count; i++) {
        resized_axis *axis = &axes[listed->items[i]];
        axis->to = chosen.to;
        axis->from = chosen.from;
        axis->output =
            known ? length_from((double)axis->input * axis->to / axis->from + 0.5) : OG_DIM_UNKNOWN;
    }
}

static og_status check_entries(const og_list *list, const char *name, int wanted, og_error *err) {
    if (og_dims_conflict(list->count, wanted))
        return og_fail(err, OG_INVALID_GRAPH, "%s has %" PRId64 " entries, but needs %d", name,
                       list->count, wanted);
    return OG_OK;
}

static og_status apply_crop(const og_node *node, const og_axes *listed, resized_axis *axes,
                            og_error *err) {
    og_list roi;
    OG_TRY(og_list_read(node, ROI, "roi", &roi, err));
    OG_TRY(check_entries(&roi, "roi", 2 * listed->count, err));
    for (int i = 0; roi.known && i < listed->count; i++) {
        axes[listed->items[i]].crop_start = og_load_double(roi.data, roi.dtype, i);
        axes[listed->items[i]].crop_end = og_load_double(roi.data, roi.dtype, listed->count + i);
    }
    return OG_OK;
}

static og_status apply_targets(const og_list *targets, bool are_sizes, const og_axes *listed,
                               resized_axis *axes, og_error *err) {
    OG_TRY(check_entries(targets, are_sizes ? "sizes" : "scales", listed->count, err));
    for (int i = 0; i < listed->count; i++) {
        resized_axis *axis = &axes[listed->items[i]];
        if (!targets->known)
            axis->output = OG_DIM_UNKNOWN;
        else if (are_sizes)
            OG_TRY(apply_size(axis, og_list_int(targets, i), err));
        else
            OG_TRY(apply_scale(axis, og_load_double(targets->data, targets->dtype, i), err));
        if (axis->input == 0 && axis->output > 0)
            return og_fail(err, OG_INVALID_GRAPH, "axis %d is empty, and cannot grow",
                           listed->items[i]);
    }
    return OG_OK;
}

/* Fills in each axis of an input of known rank. */
static og_status resolve_axes(const og_node *node, resized_axis *axes, og_error *err) {
    const og_type *x = og_input_type(node, 0);
    og_list scales, sizes, list;
    og_axes listed;
    OG_TRY(og_list_read(node, SCALES, "scales", &scales, err));
    OG_TRY(og_list_read(node, SIZES, "sizes", &sizes, err));
    OG_TRY(og_list_read(node, OG_NO_INPUT, "axes", &list, err));
    OG_TRY(og_axes_resolve(&list, x->rank, x->rank, &listed, err));
    if ((scales.count > 0 && sizes.count > 0) || (scales.count == 0 && sizes.count == 0))
        return og_fail(err, OG_INVALID_GRAPH, "needs either scales or sizes");
    for (int axis = 0; axis < x->rank; axis++)
        axes[axis] = (resized_axis){x->dims[axis], x->dims[axis], 1, 1, 0, 1};
    const bool by_sizes = sizes.count > 0 || scales.count == 0;
    OG_TRY(apply_targets(by_sizes ? &sizes : &scales, by_sizes, &listed, axes, err));
    const aspect_policy policy = (aspect_policy)og_attr_choice(node, "keep_aspect_ratio_policy");
    if (by_sizes && sizes.known && policy != STRETCH)
        keep_aspect_ratio(axes, &listed, policy);
    return mapping_of(node) == CROP ? apply_crop(node, &listed, axes, err) : OG_OK;
}

static og_status infer_resize(const og_node *node, og_type *outputs, og_error *err) {
    outputs[0] = *og_input_type(node, 0);
    if (!og_has_rank(outputs))
        return OG_OK;
    resized_axis axes[OG_MAX_RANK] = {{0}};
    OG_TRY(resolve_axes(node, axes, err));
    for (int axis = 0; axis < outputs[0].rank; axis++)
        outputs[0].dims[axis] = axes[axis].output;
    return OG_OK;
}

/* Everything that decides the taps along one axis. */
typedef struct sampler {
    resized_axis axis;
    filter filter;
    mapping mapping;
    rounding rounding;
    bool kept, excludes_outside;
    double cubic_a;
    double narrowing; /* below 1 where antialiasing stretches the filter */
    int64_t tap_count;
} sampler;

static sampler sampler_of(const og_node *node, int index) {
    resized_axis axes[OG_MAX_RANK] = {{0}};
    resolve_axes(node, axes, NULL);
    const resized_axis axis = axes[index];
    sampler s = {.axis = axis,
                 .filter = (filter)og_attr_choice(node, "mode"),
                 .mapping = mapping_of(node),
                 .rounding = (rounding)og_attr_choice(node, "nearest_mode"),
                 .excludes_outside = og_attr_int(node, "exclude_outside"),
                 .cubic_a = og_attr_float(node, "cubic_coeff_a"),
                 .narrowing = og_attr_int(node, "antialias") ? fmin(axis.to / axis.from, 1) : 1,
                 .tap_count = 1};
    s.kept = axis.input == axis.output && axis.to == axis.from && axis.crop_start == 0 &&
             axis.crop_end == 1;
    if (!s.kept && s.filter != NEAREST && axis.output > 0)
        s.tap_count = 2 * (int64_t)ceil((s.filter == CUBIC ? 2 : 1) / s.narrowing);
    return s;
}

/* Where an output position lies among the input's. */
static double source_coordinate(const sampler *s, int64_t position) {
    const resized_axis *axis = &s->axis;
    const double x = (double)position, input = (double)axis->input, output = (double)axis->output;
    double centre = (x + 0.5) * axis->from / axis->to, corner = x * axis->from / axis->to;
    if (s->filter == NEAREST) {
        centre = as_exporters_round(centre);
        corner = as_exporters_round(corner);
    }
    const double across = axis->output > 1 ? x * (input - 1) / (output - 1) : 0;
    switch (s->mapping) {
    case HALF_PIXEL:
        return centre - 0.5;
    case HALF_PIXEL_SYMMETRIC:
        return (input - output * axis->from / axis->to) / 2 + centre - 0.5;
    case PYTORCH_HALF_PIXEL:
        return axis->output > 1 ? centre - 0.5 : 0;
    case ALIGN_CORNERS:
        return across;
    case ASYMMETRIC:
        return corner;
    case TF_HALF_PIXEL:
        return centre;
    default:
        return axis->crop_start * (input - 1) +
               (axis->crop_end - axis->crop_start) * (axis->output > 1 ? across : (input - 1) / 2);
    }
}

/* The neighbouring taps of one output position. Those beyond an end read the element at that end.
 */
typedef struct footprint {
    double coordinate, total_weight;
    int64_t first;
    bool extrapolated;
} footprint;

static double filter_weight(const sampler *s, const footprint *f, int64_t tap) {
    if (s->tap_count == 1)
        return 1;
    const int64_t position = f->first + tap;
    if (s->excludes_outside && (position < 0 || position >= s->axis.input))
        return 0;
    const double d = fabs((double)position - f->coordinate) * s->narrowing, a = s->cubic_a;
    if (s->filter == LINEAR)
        return fmax(1 - d, 0);
    if (d <= 1)
        return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0;
}

static double round_as(rounding mode, double x) {
    switch (mode) {
    case PREFER_FLOOR:
        return ceil(x - 0.5);
    case PREFER_CEIL:
        return floor(x + 0.5);
    case FLOOR:
        return floor(x);
    default:
        return ceil(x);
    }
}

static footprint footprint_at(const sampler *s, int64_t position) {
    if (s->kept)
        return (footprint){.total_weight = 1, .first = position};
    const double x = source_coordinate(s, position);
    if (s->mapping == CROP && !(x >= 0 && x <= (double)(s->axis.input - 1)))
        return (footprint){.total_weight = 1, .extrapolated = true};
    footprint f = {.coordinate = x};
    f.first = s->filter == NEAREST ? (int64_t)round_as(s->rounding, x)
                                   : (int64_t)floor(x) + 1 - s->tap_count / 2;
    for (int64_t tap = 0; tap < s->tap_count; tap++)
        f.total_weight += filter_weight(s, &f, tap);
    return f;
}

static og_resize_tap tap_of(const sampler *s, const footprint *f, int64_t tap) {
    return (og_resize_tap){og_clamp(f->first + tap, 0, s->axis.input - 1),
                           filter_weight(s, f, tap) / f->total_weight};
}

bool og_resize_keeps_axis(const og_node *node, int axis) {
    return sampler_of(node, axis).kept;
}

bool og_resize_extrapolates(const og_node *node) {
    return mapping_of(node) == CROP;
}

int64_t og_resize_tap_count(const og_node *node, int axis) {
    return sampler_of(node, axis).tap_count;
}

void og_resize_taps(const og_node *node, int axis, og_resize_tap *taps) {
    const sampler s = sampler_of(node, axis);
    for (int64_t position = 0; position < s.axis.output; position++) {
        const footprint f = footprint_at(&s, position);
        for (int64_t tap = 0; tap < s.tap_count; tap++)
            *taps++ = tap_of(&s, &f, tap);
    }
}

/* The state of the reference kernel at one output element. */
typedef struct resampling {
    const og_kernel_args *args;
    const og_type *type;
    const void *input;
    sampler samplers[OG_MAX_RANK];
    footprint footprints[OG_MAX_RANK];
} resampling;

/* The weighted sum over this axis and the later ones, in the block of the input that the earlier
 * ones have picked. */
static double interpolate(const resampling *r, int axis, int64_t block) {
    if (axis == r->type->rank)
        return og_real_at(r->input, r->type->dtype, block);
    double sum = 0;
    for (int64_t i = 0; i < r->samplers[axis].tap_count && !og_is_cancelled(r->args); i++) {
        const og_resize_tap tap = tap_of(&r->samplers[axis], &r->footprints[axis], i);
        if (tap.weight != 0)
            sum +=
                tap.weight * interpolate(r, axis + 1, block * r->type->dims[axis] + tap.position);
    }
    return sum;
}

/* An integer is rounded, and stops at the ends of its range. */
static void store_sample(void *data, og_dtype dtype, int64_t index, double value) {
    if (!og_dtype_is_float(dtype))
        value = fmin(fmax(nearbyint(value), (double)og_scalar_lowest(dtype).integer),
                     (double)og_scalar_highest(dtype).natural);
    og_store_double(data, dtype, index, value);
}

static og_status run_resize(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_type *out = og_output_type(args->node, 0);
    const double extrapolation = og_attr_float(args->node, "extrapolation_value");
    resampling r = {args, og_input_type(args->node, 0), args->inputs[0]};
    for (int axis = 0; axis < out->rank; axis++)
        r.samplers[axis] = sampler_of(args->node, axis);
    int64_t index[OG_MAX_RANK] = {0}, position = 0;
    do {
        bool extrapolated = false, copies = true;
        int64_t nearest = 0;
        for (int axis = 0; axis < out->rank; axis++) {
            const footprint *f = &r.footprints[axis];
            r.footprints[axis] = footprint_at(&r.samplers[axis], index[axis]);
            extrapolated |= f->extrapolated;
            copies &= r.samplers[axis].tap_count == 1;
            nearest = nearest * r.type->dims[axis] + tap_of(&r.samplers[axis], f, 0).position;
        }
        if (copies && !extrapolated)
            og_copy_elements(args->outputs[0], position, r.input, nearest, 1,
                             og_dtype_size(out->dtype));
        else
            store_sample(args->outputs[0], out->dtype, position,
                         extrapolated ? extrapolation : interpolate(&r, 0, 0));
        position++;
    } while (og_next_index(out->rank, out->dims, index) && !og_is_cancelled(args));
    return OG_OK;
}

static double resize_steps(const og_node *node) {
    double steps = (double)og_type_count(og_output_type(node, 0));
    for (int axis = 0; axis < og_output_type(node, 0)->rank; axis++)
        steps *= (double)og_resize_tap_count(node, axis);
    return steps;
}

const og_op_def og_op_resize = {
    OG_ROW("Resize", 1, 4),
    .dtypes = {OG_DTYPES_ALL, OG_DTYPES_FLOAT, OG_DTYPE_BIT(OG_F32), OG_DTYPES_I64},
    .attrs = {{"mode", OG_KIND_STRING, .choices = filters},
              {"coordinate_transformation_mode", OG_KIND_STRING, .choices = mappings},
              {"nearest_mode", OG_KIND_STRING, .choices = roundings},
              {"keep_aspect_ratio_policy", OG_KIND_STRING, .choices = aspect_policies},
              {"cubic_coeff_a", OG_KIND_FLOAT, {.f = -0.75}},
              {"extrapolation_value", OG_KIND_FLOAT},
              {"exclude_outside", OG_KIND_INT},
              {"antialias", OG_KIND_INT},
              {"axes", OG_KIND_INTS}},
    .shape_inputs = OG_INPUT_BIT(ROI) | OG_INPUT_BIT(SCALES) | OG_INPUT_BIT(SIZES),
    .traits = OG_TRAIT_KEEPS_LAYOUT,
    .infer = infer_resize,
    .reference = run_resize,
    .steps = resize_steps};

const og_op_entry og_resizing_ops[] = {
    {&og_op_resize, 11, {{"antialias", 18}, {"axes", 18}, {"keep_aspect_ratio_policy", 18}}},
    {0},
};
