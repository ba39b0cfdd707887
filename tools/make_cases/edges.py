"""Writes tests/cases/edges: python -m tools.make_cases.edges OUT_DIR"""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper
from onnx.helper import make_node as node

Arrays = dict[str, np.ndarray]
RNG = np.random.default_rng(0)


def f32(values: object) -> np.ndarray:
    return np.asarray(values, dtype=np.float32)


def i64(values: object) -> np.ndarray:
    return np.asarray(values, dtype=np.int64)


def normal(*shape: int, scale: float = 1.0) -> np.ndarray:
    return f32(RNG.normal(0, scale, shape))


def write(
    folder: Path,
    nodes: list[onnx.NodeProto],
    inputs: Arrays,
    outputs: list[str],
    weights: Arrays | None = None,
    refused: str = "",
    opset: int = 20,
) -> None:
    declared = [
        helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for n, a in inputs.items()
    ]
    graph = helper.make_graph(
        nodes,
        folder.name,
        declared,
        [helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, None) for n in outputs],
        [numpy_helper.from_array(a, n) for n, a in (weights or {}).items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)
    (folder / "inputs").mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    for name, array in inputs.items():
        np.save(folder / "inputs" / f"{name}.npy", array)
    if refused:
        (folder / "refused.txt").write_text(refused + "\n")
        return
    (folder / "expected").mkdir(exist_ok=True)
    results = ort.InferenceSession(model.SerializeToString()).run(outputs, inputs)
    for name, array in zip(outputs, results, strict=True):
        np.save(folder / "expected" / f"{name}.npy", array)


def graph_cases(out: Path) -> None:
    x = {"x": normal(4, 12)}
    write(out / "graph_same_input_twice", [node("Mul", ["x", "x"], ["y"])], x, ["y"])
    write(
        out / "graph_early_output",
        [node("Relu", ["x"], ["a"]), node("Neg", ["a"], ["b"]), node("Add", ["b", "x"], ["c"])],
        x,
        ["a", "c"],
    )
    write(
        out / "graph_unsorted_split",
        [
            node("Sub", ["a", "c"], ["y"]),
            node("Split", ["x"], ["a", "b", "c"], axis=1, num_outputs=3),
        ],
        x,
        ["y"],
    )
    write(
        out / "graph_dropout_and_dead_branch",
        [
            node("Dropout", ["x", "ratio"], ["kept", "mask"]),
            node("NonZero", ["x"], ["unused"]),
            node("Identity", ["b"], ["bias"]),
            node("Gemm", ["kept", "w", "bias"], ["y"], transB=1),
        ],
        x,
        ["y"],
        {"ratio": f32(0.5), "w": normal(5, 12), "b": normal(5)},
    )
    cycle = [
        node("Add", ["x", "y"], ["a"], name="first"),
        node("Relu", ["a"], ["y"], name="second"),
    ]
    write(out / "graph_cycle", cycle, x, ["y"], refused="cycle")
    write(out / "graph_dangling", [node("Add", ["x", "ghost"], ["y"])], x, ["y"], refused="ghost")
    write(
        out / "graph_unknown_op", [node("Frobnicate", ["x"], ["y"])], x, ["y"], refused="Frobnicate"
    )
    relu = [node("Relu", ["reading"], ["y"])]
    write(out / "graph_nan_input", relu, {"reading": f32([1, np.nan])}, ["y"], refused="reading")
    write(out / "graph_huge_input", relu, {"reading": f32([1, 1e30])}, ["y"], refused="reading")


def number_cases(out: Path) -> None:
    divisors = {"small": 0.01, "mid": 666.0, "negative": -666.0, "large": 1e5}
    write(
        out / "number_division",
        [node("Div", [f"a_{k}", f"b_{k}"], [k]) for k in divisors],
        {f"a_{k}": f32(v) * f32([3, -7, 0.5]) for k, v in divisors.items()}
        | {f"b_{k}": f32([v] * 3) for k, v in divisors.items()},
        list(divisors),
    )
    unary = ["Erf", "Gelu", "Tanh", "Sigmoid"]
    write(
        out / "number_saturation",
        [node(op, ["x"], [op.lower()]) for op in unary],
        {"x": f32(np.linspace(-50, 50, 2001))},
        [op.lower() for op in unary],
    )
    write(
        out / "number_exp",
        [node("Exp", ["x"], ["y"])],
        {"x": f32([-1e4, -600, -20.4, -5, 0, 1])},
        ["y"],
    )
    fills = {"small": -1e4, "large": -1e9, "lowest": np.finfo(np.float32).min, "infinite": -np.inf}
    write(
        out / "number_softmax_masks",
        [
            step
            for k in fills
            for step in (
                node("Where", ["keep", "zero", f"fill_{k}"], [f"bias_{k}"]),
                node("Add", ["x", f"bias_{k}"], [f"scores_{k}"]),
                node("Softmax", [f"scores_{k}"], [k]),
            )
        ],
        {"x": normal(8, 16, scale=10), "keep": np.arange(16) < np.arange(2, 18, 2)[:, None]},
        list(fills),
        {"zero": f32(0)} | {f"fill_{k}": f32(v) for k, v in fills.items()},
    )
    write(
        out / "number_layernorm_variances",
        [node("LayerNormalization", ["x", "gain", "bias"], ["y"], epsilon=1e-12)],
        {"x": normal(5, 768) * f32([0, 0.02, 1, 14, 300])[:, None]},
        ["y"],
        {"gain": 1 + normal(768, scale=0.1), "bias": normal(768, scale=0.1)},
    )
    write(
        out / "number_secret_ids",
        [node("Gather", ["table", "ids"], ["y"])],
        {"ids": i64([[0, 12, 5], [-1, 7, 7]])},
        ["y"],
        {"table": normal(13, 4)},
    )


if __name__ == "__main__":
    ort.set_default_logger_severity(3)
    graph_cases(Path(sys.argv[1]))
    number_cases(Path(sys.argv[1]))
