"""Each of the four keeps its own idea of a session's state, and honest ones never differ."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import tercet
from tests.client.relay import eventually
from tests.quartet.support import Quartets, outcome

STATE = {"after": "before"}


@pytest.fixture(scope="module")
def model(owner, running_sum):
    return owner.deploy(running_sum, "tally", state=STATE)


def step(session, x=1, **options):
    return session.run(None, {"x": [x, 0]}, **options)[0][0]


def test_a_session_advances_is_read_and_ends(model):
    with model.stateful() as session, model.stateful() as other:
        assert [step(session), step(session, 9, read_only=True), step(other, 5)] == [1, 10, 5]
        assert step(model.stateful(session.id), 2) == 3
    with session:
        assert step(session) == 1


def test_concurrent_steps_take_turns(model):
    with model.stateful() as session, ThreadPoolExecutor(8) as pool:
        reads = [index % 3 == 0 for index in range(30)]
        totals = list(pool.map(lambda read: step(session, int(not read), read_only=read), reads))
        written = [total for total, read in zip(totals, reads, strict=True) if not read]
        assert sorted(written) == list(range(1, 21))
        assert set(totals) <= set(range(21))


def test_ending_a_session_between_its_steps_is_no_sign_of_cheating(running_sum, quartet):
    session = quartet.client().deploy(running_sum, state=STATE).stateful()
    with ThreadPoolExecutor(4) as pool:
        calls = [session.end if index % 4 == 3 else lambda: step(session) for index in range(48)]
        results = list(pool.map(outcome, calls))
    assert [result for result in results if isinstance(result, tercet.IntegrityError)] == []
    session.end()
    assert step(session) == 1


def test_a_step_that_runs_out_of_time_happens_everywhere_or_nowhere(running_sum, quartet):
    session = quartet.client().deploy(running_sum, state=STATE).stateful()
    total, report = 1, session.run_with_report(None, {"x": [1, 0]})[1]
    for twentieths in range(1, 31):  # So that the deadline falls in each stage of a step.
        result = outcome(step, session, timeout=report.seconds * twentieths / 20)
        assert not isinstance(result, tercet.IntegrityError)
        before, total = total, step(session, 0, read_only=True)
        assert total in ((before, before + 1) if isinstance(result, tercet.Error) else (result,))


def test_a_restart_of_any_party_loses_the_session_and_says_so(running_sum, quartet):
    model = quartet.client().deploy(running_sum, state=STATE)
    for victim in range(4):
        session = model.stateful()
        assert step(session) == 1
        quartet.restart(victim)
        for read_only in (False, True):
            with pytest.raises(tercet.RefusedError, match="lost"):
                step(session, read_only=read_only)
        session.end()
        assert [step(session), step(session)] == [1, 2]


def test_a_session_that_expires_at_one_party_does_not_start_afresh(running_sum, tmp_path):
    with Quartets(tmp_path) as quartet:
        with quartet.party_config(3).open("a") as config:
            config.write("limits { session_idle_seconds: 1 }\n")
        quartet.restart(3)
        session = quartet.client().deploy(running_sum, state=STATE).stateful()
        assert step(session) == 1
        eventually(lambda: quartet.metric(3, "tercet_sessions") == 0)
        with pytest.raises(tercet.RefusedError, match="expired|lost"):
            step(session)


def test_a_session_does_not_outlive_its_model(owner, running_sum):
    session = owner.deploy(running_sum, "brief", state=STATE).stateful()
    assert step(session) == 1
    owner.deploy(running_sum, "brief", state=STATE, replace=True)
    with pytest.raises(tercet.RefusedError, match="replaced"):
        step(session)
    session.end()
    assert step(session) == 1
