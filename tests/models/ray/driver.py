"""What the tests do inside the cluster. Usage: driver.py FUNCTION FOLDER

The function's arguments are in FOLDER/arguments, and its result goes to FOLDER/result, as pickles.
"""

import json
import os
import pickle
import signal
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ray

import opgraph
from opgraph.ray import Predictor

FOLDER = Path(sys.argv[2])


def mapped_weights():
    """The path of the .og file that this process maps, and how many of its bytes are resident."""
    lines = iter(Path("/proc/self/smaps").read_text().splitlines())
    path = next(line for line in lines if line.endswith(".og")).split()[-1]
    return path, 1024 * int(next(line for line in lines if line.startswith("Rss:")).split()[1])


class Doomed(Predictor):
    """Says who computed each row. The first to come to the fatal row is killed there."""

    def __init__(self, model, fatal_row):
        super().__init__(model)
        self.fatal_row = fatal_row

    def __call__(self, batch):
        results = super().__call__(batch)
        if self.fatal_row in batch["id"] and not (FOLDER / "killed").exists():
            (FOLDER / "killed").write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        path, resident = mapped_weights()
        facts = {"host": ray.util.get_node_ip_address(), "pid": os.getpid()}
        facts |= {"file": path, "resident": resident}
        return results | {name: [fact] * len(batch["id"]) for name, fact in facts.items()}


def predict_with_a_death(model, batches, fatal_row):
    import pyarrow as pa

    ray.data.DataContext.get_current().wait_for_min_actors_s = 600  # so that each gets work
    tables = [pa.table({name: list(x) for name, x in batch.items()}) for batch in batches]
    results = ray.data.from_arrow(tables).map_batches(
        Doomed,
        fn_constructor_args=(ray.put(Path(model).read_bytes()), fatal_row),
        compute=ray.data.ActorPoolStrategy(size=3),
        num_cpus=1,
    )
    return results.take_all(), int((FOLDER / "killed").read_text())


def run_snippet(source, model, rows):
    os.chdir(FOLDER)
    Path("model.onnx").write_bytes(model)
    names = {"dataset": ray.data.from_items(rows, override_num_blocks=1)}
    exec(source, names)
    return names["scores"].take_all()


def use_ray_data(of_the_death, of_the_snippet):
    ray.init("auto")
    return predict_with_a_death(*of_the_death), run_snippet(*of_the_snippet)


def run_elsewhere(model, feed, host):
    """A pickled session's outputs on that host, and the threads of predictors with various CPUs."""

    def work(session):
        threads = Predictor(model).session.get_session_options().intra_op_num_threads
        return session.run(None, feed), ray.util.get_node_ip_address(), threads

    ray.init("auto")
    session = opgraph.InferenceSession(model)
    task = ray.remote(resources={f"node:{host}": 0.01})(work)
    return [ray.get(task.options(num_cpus=cpus).remote(session)) for cpus in (2, 0.5)]


def ask_server(texts):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(text):
        with opener.open("http://127.0.0.1:8000", text.encode()) as response:
            return json.load(response)

    for _ in range(1500):
        try:
            ask("Are you there?")
            break
        except OSError:
            time.sleep(0.2)
    with ThreadPoolExecutor(len(texts)) as pool:
        return list(pool.map(ask, texts))


if __name__ == "__main__":
    result = globals()[sys.argv[1]](*pickle.loads((FOLDER / "arguments").read_bytes()))
    (FOLDER / "result").write_bytes(pickle.dumps(result))
