"""A trial deployment on this machine, made as a user would: `tercet init`, then the parties."""

from __future__ import annotations

import contextlib
import socket
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from tools.cases import TERCET

START_SECONDS = 60


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [listener.getsockname()[1] for listener in sockets]


class Deployment:
    """Runs one party for each address. `flags` are for `tercet init`."""

    def __init__(
        self,
        folder: Path,
        addresses: Sequence[str] = (),
        flags: Sequence[str] = (),
        tercet: Path = TERCET,
        parties: int = 3,
    ):
        self.folder, self.tercet = folder / "trial", tercet
        addresses = addresses or [f"127.0.0.1:{port}" for port in free_ports(parties)]
        flags = flags if parties == 3 else [*flags, f"--parties={parties}"]
        command = [str(tercet), "init", str(self.folder), *(f"--address={a}" for a in addresses)]
        subprocess.run([*command, *flags], check=True, stdout=subprocess.DEVNULL)
        self.processes = [self.start(index) for index in range(len(addresses))]

    def config(self, identity: str) -> Path:
        return self.folder / identity / "client.pbtxt"

    def start(self, index: int) -> subprocess.Popen[bytes]:
        config = self.folder / f"party{index}/party.pbtxt"
        with (self.folder / f"party{index}.log").open("ab") as log:
            return subprocess.Popen(
                [f"{self.tercet}-party", "--config", config], stdout=log, stderr=log
            )

    def __enter__(self) -> Self:
        deadline = time.monotonic() + START_SECONDS
        command = [str(self.tercet), "status", "--config", str(self.config("owner"))]
        while (status := subprocess.run(command, capture_output=True, check=False)).returncode:
            if time.monotonic() > deadline:
                self.__exit__()
                raise TimeoutError(f"the parties did not start: {status.stderr.decode()}")
            time.sleep(0.05)
        return self

    def __exit__(self, *exception: object) -> None:
        for process in self.processes:
            process.kill()
            process.wait()
