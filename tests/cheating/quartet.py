"""Deployed quartets whose every call goes through a relay."""

import json
import re
import subprocess
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

import grpc
from google.protobuf.message import Message

import tercet
from tests.cheating.cheat import Cheat
from tests.cheating.outcome import Outcome
from tests.cheating.relay import PATIENCE, Relay, Tap
from tests.cheating.wire import MESSAGES
from tools.deployment import Deployment, free_ports


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.02)


class Quartet(Deployment):
    def __init__(self, folder: Path, groups: int = 1, limits: str = ""):
        """With several `groups`, a cheat stands for the party of that number in each."""
        addresses = [f"127.0.0.1:{port}" for port in free_ports(12 * groups)]
        fronts, self._backs, self._metrics = (addresses[part::3] for part in range(3))
        self._limits = limits
        self._jobs: set[bytes] = set()
        flags = ["--link=loopback", "--threads=1", "--client=client", "--client=bank"]
        super().__init__(folder, fronts, flags, parties=4)
        self.relay = Relay(self.folder, fronts, self._backs)
        self.owner, self.client = (tercet.Client(self.config(who)) for who in ("owner", "client"))

    def start(self, index: int) -> subprocess.Popen[bytes]:
        config = self.folder / f"party{index}/party.pbtxt"
        text = re.sub(r"(?m)^(listen|metrics_listen|limits)\b.*\n", "", config.read_text())
        config.write_text(
            f'{text}listen: "{self._backs[index]}"\nmetrics_listen: "{self._metrics[index]}"\n'
            f"limits {{ {self._limits} }}\n"
        )
        return super().start(index)

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        self.relay.close()

    def data(self, party: int) -> Path:
        return self.folder / f"party{party}/data"

    def restart(self, *parties: int, meanwhile: Callable[[], object] = lambda: None) -> None:
        for party in parties:
            self.processes[party].kill()
            self.processes[party].wait()
        meanwhile()
        for party in parties:
            self.processes[party] = self.start(party)
        for party in parties:
            self.holdings(party)  # Waits until it listens.
            self.relay.reconnect(party)
        eventually(lambda: all(party.ready for party in self.owner.status()[0]))

    def watch(self, action: Callable[[], object], tap: Tap | None = None) -> Outcome:
        """Runs a client's `action`, and waits until all that it set off has ended."""
        relay = self.relay
        calls = relay.calls = []
        relay.tap = tap = tap or Tap()
        tap.relay = relay
        result = error = None
        try:
            result = action()
        except tercet.Error as raised:
            error = raised
        finally:
            try:
                relay.wait_until(lambda: all(call.over for call in calls))
            finally:
                relay.tap, relay.calls = Tap(), []
        outcome = Outcome(result, error, calls)
        # A call of a job that was given up may reach the relay late.
        outcome.jobs -= self._jobs
        self._jobs |= outcome.jobs
        return outcome

    def attempt(self, action: Callable[[], object], cheat: Cheat) -> Outcome:
        """As `watch`, and the cheat must have told its lie."""
        outcome = self.watch(action, cheat)
        assert cheat.told, f"the lie was never told, and the client got {outcome}"
        return outcome

    def greet(self, party: int, peer: int, greeting: Message) -> None:
        """Greets in the party's name now, where its heartbeat would take up to a second."""
        try:
            self.relay.ask(f"party{party}", peer, "Peer/Greet", greeting)
        except grpc.RpcError as refusal:  # It was heard, if this is the answer.
            assert refusal.code() == grpc.StatusCode.FAILED_PRECONDITION

    def holdings(self, party: int) -> dict[str, object]:
        """The party's own account of its models, by name."""
        request = MESSAGES["ListModelsRequest"](parties=4)
        listed = self.relay.ask("owner", party, "Party/ListModels", request)
        return {model.name: model for model in listed.models}

    def logged(self, party: int, outcome: str) -> int:
        lines = (self.folder / f"party{party}.log").read_text().splitlines()
        return sum(json.loads(x).get("outcome") == outcome for x in lines if x.endswith("}"))

    def metric(self, party: int, name: str) -> float:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self._metrics[party]}/metrics", timeout=PATIENCE) as page:
            return float(re.search(rf"(?m)^{name} (\S+)$", page.read().decode())[1])
