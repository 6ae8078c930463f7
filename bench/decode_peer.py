"""Times consecutive tokens of a decoder in one runtime, and prints the mean as JSON."""

import argparse
import importlib
import json
import time
from pathlib import Path

import numpy as np

TOKENS = 256


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", choices=["opgraph", "onnxruntime"])
    parser.add_argument("model", type=Path)
    parser.add_argument("logits", type=Path, help="where those of the last token go")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--precision", default="f32")
    args = parser.parse_args()

    runtime = importlib.import_module(args.package)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = args.threads
    if args.precision != "f32":
        options.precision = args.precision
    session = runtime.InferenceSession(args.model, options, providers=["CPUExecutionProvider"])
    ports = [x for x in session.get_inputs() if x.name.startswith("past")]
    pasts, presents = [x.name for x in ports], [x.name for x in session.get_outputs()[1:]]
    _, heads, _, depth = ports[0].shape
    room = np.ones((len(pasts), 1, heads, TOKENS + 1, depth), np.float32)
    caches = list(room[..., :0, :])
    ids = np.random.default_rng(0).integers(100, size=(TOKENS + 1, 1, 1))
    ends = []
    for length in range(TOKENS + 1):
        feed = dict(zip(pasts, caches, strict=True)) | {
            "input_ids": ids[length],
            "attention_mask": np.ones((1, length + 1), np.int64),
            "position_ids": np.array([[length]]),
        }
        if args.package == "opgraph":
            caches = list(room[..., : length + 1, :])
            (logits,) = session.run(["logits"], feed, out=dict(zip(presents, caches, strict=True)))
        else:
            logits, *caches = session.run(None, feed)
        ends.append(time.perf_counter())
    np.save(args.logits, logits)
    # The first token, which packs the weights, counts as loading.
    mean_ms = 1e3 * (ends[-1] - ends[0]) / TOKENS
    print(json.dumps({"mean_ms": mean_ms, "mean_cache_bytes": room.nbytes / 2}))


if __name__ == "__main__":
    main()
