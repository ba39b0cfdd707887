"""Exporting a model as a case folder, checked against the framework that it came from."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
import skl2onnx
import torch
from sklearn.base import is_classifier
from sklearn.model_selection import train_test_split
from torch import Tensor, nn

SEED = 0
LEGACY_OPSET = 14
STACK_TRACE_KEY = "pkg.torch.onnx.stack_trace"

Axes = Mapping[int, str]  # Dynamic axes of a tensor: position -> name.
BATCH: Axes = {0: "batch"}
BATCH_AND_SEQUENCE: Axes = {0: "batch", 1: "sequence"}


def walk(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """Yield the nodes, and those of their subgraphs (If, Loop, Scan)."""
    for node in nodes:
        yield node
        for attribute in node.attribute:
            for graph in (attribute.g, *attribute.graphs):
                yield from walk(graph.node)


def strip_stack_traces(path: Path) -> None:
    """Drop the stack traces, which hold this machine's paths. Change nothing else."""
    model = onnx.load(path, load_external_data=False)
    for body in (model.graph, *model.functions):
        for node in walk(body.node):
            for index in reversed(range(len(node.metadata_props))):
                if node.metadata_props[index].key == STACK_TRACE_KEY:
                    del node.metadata_props[index]
    data = model.SerializeToString()
    for folder in (Path(sys.prefix), Path(__file__).parent, path.parent):
        if bytes(folder.resolve()) in data:
            raise RuntimeError(f"{path} still mentions {folder}")
    path.write_bytes(data)


def as_array(value: Any) -> np.ndarray:
    """Turn an onnxruntime output into an array, ZipMap's list of dicts included."""
    if isinstance(value, list):
        return np.array([[row[key] for key in sorted(row)] for row in value], np.float32)
    return value


def record(
    folder: Path,
    inputs: Mapping[str, np.ndarray],
    reference: Sequence[np.ndarray],
    labels: np.ndarray | None,
) -> None:
    """Run the folder's model, compare with the source framework, and save the arrays."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    # The graph as written, not onnxruntime's fused rewrite of it.
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    outputs = dict(zip(names, map(as_array, session.run(names, dict(inputs))), strict=True))
    for (name, got), want in zip(outputs.items(), reference, strict=True):
        tolerance = 1e-4 * max(1.0, float(np.abs(want).max()))
        np.testing.assert_allclose(got.reshape(want.shape), want, atol=tolerance, err_msg=name)
    for subfolder, arrays in (("inputs", inputs), ("expected", outputs)):
        (folder / subfolder).mkdir()
        for name, array in arrays.items():
            np.save(folder / subfolder / f"{name}.npy", np.ascontiguousarray(array))
    if labels is not None:
        np.save(folder / "labels.npy", labels)


def export_torch(
    folder: Path,
    model: nn.Module,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str] = ("logits",),
    *,
    axes: Axes | None = None,
    labels: Tensor | None = None,
    legacy: bool = False,
) -> None:
    """Export with torch.onnx.export's defaults. `axes` are dynamic on every input."""
    model.eval()
    args = tuple(inputs.values())
    with torch.no_grad():
        result = model(*args)
    reference = [t.numpy() for t in (result if isinstance(result, tuple) else (result,))]

    options: dict[str, Any] = {}
    if legacy:
        options.update(dynamo=False, opset_version=LEGACY_OPSET)
        if axes:
            options["dynamic_axes"] = {name: dict(axes) for name in inputs}
            options["dynamic_axes"].update({name: dict(BATCH) for name in outputs})
    elif axes:
        options["dynamic_shapes"] = tuple(dict(axes) for _ in inputs)
    path = folder / "model.onnx"
    torch.onnx.export(
        model, args, path, input_names=list(inputs), output_names=list(outputs), **options
    )
    strip_stack_traces(path)
    arrays = {name: tensor.numpy() for name, tensor in inputs.items()}
    record(folder, arrays, reference, None if labels is None else labels.numpy())


def export_sklearn(folder: Path, model: Any, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Fit on 3/4 of the rows, export with skl2onnx's defaults, and return the test rows."""
    x_train, x_test, y_train, y_test = train_test_split(x.astype(np.float32), y, random_state=SEED)
    x_test, y_test = x_test[:128], y_test[:128]
    model.fit(x_train, y_train)
    onnx.save(skl2onnx.to_onnx(model, x_train[:1]), folder / "model.onnx")
    reference = [model.predict(x_test)]
    if is_classifier(model):
        has_probabilities = hasattr(model, "predict_proba")
        scores = model.predict_proba if has_probabilities else model.decision_function
        reference.append(scores(x_test))
    record(folder, {"X": x_test}, reference, y_test)
    return x_test
