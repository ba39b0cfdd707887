"""A party tries to change, rewind or restart a session's state."""

import shutil

import numpy as np
import pytest

import tercet
from tests.cheating.cheat import PARTIES, Cheat, falsifying, peers_of
from tests.cheating.quartet import Quartet, eventually
from tests.cheating.relay import PATIENCE
from tests.cheating.wire import MESSAGES, fields_of

STEP = np.array([1.0, 2.0], np.float32)


def deploy_sum(quartet, running_sum):
    quartet.owner.deploy(running_sum, "sum", state={"after": "before"})
    return quartet.client.session("sum")


@pytest.fixture(scope="module")
def summer(quartet, running_sum):
    return deploy_sum(quartet, running_sum)


class Sum:
    """A session that has taken two steps."""

    def __init__(self, quartet, model):
        self.quartet, self.session = quartet, model.stateful()
        self.add()
        turn = quartet.watch(self.add).sent("turn")[0]
        self.first_version = turn.message.turn.state_version
        assert self.first_version

    def add(self, **options):
        return self.session.run(None, {"x": STEP}, timeout=PATIENCE, **options)

    def assert_steps(self, steps):
        self.quartet.watch(lambda: self.add(read_only=True)).assert_right([(steps + 1) * STEP])


@pytest.fixture
def total(quartet, summer):
    total = Sum(quartet, summer)
    with total.session:
        yield total


def naming(version):
    return lambda frame, _: setattr(frame.turn, "state_version", version)


def forget_sessions(quartet, party):
    """Without its markers, a party takes a lost session for a new one."""
    shutil.rmtree(quartet.data(party) / "sessions")


def test_a_turn_that_names_another_state_is_caught(quartet, total):
    for version in (b"", total.first_version, bytes(32)):
        for to in (*([peer] for peer in peers_of(1)), peers_of(1)):
            cheat = Cheat(1, "turn", naming(version), to=to, echoes=True)
            quartet.attempt(total.add, cheat).assert_caught("the session's state")
    total.assert_steps(2)


def test_the_rest_of_a_turn_is_not_heeded(quartet, total):
    assert fields_of("Turn") == ["state_version", "boot_id"]
    cheat = Cheat(1, "turn", falsifying("turn.boot_id"))
    quartet.attempt(total.add, cheat).assert_right([3 * STEP])
    total.assert_steps(3)


def test_party_1_cannot_restart_a_session_by_restarting_itself(quartet, total):
    quartet.restart(1, meanwhile=lambda: forget_sessions(quartet, 1))
    outcome = quartet.watch(total.add, Cheat(1, echoes=True))
    assert {sent.message.turn.state_version for sent in outcome.sent("turn")} == {b""}
    outcome.assert_caught("the session's state")


def assert_stays_lost(quartet, total):
    outcome = quartet.watch(total.add, Cheat(1, echoes=True))
    assert {sent.message.turn.state_version for sent in outcome.sent("turn")} == {b""}
    assert isinstance(outcome.error, tercet.RefusedError)
    assert "is lost" in str(outcome.error)
    assert not outcome.sent("data")


def test_party_1_cannot_restart_a_session_that_all_lost_in_a_restart(quartet, total):
    quartet.restart(*PARTIES)
    forget_sessions(quartet, 1)
    assert_stays_lost(quartet, total)


def test_party_1_cannot_restart_an_expired_session(tmp_path, running_sum):
    with Quartet(tmp_path, limits="session_idle_seconds: 1") as quartet:
        total = Sum(quartet, deploy_sum(quartet, running_sum))
        # A job would keep the session alive, so only the metrics can tell.
        eventually(lambda: not any(quartet.metric(party, "tercet_sessions") for party in PARTIES))
        forget_sessions(quartet, 1)
        assert_stays_lost(quartet, total)


def test_failed_jobs_leave_the_state_as_it_was(quartet, total, party):
    for kind, field in [
        ("hello", "hello.request"),
        ("data", "data"),
        ("InferResponse", "data"),
        ("InferResponse", "summary.session_steps"),
    ]:
        quartet.attempt(total.add, Cheat(party, kind, falsifying(field))).assert_caught()
    quartet.watch(total.add).assert_right([3 * STEP])


def test_what_follows_the_summary_is_not_heeded(quartet, total, party):
    extra = MESSAGES["InferResponse"](data=b"more", flag_data=b"\xff", summary={"session_steps": 9})
    cheat = Cheat(party, "InferResponse", lambda last, _: [last, extra])
    quartet.attempt(total.add, cheat).assert_right([3 * STEP])
    total.assert_steps(3)


def test_a_silent_party_cannot_hold_up_the_end_of_a_session_past_its_timeout(quartet, total):
    silent = Cheat(3, "opening", lambda *_: [])
    outcome = quartet.attempt(lambda: total.session.end(timeout=1), silent)
    assert isinstance(outcome.error, tercet.Error)
