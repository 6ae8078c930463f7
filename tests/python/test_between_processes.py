"""Sessions that are pickled, and sessions that map their weights from one file."""

import copy
import gc
import multiprocessing
import os
import pickle
import tempfile

import numpy as np
import onnx
import pytest

import opgraph
from opgraph._sharing import open_shared
from support import assert_close, make_model, node, random

X, W = random(5, 64), random(64, 32)
OPTIONS = opgraph.SessionOptions()


def product(w=W, shape=("batch", 64)):
    return make_model([node("MatMul", "x w", "y")], {"x": (np.float32, shape)}, ["y"], {"w": w})


def result_of(session):
    return session.run(None, {"x": X})[0]


def test_a_pickle_needs_none_of_the_models_files(tmp_path):
    model = product()
    onnx.helper.set_model_props(model, {"author": "a test"})
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True)
    session = opgraph.InferenceSession(tmp_path / "model.onnx")
    for path in tmp_path.iterdir():
        path.unlink()
    again = pickle.loads(pickle.dumps(session))
    assert_close(result_of(again), X @ W)
    assert again.get_inputs() == session.get_inputs()
    assert again.get_modelmeta() == session.get_modelmeta()


def test_a_pickle_has_the_options_that_the_session_was_opened_with(tmp_path):
    options = opgraph.SessionOptions(precision="bf16", intra_op_num_threads=1)
    options.optimized_model_filepath = tmp_path / "optimized.onnx"
    session = opgraph.InferenceSession(product().SerializeToString(), options)
    (tmp_path / "optimized.onnx").unlink()
    options.precision = "f32"
    options.add_free_dimension_override_by_name("batch", 1)
    again = pickle.loads(pickle.dumps(session))
    assert np.array_equal(result_of(again), result_of(session))
    assert again.get_session_options().precision == "bf16"
    assert list(tmp_path.iterdir()) == []


class Labelled(opgraph.InferenceSession):
    def __init__(self, label):
        super().__init__(product().SerializeToString())
        self.label = label


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_subclass_keeps_its_attributes(duplicate):
    again = duplicate(Labelled("first"))
    assert (type(again), again.label) == (Labelled, "first")
    assert_close(result_of(again), X @ W)


def test_a_session_goes_to_another_process():
    session = opgraph.InferenceSession(product().SerializeToString())
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_close(pool.apply(session.run, (None, {"x": X}))[0], X @ W)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / f"opgraph-{os.getuid()}"


@pytest.mark.parametrize("shape", [("batch", 64), ("batch", "width"), None], ids=str)
def test_a_shared_file_lasts_while_it_is_used(folder, shape):
    """The last two shapes cannot be packed ahead of time."""
    model = product(shape=shape).SerializeToString()
    sessions = [open_shared(model, OPTIONS) for _ in range(2)]
    [first] = folder.iterdir()
    assert (first.stat().st_size > 2 * W.nbytes) == (shape == ("batch", 64))
    assert_close(result_of(sessions.pop()), X @ W)

    sessions.append(open_shared(product(2 * W).SerializeToString(), OPTIONS))
    assert len(list(folder.iterdir())) == 2
    assert_close(result_of(sessions[1]), X @ (2 * W))

    sessions.clear()
    gc.collect()
    open_shared(product(3 * W).SerializeToString(), OPTIONS)
    assert len(list(folder.iterdir())) == 1
    assert not first.exists()


def test_a_model_that_is_replaced_is_shared_anew(folder, tmp_path):
    path, sessions = tmp_path / "model.onnx", []
    for factor in (1, 2):
        opgraph.Graph.load(product(factor * W).SerializeToString()).save(path)
        sessions.append(open_shared(path, OPTIONS))
    assert_close([result_of(each) for each in sessions], np.stack([X @ W, X @ (2 * W)]))


def test_a_folder_that_others_may_write_to_is_refused(folder):
    folder.mkdir()
    folder.chmod(0o777)
    with pytest.raises(opgraph.FileError, match="only this user"):
        open_shared(product().SerializeToString(), OPTIONS)
