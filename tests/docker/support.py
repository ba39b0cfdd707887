"""What the container and Kubernetes tests share."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("TERCET_BIN", ROOT / "build" / "bin"))


def skip(reason):
    print(f"SKIPPED: {reason}")
    sys.exit(77)


def attempt(*command, **options):
    words = [str(word) for word in command]
    return subprocess.run(words, capture_output=True, text=True, check=False, **options)


def succeeds(*command, **options):
    try:
        return attempt(*command, **options).returncode == 0
    except (FileNotFoundError, subprocess.TimeoutExpired):
        return False


def run(*command, **options):
    done = attempt(*command, **options)
    assert done.returncode == 0, f"{done.args} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
    return done.stdout


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting until {what}"
        time.sleep(0.2)


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for held in sockets:
            held.bind(("127.0.0.1", 0))
        return [held.getsockname()[1] for held in sockets]
