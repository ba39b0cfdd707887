"""The benchmark's tables and chart."""

from __future__ import annotations

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from tests.bench.floor import Rates
from tests.bench.meter import Figures
from tools.cases import markdown_table

Results = dict[tuple[str, str], Figures | str]  # By workload and system.

WORKLOADS = {
    "lenet": "LeNet, batch 128",
    "resnet18": "ResNet-18",
    "resnet50": "ResNet-50",
    "bert_base_128": "BERT-base, 128 tokens",
}
SYSTEMS = {
    "onnxruntime": "onnxruntime, plaintext",
    "tercet": "Tercet",
    "calibrated": "Tercet, calibrated",
    "tenfold": "Tercet, 10× batch",
    "quartet": "Tercet, four parties",
    "spu": "SPU",
    "crypten": "CrypTen",
}
COLOURS = {
    "onnxruntime": "#999999",
    "calibrated": "#56b4e9",
    "tercet": "#0072b2",
    "spu": "#e69f00",
    "crypten": "#d55e00",
}
MAX_ERROR = 0.01


def megabytes(count: float | None) -> str:
    return f"{count / 1e6:,.0f}" if count else "–"


def ratio(figures: Figures, base: Figures | str | None) -> str:
    if not isinstance(base, Figures):
        return "–"
    times = figures.seconds / base.seconds
    return f"{times:,.0f}" if times >= 100 else f"{times:.3g}" if times >= 0.1 else "–"


def workload_table(results: Results, workload: str) -> str:
    header = [
        "Seconds",
        "× plaintext",
        "× Tercet",
        "CPU s",
        "MB",
        "Rounds",
        "RSS MB",
        "Error",
        "Top-1",
    ]
    rows: list[list[object]] = [[WORKLOADS[workload], *header]]
    failures = ""
    for system, title in SYSTEMS.items():
        f = results.get((workload, system))
        if isinstance(f, str):
            failures += f"\n{title} did not run: {f}\n"
        elif f:
            ratios = [ratio(f, results.get((workload, base))) for base in ("onnxruntime", "tercet")]
            costs = [
                f"{f.cpu_seconds:.3f}",
                megabytes(f.bytes),
                f.rounds or "–",
                megabytes(f.peak_rss),
            ]
            error = f"{f.error:.0e}" + ("" if f.error <= MAX_ERROR else " (over 1%)")
            top = "{}/{}".format(*f.same_top) if f.same_top else "–"
            rows.append([title, f"{f.seconds:.3f}", *ratios, *costs, error, top])
    return f"{markdown_table(rows)}\n{failures}"


def tercet_table(results: Results) -> str:
    rows: list[list[object]] = [
        [
            "Tercet",
            "Payload MB",
            "Calibrated",
            "Parameters",
            "Planned peak MB",
            "RSS MB",
            "Deploy s",
        ]
    ]
    for workload, title in WORKLOADS.items():
        f, calibrated = results.get((workload, "tercet")), results.get((workload, "calibrated"))
        if isinstance(f, Figures):
            narrow = calibrated.payload_bytes if isinstance(calibrated, Figures) else None
            memory = [f"{f.parameters:,}", megabytes(f.planned_peak_bytes), megabytes(f.peak_rss)]
            rows.append(
                [
                    title,
                    megabytes(f.payload_bytes),
                    megabytes(narrow),
                    *memory,
                    f"{f.deploy_seconds:.1f}",
                ]
            )
    return markdown_table(rows) + "\n" if len(rows) > 1 else ""


def floor_table(results: Results, multiply_adds: dict[str, int], rates: Rates) -> str:
    header = ["G multiply-adds", "For those", "For the bytes", "Floor", "Measured", "× floor"]
    rows: list[list[object]] = [["CPU seconds", *header]]
    for workload, count in multiply_adds.items():
        f = results[workload, "tercet"]
        if isinstance(f, Figures):
            parts = [count / rates.multiply_adds_per_second, f.bytes * rates.cpu_seconds_per_byte]
            seconds = [f"{s:.2f}" for s in (*parts, sum(parts), f.cpu_seconds)]
            times = f"{f.cpu_seconds / sum(parts):.2f}"
            rows.append([WORKLOADS[workload], f"{count / 1e9:.1f}", *seconds, times])
    return markdown_table(rows) + "\n"


def tables(results: Results) -> str:
    workloads = dict.fromkeys(workload for workload, _ in results)
    return "\n".join([*(workload_table(results, w) for w in workloads), tercet_table(results)])


def chart(results: Results, path: Path) -> None:
    workloads = list(dict.fromkeys(workload for workload, _ in results))
    figure = Figure((9, 1 + 1.1 * len(workloads)), layout="constrained")
    time, traffic = figure.subplots(1, 2, sharey=True)
    height = 0.85 / len(COLOURS)
    for slot, (system, colour) in enumerate(COLOURS.items()):
        found = [(row, results.get((workload, system))) for row, workload in enumerate(workloads)]
        measured = {row + (slot - 2) * height: f for row, f in found if isinstance(f, Figures)}
        seconds = [f.seconds for f in measured.values()]
        bars = time.barh(list(measured), seconds, height, color=colour, label=SYSTEMS[system])
        time.bar_label(bars, fmt="%.3g", padding=2, fontsize=8)
        if system != "onnxruntime":
            sent = [f.bytes / 1e6 for f in measured.values()]
            bars = traffic.barh(list(measured), sent, height, color=colour)
            traffic.bar_label(bars, fmt="{:,.0f}", padding=2, fontsize=8)
    for axes, label in ((time, "Seconds"), (traffic, "MB sent")):
        axes.set(xscale="log" if axes.patches else "linear", xlabel=f"{label} (logarithmic)")
        axes.margins(x=0.12)
        axes.spines[["top", "right"]].set_visible(False)
    time.set_yticks(range(len(workloads)), [WORKLOADS[workload] for workload in workloads])
    time.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=len(COLOURS), frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
