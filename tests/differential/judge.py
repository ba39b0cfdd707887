"""Serves one case as a deployment would, and says how it went."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

import numpy as np
import onnx
import onnxruntime

import tercet
from tests.differential.case import Case
from tests.differential.graphs import draw_graph
from tests.differential.pipelines import draw_pipeline

# `check` allows 1% of an output's size. It rounds at random as a job does, but not alike, so a job
# gets twice that.
TOLERANCE = 0.02
SMALLEST_SIZE = 0.05
PIPELINE_EVERY = 5


class Outcome(Enum):
    RIGHT = "right"
    RIGHT_IN_FLOAT64 = "right in float64, from which onnxruntime's float32 strays"
    IMPRECISE = "imprecise, and check says so"
    UNDEFINED = "NaN or infinite in onnxruntime, and check says so"
    MODEL_REFUSED = "model refused"
    INPUT_REFUSED = "input refused"
    OVERFLOW_REFUSED = "refused for overflow"
    FALSE_ALARM = "refused for overflow, though every node's output fits"
    SILENT_OVERFLOW = "WRONG: overflows without an error"
    SILENT_ERROR = "WRONG: differs, and check approves"

    @property
    def fails(self) -> bool:
        return self.value.startswith("WRONG")


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    detail: str = ""
    got: Sequence[np.ndarray] = ()


def draw(seed: int) -> Case:
    rng = np.random.default_rng(seed)
    with warnings.catch_warnings(action="ignore"):
        return draw_graph(rng) if seed % PIPELINE_EVERY else draw_pipeline(rng)


def feed_of(case: Case) -> dict[str, np.ndarray]:
    return {case.model.graph.input[0].name: case.x}


def expected_of(case: Case) -> list[np.ndarray]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(case.model.SerializeToString(), options)
    return list(session.run(None, feed_of(case)))


def agrees(got: np.ndarray, expected: np.ndarray) -> bool:
    if got.shape != expected.shape or not np.isfinite(expected).all():
        return False
    if expected.dtype.kind != "f":
        return bool((got == expected).all())
    size = max(float(np.abs(expected).max()), SMALLEST_SIZE)
    return bool(np.abs(got.astype(np.float64) - expected).max() <= TOLERANCE * size)


def check_of(case: Case) -> dict[str, Any]:
    return tercet.check(
        case.model.SerializeToString(),
        feed_of(case),
        link=case.link,
        parties=case.parties,
        **case.options,
    )


def fits_in_float(node: dict[str, Any]) -> bool:
    """Goes by the float reference, which owes nothing to the flag. JSON's infinity is None."""
    return node["magnitude"] is not None and node["magnitude"] <= node["limit"]


def is_finite_inside(case: Case) -> bool:
    """`check` leaves infinities out of a node's magnitude."""
    model = copy.deepcopy(case.model)
    hidden = {name for node in model.graph.node for name in node.output}
    hidden -= {output.name for output in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in hidden)
    return not any(np.isposinf(values).any() for values in expected_of(replace(case, model=model)))


def fits_everywhere(case: Case, report: dict[str, Any]) -> bool:
    return all(map(fits_in_float, report["nodes"])) and is_finite_inside(case)


def judge_refusal(case: Case, message: str) -> Verdict:
    if "overflow" not in message:
        return Verdict(Outcome.MODEL_REFUSED, message)
    try:
        fits = fits_everywhere(case, check_of(case))
    except tercet.RefusedError:  # It takes no input that lies outside its format.
        return Verdict(Outcome.INPUT_REFUSED, message)
    return Verdict(Outcome.FALSE_ALARM if fits else Outcome.OVERFLOW_REFUSED, message)


def judge_answer(case: Case, got: list[np.ndarray]) -> Verdict:
    expected = expected_of(case)
    differing = [i for i, want in enumerate(expected) if not agrees(got[i], want)]
    if not differing:
        return Verdict(Outcome.RIGHT, got=got)
    report = check_of(case)
    # An overflow in only one of check's roundings is rounding noise, which this job did not have.
    if any(node["overflows"] for node in report["nodes"]) and not fits_everywhere(case, report):
        return Verdict(Outcome.SILENT_OVERFLOW, report["problem"], got)
    if not report["ok"]:
        finite = all(np.isfinite(want).all() for want in expected)
        return Verdict(Outcome.IMPRECISE if finite else Outcome.UNDEFINED, report["problem"], got)
    with warnings.catch_warnings(action="ignore"):
        exact = case.in_float64(case.x)
    excused = all(agrees(got[i], exact[i]) for i in differing)
    return Verdict(Outcome.RIGHT_IN_FLOAT64 if excused else Outcome.SILENT_ERROR, got=got)


def judge_good_rows(session: tercet.InferenceSession, case: Case) -> Verdict | None:
    """The rows that a refusal does not name must be answered as if they had come alone."""
    outputs, overflows = session.run_good_rows(None, feed_of(case))
    good = [row for row in range(len(case.x)) if row not in overflows]
    if not good or -1 in overflows:
        return None
    verdict = judge_answer(replace(case, x=case.x[good]), [output[good] for output in outputs])
    return replace(verdict, detail=f"In rows {good}, beside refused ones. {verdict.detail}")


def judge_job(session: tercet.InferenceSession, case: Case) -> Verdict:
    try:
        got = session.run(None, feed_of(case))
    except tercet.RefusedError as refusal:
        rest = judge_good_rows(session, case) if "no result for" in str(refusal) else None
        return rest if rest and rest.outcome.fails else judge_refusal(case, str(refusal))
    return judge_answer(case, got)


def judge(owner: tercet.Client, case: Case) -> Verdict:
    try:
        with warnings.catch_warnings(action="ignore"):  # Of the constants that parties see.
            session = owner.deploy(case.model.SerializeToString(), "drawn", **case.options)
    except tercet.RefusedError as refusal:
        return Verdict(Outcome.MODEL_REFUSED, str(refusal))
    try:
        return judge_job(session, case)
    finally:
        owner.undeploy("drawn")
