/* ScaledDotProductAttention against a plain loop over its definition. */
#include "building.h"

enum { DEPTH = 5, WIDTH = 3, MOST = 16384 };

static const char *const engines[] = {"cpu", "reference"};

typedef struct problem {
    int64_t rank;
    int64_t batches, key_batches, heads, key_heads, value_heads, queries, keys;
    int64_t mask_rank;
    int64_t mask_dims[4]; /* as if of rank 4 */
} problem;

static const problem problems[] = {
    {2, 1, 1, 1, 1, 1, 4, 6, 2, {1, 1, 4, 6}},   {3, 1, 1, 3, 3, 3, 7, 2, 1, {1, 1, 1, 2}},
    {4, 2, 2, 4, 4, 4, 9, 70, 4, {2, 1, 9, 70}}, {4, 2, 1, 4, 1, 1, 3, 5, 4, {1, 4, 1, 5}},
    {4, 2, 2, 6, 2, 2, 4, 7, 3, {1, 6, 4, 7}},   {4, 2, 2, 6, 2, 3, 4, 7, 4, {2, 1, 4, 7}},
    {4, 1, 1, 6, 6, 3, 5, 3, 2, {1, 1, 5, 1}},
};

static float q[MOST], k[MOST], v[MOST], added[MOST];
static bool is_seen[MOST];

static int fill_tensors(void **state) {
    (void)state;
    float *const tensors[] = {q, k, v, added};
    uint32_t seed = 1;
    for (size_t i = 0; i < MOST; i++) {
        for (size_t t = 0; t < COUNT_OF(tensors); t++)
            tensors[t][i] = (float)((seed = seed * 1664525 + 1013904223) >> 16) / 16384 - 2;
        is_seen[i] = added[i] > -0.5F;
    }
    return 0;
}

static void attend(const problem *p, og_dtype mask, const og_attention_params *params, int64_t row,
                   float *y) {
    const int64_t i = row % p->queries, h = row / p->queries % p->heads;
    const int64_t b = row / p->queries / p->heads, *m = p->mask_dims;
    const int64_t key_head = b % p->key_batches * p->key_heads + h / (p->heads / p->key_heads);
    const int64_t value_head =
        b % p->key_batches * p->value_heads + h / (p->heads / p->value_heads);
    double total = 0, sums[WIDTH] = {0};
    for (int64_t j = 0; j < p->keys; j++) {
        const int64_t cell = ((b % m[0] * m[1] + h % m[1]) * m[2] + i % m[2]) * m[3] + j % m[3];
        if ((params->is_causal && j > i) || (mask == OG_BOOL && !is_seen[cell]))
            continue;
        double score = 0;
        for (int d = 0; d < DEPTH; d++)
            score += (double)q[row * DEPTH + d] * k[(key_head * p->keys + j) * DEPTH + d];
        score *= params->has_scale ? params->scale : 1 / sqrt(DEPTH);
        const double weight = exp(score + (mask == OG_F32 ? added[cell] : 0));
        total += weight;
        for (int w = 0; w < WIDTH; w++)
            sums[w] += weight * v[(value_head * p->keys + j) * WIDTH + w];
    }
    for (int w = 0; w < WIDTH; w++)
        y[row * WIDTH + w] = total > 0 ? (float)(sums[w] / total) : 0;
}

static og_value *last_axes(og_graph *graph, og_dtype dtype, int rank, const int64_t *dims) {
    return new_value(graph, DESC(OG_ROLE_INPUT, .dtype = dtype, rank, dims + 4 - rank));
}

static bool uses_fused_kernel(runner r) {
    const og_plan_report *report = NULL;
    assert_ok(og_run_report(r.run, &report, &last_error));
    for (size_t i = 0; i < report->group_count; i++)
        if (strcmp(report->groups[i]->kernel, "attention") == 0)
            return true;
    return false;
}

static void check(const problem *p, og_dtype mask_dtype, const og_attention_params *params) {
    static float expected[MOST];
    const int64_t rows = p->batches * p->heads * p->queries;
    for (int64_t row = 0; row < rows; row++)
        attend(p, mask_dtype, params, row, expected);
    const int64_t dims[][4] = {{p->batches, p->heads, p->queries, DEPTH},
                               {p->key_batches, p->key_heads, p->keys, DEPTH},
                               {p->key_batches, p->value_heads, p->keys, WIDTH},
                               {p->batches, p->heads, p->queries, WIDTH}};
    og_graph *graph = new_graph();
    og_value *in[3], *y;
    for (int i = 0; i < 3; i++)
        in[i] = last_axes(graph, OG_F32, p->rank, dims[i]);
    og_value *mask = mask_dtype ? last_axes(graph, mask_dtype, p->mask_rank, p->mask_dims) : NULL;
    assert_ok(og_graph_add_attention(graph, in[0], in[1], in[2], mask, params, &y, &last_error));
    assert_shape(y, p->rank, dims[3] + 4 - p->rank);
    add_output(graph, y);
    for (size_t i = 0; i < COUNT_OF(engines); i++) {
        const runner r = start_runner(graph, engines[i]);
        bind_value(r, in[0], q);
        bind_value(r, in[1], k);
        bind_value(r, in[2], v);
        if (mask != NULL)
            bind_value(r, mask, mask_dtype == OG_BOOL ? (void *)is_seen : added);
        assert_close(execute(r), expected, (size_t)rows * WIDTH);
        assert_int_equal(uses_fused_kernel(r), i == 0 && rows * p->keys > 0);
        stop_runner(r);
    }
    og_graph_destroy(graph);
}

TEST(every_form_matches_the_loop_and_is_fused) {
    const og_dtype masks[] = {OG_DTYPE_UNSET, OG_F32, OG_BOOL};
    const og_attention_params settings[] = {
        {sizeof *settings},
        {sizeof *settings, .is_causal = true},
        {sizeof *settings, .has_scale = true, .scale = -0.3},
        {sizeof *settings, .has_scale = true, .scale = 0, .is_causal = true}};
    for (size_t p = 0; p < COUNT_OF(problems); p++)
        for (size_t m = 0; m < COUNT_OF(masks); m++)
            for (size_t s = 0; s < COUNT_OF(settings); s++)
                check(&problems[p], masks[m], &settings[s]);
}

TEST(no_keys_give_zeros_and_no_queries_give_nothing) {
    const og_attention_params causal = {sizeof causal, .is_causal = true};
    check(&(problem){4, 1, 1, 4, 2, 2, 3, 0}, OG_DTYPE_UNSET, &causal);
    check(&(problem){4, 1, 1, 4, 2, 2, 0, 3}, OG_DTYPE_UNSET, &causal);
}

TEST(shapes_that_do_not_fit_are_named) {
    const struct {
        int64_t k[4], v[4], mask;
        const char *words;
    } cases[] = {
        {{2, 4, 6, 9}, {2, 4, 6, 3}, 6, "their last lengths differ"},
        {{2, 4, 6, 8}, {2, 4, 7, 3}, 6, "each key needs one value"},
        {{2, 3, 6, 8}, {2, 4, 6, 3}, 6, "k has [2,3,6,8]: its heads do not divide q's"},
        {{2, 4, 6, 8}, {2, 0, 6, 3}, 6, "v has [2,0,6,3]: its heads do not divide q's"},
        {{3, 4, 6, 8}, {2, 4, 6, 3}, 6, "the leading axes do not broadcast"},
        {{2, 4, 6, 8}, {2, 4, 6, 3}, 5, "the mask"},
    };
    og_graph *graph = new_graph();
    og_value *x = new_input(graph, NULL, SHAPE(2, 4, 5, 8));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        og_value *keys = new_input(graph, NULL, 4, cases[i].k);
        og_value *values = new_input(graph, NULL, 4, cases[i].v);
        og_value *mask = new_input(graph, NULL, 1, &cases[i].mask);
        assert_refused(
            og_graph_add_attention(graph, x, keys, values, mask, NULL, NULL, &last_error),
            OG_INVALID_GRAPH, cases[i].words);
    }
    og_value *flat = new_input(graph, NULL, SHAPE(5, 8));
    assert_refused(og_graph_add_attention(graph, x, flat, flat, NULL, NULL, NULL, &last_error),
                   OG_INVALID_GRAPH, "their ranks differ");
    og_graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_matches_the_loop_and_is_fused),
        cmocka_unit_test(no_keys_give_zeros_and_no_queries_give_nothing),
        cmocka_unit_test(shapes_that_do_not_fit_are_named),
    };
    return cmocka_run_group_tests(tests, fill_tensors, NULL);
}
