from __future__ import annotations

import uuid
from collections.abc import Sequence
from typing import Any, Self

from numpy.typing import NDArray

from tercet import _convert, _native
from tercet._types import Feed, JointTerms, ModelInfo, NodeArg, Report

Arrays = list[NDArray[Any]]


class InferenceSession:
    """A deployed model, from `Client.deploy` or `Client.session`. Thread-safe."""

    def __init__(self, client: _native.Client, info: ModelInfo) -> None:
        self._client = client
        self.info = info

    def get_inputs(self) -> list[NodeArg]:
        return self.info.inputs

    def get_outputs(self) -> list[NodeArg]:
        return self.info.outputs

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        *,
        timeout: float | None = None,
    ) -> Arrays:
        """Computes the named outputs, or with None all of them, in the model's order."""
        return self.run_with_report(output_names, input_feed, timeout=timeout)[0]

    def run_with_report(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        *,
        timeout: float | None = None,
    ) -> tuple[Arrays, Report]:
        return self._run(output_names, input_feed, timeout)

    def run_joint(
        self, terms: JointTerms, input_feed: Feed | None = None, *, timeout: float | None = None
    ) -> dict[str, NDArray[Any]]:
        """Supplies this client's parts, waits for the others, and returns what it may receive."""
        feed, joint = _convert.tensors(input_feed or {}), _convert.joint_terms(terms)
        outputs, _ = self._client.infer(self.info.name, feed, [], timeout, "", False, joint)
        return {name: _convert.array(tensor) for name, tensor in outputs}

    def stateful(self, session_id: str | None = None) -> StatefulSession:
        """A session whose state stays at the parties. A known id resumes it."""
        return StatefulSession(self, session_id or uuid.uuid4().hex)

    def _run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        timeout: float | None,
        session_id: str = "",
        read_only: bool = False,
    ) -> tuple[Arrays, Report]:
        fetch, feed = _convert.names(output_names), _convert.tensors(input_feed)
        outputs, report = self._client.infer(
            self.info.name, feed, list(dict.fromkeys(fetch)), timeout, session_id, read_only, None
        )
        by_name = dict(outputs)
        return [_convert.array(by_name[name]) for name in fetch or by_name], Report(*report)


class StatefulSession:
    """Jobs that share state. As a context manager, it frees the state on leaving."""

    def __init__(self, model: InferenceSession, session_id: str) -> None:
        self._model = model
        self.id = session_id

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        *,
        read_only: bool = False,
        timeout: float | None = None,
    ) -> Arrays:
        """Runs one job. With `read_only`, the state does not advance."""
        return self._model._run(output_names, input_feed, timeout, self.id, read_only)[0]

    def run_with_report(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        *,
        read_only: bool = False,
        timeout: float | None = None,
    ) -> tuple[Arrays, Report]:
        return self._model._run(output_names, input_feed, timeout, self.id, read_only)

    def end(self) -> None:
        """Frees the state, so that this id starts afresh."""
        self._model._client.end_session(self._model.info.name, self.id)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.end()
