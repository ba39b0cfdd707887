"""A party lies in its Opening or its Hello, in a job and in a deploy."""

import collections

import pytest

import tercet
from tests.cheating.cheat import PARTIES, Cheat, falsifying, peers_of
from tests.cheating.models import Y
from tests.cheating.wire import fields_of, flipped

# What the client is told of a lie in each field.
FINDINGS = {
    "attempt": "the job's nonces",
    "common_keys": "the job's keys",
    "upload_id": "the model or its shares",
    "common_weights": "the model or its shares",
    "submitters": "the caller's name",
    "request": "the request",
    "program": "the plan",
    "common_shares": "the caller's shares",
}
ONLY_A_TRIOS = {"key", "generation"}


def audiences(party, turn=0):
    """One peer, a different one for each `turn`, and then all."""
    peers = peers_of(party)
    return [peers[turn % 3]], peers


def keys_drawn(honest, party):
    """For each key that the party draws: where it stands in the Opening to each holder."""
    places = collections.defaultdict(dict)
    for sent in honest.sent("opening", by=party):
        for position, key in enumerate(sent.message.opening.keys):
            places[key][sent.receiver] = position
    return list(places.values())


def other_key(places):
    def lie(frame, sent):
        position = places[sent.receiver]
        frame.opening.keys[position] = flipped(frame.opening.keys[position])

    return lie


@pytest.fixture(params=["job", "deploy"])
def stopped(request, quartet, job, redeploy):
    """Runs a job or a deploy that must fail, and leave every party's models as they were."""

    def run(cheat):
        if request.param == "job":
            outcome = quartet.attempt(job, cheat)
            assert not any(outcome.sent("data", by=finder) for finder in outcome.finders)
            assert not outcome.sent("InferResponse")
            return outcome
        before = [quartet.holdings(party) for party in PARTIES]
        outcome = quartet.attempt(redeploy, cheat)
        assert [quartet.holdings(party) for party in PARTIES] == before
        return outcome

    return run


def test_every_field_has_its_test():
    assert fields_of("Opening") == ["nonce", "keys"]
    assert set(fields_of("Hello")) == {*FINDINGS, *ONLY_A_TRIOS, "protocol"}


@pytest.mark.parametrize("field", FINDINGS)
def test_a_false_hello_is_caught(stopped, party, field):
    for to in audiences(party, list(FINDINGS).index(field)):
        outcome = stopped(Cheat(party, "hello", falsifying(f"hello.{field}"), to=to))
        outcome.assert_caught(FINDINGS[field])
        assert outcome.finders & set(to)


def test_a_false_protocol_only_stops_the_call(stopped, party):
    outcome = stopped(Cheat(party, "hello", falsifying("hello.protocol")))
    assert isinstance(outcome.error, tercet.UnavailableError)


@pytest.mark.parametrize("field", sorted(ONLY_A_TRIOS))
def test_a_trios_fields_are_not_heeded(quartet, job, redeploy, party, field):
    def cheat():
        return Cheat(party, "hello", falsifying(f"hello.{field}"), to=peers_of(party)[:1])

    quartet.attempt(job, cheat()).assert_right(Y)
    deployed = quartet.attempt(redeploy, cheat()).result
    assert quartet.client.session("replaced").info.version == deployed.info.version


def test_a_false_nonce_is_caught(stopped, party):
    for to in audiences(party):
        cheat = Cheat(party, "opening", falsifying("opening.nonce"), to=to)
        stopped(cheat).assert_caught("the job's nonces")


def test_the_honest_parties_notice_two_nonces_among_themselves(stopped, party):
    for peer in peers_of(party):
        cheat = Cheat(party, "opening", falsifying("opening.nonce"), to=[peer], echoes=True)
        stopped(cheat).assert_caught("the job's nonces")


@pytest.mark.parametrize("party", [0, 1, 2])  # Party 3 draws no key.
def test_a_false_key_is_caught(stopped, honest, party):
    assert keys_drawn(honest, party)
    assert not keys_drawn(honest, 3)
    for places in keys_drawn(honest, party):
        for to in {(max(places),), tuple(places)}:
            cheat = Cheat(party, "opening", other_key(places), to=to)
            stopped(cheat).assert_caught("the job's keys")


@pytest.mark.parametrize("party", [0, 1, 2])
def test_a_false_key_under_a_matching_hello_gives_no_wrong_answer(quartet, job, honest, party):
    for places in keys_drawn(honest, party):
        for to in {*((holder,) for holder in places), tuple(places)}:
            cheat = Cheat(party, "opening", other_key(places), to=to, echoes=True)
            outcome = quartet.attempt(job, cheat)
            if len(to) < len(places):  # Two honest holders now differ.
                outcome.assert_caught("the job's keys")
            else:
                outcome.assert_not_wrong(Y)


MALFORMED = {
    "no nonce": lambda frame, _: frame.opening.ClearField("nonce"),
    "a key too many": lambda frame, _: frame.opening.keys.append(bytes(16)),
    "no keys": lambda frame, _: frame.opening.ClearField("keys"),
    "a short key": lambda frame, _: frame.opening.keys.append(frame.opening.keys.pop()[1:]),
}


@pytest.mark.parametrize("flaw", MALFORMED)
def test_a_malformed_opening_is_caught(stopped, flaw):
    stopped(Cheat(0, "opening", MALFORMED[flaw], to=[3])).assert_caught("in the handshake")
