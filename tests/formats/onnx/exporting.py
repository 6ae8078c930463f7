"""Exporting models, and checking the results."""

import onnx

import support


def export(folder, model, *options):
    """The path of a model's export, which has passed the full check. Takes a path or a model."""
    if isinstance(model, onnx.ModelProto):
        onnx.save(model, folder / "source.onnx")
        model = folder / "source.onnx"
    exported = support.convert(model, folder / "exported.onnx", *options)
    onnx.checker.check_model(exported, full_check=True)
    return exported
