"""How a failed check reaches users and operators, and that nothing tries the job again."""

import json
import subprocess
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from grpc import StatusCode

import tercet
from tests.cheating.cheat import PARTIES, Cheat, Voicing, falsifying, peers_of
from tests.cheating.models import X, Y
from tests.cheating.outcome import FAILED_CHECK, assert_blames_nobody
from tests.cheating.quartet import Quartet
from tests.cheating.relay import PATIENCE, Ending
from tests.client.gateway_process import gateway
from tools.cases import TERCET

FALSE_DATA = ("data", falsifying("data"))


class Hiding(Voicing):
    """Spoils a job and says that it is unavailable, before any other party can say why."""

    def __init__(self, party):
        super().__init__(party, "Infer", Ending(StatusCode.UNAVAILABLE, "try again"), *FALSE_DATA)

    def ending(self, call):
        if call.method == "Infer" and call.party != self.party:
            own = [c for c in self.relay.calls if (c.method, c.party) == ("Infer", self.party)]
            self.relay.wait_until(lambda: all(c.over for c in own))
        return super().ending(call)


def spoiling(party):
    return Cheat(party, *FALSE_DATA)


@pytest.fixture(params=[spoiling, Hiding])
def cheat_as(request):
    return request.param


def infer(quartet, tmp_path, *flags):
    np.save(tmp_path / "x.npy", X)
    command = [TERCET, "infer", "network", "--config", quartet.config("client"), *flags]
    command += ["-i", tmp_path / "x.npy", "-o", tmp_path / "out"]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)


def test_the_finder_logs_and_counts_it(quartet, job, party):
    def tallies():
        return [
            (quartet.logged(p, "failed_check"), quartet.metric(p, "tercet_failed_checks_total"))
            for p in PARTIES
        ]

    victim = peers_of(party)[-1]
    expected = tallies()
    expected[victim] = tuple(count + 1 for count in expected[victim])
    cheat = Cheat(party, "hello", falsifying("hello.request"), to=[victim])
    quartet.attempt(job, cheat).assert_caught()
    assert tallies() == expected


def test_a_failed_check_cannot_be_hidden_behind_an_error_that_is_retried(quartet, job, party):
    cheat = Hiding(party)
    outcome = quartet.attempt(job, cheat)
    outcome.assert_caught("final check")
    assert any(told in outcome.calls for told in cheat.told), "the error was never given"


@pytest.mark.parametrize("flags", [[], ["--batch-size=1"]], ids=["one job", "patient batches"])
def test_the_command_line_exits_with_4(quartet, model, tmp_path, cheat_as, flags):
    outcome = quartet.attempt(lambda: infer(quartet, tmp_path, *flags), cheat_as(1))
    assert outcome.result.returncode == 4
    assert_blames_nobody(outcome.result.stderr)
    assert len(outcome.jobs) == 1
    assert not (tmp_path / "out/y.npy").exists()


def test_a_caught_deploy_exits_with_4(quartet, cli, network):
    def deploy():
        return cli("deploy", network, "--name=never", "--config", quartet.config("owner"), status=4)

    outcome = quartet.attempt(deploy, Cheat(3, "hello", falsifying("hello.common_shares")))
    assert_blames_nobody(outcome.result.stderr)
    assert not any("never" in quartet.holdings(party) for party in PARTIES)


def test_a_second_quartet_is_not_tried(tmp_path, network):
    with Quartet(tmp_path, groups=2) as both:
        model = both.owner.deploy(network, "network")
        many_rows = np.tile(X, (16, 1))
        for party in PARTIES:
            for cheat in (spoiling(party), Hiding(party)):
                both.attempt(lambda: model.run(None, {"x": X}), cheat).assert_caught()
        # These rows are split between the quartets, and not then run again as a whole.
        both.attempt(lambda: model.run(None, {"x": many_rows}), spoiling(1)).assert_caught(jobs=2)
        # The control: a party that only stops the job does have it tried elsewhere.
        stopping = Voicing(1, "Infer", Ending(StatusCode.RESOURCE_EXHAUSTED))
        assert len(both.attempt(lambda: model.run(None, {"x": X}), stopping).jobs) == 2


@pytest.fixture(scope="module")
def post(quartet, model):
    """Sends X to a gateway, and returns the HTTP status and the body."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    tensor = {"name": "x", "datatype": "FP32", "shape": X.shape, "data": X.ravel().tolist()}
    with gateway(quartet.config("client")) as served:

        def send():
            request = urllib.request.Request(
                f"http://{served.http.removeprefix('http://')}/v2/models/network/infer",
                json.dumps({"inputs": [tensor]}).encode(),
                {"Content-Type": "application/json"},
            )
            try:
                with direct.open(request, timeout=PATIENCE) as response:
                    return response.status, json.load(response)
            except urllib.error.HTTPError as refusal:
                return refusal.code, json.load(refusal)

        yield send


def test_the_gateway_answers_424(quartet, post, party, cheat_as):
    outcome = quartet.attempt(post, cheat_as(party))
    status, body = outcome.result
    assert status == 424
    assert_blames_nobody(body["error"])
    assert len(outcome.jobs) == 1
    status, body = post()
    assert status == 200
    np.testing.assert_allclose(body["outputs"][0]["data"], Y[0].ravel(), atol=2e-3)


def test_the_gateway_does_not_run_a_merged_jobs_requests_again(quartet, post):
    def crowd():
        with ThreadPoolExecutor(8) as pool:
            return [status for status, _ in pool.map(lambda _: post(), range(8))]

    for _ in range(20):  # Requests merge only if they come while a job runs.
        outcome = quartet.attempt(crowd, spoiling(2))
        assert outcome.result == [424] * 8
        headers = (sent.message.header for sent in outcome.sent("InferRequest"))
        rows = {header.job_id: header.shapes[0].dims[0] for header in headers if header.shapes}
        assert sum(rows[job] for job in outcome.jobs) == 8 * len(X)
        if len(outcome.jobs) < 8:
            return
    pytest.fail("no requests were merged")


def accusation(party):
    return f"{FAILED_CHECK}: party {peers_of(party)[0]} cheated"


@pytest.mark.parametrize("method", ["Infer", "ListModels", "Deploy"])
def test_a_forged_finding_is_not_repeated(quartet, job, redeploy, party, method):
    actions = {"Infer": job, "Deploy": redeploy}
    action = actions.get(method, lambda: quartet.client.session("network"))
    cheat = Voicing(party, method, Ending(StatusCode.UNAUTHENTICATED, accusation(party)))
    outcome = quartet.attempt(action, cheat)
    outcome.assert_caught("a party reports a difference", jobs=int(method != "ListModels"))
    assert "cheated" not in str(outcome.error)


ERRORS = [code for code in StatusCode if code not in (StatusCode.OK, StatusCode.UNAUTHENTICATED)]


@pytest.mark.parametrize("code", ERRORS, ids=lambda code: code.name)
def test_an_accusation_under_another_code_is_shown_as_its_senders(quartet, job, code):
    party = code.value[0] % 4
    cheat = Voicing(party, "Infer", Ending(code, accusation(party)))
    error = quartet.attempt(job, cheat).error
    assert error
    assert not isinstance(error, tercet.IntegrityError)
    before, repeated, _ = str(error).partition(accusation(party))
    assert not repeated or f"party {party}" in before
