"""A party lies about which models there are, to its peers or to a client."""

import functools
import shutil

import pytest

import tercet
from tests.cheating import models
from tests.cheating.cheat import PARTIES, Cheat, falsifying, peers_of
from tests.cheating.outcome import assert_blames_nobody
from tests.cheating.relay import PATIENCE
from tests.cheating.wire import MESSAGES, fields_of

DIFFER = "describe the model differently"
LISTING = "ListModelsResponse"


def everyones(quartet, parties=PARTIES):
    return [quartet.holdings(party) for party in parties]


def outranking(message, _):
    """Makes a catalog seem news, and newer than any other."""
    if message.DESCRIPTOR.name == "Greeting":
        message.catalog_tag = b"changed"
    if message.DESCRIPTOR.name == "Catalog":
        for record in message.records:
            record.generation += 1000


def await_heartbeats(quartet, party):
    """Until each peer has had the party's answer, and has come back for another."""

    def each_came_back():
        calls = [c for c in quartet.relay.calls if (c.method, c.party) == ("Greet", party)]
        answered = [c for c in calls if len(c.sent) == 2]
        return all(sum(c.caller == peer for c in answered) >= 2 for peer in peers_of(party))

    quartet.relay.wait_until(each_came_back)


# A trio's party 1 is followed, and recalls from the others. These two stand for both ways.
@pytest.mark.parametrize("party", [1, 2])
def test_a_party_cannot_bring_back_a_replaced_or_removed_model(
    quartet, model_from, network, tmp_path, party
):
    replaced, removed = f"older{party}", f"removed{party}"
    for name in (replaced, removed):
        quartet.owner.deploy(network, name)
    stale = [quartet.client.session(name) for name in (replaced, removed)]
    shutil.copytree(quartet.data(party), tmp_path / "backup")
    quartet.owner.deploy(model_from(models.network(3)), replaced, replace=True)
    quartet.owner.undeploy(removed)
    before = everyones(quartet, peers_of(party))

    def restore():
        shutil.rmtree(quartet.data(party))
        shutil.copytree(tmp_path / "backup", quartet.data(party))

    quartet.restart(party, meanwhile=restore)
    assert quartet.holdings(party)[replaced] != before[0][replaced]
    assert removed in quartet.holdings(party)
    heard = quartet.attempt(
        lambda: await_heartbeats(quartet, party), Cheat(party, None, outranking)
    )
    assert not heard.sent("CatalogRequest")
    for session in stale:
        # A job on a model that a trio's follower lacks has it ask party 1.
        run = functools.partial(session.run, None, {"x": models.X}, timeout=PATIENCE)
        outcome = quartet.watch(run, Cheat(party, None, outranking))
        assert outcome.error
        assert not outcome.sent("CatalogRequest")
    assert everyones(quartet, peers_of(party)) == before

    mended = quartet.owner.deploy(network, replaced, replace=True)
    quartet.watch(lambda: mended.run(None, {"x": models.X})).assert_right(models.Y)
    for name in (replaced, removed):
        quartet.owner.undeploy(name)


def test_a_record_in_a_start_is_not_adopted(quartet, job):
    removal = {"name": "network", "generation": 1000, "owner": "owner"}
    start = MESSAGES["PeerFrame"](start={"committed": removal})
    before = everyones(quartet)
    quartet.attempt(job, Cheat(1, "start", lambda *_: [start])).assert_right(models.Y)
    assert everyones(quartet) == before


def test_party_1_cannot_commit_a_deploy_with_a_start(quartet, redeploy):
    def commit_at_once(frame, _):
        record = {"name": "replaced", "generation": 1000, "upload_id": frame.hello.upload_id}
        return [MESSAGES["PeerFrame"](start={"committed": {**record, "owner": "owner"}})]

    before = everyones(quartet)
    quartet.attempt(redeploy, Cheat(1, "hello", commit_at_once)).assert_caught("out of turn")
    assert everyones(quartet) == before


def test_a_deploys_turn_is_not_heeded(quartet, redeploy):
    deployed = quartet.attempt(redeploy, Cheat(1, "turn", falsifying("turn.state_version"))).result
    assert quartet.client.session("replaced").info.version == deployed.info.version


def first_query(quartet):
    return quartet.client.session("network").run(None, {"x": models.X}, timeout=PATIENCE)


def test_a_false_description_is_caught_before_any_input_is_sent(quartet, model, party):
    fields = set(fields_of("ModelDescription")) - {"name", "version", "damage"}
    assert "signature.inputs.encoding.scale" in fields
    for field in sorted(fields):
        cheat = Cheat(party, LISTING, falsifying(f"models.{field}"))
        quartet.attempt(lambda: first_query(quartet), cheat).assert_caught(DIFFER, jobs=0)


# These look like a deploy under way, so the client looks again for a while.
@pytest.mark.parametrize(
    ("party", "lie"),
    [
        (0, falsifying("models.name")),
        (1, falsifying("models.version")),
        (2, lambda listing, _: listing.ClearField("models")),
    ],
    ids=["renamed", "version", "hidden"],
)
def test_a_hidden_model_or_another_version_is_caught(quartet, model, party, lie):
    outcome = quartet.attempt(lambda: first_query(quartet), Cheat(party, LISTING, lie))
    outcome.assert_caught(DIFFER, jobs=0)


def test_a_claim_of_damage_only_stops_the_call(quartet, model, party):
    cheat = Cheat(party, LISTING, falsifying("models.damage"))
    outcome = quartet.attempt(lambda: first_query(quartet), cheat)
    assert f"party {party}: x" in str(outcome.error)
    assert not outcome.jobs


def test_a_list_shows_what_one_party_hides_invents_or_changes(quartet, model, redeploy, party):
    def lie(listing, _):
        by_name = {entry.name: entry for entry in listing.models}
        by_name["network"].name = "invented"
        by_name["replaced"].signature.inputs[0].encoding.scale += 1

    truth = {info.name: info for info in quartet.client.models()}
    outcome = quartet.attempt(quartet.client.models, Cheat(party, LISTING, lie))
    listed = {info.name: info for info in outcome.result}
    for name in ("network", "invented", "replaced"):
        info = listed.pop(name)
        assert_blames_nobody(info.problem)
        assert not info.inputs
    assert listed == {name: truth[name] for name in truth.keys() - {"network", "replaced"}}


@pytest.mark.parametrize(
    "field", ["version", "signature.inputs.encoding.scale", "policy.allow", "name"]
)
def test_a_false_account_of_a_deploy_is_caught_before_it_commits(quartet, redeploy, party, field):
    before = everyones(quartet)
    cheat = Cheat(party, "DeployResponse", falsifying(f"model.{field}"))
    quartet.attempt(redeploy, cheat).assert_caught(DIFFER)
    assert everyones(quartet) == before


@pytest.mark.parametrize("allow", [[], ["bank", "client"], None], ids=["all", "wider", "hidden"])
def test_a_party_cannot_widen_the_list_that_a_replacement_keeps(quartet, network, party, allow):
    def lie(listing, _):
        (entry,) = (entry for entry in listing.models if entry.name == "private")
        if allow is None:
            listing.models.remove(entry)
        else:
            entry.policy.allow[:] = allow

    def replace():
        return quartet.owner.deploy(network, "private", replace=True)

    quartet.owner.deploy(network, "private", allow=["bank"])
    try:
        assert quartet.attempt(replace, Cheat(party, LISTING, lie)).error is None
        assert [held["private"].policy.allow for held in everyones(quartet)] == [["bank"]] * 4
        with pytest.raises(tercet.DeniedError):
            quartet.client.session("private")
    finally:
        quartet.owner.undeploy("private")
