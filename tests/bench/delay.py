"""A slow link inside the benchmark's network namespace, for kernels that have no netem.

Whatever is sent to FAR comes back to NEAR after the delay, as if FAR had sent it. So a server that
listens here can be dialled at FAR, over real TCP with its real windows.
"""

from __future__ import annotations

import fcntl
import multiprocessing
import os
import select
import struct
import subprocess
import time
from collections import deque

NEAR, FAR = "192.0.2.1", "192.0.2.2"
DEVICE = "slow0"
MTU = 65_000
TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x0001, 0x1000


def reflect(device: int, seconds: float) -> None:
    due: deque[tuple[float, list[bytes | memoryview]]] = deque()
    while True:
        wait = max(0.0, due[0][0] - time.monotonic()) if due else None
        if select.select([device], [], [], wait)[0]:
            packet = memoryview(os.read(device, MTU))
            # Swapping the two addresses changes no checksum.
            due.append(
                (
                    time.monotonic() + seconds,
                    [packet[:12], packet[16:20], packet[12:16], packet[20:]],
                )
            )
        while due and due[0][0] <= time.monotonic():
            os.writev(device, due.popleft()[1])


def start(seconds: float) -> None:
    """Delays each direction by `seconds`, until this process ends."""
    device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", DEVICE.encode(), IFF_TUN | IFF_NO_PI))
    subprocess.run(["ip", "link", "set", DEVICE, "addrgenmode", "none"], check=False)
    subprocess.run(["ip", "address", "add", NEAR, "peer", FAR, "dev", DEVICE], check=True)
    subprocess.run(
        ["ip", "link", "set", DEVICE, "mtu", str(MTU), "txqueuelen", "10000", "up"], check=True
    )
    multiprocessing.get_context("fork").Process(
        target=reflect, args=(device, seconds), daemon=True
    ).start()
