from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tercet._types import FilePath

version: str

class Tensor:
    type: str
    shape: list[int]
    def __init__(self, type: str, shape: Sequence[int], data: bytes, /) -> None: ...
    def strings(self) -> list[str]: ...
    def raw(self) -> bytes: ...

class ModelOptions:
    calibration: list[dict[str, Tensor]]
    column_names: dict[str, list[str]]
    scale: int
    width: int
    from_tensors: list[str]
    to_tensors: list[str]
    reveal_label: bool
    state: list[tuple[str, str]]
    explain: str
    wrt: str
    memory_limit: int
    exact_overflow: bool
    generate: bool
    sampling: bool

class JointPart:
    def __init__(self, client: str, input: str, begin: int, end: int, /) -> None: ...

class JointTerms:
    def __init__(
        self,
        job: str,
        parts: list[JointPart],
        recipients: dict[str, list[str]],
        shapes: dict[str, list[int]],
        /,
    ) -> None: ...

class InferOptions:
    fetch: list[str]
    session: str
    read_only: bool
    joint: JointTerms | None
    keep_good_rows: bool
    version: str

class Client:
    name: str
    def __init__(self, config: FilePath, /) -> None: ...
    def deploy(
        self,
        name: str,
        path: FilePath,
        options: ModelOptions,
        replace: bool,
        allow: list[str],
        allow_all: bool,
        timeout: float | None,
        /,
    ) -> dict[str, Any]: ...
    def undeploy(self, name: str, timeout: float | None, /) -> None: ...
    def describe(self, name: str, timeout: float | None, /) -> dict[str, Any]: ...
    def models(self, timeout: float | None, /) -> list[dict[str, Any]]: ...
    def status(self, timeout: float | None, /) -> list[list[dict[str, Any]]]: ...
    def end_session(self, name: str, session: str, timeout: float | None, /) -> None: ...
    def infer(
        self,
        name: str,
        inputs: dict[str, Tensor],
        options: InferOptions,
        timeout: float | None,
        /,
    ) -> dict[str, Any]: ...

class GenerateOptions:
    max_new_tokens: int | None
    temperature: float
    seed: int | None
    stop_sequences: list[list[int]]
    drafts: int
    session: str
    keep: int | None
    read_only: bool
    version: str

class Generation:
    length: int | None
    report: tuple[float, int, int, int, int]
    def __init__(
        self,
        client: Client,
        model: str,
        inputs: dict[str, Tensor],
        options: GenerateOptions,
        timeout: float | None,
        /,
    ) -> None: ...
    def next(self) -> int | None: ...
    def end(self) -> None: ...

class LocalTrio:
    def __init__(
        self, party: FilePath, threads: int, clients: list[str], link: str, parties: int, /
    ) -> None: ...
    def config(self, identity: str, /) -> Path: ...
    def stop(self) -> None: ...

def inputs_of(path: FilePath, options: ModelOptions, /) -> list[Any]: ...
def check(
    path: FilePath,
    options: ModelOptions,
    inputs: dict[str, Tensor],
    tolerance: float | None,
    link: str,
    parties: int,
    /,
) -> str: ...
def inspect(
    path: FilePath,
    options: ModelOptions,
    shapes: dict[str, Sequence[int]],
    link: str,
    parties: int,
    /,
) -> str: ...
