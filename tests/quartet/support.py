"""Four real parties that a test can stop, restart and read the metrics of."""

import contextlib
import http.client
import re

import tercet
from tests.client.relay import eventually
from tools.deployment import Deployment, free_ports


class Quartets(Deployment):
    """Its parties are all honest, so on leaving it asserts that none has logged a failed check."""

    def __init__(self, folder, flags=(), groups=1):
        ports = free_ports(8 * groups)
        self.addresses = [f"127.0.0.1:{port}" for port in ports[::2]]
        self._metrics = [f"127.0.0.1:{port}" for port in ports[1::2]]
        super().__init__(folder, self.addresses, flags, parties=4)

    def start(self, index):
        config = self.party_config(index)
        setting = f'metrics_listen: "{self._metrics[index]}"'
        config.write_text(re.sub("# metrics_listen: .*", setting, config.read_text()))
        return super().start(index)

    def __exit__(self, *exception):
        super().__exit__(*exception)
        for log in self.folder.glob("party*.log"):
            failed = [line for line in log.read_text().splitlines() if "failed_check" in line]
            assert not failed, f"{log.name}: {failed[0]}"

    def party_config(self, index):
        return self.folder / f"party{index}/party.pbtxt"

    def client(self, identity="owner"):
        return tercet.Client(self.config(identity))

    def kill(self, *indexes):
        for index in indexes:
            self.processes[index].kill()
            self.processes[index].wait()

    def restart(self, *indexes):
        self.kill(*indexes)
        for index in indexes:
            self.processes[index] = self.start(index)
        eventually(lambda: all(party.ready for group in self.client().status() for party in group))

    def metric(self, index, series):
        """None until the series exists."""
        with contextlib.closing(http.client.HTTPConnection(self._metrics[index])) as connection:
            connection.request("GET", "/metrics")
            page = connection.getresponse().read().decode()
        found = re.search(rf"^{re.escape(series)} (\S+)$", page, re.MULTILINE)
        return found and float(found[1])

    def failed_checks(self):
        return [self.metric(i, "tercet_failed_checks_total") for i in range(len(self.processes))]


def outcome(call, *arguments, **options):
    """The call's result, or its error."""
    try:
        return call(*arguments, **options)
    except tercet.Error as error:
        return error
