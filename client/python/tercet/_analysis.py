"""Studying a model in the clear, with no parties."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from tercet import _convert, _native
from tercet._types import Feed, FilePath, ModelOptions


def check(
    model: FilePath | bytes,
    input_feed: Feed,
    *,
    tolerance: float | None = None,
    link: str = "loopback",
    parties: int = 3,
    **options: Unpack[ModelOptions],
) -> dict[str, Any]:
    """Runs the model in float and in fixed point, and returns what `tercet check --json` prints.

    "ok" is false if a value overflows or the error passes the tolerance; "problem" then says why.
    """
    with _convert.model_file(model) as path:
        native = _convert.model_options(options, path)
        (feed,) = _convert.local_tensors([input_feed], path, native)
        return dict(json.loads(_native.check(path, native, feed, tolerance, link, parties)))


def inspect(
    model: FilePath | bytes,
    shapes: Mapping[str, Sequence[int]] | None = None,
    *,
    link: str = "loopback",
    parties: int = 3,
    **options: Unpack[ModelOptions],
) -> dict[str, Any]:
    """What the parties will see and what a job will cost, as `tercet inspect --json` prints it."""
    with _convert.model_file(model) as path:
        native = _convert.model_options(options, path)
        return dict(json.loads(_native.inspect(path, native, dict(shapes or {}), link, parties)))
