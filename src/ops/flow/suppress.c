/* NonMaxSuppression: a kernel fills as many rows as it finds boxes, and their count cuts the result
 * to size. */
#include "ops/family.h"
#include "ops/flow/flow.h"
#include "ops/flow/ranking.h"

#include <math.h>
#include <string.h>

enum { BOXES, SCORES, MOST_PER_CLASS, IOU_THRESHOLD, SCORE_THRESHOLD, INPUT_COUNT };
enum { ROWS, COUNT, SCRATCH, OUTPUT_COUNT };
enum { ROW_LENGTH = 3 }; /* the batch, the class and the box */

typedef struct box {
    float low[2], high[2];
} box;

static og_status infer_suppression(const og_node *node, og_type *outputs, og_error *err) {
    static const char *const roles[] = {"boxes", "scores", "max_output_boxes_per_class",
                                        "iou_threshold", "score_threshold"};
    for (int i = 0; i < INPUT_COUNT; i++)
        OG_TRY(i <= SCORES ? og_check_rank(node, i, roles[i], 3, 3, err)
                           : og_check_single(node, i, roles[i], err));
    const og_type *boxes = og_input_type(node, BOXES), *scores = og_input_type(node, SCORES);
    if (og_dims_conflict(og_dim_at(boxes, 0), og_dim_at(scores, 0)) ||
        og_dims_conflict(og_dim_at(boxes, 1), og_dim_at(scores, 2)) ||
        og_dims_conflict(og_dim_at(boxes, 2), 4))
        return og_fail(err, OG_INVALID_GRAPH,
                       "boxes and scores have shapes %s and %s, but need [batch,n,4] and "
                       "[batch,classes,n]",
                       og_shape_text(boxes).text, og_shape_text(scores).text);
    const int64_t format = og_attr_int(node, "center_point_box");
    if (format != 0 && format != 1)
        return og_fail(err, OG_INVALID_GRAPH, "center_point_box is %" PRId64 ", not 0 or 1",
                       format);
    outputs[ROWS] = (og_type){OG_I64, 2, {OG_DIM_UNKNOWN, ROW_LENGTH}};
    return OG_OK;
}

static og_dim most_per_class(const og_node *node) {
    const og_value *most = og_input(node, MOST_PER_CLASS);
    const og_dim boxes = og_dim_at(og_input_type(node, SCORES), 2);
    if (most == NULL)
        return 0;
    return most->data != NULL && og_dim_is_known(boxes)
               ? og_clamp(og_load_int(most->data, OG_I64, 0), 0, boxes)
               : OG_DIM_UNKNOWN;
}

static og_status infer_select_boxes(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(infer_suppression(node, outputs, err));
    const og_type *scores = og_input_type(node, SCORES);
    const og_dim lists = og_dim_mul(og_dim_at(scores, 0), og_dim_at(scores, 1));
    const og_dim words = (2 * sizeof(og_ranked) + sizeof(box)) / sizeof(int64_t);
    outputs[ROWS].dims[0] = og_dim_mul(lists, most_per_class(node));
    outputs[COUNT] = (og_type){OG_I64, 1, {1}};
    outputs[SCRATCH] = (og_type){OG_I64, 1, {og_dim_mul(og_dim_at(scores, 2), words)}};
    return OG_OK;
}

static float float_at(const void *data, int64_t index) {
    float value;
    memcpy(&value, (const char *)data + index * sizeof value, sizeof value);
    return value;
}

static float lesser(float a, float b) {
    return a < b ? a : b;
}

static float greater(float a, float b) {
    return a > b ? a : b;
}

static box box_at(const void *boxes, int64_t index, bool is_centred) {
    box result;
    for (int axis = 0; axis < 2; axis++) {
        const float a = float_at(boxes, 4 * index + axis),
                    b = float_at(boxes, 4 * index + 2 + axis);
        result.low[axis] = is_centred ? a - b / 2 : lesser(a, b);
        result.high[axis] = is_centred ? a + b / 2 : greater(a, b);
    }
    return result;
}

static float area(const box *b) {
    return (b->high[0] - b->low[0]) * (b->high[1] - b->low[1]);
}

/* In float32, so that a ratio which the model means to equal the threshold does. */
static bool is_suppressed(const box *candidate, const box *kept, int64_t count, float threshold) {
    for (const box *other = kept; other < kept + count; other++) {
        float shared = 1;
        for (int axis = 0; axis < 2; axis++)
            shared *= greater(lesser(candidate->high[axis], other->high[axis]) -
                                  greater(candidate->low[axis], other->low[axis]),
                              0);
        if (shared > 0 && shared / (area(candidate) + area(other) - shared) > threshold)
            return true;
    }
    return false;
}

/* Lists the boxes of one class that score enough, the best first, and returns their count. */
static int64_t rank_boxes(const og_kernel_args *args, int64_t first, int64_t boxes,
                          og_ranked *order) {
    const void *scores = args->inputs[SCORES];
    const bool has_threshold = og_input(args->node, SCORE_THRESHOLD) != NULL;
    const float threshold = has_threshold ? float_at(args->inputs[SCORE_THRESHOLD], 0) : 0;
    int64_t count = 0;
    for (int64_t i = 0; i < boxes; i++)
        if (float_at(scores, first + i) > threshold || !has_threshold)
            order[count++] = (og_ranked){~og_rank_key(scores, OG_F32, first + i), i};
    og_sort_ranked(order, order + boxes, count);
    return count;
}

static og_status run_select_boxes(const og_kernel_args *args, og_error *err) {
    const og_node *node = args->node;
    const og_type *scores = og_input_type(node, SCORES);
    const int64_t classes = scores->dims[1], boxes = scores->dims[2], most = most_per_class(node);
    const float threshold =
        og_input(node, IOU_THRESHOLD) != NULL ? float_at(args->inputs[IOU_THRESHOLD], 0) : 0;
    if (isnan(threshold) || threshold < 0 || threshold > 1)
        return og_fail(err, OG_INVALID_ARGUMENT, "iou_threshold is %g, not 0 to 1", threshold);
    const bool is_centred = og_attr_int(node, "center_point_box");
    og_ranked *order = args->outputs[SCRATCH];
    box *kept = (box *)(order + 2 * boxes);
    int64_t *rows = args->outputs[ROWS], total = 0;
    for (int64_t list = 0; most > 0 && list < scores->dims[0] * classes; list++) {
        const int64_t batch = list / classes, count = rank_boxes(args, list * boxes, boxes, order);
        for (int64_t i = 0, taken = 0; i < count && taken < most && !og_is_cancelled(args); i++) {
            kept[taken] = box_at(args->inputs[BOXES], batch * boxes + order[i].index, is_centred);
            if (is_suppressed(&kept[taken], kept, taken, threshold))
                continue;
            const int64_t row[ROW_LENGTH] = {batch, list % classes, order[i].index};
            memcpy(rows + ROW_LENGTH * total++, row, sizeof row);
            taken++;
        }
    }
    og_store_int(args->outputs[COUNT], OG_I64, 0, total);
    return OG_OK;
}

static double selection_steps(const og_node *node) {
    return (double)og_type_count(og_input_type(node, SCORES)) * (double)most_per_class(node);
}

#define SUPPRESSION_ROW                                                                            \
    .inputs = {2, INPUT_COUNT}, .dtypes = {OG_DTYPE_BIT(OG_F32), 0, OG_DTYPES_I64},                \
    .attrs = {{"center_point_box", OG_KIND_INT}}

static const og_op_def select_boxes = {.name = "SelectBoxes",
                                       SUPPRESSION_ROW,
                                       .outputs = {OUTPUT_COUNT, OUTPUT_COUNT},
                                       .shape_inputs = OG_INPUT_BIT(MOST_PER_CLASS),
                                       .traits = OG_TRAIT_INTERNAL,
                                       .infer = infer_select_boxes,
                                       .reference = run_select_boxes,
                                       .steps = selection_steps};

static void expand_suppression(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *inputs[INPUT_COUNT];
    for (int i = 0; i < INPUT_COUNT; i++)
        inputs[i] = og_input(node, i);
    og_value **found = og_build_outputs(b, &select_boxes, (og_values){inputs, INPUT_COUNT},
                                        node->attrs, 0, OUTPUT_COUNT);
    if (found != NULL)
        outputs[0] = og_build_first_rows(b, found[ROWS], found[COUNT]);
}

static const og_op_def suppression = {.name = "NonMaxSuppression",
                                      SUPPRESSION_ROW,
                                      .outputs = {1, 1},
                                      .traits = OG_TRAIT_INLINE,
                                      .infer = infer_suppression,
                                      .expand = expand_suppression};

const og_op_entry og_suppressing_ops[] = {{&suppression, 10}, {0}};
