from __future__ import annotations

import uuid
import weakref
from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple, Self, Unpack

from numpy.typing import NDArray

from tercet import _convert, _generation, _native, _tables
from tercet._errors import RefusedError
from tercet._types import Feed, GenerateOptions, JointResult, JointTerms, ModelInfo, NodeArg, Report

Arrays = list[NDArray[Any]]
Tokens = Generator[int, None, None]


class _Answer(NamedTuple):
    arrays: Arrays
    report: Report
    overflows: dict[int, str]


class InferenceSession:
    """A deployed model, from `Client.deploy` or `Client.session`. Thread-safe."""

    def __init__(self, client: _native.Client, info: ModelInfo, version: str | None = None) -> None:
        self._client = client
        self._version = version
        self.info = info
        self.last_report: Report | None = None  # Of the latest call of `generate` to end.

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
        return self._run(output_names, input_feed, timeout).arrays

    def run_with_report(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        *,
        timeout: float | None = None,
    ) -> tuple[Arrays, Report]:
        return self._run(output_names, input_feed, timeout)[:2]

    def run_good_rows(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        *,
        timeout: float | None = None,
    ) -> tuple[Arrays, dict[int, str]]:
        """As `run`, but rows that overflow hold zeros and raise nothing.

        Also returns those rows, each with its cause. The row -1 stands for the whole job.
        """
        answer = self._run(output_names, input_feed, timeout, keep_good_rows=True)
        return answer.arrays, answer.overflows

    def run_joint(
        self, terms: JointTerms, input_feed: Feed | None = None, *, timeout: float | None = None
    ) -> JointResult:
        """Supplies this client's parts, waits for the others, and returns what it may receive.

        It runs only on the version of the model that `info` describes.
        """
        options = _native.InferOptions()
        options.joint = _convert.joint_terms(terms)
        options.version = self._version or self.info.version
        feed = _convert.tensors(
            {} if input_feed is None else input_feed, self.info.inputs, in_part=True
        )
        result = self._client.infer(self.info.name, feed, options, timeout)
        _convert.warn(result["warnings"], depth=1)
        return _convert.joint_result(result)

    def generate(self, input_feed: Feed, **options: Unpack[GenerateOptions]) -> Tokens:
        """Yields tokens as the parties make them. The model's end token, if it comes, is the last.

        The feed holds the prompt, or the encoder's input. To stop, close or drop the generator.
        """
        return self._generate(input_feed, options, _generation.native_options(options))

    def stateful(self, session_id: str | None = None) -> StatefulSession:
        """A session whose state stays at the parties. A known id resumes it."""
        return StatefulSession(self, uuid.uuid4().hex if session_id is None else session_id)

    def _generate(
        self,
        input_feed: Feed,
        options: GenerateOptions,
        native: _native.GenerateOptions,
        ended: Callable[[_native.Generation], None] = lambda job: None,
    ) -> Tokens:
        native.version = self._version or ""
        feed, timeout = _convert.tensors(input_feed), options.get("timeout")
        job = _native.Generation(self._client, self.info.name, feed, native, timeout)

        def record() -> None:
            self.last_report = Report(*job.report)
            ended(job)

        return _generation.tokens(job, record)

    def _run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        timeout: float | None,
        session_id: str = "",
        read_only: bool = False,
        keep_good_rows: bool = False,
    ) -> _Answer:
        fetch = _convert.names(output_names)
        options = _native.InferOptions()
        options.fetch = list(dict.fromkeys(fetch))
        options.session, options.read_only = session_id, read_only
        options.keep_good_rows, options.version = keep_good_rows, self._version or ""
        info = self.info
        if _tables.has_tables(input_feed):  # A new version may want other columns.
            info = _convert.model_info(self._client.describe(info.name, timeout))
            if any(wanted.columns for wanted in info.inputs):
                options.version = self._version or info.version
        feed = _convert.tensors(input_feed, info.inputs)
        result = self._client.infer(info.name, feed, options, timeout)
        _convert.warn(result["warnings"], depth=2)
        by_name = dict(result["outputs"])
        arrays = [_convert.array(by_name[name]) for name in fetch or by_name]
        return _Answer(arrays, Report(*result["report"]), dict(result["overflows"]))


class StatefulSession:
    """Jobs that share state. As a context manager, it frees the state on leaving."""

    def __init__(self, model: InferenceSession, session_id: str) -> None:
        if not session_id:
            raise RefusedError("the session's id is empty; give one, or None for a new session")
        self._model = model
        self.id = session_id
        self.length = 0  # The conversation's tokens, as this object's latest `generate` left it.
        self.last_report: Report | None = None
        self._answer: Callable[[], Tokens | None] = lambda: None

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        *,
        read_only: bool = False,
        timeout: float | None = None,
    ) -> Arrays:
        """Runs one job. With `read_only`, the state does not advance."""
        return self._model._run(output_names, input_feed, timeout, self.id, read_only).arrays

    def run_with_report(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        *,
        read_only: bool = False,
        timeout: float | None = None,
    ) -> tuple[Arrays, Report]:
        return self._model._run(output_names, input_feed, timeout, self.id, read_only)[:2]

    def generate(
        self,
        input_feed: Feed,
        *,
        keep: int | None = None,
        read_only: bool = False,
        **options: Unpack[GenerateOptions],
    ) -> Tokens:
        """Adds the feed's tokens to the conversation, and then each token that it yields.

        With `keep`, it first goes back to that `length`. An answer that is still open is ended.
        """
        self._close_answer()
        native = _generation.native_options(options)
        native.session, native.keep, native.read_only = self.id, keep, read_only

        def ended(job: _native.Generation) -> None:
            self.last_report = Report(*job.report)
            if job.length is not None and not read_only:
                self.length = job.length

        tokens = self._model._generate(input_feed, options, native, ended)
        self._answer = weakref.ref(tokens)
        return tokens

    def _close_answer(self) -> None:
        if (tokens := self._answer()) is not None:
            tokens.close()

    def end(self, *, timeout: float | None = None) -> None:
        """Frees the state, so that this id starts afresh."""
        self._close_answer()
        self.length = 0
        self._model._client.end_session(self._model.info.name, self.id, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.end()
