"""CrypTen: two parties and its dealer, as three processes. Arguments: CASE RESULT_FILE."""

from __future__ import annotations

import multiprocessing
import os
import sys
import tempfile
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any
from unittest import mock

import torch

from tests.bench import meter
from tests.bench.network import Network, Value

DEALER = 2


class CrypTen:
    def conv(self, x: Value, w: Value, strides: list[int], pads: list[int]) -> Value:
        return x.conv2d(w, stride=tuple(strides), padding=tuple(pads))

    def matmul(self, a: Value, b: Value) -> Value:
        return a.matmul(b)

    def relu(self, x: Value) -> Value:
        return x.relu()

    def pad(self, x: Value, amount: int) -> Value:
        return x.pad((amount,) * 4)

    def permute(self, x: Value, axes: list[int]) -> Value:
        return x.permute(axes)

    def mean(self, x: Value) -> Value:
        return x.mean(-1, keepdim=True)

    def rsqrt(self, x: Value) -> Value:
        """Newton's method from below: inv_sqrt() is far off or diverges on BERT's variances."""
        y = x * 0 + 0.03
        for _ in range(23):
            y = y * (3 - x * y * y) / 2
        return y

    def softmax(self, x: Value) -> Value:
        return x.softmax(-1)

    def tanh(self, x: Value) -> Value:
        return x.tanh()


def join(rank: int, rendezvous: str) -> Any:
    # CrypTen's ONNX converter, which is not used here, imports a module that PyTorch has dropped.
    sys.modules["torch.onnx.symbolic_registry"] = mock.Mock()
    import crypten

    os.environ.update(WORLD_SIZE="2", RANK=str(rank), DISTRIBUTED_BACKEND="gloo")
    os.environ.update(RENDEZVOUS=f"file://{rendezvous}", GLOO_SOCKET_IFNAME="lo")
    crypten.cfg.mpc.provider = "TTP"  # By default, party 0 would see every mask.
    torch.set_num_threads(1)  # Twice as fast, where the parties share few cores.
    if rank != DEALER:
        crypten.init()
    return crypten


def party(rank: int, rendezvous: str, case: Path, client: Connection) -> None:
    crypten = join(rank, rendezvous)
    if rank == DEALER:
        crypten.mpc.provider.TTPServer()
        return
    network = Network(case)
    arrays = {**network.weights, **network.inputs}
    network.weights.clear()
    secrets = {n: crypten.cryptensor(torch.tensor(arrays.pop(n)), src=0) for n in list(arrays)}
    client.send(None)
    while client.recv():
        with crypten.no_grad():
            # get_plain_text() decodes some negative numbers one too low.
            outputs = [v.reveal().numpy() / v.encoder.scale for v in network(CrypTen(), secrets)]
        client.send(dict(zip(network.outputs, outputs, strict=True)))


def main(case: Path, result: Path) -> None:
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as scratch:
        links = []
        for rank in range(3):
            ours, theirs = context.Pipe()
            arguments = (rank, f"{scratch}/rendezvous", case, theirs)
            context.Process(target=party, args=arguments, daemon=True).start()
            theirs.close()
            links.append(ours)
        answers = [link.recv() for link in links[:DEALER]]

        def job() -> None:
            for link in links[:DEALER]:
                link.send(True)
            answers[:] = [link.recv() for link in links[:DEALER]]

        figures = meter.measure_children(job)
        figures.report(answers[0], case, result)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
