"""Writes tests/cases/models: python -m tools.make_cases.models OUT_DIR [NAME...]

A ZipMap output is stored as a [rows, classes] matrix with the classes in ascending order. Every
case is seeded on its own. Needs tools/requirements/models.txt and Debian's dataset-fashion-mnist.
The stored cases came from torch 2.10.0, onnxscript 0.5.6, transformers 5.17.0 and skl2onnx 1.20.0.
"""

from __future__ import annotations

import argparse
import gzip
import random
import shutil
import sys
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from sklearn import datasets
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from torch import Tensor, nn
from torchvision.models import mobilenetv3, resnet

from tools.make_cases.export import BATCH, BATCH_AND_SEQUENCE, SEED, export_sklearn, export_torch

FASHION_DIR = Path("/usr/share/datasets/fashion-mnist")
VOCAB = 1000

Case = Callable[[Path], None]  # Writes the folder it is given.

# -------------------------------------------------------------- data and weights


def fashion(split: str, count: int) -> tuple[Tensor, Tensor]:
    """The first images of "train" or "t10k", as [count, 1, 28, 28] in 0..1, and labels."""

    def read(name: str, header: int, size: int) -> np.ndarray:
        with gzip.open(FASHION_DIR / f"{split}-{name}-ubyte.gz") as file:
            return np.frombuffer(file.read(header + size), np.uint8, offset=header)

    images = read("images-idx3", 16, count * 28 * 28).reshape(count, 1, 28, 28)
    labels = read("labels-idx1", 8, count)
    return torch.tensor(images, dtype=torch.float32) / 255, torch.tensor(labels, dtype=torch.int64)


def train(
    model: nn.Module,
    x: Tensor,
    y: Tensor,
    epochs: int,
    loss: Callable[[Any, Tensor], Tensor] = nn.functional.cross_entropy,
) -> None:
    """Adam on shuffled batches of 64."""
    optimizer = torch.optim.Adam(model.parameters())
    model.train()
    for _ in range(epochs):
        for batch in torch.randperm(len(x)).split(64):
            optimizer.zero_grad()
            loss(model(x[batch]), y[batch]).backward()
            optimizer.step()


@torch.no_grad()
def roughen(model: nn.Module) -> None:
    """Move biases and norm scales off 0 and 1, which an exporter drops or merges."""
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter.add_(0.1 * torch.randn_like(parameter))


@torch.no_grad()
def calibrate(model: nn.Module, sample: Tensor) -> None:
    """Give every BatchNorm a scale, a shift, and the statistics of the sample."""
    roughen(model)
    for module in model.modules():
        if isinstance(module, (nn.BatchNorm1d, nn.BatchNorm2d)):
            module.momentum = 1.0
    model.train()(sample)


def padded_tokens(pad_left: bool = False) -> dict[str, Tensor]:
    """Two rows of 16 token ids, of which the second has 5 padding tokens."""
    ids = torch.randint(1, VOCAB, (2, 16))
    mask = torch.ones_like(ids)
    mask[1, slice(None, 5) if pad_left else slice(-5, None)] = 0
    return {"input_ids": ids * mask, "attention_mask": mask}


class Logits(nn.Module):
    """A transformers text model with positional inputs and only its logits as output."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        return self.model(input_ids=input_ids, attention_mask=attention_mask).logits


class SegmentLogits(Logits):
    """The same, for a model that also takes segment ids."""

    def forward(  # type: ignore[override]
        self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor
    ) -> Tensor:
        return self.model(
            input_ids=input_ids, attention_mask=attention_mask, token_type_ids=token_type_ids
        ).logits


# ----------------------------------------------------------------- PyTorch cases


def mlp_fashion(folder: Path) -> None:
    model = nn.Sequential(
        nn.Linear(784, 128), nn.ReLU(), nn.Dropout(0.2),
        nn.Linear(128, 128), nn.ReLU(), nn.Dropout(0.2),
        nn.Linear(128, 10),
    )  # fmt: skip
    x, y = fashion("train", 60_000)
    train(model, x.flatten(1), y, epochs=2)
    x, y = fashion("t10k", 128)
    export_torch(folder, model, {"image": x.flatten(1)}, axes=BATCH, labels=y)


def lenet_fashion(folder: Path, legacy: bool = False) -> None:
    model = nn.Sequential(
        nn.Conv2d(1, 20, 5), nn.MaxPool2d(2), nn.ReLU(),
        nn.Conv2d(20, 50, 5), nn.MaxPool2d(2), nn.ReLU(),
        nn.Flatten(), nn.Linear(800, 500), nn.ReLU(), nn.Linear(500, 10),
    )  # fmt: skip
    train(model, *fashion("train", 20_000), epochs=1)
    x, y = fashion("t10k", 128)
    export_torch(folder, model, {"image": x}, axes=BATCH, labels=y, legacy=legacy)


def resnet_tiny(folder: Path) -> None:
    """ResNet-18's stem, blocks and head, with 8 to 64 channels and one block a stage."""

    def stage(channels: int) -> nn.Module:
        # Unlike torchvision's, this shortcut has a bias. When onnxscript 0.5.6 folds
        # BatchNorm into two bias-free convolutions of one input, it gives both new
        # biases the same name, and the exported model computes something else.
        shortcut = nn.Sequential(
            nn.Conv2d(channels, 2 * channels, 1, stride=2), nn.BatchNorm2d(2 * channels)
        )
        return resnet.BasicBlock(channels, 2 * channels, stride=2, downsample=shortcut)

    model = nn.Sequential(
        nn.Conv2d(3, 8, 7, stride=2, padding=3, bias=False), nn.BatchNorm2d(8), nn.ReLU(),
        nn.MaxPool2d(3, stride=2, padding=1),
        resnet.BasicBlock(8, 8), stage(8), stage(16), stage(32),
        nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10),
    )  # fmt: skip
    calibrate(model, torch.randn(64, 3, 32, 32))
    export_torch(folder, model, {"image": torch.randn(4, 3, 32, 32)}, axes=BATCH)


def mobilenet_tiny(folder: Path) -> None:
    """torchvision's MobileNetV3 with three blocks, exported with a fixed batch."""
    block = mobilenetv3.InvertedResidualConfig
    # in, kernel, expanded, out, squeeze-excite, activation, stride, dilation, width
    blocks = [
        block(8, 3, 8, 8, True, "RE", 1, 1, 1.0),
        block(8, 3, 32, 16, False, "HS", 2, 1, 1.0),
        block(16, 5, 48, 16, True, "HS", 1, 1, 1.0),
    ]
    model = mobilenetv3.MobileNetV3(blocks, last_channel=64, num_classes=10)
    for module in model.classifier:
        if isinstance(module, nn.Linear):
            nn.init.kaiming_normal_(module.weight)  # The default gives logits near 0.
    calibrate(model, torch.randn(64, 3, 32, 32))
    # Noise with a different colour cast per image, so that pooling leaves them apart.
    images = torch.randn(4, 3, 32, 32) + torch.randn(4, 3, 1, 1)
    export_torch(folder, model, {"image": images})


class LstmClassifier(nn.Module):
    """Reads an image row by row and classifies it from the last step."""

    def __init__(self) -> None:
        super().__init__()
        # Two layers, as torch 2.10 with onnxscript 0.5.6 fails to export a single one.
        self.lstm = nn.LSTM(28, 32, num_layers=2, batch_first=True)
        self.head = nn.Linear(32, 10)

    def forward(self, rows: Tensor) -> Tensor:
        return self.head(self.lstm(rows)[0][:, -1])


def lstm_tiny(folder: Path, legacy: bool = False) -> None:
    model = LstmClassifier()
    x, y = fashion("train", 60_000)
    train(model, x[:, 0, 2::3], y, epochs=2)  # Every third row: 9 steps.
    x, y = fashion("t10k", 16)
    export_torch(folder, model, {"rows": x[:, 0, 2::3].contiguous()}, labels=y, legacy=legacy)


# The transformers use an initializer_range ten times the usual 0.02, so that
# attention and logits are far from uniform although the weights are random.


def bert_tiny(folder: Path, legacy: bool = False) -> None:
    config = transformers.BertConfig(
        vocab_size=VOCAB, hidden_size=64, num_hidden_layers=2, num_attention_heads=4,
        intermediate_size=256, max_position_embeddings=64, num_labels=3, initializer_range=0.2,
    )  # fmt: skip
    model = SegmentLogits(transformers.BertForSequenceClassification(config))
    roughen(model)
    inputs = padded_tokens()
    inputs["token_type_ids"] = (torch.arange(16) >= 7) * inputs["attention_mask"]
    export_torch(folder, model, inputs, axes=BATCH_AND_SEQUENCE, legacy=legacy)


def gpt2_tiny(folder: Path, legacy: bool = False) -> None:
    config = transformers.GPT2Config(
        vocab_size=VOCAB, n_embd=64, n_layer=2, n_head=4, n_positions=64,
        bos_token_id=0, eos_token_id=0, use_cache=False, initializer_range=0.2,
    )  # fmt: skip
    model = Logits(transformers.GPT2LMHeadModel(config))
    roughen(model)
    export_torch(folder, model, padded_tokens(), axes=BATCH_AND_SEQUENCE, legacy=legacy)


def vit_tiny(folder: Path) -> None:
    class ImageLogits(Logits):
        def forward(self, pixel_values: Tensor) -> Tensor:  # type: ignore[override]
            return self.model(pixel_values=pixel_values).logits

    config = transformers.ViTConfig(
        image_size=32, patch_size=8, hidden_size=64, num_hidden_layers=2, num_attention_heads=4,
        intermediate_size=256, num_labels=10, initializer_range=0.2,
    )  # fmt: skip
    model = ImageLogits(transformers.ViTForImageClassification(config))
    roughen(model)
    export_torch(folder, model, {"pixel_values": torch.randn(2, 3, 32, 32)}, axes=BATCH)


# ------------------------------------------------------------ scikit-learn cases


def logreg_cancer(folder: Path) -> None:
    data = datasets.load_breast_cancer()
    model = make_pipeline(StandardScaler(), LogisticRegression())
    rows = export_sklearn(folder, model, data.data, data.target)
    lines = [data.feature_names, *rows]  # str() of a float32 reads back exactly.
    text = "".join(",".join(map(str, line)) + "\n" for line in lines)
    (folder / "inputs" / "X.csv").write_text(text)


def mlp_digits(folder: Path) -> None:
    model = MLPClassifier((32,), max_iter=500, random_state=SEED)
    export_sklearn(folder, model, *datasets.load_digits(return_X_y=True))


def forest_wine(folder: Path) -> None:
    model = RandomForestClassifier(20, random_state=SEED)
    export_sklearn(folder, model, *datasets.load_wine(return_X_y=True))


def gbdt_diabetes(folder: Path) -> None:
    model = GradientBoostingRegressor(random_state=SEED)
    export_sklearn(folder, model, *datasets.load_diabetes(return_X_y=True))


CASES: dict[str, Case] = {
    "mlp_fashion": mlp_fashion,
    "lenet_fashion": lenet_fashion,
    "lenet_fashion_legacy": lambda folder: lenet_fashion(folder, legacy=True),
    "resnet_tiny": resnet_tiny,
    "mobilenet_tiny": mobilenet_tiny,
    "lstm_tiny": lstm_tiny,
    "lstm_tiny_legacy": lambda folder: lstm_tiny(folder, legacy=True),
    "bert_tiny": bert_tiny,
    "bert_tiny_legacy": lambda folder: bert_tiny(folder, legacy=True),
    "gpt2_tiny": gpt2_tiny,
    "gpt2_tiny_legacy": lambda folder: gpt2_tiny(folder, legacy=True),
    "vit_tiny": vit_tiny,
    "logreg_cancer": logreg_cancer,
    "mlp_digits": mlp_digits,
    "forest_wine": forest_wine,
    "gbdt_diabetes": gbdt_diabetes,
}


def main(cases: Mapping[str, Case]) -> int:
    """Write the cases named on the command line, or all. Return 1 if any failed."""
    parser = argparse.ArgumentParser(description="Write ONNX models with reference results.")
    parser.add_argument("out", type=Path, help="folder that gets one subfolder per case")
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(cases)} (default: all)")
    args = parser.parse_args()
    if unknown := set(args.names) - set(cases):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")

    torch.set_num_threads(1)
    threadpool_limits(1)
    failed = []
    for name in args.names or cases:
        folder = args.out / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for seed in (random.seed, np.random.seed, torch.manual_seed):
            seed(SEED)
        try:
            cases[name](folder)
        except Exception:  # One exporter failure should not cost the other cases.
            traceback.print_exc()
            shutil.rmtree(folder)
            failed.append(name)
        print(f"{name}: {'FAILED' if name in failed else 'written'}", flush=True)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(CASES))
