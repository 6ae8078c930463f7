"""The manual's C, compiled without warnings, and its ways to build it."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest

import opgraph
from manual import snippet
from support import ROOT, assert_close, make_model, node, random, run, run_onnxruntime

PRELUDE = r"""
#include <opgraph/opgraph.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

og_error err;
og_context *context;
og_graph *graph;
og_session *session;
og_run *run;

#define CHECK(status) ((status) ? fprintf(stderr, "%s\n", err.message), exit(1) : (void)0)

void print_floats(const float *x, int count) {
    for (int i = 0; i < count; i++)
        printf("%.9g ", x[i]);
}

void open_run(void) {
    CHECK(og_session_open_graph(graph, NULL, &session, &err) || og_run_create(session, &run, &err));
}

void load(void) {
    CHECK(og_graph_load(context, "model.onnx", &graph, &err));
    open_run();
}
"""
ENDING = "og_run_destroy(run); og_session_close(session); og_graph_destroy(graph);"


@pytest.fixture
def run_c(shell):
    """Puts a snippet between statements, with its functions before main, and returns the output."""

    def run(key, before, after):
        functions, statements = re.match(
            r"(.*^static .*^}$|)(.*)", snippet(key), re.S | re.M
        ).groups()
        body = f"{before}\n{{\n{statements}\n{after}\n}}\n{ENDING}"
        Path("app.c").write_text(f"{PRELUDE}\n{functions}\nint main(void) {{\n{body}\n}}\n")
        process = shell("cc app.c -Iinclude -Lbuild -lopgraph -Wl,-rpath,build && ./a.out")
        assert process.stderr == ""
        return process.stdout

    return run


def floats(printed, *shape):
    return np.float32(printed.split()).reshape(shape or -1)


def array(name, values):
    return f"float {name}[] = {{{', '.join(map(str, values.flat))}}};"


@pytest.fixture
def assert_is_the_readmes(shell):
    """Leaves the README's program in app.c, and checks what has been built of it."""
    Path("app.c").write_text(snippet("README.md c"))
    [scores] = run_onnxruntime("model.onnx", {"images": np.zeros((1, 1, 8, 8), "f")}).values()

    def check(process):
        [chance] = re.findall(r"^The chance of a 0 is (\S+)$", process.stdout, re.M)
        assert float(chance) == pytest.approx(scores[0, 0], rel=1e-4)

    return check


def test_building_in_the_checkout(shell, assert_is_the_readmes):
    lines = snippet("docs/c-api.md sh")
    assert re.search("`(cc .*?)`", (ROOT / "README.md").read_text())[1] in lines
    shell(lines)
    assert_is_the_readmes(shell("./static_app"))
    assert_is_the_readmes(shell("./shared_app"))


def test_installing_and_building_against_that(shell, assert_is_the_readmes):
    shell(snippet("docs/install.md sh"))
    assert_is_the_readmes(shell(snippet("docs/install.md#using-it sh") + "./a.out"))
    project = "cmake_minimum_required(VERSION 3.18)\nproject(app C)\nadd_executable(app app.c)\n"
    Path("CMakeLists.txt").write_text(project + snippet("docs/install.md#using-it cmake"))
    shell("CC=cc cmake -B made -G Ninja -DCMAKE_PREFIX_PATH=$HOME/.local && cmake --build made")
    assert_is_the_readmes(shell("made/app"))


def test_running_a_model(run_c, images, scores):
    pixels = array("pixels", images["images"][0])
    printed = run_c("docs/c-api.md#running-a-model c", pixels, "print_floats(scores, 10);")
    assert_close(floats(printed), scores["probabilities"][0])


def test_binding_a_sequence(run_c):
    model = make_model([node("ConcatFromSequence", "parts", "y", axis=0)], {}, "y")
    parts = onnx.helper.make_tensor_sequence_value_info("parts", onnx.TensorProto.FLOAT, None)
    model.graph.input.append(parts)
    onnx.save(model, "model.onnx")
    before = """load();
        og_tensor first = {sizeof first, OG_F32, 1, (int64_t[]){2}, NULL, (float[]){1, 2}};
        og_tensor second = {sizeof second, OG_F32, 1, (int64_t[]){1}, NULL, (float[]){3}};"""
    after = """CHECK(status);
        ((float *)first.data)[0] = 9;
        CHECK(og_run_execute(run, &err));
        print_floats(og_run_output(run, 0)->data, 3);"""
    assert run_c("docs/control-flow.md#sequences-and-optionals c", before, after) == "1 2 3 "


def test_a_cache_that_grows(run_c):
    room, token = random(1, 2, 6, 4), random(1, 2, 1, 4)
    inputs = {"past": ("f", [1, 2, "n", 4]), "token": token}
    nodes = [node("Concat", "past token", "present", axis=2)]
    onnx.save(make_model(nodes, inputs, "present"), "model.onnx")
    before = f"""load(); {array("room", room)} {array("token", token)}
        const int64_t heads = 2, capacity = 6, depth = 4, n = 3;"""
    after = """og_tensor new = {sizeof new, OG_F32, 4, (int64_t[]){1, 2, 1, 4}, NULL, token};
        CHECK(og_run_bind_input(run, "token", &new, &err) || og_run_execute(run, &err));
        print_floats(room, 48);"""
    printed = run_c("docs/decoding.md#a-cache-that-grows-in-place c", before, after)
    room[:, :, 3:4] = token
    assert_close(floats(printed, *room.shape), room)


def test_a_descriptor_of_an_op(run_c):
    before = """og_descriptor *x, *y, *whole;
        CHECK(og_descriptor_create(context, OG_DESCRIPTOR_TENSOR, &x, &err) ||
            og_descriptor_create(context, OG_DESCRIPTOR_TENSOR, &y, &err) ||
            og_descriptor_set(x, OG_TENSOR_UID, OG_TAG_UID, 1, &(uint64_t){1}, &err) ||
            og_descriptor_set(y, OG_TENSOR_UID, OG_TAG_UID, 1, &(uint64_t){2}, &err) ||
            og_descriptor_set(x, OG_TENSOR_DTYPE, OG_TAG_INT, 1, &(int64_t){OG_F32}, &err) ||
            og_descriptor_set(x, OG_TENSOR_DIMS, OG_TAG_INT, 4, (int64_t[]){1, 1, 2, 2}, &err) ||
            og_descriptor_finalize(x, &err) || og_descriptor_finalize(y, &err));"""
    after = """CHECK(og_descriptor_create(context, OG_DESCRIPTOR_GRAPH, &whole, &err) ||
            og_descriptor_set(whole, OG_GRAPH_OPERATIONS, OG_TAG_DESCRIPTOR, 1, &pool, &err) ||
            og_graph_lift(whole, &graph, &err) ||
            og_graph_save(graph, "pool.og", OG_FORMAT_OG, &err));
        og_descriptor *all[] = {x, y, pool, whole};
        for (int i = 0; i < 4; i++)
            og_descriptor_destroy(all[i]);"""
    run_c("docs/descriptors.md#calls c", before, after)
    x = random(1, 1, 2, 2)
    assert_close(run("pool.og", {"1": x}), {"2": x.max(keepdims=True)})


def test_a_custom_op(run_c):
    after = """og_value *x;
        og_node *node;
        og_attr two = OG_INT_ATTR("count", 2), four = OG_INT_ATTR("count", 4);
        og_op_desc op = {sizeof op, "my.Head", 1, &x, .attr_count = 1, .attrs = &four};
        CHECK(status || og_graph_create(context, NULL, &graph, &err) ||
            og_graph_add_input(graph, "x", OG_F32, 1, (int64_t[]){3}, &x, &err) ||
            og_graph_add_op(graph, &op, &node, &err) != OG_INVALID_GRAPH);
        puts(err.message);
        op.attrs = &two;
        CHECK(og_graph_add_op(graph, &op, &node, &err) ||
            og_graph_add_output(graph, og_node_output(node, 0), &err));
        open_run();
        og_tensor input = {sizeof input, OG_F32, 1, (int64_t[]){3}, NULL, (float[]){5, 6, 7}};
        CHECK(og_run_bind_input(run, "x", &input, &err) || og_run_execute(run, &err));
        print_floats(og_run_output(run, 0)->data, og_run_output(run, 0)->dims[0]);"""
    printed = run_c("docs/extending.md#an-op c", "", after)
    assert printed.endswith("(my.Head): needs a vector of at least `count` elements\n5 6 ")


def test_a_custom_rule(run_c):
    nodes = [node("Abs", "x", "a"), node("Neg", "a", "b"), node("Neg", "b", "y")]
    onnx.save(make_model(nodes, {"x": random(2)}, "y"), "model.onnx")
    after = """CHECK(status);
        load();
        og_tensor x = {sizeof x, OG_F32, 1, (int64_t[]){2}, NULL, (float[]){-5, 6}};
        const og_plan_report *plan;
        CHECK(og_run_bind_input(run, "x", &x, &err) || og_run_execute(run, &err));
        print_floats(og_run_output(run, 0)->data, 2);
        CHECK(og_run_report(run, &plan, &err));
        for (size_t i = 0; i < plan->rule_count; i++)
            printf("%s %zu", plan->rules[i].name, plan->rules[i].count);"""
    assert run_c("docs/extending.md#a-rule c", "", after) == "5 6 cancel-negations 1"


def test_saving_and_loading(run_c, images, scores):
    after = """bool is_equal;
        CHECK(og_graph_equal(graph, loaded, OG_COMPARE_ALL, &is_equal, &err));
        printf("%d", is_equal);
        og_graph_destroy(loaded);"""
    assert run_c("docs/formats.md c", "load();", after) == "1"
    assert_close(run("model.og", images), scores)


def test_building_a_graph(run_c):
    before = "CHECK(og_graph_create(context, NULL, &graph, &err));"
    after = 'CHECK(og_graph_save(graph, "built.onnx", OG_FORMAT_ONNX, &err));'
    run_c("docs/graphs.md#building c", before, after)
    x = random(3, 10)
    [y] = run_onnxruntime("built.onnx", {"x": x}).values()
    assert_close(y, np.exp(x) / np.exp(x).sum(axis=1, keepdims=True))


def test_views(run_c, images, scores):
    before = f"""load(); {array("pixels", images["images"])}
        og_tensor x = {{sizeof x, OG_F32, 4, (int64_t[]){{2, 1, 8, 8}}, NULL, pixels}};
        CHECK(og_run_bind_input(run, "images", &x, &err));"""
    printed = run_c("docs/view.md#from-c c", before, "CHECK(status);")
    assert printed == f"{opgraph.Graph.load('model.onnx')}\n"
    assert b"time_us" in Path("view.onnx").read_bytes()
    assert_close(run_onnxruntime("view.onnx", images), scores)
