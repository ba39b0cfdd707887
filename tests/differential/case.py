"""One model with one input, and the numbers that go into it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import onnx

from tercet import ModelOptions

T = TypeVar("T")
Rng = np.random.Generator

# (scale, width). The first is the default.
FORMATS = [(16, 40), (20, 39), (12, 47)]
ODD_CELLS = [-999.0, -999.0, 9999.0, 0.0, -1.0, 1e-6, 1e5]


@dataclass(frozen=True)
class Case:
    kind: str
    model: onnx.ModelProto
    x: np.ndarray
    options: ModelOptions
    # An input's outputs without float32's rounding, for where that is all that onnxruntime's show.
    in_float64: Callable[[np.ndarray], list[np.ndarray]]
    link: str = "loopback"  # That the parties plan for.
    parties: int = 3


def pick(rng: Rng, choices: Sequence[T]) -> T:
    return choices[int(rng.integers(len(choices)))]


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_format(rng: Rng) -> tuple[ModelOptions, float]:
    """A number format, and nearly the largest value that it holds."""
    scale, width = FORMATS[0] if rng.random() < 0.85 else pick(rng, FORMATS[1:])
    return {"scale": scale, "width": width}, 0.999 * 2.0 ** (width - 2 - scale)


def draw_magnitude(rng: Rng, top: float) -> float:
    """Half are ordinary, and half anything from 1e-6 to the top of the format."""
    return log_uniform(rng, 0.3, 30) if rng.random() < 0.5 else log_uniform(rng, 1e-6, top)


def spoil(rng: Rng, x: np.ndarray, top: float, ties: Sequence[float]) -> np.ndarray:
    """Sometimes adds odd cells, and cells that equal each other or one of `ties`."""
    x = x.copy()
    if rng.random() < 0.3:
        for _ in range(rng.integers(1, 3)):
            x.flat[rng.integers(x.size)] = pick(rng, [*ODD_CELLS, top, -top])
    if rng.random() < 0.4:
        for row in x:
            row[rng.integers(row.size)] = pick(rng, ties if ties and rng.random() < 0.5 else row)
    return x.clip(-top, top).astype(np.float32)
