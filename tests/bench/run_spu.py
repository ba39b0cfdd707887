"""SPU: ABY3 in a 64-bit ring, as three processes over brpc. Arguments: CASE RESULT_FILE."""

from __future__ import annotations

import multiprocessing
import sys
from multiprocessing.connection import Connection
from pathlib import Path

import jax
import jax.numpy as jnp
import spu
from spu import libspu
from spu.utils import frontend

from tests.bench import meter
from tests.bench.network import Network, Value

SECRET = libspu.Visibility.VIS_SECRET


class Jax:
    def conv(self, x: Value, w: Value, strides: list[int], pads: list[int]) -> Value:
        return jax.lax.conv_general_dilated(x, w, strides, [(pad, pad) for pad in pads])

    def matmul(self, a: Value, b: Value) -> Value:
        return a @ b

    def relu(self, x: Value) -> Value:
        return (x > 0) * x  # SPU multiplies by a bit more cheaply than it takes a maximum.

    def pad(self, x: Value, amount: int) -> Value:
        return jnp.pad(x, [(0, 0), (0, 0), (amount, amount), (amount, amount)])

    def permute(self, x: Value, axes: list[int]) -> Value:
        return x.transpose(axes)

    def mean(self, x: Value) -> Value:
        return x.mean(-1, keepdims=True)

    def rsqrt(self, x: Value) -> Value:
        return jax.lax.rsqrt(x)

    def softmax(self, x: Value) -> Value:
        powers = jnp.exp(x - x.max(-1, keepdims=True))
        return powers * (1 / powers.sum(-1, keepdims=True))

    def tanh(self, x: Value) -> Value:
        return jnp.tanh(x)


def config() -> libspu.RuntimeConfig:
    result = libspu.RuntimeConfig(protocol=libspu.ProtocolKind.ABY3, field=libspu.FieldType.FM64)
    result.fxp_exp_mode = libspu.RuntimeConfig.ExpMode.EXP_PADE
    return result


def party(rank: int, log: Path, client: Connection) -> None:
    logging = libspu.logging.LogOptions()
    logging.log_level, logging.system_log_path = libspu.logging.LogLevel.ERROR, str(log)
    libspu.logging.setup_logging(logging)
    links = libspu.link.Desc()
    links.recv_timeout_ms = links.http_timeout_ms = 600_000
    links.http_max_payload_size = 32 << 20
    for index in range(3):
        links.add_party(f"party{index}", f"127.0.0.1:{7200 + index}")
    runtime = spu.Runtime(libspu.link.create_brpc(links, rank), config())
    while True:
        kind, *content = client.recv()
        if kind == "share":
            runtime.set_var(*content)
            client.send(None)
        else:
            runtime.run(content[0])
            client.send([runtime.get_var(name) for name in content[0].output_names])


def main(case: Path, result: Path) -> None:
    context = multiprocessing.get_context("spawn")
    parties = []
    for rank in range(3):
        ours, theirs = context.Pipe()
        context.Process(
            target=party, args=(rank, result.with_suffix(f".{rank}.log"), theirs), daemon=True
        ).start()
        theirs.close()
        parties.append(ours)

    network = Network(case)
    secrets = {**network.weights, **network.inputs}
    executable, _ = frontend.compile(
        frontend.Kind.JAX,
        lambda *values: network(Jax(), dict(zip(secrets, values, strict=True))),
        list(secrets.values()),
        {},
        list(secrets),
        [SECRET] * len(secrets),
        lambda _: network.outputs,
    )
    io = spu.Io(3, config())
    for name, array in secrets.items():
        for link, share in zip(parties, io.make_shares(array, SECRET), strict=True):
            link.send(("share", name, share))
        for link in parties:
            link.recv()

    outputs = {}

    def job() -> None:
        for link in parties:
            link.send(("run", executable))
        for name, *shares in zip(network.outputs, *(link.recv() for link in parties), strict=True):
            outputs[name] = io.reconstruct(shares)

    meter.measure_children(job).report(outputs, case, result)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
