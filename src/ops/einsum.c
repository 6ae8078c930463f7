/* Einsum, as transposes, sums and matrix products. */
#include "ops/family.h"

#include <string.h>

/* A label stands for a letter, or for one of the axes of the ellipsis, which end at FIRST_LETTER.
 * Their order is the one that an implicit output has. */
enum { FIRST_LETTER = OG_MAX_RANK, LABEL_COUNT = FIRST_LETTER + 52 };
static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

typedef uint64_t label_set;
#define LABEL_BIT(label) ((label_set)1 << (label))

/* The labels of a tensor's axes. */
typedef struct term {
    int rank, labels[OG_MAX_RANK];
} term;

typedef struct equation {
    og_dim lengths[LABEL_COUNT];
    label_set used, repeated; /* by the inputs */
    term output;
    bool is_ranked; /* if not, an ellipsis has an unknown number of axes */
} equation;

/* A term as it is written. */
typedef struct spelling {
    term letters;
    int ellipsis; /* how many letters come before it; -1 if there is none */
} spelling;

/* Reads up to the next comma or arrow. */
static og_status read_spelling(const char **text, spelling *out, og_error *err) {
    *out = (spelling){.ellipsis = -1};
    for (; **text != '\0' && **text != ',' && strncmp(*text, "->", 2) != 0; ++*text) {
        const char *letter = strchr(letters, **text);
        if (letter != NULL) {
            OG_TRY(og_check_rank_limit(out->letters.rank + 1, err));
            out->letters.labels[out->letters.rank++] = FIRST_LETTER + (int)(letter - letters);
        } else if (out->ellipsis < 0 && strncmp(*text, "...", 3) == 0) {
            out->ellipsis = out->letters.rank;
            *text += 2;
        } else if (**text != ' ') {
            return og_fail(err, OG_INVALID_GRAPH, "the equation makes no sense from '%.40s' on",
                           *text);
        }
    }
    return OG_OK;
}

static term spell_out(const spelling *s, int ellipsis_rank) {
    term t = {0};
    for (int i = 0; i <= s->letters.rank; i++) {
        for (int left = ellipsis_rank; i == s->ellipsis && left > 0; left--)
            t.labels[t.rank++] = FIRST_LETTER - left;
        if (i < s->letters.rank)
            t.labels[t.rank++] = s->letters.labels[i];
    }
    return t;
}

static label_set labels_of(const term *t) {
    label_set set = 0;
    for (int axis = 0; axis < t->rank; axis++)
        set |= LABEL_BIT(t->labels[axis]);
    return set;
}

/* The first axis with this label; the rank if there is none. */
static int axis_of(const term *t, int label) {
    int axis = 0;
    while (axis < t->rank && t->labels[axis] != label)
        axis++;
    return axis;
}

/* Between inputs a length of 1 is broadcast, but not along a diagonal. */
static og_status note_lengths(equation *e, const term *t, const og_type *type, og_error *err) {
    for (int axis = 0; axis < t->rank; axis++) {
        const int label = t->labels[axis];
        const og_dim length = og_dim_at(type, axis);
        og_dim *known = &e->lengths[label];
        if (og_dims_conflict(length, og_dim_at(type, axis_of(t, label))) ||
            ((e->used & LABEL_BIT(label)) && *known != 1 && length != 1 &&
             og_dims_conflict(*known, length)))
            return og_fail(err, OG_INVALID_GRAPH,
                           "axis %d of %s differs in length from another of its label", axis,
                           og_shape_text(type).text);
        if (!(e->used & LABEL_BIT(label)) || *known == 1)
            *known = length;
        else if (length != 1)
            *known = og_dim_merge(*known, length);
        e->repeated |= e->used & LABEL_BIT(label);
        e->used |= LABEL_BIT(label);
    }
    return OG_OK;
}

static og_status read_input(const char **text, const og_type *type, equation *e, term *out,
                            og_error *err) {
    spelling s;
    OG_TRY(read_spelling(text, &s, err));
    const int spare = og_has_rank(type) ? type->rank - s.letters.rank : 0;
    if (spare < 0 || (spare > 0 && s.ellipsis < 0))
        return og_fail(err, OG_INVALID_GRAPH,
                       "the equation has %d letters for an input of shape %s", s.letters.rank,
                       og_shape_text(type).text);
    e->is_ranked &= og_has_rank(type) || s.ellipsis < 0;
    *out = spell_out(&s, spare);
    return note_lengths(e, out, type, err);
}

static og_status read_output(const char *text, equation *e, og_error *err) {
    const int ellipsis_rank = __builtin_popcountll(e->used & (LABEL_BIT(FIRST_LETTER) - 1));
    spelling s = {0};
    if (*text != '\0') {
        text += strlen("->");
        OG_TRY(read_spelling(&text, &s, err));
    } else {
        for (int label = FIRST_LETTER; label < LABEL_COUNT; label++) {
            if (!(e->used & ~e->repeated & LABEL_BIT(label)))
                continue;
            OG_TRY(og_check_rank_limit(s.letters.rank + 1, err));
            s.letters.labels[s.letters.rank++] = label;
        }
    }
    OG_TRY(og_check_rank_limit(s.letters.rank + (s.ellipsis < 0 ? 0 : ellipsis_rank), err));
    e->output = spell_out(&s, ellipsis_rank);
    const label_set labels = labels_of(&e->output);
    if (*text != '\0' || (labels & ~e->used) || __builtin_popcountll(labels) != e->output.rank)
        return og_fail(
            err, OG_INVALID_GRAPH,
            "the equation's output must be one term of distinct letters that the inputs have");
    return OG_OK;
}

/* A tensor on its way to the output. */
typedef struct factor {
    og_value *value;
    term term;
    label_set later; /* of an input: the labels of those after it, and of the output */
} factor;

/* Gives each of `factors`, unless that is NULL, its input's term. */
static og_status read_equation(const og_node *node, equation *e, factor *factors, og_error *err) {
    const char *text = og_attr_get(node, "equation").string;
    *e = (equation){.is_ranked = true};
    for (int i = 0; i < node->input_count; i++) {
        term unwanted;
        OG_TRY(read_input(&text, og_input_type(node, i), e, factors ? &factors[i].term : &unwanted,
                          err));
        if ((*text == ',') != (i + 1 < node->input_count))
            return og_fail(err, OG_INVALID_GRAPH,
                           "the equation needs a term for each of the %d inputs",
                           node->input_count);
        text += *text == ',';
    }
    return read_output(text, e, err);
}

static og_type shape_of(const equation *e, const term *t) {
    og_type shape = {.rank = t->rank};
    for (int axis = 0; axis < t->rank; axis++)
        shape.dims[axis] = e->lengths[t->labels[axis]];
    return shape;
}

static og_status infer_einsum(const og_node *node, og_type *outputs, og_error *err) {
    equation e;
    OG_TRY(read_equation(node, &e, NULL, err));
    outputs[0] = e.is_ranked ? shape_of(&e, &e.output) : (og_type){.rank = OG_RANK_UNKNOWN};
    outputs[0].dtype = og_input_type(node, 0)->dtype;
    return OG_OK;
}

/* `start`, followed by those labels of `from` that are in the set. There must be room. */
static term extended(term start, const term *from, label_set set) {
    for (int axis = 0; axis < from->rank; axis++)
        if (set & LABEL_BIT(from->labels[axis]))
            start.labels[start.rank++] = from->labels[axis];
    return start;
}

static term part_of(const term *from, label_set set) {
    return extended((term){0}, from, set);
}

static int64_t size_of(const equation *e, label_set set) {
    int64_t size = 1;
    for (; set != 0; set &= set - 1)
        size = og_dim_mul(size, e->lengths[__builtin_ctzll(set)]);
    return size;
}

/* The factor with its axes in this order. `order` may have more labels, but must have all of the
 * factor's, and as often. */
static og_value *arranged(og_builder *b, factor f, const term *order) {
    int64_t perm[OG_MAX_RANK] = {0};
    int count = 0;
    bool moves = false;
    for (int i = 0; i < order->rank; i++) {
        const int axis = axis_of(&f.term, order->labels[i]);
        if (axis == f.term.rank)
            continue;
        f.term.labels[axis] = -1;
        moves |= axis != count;
        perm[count++] = axis;
    }
    return moves ? og_build_transpose(b, f.value, count, perm) : f.value;
}

/* Drops the axes of length 1, which settles broadcasting, and takes the diagonals. */
static factor simplified(og_builder *b, const equation *e, factor f, const og_type *type) {
    label_set kept = 0;
    for (int axis = 0; axis < type->rank; axis++)
        kept |= type->dims[axis] != 1 ? LABEL_BIT(f.term.labels[axis]) : 0;
    f.term = part_of(&f.term, kept);
    const og_type shape = shape_of(e, &f.term);
    f.value = og_build_shaped(b, f.value, &shape);
    for (; kept != 0; kept &= kept - 1) {
        const label_set label = LABEL_BIT(__builtin_ctzll(kept));
        for (int count = part_of(&f.term, label).rank; count > 1; count--) {
            const term order = extended(part_of(&f.term, ~label), &f.term, label);
            f = (factor){og_build_diagonal(b, arranged(b, f, &order)), order};
            f.term.rank--;
        }
    }
    return f;
}

/* Sums over the labels that are not needed. */
static factor summed(og_builder *b, const equation *e, factor f, label_set needed) {
    unsigned axes = 0;
    for (int axis = 0; axis < f.term.rank; axis++)
        axes |= needed & LABEL_BIT(f.term.labels[axis]) ? 0 : 1U << axis;
    const term kept = part_of(&f.term, needed);
    const og_type shape = shape_of(e, &kept);
    return (factor){
        og_build_shaped(b, og_build_reduce(b, &og_op_reduce_sum, f.value, axes), &shape), kept};
}

/* The factor with an axis for each label of `order`, of length 1 where it lacks one. */
static og_value *spread(og_builder *b, const equation *e, factor f, const term *order) {
    og_type shape = shape_of(e, order);
    for (int axis = 0; axis < order->rank; axis++)
        if (axis_of(&f.term, order->labels[axis]) == f.term.rank)
            shape.dims[axis] = 1;
    return og_build_shaped(b, arranged(b, f, order), &shape);
}

/* The factor as matrices, whose rows and columns each join any number of labels. */
static og_value *as_matrices(og_builder *b, const equation *e, factor f, const term *batch,
                             const term *rows, const term *columns) {
    const term order = extended(extended(*batch, rows, UINT64_MAX), columns, UINT64_MAX);
    og_type shape = shape_of(e, batch);
    shape.dims[shape.rank++] = size_of(e, labels_of(rows));
    shape.dims[shape.rank++] = size_of(e, labels_of(columns));
    return og_build_shaped(b, arranged(b, f, &order), &shape);
}

/* Multiplies two factors, and sums over the labels that they share and that are not needed. */
static factor contracted(og_builder *b, const equation *e, factor x, factor y, label_set needed) {
    const label_set in_x = labels_of(&x.term), in_y = labels_of(&y.term), shared = in_x & in_y;
    const term batch = part_of(&x.term, shared & needed),
               depth = part_of(&x.term, shared & ~needed);
    const term rows = part_of(&x.term, ~shared), columns = part_of(&y.term, ~shared);
    const int64_t rank = batch.rank + og_max(rows.rank + columns.rank, depth.rank > 0 ? 2 : 0);
    if (!og_build_check(b, og_check_rank_limit(rank, b->status == OG_OK ? b->err : NULL)))
        return (factor){0};
    if (depth.rank == 0) {
        const term order = extended(x.term, &columns, UINT64_MAX);
        og_value *left = spread(b, e, x, &order);
        return (factor){og_build_binary(b, &og_op_mul, left, spread(b, e, y, &order)), order};
    }
    og_value *left = as_matrices(b, e, x, &batch, &rows, &depth);
    og_value *right = as_matrices(b, e, y, &batch, &depth, &columns);
    const term order = extended(extended(batch, &rows, UINT64_MAX), &columns, UINT64_MAX);
    const og_type shape = shape_of(e, &order);
    return (factor){og_build_shaped(b, og_build_binary(b, &og_op_matmul, left, right), &shape),
                    order};
}

/* Among some factors and the output: the labels that one has, and those that several have. */
typedef struct census {
    label_set any, several;
} census;

/* Adds to a census. */
static census take_census(census c, const factor *factors, int count) {
    for (int i = 0; i < count; i++) {
        c.several |= c.any & labels_of(&factors[i].term);
        c.any |= labels_of(&factors[i].term);
    }
    return c;
}

/* What the output or another factor has, once `f`, which was counted, is gone. */
static label_set needed_without(census c, const factor *f) {
    return c.several | (c.any & ~labels_of(&f->term));
}

/* The factor that leaves the smallest product with `product`. */
static factor *best_partner(const equation *e, const factor *product, factor *factors, int count,
                            census c) {
    factor *best = factors;
    int64_t smallest = INT64_MAX;
    for (factor *f = factors; f < factors + count; f++) {
        const label_set labels = labels_of(&product->term) | labels_of(&f->term);
        const int64_t size = size_of(e, labels & needed_without(c, f));
        best = size <= smallest ? f : best;
        smallest = og_min(size, smallest);
    }
    return best;
}

/* On the right goes a constant, which is packed once, or else what has the output's last axis. */
static bool belongs_on_right(const equation *e, const factor *f, const factor *other) {
    if (og_is_constant(f->value) != og_is_constant(other->value))
        return og_is_constant(f->value);
    const label_set last = e->output.rank > 0 ? LABEL_BIT(e->output.labels[e->output.rank - 1]) : 0;
    return (last & labels_of(&f->term) & ~labels_of(&other->term)) != 0;
}

/* Multiplies `product` by the factors, in a good order. `later` are the labels needed after them.
 */
static factor multiplied(og_builder *b, const equation *e, factor product, factor *factors,
                         int count, label_set later) {
    for (; count > 0 && b->status == OG_OK; count--) {
        const census c = take_census((census){later}, factors, count);
        factor *place = best_partner(e, &product, factors, count, c), partner = *place;
        const label_set needed = needed_without(c, &partner);
        *place = factors[count - 1];
        product = belongs_on_right(e, &product, &partner)
                      ? contracted(b, e, partner, product, needed)
                      : contracted(b, e, product, partner, needed);
    }
    return product;
}

/* Choosing an order takes quadratic time, so very many factors are taken in rounds. */
enum { MOST_PER_ROUND = 256 };

static void expand_einsum(og_builder *b, const og_node *node, og_value **outputs) {
    const int count = node->input_count;
    factor *factors = og_build_alloc(b, (size_t)count, sizeof *factors);
    equation e;
    if (factors == NULL || !og_build_check(b, read_equation(node, &e, factors, b->err)))
        return;
    for (int i = 0; i < count; i++) {
        factors[i].value = og_build_working(b, node, i);
        factors[i] = simplified(b, &e, factors[i], og_input_type(node, i));
    }
    const label_set output = labels_of(&e.output);
    const label_set wanted = take_census((census){output}, factors, count).several;
    for (int i = 0; i < count; i++)
        factors[i] = summed(b, &e, factors[i], wanted);
    for (int i = count - 1; i >= 0; i--)
        factors[i].later =
            i + 1 < count ? factors[i + 1].later | labels_of(&factors[i + 1].term) : output;
    factor product = factors[0];
    for (int first = 1; first < count; first += MOST_PER_ROUND) {
        const int taken = (int)og_min(count - first, MOST_PER_ROUND);
        product =
            multiplied(b, &e, product, factors + first, taken, factors[first + taken - 1].later);
    }
    outputs[0] = og_build_result(b, node, arranged(b, product, &e.output));
}

static const og_op_def einsum = {OG_ROW("Einsum", 1, OG_VARIADIC), .dtypes = {OG_DTYPES_NUMBER},
                                 .attrs = {{"equation", OG_KIND_STRING, .required = true}},
                                 .infer = infer_einsum, .expand = expand_einsum};

const og_op_entry og_einsum_ops[] = {{&einsum, 12}, {0}};
