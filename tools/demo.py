"""Classifies Fashion-MNIST images with LeNet, on three local parties."""

from __future__ import annotations

import sys

import numpy as np

from tools import cases

CLASSES = [
    "T-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "boot",
]  # fmt: skip
SHOWN = 5
SHADES = " .:+*#"


def picture(image: np.ndarray) -> list[str]:
    """A 28×28 image in 7 lines of 14 characters."""
    blocks = image.reshape(7, 4, 14, 2).mean((1, 3)) / image.max()
    return ["".join(SHADES[round(v * (len(SHADES) - 1))] for v in row) for row in blocks]


def main() -> int:
    case = cases.CASES / "models/lenet_fashion"
    images, truth = np.load(case / "inputs/image.npy"), np.load(case / "labels.npy")
    print(f"Three parties classify {len(images)} Fashion-MNIST images with LeNet.")
    print("None of them sees a weight, a pixel or a result.\n", flush=True)
    got, report = cases.run_job(["run", case / "model.onnx"], case / "inputs")
    expected, predicted = cases.load(case / "expected"), got["logits"].argmax(1)

    lines = [("", row) for row in zip(*map(picture, images[:SHOWN]), strict=True)]
    for title, labels in (("predicted", predicted), ("label", truth)):
        lines.append((title, tuple(CLASSES[label] for label in labels[:SHOWN])))
    for title, row in lines:
        print(f"{title:10}" + "".join(cell.center(14) for cell in row).rstrip())

    same, total = cases.same_top(got["logits"], expected["logits"])
    print(f"\nSame class as plaintext  {same} of {total}")
    print(f"Largest error            {cases.error_of(got, expected):.1e} of the logits' size")
    print(f"Right by the labels      {(predicted == truth).sum()} of {total}")
    print(f"Time                     {report['seconds']:.3f} s")
    print(f"Traffic between parties  {report['bytes'] / 1e6:.1f} MB in {report['rounds']} rounds")
    return 0 if same == total else 1


if __name__ == "__main__":
    sys.exit(main())
