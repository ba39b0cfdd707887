"""Four parties beside three. Their jobs alternate, so that both meet the same machine.

Arguments: LINK WORKLOAD... The parties are not told the link, and measure it.
"""

from __future__ import annotations

import contextlib
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import tercet
from tests.bench.meter import cpu_seconds
from tests.bench.present import WORKLOADS
from tests.bench.workloads import case_of
from tools import cases
from tools.deployment import Deployment

FEWEST_PAIRS = 2
SECONDS_FOR_PAIRS = 15


class Job(NamedTuple):
    report: tercet.Report
    cpu_seconds: float  # Of the parties together.


def serve(stack: contextlib.ExitStack, case: Path, count: int) -> Callable[[], Job]:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    parties = stack.enter_context(Deployment(folder, parties=count))
    session = tercet.Client(parties.config("owner")).deploy(case / "model.onnx")
    inputs, pids = cases.load(case / "inputs"), [process.pid for process in parties.processes]

    def job() -> Job:
        before = cpu_seconds(pids)
        _, report = session.run_with_report(None, inputs)
        return Job(report, cpu_seconds(pids) - before)

    job()  # Warms up.
    return job


def row(workload: str) -> list[object]:
    with contextlib.ExitStack() as stack:
        trio, quartet = (serve(stack, case_of(workload), count) for count in (3, 4))
        pairs: list[tuple[Job, Job]] = []
        end = time.monotonic() + SECONDS_FOR_PAIRS
        while len(pairs) < FEWEST_PAIRS or time.monotonic() < end:
            pairs.append((trio(), quartet()))
    three, four = (job.report for job in pairs[-1])
    return [
        WORKLOADS[workload],
        f"{four.bytes / 1e6:,.0f}",
        f"{four.bytes / three.bytes:.2f}",
        f"{four.rounds} ({three.rounds})",
        f"{sum(b.cpu_seconds for _, b in pairs) / sum(a.cpu_seconds for a, _ in pairs):.2f}",
        f"{statistics.median(b.report.seconds for _, b in pairs):.2f}",
        f"{statistics.median(b.report.seconds / a.report.seconds for a, b in pairs):.2f}",
    ]


def table(link: str, workloads: Sequence[str]) -> str:
    header = ["MB", "× bytes", "Rounds (three's)", "× CPU", "Seconds", "× time"]
    return cases.markdown_table([[f"Four parties, {link}", *header], *map(row, workloads)])


if __name__ == "__main__":
    print(table(sys.argv[1], sys.argv[2:]))
