"""`--parties 4` on the command line, and `parties=4` in Python."""

import json

import numpy as np
import pytest

import tercet
from tools import cases

MODELS = cases.CASES / "models"
LENET = MODELS / "lenet_fashion"
MLP = MODELS / "mlp_fashion/model.onnx"
IMAGES = np.load(MLP.parent / "inputs/image.npy")[:8]
LOGITS = np.load(MLP.parent / "expected/logits.npy")[:8]
EXPLAIN = ["--explain", "logits", "--wrt", "image"]
COSTS = ("bytes", "rounds", "peak_share_bytes")


@pytest.fixture
def run(cli, tmp_path):
    """The outputs and report of `tercet run`, whose costs `tercet inspect` must have predicted."""

    def run_as_predicted(model, feed, *flags):
        for name, array in feed.items():
            np.save(tmp_path / f"{name}.npy", array)
        outputs, report = cases.run_job(["run", model, "--parties=4", *flags], tmp_path)
        shapes = [f"--shape={name}={'x'.join(map(str, a.shape))}" for name, a in feed.items()]
        predicted = json.loads(
            cli("inspect", model, "--parties=4", "--json", *shapes, *flags).stdout
        )
        for key in COSTS:
            assert predicted[key] == report[key]
        for key in ("name", "bytes", "rounds"):
            assert [n[key] for n in predicted["nodes"]] == [n[key] for n in report["nodes"]]
        return outputs, report

    return run_as_predicted


def test_init_gives_each_of_four_its_own_key_and_all_the_addresses(cli, tmp_path):
    assert cli("init", tmp_path, "--parties", 4).stdout.count("tercet-party --config") == 4
    for party in (f"party{index}" for index in range(4)):
        assert [key.stem for key in (tmp_path / party).glob("*.key")] == [party]
    for config in tmp_path.glob("*/*.pbtxt"):
        assert config.read_text().count("parties { address:") == 4


@pytest.mark.parametrize(
    ("flags", "count", "said"), [(["--parties=4"], 6, "four addresses"), ([], 4, "three addresses")]
)
def test_init_does_not_guess_the_mode_from_the_addresses(cli, tmp_path, flags, count, said):
    addresses = [f"--address=127.0.0.1:{7100 + index}" for index in range(count)]
    assert said in cli("init", tmp_path, *flags, *addresses, status=2).stderr


@pytest.mark.parametrize(
    ("name", "link"),
    [
        ("lenet_fashion", "loopback"),
        ("lenet_fashion", "10ms,1Gbit"),
        ("forest_wine", "loopback"),
        ("forest_wine", "50ms,100Mbit"),
        ("bert_tiny", "10ms,1Gbit"),
    ],
)
def test_run_is_right_and_costs_what_inspect_says(run, name, link):
    feed, expected = (
        {key: array[:2] for key, array in cases.load(MODELS / name / folder).items()}
        for folder in ("inputs", "expected")
    )
    outputs, _ = run(MODELS / name / "model.onnx", feed, f"--link={link}")
    assert cases.error_of(outputs, expected) < 2e-3


def test_calibration_saves_bytes(run, tmp_path):
    outputs, report = run(MLP, {"image": IMAGES}, "--calibrate", tmp_path / "image.npy")
    np.testing.assert_allclose(outputs["logits"], LOGITS, atol=0.02)
    assert report["bytes"] < tercet.inspect(MLP, {"image": IMAGES.shape}, parties=4)["bytes"]


def test_a_memory_limit_is_kept(run):
    model, images = LENET / "model.onnx", np.load(LENET / "inputs/image.npy")[:6]
    limit = tercet.inspect(model, {"image": images.shape}, parties=4)["peak_share_bytes"] // 2
    outputs, report = run(model, {"image": images}, f"--memory-limit={limit}")
    assert report["peak_share_bytes"] <= limit
    assert cases.error_of(outputs, {"logits": np.load(LENET / "expected/logits.npy")[:6]}) < 2e-3


@pytest.mark.parametrize("name", ["mlp_fashion", "resnet_tiny"])
def test_explanations_match_pytorchs(run, name):
    expected = cases.load(MODELS / name / "explained")
    outputs, _ = run(MODELS / name / "model.onnx", {"image": expected["image"]}, *EXPLAIN)
    assert cases.error_of(outputs, {"image.gradient": expected["gradient"]}) < 0.01


def test_check_finds_an_overflow(cli, model_from, tmp_path):
    model = model_from("g (float[N, 1] x) => (float[N, 1] y) { y = Mul(x, x) }")
    table = tmp_path / "x.csv"
    table.write_text("1\n2\n3\n")
    assert "Nothing overflows" in cli("check", model, "--parties=4", "-i", table).stdout
    table.write_text("1\n5000\n3\n")
    assert "overflow" in cli("check", model, "--parties=4", "-i", table, status=2).stderr
    assert "overflow" in cli("run", model, "--parties=4", "-i", table, status=2).stderr
    assert tercet.check(MLP, {"image": IMAGES}, parties=4)["ok"]
    assert "overflow" in tercet.check(MLP, {"image": IMAGES}, parties=4, width=20)["problem"]


def test_local_parties_cost_what_inspect_says_for_four():
    with tercet.LocalParties(parties=4) as local:
        assert [[party.ready for party in group] for group in local.owner.status()] == [[True] * 4]
        for name, options in (("plain", {}), ("narrow", {"calibrate": {"image": IMAGES}})):
            local.owner.deploy(MLP, name, **options)
            (logits,), report = (
                local.client().session(name).run_with_report(None, {"image": IMAGES})
            )
            np.testing.assert_allclose(logits, LOGITS, atol=0.02)
            three, four = (
                tercet.inspect(MLP, {"image": IMAGES.shape}, parties=n, **options) for n in (3, 4)
            )
            assert [four[key] for key in COSTS] == [getattr(report, key) for key in COSTS]
            assert three["bytes"] < report.bytes


def test_status_lists_four_and_misses_the_fourth(cli, quartet):
    def rows(status):
        shown = cli("status", "--config", quartet.config("client"), status=status).stdout
        return [line.split() for line in shown.splitlines()[1:]]

    expected = [(str(index), address, "ready") for index, address in enumerate(quartet.addresses)]
    assert [(row[1], row[2], row[-1]) for row in rows(0)] == expected
    (group,) = quartet.client().status()
    assert [(party.address, party.ready) for party in group] == [
        (address, True) for address in quartet.addresses
    ]

    quartet.kill(3)
    assert rows(1)[3][-1] != "ready"
    assert quartet.client().status()[0][3].problem


@pytest.mark.parametrize("count", [0, 2, 5])
def test_no_other_number_of_parties(cli, tmp_path, count):
    inputs = ["-i", MLP.parent / "inputs/image.npy"]
    commands = [["init", tmp_path / "t"], ["inspect", MLP]]
    for command in (*commands, ["run", MLP, *inputs], ["check", MLP, *inputs]):
        assert "--parties" in cli(*command, "--parties", count, status=2).stderr
    assert not (tmp_path / "t").exists()

    said = f"3 or 4 parties, not {count}"
    with pytest.raises(tercet.RefusedError, match=said):
        tercet.LocalParties(parties=count)
    with pytest.raises(tercet.RefusedError, match=said):
        tercet.inspect(MLP, parties=count)
    with pytest.raises(tercet.RefusedError, match=said):
        tercet.check(MLP, {"image": IMAGES}, parties=count)
