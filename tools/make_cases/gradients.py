"""Writes PyTorch's gradients for three of the model cases, as NAME/explained/{image,gradient}.npy.

    python -m tools.make_cases.gradients

A gradient jumps where a ReLU or a pooling window is tied, so the images get a little noise, and
only those that stay clear of every tie are kept.
"""

from __future__ import annotations

from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor
from torch.nn import functional

from tools.cases import CASES

ROWS = 4
CLEARANCE = 1.5e-4


def forward(graph: onnx.GraphProto, image: Tensor) -> tuple[Tensor, float]:
    """The logits, and how close the nearest tie came."""
    values = {t.name: torch.tensor(numpy_helper.to_array(t)) for t in graph.initializer}
    values["image"] = image
    gaps = []
    for node in graph.node:
        if node.op_type in ("Shape", "Concat"):
            continue
        options = {a.name: helper.get_attribute_value(a) for a in node.attribute}
        x, *rest = (values[name] for name in node.input if name in values)
        match node.op_type:
            case "Conv":
                bias = rest[1] if rest[1:] else None
                y = functional.conv2d(x, rest[0], bias, options["strides"], options["pads"][:2])
            case "Gemm":
                y = functional.linear(x, rest[0], rest[1])
            case "Relu":
                gaps.append(x.abs().min())
                y = functional.relu(x)
            case "MaxPool":
                size, stride, pad = options["kernel_shape"], options["strides"], options["pads"][:2]
                windows = functional.unfold(x.transpose(0, 1), size, 1, pad, stride)
                first, second = windows.topk(2, dim=1).values.unbind(1)
                gaps.append((first - second)[first > 0].min())
                y = functional.max_pool2d(x, size, stride, pad)
            case "Add":
                y = x + rest[0]
            case "ReduceMean":
                y = x.mean((2, 3))
            case "Reshape":
                y = x.flatten(1)
            case other:
                raise ValueError(f"no translation of {other}")
        values[node.output[0]] = y
    return values["logits"], float(torch.stack(gaps).min().detach())


def write(case: Path) -> None:
    graph = onnx.load(case / "model.onnx").graph
    torch.manual_seed(0)
    images, gradients = [], []
    for row in torch.tensor(np.load(case / "inputs/image.npy")[:ROWS]):
        clearance = 0.0
        while clearance < CLEARANCE:
            image = (row[None] + 0.3 * torch.randn(row.shape)).requires_grad_()
            logits, clearance = forward(graph, image)
        images.append(image.detach())
        gradients.append(torch.autograd.grad(logits.max(), image)[0])
    (case / "explained").mkdir(exist_ok=True)
    np.save(case / "explained/image.npy", torch.cat(images).numpy())
    np.save(case / "explained/gradient.npy", torch.cat(gradients).numpy())


if __name__ == "__main__":
    for name in ("mlp_fashion", "lenet_fashion", "resnet_tiny"):
        write(CASES / "models" / name)
