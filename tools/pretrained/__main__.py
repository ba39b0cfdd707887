"""Runs pretrained models through `tercet run`, and compares the results with onnxruntime's."""

from __future__ import annotations

import argparse
import subprocess
import sys
import time

from tools import cases
from tools.pretrained.catalogue import MODELS, cache, exported

TOLERANCE = 0.01
EXAMPLES = ("image_example", "sentiment_example")


def measure(name: str, calibrate: bool, parties: int) -> tuple[list[object], bool]:
    """A row of the table, and whether the model matched."""
    folder = exported(name)
    flags = cases.file_flags("--calibrate", folder / "calibration") if calibrate else []
    flags.append(f"--parties={parties}")
    shape = "×".join(map(str, next(iter(cases.load(folder / "batch/inputs").values())).shape))
    try:
        got, report = cases.run_job(["run", folder / "model.onnx", *flags], folder / "batch/inputs")
    except subprocess.CalledProcessError as failure:
        return [MODELS[name].repository, shape, f"exit {failure.returncode}", "", "", "", ""], False

    expected = cases.load(folder / "batch/expected")
    error, top, agrees = cases.error_of(got, expected), "–", True
    if "logits" in expected:
        want = expected["logits"].reshape(-1, expected["logits"].shape[-1])
        chosen = got["logits"].reshape(want.shape).argmax(-1)
        # A different winner is excused only where onnxruntime has the two within 0.1%.
        gaps = want.max(-1) - want[range(len(want)), chosen]
        agrees = bool(gaps.max() <= 1e-3 * abs(want).max())
        top = "{} of {}".format(*cases.same_top(got["logits"], expected["logits"]))
    figures = [f"{error:.1e}", f"{report['seconds']:.2f}", f"{report['bytes'] / 1e6:,.0f}"]
    row = [MODELS[name].repository, shape, top, *figures, report["rounds"]]
    return row, agrees and error <= TOLERANCE


def main() -> int:
    known = [*MODELS, *EXAMPLES]
    parser = argparse.ArgumentParser("./dev pretrained", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(known)}")
    parser.add_argument("--calibrate", action="store_true", help="calibrate on other samples")
    parser.add_argument("--parties", type=int, choices=(3, 4), default=3, help="for the models")
    args = parser.parse_args()
    if unknown := set(args.names) - set(known):
        parser.error(f"unknown: {', '.join(sorted(unknown))}")

    print(f"Exports are kept in {cache()}", file=sys.stderr)
    rows: list[list[object]] = [
        ["Model", "Input", "Same top-1", "Error", "Seconds", "MB", "Rounds"]
    ]
    failed = []
    for name in args.names or known:
        started = time.monotonic()
        if name in EXAMPLES:
            command = [sys.executable, "-m", "tools.pretrained.examples", name]
            passed = subprocess.run(command, check=False).returncode == 0
        else:
            row, passed = measure(name, args.calibrate, args.parties)
            rows.append(row)
        outcome = "matches" if passed else "FAILED"
        print(f"{name}: {outcome} ({time.monotonic() - started:.0f} s in all)", file=sys.stderr)
        failed += [] if passed else [name]
    if len(rows) > 1:
        print(cases.markdown_table(rows))
    return 1 if failed else 0


sys.exit(main())
