/* Parting a model into a plan for growing caches and its prologue. The model is specialised for
 * both ends of the range side by side, and what differs between them depends on the length. */
#include "plan/growth.h"

#include "ops/composing.h"
#include "ops/params.h"

#include <string.h>

enum { DEEPEST_ANCESTOR = 64, LARGEST_ANCESTOR = 1 << 16 };

typedef enum kind {
    STEADY,   /* the plan computes it, with one type for all lengths */
    PROLOGUE, /* depends on the length, but on no cache's elements */
    CACHED    /* a cache, or what is made of one and still grows */
} kind;

/* What the plan has for a result of the prologue. */
typedef struct crossing {
    og_value *ends[OG_ENDS];
} crossing;

typedef struct survey {
    og_compilation *c;
    const og_growth *growth;
    og_prologue *prologue;
    og_builder ends[OG_ENDS], early; /* the last builds the prologue */
    /* By the index of the model's value. */
    og_value **images[OG_ENDS], **early_images;
    kind *kinds;
    og_map crossings; /* by the prologue's value */
} survey;

static og_status refuse(const survey *s, const og_node *node, const char *cause) {
    return og_fail(s->c->err, OG_UNSUPPORTED, "%s %s", og_node_text(node).text, cause);
}

static og_value *image_at(survey *s, int end, const og_value *value) {
    return og_image_of(&s->ends[end], s->images[end], value);
}

static bool keeps_type(const survey *s, const og_value *value) {
    return og_same_type(s->images[OG_SHORTEST][value->index]->type,
                        s->images[OG_LONGEST][value->index]->type);
}

/* Whether it is the same small constant at both ends. */
static bool keeps_elements(const survey *s, const og_value *value) {
    const og_value *a = s->images[OG_SHORTEST][value->index],
                   *b = s->images[OG_LONGEST][value->index];
    return keeps_type(s, value) && a->data != NULL && b->data != NULL &&
           og_type_count(a->type) <= OG_SMALL_CONSTANT &&
           memcmp(a->data, b->data, og_type_bytes(a->type)) == 0;
}

static bool is_of_kind(const survey *s, const og_value *value, kind wanted) {
    return value != NULL && s->kinds[value->index] == wanted;
}

static og_status add_early_input(survey *s, const og_value *input) {
    og_type type = *s->images[OG_LONGEST][input->index]->type;
    if (s->growth->inputs[input->position].axis != OG_NO_AXIS)
        type.dims[s->growth->inputs[input->position].axis] = OG_DIM_UNKNOWN;
    s->early_images[input->index] = og_ir_add_input(s->early.graph, &type, input->name);
    if (s->early_images[input->index] == NULL ||
        !OG_PUSH(&s->c->plan->arena, &s->prologue->inputs, input->position))
        return og_fail_no_memory(s->c->err);
    return OG_OK;
}

/* Copies a node into the prologue, after those that it needs. Its kernels there are slow. */
static og_status build_early(survey *s, const og_node *node, int depth) {
    for (int i = 0; i < node->input_count; i++) {
        const og_value *input = node->inputs[i].value;
        if (input == NULL || input->data != NULL || s->early_images[input->index] != NULL)
            continue;
        const og_value *image = s->images[OG_LONGEST][input->index];
        if (s->kinds[input->index] == STEADY && image->data != NULL)
            s->early_images[input->index] =
                og_build_keyed_constant(&s->early, image->type, image->data, image->key);
        else if (s->kinds[input->index] == CACHED || depth == DEEPEST_ANCESTOR ||
                 (input->producer != NULL && (input->producer->op->flops != NULL ||
                                              og_type_count(image->type) > LARGEST_ANCESTOR)))
            return refuse(s, node, "is needed for a mask or a position, and is not cheap");
        else if (input->producer == NULL)
            OG_TRY(add_early_input(s, input));
        else
            OG_TRY(build_early(s, input->producer, depth + 1));
    }
    og_build_image(&s->early, node, s->early_images);
    return s->early.status;
}

static og_status add_crossing(survey *s, const og_value *value, bool is_assumed, crossing *added) {
    og_forecast forecast = {.is_assumed = is_assumed};
    for (int end = 0; end < OG_ENDS; end++) {
        og_value *image = s->images[end][value->index];
        forecast.ends[end] = added->ends[end] =
            is_assumed ? image : og_ir_add_input(s->ends[end].graph, image->type, value->name);
        if (added->ends[end] == NULL)
            return og_fail_no_memory(s->c->err);
    }
    if (og_ir_add_output(s->early.graph, s->early_images[value->index], value->name) == NULL ||
        !OG_PUSH(&s->c->plan->arena, &s->prologue->results, forecast))
        return og_fail_no_memory(s->c->err);
    return OG_OK;
}

/* Gives the plan's value at each end. Layers that need the same of the prologue share it. */
static og_status read_in_plan(survey *s, const og_value *value, bool decides, crossing *out) {
    if (!is_of_kind(s, value, PROLOGUE)) {
        *out = (crossing){{image_at(s, OG_SHORTEST, value), image_at(s, OG_LONGEST, value)}};
        return OG_OK;
    }
    if (s->early_images[value->index] == NULL)
        OG_TRY(add_early_input(s, value));
    const bool is_assumed = decides || keeps_elements(s, value);
    const og_key key =
        og_key_add(og_key_add((og_key){0}, is_assumed), (uintptr_t)s->early_images[value->index]);
    crossing *found = og_map_get(&s->crossings, key);
    if (found == NULL) {
        found = OG_NEW(&s->c->scratch, crossing, 1);
        if (found == NULL || !og_map_put(&s->crossings, key, found))
            return og_fail_no_memory(s->c->err);
        OG_TRY(add_crossing(s, value, is_assumed, found));
    }
    *out = *found;
    return OG_OK;
}

static og_status check_static(const survey *s, const og_node *node) {
    for (int end = 0; end < OG_ENDS; end++) {
        OG_TRY(s->ends[end].status);
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i] != NULL &&
                !og_type_is_static(s->images[end][node->outputs[i]->index]->type))
                return refuse(s, node, "has a shape that depends on values");
    }
    return OG_OK;
}

static const og_cache *cache_joined_by(const survey *s, const og_node *node) {
    const og_program *program = s->c->program;
    for (size_t i = 0; i < program->caches.count && node->op == &og_op_concat; i++)
        if (program->caches.items[i].join == node)
            return &program->caches.items[i];
    return NULL;
}

static void build_at(survey *s, int end, const og_node *node, og_value **ports) {
    og_builder *b = &s->ends[end];
    og_value **outputs = ports + node->input_count;
    const og_cache *cache = cache_joined_by(s, node);
    b->origin = node;
    if (cache != NULL)
        outputs[0] =
            og_build(b, &og_op_append, (og_values){ports, 2},
                     OG_ATTRS(OG_INT_ATTR("axis", cache->axis),
                              OG_INT_ATTR("in_place", s->growth->inputs[cache->past].is_in_place)));
    else if (node->op == &og_op_concat && node->input_count == 1)
        outputs[0] = ports[0];
    else
        og_build_copy(b, node, ports, outputs);
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            s->images[end][node->outputs[i]->index] = outputs[i];
}

static og_status build_in_plan(survey *s, const og_node *node) {
    const size_t count = (size_t)node->input_count + node->output_count;
    og_value **ports = OG_NEW(&s->c->scratch, og_value *, OG_ENDS * count);
    if (ports == NULL)
        return og_fail_no_memory(s->c->err);
    for (int i = 0; i < node->input_count; i++) {
        const og_value *input = node->inputs[i].value;
        const bool decides = og_is_shape_input(node, i);
        if (decides && is_of_kind(s, input, PROLOGUE) && !keeps_elements(s, input) &&
            (s->images[OG_LONGEST][input->index]->data == NULL ||
             (node->op != &og_op_reshape && node->op != &og_op_expand)))
            return refuse(s, node, "depends on the length of a cache");
        crossing read;
        OG_TRY(read_in_plan(s, input, decides, &read));
        for (int end = 0; end < OG_ENDS; end++)
            ports[end * count + i] = read.ends[end];
    }
    for (int end = 0; end < OG_ENDS; end++)
        build_at(s, end, node, ports + end * count);
    OG_TRY(check_static(s, node));
    for (int i = 0; i < node->output_count; i++) {
        const og_value *output = node->outputs[i];
        if (output == NULL || keeps_type(s, output))
            continue;
        s->kinds[output->index] = CACHED;
        if (og_growing_axis(s->prologue, s->images[OG_SHORTEST][output->index]->type,
                            s->images[OG_LONGEST][output->index]->type) == OG_NO_AXIS)
            return refuse(s, node, "does not grow along one axis, as its cache does");
    }
    return OG_OK;
}

static og_status build_at_both_ends(survey *s, const og_node *node) {
    for (int end = 0; end < OG_ENDS; end++) {
        s->ends[end].origin = NULL;
        og_build_image(&s->ends[end], node, s->images[end]);
    }
    return check_static(s, node);
}

/* The prologue has no cache to measure, and computes a shape from the length instead. */
static og_status measure_cache(survey *s, const og_node *node) {
    OG_TRY(build_at_both_ends(s, node));
    const int index = node->outputs[0]->index;
    const og_value *low = s->images[OG_SHORTEST][index], *high = s->images[OG_LONGEST][index];
    if (keeps_elements(s, node->outputs[0]))
        return OG_OK;
    if (node->op != &og_op_shape)
        return refuse(s, node, "depends on the length of a cache");
    int64_t slopes[OG_MAX_RANK], bases[OG_MAX_RANK];
    const int64_t count = og_type_count(high->type);
    for (int64_t i = 0; i < count; i++) {
        const int64_t last = og_load_int(high->data, OG_I64, i);
        slopes[i] = last != og_load_int(low->data, OG_I64, i);
        bases[i] = last - slopes[i] * s->growth->lengths[OG_LONGEST];
    }
    og_builder *b = &s->early;
    og_value *gains = og_times(b, og_build_ints(b, slopes, count), b->graph->inputs.items->value);
    s->early_images[index] = og_plus(b, gains, og_build_ints(b, bases, count));
    s->kinds[index] = PROLOGUE;
    return b->status;
}

/* Where it can, the prologue hands a result on, since the plan's kernels are faster. */
static bool belongs_in_prologue(const survey *s, const og_node *node) {
    bool varies = false, folds = true;
    for (int i = 0; i < node->input_count; i++) {
        const og_value *input = node->inputs[i].value;
        if (input == NULL || input->data != NULL)
            continue;
        folds &= og_is_constant(s->images[OG_LONGEST][input->index]);
        if (s->kinds[input->index] != PROLOGUE)
            continue;
        varies = true;
        if (!keeps_type(s, input) || (og_is_shape_input(node, i) && !keeps_elements(s, input)))
            return true;
    }
    return varies && folds;
}

static og_status survey_node(survey *s, const og_node *node) {
    if (node->pinned || node->op->run != NULL || node->capture_count > 0)
        return refuse(s, node, "has effects or control flow");
    bool reads_cache = false;
    for (int i = 0; i < node->input_count; i++)
        reads_cache |= is_of_kind(s, node->inputs[i].value, CACHED);
    if (reads_cache && (node->op->traits & OG_TRAIT_CUSTOM))
        return refuse(s, node, "is custom, and reads a cache");
    if (reads_cache && (node->op->traits & OG_TRAIT_READS_ONLY_TYPES))
        return measure_cache(s, node);
    if (reads_cache || !belongs_in_prologue(s, node))
        return build_in_plan(s, node);
    OG_TRY(build_at_both_ends(s, node));
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] != NULL)
            s->kinds[node->outputs[i]->index] = PROLOGUE;
    return build_early(s, node, 0);
}

static og_status add_inputs(survey *s, const og_graph *source, const og_binding *bindings) {
    for (size_t i = 0; i < source->inputs.count; i++) {
        const og_value *input = source->inputs.items[i].value;
        const int axis = s->growth->inputs[i].axis;
        s->kinds[input->index] = axis != OG_NO_AXIS ? PROLOGUE : STEADY;
        for (int end = 0; end < OG_ENDS; end++) {
            og_binding binding = bindings[i];
            if (axis != OG_NO_AXIS)
                binding.type.dims[axis] -= s->growth->lengths[OG_LONGEST] - s->growth->lengths[end];
            s->images[end][input->index] =
                og_specialise_input(&s->ends[end], &binding, false, input->name);
            OG_TRY(s->ends[end].status);
        }
    }
    for (size_t i = 0; i < s->c->program->caches.count; i++)
        s->kinds[source->inputs.items[s->c->program->caches.items[i].past].value->index] = CACHED;
    return OG_OK;
}

static og_status add_outputs(survey *s, const og_graph *source) {
    og_graph *graph = s->c->plan->graph;
    for (size_t i = 0; i < source->outputs.count; i++) {
        crossing read;
        OG_TRY(read_in_plan(s, source->outputs.items[i]->use.value, false, &read));
        OG_TRY(s->ends[OG_LONGEST].status);
        if (!og_ir_add_output(graph, read.ends[OG_LONGEST],
                              og_output_name(source->outputs.items[i])))
            return og_fail_no_memory(s->c->err);
    }
    og_ir_remove_dead_nodes(graph);
    og_ir_remove_dead_nodes(s->early.graph);
    return OG_OK;
}

og_status og_specialise_growing(og_compilation *c, const og_stage *stage,
                                const og_binding *bindings) {
    const og_graph *source = stage->graph;
    og_arena *arena = &c->plan->arena;
    survey s = {c, stage->growth, OG_NEW(arena, og_prologue, 1),
                .kinds = OG_NEW(&c->scratch, kind, source->value_count),
                .crossings = {.arena = &c->scratch}};
    og_builder *const builders[] = {&s.ends[OG_SHORTEST], &s.ends[OG_LONGEST], &s.early};
    og_value ***const images[] = {&s.images[OG_SHORTEST], &s.images[OG_LONGEST], &s.early_images};
    og_map known[OG_COUNT_OF(builders)];
    for (size_t i = 0; i < OG_COUNT_OF(builders); i++) {
        known[i] = (og_map){.arena = &c->scratch};
        *builders[i] =
            (og_builder){og_ir_create(arena), &c->evaluator, .known = &known[i], .err = c->err};
        *images[i] = OG_NEW(&c->scratch, og_value *, source->value_count);
        if (builders[i]->graph == NULL || *images[i] == NULL)
            return og_fail_no_memory(c->err);
    }
    if (s.prologue == NULL || s.kinds == NULL ||
        og_ir_add_input(s.early.graph, &(og_type){OG_I64}, "length") == NULL)
        return og_fail_no_memory(c->err);
    memcpy(s.prologue->lengths, s.growth->lengths, sizeof s.growth->lengths);
    s.prologue->graph = s.early.graph;
    c->plan->graph = s.ends[OG_LONGEST].graph;
    c->plan->prologue = s.prologue;
    c->plan->results = stage->results;
    OG_TRY(add_inputs(&s, source, bindings));
    OG_FOR_NODES (node, source) {
        OG_TRY(survey_node(&s, node));
    }
    const og_cache *cache = c->program->caches.items;
    s.prologue->new_tokens =
        s.images[OG_LONGEST][cache->join->outputs[0]->index]->type->dims[cache->axis] -
        s.growth->lengths[OG_LONGEST];
    if (s.prologue->new_tokens > OG_MOST_NEW_TOKENS)
        return refuse(&s, cache->join, "adds too many tokens at once");
    return add_outputs(&s, source);
}
