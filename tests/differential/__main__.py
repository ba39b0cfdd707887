"""Serves random models on random inputs, and compares the answers with onnxruntime's."""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

import tercet
from tests.differential.judge import Outcome, check_of, draw, expected_of, judge


def show(owner: tercet.Client, seed: int, terms: dict[str, Any], folder: Path | None) -> bool:
    case = replace(draw(seed), **terms)
    verdict = judge(owner, case)
    options = {name: "..." if name == "calibrate" else v for name, v in case.options.items()}
    print(case.kind, options, onnx.printer.to_text(case.model.graph), sep="\n")
    with np.printoptions(linewidth=140, precision=8):
        print("input", case.x, "onnxruntime", *expected_of(case), "tercet", *verdict.got, sep="\n")
    if verdict.got:
        print("check:", check_of(case)["problem"] or "approves")
    print(f"{verdict.outcome.value}. {verdict.detail}")
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(case.model, folder / "model.onnx")
        np.save(folder / "x.npy", case.x)
        if isinstance(samples := case.options.get("calibrate"), dict):
            np.save(folder / "samples.npy", *samples.values())
    return not verdict.outcome.fails


def run(owner: tercet.Client, seeds: range, terms: dict[str, Any], verbose: bool) -> bool:
    counts = Counter[Outcome]()
    for seed in seeds:
        try:
            verdict = judge(owner, replace(draw(seed), **terms))
        except Exception as error:
            error.add_note(f"in the case of seed {seed}")
            raise
        outcome = verdict.outcome
        counts[outcome] += 1
        if (
            outcome.fails
            or outcome is Outcome.FALSE_ALARM
            or (verbose and outcome is not Outcome.RIGHT)
        ):
            print(f"seed {seed}: {outcome.value}. {verdict.detail}", flush=True)
    for outcome in Outcome:
        print(f"{counts[outcome]:7}  {outcome.value}")
    return not any(outcome.fails for outcome in counts)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev differential", description=__doc__)
    parser.add_argument("--cases", type=int, default=5000, help="how many (%(default)s)")
    parser.add_argument("--first", type=int, default=0, help="the first case's seed")
    parser.add_argument("--verbose", action="store_true", help="list each case that is not right")
    parser.add_argument("--show", type=int, metavar="SEED", help="run and print this case alone")
    parser.add_argument("--save", type=Path, metavar="DIR", help="with --show, write its files")
    parser.add_argument("--link", default="loopback", help="plan for this one, as in 10ms,1Gbit")
    parser.add_argument("--parties", type=int, choices=(3, 4), default=3)
    flags = parser.parse_args()
    terms = {"link": flags.link, "parties": flags.parties}
    with tercet.LocalParties(threads=1, **terms) as parties:
        if flags.show is not None:
            return 0 if show(parties.owner, flags.show, terms, flags.save) else 1
        seeds = range(flags.first, flags.first + flags.cases)
        return 0 if run(parties.owner, seeds, terms, flags.verbose) else 1


if __name__ == "__main__":
    sys.exit(main())
