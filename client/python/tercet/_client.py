from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Self, Unpack

from tercet import _convert, _native
from tercet._errors import RefusedError
from tercet._programs import program
from tercet._session import InferenceSession
from tercet._types import FilePath, ModelInfo, ModelOptions, PartyStatus


class Client:
    """One identity's connection to the parties. Thread-safe; make it after any fork."""

    def __init__(self, config: FilePath | None = None) -> None:
        """`config` is a client.pbtxt; by default, the one that TERCET_CONFIG names."""
        config = config or os.environ.get("TERCET_CONFIG")
        if not config:
            raise RefusedError("give the path of a client.pbtxt, or set TERCET_CONFIG")
        self._client = _native.Client(config)

    @property
    def name(self) -> str:
        return self._client.name

    def deploy(
        self,
        model: FilePath | bytes,
        name: str = "model",
        *,
        replace: bool = False,
        allow: Sequence[str] = (),
        allow_all: bool = False,
        timeout: float | None = None,
        **options: Unpack[ModelOptions],
    ) -> InferenceSession:
        """Secret-shares an ONNX model. With `allow`, only those clients may query it.

        A replaced model keeps its list, unless `allow_all` lifts it. Warns of whatever the model
        reveals that the one before did not, and of fitted numbers that the parties can see.
        """
        with _convert.model_file(model) as path:
            native, allowed = _convert.model_options(options, path), _convert.names(allow)
            info = self._client.deploy(name, path, native, replace, allowed, allow_all, timeout)
        _convert.warn(info["warnings"], depth=1)
        return InferenceSession(self._client, _convert.model_info(info))

    def session(
        self, name: str, *, version: str | None = None, timeout: float | None = None
    ) -> InferenceSession:
        """A model that is already deployed. With `version`, jobs run on no other."""
        if version == "":
            raise RefusedError("the version is empty; give one as `models` lists it, or None")
        info = self._client.describe(name, timeout)
        return InferenceSession(self._client, _convert.model_info(info), version)

    def undeploy(self, name: str, *, timeout: float | None = None) -> None:
        self._client.undeploy(name, timeout)

    def models(self, *, timeout: float | None = None) -> list[ModelInfo]:
        """The models that this identity owns or may query."""
        return [_convert.model_info(info) for info in self._client.models(timeout)]

    def status(self, *, timeout: float | None = None) -> list[list[PartyStatus]]:
        """The three or four parties of each group."""
        return [[PartyStatus(**party) for party in trio] for trio in self._client.status(timeout)]


class LocalParties:
    """Party processes on this machine with throwaway keys, for trials and tests."""

    def __init__(
        self,
        clients: Sequence[str] = ("client",),
        *,
        threads: int = 0,
        link: str = "loopback",
        parties: int = 3,
    ) -> None:
        """`threads` is for each party's kernels; 0 leaves it to the party.

        `link`, such as "10ms,1Gbit", is what they plan for. It shapes no traffic.
        Four `parties` catch one that cheats.
        """
        self._trio: _native.LocalTrio | None = _native.LocalTrio(
            program("tercet-party"), threads, _convert.names(clients), link, parties
        )
        self.owner = self.client("owner")

    def config(self, identity: str = "client") -> Path:
        if self._trio is None:
            raise RefusedError("these parties have been stopped")
        return self._trio.config(identity)

    def client(self, identity: str = "client") -> Client:
        return Client(self.config(identity))

    def close(self) -> None:
        """Stops the parties and removes their files."""
        if self._trio is not None:
            self._trio.stop()
        self._trio = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
