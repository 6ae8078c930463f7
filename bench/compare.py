"""Measures opgraph beside its peers. docs/performance.md has the method."""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx

from bench import costs, further, precision
from bench.decode import print_decoding
from bench.measure import LEAST_ROUNDS, RUNTIMES, Method, Result, measure
from bench.onednn import print_onednn
from bench.peer import OUR_PACKAGE, PEERS
from bench.report import chart, print_markdown, summary
from bench.roofline import Limits, last_level_cache_bytes, streamed_weight_bytes
from bench.split import print_split

GEMM_SIZE = 2048
SUITES = (
    "zoo call gemm one_thread batch unseen avx2 onednn start lengths denormals split "
    "bf16 int8 decode"
)

# The peers' time for this model is mostly Python's, so it is measured apart.
OVERHEAD_MODEL = "mlp"


def write_gemm(folder: Path) -> None:
    """A single MatMul with a constant right-hand side, laid out as the zoo's models are."""
    a, b = np.random.default_rng(0).standard_normal((2, GEMM_SIZE, GEMM_SIZE), dtype=np.float32)
    matrix = f"float[{GEMM_SIZE}, {GEMM_SIZE}]"
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21]>'
        f"gemm ({matrix} a) => ({matrix} c) {{ c = MatMul(a, b) }}"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(b, "b"))
    onnx.save(model, folder / "model.onnx")
    (folder / "inputs").mkdir()
    np.save(folder / "inputs" / "a.npy", a)


def roofline_cells(result: Result, folder: Path, limits: Limits) -> list[str]:
    weight_bytes = streamed_weight_bytes(onnx.load(folder / "model.onnx").graph)
    compute_ms, memory_ms = limits.compute_ms(result.flops), limits.memory_ms(weight_bytes)
    floor_ms = max(compute_ms, memory_ms)
    return [
        f"{floor_ms:.3g}{' (DRAM)' if memory_ms > compute_ms else ''}",
        f"{floor_ms / result.min_ms('opgraph'):.0%}",
    ]


def time_cells(result: Result, peers: Iterable[str]) -> list[str]:
    times = (f"{result.min_ms(x):.4g} ({result.median_ms(x):.4g})" for x in ("opgraph", *peers))
    return [*times, f"{result.lead(peers):.2f}"]


@dataclass
class Suites:
    """Each public method is one of SUITES."""

    method: Method
    root: Path
    folders: list[Path]
    limits: Limits
    mismatches: list[str] = field(default_factory=list)

    def _measure(self, folder: Path, method: Method) -> Result:
        print(f"measuring {folder.name}", file=sys.stderr)
        result = measure(folder, method)
        self.mismatches += [f"{folder.name}: {each}" for each in sorted(result.mismatches)]
        return result

    def _measure_with_limits(self, folder: Path) -> Result:
        """A shared machine's speed drifts, so its limits are measured throughout."""
        self.limits.measure(self.method.opgraph.with_name("limits"), self.method.threads)
        return self._measure(folder, self.method)

    def _compare(self, folders: Iterable[Path], method: Method) -> None:
        peers = method.peers
        results = {folder.name: self._measure(folder, method) for folder in folders}
        rows = [[name, *time_cells(result, peers)] for name, result in results.items()]
        print_markdown(["model", "opgraph", *peers, "ratio"], rows)
        print(summary({name: result.lead(peers) for name, result in results.items()}), end="\n\n")

    def zoo(self) -> None:
        results = {folder: self._measure_with_limits(folder) for folder in self.folders}
        limits = self.limits
        print(
            f"FMA peak ({limits.isa}): {limits.flops_per_second / 1e9:.0f} GFLOP/s. "
            f"DRAM: {limits.bytes_per_second / 1e9:.1f} GB/s. "
            f"Last-level cache: {limits.cache_bytes / 2**20:.0f} MiB.\n"
        )
        rows = [
            [folder.name, *time_cells(result, PEERS), *roofline_cells(result, folder, limits)]
            for folder, result in results.items()
        ]
        print_markdown(["model", *RUNTIMES, "ratio", "roofline", "share"], rows)
        for peer in PEERS:
            ratios = {folder.name: result.ratio(peer) for folder, result in results.items()}
            print(f"Against {peer} {version(peer)}: {summary(ratios)}")
        leads = {folder.name: result.lead() for folder, result in results.items()}
        print(f"Against the faster: {summary(leads)}\n")
        title = "Speed over the faster of ONNX Runtime and OpenVINO"
        self.method.opgraph.with_name("speed.svg").write_text(chart(leads, title))

    def call(self) -> None:
        peers = ("onnxruntime", OUR_PACKAGE)
        result = self._measure(self.root / OVERHEAD_MODEL, replace(self.method, peers=peers))
        theirs, ours = (1e3 * result.median_ms(each) for each in peers)
        print(
            f"A call on {OVERHEAD_MODEL} from Python, by the median: {ours:.2f} µs, which is "
            f"{ours / theirs:.0%} of ONNX Runtime's {theirs:.2f} µs\n"
        )

    def gemm(self) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            write_gemm(Path(scratch))
            result = self._measure_with_limits(Path(scratch))
        for runtime in RUNTIMES:
            ms = result.min_ms(runtime)
            share = self.limits.compute_ms(result.flops) / ms
            print(
                f"{runtime:12}{result.flops / ms / 1e6:6.1f} GFLOP/s, {share:.1%} of the FMA peak"
            )
        print()

    def one_thread(self) -> None:
        self._compare(self.folders, replace(self.method, threads=1))

    def batch(self) -> None:
        self._compare(further.exported(further.BATCHED, self.root / "further"), self.method)

    def unseen(self) -> None:
        self._compare(further.exported(further.UNSEEN, self.root / "further"), self.method)

    def avx2(self) -> None:
        """ONNX Runtime cannot be capped."""
        capped = {"OG_MAX_ISA": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"}
        self._compare(self.folders, replace(self.method, peers=("openvino",), environment=capped))

    def onednn(self) -> None:
        corpus = Path(os.environ["OG_CORPORA"], "onednn-graph")
        print_onednn(corpus, Path(os.environ["OG_ORACLE"], "onednn_oracle"), self.method)

    def start(self) -> None:
        costs.print_starts(self.folders, self.method)

    def lengths(self) -> None:
        costs.print_new_lengths(self.root / "minilm", self.method)

    def denormals(self) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            gemm = Path(scratch, "gemm")
            gemm.mkdir()
            write_gemm(gemm)
            names = ("resnet50", "mobilenet_v2", "unet")
            costs.print_denormals([gemm, *(self.root / name for name in names)], self.method)

    def split(self) -> None:
        print_split(self.method.opgraph, self.folders)

    def bf16(self) -> None:
        precision.print_bf16(self.folders, self.method)

    def int8(self) -> None:
        precision.print_int8(self.root, self.method)

    def decode(self) -> None:
        llama_bench = Path(os.environ["OG_ORACLE"], "llama", "bin", "llama-bench")
        print_decoding(self.root / "further", llama_bench, self.limits, self.method)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="default: all large ones that are in the zoo")
    parser.add_argument("--suites", default=SUITES, help="default: %(default)s")
    parser.add_argument("--build", type=Path, default="build", help="holds opgraph and limits")
    parser.add_argument("--zoo", type=Path, default=".zoo", help="where zoo.py exported to")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=LEAST_ROUNDS)
    parser.add_argument("--seconds", type=float, default=0.5, help="per runtime, model and round")
    args = parser.parse_args()
    if args.rounds < LEAST_ROUNDS:
        parser.error(f"a fair comparison takes at least {LEAST_ROUNDS} rounds")
    if not set(args.suites.split()) <= set(SUITES.split()):
        parser.error(f"the suites are: {SUITES}")
    exported = sorted(model.parent.name for model in args.zoo.glob("*/model.onnx"))
    if not exported or not set(args.models) <= set(exported):
        parser.error(f"the zoo at {args.zoo} holds: {' '.join(exported) or 'nothing'}")
    args.models = args.models or [name for name in exported if name != OVERHEAD_MODEL]
    return args


def main() -> None:
    args = parse_arguments()
    method = Method(args.build.resolve() / "opgraph", args.threads, args.rounds, args.seconds)
    folders = [args.zoo / name for name in args.models]
    suites = Suites(method, args.zoo, folders, Limits(last_level_cache_bytes()))
    print("Times are in ms: the minimum (the median). A ratio is the faster peer's over ours.\n")
    for name in args.suites.split():
        print(f"## {name}\n")
        getattr(suites, name)()
        sys.stdout.flush()
    if suites.mismatches:
        sys.exit("\n".join(suites.mismatches))
    print("All outputs that were compared agree within their tolerances.")


if __name__ == "__main__":
    main()
