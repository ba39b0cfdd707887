"""Plain data that goes into and comes out of calls."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

from numpy.typing import ArrayLike

Feed = Mapping[str, ArrayLike]
FilePath = str | os.PathLike[str]


class ModelOptions(TypedDict, total=False):
    """The owner's choices: keyword arguments of `deploy`, `check` and `inspect`."""

    calibrate: Feed | Sequence[Feed]
    scale: int
    width: int
    from_tensors: Sequence[str]
    to_tensors: Sequence[str]
    reveal: Literal["label"]
    state: Mapping[str, str]  # Output to input.
    explain: str
    wrt: str
    memory_limit: int


@dataclass(frozen=True)
class NodeArg:
    """An input or output, described as onnxruntime does."""

    name: str
    type: str | None  # Such as "tensor(float)".
    shape: list[int | str | None] | None


@dataclass(frozen=True)
class ModelInfo:
    name: str
    owner: str
    version: str
    parameters: int
    inputs: list[NodeArg]
    outputs: list[NodeArg]
    rows_independent: bool
    has_state: bool
    problem: str | None  # Why it cannot be served.


@dataclass(frozen=True)
class PartyStatus:
    address: str
    ready: bool
    problem: str | None
    version: str
    models: int
    running_jobs: int
    waiting_jobs: int


@dataclass(frozen=True)
class Report:
    """What one job cost. The fields are those of `tercet infer --report`."""

    seconds: float
    bytes: int
    client_bytes: int
    rounds: int
    peak_share_bytes: int


@dataclass(frozen=True)
class Part:
    """What one client supplies to a joint job: an input, or some columns of it."""

    client: str
    input: str = ""  # May be left out if the model has one.
    columns: range | None = None


@dataclass(frozen=True)
class JointTerms:
    """What every participant of a joint job must state alike."""

    job: str
    parts: Sequence[Part]
    recipients: Mapping[str, Sequence[str] | None]  # By client, its outputs; None for all.
