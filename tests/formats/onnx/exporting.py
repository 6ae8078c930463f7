"""Exporting models, and checking the results."""

import onnx

import support


def export(folder, model, *options):
    """The path of a model's export, which has passed the full check and has no opaque node."""
    if isinstance(model, onnx.ModelProto):
        model = model.SerializeToString()
    if isinstance(model, bytes):
        (folder / "source").write_bytes(model)
        model = folder / "source"
    exported = folder / "exported.onnx"
    process = support.command("convert", model, exported, *options)
    assert process.returncode == 0 and "opaque" not in process.stderr, process.stderr
    onnx.checker.check_model(exported, full_check=True)
    return exported


def op_types(path):
    return [node.op_type for node in onnx.load(path).graph.node]
