/* Rules for what exporters make of a language model's layers. */
#include "passes/rules.h"

#include "ops/attention.h"
#include "ops/composing.h"
#include "ops/params.h"
#include "passes/placement.h"

enum { HEADS = -3, MOST_VIEWS = 12 };

/* The Expand behind some Reshapes and Transposes; NULL if there is none. */
static const og_node *expand_behind(const og_value *value) {
    for (int i = 0; i < MOST_VIEWS && value->producer != NULL; i++) {
        const og_node *node = value->producer;
        if (!og_is_reversible_view(node))
            return og_match(value, &og_op_expand);
        value = og_input(node, 0);
    }
    return NULL;
}

typedef struct repeated {
    og_frame_walk walk;
    og_placement place;
    og_value *source;
} repeated;

static bool match_repeated(const og_value *value, const og_type *frame, repeated *out) {
    const og_node *expand = expand_behind(value);
    *out = (repeated){{*frame, .spanning_axis = -1}, og_whole_frame(frame)};
    for (const og_node *node = value->producer; expand != NULL; node = out->source->producer) {
        if (!og_follow_input(&out->walk, node, 0, &out->place))
            return false;
        out->source = og_input(node, 0);
        if (node == expand)
            return true;
    }
    return false;
}

/* FusedAttention of keys and values whose heads are repeated -> one with an axis for the members of
 * each group of heads, along which they broadcast. */
static og_value *group_heads(og_builder *b, const og_node *root) {
    og_attention a = og_attention_of(root);
    const og_type *result = og_output_type(root, 0), *keys = og_input_type(root, OG_ATTENTION_KEYS);
    for (int i = 0; i < OG_ADJUSTMENTS; i++)
        if (a.adjustments[i] != NULL)
            return NULL;
    repeated found[OG_ATTENTION_MASK];
    if (a.sums_queries || result->rank >= OG_MAX_RANK - 1 || keys->rank < -HEADS ||
        og_type_count(result) == 0 || og_type_count(keys) == 0 ||
        match_repeated(a.inputs[OG_ATTENTION_KEYS], keys, found) ||
        found->walk.spanning_axis != keys->rank + HEADS)
        return NULL;
    const int64_t size = found->walk.inner_length, heads = keys->dims[keys->rank + HEADS];
    for (int i = OG_ATTENTION_KEYS; i <= OG_ATTENTION_VALUES; i++) {
        const og_type *type = a.inputs[i]->type;
        if (heads % size != 0 || type->rank < -HEADS || type->dims[type->rank + HEADS] != heads)
            return NULL;
        const og_type frame = og_with_split_heads(type, heads / size, size);
        if (!match_repeated(a.inputs[i], &frame, &found[i]))
            return NULL;
    }
    for (int i = 0; i < OG_ATTENTION_INPUTS; i++) {
        a.inputs[i] =
            i == OG_ATTENTION_KEYS || i == OG_ATTENTION_VALUES
                ? og_build_placed(b, &found[i].walk.frame, found[i].source, &found[i].place)
                : og_build_grouped_heads(b, a.inputs[i], (og_head_groups){heads, heads / size});
    }
    og_value **outputs = b->status == OG_OK ? og_build_attention(b, &a) : NULL;
    return outputs != NULL ? og_build_shaped(b, outputs[0], result) : NULL;
}

const og_rule og_rule_group_heads = {.name = "group-heads",
                                     .phase = OG_PHASE_ARRANGE,
                                     .roots = {&og_op_attention},
                                     .rewrite = group_heads};

/* Whether the value is the first or the second half of x's last axis. */
static bool is_half_of(const og_value *value, const og_value *x, int which) {
    const og_node *slice = og_match(value, &og_op_slice);
    if (slice == NULL || og_input(slice, 0) != x)
        return false;
    og_type half = *x->type;
    int64_t dense[OG_MAX_RANK];
    og_view view = {0};
    og_dense_strides(half.rank, half.dims, dense);
    slice->op->view(slice, 0, dense, &view);
    half.dims[half.rank - 1] /= 2;
    return og_same_shape(value->type, &half) && view.offset == which * half.dims[half.rank - 1] &&
           og_same_strides(half.rank, half.dims, view.strides, dense);
}

/* For Concat(-second half of x, first half of x), gives x. */
static og_value *match_turned(const og_value *value) {
    const og_node *concat = og_match_private(value, &og_op_concat);
    if (concat == NULL || concat->input_count != 2 || og_axis_of(concat) != value->type->rank - 1)
        return NULL;
    og_value *x = og_match_input(og_input(concat, 1), &og_op_slice);
    return x != NULL && og_same_type(x->type, value->type) &&
                   is_half_of(og_input(concat, 1), x, 0) &&
                   is_half_of(og_match_input(og_input(concat, 0), &og_op_neg), x, 1)
               ? x
               : NULL;
}

static og_value *build_halves(og_builder *b, og_value *x) {
    og_type type = *x->type;
    type.dims[type.rank] = type.dims[type.rank - 1] / 2;
    type.dims[type.rank++ - 1] = 2;
    return og_build_shaped(b, x, &type);
}

static bool spans_last_axis(const og_value *table, const og_value *x) {
    return table->type->rank > 0 && og_dim_at(table->type, -1) == og_dim_at(x->type, -1);
}

/* x * cos + Concat(-second half of x, first half) * sin -> the same with an axis for the halves,
 * which a view exchanges. All of it is then elementwise. */
static og_value *rotary(og_builder *b, const og_node *root) {
    const og_node *straight = og_match_private(og_input(root, 0), &og_op_mul);
    const og_node *crossed = og_match_private(og_input(root, 1), &og_op_mul);
    og_value *x = straight != NULL && crossed != NULL ? match_turned(og_input(crossed, 0)) : NULL;
    if (x == NULL || og_input(straight, 0) != x || !og_is_f32(root) ||
        og_type_count(x->type) == 0 || og_output_type(root, 0)->rank == OG_MAX_RANK ||
        !spans_last_axis(og_input(straight, 1), x) || !spans_last_axis(og_input(crossed, 1), x))
        return NULL;
    og_value *halves = build_halves(b, x);
    og_value *const last = og_build_ints(b, &(int64_t){-1}, 1);
    og_value *const end = og_build_ints(b, &(int64_t){INT64_MIN}, 1);
    og_value *const axis = og_build_ints(b, &(int64_t){-2}, 1);
    og_value *exchanged =
        og_build(b, &og_op_slice, OG_IN(halves, last, end, axis, last), OG_NO_ATTRS);
    og_value *signs = og_build_constant(b, &(og_type){OG_F32, 2, {2, 1}}, (const float[]){-1, 1});
    og_value *cosines = build_halves(b, og_input(straight, 1));
    og_value *sines = build_halves(b, og_input(crossed, 1));
    og_value *first = og_times(b, halves, cosines);
    og_value *second = og_times(b, og_times(b, exchanged, signs), sines);
    return og_build_shaped(b, og_plus(b, first, second), og_output_type(root, 0));
}

const og_rule og_rule_rotary = {.name = "rotary", .roots = {&og_op_add}, .rewrite = rotary};
