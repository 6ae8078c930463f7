/* Every op in the registry, through descriptors and the file formats. Without arguments, it takes
 * op_examples.h. tests/formats/onnx/test_export.py also gives it the ops' cases, as ONNX files
 * whose inputs have defaults; then it also checks that the two together leave nothing out. */
#include "journeys.h"
#include "onnx_journey.h"
#include "op_examples.h"

#include "ops/ops.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST = 64, MOST_KINDS = 1024 };

/* Copies the next word, and gives false if there is none. */
static bool next_word(const char **text, char *word) {
    int length = 0;
    if (*text == NULL || sscanf(*text, "%63s%n", word, &length) != 1)
        return false;
    *text += length;
    return true;
}

typedef struct numbers {
    int count;
    int64_t ints[MOST];
    double floats[MOST];
} numbers;

/* Reads numbers with commas between, and gives the rest of the text. */
static const char *read_numbers(const char *text, numbers *out) {
    for (out->count = 0; *text != '\0' && *text != ']'; out->count++) {
        char *end;
        out->ints[out->count] = strtoll(text, NULL, 10);
        out->floats[out->count] = strtod(text, &end);
        assert_true(end > text);
        text = end + (*end == ',');
    }
    return text;
}

typedef struct sample {
    og_tensor tensor;
    numbers dims;
    int64_t elements[MOST];
} sample;

/* The tensor has no data unless the text gives elements. */
static const og_tensor *read_tensor(const char *text, sample *s) {
    const og_dtype dtype = text[0] == 'i'   ? OG_I64
                           : text[0] == 'n' ? OG_I32
                           : text[0] == 'u' ? OG_U8
                           : text[0] == 'b' ? OG_BOOL
                                            : OG_F32;
    const char *rest = read_numbers(text + 2, &s->dims) + 1;
    s->tensor = (og_tensor){sizeof s->tensor, dtype, s->dims.count, s->dims.ints};
    if (*rest != '=')
        return &s->tensor;
    numbers elements;
    read_numbers(rest + 1, &elements);
    for (int i = 0; i < elements.count; i++)
        og_store_double(s->elements, dtype, i, elements.floats[i]);
    s->tensor.data = s->elements;
    return &s->tensor;
}

static og_value *add_source(og_graph *graph, const char *text) {
    if (text[0] == '-')
        return NULL;
    sample s;
    const og_tensor *t = read_tensor(text, &s);
    const og_role role = t->data          ? OG_ROLE_CONSTANT
                         : text[0] == 'v' ? OG_ROLE_VARIABLE
                                          : OG_ROLE_INPUT;
    og_value *value =
        new_value(graph, DESC(role, .dtype = t->dtype, t->rank, t->dims, .data = t->data));
    return text[0] == 's' ? apply(graph, OP("SplitToSequence", VALUES(value))) : value;
}

/* Holds what an attribute points to. */
typedef struct attr_draft {
    char word[MOST];
    numbers list;
    const char *strings[MOST];
    sample sample;
    og_graph *graph;
} attr_draft;

static og_graph *read_graph(char *text) {
    og_graph *graph = new_graph();
    const char *kind = strsep(&text, ",");
    numbers own = {0};
    read_numbers(text != NULL ? text : "", &own);
    for (int i = 0; i < own.ints[0]; i++) {
        og_value *input = new_input(graph, NULL, OG_UNKNOWN, NULL);
        if (i >= own.ints[1])
            add_output(graph, input);
    }
    add_output(graph, apply(graph, OP(kind, VALUES(new_input(graph, "in", OG_UNKNOWN, NULL)))));
    return graph;
}

static og_attr read_attr(const char *kind, attr_draft *d) {
    char *text = strchr(d->word, '=');
    *text++ = '\0';
    const og_attr_spec *spec = og_attr_spec_of(og_op_find(NULL, kind), d->word);
    if (spec == NULL)
        fail_now("%s has no attribute %s", kind, d->word);
    if (spec->kind == OG_KIND_STRING)
        return (og_attr)OG_STRING_ATTR(d->word, text);
    if (spec->kind == OG_KIND_STRINGS) {
        int count = 0;
        while (text != NULL)
            d->strings[count++] = strsep(&text, ",");
        return (og_attr)OG_STRINGS_ATTR(d->word, d->strings, count);
    }
    if (spec->kind == OG_KIND_TENSOR)
        return (og_attr)OG_TENSOR_ATTR(d->word, read_tensor(text, &d->sample));
    if (spec->kind == OG_KIND_GRAPH)
        return (og_attr)OG_GRAPH_ATTR(d->word, d->graph = read_graph(text));
    read_numbers(text, &d->list);
    const og_attr forms[] = {[OG_KIND_BOOL] = OG_BOOL_ATTR(d->word, d->list.ints[0] != 0),
                             [OG_KIND_INT] = OG_INT_ATTR(d->word, d->list.ints[0]),
                             [OG_KIND_FLOAT] = OG_FLOAT_ATTR(d->word, d->list.floats[0]),
                             [OG_KIND_INTS] = OG_INTS_ATTR(d->word, d->list.ints, d->list.count),
                             [OG_KIND_FLOATS] =
                                 OG_FLOATS_ATTR(d->word, d->list.floats, d->list.count)};
    return forms[spec->kind];
}

static og_graph *build_example(const char *kind, const op_example *example) {
    og_graph *graph = new_graph();
    og_value *inputs[24];
    og_attr attrs[24];
    attr_draft drafts[COUNT_OF(attrs) + 1] = {0};
    og_op_desc desc = {sizeof desc,
                       kind,
                       .inputs = inputs,
                       .attrs = attrs,
                       .output_count = example->output_count,
                       .has_id = true,
                       .id = UINT64_MAX,
                       .name = "example"};
    char word[MOST];
    for (const char *text = example->inputs; next_word(&text, word);)
        inputs[desc.input_count++] = add_source(graph, word);
    for (const char *text = example->attrs; next_word(&text, drafts[desc.attr_count].word);
         desc.attr_count++) {
        attrs[desc.attr_count] = read_attr(kind, &drafts[desc.attr_count]);
        desc.capture_count |= drafts[desc.attr_count].graph != NULL;
    }
    og_value *results[2];
    for (const char *text = example->declared; next_word(&text, word); desc.outputs = results) {
        sample s;
        const og_tensor *t = read_tensor(word, &s);
        results[desc.output_count++] = new_value(graph, DESC(.dtype = t->dtype, t->rank, t->dims));
    }
    const og_node *node = new_node(graph, &desc);
    for (size_t i = 0; i < node_info(node).output_count; i++)
        add_output(graph, og_node_output(node, i));
    if (node_info(node).output_count == 0)
        add_output(graph, og_node_input(node, 0));
    for (size_t i = 0; i < desc.attr_count; i++)
        og_graph_destroy(drafts[i].graph);
    return graph;
}

/* A key of all the outputs' types and bytes, for fixed inputs. */
static og_key results_of(const og_graph *graph) {
    const runner r = start_runner(graph, NULL);
    int64_t elements[8][MOST];
    for (size_t i = 0; i < og_session_input_count(r.session); i++) {
        const og_port *port = og_session_input(r.session, i);
        if (port->has_default)
            continue;
        for (int k = 0; k < MOST; k++)
            og_store_double(elements[i], port->dtype, k, (double)((7 * k + 3 * i + 1) % 11) / 8);
        assert_ok(og_run_bind_uid(r.run, port->uid, elements[i], &last_error));
    }
    execute(r);
    og_key key = {0};
    for (size_t i = 0; i < og_session_output_count(r.session); i++) {
        const og_literal output = og_literal_of(og_run_output(r.run, i));
        key = og_key_add_type(key, &output.type);
        if (og_dtype_is_packed(output.type.dtype)) /* the last byte may have unused bits */
            for (int64_t k = 0; k < og_type_count(&output.type); k++)
                key = og_key_add(key, og_load_bits(output.data, output.type.dtype, k));
        else
            key = og_key_add_bytes(key, output.data, og_type_bytes(&output.type));
    }
    stop_runner(r);
    return key;
}

static void check_journeys(const char *kind, const og_graph *graph, bool runs, bool is_left) {
    og_graph *copies[] = {lowered_and_lifted(graph), saved_and_loaded(graph, OG_FORMAT_OG),
                          saved_and_loaded(graph, OG_FORMAT_JSON)};
    static const char *const routes[] = {"descriptors", ".og", "JSON"};
    const og_key results = runs ? results_of(graph) : (og_key){0};
    for (size_t i = 0; i < COUNT_OF(copies); i++) {
        if (!graphs_equal(graph, copies[i], OG_COMPARE_ALL) ||
            (runs && !og_key_equal(results, results_of(copies[i]))))
            fail_now("%s has changed on its way through %s", kind, routes[i]);
        assert_same_bytes(graph, copies[i], OG_FORMAT_OG);
        og_graph_destroy(copies[i]);
    }
    check_onnx_export(graph, kind, runs, is_left);
}

static bool has_word(const char *text, const char *name, char end) {
    char word[MOST];
    while (next_word(&text, word))
        if (strncmp(word, name, strlen(name)) == 0 && word[strlen(name)] == end)
            return true;
    return false;
}

static struct {
    int count;
    char **paths;
    og_graph **graphs;
} cases;

static int load_cases(void **state) {
    (void)state;
    cases.graphs = calloc((size_t)cases.count, sizeof(og_graph *));
    for (int i = 0; i < cases.count; i++)
        assert_ok(og_graph_load(NULL, cases.paths[i], &cases.graphs[i], &last_error));
    return 0;
}

static int free_cases(void **state) {
    (void)state;
    for (int i = 0; i < cases.count; i++)
        og_graph_destroy(cases.graphs[i]);
    free(cases.graphs);
    return 0;
}

/* `attr` may be NULL, here and below. */
static bool has_case(const char *kind, const char *attr) {
    for (int i = 0; i < cases.count; i++) {
        const og_node *node = cases.graphs[i]->first;
        if (strcmp(node->op->name, kind) == 0 && (attr == NULL || og_attr_find(node, attr) != NULL))
            return true;
    }
    return false;
}

static bool has_example(const char *kind, const char *attr) {
    for (size_t i = 0; i < COUNT_OF(op_examples); i++)
        if (has_word(op_examples[i].kinds, kind, '\0') &&
            (attr == NULL || has_word(op_examples[i].attrs, attr, '=')))
            return true;
    return false;
}

TEST(each_op_and_attribute_has_a_case_or_an_example) {
    const char *kinds[MOST_KINDS];
    const size_t count = og_op_kinds(NULL, kinds, MOST_KINDS);
    assert_in_range(count, 100, MOST_KINDS);
    for (size_t i = 0; i < count; i++) {
        if (!has_case(kinds[i], NULL) && !has_example(kinds[i], NULL))
            fail_now("%s has no case and no example", kinds[i]);
        og_attr_schema attr = {sizeof attr};
        for (size_t k = 0; og_op_get_attr_schema(NULL, kinds[i], k, &attr); k++)
            if (!has_case(kinds[i], attr.name) && !has_example(kinds[i], attr.name))
                fail_now("no case or example of %s sets %s", kinds[i], attr.name);
    }
}

TEST(each_example_comes_back_the_same) {
    char kind[MOST];
    for (size_t i = 0; i < COUNT_OF(op_examples); i++) {
        for (const char *text = op_examples[i].kinds; next_word(&text, kind);) {
            og_graph *graph = build_example(kind, &op_examples[i]);
            check_journeys(kind, graph, !op_examples[i].never_runs, true);
            og_graph_destroy(graph);
        }
    }
}

/* Many cases are corners that ONNX's checker refuses, so it gets only those without an example. */
TEST(each_case_comes_back_the_same) {
    for (int i = 0; i < cases.count; i++) {
        const og_node *node = cases.graphs[i]->first;
        bool is_new = !has_example(node->op->name, NULL);
        for (int k = 0; k < node->attrs.count; k++)
            is_new |= !has_example(node->op->name, node->attrs.items[k].name);
        check_journeys(node->op->name, cases.graphs[i], true, is_new);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest of_examples[] = {cmocka_unit_test(each_example_comes_back_the_same)};
    const struct CMUnitTest of_cases[] = {
        cmocka_unit_test(each_case_comes_back_the_same),
        cmocka_unit_test(each_op_and_attribute_has_a_case_or_an_example),
    };
    cases.count = argc - 1;
    cases.paths = argv + 1;
    return cases.count > 0 ? cmocka_run_group_tests(of_cases, load_cases, free_cases)
                           : cmocka_run_group_tests(of_examples, NULL, NULL);
}
