"""A party lies in a step of generation."""

import json

import pytest

from tests.cheating.cheat import Cheat
from tests.cheating.relay import PATIENCE
from tests.cheating.wire import falsify
from tools import cases

FOLDER = cases.CASES / "generation/gpt2"
EXAMPLE = json.loads((FOLDER / "expected.json").read_text())[0]


@pytest.fixture(scope="module")
def gpt2(quartet):
    quartet.owner.deploy(FOLDER, "gpt2", generate=True)
    return quartet.client.session("gpt2")


def generating(source, count, tokens, feed=EXAMPLE["feed"]):
    """An action that leaves in `tokens` all that the caller was given."""

    def run():
        for token in source.generate(feed, max_new_tokens=count, timeout=PATIENCE):
            tokens.append(token)

    return run


def in_answer(number, party, field):
    def lie(response, sent):
        if sent.position == number:
            falsify(response, field)

    return Cheat(party, "InferResponse", lie)


def test_an_honest_generation_passes_through_the_relay(quartet, gpt2):
    tokens = []
    assert quartet.watch(generating(gpt2, 2, tokens)).error is None
    assert tokens == EXAMPLE["tokens"][:2]


@pytest.mark.parametrize(
    ("field", "finding"),
    [("data", "two copies of a piece"), ("summary.sequence_length", "describe the job's outputs")],
)
def test_a_false_step_gives_no_token(quartet, gpt2, party, field, finding):
    tokens = []
    outcome = quartet.attempt(generating(gpt2, 2, tokens), in_answer(0, party, field))
    outcome.assert_caught(finding)
    assert not tokens


@pytest.mark.parametrize(
    ("party", "answer", "field"), [(1, 1, "data"), (3, 2, "summary.sequence_length")]
)
def test_a_later_lie_leaves_right_tokens_and_no_state(quartet, gpt2, party, answer, field):
    tokens, again = [], []
    with gpt2.stateful() as session:
        outcome = quartet.attempt(generating(session, 2, tokens), in_answer(answer, party, field))
        outcome.assert_caught()
        assert tokens == EXAMPLE["tokens"][: len(tokens)]
        assert 1 <= len(tokens) <= answer
        generating(session, 1, again)()
        assert (again, session.length) == (EXAMPLE["tokens"][:1], 2)
