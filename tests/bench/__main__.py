"""Measures Tercet beside onnxruntime, SPU and CrypTen, each in a network namespace of its own."""

from __future__ import annotations

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tests.bench import floor, links, present
from tests.bench.meter import Figures
from tests.bench.workloads import case_of
from tools import cases
from tools.generation import exports
from tools.pretrained.catalogue import exported

# The module, and its further arguments.
SYSTEMS = {
    "onnxruntime": ["run_onnxruntime"],
    "tercet": ["run_tercet"],
    "calibrated": ["run_tercet", "calibrated"],
    "tenfold": ["run_tercet", "tenfold"],
    "quartet": ["run_tercet", "quartet"],
    "spu": ["run_spu"],
    "crypten": ["run_crypten"],
}
# These say nothing of a link.
ONLY_ON_THE_LOOPBACK = {"onnxruntime", "calibrated", "tenfold"}
LINKS = [links.LOOPBACK, *links.LINKS]
WORKLOADS = ["kernels", "transport", "generation", *present.WORKLOADS]


def run(workload: str, system: str, link: str) -> Figures | str:
    """The figures, or why there are none."""
    case = case_of(workload)
    python = cases.ROOT / ".venv-spu/bin/python" if system == "spu" else sys.executable
    module, *variant = SYSTEMS[system]
    with tempfile.TemporaryDirectory() as scratch:
        result = Path(scratch, "result.json")
        command = links.isolated(
            link, [python, "-m", f"tests.bench.{module}", case, result, *variant]
        )
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode == 0:
            return Figures(**json.loads(result.read_text()))
    print(done.stderr, file=sys.stderr)
    return (done.stderr.strip().splitlines() or [f"exit {done.returncode}"])[-1]


def measure(workloads: Sequence[str], systems: Sequence[str], link: str) -> present.Results:
    results: present.Results = {}
    for workload, system in itertools.product(workloads, systems):
        if link != links.LOOPBACK and system in ONLY_ON_THE_LOOPBACK:
            continue
        if system == "tenfold" and workload == "bert_base_128":
            continue  # It is exported for a batch of one.
        outcome = results[workload, system] = run(workload, system, link)
        said = outcome if isinstance(outcome, str) else f"{outcome.seconds:.3f} s"
        print(f"{link}, {workload}, {system}: {said}", file=sys.stderr, flush=True)
    return results


def publish(results: present.Results, rates: floor.Rates | None, folder: Path) -> None:
    tables = present.tables(results)
    if rates:
        work = {
            workload: floor.multiply_adds(case_of(workload))
            for workload, system in results
            if system == "tercet"
        }
        tables += "\n" + present.floor_table(results, work, rates)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.md").write_text(tables)
    raw = [[*key, outcome] for key, outcome in results.items()]
    (folder / "results.json").write_text(json.dumps(raw, default=vars, indent=1))
    present.chart(results, folder / "chart.svg")
    print(f"\n{tables}\nThese tables and a chart are in {folder}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser("./dev bench", description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument(
        "--systems",
        nargs="*",
        choices=SYSTEMS,
        default=list(SYSTEMS),
        help="Tercet also runs calibrated, on a tenfold batch, and with four parties",
    )
    parser.add_argument("--links", nargs="+", choices=LINKS, default=LINKS)
    parser.add_argument("--output", type=Path, default=cases.BUILD / "bench", metavar="DIR")
    parser.add_argument(
        "--against",
        type=Path,
        metavar="PROGRAM",
        help="Also compare this build with the `tercet` of another, such as a release's",
    )
    args = parser.parse_args()

    rates = floor.measure_rates() if "kernels" in args.workloads else None
    if "transport" in args.workloads:
        large = exported("bert_base_128") / "model.onnx"
        subprocess.run([cases.BUILD / "bin/transport_bench", large], check=True)

    workloads = [name for name in args.workloads if name in present.WORKLOADS]
    for workload in workloads:
        case_of(workload)  # Downloads it, which no namespace can.
    failed = False
    for link in args.links:
        if "generation" in args.workloads:
            for name in ("smollm2", "gpt2"):
                exports.exported(name)
            command = [sys.executable, "-m", "tests.bench.generation", link, args.against or ""]
            subprocess.run(links.isolated(link, command), check=True)
        if args.against and workloads:
            command = [sys.executable, "-m", "tests.bench.against", link, args.against, *workloads]
            subprocess.run(links.isolated(link, command), check=True)
        if "quartet" in args.systems and workloads:
            command = [sys.executable, "-m", "tests.bench.quartet", link, *workloads]
            subprocess.run(links.isolated(link, command), check=True)
        if results := measure(workloads, args.systems, link):
            publish(results, rates if link == links.LOOPBACK else None, args.output / link)
            failed |= any(isinstance(outcome, str) for outcome in results.values())
    return int(failed)


sys.exit(main())
