/* Such masks are mostly deferred constants, so this looks at producers where og_match would not. */
#include "passes/band.h"

#include <stdlib.h>

enum { ROW, COLUMN, AXES };

/* Sums of a few constants and positions no larger than this stay within int32. */
enum { LARGEST_TERM = 1 << 26, MOST_STEPS = 24 };

/* slopes[ROW] * i + slopes[COLUMN] * j + constant + added - subtracted */
typedef struct affine {
    int64_t slopes[AXES], constant;
    og_value *added, *subtracted;
} affine;

typedef struct search {
    const og_type *scores;
    og_band_match *found;
    int steps_left;
} search;

static const og_node *producer_of(const og_value *value) {
    return value->producer != NULL && og_is_rewritable(value->producer) ? value->producer : NULL;
}

static int64_t length_along(const og_type *type, int axis) {
    const int position = type->rank - AXES + axis;
    return position >= 0 ? type->dims[position] : 1;
}

static bool is_moderate(int64_t term) {
    return term >= -LARGEST_TERM && term <= LARGEST_TERM;
}

static bool is_index_cast(const og_node *node) {
    return node->op == &og_op_cast && og_dtype_in(og_input_type(node, 0)->dtype, OG_DTYPES_INDEX);
}

static bool add_plane(affine *sum, int sign, int64_t constant, const int64_t *slopes) {
    if (!is_moderate(constant) || llabs(slopes[ROW]) > 1 || llabs(slopes[COLUMN]) > 1)
        return false;
    sum->constant += sign * constant;
    for (int axis = 0; axis < AXES; axis++)
        sum->slopes[axis] += sign * slopes[axis];
    return true;
}

/* For a constant whose elements are at hand. */
static bool add_elements(affine *sum, int sign, const og_value *value) {
    const og_type *type = value->type;
    const int64_t rows = length_along(type, ROW), columns = length_along(type, COLUMN);
    const int64_t count = og_type_count(type);
    for (int64_t i = 0; i < count; i++)
        if (!is_moderate(og_load_int(value->data, type->dtype, i)))
            return false;
    const int64_t first = og_load_int(value->data, type->dtype, 0);
    const int64_t slopes[AXES] = {
        rows > 1 ? og_load_int(value->data, type->dtype, columns) - first : 0,
        columns > 1 ? og_load_int(value->data, type->dtype, 1) - first : 0};
    for (int64_t i = 0; i < count; i++)
        if (og_load_int(value->data, type->dtype, i) !=
            first + i / columns % rows * slopes[ROW] + i % columns * slopes[COLUMN])
            return false;
    return add_plane(sum, sign, first, slopes);
}

/* For a Range that has been reshaped to run along the rows or the columns. */
static bool add_range(affine *sum, int sign, const og_value *value) {
    const int64_t count = og_type_count(value->type);
    const int axis = length_along(value->type, ROW) == count ? ROW : COLUMN;
    const og_node *node = producer_of(value);
    while (node != NULL && (node->op->traits & OG_TRAIT_RESHAPE))
        node = producer_of(og_input(node, 0));
    if (node == NULL || node->op != &og_op_range || length_along(value->type, axis) != count)
        return false;
    const og_dtype dtype = value->type->dtype;
    int64_t slopes[AXES] = {0};
    slopes[axis] = og_max(og_load_int(og_input(node, 2)->data, dtype, 0), -LARGEST_TERM);
    return add_plane(sum, sign, og_load_int(og_input(node, 0)->data, dtype, 0), slopes);
}

/* For a length that only a run knows. */
static bool add_length(affine *sum, int sign, og_value *value) {
    og_value **slot = sign > 0 ? &sum->added : &sum->subtracted;
    if (*slot != NULL || value->type->dtype != OG_I32 || length_along(value->type, ROW) != 1 ||
        length_along(value->type, COLUMN) != 1)
        return false;
    *slot = value;
    return true;
}

static bool add_term(search *s, affine *sum, int sign, og_value *value) {
    if (s->steps_left-- <= 0 || !og_dtype_in(value->type->dtype, OG_DTYPES_INDEX))
        return false;
    if (value->data != NULL)
        return add_elements(sum, sign, value);
    const og_node *node = producer_of(value);
    if (node != NULL && (node->op == &og_op_expand || is_index_cast(node)))
        return add_term(s, sum, sign, og_input(node, 0));
    if (node != NULL && (node->op == &og_op_add || node->op == &og_op_sub))
        return add_term(s, sum, sign, og_input(node, 0)) &&
               add_term(s, sum, node->op == &og_op_add ? sign : -sign, og_input(node, 1));
    return add_range(sum, sign, value) || add_length(sum, sign, value);
}

/* Narrows the band to where the sum is not negative. */
static bool narrow_band(search *s, affine sum) {
    og_band_match *found = s->found;
    if (length_along(s->scores, ROW) == 1) /* where i is always 0, any slope will do */
        sum.slopes[ROW] = -sum.slopes[COLUMN];
    if (length_along(s->scores, COLUMN) == 1)
        sum.slopes[COLUMN] = -sum.slopes[ROW];
    if (llabs(sum.slopes[ROW]) != 1 || sum.slopes[COLUMN] != -sum.slopes[ROW])
        return false;
    const bool is_after = sum.slopes[ROW] > 0;
    og_value *keys = is_after ? sum.added : sum.subtracted;
    og_value *queries = is_after ? sum.subtracted : sum.added;
    if (og_band_hides_keys(&found->band) &&
        (found->key_length != keys || found->query_length != queries))
        return false;
    found->key_length = keys;
    found->query_length = queries;
    found->band.aligns_lengths = keys != NULL || queries != NULL;
    int64_t *bound = is_after ? &found->band.after : &found->band.before;
    *bound = og_min(*bound, sum.constant);
    return true;
}

static bool match_condition(search *s, og_value *condition, bool wanted) {
    static const struct {
        const og_op_def *op;
        int sign; /* of the first input, in a difference that is then at least `least` */
        int least;
    } comparisons[] = {{&og_op_greater_or_equal, 1, 0},
                       {&og_op_greater, 1, 1},
                       {&og_op_less_or_equal, -1, 0},
                       {&og_op_less, -1, 1}};
    const og_node *node = producer_of(condition);
    if (node == NULL || s->steps_left-- <= 0)
        return false;
    if (node->op == &og_op_expand || node->op == &og_op_not)
        return match_condition(s, og_input(node, 0), wanted != (node->op == &og_op_not));
    if (node->op == (wanted ? &og_op_and : &og_op_or))
        return match_condition(s, og_input(node, 0), wanted) &&
               match_condition(s, og_input(node, 1), wanted);
    for (size_t i = 0; i < OG_COUNT_OF(comparisons); i++) {
        const int sign = wanted ? comparisons[i].sign : -comparisons[i].sign;
        affine sum = {.constant = wanted ? -comparisons[i].least : comparisons[i].least - 1};
        if (node->op == comparisons[i].op)
            return add_term(s, &sum, sign, og_input(node, 0)) &&
                   add_term(s, &sum, -sign, og_input(node, 1)) && narrow_band(s, sum);
    }
    return false;
}

bool og_match_band(og_value *condition, bool wanted, const og_type *scores,
                   og_band_match *out_band) {
    *out_band = (og_band_match){.band = {OG_UNBOUNDED, OG_UNBOUNDED}};
    return og_type_count(scores) > 0 && is_moderate(length_along(scores, ROW)) &&
           is_moderate(length_along(scores, COLUMN)) &&
           match_condition(&(search){scores, out_band, MOST_STEPS}, condition, wanted);
}
