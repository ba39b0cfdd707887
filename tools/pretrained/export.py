"""Exports pretrained models as case folders: python -m tools.pretrained.export [NAME...]

NAME/model.onnx           as torch.onnx.export writes it
NAME/inputs, expected     one row, and onnxruntime's result for it
NAME/batch/inputs, ...    the same for all the samples
NAME/calibration          other samples
"""

from __future__ import annotations

import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnxruntime
import timm
import torch
import transformers

from tools.pretrained import samples
from tools.pretrained.catalogue import MODELS, Pretrained, cache

Inputs = dict[str, torch.Tensor]


def load(entry: Pretrained) -> tuple[torch.nn.Module, Inputs, Inputs]:
    """The model, its samples and its calibration samples."""
    if entry.data == "timm":
        model = timm.create_model(f"hf_hub:{entry.repository}", pretrained=True)
        transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
        photographs = samples.photographs(), samples.calibration_photographs()
        measured, calibration = ({"x": torch.stack([transform(p) for p in s])} for s in photographs)
        return model, measured, calibration

    model = getattr(transformers, entry.loader).from_pretrained(entry.repository)
    model.config.use_cache = False
    if entry.data == "images":
        process = transformers.AutoImageProcessor.from_pretrained(entry.repository)
        photographs = samples.photographs(), samples.calibration_photographs()
        measured, calibration = (dict(process(s, return_tensors="pt")) for s in photographs)
        return model, measured, calibration

    tokenize = transformers.AutoTokenizer.from_pretrained(entry.repository)
    tokenize.pad_token = tokenize.pad_token or tokenize.eos_token
    texts = samples.SENTENCES, samples.CALIBRATION_SENTENCES
    if entry.data == "passage":
        texts = [samples.PASSAGE], [samples.CALIBRATION_PASSAGE]
    measured, calibration = (
        dict(tokenize(s, padding=True, truncation=True, max_length=128, return_tensors="pt"))
        for s in texts
    )
    return model, measured, calibration


def save(folder: Path, arrays: Mapping[str, np.ndarray]) -> None:
    folder.mkdir(parents=True)
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)


def export(entry: Pretrained, folder: Path) -> None:
    model, inputs, calibration = load(entry)
    axes = {"sentences": {0: "batch", 1: "sequence"}, "passage": None}.get(entry.data, {0: "batch"})
    torch.onnx.export(
        model.eval(),
        (),
        folder / "model.onnx",
        kwargs=inputs,
        output_names=list(entry.outputs),
        dynamic_shapes=dict.fromkeys(inputs, axes) if axes else None,
        verbose=False,
    )
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    for case, rows in ((folder, slice(1)), (folder / "batch", slice(None))):
        arrays = {name: tensor[rows].numpy() for name, tensor in inputs.items()}
        expected = dict(zip(entry.outputs, session.run(entry.outputs, arrays), strict=True))
        save(case / "inputs", arrays)
        save(case / "expected", expected)
    save(folder / "calibration", {name: tensor.numpy() for name, tensor in calibration.items()})

    # An exporter's own bug must not pass for the model.
    with torch.no_grad():
        result = model(**inputs)
    reference = (result if isinstance(result, torch.Tensor) else result[0]).numpy()
    tolerance = 1e-3 * np.abs(reference).max()
    np.testing.assert_allclose(expected[entry.outputs[0]], reference, atol=tolerance)


def main() -> None:
    for name in sys.argv[1:] or MODELS:
        folder, partial = cache() / name, cache() / f"{name}.partial"
        if folder.exists():
            continue
        print(f"Exporting {MODELS[name].repository} to {folder}", file=sys.stderr)
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        export(MODELS[name], partial)
        partial.rename(folder)


if __name__ == "__main__":
    main()
