#include "sample.h"

#include <locale.h>
#include <spawn.h>
#include <sys/wait.h>

static void assert_round_trips(og_context *context, const og_graph *graph) {
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const saved bytes = save(graph, formats[i]);
        assert_int_equal(bytes.bytes[bytes.size], 0);
        og_graph *loaded = load(context, bytes);
        og_bytes_free(bytes.bytes);
        assert_true(graphs_equal(loaded, graph, OG_COMPARE_ALL));
        assert_same_bytes(loaded, graph, OG_FORMAT_OG);
        assert_same_bytes(loaded, graph, OG_FORMAT_JSON);
        og_graph_destroy(loaded);
    }
}

TEST(the_sample_comes_back_from_memory_and_from_files) {
    og_context *context = sample_context();
    og_graph *sample = new_sample(context);
    assert_round_trips(context, sample);
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        assert_ok(og_graph_save(sample, "model", formats[i], &last_error));
        og_graph *loaded = load_file(context, "model");
        assert_ok(og_graph_save(loaded, "model", formats[i], &last_error));
        assert_file_holds(context, "model", sample);
        assert_ok(og_graph_save(loaded, "model", formats[1 - i], &last_error));
        assert_file_holds(context, "model", sample);
        assert_true(graphs_equal(loaded, sample, OG_COMPARE_ALL));
        og_graph_destroy(loaded);
    }
    og_graph_destroy(sample);
    og_context_destroy(context);
}

TEST(an_empty_graph_comes_back) {
    og_graph *graph = new_graph();
    assert_round_trips(NULL, graph);
    og_graph_destroy(graph);
}

static og_value *new_scalar(og_graph *graph, uint64_t uid) {
    return new_value(graph,
                     DESC(OG_ROLE_CONSTANT, true, uid, .dtype = OG_F32, .data = &(float){2}));
}

static og_node *new_step(og_graph *graph, const char *kind, uint64_t from, uint64_t to) {
    return new_node(graph, OP(kind, 1, NULL, &from, .output_count = 1, .output_uids = &to));
}

TEST(the_bytes_do_not_depend_on_the_edits) {
    og_graph *graphs[] = {new_graph(), new_graph()};
    const og_attr attrs[] = {OG_FLOAT_ATTR("alpha", 1), OG_FLOAT_ATTR("beta", 2)};
    for (int g = 0; g < 2; g++) {
        og_graph *graph = graphs[g];
        if (g == 1) {
            og_value *spare = new_scalar(graph, 99);
            assert_ok(og_node_remove(new_step(graph, "Exp", 99, 98), &last_error));
            assert_ok(og_value_remove(spare, &last_error));
        }
        new_scalar(graph, 1 + g);
        new_scalar(graph, 2 - g);
        og_node *firsts[] = {new_step(graph, "Neg", 1, 3), new_step(graph, "Abs", 2, 4)};
        og_node *last = new_step(graph, "HardSigmoid", 3, 5);
        for (int i = 0; i < 2; i++) {
            assert_ok(og_node_set_attrs(last, &attrs[i ^ g], 1, &last_error));
            assert_ok(og_node_add_control(firsts[i ^ g], last, &last_error));
        }
    }
    assert_same_bytes(graphs[0], graphs[1], OG_FORMAT_OG);
    assert_same_bytes(graphs[0], graphs[1], OG_FORMAT_JSON);
    og_graph_destroy(graphs[0]);
    og_graph_destroy(graphs[1]);
}

/* Every 16-bit float, and scattered bits of the wider ones, in tensors that are spelled out. */
TEST(floats_keep_their_bits) {
    og_graph *graph = new_graph();
    uint64_t scattered = 1;
    for (unsigned first = 0; first < 1 << 16; first += 512) {
        uint16_t halves[512];
        uint64_t words[32];
        for (unsigned i = 0; i < COUNT_OF(halves); i++)
            halves[i] = (uint16_t)(first + i);
        for (size_t i = 0; i < COUNT_OF(words); i++)
            words[i] = scattered = scattered * 6364136223846793005U + 1442695040888963407U;
        new_constant(graph, TENSOR(OG_F16, SHAPE(512), halves));
        new_constant(graph, TENSOR(OG_BF16, SHAPE(512), halves));
        new_constant(graph, TENSOR(OG_F32, SHAPE(64), words));
        new_constant(graph, TENSOR(OG_F64, SHAPE(32), words));
    }
    const saved text = save(graph, OG_FORMAT_JSON);
    assert_null(strstr((const char *)text.bytes, "hex"));
    og_graph *loaded = load(NULL, text);
    assert_same_bytes(loaded, graph, OG_FORMAT_OG);
    og_bytes_free(text.bytes);
    og_graph_destroy(loaded);
    og_graph_destroy(graph);
}

static void use_decimal_commas(void) {
    char *arguments[] = {"localedef", "-i", "de_DE", "-f", "ISO-8859-1", "./commas", NULL};
    char folder[256], half[8];
    pid_t child = 0;
    assert_int_equal(posix_spawnp(&child, arguments[0], NULL, NULL, arguments, environ), 0);
    waitpid(child, NULL, 0);
    assert_non_null(getcwd(folder, sizeof folder));
    setenv("LOCPATH", folder, true);
    assert_non_null(setlocale(LC_NUMERIC, "commas"));
    unsetenv("LOCPATH");
    snprintf(half, sizeof half, "%g", 0.5);
    assert_string_equal(half, "0,5");
}

TEST(the_locale_makes_no_difference) {
    og_context *context = sample_context();
    og_graph *sample = new_sample(context);
    const saved plain = save(sample, OG_FORMAT_JSON);
    use_decimal_commas();
    const saved german = save(sample, OG_FORMAT_JSON);
    og_graph *loaded = load(context, plain);
    assert_string_equal(localeconv()->decimal_point, ",");
    setlocale(LC_NUMERIC, "C");
    assert_string_equal((const char *)german.bytes, (const char *)plain.bytes);
    assert_true(graphs_equal(loaded, sample, OG_COMPARE_ALL));
    og_bytes_free(plain.bytes);
    og_bytes_free(german.bytes);
    og_graph_destroy(loaded);
    og_graph_destroy(sample);
    og_context_destroy(context);
}

TEST(subgraphs_nest_as_deep_as_a_graph_allows) {
    og_context *context = sample_context();
    og_graph *inner = NULL;
    for (int depth = 0; depth <= OG_MAX_NESTING; depth++) {
        og_graph *outer = graph_in(context, (og_graph_options){0});
        const og_attr attr = OG_GRAPH_ATTR("graph", inner);
        new_node(outer, OP("test.Notes", VALUES(new_scalar(outer, 0)), NULL, inner != NULL, &attr));
        og_graph_destroy(inner);
        inner = outer;
    }
    assert_round_trips(context, inner);
    og_graph_destroy(inner);
    og_context_destroy(context);
}

TEST(a_long_chain_takes_a_few_bytes_a_node) {
    enum { LENGTH = 5000 };
    og_graph *graph = new_graph();
    og_value *value = new_input(graph, "x", SHAPE(4));
    for (int i = 0; i < LENGTH; i++)
        add_output(graph, value = apply(graph, OP("Relu", VALUES(value))));
    const saved bytes = save(graph, OG_FORMAT_OG);
    assert_in_range(bytes.size, LENGTH, 13 * LENGTH);
    og_bytes_free(bytes.bytes);
    assert_round_trips(NULL, graph);
    og_graph_destroy(graph);
}

TEST(what_cannot_be_saved_or_loaded_is_refused) {
    og_context *context = sample_context();
    og_graph *sample = new_sample(context), *incomplete = new_graph(), *loaded = NULL;
    new_step(incomplete, "Neg", 1, 2);
    void *bytes = NULL;
    size_t size = 0;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        assert_refused(og_graph_save(incomplete, "model", formats[i], &last_error),
                       OG_INVALID_GRAPH, "model: tensor 1 is not an input");
        assert_refused(og_graph_save(sample, "absent/model", formats[i], &last_error), OG_IO_ERROR,
                       "No such file");
        const saved custom = save(sample, formats[i]);
        assert_refused(og_graph_load_memory(NULL, custom.bytes, custom.size, &loaded, &last_error),
                       OG_UNSUPPORTED, "no op 'test.Notes'");
        og_bytes_free(custom.bytes);
    }
    assert_refused(og_graph_save(sample, NULL, OG_FORMAT_OG, &last_error), OG_INVALID_ARGUMENT,
                   "path is NULL");
    assert_refused(og_graph_save(NULL, "model", OG_FORMAT_OG, &last_error), OG_INVALID_ARGUMENT,
                   "graph is NULL");
    assert_refused(og_graph_save_memory(sample, 0, &bytes, &size, &last_error), OG_INVALID_ARGUMENT,
                   "0 is not a format");
    assert_refused(og_graph_save_memory(sample, OG_FORMAT_OG, &bytes, NULL, &last_error),
                   OG_INVALID_ARGUMENT, "out_size is NULL");
    assert_true(bytes == NULL && loaded == NULL && count_files() == 0);
    og_bytes_free(NULL);
    og_graph_destroy(incomplete);
    og_graph_destroy(sample);
    og_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(the_sample_comes_back_from_memory_and_from_files),
        cmocka_unit_test(an_empty_graph_comes_back),
        cmocka_unit_test(the_bytes_do_not_depend_on_the_edits),
        cmocka_unit_test(floats_keep_their_bits),
        IN_FOLDER(the_locale_makes_no_difference),
        cmocka_unit_test(subgraphs_nest_as_deep_as_a_graph_allows),
        cmocka_unit_test(a_long_chain_takes_a_few_bytes_a_node),
        IN_FOLDER(what_cannot_be_saved_or_loaded_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
