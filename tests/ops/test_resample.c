/* hipdnn.ResampleFwd against a plain loop over each window's cells. */
#include "building.h"

#include <float.h>

enum { AXES = 4, CHANNELS = 6, MOST = 8192 };

static const char *const engines[] = {"cpu", "reference"};

typedef struct geometry {
    int rank;
    int64_t in[AXES], window[AXES], stride[AXES], pre[AXES], post[AXES];
} geometry;

static const geometry geometries[] = {
    {1, {9}, {3}, {2}, {1}, {1}},
    {1, {4}, {2}, {1}, {3}, {4}}, /* windows of nothing but padding */
    {1, {3}, {5}, {3}, {1}, {0}}, /* the division truncates toward zero */
    {2, {6, 8}, {2, 2}, {2, 2}, {0, 0}, {0, 0}},
    {2, {7, 6}, {3, 3}, {2, 2}, {1, 1}, {1, 1}},
    {2, {5, 4}, {2, 3}, {1, 2}, {0, 0}, {1, 2}},
    {2, {3, 5}, {2, 1}, {3, 1}, {2, 1}, {3, 0}},
    {3, {4, 3, 5}, {2, 2, 3}, {1, 2, 2}, {1, 0, 0}, {0, 1, 2}},
    {4, {3, 2, 3, 4}, {2, 1, 2, 2}, {1, 1, 2, 2}, {0, 1, 0, 1}, {1, 0, 1, 0}},
};

static int64_t out_length(const geometry *g, int i) {
    return (g->in[i] + g->pre[i] + g->post[i] - g->window[i]) / g->stride[i] + 1;
}

static int64_t product(const int64_t *lengths, int count) {
    return count == 0 ? 1 : lengths[0] * product(lengths + 1, count - 1);
}

/* The position in the channel that a cell of an output's window reads; -1 for padding. */
static int64_t read_by(const geometry *g, int64_t output, int64_t cell) {
    int64_t position = 0, step = 1;
    for (int i = g->rank - 1; i >= 0; i--) {
        const int64_t at =
            output % out_length(g, i) * g->stride[i] + cell % g->window[i] - g->pre[i];
        if (at < 0 || at >= g->in[i])
            return -1;
        position += at * step;
        step *= g->in[i];
        output /= out_length(g, i);
        cell /= g->window[i];
    }
    return position;
}

static float pool(const geometry *g, const og_resample_params *params, const float *channel,
                  int64_t output, int64_t *out_index) {
    const int64_t cells = product(g->window, g->rank);
    float best = -FLT_MAX, sum = 0, count = 0;
    *out_index = -1;
    for (int64_t cell = 0; cell < cells; cell++) {
        const int64_t at = read_by(g, output, cell);
        const float value = at >= 0 ? channel[at] : 0;
        if ((at >= 0 || params->padding_mode == OG_PADDING_ZERO) && value > best) {
            best = value;
            *out_index = at;
        }
        sum += value;
        count += at >= 0 || params->mode == OG_RESAMPLE_AVERAGE_INCLUDE_PADDING;
    }
    return params->mode == OG_RESAMPLE_MAX ? best : count > 0 ? sum / count : 0;
}

static void check_results(runner r, const geometry *g, const og_resample_params *params,
                          const float *x) {
    const float *y = execute(r);
    const og_tensor *index = og_run_output(r.run, 1);
    int64_t outputs = 1;
    for (int i = 0; i < g->rank; i++) {
        assert_int_equal(og_run_output(r.run, 0)->dims[2 + i], out_length(g, i));
        outputs *= out_length(g, i);
    }
    for (int64_t i = 0; i < CHANNELS * outputs; i++) {
        int64_t winner;
        const float *channel = x + i / outputs * product(g->in, g->rank);
        const float expected = pool(g, params, channel, i % outputs, &winner);
        if (!(fabsf(y[i] - expected) <= 1e-6F))
            fail_now("geometry %td, element %td: %g, not %g", g - geometries, i, y[i], expected);
        if (index != NULL)
            assert_int_equal(index->dtype == OG_I8 ? ((const int8_t *)index->data)[i]
                                                   : ((const int32_t *)index->data)[i],
                             winner);
    }
}

/* The few different values make ties, also with the padding. */
static void check(const geometry *g, og_resample_params params, og_dtype index_dtype) {
    static float x[MOST];
    for (uint32_t i = 0, seed = 1; i < MOST; i++)
        x[i] = (float)(((seed = seed * 1664525 + 1013904223) >> 20) % 7) - 5;
    int64_t dims[2 + AXES] = {2, CHANNELS / 2};
    memcpy(dims + 2, g->in, sizeof g->in);
    params.struct_size = sizeof params;
    params.window = (og_ints){g->window, g->rank};
    params.stride = (og_ints){g->stride, g->rank};
    params.pre_padding = (og_ints){g->pre, g->rank};
    params.post_padding = (og_ints){g->post, g->rank};
    og_graph *graph = new_graph();
    og_value *input = new_input(graph, "x", 2 + g->rank, dims), *y, *index;
    assert_ok(og_graph_add_resample(graph, input, &params, &y, &index, &last_error));
    add_output(graph, y);
    assert_int_equal(index != NULL, params.generate_index == OG_FLAG_TRUE);
    if (index != NULL) {
        assert_ok(og_value_set_desc(index, DESC(.dtype = index_dtype), &last_error));
        assert_int_equal(info_of(index).dtype, index_dtype == OG_I8 ? OG_I8 : OG_I32);
        add_output(graph, index);
    }
    for (size_t i = 0; i < COUNT_OF(engines); i++) {
        const runner r = start_runner(graph, engines[i]);
        bind_value(r, input, x);
        check_results(r, g, &params, x);
        stop_runner(r);
    }
    og_graph_destroy(graph);
}

TEST(every_mode_matches_the_loop) {
    for (const geometry *g = geometries; g < geometries + COUNT_OF(geometries); g++)
        for (og_resample_mode mode = 1; mode <= OG_RESAMPLE_AVERAGE_INCLUDE_PADDING; mode++)
            for (og_padding_mode padding = 0; padding <= OG_PADDING_ZERO; padding++)
                check(g, (og_resample_params){.mode = mode, .padding_mode = padding}, 0);
}

TEST(the_index_is_the_first_maximum_or_the_padding) {
    for (const geometry *g = geometries; g < geometries + COUNT_OF(geometries); g++) {
        for (og_padding_mode padding = 1; padding <= OG_PADDING_ZERO; padding++) {
            const og_resample_params params = {
                .mode = OG_RESAMPLE_MAX, .padding_mode = padding, .generate_index = OG_FLAG_TRUE};
            check(g, params, OG_I8);
            check(g, params, OG_DTYPE_UNSET);
        }
    }
}

#define MAX_OF_TWO                                                                                 \
    OG_STRING_ATTR("resample_mode", "maxpool"), OG_INTS_ATTR("window", (int64_t[]){2}, 1)

TEST(an_index_too_narrow_for_its_plane_validates_but_does_not_compile) {
    for (int64_t length = 128; length <= 129; length++) {
        og_graph *graph = new_graph();
        og_value *x = new_input(graph, "x", SHAPE(1, 1, length));
        og_node *node =
            new_node(graph, OP("hipdnn.ResampleFwd", VALUES(x), .name = "pool",
                               OP_ATTRS(MAX_OF_TWO, OG_BOOL_ATTR("generate_index", 1))));
        assert_ok(og_value_set_desc(og_node_output(node, 1), DESC(.dtype = OG_I8), &last_error));
        add_output(graph, og_node_output(node, 1));
        for (size_t i = 0; i < COUNT_OF(engines); i++) {
            const runner r = start_runner(graph, engines[i]);
            bind_value(r, x, (float[129]){[127] = 1});
            if (length == 128)
                assert_int_equal(((const int8_t *)execute(r))[126], 127);
            else
                assert_refused(
                    og_run_prepare(r.run, &last_error), OG_UNSUPPORTED,
                    "'pool' (hipdnn.ResampleFwd): an index of type int8 cannot hold positions "
                    "up to 128");
            stop_runner(r);
        }
        og_graph_destroy(graph);
    }
}

TEST(padding_alone_gives_each_type_its_lowest_finite_number) {
    const struct {
        og_dtype dtype;
        uint64_t bits;
    } cases[] = {{OG_F16, 0xFBFF}, {OG_BF16, 0xFF7F}, {OG_F64, 0xFFEFFFFFFFFFFFFF}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        og_graph *graph = new_graph();
        og_value *x =
            new_value(graph, DESC(OG_ROLE_INPUT, .dtype = cases[i].dtype, SHAPE(1, 1, 1)));
        add_output(
            graph,
            apply(graph, OP("hipdnn.ResampleFwd", VALUES(x),
                            OP_ATTRS(MAX_OF_TWO, OG_INTS_ATTR("pre_padding", (int64_t[]){2}, 1)))));
        const runner r = start_runner(graph, NULL);
        bind_value(r, x, &(uint64_t){0});
        assert_memory_equal(execute(r), &cases[i].bits, (size_t)og_dtype_bits(cases[i].dtype) / 8);
        stop_runner(r);
        og_graph_destroy(graph);
    }
}

TEST(it_keeps_the_layout_and_runs_on_the_pooling_kernel) {
    og_graph *graph = new_graph();
    og_value *x = new_value(graph, DESC(OG_ROLE_INPUT, .dtype = OG_F32, SHAPE(1, 3, 5),
                                        .strides = (int64_t[]){15, 1, 3}));
    og_value *y = apply(graph, OP("hipdnn.ResampleFwd", VALUES(x), OP_ATTRS(MAX_OF_TWO)));
    assert_strides(y, SHAPE(12, 1, 3));
    add_output(graph, y);
    const runner r = start_runner(graph, "cpu");
    bind_value(r, x, (float[15]){0});
    const og_plan_report *report = NULL;
    assert_ok(og_run_report(r.run, &report, &last_error));
    assert_string_equal(report->groups[0]->kernel, "pool");
    stop_runner(r);
    og_graph_destroy(graph);
}

TEST(broken_rules_are_named) {
    og_graph *graph = new_graph();
    og_value *x = new_input(graph, "x", SHAPE(1, 1, 4));
    og_node *node = new_node(graph, OP("hipdnn.ResampleFwd", VALUES(x),
                                       OP_ATTRS(MAX_OF_TWO, OG_BOOL_ATTR("generate_index", true))));
    const struct {
        og_attr attr;
        const char *words;
    } cases[] = {
        {OG_INTS_ATTR("window", (int64_t[]){5}, 1), "does not fit axis 2"},
        {OG_INTS_ATTR("stride", (int64_t[]){0}, 1), "stride[0] cannot be 0"},
        {OG_INTS_ATTR("pre_padding", (int64_t[]){-1}, 1), "pre_padding[0] cannot be -1"},
        {OG_INTS_ATTR("post_padding", (int64_t[2]){0}, 2), "post_padding has 2 entries"},
        {OG_STRING_ATTR("resample_mode", "avgpool_include_padding"), "only maxpool"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(og_node_set_attrs(node, &cases[i].attr, 1, &last_error), OG_INVALID_GRAPH,
                       cases[i].words);
    assert_refused(og_value_set_desc(og_node_output(node, 1), DESC(.dtype = OG_U8), &last_error),
                   OG_INVALID_GRAPH, "int8 or int32, not uint8");
    assert_refused(
        og_value_set_desc(x, DESC(OG_ROLE_INPUT, .dtype = OG_F32, SHAPE(1, 4)), &last_error),
        OG_INVALID_GRAPH, "the input");
    assert_refused(og_graph_add_op(
                       graph,
                       OP("hipdnn.ResampleFwd", VALUES(x), OP_ATTRS(MAX_OF_TWO), .output_count = 2),
                       NULL, &last_error),
                   OG_INVALID_GRAPH, "has an index, but generate_index is not true");
    assert_ok(og_node_remove_attr(node, "generate_index", &last_error));
    assert_int_equal(node_info(node).output_count, 1);
    og_graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_mode_matches_the_loop),
        cmocka_unit_test(the_index_is_the_first_maximum_or_the_padding),
        cmocka_unit_test(an_index_too_narrow_for_its_plane_validates_but_does_not_compile),
        cmocka_unit_test(padding_alone_gives_each_type_its_lowest_finite_number),
        cmocka_unit_test(it_keeps_the_layout_and_runs_on_the_pooling_kernel),
        cmocka_unit_test(broken_rules_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
