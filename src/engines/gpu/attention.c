/* FusedAttention. The forms that are refused expand into products and a softmax on the device. */
#include "engines/gpu/library.h"

#include <math.h>

enum { MOST_CAPTURES = 12, LARGEST_BAND = 1 << 29 };

/* How far a search goes, counting all its branches. */
enum { MOST_VISITS = 24 };

static bool is_cheap(const og_node *node) {
    return og_is_elementwise(node) || node->op->view != NULL;
}

static const og_node *reader_of_kind(const og_node *node, const char *op, int *visits) {
    for (const og_use *use = og_output(node, 0) ? node->outputs[0]->uses : NULL;
         use != NULL && ++*visits <= MOST_VISITS; use = use->next) {
        const og_node *found = use->node;
        if (found != NULL && !og_is_op(found, op))
            found = is_cheap(found) ? reader_of_kind(found, op, visits) : NULL;
        if (found != NULL)
            return found;
    }
    return NULL;
}

static bool comes_from_softmax(const og_node *node, int *visits) {
    for (int i = 0; i < node->input_count && ++*visits <= MOST_VISITS; i++) {
        const og_node *producer = og_input(node, i) != NULL ? og_input(node, i)->producer : NULL;
        if (producer != NULL && (og_is_op(producer, "Softmax") ||
                                 (is_cheap(producer) && comes_from_softmax(producer, visits))))
            return true;
    }
    return false;
}

bool og_may_be_in_attention(const og_node *node) {
    if (og_is_op(node, "MatMul") && comes_from_softmax(node, &(int){0}))
        return true;
    if (og_is_op(node, "MatMul"))
        node = reader_of_kind(node, "Softmax", &(int){0});
    return node != NULL && og_is_op(node, "Softmax") &&
           reader_of_kind(node, "MatMul", &(int){0}) != NULL;
}

static bool only_casts_floats(const og_graph *adjustment) {
    for (const og_node *node = adjustment ? adjustment->first : NULL; node; node = node->next)
        if (!og_is_op(node, "Cast") || !og_dtype_in(og_input_type(node, 0)->dtype, OG_GPU_FLOATS) ||
            !og_dtype_in(og_output_type(node, 0)->dtype, OG_GPU_FLOATS))
            return false;
    return true;
}

static bool can_adjust(const og_graph *adjustment) {
    for (const og_node *node = adjustment ? adjustment->first : NULL; node; node = node->next)
        if (!og_dtype_in(og_output_type(node, 0)->dtype, OG_GPU_DTYPES) || !og_has_formula(node) ||
            adjustment->node_count > OG_MAX_GROUP_NODES)
            return false;
    return true;
}

/* The weights are never whole, so a rounding of them is left out, which only gains digits. */
static const char *refusal(const og_node *node) {
    const og_attention a = og_host->attention_of(node);
    const og_type scores = og_host->attention_scores_type(node);
    if (a.inputs[OG_ATTENTION_SINK] != NULL || a.inputs[OG_ATTENTION_KEY_LENGTH] != NULL ||
        a.sums_queries || !only_casts_floats(a.adjustments[OG_ADJUST_WEIGHTS]))
        return "it has a sink or lengths, sums its queries, or adjusts its weights";
    for (int i = 0; i < OG_ADJUST_WEIGHTS; i++)
        if (!can_adjust(a.adjustments[i]) || (i < OG_ADJUST_SCORES && a.splits[i] != OG_SPLIT_NONE))
            return "it dequantizes by groups, or has an adjustment without a formula";
    if (node->capture_count > MOST_CAPTURES)
        return "it has too many inputs";
    return og_max(scores.dims[scores.rank - 2], scores.dims[scores.rank - 1]) > LARGEST_BAND
               ? "it is too long"
               : NULL;
}

typedef struct attention {
    og_attention form;
    int rank;
    int64_t queries, keys, depth, width;
    og_route batch;
} attention;

static attention read_attention(const og_writer *w) {
    const og_node *node = w->group->nodes[0];
    const og_type *y = og_result_type(w), scores = og_host->attention_scores_type(node);
    const og_attention form = og_host->attention_of(node);
    const og_graph *adjusted = form.adjustments[OG_ADJUST_QUERIES];
    const og_type *q =
        adjusted != NULL ? adjusted->outputs.items[0]->use.value->type : og_input_type(node, 0);
    return (attention){form,
                       y->rank,
                       y->dims[y->rank - 2],
                       scores.dims[scores.rank - 1],
                       q->dims[q->rank - 1],
                       y->dims[y->rank - 1],
                       og_route_over(y, og_axes_between(0, y->rank - 2), NULL)};
}

/* Through the batch, and then the last two axes, or with `swaps` the other way round. */
static og_course course_of(const attention *a, int64_t second, int64_t third, bool swaps) {
    og_course course = {OG_ROUTES, {a->batch}, 1};
    og_add_leg(&course.routes[1], a->rank - 2 + swaps, second, 1);
    og_add_leg(&course.routes[2], a->rank - 1 - swaps, third, 1);
    return course;
}

static void define_adjustment(og_writer *w, const char *name, const attention *a, int which,
                              const og_course *course) {
    const og_graph *graph = a->form.adjustments[which];
    if (graph == NULL) {
        og_write(w, "#define %s(to, from, i, j, k) EACH(l_, %d) (to)[l_] = (from)[l_]\n", name,
                 course->lanes);
        return;
    }
    og_chain chain = {.start = graph->inputs.items[0].value,
                      .result = graph->outputs.items[0]->use.value,
                      .rank = a->rank};
    OG_FOR_NODES (node, graph)
        chain.nodes[chain.node_count++] = node;
    for (size_t i = 1; i < graph->inputs.count; i++) {
        chain.inputs[chain.input_count].value = graph->inputs.items[i].value;
        chain.inputs[chain.input_count++].operand = OG_ATTENTION_INPUTS + (int)i - 1;
    }
    og_define_chain(w, name, &chain, course);
}

static void define_operand(og_writer *w, const attention *a, int operand, og_course course) {
    static const char *const names[][3] = {{"Q", "STORED_Q", "ADJUST_Q"},
                                           {"K", "STORED_K", "ADJUST_K"},
                                           {"V", "STORED_V", "ADJUST_V"}};
    const char *const *name = names[operand];
    const og_array array = og_array_of(w, operand, a->rank);
    og_choose_staging(w, name[0], &array, &course);
    og_define_load(w, name[1], &array, &course);
    define_adjustment(w, name[2], a, operand, &course);
    og_write(w, "#define %s_LANES %d\n#define %s(to, i, j, k) { %s stored_[%d]; ", name[0],
             course.lanes, name[0], og_computed_name(array.dtype), course.lanes);
    og_write(w, "%s(stored_, 0, i, j, k); %s(to, stored_, i, j, k); }\n", name[1], name[2]);
}

static void define_scores(og_writer *w, const attention *a) {
    static const char *const names[] = {"MASK", "FACTOR", "FILL"};
    const og_attention *form = &a->form;
    const og_course scores = course_of(a, a->queries, a->keys, false),
                    matrices = {1, {a->batch}, 1};
    for (int i = OG_ATTENTION_MASK; i <= OG_ATTENTION_FILL; i++) {
        if (form->inputs[i] == NULL)
            continue;
        const og_array array = og_array_of(w, i, a->rank);
        og_define_load(w, names[i - OG_ATTENTION_MASK], &array,
                       i == OG_ATTENTION_MASK ? &scores : &matrices);
    }
    define_adjustment(w, "ADJUST", a, OG_ADJUST_SCORES, &scores);
    og_define_real(w, "SCALE", form->scale);
    og_define_fixed(w, "DIVIDES", form->divides);
    og_define_number(w, "BEFORE", og_clamp(form->band.before, -LARGEST_BAND, LARGEST_BAND));
    og_define_number(w, "AFTER", og_clamp(form->band.after, -LARGEST_BAND, LARGEST_BAND));
    og_define_number(w, "ZEROES_EMPTY_ROWS", form->softmax.empty_rows != OG_EMPTY_ROWS_NAN);
    og_define_number(w, "ZEROES_NAN_ROWS", form->softmax.empty_rows == OG_EMPTY_AND_NAN_ROWS_ZERO);
}

/* The operand of a capture that reaches a node through at most some Casts; -1 if there is none. */
static int captured_operand(const og_value *value) {
    while (value->producer != NULL && og_is_op(value->producer, "Cast"))
        value = og_input(value->producer, 0);
    return value->producer == NULL && value->position > 0
               ? OG_ATTENTION_INPUTS + value->position - 1
               : -1;
}

/* Whether the scores are only rounded, scaled by constants, and then added to at most once. */
static bool take_scores(const og_writer *w, const attention *a, const og_value *scores,
                        og_library_task *task) {
    const og_node *node = scores->producer;
    if (node == NULL)
        return scores->position == 0;
    if (og_is_op(node, "Cast"))
        return og_dtype_is_float(scores->type->dtype) && take_scores(w, a, og_input(node, 0), task);
    if (node->input_count != 2 || og_input(node, 1) == NULL)
        return false;
    const int side = captured_operand(og_input(node, 0)) >= 0 && !og_is_op(node, "Div");
    const int operand = captured_operand(og_input(node, !side));
    if (operand < 0 || !take_scores(w, a, og_input(node, side), task) ||
        og_task_has(task, OG_TASK_BIAS))
        return false;
    const og_value *other = w->group->inputs[operand].value;
    if (og_is_op(node, "Add")) {
        task->arrays[OG_TASK_BIAS] = og_array_of(w, operand, a->rank);
        return other->type->dtype == task->arrays[OG_TASK_LEFT].dtype;
    }
    if (other->data == NULL || og_type_count(other->type) != 1)
        return false;
    const double factor = og_load_double(other->data, other->type->dtype, 0);
    task->scale *= og_is_op(node, "Div") ? 1 / factor : factor;
    return (og_is_op(node, "Div") || og_is_op(node, "Mul")) && isnormal((float)task->scale);
}

/* Libraries take attention from 16 bits to 16 bits, and promise nothing for a row without keys. */
static bool offer_attention(og_writer *w, const attention *a) {
    const og_attention *form = &a->form;
    const og_type *y = og_result_type(w);
    if (a->rank != 4 || w->group->node_count != 2 || !og_is_op(w->group->nodes[1], "Cast") ||
        !og_dtype_in(y->dtype, OG_DTYPES_16BIT_FLOAT) || og_band_hides_keys(&form->band) ||
        form->inputs[OG_ATTENTION_MASK] != NULL || form->inputs[OG_ATTENTION_FACTOR] != NULL)
        return false;
    const int64_t batch = y->dims[0], heads = y->dims[1];
    og_library_task task = {OG_TASK_ATTENTION, a->rank,
                            .dims = {[OG_TASK_LEFT] = {batch, heads, a->queries, a->depth},
                                     [OG_TASK_RIGHT] = {batch, heads, a->depth, a->keys},
                                     [OG_TASK_VALUES] = {batch, heads, a->keys, a->width},
                                     [OG_TASK_BIAS] = {batch, heads, a->queries, a->keys},
                                     [OG_TASK_RESULT] = {batch, heads, a->queries, a->width}},
                            .scale = form->scale};
    for (int i = OG_TASK_LEFT; i <= OG_TASK_VALUES; i++) {
        task.arrays[i] = og_array_of(w, i, a->rank);
        if (task.arrays[i].dtype != y->dtype || !only_casts_floats(form->adjustments[i]))
            return false;
    }
    task.arrays[OG_TASK_RESULT] = og_own_array(w, w->group->input_count);
    const og_graph *scores = form->adjustments[OG_ADJUST_SCORES];
    return (scores == NULL || take_scores(w, a, scores->outputs.items[0]->use.value, &task)) &&
           (!og_task_has(&task, OG_TASK_BIAS) || form->softmax.empty_rows == OG_EMPTY_ROWS_NAN) &&
           og_offer_task(w, &task);
}

static og_status write_attention(og_writer *w, og_error *err) {
    (void)err;
    const attention a = read_attention(w);
    const double work = (double)og_route_length(&a.batch) * (double)a.queries * (double)a.keys *
                        (double)(a.depth + a.width);
    if (og_wants_library(w, work) && offer_attention(w, &a))
        return OG_OK;
    w->is_small = work < OG_LEAST_LARGE_WORK;
    define_operand(w, &a, OG_ATTENTION_QUERIES, course_of(&a, a.queries, a.depth, false));
    define_operand(w, &a, OG_ATTENTION_KEYS, course_of(&a, a.keys, a.depth, true));
    define_operand(w, &a, OG_ATTENTION_VALUES, course_of(&a, a.width, a.keys, true));
    define_scores(w, &a);
    og_define_number(w, "QUERIES", a.queries);
    og_define_number(w, "KEYS", a.keys);
    og_define_number(w, "DEPTH", a.depth);
    og_define_number(w, "WIDTH", a.width);
    og_course results = course_of(&a, a.queries, a.width, false);
    og_spread_tiles(w, &results, 4, NULL);
    w->name = "attention";
    w->templates[1] = og_attention_text;
    return OG_OK;
}

const og_gpu_lowering og_gpu_attention = {OG_GPU_DTYPES, .refusal = refusal,
                                          .choose_layouts = og_lay_rows, .write = write_attention};
