"""Ray on two nodes. This process never starts Ray: bench/ray_cluster.py shuts it in."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import opgraph
import support
from bench import ray_cluster
from manual import snippet
from support import PYTHON_ENVIRONMENT, ROOT, assert_close, assert_same_bits, run_onnxruntime

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
EXAMPLES = ROOT / "examples" / "ray"
TEXTS = (ROOT / "tests" / "models" / "sentences.txt").read_text().splitlines()
IDS = np.arange(len(TEXTS))
SECONDS = 600


@pytest.fixture(scope="module")
def model():
    return Path(hf_hub_download(REPOSITORY, "onnx/model.onnx"))


@pytest.fixture(scope="module")
def tokenize():
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.enable_padding()

    def tokens_of(texts):
        encodings = tokenizer.encode_batch(texts)
        ids = np.array([each.ids for each in encodings])
        mask = np.array([each.attention_mask for each in encodings])
        return {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}

    return tokens_of


@pytest.fixture(scope="module")
def embeddings(model, tokenize):
    """By ONNX Runtime: the mean of each text's states, as a unit vector."""
    tokens = tokenize(TEXTS)
    states = run_onnxruntime(model, tokens)["last_hidden_state"]
    lengths = tokens["attention_mask"].sum(axis=1)
    means = [rows[:length].mean(axis=0) for rows, length in zip(states, lengths, strict=True)]
    return np.array([mean / np.linalg.norm(mean) for mean in means])


@pytest.fixture(scope="module")
def cluster(model, tokenize):
    with ray_cluster.start([2, 2], PYTHON_ENVIRONMENT) as started:
        yield started


@pytest.fixture(scope="module")
def drive(cluster, tmp_path_factory):
    def call(function, *arguments):
        folder = tmp_path_factory.mktemp(function)
        (folder / "arguments").write_bytes(pickle.dumps(arguments))
        driver = Path(__file__).with_name("driver.py")
        line = cluster.command(sys.executable, driver, function, folder)
        subprocess.run(line, check=True, timeout=SECONDS)
        return pickle.loads((folder / "result").read_bytes())

    return call


@pytest.fixture(scope="module")
def batches(tokenize):
    return [tokenize([TEXTS[i] for i in part]) | {"id": part} for part in np.split(IDS, 12)]


@pytest.fixture(scope="module")
def from_ray_data(drive, model, batches):
    """The results for two tests, which share a driver because it is slow to start."""
    nodes, inputs = [support.node("Neg", "ids", "y")], {"ids": (np.int64, ["batch", 3])}
    negation = support.make_model(nodes, inputs, "y").SerializeToString()
    manuals = snippet("docs/ray.md python"), negation, [{"ids": [1, 2, 3]}, {"ids": [4, 5, 6]}]
    return drive("use_ray_data", (model, batches, len(IDS) // 2), manuals)


@pytest.mark.parametrize("node", [0, 1])
def test_a_node_has_a_route_only_to_the_other(cluster, node):
    routes = json.loads(subprocess.check_output(cluster.command("ip", "-json", "route", node=node)))
    assert [(route["dst"], route["prefsrc"]) for route in routes] == [
        ("10.99.0.0/30", ray_cluster.HOSTS[node])
    ]


def test_the_manuals_example(from_ray_data):
    _, rows = from_ray_data
    assert [list(row["y"]) for row in rows] == [[-1, -2, -3], [-4, -5, -6]]


def test_every_row_is_the_single_processs_though_an_actor_is_killed(from_ray_data, model, batches):
    (rows, killed), _ = from_ray_data
    rows.sort(key=lambda row: row["id"])
    assert [row["id"] for row in rows] == list(IDS)
    session = opgraph.InferenceSession(model)
    for batch in batches:
        part = batch.pop("id")
        states = np.stack([rows[i]["last_hidden_state"] for i in part])
        assert_same_bits({"states": states}, {"states": session.run(None, batch)[0]})
    assert rows[len(IDS) // 2]["pid"] != killed

    assert len({row["pid"] for row in rows}) >= 3
    files = {(row["host"], row["file"]) for row in rows}
    assert sorted(host for host, _ in files) == list(ray_cluster.HOSTS)
    # Weights that an actor packs for itself would leave its mapping. The six layers have 42 MB.
    assert min(row["resident"] for row in rows) > 42e6


def test_a_session_travels_and_threads_follow_the_cpus(drive):
    digits = ROOT / "examples" / "digits"
    feed = {"images": np.load(digits / "inputs" / "images.npy")}
    answers = drive("run_elsewhere", digits / "model.onnx", feed, ray_cluster.HOSTS[1])
    [expected] = run_onnxruntime(digits / "model.onnx", feed).values()
    for ([scores], host, threads), cpus in zip(answers, [2, 1], strict=True):
        assert_close(scores, expected)
        assert (host, threads) == (ray_cluster.HOSTS[1], cpus)


def test_the_example_embeds_a_parquet_file(cluster, embeddings, tmp_path):
    pq.write_table(pa.table({"id": range(len(TEXTS)), "text": TEXTS}), tmp_path / "texts.parquet")
    arguments = tmp_path / "texts.parquet", tmp_path / "out", f"--address={ray_cluster.ADDRESS}"
    line = cluster.command(sys.executable, EXAMPLES / "embed.py", *arguments)
    subprocess.run(line, check=True, timeout=SECONDS)
    table = pq.read_table(tmp_path / "out").sort_by("id")
    assert table["text"].to_pylist() == TEXTS
    assert_close(np.float32(table["embedding"].to_pylist()), embeddings)


def test_the_example_serves_in_batches(cluster, drive, embeddings):
    """It comes last, since the server runs until the cluster ends."""
    line = cluster.command(sys.executable, EXAMPLES / "serve.py", "--address", ray_cluster.ADDRESS)
    with subprocess.Popen(line) as entrance:
        try:
            answers = drive("ask_server", TEXTS[:24])
        finally:
            entrance.kill()
    assert_close(np.float32([answer["embedding"] for answer in answers]), embeddings[:24])
    assert max(answer["batch_size"] for answer in answers) > 1
