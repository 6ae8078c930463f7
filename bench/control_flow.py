"""Times selections, loops and branches beside ONNX Runtime's, in CPU time on one thread."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnxruntime
from onnx import numpy_helper, parser

import opgraph

RANDOM = np.random.default_rng(0)


@dataclass
class Case:
    """`graph` is in ONNX's text format. The time is divided by `parts`."""

    name: str
    graph: str
    inputs: dict[str, Any]
    constants: dict[str, Any]
    parts: int = 1

    def model(self) -> bytes:
        model = parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> m {self.graph}')
        for name, value in self.constants.items():
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return bytes(model.SerializeToString())


def normal(*shape: int) -> Any:
    return RANDOM.standard_normal(shape, np.float32)


def selections() -> Iterator[Case]:
    top_k = "(float[A,B] x) => (y, i) { y, i = TopK(x, k) }"
    for rows, length, k in ((1, 151936, 50), (1, 27300, 300), (256, 1000, 5), (4096, 8, 2)):
        yield Case(f"TopK, {k} of {rows}x{length}", top_k, {"x": normal(rows, length)}, {"k": [k]})
    nonzero = "(bool[A,B] x) => (y) { y = NonZero(x) }"
    yield Case("NonZero, 512x512", nonzero, {"x": normal(512, 512) > 1}, {})
    unique = "(int64[A] x) => (y, a, b, c) { y, a, b, c = Unique(x) }"
    yield Case("Unique, 50000", unique, {"x": RANDOM.integers(0, 2000, 50000)}, {})
    yield Case(
        "NonMaxSuppression, 80x8400",
        """(float[1,A,4] boxes, float[1,80,A] scores) => (y) {
            y = NonMaxSuppression<center_point_box = 1>(boxes, scores, most, overlap, least) }""",
        {"boxes": abs(normal(1, 8400, 4)) * np.float32(60), "scores": normal(1, 80, 8400)},
        {"most": 100, "overlap": np.float32(0.5), "least": np.float32(2)},
    )


def loops(trips: int) -> Iterator[Case]:
    adding = """(float[4] x) => (y) {
        y = Loop(n, "", x) <body = b (int64 i, bool c, float[4] v) => (bool d, float[4] w) {
            d = Identity(c) w = Add(v, x) }> }"""
    yield Case("Loop of one Add, per trip", adding, {"x": normal(4)}, {"n": trips}, trips)
    appending = """(float[N,16] x) => (y) {
        e = SequenceEmpty()
        s = Loop(n, "", e) <body = b (int64 i, bool c, seq(float[16]) v)
            => (bool d, seq(float[16]) w) {
            d = Identity(c) row = Gather(x, i) w = SequenceInsert(v, row) }>
        y = ConcatFromSequence<axis = 0>(s) }"""
    rows = {"x": normal(trips, 16)}
    yield Case("Loop that appends, per trip", appending, rows, {"n": trips}, trips)
    cell = """(float[1,128] h, float[T,1,128] x) => (y) {
        y = Scan(h, x) <num_scan_inputs = 1,
            body = b (float[1,128] v, float[1,128] e) => (float[1,128] u) {
            p = MatMul(v, w) q = Add(p, e) u = Tanh(q) }> }"""
    inputs = {"h": normal(1, 128), "x": normal(trips, 1, 128)}
    yield Case("Scan of a 128-wide cell, per trip", cell, inputs, {"w": normal(128, 128)}, trips)


def branches(count: int) -> Case:
    links = " ".join(
        f"""s{i} = ReduceSum<keepdims = 0>(x{i}) c{i} = Less(s{i}, zero)
        x{i + 1} = If(c{i}) <then_branch = a () => (float[4] p{i}) {{ p{i} = Neg(x{i}) }},
                             else_branch = b () => (float[4] q{i}) {{ q{i} = Tanh(x{i}) }}>"""
        for i in range(count)
    )
    graph = f"(float[4] x0) => (x{count}) {{ {links} }}"
    inputs = {"x0": normal(4)}
    return Case(f"{count} Ifs in a row, per If", graph, inputs, {"zero": np.float32(0)}, count)


def microseconds(library: Any, case: Case) -> float:
    """The least of several runs."""
    options = library.SessionOptions()
    options.intra_op_num_threads = 1
    session = library.InferenceSession(case.model(), options)
    times = []
    for _ in range(30):
        start = time.thread_time()
        session.run(None, case.inputs)
        times.append(time.thread_time() - start)
    return min(times) * 1e6 / case.parts


def main() -> None:
    print("| Case | opgraph, µs | ONNX Runtime, µs |\n|---|---|---|")
    for case in (*selections(), *loops(1000), branches(100)):
        times = (microseconds(library, case) for library in (opgraph, onnxruntime))
        print(f"| {case.name} |", *(f"{each:.{2 if each < 50 else 0}f} |" for each in times))


if __name__ == "__main__":
    main()
