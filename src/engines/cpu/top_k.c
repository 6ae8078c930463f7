/* TopK, of any type. A row goes by once. Elements that beat the worst of those kept so far are
 * put in their place or, for a larger k, collected and now and then merged in. Soon hardly any
 * element gets that far. */
#include "engines/cpu/lowering.h"

#include "ops/flow/ranking.h"

#include <math.h>
#include <string.h>

enum { BLOCK = 16, FEW = 24 };

typedef struct top_k {
    og_batch batch;
    og_dtype dtype;
    uint64_t flip;                  /* makes the best key the lowest */
    int64_t rows, length, k, inner; /* of the results; the input's rows are dense */
    int64_t room;                   /* in each of a thread's three lists */
} top_k;

typedef struct selection {
    og_ranked *kept, *fresh, *spare;
    int64_t kept_count, fresh_count;
} selection;

static void choose_layouts(og_group *group) {
    const int rank = og_operand_type(group->inputs)->rank, axis = og_axis_of(group->nodes[0]);
    int order[OG_MAX_RANK];
    for (int i = 0; i < rank; i++)
        order[i] = i == rank - 1 ? axis : i + (i >= axis);
    og_require_order(group->inputs, order);
    for (int i = 0; i < group->output_count; i++)
        og_operand_make_dense(&group->outputs[i]);
}

static void merge_fresh(selection *s, int64_t k) {
    const int64_t count = og_min(s->kept_count + s->fresh_count, k);
    og_ranked *merged = s->spare;
    og_sort_ranked(s->fresh, s->spare, s->fresh_count);
    og_merge_ranked(s->kept, s->kept_count, s->fresh, s->fresh_count, merged, count);
    *s = (selection){merged, s->fresh, s->kept, count};
}

static uint64_t key_at(const top_k *t, const void *row, int64_t index) {
    if (t->dtype != OG_F32)
        return og_rank_key(row, t->dtype, index) ^ t->flip;
    uint32_t bits;
    memcpy(&bits, (const float *)row + index, sizeof bits);
    return og_float_rank_key((uint64_t)bits << 32, (uint64_t)0xFF << 55) ^ t->flip;
}

/* The start of the first block from `first` on that may hold a better element than `worst`. */
static int64_t skip_blocks(const top_k *t, const float *row, int64_t first, float worst) {
    const float sign = t->flip != 0 ? 1.0F : -1.0F;
    for (; first + BLOCK <= t->length; first += BLOCK) {
        int losers = 0;
        for (int i = 0; i < BLOCK; i++)
            losers += sign * row[first + i] <= sign * worst;
        if (losers < BLOCK)
            break;
    }
    return first;
}

static void select_few(const top_k *t, const void *row, og_ranked *kept) {
    const float *floats = t->dtype == OG_F32 ? row : NULL, sign = t->flip != 0 ? 1.0F : -1.0F;
    const int64_t length = t->length, k = t->k;
    float worst = NAN;
    for (int64_t first = 0; first < length; first += BLOCK) {
        if (floats != NULL && first >= k * BLOCK)
            first = skip_blocks(t, floats, first, worst);
        for (int64_t i = first; i < og_min(first + BLOCK, length); i++) {
            if (floats != NULL && sign * floats[i] <= sign * worst)
                continue;
            const og_ranked entry = {key_at(t, row, i), i};
            int64_t at = og_min(i, k); /* the place after the last takes what drops out */
            for (; at > 0 && entry.key < kept[at - 1].key; at--)
                kept[at] = kept[at - 1];
            kept[at] = entry;
            if (floats != NULL && i >= k - 1)
                worst = floats[kept[k - 1].index];
        }
    }
}

static void select_many(const top_k *t, const void *row, selection *s) {
    s->kept_count = 0;
    for (int64_t first = 0; first < t->length; first += BLOCK) {
        const og_ranked *worst = s->kept_count == t->k ? &s->kept[t->k - 1] : NULL;
        if (worst != NULL && t->dtype == OG_F32)
            first = skip_blocks(t, row, first, ((const float *)row)[worst->index]);
        int64_t count = s->fresh_count;
        for (int64_t i = first; i < og_min(first + BLOCK, t->length); i++) {
            const uint64_t key = key_at(t, row, i);
            s->fresh[count] = (og_ranked){key, i};
            count += worst == NULL || key < worst->key;
        }
        s->fresh_count = count;
        if (count >= (worst != NULL ? t->k / 2 + 1 : t->k))
            merge_fresh(s, t->k);
    }
    merge_fresh(s, t->k);
}

static void run_task(const void *context, int64_t task, int thread) {
    const og_job *job = context;
    const top_k *t = job->params;
    const int64_t size = (int64_t)og_dtype_size(t->dtype);
    const og_range rows = og_part(t->rows, t->batch.count, task);
    og_ranked *lists = og_thread_scratch(job->args, thread);
    selection s = {lists, lists + t->room, lists + 2 * t->room};
    char *values = job->args->operands[2];
    int64_t *indices = job->args->operands[3];
    for (int64_t i = rows.first; i < rows.end; i++) {
        const char *row = (const char *)job->args->operands[0] + i * t->length * size;
        if (t->k <= FEW)
            select_few(t, row, s.kept);
        else
            select_many(t, row, &s);
        int64_t at = i / t->inner * t->k * t->inner + i % t->inner;
        for (int64_t j = 0; j < t->k; j++, at += t->inner) {
            indices[at] = s.kept[j].index;
            memcpy(values + at * size, row + indices[at] * size, (size_t)size);
        }
    }
}

static og_status compile(const og_compiler *compiler, og_group *group, og_call *call,
                         og_error *err) {
    const og_node *node = group->nodes[0];
    const og_type *x = og_input_type(node, 0);
    const int axis = og_axis_of(node);
    top_k *t = OG_NEW(compiler->arena, top_k, 1);
    if (t == NULL)
        return og_fail_no_memory(err);
    *t = (top_k){.dtype = x->dtype,
                 .flip = og_attr_int(node, "largest") ? UINT64_MAX : 0,
                 .rows = og_type_count(x) / x->dims[axis],
                 .length = x->dims[axis],
                 .k = og_output_type(node, 0)->dims[axis],
                 .inner = og_product(x->dims + axis + 1, x->rank - axis - 1)};
    t->room = t->k + BLOCK;
    t->batch = (og_batch){run_task, og_ceil_div(t->rows, og_items_per_task(t->length + 32 * t->k))};
    *call = (og_call){og_run_batch, t, "top-k",
                      .thread_scratch_bytes = 3 * (size_t)t->room * sizeof(og_ranked)};
    return OG_OK;
}

const og_lowering og_lower_top_k = {.takes_any_type = true,
                                    .takes_several_outputs = true,
                                    .choose_layouts = choose_layouts,
                                    .compile = compile};
