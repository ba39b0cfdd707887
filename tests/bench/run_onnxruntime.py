"""onnxruntime in the clear, on one thread. Arguments: CASE RESULT_FILE."""

from __future__ import annotations

import os
import sys
from pathlib import Path

import onnxruntime

from tests.bench import meter
from tools import cases


def main(case: Path, result: Path) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(case / "model.onnx", options)
    inputs, names = cases.load(case / "inputs"), [output.name for output in session.get_outputs()]
    figures = meter.measure(lambda: session.run(names, inputs), [os.getpid()])
    figures.report(dict(zip(names, session.run(names, inputs), strict=True)), case, result)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
