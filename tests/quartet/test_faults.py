"""Crashes, damage and cancelled jobs are told apart from cheating."""

import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tercet
from tests.client.cli.test_versions import ROWS, factors
from tests.client.relay import eventually
from tests.quartet.support import Quartets
from tools import cases

LENET = cases.CASES / "models/lenet_fashion"
IMAGES = np.load(LENET / "inputs/image.npy")
LOGITS = np.load(LENET / "expected/logits.npy")
LONG_JOB = np.tile(IMAGES, (8, 1, 1, 1))


def assert_serves(model):
    np.testing.assert_allclose(model.run(None, {"image": IMAGES[:1]})[0], LOGITS[:1], atol=0.02)


def wait_for_running_jobs(client, count):
    eventually(lambda: all(party.running_jobs == count for party in client.status()[0]))


def test_a_party_killed_in_mid_job_is_unavailable_and_no_cheat(quartet):
    owner = quartet.client()
    model = owner.deploy(LENET / "model.onnx")
    for victim in range(4):
        with ThreadPoolExecutor(1) as pool:
            job = pool.submit(model.run, None, {"image": LONG_JOB})
            wait_for_running_jobs(owner, 1)
            quartet.kill(victim)
            with pytest.raises(tercet.UnavailableError):
                job.result()
        quartet.restart(victim)
        wait_for_running_jobs(owner, 0)
        assert quartet.failed_checks() == [0] * 4
        assert_serves(model)


def test_a_cancelled_job_ends_at_all_four(owner, parties, tmp_path):
    model = owner.deploy(LENET / "model.onnx", "cancelled")
    np.save(tmp_path / "image.npy", LONG_JOB)
    command = [cases.TERCET, "infer", "cancelled", "-i", tmp_path / "image.npy"]
    command += ["--batch-size", str(len(LONG_JOB)), "--config", parties.config("client")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as job:
        wait_for_running_jobs(owner, 1)
        job.send_signal(signal.SIGTERM)
        results, _ = job.communicate(timeout=60)
    assert job.returncode != 0
    assert results == b""
    wait_for_running_jobs(owner, 0)
    assert parties.failed_checks() == [0] * 4
    assert_serves(model)


def test_a_restart_reloads_shares_and_lists_and_revives_nothing(quartet, scaler):
    owner = quartet.client()
    owner.deploy(scaler(2), "kept", allow=["bank"])
    version = owner.deploy(scaler(3), "kept", replace=True).info.version
    owner.deploy(scaler(4), "removed")
    owner.undeploy("removed")
    quartet.restart(0, 1, 2, 3)

    assert [(model.name, model.version) for model in owner.models()] == [("kept", version)]
    assert factors(quartet.client("bank").session("kept").run(None, {"x": ROWS})[0]) == {3}
    with pytest.raises(tercet.DeniedError):
        quartet.client("client").session("kept")


def test_a_damaged_share_file_is_named_and_a_replace_mends_it(cli, quartet, scaler):
    owner = quartet.client()
    model = owner.deploy(scaler(2), "m", allow=["bank"])
    for victim in range(4):
        (file,) = quartet.folder.glob(f"party{victim}/data/uploads/*")
        shares = bytearray(file.read_bytes())
        shares[len(shares) // 2] ^= 1
        file.write_bytes(shares)
        quartet.restart(victim)

        shown = cli("status", "--config", quartet.config("owner"), status=1).stdout
        assert f"party {victim}: " in shown
        assert [bool(party.damage) for party in owner.status()[0]] == [
            index == victim for index in range(4)
        ]
        with pytest.raises(tercet.Error, match=f"party {victim}") as caught:
            model.run(None, {"x": ROWS})
        assert not isinstance(caught.value, tercet.IntegrityError)

        model = owner.deploy(scaler(3 + victim), "m", replace=True)
        assert model.info.policy.allow == ["bank"]
        assert factors(model.run(None, {"x": ROWS})[0]) == {3 + victim}


def test_status_fails_while_a_party_lacks_a_model(cli, quartet, scaler):
    owner = quartet.client()
    owner.deploy(scaler(2), "m", allow=["bank"])
    quartet.kill(3)
    shutil.rmtree(quartet.folder / "party3/data")
    quartet.restart(3)
    assert owner.models()[0].problem
    status = [cases.TERCET, "status", "--config", quartet.config("owner")]
    shown = subprocess.run(status, capture_output=True, text=True, check=False)
    assert shown.returncode == 4
    assert "quartet 0: " in shown.stdout
    assert ", party" not in shown.stdout
    assert "'m'" in shown.stdout

    model = owner.deploy(scaler(3), "m", replace=True)
    assert model.info.policy.allow == ["bank"]
    assert factors(model.run(None, {"x": ROWS})[0]) == {3}
    cli(*status[1:])


def test_a_model_is_not_replaced_while_a_party_is_down(quartet, scaler):
    owner = quartet.client()
    model = owner.deploy(scaler(2), "m")
    quartet.kill(3)
    with pytest.raises(tercet.UnavailableError):
        owner.deploy(scaler(3), "m", replace=True)
    quartet.restart(3)
    assert factors(model.run(None, {"x": ROWS})[0]) == {2}


def test_no_party_can_keep_a_model_in_use_by_staying_away(quartet, scaler):
    owner = quartet.client()
    model = owner.deploy(scaler(2), "m")
    quartet.kill(3)
    with pytest.raises(tercet.UnavailableError, match="Other parties have removed 'm'"):
        owner.undeploy("m")
    quartet.restart(3)
    with pytest.raises(tercet.IntegrityError, match="describe the model differently"):
        model.run(None, {"x": ROWS})
    owner.undeploy("m")
    assert owner.models() == []


def test_two_quartets_share_a_batch_and_one_takes_over(scaler, tmp_path):
    with Quartets(tmp_path, groups=2) as quartets:
        owner = quartets.client()
        assert [len(group) for group in owner.status()] == [4, 4]
        model = owner.deploy(scaler(2), "m")
        assert factors(model.run(None, {"x": ROWS})[0]) == {2}
        served = 'tercet_jobs_total{action="infer",outcome="ok"}'
        eventually(lambda: [quartets.metric(index, served) for index in range(8)] == [1] * 8)

        quartets.kill(3)
        for _ in range(3):
            assert factors(model.run(None, {"x": ROWS})[0]) == {2}
        quartets.kill(7)
        with pytest.raises(tercet.UnavailableError):
            model.run(None, {"x": ROWS})
        quartets.restart(3, 7)
        assert factors(model.run(None, {"x": ROWS})[0]) == {2}
