"""A party lies about itself in its Greeting, or about the link to plan for."""

import copy

import pytest

import tercet
from tests.cheating.cheat import Cheat, peers_of
from tests.cheating.models import Y
from tests.cheating.quartet import eventually
from tests.cheating.wire import fields_of

SLOW_LINK = "50ms,200Mbit"
LIES = {
    "an old protocol": {"protocol": 1, "oldest_protocol": 1},
    "a future protocol": {"protocol": 1000, "oldest_protocol": 1000},
    "any protocol": {"protocol": 1000, "oldest_protocol": 1},
    "release": {"release": "0.0.1"},
    "number": {"party": 7},
    "no memory": {"memory_bytes": 1},
    "no jobs": {"running_jobs": -1},
    "catalog": {"catalog_tag": b"another"},
    "slow link": {"link": SLOW_LINK},
    "no link": {"link": "nonsense"},
    "a trio": {"parties": 0},
}
STOPPING = ["an old protocol", "a future protocol"]
HARMLESS = {"any protocol", "release", "no jobs", "catalog", "slow link", "no link"}


@pytest.fixture(scope="module")
def greetings(quartet):
    """Each party's own, from its heartbeat."""
    heard = {}

    def all_were_heard():
        for call in quartet.relay.calls:
            heard.update({s.sender: s.message for s in call.sent if call.method == "Greet"})
        return len(heard) == 4

    quartet.relay.wait_until(all_were_heard)
    return heard


def test_every_field_has_its_lie():
    assert {field for lie in LIES.values() for field in lie} == set(fields_of("Greeting"))


def run_after_greeting(quartet, job, truth, name, to):
    party = truth.party
    false = copy.deepcopy(truth)
    for field, value in LIES[name].items():
        setattr(false, field, value)
    assert false != truth

    def greet_and_run():
        for peer in to:
            quartet.greet(party, peer, false)
        return job()

    try:
        # Its heartbeats keep to the lie.
        return quartet.watch(greet_and_run, Cheat(party, "Greeting", lambda *_: [false], to=to))
    finally:
        for peer in to:
            quartet.greet(party, peer, truth)
        eventually(lambda: quartet.watch(job).error is None)


@pytest.mark.parametrize("name", sorted(LIES.keys() - STOPPING))
def test_a_false_greeting_gives_no_wrong_answer(quartet, job, greetings, party, name):
    for to in (peers_of(party)[-1:], peers_of(party)):
        outcome = run_after_greeting(quartet, job, greetings[party], name, to)
        if name in HARMLESS:
            outcome.assert_right(Y)
        else:
            outcome.assert_not_wrong(Y)


# One cheat each, since the client waits a while for a cause.
@pytest.mark.parametrize(("party", "name"), list(enumerate(STOPPING, start=1)))
def test_a_protocol_that_nobody_speaks_only_stops_jobs(quartet, job, greetings, party, name):
    outcome = run_after_greeting(quartet, job, greetings[party], name, peers_of(party))
    assert isinstance(outcome.error, tercet.UnavailableError)
    assert not outcome.sent("data")


class Misleading(Cheat):
    """Names another link, or with None no link, when it calls these peers."""

    def __init__(self, party, link, to):
        super().__init__(party, to=to)
        self.link = link

    def metadata(self, call):
        if (call.method, call.caller) != ("Link", self.party) or call.party not in self.to:
            return call.metadata
        assert call.metadata["tercet-link"] != self.link
        self.told.append(call)
        others = {key: value for key, value in call.metadata.items() if key != "tercet-link"}
        return others if self.link is None else others | {"tercet-link": self.link}


@pytest.mark.parametrize("to", [[0], [1], [3], [0, 1, 3]], ids=str)
def test_a_false_link_from_party_2_gives_no_wrong_answer(quartet, job, to):
    quartet.attempt(job, Misleading(2, SLOW_LINK, to)).assert_caught_or_right(Y)
    for link in ("nonsense", None):
        quartet.attempt(job, Misleading(2, link, to)).assert_caught("malformed")


@pytest.mark.parametrize("party", [0, 3])  # Party 1 calls nobody.
def test_no_other_party_chooses_the_link(quartet, job, party):
    for link in (SLOW_LINK, "nonsense"):
        quartet.attempt(job, Misleading(party, link, peers_of(party))).assert_right(Y)
