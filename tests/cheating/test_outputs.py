"""The parties compute honestly, and then one lies to the client."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tercet
from tests.cheating.cheat import Cheat, falsifying
from tests.cheating.models import OVERFLOWING_X, X, Y
from tests.cheating.relay import PATIENCE
from tests.cheating.wire import MESSAGES, fields_of

Response = MESSAGES["InferResponse"]
PIECES, DESCRIPTIONS = "two copies of a piece", "describe the job's outputs differently"
# Each party measures these for itself, so they only ever reach the report.
OWN_MEASURES = {"usage.bytes_sent", "usage.node_seconds", "usage.node_bytes_sent"}


def answering(party, lie, **options):
    return Cheat(party, "InferResponse", lie, **options)


def test_every_field_has_its_test():
    fields = [field.name for field in Response.DESCRIPTOR.fields]
    assert fields == ["data", "summary", "progress", "flag_data"]


@pytest.mark.parametrize("field", ["data", "flag_data"])
def test_a_false_piece_is_caught(quartet, job, party, field):
    changes = [
        lambda piece: bytes([piece[0] ^ 1]) + piece[1:],
        lambda piece: piece[:-1] + bytes([piece[-1] ^ 1]),
        lambda piece: piece[:-1],
        lambda piece: piece + b"\0",
    ]
    for change in changes:

        def lie(response, _, change=change):
            setattr(response, field, change(getattr(response, field)))

        quartet.attempt(job, answering(party, lie)).assert_caught(PIECES)


def test_a_party_cannot_hide_an_overflow_or_learn_of_it_from_the_error(quartet, job, party):
    fitting, overflowing = (
        quartet.attempt(lambda x=x: job(x), answering(party, falsifying("flag_data")))
        for x in (X, OVERFLOWING_X)
    )
    overflowing.assert_caught(PIECES)
    assert str(fitting.error) == str(overflowing.error)


def test_a_false_summary_is_caught(quartet, job, party):
    fields = fields_of("InferSummary")
    assert {"outputs.encoding.scale", "flag.causes", "usage.node_names", *OWN_MEASURES} < {*fields}
    for field in fields:
        outcome = quartet.attempt(job, answering(party, falsifying(f"summary.{field}")))
        if field in OWN_MEASURES:
            outcome.assert_right(Y)
        else:
            outcome.assert_caught(DESCRIPTIONS)


def test_an_answer_that_is_withheld_or_comes_without_pieces_is_caught(quartet, job, party):
    quartet.attempt(job, answering(party, lambda *_: [])).assert_caught(DESCRIPTIONS)
    early = answering(party, lambda last, _: [Response(summary=last.summary), last])
    quartet.attempt(job, early).assert_caught(PIECES)


def test_what_follows_the_summary_is_not_heeded(quartet, job, party):
    def lie(last, _):
        other = Response(data=bytes(len(last.data)), flag_data=b"\xff", summary=last.summary)
        other.summary.outputs[0].encoding.scale += 1
        return [last, other]

    quartet.attempt(job, answering(party, lie)).assert_right(Y)


def test_false_progress_changes_nothing(quartet, job, party):
    cheat = answering(party, lambda last, _: [Response(progress=float("nan")), last])
    quartet.attempt(job, cheat).assert_right(Y)


@pytest.mark.parametrize(
    ("victim", "field", "finding"),
    [
        ("client", "data", PIECES),
        ("bank", "summary.deliveries.client", DESCRIPTIONS),
        ("bank", "summary.deliveries.output.dims", DESCRIPTIONS),
        ("bank", "summary.overflow_bits", DESCRIPTIONS),
    ],
)
def test_a_lie_to_one_participant_of_a_joint_job_is_caught(
    quartet, model, party, victim, field, finding
):
    terms = tercet.JointTerms("job", [tercet.Part("bank", "x")], {"client": None})
    sessions = {"bank": tercet.Client(quartet.config("bank")).session("network"), "client": model}
    feeds = {"bank": {"x": X}, "client": {}}
    results = {}

    def together():
        with ThreadPoolExecutor(2) as pool:
            for who, session in sessions.items():
                results[who] = pool.submit(session.run_joint, terms, feeds[who], timeout=PATIENCE)
        return results[victim].result()

    cheat = answering(party, falsifying(field), to=[victim])
    quartet.attempt(together, cheat).assert_caught(finding, jobs=2)
    if victim == "bank":
        np.testing.assert_allclose(results["client"].result()["y"], Y[0], atol=2e-3)
    else:
        assert list(results["bank"].result().delivered) == ["client"]


def seen_of_the_client(outcome):
    """For each call: the fields and size of each message, and how the call ended."""
    return sorted(
        (
            call.party,
            call.method,
            [
                ([field.name for field, _ in sent.message.ListFields()], sent.message.ByteSize())
                for sent in call.sent
                if sent.sender == "client"
            ],
            call.hung_up,
        )
        for call in outcome.calls
        if call.caller == "client"
    )


@pytest.mark.parametrize("in_session", [False, True])
def test_the_client_does_not_show_the_parties_an_overflow(quartet, model_from, in_session):
    squares = model_from("""squares (float[2, 2] x, float[2, 2] before)
        => (float[2, 2] y, float[2, 2] after) {
        after = Add(x, before)
        y = Mul(x, x)
    }""")
    quartet.owner.deploy(squares, "squares", state={"after": "before"}, replace=True)
    with quartet.client.session("squares").stateful() as session:
        fitting, overflowing = (
            quartet.watch(lambda x=x: session.run(None, {"x": x}, read_only=not in_session))
            for x in (X, OVERFLOWING_X)
        )
    fitting.assert_right([X * X])
    assert isinstance(overflowing.error, tercet.RefusedError)
    assert seen_of_the_client(overflowing) == seen_of_the_client(fitting)
    commits = [sent for sent in overflowing.sent("InferRequest") if sent.message.commit]
    assert len(commits) == (4 if in_session else 0)
