"""No leader decides for a quartet, so its parties change a model moments apart."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tercet
from tests.quartet.support import outcome

FEED = {"x": [[1, 2]]}


def factor(model):
    return round(float(model.run(None, FEED)[0][0, 0]), 2)


def errors_in(results, kind=tercet.Error):
    return [result for result in results if isinstance(result, kind)]


def jobs_during(change, client, name):
    """What jobs gave while `change` ran: some with the model's description at hand, some not."""
    held, done = client.session(name), threading.Event()

    def keep_asking(job):
        results = [outcome(job)]
        while not done.is_set():
            results.append(outcome(job))
        return results

    with ThreadPoolExecutor(2) as pool:
        jobs = (lambda: factor(held), lambda: factor(client.session(name)))
        asking = [pool.submit(keep_asking, job) for job in jobs]
        try:
            change()
        finally:
            done.set()
        return [result for one in asking for result in one.result()]


def test_a_job_follows_a_replace_only_if_the_signature_is_the_same(owner, parties, scaler):
    first = owner.deploy(scaler(2), "followed").info.version
    model = parties.client("client").session("followed")
    pinned = parties.client("client").session("followed", version=first)
    owner.deploy(scaler(3), "followed", replace=True)
    assert factor(model) == 3
    with pytest.raises(tercet.Error, match="was replaced"):
        factor(pinned)

    owner.deploy(scaler(4), "followed", replace=True, width=26)
    with pytest.raises(tercet.UnavailableError, match="other inputs, outputs or ranges"):
        factor(model)
    assert factor(model) == 4


def test_jobs_during_replaces_get_one_version_or_another(quartet, scaler):
    owner, files = quartet.client(), [scaler(2), scaler(3)]
    owner.deploy(files[0], "m")

    def replace():
        for turn in range(1, 13):
            version = owner.deploy(files[turn % 2], "m", replace=True).info.version
            assert factor(owner.session("m", version=version)) == 2 + turn % 2

    results = jobs_during(replace, quartet.client("client"), "m")
    assert errors_in(results) == []
    assert set(results) == {2, 3}


@pytest.mark.filterwarnings("ignore:.*may query it")
def test_jobs_while_a_model_comes_and_goes_see_no_cheating(quartet, scaler):
    owner, file = quartet.client(), scaler(2)
    owner.deploy(file, "m")

    def churn():
        for _ in range(5):
            owner.deploy(file, "m", replace=True, width=26)
            owner.deploy(file, "m", replace=True, allow=["bank"])
            owner.undeploy("m")
            owner.deploy(file, "m")

    results = jobs_during(churn, quartet.client("client"), "m")
    assert errors_in(results, tercet.IntegrityError) == []
    assert {result for result in results if not isinstance(result, tercet.Error)} <= {2}
    assert errors_in(results)


@pytest.mark.parametrize("replace", [False, True])
def test_two_deploys_of_one_name_leave_one_model(quartet, scaler, replace):
    owners, files = {2: quartet.client(), 3: quartet.client()}, {2: scaler(2), 3: scaler(3)}
    for name in (f"m{turn}" for turn in range(6)):
        with ThreadPoolExecutor(2) as pool:
            deploys = {
                n: pool.submit(outcome, owners[n].deploy, files[n], name, replace=replace)
                for n in owners
            }
        results = {n: deploy.result() for n, deploy in deploys.items()}
        assert errors_in(results.values(), tercet.IntegrityError) == []
        won = [n for n, result in results.items() if not isinstance(result, tercet.Error)]
        assert replace or len(won) < 2
        if not won:  # Each held the name at some of the parties. Neither may have left a trace.
            won = [factor(owners[2].deploy(files[2], name))]
        assert factor(quartet.client("client").session(name)) in won


def test_a_replace_and_an_undeploy_at_once_leave_the_parties_agreed(quartet, scaler):
    owner, other, file = quartet.client(), quartet.client(), scaler(2)
    for name in (f"m{turn}" for turn in range(12)):
        owner.deploy(file, name)
        with ThreadPoolExecutor(1) as pool:
            replacing = pool.submit(outcome, owner.deploy, file, name, replace=True)
            results = [outcome(other.undeploy, name)]
            while not replacing.done():
                results.append(outcome(other.undeploy, name))
        results += [replacing.result(), outcome(other.session, name)]
        assert errors_in(results, tercet.IntegrityError) == []


def test_a_replace_that_runs_out_of_time_happens_everywhere_or_nowhere(quartet, scaler):
    owner, file = quartet.client(), scaler(2)
    start = time.monotonic()
    owner.deploy(file, "m")
    seconds = time.monotonic() - start
    for twentieths in range(1, 25):  # So that the deadline falls in each stage of a deploy.
        outcome(owner.deploy, file, "m", replace=True, timeout=seconds * twentieths / 20)
        assert factor(owner.session("m")) == 2


def test_many_jobs_at_once_get_their_own_answers(owner, parties, scaler):
    owner.deploy(scaler(2), "crowded")
    models = [parties.client(name).session("crowded") for name in ("client", "bank", "insurer")]

    def ask(index):
        rows = np.full((1 + index % 5, 2), index)
        np.testing.assert_allclose(models[index % 3].run(None, {"x": rows})[0], 2 * rows, atol=0.01)

    with ThreadPoolExecutor(24) as pool:
        list(pool.map(ask, range(72)))
