"""The first cases of `./dev differential`, and inputs on which it once found faults."""

import dataclasses
from collections import Counter

import numpy as np
import onnx
import pytest

import tercet
from tests.differential.case import Case
from tests.differential.judge import Outcome, draw, expected_of, judge, judge_answer

SEEDS = range(200)


@pytest.fixture(scope="module", params=[("loopback", 3), ("10ms,1Gbit", 3), ("10ms,1Gbit", 4)])
def verdict_of(request):
    terms = dict(zip(("link", "parties"), request.param, strict=True))
    with tercet.LocalParties(threads=1, **terms) as parties:
        yield lambda case: judge(parties.owner, dataclasses.replace(case, **terms))


def case_of(body, x, output="float", **options):
    text = f'<ir_version: 9, opset_import: ["": 20]> g (float[N, ?] x) => ({output}[] y) {body}'
    return Case("graph", onnx.parser.parse_model(text), np.array(x, "f"), options, list)


def test_no_answer_is_silently_wrong(verdict_of):
    outcomes = {seed: verdict_of(draw(seed)).outcome for seed in SEEDS}
    assert {seed: outcome for seed, outcome in outcomes.items() if outcome.fails} == {}
    # Refusing everything is no way to pass.
    assert Counter(outcomes.values())[Outcome.RIGHT] > 0.7 * len(SEEDS)


def test_a_seed_gives_the_same_case_again():
    for seed in (5, 6):
        first, second = draw(seed), draw(seed)
        np.testing.assert_array_equal(first.x, second.x)
        np.testing.assert_array_equal(expected_of(first)[-1], expected_of(second)[-1])


def test_wrong_answers_are_told_from_imprecise_ones():
    def outcome(x, answer):
        case = case_of("{ s = Mul(x, x)  y = Div(s, x) }", [[x]])
        case = dataclasses.replace(case, in_float64=lambda x: [x])
        return judge_answer(case, [np.array([[answer]], "f")]).outcome

    assert outcome(3, 3.001) is Outcome.RIGHT
    assert outcome(3, 3.1) is Outcome.SILENT_ERROR
    assert outcome(1e5, 7) is Outcome.SILENT_OVERFLOW
    assert outcome(0.002, 0) is Outcome.IMPRECISE


FOUND = {
    "a masked softmax in a wide format": case_of(
        """<float zero = {0.0}, float fill = {-1000000000.0}> {
        kept = Greater(x, zero)  masked = Where(kept, x, fill)  y = Softmax(masked) }""",
        [[1, -2, 3]],
        scale=12,
        width=47,
    ),
    "the largest of a chain of near-ties": case_of(
        """<float factor = {0.7}, int64[1] k = {4}> {
        rounded = Mul(x, factor)  y, at = TopK(rounded, k) }""",
        np.tile(1 + 3e-5 * np.arange(8), (20, 1)),
    ),
}


@pytest.mark.parametrize("name", FOUND)
def test_a_fault_that_it_found(verdict_of, name):
    verdict = verdict_of(FOUND[name])
    assert verdict.outcome is Outcome.RIGHT, verdict
