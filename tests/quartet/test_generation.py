"""Generation by four parties. The imported tests, of three, hold unchanged."""

# ruff: noqa: F401, F811

import pytest

import tercet
from tests.client.python.test_generation import (
    EXPECTED,
    FOLDERS,
    PROMPT,
    TOKENS,
    copy,
    feed,
    llama,
    models,
    pytestmark,
    take,
    test_a_conversation_goes_on_and_goes_back,
    test_an_overflow_is_an_error_until_the_conversation_goes_back,
    test_the_encoders_result_stays_at_the_parties,
)


@pytest.mark.parametrize("name", sorted(EXPECTED))
def test_the_tokens_are_transformers(models, name):
    example = EXPECTED[name][1]
    assert list(models[name].generate(example["feed"], max_new_tokens=4)) == example["tokens"][:4]


def test_drafts_save_rounds_and_change_no_token(models):
    gpt2, example = models["gpt2"], EXPECTED["gpt2"][0]
    prompt, tokens = example["feed"]["input_ids"][0], example["tokens"]
    rounds = []
    for drafts in (0, 4):
        assert take(gpt2, prompt + tokens[:20], 8, drafts=drafts) == tokens[20:28]
        rounds.append(gpt2.last_report.rounds)
    assert rounds[1] < rounds[0]


def test_a_seed_repeats_its_draws(llama):
    first, again, other = (take(llama, PROMPT, 3, temperature=2, seed=seed) for seed in (1, 1, 2))
    assert first == again != other


def test_inspect_predicts_a_token(llama):
    with llama.stateful() as session:
        take(session, PROMPT, 1)
        take(session, [], 1)
    predicted = tercet.inspect(FOLDERS / "llama", {"input_ids": (1, 8)}, generate=True, parties=4)
    report = session.last_report
    assert (predicted["bytes"], predicted["rounds"]) == (report.bytes, report.rounds)


def test_the_fourth_party_killed_in_mid_answer(quartet):
    session = quartet.client().deploy(FOLDERS / "llama", generate=True).stateful()
    take(session, PROMPT, 1)
    tokens = session.generate(feed([]))
    assert next(tokens) == TOKENS[1]
    quartet.kill(3)
    with pytest.raises(tercet.UnavailableError):
        next(tokens)
    quartet.restart(3)
    with pytest.raises(tercet.RefusedError, match="lost"):
        take(session, [], 1)
    session.end()
    assert take(session, PROMPT, 1) == TOKENS[:1]
