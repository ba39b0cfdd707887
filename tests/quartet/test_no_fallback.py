"""Configs and share files fix the mode, so nothing runs unchecked by a slip."""

import re
import shutil

import pytest

import tercet
from tests.client.relay import eventually
from tools.deployment import Deployment, free_ports

FEED = {"x": [[1, 2]]}
FOURTH = re.compile(r'^ *parties \{.*"party3.crt" \}\n', re.MULTILINE)


def edited(config, edit):
    """A copy beside it, where its paths still hold."""
    copy = config.with_name("edited.pbtxt")
    copy.write_text(edit(config.read_text()))
    return copy


def cut_to_three(text):
    cut, count = FOURTH.subn("", text)
    assert count == 1
    return cut


def add_a_fourth(cli, config):
    """One that does not run."""
    cli("keygen", config.parent, "--name", "party3")
    fourth = f'parties {{ address: "127.0.0.1:{free_ports(1)[0]}" certificates: "party3.crt" }}\n'
    config.write_text(config.read_text().replace('"party2.crt" }\n', f'"party2.crt" }}\n{fourth}'))


def restart(parties, *indexes):
    """Without waiting, since they may never be ready."""
    for index in indexes:
        parties.processes[index].kill()
        parties.processes[index].wait()
        parties.processes[index] = parties.start(index)


def wait_for_problem(config, party, words):
    def said():
        status = tercet.Client(config).status()[0][party]
        return " ".join([status.problem or "", *status.damage])

    eventually(lambda: re.search(words, said()))


@pytest.mark.parametrize("trio_first", [False, True])
def test_a_client_s_config_does_not_mix_three_and_four(parties, trio_first):
    def mix(text):
        head, four = text.split("trios {")
        groups = [cut_to_three(four), four] if trio_first else [four, cut_to_three(four)]
        return "trios {".join([head, *groups])

    with pytest.raises(tercet.RefusedError, match="of three and of four"):
        tercet.Client(edited(parties.config("client"), mix))


def test_a_client_of_three_is_told_that_there_are_four(cli, owner, parties, scaler):
    model = owner.deploy(scaler(2), "four")
    config = edited(parties.config("owner"), cut_to_three)
    assert "one of 4 parties" in cli("status", "--config", config, status=2).stdout
    client, said = tercet.Client(config), "4 parties"
    with pytest.raises(tercet.RefusedError, match=said):
        client.session("four").run(None, FEED)
    with pytest.raises(tercet.RefusedError, match=said):
        client.deploy(scaler(3), "four", replace=True)
    assert model.run(None, FEED)[0].round(2).tolist() == [[2, 4]]


def test_a_client_of_three_cannot_set_the_fourth_apart(quartet, scaler, running_sum):
    owner = quartet.client()
    session = owner.deploy(running_sum, "sum", state={"after": "before"}).stateful()
    session.run(None, {"x": [1, 2]})
    owner.deploy(scaler(2), "m")
    client = tercet.Client(edited(quartet.config("owner"), cut_to_three))
    with pytest.raises(tercet.RefusedError, match="4 parties"):
        client.undeploy("m")
    with pytest.raises(tercet.RefusedError, match="4 parties"):
        client.session("sum").stateful(session.id).end()
    assert owner.session("m").run(None, FEED)[0].round(2).tolist() == [[2, 4]]
    assert session.run(None, {"x": [1, 2]})[0].tolist() == [2, 4]


def test_a_party_cut_to_three_and_its_peers_refuse_each_other(quartet, scaler):
    model = quartet.client().deploy(scaler(2))
    whole = quartet.party_config(2).read_text()
    quartet.party_config(2).write_text(cut_to_three(whole))
    restart(quartet, 2)
    wait_for_problem(quartet.config("owner"), 2, "one of 3 parties.*shares for 4 parties")
    for peer in (0, 1, 3):
        wait_for_problem(quartet.config("owner"), peer, "party 2")
    wait_for_problem(quartet.config("owner"), 1, "lists 3")
    with pytest.raises(tercet.Error) as caught:
        model.run(None, FEED)
    assert not isinstance(caught.value, tercet.IntegrityError)

    quartet.party_config(2).write_text(whole)
    quartet.restart(2)
    assert model.run(None, FEED)[0].round(2).tolist() == [[2, 4]]


def test_three_of_a_quartet_do_not_serve_its_shares(quartet, scaler):
    quartet.client().deploy(scaler(2), "m")
    quartet.kill(3)
    for config in [*map(quartet.party_config, range(3)), quartet.config("owner")]:
        config.write_text(cut_to_three(config.read_text()))
    quartet.restart(0, 1, 2)
    for party in range(3):
        wait_for_problem(quartet.config("owner"), party, "shares for 4 parties")
    with pytest.raises(tercet.Error, match="shares for 4 parties"):
        quartet.client().session("m").run(None, FEED)


def test_a_party_grown_to_four_and_its_trio_refuse_each_other(cli, scaler, tmp_path):
    with Deployment(tmp_path) as trio:
        model = tercet.Client(trio.config("owner")).deploy(scaler(2))
        add_a_fourth(cli, trio.folder / "party2/party.pbtxt")
        restart(trio, 2)
        wait_for_problem(trio.config("owner"), 2, "one of 4 parties.*shares for 3 parties")
        wait_for_problem(trio.config("owner"), 1, "lists 4")
        with pytest.raises(tercet.Error):
            model.run(None, FEED)


def test_a_trio_that_gains_a_fourth_serves_only_what_is_deployed_again(quartet, scaler, tmp_path):
    with Deployment(tmp_path / "before") as trio:
        tercet.Client(trio.config("owner")).deploy(scaler(2), "m")
    quartet.kill(0, 1, 2)
    for data in (f"party{index}/data" for index in range(3)):
        shutil.rmtree(quartet.folder / data)
        shutil.copytree(trio.folder / data, quartet.folder / data)
    quartet.restart(0, 1, 2)

    owner = quartet.client()
    with pytest.raises(tercet.Error, match="shares for 3 parties"):
        owner.session("m").run(None, FEED)
    model = owner.deploy(scaler(3), "m", replace=True, allow_all=True)
    assert model.run(None, FEED)[0].round(2).tolist() == [[3, 6]]
