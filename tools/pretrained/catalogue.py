"""The models, and where their exports are kept."""

from __future__ import annotations

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Pretrained:
    repository: str
    data: Literal["timm", "images", "sentences", "passage"]
    loader: str = "AutoModel"  # The transformers class.
    outputs: tuple[str, ...] = ("logits",)


MODELS = {
    "resnet18": Pretrained("timm/resnet18.a1_in1k", "timm"),
    "resnet50": Pretrained("microsoft/resnet-50", "images", "AutoModelForImageClassification"),
    "minilm": Pretrained(
        "sentence-transformers/all-MiniLM-L6-v2",
        "sentences",
        outputs=("last_hidden_state", "pooler_output"),
    ),
    "distilbert_sst2": Pretrained(
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        "sentences",
        "AutoModelForSequenceClassification",
    ),
    "bert_base": Pretrained("google-bert/bert-base-uncased", "sentences", "AutoModelForMaskedLM"),
    "bert_base_128": Pretrained(
        "google-bert/bert-base-uncased", "passage", outputs=("last_hidden_state", "pooler_output")
    ),
    "vit_base": Pretrained(
        "google/vit-base-patch16-224", "images", "AutoModelForImageClassification"
    ),
    "gpt2": Pretrained("openai-community/gpt2", "sentences", "AutoModelForCausalLM"),
}


def cache() -> Path:
    return Path(os.environ.get("TERCET_MODELS", Path.home() / ".cache/tercet/models"))


def exported(name: str) -> Path:
    """The model's case folder. Exporting runs apart, so that PyTorch's memory goes with it."""
    if not (cache() / name).exists():
        subprocess.run([sys.executable, "-m", "tools.pretrained.export", name], check=True)
    return cache() / name
