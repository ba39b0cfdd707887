"""Tercet as deployed: three processes over TLS. Arguments: CASE RESULT_FILE [VARIANT]."""

from __future__ import annotations

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import tercet
from tests.bench import meter
from tests.bench.workloads import calibration
from tools import cases
from tools.deployment import Deployment


def main(case: Path, result: Path, variant: str = "") -> None:
    options: tercet.ModelOptions = (
        {"calibrate": calibration(case)} if variant == "calibrated" else {}
    )
    inputs = cases.load(case / "inputs")
    if variant == "tenfold":
        inputs = {name: np.concatenate([array] * 10) for name, array in inputs.items()}

    count = 4 if variant == "quartet" else 3
    with (
        tempfile.TemporaryDirectory() as scratch,
        Deployment(Path(scratch), parties=count) as parties,
    ):
        started = time.monotonic()
        tercet.Client(parties.config("owner")).deploy(case / "model.onnx", "bench", **options)
        deploy_seconds = time.monotonic() - started
        session = tercet.Client(parties.config("client")).session("bench")
        last: list[tuple[list[np.ndarray], tercet.Report]] = []

        def job() -> None:
            last[:] = [session.run_with_report(None, inputs)]

        figures = meter.measure(job, [process.pid for process in parties.processes])

    arrays, report = last[0]
    figures.rounds, figures.payload_bytes = report.rounds, report.bytes
    figures.planned_peak_bytes, figures.deploy_seconds = report.peak_share_bytes, deploy_seconds
    figures.parameters = session.info.parameters
    if variant == "tenfold":
        arrays = [array[-len(array) // 10 :] for array in arrays]
    names = [output.name for output in session.get_outputs()]
    figures.report(dict(zip(names, arrays, strict=True)), case, result)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
