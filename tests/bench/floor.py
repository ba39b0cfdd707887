"""A job's least CPU time: its multiply-adds and its bytes, each at a bare rate."""

from __future__ import annotations

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import tercet
from tools import cases

PARTIES = 3


@dataclass(frozen=True)
class Rates:
    multiply_adds_per_second: float
    cpu_seconds_per_byte: float


def figure(pattern: str, program: str, *arguments: str) -> float:
    """Runs one of the benchmark programs, shows what it says, and returns one number from that."""
    command = [str(cases.BUILD / "bin" / program), *arguments]
    said = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    print(said, end="", flush=True)
    return float(re.findall(pattern, said)[0])


def measure_rates() -> Rates:
    return Rates(
        figure(r"ring ([\d.]+)", "ring_product_bench") * 1e9,
        figure(r"([\d.]+) CPU s/GB", "transport_bench", "--stream") / 1e9,
    )


def multiply_adds(case: Path) -> int:
    """Of all parties together."""
    shapes = {name: array.shape for name, array in cases.load(case / "inputs").items()}
    cost = tercet.inspect(case / "model.onnx", shapes)
    return PARTIES * int(cost["multiply_adds"])
